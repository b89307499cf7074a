//! Lists and reads chats for the commands.

use chrono::NaiveDate;
use serde::Serialize;

use super::{Journal, ListRange, text_of};
use crate::error::Result;

#[derive(Debug, Serialize)]
pub struct Chat {
    pub session_id: String,
    pub title: Option<String>,
    pub summary: Option<String>,
    /// The day of the last message in the period that was asked for.
    pub date: Option<NaiveDate>,
    /// The number of messages in that period.
    pub message_count: u32,
}

#[derive(Serialize)]
pub struct WholeChat {
    pub session_id: String,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub is_private: bool,
    pub messages: Vec<ChatMessage>,
}

#[derive(Serialize)]
pub struct ChatMessage {
    pub role: String,
    pub content: String,
    pub date: NaiveDate,
    pub created_at: String,
}

impl Journal {
    /// Returns a chat with all that is private in it, so only its owner may see the result. `id`
    /// may be the start of an id.
    pub fn chat(&self, id: &str) -> Result<WholeChat> {
        let session_id = self.whole_id(
            "SELECT session_id AS id FROM private_and_other_chats",
            id,
            "chat",
        )?;
        let select = "SELECT title, summary, session_id IN (SELECT session_id FROM private_chats)
                      FROM private_and_other_chats WHERE session_id = ?";
        let (title, summary, is_private) =
            self.database
                .query_row(select, [&session_id], |row| row.try_into())?;
        let mut select = self.database.prepare(
            "SELECT role, content, date, created_at FROM private_and_other_messages WHERE session_id = ? ORDER BY created_at, id",
        )?;
        let messages = select.query_map([&session_id], |row| {
            Ok(ChatMessage {
                role: text_of(row, 0)?,
                content: text_of(row, 1)?,
                date: row.get(2)?,
                created_at: text_of(row, 3)?,
            })
        })?;
        let messages = messages.collect::<Result<_, _>>()?;
        Ok(WholeChat {
            session_id,
            title,
            summary,
            is_private,
            messages,
        })
    }

    pub fn chats(&self, period: &ListRange) -> Result<Vec<Chat>> {
        let mut select = self.database.prepare(
            "SELECT session_id, title, summary, last_day, coalesce(messages, 0) FROM private_and_other_chats LEFT JOIN (
                 SELECT session_id, max(date) AS last_day, count(*) AS messages, max(created_at) AS latest
                 FROM private_and_other_messages WHERE date BETWEEN ?1 AND ?2 GROUP BY session_id
             ) USING (session_id) WHERE last_day IS NOT NULL OR ?4 ORDER BY latest DESC LIMIT ?3",
        )?;
        let (from, to, limit) = period.bounds();
        let is_unbounded = period.from.is_none() && period.to.is_none();
        let chats = select.query_map((from, to, limit, is_unbounded), |row| {
            Ok(Chat {
                session_id: row.get(0)?,
                title: row.get(1)?,
                summary: row.get(2)?,
                date: row.get(3)?,
                message_count: row.get(4)?,
            })
        })?;
        Ok(chats.collect::<Result<_, _>>()?)
    }
}
