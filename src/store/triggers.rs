//! What the graph keeps beside a trigger's definition, so that an idle scheduler reads no definition.

use std::collections::BTreeMap;

use rusqlite::params;

use super::columns::{Json, Time, json};
use super::{Store, Transaction};
use crate::clock::{Clock, Timestamp, Zone};
use crate::domain::{Cause, Name, Run, RunId, Trigger};
use crate::error::Result;
use crate::limits;

/// How far a schedule has been planned.
pub struct Cursor {
    pub trigger: Trigger,
    /// When it was first seen, enabled or given this schedule.
    pub since: Timestamp,
    /// The three below are absent until it is first planned.
    pub planned_at: Option<Timestamp>,
    /// The workspace's zone at that time.
    pub zone: Option<String>,
    pub next_slot: Option<Timestamp>,
    /// What `planned_at` was before the clock went far back.
    pub left_at: Option<Timestamp>,
}

impl Store {
    /// The schedules that are due, new, planned in another zone or planned far ahead of the clock; and those
    /// that are nearly due and were planned a while ago, since when their zone's rules may have changed.
    pub fn schedules_to_plan(&self, now: Timestamp, zone: Zone) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM triggers WHERE schedule IS NOT NULL
                   AND (next_slot <= ? OR zone IS NOT ? OR planned_at > ? OR (next_slot <= ? AND planned_at < ?))";
        let (too_far, shift) = (
            now + limits::CLOCK_CORRECTION.delta(),
            limits::ZONE_SHIFT.delta(),
        );
        let times = params![
            Time(now),
            zone.name(),
            Time(too_far),
            Time(now + shift),
            Time(now - shift)
        ];
        self.all(sql, times, |row| row.get(0))
    }

    pub fn cursor(&self, trigger: &Name) -> Result<Option<Cursor>> {
        let sql = "SELECT definition, since, planned_at, zone, next_slot, left_at FROM triggers
                   WHERE name = ? AND schedule IS NOT NULL";
        self.first(sql, [trigger], |row| {
            let (Json(trigger), since, planned_at, zone, next_slot, left_at) = row.try_into()?;
            Ok(Cursor {
                trigger,
                since,
                planned_at,
                zone,
                next_slot,
                left_at,
            })
        })
    }

    /// The enabled `@reboot` triggers, each with the boot in which it last fired.
    pub fn triggers_at_boot(&self) -> Result<Vec<(Name, Option<String>)>> {
        let sql = "SELECT name, boot_id FROM triggers LEFT JOIN boots ON trigger_name = name WHERE schedule LIKE '@reboot%'";
        self.all(sql, [], |row| row.try_into())
    }

    pub fn earliest_slot(&self) -> Result<Option<Timestamp>> {
        Ok(self
            .first("SELECT min(next_slot) FROM triggers", [], |row| row.get(0))?
            .flatten())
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
        self.first(sql, [trigger], |row| row.get::<_, RunId>(0))?
            .map_or(Ok(None), |run_id| self.run(run_id))
    }
}

impl Transaction<'_> {
    /// A change of what the trigger waits for, or of whether it does, starts it afresh from now.
    pub(super) fn put_trigger(&self, trigger: &Trigger, file: &str) -> Result<()> {
        let (mut schedule, mut event, mut watch, mut since) = (None, None, None, self.now());
        match &trigger.cause {
            _ if !trigger.enabled => {}
            Cause::Schedule { cron, timezone, .. } => {
                schedule = Some(format!("{cron} {}", timezone.map_or("", Zone::name)))
            }
            Cause::Event {
                event: name,
                watch: None,
                ..
            } => event = name.as_deref(),
            // It is compared with the times of files, which `TOOLS_NOW` does not move.
            Cause::Event {
                watch: Some(pattern),
                ..
            } => (watch, since) = (Some(pattern), Clock::SYSTEM.now()),
        }
        let (name, now) = (&trigger.name, Time(self.now()));
        self.execute(
            "UPDATE triggers SET since = ?2, planned_at = NULL, zone = NULL, next_slot = NULL, left_at = NULL
             WHERE name = ?1 AND (schedule IS NOT ?3 OR watch IS NOT ?4)",
            params![name, Time(since), schedule, watch],
        )?;
        self.execute(
            "INSERT INTO triggers (name, file, created_at, updated_at, invokes, definition, schedule, event, watch, since)
             VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT DO UPDATE
             SET file = ?2, updated_at = ?3, invokes = ?4, definition = ?5, schedule = ?6, event = ?7, watch = ?8",
            params![name, file, now, trigger.invokes, Json(trigger), schedule, event, watch, Time(since)],
        )?;
        let expects = trigger
            .expect_success_every
            .map(|every| every.duration().as_secs_f64());
        self.execute(
            "UPDATE triggers SET enabled_at = iif(?, ifnull(enabled_at, ?), NULL), expects_seconds = ?, secret = ? WHERE name = ?",
            params![trigger.enabled, now, expects, trigger.webhook.as_ref().map(|webhook| &webhook.secret), name],
        )
    }

    pub fn move_cursor(&self, cursor: &Cursor) -> Result<()> {
        let Cursor {
            trigger,
            planned_at,
            zone,
            next_slot,
            left_at,
            since: _,
        } = cursor;
        let sql = "UPDATE triggers SET planned_at = ?, zone = ?, next_slot = ?, left_at = ? WHERE name = ?";
        let values = params![
            planned_at.map(Time),
            zone,
            next_slot.map(Time),
            left_at.map(Time),
            trigger.name
        ];
        self.execute(sql, values)
    }

    /// False when the trigger has had this boot already.
    pub fn note_boot(&self, trigger: &Name, boot_id: &str) -> Result<bool> {
        let sql = "INSERT INTO boots VALUES (?1, ?2) ON CONFLICT DO UPDATE SET boot_id = ?2 WHERE boot_id <> ?2";
        Ok(self.count_changes(sql, params![trigger, boot_id])? == 1)
    }
}
