//! Lists and reads cards. Only tools write them, through SQL.

use chrono::NaiveDate;
use rusqlite::Row;
use serde::Serialize;

use super::{Journal, ListRange, Revision};
use crate::clock;
use crate::domain::Name;
use crate::error::Result;
use crate::sql::{self, Durability};

const COLUMNS: &str = "card_id, tool_name, card_type, date, content, created_at, read_at, subject";

#[derive(Debug, Serialize)]
pub struct StoredCard {
    pub card_id: String,
    pub tool_name: String,
    pub card_type: String,
    /// Tells apart the cards that a tool leaves on one day. Empty for none.
    pub subject: String,
    pub date: NaiveDate,
    pub content: String,
    pub created_at: String,
    pub read_at: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct CardWithHistory {
    #[serde(flatten)]
    pub card: StoredCard,
    /// Earlier texts, oldest first.
    pub revisions: Vec<Revision>,
    /// The notes, chats and cards that its tool had read, each as `note:ID`, `chat:ID` or `card:ID`.
    pub made_from: Vec<String>,
}

/// Who is reading, which decides whether private cards are shown.
#[derive(Debug, Clone, Copy)]
pub enum Audience {
    /// The user at the command line, who also sees the cards that were taken back.
    Owner,
    Remote,
}

impl Audience {
    /// The prefix of the tables that this audience reads.
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::Owner => "private_and_other_",
            Self::Remote => "",
        }
    }
}

#[derive(Debug, Default)]
pub struct CardFilter {
    pub period: ListRange,
    pub tool: Option<Name>,
    pub card_type: Option<String>,
    pub only_unread: bool,
    pub id: Option<String>,
    /// Lists only the cards that come after the card with this id.
    pub before: Option<String>,
}

impl StoredCard {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            card_id: row.get(0)?,
            tool_name: row.get(1)?,
            card_type: row.get(2)?,
            date: row.get(3)?,
            content: super::text_of(row, 4)?,
            created_at: row.get(5)?,
            read_at: row.get(6)?,
            subject: super::text_of(row, 7)?,
        })
    }
}

impl Journal {
    pub fn cards(&self, filter: &CardFilter, audience: Audience) -> Result<Vec<StoredCard>> {
        let prefix = audience.prefix();
        let mut select = self.database.prepare(&format!(
            "SELECT {COLUMNS} FROM {prefix}cards WHERE date BETWEEN ?1 AND ?2
             AND tool_name = coalesce(?4, tool_name) AND card_type = coalesce(?5, card_type) AND (NOT ?6 OR read_at IS NULL)
             AND (?7 IS NULL OR (date, created_at, card_id) < (SELECT date, created_at, card_id FROM cards WHERE card_id = ?7))
             AND card_id = coalesce(?8, card_id) ORDER BY date DESC, created_at DESC, card_id DESC LIMIT ?3"
        ))?;
        let (from, to, limit) = filter.period.bounds();
        let tool = filter.tool.as_ref().map(Name::as_str);
        let whole_id = |id: &String| self.whole_id("SELECT card_id AS id FROM cards", id, "card");
        let before = filter.before.as_ref().map(whole_id).transpose()?;
        let id = filter.id.as_ref().map(whole_id).transpose()?;
        let values = (
            from,
            to,
            limit,
            tool,
            &filter.card_type,
            filter.only_unread,
            before,
            id,
        );
        Ok(select
            .query_map(values, StoredCard::from_row)?
            .collect::<Result<_, _>>()?)
    }

    pub(super) fn unread_cards_of(&self, tool: &Name) -> Result<Vec<String>> {
        let select = "SELECT card_id FROM cards WHERE card_id > ?1 || ':' AND card_id < ?1 || ';' AND read_at IS NULL";
        super::strings(&self.database, select, [tool.as_str()])
    }

    pub fn unread_cards(&self) -> Result<i64> {
        Ok(self.database.query_row(
            "SELECT count(*) FROM cards WHERE read_at IS NULL",
            [],
            |row| row.get(0),
        )?)
    }

    /// Returns the card and marks it read. `id` may be the start of an id.
    pub fn read_card(&self, id: &str, audience: Audience) -> Result<CardWithHistory> {
        let prefix = audience.prefix();
        sql::write(&self.database, Durability::Normal, |connection| {
            let card_id = self.whole_id(
                &format!("SELECT card_id AS id FROM {prefix}cards"),
                id,
                "card",
            )?;
            for table in ["cards", "private_cards"] {
                let mark =
                    format!("UPDATE {table} SET read_at = coalesce(read_at, ?) WHERE card_id = ?");
                connection.execute(
                    &mark,
                    (
                        clock::format_timestamp(self.database.clock().now()),
                        &card_id,
                    ),
                )?;
            }
            let select = format!("SELECT {COLUMNS} FROM {prefix}cards WHERE card_id = ?");
            let card = connection.query_row(&select, [&card_id], StoredCard::from_row)?;
            let mut revisions = self.revisions(
                &format!("{prefix}card_revisions WHERE card_id = ?"),
                &card_id,
            )?;
            revisions.pop();
            Ok(CardWithHistory {
                card,
                revisions,
                made_from: self.made_from(&card_id)?,
            })
        })
    }
}
