//! Queues a job for each day of a range, or for each slot that a trigger had in it, and works through them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Rules;
use crate::domain::{Name, Object, Run, RunId, RunPeriod, Tool, Trigger, Word, input};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::pipeline::{self, Request};
use crate::queue::days::{DayJob, DayOrSlot, Series, SeriesProgress, SlotJob, date_parameter};
use crate::queue::stale::outdated_cards;
use crate::queue::{Duty, Firing, Notice, Observer, Shutdown, Worker};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{JobKind, NewJob, Owner};
use crate::workspace::{Catalog, Session};
use crate::{clock, limits};

/// How often the days that another backfill has are looked at.
const OTHERS_POLL: Duration = Duration::from_millis(250);

pub struct Backfill {
    /// Everything but the date.
    request: Request,
    target: BackfillTarget,
    is_forced: bool,
    /// The days that are left out because another run did them, each with a trigger that may not know that.
    found_done: Vec<(Name, Object)>,
    /// What it goes through, in a word.
    pub unit: &'static str,
    /// Oldest first.
    pub moments: Vec<DayOrSlot>,
    /// Those of the range that are left out.
    pub completed_before: usize,
}

/// What a backfill runs.
enum BackfillTarget {
    Days(Series),
    /// The past slots of this trigger.
    Slots(Name),
}

/// Each day or slot that has had its turn, with its run; with none if another completed it meanwhile.
pub type Outcomes = BTreeMap<DayOrSlot, Option<Run>>;

impl Backfill {
    /// Checks the tool and its input once, so that a mistake is one error and not a failed run for each day.
    pub fn of_days(
        session: &Session,
        mut request: Request,
        range: RangeInclusive<NaiveDate>,
        is_forced: bool,
    ) -> Result<Self> {
        let catalog = load(session, &mut request, &range)?;
        let tool = catalog.root.clone();
        let parameter = date_parameter(&tool).ok_or_else(|| {
            Error::usage(format!("{} has no date parameter to backfill", tool.name))
                .hint("give it `scope_keys: [date]`, or follow a schedule with --trigger")
        })?;
        if request.input.contains_key(&parameter) {
            return Err(Error::usage(format!(
                "`{parameter}` is set by --from and --to"
            )));
        }
        let mut days = within_limit(
            range
                .start()
                .iter_days()
                .take_while(|day| range.contains(day)),
            &range,
            "days",
        )?;
        if let Some(period) = tool.period {
            // A period that is not over is run as far as it was asked for, so that it does not count as done.
            let today = session.workspace.today();
            for day in &mut days {
                let last = period.last_day(*day);
                *day = if last <= today {
                    last
                } else {
                    last.min(*range.end())
                };
            }
            days.dedup();
        }
        let last = days.last().copied().unwrap_or(*range.end());
        let mut first = request.clone();
        first
            .input
            .insert(parameter.clone(), range.start().to_string().into());
        let resolved =
            Mask::of(session)?.object(pipeline::prepare_with(session, catalog, first)?.input());
        let (series, all) = (
            series_of(&tool, parameter, resolved, &request.input),
            days.len(),
        );
        request.origin.stands_in.triggers = schedules_of(session, &series)?;
        let mut found_done = Vec::new();
        if !is_forced {
            let progress = SeriesProgress::of(session, &series)?;
            let stale = outdated_cards(session, &series.tool, *range.start(), last)?;
            days.retain(|day| !progress.completed.contains(day) || stale.contains(day));
            for day in progress.completed.range(range.clone()) {
                let dates = Object::from_iter([(series.parameter.clone(), json!(day))]);
                for trigger in &request.origin.stands_in.triggers {
                    found_done.push((trigger.clone(), dates.clone()));
                }
            }
        }
        let moments: Vec<DayOrSlot> = days.into_iter().map(DayOrSlot::Day).collect();
        Ok(Self {
            request,
            target: BackfillTarget::Days(series),
            found_done,
            unit: tool.period.map_or("day", RunPeriod::as_str),
            is_forced,
            completed_before: all - moments.len(),
            moments,
        })
    }

    /// The slots that have fallen on these days, in the trigger's zone. Only the tool and the grants of `request` count.
    pub fn of_slots(
        session: &Session,
        mut request: Request,
        trigger: &Trigger,
        range: RangeInclusive<NaiveDate>,
        is_forced: bool,
    ) -> Result<Self> {
        let (name, tool) = (
            &trigger.name,
            load(session, &mut request, &range)?.root.clone(),
        );
        if trigger.is_check_in() {
            return Err(Error::usage(format!(
                "{name} is a check-in, so it has no tool to run"
            )));
        }
        if trigger.invokes != tool.name {
            return Err(Error::usage(format!(
                "{name} invokes {}, not {}",
                trigger.invokes, tool.name
            )));
        }
        let rules = Rules::of(session, trigger).filter(|rules| rules.schedule.names_times());
        let Rules {
            schedule,
            zone,
            dating,
            ..
        } = rules.ok_or_else(|| {
            Error::usage(format!("{name} names no times to make up"))
                .hint(format!("`tools triggers fire {name}` runs it"))
        })?;
        let (start, now) = (
            clock::start_of_day(*range.start(), zone) - TimeDelta::seconds(1),
            session.workspace.now(),
        );
        let day_of = |slot: &clock::Timestamp| slot.with_timezone(&zone).date_naive();
        let passed = schedule
            .after(start, zone)
            .take_while(|slot| *slot <= now && range.contains(&day_of(slot)));
        let mut slots = within_limit(passed, &range, "slots")?;
        // A day that was left undone under an earlier schedule may have no slot in this one.
        let mut undone = session.store.undone_days(name)?;
        undone.retain(|day| range.contains(&day_of(&day.slot)));
        for day in &undone {
            let mut is_covered = false;
            for slot in slots
                .iter()
                .filter(|slot| day_of(slot) == day_of(&day.slot))
            {
                is_covered |= !session.store.is_slot_done(name, *slot)?;
            }
            if !is_covered {
                slots.push(day.slot);
            }
        }
        slots.sort();
        let firing = Firing::Slot(slots.first().copied().unwrap_or(now));
        let (resolved, mut given) = (
            firing.rehearse(session, trigger)?,
            firing.request(session, trigger)?.input,
        );

        // A slot that is the only one about its day is also done by any other run about that day.
        let mut done_days = BTreeMap::new();
        if let Some(parameter) = date_parameter(&tool).filter(|_| !is_forced) {
            input::convert_typed(&tool, &mut given);
            let about = |slot| {
                input::resolve(&tool, given.clone(), day_of(slot))
                    .ok()?
                    .get(&parameter)?
                    .as_str()?
                    .parse()
                    .ok()
            };
            let completed = SeriesProgress::of(
                session,
                &series_of(&tool, parameter.clone(), resolved, &given),
            )?
            .completed;
            for (slot, day) in slots.iter().filter_map(|slot| {
                Some((*slot, about(slot).filter(|day| completed.contains(day))?))
            }) {
                done_days
                    .entry(day)
                    .and_modify(|only| *only = None)
                    .or_insert(Some(slot));
            }
        }
        let (done_by_day, mut moments): (Vec<_>, _) =
            (done_days.into_values().flatten().collect(), Vec::new());
        for slot in &slots {
            let has_other_dates = undone
                .iter()
                .any(|day| day.slot == *slot && day.dates != dating.dates_on(day_of(slot)));
            if is_forced
                || has_other_dates
                || !(done_by_day.contains(slot) || session.store.is_slot_done(name, *slot)?)
            {
                moments.push(DayOrSlot::Slot(*slot));
            }
        }
        let mut found_done = Vec::new();
        for slot in done_by_day {
            found_done.push((name.clone(), dating.dates_on(day_of(&slot))));
        }
        Ok(Self {
            request,
            found_done,
            target: BackfillTarget::Slots(name.clone()),
            unit: "slot",
            is_forced,
            completed_before: slots.len() - moments.len(),
            moments,
        })
    }

    fn lane(&self) -> (JobKind, &Name) {
        match &self.target {
            BackfillTarget::Days(series) => (JobKind::Day, &series.tool),
            BackfillTarget::Slots(trigger) => (JobKind::PastSlot, trigger),
        }
    }

    /// A day that fails does not stop the rest. One that another backfill has is waited for, and run here
    /// unless that completes it. `stop` takes the days that have not started out of the queue.
    pub fn run(
        &self,
        session: &Session,
        jobs: u32,
        stop: &Stop,
        observer: Observer,
    ) -> Result<Outcomes> {
        self.settle_found_done(session)?;
        let done = Mutex::new(Outcomes::new());
        let observer = &|notice: Notice| {
            if let Notice::Backfilled(moment, run) = notice {
                done.lock().insert(moment, run.cloned());
            }
            observer(notice);
        };
        let worker = Worker {
            session,
            duty: Duty::Command,
            shutdown: &Shutdown::at_once(stop),
            observer,
        };
        let mut left = self.moments.clone();
        let mut work = || {
            while !left.is_empty() {
                left = self.enqueue(session, &left, jobs)?;
                worker.work(&mut || true)?;
                if stop
                    .sleep(if left.is_empty() {
                        Duration::ZERO
                    } else {
                        OTHERS_POLL
                    })
                    .is_err()
                {
                    break;
                }
                pipeline::recover(session)?;
            }
            Ok(())
        };
        let (outcome, (kind, name)): (Result<()>, _) = (work(), self.lane());
        // A day that was claimed as the stop came is put back first.
        let withdrawn = pipeline::recover(session).and_then(|_| {
            session
                .store
                .write(Durability::Normal, |tx| tx.withdraw_jobs(kind, name))
        });
        outcome.and(withdrawn).map(|()| done.into_inner())
    }

    /// A run by hand is not a trigger's, so the trigger learns here that such a run did one of its days.
    fn settle_found_done(&self, session: &Session) -> Result<()> {
        session.store.write(Durability::Normal, |tx| {
            for (trigger, dates) in &self.found_done {
                let settled = tx.settle_days(trigger, |day| day.is_done_by(dates))?;
                if !settled.is_empty() && tx.undone_days(trigger)?.is_empty() {
                    tx.forget_miss(trigger)?;
                }
            }
            Ok(())
        })
    }

    /// Gives the days that a live backfill has already. Those that a dead one left are taken over.
    fn enqueue(
        &self,
        session: &Session,
        moments: &[DayOrSlot],
        jobs: u32,
    ) -> Result<Vec<DayOrSlot>> {
        let (store, input, mut held) = (
            &session.store,
            Mask::of(session)?.seal(&self.request.input),
            Vec::new(),
        );
        let ((kind, name), origin, is_forced) = (self.lane(), &self.request.origin, self.is_forced);
        let target_key = match &self.target {
            _ if is_forced => RunId::generate().to_string(),
            BackfillTarget::Days(series) => series.key(),
            BackfillTarget::Slots(_) => String::new(),
        };
        let work_of = |moment| match (moment, &self.target) {
            (DayOrSlot::Day(day), BackfillTarget::Days(series)) => {
                json!(DayJob {
                    series: series.clone(),
                    day,
                    input: input.clone(),
                    origin: origin.clone(),
                    is_forced
                })
            }
            (DayOrSlot::Slot(slot), _) => json!(SlotJob {
                slot,
                grants: origin.grants.clone(),
                is_forced
            }),
            (DayOrSlot::Day(_), BackfillTarget::Slots(_)) => Value::Null,
        };
        store.write(Durability::Full, |tx| {
            for &moment in moments {
                let key = &format!("{target_key} {moment}");
                match tx.job_with_key(kind, name, key)? {
                    Some(left) if left.keeper == Owner::NOBODY && left.owner.is_none() => {
                        tx.withdraw_job(&left)?
                    }
                    Some(_) => {
                        held.push(moment);
                        continue;
                    }
                    None => {}
                }
                let (width, run_id, work) = (Some(jobs), RunId::generate(), work_of(moment));
                tx.enqueue(NewJob {
                    kind,
                    name,
                    key,
                    is_kept: true,
                    width,
                    run_id,
                    work,
                })?;
            }
            Ok(())
        })?;
        Ok(held)
    }
}

fn load(
    session: &Session,
    request: &mut Request,
    range: &RangeInclusive<NaiveDate>,
) -> Result<Catalog> {
    let catalog = Catalog::load_typed(session, &request.tool, request.origin.options.when_broken)?;
    let (Tool { name, enabled, .. }, from, to) = (&*catalog.root, range.start(), range.end());
    request.tool.clone_from(name);
    if !enabled {
        return Err(Error::denied(format!("{name} is disabled"))
            .hint(format!("`tools enable {name}` turns it on")));
    }
    if from > to {
        return Err(Error::usage(format!("--from {from} is after --to {to}"))
            .hint("swap them: days run oldest first"));
    }
    Ok(catalog)
}

fn within_limit<T>(
    all: impl Iterator<Item = T>,
    range: &RangeInclusive<NaiveDate>,
    unit: &str,
) -> Result<Vec<T>> {
    let (most, from, to) = (limits::BACKFILL_DAYS, range.start(), range.end());
    let taken = Some(Vec::from_iter(all.take(most + 1))).filter(|taken| taken.len() <= most);
    taken.ok_or_else(|| {
        Error::usage(format!(
            "{from} to {to} is more than the limit of {most} {unit}"
        ))
    })
}

/// A run is about its scope keys, and whatever else it was given.
fn series_of(tool: &Tool, parameter: String, mut resolved: Object, given: &Object) -> Series {
    resolved.retain(|key, _| {
        *key != parameter && (tool.scope_keys.contains(key) || given.contains_key(key))
    });
    Series {
        tool: tool.name.clone(),
        parameter,
        subject: resolved,
    }
}

/// The scheduled triggers whose runs belong to a series.
fn schedules_of(session: &Session, series: &Series) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    session.sync_kinds(&[crate::domain::Kind::Trigger])?;
    for name in session.store.triggers_of(&series.tool)? {
        let trigger = session
            .store
            .trigger(&name)?
            .map(|entry| entry.definition)
            .filter(|it| !it.is_for_events());
        let input = trigger.and_then(|trigger| {
            Firing::Slot(session.workspace.now())
                .rehearse(session, &trigger)
                .ok()
        });
        names.extend(input.filter(|input| series.includes(input)).map(|_| name));
    }
    Ok(names)
}
