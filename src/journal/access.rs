//! Implements `JournalAccess`, through which the runner reaches the journal, over a pool of
//! connections.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::search::service;
use super::withheld_files::WithheldFiles;
use super::writing_tree::WritingTree;
use super::{Audience, AuditScope, Journal, JournalSource, QueryContext, SearchQuery, Setup};
use crate::clock::Clock;
use crate::error::Result;
use crate::sql::{Durability, SqlOutcome, SqlScript};
use crate::workspace::{JournalAccess, JournalReader, QueryNotice, Session, Workspace};

const IDLE_CONNECTIONS: usize = 2;
/// How long a scan of `notes_dir` is trusted. A note may be made private while an agent works.
const MIRROR_AGE: Duration = Duration::from_secs(1);

/// Opens a session whose tools can use the journal. The journal is opened only when a tool first
/// uses it.
pub fn open_session(workspace: Workspace) -> Result<Session> {
    let pool = Pool::new(&workspace);
    Ok(Session::open(workspace)?.with_journal(Arc::new(pool)))
}

/// A pool of connections to one journal. A user's query can take long, so each query has its own.
pub struct Pool {
    state_dir: PathBuf,
    clock: Clock,
    idle: Mutex<Vec<Journal>>,
}

impl Pool {
    pub fn new(workspace: &Workspace) -> Self {
        Self {
            state_dir: workspace.state_dir.clone(),
            clock: workspace.surroundings.clock,
            idle: Mutex::default(),
        }
    }

    /// Runs `work` on a pooled connection. If `work` fails, the connection is closed, as the file
    /// may be damaged and then replaced.
    pub fn lend<T>(&self, work: impl FnOnce(&Journal) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let journal = match idle {
            Some(journal) => journal,
            None => Journal::open(&self.state_dir, self.clock)?,
        };
        let result = work(&journal)?;
        let mut idle = self.idle.lock();
        // A connection with events that could not be queued is closed, which leaves those to a
        // scheduler. The next borrower would otherwise count as their cause.
        if idle.len() < IDLE_CONNECTIONS && !journal.has_own_events() {
            idle.push(journal);
        }
        Ok(result)
    }
}

impl JournalAccess for Pool {
    fn query(
        &self,
        session: &Session,
        script: &SqlScript,
        reader: &JournalReader,
    ) -> Result<SqlOutcome> {
        self.lend(|journal| {
            let setup = Setup::of(&session.workspace)?;
            let mirrored_at = *reader.mirrored_at.lock();
            if mirrored_at.is_none_or(|time| time.elapsed() > MIRROR_AGE) {
                let mirror = || journal.mirror(&setup);
                journal.connection().waiting_until(script.stop, mirror)?;
                journal.apply_withdrawals(session)?;
                if !reader.was_warned.swap(true, Ordering::Relaxed) {
                    for warning in journal.privacy_warnings(&setup, AuditScope::KnownPrivate)? {
                        (reader.tell)(QueryNotice::PrivacyWarning(warning));
                    }
                }
                *reader.mirrored_at.lock() = Some(Instant::now());
            } else {
                journal.screen(&setup.privacy)?;
            }

            let outcome = run_for(journal, session, script, reader);
            // The query's work is done even if queueing fails, since the journal keeps its events
            // until they are queued. Screening comes first, as it drops the events of a note that
            // was written as private.
            if journal.screen(&setup.privacy).is_ok() {
                let _ = journal.queue_own_events(session, reader.causes);
            }
            outcome
        })
    }

    fn card_content(&self, card_id: &str) -> Result<Option<String>> {
        self.lend(|journal| journal.card_content(card_id, Audience::Owner))
    }

    fn withheld_files(&self, session: &Session) -> Result<Value> {
        let setup = Setup::of(&session.workspace)?;
        let has_folder = setup.notes_dir.is_some() || session.workspace.cards_dir().is_some();
        if !has_folder && !Journal::exists(&self.state_dir) {
            return Ok(json!(WithheldFiles::default()));
        }

        // The mirror is updated first, so that it can tell later when a file that is read now
        // becomes private.
        let files = self.lend(|journal| {
            journal.refresh(session)?;
            journal.withheld_files(&setup, session.workspace.cards_dir().as_deref())
        });
        match files {
            Ok(files) => Ok(json!(files)),
            Err(error) if has_folder => Err(error),
            // A journal that has no folders must not stop the tools that work on other files.
            Err(_) => Ok(json!(WithheldFiles::default())),
        }
    }

    fn refresh(&self, session: &Session) -> Result<()> {
        if !Journal::exists(&self.state_dir) {
            return Ok(());
        }
        self.lend(|journal| journal.refresh(session))
    }
}

/// Runs the SQL with its searches, and records what it read and the card that it wrote.
fn run_for(
    journal: &Journal,
    session: &Session,
    script: &SqlScript,
    reader: &JournalReader,
) -> Result<SqlOutcome> {
    let workspace = &session.workspace;
    let writer = || {
        Ok(WritingTree {
            cid: Some(reader.cid),
            sources: session.store.sources_of(reader.cid)?,
            is_withheld: session.store.withholds_text_of(reader.cid)?,
        })
    };
    let search =
        |question: &SearchQuery| service::search(journal, workspace, reader, question, script.stop);
    let context = QueryContext {
        writer: &writer,
        search: &search,
    };
    let unread = if script.writes() {
        journal.unread_cards_of(&script.caller.root_tool)?
    } else {
        Vec::new()
    };
    let (outcome, used) = journal.run(script, &context)?;

    if let Some(card_id) = &outcome.card_id
        && unread.contains(card_id)
        && session.store.card_was_about_another(card_id, reader.cid)?
    {
        let text = format!(
            "this replaced the unread card {card_id}; give each card a `subject` to keep both"
        );
        (reader.tell)(QueryNotice::Degraded(text));
    }

    if !used.is_empty() {
        let used: Vec<String> = used.iter().map(JournalSource::to_string).collect();
        session
            .store
            .write(Durability::Normal, |tx| tx.add_sources(reader.cid, &used))?;
    }

    // A failed export is only a warning: the card is safe in the journal, and its file is tried
    // again with the next card.
    if outcome.card_id.is_some()
        && let Some(folder) = workspace.cards_dir()
        && let Err(error) = journal.export_cards(&folder, workspace.notes_dir().as_deref())
    {
        let text = format!("the card is not in cards_dir yet: {}", error.message);
        (reader.tell)(QueryNotice::Degraded(text));
    }
    Ok(outcome)
}
