//! Keeps the journal's copy of `notes_dir` current. What is private in the files never enters it.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use rusqlite::Connection;

use super::folder::{self, LeftOut, NoteListing};
use super::forgotten::Forgotten;
use super::intake::{self, Intake};
use super::screen;
use super::vault::Vault;
use super::withdrawal::WriteTime;
use super::{Journal, Privacy, Setup, copies, outbox, provenance};
use crate::error::{Error, Result};
use crate::sql::{self, Durability};

/// The state of `notes_dir` at one pass of the mirror. If two are equal, nothing has changed.
#[derive(PartialEq)]
struct FolderSnapshot {
    folder: Option<String>,
    /// A hash of the settings, and of all names and stamps. `None` when a file had no stamp.
    fingerprint: Option<String>,
}

impl FolderSnapshot {
    fn stored(connection: &Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT folder, fingerprint FROM mirror")?;
        Ok(select.query_row([], |row| {
            Ok(Self {
                folder: row.get(0)?,
                fingerprint: row.get(1)?,
            })
        })?)
    }

    fn of(
        setup: &Setup,
        vault: Option<&Vault>,
        NoteListing { files, left_out }: &NoteListing,
    ) -> Self {
        let stamps: Vec<_> = files.iter().map(|file| (&file.name, file.stamp)).collect();
        let mut others: Vec<_> = left_out.iter().map(|other| &other.path).collect();
        others.sort();
        let is_settled = files.iter().all(|file| file.stamp.is_some());
        Self {
            folder: setup
                .notes_dir
                .as_ref()
                .map(|folder| folder.display().to_string()),
            fingerprint: is_settled.then(|| hash((&setup.privacy.digest, vault, stamps, others))),
        }
    }
}

impl Journal {
    /// Moves what has become private in the journal's own notes out of reach.
    pub fn screen(&self, privacy: &Privacy) -> Result<()> {
        if !screen::is_due(&self.database, privacy)? {
            return Ok(());
        }
        sql::write(&self.database, Durability::Full, |connection| {
            screen::screen(connection, privacy, WriteTime::Earlier)?;
            provenance::date_older_cards(connection)
        })
    }

    /// Screens the journal's own notes, and updates its copy of `notes_dir`. When nothing changed,
    /// this costs one `stat` per file and takes no lock.
    pub fn mirror(&self, setup: &Setup) -> Result<()> {
        self.screen(&setup.privacy)?;
        let before = FolderSnapshot::stored(&self.database)?;
        if setup.notes_dir.is_none() && before.folder.is_none() {
            return Ok(());
        }
        let vault = &setup.vault;
        if before.fingerprint.is_some()
            && before == FolderSnapshot::of(setup, vault.as_ref(), &list(setup)?)
        {
            return Ok(());
        }
        // `update` lists the folder again under the lock, or it could undo what another process has
        // just seen.
        sql::write(&self.database, Durability::Normal, |connection| {
            update(connection, setup, vault.as_ref())
        })
    }

    /// The files that the last mirror left out, sorted by path.
    pub fn left_out(&self, setup: &Setup) -> Result<Vec<LeftOut>> {
        let forgotten = Forgotten::load(&self.database)?;
        let files = list(setup)?.files;
        let mut select = self
            .database
            .prepare("SELECT path, reason, is_fault FROM mirror_files WHERE reason IS NOT NULL")?;
        let stored = select.query_map([], |row| {
            Ok(LeftOut {
                path: row.get(0)?,
                reason: row.get(1)?,
                is_fault: row.get(2)?,
            })
        })?;
        let mut all = stored.collect::<Result<Vec<_>, _>>()?;
        let forgotten = files
            .into_iter()
            .filter(|file| forgotten.has_file(&file.name, &file.path));
        all.extend(forgotten.map(|file| LeftOut {
            path: file.name,
            reason: "it was forgotten".into(),
            is_fault: false,
        }));
        all.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(all)
    }

    /// A sentence on the files that the last mirror could not take, if there were any.
    pub fn faulty_files(&self) -> Result<Option<String>> {
        let faults = super::strings(
            &self.database,
            "SELECT path || ': ' || reason FROM mirror_files WHERE is_fault",
            [],
        )?;
        Ok(faults.first().map(|first| match faults.len() {
            1 => format!("left out {first}"),
            count => format!("left out {count} files of notes_dir, such as {first}"),
        }))
    }
}

fn hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().to_string()
}

fn list(setup: &Setup) -> Result<NoteListing> {
    let Some(notes_dir) = &setup.notes_dir else {
        return Ok(NoteListing::default());
    };
    folder::list(notes_dir).map_err(|error| {
        error
            .within("notes_dir")
            .hint("mount it, or correct `notes_dir` in tools.yaml; no note was removed")
    })
}

/// Takes in each file that changed, and removes those that are gone. Call it inside a write
/// transaction.
fn update(connection: &Connection, setup: &Setup, vault: Option<&Vault>) -> Result<()> {
    let listing = list(setup)?;
    let snapshot = FolderSnapshot::of(setup, vault, &listing);
    let is_same_folder = FolderSnapshot::stored(connection)?.folder == snapshot.folder;
    let mut known: HashMap<String, Option<i64>> = connection
        .prepare("SELECT path, stamp FROM mirror_files")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    if let Some(folder) = &setup.notes_dir
        && is_same_folder
        && !known.is_empty()
    {
        refuse_bare_mount_point(folder)?;
    }

    let is_private = |file: &folder::NoteFile, text: &str| {
        !setup
            .rules_for_path(Path::new(&file.name), &file.path)
            .is_empty()
            || !setup.privacy.rules_for_text(text).is_empty()
    };
    let template = vault
        .map(|vault| vault.template(&listing.files, is_private))
        .unwrap_or_default();
    let rules = hash((&setup.privacy.digest, vault, &template));
    let has_new_rules = connection.execute(
        "UPDATE mirror SET rules = ?1 WHERE rules IS NOT ?1",
        [rules],
    )? > 0;

    let mut changed = Vec::new();
    let mut unchanged = Vec::new();
    for file in &listing.files {
        let before = known.remove(&file.name);
        if file.stamp.is_none() || before.flatten() != file.stamp || has_new_rules {
            changed.push((file, before));
        } else {
            unchanged.push((file, before));
        }
    }
    // A copy is judged again with its original.
    let names: HashSet<&String> = changed.iter().map(|(file, _)| &file.name).collect();
    unchanged.retain(|(file, _)| {
        copies::originals_of(&file.name)
            .iter()
            .any(|name| names.contains(name))
    });
    changed.extend(unchanged);

    connection.execute(
        "UPDATE mirror SET is_writing = 1, template = ?",
        [&template],
    )?;
    for other in &listing.left_out {
        known.remove(&other.path);
        intake::record(connection, &other.path, None, Some(other), false)?;
    }
    let mut intake = Intake::new(connection, setup, &template)?;
    let unreadable: Vec<_> = listing
        .left_out
        .iter()
        .filter(|other| other.is_fault)
        .collect();
    for name in known.keys() {
        // Neither a folder that is no longer mirrored nor one that cannot be read has been deleted.
        let is_unseen = !is_same_folder
            || unreadable
                .iter()
                .any(|other| Path::new(name).starts_with(&other.path));
        intake.remove(name, !is_unseen)?;
    }

    let gone: HashSet<&str> = known.keys().map(|name| base_name(name)).collect();
    for (file, before) in changed {
        let mark = outbox::OutboxMark::now(connection)?;
        if let Some(vault) = vault {
            intake.take(file, vault)?;
        }
        // Only a new note causes an event: not one that a newly chosen folder already had, one that
        // only moved, or one that new rules let in.
        if !is_same_folder
            || gone.contains(base_name(&file.name))
            || (has_new_rules && before == Some(file.stamp))
        {
            mark.discard()?;
        }
    }

    intake.finish(&listing.files)?;
    let finish = "UPDATE mirror SET is_writing = 0, folder = ?, fingerprint = ?";
    connection.execute(finish, (snapshot.folder, snapshot.fingerprint))?;
    provenance::date_older_cards(connection)
}

/// Fails if the folder is empty. A disk that is not mounted leaves one, which must not be taken for
/// a deletion.
fn refuse_bare_mount_point(folder: &Path) -> Result<()> {
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Ok(());
    }
    Err(Error::failed(format!(
        "notes_dir: {} is empty, but it had notes",
        folder.display()
    ))
    .hint("mount it; or, if you emptied it yourself, put any file in it. No note was removed"))
}

fn base_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
