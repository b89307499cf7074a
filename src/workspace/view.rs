//! The JSON of the catalog, the same from every command and route.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::builtin::{self, BuiltinStatus};
use super::{Catalog, Session, WhenBroken};
use crate::clock;
use crate::domain::{Approval, Definition, Kind, Name, Object, Problem, Risk, Run, Tool};
use crate::error::Result;
use crate::store::DefinitionEntry;

/// A tool's fields, and its status in this workspace.
pub struct ToolView {
    pub entry: DefinitionEntry<Tool>,
    /// The policy in force, whether declared or by risk.
    pub approval: Approval,
    /// The highest risk of the tool and all that it can reach. `None` while one of those is missing or broken.
    pub highest_risk: Option<Risk>,
    pub builtin_status: BuiltinStatus,
    /// What keeps the tool from running here, as `Workspace::unmet_needs` names it.
    pub missing: Vec<String>,
    /// Errors in the tool's file. The fields are then those of the last good version.
    pub problems: Vec<Problem>,
}

/// A tool with its edges and what its runs say.
#[derive(Serialize)]
pub struct ToolDetail {
    #[serde(flatten)]
    pub view: ToolView,
    pub calls: Vec<Name>,
    pub called_by: Vec<Name>,
    pub triggers: Vec<Name>,
    pub run_count: i64,
    pub last_run: Option<Run>,
}

/// A definition embedded in the binary, and how this workspace's copy compares with it.
#[derive(Serialize)]
pub struct TemplateView {
    pub name: Name,
    pub kind: Kind,
    pub pack: Option<&'static str>,
    pub description: String,
    pub template_version: u32,
    pub installed: bool,
    pub user_modified: bool,
    pub update_available: bool,
    pub definition: Definition,
}

impl ToolView {
    pub fn new(session: &Session, entry: DefinitionEntry<Tool>) -> Result<Self> {
        let tool = &entry.definition;
        let workspace = &session.workspace;
        Ok(Self {
            approval: workspace.settings.approval_of(tool),
            highest_risk: highest_risk(session, tool),
            builtin_status: builtin::status_of(
                &workspace.root,
                Kind::Tool,
                &tool.name,
                &entry.file,
            ),
            missing: workspace
                .unmet_needs(tool)
                .into_iter()
                .map(|need| need.name)
                .collect(),
            problems: session.store.problems_of(Kind::Tool, &tool.name)?,
            entry,
        })
    }

    /// Every tool, by name, as the graph has it: sync first.
    pub fn all(session: &Session) -> Result<Vec<Self>> {
        session
            .store
            .tools()?
            .into_iter()
            .map(|entry| Self::new(session, entry))
            .collect()
    }

    pub fn tool(&self) -> &Tool {
        &self.entry.definition
    }
}

fn highest_risk(session: &Session, tool: &Tool) -> Option<Risk> {
    if tool.callees().is_empty() {
        return Some(tool.highest_own_risk());
    }
    let catalog =
        Catalog::around(&session.as_synced(), tool.clone(), WhenBroken::UseLastGood).ok()?;
    Some(catalog.highest_risk())
}

impl Serialize for ToolView {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = entry_fields(&self.entry, self.builtin_status);
        fields.extend(object(json!({
            "approval": self.approval, "highest_risk": self.highest_risk,
            "missing": self.missing, "problems": self.problems,
        })));
        fields.serialize(serializer)
    }
}

/// A definition's own fields, followed by its status as a built-in, its file and its times.
pub fn entry_fields<T: Serialize>(
    entry: &DefinitionEntry<T>,
    builtin_status: BuiltinStatus,
) -> Object {
    let created_at = clock::format_timestamp(entry.created_at);
    let updated_at = clock::format_timestamp(entry.updated_at);
    let place = json!({"file": entry.file, "created_at": created_at, "updated_at": updated_at});
    [json!(entry.definition), json!(builtin_status), place]
        .into_iter()
        .flat_map(object)
        .collect()
}

fn object(value: Value) -> Object {
    if let Value::Object(fields) = value {
        fields
    } else {
        Object::new()
    }
}

impl ToolDetail {
    /// Loads a tool by name or alias. Its callers and triggers are as the graph has them, so sync first.
    pub fn load(session: &Session, name: &Name) -> Result<Self> {
        let store = &session.store;
        let entry = session.tool_or_alias(name, WhenBroken::UseLastGood)?;
        let name = &entry.definition.name.clone();
        Ok(Self {
            calls: entry.definition.callees().into_iter().cloned().collect(),
            called_by: store.callers_of(name)?,
            triggers: store.triggers_of(name)?,
            run_count: store.run_count(name)?,
            last_run: store.last_run(name)?,
            view: ToolView::new(session, entry)?,
        })
    }
}

impl TemplateView {
    /// The built-ins, then the packs. Outside a workspace none is installed.
    pub fn all(session: Option<&Session>) -> Result<Vec<Self>> {
        let mut views = Vec::new();
        for builtin in builtin::all() {
            let Some(definition) = builtin.definition() else {
                continue;
            };
            let kind = builtin.kind();
            let name = definition.name().clone();
            let builtin_status = if let Some(session) = session
                && let Some(file) = session.store.definition_file(kind, &name)?
            {
                builtin::status_of(&session.workspace.root, kind, &name, &file)
            } else {
                BuiltinStatus::default()
            };
            views.push(Self {
                name,
                kind,
                pack: builtin.pack(),
                description: definition.description().to_owned(),
                template_version: builtin.version(),
                installed: builtin_status.builtin,
                user_modified: builtin_status.user_modified,
                update_available: builtin_status.update_available,
                definition,
            });
        }
        views.sort_by_key(|view| view.pack);
        Ok(views)
    }
}
