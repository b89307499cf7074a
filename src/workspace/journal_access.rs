//! What a query needs to know about the run that makes it through `JournalAccess`.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;

use crate::domain::{Causes, RunId, Span};
use crate::error::{Error, Result};
use crate::llm::Encoder;
use crate::stop::Stop;

/// The tree of runs that a query is part of.
pub struct JournalReader<'a> {
    pub cid: RunId,
    /// The events that the query writes are queued with these.
    pub causes: &'a Causes,
    /// When the tree last looked at `notes_dir`, unless it may have changed a file since.
    pub mirrored_at: &'a Mutex<Option<Instant>>,
    /// Whether the tree has been told of the rules of privacy that match nothing.
    pub was_warned: &'a AtomicBool,
    /// Computes embeddings for a search by meaning.
    pub embed: Embed<'a>,
    /// Passes a remark on to the run's log.
    pub tell: &'a dyn Fn(QueryNotice),
}

/// Sends texts to an embedding service, masked and within the budget. The span is how long to wait.
pub type Embed<'a> = &'a dyn Fn(&Encoder, &[&str], Span, &Stop) -> Result<Vec<Vec<f32>>>;

/// What a query has to say beside its rows.
pub enum QueryNotice {
    Progress(String),
    /// The query gave a result, but a worse one than it could have.
    Degraded(String),
    /// A privacy rule seems not to do what its writer meant.
    PrivacyWarning(Error),
}
