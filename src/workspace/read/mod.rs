//! Reads YAML documents into checked definitions and settings, finding every problem on the way.

mod action;
mod arguments;
mod attempts;
mod command;
mod context;
mod event;
mod field;
pub mod fields;
mod flow;
mod foreign_schema;
mod http;
mod interpreter;
mod invocation;
mod models;
mod names;
mod order;
mod params;
mod runs_on;
mod schema;
mod settings;
mod step;
mod task;
pub mod test;
mod timing;
mod tool;
mod trigger;

use std::cell::RefCell;

pub use context::{IncludedTools, ReadingContext, WorkspaceMember};
pub use foreign_schema::adopt_schema;
pub use names::unknown_var;
pub use settings::read_settings;
pub use task::TaskFields;
pub use test::{TestReading, read_tests};

use crate::domain::{Definition, Kind, Name, NameGlob, Problem, Severity};
use crate::error::Error;
use crate::yaml::{Document, Node, UnlocatedProblem, YamlPlace};
use field::Field;

/// What reading one document turned up besides its value, kept even when the document is broken.
#[derive(Debug, Default)]
pub struct ReadingNotes {
    findings: Vec<UnlocatedProblem>,
    pub context: ReadingContext,
    /// The task that the document adds its fields to.
    pub extends: Option<Name>,
    /// Whether the task in `extends` is unknown because its file has not been listed.
    pub lacks_base: bool,
    /// Whether this is a task just as its own file has it, with no document.
    pub is_task: bool,
    pub references: Vec<Reference>,
    /// The globs in `can_call` and in steps.
    pub globs: Vec<(NameGlob, YamlPlace)>,
    pub queries: Vec<QueryToCheck>,
    pub scripts: Vec<ScriptToCheck>,
    /// The members of `vars` that templates read.
    pub vars: Vec<(String, YamlPlace)>,
    /// The members of `event` that templates read.
    event_keys: Vec<(String, YamlPlace)>,
    /// `server_name`, to be looked up in the settings.
    pub server: Option<(String, YamlPlace)>,
    /// `model` or `transform_model`, to be looked up in the settings.
    pub model: Option<(String, YamlPlace)>,
}

/// A mention of a tool, which only the whole workspace can check.
#[derive(Debug)]
pub struct Reference {
    pub tool: Name,
    pub place: YamlPlace,
    pub role: ReferenceRole,
}

#[derive(Debug)]
pub enum ReferenceRole {
    /// A step or a trigger, with the parameters that it passes and where it does so.
    Call { passes: Vec<String>, at: YamlPlace },
    /// In `fixed_arguments`, which leaves the other parameters to the model.
    Fixed { passes: Vec<String>, at: YamlPlace },
    /// In `can_call`, or a `fallback`.
    Offer,
    /// In a trigger's `approve`.
    Approval,
}

/// SQL, which only its database can check.
#[derive(Debug)]
pub struct QueryToCheck {
    pub sql: String,
    pub place: YamlPlace,
    pub database: Option<crate::domain::Template>,
    pub may_write: bool,
}

/// Code, which only its interpreter can parse.
#[derive(Debug)]
pub struct ScriptToCheck {
    pub program: String,
    pub text: String,
    pub place: YamlPlace,
}

/// One document of a definition file.
#[derive(Debug)]
pub struct DefinitionReading {
    pub kind: Kind,
    pub document: Document,
    pub root: Node,
    /// The definition's name. It is known even for most broken documents, so that running one can show its problem.
    pub name: Option<Name>,
    /// Present only when there are no errors.
    pub definition: Option<Definition>,
    pub problems: Vec<Problem>,
    pub notes: ReadingNotes,
}

/// Reads every document of a decoded file. `file` is the path to show; its stem is the default name.
pub fn read_definitions(kind: Kind, file: &str, text: &str) -> Vec<DefinitionReading> {
    ReadingContext::default().read_file(kind, file, text)
}

pub fn file_stem(file: &str) -> &str {
    std::path::Path::new(file)
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or(file)
}

impl ReadingContext {
    pub fn read_file(&self, kind: Kind, file: &str, text: &str) -> Vec<DefinitionReading> {
        Document::split(file, text)
            .into_iter()
            .map(|document| self.read_document(kind, document))
            .collect()
    }

    pub fn read_document(&self, kind: Kind, document: Document) -> DefinitionReading {
        let mut notes = ReadingNotes {
            context: self.clone(),
            ..ReadingNotes::default()
        };
        let stem = file_stem(&document.file);
        let root = match document.parse() {
            Ok((root, findings)) => {
                notes.findings = findings;
                root
            }
            Err(problem) => {
                let guess = |key| self.qualified(&guess_name(&document.text, key)?).ok();
                let by_file = || self.qualified(&Name::parse(stem).ok()?).ok();
                notes.extends = guess("extends:");
                return DefinitionReading {
                    kind,
                    name: guess("name:").or(notes.extends.clone()).or_else(by_file),
                    document,
                    root: Node::Null,
                    definition: None,
                    problems: vec![*problem],
                    notes,
                };
            }
        };
        let notes = RefCell::new(notes);
        let field = Field::root(&root, &notes);
        let base = match field.get("extends") {
            Some(extends) if kind == Kind::Tool => task::read_base(&field, &extends),
            _ => None,
        };
        let name = match &base {
            Some(base) if !field.has("name") => Some(base.name.clone()),
            _ => read_name(&field, stem).and_then(|short| field.report(self.qualified(&short))),
        };
        let definition = match (kind, &base) {
            (Kind::Tool, Some(base)) => read_on_task(base, &root, name.clone(), &notes),
            (Kind::Tool, None) => tool::read(&field, name.clone(), self.inclusion())
                .map(|tool| Definition::Tool(tool.into())),
            (Kind::Trigger, _) => trigger::read(&field, name.clone())
                .map(|trigger| Definition::Trigger(trigger.into())),
        };
        DefinitionReading::new(kind, document, root, name, definition, notes.into_inner())
    }
}

/// Reads a task of `file` that no document extends.
pub fn read_task(file: &str, task: &TaskFields) -> DefinitionReading {
    let notes = RefCell::new(ReadingNotes {
        is_task: true,
        ..ReadingNotes::default()
    });
    let name = Some(task.name.clone());
    let definition = read_on_task(task, &Node::Null, name.clone(), &notes);
    let document = Document::whole(file, "");
    let notes = notes.into_inner();
    DefinitionReading::new(Kind::Tool, document, Node::Null, name, definition, notes)
}

fn read_on_task(
    task: &TaskFields,
    document: &Node,
    name: Option<Name>,
    notes: &RefCell<ReadingNotes>,
) -> Option<Definition> {
    let fields = task.merged_with(document);
    let mut tool = tool::read(&Field::root(&fields, notes), name, Some(&task.inclusion))?;
    if tool.name == task.name {
        tool.aliases.extend(task.aliases.iter().cloned());
    }
    Some(Definition::Tool(tool.into()))
}

fn read_name(root: &Field, stem: &str) -> Option<Name> {
    match root.get("name") {
        Some(field) => field.parse(Name::parse),
        None => root.report(
            Name::parse(stem)
                .map_err(|error| error.within("there is no `name`, and the file's own")),
        ),
    }
}

/// The name after `key` in a document that cannot be parsed.
fn guess_name(text: &str, key: &str) -> Option<Name> {
    let written = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    Name::parse(written?.trim_matches(['"', '\''])).ok()
}

impl DefinitionReading {
    fn new(
        kind: Kind,
        document: Document,
        root: Node,
        name: Option<Name>,
        definition: Option<Definition>,
        mut notes: ReadingNotes,
    ) -> Self {
        let problems = document.problems(&root, std::mem::take(&mut notes.findings));
        let is_sound = !problems.iter().any(Problem::is_error) && !notes.lacks_base;
        Self {
            kind,
            document,
            root,
            name,
            definition: if is_sound { definition } else { None },
            problems,
            notes,
        }
    }

    /// Gives a line and a column to an error that a later check has found.
    pub fn problem(&self, place: &YamlPlace, severity: Severity, error: Error) -> Vec<Problem> {
        self.document.problems(
            &self.root,
            vec![UnlocatedProblem {
                place: place.clone(),
                severity,
                error,
            }],
        )
    }
}
