//! The order among the steps of one list.

use super::{Step, StepList};

/// Which steps of a list wait for which, by their indexes.
pub struct StepGraph {
    /// For each step, the steps that it waits for directly.
    pub needs: Vec<Vec<usize>>,
    /// `waits[a][b]` says whether step `a` waits for `b`, directly or through others. `None` for a plain chain, which
    /// may be too long for such a table.
    waits: Option<Vec<Vec<bool>>>,
}

impl StepGraph {
    pub fn of(list: StepList, steps: &[Step]) -> Self {
        let index_of = |id: &String| steps.iter().position(|step| step.id == *id);
        let written = steps
            .iter()
            .map(|step| Some(step.needs.as_ref()?.iter().filter_map(index_of).collect()));
        Self::new(list, written.collect())
    }

    /// A step with no `needs` follows the one above, except among `deps`.
    pub fn new(list: StepList, written: Vec<Option<Vec<usize>>>) -> Self {
        let is_in_order = list != StepList::Deps;
        let is_chain = is_in_order && written.iter().all(Option::is_none);
        let mut needs = Vec::with_capacity(written.len());
        for (index, own) in written.into_iter().enumerate() {
            needs.push(match own {
                Some(own) => own,
                None if is_in_order && index > 0 => vec![index - 1],
                None => Vec::new(),
            });
        }
        if is_chain {
            return Self { needs, waits: None };
        }

        let mut waits = Vec::with_capacity(needs.len());
        for direct in &needs {
            let mut reached = vec![false; needs.len()];
            let mut to_visit = direct.clone();
            while let Some(next) = to_visit.pop() {
                if !reached[next] {
                    reached[next] = true;
                    to_visit.extend(&needs[next]);
                }
            }
            waits.push(reached);
        }
        Self {
            needs,
            waits: Some(waits),
        }
    }

    /// Whether each step waits for all those above it, and for no other.
    pub fn is_chain(&self) -> bool {
        self.waits.is_none()
    }

    pub fn waits_for(&self, step: usize, other: usize) -> bool {
        self.waits
            .as_ref()
            .map_or(other < step, |waits| waits[step][other])
    }

    /// Whether the two can run at the same time.
    pub fn are_peers(&self, step: usize, other: usize) -> bool {
        other != step && !self.waits_for(step, other) && !self.waits_for(other, step)
    }

    pub fn has_peer(&self, step: usize) -> bool {
        self.waits.is_some() && (0..self.needs.len()).any(|other| self.are_peers(step, other))
    }

    /// Steps that wait for each other in a circle, each for the next, if there are any.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        let mut path = vec![(0..self.needs.len()).find(|step| self.waits_for(*step, *step))?];
        loop {
            let last = path[path.len() - 1];
            let next = *self.needs[last]
                .iter()
                .find(|next| self.waits_for(**next, last))?;
            match path.iter().position(|step| *step == next) {
                Some(start) => return Some(path.split_off(start)),
                None => path.push(next),
            }
        }
    }

    /// For each step, the length of the longest chain that it waits for.
    pub fn stages(&self) -> Vec<usize> {
        let count = self.needs.len();
        let mut order: Vec<usize> = (0..count).collect();
        if let Some(waits) = &self.waits {
            order.sort_by_cached_key(|step| waits[*step].iter().filter(|waits| **waits).count());
        }
        let mut stages = vec![0; count];
        for step in order {
            stages[step] = self.needs[step]
                .iter()
                .map(|need| stages[*need] + 1)
                .max()
                .unwrap_or(0);
        }
        stages
    }
}
