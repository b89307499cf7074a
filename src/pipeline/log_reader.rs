use std::collections::HashMap;

use super::excerpt::cut_notice;
use crate::domain::RunId;
use crate::error::Result;
use crate::store::{LogChunk, Store};

/// Reads logs that may still be growing, and says in the text where a part was cut.
#[derive(Default)]
pub struct LogReader {
    /// For each run, the last position read and how far each stream has come.
    progress: HashMap<RunId, (i64, [u64; 2])>,
}

impl LogReader {
    pub fn read_new(&mut self, store: &Store, run_id: RunId) -> Result<Vec<LogChunk>> {
        let (position, ends) = self.progress.entry(run_id).or_default();
        let mut chunks = store.logs(run_id, *position)?;
        for chunk in &mut chunks {
            let gap =
                chunk.offset.saturating_sub(std::mem::replace(&mut ends[chunk.stream as usize], chunk.end()));
            *position = chunk.position;
            if gap > 0 {
                chunk.bytes.splice(..0, cut_notice(gap).into_bytes());
            }
        }
        Ok(chunks)
    }
}
