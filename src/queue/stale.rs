//! Finds the days whose run is out of date, and queues them for a trigger's `redo_stale`.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};

use super::days::{DailyRunSeries, DayJob, date_parameter};
use super::fire::Firing;
use crate::domain::{Name, Run, RunId, Status, Trigger};
use crate::error::Result;
use crate::journal::{Journal, JournalSource, Pool};
use crate::limits;
use crate::mask::Mask;
use crate::pipeline::Request;
use crate::sql::Durability;
use crate::store::{Durations, HistoryFilter, JobKind, NewJob, Total};
use crate::workspace::{Session, WhenBroken};

/// The days whose cards by this tool were made from notes or chats that have changed, or were taken back.
pub fn outdated_cards(
    session: &Session,
    tool: &Name,
    from: NaiveDate,
    to: NaiveDate,
) -> Result<BTreeSet<NaiveDate>> {
    if !Journal::exists(&session.workspace.state_dir) {
        return Ok(BTreeSet::new());
    }
    if !session.store.tool_uses_journal(tool)? {
        // Cards outlive pruned runs, so only the journal knows whether those wrote any.
        let was_pruned = !session.store.done_days(tool)?.is_empty();
        let has_cards = || Journal::of(&session.workspace)?.has_cards_of(tool);
        if !was_pruned || !has_cards().unwrap_or(false) {
            return Ok(BTreeSet::new());
        }
    }
    let journal = Journal::of(&session.workspace)?;
    journal.refresh(session)?;
    journal.stale_days(tool, from, to)
}

/// The days of `outdated_cards`, those that were skipped as empty and no longer are, and those that failed. A day
/// whose run has not ended is left out.
pub fn stale_days(
    session: &Session,
    tool: &Name,
    parameter: &str,
    from: NaiveDate,
    to: NaiveDate,
) -> Result<BTreeSet<NaiveDate>> {
    let mut latest = BTreeMap::new();
    let mut completed = BTreeSet::new();
    let visit = |total: &Total| {
        if let Some(day) = total.day(parameter).filter(|day| (from..=to).contains(day)) {
            let newest = (total.last_seq, total.status, total.last_run_id);
            let known = latest.entry(day).or_insert(newest);
            *known = newest.max(*known);
            if total.status == Status::Completed {
                completed.insert(day);
            }
        }
    };
    let all = HistoryFilter::all_of(tool);
    session
        .store
        .each_total(&all, Durations::Unwanted, |_| true, visit)?;

    let mut stale = outdated_cards(session, tool, from, to)?;
    let pool = Pool::new(&session.workspace);
    for (day, (_, status, run_id)) in latest {
        if !status.is_final() {
            stale.remove(&day);
            continue;
        }
        let is_stale = match status {
            _ if completed.contains(&day) => false,
            Status::Failed | Status::TimedOut | Status::Interrupted => true,
            Status::Skipped => has_more_to_read(session, &pool, run_id)?,
            _ => false,
        };
        if is_stale {
            stale.insert(day);
        }
    }
    Ok(stale)
}

/// Whether anything that the tree read from the journal has changed since.
fn has_more_to_read(session: &Session, pool: &Pool, cid: RunId) -> Result<bool> {
    for source in session
        .store
        .sources_of(cid)?
        .iter()
        .filter_map(|source| JournalSource::parse(source))
    {
        if pool.lend(|journal| journal.has_changed(&source))? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Queues the latest stale days before the day of a slot's run. It does nothing if that run failed, as theirs would
/// fail too.
pub(super) fn redo(session: &Session, trigger: &Trigger, firing: &Firing, run: &Run) -> Result<()> {
    let Some(most) = trigger.redo_stale else {
        return Ok(());
    };
    if !run.status().is_success() {
        return Ok(());
    }
    let tool = session
        .tool(&trigger.invokes, WhenBroken::UseLastGood)?
        .definition;
    let Some(parameter) = date_parameter(&tool) else {
        return Ok(());
    };
    let Some(day) = run
        .scope
        .get(&parameter)
        .and_then(|day| day.as_str()?.parse::<NaiveDate>().ok())
    else {
        return Ok(());
    };
    let stale = stale_days(
        session,
        &tool.name,
        &parameter,
        day - Days::new(limits::REDONE_DAYS),
        day - Days::new(1),
    )?;

    let Request {
        mut input,
        mut origin,
        ..
    } = firing.request(session, trigger)?;
    input.shift_remove(&parameter);
    if let Some(fired) = &mut origin.trigger {
        fired.slot = None;
    }
    let mut subject = run.scope.clone();
    subject.retain(|key, _| {
        *key != parameter && (tool.scope_keys.contains(key) || input.contains_key(key))
    });
    let series = DailyRunSeries {
        tool: tool.name.clone(),
        parameter,
        subject,
    };
    let input = Mask::of(session)?.seal(&input);
    session.store.write(Durability::Full, |tx| {
        for &day in stale.iter().skip(stale.len().saturating_sub(most)) {
            tx.enqueue(NewJob {
                kind: JobKind::Day,
                name: &tool.name,
                key: &format!("{} {day}", series.key()),
                is_kept: false,
                width: Some(1),
                run_id: RunId::generate(),
                work: DayJob {
                    series: series.clone(),
                    day,
                    input: input.clone(),
                    origin: origin.clone(),
                    is_forced: false,
                },
            })?;
        }
        Ok(())
    })
}
