//! Runs together with their approvals, as every command and route shows them.

use serde::Serialize;

use super::{ApprovalRecord, Store};
use crate::domain::Run;
use crate::error::Result;

#[derive(Serialize)]
pub struct RunDetail {
    #[serde(flatten)]
    pub run: Run,
    /// Of the run and all its calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<ApprovalRecord>,
}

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
        let approvals = run.tree().into_iter().map(|call| self.approvals_of(call.run_id));
        Ok(RunDetail { approvals: approvals.collect::<Result<Vec<_>>>()?.concat(), run })
    }

    /// Oldest first.
    pub fn waiting_calls(&self) -> Result<Vec<WaitingCall>> {
        let mut waiting = Vec::new();
        for approval in self.waiting_approvals()? {
            let (said, digest) = (self.said_beside(approval.run_id)?, approval.public_digest());
            waiting.extend(self.run(approval.run_id)?.map(|call| WaitingCall {
                call,
                digest,
                approval,
                said,
            }));
        }
        Ok(waiting)
    }
}
