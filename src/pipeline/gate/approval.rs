//! Gets the approval for a `confirm` or `admin` call: from a grant, an earlier decision or an answer at the terminal.
//! Otherwise the call parks.

use std::os::unix::fs::MetadataExt;

use nix::unistd::geteuid;
use serde_json::Value;

use crate::domain::{Approval, Name, RunId, Tool};
use crate::error::{Error, Result};
use crate::pipeline::frontend::{Frontend, Question};
use crate::pipeline::preview;
use crate::pipeline::record::Record;
use crate::pipeline::task::{Blocker, Halt, Lineage, Task};
use crate::pipeline::tree::Tree;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, ApprovalVerdict, Decision, Transaction};
use crate::text;
use crate::workspace::Workspace;

/// Returns once the call is approved. The call parks if nobody can decide now.
pub fn obtain(
    tree: &Tree,
    record: &Record,
    task: &Task,
    policy: Approval,
    is_chosen_by_model: bool,
    stop: &Stop,
) -> Result<(), Halt> {
    let store = tree.store();
    let name = &task.tool.name;
    let run_id = record.run().run_id;
    let park = |hint| Err(Halt::Parked(vec![Blocker::decision(run_id, hint)]));
    if !record.is_stored() {
        record.queue()?;
    }

    let mut request = new_request(tree, run_id, task, policy);
    let earlier = store.approvals_of(run_id)?.pop();
    if let Some(earlier) = &earlier {
        let is_same = earlier.asks_the_same_as(&request);
        match &earlier.decision {
            Some(decision) if decision.verdict != ApprovalVerdict::Approved => {
                return Err(refusal(decision).into());
            }
            Some(_) if is_same => return Ok(()),
            None if is_same => {
                let hint = record.run().hint.clone();
                return park(hint.unwrap_or_else(|| how_to_decide(run_id, name, false)));
            }
            _ => {}
        }
    }

    let question = Question {
        tool: name,
        policy,
        preview: &request.preview,
        stop,
    };
    request.decision = match policy {
        Approval::Admin if !is_admin(tree.workspace()) => None,
        Approval::Admin => at_terminal(tree, &question)?,
        _ => match grant(tree, task, is_chosen_by_model) {
            Some(via) => Some(Decision::by_user(
                ApprovalVerdict::Approved,
                &via,
                tree.workspace().now(),
            )),
            None => at_terminal(tree, &question)?,
        },
    };

    let has_started = record.run().started_at.is_some();
    store.write(Durability::Full, |tx| {
        if earlier.is_some() && !has_started {
            tx.void_approval(run_id)?;
        }
        replace_request(tx, &request)
    })?;
    match &request.decision {
        Some(decision) if decision.verdict == ApprovalVerdict::Approved => Ok(()),
        Some(decision) => Err(refusal(decision).into()),
        None => park(how_to_decide(run_id, name, earlier.is_some())),
    }
}

fn replace_request(tx: &Transaction, request: &ApprovalRecord) -> Result<()> {
    tx.decide(
        request.run_id,
        &Decision::by_user(ApprovalVerdict::Cancelled, "a change", tx.now()),
    )?;
    tx.add_approval(request)
}

/// If a definition in the call's reach has changed since `shown`, asks anew with what would run now.
pub fn renew_if_changed(tree: &Tree, task: &Task, shown: &ApprovalRecord) -> Result<bool> {
    if tree.catalog.digest_from(&task.tool) == shown.definitions {
        return Ok(false);
    }
    let own_policy = tree.workspace().settings.approval_of(&task.tool);
    let policy = shown.policy.max(own_policy.min(Approval::Admin));
    let request = new_request(tree, shown.run_id, task, policy);
    tree.store().write(Durability::Full, |tx| {
        let latest = tx.approvals_of(shown.run_id)?.pop();
        let is_in_force =
            latest.is_some_and(|latest| latest.digest == shown.digest && latest.decision.is_none());
        if is_in_force {
            replace_request(tx, &request)
        } else {
            Ok(())
        }
    })?;
    Ok(true)
}

/// The tool's own policy, which `confirm_from` can raise but never lower.
pub fn policy_for(tree: &Tree, tool: &Tool, lineage: &Lineage) -> Approval {
    let policy = tree.workspace().settings.approval_of(tool);
    if lineage.confirm_from.is_some_and(|risk| tool.risk >= risk) {
        policy.max(Approval::Confirm)
    } else {
        policy
    }
}

/// A request for the approval of `task`. It is undecided, and not stored yet.
pub fn new_request(tree: &Tree, run_id: RunId, task: &Task, policy: Approval) -> ApprovalRecord {
    let workspace = tree.workspace();
    let requested_at = workspace.now();
    let origin = &tree.recorder.origin;
    let mask = &tree.recorder.mask;
    let mut preview: Value = preview::describe(workspace, origin, &tree.catalog, mask, task).into();
    // The whole text would push the few lines that change off the screen.
    if task.tool.writes_definitions()
        && let Ok(difference) = difference(tree, task)
        && let Some(input) = preview["scope"].as_object_mut()
    {
        input.shift_remove("text");
        input.insert("difference".into(), mask.text(&difference).into());
    }
    let definitions = tree.catalog.digest_from(&task.tool);
    ApprovalRecord {
        run_id,
        policy,
        digest: text::digest(&format!("{definitions} {preview}")),
        definitions,
        requested_at,
        expires_at: requested_at + workspace.settings.approval_expiry().delta(),
        preview,
        decision: None,
    }
}

/// What a call that writes a definition would change. It fails for a definition that must not be written.
pub fn difference(tree: &Tree, task: &Task) -> Result<String> {
    let session = tree.recorder.session;
    let caller = &tree.recorder.origin.caller;
    session
        .operations()?
        .review(session, &task.input, caller.limits())
}

pub fn how_to_decide(run_id: RunId, name: &Name, has_changed: bool) -> String {
    let id = run_id.short();
    let changed = if has_changed {
        " changed after it was shown, and again"
    } else {
        ""
    };
    format!(
        "{name}{changed} needs approval: see `tools approvals`, then `tools approve {id}` or `tools deny {id}`"
    )
}

/// How the caller confirmed this tool beforehand, if it did.
pub fn grant(tree: &Tree, task: &Task, is_chosen_by_model: bool) -> Option<String> {
    let origin = &tree.recorder.origin;
    if task.tool.writes_definitions() {
        return None;
    }
    if origin.grants.allow.contains(&task.tool.name) {
        return Some(match origin.trigger_name() {
            Some(trigger) => format!("trigger {trigger}"),
            None => "--allow".into(),
        });
    }
    (origin.grants.yes && !is_chosen_by_model).then(|| "--yes".into())
}

fn at_terminal(tree: &Tree, question: &Question) -> Result<Option<Decision>> {
    let verdict = match tree.recorder.frontend.ask(question)? {
        Some(true) => ApprovalVerdict::Approved,
        Some(false) => ApprovalVerdict::Denied,
        None => return Ok(None),
    };
    Ok(Some(Decision::by_user(
        verdict,
        "terminal",
        tree.workspace().now(),
    )))
}

/// Fails unless the workspace's owner or root types the tool's name at a terminal.
pub fn ask_admin(workspace: &Workspace, frontend: &Frontend, question: &Question) -> Result<()> {
    let answer = if is_admin(workspace) {
        frontend.ask(question)?
    } else {
        None
    };
    let refusal = match answer {
        Some(true) => return Ok(()),
        Some(false) => "that is not the tool's name, so the run still waits".to_owned(),
        None => format!(
            "{} needs an admin's approval, so the run still waits",
            question.tool
        ),
    };
    Err(Error::denied(refusal).hint(
        "the workspace's owner or root must run `tools approve` in a terminal and type the tool's name",
    ))
}

fn is_admin(workspace: &Workspace) -> bool {
    workspace.policy.assumes_admin
        || geteuid().is_root()
        || workspace
            .root
            .metadata()
            .is_ok_and(|root| root.uid() == geteuid().as_raw())
}

fn refusal(decision: &Decision) -> Error {
    Error::denied(decision.in_words())
}
