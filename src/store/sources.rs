//! What runs have read of the journal, and taking their texts back when that becomes private or is forgotten.

use std::collections::{BTreeSet, HashSet};

use chrono::NaiveDate;
use rusqlite::params;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::columns::Json;
use super::{FILE_NAME, JobKind, Store, Transaction, Withholding};
use crate::domain::{Name, Object, RunId};
use crate::error::Result;
use crate::sql;

/// Queries for every text that a run has in the graph, each with its tree.
const TEXTS: [&str; 3] = [
    "SELECT cid, concat_ws(' ', scope, output, whole_scope, whole_output, bookmarks, error, hint, rerun_reason, item ->> 'name', origin ->> 'turn', origin ->> 'vars') FROM runs",
    "SELECT cid, message FROM transcripts CROSS JOIN runs USING (run_id)",
    "SELECT cid, concat_ws(' ', preview, reason) FROM approvals CROSS JOIN runs USING (run_id)",
];

/// A query for the runs of the tree `?1`.
const OF_TREE: &str =
    "SELECT run_id FROM runs WHERE run_id = ?1 OR (cid = ?1 AND parent_run_id IS NOT NULL)";

/// An event that waits for its handler.
pub struct WaitingEvent<Occasion> {
    pub occasion: Occasion,
    trigger: Name,
    place: EventLocation,
}

enum EventLocation {
    Queue { key: String, run_id: RunId },
    Throttle { subject: String },
}

impl Store {
    pub fn sources_of(&self, cid: RunId) -> Result<Vec<String>> {
        self.all(
            "SELECT source FROM run_sources WHERE cid = ?",
            [cid],
            |row| row.get(0),
        )
    }

    pub fn trees_that_read(&self, sources: &[String]) -> Result<HashSet<RunId>> {
        let sql =
            "SELECT DISTINCT cid FROM run_sources WHERE source IN (SELECT value FROM json_each(?))";
        let trees = self.all(sql, [json!(sources)], |row| row.get(0))?;
        Ok(trees.into_iter().collect())
    }

    /// The trees with a text that `is_wanted`. It reads all of history, but not the logs.
    pub fn trees_with_text(&self, is_wanted: impl Fn(&str) -> bool) -> Result<HashSet<RunId>> {
        let mut found = HashSet::new();
        for sql in TEXTS {
            self.all(sql, [], |row| {
                if is_wanted(&String::from_utf8_lossy(
                    row.get_ref(1)?.as_bytes().unwrap_or_default(),
                )) {
                    found.insert(row.get(0)?);
                }
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// Whether the tree could call a tool of `mode: ops`, so that its texts may be about any other tool.
    pub fn tells_of_others(&self, cid: RunId) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM catalogs CROSS JOIN json_each(catalogs.digests) CROSS JOIN definitions ON digest = value
             WHERE catalogs.id IN (SELECT catalog FROM runs WHERE run_id IN ({OF_TREE})) AND definition ->> 'mode' = 'ops'"
        );
        self.has_row(&sql, [cid])
    }

    /// The tools of `mode: ops`, and those that can reach one.
    pub fn tools_that_tell_of_others(&self) -> Result<BTreeSet<Name>> {
        let sql = "SELECT name FROM tools WHERE definition ->> 'mode' = 'ops'";
        let mut waiting: Vec<Name> = self.all(sql, [], |row| row.get(0))?;
        let mut found = BTreeSet::new();
        while let Some(name) = waiting.pop() {
            if found.insert(name.clone()) {
                waiting.extend(self.callers_of(&name)?);
            }
        }
        Ok(found)
    }

    /// The later trees in which an agent went on with a conversation of one of these.
    pub fn trees_that_remember(&self, trees: &HashSet<RunId>) -> Result<Vec<RunId>> {
        // Roots and calls are looked up apart, as no index has the `cid` of both.
        let sql = "WITH trees AS (SELECT value FROM json_each(?))
                   SELECT DISTINCT cid FROM runs JOIN (
                       SELECT session_id, min(seq) AS first FROM runs
                       WHERE session_id IS NOT NULL AND (run_id IN trees OR (cid IN trees AND parent_run_id IS NOT NULL))
                       GROUP BY session_id
                   ) USING (session_id) WHERE seq > first";
        self.all(sql, [json!(trees)], |row| row.get(0))
    }

    /// Each tree that took results from an earlier one, as its retry or its `finally`, paired with
    /// the earlier one. The oldest come first.
    pub fn trees_with_predecessors(&self) -> Result<Vec<(RunId, RunId)>> {
        let sql = "SELECT later.cid, earlier.cid FROM runs AS later
                   CROSS JOIN runs AS earlier ON earlier.run_id = coalesce(later.retry_of, later.origin ->> 'cleans_up_after')
                   ORDER BY later.seq";
        self.all(sql, [], |row| row.try_into())
    }

    /// Whether the last other tree that wrote this card had another input than this one, days aside.
    pub fn card_was_about_another(&self, card_id: &str, cid: RunId) -> Result<bool> {
        let sql = "SELECT own.scope, other.scope FROM runs AS own JOIN runs AS other USING (tool_name)
                   WHERE own.run_id = ?2 AND other.run_id <> ?2 AND other.parent_run_id IS NULL AND (other.card_id = ?1
                       OR EXISTS (SELECT 1 FROM runs WHERE cid = other.cid AND parent_run_id IS NOT NULL AND card_id = ?1))
                   ORDER BY other.seq DESC LIMIT 1";
        let differs = self.first(sql, params![card_id, cid], |row| {
            let (Json::<Object>(mut own), Json::<Object>(mut other)) = row.try_into()?;
            for input in [&mut own, &mut other] {
                input.retain(|_, value| {
                    value
                        .as_str()
                        .is_none_or(|text| text.parse::<NaiveDate>().is_err())
                });
            }
            Ok(own != other)
        })?;
        Ok(differs == Some(true))
    }

    pub fn cards_of_tree(&self, cid: RunId) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT card_id FROM runs WHERE run_id IN ({OF_TREE}) AND card_id IS NOT NULL"
        );
        self.all(&sql, [cid], |row| row.get(0))
    }

    /// The events that wait in the queue, and those that a `throttle` holds back.
    pub fn waiting_events<Occasion: DeserializeOwned>(
        &self,
    ) -> Result<Vec<WaitingEvent<Occasion>>> {
        let queued =
            "SELECT work, name, key, run_id FROM jobs WHERE owner IS NULL AND kind = 'event'";
        let mut events = self.all(queued, [], |row| {
            let (Json(occasion), trigger, key, run_id) = row.try_into()?;
            let place = EventLocation::Queue { key, run_id };
            Ok(WaitingEvent {
                occasion,
                trigger,
                place,
            })
        })?;
        let held = "SELECT latest, trigger_name, subject FROM throttles WHERE latest IS NOT NULL";
        events.extend(self.all(held, [], |row| {
            let (Json(occasion), trigger, subject) = row.try_into()?;
            let place = EventLocation::Throttle { subject };
            Ok(WaitingEvent {
                occasion,
                trigger,
                place,
            })
        })?);
        Ok(events)
    }

    /// Rewrites the file and empties its log, so that nothing which was deleted stays in either.
    pub fn scrub(&self) -> Result<()> {
        sql::scrub(&self.state_dir.join(FILE_NAME))
    }
}

impl Transaction<'_> {
    pub fn add_sources(&self, cid: RunId, sources: &[String]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO run_sources SELECT ?, value FROM json_each(?)";
        self.execute(sql, params![cid, json!(sources)])
    }

    /// Gives the tree `to` the sources of `from`, whose texts it has read.
    pub fn pass_on_sources(&self, from: RunId, to: RunId) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO run_sources
                   SELECT ?2, source FROM run_sources WHERE cid = ?1 AND source NOT GLOB 'days:*'
                   UNION SELECT ?2, cause FROM journal_trees WHERE cid = ?1 AND cause IS NOT NULL";
        self.execute(sql, [from, to])
    }

    /// Erases a tree's texts. Each run keeps its status, its times and the days that it was about.
    /// Without its input, the tree cannot be retried.
    pub fn erase_texts(&self, cid: RunId, why: &str) -> Result<()> {
        for run_id in self.all(OF_TREE, [cid], |row| row.get(0))? {
            self.remove_log_files(run_id);
        }

        let runs = format!(
            "UPDATE runs SET output = NULL, whole_output = NULL, whole_scope = NULL, bookmarks = NULL, hint = ?2,
                 item = json_replace(item, '$.name', ''),
                 card_id = iif(card_id GLOB '*:*:*:*', NULL, card_id),
                 ran_on = NULL, remote_job = NULL,
                 error = iif(error IS NULL, NULL, ?2), rerun_reason = NULL, origin = json_remove(origin, '$.turn', '$.vars'),
                 log_missing = iif(seq IN (SELECT seq FROM run_logs), 'all of it: ' || ?2, log_missing),
                 scope = (SELECT json_group_object(key, value) FROM json_each(scope) WHERE value = date(value))
             WHERE run_id IN ({OF_TREE})"
        );
        self.execute(&runs, params![cid, why])?;
        let logs = format!(
            "DELETE FROM run_logs WHERE seq IN (SELECT seq FROM runs WHERE run_id IN ({OF_TREE}))"
        );
        self.execute(&logs, [cid])?;
        for change in [
            "DELETE FROM transcripts",
            "UPDATE approvals SET preview = '{}', reason = NULL",
        ] {
            self.execute(&format!("{change} WHERE run_id IN ({OF_TREE})"), [cid])?;
        }

        let sources = "DELETE FROM run_sources WHERE cid = ? AND source NOT GLOB 'days:*'";
        self.execute(sources, [cid])?;
        self.execute("UPDATE journal_trees SET cause = NULL WHERE cid = ?", [cid])?;
        let withholding = Withholding {
            is_barred: true,
            awaits_erasure: true,
        };
        self.withhold_tree(cid, withholding)
    }

    /// Marks the tree that will handle the event. An event that a throttle holds back has no tree
    /// yet, and carries the mark itself.
    pub fn withhold_waiting_event<Occasion>(
        &self,
        event: &WaitingEvent<Occasion>,
        withholding: Withholding,
    ) -> Result<()> {
        match &event.place {
            EventLocation::Queue { run_id, .. } => self.withhold_tree(*run_id, withholding),
            EventLocation::Throttle { subject } => {
                let sql = "UPDATE throttles SET latest = json_set(latest, '$.withheld', json(?))
                           WHERE trigger_name = ? AND subject = ? AND latest ->> '$.withheld.awaits_erasure' IS NOT 1";
                self.execute(sql, params![Json(&withholding), event.trigger, subject])
            }
        }
    }

    /// Removes a waiting event. One that a worker has claimed meanwhile is left to the worker.
    pub fn drop_waiting_event<Occasion>(&self, event: &WaitingEvent<Occasion>) -> Result<()> {
        match &event.place {
            EventLocation::Queue { key, .. } => {
                if let Some(job) = self.job_with_key(JobKind::Event, &event.trigger, key)?
                    && job.owner.is_none()
                {
                    self.withdraw_job(&job)?;
                }
            }
            EventLocation::Throttle { subject } => {
                let sql =
                    "UPDATE throttles SET latest = NULL WHERE trigger_name = ? AND subject = ?";
                self.execute(sql, params![event.trigger, subject])?;
            }
        }
        Ok(())
    }
}
