//! Looks for whatever would make a run fail, or never start, and says how to fix it. It runs no tool.

mod machine;
mod needs;
mod state;

use std::path::PathBuf;

use serde::Serialize;

use crate::domain::{Tool, words};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::surroundings::Surroundings;
use crate::text::count;
use crate::workspace::validate::Files;
use crate::workspace::{Session, Workspace};

words! {
    pub enum Level {
        Ok = "ok",
        Warning = "warning",
        Error = "error",
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    /// The topic, such as `secrets`.
    pub check: &'static str,
    pub status: Level,
    pub message: String,
    pub fix: Option<String>,
}

/// The warnings and errors that one check has found.
#[derive(Default)]
struct CheckNotes(Vec<(Level, Error)>);

impl CheckNotes {
    fn warn(&mut self, message: impl Into<String>, fix: impl Into<String>) {
        self.0
            .push((Level::Warning, Error::failed(message).hint(fix)));
    }

    fn fail(&mut self, error: Error) {
        self.0.push((Level::Error, error));
    }
}

/// Runs every check, and gives at least one finding for each. A check that fails does not stop the others.
pub fn examine(root: PathBuf, surroundings: &Surroundings) -> Result<Vec<Finding>> {
    let mut findings = check("definitions", |notes| {
        definitions(&root, surroundings, notes)
    });
    let workspace = match Workspace::load(root, surroundings) {
        Ok(workspace) => workspace,
        // Broken settings are among the findings already.
        Err(_)
            if findings
                .iter()
                .any(|finding| finding.status == Level::Error) =>
        {
            return Ok(findings);
        }
        Err(error) => return Err(error),
    };
    // This graph is built from the files alone, so the checks work even when the stored graph is damaged.
    let session = Session::in_memory(workspace)?;
    session.sync()?;
    let workspace = &session.workspace;
    let tools: Vec<Tool> = session
        .store
        .tools()?
        .into_iter()
        .map(|entry| entry.definition)
        .filter(|tool| tool.enabled)
        .collect();

    findings.extend(check("databases", |notes| {
        state::databases(workspace, notes)
    }));
    findings.extend(check("file modes", |notes| state::modes(workspace, notes)));
    findings.extend(check("programs", |notes| {
        Ok(needs::programs(workspace, &tools, notes))
    }));
    findings.extend(check("vars", |notes| {
        Ok(needs::vars(workspace, &tools, notes))
    }));
    findings.extend(check("secrets", |notes| {
        needs::secrets(workspace, &tools, notes)
    }));
    findings.extend(check("sandbox", |notes| {
        Ok(machine::sandbox(workspace, &tools, notes))
    }));
    findings.extend(check("model", |notes| {
        machine::model(workspace, &tools, notes)
    }));
    findings.extend(check("scheduler", |notes| {
        machine::zone_rules(&session, notes)?;
        machine::scheduler(&session, notes)
    }));
    Ok(findings)
}

/// Runs one check. `inspect` returns the message to show if it has noted no problem.
fn check(
    topic: &'static str,
    inspect: impl FnOnce(&mut CheckNotes) -> Result<String>,
) -> Vec<Finding> {
    let mut notes = CheckNotes::default();
    match inspect(&mut notes) {
        Ok(message) if notes.0.is_empty() => {
            return vec![Finding {
                check: topic,
                status: Level::Ok,
                message,
                fix: None,
            }];
        }
        Ok(_) => {}
        Err(error) => notes.fail(error),
    }
    let finding = |(status, error): (Level, Error)| Finding {
        check: topic,
        status,
        message: error.message,
        fix: error.hint,
    };
    notes.0.into_iter().map(finding).collect()
}

fn definitions(
    root: &std::path::Path,
    surroundings: &Surroundings,
    notes: &mut CheckNotes,
) -> Result<String> {
    let files = match Workspace::load(root.to_owned(), surroundings) {
        Ok(workspace) => Files::of(&Session::in_memory(workspace)?)?,
        Err(_) => Files::read(root),
    };
    let report = files.check(surroundings, Journal::schema, |_| true)?;
    for problem in report.problems {
        let level = if problem.is_error() {
            Level::Error
        } else {
            Level::Warning
        };
        let error = Error::broken(&problem.message).within(problem.place());
        notes.0.push((
            level,
            error
                .hint("`tools validate` shows the line")
                .maybe_hint(problem.hint),
        ));
    }
    Ok(format!(
        "{} and {}",
        count(report.tools, "tool"),
        count(report.triggers, "trigger")
    ))
}

/// Lists names in brief: `a`, `a and b`, or `a and 4 others`.
fn listed(names: &[String]) -> String {
    match names {
        [first, _, _, ..] => format!("{first} and {} others", names.len() - 1),
        _ => names.join(" and "),
    }
}

/// A path as it would be typed in a shell.
fn quoted(path: &std::path::Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}
