//! What runs said to models and heard back.

use rusqlite::params;
use serde::Serialize;
use serde_json::Value;

use super::Store;
use super::columns::{Json, json};
use super::runs::{RUN_COLUMNS, read_run};
use crate::domain::{Message, Name, Run, RunId, Status, Usage};
use crate::error::Result;
use crate::sql::Durability;

#[derive(Debug, Serialize)]
pub struct StoredMessage {
    pub attempt: u32,
    /// Whether the message was carried over from an earlier run by `memory_mode: persistent`.
    pub remembered: bool,
    #[serde(flatten)]
    pub message: Message,
}

/// A run's conversation as every route shows it.
#[derive(Debug, Serialize)]
pub struct Transcript {
    pub run_id: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub error: Option<String>,
    pub session_id: Option<String>,
    #[serde(flatten)]
    pub usage: Usage,
    pub messages: Vec<StoredMessage>,
}

const HAS_MESSAGES: &str =
    "EXISTS (SELECT 1 FROM transcripts WHERE transcripts.run_id = runs.run_id)";
/// SQL for the day that a run is about: its own `date`, or else that of the root of its tree.
const DAY: &str = "coalesce(runs.scope ->> 'date', (SELECT root.scope ->> 'date' FROM runs AS root WHERE root.run_id = runs.cid))";

impl Store {
    /// Replaces the current attempt's messages from position `from` on, each with whether it is remembered.
    /// The tokens go with them, so that a crash does not lose what was spent.
    pub fn save_messages<'a>(
        &self,
        run: &Run,
        from: usize,
        messages: impl IntoIterator<Item = (&'a Message, bool)>,
    ) -> Result<()> {
        self.write(Durability::Normal, |tx| {
            let sql = "DELETE FROM transcripts WHERE run_id = ? AND attempt = ? AND position >= ?";
            tx.execute(sql, params![run.run_id, run.attempts, from as i64])?;
            for (position, (message, remembered)) in (from as i64..).zip(messages) {
                let row = params![run.run_id, run.attempts, position, remembered, Json(message)];
                tx.execute("INSERT INTO transcripts VALUES (?, ?, ?, ?, ?)", row)?;
            }
            let Usage { input_tokens, output_tokens } = run.usage;
            tx.execute(
                "UPDATE runs SET input_tokens = ?1, output_tokens = ?2 WHERE run_id = ?3 AND (input_tokens, output_tokens) <> (?1, ?2)",
                params![input_tokens.cast_signed(), output_tokens.cast_signed(), run.run_id],
            )
        })
    }

    /// A run's messages of every attempt, in order.
    pub fn messages(&self, run_id: RunId) -> Result<Vec<StoredMessage>> {
        let sql = "SELECT attempt, remembered, message FROM transcripts WHERE run_id = ? ORDER BY attempt, position";
        self.all(sql, [run_id], |row| {
            Ok(StoredMessage {
                attempt: row.get(0)?,
                remembered: row.get(1)?,
                message: json(row, 2)?,
            })
        })
    }

    pub fn transcript(&self, run: Run) -> Result<Transcript> {
        let mut messages = self.messages(run.run_id)?;
        for stored in &mut messages {
            if let Message::Assistant(reply) = &mut stored.message {
                reply.native = Value::Null;
            }
        }
        Ok(Transcript {
            run_id: run.run_id,
            status: run.status(),
            error: run.error().map(str::to_owned),
            tool_name: run.tool_name,
            session_id: run.session_id,
            usage: run.usage,
            messages,
        })
    }

    /// The last words of the nearest model above a waiting call that chose it, if it wrote any.
    pub fn model_text_for_call(&self, call: RunId) -> Result<Option<String>> {
        let sql = "WITH RECURSIVE above (run_id, is_chooser) AS (
                       SELECT ?1, 0 UNION ALL
                       SELECT parent_run_id, call GLOB 'turn:*' FROM runs JOIN above USING (run_id) WHERE NOT is_chooser)
                   SELECT message ->> 'content' FROM above JOIN transcripts USING (run_id)
                   WHERE is_chooser AND message ->> 'role' = 'assistant' ORDER BY attempt DESC, position DESC LIMIT 1";
        let said: Option<String> = self.first(sql, [call], |row| row.get(0))?;
        Ok(said.filter(|said| !said.trim().is_empty()))
    }

    /// A tool's latest run that spoke to a model, however it ended.
    pub fn last_conversation(&self, tool: &Name) -> Result<Option<Run>> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, NULL FROM runs WHERE tool_name = ? AND {HAS_MESSAGES} ORDER BY seq DESC LIMIT 1"
        );
        self.first(&sql, [tool], read_run)
    }

    /// The completed run whose conversation `run` carries on. For a run about a day it is the one nearest to
    /// that day and not after it, so a backfill neither sees the future nor becomes what tonight's run recalls.
    pub fn conversation_before(&self, run: &Run) -> Result<Option<Run>> {
        let sql = format!(
            "WITH own AS MATERIALIZED (SELECT {DAY} AS day FROM runs WHERE run_id = ?2)
             SELECT {RUN_COLUMNS}, NULL FROM runs, own
             WHERE tool_name = ?1 AND status = 'completed' AND {HAS_MESSAGES} AND (own.day IS NULL OR {DAY} <= own.day)
             ORDER BY iif(own.day IS NULL, NULL, {DAY}) DESC, seq DESC LIMIT 1"
        );
        self.first(&sql, params![run.tool_name, run.run_id], read_run)
    }
}
