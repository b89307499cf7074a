//! Does one claimed job. A job ends with its run, or is ended here when it gets no run.

mod backfill;
mod handler;
mod slot;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub use slot::why_missed;

use super::days::BackfillProgress;
use super::fire::{Firing, disabled_tool};
use super::notice::{Notice, Observer};
use crate::clock::Timestamp;
use crate::domain::{Object, Run, Trigger};
use crate::error::Result;
use crate::pipeline::{self, Frontend, JobOutcome, Request, Update};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Job, JobKind, Owner};
use crate::workspace::Session;

/// What a worker's jobs share.
pub struct JobContext<'a> {
    /// Cancels the runs.
    pub stop: &'a Stop,
    /// Whether `stop` means a shutdown, and not a person's choice to cancel these runs.
    pub is_unattended: bool,
    pub observer: Observer<'a>,
    /// What history says of each backfill, by `DailyRunSeries::key`.
    pub backfills: Mutex<HashMap<String, BackfillProgress>>,
}

/// One claimed job, with all that is needed to do it.
struct Performer<'a> {
    context: &'a JobContext<'a>,
    session: &'a Session,
    job: &'a Job,
    owner: Owner,
    frontend: Frontend<'a>,
}

impl JobContext<'_> {
    /// After an error the job is still claimed, and recovery sees to it once the claim is dropped.
    /// `is_idle` is kept true while its run only waits for a lock.
    pub fn perform(
        &self,
        session: &Session,
        job: &Job,
        owner: Owner,
        is_idle: &AtomicBool,
    ) -> Result<JobOutcome> {
        let listener = |update: Update| match update {
            Update::Changed(run) if run.parent_run_id.is_none() => {
                (self.observer)(Notice::Run(run))
            }
            Update::Changed(call) => (self.observer)(Notice::Call(call)),
            Update::Idle(now) => {
                is_idle.store(now, Ordering::Relaxed);
                session.store.bell().ring();
            }
            _ => {}
        };
        let frontend = Frontend {
            shutdown: self.is_unattended.then_some(self.stop),
            listener: &listener,
            ..Frontend::UNATTENDED
        };
        let performer = Performer {
            context: self,
            session,
            job,
            owner,
            frontend,
        };

        let store = &session.store;
        match job.kind {
            JobKind::Slot | JobKind::CatchUp => performer.fire_slot(store.work_of(job)?)?,
            JobKind::Event | JobKind::File => performer.handle(store.work_of(job)?)?,
            JobKind::Retry => performer.try_again(store.work_of(job)?)?,
            JobKind::PastSlot => performer.make_up(store.work_of(job)?)?,
            JobKind::Day => performer.do_day(store.work_of(job)?)?,
            JobKind::Detached | JobKind::Resumed | JobKind::Cleanup => {
                return pipeline::run_queued(session, job, owner, self.stop, frontend);
            }
        }
        Ok(JobOutcome::Done)
    }
}

impl Performer<'_> {
    fn tell(&self, notice: Notice) {
        (self.context.observer)(notice);
    }

    /// Ends the job without a run.
    fn finish(&self) -> Result<()> {
        let store = &self.session.store;
        store.write(Durability::Normal, |tx| tx.finish_job(self.job.run_id))
    }

    /// The job's trigger as it is now, or why it passes its turn without a failure.
    fn trigger(&self) -> Result<Result<Trigger, String>> {
        let entry = self.session.store.trigger(&self.job.name)?;
        let fits_job = |trigger: &Trigger| {
            !trigger.is_check_in() && trigger.is_for_events() != self.job.kind.is_slot()
        };
        let trigger = match entry.map(|entry| entry.definition) {
            Some(trigger) if trigger.enabled && fits_job(&trigger) => trigger,
            _ => return Ok(Err("the trigger was disabled or removed".into())),
        };
        match disabled_tool(self.session, &trigger) {
            Some(reason) => Ok(Err(reason)),
            None => Ok(Ok(trigger)),
        }
    }

    fn run(&self, request: Request) -> Result<Run> {
        pipeline::run_job(
            self.session,
            request,
            self.owner,
            self.context.stop,
            self.frontend,
        )
    }

    fn fire(&self, trigger: &Trigger, firing: Firing) -> Result<Run> {
        firing.run(
            self.session,
            trigger,
            self.job.run_id,
            self.owner,
            self.context.stop,
            self.frontend,
        )
    }

    /// The part of the trigger's input that names the day of `slot`.
    fn dates_of(&self, trigger: &Trigger, slot: Timestamp) -> Object {
        let zone = trigger.zone().unwrap_or(self.session.workspace.zone);
        let day = slot.with_timezone(&zone).date_naive();
        self.session.relative_dates(trigger).dates_on(day)
    }
}
