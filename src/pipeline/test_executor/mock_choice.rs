//! Chooses the mock that stands in for a call.

use std::collections::HashMap;

use crate::pipeline::gate::Permit;
use crate::workspace::test_case::{Callee, Mock, pattern};

pub fn callee(permit: &Permit) -> Callee {
    let is_own_step = permit.task().variables.is_some() && permit.lineage().depth == 1;
    let step_of = is_own_step.then(|| permit.tree().catalog.root.name.clone());
    Callee {
        name: permit.tool().name.clone(),
        step_of,
    }
}

/// The index of the mock for this call. The `with` that says the most about the input wins. The mocks that share it
/// take turns, and the last one repeats.
pub fn choose(mocks: &[Mock], permit: &Permit, used: &HashMap<usize, usize>) -> Option<usize> {
    let callee = callee(permit);
    let input = permit.mask().object(permit.input());
    let own = || {
        mocks
            .iter()
            .enumerate()
            .filter(|(_, mock)| mock.tool.names(&callee))
    };
    let fitting = own().filter(|(_, mock)| pattern::has(&mock.with, &input));
    let (_, best) = fitting.min_by_key(|(_, mock)| std::cmp::Reverse(mock.with.len()))?;
    let turns = || {
        own()
            .filter(|(_, mock)| mock.with == best.with)
            .map(|(index, _)| index)
    };
    turns()
        .find(|index| !used.contains_key(index))
        .or_else(|| turns().next_back())
}
