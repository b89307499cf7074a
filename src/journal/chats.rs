//! Chats, as the commands list them.

use chrono::NaiveDate;
use serde::Serialize;

use super::{Journal, Period};
use crate::error::Result;

#[derive(Debug, Serialize)]
pub struct Chat {
    pub session_id: String,
    pub title: Option<String>,
    pub summary: Option<String>,
    /// Of the last message in the period that was asked for.
    pub date: Option<NaiveDate>,
    /// In that period.
    pub message_count: u32,
}

impl Journal {
    pub fn chats(&self, period: &Period) -> Result<Vec<Chat>> {
        let mut select = self.database.prepare(
            "SELECT session_id, title, summary, max(date), count(date) FROM chats LEFT JOIN messages USING (session_id)
             WHERE date BETWEEN ?1 AND ?2 OR (date IS NULL AND ?4)
             GROUP BY session_id ORDER BY max(created_at) DESC LIMIT ?3",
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
