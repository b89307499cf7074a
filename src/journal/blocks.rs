//! Keeps the tables by which a reference to a block of a shared file is resolved.

use rusqlite::Connection;

use crate::domain::markdown;
use crate::error::Result;
use crate::text;

/// A block's text is shortened to this, since it replaces a reference within one line of another
/// note.
const BLOCK_LETTERS: usize = 500;

/// Removes the blocks and the block references of the file `name`.
pub fn remove(connection: &Connection, name: &str) -> Result<()> {
    for table in ["blocks", "block_references"] {
        connection
            .prepare_cached(&format!(
                "DELETE FROM {table} WHERE entry_id = 'file:' || ?"
            ))?
            .execute([name])?;
    }
    Ok(())
}

/// Records the blocks and the block references in the `content` of the file `name`.
pub fn add(connection: &Connection, name: &str, content: &str) -> Result<()> {
    for (key, line) in markdown::blocks(content, name) {
        let mut insert =
            connection.prepare_cached("INSERT INTO blocks VALUES ('file:' || ?, ?, ?)")?;
        insert.execute((name, key, text::shorten(line, BLOCK_LETTERS)))?;
    }
    for (written, key) in markdown::block_references(content, name) {
        let mut insert = connection
            .prepare_cached("INSERT INTO block_references VALUES ('file:' || ?, ?, ?)")?;
        insert.execute((name, written, key))?;
    }
    Ok(())
}
