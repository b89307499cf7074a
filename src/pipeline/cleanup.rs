//! What a run owes for its `finally`. One that ends without having done it, as after a crash, has it queued.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::request::Origin;
use crate::domain::{Name, Run, RunId, Status};
use crate::error::{Code, Error, Result};
use crate::store::{Birth, JobKind, NewJob, Transaction};

/// How a run's own work ended. It is kept as a bookmark while a `finally` step waits for approval.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    pub status: Status,
    pub output: Value,
    pub error: Option<String>,
    pub hint: Option<String>,
}

impl Ended {
    pub fn of(run: &Run) -> Self {
        Self {
            status: run.status,
            output: Value::Null,
            error: run.error.clone(),
            hint: None,
        }
    }

    pub fn failure(&self) -> Option<Error> {
        let code = match self.status {
            status if status.is_success() => return None,
            Status::Denied => Code::Denied,
            Status::TimedOut => Code::TimedOut,
            Status::Cancelled => Code::Cancelled,
            _ => Code::Failed,
        };
        Some(Error::new(code, self.error.clone().unwrap_or_default()).maybe_hint(self.hint.clone()))
    }
}

/// Within the transaction that ends a tree. Each becomes a run of its own, `NAME.finally`, and they go one at
/// a time, calls before their callers. False when none is owed.
pub fn queue_owed(tx: &Transaction, cid: RunId) -> Result<bool> {
    let owed = tx.take_owed_cleanups(cid)?;
    // Its steps could send on what has become private.
    if owed.is_empty() || tx.is_barred(cid)? {
        return Ok(false);
    }
    let Some((origin, root)) = tx.origin::<Origin>(cid)?.zip(tx.run(cid)?) else {
        return Ok(false);
    };
    for ended in owed {
        let Some(ended) = tx.run(ended)? else {
            continue;
        };
        let (run_id, tool_name) = (RunId::generate(), name_for(&ended.tool_name));
        let origin = Origin {
            trigger: None,
            scheduled_for: None,
            retry_from: None,
            turn: None,
            stands_in: Default::default(),
            persistence: None,
            lock_holders: Vec::new(),
            cleans_up_after: Some(ended.run_id),
            ..origin.clone()
        };
        let run = Run {
            run_id,
            cid: run_id,
            display_name: tool_name.to_string(),
            tool_name,
            trigger_name: Run::MANUAL.into(),
            status: Status::Queued,
            queued_at: tx.now(),
            started_at: None,
            scheduled_for: None,
            parent_run_id: None,
            call: None,
            attempts: 0,
            retry_of: None,
            ..ended.clone()
        };
        let whole_scope = tx.whole_scope(ended.run_id)?;
        tx.add_run(
            &run,
            &Birth {
                origin: Some(json!(origin)),
                whole_scope,
                ..Birth::default()
            },
        )?;
        let (kind, name, key) = (
            JobKind::Detached,
            &name_for(&root.tool_name),
            &run_id.to_string(),
        );
        tx.enqueue(NewJob {
            kind,
            name,
            key,
            is_kept: true,
            width: Some(1),
            run_id,
            work: (),
        })?;
    }
    Ok(true)
}

fn name_for(tool: &Name) -> Name {
    tool.below("finally")
}
