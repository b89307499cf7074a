//! Finds the `ARG_` variables that a command reads and that nothing sets.

use std::collections::BTreeSet;

use super::field::Field;
use super::names::Names;
use crate::domain::{Severity, suggest};
use crate::error::Error;

const PREFIX: &str = "ARG_";

/// Warns of each such variable in `code`, which is a script or an argument of the tool or step `command`.
pub fn check(code: &Field, command: &Field, names: &Names) {
    let text = code.node.text().unwrap_or_default();
    if !text.contains(PREFIX) {
        return;
    }
    let Some(set) = names.argument_variables() else {
        return;
    };
    let in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut seen = BTreeSet::new();
    for (offset, _) in text.match_indices(PREFIX) {
        let (before, rest) = text.split_at(offset);
        let variable = rest.split(|letter| !in_name(letter)).next().unwrap_or(rest);
        let line = before.rsplit('\n').next().unwrap_or(before);
        let is_expanded = ["$", "${", "${#"].iter().any(|sign| before.ends_with(sign));
        let is_quoted = before.ends_with(['"', '\'', '.']);
        let is_comment = line.trim_start().starts_with('#');
        let is_escaped = before.ends_with("\\$") || before.ends_with("\\${");
        if is_comment || is_escaped || before.ends_with(in_name) {
            continue;
        }
        // Only the first mention counts. One such as `ARG_X=1` or `read ARG_X` may be what sets the variable.
        if !seen.insert(variable) || !(is_expanded || is_quoted) {
            continue;
        }
        let is_in_env = command
            .node
            .get("env")
            .is_some_and(|env| env.get(variable).is_some());
        if set.iter().any(|known| known == variable) || names.has_variable(variable) || is_in_env {
            continue;
        }

        // In quotes it may be only text, and with a fallback it may be meant to come from outside.
        let has_fallback = before.ends_with("${")
            && rest[variable.len()..]
                .trim_start_matches(':')
                .starts_with(['-', '+', '=']);
        let is_needed = is_expanded
            && !has_fallback
            && !before.ends_with("'$")
            && !is_in_quoted_document(before);
        let own = set.iter().map(|known| &known[PREFIX.len()..]);
        let hint = match suggest::closest(&variable[PREFIX.len()..], own) {
            Some(meant) => format!("did you mean `{PREFIX}{meant}`?"),
            None if !is_needed => continue,
            None if set.is_empty() => "declare the parameter in `params`".into(),
            None => format!("the variables here are {}", set.join(", ")),
        };
        let error = Error::broken(format!("no parameter sets ${variable}")).hint(hint);
        code.note(code.place.inside(offset), Severity::Warning, error);
    }
}

/// Whether `before` ends inside a here-document such as `<<'EOF'`, in which the shell expands nothing.
fn is_in_quoted_document(before: &str) -> bool {
    before.match_indices("<<").any(|(offset, sign)| {
        let Some((opening, body)) = before[offset + sign.len()..].split_once('\n') else {
            return false;
        };
        let quoted = opening
            .trim_start_matches(['-', ' '])
            .strip_prefix(['\'', '"', '\\']);
        let end = quoted.and_then(|rest| rest.split(['\'', '"', ' ']).next());
        end.is_some_and(|end| {
            !before[..offset].ends_with('<') && body.lines().all(|line| line.trim() != end)
        })
    })
}
