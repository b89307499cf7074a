//! Named locks: who holds each, who waits for it, and which runs wait for which.
//!
//! The calls of a holder do not wait for it, but they do for each other. So a lock has one line of waiters for
//! everybody else, and one under each holder.

use std::collections::HashSet;
use std::fmt::{self, Display};

use rusqlite::{Row, params};
use serde::Deserialize;

use super::columns::text_columns;
use super::{Owner, Store, Transaction};
use crate::domain::{Name, Run, RunId, Status, words};
use crate::error::Result;

words! {
    pub enum LockState {
        Held = "held",
        Waiting = "waiting",
        /// A parked waiter keeps its place in line, but is passed over until it checks the lock
        /// again.
        Parked = "parked",
    }
}
text_columns!(LockState);

/// A run that holds a lock or waits for it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Contender {
    pub lock: String,
    pub run_id: RunId,
    pub cid: RunId,
    pub tool_name: Name,
    pub status: Status,
}

const CONTENDERS: &str =
    "SELECT name, run_id, locks.cid, tool_name, status FROM locks CROSS JOIN runs USING (run_id)";

/// SQL for a row of `runs` that waits for a lock: the holder, as a `Contender` in JSON. It is
/// looked up when the run is read, so that a hand-over need not rewrite every waiter.
macro_rules! holder_ahead {
    () => {
        "iif(status = 'queued', (
            SELECT json_array(held.name, held.run_id, held.cid, holder.tool_name, holder.status)
            FROM locks own CROSS JOIN locks held ON (held.name, held.state, held.under) = (own.name, 'held', own.under)
            CROSS JOIN runs holder ON holder.run_id = held.run_id
            WHERE own.run_id = runs.run_id AND own.state = 'waiting'), NULL)"
    };
}
pub(super) use holder_ahead;

fn contender(row: &Row) -> rusqlite::Result<Contender> {
    let (lock, run_id, cid, tool_name, status) = row.try_into()?;
    Ok(Contender {
        lock,
        run_id,
        cid,
        tool_name,
        status,
    })
}

impl Contender {
    /// The hint of a run that waits for this holder.
    pub fn waiters_hint(&self) -> String {
        format!("waiting: {self}")
    }
}

impl Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            lock, tool_name, ..
        } = self;
        let id = self.run_id.short();
        write!(f, "lock `{lock}` is held by {tool_name} (run {id})")?;
        if self.status == Status::AwaitingApproval {
            f.write_str(", which awaits approval")?;
        }
        Ok(())
    }
}

impl Store {
    /// A lock's holders, outermost first. There are several when a holder's call has taken the lock
    /// under it.
    pub fn holders_of(&self, lock: &str) -> Result<Vec<Contender>> {
        let sql = format!("{CONTENDERS} WHERE name = ? AND state = 'held' ORDER BY id");
        self.all(&sql, [lock], contender)
    }

    /// The runs that wait for a lock, in all of its lines, and whether or not they are parked.
    pub fn waiters_for(&self, lock: &str) -> Result<Vec<RunId>> {
        let sql = "SELECT run_id FROM locks WHERE name = ? AND state <> 'held'";
        self.all(sql, [lock], |row| row.get(0))
    }

    pub fn lock_held_by(&self, run_id: RunId) -> Result<Option<String>> {
        let sql = "SELECT name FROM locks WHERE run_id = ? AND state = 'held'";
        self.first(sql, [run_id], |row| row.get(0))
    }

    /// The waiter just before this one in its line.
    pub fn waiter_ahead_of(&self, run_id: RunId) -> Result<Option<Contender>> {
        let sql = format!(
            "{CONTENDERS} WHERE id = (
                 SELECT max(other.id) FROM locks other, (SELECT * FROM locks WHERE run_id = ?) own
                 WHERE (other.name, other.state, other.under) = (own.name, 'waiting', own.under) AND other.id < own.id)"
        );
        self.first(&sql, [run_id], contender)
    }

    /// The run itself, and all that cannot end before it does: its callers, those that share it as a dependency, and
    /// the command that started its `tools`, each with theirs.
    pub fn runs_waiting_for(&self, run_id: RunId) -> Result<HashSet<RunId>> {
        let sql = "WITH RECURSIVE above (run_id) AS (
                       SELECT ?
                       UNION SELECT parent_run_id FROM above CROSS JOIN runs USING (run_id)
                             WHERE parent_run_id IS NOT NULL AND completed_at IS NULL
                       UNION SELECT waiter FROM above CROSS JOIN waits USING (run_id))
                   SELECT run_id FROM above";
        let above = self.all(sql, [run_id], |row| row.get(0))?;
        Ok(above.into_iter().collect())
    }

    /// The owner that is driving a tree now.
    pub fn driver_of(&self, cid: RunId) -> Result<Option<Owner>> {
        let sql = "SELECT owner FROM runs WHERE run_id = ? AND status IN ('queued', 'running')";
        Ok(self.first(sql, [cid], |row| row.get(0))?.flatten())
    }

    /// Wakes the first in line for each lock that the tree holds, since those waiters watch the
    /// tree's owner.
    pub fn wake_waiters_behind(&self, cid: RunId) -> Result<()> {
        let sql = "SELECT name FROM locks WHERE cid = ? AND state = 'held'";
        for lock in self.all(sql, [cid], |row| row.get::<_, String>(0))? {
            self.wake_first_in_each_line(&lock)?;
        }
        Ok(())
    }

    /// Wakes the runs of a tree that wait for this lock.
    pub fn wake_waiters_in(&self, cid: RunId, lock: &str) -> Result<()> {
        let sql = "SELECT run_id FROM locks WHERE cid = ? AND state = 'waiting' AND +name = ?";
        for waiter in self.all(sql, params![cid, lock], |row| row.get(0))? {
            self.wake(waiter)?;
        }
        Ok(())
    }

    fn wake_first_in_each_line(&self, lock: &str) -> Result<()> {
        let sql =
            "SELECT run_id, under FROM locks WHERE name = ? AND state = 'waiting' AND under > ?
                   ORDER BY under, id LIMIT 1";
        let mut line = String::new();
        while let Some((waiter, under)) =
            self.first(sql, params![lock, line], |row| row.try_into())?
        {
            self.wake(waiter)?;
            line = under;
        }
        Ok(())
    }

    /// Wakes the next waiter in a run's line. A waiter watches the one ahead of it, so it must
    /// check again when that one leaves.
    fn wake_waiter_behind(&self, run_id: RunId) -> Result<()> {
        let sql = "SELECT other.run_id FROM locks own CROSS JOIN locks other
                   ON (other.name, other.state, other.under) = (own.name, 'waiting', own.under) AND other.id > own.id
                   WHERE own.run_id = ? ORDER BY other.id LIMIT 1";
        match self.first(sql, [run_id], |row| row.get(0))? {
            Some(next) => self.wake(next),
            None => Ok(()),
        }
    }
}

impl Transaction<'_> {
    /// Puts a run in a lock's line. A run that is in line already keeps its number, also when it
    /// moves under another holder.
    pub fn join_line(&self, run: &Run, lock: &str, under: Option<RunId>) -> Result<()> {
        let under = under.map_or("nobody".to_owned(), |holder| holder.to_string());
        let sql = "SELECT (name, under) <> (?, ?) FROM locks WHERE run_id = ?";
        let is_moving = self.first(sql, params![lock, under, run.run_id], |row| row.get(0))?;
        if is_moving == Some(true) {
            self.wake_waiter_behind(run.run_id)?;
        }
        self.execute(
            "INSERT INTO locks VALUES (NULL, ?1, ?2, ?3, ?4, 'waiting')
             ON CONFLICT (run_id) DO UPDATE SET name = ?3, under = ?4, state = 'waiting'",
            params![run.run_id, run.cid, lock, under],
        )
    }

    pub fn set_lock_state(&self, run_id: RunId, state: LockState) -> Result<()> {
        if state == LockState::Parked {
            self.wake_waiter_behind(run_id)?;
        }
        let sql = "UPDATE locks SET state = ? WHERE run_id = ?";
        self.execute(sql, params![state, run_id])
    }

    /// Gives up the run's lock or its place in line, and wakes whoever is next.
    pub fn leave_lock(&self, run_id: RunId) -> Result<()> {
        let sql = "SELECT name, state FROM locks WHERE run_id = ?";
        let row: Option<(String, LockState)> = self.first(sql, [run_id], |row| row.try_into())?;
        match row {
            None => return Ok(()),
            Some((lock, LockState::Held)) => self.wake_first_in_each_line(&lock)?,
            Some(_) => self.wake_waiter_behind(run_id)?,
        }
        self.execute("DELETE FROM locks WHERE run_id = ?", [run_id])
    }

    /// Records that `waiter` waits for a run that is not one of its calls. That run may now be
    /// under a lock's holder, or part of a cycle, so the waiters at and below it are woken to check
    /// again.
    pub fn add_wait(&self, waiter: RunId, run_id: RunId) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO waits VALUES (?, ?)";
        if self.count_changes(sql, [run_id, waiter])? == 0 {
            return Ok(());
        }
        let sql = "WITH RECURSIVE below (run_id) AS (
                       SELECT ?
                       UNION SELECT call.run_id FROM below CROSS JOIN runs caller USING (run_id)
                             CROSS JOIN runs call ON call.cid = caller.cid AND call.parent_run_id = caller.run_id
                             WHERE call.completed_at IS NULL
                       UNION SELECT waits.run_id FROM below CROSS JOIN waits ON waiter = below.run_id)
                   SELECT run_id FROM below CROSS JOIN locks USING (run_id) WHERE state <> 'held'";
        for below in self.all(sql, [run_id], |row| row.get(0))? {
            self.wake(below)?;
        }
        Ok(())
    }

    pub fn remove_waits_for(&self, run_id: RunId) -> Result<()> {
        self.execute("DELETE FROM waits WHERE run_id = ?", [run_id])
    }
}
