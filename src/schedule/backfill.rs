//! Queues a job for each day of a range, and works through them.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::NaiveDate;
use parking_lot::Mutex;

use crate::domain::{Run, RunId};
use crate::error::{Error, Result};
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::{self, Request};
use crate::queue::days::{DayJob, Progress, Series, date_parameter};
use crate::queue::stale::outdated_cards;
use crate::queue::{Duty, Notice, Observer, Shutdown, Worker};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{JobKind, NewJob, Owner};
use crate::workspace::{Catalog, Session};

/// How often the days that another backfill has are looked at.
const OTHERS_POLL: Duration = Duration::from_millis(250);

pub struct Backfill {
    /// Everything but the date.
    request: Request,
    pub series: Series,
    is_forced: bool,
    /// Oldest first.
    pub days: Vec<NaiveDate>,
    /// The days of the range that are left out.
    pub completed_before: usize,
}

/// Each day that has had its turn, with its run; with none if another completed it meanwhile.
pub type Days = BTreeMap<NaiveDate, Option<Run>>;

impl Backfill {
    /// Checks the tool and its input once, so that a mistake is one error and not a failed run for each day.
    pub fn plan(
        session: &Session,
        mut request: Request,
        from: NaiveDate,
        to: NaiveDate,
        is_forced: bool,
    ) -> Result<Self> {
        let catalog = Catalog::load_typed(session, &request.tool, request.origin.when_broken)?;
        let tool = catalog.root.clone();
        request.tool.clone_from(&tool.name);
        if !tool.enabled {
            return Err(Error::denied(format!("{} is disabled", tool.name))
                .hint(format!("`tools enable {}` turns it on", tool.name)));
        }
        let parameter = date_parameter(&tool).ok_or_else(|| {
            Error::usage(format!("{} has no date parameter to backfill", tool.name))
                .hint("give it `scope_keys: [date]`")
        })?;
        if request.input.contains_key(&parameter) {
            return Err(Error::usage(format!("`{parameter}` is set by --from and --to")));
        }
        if from > to {
            return Err(Error::usage(format!("--from {from} is after --to {to}"))
                .hint("swap them: days run oldest first"));
        }
        let mut days: Vec<NaiveDate> =
            from.iter_days().take_while(|day| *day <= to).take(limits::BACKFILL_DAYS + 1).collect();
        if days.len() > limits::BACKFILL_DAYS {
            return Err(Error::usage(format!(
                "{from} to {to} is more than the limit of {} days",
                limits::BACKFILL_DAYS
            )));
        }
        let mut first = request.clone();
        first.input.insert(parameter.clone(), from.to_string().into());
        let mut subject = Mask::of(session)?.object(pipeline::prepare_with(session, catalog, first)?.input());
        subject.retain(|key, _| {
            *key != parameter && (tool.scope_keys.contains(key) || request.input.contains_key(key))
        });
        let (series, all) = (Series { tool: request.tool.clone(), parameter, subject }, days.len());
        if !is_forced {
            let mut progress = Progress::default();
            progress.refresh(session, &series)?;
            let stale = outdated_cards(session, &series.tool, from, to)?;
            days.retain(|day| !progress.completed.contains(day) || stale.contains(day));
        }
        Ok(Self { request, series, is_forced, completed_before: all - days.len(), days })
    }

    /// A day that fails does not stop the rest. One that another backfill has is waited for, and run here
    /// unless that completes it. `stop` takes the days that have not started out of the queue.
    pub fn run(&self, session: &Session, jobs: u32, stop: &Stop, observer: Observer) -> Result<Days> {
        let done = Mutex::new(Days::new());
        let observer = &|notice: Notice| {
            if let Notice::Day(day, run) = notice {
                done.lock().insert(day, run.cloned());
            }
            observer(notice);
        };
        let worker = Worker { session, duty: Duty::Command, shutdown: &Shutdown::at_once(stop), observer };
        let mut left = self.days.clone();
        let mut work = || {
            while !left.is_empty() {
                left = self.enqueue(session, &left, jobs)?;
                worker.work(&mut || true)?;
                if stop.sleep(if left.is_empty() { Duration::ZERO } else { OTHERS_POLL }).is_err() {
                    break;
                }
                pipeline::recover(session)?;
            }
            Ok(())
        };
        let outcome: Result<()> = work();
        // A day that was claimed as the stop came is put back first.
        let withdrawn = pipeline::recover(session)
            .and_then(|_| session.store.withdraw_jobs(JobKind::Day, &self.series.tool));
        outcome.and(withdrawn).map(|()| done.into_inner())
    }

    /// Gives the days that a live backfill has already. Those that a dead one left are taken over.
    fn enqueue(&self, session: &Session, days: &[NaiveDate], jobs: u32) -> Result<Vec<NaiveDate>> {
        let (store, input, mut held) =
            (&session.store, Mask::of(session)?.seal(&self.request.input), Vec::new());
        let (kind, name) = (JobKind::Day, &self.series.tool);
        let series_key = if self.is_forced { RunId::generate().to_string() } else { self.series.key() };
        store.atomically(Durability::Full, || {
            for &day in days {
                let key = &format!("{series_key} {day}");
                match store.job_with_key(kind, name, key)? {
                    Some(left) if left.keeper == Owner::NOBODY && left.owner.is_none() => {
                        store.withdraw_job(&left)?
                    }
                    Some(_) => {
                        held.push(day);
                        continue;
                    }
                    None => {}
                }
                let (series, origin) = (self.series.clone(), self.request.origin.clone());
                let work = DayJob { series, day, input: input.clone(), origin, is_forced: self.is_forced };
                store.enqueue(NewJob {
                    kind,
                    name,
                    key,
                    is_kept: true,
                    width: Some(jobs),
                    run_id: RunId::generate(),
                    work,
                })?;
            }
            Ok(())
        })?;
        Ok(held)
    }
}
