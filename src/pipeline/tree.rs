use std::cell::Cell;

use super::{Frontend, Mask, Origin};
use crate::error::Result;
use crate::journal::Journal;
use crate::mcp_client::Pool;
use crate::stop::Stop;
use crate::workspace::{Catalog, Session, Workspace};

/// What all the calls of one tree share.
pub struct Tree<'a> {
    pub session: &'a Session,
    pub catalog: Catalog,
    pub origin: Origin,
    pub mask: Mask,
    pub frontend: &'a dyn Frontend,
    pub mcp_servers: Pool,
    is_mirrored: Cell<bool>,
}

impl<'a> Tree<'a> {
    pub fn new(
        session: &'a Session,
        catalog: Catalog,
        origin: Origin,
        frontend: &'a dyn Frontend,
    ) -> Result<Self> {
        Ok(Self {
            session,
            catalog,
            origin,
            mask: Mask::of(session)?,
            frontend,
            mcp_servers: Pool::default(),
            is_mirrored: Cell::new(false),
        })
    }

    pub fn workspace(&self) -> &Workspace {
        &self.session.workspace
    }

    /// The journal, with `notes_dir` mirrored at its first use and after any command.
    pub fn journal(&self, stop: &Stop) -> Result<&Journal> {
        let journal = self.session.journal()?;
        if !self.is_mirrored.get() {
            journal.connection().waiting_until(stop, || self.session.mirrored_journal())?;
        }
        self.is_mirrored.set(true);
        Ok(journal)
    }

    pub fn files_may_have_changed(&self) {
        self.is_mirrored.set(false);
    }
}
