//! Finds definitions that share a name.

use std::collections::BTreeMap;

use crate::domain::{Kind, Name, Problem, Severity};
use crate::error::Error;
use crate::workspace::read::DefinitionReading;
use crate::yaml::YamlPlace;

/// A problem at each definition whose name another one of its kind has too.
pub fn duplicates(readings: &[&DefinitionReading]) -> Vec<(Name, Problem)> {
    let mut claims: BTreeMap<(Kind, &Name), Vec<&DefinitionReading>> = BTreeMap::new();
    for reading in readings {
        if let Some(name) = &reading.name {
            claims
                .entry((reading.kind, name))
                .or_default()
                .push(reading);
        }
    }
    let mut problems = Vec::new();
    for ((kind, name), claimants) in claims
        .into_iter()
        .filter(|(_, claimants)| claimants.len() > 1)
    {
        for (index, reading) in claimants.iter().enumerate() {
            let other = if index == 0 {
                claimants[1]
            } else {
                claimants[0]
            };
            let other = &other.document.file;
            let error = Error::broken(format!(
                "the {kind} {name} is defined twice: in {} and in {other}",
                reading.document.file
            ));
            let hint = if claimants.iter().any(|reading| reading.notes.is_task) {
                "give the task file a namespace with `as` under `include`, or add fields to a task with `extends`"
            } else {
                "give one of them another `name`"
            };
            let placed = reading.problem(
                &YamlPlace::default().key("name"),
                Severity::Error,
                error.hint(hint),
            );
            problems.extend(placed.into_iter().map(|problem| (name.clone(), problem)));
        }
    }
    problems
}
