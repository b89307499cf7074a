//! Warns of a template that reads a name which `vars` lacks.

use crate::domain::{Definition, Problem, Settings, Severity};
use crate::workspace::read::{DefinitionReading, unknown_var};

pub fn check(readings: &[&DefinitionReading], settings: &Settings) -> Vec<Problem> {
    let mut problems = Vec::new();
    for reading in readings {
        let tool = reading.definition.as_ref().and_then(Definition::as_tool);
        // The gate asks for these, and says what to set them to.
        let required = tool.into_iter().flat_map(|tool| tool.requires_vars.keys());
        let inclusion = tool
            .and_then(|tool| tool.inclusion.as_ref())
            .or(reading.notes.context.inclusion());
        let of_folder = inclusion
            .into_iter()
            .flat_map(|inclusion| inclusion.vars.keys());
        let known = required
            .chain(of_folder)
            .map(String::as_str)
            .chain(settings.var_names());
        for (name, place) in &reading.notes.vars {
            if let Some(error) = unknown_var(name, known.clone(), &reading.document.text) {
                problems.extend(reading.problem(place, Severity::Warning, error));
            }
        }
    }
    problems
}
