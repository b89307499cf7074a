//! Moves what is private in the journal's own notes out of the reach of SQL, and back when it no longer is.

use rusqlite::{Connection, OptionalExtension};
use serde_json::Value;

use super::withdrawal::withdraw;
use super::{Privacy, Source, strings};
use crate::domain::markdown;
use crate::error::Result;

/// Notes that are written and screened in one transaction were never seen, so nothing was made from them.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Now,
    Earlier,
}

pub fn is_due(connection: &Connection, privacy: &Privacy) -> Result<bool> {
    let mut select = connection.prepare_cached(
        "SELECT exclusions <> ? OR EXISTS (SELECT 1 FROM unscreened) FROM mirror",
    )?;
    Ok(select.query_row([&privacy.digest], |row| row.get(0))?)
}

/// Call it inside a write transaction.
pub fn screen(connection: &Connection, privacy: &Privacy, arrival: Arrival) -> Result<()> {
    if connection.execute(
        "UPDATE mirror SET exclusions = ?1 WHERE exclusions <> ?1",
        [&privacy.digest],
    )? > 0
    {
        connection.execute_batch(
            "INSERT OR IGNORE INTO unscreened SELECT entry_id FROM note_revisions UNION SELECT entry_id FROM private_notes",
        )?;
    }
    for id in strings(connection, "SELECT entry_id FROM unscreened", [])? {
        let is_private = |table: &str| -> Result<Option<bool>> {
            let select = format!("SELECT content, tags, metadata FROM {table} WHERE entry_id = ?");
            let read = |row: &rusqlite::Row| {
                Ok((
                    super::text_of(row, 0)?,
                    row.get::<_, Value>(1)?,
                    row.get::<_, Value>(2)?,
                ))
            };
            Ok(connection
                .prepare_cached(&select)?
                .query_row([&id], read)
                .optional()?
                .map(|(content, tags, metadata)| {
                    let tags: Vec<String> = serde_json::from_value(tags).unwrap_or_default();
                    privacy.hides_text(&content)
                        || metadata
                            .as_object()
                            .is_some_and(|metadata| privacy.hides(&tags, metadata))
                }))
        };
        if is_private("private_notes")? == Some(false) {
            bring_back(connection, &id)?;
        }
        let whole = "SELECT content FROM private_revisions WHERE entry_id = ?1 AND revision = (SELECT max(revision) FROM note_revisions WHERE entry_id = ?1)";
        let is_hidden = is_private("notes")? == Some(true)
            || strings(connection, whole, [&id])?
                .iter()
                .any(|whole| privacy.hides_comments(whole));
        let taken = if is_hidden {
            hide(connection, &id)?
        } else {
            take_comments(connection, &id)?
        };
        if arrival == Arrival::Earlier && !taken.is_empty() {
            withdraw(connection, &Source::Note(id), &taken.join("\n"), false)?;
        }
    }
    Ok(connection.execute_batch("DELETE FROM unscreened")?)
}

/// Gives the texts that were moved.
fn hide(connection: &Connection, id: &str) -> Result<Vec<String>> {
    let texts = strings(
        connection,
        "SELECT content FROM note_revisions WHERE entry_id = ?",
        [id],
    )?;
    for statement in [
        "INSERT OR IGNORE INTO private_revisions SELECT * FROM note_revisions WHERE entry_id = ?1",
        "INSERT INTO private_notes SELECT * FROM notes WHERE entry_id = ?1",
        "UPDATE private_notes SET content = (SELECT content FROM private_revisions WHERE entry_id = ?1 ORDER BY revision DESC) WHERE entry_id = ?1",
        "DELETE FROM notes WHERE entry_id = ?1",
        "DELETE FROM note_revisions WHERE entry_id = ?1",
        "DELETE FROM outbox WHERE payload ->> 'entry_id' = ?1",
    ] {
        connection.execute(statement, [id])?;
    }
    Ok(texts)
}

/// Until it is screened again.
pub fn bring_back(connection: &Connection, id: &str) -> Result<()> {
    let is_away = "SELECT entry_id FROM private_notes WHERE entry_id = ?1 EXCEPT SELECT entry_id FROM notes WHERE entry_id = ?1";
    if strings(connection, is_away, [id])?.is_empty() {
        return Ok(());
    }
    for statement in [
        "INSERT OR IGNORE INTO note_revisions SELECT * FROM private_revisions WHERE entry_id = ?1",
        "INSERT INTO notes SELECT * FROM private_notes WHERE entry_id = ?1",
        DROP_LAST_REVISION,
        "DELETE FROM private_notes WHERE entry_id = ?1",
        "DELETE FROM private_revisions WHERE entry_id = ?1",
    ] {
        connection.execute(statement, [id])?;
    }
    Ok(())
}

/// The one that a trigger has just made of a text that is not new.
const DROP_LAST_REVISION: &str = "DELETE FROM note_revisions WHERE entry_id = ?1 AND revision = (SELECT max(revision) FROM note_revisions WHERE entry_id = ?1)";

/// Gives the comments. The texts that had them are kept whole in `private_revisions`.
fn take_comments(connection: &Connection, id: &str) -> Result<Vec<String>> {
    let mut taken = Vec::new();
    let commented =
        "SELECT DISTINCT content FROM note_revisions WHERE entry_id = ? AND instr(content, '%%')";
    for whole in strings(connection, commented, [id])? {
        let (shared, comments) = markdown::split_comments(&whole);
        if comments.is_empty() {
            continue;
        }
        taken.extend(comments.into_iter().map(str::to_owned));
        let keep = "INSERT OR IGNORE INTO private_revisions SELECT * FROM note_revisions WHERE entry_id = ? AND content = ?";
        connection.execute(keep, (id, &whole))?;
        let change = |table: &str| {
            let update =
                format!("UPDATE {table} SET content = ? WHERE entry_id = ? AND content = ?");
            connection.execute(&update, (shared.trim_end(), id, &whole))
        };
        change("note_revisions")?;
        if shared.trim().is_empty() {
            if connection
                .prepare("SELECT 1 FROM notes WHERE entry_id = ? AND content = ?")?
                .exists((id, &whole))?
            {
                taken.extend(hide(connection, id)?);
            }
        } else if change("notes")? > 0 {
            connection.execute(DROP_LAST_REVISION, [id])?;
        }
    }
    Ok(taken)
}
