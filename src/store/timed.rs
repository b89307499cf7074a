//! Runs that are on record, and join the queue at a set time.

use rusqlite::params;

use super::columns::SqlTime;
use super::{JobKind, NewJob, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId};
use crate::error::Result;
use crate::sql::Durability;

pub struct TimedRun {
    pub run_id: RunId,
    pub tool_name: Name,
    pub due_at: Timestamp,
}

impl Store {
    /// The timed runs that have not been cancelled, the soonest first.
    pub fn timed_runs(&self) -> Result<Vec<TimedRun>> {
        let sql = "SELECT run_id, tool_name, due_at FROM timed_runs CROSS JOIN runs USING (run_id)
                   WHERE status = 'queued' ORDER BY due_at, +seq";
        self.all(sql, [], |row| {
            let (run_id, tool_name, due_at) = row.try_into()?;
            Ok(TimedRun {
                run_id,
                tool_name,
                due_at,
            })
        })
    }

    /// Queues the runs whose time has come, for anyone to claim. It takes no write lock while there
    /// are none.
    pub fn queue_timed_runs(&self, now: Timestamp) -> Result<()> {
        let any = "SELECT 1 FROM timed_runs WHERE due_at <= ?";
        if !self.has_row(any, [SqlTime(now)])? {
            return Ok(());
        }
        self.write(Durability::Full, |tx| {
            for run in tx.timed_runs()?.iter().take_while(|run| run.due_at <= now) {
                tx.enqueue(NewJob {
                    kind: JobKind::Detached,
                    name: &run.tool_name,
                    key: &run.run_id.to_string(),
                    is_kept: false,
                    width: None,
                    run_id: run.run_id,
                    work: (),
                })?;
            }
            tx.execute("DELETE FROM timed_runs WHERE due_at <= ?", [SqlTime(now)])
        })
    }
}

impl Transaction<'_> {
    pub fn add_timed_run(&self, run_id: RunId, due_at: Timestamp) -> Result<()> {
        let values = params![run_id, SqlTime(due_at)];
        self.execute("INSERT INTO timed_runs VALUES (?, ?)", values)
    }
}
