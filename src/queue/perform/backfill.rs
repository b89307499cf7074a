//! Runs one day or one past slot of a backfill, unless another run has done it or is doing it.

use super::Performer;
use crate::domain::{Object, Run, RunId, Status};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::pipeline::{self, Grants, Request};
use crate::queue::days::{DayJob, DayOrSlot, SlotJob};
use crate::queue::fire::Firing;
use crate::queue::notice::Notice;
use crate::queue::stale;

/// The run that a day or a slot already has, so that it needs no new one.
enum ExistingRun {
    Completed,
    /// This run of it has not ended.
    Open(Box<Run>),
}

impl Performer<'_> {
    pub(super) fn do_day(&self, work: DayJob) -> Result<()> {
        let target = DayOrSlot::Day(work.day);
        if !work.is_forced
            && let Some(existing) = self.existing_run_of_day(&work)?
        {
            return self.skip(target, existing);
        }

        let mut request = Request {
            is_typed: true,
            run_id: self.job.run_id,
            ..Request::new(work.series.tool, Object::new(), work.origin)
        };
        let run = match Mask::of(self.session)?.unseal(&work.input) {
            Ok(input) => {
                request.input = input;
                request
                    .input
                    .insert(work.series.parameter, work.day.to_string().into());
                self.run(request)?
            }
            Err(error) => pipeline::refuse(
                self.session,
                request.without_input(),
                error.within("its input"),
                self.owner,
                self.frontend,
            )?,
        };
        self.tell(Notice::Backfilled(target, Some(&run)));
        Ok(())
    }

    /// Runs a past slot. That works for a disabled trigger too, as firing it by hand does.
    pub(super) fn make_up(&self, work: SlotJob) -> Result<()> {
        let SlotJob {
            slot,
            grants,
            is_forced,
        } = work;
        let store = &self.session.store;
        let name = &self.job.name;
        let target = DayOrSlot::Slot(slot);
        let Some(mut trigger) = store.trigger(name)?.map(|entry| entry.definition) else {
            self.finish()?;
            return Err(Error::failed("the trigger was removed"));
        };

        if !is_forced {
            if store.is_slot_done(name, slot)? {
                return self.skip(target, ExistingRun::Completed);
            }
            if let Some(open) = store.open_run_of_slot(name, slot)?
                && let Some(existing) = self.recheck_open_run(open, &grants)?
            {
                return self.skip(target, existing);
            }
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
        let firing = Firing::PastSlot {
            slot,
            yes: grants.yes,
            dates,
        };
        let run = self.fire(&trigger, firing)?;
        self.tell(Notice::Backfilled(target, Some(&run)));
        Ok(())
    }

    fn skip(&self, target: DayOrSlot, existing: ExistingRun) -> Result<()> {
        self.finish()?;
        let open = match &existing {
            ExistingRun::Completed => None,
            ExistingRun::Open(run) => Some(run.as_ref()),
        };
        self.tell(Notice::Backfilled(target, open));
        Ok(())
    }

    /// A completed day needs a run all the same if its cards are out of date.
    fn existing_run_of_day(&self, work: &DayJob) -> Result<Option<ExistingRun>> {
        let is_current = || -> Result<bool> {
            let outdated =
                stale::outdated_cards(self.session, &work.series.tool, work.day, work.day)?;
            Ok(outdated.is_empty())
        };
        let parked = {
            let mut backfills = self.context.backfills.lock();
            let progress = backfills.entry(work.series.key()).or_default();
            progress.refresh(self.session, &work.series)?;
            if progress.completed.contains(&work.day) && is_current()? {
                return Ok(Some(ExistingRun::Completed));
            }
            progress.parked.get(&work.day).copied()
        };
        let Some(parked) = parked else {
            return Ok(None);
        };
        match self.recheck_open_run(parked, &work.origin.grants)? {
            Some(ExistingRun::Completed) if !is_current()? => Ok(None),
            existing => Ok(existing),
        }
    }

    /// Looks again at a run that was seen open. A backfill that brings confirmations does the work of a parked run
    /// itself, so it cancels that run, unless it is part of another tool's.
    fn recheck_open_run(&self, open: RunId, grants: &Grants) -> Result<Option<ExistingRun>> {
        let Some(run) = self.session.store.run(open)? else {
            return Ok(None);
        };
        match run.status() {
            Status::Completed => Ok(Some(ExistingRun::Completed)),
            Status::AwaitingApproval if grants.yes || !grants.allow.is_empty() => {
                if run.parent_run_id.is_none() {
                    pipeline::cancel(self.session, &run, self.context.stop)?;
                }
                Ok(None)
            }
            status if status.is_final() => Ok(None),
            _ => Ok(Some(ExistingRun::Open(Box::new(run)))),
        }
    }
}
