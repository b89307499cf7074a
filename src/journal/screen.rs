//! Moves what is private in the journal's own notes out of the reach of SQL, and back when it no longer is.

use rusqlite::{Connection, OptionalExtension};

use super::privacy::PrivacyRule;
use super::withdrawal::{WriteTime, take_revision_back, withdraw};
use super::{JournalSource, Privacy, moved, screen_chats, strings};
use crate::domain::{Object, markdown};
use crate::error::Result;

pub const CHAT_INDEXES: &[&str] = &["chats_search", "messages_search"];

/// Whether the rules, a note or a chat have changed since the last screening.
pub fn is_due(connection: &Connection, privacy: &Privacy) -> Result<bool> {
    let mut select = connection.prepare_cached(
        "SELECT exclusions <> ? OR EXISTS (SELECT 1 FROM unscreened) OR EXISTS (SELECT 1 FROM unscreened_chats) FROM mirror",
    )?;
    Ok(select.query_row([&privacy.digest], |row| row.get(0))?)
}

/// Screens the notes and chats that changed, or all of them if the rules did. Call it inside a
/// write transaction.
pub fn screen(connection: &Connection, privacy: &Privacy, write_time: WriteTime) -> Result<()> {
    if connection.execute(
        "UPDATE mirror SET exclusions = ?1 WHERE exclusions <> ?1",
        [&privacy.digest],
    )? > 0
    {
        connection.execute_batch(
            "INSERT OR IGNORE INTO unscreened SELECT entry_id FROM note_revisions UNION SELECT entry_id FROM private_notes;
             INSERT OR IGNORE INTO unscreened_chats SELECT session_id FROM private_and_other_chats",
        )?;
    }

    let mut has_taken = false;
    for id in strings(connection, "SELECT entry_id FROM unscreened", [])? {
        has_taken |= screen_note(connection, privacy, &id, write_time)?;
    }
    connection.execute_batch("DELETE FROM unscreened")?;
    if has_taken {
        merge_indexes(connection, &["notes_search"])?;
    }

    let private_in_chats = || -> rusqlite::Result<i64> {
        let count =
            "SELECT (SELECT count(*) FROM private_chats) + (SELECT count(*) FROM private_messages)";
        connection
            .prepare_cached(count)?
            .query_row([], |row| row.get(0))
    };
    let before = private_in_chats()?;
    screen_chats::screen(connection, privacy, write_time)?;
    if private_in_chats()? != before {
        merge_indexes(connection, CHAT_INDEXES)?;
    }
    Ok(())
}

/// Merges full-text indexes. The words of a removed row stay in one until then, and SQL can read
/// its tables.
pub fn merge_indexes(connection: &Connection, indexes: &[&str]) -> Result<()> {
    for index in indexes {
        connection.execute_batch(&format!(
            "INSERT INTO {index} ({index}) VALUES ('optimize')"
        ))?;
    }
    Ok(())
}

/// Screens one note, and returns whether any of its text was hidden.
fn screen_note(
    connection: &Connection,
    privacy: &Privacy,
    id: &str,
    write_time: WriteTime,
) -> Result<bool> {
    if verdict(connection, privacy, "private_notes", id)?.is_some_and(|(rules, _)| rules.is_empty())
    {
        share_again(connection, id, || Ok(()))?;
    }

    // The owner's view has the comments that an earlier screening took out, and a private mark may
    // stand in one.
    let (mut rules, whole) =
        verdict(connection, privacy, "private_and_other_notes", id)?.unwrap_or_default();
    if let Some((more_rules, _)) = verdict(connection, privacy, "notes", id)? {
        rules.extend(more_rules);
    }

    let taken = if rules.is_empty() {
        take_comments(connection, id)?
    } else {
        hide(connection, id)?
    };
    let source = JournalSource::Note(id.to_owned());
    if write_time == WriteTime::Earlier && !taken.is_empty() {
        withdraw(connection, &source, &taken.join("\n"), false)?;
    }

    match rules[..] {
        // A note that a tool gathered is mostly from notes that are still shared, so its sentences
        // are not recorded as private.
        [PrivacyRule::MadeFromPrivate, ..] => {}
        [_, ..] => moved::note_private(connection, &source, &whole)?,
        [] => {
            let (shared, comments) = markdown::split_comments(&whole);
            moved::note_private(connection, &source, &comments.join("\n"))?;
            let earlier = "SELECT content FROM note_revisions WHERE entry_id = ? ORDER BY revision DESC LIMIT -1 OFFSET 1";
            let earlier = strings(connection, earlier, [id])?;
            if !earlier.is_empty() {
                moved::note_edit(connection, &source, &earlier.join("\n"), &shared)?;
            }
        }
    }
    Ok(!taken.is_empty())
}

/// The rules that make a note of this table private, and its text there.
pub fn verdict(
    connection: &Connection,
    privacy: &Privacy,
    table: &str,
    id: &str,
) -> Result<Option<(Vec<PrivacyRule>, String)>> {
    let select = format!(
        "SELECT content, tags, metadata, entry_id IN taken_notes FROM {table} WHERE entry_id = ?"
    );
    let read = |row: &rusqlite::Row| {
        let content = super::text_of(row, 0)?;
        let tags: Vec<String> = serde_json::from_value(row.get(1)?).unwrap_or_default();
        let metadata: Object = serde_json::from_value(row.get(2)?).unwrap_or_default();
        let mut rules = privacy.rules_for_note(&content, &tags, &metadata);
        if row.get(3)? {
            rules.push(PrivacyRule::MadeFromPrivate);
        }
        Ok((rules, content))
    };
    Ok(connection
        .prepare_cached(&select)?
        .query_row([id], read)
        .optional()?)
}

/// Moves a note and its revisions to the private tables, and returns the texts that were moved.
pub fn hide(connection: &Connection, id: &str) -> Result<Vec<String>> {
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

/// Lets `change` work on a note that may be private. Only its new text is shared, until it is screened again.
pub fn share_again<T>(
    connection: &Connection,
    id: &str,
    change: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !bring_back(connection, id)? {
        return change();
    }
    let outcome = change()?;
    let earlier = "SELECT content FROM note_revisions WHERE entry_id = ?1 EXCEPT SELECT content FROM notes WHERE entry_id = ?1";
    let earlier = strings(connection, earlier, [id])?;
    for content in &earlier {
        take_revision_back(connection, id, content)?;
    }
    if !earlier.is_empty() {
        merge_indexes(connection, &["notes_search"])?;
    }
    Ok(outcome)
}

/// Moves a note back from the private tables, and returns whether it was there.
fn bring_back(connection: &Connection, id: &str) -> Result<bool> {
    let is_away = "SELECT entry_id FROM private_notes WHERE entry_id = ?1 EXCEPT SELECT entry_id FROM notes WHERE entry_id = ?1";
    if strings(connection, is_away, [id])?.is_empty() {
        return Ok(false);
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
    Ok(true)
}

/// Deletes the revision that an SQL trigger has just made of a text that is not new.
const DROP_LAST_REVISION: &str = "DELETE FROM note_revisions WHERE entry_id = ?1 AND revision = (SELECT max(revision) FROM note_revisions WHERE entry_id = ?1)";

/// Takes the comments out of a note's texts, and returns them. The texts that had them are kept
/// whole in `private_revisions`.
fn take_comments(connection: &Connection, id: &str) -> Result<Vec<String>> {
    let mut taken = Vec::new();
    let commented = "SELECT DISTINCT content FROM note_revisions WHERE entry_id = ?";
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
