//! What is going on across the whole workspace, for `status` and the metrics.

use serde::Serialize;

use super::locks::holder_ahead;
use super::runs::read_hint;
use super::{JobKind, Store};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId, Status, serialize_trigger};
use crate::error::Result;

/// A root that has not ended, without its input.
#[derive(Serialize)]
pub struct OpenRun {
    pub run_id: RunId,
    pub tool_name: Name,
    #[serde(serialize_with = "serialize_trigger")]
    pub trigger_name: Option<Name>,
    pub status: Status,
    /// When the run got this status.
    pub since: Timestamp,
    /// What a queued run waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// Jobs of one kind and name that have no run yet.
#[derive(Serialize)]
pub struct Queued {
    pub kind: JobKind,
    /// The name of the jobs' trigger, or else of their tool.
    pub name: Name,
    pub count: u32,
}

impl Store {
    /// The roots that have not ended, oldest first, and without those whose time has not come.
    pub fn open_runs(&self) -> Result<Vec<OpenRun>> {
        let sql = concat!(
            "SELECT run_id, tool_name, trigger_name, status, changed_at, iif(status = 'queued', hint, NULL), ",
            holder_ahead!(),
            " FROM runs INDEXED BY runs_by_status
              WHERE status <> 'completed' AND status IN ('queued', 'running', 'awaiting_approval')
                AND parent_run_id IS NULL AND run_id NOT IN (SELECT run_id FROM timed_runs) ORDER BY +seq"
        );
        self.all(sql, [], |row| {
            Ok(OpenRun {
                run_id: row.get(0)?,
                tool_name: row.get(1)?,
                trigger_name: row.get(2)?,
                status: row.get(3)?,
                since: row.get(4)?,
                hint: read_hint(row, 5, 6)?,
            })
        })
    }

    pub fn queued_jobs(&self) -> Result<Vec<Queued>> {
        let sql = "SELECT kind, name, count(*) FROM jobs WHERE owner IS NULL
                   AND kind NOT IN ('detached', 'resumed', 'cleanup')
                   AND (kind NOT IN ('slot', 'catch_up') OR name IN (SELECT name FROM triggers)) GROUP BY kind, name";
        self.all(sql, [], |row| {
            let (kind, name, count) = row.try_into()?;
            Ok(Queued { kind, name, count })
        })
    }
}
