use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::Admission;
use crate::domain::{Object, Run, RunId, Tool, Variables};
use crate::pipeline::Mask;
use crate::pipeline::tree::Tree;
use crate::sandbox::Plan;
use crate::stop::Stop;
use crate::workspace::Workspace;

/// Leave for one attempt: the definition, the checked input, the deadline and the sandbox plan.
pub struct Permit<'a> {
    admission: &'a Admission<'a>,
    record: &'a RefCell<Run>,
    stop: Stop,
    variables: Variables,
    is_resumed: bool,
}

/// What an executor knows about trying again, beyond the tool's `retry`.
#[derive(Debug, Clone, Copy, Default)]
pub enum RetryAdvice {
    #[default]
    None,
    Pointless,
    After(Duration),
}

/// What every template of a tool sees. An omitted parameter is `none`.
pub fn variables_for(workspace: &Workspace, tool: &Tool, input: &Object) -> Variables {
    let mut variables = Variables::default();
    input.iter().for_each(|(name, value)| variables.set(name, value));
    variables.set("vars", &workspace.settings.vars);
    tool.parameters()
        .iter()
        .for_each(|parameter| variables.set(&parameter.name, &input.get(&parameter.name)));
    variables
}

impl<'a> Permit<'a> {
    pub(super) fn new(
        admission: &'a Admission<'a>,
        record: &'a RefCell<Run>,
        stop: Stop,
        is_resumed: bool,
    ) -> Self {
        let variables =
            variables_for(admission.tree.workspace(), &admission.task.tool, &admission.task.input);
        Self { admission, record, stop, variables, is_resumed }
    }

    pub fn tool(&self) -> &'a Tool {
        &self.admission.task.tool
    }

    pub fn input(&self) -> &'a Object {
        &self.admission.task.input
    }

    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    pub fn sandbox(&self) -> Option<&'a Plan> {
        self.admission.lineage.sandbox.as_ref()
    }

    /// The values of the secrets that the tool declares.
    pub fn secrets(&self) -> &'a BTreeMap<String, String> {
        &self.admission.secrets
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// For the templates of a command or a request, which alone see `secrets`.
    pub fn variables_with_secrets(&self) -> Variables {
        if self.secrets().is_empty() {
            self.variables.clone()
        } else {
            self.variables.with("secrets", self.secrets())
        }
    }

    pub fn advise(&self, advice: RetryAdvice) {
        self.admission.advice.set(advice);
    }

    pub fn provide(&mut self, name: &str, value: &impl serde::Serialize) {
        self.variables.set(name, value);
    }

    pub fn tree(&self) -> &'a Tree<'a> {
        self.admission.tree
    }

    pub fn workspace(&self) -> &'a Workspace {
        self.tree().workspace()
    }

    pub fn mask(&self) -> &'a Mask {
        &self.tree().mask
    }

    pub fn run_id(&self) -> RunId {
        self.record.borrow().run_id
    }

    pub fn is_root(&self) -> bool {
        self.admission.lineage.depth == 0
    }

    /// Whether this attempt began before the run parked, and is now being replayed.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    pub fn record(&self) -> &'a RefCell<Run> {
        self.record
    }

    /// Notes something in the run's record, such as an exit code or tokens. It is stored with the next status.
    pub fn amend<T>(&self, change: impl FnOnce(&mut Run) -> T) -> T {
        change(&mut self.record.borrow_mut())
    }
}
