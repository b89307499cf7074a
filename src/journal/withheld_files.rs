//! Finds the files that a tool which reads files must keep back.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Serialize;

use super::daily_note::DailyNote;
use super::forgotten::Forgotten;
use super::{Journal, Setup, card_files, folder, strings, take_back, vault};
use crate::domain::{markdown, plain_text};
use crate::error::Result;
use crate::{limits, sandbox, text};

/// The files to keep from a tool. Each is given as `device:inode`, which tells nothing of its name.
#[derive(Default, Serialize)]
pub struct WithheldFiles {
    /// The files and folders that are wholly private.
    pub private: Vec<String>,
    /// The shared files that have comments, with the character offsets at which each starts and
    /// ends.
    pub commented: BTreeMap<String, Vec<[usize; 2]>>,
}

impl Journal {
    /// Finds what a tool that reads files must keep back. That includes the whole trash and all
    /// backups, since nobody can tell what those are copies of.
    pub fn withheld_files(&self, setup: &Setup, cards_dir: Option<&Path>) -> Result<WithheldFiles> {
        let mut finder = WithheldFileFinder {
            setup,
            forgotten: Forgotten::load(&self.database)?,
            template: vault::stored_template(&self.database)?,
            taken_cards: self.taken_card_ids()?.into_iter().collect(),
            shared_cards: strings(
                &self.database,
                "SELECT DISTINCT card_id FROM card_revisions",
                [],
            )?
            .into_iter()
            .collect(),
            shared_card_files: strings(
                &self.database,
                "SELECT digest FROM card_files WHERE NOT is_withheld",
                [],
            )?
            .into_iter()
            .collect(),
            found: WithheldFiles::default(),
        };

        for path in strings(
            &self.database,
            "SELECT path FROM card_files WHERE is_withheld",
            [],
        )? {
            finder.found.private.extend(identity(Path::new(&path)));
        }
        if let Some(notes_dir) = &setup.notes_dir {
            finder.walk_notes(notes_dir)?;
        }
        for entry in cards_dir
            .into_iter()
            .flat_map(walkdir::WalkDir::new)
            .flatten()
        {
            if folder::is_markdown(&entry.file_name().to_string_lossy())
                && let Ok(whole) = text::read_prose(entry.path(), limits::NOTE_BYTES)
                && finder.is_taken_card(&whole)
            {
                finder.found.private.extend(identity(entry.path()));
            }
        }
        Ok(finder.found)
    }
}

struct WithheldFileFinder<'a> {
    setup: &'a Setup,
    forgotten: Forgotten,
    template: String,
    /// The ids of the cards of which some text was taken back.
    taken_cards: HashSet<String>,
    /// The digests of the card files whose text was not taken back.
    shared_card_files: HashSet<String>,
    /// The ids in `card_revisions`. A card with a subject leaves it once all its texts are taken
    /// back.
    shared_cards: HashSet<String>,
    found: WithheldFiles,
}

impl WithheldFileFinder<'_> {
    fn walk_notes(&mut self, notes_dir: &Path) -> Result<()> {
        // The vault's root may lie above `notes_dir`.
        let root = self
            .setup
            .vault
            .as_ref()
            .map_or(notes_dir, |vault| &vault.root);
        for place in [
            ".trash",
            ".stversions",
            "logseq/bak",
            "logseq/version-files",
            "logseq/.recycle",
        ] {
            self.found.private.extend(identity(&root.join(place)));
        }

        let mut entries = walkdir::WalkDir::new(root)
            .follow_links(true)
            .min_depth(1)
            .into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let path = entry.path();
            if sandbox::is_inside(notes_dir, path) {
                continue;
            }
            let name = sandbox::strip_folder(path, notes_dir).or(path.strip_prefix(root).ok());
            let name = name.unwrap_or(path).to_string_lossy();
            let is_folder = entry.file_type().is_dir();
            if folder::holds_copies(&name, is_folder)
                || self.forgotten.has_file(&name, path)
                || !self
                    .setup
                    .rules_for_path(Path::new(&*name), path)
                    .is_empty()
            {
                self.found.private.extend(identity(path));
                if is_folder {
                    entries.skip_current_dir();
                }
            } else if entry.file_type().is_file() && folder::is_markdown(&name) {
                match self.comments_of_shared(&name, path)? {
                    Some(comments) if comments.is_empty() => {}
                    Some(comments) => self
                        .found
                        .commented
                        .extend(identity(path).map(|file| (file, comments))),
                    None => self.found.private.extend(identity(path)),
                }
            }
        }
        Ok(())
    }

    /// Whether a file's text is the export of a card that was taken back.
    fn is_taken_card(&self, whole: &str) -> bool {
        let metadata = DailyNote::parse(whole, "").metadata;
        if !card_files::is_card(&metadata) {
            return false;
        }
        let id = plain_text(&metadata["card_id"]);
        let has_left = take_back::has_subject(&id) && !self.shared_cards.contains(&id);
        (has_left || self.taken_cards.contains(&id))
            && !self.shared_card_files.contains(&text::digest(whole))
    }

    /// The character ranges of a shared file's comments. `None` for a file that is private, or that
    /// cannot be read and so might be.
    fn comments_of_shared(&self, name: &str, path: &Path) -> Result<Option<Vec<[usize; 2]>>> {
        let Ok(whole) = text::read_prose(path, limits::NOTE_BYTES) else {
            return Ok(None);
        };
        let comments = markdown::comments(&whole);
        let shared = markdown::split_comments(&whole).0;
        // In a legacy encoding, another reader would count the characters differently.
        let is_countable = comments.is_empty() || text::read(path, limits::NOTE_BYTES).is_ok();
        if !is_countable
            || !self.setup.privacy.rules_for_text(&whole).is_empty()
            || self.is_taken_card(&whole)
            || self
                .forgotten
                .has_text(&DailyNote::parse(&shared, "").content)
            || self.setup.is_copy_of_private(
                name,
                path,
                &shared,
                &self.template,
                &self.forgotten,
            )?
        {
            return Ok(None);
        }

        let mut bytes = 0;
        let mut letters = 0;
        let mut count_to = |end: usize| {
            letters += whole[bytes..end].chars().count();
            bytes = end;
            letters
        };
        Ok(Some(
            comments
                .into_iter()
                .map(|comment| [count_to(comment.start), count_to(comment.end)])
                .collect(),
        ))
    }
}

fn identity(path: &Path) -> Option<String> {
    let about = path.metadata().ok()?;
    Some(format!("{}:{}", about.dev(), about.ino()))
}
