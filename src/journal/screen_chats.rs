//! Moves what is private in chats out of the reach of SQL, and back when it no longer is.

use rusqlite::Connection;

use super::privacy::PrivacyRule;
use super::withdrawal::{WriteTime, withdraw};
use super::{JournalSource, Privacy, moved, strings, text_of};
use crate::domain::markdown;
use crate::error::Result;

/// The rules that a chat meets. A private mark in its title or in any message makes the whole chat
/// private.
pub fn rules_for(connection: &Connection, privacy: &Privacy, id: &str) -> Result<Vec<PrivacyRule>> {
    let titles = "SELECT title FROM chats WHERE session_id = ?1 UNION ALL SELECT title FROM private_chats WHERE session_id = ?1";
    let mut rules = Vec::new();
    for title in strings(connection, titles, [id])? {
        rules.extend(privacy.marks_in(&title));
        if !markdown::comments(&title).is_empty() {
            rules.push(PrivacyRule::Comment);
        }
    }
    let mut select = connection.prepare_cached(
        "SELECT content FROM messages WHERE session_id = ?1 UNION ALL SELECT content FROM private_messages WHERE session_id = ?1",
    )?;
    for content in select.query_map([id], |row| text_of(row, 0))? {
        rules.extend(privacy.marks_in(&content?));
    }
    Ok(rules)
}

/// Screens the chats that changed. Call it inside a write transaction.
pub fn screen(connection: &Connection, privacy: &Privacy, write_time: WriteTime) -> Result<()> {
    for id in strings(connection, "SELECT session_id FROM unscreened_chats", [])? {
        let source = JournalSource::Chat(id.clone());
        let is_hidden = !rules_for(connection, privacy, &id)?.is_empty();
        let taken = if is_hidden {
            hide(connection, &id)?
        } else {
            bring_back(connection, &id)?;
            take_comments(connection, &id, write_time)?
        };
        if !taken.is_empty() {
            withdraw(connection, &source, &taken.join("\n"), false)?;
        }

        let mut private = Vec::new();
        for whole in strings(
            connection,
            "SELECT content FROM private_messages WHERE session_id = ?",
            [&id],
        )? {
            private.push(if is_hidden {
                whole
            } else {
                markdown::split_comments(&whole).1.join("\n")
            });
        }
        moved::note_private(connection, &source, &private.join("\n"))?;
    }
    Ok(connection.execute_batch("DELETE FROM unscreened_chats")?)
}

/// Moves a chat to the private tables, and returns the texts that were moved.
fn hide(connection: &Connection, id: &str) -> Result<Vec<String>> {
    for statement in [
        "INSERT OR IGNORE INTO private_chats SELECT * FROM chats WHERE session_id = ?",
        "INSERT OR IGNORE INTO private_messages SELECT * FROM messages WHERE session_id = ?",
    ] {
        connection.execute(statement, [id])?;
    }
    let mut texts = Vec::new();
    for statement in [
        "DELETE FROM messages WHERE session_id = ? RETURNING content",
        "DELETE FROM chat_summaries WHERE session_id = ? RETURNING summary",
        "DELETE FROM chats WHERE session_id = ? RETURNING concat_ws(char(10), title, summary)",
    ] {
        texts.extend(strings(connection, statement, [id])?);
    }
    Ok(texts)
}

fn bring_back(connection: &Connection, id: &str) -> Result<()> {
    if !connection
        .prepare_cached("SELECT 1 FROM private_chats WHERE session_id = ?")?
        .exists([id])?
    {
        return Ok(());
    }
    for statement in [
        "INSERT INTO chats SELECT * FROM private_chats WHERE session_id = ? ON CONFLICT DO NOTHING",
        "INSERT INTO messages SELECT * FROM private_messages WHERE session_id = ? ON CONFLICT DO NOTHING",
        "DELETE FROM private_messages WHERE session_id = ?",
        "DELETE FROM private_chats WHERE session_id = ?",
    ] {
        connection.execute(statement, [id])?;
    }
    Ok(())
}

/// Takes the comments out of a chat's messages, and returns those that may have been read. A
/// summary may tell of those, so it is deleted.
fn take_comments(connection: &Connection, id: &str, write_time: WriteTime) -> Result<Vec<String>> {
    let mut commented: Vec<(i64, String)> = Vec::new();
    let mut select =
        connection.prepare_cached("SELECT id, content FROM messages WHERE session_id = ?")?;
    for row in select.query_map([id], |row| Ok((row.get(0)?, text_of(row, 1)?)))? {
        let (message, whole) = row?;
        if !markdown::comments(&whole).is_empty() {
            commented.push((message, whole));
        }
    }

    let mut taken = Vec::new();
    for (message, whole) in commented {
        let (shared, comments) = markdown::split_comments(&whole);
        connection.execute(
            "REPLACE INTO private_messages SELECT * FROM messages WHERE id = ?",
            [message],
        )?;
        connection.execute(
            "UPDATE messages SET content = ? WHERE id = ?",
            (shared.trim_end(), message),
        )?;
        if write_time == WriteTime::Earlier {
            taken.extend(comments.into_iter().map(str::to_owned));
        }
    }
    if !taken.is_empty() {
        connection.execute("DELETE FROM chat_summaries WHERE session_id = ?", [id])?;
        connection.execute("UPDATE chats SET summary = NULL WHERE session_id = ?", [id])?;
    }
    Ok(taken)
}
