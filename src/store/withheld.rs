//! The marks that the journal leaves on trees. The runner and the servers read them without opening the journal.

use std::collections::HashSet;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Store, Transaction};
use crate::domain::{Name, RunId};
use crate::error::Result;
use crate::sql::Durability;

/// What follows for a tree beyond its text being kept from models and remote clients.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Withholding {
    /// Whether the tree may neither go on nor be retried.
    pub is_barred: bool,
    pub awaits_erasure: bool,
}

impl Store {
    pub fn note_journal_use(&self, cid: RunId) -> Result<()> {
        if self.uses_journal(cid)? {
            return Ok(());
        }
        let sql = "INSERT OR IGNORE INTO journal_trees VALUES (?, NULL)";
        self.write(Durability::Normal, |tx| tx.execute(sql, [cid]))
    }

    /// Whether the tree used the journal, went on from one that did, or was caused by it.
    pub fn uses_journal(&self, cid: RunId) -> Result<bool> {
        self.has_row("SELECT 1 FROM journal_trees WHERE cid = ?", [cid])
    }

    /// Whether history has a tree that `uses_journal` with a run of this tool.
    pub fn tool_uses_journal(&self, tool: &Name) -> Result<bool> {
        let sql = "SELECT 1 FROM journal_trees AS tree CROSS JOIN runs
                   ON run_id = tree.cid OR (runs.cid = tree.cid AND parent_run_id IS NOT NULL) WHERE +tool_name = ?";
        self.has_row(sql, [tool])
    }

    pub fn trees_caused_by(&self, sources: &[String]) -> Result<HashSet<RunId>> {
        let sql = "SELECT cid FROM journal_trees WHERE cause IN (SELECT value FROM json_each(?))";
        let trees = self.all(sql, [json!(sources)], |row| row.get(0))?;
        Ok(trees.into_iter().collect())
    }

    /// Whether the tree's texts are kept from models and remote clients. This never stops the tree.
    pub fn withholds_text_of(&self, cid: RunId) -> Result<bool> {
        self.has_row("SELECT 1 FROM withheld_trees WHERE cid = ?", [cid])
    }

    /// The mark that whatever is made from this tree's texts inherits, if those are withheld. It
    /// never bars.
    pub fn mark_passed_on_by(&self, cid: RunId) -> Result<Option<Withholding>> {
        let sql = "SELECT awaits_erasure FROM withheld_trees WHERE cid = ?";
        self.first(sql, [cid], |row| {
            Ok(Withholding {
                is_barred: false,
                awaits_erasure: row.get(0)?,
            })
        })
    }

    /// Whether the tree may neither go on, nor be retried, nor run its `finally`.
    pub fn is_barred(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM withheld_trees WHERE cid = ? AND is_barred";
        self.has_row(sql, [cid])
    }

    pub fn awaits_erasure(&self, cid: RunId) -> Result<bool> {
        let sql = "SELECT 1 FROM withheld_trees WHERE cid = ? AND awaits_erasure";
        self.has_row(sql, [cid])
    }

    /// The trees that await erasure and have ended, and whose values no handler's next try still needs.
    pub fn trees_to_erase(&self) -> Result<Vec<RunId>> {
        let sql = "SELECT tree.cid FROM withheld_trees AS tree CROSS JOIN runs AS root ON root.run_id = tree.cid
                   WHERE awaits_erasure AND root.completed_at IS NOT NULL
                     AND (is_barred OR NOT (
                          tree.cid IN (SELECT run_id FROM retries)
                         OR tree.cid IN (SELECT key FROM jobs WHERE kind = 'retry')))";
        self.all(sql, [], |row| row.get(0))
    }

    pub fn note_erased(&self, trees: &[RunId]) -> Result<()> {
        let sql = "UPDATE withheld_trees SET awaits_erasure = 0 WHERE cid IN (SELECT value FROM json_each(?))";
        self.write(Durability::Normal, |tx| tx.execute(sql, [json!(trees)]))
    }
}

impl Transaction<'_> {
    /// Records that an event about `source`, a note or a card, will start this tree.
    pub fn note_journal_cause(&self, cid: RunId, source: &str) -> Result<()> {
        let sql = "INSERT INTO journal_trees VALUES (?, ?)";
        self.execute(sql, params![cid, source])
    }

    /// Withholds a tree. It only ever adds to the tree's marks.
    pub fn withhold_tree(&self, cid: RunId, withholding: Withholding) -> Result<()> {
        let sql = "INSERT INTO withheld_trees VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET is_barred = is_barred OR ?2, awaits_erasure = awaits_erasure OR ?3";
        let row = params![cid, withholding.is_barred, withholding.awaits_erasure];
        self.execute(sql, row)
    }

    /// Removes the marks of trees that never came, which a job leaves when it is dropped or passed
    /// over.
    pub fn remove_marks_without_runs(&self) -> Result<()> {
        for table in ["journal_trees", "withheld_trees"] {
            let sql = format!(
                "DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM runs WHERE run_id = {table}.cid)
                 AND NOT EXISTS (SELECT 1 FROM jobs WHERE run_id = {table}.cid)"
            );
            self.execute(&sql, [])?;
        }
        Ok(())
    }
}
