use std::collections::HashMap;

use encoding_rs::{Decoder, UTF_8};
use serde_json::{Value, json};

use super::excerpt::cut_notice;
use crate::domain::{Run, RunId, Stream};
use crate::error::Result;
use crate::store::Store;

/// Reads logs that may still be growing, and says in the text where a part was cut.
#[derive(Default)]
pub struct LogReader {
    /// For each run, the last position read and how far each stream has come.
    progress: HashMap<RunId, (i64, [Progress; 2])>,
}

struct Progress {
    end: u64,
    /// Holds the start of a character until its rest comes.
    decoder: Decoder,
}

pub struct LogPiece {
    pub stream: Stream,
    pub bytes: Vec<u8>,
    /// The characters that end within those bytes.
    pub text: String,
}

impl Default for Progress {
    fn default() -> Self {
        Self { end: 0, decoder: UTF_8.new_decoder_without_bom_handling() }
    }
}

impl LogReader {
    pub fn read_new(&mut self, store: &Store, run_id: RunId) -> Result<Vec<LogPiece>> {
        let (position, streams) = self.progress.entry(run_id).or_default();
        let pieces = store.logs(run_id, *position)?.into_iter().map(|chunk| {
            let Progress { end, decoder } = &mut streams[chunk.stream as usize];
            let gap = chunk.offset.saturating_sub(std::mem::replace(end, chunk.end()));
            *position = chunk.position;
            let mut bytes = chunk.bytes;
            if gap > 0 {
                bytes.splice(..0, cut_notice(gap).into_bytes());
            }
            let mut text =
                String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _ = decoder.decode_to_string(&bytes, &mut text, false);
            LogPiece { stream: chunk.stream, bytes, text }
        });
        Ok(pieces.collect())
    }
}

impl LogPiece {
    pub fn to_json(&self, run: &Run) -> Value {
        json!({"run_id": run.run_id, "tool_name": run.tool_name, "stream": self.stream, "text": self.text})
    }
}
