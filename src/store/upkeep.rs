//! Removes old runs, gives their space back, and copies the database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};
use serde_json::json;

use super::columns::SqlTime;
use super::done::HAS_DATE;
use super::runs::SHORT_ORIGIN;
use super::{FILE_NAME, Store, Transaction, reserve};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId};
use crate::error::Result;
use crate::sql::{self, Durability};

/// How long one transaction goes on, so that other processes are not kept waiting.
const TURN: Duration = Duration::from_millis(50);

/// The length of a turn before a rewrite, which keeps other processes waiting longer anyway. Ids
/// are random, so each turn writes much of their index.
const LONG_TURN: Duration = Duration::from_millis(300);

/// How long to go on trying to empty the write-ahead log after a prune.
const LOG_PATIENCE: Duration = Duration::from_secs(1);

/// About the most that one step adds to the log: removing a run, or giving back `STEP_PAGES`.
const STEP_BYTES: u64 = 64 * 1024;
const STEP_PAGES: u32 = 16;

/// The pause after each turn, in which other processes can take the lock.
const GAP: Duration = Duration::from_millis(6);

/// Up to this size, rewriting what is left of a file takes about a second.
const REWRITTEN_BYTES: u64 = 1 << 30;

/// How many runs one statement removes. That takes half the time of one statement for each.
const REMOVED_AT_ONCE: usize = 200;
/// With this much free, the disk can take a turn of such statements.
const AMPLE_BYTES: u64 = 1 << 30;

/// How many of the oldest trees retention looks at after a run.
const EXPIRED_AT_ONCE: u32 = 100;

/// SQL for whether a row of `runs` is the root of a finished tree that no handler's next try is
/// going to start from.
const IS_REMOVABLE: &str = "parent_run_id IS NULL AND completed_at IS NOT NULL
    AND run_id NOT IN (SELECT run_id FROM retries UNION ALL SELECT key FROM jobs WHERE kind = 'retry')";

/// A foreign key to `runs`.
struct RunForeignKey {
    table: String,
    column: String,
    /// Whether the column holds a run's `run_id`, and not its `seq`.
    holds_id: bool,
}

impl Store {
    /// The finished trees that ended before a time, oldest first, less each tool's `keep` newest.
    pub fn prunable(
        &self,
        before: Option<Timestamp>,
        keep: u32,
        tool: Option<&Name>,
    ) -> Result<Vec<RunId>> {
        // Each tool's runs are counted here, because SQL would sort them in a temporary file, and
        // the disk may be full.
        let connection = self.connection.lock();
        let mut select = connection.prepare(&format!(
            "SELECT run_id, tool_name, ?1 IS NULL OR completed_at < ?1 FROM runs
             WHERE {IS_REMOVABLE} AND (?2 IS NULL OR tool_name = ?2) ORDER BY seq DESC"
        ))?;
        let mut seen: HashMap<String, u32> = HashMap::new();
        let mut roots = Vec::new();
        for row in select.query_map(params![before.map(SqlTime), tool], |row| row.try_into())? {
            let (run_id, tool, is_old) = row?;
            let newness = seen.entry(tool).or_default();
            *newness += 1;
            if is_old && *newness > keep {
                roots.push(run_id);
            }
        }
        roots.reverse();
        Ok(roots)
    }

    /// Removes whole trees with their logs and approvals, and gives their space back.
    pub fn prune(&self, roots: &[RunId]) -> Result<()> {
        Self::release_reserve(&self.state_dir);
        self.empty_log()?;
        if self.is_quicker_to_rewrite(roots.len())? {
            self.remove_most(roots)?;
        } else {
            self.remove_and_shrink(roots)?;
        }
        // These rows take little room, so it does no harm if a disk that is still full keeps them.
        let _ = self.write(Durability::Normal, |tx| {
            tx.remove_unused_definitions()?;
            tx.remove_slots_without_runs()
        });
        while self.sum_some_hours() {}
        self.tidy_up()
    }

    /// Removes trees, and gives space back after each turn, since SQLite searches all the free
    /// pages for each one.
    fn remove_and_shrink(&self, roots: &[RunId]) -> Result<()> {
        let mut others = roots.to_vec();
        if reserve::free_bytes(&self.state_dir) > AMPLE_BYTES {
            others = self.remove_lone_runs(roots, TURN, || self.shrink())?;
        }
        let mut left = &others[..];
        let mut begun = None;
        while !left.is_empty() {
            self.take_turn(TURN, |tx| tx.remove_a_run(&mut left, &mut begun))?;
            self.shrink()?;
        }
        Ok(())
    }

    fn shrink(&self) -> Result<()> {
        self.empty_log()?;
        while self.take_turn(TURN, |tx| tx.shrink_a_little())? {
            self.empty_log()?;
        }
        self.empty_log()?;
        Ok(())
    }

    /// Removes in batches the trees that are one run about no day, as most are, and returns the
    /// other roots.
    fn remove_lone_runs(
        &self,
        roots: &[RunId],
        turn: Duration,
        after_turn: impl Fn() -> Result<()>,
    ) -> Result<Vec<RunId>> {
        let sql = format!(
            "DELETE FROM runs WHERE run_id IN (SELECT value FROM json_each(?)) AND NOT {HAS_DATE}
             AND NOT EXISTS (SELECT 1 FROM runs AS call WHERE call.cid = runs.run_id AND call.parent_run_id IS NOT NULL)
             RETURNING run_id, seq"
        );
        let references = self.references_to_runs()?;
        let with_files = self.runs_with_log_files();
        let mut batches = roots.chunks(REMOVED_AT_ONCE);
        let mut others = Vec::new();
        while batches.len() > 0 {
            self.take_turn(turn, |tx| {
                let batch = batches.next().unwrap_or_default();
                let removed = tx.all(&sql, [json!(batch)], |row| row.try_into())?;
                let removed: HashMap<RunId, i64> = HashMap::from_iter(removed);
                for reference in &references {
                    tx.remove_referring_rows(reference, &removed)?;
                }
                for run_id in batch {
                    if !removed.contains_key(run_id) {
                        others.push(*run_id);
                    } else if with_files.contains(run_id) {
                        tx.remove_log_files(*run_id);
                    }
                }
                Ok(batches.len() > 0)
            })?;
            after_turn()?;
        }
        Ok(others)
    }

    fn references_to_runs(&self) -> Result<Vec<RunForeignKey>> {
        let sql = r#"SELECT owner.name, key."from", key."to" IS 'run_id'
                     FROM sqlite_schema AS owner, pragma_foreign_key_list(owner.name) AS key WHERE key."table" = 'runs'"#;
        self.all(sql, [], |row| {
            Ok(RunForeignKey {
                table: row.get(0)?,
                column: row.get(1)?,
                holds_id: row.get(2)?,
            })
        })
    }

    /// Whether to rewrite the file after removing so many trees. Giving back space moves a page for
    /// each one that was freed, and rewriting copies only those that are left.
    fn is_quicker_to_rewrite(&self, trees: usize) -> Result<bool> {
        let sql = "SELECT count(*) FROM runs WHERE parent_run_id IS NULL";
        let all: i64 = self.first(sql, [], |row| row.get(0))?.unwrap_or(0);
        let file = Self::file_in(&self.state_dir).metadata();
        let bytes = file.map_or(u64::MAX, |file| file.len());
        Ok(trees as i64 > all / 2
            && bytes <= REWRITTEN_BYTES
            && reserve::free_bytes(&self.state_dir) > 4 * bytes + AMPLE_BYTES)
    }

    /// Removes most of history, and then rewrites the file.
    fn remove_most(&self, roots: &[RunId]) -> Result<()> {
        // The index of ids stays in memory and is checkpointed seldom, and no statement's undo log goes to a file.
        // SQLite would follow the foreign keys run by run, which takes twice as long as `remove_lone_runs` does by batch.
        let pragmas = "PRAGMA cache_size = -49152; PRAGMA wal_autocheckpoint = 200000;
                       PRAGMA temp_store = MEMORY; PRAGMA foreign_keys = OFF";
        self.connection.lock().execute_batch(pragmas)?;
        let others = self.remove_lone_runs(roots, LONG_TURN, || Ok(()));
        let pragmas = "PRAGMA temp_store = DEFAULT; PRAGMA foreign_keys = ON";
        self.connection.lock().execute_batch(pragmas)?;
        let others = others?;
        self.remove_trees(&others, None)?;
        while self.sum_some_hours() {}
        // If its temporary file has no room, the space is given back in steps after all.
        let _ = self.connection.lock().execute_batch("VACUUM");
        self.shrink()
    }

    /// Applies retention to the oldest trees only, so that it is cheap enough to follow every run.
    /// New runs reuse the space.
    pub fn expire_oldest(&self, before: Timestamp) -> Result<usize> {
        let sql = format!(
            "SELECT run_id FROM (SELECT run_id, completed_at FROM runs WHERE {IS_REMOVABLE} ORDER BY seq LIMIT ?)
             WHERE completed_at < ?"
        );
        let roots = self.all(&sql, params![EXPIRED_AT_ONCE, SqlTime(before)], |row| {
            row.get(0)
        })?;
        self.remove_trees(&roots, None)?;
        Ok(roots.len())
    }

    /// Removes a tree that did no real work, without counting any of its days as done.
    pub fn discard_tree(&self, cid: RunId) -> Result<()> {
        self.remove_trees(&[cid], Some(cid))
    }

    /// Removes trees, and leaves their space in the file. The days of the tree `begun` are not
    /// recorded as done.
    fn remove_trees(&self, mut roots: &[RunId], mut begun: Option<RunId>) -> Result<()> {
        while !roots.is_empty() {
            self.take_turn(TURN, |tx| tx.remove_a_run(&mut roots, &mut begun))?;
        }
        Ok(())
    }

    /// Runs one transaction of as many steps as fit in a turn and on the disk. It returns whether
    /// there is more to do, as `step` does.
    fn take_turn(
        &self,
        turn: Duration,
        mut step: impl FnMut(&Transaction) -> Result<bool>,
    ) -> Result<bool> {
        // Half of the room is for the log, and half for what others write meanwhile.
        let most_steps = (reserve::free_bytes(&self.state_dir) / STEP_BYTES / 2).max(1);
        let (has_more, held) = self.write(Durability::Normal, |tx| {
            let start = Instant::now();
            let mut has_more = step(tx)?;
            let mut steps = 1;
            while has_more && steps < most_steps && start.elapsed() < turn {
                has_more = step(tx)?;
                steps += 1;
            }
            Ok((has_more, start.elapsed()))
        })?;
        if has_more {
            // SQLite has no queue for its lock, so other processes need a gap in which to take it.
            std::thread::sleep(GAP.min(held / 4));
        }
        Ok(has_more)
    }

    /// Makes the file as small as it can be, and able to shrink. It holds the write lock
    /// throughout, and needs room for a copy.
    pub fn rewrite(&self) -> Result<()> {
        self.pack_short_logs()?;
        let sql = format!(
            "UPDATE runs SET origin = {SHORT_ORIGIN} WHERE status = 'completed' AND origin ->> 'now' IS NOT NULL"
        );
        self.write(Durability::Normal, |tx| tx.execute(&sql, []))?;
        let rewritten = self
            .connection
            .lock()
            .execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM");
        self.tidy_up()?;
        Ok(rewritten?)
    }

    /// Tries to empty the write-ahead log without waiting, and returns whether it could. The
    /// store's own connection would wait for each reader, and keep writers out meanwhile.
    fn empty_log(&self) -> Result<bool> {
        let impatient = Connection::open(Self::file_in(&self.state_dir))?;
        impatient.busy_timeout(Duration::ZERO)?;
        sql::use_full_fsync(&impatient)?;
        // The passive checkpoint copies without the write lock. If the disk has no room for that
        // yet, removing more makes it.
        let is_busy = |sql| {
            impatient
                .query_row(sql, [], |row| row.get(0))
                .unwrap_or(true)
        };
        Ok(!is_busy("PRAGMA wal_checkpoint(PASSIVE)")
            && !is_busy("PRAGMA wal_checkpoint(TRUNCATE)"))
    }

    /// Empties the write-ahead log once more, and restores the reserve. Processes that waited for
    /// the lock are using the log now, and SQLite never shortens it while a daemon has it open.
    fn tidy_up(&self) -> Result<()> {
        let start = Instant::now();
        while !self.empty_log()? && start.elapsed() < LOG_PATIENCE {
            std::thread::sleep(TURN);
        }
        reserve::keep(&self.state_dir);
        Ok(())
    }

    pub fn check_integrity(&self) -> Result<()> {
        sql::check_integrity(&self.connection.lock())
    }

    pub fn back_up_into(&self, folder: &Path) -> Result<PathBuf> {
        sql::backup(&self.connection.lock(), folder.join(FILE_NAME))
    }
}

impl Transaction<'_> {
    /// Deletes the rows that refer to `runs`, which maps each run's id to its `seq`.
    fn remove_referring_rows(
        &self,
        reference: &RunForeignKey,
        runs: &HashMap<RunId, i64>,
    ) -> Result<()> {
        let RunForeignKey {
            table,
            column,
            holds_id,
        } = reference;
        if !self.has_row(&format!("SELECT 1 FROM {table} LIMIT 1"), [])? {
            return Ok(());
        }
        let keys = if *holds_id {
            json!(Vec::from_iter(runs.keys()))
        } else {
            json!(Vec::from_iter(runs.values()))
        };
        let sql = format!("DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))");
        self.execute(&sql, [keys])
    }

    /// Removes one run of the first tree, and returns whether any are left. The root goes last, so
    /// that what a crash leaves of a tree is found again.
    fn remove_a_run(&self, roots: &mut &[RunId], begun: &mut Option<RunId>) -> Result<bool> {
        let [cid, rest @ ..] = *roots else {
            return Ok(false);
        };
        if begun.replace(*cid) != Some(*cid) {
            self.remember_days(*cid)?;
        }
        let newest_call = "SELECT run_id FROM runs WHERE cid = ? AND parent_run_id IS NOT NULL ORDER BY seq DESC LIMIT 1";
        let run_id = self
            .first(newest_call, [cid], |row| row.get(0))?
            .unwrap_or(*cid);
        self.remove_log_files(run_id);
        self.execute("DELETE FROM runs WHERE run_id = ?", [run_id])?;
        if run_id == *cid {
            *roots = rest;
        } else {
            // A retry of half a tree would repeat the steps that are gone.
            self.forbid_retry(*cid)?;
        }
        if roots.is_empty() {
            self.remove_unused_fingerprints()?;
            self.remove_timings_of_removed_tools()?;
        }
        Ok(!roots.is_empty())
    }

    /// Gives back a few pages, and returns whether another step would give back more.
    fn shrink_a_little(&self) -> Result<bool> {
        let sql = format!("PRAGMA incremental_vacuum({STEP_PAGES})");
        // The pragma returns a row for each page.
        let pages = self.all(&sql, [], |_| Ok(()))?.len();
        Ok(pages == STEP_PAGES as usize)
    }
}
