//! The state that a command works with, each part opened on first use.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::CliExit;
use super::flags::global::Globals;
use super::ui::handlers::{self, HandlerProgress};
use super::ui::out;
use crate::clock::Timestamp;
use crate::domain::Name;
use crate::error::{Code, Result};
use crate::journal::{Journal, Pool, Setup};
use crate::queue::{self, Handled, Notice, Shutdown, WorkerRole};
use crate::serve::open_session;
use crate::stop::Stop;
use crate::store::Store;
use crate::surroundings::Surroundings;
use crate::workspace::{self, LocatePurpose, Session, Workspace};
use crate::{events, pipeline};

/// What every command gets: its surroundings, the global flags, and the workspace once it is asked for.
pub struct CliContext {
    pub surroundings: Surroundings,
    directory: Option<PathBuf>,
    json: bool,
    trailing_json: Cell<bool>,
    session: OnceCell<Session>,
    journal: OnceCell<Journal>,
    empty_journal: OnceCell<Journal>,
    stop: OnceCell<Stop>,
    takes_jobs: Cell<bool>,
}

impl CliContext {
    pub(super) fn new(globals: Globals, surroundings: Surroundings) -> Self {
        Self {
            surroundings,
            directory: globals.directory,
            json: globals.json,
            trailing_json: Cell::new(globals.json_is_guessed),
            session: OnceCell::new(),
            journal: OnceCell::new(),
            empty_journal: OnceCell::new(),
            stop: OnceCell::new(),
            takes_jobs: Cell::new(true),
        }
    }

    pub fn json(&self) -> bool {
        self.json || self.trailing_json.get()
    }

    /// Records whether a `--json` after a tool's name was the global flag, and not a parameter of the tool.
    pub fn confirm_json(&self, is_ours: bool) {
        self.trailing_json.set(is_ours);
    }

    pub fn now(&self) -> Timestamp {
        self.surroundings.clock.now()
    }

    /// The folder that `-C` gave.
    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    pub fn root(&self) -> Result<PathBuf> {
        workspace::locate(self.directory(), LocatePurpose::Use, &self.surroundings)
    }

    /// The tool that a name means here: inside an included folder, that folder's own comes first.
    pub fn nearest_tool(&self, typed: &Name) -> Result<Name> {
        self.session()?.nearest_tool(typed, self.directory())
    }

    pub fn nearest_trigger(&self, typed: &Name) -> Result<Name> {
        self.session()?.nearest_trigger(typed, self.directory())
    }

    /// Loads only the settings. No state is opened or made.
    pub fn workspace(&self) -> Result<Workspace> {
        Workspace::load(self.root()?, &self.surroundings)
    }

    /// The workspace with its state, after runs whose process died have been given their status.
    pub fn session(&self) -> Result<&Session> {
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let mut session = open_session(self.workspace()?)?;
        if !self.takes_jobs.get() {
            session.store = session.store.keeping_no_jobs();
        }
        pipeline::recover(&session)?;
        Ok(self.session.get_or_init(|| session))
    }

    /// Keeps this command from running queued jobs, as one that only reads must not. They stay in the queue, for a
    /// scheduler or a later command.
    pub fn leave_jobs(&self) {
        self.takes_jobs.set(false);
    }

    pub(super) fn opened_session(&self) -> Option<&Session> {
        self.session.get()
    }

    /// Opens the session without recovering dead runs. A scheduler recovers them itself, in order to report them.
    pub fn unrecovered_session(&self) -> Result<&Session> {
        let session = open_session(self.workspace()?)?;
        Ok(self.session.get_or_init(|| session))
    }

    /// Opens the session even on a full disk, where `status` must still answer. It then recovers in a
    /// transaction that it rolls back.
    pub fn session_on_any_disk(&self) -> Result<&Session> {
        let error = match self.session() {
            Err(error) if error.code == Code::Storage => error,
            session => return session,
        };
        let workspace = self.workspace()?;
        if !Store::is_disk_full(&workspace.state_dir) {
            return Err(error);
        }
        let store = Store::open_on_full_disk(&workspace.state_dir, self.surroundings.clock)?;
        let journal = Arc::new(Pool::new(&workspace));
        let session = Session::in_memory(workspace)?.with_store(store.keeping_no_jobs());
        Ok(self.session.get_or_init(|| session.with_journal(journal)))
    }

    /// The session, with the graph brought up to date with all the files.
    pub fn synced(&self) -> Result<&Session> {
        let session = self.session()?;
        session.sync()?;
        Ok(session)
    }

    /// The journal as it is stored, without a look at `notes_dir`.
    pub fn journal(&self) -> Result<&Journal> {
        if let Some(journal) = self.journal.get() {
            return Ok(journal);
        }
        let journal = Journal::of(&self.session()?.workspace)?;
        Ok(self.journal.get_or_init(|| journal))
    }

    /// Like `journal`, for a command that adds nothing. Where there is no journal, it makes none and gives an empty one.
    pub fn journal_to_read(&self) -> Result<&Journal> {
        if Journal::exists(&self.session()?.workspace.state_dir) {
            return self.journal();
        }
        let journal = Journal::empty(self.surroundings.clock)?;
        Ok(self.empty_journal.get_or_init(|| journal))
    }

    /// The journal to read, after `notes_dir` has been mirrored into it. A journal is made only if there is such a
    /// folder.
    pub fn mirrored_journal(&self) -> Result<&Journal> {
        let workspace = &self.session()?.workspace;
        let journal = match workspace.settings.notes_dir {
            Some(_) => self.journal()?,
            None => self.journal_to_read()?,
        };
        journal.mirror(&Setup::of(workspace)?)?;
        Ok(journal)
    }

    /// The token that signals cancel. From the first call on, a signal no longer ends the process, and no write waits
    /// for its reader.
    pub fn stop(&self) -> Result<&Stop> {
        if let Some(stop) = self.stop.get() {
            return Ok(stop);
        }
        let stop = Stop::on_signals()?;
        out::start_spooling();
        Ok(self.stop.get_or_init(|| stop))
    }

    /// Runs the handlers of the events that this command has queued, and waits for them.
    pub fn drain_own(&self) -> Result<Vec<Handled>> {
        if let Some(journal) = self.journal.get() {
            journal.queue_own_events(
                self.session()?,
                &events::inherited_causes(&self.surroundings),
            )?;
        }
        let progress = HandlerProgress::new();
        let shutdown = Shutdown::at_once(self.stop()?);
        queue::drain_own(
            self.session()?,
            WorkerRole::Command,
            &shutdown,
            &|notice: Notice| progress.on_notice(&notice),
        )
    }

    /// Runs the handlers of any events that the command caused. They change neither its result nor its exit code.
    pub(super) fn dispatch_events(&self) {
        let Some(session) = self.session.get() else {
            return;
        };
        if !self.takes_jobs.get() {
            return;
        }
        let has_events = session.store.bell().wait(Duration::ZERO)
            || self.journal.get().is_some_and(Journal::has_own_events);
        if has_events {
            match self.drain_own() {
                Ok(handled) => handlers::report_failures(&handled),
                Err(error) => out::warning(&format!(
                    "events are left for the next `tools tick`: {error}"
                )),
            }
        }
    }

    pub(super) fn close(self) {
        if let Some(session) = self.session.into_inner() {
            session.store.close_at_exit();
        }
    }

    /// Prints `value` as JSON under `--json`, and otherwise has `for_people` print it.
    pub fn present<T: Serialize + ?Sized>(
        &self,
        value: &T,
        for_people: impl FnOnce(&T),
    ) -> Result<CliExit> {
        if self.json() {
            out::json(value);
        } else {
            for_people(value);
        }
        Ok(CliExit::SUCCESS)
    }
}
