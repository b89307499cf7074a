//! The journal as a remote caller may read it.

use crate::error::Result;
use crate::journal::Journal;
use crate::workspace::Session;

/// The journal without the cards that were made from what has become private. Where there is no journal, one is
/// created only if it must hold the mirror of `notes_dir`.
pub fn shared_journal(session: &Session) -> Result<Journal> {
    let workspace = &session.workspace;
    if !Journal::exists(&workspace.state_dir) && workspace.settings.notes_dir.is_none() {
        return Journal::empty(workspace.surroundings.clock);
    }
    let journal = Journal::of(workspace)?;
    journal.refresh(session)?;
    Ok(journal)
}
