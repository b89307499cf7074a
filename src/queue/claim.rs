//! Chooses the next job: the oldest whose lane has room, among the kinds for which the worker has a place.

use crate::domain::{Cause, Name, Overlap, Word};
use crate::error::Result;
use crate::sql::Durability;
use crate::store::{Job, JobKind, Owner, OwnerClaim, Store};
use crate::{limits, process};

/// Which jobs a worker takes, besides those that its own process keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkerRole {
    /// Takes the clean-ups that nobody keeps. Its handlers run one at a time, in their order.
    Command,
    /// Takes no other jobs.
    OwnJobsOnly,
    /// Takes the events, clean-ups and detached runs that nobody keeps.
    Server,
    /// Takes every job that nobody keeps.
    Scheduler,
}

/// Kinds of job that share places. No group can take another's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum JobGroup {
    Slots,
    Handlers,
    Days,
    Detached,
    Resumed,
    Cleanups,
}

/// What a worker may take, and what it is running now.
pub struct Capacity<'a> {
    pub role: WorkerRole,
    pub max_parallel: usize,
    /// The worker's jobs that take a place. One that only waits for a lock does not.
    pub running: &'a [Job],
    /// Whether the worker takes the clean-ups that nobody keeps.
    pub takes_cleanups: bool,
    /// The lanes of the clean-ups that the worker has found it cannot run.
    pub declined: &'a [Name],
}

/// Claims the next job. Its cost grows with the number of running jobs, not with the backlog.
pub fn next(store: &Store, capacity: &Capacity) -> Result<Option<(Job, OwnerClaim)>> {
    // An idle worker takes no write lock.
    if choose(store, capacity)?.is_none() {
        return Ok(None);
    }
    let claim = store.new_claim()?;
    let job = store.write(Durability::Normal, |tx| {
        let job = choose(tx, capacity)?;
        if let Some(job) = &job {
            tx.claim_job(job, claim.owner)?;
        }
        Ok(job)
    })?;
    Ok(job.map(|job| (job, claim)))
}

fn choose(store: &Store, capacity: &Capacity) -> Result<Option<Job>> {
    let claimed = store.claimed_jobs()?;
    let keeper = store.keeper()?;
    let mut oldest: Option<Job> = None;
    for &kind in JobKind::ALL {
        let group = JobGroup::of(kind);
        let own: Vec<&Job> = capacity
            .running
            .iter()
            .filter(|job| JobGroup::of(job.kind) == group)
            .collect();
        let places = capacity.places(group);
        if own.len() >= places {
            continue;
        }

        // The last quarter is for triggers that have nothing running, so that hung ones cannot take every place.
        let is_reserved = matches!(group, JobGroup::Slots | JobGroup::Handlers)
            && own.len() >= places - places.div_ceil(4);
        let may_start = |job: &Job| {
            let is_ours =
                job.keeper == keeper || (job.keeper == Owner::NOBODY && capacity.takes_any(kind));
            let has_place = !(is_reserved && own.iter().any(|running| running.name == job.name));
            let is_declined = kind == JobKind::Cleanup && capacity.declined.contains(&job.name);
            Ok(is_ours && has_place && !is_declined && lane_has_room(store, job, &claimed)?)
        };
        if let Some(first) = store.first_in_line(kind, may_start)?
            && oldest.as_ref().is_none_or(|oldest| first.id < oldest.id)
        {
            oldest = Some(first);
        }
    }
    Ok(oldest)
}

fn lane_has_room(store: &Store, job: &Job, claimed: &[Job]) -> Result<bool> {
    let beside = claimed
        .iter()
        .filter(|other| other.name == job.name && other.keeper == job.keeper);
    let of_its_kind = beside
        .clone()
        .filter(|other| other.kind == job.kind)
        .count();
    if !job.kind.is_slot() {
        return Ok(job.width.is_none_or(|width| of_its_kind < width as usize));
    }

    if store.pause_at(store.now())?.is_some() || store.is_trigger_away(&job.name)? {
        return Ok(false);
    }
    if !beside.clone().any(|other| other.kind.is_slot()) {
        return Ok(true);
    }

    let cause = store
        .trigger(&job.name)?
        .map(|entry| entry.definition.cause);
    match cause {
        // Catch-up runs go one at a time even with `overlap: allow`, since a day may build on the one before.
        Some(Cause::Schedule(timing)) if timing.overlap == Overlap::Allow => {
            Ok(job.kind == JobKind::Slot || of_its_kind == 0)
        }
        _ => Ok(false),
    }
}

impl JobGroup {
    fn of(kind: JobKind) -> Self {
        match kind {
            JobKind::Slot | JobKind::CatchUp => Self::Slots,
            JobKind::Event | JobKind::File | JobKind::Retry => Self::Handlers,
            JobKind::Day | JobKind::PastSlot => Self::Days,
            JobKind::Detached => Self::Detached,
            JobKind::Resumed => Self::Resumed,
            JobKind::Cleanup => Self::Cleanups,
        }
    }
}

impl Capacity<'_> {
    fn places(&self, group: JobGroup) -> usize {
        match group {
            JobGroup::Slots => self.max_parallel,
            JobGroup::Handlers if self.role == WorkerRole::Command => 1,
            JobGroup::Handlers => process::commands_at_once(limits::PARALLEL_HANDLERS),
            JobGroup::Days => usize::MAX,
            JobGroup::Detached | JobGroup::Resumed | JobGroup::Cleanups => {
                process::commands_at_once(limits::SERVED_RUNS as usize)
            }
        }
    }

    /// Whether the worker takes jobs of this kind that nobody keeps.
    fn takes_any(&self, kind: JobKind) -> bool {
        if kind == JobKind::Cleanup {
            return self.takes_cleanups;
        }
        match self.role {
            WorkerRole::Command | WorkerRole::OwnJobsOnly => false,
            WorkerRole::Server => {
                matches!(
                    kind,
                    JobKind::Event | JobKind::Retry | JobKind::Detached | JobKind::Resumed
                )
            }
            WorkerRole::Scheduler => true,
        }
    }
}
