//! What the gate gives a call that it has let through, and all that an executor can reach from that.

use std::cell::{Cell, Ref};
use std::collections::BTreeMap;
use std::time::Duration;

use crate::domain::{Object, Run, RunId, Tool, Variables};
use crate::error::Result;
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::cleanup::PendingCleanup;
use crate::pipeline::cleanup_variables::CleanupVariables;
use crate::pipeline::frontend::{Frontend, OutputMode};
use crate::pipeline::record::Record;
use crate::pipeline::render::variables_for;
use crate::pipeline::request::Origin;
use crate::pipeline::task::{Lineage, Task};
use crate::pipeline::tree::Tree;
use crate::sandbox::SandboxPlan;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::Store;
use crate::workspace::Workspace;

/// A call that passed the gate. It gives a permit for each attempt.
pub struct Admission<'a> {
    pub(super) tree: &'a Tree<'a>,
    pub(super) task: &'a Task,
    /// The call's lineage, with the sandbox that it runs in.
    pub(super) lineage: Lineage,
    pub(super) secrets: BTreeMap<String, String>,
}

/// The right to make one attempt. It holds the definition, the checked input, the deadline and the sandbox plan.
pub struct Permit<'a> {
    admission: &'a Admission<'a>,
    record: &'a Record<'a>,
    stop: Stop,
    variables: Variables,
    phase: Phase,
    advice: Cell<RetryAdvice>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    Started,
    Resumed,
    Cleanup,
}

/// What an executor knows about trying again, beyond the tool's `retry`.
#[derive(Debug, Clone, Copy, Default)]
pub enum RetryAdvice {
    #[default]
    None,
    Pointless,
    After(Duration),
}

impl<'a> Admission<'a> {
    /// The permit for one attempt. The tool's timeout starts now.
    pub fn permit(&'a self, record: &'a Record<'a>, stop: &Stop, is_resumed: bool) -> Permit<'a> {
        let phase = if is_resumed {
            Phase::Resumed
        } else {
            Phase::Started
        };
        self.permit_for(phase, record, stop.with_timeout(self.task.tool.timeout))
    }

    /// The permit for the tool's `finally`. Whatever stopped the run does not stop that, but another signal does.
    pub fn cleanup_permit(&'a self, record: &'a Record<'a>) -> Permit<'a> {
        let time = match self.task.tool.timeout {
            Some(own) if own.duration() > limits::FINALLY_TIME.duration() => own,
            _ => limits::FINALLY_TIME,
        };
        let stop = Stop::on_next_signal().with_timeout(Some(time));
        self.permit_for(Phase::Cleanup, record, stop)
    }

    fn permit_for(&'a self, phase: Phase, record: &'a Record<'a>, stop: Stop) -> Permit<'a> {
        Permit {
            admission: self,
            record,
            stop,
            variables: self.variables(),
            phase,
            advice: Cell::default(),
        }
    }

    pub fn variables(&self) -> Variables {
        let Task {
            tool,
            input,
            variables,
        } = self.task;
        let own = || {
            variables_for(
                self.tree.workspace(),
                &self.tree.recorder.origin,
                tool,
                input,
                self.lineage.sandbox.is_some(),
            )
        };
        variables.clone().unwrap_or_else(own)
    }

    pub fn container_slug(&self) -> Option<String> {
        let own_folder = self
            .lineage
            .sandbox
            .as_ref()
            .and_then(|plan| plan.own_folder.file_name());
        own_folder
            .map(|name| name.to_string_lossy().into_owned())
            .or_else(|| self.task.tool.container_slug.clone())
    }
}

impl<'a> Permit<'a> {
    pub fn tool(&self) -> &'a Tool {
        &self.admission.task.tool
    }

    pub fn task(&self) -> &'a Task {
        self.admission.task
    }

    pub fn has_parameter(&self, name: &str) -> bool {
        self.input().contains_key(name)
            || self
                .tool()
                .parameters()
                .iter()
                .any(|parameter| parameter.name == name)
    }

    pub fn input(&self) -> &'a Object {
        &self.admission.task.input
    }

    pub fn stop(&self) -> &Stop {
        &self.stop
    }

    pub fn lineage(&self) -> &'a Lineage {
        &self.admission.lineage
    }

    pub fn sandbox(&self) -> Option<&'a SandboxPlan> {
        self.lineage().sandbox.as_ref()
    }

    /// The values of the secrets that the tool declares.
    pub fn secrets(&self) -> &'a BTreeMap<String, String> {
        &self.admission.secrets
    }

    pub fn variables(&self) -> &Variables {
        &self.variables
    }

    /// The variables for the templates of a command or a request, which alone see `secrets`.
    pub fn variables_with_secrets(&self) -> Variables {
        if self.secrets().is_empty() {
            self.variables.clone()
        } else {
            self.variables.with("secrets", self.secrets())
        }
    }

    pub fn provide(&mut self, name: &str, value: &impl serde::Serialize) {
        self.variables.set(name, value);
    }

    pub fn advise(&self, advice: RetryAdvice) {
        self.advice.set(advice);
    }

    pub fn advice(&self) -> RetryAdvice {
        self.advice.get()
    }

    pub fn tree(&self) -> &'a Tree<'a> {
        self.admission.tree
    }

    pub fn workspace(&self) -> &'a Workspace {
        self.tree().workspace()
    }

    pub fn store(&self) -> &'a Store {
        &self.tree().recorder.session.store
    }

    pub fn origin(&self) -> &'a Origin {
        &self.tree().recorder.origin
    }

    pub fn frontend(&self) -> &'a Frontend<'a> {
        &self.tree().recorder.frontend
    }

    pub fn mask(&self) -> &'a Mask {
        &self.tree().recorder.mask
    }

    pub fn run_id(&self) -> RunId {
        self.run().run_id
    }

    pub fn run(&self) -> Ref<'a, Run> {
        self.record.run()
    }

    /// Notes that the tool's own work is about to begin. From now on its `finally` is pending.
    pub fn begin_work(&self) -> Result<()> {
        let store = self.store();
        if self.tool().flow.finally.is_empty()
            || store
                .pending_cleanup_of::<PendingCleanup>(self.run_id())?
                .is_some()
        {
            return Ok(());
        }
        self.stop.check()?;
        let values = CleanupVariables::of(
            self.workspace(),
            &self.tree().catalog,
            self.mask(),
            self.tool(),
        )?;
        let pending = PendingCleanup {
            values: Some(values),
            ..PendingCleanup::default()
        };
        store.write(Durability::Normal, |tx| {
            tx.put_pending_cleanup(&self.run(), &pending)
        })
    }

    pub fn is_root(&self) -> bool {
        self.lineage().depth == 0
    }

    /// What a person typed to this agent in a conversation. Its reply is then only an answer: none of the tool's
    /// rules for a result apply.
    pub fn typed_message(&self) -> Option<&'a str> {
        if !self.is_root() {
            return None;
        }
        self.origin().options.turn.as_ref()?.message.as_deref()
    }

    /// Whether this attempt began before the run parked, and now goes on.
    pub fn is_resumed(&self) -> bool {
        self.phase == Phase::Resumed
    }

    pub fn is_cleanup(&self) -> bool {
        self.phase == Phase::Cleanup
    }

    /// If the run's text is streamed to a reader: the stop that the route cancels when that reader has gone.
    pub fn reader(&self) -> Option<&'a Stop> {
        match self.frontend().reading {
            OutputMode::Streamed { reader, .. }
                if self.is_root() && self.tool().writes_plain_text() =>
            {
                Some(reader)
            }
            _ => None,
        }
    }

    /// Whether the run's output is data for someone, and not only shown on a terminal.
    pub fn is_output_read(&self) -> bool {
        let frontend = self.frontend();
        let is_taken = if self.is_root() {
            !frontend.terminal_streams.stdout
                || !matches!(frontend.reading, OutputMode::Streamed { .. })
        } else {
            self.lineage().is_read
        };
        is_taken || self.tool().output_schema.is_some()
    }

    /// Whether the run's commands get our standard input. A model's calls must not take what was meant for another.
    pub fn has_own_input(&self) -> bool {
        let lineage = self.lineage();
        self.frontend().is_by_hand && lineage.label.is_none() && !lineage.is_chosen_by_model
    }

    /// Whether an output that was cut to its head and tail would be a wrong result. A call's caller decides that for
    /// itself.
    pub fn needs_whole_output(&self) -> bool {
        let is_read =
            !matches!(self.frontend().reading, OutputMode::Recorded) && self.reader().is_none();
        self.tool().output_schema.is_some() || (self.is_root() && is_read)
    }

    pub fn record(&self) -> &'a Record<'a> {
        self.record
    }

    /// Notes something in the run's record, such as an exit code or tokens.
    pub fn update(&self, change: impl FnOnce(&mut Run)) {
        self.record.update(change);
    }
}
