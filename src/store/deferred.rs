//! Work that is not in the queue yet, because its time has not come: held events, retries and paused schedules.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, SqlTime, optional_json};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId};
use crate::error::Result;

/// A throttled trigger's quiet time about one subject.
pub struct Throttle<Work> {
    pub trigger: Name,
    pub subject: String,
    pub event: String,
    pub until: Timestamp,
    /// How many events the throttle has held back. `latest` is the last of them.
    pub held: u32,
    pub latest: Option<Work>,
}

/// Another try of a failed handler, which waits for its time.
#[derive(Serialize)]
pub struct PendingRetry {
    /// The run that failed.
    pub run_id: RunId,
    pub trigger_name: Name,
    pub tool_name: Name,
    pub due_at: Timestamp,
}

/// A pause of all schedules.
#[derive(Debug, Clone, Serialize)]
pub struct Pause {
    pub since: Timestamp,
    /// `None` for a pause that lasts until someone ends it.
    pub until: Option<Timestamp>,
    pub reason: Option<String>,
}

const THROTTLES: &str = "SELECT trigger_name, subject, event, until, held, latest FROM throttles";

fn throttle<Work: DeserializeOwned>(row: &rusqlite::Row) -> rusqlite::Result<Throttle<Work>> {
    Ok(Throttle {
        trigger: row.get(0)?,
        subject: row.get(1)?,
        event: row.get(2)?,
        until: row.get(3)?,
        held: row.get(4)?,
        latest: optional_json(row, 5)?,
    })
}

impl Store {
    pub fn throttle<Work: DeserializeOwned>(
        &self,
        trigger: &Name,
        subject: &str,
    ) -> Result<Option<Throttle<Work>>> {
        self.first(
            &format!("{THROTTLES} WHERE trigger_name = ? AND subject = ?"),
            params![trigger, subject],
            throttle,
        )
    }

    pub fn ended_throttles<Work: DeserializeOwned>(
        &self,
        now: Timestamp,
    ) -> Result<Vec<Throttle<Work>>> {
        self.all(
            &format!("{THROTTLES} WHERE until <= ? ORDER BY until"),
            [SqlTime(now)],
            throttle,
        )
    }

    /// The pending retries, oldest run first. With `due_by`, only those that are due by then.
    pub fn retries(&self, due_by: Option<Timestamp>) -> Result<Vec<PendingRetry>> {
        let sql = "SELECT run_id, trigger_name, tool_name, due_at FROM retries CROSS JOIN runs USING (run_id)
                   WHERE ?1 IS NULL OR due_at <= ?1 ORDER BY +seq";
        self.all(sql, [due_by.map(SqlTime)], |row| {
            let (run_id, trigger_name, tool_name, due_at) = row.try_into()?;
            Ok(PendingRetry {
                run_id,
                trigger_name,
                tool_name,
                due_at,
            })
        })
    }

    /// The latest pause, though it may have ended.
    pub fn last_pause(&self) -> Result<Option<Pause>> {
        self.first("SELECT since, until, reason FROM pause", [], |row| {
            let (since, until, reason) = row.try_into()?;
            Ok(Pause {
                since,
                until,
                reason,
            })
        })
    }

    pub fn pause_at(&self, now: Timestamp) -> Result<Option<Pause>> {
        Ok(self
            .last_pause()?
            .filter(|pause| pause.until.is_none_or(|until| now < until)))
    }
}

impl Transaction<'_> {
    pub fn put_throttle(&self, throttle: &Throttle<impl Serialize>) -> Result<()> {
        let Throttle {
            trigger,
            subject,
            event,
            until,
            held,
            latest,
        } = throttle;
        let values = params![
            trigger,
            subject,
            event,
            SqlTime(*until),
            held,
            latest.as_ref().map(Json)
        ];
        self.execute("REPLACE INTO throttles VALUES (?, ?, ?, ?, ?, ?)", values)
    }

    pub fn remove_throttle(&self, trigger: &Name, subject: &str) -> Result<()> {
        self.execute(
            "DELETE FROM throttles WHERE trigger_name = ? AND subject = ?",
            params![trigger, subject],
        )
    }

    /// Drops the held events about a subject, when they are no longer true. They stay counted.
    pub fn drop_held(&self, event: &str, subject: &str) -> Result<()> {
        self.execute(
            "UPDATE throttles SET latest = NULL WHERE event = ? AND subject = ?",
            [event, subject],
        )
    }

    pub fn add_retry(&self, run_id: RunId, due_at: Timestamp) -> Result<()> {
        self.execute(
            "REPLACE INTO retries VALUES (?, ?)",
            params![run_id, SqlTime(due_at)],
        )
    }

    pub fn remove_retry(&self, run_id: RunId) -> Result<()> {
        self.execute("DELETE FROM retries WHERE run_id = ?", [run_id])
    }

    pub fn put_pause(&self, pause: &Pause) -> Result<()> {
        let Pause {
            since,
            until,
            reason,
        } = pause;
        let sql = "REPLACE INTO pause (rowid, since, until, reason) VALUES (1, ?, ?, ?)";
        self.execute(sql, params![SqlTime(*since), until.map(SqlTime), reason])
    }
}
