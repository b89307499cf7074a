//! Whether a tool has nothing to do: it would be given the same things as at its last success, and what it made is as it
//! left it.
//!
//! `comparison` decides and writes nothing. This file keeps the fingerprint that it compares with.

mod comparison;
mod environment;
pub mod forecast;
mod key;
mod scripts;
mod snapshot;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::frontend::Update;
use super::gate::Permit;
use super::made::Made;
use super::record::Record;
use super::tree::Tree;
use crate::domain::{Object, RunId, Tool};
use crate::error::Result;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::text;
use comparison::{Comparison, Fingerprint, Scope, Success, Verdict};
use key::{Key, Subject};
use snapshot::{Role, Shelf, Summary};

/// The bookmark of what a run began its work with.
const BEGUN: &str = "begun_with";

/// Under this slot a tool that has only `up_to_date` keeps the id of its last completed run.
const TESTED: &str = "up_to_date";

const FORCED: &str = "it was forced";
const INCOMPLETE: &str = "its last run did not complete";

#[derive(Serialize, Deserialize)]
struct Begun {
    scope: Scope,
    key: Key,
    sources: Summary,
    /// Why its success will not count.
    flaw: Option<String>,
}

impl Begun {
    /// Two runs with the same do the same work.
    fn digest(&self) -> String {
        text::digest(&format!("{} {}", self.key.digest, self.sources.content))
    }
}

/// `failed_test` is the first of its `up_to_date` tests that did not pass. If the tool is not up to date, its last
/// success no longer counts, since the work that follows may fail and leave its outputs half made.
pub fn is_up_to_date(
    permit: &Permit,
    context: &Object,
    made: &Made,
    failed_test: Option<&str>,
) -> Result<bool> {
    let tool = permit.tool();
    let objection = match failed_test {
        Some(test) => Some(format!(
            "the test `{}` failed",
            text::shorten(test.trim(), 200)
        )),
        None if permit.origin().options.force => Some(FORCED.to_owned()),
        None => None,
    };
    if !tool.flow.has_files() {
        if tool.flow.up_to_date.is_empty() || objection.is_some() {
            return Ok(false);
        }
        let last_run = permit.store().fingerprint(&tool.name, TESTED)?;
        permit.update(|run| run.made = Some(made_by_run(last_run, made.digest())));
        return Ok(true);
    }

    let subject = subject_of(permit, context, made);
    let comparison = Comparison::new(&subject, permit.store(), permit.mask(), permit.stop())?;
    let footprint = &comparison.scope.own;
    let found = comparison.files.own_sources();
    permit.frontend().send(Update::Sources(footprint, found));
    let why = match comparison.verdict(objection)? {
        Verdict::Stale(why) => permit.mask().text(&why),
        Verdict::Fresh { made, outputs } => {
            comparison.refresh(&outputs)?;
            permit.update(|run| run.made = Some(made));
            return Ok(true);
        }
    };
    // A later attempt keeps the reason of the first.
    let why = permit.run().rerun_reason.clone().unwrap_or(why);
    let begun = Begun {
        scope: comparison.scope,
        key: comparison.key,
        sources: comparison.sources.summary.clone(),
        flaw: None,
    };
    let fingerprint = Fingerprint {
        begun_with: begun.digest(),
        success: Err(INCOMPLETE.into()),
    };
    // After a power cut, only this would show that a tool with no outputs had begun other work.
    let durability = if tool.flow.generates.is_empty() {
        Durability::Full
    } else {
        Durability::Normal
    };
    permit.store().write(durability, |tx| {
        tx.set_rerun_reason(permit.run_id(), &why)?;
        comparison
            .shelf
            .put(tx, &fingerprint, &[&comparison.sources])
    })?;
    permit.update(|run| run.rerun_reason = Some(why));
    permit.record().set_bookmark(BEGUN, &begun);
    Ok(false)
}

/// For a run that goes on after it was parked, perhaps in a process with other variables or definitions.
pub fn resume(permit: &Permit, context: &Object, made: &Made) -> Result<()> {
    let Some(mut begun) = permit.record().bookmark::<Begun>(BEGUN)? else {
        return Ok(());
    };
    let (key, _) = subject_of(permit, context, made).key()?;
    if let Some(difference) = key.difference_from(&begun.key) {
        begun.flaw = Some(format!("{difference} during its last run"));
        permit.record().set_bookmark(BEGUN, &begun);
    }
    Ok(())
}

/// Once a run's work has ended. If this fails, the work is only done again.
pub fn conclude(
    tree: &Tree,
    record: &Record,
    tool: &Tool,
    has_completed: bool,
    stop: &Stop,
) -> Result<()> {
    let store = tree.store();
    let run_id = record.run().run_id;
    let of_calls = record.run().made.clone();
    let begun = record.bookmark::<Begun>(BEGUN)?;
    let is_only_tested = !tool.flow.has_files() && !tool.flow.up_to_date.is_empty();
    if begun.is_some() || (is_only_tested && has_completed) {
        // Until more is known, what it made is like nothing that it made before.
        record.update(|run| run.made = Some(made_by_run(Some(run_id), of_calls.clone())));
    }
    let Some(begun) = begun else {
        if is_only_tested && has_completed {
            store.write(Durability::Normal, |tx| {
                tx.put_fingerprint(&tool.name, TESTED, &run_id)
            })?;
        }
        return Ok(());
    };

    let workspace = tree.workspace();
    let mask = &tree.recorder.mask;
    let shelf = Shelf::new(workspace, store, mask, &tool.name, &begun.scope.own, stop);
    let mut fingerprint = Fingerprint {
        begun_with: begun.digest(),
        success: Err(INCOMPLETE.into()),
    };
    let mut snapshots = Vec::new();
    if has_completed {
        let look = || -> Result<_> {
            let files = begun.scope.look(workspace)?;
            let outputs = shelf.snapshot(Role::Outputs, &files.outputs?, None)?;
            let sources = shelf.snapshot(Role::Sources, &files.sources, Some(&begun.sources))?;
            Ok((sources, outputs))
        };
        fingerprint.success = match look() {
            Err(error) => Err(error.message),
            Ok((sources, outputs)) => {
                let made = if !tool.flow.generates.is_empty() {
                    json!([outputs.summary.content, of_calls])
                } else if tool.flow.up_to_date.is_empty() {
                    json!([begun.digest(), of_calls])
                } else {
                    json!(record.run().made)
                };
                let made = text::digest(&made.to_string());
                record.update(|run| run.made = Some(made.clone()));
                let success = Success {
                    key: begun.key,
                    sources: sources.summary.clone(),
                    outputs: outputs.summary.clone(),
                    made,
                };
                let written = sources.written_since(&begun.sources);
                let written = written.map(|it| format!("{it} during its last run"));
                snapshots = vec![sources, outputs];
                begun.flaw.or(written).map_or(Ok(success), Err)
            }
        };
    }
    fingerprint.success = fingerprint.success.map_err(|why| mask.text(&why));
    store.write(Durability::Normal, |tx| {
        // Of two runs that overlapped and did different work, nobody knows whose result stands.
        let latest = shelf.fingerprint::<Fingerprint>()?;
        if latest.is_none_or(|latest| latest.begun_with != fingerprint.begun_with) {
            fingerprint.begun_with.clear();
            fingerprint.success = Err("its last two runs overlapped".into());
        }
        shelf.put(tx, &fingerprint, &Vec::from_iter(&snapshots))
    })
}

/// For a tool whose work leaves nothing that can be compared.
fn made_by_run(run_id: Option<RunId>, of_calls: Option<String>) -> String {
    text::digest(&json!([run_id, of_calls]).to_string())
}

fn subject_of<'a>(permit: &'a Permit, context: &'a Object, made: &'a Made) -> Subject<'a> {
    Subject {
        workspace: permit.workspace(),
        origin: permit.origin(),
        catalog: &permit.tree().catalog,
        tool: permit.tool(),
        input: permit.input(),
        variables: permit.variables(),
        context,
        made,
        is_sandboxed: permit.sandbox().is_some(),
        has_piped_input: permit.has_own_input() && permit.tree().input.is_waiting(),
    }
}
