//! Decides of each tree of runs whether a remote caller gets its texts.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::visibility::Visibility;
use crate::domain::RunId;
use crate::error::Result;
use crate::store::Store;
use crate::workspace::Session;
use crate::{limits, sql};

const PRIVATE: &str =
    "withheld: the run read or quoted a note or a chat that is now private or gone";
const NOT_VISIBLE: &str = "withheld: the run is about tools that are outside --only";
const UNKNOWN: &str =
    "withheld: the run used the journal, which cannot be read; see `tools doctor`";

/// Makes views, without the texts of the trees that are withheld. Their statuses, times and days are still shown.
pub struct Redactor<'a> {
    pub(super) store: &'a Store,
    is_journal_readable: bool,
    pub visibility: Visibility,
    /// The trees whose texts it has let through.
    shown: RefCell<BTreeSet<RunId>>,
}

impl<'a> Redactor<'a> {
    /// First has the journal mark what has become private. If it cannot do so in time, every tree that uses it is
    /// withheld.
    pub fn new(session: &'a Session) -> Result<Self> {
        sql::waiting_at_most(limits::BUSY_JOURNAL_WAIT, || Self::refreshed(session))
    }

    /// Like `new`, for a caller who has waited for the tree `cid`. If that tree uses the journal, this waits for a
    /// busy journal too.
    pub fn for_tree(session: &'a Session, cid: RunId) -> Result<Self> {
        if session.store.uses_journal(cid)? {
            Self::refreshed(session)
        } else {
            Self::new(session)
        }
    }

    fn refreshed(session: &'a Session) -> Result<Self> {
        Ok(Self {
            store: &session.store,
            is_journal_readable: session.journal()?.refresh(session).is_ok(),
            visibility: Visibility::default(),
            shown: RefCell::default(),
        })
    }

    /// Also withholds the trees that `visibility` leaves out.
    pub fn within(self, visibility: Visibility) -> Self {
        Self { visibility, ..self }
    }

    /// Why the tree's texts are withheld, if they are.
    pub fn withholds(&self, cid: RunId) -> Result<Option<&'static str>> {
        if !self.visibility.includes_texts_of(self.store, cid)? {
            return Ok(Some(NOT_VISIBLE));
        }
        if self.store.withholds_text_of(cid)? {
            return Ok(Some(PRIVATE));
        }
        if !self.is_journal_readable && self.store.uses_journal(cid)? {
            return Ok(Some(UNKNOWN));
        }
        self.shown.borrow_mut().insert(cid);
        Ok(None)
    }

    pub fn into_shown(self) -> BTreeSet<RunId> {
        self.shown.into_inner()
    }
}
