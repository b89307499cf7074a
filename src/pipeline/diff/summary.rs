//! Sums up a comparison in one line.

use super::{RunDiff, StepChange, ValueChange};
use crate::domain::SyncChange;
use crate::text;

/// How many names one part of the line lists. It counts the rest.
const MOST_NAMED: usize = 3;
const QUOTED_LETTERS: usize = 120;

/// A run counts as slower if it took this many times as long as the other, and also this many seconds more.
const SLOWER_FACTOR: f64 = 2.0;
const SLOWER_SECONDS: f64 = 1.0;

pub fn one_line(diff: &RunDiff) -> String {
    let names =
        |changes: &[ValueChange]| changes.iter().map(|change| change.name.clone()).collect();
    let definitions = diff.definitions.iter().map(|edit| match edit.change {
        SyncChange::Changed => format!("{} ({})", edit.tool_name, edit.fields.join(", ")),
        change => format!("{} ({change})", edit.tool_name),
    });
    let mut parts = Vec::new();
    parts.extend(listed("definition", definitions.collect()));
    parts.extend(listed("vars", names(&diff.vars)));
    parts.extend(listed("input", names(&diff.input)));
    parts.extend(listed(
        "steps",
        diff.steps.iter().filter_map(about_step).collect(),
    ));
    parts.extend(slower(
        diff.before.duration_seconds,
        diff.after.duration_seconds,
    ));
    if let Some(last) = diff.log.lines.last() {
        let line = text::shorten(&last.text, QUOTED_LETTERS);
        parts.push(match diff.log.count {
            1 => format!("new in the log: {line}"),
            count => format!("{count} new lines in the log, the last: {line}"),
        });
    }
    if !parts.is_empty() {
        // A parameter's name may hold a line break.
        parts.join("; ").replace(char::is_control, " ")
    } else if diff.notes.is_empty() {
        "nothing in its input, vars, definitions, steps or log".into()
    } else {
        "nothing that could be compared".into()
    }
}

fn listed(what: &str, mut names: Vec<String>) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED);
        names.push(format!("and {} more", rest.len()));
    }
    Some(format!("{what}: {}", names.join(", ")))
}

/// What is new about a step, if anything. A step that a failure kept from starting is no news.
fn about_step(change: &StepChange) -> Option<String> {
    let after = change.after?;
    let news = match change.before {
        Some(before) if before.status == after.status => {
            slower(before.duration_seconds, after.duration_seconds)?
        }
        None if after.status.is_success() => "is new".into(),
        _ => after.status.to_string(),
    };
    Some(format!("{} {news}", change.step))
}

fn slower(before: Option<f64>, after: Option<f64>) -> Option<String> {
    let (before, after) = before.zip(after)?;
    if before <= 0.0 || after < before * SLOWER_FACTOR || after < before + SLOWER_SECONDS {
        return None;
    }
    Some(format!("took {:.0} times as long", after / before))
}
