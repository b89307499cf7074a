//! What `tools test` needs of a journal, outside any run.

use super::{Journal, NewNote, QueryContext};
use crate::error::Result;
use crate::sql::{self, Durability, SqlOutcome, SqlScript};

impl Journal {
    pub fn add_note_as(&self, entry_id: &str, note: &NewNote) -> Result<()> {
        sql::write(&self.database, Durability::Normal, |connection| {
            note.insert(connection, entry_id)
        })
    }

    /// Runs a script that is no part of a run. Its searches find nothing.
    pub fn run_alone(&self, script: &SqlScript) -> Result<SqlOutcome> {
        let context = QueryContext {
            writer: &|| Ok(Default::default()),
            search: &|_| Ok(Vec::new()),
        };
        let (outcome, _) = self.run(script, &context)?;
        Ok(outcome)
    }
}
