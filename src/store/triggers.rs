//! What the graph keeps beside a trigger's definition, so that an idle scheduler reads no definition.

use std::collections::BTreeMap;

use chrono::{NaiveDate, TimeDelta};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::columns::{Json, SqlTime, json, optional_json};
use super::{Store, Transaction};
use crate::clock::{Clock, Timestamp, Zone, start_of_day};
use crate::domain::{Cause, Name, Run, RunId, Timing, Trigger};
use crate::error::Result;
use crate::limits;

/// How far a schedule has been planned.
pub struct Cursor {
    pub trigger: Trigger,
    /// The minute with which its slots start: when it was first seen or enabled, or its schedule
    /// was edited.
    pub since: Timestamp,
    /// This and the next two are `None` until the schedule is first planned.
    pub planned_at: Option<Timestamp>,
    /// The workspace's zone at that time.
    pub zone: Option<String>,
    pub next_slot: Option<Timestamp>,
    /// What `planned_at` was before the clock went far back.
    pub left_at: Option<Timestamp>,
    /// The replaced schedules that still have slots due, oldest first. While there are any, `since`
    /// is the oldest unplanned slot of the first.
    pub earlier: Vec<EarlierSchedule>,
    /// What `day_to_come` was when the schedule was edited.
    pub pending_day: Option<NaiveDate>,
}

impl Cursor {
    /// The day of the schedule's first slot after `time`, in the zone that it was planned in.
    /// `None` if that day has had a slot already.
    pub fn day_to_come(&self, time: Timestamp) -> Option<NaiveDate> {
        let timing = self.trigger.timing()?;
        let planned_in = Zone::from_name(self.zone.as_deref()?);
        let zone = timing.timezone.or(planned_in)?;
        let schedule = timing.schedule().ok()?;
        let slot = schedule.after(time, zone).next()?;
        let day = slot.with_timezone(&zone).date_naive();
        let eve = start_of_day(day, zone) - TimeDelta::seconds(1);
        let is_first = schedule.after(eve, zone).next() == Some(slot);
        is_first.then_some(day)
    }

    /// The minute from which the schedule's slots have not been planned.
    fn oldest_unplanned(&self) -> Option<Timestamp> {
        match self.planned_at {
            Some(_) => self.next_slot,
            None => Some(self.since),
        }
    }
}

/// A schedule that was edited while slots of it were due.
#[derive(Serialize, Deserialize)]
pub struct EarlierSchedule {
    pub timing: Timing,
    pub until: Timestamp,
}

/// The text that stands for a schedule in the column `schedule`. That of one which fires at boot
/// starts with `@reboot`.
fn key_of(timing: &Timing) -> String {
    let mut parts = timing.crons().to_vec();
    parts.sort_by_key(|cron| !cron.eq_ignore_ascii_case("@reboot"));
    parts.extend(timing.every.map(|interval| format!("every {interval}")));
    let zone = timing.timezone.map_or("", Zone::name);
    format!("{} {zone}", parts.join(" | "))
}

impl Store {
    /// The schedules that are due, new, planned in another zone or planned far ahead of the clock; and those
    /// that are nearly due and were planned a while ago, since when their zone's rules may have changed.
    pub fn schedules_to_plan(&self, now: Timestamp, zone: Zone) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM triggers WHERE schedule IS NOT NULL
                   AND (due_at <= ?1 OR zone IS NOT ?2 OR planned_at > ?3 OR (next_slot BETWEEN ?1 AND ?4 AND planned_at < ?5))";
        let too_far = now + limits::CLOCK_CORRECTION.delta();
        let shift = limits::ZONE_SHIFT.delta();
        let times = params![
            SqlTime(now),
            zone.name(),
            SqlTime(too_far),
            SqlTime(now + shift),
            SqlTime(now - shift)
        ];
        self.all(sql, times, |row| row.get(0))
    }

    pub fn cursor(&self, trigger: &Name) -> Result<Option<Cursor>> {
        let sql =
            "SELECT definition, since, planned_at, zone, next_slot, left_at, earlier, pending_day FROM triggers
                   WHERE name = ? AND schedule IS NOT NULL";
        self.first(sql, [trigger], |row| {
            Ok(Cursor {
                trigger: json(row, 0)?,
                since: row.get(1)?,
                planned_at: row.get(2)?,
                zone: row.get(3)?,
                next_slot: row.get(4)?,
                left_at: row.get(5)?,
                earlier: optional_json(row, 6)?.unwrap_or_default(),
                pending_day: row.get(7)?,
            })
        })
    }

    /// The enabled `@reboot` triggers, each with the boot in which it last fired.
    pub fn triggers_at_boot(&self) -> Result<Vec<(Name, Option<String>)>> {
        let sql = "SELECT name, boot_id FROM triggers LEFT JOIN boots ON trigger_name = name WHERE schedule LIKE '@reboot%'";
        self.all(sql, [], |row| row.try_into())
    }

    pub fn earliest_start(&self) -> Result<Option<Timestamp>> {
        Ok(self
            .first("SELECT min(due_at) FROM triggers", [], |row| row.get(0))?
            .flatten())
    }

    /// Whether a trigger's file has gone, and the graph still keeps its slots for its return.
    pub fn is_trigger_away(&self, trigger: &Name) -> Result<bool> {
        let sql = "SELECT 1 FROM known_triggers WHERE name = ? AND removed_at IS NOT NULL";
        self.has_row(sql, [trigger])
    }

    /// The `relative_dates` that `move_cursor` was last given for this trigger.
    pub fn last_relative_dates(&self, trigger: &Name) -> Result<Vec<(String, String)>> {
        let sql = "SELECT dating FROM known_triggers WHERE name = ? AND dating IS NOT NULL";
        Ok(self
            .first(sql, [trigger], |row| json(row, 0))?
            .unwrap_or_default())
    }

    /// When the trigger's file last came back after it had gone.
    pub fn trigger_returned_at(&self, trigger: &Name) -> Result<Option<Timestamp>> {
        let sql = "SELECT returned_at FROM triggers WHERE name = ?";
        Ok(self.first(sql, [trigger], |row| row.get(0))?.flatten())
    }

    /// A trigger's definition, also while its file is gone.
    pub fn known_trigger(&self, trigger: &Name) -> Result<Option<Trigger>> {
        let sql = "SELECT definition FROM known_triggers WHERE name = ?";
        self.first(sql, [trigger], |row| json(row, 0))
    }

    /// When each trigger last changed, whichever process noticed.
    pub fn trigger_versions(&self) -> Result<BTreeMap<Name, String>> {
        Ok(self
            .all("SELECT name, updated_at FROM triggers", [], |row| {
                row.try_into()
            })?
            .into_iter()
            .collect())
    }

    /// The enabled triggers for an event, and with `with_watches` those that watch files, in name order.
    pub fn listeners(&self, event: &str, with_watches: bool) -> Result<Vec<Trigger>> {
        let sql = "SELECT definition FROM triggers WHERE event = ? OR (? AND watch IS NOT NULL) ORDER BY +name";
        self.all(sql, params![event, with_watches], |row| json(row, 0))
    }

    pub fn last_run_by(&self, trigger: &Name) -> Result<Option<Run>> {
        let sql = "SELECT run_id FROM runs WHERE trigger_name = ? AND parent_run_id IS NULL
                   ORDER BY seq DESC LIMIT 1";
        match self.first(sql, [trigger], |row| row.get::<_, RunId>(0))? {
            Some(run_id) => self.run(run_id),
            None => Ok(None),
        }
    }
}

impl Transaction<'_> {
    /// Stores a trigger. A change of what it waits for, or of whether it is enabled, starts it
    /// afresh from now. The slots that are due by then stay due.
    pub(super) fn put_trigger(&self, trigger: &Trigger, file: &str) -> Result<()> {
        let name = &trigger.name;
        let now = SqlTime(self.now());
        self.forget_triggers_away(Some(trigger))?;
        self.execute(
            "UPDATE known_triggers SET removed_at = NULL, returned_at = ? WHERE name = ? AND removed_at IS NOT NULL",
            params![now, name],
        )?;

        let mut schedule = None;
        let mut event = None;
        let mut watch = None;
        let mut since = self.now();
        let mut earlier = Vec::new();
        let mut pending_day = None;
        match &trigger.cause {
            _ if !trigger.enabled => {}
            // A check-in's slots are only expected, so no scheduler plans them.
            Cause::Schedule(_) if trigger.is_check_in() => {}
            Cause::CheckIn => {}
            Cause::Schedule(timing) => {
                schedule = Some(key_of(timing));
                let cursor = self.cursor(name)?;
                if let Some(cursor) = &cursor {
                    pending_day = cursor.pending_day.or(cursor.day_to_come(since));
                }
                if let Some(cursor) = cursor
                    && let Some(oldest) = cursor.oldest_unplanned()
                    && oldest <= since
                    && let Cause::Schedule(timing) = cursor.trigger.cause
                {
                    earlier = cursor.earlier;
                    earlier.push(EarlierSchedule {
                        timing,
                        until: since,
                    });
                    since = oldest;
                }
            }
            Cause::Event {
                event: name,
                watch: None,
                ..
            } => event = name.as_deref(),
            // `since` is compared with the times of files, which `TOOLS_NOW` does not move.
            Cause::Event {
                watch: Some(pattern),
                ..
            } => {
                watch = Some(pattern);
                since = Clock::SYSTEM.now();
            }
        }

        let has_new_slots = trigger.is_check_in()
            && self
                .known_trigger(name)?
                .is_some_and(|old| old.cause != trigger.cause);
        self.execute(
            "UPDATE known_triggers
             SET since = ?2, earlier = ?5, pending_day = ?6, planned_at = NULL, zone = NULL, next_slot = NULL, left_at = NULL
             WHERE name = ?1 AND (schedule IS NOT ?3 OR watch IS NOT ?4 OR ?7)",
            params![name, SqlTime(since), schedule, watch, Json(earlier), pending_day, has_new_slots],
        )?;
        // With another jitter the next slot is due at another time, which the planner works out.
        self.execute(
            "INSERT INTO known_triggers (name, file, created_at, updated_at, invokes, definition, schedule, event, watch, since)
             VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT DO UPDATE
             SET file = ?2, updated_at = ?3, invokes = ?4, definition = ?5, schedule = ?6, event = ?7, watch = ?8,
                 due_at = next_slot",
            params![name, file, now, trigger.invokes, Json(trigger), schedule, event, watch, SqlTime(since)],
        )?;
        let expects = trigger
            .expect_success_every
            .map(|every| every.duration().as_secs_f64());
        let secret = trigger.secret();
        self.execute(
            "UPDATE known_triggers
             SET enabled_at = iif(?, ifnull(enabled_at, ?), NULL), expects_seconds = ?, has_slot_deadline = ?, secret = ?
             WHERE name = ?",
            params![trigger.enabled, now, expects, trigger.expect_success_within.is_some(), secret, name],
        )
    }

    /// Marks a trigger as gone. Its file may only be on another branch, so all that is known of it
    /// is kept for a while.
    pub(super) fn remove_trigger(&self, name: &Name) -> Result<()> {
        self.forget_triggers_away(None)?;
        let sql = "UPDATE known_triggers SET removed_at = ? WHERE name = ?";
        self.execute(sql, params![SqlTime(self.now()), name])
    }

    /// Forgets the triggers that have been gone too long, and one whose name `newcomer` takes for
    /// another tool.
    fn forget_triggers_away(&self, newcomer: Option<&Trigger>) -> Result<()> {
        let sql = "DELETE FROM known_triggers INDEXED BY triggers_away
                   WHERE removed_at IS NOT NULL AND (removed_at < ? OR (name = ? AND invokes <> ?)) RETURNING name";
        let values = params![
            SqlTime(self.now() - limits::TRIGGER_ABSENCE.delta()),
            newcomer.map(|trigger| &trigger.name),
            newcomer.map(|trigger| &trigger.invokes)
        ];
        for name in self.all(sql, values, |row| row.get::<_, Name>(0))? {
            for sql in [
                "DELETE FROM watched_files WHERE trigger_name = ?",
                "DELETE FROM undone_days WHERE trigger_name = ?",
                "DELETE FROM jobs WHERE kind IN ('slot', 'catch_up') AND name = ? AND owner IS NULL",
                "UPDATE slots SET state = 'skipped', reason = 'the trigger was removed'
                 WHERE trigger_name = ? AND state = 'waiting'",
            ] {
                self.execute(sql, [&name])?;
            }
        }
        Ok(())
    }

    /// Stores how far a schedule has been planned. The next slot is due `delay` after its time.
    pub fn move_cursor(
        &self,
        cursor: &Cursor,
        delay: TimeDelta,
        relative_dates: &impl Serialize,
    ) -> Result<()> {
        let sql = "UPDATE known_triggers
                   SET since = ?, planned_at = ?, zone = ?, next_slot = ?, due_at = ?, left_at = ?, earlier = ?,
                       dating = ?, pending_day = NULL
                   WHERE name = ?";
        let values = params![
            SqlTime(cursor.since),
            cursor.planned_at.map(SqlTime),
            cursor.zone,
            cursor.next_slot.map(SqlTime),
            cursor.next_slot.map(|slot| SqlTime(slot + delay)),
            cursor.left_at.map(SqlTime),
            Json(&cursor.earlier),
            Json(relative_dates),
            cursor.trigger.name
        ];
        self.execute(sql, values)
    }

    /// Records that a trigger fired in this boot. Returns false if it had already.
    pub fn note_boot(&self, trigger: &Name, boot_id: &str) -> Result<bool> {
        let sql = "INSERT INTO boots VALUES (?1, ?2) ON CONFLICT DO UPDATE SET boot_id = ?2 WHERE boot_id <> ?2";
        Ok(self.count_changes(sql, params![trigger, boot_id])? == 1)
    }
}
