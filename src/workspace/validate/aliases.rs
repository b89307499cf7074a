//! Checks that each alias can mean only one tool.

use std::collections::BTreeMap;

use crate::domain::{Kind, Name, Problem, Severity, Tool};
use crate::error::Error;
use crate::workspace::read::DefinitionReading;
use crate::yaml::YamlPlace;

pub fn check(readings: &[&DefinitionReading]) -> Vec<Problem> {
    let readings = || readings.iter().filter(|reading| reading.kind == Kind::Tool);
    let tools = || {
        readings().filter_map(|reading| Some((reading, reading.definition.as_ref()?.as_tool()?)))
    };
    let file_of: BTreeMap<&Name, &str> = readings()
        .filter_map(|reading| Some((reading.name.as_ref()?, reading.document.file.as_str())))
        .collect();
    let mut owners: BTreeMap<&Name, Vec<&Tool>> = BTreeMap::new();
    for (_, tool) in tools() {
        for alias in &tool.aliases {
            owners.entry(alias).or_default().push(tool);
        }
    }
    let mut problems = Vec::new();
    for (reading, tool) in tools() {
        for (index, alias) in tool.aliases.iter().enumerate() {
            let other_owner = owners[alias].iter().find(|other| other.name != tool.name);
            let clash = if let Some(file) = file_of.get(alias) {
                format!("the name of a tool, in {file}")
            } else if let Some(other) = other_owner {
                format!(
                    "an alias of {} too, in {}",
                    other.name, file_of[&other.name]
                )
            } else {
                continue;
            };
            let error =
                Error::broken(format!("the alias {alias} is {clash}")).hint("choose another alias");
            problems.extend(reading.problem(
                &YamlPlace::default().key("aliases").index(index),
                Severity::Error,
                error,
            ));
        }
    }
    problems
}
