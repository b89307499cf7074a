//! `confirm` and `admin`: a grant, an answer at the terminal, an earlier decision, or else parking.

use std::os::unix::fs::MetadataExt;

use nix::unistd::geteuid;
use serde_json::{Value, json};

use crate::domain::Approval;
use crate::error::{Error, Result};
use crate::pipeline::door::{Door, Question};
use crate::pipeline::ending::decision;
use crate::pipeline::preview;
use crate::pipeline::record::Record;
use crate::pipeline::task::Task;
use crate::pipeline::tree::Tree;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, Decision, Verdict};
use crate::workspace::Workspace;
use crate::{clock, text};

/// False when the call must wait. A refusal is an error.
pub fn obtain(
    tree: &Tree,
    record: &Record,
    task: &Task,
    policy: Approval,
    is_models_choice: bool,
    stop: &Stop,
) -> Result<bool> {
    let (recorder, workspace, name) = (&tree.recorder, tree.workspace(), &task.tool.name);
    let (store, run_id) = (&recorder.session.store, record.amend(|run| run.run_id));
    if !record.is_stored() {
        record.save()?;
    }
    let preview =
        Value::Object(preview::describe(workspace, &tree.catalog, &recorder.mask, &task.tool, &task.input));
    let digest_of =
        |shown: &Value| text::digest(&json!([tree.catalog.reachable_from(&task.tool), shown]).to_string());
    let (digest, earlier) = (digest_of(&preview), store.approvals_of(run_id)?.pop());
    if let Some(earlier) = &earlier {
        let is_same = earlier.digest == digest
            || (earlier.is_abridged
                && earlier.digest == digest_of(&earlier.preview)
                && is_within(&earlier.preview, &preview));
        match &earlier.decision {
            Some(decision) if decision.verdict != Verdict::Approved => return Err(refusal(decision)),
            decision if is_same => return Ok(decision.is_some()),
            _ => {}
        }
    }

    let question = Question { tool: name, policy, preview: &preview, stop };
    let answer = match policy {
        Approval::Admin if !is_admin(workspace) => None,
        Approval::Admin => at_terminal(&recorder.door, &question)?,
        _ => match grant(tree, task, is_models_choice) {
            Some(via) => Some(decision(Verdict::Approved, &via)),
            None => at_terminal(&recorder.door, &question)?,
        },
    };
    let requested_at = clock::now();
    let expires_at = requested_at + workspace.settings.approval_expiry().delta();
    let request = ApprovalRecord {
        run_id,
        policy,
        digest,
        is_abridged: false,
        requested_at,
        expires_at,
        preview,
        decision: answer,
    };
    store.atomically(Durability::Full, || {
        if earlier.is_some() {
            store.decide(run_id, &decision(Verdict::Cancelled, "a change"))?;
        }
        store.add_approval(&request)
    })?;
    match &request.decision {
        Some(decision) if decision.verdict == Verdict::Approved => Ok(true),
        Some(decision) => Err(refusal(decision)),
        None => {
            let (id, changed) =
                (run_id.short(), earlier.map_or("", |_| " changed after it was shown, and again"));
            let hint = format!(
                "{name}{changed} needs approval: see `tools approvals`, then `tools approve {id}` or `tools deny {id}`"
            );
            record.amend(|run| run.hint = Some(hint));
            Ok(false)
        }
    }
}

/// Whether `whole` has all that `part` has, and perhaps more fields.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(name, field)| whole.get(name).is_some_and(|other| is_within(field, other)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(item, other)| is_within(item, other))
        }
        _ => part == whole,
    }
}

/// How the caller confirmed this tool beforehand, if it did.
fn grant(tree: &Tree, task: &Task, is_models_choice: bool) -> Option<String> {
    let origin = &tree.recorder.origin;
    if origin.grants.allow.contains(&task.tool.name) {
        return Some(
            origin.trigger.as_ref().map_or("--allow".into(), |trigger| format!("trigger {trigger}")),
        );
    }
    (origin.grants.yes && !is_models_choice).then(|| "--yes".into())
}

fn at_terminal(door: &Door, question: &Question) -> Result<Option<Decision>> {
    let verdict = |agreed| if agreed { Verdict::Approved } else { Verdict::Denied };
    Ok(door.ask(question)?.map(|agreed| decision(verdict(agreed), "terminal")))
}

/// Fails unless the workspace's owner or root types the tool's name at a terminal.
pub fn ask_admin(workspace: &Workspace, door: &Door, question: &Question) -> Result<()> {
    let answer = if is_admin(workspace) { door.ask(question)? } else { None };
    let refusal = match answer {
        Some(true) => return Ok(()),
        Some(false) => "that is not the tool's name, so the run still waits".to_owned(),
        None => format!("{} needs an admin's approval, so the run still waits", question.tool),
    };
    Err(Error::denied(refusal).hint(
        "the workspace's owner or root must run `tools approve` in a terminal and type the tool's name",
    ))
}

fn is_admin(workspace: &Workspace) -> bool {
    geteuid().is_root() || workspace.root.metadata().is_ok_and(|root| root.uid() == geteuid().as_raw())
}

fn refusal(decision: &Decision) -> Error {
    Error::denied(format!("{} by {}", decision.verdict, decision.by))
}
