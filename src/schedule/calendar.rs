//! Which days a tool has done, failed or left out.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{NaiveDate, TimeDelta};
use serde::Serialize;

use super::Rules;
use crate::clock::{self, LocalDays};
use crate::domain::{Name, RunId, Status, Tool, Trigger, date, words};
use crate::error::Result;
use crate::queue::days::date_parameter;
use crate::queue::stale::stale_days;
use crate::store::{Durations, HistoryFilter, Total};
use crate::workspace::Session;

words! {
    pub enum DayStatus {
        Completed = "completed",
        Failed = "failed",
        Skipped = "skipped",
        /// The day was completed or skipped, but its notes or chats have changed since.
        Stale = "stale",
        Cancelled = "cancelled",
        Denied = "denied",
        /// A run is going, or awaiting approval.
        Open = "open",
        Missing = "missing",
    }
}

#[derive(Debug, Serialize)]
pub struct CalendarDay {
    pub date: NaiveDate,
    pub status: DayStatus,
    pub runs: usize,
    /// How many of the runs failed, timed out or were interrupted.
    #[serde(skip_serializing_if = "is_zero")]
    pub failures: usize,
}

impl CalendarDay {
    fn without_runs(date: NaiveDate, status: DayStatus) -> Self {
        Self {
            date,
            status,
            runs: 0,
            failures: 0,
        }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// The tool's days from `from`, or from its first run. A run counts for the day that it is about, else for the day of
/// its slot.
pub fn days(session: &Session, name: &Name, from: Option<NaiveDate>) -> Result<Vec<CalendarDay>> {
    let tool = session.store.tool(name)?.map(|entry| entry.definition);
    let parameter = tool.as_ref().and_then(date_parameter);
    let mut days = recorded_days(session, name, parameter.as_deref())?;
    let Some(first) = from.or(days.keys().next().copied()) else {
        return Ok(Vec::new());
    };

    if let Some(parameter) = &parameter
        && let Some(last) = days.keys().next_back().copied()
    {
        for date in stale_days(session, name, parameter, first, last)? {
            if let Some(day) = days.get_mut(&date)
                && matches!(day.status, DayStatus::Completed | DayStatus::Skipped)
            {
                day.status = DayStatus::Stale;
            }
        }
    }
    for date in missing(session, name, tool.as_ref(), first, &days)? {
        days.insert(date, CalendarDay::without_runs(date, DayStatus::Missing));
    }
    Ok(days.split_off(&first).into_values().collect())
}

/// The days that have runs in history, or that were completed by runs which have since been pruned.
fn recorded_days(
    session: &Session,
    name: &Name,
    parameter: Option<&str>,
) -> Result<BTreeMap<NaiveDate, CalendarDay>> {
    let mut days = BTreeMap::new();
    for pruned in session.store.done_days(name)? {
        if let Some(parameter) = parameter
            && let Some(date) = pruned.day(parameter)
        {
            days.insert(date, CalendarDay::without_runs(date, DayStatus::Completed));
        }
    }

    let local = LocalDays::new(session.workspace.zone);
    let about = |total: &Total| total.day(parameter?);
    let mut newest = BTreeMap::new();
    let mut done = BTreeSet::from_iter(days.keys().copied());
    session.store.each_total(
        &HistoryFilter::all_of(name),
        Durations::Unwanted,
        |total| local.of(total.due.first) == local.of(total.due.last) || about(total).is_some(),
        |total| {
            let about = about(total);
            let date = about.unwrap_or_else(|| local.of(total.due.first));
            let day = days
                .entry(date)
                .or_insert(CalendarDay::without_runs(date, DayStatus::Missing));
            day.runs += total.runs as usize;
            if total.status.is_failure() {
                day.failures += total.runs as usize;
            }
            if about.is_some() && total.status == Status::Completed {
                done.insert(date);
            }
            let newest = newest.entry(date).or_insert(0);
            // A day's work stays done, but for a tool that is about no day, the last run decides.
            if done.contains(&date) {
                day.status = DayStatus::Completed;
            } else if total.last_seq > *newest {
                day.status = status_of(total.status);
            }
            *newest = total.last_seq.max(*newest);
        },
    )?;
    Ok(days)
}

/// The runs that count for one day, newest first.
pub fn runs_of(session: &Session, name: &Name, date: NaiveDate) -> Result<Vec<(RunId, Status)>> {
    let parameter = session
        .store
        .tool(name)?
        .and_then(|entry| date_parameter(&entry.definition));
    let local = LocalDays::new(session.workspace.zone);
    let may_count = |total: &Total| match parameter.as_ref().and_then(|name| total.day(name)) {
        Some(about) => about == date,
        None => (local.of(total.due.first)..=local.of(total.due.last)).contains(&date),
    };
    let mut runs = BTreeMap::new();
    session.store.each_total(
        &HistoryFilter::all_of(name),
        Durations::Unwanted,
        |total| !may_count(total),
        |run| {
            if may_count(run) {
                runs.insert(run.last_seq, (run.last_run_id, run.status));
            }
        },
    )?;
    Ok(runs.into_values().rev().collect())
}

fn status_of(status: Status) -> DayStatus {
    match status {
        Status::Completed => DayStatus::Completed,
        Status::Skipped => DayStatus::Skipped,
        Status::Cancelled => DayStatus::Cancelled,
        Status::Denied => DayStatus::Denied,
        _ if status.is_final() => DayStatus::Failed,
        _ => DayStatus::Open,
    }
}

/// The days besides `known` that the tool's schedules have been due for; without a schedule, any before today.
fn missing(
    session: &Session,
    name: &Name,
    tool: Option<&Tool>,
    first: NaiveDate,
    known: &BTreeMap<NaiveDate, CalendarDay>,
) -> Result<Vec<NaiveDate>> {
    let now = session.workspace.now();
    let mut schedules: Vec<(Rules, TimeDelta)> = Vec::new();
    for entry in session.store.triggers()? {
        let trigger = entry.definition;
        if trigger.enabled
            && trigger.invokes == *name
            && let Some(rules) = Rules::of(session, &trigger)
        {
            let lag = tool.and_then(|tool| lag(tool, &trigger, now.date_naive()));
            schedules.push((rules, lag.unwrap_or_default()));
        }
    }
    let was_due = |day: NaiveDate, rules: &Rules| {
        let first = rules.first_slot(clock::start_of_day(day, rules.zone));
        first.is_some_and(|slot| rules.day_of(slot) == day && slot + rules.delay <= now)
    };
    let today = session.workspace.today();
    let is_expected = |day: &NaiveDate| match &schedules[..] {
        [] => *day < today,
        _ => schedules.iter().any(|(rules, lag)| {
            day.checked_add_signed(*lag)
                .is_some_and(|day| was_due(day, rules))
        }),
    };
    Ok(first
        .iter_days()
        .take_while(|day| *day <= today)
        .filter(|day| !known.contains_key(day) && is_expected(day))
        .collect())
}

/// How long after a day comes the slot that is about it: one day for `date: yesterday`.
fn lag(tool: &Tool, trigger: &Trigger, today: NaiveDate) -> Option<TimeDelta> {
    let name = date_parameter(tool)?;
    let parameter = tool
        .parameters()
        .into_iter()
        .find(|parameter| parameter.name == name)?;
    let written = trigger
        .scope
        .source()
        .get(&name)
        .or(parameter.default())?
        .as_str()?;
    Some(today - date::parse(written, today).ok()?)
}
