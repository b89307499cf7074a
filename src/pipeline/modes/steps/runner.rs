//! Runs one list of steps: starts each when those that it needs have succeeded, and takes in what returns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::expansion::{self, Expansion, Expansions, ListedStep};
use super::failures::{self, StepFailure, StepFailures};
use super::order::{self, CallOrder, StartOrder};
use super::outputs::{OutputCollector, Outputs, StepOutput, StepsRead};
use crate::domain::{
    CallKey, ForEachItem, Object, OnFailure, Status, Step, StepGraph, StepList, Variables,
    plain_text,
};
use crate::error::{Code, Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Call, CallResult, Echo, Halt, RetryAge, Reuse};
use crate::store::CallOutline;
use crate::text;

/// How much of an item names it.
const ITEM_WIDTH: usize = 60;

/// A list whose steps have all ended.
pub struct StepResults {
    pub outputs: Outputs,
    /// The output of the step furthest down that ran, if `keeping_last` asked for it.
    pub last: Option<StepOutput>,
}

pub struct StepRunner<'a> {
    permit: &'a Permit<'a>,
    list: StepList,
    steps: Vec<ListedStep<'a>>,
    graph: StepGraph,
    order: StartOrder<'a>,
    variables: &'a Variables,
    /// What any template reads, now or once the list is done.
    wanted: StepsRead,
    /// The first step whose output may be the list's own.
    last_from: Option<usize>,
    /// For each step: how many of its needs are unmet, the steps that need it, and the oldest result that it may reuse.
    unmet: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    oldest: Vec<RetryAge>,
    ready: BTreeSet<usize>,
    active: BTreeMap<usize, ActiveStep>,
    /// For each call that has not returned: its step, and its position in the step's expansion.
    started: HashMap<CallKey, (usize, usize)>,
    expansions: Expansions,
    outputs: Outputs,
    last: Option<(usize, StepOutput)>,
    failures: StepFailures,
    may_start: MayStart,
    /// A failed step has asked that the others be ended.
    is_cancelled: bool,
    /// What the `finally` will read of these steps.
    wanted_later: StepsRead,
}

/// Which calls a list still starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MayStart {
    Nothing,
    /// Only the calls that are on record. A person has denied one call, and the others that were put to them still wait
    /// for their own decisions.
    Recorded,
    Any,
}

/// A step that has begun.
struct ActiveStep {
    expansion: Expansion,
    variables: Variables,
    call_order: CallOrder,
    /// How many of the step's calls have been started.
    started: usize,
    /// How many have been started and have not ended. A parked item counts.
    open: usize,
    status: Status,
    age: RetryAge,
    collector: OutputCollector,
}

impl<'a> StepRunner<'a> {
    pub fn new(
        permit: &'a Permit<'a>,
        list: StepList,
        steps: &'a [Step],
        variables: &'a Variables,
    ) -> Self {
        let graph = StepGraph::of(list, steps);
        let listed: Vec<ListedStep> = steps
            .iter()
            .map(|step| ListedStep::new(permit, list, step))
            .collect();
        let mut wanted = StepsRead::default();
        let mut dependents = vec![Vec::new(); steps.len()];
        for (index, step) in listed.iter().enumerate() {
            wanted.extend(&step.reads());
            for need in &graph.needs[index] {
                dependents[*need].push(index);
            }
        }

        let mut wanted_later = StepsRead::default();
        for step in &permit.tool().flow.finally {
            wanted_later.extend(&ListedStep::reads_of(list, step));
        }

        let from = if permit.is_root() {
            permit.origin().options.retry_from.as_ref()
        } else {
            None
        };
        Self {
            permit,
            list,
            variables,
            wanted,
            last_from: None,
            unmet: graph.needs.iter().map(Vec::len).collect(),
            dependents,
            oldest: steps
                .iter()
                .map(|step| {
                    if from == Some(&step.id) {
                        RetryAge::NEW
                    } else {
                        RetryAge::ANY
                    }
                })
                .collect(),
            ready: (0..steps.len())
                .filter(|index| graph.needs[*index].is_empty())
                .collect(),
            active: BTreeMap::new(),
            started: HashMap::new(),
            expansions: Expansions::new(),
            outputs: Outputs::new(permit),
            last: None,
            failures: StepFailures::default(),
            may_start: MayStart::Any,
            is_cancelled: false,
            wanted_later,
            steps: listed,
            order: StartOrder::new(permit, list, steps, &graph),
            graph,
        }
    }

    /// Also keeps what these templates will read.
    pub fn keeping(mut self, reads: &StepsRead) -> Self {
        self.wanted.extend(reads);
        self
    }

    pub fn keeping_last(self) -> Self {
        // Only a step with an `if` and no items can fail to run.
        let is_certain =
            |listed: &ListedStep| listed.step.condition.is_none() || listed.step.for_each.is_some();
        Self {
            last_from: Some(self.steps.iter().rposition(is_certain).unwrap_or(0)),
            ..self
        }
    }

    /// Lets templates see the statuses of another list's steps too.
    pub fn after(mut self, statuses: BTreeMap<String, Status>) -> Self {
        self.outputs.statuses = statuses;
        self
    }

    pub fn run(mut self, calls: &mut dyn Calls) -> Result<StepResults, Halt> {
        let record = self.permit.record();
        let checkpoint = &self.list.to_string();
        expansion::check_positions(self.list, &self.steps, calls)?;
        self.expansions = record.checkpoint(checkpoint)?.unwrap_or_default();
        let steps: Vec<&Step> = self.steps.iter().map(|listed| listed.step).collect();
        self.permit.frontend().send(Update::Planned {
            caller: self.permit.run_id(),
            list: self.list,
            steps: &steps,
        });

        let outcome = self.run_until_idle(calls);
        self.order.save();
        if let Err(Halt::Failed(error)) = outcome {
            return Err(error.into());
        }
        if outcome.is_ok()
            && let Some(failure) = self.failures.into_one()
        {
            self.permit
                .update(|run| run.exit_code = run.exit_code.or(failure.exit_code));
            return Err(failure.error.into());
        }

        for (index, active) in self.active {
            let id = self.steps[index].step.id.clone();
            self.expansions.insert(id, active.expansion);
        }
        record.set_checkpoint(checkpoint, &self.expansions);
        outcome?;
        Ok(StepResults {
            outputs: self.outputs,
            last: self.last.map(|(_, result)| result),
        })
    }

    /// Goes on until no call is left but parked ones.
    fn run_until_idle(&mut self, calls: &mut dyn Calls) -> Result<(), Halt> {
        loop {
            while let Some(index) = self.ready.pop_first() {
                // A step has an expansion from the start only if it was reached before the run parked.
                let was_reached = self.expansions.contains_key(&self.steps[index].step.id);
                if self.may_start(was_reached) {
                    self.begin(index, calls)?;
                }
            }
            match calls.wait()? {
                Some((key, returned)) => self.take(&key, returned, calls)?,
                None => return Ok(()),
            }
            // The calls that have not returned are cancelled when the attempt ends.
            if self.is_cancelled {
                return Ok(());
            }
        }
    }

    fn may_start(&self, is_recorded: bool) -> bool {
        self.may_start == MayStart::Any || (self.may_start == MayStart::Recorded && is_recorded)
    }

    fn begin(&mut self, index: usize, calls: &mut dyn Calls) -> Result<()> {
        let listed = &self.steps[index];
        let id = &listed.step.id;
        let awaited = &mut self
            .steps
            .iter()
            .enumerate()
            .filter(|(other, _)| self.graph.waits_for(index, *other))
            .map(|(_, other)| other.step.id.as_str());
        let variables = self
            .outputs
            .shown(self.list, &listed.reads(), awaited, self.variables);
        let settled = match self.expansions.remove(id) {
            Some(expansion) => Ok(expansion),
            None => listed.settle(&self.outputs, &variables, calls),
        };
        let expansion = match settled {
            Ok(expansion) => expansion,
            Err(mistake) => {
                self.mistake(index, mistake, calls);
                return Ok(());
            }
        };

        let is_kept = self.wanted.includes(id) || self.last_from.is_some_and(|from| index >= from);
        let collector = OutputCollector::new(matches!(expansion, Expansion::Each(_)), is_kept);
        let status = if expansion.call_count() > 0 {
            Status::Skipped
        } else {
            Status::Completed
        };
        let was_made = |position| {
            calls
                .prior_call(&listed.key(expansion.item(position)))
                .is_some()
        };
        let call_order = self
            .order
            .call_order(index, listed.step, &expansion, was_made);
        self.active.insert(
            index,
            ActiveStep {
                expansion,
                variables,
                call_order,
                started: 0,
                open: 0,
                status,
                age: self.oldest[index],
                collector,
            },
        );
        self.advance(index, calls)
    }

    /// Starts as many of a step's calls as its `parallel` allows, or ends the step.
    fn advance(&mut self, index: usize, calls: &mut dyn Calls) -> Result<()> {
        let max_parallel = order::max_parallel_of(self.steps[index].step);
        // When no other step has calls, as many again are queued, so that no call slot has to wait for this thread.
        let has_all_calls = self.active.len() == 1 && self.ready.is_empty();
        let most_open = if max_parallel > 1 && has_all_calls {
            2 * max_parallel
        } else {
            max_parallel
        };
        while self.may_start != MayStart::Nothing
            && let Some(active) = self.active.get(&index)
        {
            let Some(&(position, critical_path)) = active.call_order.order.get(active.started)
            else {
                if active.open == 0 {
                    self.end(index);
                }
                break;
            };
            let key = self.steps[index].key(active.expansion.item(position));
            if active.open >= most_open || !self.may_start(calls.prior_call(&key).is_some()) {
                break;
            }

            let has_room = active.open < max_parallel;
            let call = match self.call(index, active, position, calls) {
                Ok(call) => Call {
                    critical_path: Some(critical_path),
                    ..call
                },
                Err(mistake) => {
                    self.active.remove(&index);
                    self.mistake(index, mistake, calls);
                    break;
                }
            };
            self.started.insert(key, (index, position));
            let active = self.active.get_mut(&index).ok_or_else(Error::own_fault)?;
            active.started += 1;
            active.open += 1;
            if has_room {
                calls.start(call)?;
            } else {
                calls.start_within(max_parallel, call)?;
            }
        }
        Ok(())
    }

    fn call(
        &self,
        index: usize,
        active: &ActiveStep,
        position: usize,
        calls: &dyn Calls,
    ) -> Result<Call> {
        let listed = &self.steps[index];
        let item = active.expansion.item(position);
        let key = listed.key(item);
        let call = if calls.prior_call(&key).is_some_and(CallOutline::has_begun) {
            Call::written(key, listed.tool.clone(), Object::new())
        } else {
            listed.call(item, &self.outputs, &active.variables)?
        };

        let echo = match self.list {
            StepList::Steps | StepList::Deps | StepList::Finally
                if self.wanted.includes(&listed.step.id) =>
            {
                Echo::Start
            }
            StepList::Steps | StepList::Deps | StepList::Finally => Echo::All,
            _ => Echo::Nothing,
        };

        let name = listed.step.label();
        let item = self.item_name(active, position).map(|name| ForEachItem {
            name,
            number: position + 1,
            total: active.expansion.call_count(),
        });
        let label = match &item {
            Some(item) => format!("{name} {}", item.name),
            None => name.to_owned(),
        };
        let reuse = Reuse {
            oldest: self.oldest[index],
            keeps_failure: listed.step.on_failure == Some(OnFailure::Ignore),
        };
        let may_be_result = self.last_from.is_some_and(|from| index >= from);
        let is_read = echo != Echo::All
            || self.wanted_later.includes(&listed.step.id)
            || (may_be_result && self.permit.is_output_read());
        Ok(Call {
            item,
            label,
            has_peer: self.graph.has_peer(index)
                || (order::max_parallel_of(listed.step) > 1 && active.expansion.call_count() > 1),
            echo,
            is_read,
            reuse,
            ..call
        })
    }

    fn item_name(&self, active: &ActiveStep, position: usize) -> Option<String> {
        let (_, item) = active.expansion.item(position)?;
        Some(
            text::shorten(&self.permit.mask().text(&plain_text(item)), ITEM_WIDTH)
                .replace(char::is_control, " "),
        )
    }

    /// Takes in a call that has ended, and goes on with its step.
    fn take(&mut self, key: &CallKey, returned: CallResult, calls: &mut dyn Calls) -> Result<()> {
        let (index, position) = self.started.remove(key).ok_or_else(Error::own_fault)?;
        let Some(active) = self.active.get(&index) else {
            return Ok(());
        };
        let failure = returned.failure();
        if let Some(error) = failure.clone() {
            let item = self.item_name(active, position);
            self.take_failure((index, position), item, error, &returned, calls)?;
        }

        let active = self.active.get_mut(&index).ok_or_else(Error::own_fault)?;
        self.order
            .note_call(&active.call_order, position, &returned.run);
        active.open -= 1;
        active.age = active.age.min(returned.age);
        if active.status.is_success() && returned.run.status() != Status::Skipped {
            active.status = returned.run.status();
        }
        if failure.is_none()
            && let Expansion::Each(items) = &mut active.expansion
        {
            items[position].1 = Value::Null;
        }
        active.collector.add(position, returned, &mut self.outputs);
        self.advance(index, calls)
    }

    /// Notes a failed call, and stops or cancels the others if its step's `on_failure` says so.
    fn take_failure(
        &mut self,
        position: (usize, usize),
        item: Option<String>,
        error: Error,
        returned: &CallResult,
        calls: &mut dyn Calls,
    ) -> Result<()> {
        let (index, _) = position;
        let step = self.steps[index].step;
        let policy = match step.on_failure {
            None if self.list == StepList::Finally => OnFailure::Continue,
            // The step was cut off by a stop, and those after it must still run.
            Some(policy) if self.list == StepList::Finally && error.code == Code::Cancelled => {
                policy
            }
            // A person said no, which no file can overrule.
            _ if error.code != Code::Failed => OnFailure::Stop,
            policy => policy.unwrap_or(OnFailure::Stop),
        };
        let error = error.within(failures::name_of(
            step,
            self.graph.has_peer(index),
            item.as_deref(),
        ));
        let is_refusal = error.code == Code::Denied
            && self
                .permit
                .store()
                .was_denied_by_someone(returned.run.cid)?;

        if policy != OnFailure::Ignore {
            self.failures.add(StepFailure {
                position,
                error,
                exit_code: returned.run.exit_code,
            });
        }
        if policy == OnFailure::Stop && is_refusal {
            self.may_start = self.may_start.min(MayStart::Recorded);
            calls.withdraw_new();
        } else if matches!(policy, OnFailure::Stop | OnFailure::Cancel) {
            self.is_cancelled = policy == OnFailure::Cancel;
            self.halt(calls);
        }
        Ok(())
    }

    fn end(&mut self, index: usize) {
        let Some(ActiveStep {
            expansion,
            call_order,
            status,
            age,
            collector,
            ..
        }) = self.active.remove(&index)
        else {
            return;
        };

        let step = self.steps[index].step;
        self.order.note_step(step, &call_order);
        let has_run = !matches!(expansion, Expansion::PassedOver);
        let is_last = has_run
            && self.last_from.is_some_and(|from| index >= from)
            && self.last.as_ref().is_none_or(|(last, _)| *last < index);
        let result = collector.finish();
        if self.wanted.includes(&step.id) {
            if is_last {
                self.last = Some((index, result.clone()));
            }
            self.outputs.keep(step, result.output);
        } else if is_last {
            self.last = Some((index, result));
        }

        self.outputs.statuses.insert(
            step.id.clone(),
            if has_run { status } else { Status::Skipped },
        );
        self.expansions.insert(step.id.clone(), expansion);
        self.release(
            index,
            status.is_success() || step.on_failure == Some(OnFailure::Ignore),
            age,
        );
    }

    /// Makes ready the steps that waited only for this one. Among `finally` steps, one that only follows the step above
    /// does not need it to have succeeded.
    fn release(&mut self, index: usize, has_succeeded: bool, age: RetryAge) {
        for dependent in std::mem::take(&mut self.dependents[index]) {
            if has_succeeded
                || (self.list == StepList::Finally && self.steps[dependent].step.needs.is_none())
            {
                self.oldest[dependent] = self.oldest[dependent].min(age);
                self.unmet[dependent] -= 1;
                if self.unmet[dependent] == 0 {
                    self.ready.insert(dependent);
                }
            }
        }
    }

    /// Fails a step whose template cannot be evaluated. That is a fault of the file, which `on_failure` does not
    /// excuse.
    fn mistake(&mut self, index: usize, error: Error, calls: &mut dyn Calls) {
        let id = &self.steps[index].step.id;
        self.failures.add(StepFailure {
            position: (index, 0),
            error: error.within(format!("step {id}")),
            exit_code: None,
        });
        self.outputs.statuses.insert(id.clone(), Status::Failed);
        if self.list == StepList::Finally {
            self.release(index, false, RetryAge::NEW)
        } else {
            self.halt(calls)
        }
    }

    /// Nothing more starts, and what is running finishes.
    fn halt(&mut self, calls: &mut dyn Calls) {
        self.may_start = MayStart::Nothing;
        calls.withdraw_all();
    }
}
