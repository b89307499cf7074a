//! `journal.db`: notes, chats and cards. Its rules are in its schema, so they bind users' SQL too.

mod access;
mod append;
mod apply_withdrawals;
mod audit;
mod blocks;
mod card_files;
mod cards;
mod chats;
mod copies;
mod daily_note;
mod delivery;
mod derived;
mod file_date;
mod folder;
mod forgotten;
mod functions;
mod impact;
mod import;
mod intake;
mod latest_tasks;
mod leftovers;
mod lookup;
mod mirror;
mod month_names;
mod moved;
mod notes;
mod outbox;
mod phrases;
mod privacy;
mod provenance;
mod queries;
mod removal;
mod scratch;
mod screen;
mod screen_chats;
mod search;
mod setup;
mod shared_cards;
mod take_back;
mod vault;
mod withdrawal;
mod withheld_files;
mod writing_tree;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;

pub use access::{Pool, open_session};
pub use audit::AuditScope;
pub use cards::{Audience, CardFilter};
pub use impact::WithdrawalImpact;
pub use import::{ChatImportProgress, Export, FoundNotes};
pub use leftovers::Leftovers;
pub use lookup::{ListRange, Revision};
use lookup::{strings, text_of};
pub use notes::{EntryType, NewNote, NoteWithHistory};
use privacy::Privacy;
pub use provenance::JournalSource;
use queries::QueryContext;
pub use search::service::Embedder;
use search::{Hit, SearchQuery};
pub use setup::Setup;
pub use shared_cards::CardHeading;

use crate::clock::{Clock, start_of_day};
use crate::error::Result;
use crate::sql::{self, DatabaseFormat, GuardedConnection, Migration, Tables};
use crate::workspace::Workspace;

const FILE_NAME: &str = "journal.db";

const FORMAT: DatabaseFormat = DatabaseFormat {
    application_id: i32::from_be_bytes(*b"tlsJ"),
    page_bytes: 4096,
    migrations: &[
        Migration::Sql(include_str!("migrations/0001_journal.sql")),
        Migration::Sql(include_str!("migrations/0002_privacy_and_search.sql")),
        Migration::Sql(include_str!("migrations/0003_copies_and_subjects.sql")),
        Migration::Sql(include_str!("migrations/0004_blocks.sql")),
    ],
};

static TABLES: Tables = Tables {
    writable: &["notes", "chats", "messages", "chat_summaries", "cards"],
    indexes: &["notes_search", "chats_search", "messages_search"],
    hidden: &[
        "private_notes",
        "private_revisions",
        "private_cards",
        "private_card_revisions",
        "private_chats",
        "private_messages",
        "note_sources",
        "taken_notes",
        "sentences",
        "former_names",
        "backups",
        "imported_files",
        "withdrawals",
        "forgotten",
        "mirror_files",
        "card_sources",
        "card_days",
        "unindexed",
        "card_files",
        "search_documents",
        "search_passages",
        "search_sketches",
        "search_positions",
        "search_words",
        "search_words_data",
        "search_words_idx",
    ],
    json_columns: &["tags", "metadata"],
};

/// One connection to the journal.
pub struct Journal {
    database: GuardedConnection,
    own_ids: outbox::OwnEventIds,
    searches: Arc<Mutex<functions::PendingSearches>>,
}

impl Journal {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        Self::open(&workspace.state_dir, workspace.surroundings.clock)
    }

    pub fn open(state_dir: &Path, clock: Clock) -> Result<Self> {
        Self::new(sql::open(&state_dir.join(FILE_NAME), &FORMAT)?, clock)
    }

    /// An empty journal in memory, to check SQL against.
    pub fn schema(clock: Clock) -> Result<GuardedConnection> {
        Ok(Self::empty(clock)?.database)
    }

    /// A journal in memory, which stands in for a missing one where nothing will be added.
    pub fn empty(clock: Clock) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        FORMAT.migrate(&connection)?;
        Self::new(connection, clock)
    }

    fn new(mut connection: Connection, clock: Clock) -> Result<Self> {
        // Without this, a row that REPLACE removes would stay in the search index.
        connection.execute_batch("PRAGMA recursive_triggers = ON")?;
        connection.set_prepared_statement_cache_capacity(48);
        let searches = Arc::default();
        functions::register(&connection, Arc::clone(&searches))?;
        Ok(Self {
            searches,
            own_ids: outbox::OwnEventIds::track(&mut connection)?,
            database: GuardedConnection::new(connection, Some(&TABLES), clock)?,
        })
    }

    pub fn exists(state_dir: &Path) -> bool {
        state_dir.join(FILE_NAME).exists()
    }

    pub fn connection(&self) -> &GuardedConnection {
        &self.database
    }

    pub fn back_up_into(&self, folder: &Path) -> Result<std::path::PathBuf> {
        sql::backup(&self.database, folder.join(FILE_NAME))
    }

    /// Rewrites the file and empties its log, so that nothing which was deleted stays in either.
    pub fn scrub(state_dir: &Path) -> Result<()> {
        sql::scrub(&state_dir.join(FILE_NAME))
    }

    /// A card's text. It does not mark the card read.
    pub fn card_content(&self, card_id: &str, audience: Audience) -> Result<Option<String>> {
        let sql = format!(
            "SELECT content FROM {}cards WHERE card_id = ?",
            audience.prefix()
        );
        let mut select = self.database.prepare_cached(&sql)?;
        match select.query([card_id])?.next()? {
            Some(row) => Ok(Some(row.get(0)?)),
            None => Ok(None),
        }
    }
}

/// Whether a folder looks like a vault of daily notes.
pub fn has_daily_notes(folder: &Path) -> bool {
    walkdir::WalkDir::new(folder)
        .max_depth(4)
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        })
        .flatten()
        .take(20_000)
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned()))
        .any(|name| name.ends_with(".md") && file_date::of_path(&name).is_some())
}

#[cfg(test)]
mod tests {
    use crate::clock::Zone;
    use chrono::NaiveDate;
    use serde_json::{Value, json};

    use super::*;
    use crate::domain::{Name, Object};
    use crate::error::Code;
    use crate::sql::{SqlCaller, SqlOutcome, SqlScript};
    use crate::stop::Stop;

    fn run(journal: &Journal, sql: &str, may_write: bool) -> Result<SqlOutcome> {
        let today = NaiveDate::from_ymd_opt(2026, 3, 25).unwrap();
        let caller = SqlCaller {
            root_tool: Name::parse("root")?,
            today,
            zone: Zone::UTC,
            event_depth: 3,
        };
        let script = SqlScript {
            sql,
            parameters: &Object::new(),
            may_write,
            expected_rows: None,
            stop: &Stop::default(),
            caller,
        };
        let context = QueryContext {
            writer: &|| Ok(Default::default()),
            search: &|_| Ok(Vec::new()),
        };
        Ok(journal.run(&script, &context)?.0)
    }

    #[test]
    fn writes_leave_events_at_the_callers_depth() {
        let journal = Journal::empty(Clock::SYSTEM).unwrap();
        let sql = "INSERT INTO notes (entry_id, content, entry_type) VALUES ('a', 'um', 'voice');
                   INSERT INTO cards (content) VALUES ('one'); INSERT INTO cards (content) VALUES ('two')";
        let outcome = run(&journal, sql, true).unwrap();
        assert_eq!(outcome.card_id.unwrap(), "root:reflection:2026-03-25");
        let events = journal.pending_events().unwrap();
        let seen: Vec<_> = events
            .iter()
            .map(|event| (&*event.name, event.depth))
            .collect();
        let names = [
            "note.created",
            "note.transcription_complete",
            "card.written",
            "card.written",
        ];
        assert_eq!(seen, names.map(|name| (name, 3)));
        assert_eq!(
            Value::from(events[0].payload.clone()),
            json!({"entry_id": "a", "date": "2026-03-25", "entry_type": "voice", "tags": []})
        );
        journal.forget_events(&events).unwrap();
        run(&journal, "UPDATE cards SET content = 'three'", true).unwrap();
        assert!(journal.pending_events().unwrap()[0].id > events[3].id);
    }

    #[test]
    fn virtual_tables_can_be_read_without_leave_to_write() {
        let journal = Journal::empty(Clock::SYSTEM).unwrap();
        run(
            &journal,
            "INSERT INTO notes (content, tags) VALUES ('Running late', '[\"a\"]')",
            true,
        )
        .unwrap();
        let sql = "SELECT value FROM notes_search(all_words('run')) s, json_each(s.tags), pragma_table_info('notes') LIMIT 1";
        assert_eq!(run(&journal, sql, false).unwrap().rows[0]["value"], "a");
        assert_eq!(
            run(&journal, "DELETE FROM notes", false).unwrap_err().code,
            Code::Denied
        );
    }
}
