//! How `steps` and `agent` reach their children.
//!
//! Each call has a key. A run that is resumed after an approval, or retried, executes again from its start,
//! and a call whose key, tool and input are those of a finished one gets the stored result.

use std::collections::HashMap;

use super::drive::{self, Frame, Lineage, Task};
use super::gate::Permit;
use super::record;
use super::tree::Tree;
use crate::domain::{Action, Mode, Name, Object, Run, Status, Tool, input};
use crate::error::{Code, Error, Result};
use crate::stop::Stop;

pub struct Call {
    /// Unique within one attempt of the parent, and the same each time that attempt is replayed.
    pub key: String,
    pub tool: Name,
    /// An error is recorded as the call's failure.
    pub arguments: Result<Object>,
    pub author: Author,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Author {
    /// Written in the parent's file, so it may override the scope.
    Definition,
    /// Held to `can_call` and to the scope, and not covered by `--yes`.
    Model,
}

impl Call {
    pub fn written(key: String, tool: Name, arguments: Object) -> Self {
        Self { key, tool, arguments: Ok(arguments), author: Author::Definition }
    }
}

/// An announced call. One that is never run ends `cancelled` with its parent.
pub struct Ticket(Stage);

enum Stage {
    Finished(Box<Run>),
    Waiting(Box<Frame>),
}

pub trait Calls {
    /// A tool that this run can reach.
    fn tool(&self, name: &Name) -> Option<&Tool>;

    /// The scope values that fill children's parameters. A model must not be offered these.
    fn scope(&self) -> &Object;

    /// Records the call as queued.
    fn announce(&mut self, call: Call) -> Result<Ticket>;

    /// Gives the call's record with any final status. It fails when the parent cannot go on: the call
    /// parked, or the parent was stopped. Pass that error up unchanged.
    fn run(&mut self, ticket: Ticket) -> Result<Run>;

    /// Runs a call whose failure is the parent's.
    fn call_written(&mut self, call: Call) -> Result<Run> {
        let ticket = self.announce(call)?;
        let child = self.run(ticket)?;
        let code = match child.status {
            status if status.is_success() => return Ok(child),
            Status::Denied => Code::Denied,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        let error = Error::new(code, child.error.unwrap_or_else(|| child.status.to_string()));
        Err(error.maybe_hint(child.hint).within(child.tool_name))
    }
}

pub struct Children<'a> {
    tree: &'a Tree<'a>,
    parent: &'a std::cell::RefCell<Run>,
    parent_tool: &'a Tool,
    stop: Stop,
    lineage: Lineage,
    scope: Object,
    /// Calls that this run made before it parked, and the steps of the runs that it retries.
    earlier: HashMap<String, Run>,
}

impl<'a> Children<'a> {
    /// `lineage` is the parent's own, with the sandbox that it runs in.
    pub fn new(permit: &Permit<'a>, lineage: Lineage) -> Result<Self> {
        let (tool, mut scope) = (permit.tool(), permit.input().clone());
        scope.retain(|name, _| tool.scope_keys.contains(name) || lineage.scope_keys.contains(name));
        let lineage =
            Lineage { depth: lineage.depth + 1, scope_keys: scope.keys().cloned().collect(), ..lineage };
        let (tree, parent, stop) = (permit.tree(), permit.record(), permit.stop().clone());
        Ok(Self { tree, parent, parent_tool: tool, stop, lineage, scope, earlier: earlier_calls(permit)? })
    }

    fn task(&self, name: &Name, arguments: Result<Object>, author: Author) -> Result<Task> {
        let is_offered =
            matches!(&self.parent_tool.action, Action::Agent(agent) if agent.can_call.contains(name));
        let tool = self.tree.catalog.get(name).filter(|_| author == Author::Definition || is_offered);
        let tool = tool.ok_or_else(|| {
            Error::denied(format!("{name} is not a tool that {} can call", self.parent_tool.name))
        })?;
        let mut arguments = arguments?;
        if author == Author::Definition {
            input::convert_typed(tool, &mut arguments);
        }
        fill_scope(tool, &self.scope, author, &mut arguments);
        Ok(Task { input: input::resolve(tool, arguments, self.tree.origin.today)?, tool: tool.clone() })
    }
}

pub fn fill_scope(tool: &Tool, scope: &Object, author: Author, arguments: &mut Object) {
    let parameters = tool.parameters();
    for (name, value) in scope {
        let is_written =
            author == Author::Definition && arguments.get(name).is_some_and(|given| !given.is_null());
        if !is_written && parameters.iter().any(|parameter| parameter.name == *name) {
            arguments.insert(name.clone(), value.clone());
        } else if author == Author::Model {
            arguments.shift_remove(name);
        }
    }
}

impl Calls for Children<'_> {
    fn tool(&self, name: &Name) -> Option<&Tool> {
        self.tree.catalog.get(name).map(|tool| &**tool)
    }

    fn scope(&self) -> &Object {
        &self.scope
    }

    fn announce(&mut self, call: Call) -> Result<Ticket> {
        self.stop.check()?;
        let (mask, parent) = (&self.tree.mask, self.parent.borrow());
        let given =
            call.arguments.as_ref().map(|given| record::storable_input(mask, given)).unwrap_or_default();
        let task = self.task(&call.tool, call.arguments, call.author);
        let scope = task.as_ref().map_or(given, |task| mask.object(&task.input));
        let is_models_choice = self.lineage.is_models_choice || call.author == Author::Model;
        let lineage = Lineage { is_models_choice, ..self.lineage.clone() };

        let earlier =
            self.earlier.remove(&call.key).filter(|run| run.tool_name == call.tool && run.scope == scope);
        let retry_of = match earlier {
            Some(run) if run.cid == parent.cid && !run.status.is_final() => {
                return Ok(Ticket(Stage::Waiting(Box::new(Frame { run, task, lineage }))));
            }
            Some(run) if run.cid == parent.cid || run.status.is_success() => {
                return Ok(Ticket(Stage::Finished(Box::new(run))));
            }
            earlier => earlier.map(|run| run.run_id),
        };
        if call.key.starts_with(STEP_KEY) {
            // What follows a step that runs again may depend on its effects.
            self.earlier.retain(|_, run| run.cid == parent.cid);
        }
        let display_name =
            task.as_ref().map_or_else(|_| call.tool.to_string(), |task| task.tool.display_name.clone());
        let run = Run {
            retry_of,
            ..record::new_call(&parent, &self.tree.origin, call.key, call.tool, &display_name, scope)
        };
        self.tree.session.store.add_call(&run, parent.attempts)?;
        self.tree.frontend.changed(&run);
        Ok(Ticket(Stage::Waiting(Box::new(Frame { run, task, lineage }))))
    }

    fn run(&mut self, ticket: Ticket) -> Result<Run> {
        let child = match ticket.0 {
            Stage::Finished(run) => *run,
            Stage::Waiting(frame) => drive::drive(self.tree, *frame, &self.stop)?,
        };
        if child.card_id.is_some() {
            self.parent.borrow_mut().card_id.clone_from(&child.card_id);
        }
        if child.status == Status::AwaitingApproval {
            return Err(Error::new(Code::AwaitingApproval, "a call awaits approval").maybe_hint(child.hint));
        }
        if !child.status.is_success() {
            self.stop.check()?;
        }
        Ok(child)
    }
}

/// How the keys of a `steps` list start.
const STEP_KEY: &str = "steps:";

fn earlier_calls(permit: &Permit) -> Result<HashMap<String, Run>> {
    let (store, run) = (&permit.tree().session.store, permit.record().borrow());
    let mut calls = HashMap::new();
    let mut keep_newest = |found: Vec<Run>| {
        for call in found.into_iter().rev() {
            calls.entry(call.call.clone().unwrap_or_default()).or_insert(call);
        }
    };
    if permit.is_resumed() {
        let own = store.calls_of(&run)?.into_iter().filter(|call| call.parent_attempt == run.attempts);
        keep_newest(own.map(|call| call.run).collect());
    }
    let mut retried = run.retry_of.filter(|_| permit.tool().mode() == Mode::Steps && run.attempts == 1);
    while let Some(previous) =
        retried.map(|id| store.run(id)).transpose()?.flatten().filter(|run| !run.status.is_success())
    {
        let calls = store.calls_of(&previous)?.into_iter().map(|call| call.run);
        keep_newest(
            calls.filter(|call| call.call.as_ref().is_some_and(|key| key.starts_with(STEP_KEY))).collect(),
        );
        retried = previous.retry_of;
    }
    Ok(calls)
}
