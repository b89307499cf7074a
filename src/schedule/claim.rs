//! Writes the planner's decisions to the ledger. One transaction reads a trigger's cursor, claims its
//! due slots and moves the cursor, so however many schedulers run, a slot is planned once.

use std::collections::HashMap;

use super::planner::{Backlog, Plan, Rules, Stretch};
use crate::clock::{Timestamp, Zone};
use crate::domain::{CatchUp, Name, Overlap};
use crate::error::Result;
use crate::limits;
use crate::sql::Durability;
use crate::store::{Cursor, Slot, SlotState, Store};

/// Gives the slots that it added: those that now wait, and those that will not run.
pub fn claim_due(store: &Store, zone: Zone, now: Timestamp) -> Result<Vec<Slot>> {
    let names = store.schedules_to_plan(now, zone, now + limits::CLOCK_CORRECTION.delta())?;
    if names.is_empty() {
        return Ok(Vec::new());
    }
    store.atomically(Durability::Full, || {
        let (backlogs, mut added) = (backlogs(store)?, Vec::new());
        for name in &names {
            let Some(cursor) = store.cursor(name)? else { continue };
            let Some(rules) = Rules::of(&cursor.trigger, zone) else { continue };
            let plan = match oldest_unplanned(store, &cursor, &rules, zone, now)? {
                Some(slot) => rules.plan(slot, backlogs.get(name).copied().unwrap_or_default(), now),
                None => Plan::default(),
            };
            store.move_cursor(name, now, zone, plan.next_slot)?;
            added.extend(record(store, name, &rules, &plan)?);
        }
        Ok(added)
    })
}

/// A cursor only moves forward, so a clock that is set back repeats nothing.
fn oldest_unplanned(
    store: &Store,
    cursor: &Cursor,
    rules: &Rules,
    zone: Zone,
    now: Timestamp,
) -> Result<Option<Timestamp>> {
    // The exception is a clock that was wrong by so much that waiting for it would silence the schedule.
    // Then only the slots that really ran stay in the ledger, which keeps them from running again.
    if cursor.planned_at.unwrap_or(cursor.since) > now + limits::CLOCK_CORRECTION.delta() {
        let taken_back = store.take_back_slots(&cursor.trigger.name, now)?;
        return Ok(taken_back.into_iter().chain(rules.first_slot(now)).min());
    }
    let Some(planned_at) = cursor.planned_at else { return Ok(rules.first_slot(cursor.since)) };
    if rules.zone != zone || cursor.zone.as_deref() == Some(zone.name()) {
        return Ok(cursor.next_slot);
    }
    // The workspace has another zone now. Slots that were overdue in the old one are still owed.
    let overdue = cursor.next_slot.is_some_and(|slot| slot <= now);
    let after_planned = rules.schedule.after(planned_at, rules.zone).next();
    Ok(if overdue { after_planned } else { after_planned.max(rules.first_slot(now)) })
}

/// The time after which a trigger's slots are still to come: now, unless the clock has been set back.
pub fn coming_after(store: &Store, trigger: &Name, now: Timestamp) -> Result<Timestamp> {
    let planned_at = store.cursor(trigger)?.map(|cursor| cursor.planned_at.unwrap_or(cursor.since));
    Ok(planned_at
        .filter(|time| *time <= now + limits::CLOCK_CORRECTION.delta())
        .map_or(now, |time| time.max(now)))
}

fn backlogs(store: &Store) -> Result<HashMap<Name, Backlog>> {
    let mut backlogs: HashMap<Name, Backlog> = HashMap::new();
    for slot in store.open_slots()? {
        let backlog = backlogs.entry(slot.trigger_name).or_default();
        *(if slot.is_catch_up { &mut backlog.catching_up } else { &mut backlog.on_time }) += 1;
    }
    Ok(backlogs)
}

fn record(store: &Store, trigger: &Name, rules: &Rules, plan: &Plan) -> Result<Vec<Slot>> {
    let owner = store.owner()?;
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
    let missed =
        plan.missed.map(|stretch| slot(stretch, SlotState::Missed, Some(why_missed(rules.catch_up))));
    let claimed = plan.claims.iter().map(|claim| Slot {
        is_catch_up: claim.is_catch_up,
        ..slot(Stretch { first: claim.slot, last: claim.slot, count: 1 }, SlotState::Waiting, None)
    });
    let skipped =
        plan.skipped.map(|stretch| slot(stretch, SlotState::Skipped, Some(why_skipped(rules.overlap))));
    let mut added = Vec::new();
    for slot in missed.into_iter().chain(claimed).chain(skipped) {
        if extends_last_stretch(store, &slot)? || store.add_slot(&slot)? {
            added.push(slot);
        }
    }
    Ok(added)
}

/// A long run under a frequent schedule leaves one row for all that it overlapped.
fn extends_last_stretch(store: &Store, slot: &Slot) -> Result<bool> {
    if slot.state != SlotState::Skipped {
        return Ok(false);
    }
    let continues = |last: &Slot| last.reason == slot.reason && last.through < slot.scheduled_for;
    let Some(last) = store.slots_of(&slot.trigger_name, 1)?.pop().filter(continues) else { return Ok(false) };
    store.update_slot(&Slot { through: slot.through, count: last.count + slot.count, ..last }).map(|()| true)
}

pub fn why_missed(catch_up: CatchUp) -> String {
    match catch_up {
        CatchUp::All => {
            format!("no scheduler was running, and only the last {} are caught up", limits::BACKLOG_SLOTS)
        }
        _ => format!("no scheduler was running (catch_up: {catch_up})"),
    }
}

fn why_skipped(overlap: Overlap) -> String {
    match overlap {
        Overlap::Skip => "the previous run was still going (overlap: skip)".into(),
        _ => format!("{} earlier slots had not finished", limits::BACKLOG_SLOTS),
    }
}
