//! Where logs are kept: the graph has the short ones and the sizes of all, and each of the others has a file.

use std::collections::HashSet;
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rusqlite::params;
use serde_json::json;

use super::columns::text_columns;
use super::log_file::{LogChunk, LogFile};
use super::{Store, Transaction, reserve};
use crate::domain::{RunId, Stream};
use crate::error::{Context, Result};
use crate::sql::Durability;

text_columns!(Stream);

const FOLDER: &str = "logs";

/// Logs leave this much of the disk to the jobs themselves, or a quarter of a small one.
const ROOM_LEFT_FREE: u64 = 64 << 20;

/// A file takes a whole number of blocks of this size on the disk.
const DISK_BLOCK_BYTES: u64 = 4096;
/// The longest log that is kept in the graph, with the headers of its chunks.
const SHORT_LOG_BYTES: u64 = 2048;
/// How many logs one transaction of `pack_short_logs` takes.
const PACKED_AT_ONCE: u32 = 1000;

pub struct LogPaths {
    pub head: PathBuf,
    /// The end of a log whose head could grow no further.
    pub tail: PathBuf,
}

impl LogPaths {
    pub(super) fn of(state_dir: &Path, run_id: RunId) -> Self {
        let head = state_dir.join(FOLDER).join(format!("{run_id}.log"));
        Self {
            tail: head.with_extension("tail"),
            head,
        }
    }

    pub fn content_if_short(&self) -> Option<Vec<u8>> {
        if self.head.metadata().ok()?.len() > SHORT_LOG_BYTES {
            return None;
        }
        std::fs::read(&self.head).ok()
    }

    pub fn make_folder(&self) -> io::Result<()> {
        self.head.parent().map_or(Ok(()), make_private_folder)
    }
}

pub(super) fn make_private_folder(folder: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(folder) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => made,
    }
}

impl Store {
    pub fn log_paths(&self, run_id: RunId) -> LogPaths {
        LogPaths::of(&self.state_dir, run_id)
    }

    pub fn has_room_for_logs(&self) -> bool {
        let (free, size) = reserve::free_and_all_bytes(&self.state_dir);
        free > ROOM_LEFT_FREE.min(size / 4)
    }

    /// The next chunks that end after `offset`, a bounded number at a time. The list is empty at
    /// the end of the log.
    pub fn log_after(&self, run_id: RunId, offset: u64) -> Result<Vec<LogChunk>> {
        let mut chunks = Vec::new();
        for file in self.log_files(run_id)? {
            if chunks.is_empty() {
                chunks = file.chunks_after(offset).context(|| unreadable(run_id))?;
            }
        }
        if let Some(first) = chunks.first_mut() {
            first.drop_front(offset.saturating_sub(first.offset) as usize);
        }
        Ok(chunks)
    }

    /// The offset after the last byte that was kept.
    pub fn log_end(&self, run_id: RunId) -> Result<u64> {
        for file in self.log_files(run_id)?.iter().rev() {
            if let Some(end) = file.end().context(|| unreadable(run_id))? {
                return Ok(end);
            }
        }
        Ok(0)
    }

    pub fn log_head_end(&self, run_id: RunId) -> u64 {
        let head = File::open(self.log_paths(run_id).head).and_then(LogFile::new);
        head.and_then(|head| head.end()).ok().flatten().unwrap_or(0)
    }

    fn log_files(&self, run_id: RunId) -> Result<Vec<LogFile>> {
        let LogPaths { head, tail } = self.log_paths(run_id);
        // The tail is opened first: once there is one, the head has its whole length.
        let tail = File::open(tail).and_then(LogFile::new);
        let head = File::open(head).and_then(LogFile::new);
        let has_head = head.as_ref().is_ok_and(|head| !head.is_empty());
        let is_absent = |cause: &io::Error| {
            matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        };
        let mut files = Vec::new();
        for file in [head, tail] {
            if !file.as_ref().is_err_and(is_absent) {
                files.push(file.context(|| unreadable(run_id))?);
            }
        }
        // Without a head, the graph may have the log: it is stored there before its file is
        // removed, and a file that continues it begins with a copy.
        if !has_head {
            files.splice(..0, self.short_log(run_id)?.map(LogFile::in_memory));
        }
        Ok(files)
    }

    pub fn short_log(&self, run_id: RunId) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT content FROM runs CROSS JOIN run_logs USING (seq) WHERE run_id = ?";
        Ok(self.first(sql, [run_id], |row| row.get(0))?.flatten())
    }

    /// The runs whose log is in a file or may yet get one, each with its tree.
    pub fn runs_with_long_logs(&self) -> Result<Vec<(RunId, RunId)>> {
        // `status <> 'completed'` lets SQLite use the partial index.
        let sql = "SELECT run_id, cid FROM runs WHERE seq IN (
                       SELECT seq FROM run_logs WHERE content IS NULL
                       UNION ALL SELECT seq FROM runs WHERE status <> 'completed' AND completed_at IS NULL
                       UNION ALL SELECT seq FROM runs WHERE run_id IN (SELECT value FROM json_each(?)))";
        self.all(sql, [json!(self.runs_with_log_files())], |row| {
            row.try_into()
        })
    }

    /// The trees with a log in the graph whose text `is_wanted`. One query reads them all, since
    /// most logs are there.
    pub fn trees_with_short_log(&self, is_wanted: impl Fn(&str) -> bool) -> Result<HashSet<RunId>> {
        let sql = "SELECT run_id, cid, content FROM run_logs CROSS JOIN runs USING (seq) WHERE content IS NOT NULL";
        let mut trees = HashSet::new();
        self.visit_rows(sql, [], &mut |row| {
            let (run_id, cid, content) = row.try_into()?;
            // A short log lies within one block, so one call returns all of it.
            let chunks = LogFile::in_memory(content)
                .chunks_after(0)
                .context(|| unreadable(run_id))?;
            let bytes: Vec<u8> = chunks.into_iter().flat_map(|chunk| chunk.bytes).collect();
            if is_wanted(&String::from_utf8_lossy(&bytes)) {
                trees.insert(cid);
            }
            Ok(true)
        })?;
        Ok(trees)
    }

    /// Moves the short logs that an earlier release left in files into the graph.
    pub fn pack_short_logs(&self) -> Result<()> {
        let sql = "SELECT seq, run_id FROM run_logs CROSS JOIN runs USING (seq)
                   WHERE seq > ? AND content IS NULL AND bytes <= ? AND completed_at IS NOT NULL ORDER BY seq LIMIT ?";
        let mut after = 0;
        loop {
            let mut packed = Vec::new();
            let last = self.write(Durability::Full, |tx| {
                let values = params![after, DISK_BLOCK_BYTES.cast_signed(), PACKED_AT_ONCE];
                let logs: Vec<(i64, RunId)> = tx.all(sql, values, |row| row.try_into())?;
                for (_, run_id) in &logs {
                    if let Some(content) = tx.log_paths(*run_id).content_if_short() {
                        tx.put_short_log(*run_id, &content)?;
                        packed.push(*run_id);
                    }
                }
                Ok(logs.last().map(|(seq, _)| *seq))
            })?;
            for run_id in packed {
                let _ = std::fs::remove_file(self.log_paths(run_id).head);
            }
            match last {
                Some(seq) => after = seq,
                None => return Ok(()),
            }
        }
    }

    pub(super) fn runs_with_log_files(&self) -> HashSet<RunId> {
        let Ok(entries) = std::fs::read_dir(self.state_dir.join(FOLDER)) else {
            return HashSet::new();
        };
        entries
            .filter_map(|entry| entry.ok()?.path().file_stem()?.to_str()?.parse().ok())
            .collect()
    }

    /// Removes a log's head and tail. Errors are ignored, since most runs have at most one of the
    /// two.
    pub(super) fn remove_log_files(&self, run_id: RunId) {
        let LogPaths { head, tail } = self.log_paths(run_id);
        let _ = std::fs::remove_file(head);
        let _ = std::fs::remove_file(tail);
    }

    /// Copies the folder of logs into `folder`, and returns the copy, if there are any logs.
    pub fn back_up_logs_into(&self, folder: &Path) -> io::Result<Option<PathBuf>> {
        let source = self.state_dir.join(FOLDER);
        let copy = folder.join(FOLDER);
        if !source.is_dir() {
            return Ok(None);
        }
        make_private_folder(&copy)?;
        for entry in std::fs::read_dir(source)? {
            let entry = entry?;
            match std::fs::copy(entry.path(), copy.join(entry.file_name())) {
                // Retention may remove one meanwhile.
                Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
        }
        Ok(Some(copy))
    }
}

impl Transaction<'_> {
    /// Records the room that a log's head and tail take on the disk.
    pub fn count_log_files(&self, run_id: RunId, lengths: [u64; 2]) -> Result<()> {
        let [head, tail] = lengths.map(|length| length.next_multiple_of(DISK_BLOCK_BYTES));
        // A log without a head file may continue the content in the graph, which is then kept.
        let sql = "INSERT INTO run_logs SELECT seq, ?2, NULL FROM runs WHERE run_id = ?1
                   ON CONFLICT DO UPDATE SET bytes = ?2, content = iif(?3, NULL, content)";
        self.execute(sql, params![run_id, (head + tail).cast_signed(), head > 0])
    }

    pub fn put_short_log(&self, run_id: RunId, content: &[u8]) -> Result<()> {
        let sql = "INSERT INTO run_logs SELECT seq, length(?2), ?2 FROM runs WHERE run_id = ?1
                   ON CONFLICT DO UPDATE SET bytes = length(?2), content = ?2";
        self.execute(sql, params![run_id, content])
    }

    /// Removes the oldest logs of ended runs while all of them exceed `most`.
    pub fn limit_logs(&self, most: u64) -> Result<()> {
        let sql = "SELECT run_id FROM log_total, run_logs CROSS JOIN runs USING (seq)
                   WHERE log_total.bytes > ? AND completed_at IS NOT NULL ORDER BY run_logs.seq LIMIT 1";
        let total = self.first("SELECT bytes FROM log_total", [], |row| {
            row.get::<_, i64>(0)
        })?;
        while total > Some(most.cast_signed())
            && let Some(oldest) = self.first(sql, [most.cast_signed()], |row| row.get(0))?
        {
            self.remove_log_files(oldest);
            self.execute(
                "DELETE FROM run_logs WHERE seq = (SELECT seq FROM runs WHERE run_id = ?)",
                [oldest],
            )?;
            let why = "all of it: it was removed to keep the logs within max_total_log_size";
            self.execute(
                "UPDATE runs SET log_missing = ? WHERE run_id = ?",
                params![why, oldest],
            )?;
        }
        Ok(())
    }
}

fn unreadable(run_id: RunId) -> String {
    format!("cannot read the log of run {}", run_id.short())
}
