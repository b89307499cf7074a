//! Runs one list of steps: starts each when those that it needs have succeeded, and takes in what returns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::expansion::{self, Expansion, Expansions, Placed};
use super::failures::{self, Failure, Failures};
use super::outputs::{Gathering, Gave, Outputs, Reads};
use crate::domain::{Object, OnFailure, Status, Step, StepGraph, StepList, Variables, plain_text};
use crate::error::{Code, Error, Result};
use crate::pipeline::executor::Calls;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Age, Call, Echo, Returned};
use crate::text;

/// How much of an item names it.
const ITEM_WIDTH: usize = 60;

/// A list whose steps have all ended.
pub struct Walked {
    pub outputs: Outputs,
    /// Of the step furthest down that ran, if that was asked for.
    pub last: Option<Gave>,
}

pub struct Walk<'a> {
    permit: &'a Permit<'a>,
    list: StepList,
    steps: Vec<Placed<'a>>,
    graph: StepGraph,
    variables: &'a Variables,
    /// What any template reads, now or once the list is done.
    wanted: Reads,
    /// From which step on the output may be the list's own.
    last_from: Option<usize>,
    /// For each step: how many of its needs are unmet, the steps that need it, and the oldest result that it may reuse.
    unmet: Vec<usize>,
    dependents: Vec<Vec<usize>>,
    oldest: Vec<Age>,
    ready: BTreeSet<usize>,
    going: BTreeMap<usize, Going>,
    /// The step and the place in its expansion of each call that has not returned.
    started: HashMap<String, (usize, usize)>,
    expansions: Expansions,
    outputs: Outputs,
    last: Option<(usize, Gave)>,
    failures: Failures,
    is_halted: bool,
    is_parked: bool,
}

/// A step that has begun.
struct Going {
    expansion: Expansion,
    variables: Variables,
    started: usize,
    /// Started and not ended. A parked item keeps its place.
    open: usize,
    status: Status,
    age: Age,
    gathering: Gathering,
}

impl<'a> Walk<'a> {
    pub fn new(
        permit: &'a Permit<'a>,
        list: StepList,
        steps: &'a [Step],
        variables: &'a Variables,
    ) -> Self {
        let graph = StepGraph::of(list, steps);
        let placed: Vec<Placed> = steps
            .iter()
            .map(|step| Placed::new(permit, list, step))
            .collect();
        let (mut wanted, mut dependents) = (Reads::default(), vec![Vec::new(); steps.len()]);
        for (index, step) in placed.iter().enumerate() {
            wanted.extend(&step.reads());
            graph.needs[index]
                .iter()
                .for_each(|need| dependents[*need].push(index));
        }
        let from = permit
            .origin()
            .retry_from
            .as_ref()
            .filter(|_| permit.is_root());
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
                        Age::NEW
                    } else {
                        Age::ANY
                    }
                })
                .collect(),
            ready: (0..steps.len())
                .filter(|index| graph.needs[*index].is_empty())
                .collect(),
            going: BTreeMap::new(),
            started: HashMap::new(),
            expansions: Expansions::new(),
            outputs: Outputs::new(permit),
            last: None,
            failures: Failures::default(),
            is_halted: false,
            is_parked: false,
            steps: placed,
            graph,
        }
    }

    /// Also keeps what these templates will read.
    pub fn keeping(mut self, reads: &Reads) -> Self {
        self.wanted.extend(reads);
        self
    }

    pub fn keeping_last(self) -> Self {
        // Only a step with an `if` and no items can fail to run.
        let is_certain = |it: &Placed| it.step.condition.is_none() || it.step.for_each.is_some();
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

    /// `None` when it has parked.
    pub fn run(mut self, calls: &mut dyn Calls) -> Result<Option<Walked>> {
        let (record, bookmark) = (self.permit.record(), &self.list.to_string());
        expansion::check_positions(self.list, &self.steps, calls)?;
        self.expansions = record.bookmark(bookmark)?.unwrap_or_default();
        let steps: Vec<&Step> = self.steps.iter().map(|placed| placed.step).collect();
        self.permit.frontend().send(Update::Planned {
            caller: self.permit.run_id(),
            list: self.list,
            steps: &steps,
        });
        loop {
            while let Some(index) = self.ready.pop_first().filter(|_| !self.is_halted) {
                self.begin(index, calls)?;
            }
            let Some((key, returned)) = calls.wait()? else {
                break;
            };
            self.take(&key, returned, calls)?;
        }
        if self.is_parked && !self.is_halted {
            let going = self
                .going
                .into_iter()
                .map(|(index, it)| (self.steps[index].step.id.clone(), it.expansion));
            self.expansions.extend(going);
            record.set_bookmark(bookmark, &self.expansions);
            return Ok(None);
        }
        if let Some(Failure {
            error, exit_code, ..
        }) = self.failures.into_one()
        {
            self.permit
                .update(|run| run.exit_code = run.exit_code.or(exit_code));
            return Err(error);
        }
        record.set_bookmark(bookmark, &self.expansions);
        Ok(Some(Walked {
            outputs: self.outputs,
            last: self.last.map(|(_, gave)| gave),
        }))
    }

    fn begin(&mut self, index: usize, calls: &mut dyn Calls) -> Result<()> {
        let (placed, id) = (&self.steps[index], &self.steps[index].step.id);
        let awaited = self
            .steps
            .iter()
            .enumerate()
            .filter(|(other, _)| self.graph.waits_for(index, *other));
        let awaited = &mut awaited.map(|(_, other)| other.step.id.as_str());
        let variables = self
            .outputs
            .shown(self.list, &placed.reads(), awaited, self.variables);
        let expansion = match self
            .expansions
            .remove(id)
            .map_or_else(|| placed.settle(&self.outputs, &variables, calls), Ok)
        {
            Ok(expansion) => expansion,
            Err(mistake) => {
                self.mistake(index, mistake, calls);
                return Ok(());
            }
        };
        let is_kept = self.wanted.includes(id) || self.last_from.is_some_and(|from| index >= from);
        let gathering = Gathering::new(matches!(expansion, Expansion::Each(_)), is_kept);
        let status = if expansion.call_count() > 0 {
            Status::Skipped
        } else {
            Status::Completed
        };
        self.going.insert(
            index,
            Going {
                expansion,
                variables,
                started: 0,
                open: 0,
                status,
                age: self.oldest[index],
                gathering,
            },
        );
        self.advance(index, calls)
    }

    /// Starts as many of a step's calls as it has places for, or ends it.
    fn advance(&mut self, index: usize, calls: &mut dyn Calls) -> Result<()> {
        let places = self.steps[index].step.parallel.unwrap_or(1) as usize;
        // When the step has all the calls, one more item waits ready for the first place that comes free.
        let has_all_calls = self.going.len() == 1 && self.ready.is_empty() && !self.is_parked;
        let most_open = places + usize::from(places > 1 && has_all_calls);
        while let Some(going) = self.going.get(&index).filter(|_| !self.is_halted) {
            let place = going.started;
            if place == going.expansion.call_count() && going.open == 0 {
                self.end(index);
            }
            let Some(going) = self
                .going
                .get(&index)
                .filter(|it| place < it.expansion.call_count() && it.open < most_open)
            else {
                break;
            };
            match self.call(index, going, place, calls) {
                Ok(call) => {
                    let has_place = going.open < places;
                    self.started.insert(call.key.clone(), (index, place));
                    self.going
                        .entry(index)
                        .and_modify(|it| (it.started, it.open) = (place + 1, it.open + 1));
                    if has_place {
                        calls.start(call)
                    } else {
                        calls.start_within(places, call)
                    }?;
                }
                Err(mistake) => {
                    self.going.remove(&index);
                    self.mistake(index, mistake, calls);
                }
            }
        }
        Ok(())
    }

    fn call(&self, index: usize, going: &Going, place: usize, calls: &dyn Calls) -> Result<Call> {
        let (placed, item) = (&self.steps[index], going.expansion.item(place));
        let call = match calls
            .earlier(&placed.key(item))
            .is_some_and(|call| call.has_begun)
        {
            true => Call::written(placed.key(item), placed.tool.clone(), Object::new()),
            false => placed.call(item, &self.outputs, &going.variables)?,
        };
        let echo = match self.list {
            StepList::Steps | StepList::Deps | StepList::Finally
                if self.wanted.includes(&placed.step.id) =>
            {
                Echo::Start
            }
            StepList::Steps | StepList::Deps | StepList::Finally => Echo::All,
            _ => Echo::Nothing,
        };
        let name = placed.step.label();
        let label = self
            .item_name(going, place)
            .map_or_else(|| name.to_owned(), |item| format!("{name} {item}"));
        let may_fail = placed.step.on_failure == Some(OnFailure::Ignore);
        Ok(Call {
            label,
            echo,
            oldest: self.oldest[index],
            may_fail,
            ..call
        })
    }

    fn item_name(&self, going: &Going, place: usize) -> Option<String> {
        let (_, item) = going.expansion.item(place)?;
        Some(
            text::shorten(&self.permit.mask().text(&plain_text(item)), ITEM_WIDTH)
                .replace(char::is_control, " "),
        )
    }

    fn take(&mut self, key: &str, returned: Returned, calls: &mut dyn Calls) -> Result<()> {
        let (index, place) = self.started.remove(key).ok_or_else(Error::own_fault)?;
        self.is_parked |= returned.is_parked();
        let Some(going) = self.going.get(&index).filter(|_| !returned.is_parked()) else {
            return Ok(());
        };
        let (step, failure) = (self.steps[index].step, returned.failure());
        if let Some(error) = failure.clone() {
            let policy = match step.on_failure {
                None if self.list == StepList::Finally => OnFailure::Continue,
                // A person said no, which no file can overrule.
                _ if error.code != Code::Failed => OnFailure::Stop,
                policy => policy.unwrap_or(OnFailure::Stop),
            };
            let error = error.within(failures::name_of(
                step,
                self.graph.has_peer(index),
                self.item_name(going, place).as_deref(),
            ));
            if policy != OnFailure::Ignore {
                self.failures.add(Failure {
                    position: (index, place),
                    error,
                    exit_code: returned.run.exit_code,
                });
            }
            if policy == OnFailure::Stop {
                self.halt(calls);
            }
        }
        let going = self.going.get_mut(&index).ok_or_else(Error::own_fault)?;
        (going.open, going.age) = (going.open - 1, going.age.min(returned.age));
        if going.status.is_success() && returned.run.status != Status::Skipped {
            going.status = returned.run.status;
        }
        if let (Expansion::Each(items), None) = (&mut going.expansion, failure) {
            items[place].1 = Value::Null;
        }
        going.gathering.add(place, returned, &mut self.outputs);
        self.advance(index, calls)
    }

    fn end(&mut self, index: usize) {
        let Some(Going {
            expansion,
            status,
            age,
            gathering,
            ..
        }) = self.going.remove(&index)
        else {
            return;
        };
        let step = self.steps[index].step;
        let has_run = !matches!(expansion, Expansion::PassedOver);
        let is_last = has_run
            && self.last_from.is_some_and(|from| index >= from)
            && self.last.as_ref().is_none_or(|(last, _)| *last < index);
        let gave = gathering.finish();
        match (self.wanted.includes(&step.id), is_last) {
            (true, _) => {
                self.last = is_last.then(|| (index, gave.clone())).or(self.last.take());
                self.outputs.keep(step, gave.output);
            }
            (false, true) => self.last = Some((index, gave)),
            (false, false) => {}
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

    /// Among `finally` steps, one that only follows the step above does not need it to have succeeded.
    fn release(&mut self, index: usize, has_succeeded: bool, age: Age) {
        for dependent in std::mem::take(&mut self.dependents[index]) {
            if has_succeeded
                || (self.list == StepList::Finally && self.steps[dependent].step.needs.is_none())
            {
                self.oldest[dependent] = self.oldest[dependent].min(age);
                self.unmet[dependent] -= 1;
                self.ready
                    .extend((self.unmet[dependent] == 0).then_some(dependent));
            }
        }
    }

    /// A template that cannot be worked out is a fault of the file, which `on_failure` does not excuse.
    fn mistake(&mut self, index: usize, error: Error, calls: &mut dyn Calls) {
        let id = &self.steps[index].step.id;
        self.failures.add(Failure {
            position: (index, 0),
            error: error.within(format!("step {id}")),
            exit_code: None,
        });
        self.outputs.statuses.insert(id.clone(), Status::Failed);
        if self.list == StepList::Finally {
            self.release(index, false, Age::NEW)
        } else {
            self.halt(calls)
        }
    }

    /// Nothing more starts, and what is running finishes.
    fn halt(&mut self, calls: &mut dyn Calls) {
        self.is_halted = true;
        calls.withdraw();
    }
}
