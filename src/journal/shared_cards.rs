//! Cards for a remote reader, who sees none that is private and marks none as read.

use chrono::NaiveDate;
use rusqlite::OptionalExtension;

use super::Journal;
use crate::error::Result;

pub struct CardHeading {
    pub card_id: String,
    pub tool_name: String,
    pub card_type: String,
    pub date: NaiveDate,
}

pub struct SharedCard {
    pub tool_name: String,
    pub content: String,
}

impl Journal {
    /// The headings of all shared cards, newest first.
    pub fn card_headings(&self) -> Result<Vec<CardHeading>> {
        let mut select = self.database.prepare_cached(
            "SELECT card_id, tool_name, card_type, date FROM cards ORDER BY date DESC, created_at DESC, card_id",
        )?;
        let headings = select.query_map([], |row| {
            Ok(CardHeading {
                card_id: row.get(0)?,
                tool_name: row.get(1)?,
                card_type: row.get(2)?,
                date: row.get(3)?,
            })
        })?;
        Ok(headings.collect::<Result<_, _>>()?)
    }

    pub fn shared_card(&self, card_id: &str) -> Result<Option<SharedCard>> {
        let select = "SELECT tool_name, content FROM cards WHERE card_id = ?";
        let read = |row: &rusqlite::Row| {
            Ok(SharedCard {
                tool_name: row.get(0)?,
                content: super::text_of(row, 1)?,
            })
        };
        Ok(self
            .database
            .query_row(select, [card_id], read)
            .optional()?)
    }
}
