//! Starts the calls of one attempt and waits for them, reusing what is on record.
//!
//! A resumed run executes again from its start, and finds a call that has begun by its key alone. A retry keeps a
//! result copied from the old tree only if the input is the same, and nothing that the step depends on has run since.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::thread::Scope;

use super::artifacts::Artifacts;
use super::deps::SharedDep;
use super::executor::Calls;
use super::gate::{self, Permit};
use super::launcher::{CallFrame, Drive, Launcher, QueuedCall};
use super::prior_calls::{self, ReuseDecision};
use super::record::{self, Record, RunDraft};
use super::task::{Call, CallResult, ChosenBy, Halt, Lineage, RetryAge, Task, fill_scope};
use super::tree::Tree;
use crate::domain::{
    Action, CallKey, Name, Object, Run, StepList, Tool, Variables, argument, digest, input,
};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::CallOutline;

/// The driver's implementation of `Calls`, for one attempt of `parent`.
pub struct Children<'scope, 'env, 'a> {
    tree: &'env Tree<'env>,
    parent: &'a Record<'a>,
    parent_tool: &'a Tool,
    lineage: Lineage,
    scope: Object,
    /// What is on record of each call, until the call is started again.
    recorded: HashMap<CallKey, CallOutline>,
    /// Calls that are recorded as queued, and have not been started.
    announced: HashMap<CallKey, Box<CallFrame>>,
    /// Results that were found on record, and that `wait` has yet to return.
    ready: VecDeque<(CallKey, CallResult)>,
    artifacts: Artifacts,
    has_open_calls: bool,
    stop: Stop,
    launcher: Launcher<'scope, 'env>,
}

/// Whether a call must be driven, or its result is on record already.
enum CallPlan {
    Drive(Box<CallFrame>),
    Known(Box<CallResult>),
}

impl<'scope, 'env, 'a> Children<'scope, 'env, 'a> {
    pub fn new(
        tree: &'env Tree<'env>,
        permit: &Permit<'a>,
        threads: &'scope Scope<'scope, 'env>,
        drive: &'scope Drive<'env>,
    ) -> Result<Self> {
        let tool = permit.tool();
        let run = permit.run();
        let mut lineage = permit.lineage().clone();
        let mut scope = Object::new();
        for (name, value) in permit.input() {
            if tool.scope_keys.contains(name) || lineage.scope_keys.contains(name) {
                scope.insert(name.clone(), value.clone());
            }
        }

        lineage.depth += 1;
        lineage.scope_keys = scope.keys().cloned().collect();
        if run.attempts > 1 {
            lineage.reattempted = Some(tree.store().mark()?);
        }

        let mut recorded = HashMap::new();
        if permit.is_resumed() || permit.is_cleanup() || run.retry_of.is_some() {
            recorded = prior_calls::calls_of(tree.store(), &run)?;
        }

        let stop = permit.stop().child();
        Ok(Self {
            tree,
            parent: permit.record(),
            parent_tool: tool,
            lineage,
            scope,
            recorded,
            announced: HashMap::new(),
            ready: VecDeque::new(),
            artifacts: Artifacts::default(),
            has_open_calls: false,
            launcher: Launcher::new(tree, run.cid, stop.clone(), threads, drive),
            stop,
        })
    }

    /// Ends the calls that the attempt left running or open, unless the attempt has parked and will come back to them.
    pub fn finish<T>(mut self, outcome: Result<T, Halt>) -> Result<T, Halt> {
        let has_open_calls = self.launcher.finish()
            || self.has_open_calls
            || !self.announced.is_empty()
            || self.recorded.values().any(|call| !call.status.is_final());
        if has_open_calls && !matches!(outcome, Err(Halt::Parked(_))) {
            // If this write fails, the calls are closed when the root ends.
            let _ = self.parent.close_calls();
        }
        outcome
    }

    /// Looks up what is on record of `call`, and decides how to get its result.
    fn plan(&mut self, call: Call) -> Result<CallPlan> {
        let recorder = &self.tree.recorder;
        let store = self.tree.store();
        let lineage = self.lineage_of(&call);
        let mut reuse = call.reuse;
        if lineage.is_redone {
            reuse.oldest = RetryAge::NEW;
        }
        let frame = |draft, task, sharing| {
            Ok(CallPlan::Drive(Box::new(CallFrame {
                draft,
                task,
                lineage,
                sharing,
            })))
        };

        let recorded = self.recorded.remove(&call.key);
        if let Some(begun) = &recorded
            && !begun.is_spare()
            && begun.has_begun()
        {
            if begun.status.is_final() {
                return Ok(CallPlan::Known(
                    prior_calls::result_of(recorder, begun)?.into(),
                ));
            }
            let run = prior_calls::load(store, begun)?;
            let input = record::whole_input(recorder.session, &recorder.mask, &run);
            let task = self.task(&run.tool_name, input, call.author, None);
            return frame(RunDraft::stored(run), task, None);
        }

        let given = call.arguments.clone().unwrap_or_default();
        let is_shared = call.key.list() == Some(StepList::Deps) && call.inline.is_none();
        let task = self.task(&call.tool, call.arguments, call.author, call.inline);
        let (display_name, input) = match &task {
            Ok(task) => (task.tool.display_name.as_str(), &task.input),
            Err(_) => (call.tool.as_str(), &given),
        };
        let parent = self.parent.run();
        let mut draft =
            recorder.new_call(&parent, call.key, call.tool.clone(), display_name, input);
        draft.run.item = call.item;
        let mut sharing = None;
        if is_shared && task.is_ok() {
            let container = parent.container_slug.as_deref();
            let dep_key = digest::of_dependency(&call.tool, &draft.run.scope, container);
            if let Some(new_run) = &mut draft.new_run {
                new_run.dep_key = Some(dep_key.clone());
            }
            sharing = Some(SharedDep {
                dep_key,
                reuse,
                failures_after: self.lineage.reattempted,
            });
        }

        let Some(recorded) = recorded else {
            return frame(draft, task, sharing);
        };
        let stored = prior_calls::load(store, &recorded)?;
        if stored.tool_name != call.tool {
            self.has_open_calls |= !recorded.is_spare();
        } else if !recorded.is_spare() {
            // The stored call waits for approval or for a lock, and its input may have come out differently this time.
            let run = Run {
                scope: draft.run.scope,
                ..stored
            };
            let new_run = draft.new_run.unwrap_or_default();
            store.write(Durability::Normal, |tx| tx.replace_input(&run, &new_run))?;
            return frame(RunDraft::stored(run), task, None);
        } else if stored.scope == draft.run.scope {
            match prior_calls::decide_reuse(&recorded, call.reuse) {
                ReuseDecision::Keep => {
                    let kept = prior_calls::keep(recorder, &recorded, &draft.run, parent.attempts)?;
                    return Ok(CallPlan::Known(kept.into()));
                }
                ReuseDecision::Repeat => draft.repeat(&stored),
                ReuseDecision::Outdated => {}
            }
        }
        frame(draft, task, sharing)
    }

    fn lineage_of(&self, call: &Call) -> Lineage {
        let mut lineage = self.lineage.clone();
        lineage.echo = lineage.echo.min(call.echo);
        lineage.critical_path = call.critical_path.unwrap_or(lineage.critical_path);
        lineage.is_read = call.is_read;
        let is_sent_back = self.tree.recorder.origin.options.retry_from.is_some();
        lineage.is_redone |= is_sent_back && call.reuse.oldest == RetryAge::NEW;
        if call.author == ChosenBy::Model {
            lineage.note_models_choice(self.parent_tool);
        }
        lineage
    }

    /// Finds the tool of a call and checks its input.
    fn task(
        &self,
        name: &Name,
        arguments: Result<Object>,
        author: ChosenBy,
        inline: Option<(Arc<Tool>, Variables)>,
    ) -> Result<Task> {
        if let Some((tool, variables)) = inline {
            // The caller's input has been checked, and its schema does not know the step's own values.
            let input = arguments?;
            input::check_size(&input)?;
            let faults = argument::faults(&tool, &tool.parameters(), &input);
            if let Some(fault) = faults.into_iter().next() {
                return Err(fault);
            }
            return Ok(Task {
                tool,
                input,
                variables: Some(variables),
            });
        }

        let may_call = match (author, &self.parent_tool.action) {
            (ChosenBy::Definition, _) => true,
            (ChosenBy::Model, Action::Agent(agent)) => agent.can_call.contains(name),
            (ChosenBy::Model, _) => false,
        };
        let tool = match self.tree.catalog.get(name) {
            Some(tool) if may_call => tool,
            _ => {
                let caller = &self.parent_tool.name;
                let refusal = format!("{name} is not a tool that {caller} can call");
                return Err(Error::denied(refusal));
            }
        };

        let mut arguments = arguments?;
        if author == ChosenBy::Definition {
            input::convert_typed(tool, &mut arguments);
        }
        fill_scope(tool, &self.scope, author, &mut arguments);
        let today = self.tree.recorder.origin.time.today;
        Ok(Task::of(tool, input::resolve(tool, arguments, today)?))
    }
}

impl Calls for Children<'_, '_, '_> {
    fn tool(&self, name: &Name) -> Option<&Tool> {
        self.tree.catalog.get(name).map(|tool| &**tool)
    }

    fn scope(&self) -> &Object {
        &self.scope
    }

    fn prior_call(&self, key: &CallKey) -> Option<&CallOutline> {
        self.recorded.get(key).filter(|call| !call.is_spare())
    }

    fn all_prior_calls(&self) -> Vec<&CallOutline> {
        self.recorded
            .values()
            .filter(|call| !call.is_spare())
            .collect()
    }

    fn artifacts(&self) -> &Artifacts {
        &self.artifacts
    }

    fn announce(&mut self, call: Call) -> Result<()> {
        self.stop.check()?;
        let key = call.key.clone();
        if !self.recorded.contains_key(&key)
            && let CallPlan::Drive(mut frame) = self.plan(call)?
        {
            let record = Record::new(&self.tree.recorder, frame.draft);
            record.queue()?;
            frame.draft = record.into_draft();
            self.announced.insert(key, frame);
        }
        Ok(())
    }

    fn ask_ahead(&mut self, keys: &[CallKey], said: &str) -> Result<()> {
        let pending = keys.iter().map(|key| {
            let frame = self.announced.get(key)?;
            Some(gate::CallToConfirm {
                run: &frame.draft.run,
                task: frame.task.as_ref().ok()?,
                lineage: &frame.lineage,
            })
        });
        gate::ask_together(self.tree, pending, said, &self.stop)
    }

    fn start_within(&mut self, max_parallel: usize, call: Call) -> Result<()> {
        self.stop.check()?;
        let key = call.key.clone();
        let label = match &self.lineage.label {
            Some(above) => format!("{above}/{}", call.label),
            None => call.label.clone(),
        };
        // Whether a call gets our standard input and terminal must not depend on how long its peers take.
        let is_beside_others = call.has_peer && self.tree.recorder.origin.options.jobs != Some(1);

        let plan = match self.announced.remove(&key) {
            Some(frame) => CallPlan::Drive(frame),
            None => self.plan(call)?,
        };
        match plan {
            CallPlan::Known(returned) => self.ready.push_back((key, *returned)),
            CallPlan::Drive(mut frame) => {
                if is_beside_others {
                    frame.lineage.label = Some(label.clone());
                }
                self.launcher.enqueue(QueuedCall {
                    key,
                    label,
                    max_parallel,
                    frame: *frame,
                });
            }
        }
        Ok(())
    }

    fn withdraw_new(&mut self) {
        self.launcher.withdraw_new();
    }

    fn withdraw_all(&mut self) {
        self.launcher.withdraw_all();
    }

    fn wait(&mut self) -> Result<Option<(CallKey, CallResult)>, Halt> {
        let next = match self.ready.pop_front() {
            Some(ready) => Some(ready),
            None => self.launcher.next()?,
        };
        if let Some((_, returned)) = &next {
            self.artifacts.add(&returned.run);
            // A result that a retry kept was made from the files as they were in the earlier run.
            if returned.age != RetryAge::NEW {
                self.artifacts.add_unverified(&returned.run);
            }
            if let Some(card_id) = &returned.run.card_id {
                self.parent
                    .update(|run| run.card_id = Some(card_id.clone()));
            }
            if !returned.run.status().is_success() {
                self.stop.check()?;
            }
        }
        Ok(next)
    }
}
