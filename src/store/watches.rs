//! What each watch last saw of its files.

use std::collections::HashMap;

use rusqlite::params;

use super::columns::{SqlTime, json};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Trigger};
use crate::error::Result;

pub struct Watch {
    pub trigger: Trigger,
    /// When the watch began, until its first scan. Older files cause no event.
    pub unscanned_since: Option<Timestamp>,
}

/// A watched file as its last event had it.
#[derive(Debug, Clone, Copy, Default)]
pub struct FileVersion {
    pub size: i64,
    pub modified: i64,
    /// A number that differs for another file of the same name.
    pub identity: Option<i64>,
}

impl Store {
    pub fn watches(&self) -> Result<Vec<Watch>> {
        let sql = "SELECT definition, iif(planned_at IS NULL, since, NULL) FROM triggers WHERE watch IS NOT NULL ORDER BY +name";
        self.all(sql, [], |row| {
            Ok(Watch {
                trigger: json(row, 0)?,
                unscanned_since: row.get(1)?,
            })
        })
    }

    pub fn watched_files(&self, trigger: &Name) -> Result<HashMap<String, FileVersion>> {
        let sql = "SELECT path, size, modified, identity FROM watched_files WHERE trigger_name = ?";
        let files = self.all(sql, [trigger], |row| {
            let (path, size, modified, identity) = row.try_into()?;
            Ok((
                path,
                FileVersion {
                    size,
                    modified,
                    identity,
                },
            ))
        });
        Ok(files?.into_iter().collect())
    }
}

impl Transaction<'_> {
    /// Begins a watch's first scan, and forgets an earlier watch's files. Returns false if another
    /// process has made that scan.
    pub fn begin_watch(&self, trigger: &Name) -> Result<bool> {
        let sql = "UPDATE known_triggers SET planned_at = ? WHERE name = ? AND planned_at IS NULL";
        let is_first = self.count_changes(sql, params![SqlTime(self.now()), trigger])? == 1;
        self.execute(
            "DELETE FROM watched_files WHERE trigger_name = ? AND ?",
            params![trigger, is_first],
        )?;
        Ok(is_first)
    }

    pub fn put_watched_file(&self, trigger: &Name, path: &str, version: FileVersion) -> Result<()> {
        let values = params![
            trigger,
            path,
            version.size,
            version.modified,
            version.identity
        ];
        self.execute("REPLACE INTO watched_files VALUES (?, ?, ?, ?, ?)", values)
    }

    pub fn set_identity_of_watched_file(
        &self,
        trigger: &Name,
        path: &str,
        identity: i64,
    ) -> Result<()> {
        let sql = "UPDATE watched_files SET identity = ?3 WHERE trigger_name = ?1 AND path = ?2 AND identity <> ?3";
        self.execute(sql, params![trigger, path, identity])
    }

    pub fn forget_watched_file(&self, trigger: &Name, path: &str) -> Result<()> {
        self.execute(
            "DELETE FROM watched_files WHERE trigger_name = ? AND path = ?",
            params![trigger, path],
        )
    }
}
