//! The definitions that runs ran. Each is stored once, by its digest, and a catalog names those of one tree.

use std::sync::Arc;

use rusqlite::params;

use super::columns::{Json, json, optional_json};
use super::{Store, Transaction};
use crate::domain::{Object, RunId, Tool};
use crate::error::Result;
use crate::text;

/// Some definitions, each with its digest, and the `vars` that went with them.
pub struct StoredCatalog {
    /// The first 64 bits of a digest of all that the catalog holds.
    pub id: i64,
    tools: Vec<(String, Arc<Tool>)>,
    vars: String,
}

impl StoredCatalog {
    /// The tools must come in the order of their names.
    pub fn of(tools: impl Iterator<Item = Arc<Tool>>, vars: Object) -> Self {
        let vars = serde_json::Value::Object(vars).to_string();
        let tools: Vec<(String, Arc<Tool>)> = tools.map(|tool| (tool.digest(), tool)).collect();
        let digests: String = tools.iter().map(|(digest, _)| digest.as_str()).collect();
        let id =
            u64::from_str_radix(&text::digest(&(digests + &vars))[..16], 16).unwrap_or_default();
        Self {
            id: id.cast_signed(),
            tools,
            vars,
        }
    }
}

impl Store {
    /// The definitions that a run could reach when it last ran. A run of format 1 or 2 has none.
    pub fn definitions_of(&self, run_id: RunId) -> Result<Vec<Tool>> {
        let sql = "SELECT definition FROM runs CROSS JOIN catalogs ON catalogs.id = runs.catalog
                   CROSS JOIN json_each(catalogs.digests) CROSS JOIN definitions ON digest = value WHERE run_id = ?";
        self.all(sql, [run_id], |row| json(row, 0))
    }

    /// The settings' `vars` when a run last ran, masked. A run of an earlier format has none.
    pub fn vars_of(&self, run_id: RunId) -> Result<Option<Object>> {
        let sql = "SELECT vars FROM runs CROSS JOIN catalogs ON catalogs.id = runs.catalog WHERE run_id = ?";
        let vars = self.first(sql, [run_id], |row| optional_json(row, 0))?;
        Ok(vars.flatten())
    }
}

impl Transaction<'_> {
    pub fn save_catalog(&self, catalog: &StoredCatalog) -> Result<()> {
        let sql = "SELECT 1 FROM catalogs WHERE id = ?";
        if self.has_row(sql, [catalog.id])? {
            return Ok(());
        }
        let mut digests = Vec::new();
        for (digest, tool) in &catalog.tools {
            let sql = "INSERT OR IGNORE INTO definitions VALUES (?, ?)";
            self.execute(sql, params![digest, Json(tool)])?;
            digests.push(digest);
        }
        let sql = "INSERT INTO catalogs VALUES (?, ?, ?)";
        self.execute(sql, params![catalog.id, Json(digests), catalog.vars])
    }

    /// Removes the catalogs and definitions that no run names. It has to read all runs.
    pub(super) fn remove_unused_definitions(&self) -> Result<()> {
        self.execute(
            "DELETE FROM catalogs WHERE id NOT IN (SELECT catalog FROM runs WHERE catalog IS NOT NULL)",
            [],
        )?;
        self.execute(
            "DELETE FROM definitions WHERE digest NOT IN (SELECT value FROM catalogs, json_each(digests))",
            [],
        )
    }
}
