//! Notices a sentence that is cut from a shared note and pasted into a private text, in either order.

use std::collections::{BTreeMap, HashMap};

use rusqlite::Connection;

use super::phrases::sentences;
use super::{JournalSource, strings, vault, withdrawal};
use crate::error::Result;

const ADD: &str = "INSERT OR IGNORE INTO sentences VALUES (?, ?, ?)";

/// Records the sentences that a shared note has lost, and takes back those of them that are private
/// elsewhere.
pub fn note_edit(
    connection: &Connection,
    source: &JournalSource,
    before: &str,
    after: &str,
) -> Result<()> {
    if before == after {
        return Ok(());
    }
    let kept = sentences(after);
    let mut lost = sentences(before);
    for digest in kept.keys() {
        if lost.remove(digest).is_none() {
            let restored =
                "DELETE FROM sentences WHERE digest = ? AND is_private = 0 AND source = ?";
            connection
                .prepare_cached(restored)?
                .execute((digest, source))?;
        }
    }

    let mut moved = Vec::new();
    for (digest, sentence) in lost {
        let is_private = "SELECT 1 FROM sentences WHERE digest = ? AND is_private = 1";
        if connection.prepare_cached(is_private)?.exists([digest])? {
            moved.push(sentence);
        } else {
            connection
                .prepare_cached(ADD)?
                .execute((digest, false, source))?;
        }
    }
    take_back(connection, source, &moved)
}

/// Records all the text that a source now keeps private, which may be none, and takes back those of
/// its sentences that were cut from a shared note.
pub fn note_private(connection: &Connection, source: &JournalSource, text: &str) -> Result<()> {
    let clear = "DELETE FROM sentences WHERE source = ? AND is_private = 1";
    connection.prepare_cached(clear)?.execute([source])?;
    if text.is_empty() {
        return Ok(());
    }

    let template = vault::stored_template(connection)?;
    let given: HashMap<i64, &str> = sentences(&template);
    let mut moved: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (digest, sentence) in sentences(text) {
        if given.contains_key(&digest) {
            continue;
        }
        connection
            .prepare_cached(ADD)?
            .execute((digest, true, source))?;
        let cut = "DELETE FROM sentences WHERE digest = ? AND is_private = 0 RETURNING source";
        for origin in strings(connection, cut, [digest])? {
            moved.entry(origin).or_default().push(sentence);
        }
    }
    for (origin, sentences) in moved {
        if let Some(origin) = JournalSource::parse(&origin) {
            take_back(connection, &origin, &sentences)?;
        }
    }
    Ok(())
}

/// Hides the revisions of `origin` that hold the moved sentences, and writes a withdrawal for
/// those.
fn take_back(connection: &Connection, origin: &JournalSource, moved: &[&str]) -> Result<()> {
    let JournalSource::Note(id) = origin else {
        return Ok(());
    };
    if moved.is_empty() {
        return Ok(());
    }
    let text = moved.join("\n");
    let wanted = sentences(&text);
    let earlier = "SELECT DISTINCT content FROM note_revisions WHERE entry_id = ?1
                   AND content NOT IN (SELECT content FROM notes WHERE entry_id = ?1)";
    for content in strings(connection, earlier, [id])? {
        if sentences(&content)
            .keys()
            .any(|digest| wanted.contains_key(digest))
        {
            withdrawal::take_revision_back(connection, id, &content)?;
        }
    }
    let insert =
        "INSERT INTO withdrawals (source, text, is_forgotten, is_moved) VALUES (?, ?, 0, 1)";
    connection.execute(insert, (origin, text))?;
    Ok(())
}
