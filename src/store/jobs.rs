//! The queue. A job waits, is claimed, and is removed as its run stops; a slot's row in the ledger follows.
//!
//! A lane is the jobs of one kind, name and keeper. Its oldest waiting job is marked, so that choosing the
//! next job looks at one row for each lane, however long the lanes are.

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, json, text_columns};
use super::{Owner, Slot, SlotState, Store, Transaction};
use crate::clock;
use crate::domain::{Name, Run, RunId, words};
use crate::error::{Error, Result};

words! {
    pub enum JobKind {
        Slot = "slot",
        /// A slot that was reached late.
        CatchUp = "catch_up",
        /// An event for one trigger.
        Event = "event",
        /// An event from a watch on files.
        File = "file",
        /// Another try of a handler that failed.
        Retry = "retry",
        /// One day of a backfill.
        Day = "day",
        /// One slot of a backfill that follows a trigger.
        PastSlot = "past_slot",
        /// A recorded run that nobody waits for.
        Detached = "detached",
        /// A parked run that can go on. It may hold a lock, so it never queues behind new runs.
        Resumed = "resumed",
        /// The `finally` of a run that ended without it.
        Cleanup = "cleanup",
    }
}
text_columns!(JobKind);

pub struct NewJob<'a, Work> {
    pub kind: JobKind,
    /// The name of the job's trigger, or else of its tool.
    pub name: &'a Name,
    /// While a job of this kind and name has this key, adding another does nothing.
    pub key: &'a str,
    /// Whether only this store's keeper may claim the job, for as long as the keeper lives.
    pub is_kept: bool,
    /// How many jobs of its lane may run at once, unless a trigger's `overlap` says.
    pub width: Option<u32>,
    pub run_id: RunId,
    pub work: Work,
}

/// A job without its work, which may be large.
#[derive(Debug, Clone)]
pub struct Job {
    pub id: i64,
    pub kind: JobKind,
    pub name: Name,
    pub keeper: Owner,
    pub key: String,
    pub width: Option<u32>,
    pub run_id: RunId,
    pub owner: Option<Owner>,
}

const COLUMNS: &str = "id, kind, name, keeper, key, width, run_id, owner";

fn job(row: &Row) -> rusqlite::Result<Job> {
    let (id, kind, name, keeper, key, width, run_id, owner) = row.try_into()?;
    Ok(Job {
        id,
        kind,
        name,
        keeper,
        key,
        width,
        run_id,
        owner,
    })
}

impl JobKind {
    pub fn is_slot(self) -> bool {
        matches!(self, Self::Slot | Self::CatchUp)
    }

    /// Whether the job's run is on record before the job is claimed.
    pub fn has_run_from_the_start(self) -> bool {
        matches!(self, Self::Detached | Self::Resumed | Self::Cleanup)
    }
}

impl Store {
    pub fn job_with_key(&self, kind: JobKind, name: &Name, key: &str) -> Result<Option<Job>> {
        let sql = format!("SELECT {COLUMNS} FROM jobs WHERE (kind, name, key) = (?, ?, ?)");
        self.first(&sql, params![kind, name, key], job)
    }

    pub fn work_of<T: DeserializeOwned>(&self, job: &Job) -> Result<T> {
        let work = self.first("SELECT work FROM jobs WHERE id = ?", [job.id], |row| {
            json(row, 0)
        })?;
        work.ok_or_else(|| Error::storage("a claimed job is gone from the queue"))
    }

    /// How many jobs wait or run.
    pub fn backlog(&self, kind: JobKind, name: &Name) -> Result<usize> {
        let sql = "SELECT count(*) FROM jobs WHERE kind = ? AND name = ?";
        Ok(self
            .first(sql, params![kind, name], |row| row.get::<_, u32>(0))?
            .unwrap_or(0) as usize)
    }

    /// The jobs that any process has claimed.
    pub fn claimed_jobs(&self) -> Result<Vec<Job>> {
        self.all(
            &format!("SELECT {COLUMNS} FROM jobs INDEXED BY jobs_claimed WHERE owner IS NOT NULL"),
            [],
            job,
        )
    }

    /// The oldest job of a kind that is first in its lane and `may_start`.
    pub fn first_in_line(
        &self,
        kind: JobKind,
        may_start: impl FnMut(&Job) -> Result<bool>,
    ) -> Result<Option<Job>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM jobs INDEXED BY jobs_first WHERE is_first AND kind = ? ORDER BY id"
        );
        self.find(&sql, [kind], job, may_start)
    }

    /// Whether any job has this run. It reads the whole queue.
    pub fn has_job_for(&self, run_id: &str) -> Result<bool> {
        self.has_row("SELECT 1 FROM jobs WHERE run_id = ?", [run_id])
    }
}

impl Transaction<'_> {
    /// Adds a job. Returns false if its key is taken.
    pub fn enqueue(&self, new: NewJob<impl Serialize>) -> Result<bool> {
        let keeper = if new.is_kept && self.keeps_jobs {
            self.keeper()?
        } else {
            Owner::NOBODY
        };
        let added = self.count_changes(
            "INSERT OR IGNORE INTO jobs (kind, name, keeper, key, width, run_id, work, is_first)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7,
                     NOT EXISTS (SELECT 1 FROM jobs WHERE (kind, name, keeper) = (?1, ?2, ?3) AND owner IS NULL))",
            params![new.kind, new.name, keeper, new.key, new.width, new.run_id, Json(new.work)],
        )?;
        self.bell().ring();
        Ok(added == 1)
    }

    /// Queues the job for a slot of the ledger, and returns it.
    pub fn enqueue_slot(&self, slot: &Slot) -> Result<Option<Job>> {
        let kind = if slot.is_catch_up {
            JobKind::CatchUp
        } else {
            JobKind::Slot
        };
        let name = &slot.trigger_name;
        let key = &clock::format_timestamp(slot.scheduled_for);
        let run_id = slot.run_id.unwrap_or_else(RunId::generate);
        let work = slot.scheduled_for;
        self.enqueue(NewJob {
            kind,
            name,
            key,
            is_kept: false,
            width: None,
            run_id,
            work,
        })?;
        self.job_with_key(kind, name, key)
    }

    pub fn claim_job(&self, job: &Job, owner: Owner) -> Result<()> {
        self.execute(
            "UPDATE jobs SET owner = ?, is_first = 0 WHERE id = ?",
            params![owner, job.id],
        )?;
        self.mark_first(job)?;
        self.move_slot(job, SlotState::Running, Some(job.run_id))
    }

    /// Puts a claimed job back in its place.
    pub fn release_job(&self, job: &Job) -> Result<()> {
        // The job is marked directly, and not by `mark_first`: its keeper's death may have moved it
        // to another lane since it was read.
        self.execute(
            "UPDATE jobs SET owner = NULL, is_first = 1 WHERE id = ?",
            [job.id],
        )?;
        self.move_slot(job, SlotState::Waiting, None)
    }

    /// Removes the claimed job that has this run, if there is one.
    pub fn finish_job(&self, run_id: RunId) -> Result<()> {
        let sql =
            format!("DELETE FROM jobs WHERE run_id = ? AND owner IS NOT NULL RETURNING {COLUMNS}");
        for job in self.all(&sql, [run_id], job)? {
            self.move_slot(&job, SlotState::Ran, Some(run_id))?;
        }
        Ok(())
    }

    /// Removes the waiting jobs of a kind that this store's keeper has.
    pub fn withdraw_jobs(&self, kind: JobKind, name: &Name) -> Result<()> {
        let sql = "DELETE FROM jobs WHERE (kind, name, keeper) = (?, ?, ?) AND owner IS NULL";
        self.execute(sql, params![kind, name, self.keeper()?])
    }

    /// Removes a waiting job that has no keeper, for a caller that will queue it anew.
    pub fn withdraw_job(&self, job: &Job) -> Result<()> {
        self.execute("DELETE FROM jobs WHERE id = ?", [job.id])?;
        self.mark_first(job)
    }

    /// Takes over a detached run's job from its keeper, into a lane of this store's own.
    pub fn keep_detached(&self, run: &Run) -> Result<()> {
        let job = self.job_with_key(JobKind::Detached, &run.tool_name, &run.run_id.to_string())?;
        let Some(job) = job.filter(|job| job.owner.is_none()) else {
            return Ok(());
        };
        self.execute(
            "UPDATE jobs SET keeper = ?, is_first = 1 WHERE id = ?",
            params![self.keeper()?, job.id],
        )?;
        self.mark_first(&job)
    }

    /// Lets anyone claim the jobs of a lane.
    pub fn free_lane(&self, lane: &Job) -> Result<()> {
        let sql = "UPDATE jobs SET keeper = ? WHERE (kind, name, keeper) = (?, ?, ?)";
        self.execute(
            sql,
            params![Owner::NOBODY, lane.kind, lane.name, lane.keeper],
        )
    }

    /// Lets anyone claim what a dead keeper had.
    pub fn free_jobs(&self, keeper: Owner) -> Result<()> {
        self.execute(
            "UPDATE jobs SET keeper = ? WHERE keeper = ?",
            [Owner::NOBODY, keeper],
        )
    }

    /// Marks the oldest waiting job of a lane. A released job, or two lanes that have become one,
    /// may leave a second mark, which does no harm.
    fn mark_first(&self, lane: &Job) -> Result<()> {
        let sql = "UPDATE jobs SET is_first = 1 WHERE id =
                       (SELECT min(id) FROM jobs WHERE (kind, name, keeper) = (?, ?, ?) AND owner IS NULL)";
        self.execute(sql, params![lane.kind, lane.name, lane.keeper])
    }

    /// Updates the ledger's row, if the job is for a slot.
    fn move_slot(&self, job: &Job, state: SlotState, run_id: Option<RunId>) -> Result<()> {
        if job.kind.is_slot() {
            let sql = "UPDATE slots SET state = ?, run_id = ? WHERE trigger_name = ? AND scheduled_for = ?";
            self.execute(sql, params![state, run_id, job.name, job.key])?;
        }
        Ok(())
    }
}
