use std::ops::Range;

use rusqlite::params;

use super::Store;
use super::columns::text_columns;
use crate::domain::{RunId, Stream};
use crate::error::Result;

text_columns!(Stream);

/// A piece of what a command wrote.
#[derive(Debug, Clone)]
pub struct LogChunk {
    /// Its order among the run's chunks, from 1.
    pub position: i64,
    pub stream: Stream,
    /// How many bytes the stream had before it.
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl LogChunk {
    pub fn end(&self) -> u64 {
        self.offset + self.bytes.len() as u64
    }
}

impl Store {
    pub fn add_log(&self, run_id: RunId, chunk: &LogChunk) -> Result<()> {
        let values = params![run_id, chunk.position, chunk.stream, chunk.offset.cast_signed(), chunk.bytes];
        self.execute("INSERT INTO logs VALUES (?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Removes the chunks that lie wholly within a range of a stream.
    pub fn cut_log(&self, run_id: RunId, stream: Stream, range: Range<u64>) -> Result<()> {
        let sql = "DELETE FROM logs WHERE run_id = ? AND stream = ? AND offset >= ? AND offset + length(bytes) <= ?";
        self.execute(sql, params![run_id, stream, range.start.cast_signed(), range.end.cast_signed()])
            .map(drop)
    }

    pub fn logs(&self, run_id: RunId, after_position: i64) -> Result<Vec<LogChunk>> {
        let sql = "SELECT position, stream, offset, bytes FROM logs WHERE run_id = ? AND position > ? ORDER BY position";
        self.all(sql, params![run_id, after_position], |row| {
            let offset = row.get(2).map(i64::cast_unsigned)?;
            Ok(LogChunk { position: row.get(0)?, stream: row.get(1)?, offset, bytes: row.get(3)? })
        })
    }
}
