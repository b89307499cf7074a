//! Does one claimed job. It ends with its run, or here when there is to be none.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::days::{DayJob, Moment, Progress, SlotJob};
use super::fire::{Firing, disabled_tool};
use super::notice::{Handled, Handling, Notice, Observer};
use super::retry;
use super::stale;
use crate::clock::Timestamp;
use crate::domain::{CatchUp, Causes, Object, Overlap, Run, RunId, Status, Trigger};
use crate::error::{Code, Error, Result};
use crate::events::{Occasion, watch};
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::{self, Frontend, Grants, Request, Taken, Update};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Job, JobKind, Miss, Owner, Slot, SlotState, Transaction, UndoneDay};
use crate::workspace::{Session, delay_of};

/// What a worker's jobs share.
pub struct JobContext<'a> {
    /// Cancels the runs.
    pub stop: &'a Stop,
    /// Whether that is a shutdown, and not a person's choice about these runs.
    pub is_unattended: bool,
    pub observer: Observer<'a>,
    /// By the key of each series.
    pub backfills: Mutex<HashMap<String, Progress>>,
}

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
    ) -> Result<Taken> {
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
        Ok(Taken::Done)
    }
}

impl Performer<'_> {
    fn tell(&self, notice: Notice) {
        (self.context.observer)(notice);
    }

    /// Ends the job without a run, in one transaction with `work`.
    fn finish(&self, work: impl FnOnce(&Transaction) -> Result<()>) -> Result<()> {
        let store = &self.session.store;
        store.write(Durability::Normal, |tx| {
            tx.finish_job(self.job.run_id).and_then(|()| work(tx))
        })
    }

    /// The job's trigger as it is now, or why it passes its turn without a failure.
    fn trigger(&self) -> Result<Result<Trigger, String>> {
        let entry = self
            .session
            .store
            .trigger(&self.job.name)?
            .map(|entry| entry.definition);
        Ok(
            match entry.filter(|trigger| {
                trigger.enabled
                    && !trigger.is_check_in()
                    && trigger.is_for_events() != self.job.kind.is_slot()
            }) {
                Some(trigger) => disabled_tool(self.session, &trigger).map_or(Ok(trigger), Err),
                None => Err("the trigger was disabled or removed".into()),
            },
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

    fn fire_slot(&self, time: Timestamp) -> Result<()> {
        let store = &self.session.store;
        let Some(slot) = store.slot(&self.job.name, time)? else {
            return self.finish(|_| Ok(()));
        };
        if store.is_trigger_away(&self.job.name)? {
            return store.write(Durability::Normal, |tx| tx.release_job(self.job));
        }
        // A trigger whose tool is disabled still wants its work done.
        let mut still_owed = None;
        let (state, reason) = match self.trigger()? {
            Err(reason) => {
                let trigger = store.trigger(&self.job.name)?.map(|entry| entry.definition);
                still_owed = trigger.filter(|trigger| trigger.enabled && !trigger.is_for_events());
                (SlotState::Skipped, reason)
            }
            Ok(trigger) if self.is_too_late(&trigger, &slot) => {
                (SlotState::Missed, why_missed(CatchUp::None))
            }
            Ok(trigger) if store.is_slot_done(&trigger.name, time)? => {
                (SlotState::Skipped, "a backfill had made it up".into())
            }
            Ok(trigger) if store.open_run_of_slot(&trigger.name, time)?.is_some() => {
                (SlotState::Skipped, "a backfill was making it up".into())
            }
            Ok(trigger) => {
                let run = self.fire(&trigger, Firing::Slot(time))?;
                if let Err(error) = stale::redo(self.session, &trigger, &Firing::Slot(time), &run) {
                    self.tell(Notice::Fault(&error.within("redo_stale")));
                }
                let retention = self.session.workspace.settings.retention;
                let expired =
                    retention.map(|it| store.now() - it.max(limits::CLOCK_CORRECTION).delta());
                let Some(before) = expired.max(store.end_of_old_slots(&trigger.name)?) else {
                    return Ok(());
                };
                return store.write(Durability::Normal, |tx| {
                    tx.expire_slots(&trigger.name, before)
                });
            }
        };
        let slot = Slot {
            state,
            run_id: None,
            reason: Some(reason),
            ..slot
        };
        self.finish(|tx| {
            tx.update_slot(&slot)?;
            if tx.is_slot_done(&slot.trigger_name, time)? {
                return Ok(());
            }
            if let Some(trigger) = &still_owed {
                let day = UndoneDay {
                    dates: self.dates_of(trigger, time),
                    slot: time,
                    reason: slot.reason.clone().unwrap_or_default(),
                    failed_at: None,
                };
                tx.add_undone_day(&trigger.name, &day)?;
            }
            if state == SlotState::Missed || still_owed.is_some() {
                tx.note_miss(&slot.trigger_name, Miss::of(&slot))?;
            }
            Ok(())
        })?;
        self.tell(Notice::NotRun(&slot));
        Ok(())
    }

    fn dates_of(&self, trigger: &Trigger, slot: Timestamp) -> Object {
        let zone = trigger.zone().unwrap_or(self.session.workspace.zone);
        let day = slot.with_timezone(&zone).date_naive();
        self.session.dating(trigger).dates_on(day)
    }

    /// For a trigger that wants no late runs: the scheduler that planned the slot has died, and left it waiting.
    fn is_too_late(&self, trigger: &Trigger, slot: &Slot) -> bool {
        let store = &self.session.store;
        let lateness = store.now() - slot.scheduled_for - delay_of(trigger);
        trigger.timing().is_some_and(|timing| {
            timing.catch_up == Some(CatchUp::None)
                && timing.overlap != Overlap::Queue
                && lateness > limits::SLOT_LATENESS.delta()
                && !store.is_alive(slot.owner)
        })
    }

    fn handle(&self, occasion: Occasion) -> Result<()> {
        let Occasion {
            withheld: _,
            name,
            created_at,
            payload,
            headers,
            held_back,
            causes,
        } = occasion;
        let handling = match (self.limit_reached(&causes)?, self.trigger()?) {
            (Some(limit), _) => Handling::Cut(cut(&causes, &limit)),
            (None, Err(reason)) => Handling::Passed(reason),
            (None, Ok(trigger)) => {
                let mut payload = Mask::of(self.session)?.unseal::<Object>(&payload);
                if let (Ok(payload), Some(count)) = (&mut payload, held_back) {
                    payload.insert("held_back".into(), count.into());
                }
                let payload = payload
                    .as_ref()
                    .map_err(|error| error.clone().within(format!("the payload of {name}")));
                let path = payload
                    .as_ref()
                    .ok()
                    .and_then(|payload| payload.get("path")?.as_str());
                let firing = Firing::Event {
                    name: &name,
                    created_at,
                    payload,
                    headers: &headers,
                    causes,
                };
                let run = self.fire(&trigger, firing)?;
                if let Some(path) = path.filter(|_| self.job.kind == JobKind::File) {
                    self.session.store.write(Durability::Normal, |tx| {
                        watch::look_again(tx, &trigger.name, path)
                    })?;
                }
                Handling::Ran(Box::new(run))
            }
        };
        if !matches!(handling, Handling::Ran(_)) {
            self.finish(|_| Ok(()))?;
        }
        self.tell(Notice::Handled(&Handled {
            position: self.job.id,
            event: name,
            trigger: self.job.name.clone(),
            handling,
        }));
        Ok(())
    }

    fn try_again(&self, failed: RunId) -> Result<()> {
        let request = self
            .trigger()?
            .ok()
            .map(|trigger| retry::request(self.session, &trigger, failed));
        match request.transpose().map(Option::flatten) {
            Ok(Some(request)) => {
                let request = Request {
                    run_id: self.job.run_id,
                    ..request
                };
                pipeline::run_job(
                    self.session,
                    request,
                    self.owner,
                    self.context.stop,
                    self.frontend,
                )
                .map(drop)
            }
            Err(error) if error.code == Code::Storage => Err(error),
            none => self.finish(|_| Ok(())).and(none.map(drop)),
        }
    }

    fn limit_reached(&self, causes: &Causes) -> Result<Option<String>> {
        if causes.depth > limits::EVENT_DEPTH {
            return Ok(Some(format!("depth limit of {}", limits::EVENT_DEPTH)));
        }
        let repeats = causes.start_of_loop().map(|event| {
            self.session.store.write(Durability::Normal, |tx| {
                tx.tally(&format!("loop from {event}"))
            })
        });
        let is_over = repeats
            .transpose()?
            .is_some_and(|repeats| repeats > limits::EVENT_REPEATS as i64);
        Ok(is_over.then(|| format!("limit of {} repeated handlers", limits::EVENT_REPEATS)))
    }

    fn do_day(&self, work: DayJob) -> Result<()> {
        let (session, day) = (self.session, work.day);
        if !work.is_forced
            && let Some(standing) = self.earlier_run(&work)?
        {
            self.finish(|_| Ok(()))?;
            self.tell(Notice::Backfilled(Moment::Day(day), standing.as_ref()));
            return Ok(());
        }
        let DayJob {
            series,
            input,
            origin,
            ..
        } = work;
        let mut request = Request {
            is_typed: true,
            run_id: self.job.run_id,
            ..Request::new(series.tool, Object::new(), origin)
        };
        let run = match Mask::of(session)?.unseal(&input) {
            Ok(input) => {
                request.input = input;
                request
                    .input
                    .insert(series.parameter, day.to_string().into());
                pipeline::run_job(
                    session,
                    request,
                    self.owner,
                    self.context.stop,
                    self.frontend,
                )
            }
            Err(error) => pipeline::refuse(
                session,
                request.without_input(),
                error.within("its input"),
                self.owner,
                self.frontend,
            ),
        }?;
        self.tell(Notice::Backfilled(Moment::Day(day), Some(&run)));
        Ok(())
    }

    /// A trigger that is disabled can be made up, as it can be fired.
    fn make_up(
        &self,
        SlotJob {
            slot,
            grants,
            is_forced,
        }: SlotJob,
    ) -> Result<()> {
        let (store, name, moment) = (&self.session.store, &self.job.name, Moment::Slot(slot));
        let Some(mut trigger) = store.trigger(name)?.map(|entry| entry.definition) else {
            return self
                .finish(|_| Ok(()))
                .and(Err(Error::failed("the trigger was removed")));
        };
        let standing = match is_forced {
            true => None,
            false if store.is_slot_done(name, slot)? => Some(None),
            false => self.standing_run(store.open_run_of_slot(name, slot)?, &grants)?,
        };
        if let Some(standing) = standing {
            self.finish(|_| Ok(()))?;
            self.tell(Notice::Backfilled(moment, standing.as_ref()));
            return Ok(());
        }
        trigger.approve.extend(grants.allow);
        // The trigger's scope may have been edited since it left that day undone.
        let mut dates = self.dates_of(&trigger, slot);
        if let Some(undone) = store
            .undone_days(name)?
            .into_iter()
            .find(|day| day.slot == slot)
            && undone.dates.keys().eq(dates.keys())
        {
            dates = undone.dates;
        }
        let run = self.fire(
            &trigger,
            Firing::PastSlot {
                slot,
                yes: grants.yes,
                dates,
            },
        )?;
        self.tell(Notice::Backfilled(moment, Some(&run)));
        Ok(())
    }

    /// Whether the day needs no run, and then the open run that stands for it, unless it is completed.
    fn earlier_run(&self, work: &DayJob) -> Result<Option<Option<Run>>> {
        let is_current = || {
            stale::outdated_cards(self.session, &work.series.tool, work.day, work.day)
                .map(|stale| stale.is_empty())
        };
        let parked = {
            let mut backfills = self.context.backfills.lock();
            let progress = backfills.entry(work.series.key()).or_default();
            progress.refresh(self.session, &work.series)?;
            if progress.completed.contains(&work.day) && is_current()? {
                return Ok(Some(None));
            }
            progress.parked.get(&work.day).copied()
        };
        match self.standing_run(parked, &work.origin.grants)? {
            Some(None) if !is_current()? => Ok(None),
            standing => Ok(standing),
        }
    }

    /// A backfill that brings confirmations does the work of a parked run itself, so it cancels that run,
    /// unless it is part of another tool's.
    fn standing_run(&self, open: Option<RunId>, grants: &Grants) -> Result<Option<Option<Run>>> {
        let Some(run) = open
            .map(|id| self.session.store.run(id))
            .transpose()?
            .flatten()
        else {
            return Ok(None);
        };
        match run.status() {
            Status::Completed => Ok(Some(None)),
            Status::AwaitingApproval if grants.yes || !grants.allow.is_empty() => {
                if run.parent_run_id.is_none() {
                    pipeline::cancel(self.session, &run, self.context.stop)?;
                }
                Ok(None)
            }
            status => Ok((!status.is_final()).then_some(Some(run))),
        }
    }
}

pub fn why_missed(catch_up: CatchUp) -> String {
    match catch_up {
        CatchUp::All => {
            format!(
                "no scheduler was running, and only the last {} are caught up",
                limits::BACKLOG_SLOTS
            )
        }
        CatchUp::Within(_) => {
            format!("no scheduler reached it in time (catch_up: {catch_up})")
        }
        _ => format!("no scheduler was running (catch_up: {catch_up})"),
    }
}

fn cut(causes: &Causes, limit: &str) -> Error {
    let names: Vec<&str> = causes
        .links
        .iter()
        .map(|link| link.trigger.as_str())
        .collect();
    Error::failed(format!(
        "the chain of events reached its {limit}: {}",
        names.join(" -> ")
    ))
    .hint("triggers are feeding each other in a loop: narrow one with `event_filter`")
}
