//! Asks a person about all the calls of one model reply at once.
//!
//! This only stores requests and decisions. Each call still passes the gate in its turn, which finds them.

use super::{approval, needs};
use crate::domain::{Approval, Run, State};
use crate::error::Result;
use crate::pipeline::frontend::{Answer, Question, Questions, Update};
use crate::pipeline::task::{Lineage, Task};
use crate::pipeline::transition::{StateChange, transition};
use crate::pipeline::tree::Tree;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalVerdict, Decision};

/// A call that is queued.
pub struct CallToConfirm<'a> {
    pub run: &'a Run,
    pub task: &'a Task,
    pub lineage: &'a Lineage,
}

/// Asks about those of `calls` that need confirmation, but only if the first does. `None` stands for a call that cannot
/// run.
pub fn ask_together<'a>(
    tree: &Tree,
    mut calls: impl Iterator<Item = Option<CallToConfirm<'a>>>,
    said: &str,
    stop: &Stop,
) -> Result<()> {
    let recorder = &tree.recorder;
    let store = tree.store();
    let Some(first) = calls.next().flatten() else {
        return Ok(());
    };
    if !would_ask(tree, &first) || !store.approvals_of(first.run.run_id)?.is_empty() {
        return Ok(());
    }
    let mut asked = vec![first];
    for call in calls.flatten() {
        if would_ask(tree, &call) && store.approvals_of(call.run.run_id)?.is_empty() {
            asked.push(call);
        }
    }

    let request = |call: &CallToConfirm| {
        approval::new_request(tree, call.run.run_id, call.task, Approval::Confirm)
    };
    let mut requests: Vec<_> = asked.iter().map(request).collect();
    let calls = asked.iter().zip(&requests).map(|(call, request)| Question {
        tool: &call.run.tool_name,
        policy: request.policy,
        preview: &request.preview,
        stop,
    });
    let questions = Questions {
        said: &recorder.mask.text(said),
        calls: calls.collect(),
    };
    let answers = recorder
        .frontend
        .await_answer(stop, |sender| Update::Questions(&questions, sender))?;
    for (request, answer) in requests.iter_mut().zip(answers.unwrap_or_default()) {
        request.decision = Some(match answer {
            Answer::Yes => Decision::by_user(
                ApprovalVerdict::Approved,
                "terminal",
                tree.workspace().now(),
            ),
            Answer::No { reason } => Decision {
                reason: reason.map(|reason| recorder.mask.text(&reason)),
                ..Decision::by_user(ApprovalVerdict::Denied, "terminal", tree.workspace().now())
            },
        });
    }

    // The first call parks at the gate in a moment. The others do not get that far, so they are parked here.
    let mut parked = Vec::new();
    for (call, request) in asked.iter().zip(&requests).skip(1) {
        if request.decision.is_none() {
            let mut run = call.run.clone();
            run.hint = Some(approval::how_to_decide(run.run_id, &run.tool_name, false));
            parked.push(run);
        }
    }
    store.write(Durability::Full, |tx| {
        for request in &requests {
            tx.add_approval(request)?;
        }
        for run in &mut parked {
            let change = StateChange::to(State::AwaitingApproval);
            transition(tx, &recorder.publisher(), run, change)?;
        }
        Ok(())
    })?;
    for run in &parked {
        recorder.frontend.send(Update::Changed(run));
    }
    Ok(())
}

/// Whether a call is one to ask about here. An admin's approval is always asked for by itself, and nobody is asked
/// about a call that could not run.
fn would_ask(tree: &Tree, CallToConfirm { task, lineage, .. }: &CallToConfirm) -> bool {
    approval::policy_for(tree, &task.tool, lineage) == Approval::Confirm
        && approval::grant(tree, task, lineage.is_chosen_by_model).is_none()
        && task.tool.enabled
        && !task.tool.is_interactive()
        && needs::check(tree.workspace(), &tree.catalog, &task.tool).is_ok()
        && (!task.tool.writes_definitions()
            || (lineage.sandbox.is_none() && approval::difference(tree, task).is_ok()))
}
