//! Writes the planner's decisions to the ledger and the queue. One transaction reads a trigger's cursor,
//! queues its due slots and moves the cursor, so however many schedulers run, a slot is planned once.

use std::time::Duration;

use chrono::TimeDelta;

use super::planner::{Accepted, Backlog, Due, SkippedSlots};
use super::rules::before_minute;
use super::{Rules, alerts, boot};
use crate::clock::{Timestamp, Zone, start_of_day};
use crate::domain::{Name, Overlap};
use crate::error::Result;
use crate::limits;
use crate::queue::{Notice, Observer, why_missed};
use crate::sql::Durability;
use crate::store::{Cursor, JobKind, MissedSlots, Slot, SlotState, Store, Transaction, UndoneDay};
use crate::workspace::Session;

/// Queues what is due, and reports the slots that will not run. Returns the time until the next slot of any trigger.
pub fn queue_due_now(session: &Session, observer: Observer) -> Result<Option<Duration>> {
    session.store.queue_timed_runs(session.workspace.now())?;
    let added = queue_due(session, session.workspace.now())?;
    for slot in &added {
        if slot.state != SlotState::Waiting {
            observer(Notice::NotRun(slot));
        }
    }
    alerts::raise(session)?;
    let is_paused = session.store.pause_at(session.workspace.now())?.is_some();
    match session.store.earliest_start()? {
        Some(next) if !is_paused => {
            let until_next = next - session.workspace.now();
            Ok(Some(until_next.to_std().unwrap_or_default()))
        }
        _ => Ok(None),
    }
}

/// Plans every trigger's due slots. Returns the slots that it added, oldest first: those that now wait, and those that
/// will not run.
pub fn queue_due(session: &Session, now: Timestamp) -> Result<Vec<Slot>> {
    let store = &session.store;
    let zone = session.workspace.zone;
    // To the planner a pause is an outage, so `catch_up` says what follows it.
    if store.pause_at(now)?.is_some() {
        return Ok(Vec::new());
    }
    boot::queue_due(store, now)?;
    let names = store.schedules_to_plan(now, zone)?;
    if names.is_empty() {
        return Ok(Vec::new());
    }
    store.write(Durability::Full, |tx| {
        let mut added = Vec::new();
        for name in &names {
            let Some(mut cursor) = tx.cursor(name)? else {
                continue;
            };
            let Some(rules) = Rules::of(session, &cursor.trigger) else {
                continue;
            };
            let rules = rules.with_earlier(&cursor, zone, now);
            let stranded = stranded_slot(tx, &cursor, &rules, zone, now)?;
            let mut due = match oldest_unplanned(tx, &mut cursor, &rules, zone, now)? {
                Some(slot) => rules.plan(slot, backlog(tx, name)?, now),
                None => Due::default(),
            };
            if let Some(slot) = stranded {
                due.accepted.push(Accepted {
                    slot,
                    is_catch_up: true,
                });
            }
            advance(&mut cursor, due.next_slot, zone, now);
            tx.move_cursor(&cursor, rules.delay, &rules.relative_dates)?;
            added.extend(record(tx, name, &rules, &due)?);
        }
        added.sort_by(|a, b| {
            (a.scheduled_for, &a.trigger_name).cmp(&(b.scheduled_for, &b.trigger_name))
        });
        for slot in added.iter().filter(|slot| slot.state == SlotState::Waiting) {
            tx.enqueue_slot(slot)?;
        }
        Ok(added)
    })
}

/// An edit, or another zone, can move a dated trigger's next slot into the past. That day's work is still wanted, so
/// this returns the slot to catch up.
fn stranded_slot(
    tx: &Transaction,
    cursor: &Cursor,
    rules: &Rules,
    zone: Zone,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    if !rules.relative_dates.is_dated() || rules.catch_up.waives_slots() {
        return Ok(None);
    }
    let mut day = cursor.pending_day;
    if let Some(pending) = day {
        // A schedule that has come since then may have a slot on that day after all.
        let eve = start_of_day(pending, rules.zone) - TimeDelta::seconds(1);
        let first = rules.after(eve.max(before_minute(cursor.since))).next();
        if first.is_some_and(|slot| rules.day_of(slot) == pending) {
            day = None;
        }
    }
    if let Some(planned_at) = cursor.planned_at
        && cursor.zone.as_deref() != Some(zone.name())
    {
        day = cursor.day_to_come(planned_at);
    }
    let Some(day) = day else {
        return Ok(None);
    };
    // A trigger that has never had a slot is still being written.
    if tx.slots_of(&cursor.trigger.name, 1)?.is_empty() {
        return Ok(None);
    }
    let eve = start_of_day(day, rules.zone) - TimeDelta::seconds(1);
    let slots = rules.schedule.after(eve, rules.zone);
    let last = slots.take_while(|slot| rules.day_of(*slot) == day).last();
    Ok(last.filter(|slot| *slot < before_minute(now)))
}

/// The oldest slot that has not been planned. A cursor only moves forward, so a clock that is set back repeats nothing.
/// The exception is a clock that goes back so far that waiting for it would silence the schedule.
fn oldest_unplanned(
    tx: &Transaction,
    cursor: &mut Cursor,
    rules: &Rules,
    zone: Zone,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    let far = limits::CLOCK_CORRECTION.delta();
    let after = |time| rules.after(time).next();
    let seen_at = cursor.planned_at.unwrap_or(cursor.since);
    if seen_at > now + far {
        // Either time may be the wrong one, so the place that is left is remembered.
        cursor.left_at.get_or_insert(
            cursor
                .planned_at
                .unwrap_or(cursor.since - TimeDelta::minutes(1)),
        );
        if cursor.since > now + far {
            return Ok(after(now));
        }
        // The slots that really ran stay in the ledger, which keeps them from running again.
        let taken_back = tx.take_back_slots(&cursor.trigger.name, now)?;
        return Ok(taken_back.into_iter().chain(rules.first_slot(now)).min());
    }
    let has_jumped = cursor.next_slot.is_some_and(|slot| slot + far < now);
    if let Some(left_at) = cursor
        .left_at
        .take_if(|left_at| now >= *left_at || (has_jumped && now + far >= *left_at))
        && has_jumped
    {
        return Ok(after(left_at));
    }
    let Some(planned_at) = cursor.planned_at else {
        return Ok(rules.first_slot(cursor.since));
    };
    let next_slot = if rules.zone == zone && cursor.zone.as_deref() != Some(zone.name()) {
        // The workspace has another zone now. Slots that were overdue in the old one are still owed.
        let is_overdue = cursor.next_slot.is_some_and(|slot| slot <= now);
        if is_overdue {
            after(planned_at)
        } else {
            after(planned_at).max(rules.first_slot(now))
        }
    } else {
        // New rules for the zone move a slot. The search starts near it, so as not to find the last one again.
        match cursor.next_slot {
            Some(slot) if rules.first_slot(slot) == Some(slot) => Some(slot),
            Some(slot) => after(planned_at.max(slot - limits::ZONE_SHIFT.delta())),
            None => None,
        }
    };
    let is_before_trigger =
        cursor.since <= now && next_slot.is_some_and(|slot| slot < cursor.since);
    Ok(if is_before_trigger {
        next_slot.max(rules.first_slot(cursor.since))
    } else {
        next_slot
    })
}

/// Moves the cursor past the slots that have just been planned.
fn advance(cursor: &mut Cursor, next_slot: Option<Timestamp>, zone: Zone, now: Timestamp) {
    // A slot that waits out its jitter has passed, and is still to be planned.
    let planned_at = next_slot.map_or(now, |slot| now.min(slot - TimeDelta::milliseconds(1)));
    if let Some(edited_at) = cursor.earlier.last().map(|last| last.until.min(now))
        && edited_at <= planned_at
    {
        cursor.since = edited_at;
        cursor.earlier.clear();
    }
    cursor.planned_at = Some(planned_at);
    cursor.zone = Some(zone.name().to_owned());
    cursor.next_slot = next_slot;
}

fn backlog(store: &Store, trigger: &Name) -> Result<Backlog> {
    Ok(Backlog {
        on_time: store.backlog(JobKind::Slot, trigger)?,
        catching_up: store.backlog(JobKind::CatchUp, trigger)?,
    })
}

/// Writes a plan to the ledger, and returns the rows that are new.
fn record(tx: &Transaction, trigger: &Name, rules: &Rules, due: &Due) -> Result<Vec<Slot>> {
    let owner = tx.keeper()?;
    let waiting = |slot: Timestamp, is_catch_up| Slot {
        trigger_name: trigger.clone(),
        scheduled_for: slot,
        through: slot,
        count: 1,
        is_catch_up,
        run_id: None,
        state: SlotState::Waiting,
        reason: None,
        owner,
    };
    let mut added = Vec::new();
    let mut pass_over = |stretch: &SkippedSlots, state, reason: String| -> Result<()> {
        let slot = Slot {
            through: stretch.last,
            count: stretch.count.cast_signed(),
            state,
            reason: Some(reason),
            ..waiting(stretch.first, false)
        };
        if extends_last_stretch(tx, &slot)? || tx.add_slot(&slot)? {
            if !is_made_up(tx, rules, &slot)? {
                tx.note_miss(trigger, MissedSlots::of(&slot))?;
            }
            if state == SlotState::Skipped || !rules.catch_up.waives_slots() {
                leave_undone(tx, rules, &slot, &stretch.days)?;
            }
            added.push(slot);
        }
        Ok(())
    };
    if let Some(stretch) = &due.missed {
        pass_over(
            stretch,
            SlotState::Missed,
            reason_for_miss(tx, trigger, rules, due, stretch)?,
        )?;
    }
    let mut accepted = Vec::new();
    for planned in &due.accepted {
        let slot = waiting(planned.slot, planned.is_catch_up);
        if tx.add_slot(&slot)? {
            accepted.push(slot);
        }
    }
    if let Some(stretch) = &due.skipped {
        pass_over(stretch, SlotState::Skipped, why_skipped(rules.overlap))?;
    }
    added.extend(accepted);
    Ok(added)
}

/// Whether a backfill has done every slot of the stretch.
fn is_made_up(tx: &Transaction, rules: &Rules, stretch: &Slot) -> Result<bool> {
    let later = rules
        .after(stretch.scheduled_for)
        .take_while(|slot| *slot <= stretch.through);
    for slot in std::iter::once(stretch.scheduled_for).chain(later) {
        if !tx.is_slot_done(&stretch.trigger_name, slot)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn leave_undone(tx: &Transaction, rules: &Rules, stretch: &Slot, days: &[Timestamp]) -> Result<()> {
    for &slot in days {
        let day = UndoneDay {
            dates: rules.relative_dates.dates_on(rules.day_of(slot)),
            slot,
            reason: stretch.reason.clone().unwrap_or_default(),
            failed_at: None,
        };
        tx.add_undone_day(&stretch.trigger_name, &day)?;
    }
    Ok(())
}

fn reason_for_miss(
    store: &Store,
    trigger: &Name,
    rules: &Rules,
    due: &Due,
    stretch: &SkippedSlots,
) -> Result<String> {
    if due.is_leap {
        return Ok(
            "the clock moved on by more than a year, so only the newest slot is caught up".into(),
        );
    }
    if let Some(pause) = store.last_pause()?
        && pause.since <= stretch.last
        && pause.until >= Some(stretch.last)
    {
        return Ok(format!(
            "the schedules were paused (catch_up: {})",
            rules.catch_up
        ));
    }
    if store.trigger_returned_at(trigger)? >= Some(stretch.last) {
        return Ok(format!("its file was away (catch_up: {})", rules.catch_up));
    }
    Ok(why_missed(rules.catch_up))
}

/// Merges skipped slots into the ledger's last row if that was skipped for the same reason, and returns whether it did.
/// So a long run under a frequent schedule leaves one row for all that it overlapped.
fn extends_last_stretch(tx: &Transaction, slot: &Slot) -> Result<bool> {
    if slot.state != SlotState::Skipped {
        return Ok(false);
    }
    let continues = |last: &Slot| last.reason == slot.reason && last.through < slot.scheduled_for;
    let Some(last) = tx.slots_of(&slot.trigger_name, 1)?.pop().filter(continues) else {
        return Ok(false);
    };
    tx.update_slot(&Slot {
        through: slot.through,
        count: last.count + slot.count,
        ..last
    })?;
    Ok(true)
}

fn why_skipped(overlap: Overlap) -> String {
    match overlap {
        Overlap::Skip => "the previous run was still going (overlap: skip)".into(),
        _ => format!("{} earlier slots had not finished", limits::BACKLOG_SLOTS),
    }
}
