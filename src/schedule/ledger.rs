//! Writes the planner's decisions to the ledger and the queue. One transaction reads a trigger's cursor,
//! queues its due slots and moves the cursor, so however many schedulers run, a slot is planned once.

use std::time::Duration;

use chrono::TimeDelta;

use super::planner::{Backlog, Due, Rules, Stretch};
use super::{alerts, boot};
use crate::clock::{Timestamp, Zone};
use crate::domain::{Name, Overlap};
use crate::error::Result;
use crate::limits;
use crate::queue::{Notice, Observer, why_missed};
use crate::sql::Durability;
use crate::store::{Cursor, JobKind, Slot, SlotState, Store, Transaction};
use crate::workspace::Session;

/// Tells of the slots that will not run, and says how long it is until the next of any trigger.
pub fn queue_due_now(session: &Session, observer: Observer) -> Result<Option<Duration>> {
    let added = queue_due(
        &session.store,
        session.workspace.zone,
        session.workspace.now(),
    )?;
    added
        .iter()
        .filter(|slot| slot.state != SlotState::Waiting)
        .for_each(|slot| observer(Notice::NotRun(slot)));
    alerts::raise(session)?;
    let is_paused = session.store.pause_at(session.workspace.now())?.is_some();
    let next = session.store.earliest_slot()?.filter(|_| !is_paused);
    Ok(next.map(|slot| {
        (slot - session.workspace.now())
            .to_std()
            .unwrap_or_default()
    }))
}

/// Gives the slots that it added, oldest first: those that now wait, and those that will not run.
pub fn queue_due(store: &Store, zone: Zone, now: Timestamp) -> Result<Vec<Slot>> {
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
            let Some(rules) = Rules::of(&cursor.trigger, zone) else {
                continue;
            };
            let due = match oldest_unplanned(tx, &mut cursor, &rules, zone, now)? {
                Some(slot) => rules.plan(slot, backlog(tx, name)?, now),
                None => Due::default(),
            };
            let (planned_at, zone) = (Some(now), Some(zone.name().to_owned()));
            tx.move_cursor(&Cursor {
                planned_at,
                zone,
                next_slot: due.next_slot,
                ..cursor
            })?;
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

/// A cursor only moves forward, so a clock that is set back repeats nothing. The exception is a clock that
/// goes back so far that waiting for it would silence the schedule.
fn oldest_unplanned(
    tx: &Transaction,
    cursor: &mut Cursor,
    rules: &Rules,
    zone: Zone,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    let (far, after) = (limits::CLOCK_CORRECTION.delta(), |time| {
        rules.schedule.after(time, rules.zone).next()
    });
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
        let moved = |slot: Timestamp| after(planned_at.max(slot - limits::ZONE_SHIFT.delta()));
        cursor.next_slot.and_then(|slot| {
            rules
                .first_slot(slot)
                .filter(|it| *it == slot)
                .or_else(|| moved(slot))
        })
    };
    let is_before_trigger =
        cursor.since <= now && next_slot.is_some_and(|slot| slot < cursor.since);
    Ok(if is_before_trigger {
        next_slot.max(rules.first_slot(cursor.since))
    } else {
        next_slot
    })
}

/// The time after which a trigger's slots are still to come: now, unless the clock has been set back.
pub fn coming_after(store: &Store, trigger: &Name, now: Timestamp) -> Result<Timestamp> {
    let planned_at = store
        .cursor(trigger)?
        .map(|cursor| cursor.planned_at.unwrap_or(cursor.since));
    Ok(planned_at
        .filter(|time| *time <= now + limits::CLOCK_CORRECTION.delta())
        .map_or(now, |time| time.max(now)))
}

fn backlog(store: &Store, trigger: &Name) -> Result<Backlog> {
    Ok(Backlog {
        on_time: store.backlog(JobKind::Slot, trigger)?,
        catching_up: store.backlog(JobKind::CatchUp, trigger)?,
    })
}

fn record(tx: &Transaction, trigger: &Name, rules: &Rules, due: &Due) -> Result<Vec<Slot>> {
    let owner = tx.keeper()?;
    let slot = |stretch: Stretch, state, reason| Slot {
        trigger_name: trigger.clone(),
        scheduled_for: stretch.first,
        through: stretch.last,
        count: stretch.count.cast_signed(),
        is_catch_up: false,
        run_id: None,
        state,
        reason,
        owner,
    };
    let pause = tx.last_pause()?;
    let is_in_pause = |last| {
        pause
            .as_ref()
            .is_some_and(|it| it.since <= last && it.until >= Some(last))
    };
    let why_missed = |stretch: Stretch| match due.is_leap {
        true => {
            "the clock moved on by more than a year, so only the newest slot is caught up".into()
        }
        false if is_in_pause(stretch.last) => {
            format!("the schedules were paused (catch_up: {})", rules.catch_up)
        }
        false => why_missed(rules.catch_up),
    };
    let missed = due
        .missed
        .map(|stretch| slot(stretch, SlotState::Missed, Some(why_missed(stretch))));
    let accepted = due.accepted.iter().map(|it| Slot {
        is_catch_up: it.is_catch_up,
        ..slot(
            Stretch {
                first: it.slot,
                last: it.slot,
                count: 1,
            },
            SlotState::Waiting,
            None,
        )
    });
    let skipped = due.skipped.map(|stretch| {
        slot(
            stretch,
            SlotState::Skipped,
            Some(why_skipped(rules.overlap)),
        )
    });
    let mut added = Vec::new();
    for slot in missed.into_iter().chain(accepted).chain(skipped) {
        if extends_last_stretch(tx, &slot)? || tx.add_slot(&slot)? {
            if slot.state != SlotState::Waiting {
                tx.note_miss(&slot)?;
            }
            added.push(slot);
        }
    }
    Ok(added)
}

/// A long run under a frequent schedule leaves one row for all that it overlapped.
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
    })
    .map(|()| true)
}

fn why_skipped(overlap: Overlap) -> String {
    match overlap {
        Overlap::Skip => "the previous run was still going (overlap: skip)".into(),
        _ => format!("{} earlier slots had not finished", limits::BACKLOG_SLOTS),
    }
}
