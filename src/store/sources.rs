//! What runs have read of the journal, and taking their texts back when that becomes private or is forgotten.

use std::collections::HashSet;

use rusqlite::params;
use serde_json::json;

use super::{FILE_NAME, Store, Transaction};
use crate::domain::RunId;
use crate::error::Result;
use crate::sql::{self, Durability};

/// Every text that a run has in the graph, with its tree.
const TEXTS: [&str; 3] = [
    "SELECT cid, concat_ws(' ', scope, output, whole_scope, whole_output, bookmarks, error, hint, origin ->> 'turn', origin ->> 'vars') FROM runs",
    "SELECT cid, message FROM transcripts CROSS JOIN runs USING (run_id)",
    "SELECT cid, concat_ws(' ', preview, reason) FROM approvals CROSS JOIN runs USING (run_id)",
];

/// The runs of the tree `?1`.
const OF_TREE: &str =
    "SELECT run_id FROM runs WHERE run_id = ?1 OR (cid = ?1 AND parent_run_id IS NOT NULL)";

impl Store {
    pub fn add_sources(&self, cid: RunId, sources: &[String]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO run_sources SELECT ?, value FROM json_each(?)";
        self.write(Durability::Normal, |tx| {
            tx.execute(sql, params![cid, json!(sources)])
        })
    }

    pub fn sources_of(&self, cid: RunId) -> Result<Vec<String>> {
        self.all(
            "SELECT source FROM run_sources WHERE cid = ?",
            [cid],
            |row| row.get(0),
        )
    }

    pub fn trees_that_read(&self, sources: &[String]) -> Result<Vec<RunId>> {
        let sql =
            "SELECT DISTINCT cid FROM run_sources WHERE source IN (SELECT value FROM json_each(?))";
        self.all(sql, [json!(sources)], |row| row.get(0))
    }

    /// Reads all of history, but not the logs.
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

    /// Each with its tree.
    pub fn runs_with_logs(&self) -> Result<Vec<(RunId, RunId)>> {
        let sql = "SELECT run_id, cid FROM runs
                   WHERE run_id IN (SELECT run_id FROM log_files) OR completed_at IS NULL";
        self.all(sql, [], |row| row.try_into())
    }

    /// The later trees in which an agent went on with a conversation of one of these.
    pub fn trees_that_remember(&self, trees: &HashSet<RunId>) -> Result<Vec<RunId>> {
        let sql = "SELECT DISTINCT cid FROM runs JOIN (
                       SELECT session_id, min(seq) AS first FROM runs
                       WHERE session_id IS NOT NULL AND cid IN (SELECT value FROM json_each(?)) GROUP BY session_id
                   ) USING (session_id) WHERE seq > first";
        self.all(sql, [json!(trees)], |row| row.get(0))
    }

    /// Each tree that took results from an earlier one, as its retry or its `finally`, with that one. Oldest first.
    pub fn trees_with_forerunners(&self) -> Result<Vec<(RunId, RunId)>> {
        let sql = "SELECT later.cid, earlier.cid FROM runs AS later
                   CROSS JOIN runs AS earlier ON earlier.run_id = coalesce(later.retry_of, later.origin ->> 'cleans_up_after')
                   ORDER BY later.seq";
        self.all(sql, [], |row| row.try_into())
    }

    pub fn cards_of_tree(&self, cid: RunId) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT DISTINCT card_id FROM runs WHERE run_id IN ({OF_TREE}) AND card_id IS NOT NULL"
        );
        self.all(&sql, [cid], |row| row.get(0))
    }

    pub fn withholds_any(&self) -> Result<bool> {
        Ok(self
            .first("SELECT 1 FROM withheld_trees", [], |_| Ok(()))?
            .is_some())
    }

    /// Whether a run is part of a withheld tree.
    pub fn is_withheld(&self, run_id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM runs JOIN withheld_trees USING (cid) WHERE run_id = ?";
        Ok(self.first(sql, [run_id], |_| Ok(()))?.is_some())
    }

    /// Rewrites the file and empties its log, so that nothing which was deleted stays in either.
    pub fn scrub(&self) -> Result<()> {
        sql::scrub(&self.state_dir.join(FILE_NAME))
    }
}

impl Transaction<'_> {
    pub fn withhold_tree(&self, cid: RunId) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO withheld_trees SELECT run_id FROM runs WHERE run_id = ?",
            [cid],
        )
    }

    /// Leaves of each run its status, its times and the days that it was about.
    pub fn erase_texts(&self, cid: RunId, why: &str) -> Result<()> {
        self.all(OF_TREE, [cid], |row| row.get(0))?
            .into_iter()
            .for_each(|run_id| self.remove_log_files(run_id));
        let runs = format!(
            "UPDATE runs SET output = NULL, whole_output = NULL, whole_scope = NULL, bookmarks = NULL, hint = ?2,
                 error = iif(error IS NULL, NULL, ?2), origin = json_remove(origin, '$.turn', '$.vars'),
                 log_missing = iif(run_id IN (SELECT run_id FROM log_files), 'all of it: ' || ?2, log_missing),
                 scope = (SELECT json_group_object(key, value) FROM json_each(scope) WHERE value = date(value))
             WHERE run_id IN ({OF_TREE})"
        );
        self.execute(&runs, params![cid, why])?;
        for change in [
            "DELETE FROM transcripts",
            "DELETE FROM log_files",
            "DELETE FROM locks",
            "UPDATE approvals SET preview = '{}', reason = NULL",
        ] {
            self.execute(&format!("{change} WHERE run_id IN ({OF_TREE})"), [cid])?;
        }
        self.execute(
            "DELETE FROM run_sources WHERE cid = ? AND source NOT GLOB 'days:*'",
            [cid],
        )
    }

    /// Removes the waiting and the held-back events whose payloads are `is_wanted`.
    pub fn withdraw_events(&self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let sql = "SELECT kind, name, key, work FROM jobs WHERE owner IS NULL AND kind = 'event'";
        let waiting: Vec<(_, _, String, String)> = self.all(sql, [], |row| row.try_into())?;
        for (kind, name, key, _) in waiting
            .into_iter()
            .filter(|(_, _, _, work)| is_wanted(work))
        {
            self.job_with_key(kind, &name, &key)?
                .iter()
                .try_for_each(|job| self.withdraw_job(job))?;
        }
        let held: Vec<(i64, String)> = self.all(
            "SELECT rowid, latest FROM throttles WHERE latest IS NOT NULL",
            [],
            |row| row.try_into(),
        )?;
        for (row, _) in held.into_iter().filter(|(_, work)| is_wanted(work)) {
            self.execute("UPDATE throttles SET latest = NULL WHERE rowid = ?", [row])?;
        }
        Ok(())
    }
}
