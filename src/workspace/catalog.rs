//! A tool with everything that it can reach, fixed for the length of one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::include::Relist;
use super::{Session, WhenBroken};
use crate::domain::{Name, NameGlob, Risk, Step, Tool, digest};
use crate::error::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Catalog {
    pub root: Arc<Tool>,
    tools: BTreeMap<Name, Arc<Tool>>,
}

impl Catalog {
    /// Loads the tool `root` and all that it can call. Fails if any of them is missing or broken, or if the calls form
    /// a cycle.
    pub fn load(session: &Session, root: &Name, when_broken: WhenBroken) -> Result<Self> {
        Self::around(
            session,
            session.tool(root, when_broken)?.definition,
            when_broken,
        )
    }

    /// Like `load`, for a name that a person typed, which may be an alias.
    pub fn load_typed(session: &Session, typed: &Name, when_broken: WhenBroken) -> Result<Self> {
        Self::around(
            session,
            session.tool_or_alias(typed, when_broken)?.definition,
            when_broken,
        )
    }

    /// Like `load`, for a tool that has been read already.
    pub fn around(session: &Session, root: Tool, when_broken: WhenBroken) -> Result<Self> {
        let root = Arc::new(root);
        let mut catalog = Self {
            root: Arc::clone(&root),
            tools: BTreeMap::new(),
        };
        catalog.add(session, when_broken, root, &mut Vec::new())?;
        Ok(catalog)
    }

    /// Makes a catalog without any checks, of tools that have been loaded together before.
    pub fn of_tools(root: Tool, tools: Vec<Tool>) -> Self {
        let tools = tools
            .into_iter()
            .map(|tool| (tool.name.clone(), Arc::new(tool)));
        Self {
            root: Arc::new(root),
            tools: tools.collect(),
        }
    }

    fn add(
        &mut self,
        session: &Session,
        when_broken: WhenBroken,
        tool: Arc<Tool>,
        path: &mut Vec<Name>,
    ) -> Result<()> {
        check_globs(session, &tool)?;
        // Loading a tool that depends on other files has synced them all, so its callees need no second look.
        let session = if tool.depends_on_other_files() {
            &session.as_synced()
        } else {
            session
        };
        path.push(tool.name.clone());
        for callee in tool.callees() {
            if let Some(start) = path.iter().position(|caller| caller == callee) {
                return Err(cycle_error(&path[start..]));
            }
            if !self.tools.contains_key(callee) {
                let entry =
                    session
                        .tool(callee, when_broken)
                        .map_err(|error| match error.code {
                            Code::Storage => error,
                            _ => Error {
                                code: Code::BrokenDefinition,
                                ..error
                            }
                            .within(format!("{} calls {callee}", tool.name)),
                        })?;
                self.add(session, when_broken, Arc::new(entry.definition), path)?;
            }
        }
        path.pop();
        self.tools.insert(tool.name.clone(), tool);
        Ok(())
    }

    /// A copy in which `change` has been made to every tool.
    pub fn with_each(&self, change: impl Fn(&mut Tool)) -> Self {
        let changed = |tool: &Arc<Tool>| {
            let mut tool = Tool::clone(tool);
            change(&mut tool);
            Arc::new(tool)
        };
        let tools = self
            .tools
            .iter()
            .map(|(name, tool)| (name.clone(), changed(tool)))
            .collect();
        Self {
            root: changed(&self.root),
            tools,
        }
    }

    /// Gives the tool `name` the `finally` that it has in `earlier`, and adds the tools of `earlier` that this catalog
    /// lacks.
    pub fn restore_finally(&mut self, name: &Name, earlier: Vec<Tool>) {
        let Some(old) = earlier.iter().find(|tool| tool.name == *name) else {
            return;
        };
        if let Some(tool) = self.tools.get_mut(name) {
            Arc::make_mut(tool)
                .flow
                .finally
                .clone_from(&old.flow.finally);
            if self.root.name == *name {
                self.root = Arc::clone(tool);
            }
        }
        for tool in earlier {
            self.tools
                .entry(tool.name.clone())
                .or_insert(Arc::new(tool));
        }
    }

    pub fn get(&self, name: &Name) -> Option<&Arc<Tool>> {
        self.tools.get(name)
    }

    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.values().map(|tool| &**tool)
    }

    /// The tools in the order of their names.
    pub fn shared_tools(&self) -> impl Iterator<Item = Arc<Tool>> {
        self.tools.values().cloned()
    }

    /// `tool` and everything that it can call, however indirectly, by name.
    pub fn reachable_from<'a>(&'a self, tool: &'a Tool) -> BTreeMap<&'a Name, &'a Tool> {
        let mut reached = BTreeMap::new();
        let mut waiting = vec![tool];
        while let Some(tool) = waiting.pop() {
            if reached.insert(&tool.name, tool).is_none() {
                waiting.extend(
                    tool.callees()
                        .into_iter()
                        .filter_map(|name| Some(&**self.get(name)?)),
                );
            }
        }
        reached
    }

    /// A digest of the definitions of `tool` and of everything that it can call.
    pub fn digest_from(&self, tool: &Tool) -> String {
        digest::of_tools(self.reachable_from(tool).into_values())
    }

    pub fn highest_risk(&self) -> Risk {
        self.tools()
            .map(Tool::highest_own_risk)
            .fold(self.root.risk, Risk::max)
    }
}

/// Fails if a glob of `tool` matches nothing, or may match tasks that cannot be listed. A workflow must not complete
/// without the tools that its globs were meant for.
fn check_globs(session: &Session, tool: &Tool) -> Result<()> {
    if tool.flow.globs.is_empty() {
        return Ok(());
    }
    let included = session.included(Relist::Changed)?;
    let tasks = included.tools_named(Default::default());
    for glob in &tool.flow.globs {
        if let Some(file) = tasks.unlisted_for(glob) {
            let error = format!(
                "`{}` may match tasks of {file}, which cannot be listed",
                glob.as_str()
            );
            return Err(Error::broken(error)
                .within(&tool.name)
                .hint("`tools sync` says why"));
        }
    }
    match tool.written_steps().find_map(Step::glob) {
        Some(glob) => Err(unmatched_error(glob).within(&tool.name)),
        None => Ok(()),
    }
}

pub fn unmatched_error(glob: &NameGlob) -> Error {
    Error::broken(format!("`{}` matches no tool", glob.as_str()))
        .hint("`tools list` shows what there is")
}

/// The error for a person or a trigger that tries to start the internal tool `name`.
pub fn internal_error(name: &Name) -> Error {
    Error::usage(format!(
        "{name} is internal, so only other tools can call it"
    ))
    .hint(format!(
        "`tools show {name}` says which do; or remove `internal` from its file"
    ))
}

/// `cycle` lists each tool once, in the order of the calls.
pub(super) fn cycle_error(cycle: &[Name]) -> Error {
    let names: Vec<&str> = cycle
        .iter()
        .chain(cycle.first())
        .map(Name::as_str)
        .collect();
    Error::broken(format!("the calls form a cycle: {}", names.join(" -> ")))
        .hint("remove one of these calls")
}
