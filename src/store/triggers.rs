//! What the graph keeps beside a trigger's definition, so that an idle scheduler reads no definition.

use std::collections::{BTreeMap, HashMap};
use std::time::SystemTime;

use rusqlite::params;

use super::Store;
use super::columns::{Json, Time, json};
use crate::clock::{self, Timestamp, Zone};
use crate::domain::{Cause, Name, Run, RunId, Trigger};
use crate::error::Result;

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
}

pub struct Watch {
    pub trigger: Trigger,
    /// Until the first scan: when the watch began. Older files are not news.
    pub unscanned_since: Option<Timestamp>,
}

/// A watched file's size and time of modification, as its last event had them.
pub type FileVersion = (i64, i64);

impl Store {
    /// A change of what the trigger waits for, or of whether it does, starts it afresh from now.
    pub(super) fn put_trigger(&self, trigger: &Trigger, file: &str) -> Result<()> {
        let (mut schedule, mut event, mut watch, mut since) = (None, None, None, clock::now());
        match &trigger.cause {
            _ if !trigger.enabled => {}
            Cause::Schedule { cron, timezone, .. } => {
                schedule = Some(format!("{cron} {}", timezone.map_or("", Zone::name)))
            }
            Cause::Event { event: name, watch: None, .. } => event = name.as_deref(),
            // It is compared with the times of files, which `TOOLS_NOW` does not move.
            Cause::Event { watch: Some(pattern), .. } => {
                (watch, since) = (Some(pattern), SystemTime::now().into())
            }
        }
        let (name, now) = (&trigger.name, Time::now());
        self.execute(
            "UPDATE triggers SET since = ?2, planned_at = NULL, zone = NULL, next_slot = NULL
             WHERE name = ?1 AND (schedule IS NOT ?3 OR watch IS NOT ?4)",
            params![name, Time(since), schedule, watch],
        )?;
        self.execute(
            "INSERT INTO triggers (name, file, created_at, updated_at, invokes, definition, schedule, event, watch, since)
             VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
             ON CONFLICT DO UPDATE
             SET file = ?2, updated_at = ?3, invokes = ?4, definition = ?5, schedule = ?6, event = ?7, watch = ?8",
            params![name, file, now, trigger.invokes, Json(trigger), schedule, event, watch, Time(since)],
        )
        .map(drop)
    }

    /// The schedules that are due, new, planned in another zone, or planned later than `too_far`.
    pub fn schedules_to_plan(&self, now: Timestamp, zone: Zone, too_far: Timestamp) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM triggers WHERE schedule IS NOT NULL AND (next_slot <= ? OR zone IS NOT ? OR planned_at > ?)";
        self.all(sql, params![Time(now), zone.name(), Time(too_far)], |row| row.get(0))
    }

    pub fn cursor(&self, trigger: &Name) -> Result<Option<Cursor>> {
        let sql = "SELECT definition, since, planned_at, zone, next_slot FROM triggers WHERE name = ? AND schedule IS NOT NULL";
        self.first(sql, [trigger], |row| {
            let (Json(trigger), since, planned_at, zone, next_slot) = row.try_into()?;
            Ok(Cursor { trigger, since, planned_at, zone, next_slot })
        })
    }

    pub fn move_cursor(
        &self,
        trigger: &Name,
        now: Timestamp,
        zone: Zone,
        next_slot: Option<Timestamp>,
    ) -> Result<()> {
        let sql = "UPDATE triggers SET planned_at = ?, zone = ?, next_slot = ? WHERE name = ?";
        self.execute(sql, params![Time(now), zone.name(), next_slot.map(Time), trigger]).map(drop)
    }

    pub fn earliest_slot(&self) -> Result<Option<Timestamp>> {
        Ok(self.first("SELECT min(next_slot) FROM triggers", [], |row| row.get(0))?.flatten())
    }

    /// When each trigger last changed, whichever process noticed.
    pub fn trigger_versions(&self) -> Result<BTreeMap<Name, String>> {
        Ok(self.all("SELECT name, updated_at FROM triggers", [], |row| row.try_into())?.into_iter().collect())
    }

    /// The enabled triggers for an event, and with `with_watches` those that watch files, in name order.
    pub fn listeners(&self, event: &str, with_watches: bool) -> Result<Vec<Trigger>> {
        let sql =
            "SELECT definition FROM triggers WHERE event = ? OR (? AND watch IS NOT NULL) ORDER BY +name";
        self.all(sql, params![event, with_watches], |row| json(row, 0))
    }

    pub fn last_run_by(&self, trigger: &Name) -> Result<Option<Run>> {
        let sql = "SELECT run_id FROM runs WHERE trigger_name = ? AND trigger_name <> 'manual' AND parent_run_id IS NULL
                   ORDER BY seq DESC LIMIT 1";
        self.first(sql, [trigger], |row| row.get::<_, RunId>(0))?.map_or(Ok(None), |run_id| self.run(run_id))
    }

    pub fn watches(&self) -> Result<Vec<Watch>> {
        let sql = "SELECT definition, iif(planned_at IS NULL, since, NULL) FROM triggers WHERE watch IS NOT NULL ORDER BY +name";
        self.all(sql, [], |row| Ok(Watch { trigger: json(row, 0)?, unscanned_since: row.get(1)? }))
    }

    /// Forgets an earlier watch's files. False when another process has made the first scan.
    pub fn begin_watch(&self, trigger: &Name) -> Result<bool> {
        let sql = "UPDATE triggers SET planned_at = ? WHERE name = ? AND planned_at IS NULL";
        let is_first = self.execute(sql, params![Time::now(), trigger])? == 1;
        self.execute("DELETE FROM watched_files WHERE trigger_name = ? AND ?", params![trigger, is_first])?;
        Ok(is_first)
    }

    pub fn watched_files(&self, trigger: &Name) -> Result<HashMap<String, FileVersion>> {
        let sql = "SELECT path, size, modified FROM watched_files WHERE trigger_name = ?";
        Ok(self
            .all(sql, [trigger], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?
            .into_iter()
            .collect())
    }

    pub fn put_watched_file(&self, trigger: &Name, path: &str, (size, modified): FileVersion) -> Result<()> {
        self.execute("REPLACE INTO watched_files VALUES (?, ?, ?, ?)", params![trigger, path, size, modified])
            .map(drop)
    }

    pub fn forget_watched_file(&self, trigger: &Name, path: &str) -> Result<()> {
        self.execute("DELETE FROM watched_files WHERE trigger_name = ? AND path = ?", params![trigger, path])
            .map(drop)
    }
}
