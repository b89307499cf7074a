//! What a query has used, what a card was made from, and whether its days have changed since.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use chrono::NaiveDate;
use rusqlite::types::Assign;
use rusqlite::{Connection, ToSql};
use serde_json::Value;

use super::{Journal, strings};
use crate::domain::{Name, Object};
use crate::error::Result;
use crate::sql::{SqlOutcome, SqlScript};
use crate::text;

/// The version of days that have no notes and no chats.
const EMPTY: &str = "empty";

/// The widest range of days. Days are compared as text, so the years have four digits.
const ALL_DAYS: (NaiveDate, NaiveDate) = (
    NaiveDate::from_ymd_opt(0, 1, 1).unwrap(),
    NaiveDate::from_ymd_opt(9999, 12, 31).unwrap(),
);

/// A query for the notes that a tool began, as opposed to those that it only changed.
pub const BEGUN_BY_TOOLS: &str = "SELECT entry_id FROM note_sources WHERE source GLOB 'first:*'";

/// Something in the journal that was read. It is stored as its `Display` text.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum JournalSource {
    Note(String),
    Chat(String),
    Card(String),
    /// A range of days: the first, the last, and the `version` of what they held.
    Days(NaiveDate, NaiveDate, String),
}

impl JournalSource {
    pub(super) fn file(name: &str) -> Self {
        Self::Note(format!("file:{name}"))
    }

    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once(':')? {
            ("note", id) => Self::Note(id.into()),
            ("chat", id) => Self::Chat(id.into()),
            ("card", id) => Self::Card(id.into()),
            ("days", days) => {
                let mut parts = days.split(':');
                Self::Days(
                    parts.next()?.parse().ok()?,
                    parts.next()?.parse().ok()?,
                    parts.next()?.into(),
                )
            }
            _ => return None,
        })
    }
}

impl Display for JournalSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note(id) => write!(f, "note:{id}"),
            Self::Chat(id) => write!(f, "chat:{id}"),
            Self::Card(id) => write!(f, "card:{id}"),
            Self::Days(first, last, version) => write!(f, "days:{first}:{last}:{version}"),
        }
    }
}

impl ToSql for JournalSource {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.to_string().into_sql(target)
    }
}

/// How `run_sources` and `card_sources` say that a source is only quoted.
pub fn as_quoted(source: &str) -> String {
    format!("quoted:{source}")
}

/// Finds what a query has read, including the notes whose blocks those notes refer to.
pub fn used_by(
    connection: &Connection,
    script: &SqlScript,
    outcome: &SqlOutcome,
) -> Result<BTreeSet<JournalSource>> {
    let mut used = named_or_of_days(connection, script, outcome)?;
    if outcome.tables_read.contains("blocks") {
        let notes: Value = used.iter().map(JournalSource::to_string).collect();
        let referred = "SELECT blocks.entry_id FROM block_references AS own JOIN blocks USING (key)
                        WHERE own.entry_id IN (SELECT substr(value, 6) FROM json_each(?))";
        used.extend(
            strings(connection, referred, [notes])?
                .into_iter()
                .map(JournalSource::Note),
        );
    }
    Ok(used)
}

/// Finds the sources that a query's parameters and rows name by id.
///
/// If the query read notes or chats and names none, all those of its days count: `from` and `to`,
/// or else `date`. Without days, any text that it returned may come from any of them.
fn named_or_of_days(
    connection: &Connection,
    script: &SqlScript,
    outcome: &SqlOutcome,
) -> Result<BTreeSet<JournalSource>> {
    let SqlOutcome {
        rows,
        tables_read: tables,
        changes,
        ..
    } = outcome;
    let parameters = script.parameters;
    let mut used = BTreeSet::new();
    for row in rows.iter().chain([parameters]) {
        add_named(row, &mut used);
    }

    let day = |row: &Object, key: &str| row.get(key)?.as_str()?.parse::<NaiveDate>().ok();
    let range = rows
        .first()
        .into_iter()
        .chain([parameters])
        .find_map(|row| day(row, "from").zip(day(row, "to")));
    let gives_text =
        outcome.card_id.is_some() || rows.iter().flat_map(Object::values).any(may_be_prose);
    let (first, last) = if let Some(range) = range {
        range
    } else if let Some(date) = day(parameters, "date") {
        (date, date)
    } else if gives_text {
        ALL_DAYS
    } else {
        return Ok(used);
    };

    // The triggers of a plain INSERT read its table, which gives the query no text.
    let sql = script.sql.to_lowercase();
    let only_inserts = !["select", "update", "delete"]
        .iter()
        .any(|verb| sql.contains(verb));
    let reads = |starts: &[&str]| {
        !only_inserts
            && tables
                .iter()
                .any(|table| starts.iter().any(|start| table.starts_with(start)))
    };
    let reads_notes = reads(&["note"]);
    let reads_chats = reads(&["chat", "messages"]);
    let is_unnamed = (!rows.is_empty() || *changes > 0)
        && used
            .iter()
            .all(|source| matches!(source, JournalSource::Card(_)));

    if reads_notes && is_unnamed {
        let select = "SELECT entry_id FROM notes WHERE date BETWEEN ? AND ?";
        used.extend(
            strings(connection, select, (first, last))?
                .into_iter()
                .map(JournalSource::Note),
        );
    }
    if reads(&["pages"]) && is_unnamed && gives_text {
        used.extend(
            strings(connection, "SELECT entry_id FROM pages", [])?
                .into_iter()
                .map(JournalSource::Note),
        );
    }
    let names_card = used
        .iter()
        .any(|source| matches!(source, JournalSource::Card(_)));
    if reads(&["card"]) && !names_card && *changes == 0 && gives_text {
        let select = "SELECT card_id FROM cards WHERE date <= ?";
        used.extend(
            strings(connection, select, [last])?
                .into_iter()
                .map(JournalSource::Card),
        );
    }
    if reads_chats && is_unnamed {
        let select = "SELECT DISTINCT session_id FROM messages WHERE date BETWEEN ? AND ?";
        used.extend(
            strings(connection, select, (first, last))?
                .into_iter()
                .map(JournalSource::Chat),
        );
    }
    if (reads_notes || reads_chats) && (last - first).num_days() <= 31 {
        used.insert(JournalSource::Days(
            first,
            last,
            version(connection, first, last)?,
        ));
    }
    Ok(used)
}

fn may_be_prose(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(char::is_alphabetic),
        other => other.is_array() || other.is_object(),
    }
}

/// Adds the sources that a row names as `entry_id`, `session_id` or `card_id`, or their plurals, at
/// any depth.
fn add_named(row: &Object, used: &mut BTreeSet<JournalSource>) {
    for (key, value) in row {
        for item in value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
        {
            match (key.trim_end_matches('s'), item) {
                (_, Value::Object(inner)) => add_named(inner, used),
                ("entry_id", Value::String(id)) => _ = used.insert(JournalSource::Note(id.clone())),
                ("session_id", Value::String(id)) => {
                    _ = used.insert(JournalSource::Chat(id.clone()))
                }
                ("card_id", Value::String(id)) => _ = used.insert(JournalSource::Card(id.clone())),
                _ => {}
            }
        }
    }
}

/// A digest that changes when the notes or the chats of those days do, but not when a file only
/// moves.
fn version(connection: &Connection, first: NaiveDate, last: NaiveDate) -> Result<String> {
    let select = "SELECT date || content || tags || metadata FROM notes WHERE date BETWEEN ?1 AND ?2
                  UNION ALL SELECT date || session_id || role || content FROM messages WHERE date BETWEEN ?1 AND ?2";
    let mut texts = strings(connection, select, (first, last))?;
    texts.sort_unstable();
    if texts.is_empty() {
        return Ok(EMPTY.into());
    }
    Ok(text::digest(&texts.join("\0")))
}

/// Records the sources of a card's present revision. A range of days counts only if it includes the
/// card's own day.
pub fn record(
    connection: &Connection,
    card_id: &str,
    sources: &BTreeSet<JournalSource>,
) -> Result<()> {
    connection.execute("DELETE FROM card_days WHERE card_id = ?", [card_id])?;
    for source in sources {
        match source {
            JournalSource::Card(id) if id == card_id => 0,
            JournalSource::Days(first, last, version) => connection
                .prepare_cached("INSERT INTO card_days SELECT ?1, ?2, ?3, ?4 WHERE substr(?1, -10) BETWEEN ?2 AND ?3")?
                .execute((card_id, first, last, version))?,
            _ => connection
                .prepare_cached("INSERT OR IGNORE INTO card_sources SELECT ?1, max(revision), ?2 FROM card_revisions WHERE card_id = ?1")?
                .execute((card_id, source))?,
        };
    }
    Ok(())
}

/// Gives the present version of their days to the cards that were written before versions were
/// recorded.
pub fn date_older_cards(connection: &Connection) -> Result<()> {
    for day in strings(
        connection,
        "SELECT DISTINCT first FROM card_days WHERE version IS NULL",
        [],
    )? {
        let Ok(day) = day.parse() else { continue };
        let update = "UPDATE card_days SET version = ? WHERE version IS NULL AND first = ?";
        connection.execute(update, (version(connection, day, day)?, day))?;
    }
    Ok(())
}

impl Journal {
    /// Whether `source` is a range of days that holds something else now. Days that have become
    /// empty do not count, as they leave nothing to do.
    pub fn has_changed(&self, source: &JournalSource) -> Result<bool> {
        let JournalSource::Days(first, last, then) = source else {
            return Ok(false);
        };
        let now = version(&self.database, *first, *last)?;
        Ok(now != *then && now != EMPTY)
    }

    pub fn has_cards_of(&self, tool: &Name) -> Result<bool> {
        let select = "SELECT 1 FROM card_days WHERE card_id > ?1 || ':' AND card_id < ?1 || ';'";
        Ok(self.database.prepare(select)?.exists([tool.as_str()])?)
    }

    /// The days in a range whose cards by this tool were made from something that has changed, or were taken back.
    pub fn stale_days(
        &self,
        tool: &Name,
        from: NaiveDate,
        to: NaiveDate,
    ) -> Result<BTreeSet<NaiveDate>> {
        let mut select = self.database.prepare_cached(
            "SELECT substr(card_id, -10), first, last, version FROM card_days
             WHERE card_id > ?1 || ':' AND card_id < ?1 || ';' AND substr(card_id, -10) BETWEEN ?2 AND ?3 AND version IS NOT NULL",
        )?;
        let mut stale = BTreeSet::new();
        for row in select.query_map((tool.as_str(), from, to), |row| row.try_into())? {
            let (day, first, last, version) = row?;
            if self.has_changed(&JournalSource::Days(first, last, version))? {
                stale.insert(day);
            }
        }
        Ok(stale)
    }

    /// The notes, chats and cards that a card's present text was made from.
    pub(super) fn made_from(&self, card_id: &str) -> Result<Vec<String>> {
        let select = "SELECT source FROM card_sources WHERE card_id = ?1
                      AND revision = (SELECT max(revision) FROM card_revisions WHERE card_id = ?1)";
        let mut sources = strings(&self.database, select, [card_id])?;
        sources.retain(|source| JournalSource::parse(source).is_some());
        Ok(sources)
    }
}
