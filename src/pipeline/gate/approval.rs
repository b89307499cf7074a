//! `confirm` and `admin`: a grant, an answer at the terminal, an earlier decision, or else parking.

use std::os::unix::fs::MetadataExt;

use nix::unistd::{User, geteuid};
use serde_json::{Value, json};

use crate::domain::{Approval, Run};
use crate::error::{Code, Error, Result};
use crate::pipeline::drive::Task;
use crate::pipeline::tree::Tree;
use crate::pipeline::{Frontend, Question, preview};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, Decision, Verdict};
use crate::workspace::Workspace;
use crate::{clock, text};

pub fn obtain(
    tree: &Tree,
    run: &Run,
    task: &Task,
    policy: Approval,
    is_models_choice: bool,
    stop: &Stop,
) -> Result<()> {
    let (store, workspace, name) = (&tree.session.store, tree.workspace(), &task.tool.name);
    let preview =
        Value::Object(preview::describe(workspace, &tree.catalog, &tree.mask, &task.tool, &task.input));
    let digest = text::digest(&json!([tree.catalog.reachable_from(&task.tool), preview]).to_string());
    let earlier = store.approvals_of(run.run_id)?.pop();
    match earlier.as_ref().and_then(|record| Some((record.decision.as_ref()?, record.digest == digest))) {
        Some((decision, true)) if decision.verdict == Verdict::Approved => return Ok(()),
        Some((decision, _)) if decision.verdict != Verdict::Approved => return Err(refusal(decision)),
        _ => {}
    }

    let question = Question { tool: name, policy, preview: &preview };
    let answer = match policy {
        Approval::Admin if !is_admin(workspace) => None,
        Approval::Admin => at_terminal(tree.frontend, &question, stop)?,
        _ => match grant(tree, task, is_models_choice) {
            Some(via) => Some(decision(Verdict::Approved, &via)),
            None => at_terminal(tree.frontend, &question, stop)?,
        },
    };
    let requested_at = clock::now();
    let expires_at = requested_at + workspace.settings.approval_expiry().delta();
    let record = ApprovalRecord {
        run_id: run.run_id,
        policy,
        digest,
        requested_at,
        expires_at,
        preview,
        decision: answer,
    };
    store.atomically(Durability::Full, || store.add_approval(&record))?;
    match &record.decision {
        Some(decision) if decision.verdict == Verdict::Approved => Ok(()),
        Some(decision) => Err(refusal(decision)),
        None => {
            let (id, changed) =
                (run.run_id.short(), earlier.map_or("", |_| " changed after it was shown, and again"));
            let hint = format!(
                "{name}{changed} needs approval: see `tools approvals`, then `tools approve {id}` or `tools deny {id}`"
            );
            Err(Error::new(Code::AwaitingApproval, "awaiting approval").hint(hint))
        }
    }
}

/// How the caller confirmed this tool beforehand, if it did.
fn grant(tree: &Tree, task: &Task, is_models_choice: bool) -> Option<String> {
    let origin = &tree.origin;
    if origin.grants.allow.contains(&task.tool.name) {
        return Some(
            origin.trigger.as_ref().map_or("--allow".into(), |trigger| format!("trigger {trigger}")),
        );
    }
    (origin.grants.yes && !is_models_choice).then(|| "--yes".into())
}

fn at_terminal(frontend: &dyn Frontend, question: &Question, stop: &Stop) -> Result<Option<Decision>> {
    let verdict = |agreed| if agreed { Verdict::Approved } else { Verdict::Denied };
    Ok(frontend.ask(question, stop)?.map(|agreed| decision(verdict(agreed), "terminal")))
}

/// Fails unless the workspace's owner or root types the tool's name at a terminal.
pub fn ask_admin(
    workspace: &Workspace,
    frontend: &dyn Frontend,
    question: &Question,
    stop: &Stop,
) -> Result<()> {
    let answer = if is_admin(workspace) { frontend.ask(question, stop)? } else { None };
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

/// A decision by this process's user, now.
pub fn decision(verdict: Verdict, via: &str) -> Decision {
    let user = User::from_uid(geteuid()).ok().flatten();
    let by = user.map_or_else(|| format!("uid {}", geteuid()), |user| user.name);
    Decision { verdict, by, at: clock::now(), via: via.to_owned() }
}

fn refusal(decision: &Decision) -> Error {
    Error::denied(format!("{} by {}", decision.verdict, decision.by))
}
