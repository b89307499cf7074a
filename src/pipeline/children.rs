//! The calls of one attempt: starting them, waiting for them, and finding those that were made before.
//!
//! A run that is resumed executes again from its start, and a call that has begun is known by its position
//! alone. A run that is retried is a new one: it takes a step's result from the old only for the same input,
//! and only if nothing that the step depends on has run since.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::thread::Scope;
use std::time::Instant;

use serde_json::json;

use super::deps::DepKey;
use super::earlier;
use super::executor::{Calls, Earlier, Outcome};
use super::gate::{self, Permit};
use super::launcher::{Drive, Frame, Launcher, Pending, Report};
use super::record::{self, Draft, Record, Recorder};
use super::task::{Age, Author, Call, Lineage, Returned, Task, fill_scope};
use super::tree::Tree;
use crate::domain::{
    Action, Name, Object, Run, RunId, Status, StepList, Tool, Variables, argument, input,
};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::CallOutline;

/// The bookmark of the results that were taken from a run that this one retries.
const REUSED: &str = "reused";

pub struct Children<'scope, 'env, 'a> {
    tree: &'a Tree<'a>,
    parent: &'a Record<'a>,
    parent_tool: &'a Tool,
    lineage: Lineage,
    scope: Object,
    /// The calls that this attempt made before it parked, until each is taken up.
    earlier: HashMap<String, CallOutline>,
    /// The steps of the runs that this one retries.
    retried: HashMap<String, (CallOutline, Age)>,
    reused: BTreeMap<String, RunId>,
    announced: HashMap<String, Frame>,
    /// Results that needed no run.
    ready: VecDeque<(String, Returned)>,
    has_open_calls: bool,
    stop: Stop,
    launcher: Launcher<'scope, 'env, 'a>,
}

impl<'scope, 'env, 'a> Children<'scope, 'env, 'a> {
    pub fn new(
        permit: &Permit<'a>,
        threads: &'scope Scope<'scope, 'env>,
        drive: &'scope Drive<'env>,
    ) -> Result<Self> {
        let (tool, above) = (permit.tool(), permit.lineage());
        let is_scope =
            |name: &String| tool.scope_keys.contains(name) || above.scope_keys.contains(name);
        let in_scope = permit.input().iter().filter(|(name, _)| is_scope(name));
        let scope: Object = in_scope
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        let is_reattempt = permit.update(|run| run.attempts) > 1;
        let lineage = Lineage {
            depth: above.depth + 1,
            scope_keys: scope.keys().cloned().collect(),
            reattempted: is_reattempt.then(Instant::now).or(above.reattempted),
            ..above.clone()
        };
        let reused: BTreeMap<String, RunId> = permit.record().bookmark(REUSED)?.unwrap_or_default();
        let store = permit.store();
        let cleaned = permit.origin().cleans_up_after.filter(|_| permit.is_root());
        let cleaned = cleaned.map(|ended| store.run(ended)).transpose()?.flatten();
        let retried =
            permit.update(|run| earlier::retried_steps(store, cleaned.as_ref().unwrap_or(run)))?;
        let is_taken = |key: &String, call: &CallOutline| {
            reused.contains_key(key) || (permit.is_cleanup() && call.status.is_success())
        };
        let taken = retried
            .iter()
            .filter(|(key, (call, _))| is_taken(key, call));
        let mut earlier: HashMap<_, _> = taken
            .map(|(key, (call, _))| (key.clone(), call.clone()))
            .collect();
        if let Some(cleaned) = &cleaned {
            earlier.extend(earlier::calls_of(store, cleaned)?);
        }
        if permit.is_resumed() || permit.is_cleanup() {
            earlier.extend(permit.update(|run| earlier::calls_of(store, run))?);
        }
        let stop = permit.stop().child();
        Ok(Self {
            tree: permit.tree(),
            parent: permit.record(),
            parent_tool: tool,
            lineage,
            scope,
            earlier,
            retried,
            reused,
            announced: HashMap::new(),
            ready: VecDeque::new(),
            has_open_calls: false,
            launcher: Launcher::new(permit.tree(), stop.clone(), threads, drive),
            stop,
        })
    }

    /// Ends what the attempt has left going or open, unless it has parked and will come back to it.
    pub fn finish(mut self, outcome: Result<Outcome>) -> Result<Outcome> {
        self.has_open_calls |= self.launcher.running() > 0;
        let has_waiting = self.launcher.finish() || !self.announced.is_empty();
        if matches!(outcome, Ok(Outcome::Parked)) {
            self.parent.set_bookmark(REUSED, &self.reused);
            return outcome;
        }
        if self.has_open_calls
            || has_waiting
            || self.earlier.values().any(|call| !call.status.is_final())
        {
            // If this fails, they are closed with the root.
            let _ = self.parent.close_calls();
        }
        self.parent
            .update(|run| run.hint = run.hint.take().filter(|_| !self.has_open_calls));
        outcome
    }

    fn recorder(&self) -> &'a Recorder<'a> {
        &self.tree.recorder
    }

    fn stored(&self, call: &CallOutline) -> Result<Run> {
        let run = self.recorder().session.store.run(call.run_id)?;
        run.ok_or_else(|| {
            Error::failed(format!(
                "the record of its call of {} has been removed",
                call.tool_name
            ))
        })
    }

    fn task(
        &self,
        name: &Name,
        arguments: Result<Object>,
        author: Author,
        inline: Option<(Arc<Tool>, Variables)>,
    ) -> Result<Task> {
        if let Some((tool, variables)) = inline {
            // The caller's input has been checked, and its schema does not know the step's own values.
            let input = arguments?;
            input::check_size(&input)?;
            let fault = argument::faults(&tool, &tool.parameters(), &input)
                .into_iter()
                .next();
            return fault.map_or(
                Ok(Task {
                    tool,
                    input,
                    variables: Some(variables),
                }),
                Err,
            );
        }
        let is_offered = matches!(&self.parent_tool.action, Action::Agent(agent) if agent.can_call.contains(name));
        let tool = self
            .tree
            .catalog
            .get(name)
            .filter(|_| author == Author::Definition || is_offered);
        let tool = tool.ok_or_else(|| {
            Error::denied(format!(
                "{name} is not a tool that {} can call",
                self.parent_tool.name
            ))
        })?;
        let mut arguments = arguments?;
        if author == Author::Definition {
            input::convert_typed(tool, &mut arguments);
        }
        fill_scope(tool, &self.scope, author, &mut arguments);
        let input = input::resolve(tool, arguments, self.recorder().origin.today)?;
        Ok(Task {
            input,
            tool: tool.clone(),
            variables: None,
        })
    }

    /// A frame to drive; or `None`, having put in `ready` what the call returned before.
    fn frame(&mut self, call: Call) -> Result<Option<Frame>> {
        let (
            Call {
                key,
                tool,
                arguments,
                author,
                inline,
                echo,
                oldest,
                may_fail,
                ..
            },
            recorder,
        ) = (call, self.recorder());
        let is_models_choice = self.lineage.is_models_choice || author == Author::Model;
        let own_bar = match &self.parent_tool.action {
            Action::Agent(agent) if author == Author::Model => agent.confirm_from,
            _ => None,
        };
        let confirm_from = own_bar.into_iter().chain(self.lineage.confirm_from).min();
        let lineage = Lineage {
            is_models_choice,
            confirm_from,
            echo: echo.min(self.lineage.echo),
            ..self.lineage.clone()
        };
        let earlier = self.earlier.remove(&key);
        let container = self.parent.update(|parent| parent.container_slug.clone());
        let is_dependency = StepList::Deps.position_in(&key).is_some();
        let framed = |draft, task: Result<Task>| {
            let shared = task
                .as_ref()
                .ok()
                .filter(|task| is_dependency && task.variables.is_none());
            let dep_key = shared.map(|task| {
                let mut input = json!(task.input);
                input.sort_all_objects();
                DepKey {
                    tool: task.tool.name.clone(),
                    input: input.to_string(),
                    container,
                }
            });
            Ok(Some(Frame {
                draft,
                task,
                lineage,
                dep_key,
            }))
        };
        if let Some(begun) = earlier.as_ref().filter(|earlier| has_begun(earlier)) {
            let run = self.stored(begun)?;
            if run.status.is_final() {
                return self.reuse(key, run).map(|()| None);
            }
            let input = record::whole_input(recorder.session, &recorder.mask, &run);
            let task = self.task(&run.tool_name, input, author, None);
            return framed(Draft { run, birth: None }, task);
        }

        let given = arguments.as_ref().ok().cloned().unwrap_or_default();
        let task = self.task(&tool, arguments, author, inline);
        let input = task.as_ref().map_or(&given, |task| &task.input);
        let display_name = task
            .as_ref()
            .map_or(tool.as_str(), |task| &task.tool.display_name)
            .to_owned();
        let mut draft = self
            .parent
            .update(|parent| recorder.new_call(parent, key.clone(), tool, &display_name, input));
        match earlier {
            Some(waiting) if waiting.tool_name == draft.run.tool_name => {
                let run = Run {
                    scope: draft.run.scope,
                    ..self.stored(&waiting)?
                };
                recorder.session.store.write(Durability::Normal, |tx| {
                    tx.replace_scope(
                        &run,
                        draft.birth.and_then(|birth| birth.whole_scope).as_ref(),
                    )
                })?;
                return framed(Draft { run, birth: None }, task);
            }
            Some(_) => self.has_open_calls = true,
            None => {}
        }
        let retried = self.retried.get(&key).filter(|(_, age)| *age <= oldest);
        let retried = retried.map(|(call, _)| self.stored(call)).transpose()?;
        match retried
            .filter(|run| run.tool_name == draft.run.tool_name && run.scope == draft.run.scope)
        {
            Some(run)
                if run.status.is_success()
                    || (may_fail
                        && run.status.is_failure()
                        && run.status != Status::Interrupted) =>
            {
                self.reused.insert(key.clone(), run.run_id);
                return self.reuse(key, run).map(|()| None);
            }
            retried => draft.run.retry_of = retried.map(|run| run.run_id),
        }
        framed(draft, task)
    }

    fn reuse(&mut self, key: String, run: Run) -> Result<()> {
        let retried = self
            .retried
            .get(&key)
            .filter(|(call, _)| call.run_id == run.run_id);
        let returned = earlier::returned(
            self.recorder(),
            run,
            retried.map_or(Age::NEW, |(_, age)| *age),
        )?;
        self.ready.push_back((key, returned));
        Ok(())
    }
}

impl Calls for Children<'_, '_, '_> {
    fn tool(&self, name: &Name) -> Option<&Tool> {
        self.tree.catalog.get(name).map(|tool| &**tool)
    }

    fn scope(&self) -> &Object {
        &self.scope
    }

    fn earlier(&self, key: &str) -> Option<Earlier<'_>> {
        self.earlier.get(key).map(|call| Earlier {
            key: &call.key,
            tool: &call.tool_name,
            status: call.status,
            has_begun: has_begun(call),
        })
    }

    fn all_earlier(&self) -> Vec<Earlier<'_>> {
        self.earlier
            .keys()
            .filter_map(|key| self.earlier(key))
            .collect()
    }

    fn announce(&mut self, call: Call) -> Result<()> {
        self.stop.check()?;
        let key = call.key.clone();
        if !self.earlier.contains_key(&key)
            && let Some(frame) = self.frame(call)?
        {
            let record = Record::new(self.recorder(), frame.draft);
            record.save()?;
            self.announced.insert(
                key,
                Frame {
                    draft: record.into_draft(),
                    ..frame
                },
            );
        }
        Ok(())
    }

    fn ask_ahead(&mut self, keys: &[String], said: &str) -> Result<()> {
        let pending = keys.iter().map(|key| {
            let Frame {
                draft,
                task,
                lineage,
                ..
            } = self.announced.get(key)?;
            Some(gate::Pending {
                run: &draft.run,
                task: task.as_ref().ok()?,
                lineage,
            })
        });
        gate::ask_together(self.tree, pending, said, &self.stop)
    }

    fn start_within(&mut self, places: usize, call: Call) -> Result<()> {
        self.stop.check()?;
        let (key, label) = (call.key.clone(), &call.label);
        let label = self
            .lineage
            .label
            .as_ref()
            .map_or_else(|| label.clone(), |above| format!("{above}/{label}"));
        let frame = self
            .announced
            .remove(&key)
            .map_or_else(|| self.frame(call), |frame| Ok(Some(frame)))?;
        if let Some(frame) = frame {
            self.launcher.line_up(Pending {
                key,
                label,
                places,
                frame,
            });
        }
        Ok(())
    }

    fn withdraw(&mut self) {
        self.has_open_calls |= self.launcher.withdraw();
    }

    fn wait(&mut self) -> Result<Option<(String, Returned)>> {
        let (key, returned) = match self.ready.pop_front() {
            Some(ready) => ready,
            None => match self.launcher.next_report()? {
                Some(Report { key, returned, .. }) => {
                    (key, returned.inspect_err(|_| self.has_open_calls = true)?)
                }
                None => return Ok(None),
            },
        };
        self.has_open_calls |= returned.is_parked();
        self.parent.update(|parent| {
            parent.card_id = returned.run.card_id.clone().or(parent.card_id.take());
            if returned.is_parked() && parent.hint.is_none() {
                parent.hint.clone_from(&returned.run.hint);
            }
        });
        if returned.run.status.is_final() && !returned.run.status.is_success() {
            self.stop.check()?;
        }
        Ok(Some((key, returned)))
    }
}

fn has_begun(call: &CallOutline) -> bool {
    call.has_started || call.status.is_final()
}
