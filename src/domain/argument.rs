//! A command's `$ARG_*` variables, and the input that cannot be given in one.

use std::collections::HashMap;

use serde_json::Value;

use super::{Action, CommandAction, Object, Parameter, Program, Template, Tool, plain_text};
use crate::error::Error;
use crate::limits;

/// The variable that holds a parameter: `ARG_DRY_RUN` for `dry_run`.
pub fn variable(parameter: &str) -> String {
    let letters = parameter.chars().map(|letter| {
        if letter.is_ascii_alphanumeric() {
            letter.to_ascii_uppercase()
        } else {
            '_'
        }
    });
    "ARG_".chars().chain(letters).collect()
}

/// The text of a value in its variable. `None` for null, and for text that no variable can hold.
pub fn text(value: &Value) -> Option<String> {
    if value.is_null() {
        return None;
    }
    let text = plain_text(value);
    if text.len() > limits::ENVIRONMENT_VALUE_BYTES || text.contains('\0') {
        return None;
    }
    Some(text)
}

/// Finds the values that a command would see as missing, or as another parameter's. It would then do something other
/// than what was asked and approved.
pub fn faults(tool: &Tool, parameters: &[Parameter], input: &Object) -> Vec<Error> {
    let Action::Command(command) = &tool.action else {
        return Vec::new();
    };
    let mut owners: HashMap<String, &str> = parameters
        .iter()
        .map(|parameter| (variable(&parameter.name), parameter.name.as_str()))
        .collect();
    let mut faults = Vec::new();
    for (name, value) in input.iter().filter(|(_, value)| !value.is_null()) {
        let variable = variable(name);
        let is_declared = parameters.iter().any(|parameter| parameter.name == *name);
        let owner = *owners.entry(variable.clone()).or_insert(name);
        if owner != name && !is_declared && reading(command, &variable) != VariableUse::Unseen {
            faults.push(Error::invalid_input(format!(
                "`{name}` and `{owner}` would both be ${variable}"
            )));
        }
        if text(value).is_some() {
            continue;
        }
        let has_nul = value.as_str().is_some_and(|text| text.contains('\0'));
        let is_needed = match reading(command, &variable) {
            VariableUse::Plain => true,
            VariableUse::Guarded => !command.stdin.iter().any(|stdin| reads(stdin, name)),
            // A program in a file of its own may read the variable, and nothing else would pass the value on.
            VariableUse::Unseen => {
                has_nul && is_declared && !is_passed_otherwise(tool, command, name)
            }
        };
        if is_needed {
            let limit = limits::in_words(limits::ENVIRONMENT_VALUE_BYTES);
            let why = if has_nul {
                format!("`{name}` holds a NUL character, which ${variable} cannot")
            } else {
                format!("`{name}` is larger than the limit of {limit} for ${variable}")
            };
            faults.push(
                Error::invalid_input(why).hint("a tool can take such a value through `stdin`"),
            );
        }
    }
    faults
}

/// How a command's own text uses a variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VariableUse {
    Unseen,
    /// The command may expect the variable to be unset: `${ARG_X:-$(cat)}`, or in another language.
    Guarded,
    Plain,
}

fn reading(command: &CommandAction, variable: &str) -> VariableUse {
    let in_text = |text: &str| {
        let mentions = text
            .match_indices(variable)
            .map(|(at, _)| (&text[..at], &text[at + variable.len()..]));
        mentions.map(|(before, after)| mention(before, after)).max()
    };
    let strongest = match &command.program {
        Program::Script { script, .. } => in_text(script),
        Program::Argv { command } => command
            .iter()
            .filter_map(|item| in_text(item.source()))
            .max(),
    };
    strongest.unwrap_or(VariableUse::Unseen)
}

/// Classifies one occurrence of a variable's name by the text on each side of it.
fn mention(before: &str, after: &str) -> VariableUse {
    let in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let has_fallback = after.trim_start_matches(':').starts_with(['-', '+', '=']);
    // `${#ARG_X}` reads only the length.
    if before.ends_with(in_name) || after.starts_with(in_name) || before.ends_with("${#") {
        VariableUse::Unseen
    } else if before.ends_with('$') || (before.ends_with("${") && !has_fallback) {
        VariableUse::Plain
    } else {
        VariableUse::Guarded
    }
}

fn is_passed_otherwise(tool: &Tool, command: &CommandAction, parameter: &str) -> bool {
    !tool.context.is_empty()
        || command
            .templates()
            .any(|template| reads(template, parameter))
}

fn reads(template: &Template, parameter: &str) -> bool {
    template
        .names()
        .unwrap_or_default()
        .iter()
        .any(|path| path.split('.').next() == Some(parameter))
}
