//! Runs together with their approvals, as every command and route shows them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ApprovalRecord, Store};
use crate::domain::{CallKey, Run, RunId, Status, StepGraph, StepList, Tool};
use crate::error::Result;
use crate::sql::Durability;

#[derive(Serialize)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: Run,
    /// The approvals of the run and of all its calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<ApprovalRecord>,
}

/// A run with its steps, from which its graph is drawn.
#[derive(Serialize)]
pub struct RunWithSteps {
    #[serde(flatten)]
    pub detail: RunDetail,
    /// The steps of the definition that ran, including those that have not started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepDetail>,
}

#[derive(Serialize)]
pub struct StepDetail {
    pub list: StepList,
    pub id: String,
    pub label: String,
    /// The ids of the steps of its list that it waits for directly.
    pub needs: Vec<String>,
    /// The status of the step's first call that has not succeeded, or else of its last. Null while
    /// it has made none.
    pub status: Option<Status>,
    pub run_ids: Vec<RunId>,
}

/// A parked call, with the request that it waits on.
#[derive(Serialize)]
pub struct WaitingCall {
    #[serde(flatten)]
    pub call: Run,
    pub digest: String,
    pub approval: ApprovalRecord,
    /// What a model wrote beside the call, or beside the one that led to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
}

impl Store {
    pub fn run_detail(&self, run: Run) -> Result<RunDetail> {
        let run = self.with_children(run)?;
        let mut approvals = Vec::new();
        for call in run.tree() {
            approvals.extend(self.approvals_of(call.run_id)?);
        }
        Ok(RunDetail { run, approvals })
    }

    pub fn run_with_steps(&self, run: Run) -> Result<RunWithSteps> {
        let mut tools = self.definitions_of(run.run_id)?;
        if tools.is_empty() {
            // The run kept no definitions, so today's is the best there is.
            tools.extend(self.tool(&run.tool_name)?.map(|entry| entry.definition));
        }
        let detail = self.run_detail(run)?;
        let steps = match tools.iter().find(|tool| tool.name == detail.run.tool_name) {
            Some(tool) => steps_of(&detail.run, tool),
            None => Vec::new(),
        };
        Ok(RunWithSteps { detail, steps })
    }

    /// The calls that await approval, oldest first.
    pub fn waiting_calls(&self) -> Result<Vec<WaitingCall>> {
        let mut waiting = Vec::new();
        for approval in self.waiting_approvals()? {
            let said = self.model_text_for_call(approval.run_id)?;
            let digest = approval.public_digest();
            if let Some(call) = self.run(approval.run_id)? {
                waiting.push(WaitingCall {
                    call,
                    digest,
                    approval,
                    said,
                });
            }
        }
        Ok(waiting)
    }
}

fn steps_of(run: &Run, tool: &Tool) -> Vec<StepDetail> {
    // A later attempt's call takes the place of an earlier one's.
    let by_key: BTreeMap<&CallKey, &Run> = run
        .children
        .iter()
        .flatten()
        .filter_map(|call| Some((call.call.as_ref()?, call)))
        .collect();

    let mut details = Vec::new();
    for (list, steps) in tool.step_lists() {
        for (step, needs) in steps.iter().zip(StepGraph::of(list, steps).needs) {
            let first = CallKey::step(list, &step.id, None);
            let last = CallKey::step(list, &step.id, Some(usize::MAX));
            let calls: Vec<&Run> = by_key
                .range::<&CallKey, _>(&first..=&last)
                .map(|(_, call)| *call)
                .collect();
            let mut statuses = calls.iter().map(|call| call.status());
            details.push(StepDetail {
                list,
                id: step.id.clone(),
                label: step.label().to_owned(),
                needs: needs
                    .into_iter()
                    .map(|need| steps[need].id.clone())
                    .collect(),
                status: statuses
                    .clone()
                    .find(|status| !status.is_success())
                    .or(statuses.next_back()),
                run_ids: calls.iter().map(|call| call.run_id).collect(),
            });
        }
    }
    details
}

impl Store {
    /// Sets `has_read_stdin` in a root's origin.
    pub fn note_stdin_read(&self, cid: RunId) -> Result<()> {
        let sql = "UPDATE runs SET origin = json_set(origin, '$.has_read_stdin', json('true')) WHERE run_id = ?";
        self.write(Durability::Normal, |tx| tx.execute(sql, [cid]))
    }
}
