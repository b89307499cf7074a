//! The state, the clock and the settings that a test runs with.

use std::path::{Path, PathBuf};

use chrono::NaiveDate;
use tempfile::TempDir;

use crate::clock::{self, Clock, Timestamp, Zone};
use crate::domain::{Kind, Name, Object, Template, Word, date};
use crate::error::{Context, Result};
use crate::journal::{EntryType, Journal, NewNote};
use crate::serve::open_session;
use crate::sql::{SqlCaller, SqlScript};
use crate::stop::Stop;
use crate::store::Store;
use crate::surroundings::NOW_VARIABLE;
use crate::workspace::include::Relist;
use crate::workspace::test_case::Test;
use crate::workspace::validate::Files;
use crate::workspace::{STATE_VARIABLE, Session, Workspace};

/// What the tests of one workspace share.
pub struct Fixture {
    pub(super) workspace: Workspace,
    pub(super) definitions: Files,
    /// The definitions are synced once, and each test starts from a copy.
    graph: PathBuf,
    folder: TempDir,
}

/// The state that one test has to itself.
pub struct Scratch {
    pub session: Session,
    pub now: Timestamp,
    pub today: NaiveDate,
    _folder: TempDir,
}

impl Fixture {
    pub fn new(workspace: Workspace) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("tools-test-")
            .tempdir()
            .context(cannot_make)?;
        let session = Session::in_memory(workspace.for_test(folder.path().to_owned()))?;
        // The real workspace lists the included tasks, so that their runners are found as they are outside a test.
        let included = Session::in_memory(workspace.clone())?.included(Relist::Failed)?;
        session.sync_with(Kind::ALL, &included)?;
        let graph = session.store.back_up_into(folder.path())?;
        Ok(Self {
            definitions: Files::with(&workspace.root, included),
            workspace,
            graph,
            folder,
        })
    }

    pub(super) fn scratch(&self, test: &Test) -> Result<Scratch> {
        let setup = &test.setup;
        let folder = tempfile::tempdir_in(&self.folder).context(cannot_make)?;
        let top = folder.path().canonicalize().context(cannot_make)?;
        let mut workspace = self.workspace.for_test(top.join("state"));
        // A test's own `files` lack the included task files, so a sync there would drop their tools.
        workspace.policy.keeps_definitions = !workspace.settings.include.is_empty();
        workspace.make_state_dir()?;
        std::fs::copy(&self.graph, Store::file_in(&workspace.state_dir)).context(cannot_make)?;
        if let Some(files) = &setup.files {
            workspace.root = top.join("work");
            self.write_files(&workspace.root, files)
                .context(|| "cannot make the test's files".into())?;
        }
        // The machine's zone is never used, since it would give another result in CI.
        workspace.zone = setup
            .timezone
            .or(workspace.settings.timezone)
            .unwrap_or(Zone::UTC);
        let now = match setup.now {
            Some(moment) => moment.in_zone(workspace.zone),
            None => workspace.now(),
        };
        let today = setup
            .today
            .unwrap_or(now.with_timezone(&workspace.zone).date_naive());
        workspace.surroundings.clock = Clock::starting_at(now);
        // With these, a `tools` that one of the test's commands starts uses the same state and time.
        let inherited = [
            (STATE_VARIABLE, workspace.state_dir.display().to_string()),
            (NOW_VARIABLE, clock::format_timestamp(now)),
        ];
        let settings = &mut workspace.settings;
        for (name, value) in inherited {
            settings.env.replace(name, Template::new(value));
        }
        for (name, template) in setup.env.iter() {
            settings.env.replace(name, template.clone());
        }
        settings.vars.extend(setup.vars.clone());
        let session = open_session(workspace)?;
        let scratch = Scratch {
            session,
            now,
            today,
            _folder: folder,
        };
        scratch.fill_journal(test)?;
        Ok(scratch)
    }

    /// Makes the test's own working folder, with links to the real definitions.
    fn write_files(
        &self,
        root: &Path,
        files: &std::collections::BTreeMap<String, String>,
    ) -> std::io::Result<()> {
        std::fs::create_dir(root)?;
        for (name, content) in files {
            let path = root.join(name);
            if name.ends_with('/') {
                std::fs::create_dir_all(path)?;
            } else {
                std::fs::create_dir_all(path.parent().unwrap_or(root))?;
                std::fs::write(path, content)?;
            }
        }
        for kind in Kind::ALL {
            let real = self.workspace.root.join(kind.folder());
            if real.exists() {
                std::os::unix::fs::symlink(real, root.join(kind.folder()))?;
            }
        }
        Ok(())
    }
}

impl Scratch {
    fn fill_journal(&self, test: &Test) -> Result<()> {
        let setup = &test.setup;
        if setup.notes.is_empty() && setup.sql.is_none() {
            return Ok(());
        }
        let journal = Journal::of(&self.session.workspace)?;
        for (index, note) in setup.notes.iter().enumerate() {
            let date = match &note.date {
                Some(day) => date::parse(day, self.today)?,
                None => self.today,
            };
            let new = NewNote {
                date,
                content: note.content.trim_end_matches('\n').to_owned(),
                entry_type: if note.is_voice {
                    EntryType::Voice
                } else {
                    EntryType::Text
                },
                tags: note.tags.clone(),
                metadata: note.metadata.clone(),
                created_at: self.now,
            };
            let id = note
                .id
                .clone()
                .unwrap_or_else(|| format!("note-{}", index + 1));
            journal
                .add_note_as(&id, &new)
                .map_err(|error| error.within("notes"))?;
        }
        let Some(sql) = &setup.sql else { return Ok(()) };
        let zone = self.session.workspace.zone;
        // Cards that the SQL writes count as written by the tool under test.
        let root_tool = match test.subject() {
            Some(name) => name.clone(),
            None => Name::parse("test")?,
        };
        let caller = SqlCaller {
            root_tool,
            today: self.today,
            zone,
            event_depth: 0,
        };
        let stop = Stop::on_next_signal().with_timeout(Some(crate::limits::TEST_TIME));
        let script = SqlScript {
            sql,
            parameters: &Object::new(),
            may_write: true,
            expected_rows: None,
            stop: &stop,
            caller,
        };
        journal
            .run_alone(&script)
            .map_err(|error| error.within("sql"))?;
        Ok(())
    }
}

fn cannot_make() -> String {
    format!(
        "cannot make scratch state in {}",
        std::env::temp_dir().display()
    )
}
