//! Queues a job for each day of a range, or for each slot that a trigger had in it, and works through them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{NaiveDate, TimeDelta};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Rules;
use crate::clock::{self, Timestamp};
use crate::domain::{Name, Object, Run, RunId, RunPeriod, Tool, Trigger, Word, input};
use crate::error::{Error, Result};
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::{self, Request};
use crate::queue::days::{
    BackfillProgress, DailyRunSeries, DayJob, DayOrSlot, SlotJob, date_parameter,
};
use crate::queue::stale::outdated_cards;
use crate::queue::{Firing, Notice, Observer, Shutdown, Worker, WorkerRole};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{JobKind, NewJob, Owner, UndoneDay};
use crate::workspace::{Catalog, Session};

/// How often a backfill checks on the days that another backfill is running.
const OTHERS_POLL: Duration = Duration::from_millis(250);

pub struct Backfill {
    /// The request for each run, without its date.
    request: Request,
    target: BackfillTarget,
    is_forced: bool,
    /// The days that are left out because another run did them, each with a trigger that may not know that.
    found_done: Vec<(Name, Object)>,
    /// What messages call one of the moments: `day`, `week`, `month` or `slot`.
    pub unit: &'static str,
    /// The days or slots to run, oldest first.
    pub moments: Vec<DayOrSlot>,
    /// How many days or slots of the range are left out because they are done.
    pub completed_before: usize,
}

/// What a backfill runs.
enum BackfillTarget {
    Days(DailyRunSeries),
    /// The past slots of this trigger.
    Slots(Name),
}

/// Each day or slot that has had its turn, with its run. The run is `None` if another process completed it meanwhile.
pub type Outcomes = BTreeMap<DayOrSlot, Option<Run>>;

impl Backfill {
    /// A backfill of each day in `range`. It checks the tool and its input once, so that a mistake is one error and not
    /// a failed run for each day.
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
        let mut days = days_to_run(&tool, &range, session.workspace.today())?;
        let last = days.last().copied().unwrap_or(*range.end());
        let mut first = request.clone();
        first
            .input
            .insert(parameter.clone(), range.start().to_string().into());
        let resolved =
            Mask::of(session)?.object(pipeline::prepare_with(session, catalog, first)?.input());
        let series = series_of(&tool, parameter, resolved, &request.input);
        let all = days.len();
        request.origin.stands_in.triggers = schedules_of(session, &series)?;
        let mut found_done = Vec::new();
        if !is_forced {
            let progress = BackfillProgress::of(session, &series)?;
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

    /// A backfill of the trigger's past slots on these days, in the trigger's zone. Only the tool and the grants of
    /// `request` count.
    pub fn of_slots(
        session: &Session,
        mut request: Request,
        trigger: &Trigger,
        range: RangeInclusive<NaiveDate>,
        is_forced: bool,
    ) -> Result<Self> {
        let name = &trigger.name;
        let tool = load(session, &mut request, &range)?.root.clone();
        let rules = rules_to_follow(session, trigger, &tool)?;

        let now = session.workspace.now();
        let start = clock::start_of_day(*range.start(), rules.zone) - TimeDelta::seconds(1);
        let passed = rules
            .schedule
            .after(start, rules.zone)
            .take_while(|slot| *slot <= now && range.contains(&rules.day_of(*slot)));
        let mut slots = within_limit(passed, &range, "slots")?;
        let mut undone = session.store.undone_days(name)?;
        undone.retain(|day| range.contains(&rules.day_of(day.slot)));
        add_undone_slots(session, name, &rules, &undone, &mut slots)?;

        let firing = Firing::Slot(slots.first().copied().unwrap_or(now));
        let resolved = firing.preview_input(session, trigger)?;
        let mut given = firing.request(session, trigger)?.input;
        let mut done_by_day = Vec::new();
        if !is_forced && let Some(parameter) = date_parameter(&tool) {
            input::convert_typed(&tool, &mut given);
            let series = series_of(&tool, parameter, resolved, &given);
            done_by_day = slots_done_by_day(session, &tool, &series, &given, &rules, &slots)?;
        }

        let dates_of = |slot: Timestamp| rules.relative_dates.dates_on(rules.day_of(slot));
        let mut moments = Vec::new();
        for &slot in &slots {
            let has_other_dates = undone
                .iter()
                .any(|day| day.slot == slot && day.dates != dates_of(slot));
            if is_forced
                || has_other_dates
                || !(done_by_day.contains(&slot) || session.store.is_slot_done(name, slot)?)
            {
                moments.push(DayOrSlot::Slot(slot));
            }
        }
        let mut found_done = Vec::new();
        for slot in done_by_day {
            found_done.push((name.clone(), dates_of(slot)));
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

    /// Runs the backfill. A day that fails does not stop the rest. A day that another backfill has queued is waited
    /// for, and run here unless that completes it. `stop` takes the days that have not started out of the queue.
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
            role: WorkerRole::Command,
            shutdown: &Shutdown::at_once(stop),
            observer,
        };
        let mut left = self.moments.clone();
        let mut work = || {
            while !left.is_empty() {
                left = self.enqueue(session, &left, jobs)?;
                worker.work(&mut || true)?;
                let pause = if left.is_empty() {
                    Duration::ZERO
                } else {
                    OTHERS_POLL
                };
                if stop.sleep(pause).is_err() {
                    break;
                }
                pipeline::recover(session)?;
            }
            Ok(())
        };
        let outcome: Result<()> = work();
        let withdrawn = self.withdraw_unstarted(session);
        outcome?;
        withdrawn?;
        Ok(done.into_inner())
    }

    fn withdraw_unstarted(&self, session: &Session) -> Result<()> {
        // A day that was claimed as the stop came is put back first.
        pipeline::recover(session)?;
        let (kind, name) = self.lane();
        session
            .store
            .write(Durability::Normal, |tx| tx.withdraw_jobs(kind, name))?;
        Ok(())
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

    /// Queues the moments, and returns those that another live backfill has already queued. Those that a dead one left
    /// are taken over.
    fn enqueue(
        &self,
        session: &Session,
        moments: &[DayOrSlot],
        jobs: u32,
    ) -> Result<Vec<DayOrSlot>> {
        let input = Mask::of(session)?.seal(&self.request.input);
        let (kind, name) = self.lane();
        let origin = &self.request.origin;
        let is_forced = self.is_forced;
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
        let mut held = Vec::new();
        session.store.write(Durability::Full, |tx| {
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
                tx.enqueue(NewJob {
                    kind,
                    name,
                    key,
                    is_kept: true,
                    width: Some(jobs),
                    run_id: RunId::generate(),
                    work: work_of(moment),
                })?;
            }
            Ok(())
        })?;
        Ok(held)
    }
}

/// Loads the tool, puts its full name in `request`, and refuses a disabled tool or a reversed range.
fn load(
    session: &Session,
    request: &mut Request,
    range: &RangeInclusive<NaiveDate>,
) -> Result<Catalog> {
    let catalog = Catalog::load_typed(session, &request.tool, request.origin.options.when_broken)?;
    let Tool { name, enabled, .. } = &*catalog.root;
    let from = range.start();
    let to = range.end();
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

/// The days of `range`, or for a tool with a `period`, one day for each period.
fn days_to_run(
    tool: &Tool,
    range: &RangeInclusive<NaiveDate>,
    today: NaiveDate,
) -> Result<Vec<NaiveDate>> {
    let in_range = range
        .start()
        .iter_days()
        .take_while(|day| range.contains(day));
    let mut days = within_limit(in_range, range, "days")?;
    if let Some(period) = tool.period {
        // A period that is not over is run as far as it was asked for, so that it does not count as done.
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
    Ok(days)
}

/// The trigger's rules, if it runs `tool` at times that can be made up.
fn rules_to_follow(session: &Session, trigger: &Trigger, tool: &Tool) -> Result<Rules> {
    let name = &trigger.name;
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
    match Rules::of(session, trigger) {
        Some(rules) if rules.schedule.names_times() => Ok(rules),
        _ => Err(Error::usage(format!("{name} names no times to make up"))
            .hint(format!("`tools triggers fire {name}` runs it"))),
    }
}

/// A day that was left undone under an earlier schedule may have no slot to run in this one. It then gets its old slot.
fn add_undone_slots(
    session: &Session,
    trigger: &Name,
    rules: &Rules,
    undone: &[UndoneDay],
    slots: &mut Vec<Timestamp>,
) -> Result<()> {
    for day in undone {
        let mut is_covered = false;
        for &slot in slots.iter() {
            if rules.day_of(slot) == rules.day_of(day.slot)
                && !session.store.is_slot_done(trigger, slot)?
            {
                is_covered = true;
            }
        }
        if !is_covered {
            slots.push(day.slot);
        }
    }
    slots.sort();
    Ok(())
}

/// The slots whose day some run of the series has completed. That counts only for a slot that is the only one about
/// its day.
fn slots_done_by_day(
    session: &Session,
    tool: &Tool,
    series: &DailyRunSeries,
    given: &Object,
    rules: &Rules,
    slots: &[Timestamp],
) -> Result<Vec<Timestamp>> {
    let day_about = |slot: Timestamp| -> Option<NaiveDate> {
        let resolved = input::resolve(tool, given.clone(), rules.day_of(slot)).ok()?;
        resolved.get(&series.parameter)?.as_str()?.parse().ok()
    };
    let completed = BackfillProgress::of(session, series)?.completed;
    let mut by_day: BTreeMap<NaiveDate, Vec<Timestamp>> = BTreeMap::new();
    for &slot in slots {
        if let Some(day) = day_about(slot)
            && completed.contains(&day)
        {
            by_day.entry(day).or_default().push(slot);
        }
    }
    Ok(by_day
        .into_values()
        .filter(|slots| slots.len() == 1)
        .flatten()
        .collect())
}

fn within_limit<T>(
    all: impl Iterator<Item = T>,
    range: &RangeInclusive<NaiveDate>,
    unit: &str,
) -> Result<Vec<T>> {
    let most = limits::BACKFILL_DAYS;
    let taken: Vec<T> = all.take(most + 1).collect();
    if taken.len() > most {
        return Err(Error::usage(format!(
            "{} to {} is more than the limit of {most} {unit}",
            range.start(),
            range.end()
        )));
    }
    Ok(taken)
}

/// The series that a run belongs to. Its subject is the run's scope keys and whatever else it was given, apart from the
/// date.
fn series_of(
    tool: &Tool,
    parameter: String,
    mut resolved: Object,
    given: &Object,
) -> DailyRunSeries {
    resolved.retain(|key, _| {
        *key != parameter && (tool.scope_keys.contains(key) || given.contains_key(key))
    });
    DailyRunSeries {
        tool: tool.name.clone(),
        parameter,
        subject: resolved,
    }
}

/// The scheduled triggers whose runs belong to a series.
fn schedules_of(session: &Session, series: &DailyRunSeries) -> Result<Vec<Name>> {
    let mut names = Vec::new();
    session.sync_kinds(&[crate::domain::Kind::Trigger])?;
    for name in session.store.triggers_of(&series.tool)? {
        if let Some(entry) = session.store.trigger(&name)?
            && !entry.definition.is_for_events()
            && let Ok(input) =
                Firing::Slot(session.workspace.now()).preview_input(session, &entry.definition)
            && series.includes(&input)
        {
            names.push(name);
        }
    }
    Ok(names)
}
