//! What differs between two runs. `before` is the run that is compared with, and `after` the one that was asked about.

mod definitions;
mod log;
mod steps;
mod summary;

use serde::Serialize;
use serde_json::Value;

pub use definitions::DefinitionChange;
pub use log::NewLines;
pub use steps::StepChange;

use super::request::Origin;
use crate::clock::Timestamp;
use crate::domain::{Name, Object, Run, RunId, Status, Tool};
use crate::error::{Error, Result};
use crate::limits;
use crate::mask::Mask;
use crate::store::Store;
use crate::workspace::Session;

#[derive(Serialize)]
pub struct RunDiff {
    pub before: ComparedRun,
    pub after: ComparedRun,
    /// The whole comparison in one line. It quotes no text of `before`.
    pub changed: String,
    pub input: Vec<ValueChange>,
    /// The changed vars, among those that the definitions read.
    pub vars: Vec<ValueChange>,
    pub definitions: Vec<DefinitionChange>,
    /// Every call of either run.
    pub steps: Vec<StepChange>,
    pub log: NewLines,
    /// What could not be compared, and why.
    pub notes: Vec<String>,
}

/// One of the two runs, without any of its texts.
#[derive(Serialize)]
pub struct ComparedRun {
    pub run_id: RunId,
    pub cid: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub queued_at: Timestamp,
    pub duration_seconds: Option<f64>,
}

/// A value that differs. A side is null where the value was not set.
#[derive(Serialize)]
pub struct ValueChange {
    pub name: String,
    pub before: Value,
    pub after: Value,
}

impl RunDiff {
    /// Compares `run` with `other`, or else with its tool's last success.
    pub fn of(session: &Session, run: Run, other: Option<Run>) -> Result<Self> {
        let other = match other {
            Some(other) => other,
            None => session.store.success_beside(&run)?.ok_or_else(|| {
                let tool = &run.tool_name;
                Error::not_found(format!("history has no other run of {tool} that completed")).hint(
                    format!(
                        "name a run to compare with: `tools runs diff {} OTHER`",
                        run.run_id.short()
                    ),
                )
            })?,
        };
        Self::between(session, &Mask::of(session)?, other, run, None)
    }

    /// Compares two runs. With `last_lines`, only so much of the end of each tree's log is read.
    fn between(
        session: &Session,
        mask: &Mask,
        before: Run,
        after: Run,
        last_lines: Option<usize>,
    ) -> Result<Self> {
        let store = &session.store;
        let before = store.with_children(before)?;
        let after = store.with_children(after)?;
        let old_tools = definitions::reached_by(store, &before)?;
        let new_tools = definitions::reached_by(store, &after)?;
        let mut diff = Self {
            before: ComparedRun::of(&before),
            after: ComparedRun::of(&after),
            changed: String::new(),
            input: changed_values(mask, &before.scope, &after.scope),
            vars: Vec::new(),
            definitions: Vec::new(),
            steps: steps::side_by_side(&before, &after),
            log: log::new_lines(store, mask, &before, &after, last_lines)?,
            notes: Vec::new(),
        };

        if old_tools.is_empty() || new_tools.is_empty() {
            let origin = store.origin::<Origin>(after.cid)?;
            if !origin.is_some_and(|origin| origin.has_no_tool) {
                diff.notes
                    .push("one of the runs has no definitions on record".into());
            }
        } else {
            diff.definitions = definitions::changes(mask, &old_tools, &new_tools);
            match (vars_of(store, &before)?, vars_of(store, &after)?) {
                (Some(old), Some(new)) => diff.vars = changed_values(mask, &old, &new),
                _ => diff
                    .notes
                    .push("one of the runs has no vars on record".into()),
            }
        }

        let tools: Vec<&Tool> = old_tools.iter().chain(&new_tools).collect();
        diff.vars
            .retain(|var| session.workspace.is_var_read_by(&tools, &var.name));
        for run in [&before, &after] {
            if let Some(what) = run.tree().iter().find_map(|call| call.log_missing.as_ref()) {
                let id = run.run_id.short();
                diff.notes.push(format!("a log of run {id} lacks {what}"));
            }
        }
        diff.changed = summary::one_line(&diff);
        Ok(diff)
    }

    /// Leaves only what comes from the definitions, the statuses and the times.
    pub fn withhold_texts(&mut self, why: &str) {
        self.input.clear();
        self.vars.clear();
        self.log = NewLines::default();
        self.changed = why.to_owned();
        self.notes = vec![why.to_owned()];
    }
}

/// What has changed since the tool's last success, for the event of a failure. Any error gives `None`: this runs under
/// the write lock, and must not cost the alert.
pub fn since_last_success(session: &Session, mask: &Mask, run: &Run) -> Option<String> {
    let success = session.store.success_beside(run).ok()??;
    let last_lines = Some(limits::ALERT_DIFF_LINES);
    let diff = RunDiff::between(session, mask, success, run.clone(), last_lines);
    Some(diff.ok()?.changed)
}

impl ComparedRun {
    fn of(run: &Run) -> Self {
        Self {
            run_id: run.run_id,
            cid: run.cid,
            tool_name: run.tool_name.clone(),
            status: run.status(),
            queued_at: run.queued_at,
            duration_seconds: run.duration_seconds,
        }
    }
}

/// The vars of the settings when `run` ran, with what `--var` put in their place.
fn vars_of(store: &Store, run: &Run) -> Result<Option<Object>> {
    let Some(mut vars) = store.vars_of(run.run_id)? else {
        return Ok(None);
    };
    if let Some(origin) = store.origin::<Origin>(run.cid)? {
        vars.extend(origin.options.vars);
    }
    Ok(Some(vars))
}

fn changed_values(mask: &Mask, before: &Object, after: &Object) -> Vec<ValueChange> {
    let removed = before.keys().filter(|name| !after.contains_key(*name));
    let mut changes = Vec::new();
    for name in after.keys().chain(removed) {
        let old = before.get(name).unwrap_or(&Value::Null);
        let new = after.get(name).unwrap_or(&Value::Null);
        if old != new {
            changes.push(ValueChange {
                name: name.clone(),
                before: mask.value(old.clone()),
                after: mask.value(new.clone()),
            });
        }
    }
    changes
}
