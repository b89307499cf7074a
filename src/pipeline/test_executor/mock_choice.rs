//! Chooses the mock that stands in for a call.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;

use crate::domain::Object;
use crate::pipeline::gate::Permit;
use crate::workspace::test_case::{Callee, Mock, pattern};

pub fn callee(permit: &Permit) -> Callee {
    let mut callee = Callee {
        name: permit.tool().name.clone(),
        step_of: None,
    };
    if permit.task().variables.is_some() && permit.lineage().depth == 1 {
        callee.step_of = Some(permit.tree().catalog.root.name.clone());
    }
    callee
}

/// The indexes of the mocks that have one tool and one `with`, in the order in which they take turns.
type MockTurns = Vec<usize>;

/// The `pattern::lookup_key` of each of some parameters.
type LookupKeys = Vec<Option<String>>;

/// A recorded test has a mock for each of thousands of calls, so a call must not be compared with them all.
pub struct MockIndex<'a> {
    mocks: &'a [Mock],
    /// By the parameters that a `with` gives literally, and then by their values.
    by_input: HashMap<Vec<&'a String>, HashMap<LookupKeys, Vec<MockTurns>>>,
}

impl<'a> MockIndex<'a> {
    pub fn new(mocks: &'a [Mock]) -> Self {
        let mut index = Self {
            mocks,
            by_input: HashMap::new(),
        };
        for (position, mock) in mocks.iter().enumerate() {
            let mut names: Vec<&String> = mock.with.keys().collect();
            names.retain(|name| pattern::lookup_key(&mock.with[*name]).is_some());
            // The order in which a `with` is written must not part it from an equal one.
            names.sort_unstable();
            let keys = lookup_keys(&names, &mock.with);
            let groups = index
                .by_input
                .entry(names)
                .or_default()
                .entry(keys)
                .or_default();
            let is_alike =
                |other: &Mock| other.tool.name == mock.tool.name && other.with == mock.with;
            match groups.iter_mut().find(|turns| is_alike(&mocks[turns[0]])) {
                Some(turns) => turns.push(position),
                None => groups.push(vec![position]),
            }
        }
        index
    }

    /// The index of the mock for this call. The `with` that says the most about the input wins. The mocks that share it
    /// take turns, and the last one repeats.
    pub fn choose(
        &self,
        callee: &Callee,
        input: &Object,
        used: &HashMap<usize, usize>,
    ) -> Option<usize> {
        let mut fitting: Vec<&MockTurns> = Vec::new();
        for (names, by_keys) in &self.by_input {
            for turns in by_keys
                .get(&lookup_keys(names, input))
                .into_iter()
                .flatten()
            {
                let mock = &self.mocks[turns[0]];
                if mock.tool.names(callee) && pattern::has(&mock.with, input) {
                    fitting.push(turns);
                }
            }
        }
        let with = |turns: &MockTurns| &self.mocks[turns[0]].with;
        fitting.sort_unstable_by_key(|turns| (Reverse(with(turns).len()), turns[0]));
        let best = with(fitting.first()?);

        // A step may have mocks under both its id and its full name.
        fitting.retain(|turns| with(turns) == best);
        for turns in &fitting {
            let taken = turns.partition_point(|index| used.contains_key(index));
            if taken < turns.len() {
                return Some(turns[taken]);
            }
        }
        fitting.last()?.last().copied()
    }
}

fn lookup_keys(names: &[&String], values: &Object) -> LookupKeys {
    let mut keys = Vec::new();
    for name in names {
        keys.push(pattern::lookup_key(
            values.get(*name).unwrap_or(&Value::Null),
        ));
    }
    keys
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::Name;
    use crate::workspace::read::read_tests;

    #[test]
    fn the_most_specific_mocks_take_turns_and_the_last_repeats() {
        let text = "tool: all
mocks:
  send:
    - {output: 0}
    - {with: {to: ada, n: 1}, output: 1}
    - {with: {n: 1, to: ada}, output: 2}
    - {with: {to: ada, n: 1}, output: 3}
    - {with: {to: {contains: b}}, output: 4}
";
        let reading = read_tests("", text, &Default::default()).remove(0);
        let test = reading.test.unwrap();
        let index = MockIndex::new(&test.mocks);
        let callee = Callee {
            name: Name::parse("send").unwrap(),
            step_of: None,
        };
        let mut used = HashMap::new();
        for (input, expected) in [
            (json!({"to": "ada", "n": 1}), 1),
            (json!({"to": "ada", "n": "1"}), 2),
            (json!({"to": "bob", "n": 1}), 4),
            (json!({"to": "ada", "n": 1.0}), 3),
            (json!({"to": "ada", "n": 1}), 3),
            (json!({"to": "ada", "n": 2}), 0),
        ] {
            let chosen = index.choose(&callee, input.as_object().unwrap(), &used);
            assert_eq!(chosen, Some(expected), "{input}");
            used.insert(expected, 0);
        }
    }
}
