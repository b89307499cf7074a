//! Decides which calls of a list start first: those with the longest critical path, by the times of recent runs.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::expansion::{Expansion, Item};
use crate::domain::{Run, Status, Step, StepGraph, StepList};
use crate::pipeline::gate::Permit;
use crate::pipeline::task::CriticalPath;
use crate::sql::Durability;
use crate::store::Timings;

/// The unit of all times here. Less than this is noise, so quick steps keep their written order.
const TICK_SECONDS: f64 = 0.02;

/// How many times are kept beyond those that the latest run has used, for items that come and go.
const EXTRA_TIMINGS: usize = 1000;

pub struct StartOrder<'a> {
    permit: &'a Permit<'a>,
    list: StepList,
    /// The stored times. `None` if the list never has two calls to choose from.
    known: Option<Timings>,
    /// The new times of what this run has reached.
    latest: Timings,
    /// For each step, the longest path after it, to the end of the tree. Empty while the written order holds.
    tails: Vec<u32>,
    /// The time that is assumed for a step that has none stored.
    usual: u32,
}

/// The order of one step's calls.
pub struct CallOrder {
    /// The calls' positions in the expansion, in the order in which they are to start.
    pub order: Vec<(usize, CriticalPath)>,
    /// The key under which each call's time is stored, by position.
    keys: Vec<u32>,
}

impl<'a> StartOrder<'a> {
    pub fn new(permit: &'a Permit<'a>, list: StepList, steps: &[Step], graph: &StepGraph) -> Self {
        let mut order = Self {
            permit,
            list,
            known: None,
            latest: Timings::new(),
            tails: Vec::new(),
            usual: 0,
        };
        let has_choice = (0..steps.len())
            .any(|index| max_parallel_of(&steps[index]) > 1 || graph.has_peer(index));
        if !has_choice || !matches!(list, StepList::Steps | StepList::Deps) {
            return order;
        }
        // If the times cannot be read, the work is only done in another order.
        let known = permit.store().timings(&permit.tool().name, list);
        let known = order.known.insert(known.unwrap_or_default());
        if known.is_empty() || permit.origin().options.jobs == Some(1) {
            return order;
        }
        let times = Vec::from_iter(
            steps
                .iter()
                .map(|step| known.get(&key_of(step, None)).copied()),
        );
        order.usual = mean(&times).unwrap_or(0);
        let times = Vec::from_iter(times.iter().map(|time| time.unwrap_or(order.usual)));
        order.tails = tails(graph, &times, permit.lineage().critical_path.with_call);
        order
    }

    /// Orders the calls of one step. Those that were made before the run parked come first, since they count as running
    /// already.
    pub fn call_order(
        &self,
        index: usize,
        step: &Step,
        expansion: &Expansion,
        was_made: impl Fn(usize) -> bool,
    ) -> CallOrder {
        let count = expansion.call_count();
        let keys =
            Vec::from_iter((0..count).map(|position| key_of(step, expansion.item(position))));
        let inherited = self.permit.lineage().critical_path;
        let mut order = Vec::from_iter((0..count).map(|position| (position, inherited)));
        let Some(&tail) = self.tails.get(index) else {
            return CallOrder { order, keys };
        };

        let max_parallel = max_parallel_of(step);
        let times = Vec::from_iter(keys.iter().map(|key| self.time_of(*key)));
        let whole = self.time_of(key_of(step, None)).unwrap_or(self.usual);
        let usual = mean(&times).unwrap_or(whole / count.div_ceil(max_parallel).max(1) as u32);
        let time_at = |position: usize| times[position].unwrap_or(usual);
        // Items that go one at a time may rely on their order, and no other would be quicker.
        if max_parallel > 1 {
            order.sort_by_cached_key(|(position, _)| {
                (!was_made(*position), Reverse(time_at(*position)))
            });
        }

        let mut later = ItemTimes::default();
        for rank in (0..count).rev() {
            later.add(time_at(order[rank].0));
            order[rank].1 = CriticalPath {
                with_call: tail.saturating_add(later.time(max_parallel)),
                after_call: match order.get(rank + max_parallel) {
                    Some((_, next)) => next.with_call,
                    None => tail,
                },
            };
        }
        CallOrder { order, keys }
    }

    /// Notes a call's time. A call that was skipped or failed says little about how long its work takes, so it can only
    /// raise the time.
    pub fn note_call(&mut self, call_order: &CallOrder, position: usize, run: &Run) {
        if self.known.is_none() {
            return;
        }
        let key = call_order.keys[position];
        let taken = (run.duration_seconds.unwrap_or(0.0) / TICK_SECONDS) as u32;
        let time = match self.time_of(key) {
            Some(before) if run.status() == Status::Completed => {
                before.saturating_add(taken.saturating_mul(2)) / 3
            }
            Some(before) => before.max(taken),
            None => taken,
        };
        self.latest.insert(key, time);
    }

    /// Notes the time of a step with items, which is that of them all.
    pub fn note_step(&mut self, step: &Step, call_order: &CallOrder) {
        if self.known.is_some() && step.for_each.is_some() {
            let mut load = ItemTimes::default();
            for key in &call_order.keys {
                load.add(self.time_of(*key).unwrap_or(0));
            }
            self.latest
                .insert(key_of(step, None), load.time(max_parallel_of(step)));
        }
    }

    pub fn save(&mut self) {
        let Some(mut known) = self.known.take() else {
            return;
        };
        let is_news = |(key, time): (&u32, &u32)| known.get(key).unwrap_or(&0) != time;
        if !self.latest.iter().any(is_news) {
            return;
        }
        if known.len() > self.latest.len() + EXTRA_TIMINGS {
            known.clear();
        }
        known.append(&mut self.latest);
        let tool = &self.permit.tool().name;
        let _ = self.permit.store().write(Durability::Normal, |tx| {
            tx.put_timings(tool, self.list, &known)
        });
    }

    fn time_of(&self, key: u32) -> Option<u32> {
        let known = self.known.as_ref()?;
        self.latest.get(&key).or(known.get(&key)).copied()
    }
}

/// The times of some items of one step.
#[derive(Default)]
struct ItemTimes {
    sum: u32,
    longest: u32,
}

impl ItemTimes {
    fn add(&mut self, time: u32) {
        self.sum = self.sum.saturating_add(time);
        self.longest = self.longest.max(time);
    }

    /// The least time that the items can take, with so many running at once.
    fn time(&self, max_parallel: usize) -> u32 {
        self.longest.max(self.sum / max_parallel as u32)
    }
}

pub fn max_parallel_of(step: &Step) -> usize {
    step.parallel.unwrap_or(1) as usize
}

/// The key under which a time is stored. An item is known by its value, since its position changes with the list.
fn key_of(step: &Step, item: Option<&Item>) -> u32 {
    let mut hasher = DefaultHasher::new();
    (&step.id, item.map(|(_, value)| value.to_string())).hash(&mut hasher);
    hasher.finish() as u32
}

fn mean(times: &[Option<u32>]) -> Option<u32> {
    let sum: u64 = times.iter().flatten().map(|time| u64::from(*time)).sum();
    let count = times.iter().flatten().count();
    Some(sum.checked_div(count as u64)? as u32)
}

/// For each step, the longest path after it. `of_caller` is the caller's own critical path: the part of it that the
/// list does not account for comes after the list.
fn tails(graph: &StepGraph, times: &[u32], of_caller: u32) -> Vec<u32> {
    let stages = graph.stages();
    let mut last_first = Vec::from_iter(0..times.len());
    last_first.sort_by_key(|step| Reverse(stages[*step]));
    let mut tails = vec![0_u32; times.len()];
    let mut longest = 0;
    for step in last_first {
        let path = tails[step].saturating_add(times[step]);
        longest = path.max(longest);
        for need in &graph.needs[step] {
            tails[*need] = tails[*need].max(path);
        }
    }
    let beyond = of_caller.saturating_sub(longest);
    tails.iter().map(|tail| tail + beyond).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_is_the_longest_path_after_a_step_to_the_end_of_the_tree() {
        let needs = [vec![], vec![3], vec![0], vec![0], vec![]];
        let graph = StepGraph::new(StepList::Steps, needs.map(Some).into());
        let times = [1, 4, 5, 2, 6];
        assert_eq!(tails(&graph, &times, 0), [6, 0, 0, 4, 0]);
        assert_eq!(tails(&graph, &times, 10), [9, 3, 3, 7, 3]);
    }
}
