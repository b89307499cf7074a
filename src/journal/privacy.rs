//! What is private: `notes_exclude`, `private: true`, comments, and what was forgotten.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use globset::GlobMatcher;
use rusqlite::Connection;
use serde::Serialize;

use super::daily_note::{self, DailyNote};
use super::{Journal, Setup, Source, folder};
use crate::domain::exclusion::{self, composed};
use crate::domain::{Object, markdown, plain_text, tags};
use crate::error::Result;
use crate::{limits, text};

/// The entries of `notes_exclude`.
#[derive(Default)]
pub struct Privacy {
    /// Of the entries. Empty when there are none.
    pub(super) digest: String,
    globs: Vec<GlobMatcher>,
    tags: Vec<String>,
}

/// Files as `device:inode`, which tells nothing of their names.
#[derive(Default, Serialize)]
pub struct WithheldFiles {
    /// Folders too.
    pub private: Vec<String>,
    /// With the characters at which each comment starts and ends.
    pub commented: BTreeMap<String, Vec<[usize; 2]>>,
}

impl Privacy {
    pub fn new(entries: &[String]) -> Result<Self> {
        let (tags, globs): (Vec<_>, Vec<_>) =
            entries.iter().partition(|entry| entry.starts_with('#'));
        let globs = globs
            .into_iter()
            .map(|glob| Ok(exclusion::glob(glob)?.compile_matcher()));
        let tags = tags.into_iter().map(|tag| composed(tag)).collect();
        let digest = if entries.is_empty() {
            String::new()
        } else {
            text::digest(&entries.join("\n"))
        };
        Ok(Self {
            digest,
            globs: globs.collect::<Result<_>>()?,
            tags,
        })
    }

    /// `name` is relative to `notes_dir`.
    fn excludes(&self, name: &Path) -> bool {
        let name = composed(&name.to_string_lossy());
        let mut places = Path::new(&name)
            .ancestors()
            .filter(|place| !place.as_os_str().is_empty());
        places.any(|place| self.globs.iter().any(|glob| glob.is_match(place)))
    }

    pub(super) fn hides(&self, tags: &[String], metadata: &Object) -> bool {
        metadata
            .iter()
            .any(|(key, value)| says_private(key, &plain_text(value)))
            || tags.iter().any(|tag| self.hides_tag(tag))
    }

    /// For a whole file, comments included. A slip elsewhere in the front matter must not make it public.
    pub(super) fn hides_text(&self, text: &str) -> bool {
        let note = DailyNote::parse(text, "");
        let header = daily_note::split_front_matter(text).map_or("", |(header, _)| header);
        let properties = text
            .lines()
            .filter_map(|line| line.trim_start_matches(['-', ' ', '\t']).split_once("::"));
        let mut fields = header
            .lines()
            .filter_map(|line| line.split_once(':'))
            .chain(properties);
        let has_tag = |list: &str| {
            list.split([',', '[', ']', ' ', '\n', '"', '\''])
                .any(|tag| self.hides_tag(tag))
        };
        // In YAML, `tags: #diary` is a comment.
        let listed = header
            .lines()
            .skip_while(|line| !line.to_lowercase().starts_with("tag"))
            .enumerate();
        let mut listed =
            listed.take_while(|(index, line)| *index == 0 || line.starts_with([' ', '\t', '-']));
        self.hides(&note.tags, &note.metadata)
            || fields
                .any(|(key, value)| says_private(key, value) || (key == "tags" && has_tag(value)))
            || listed.any(|(_, line)| has_tag(line))
            || self.hides_comments(text)
            || (!self.tags.is_empty()
                && tags::collect_generously(text)
                    .iter()
                    .any(|tag| self.hides_tag(tag)))
    }

    pub(super) fn hides_comments(&self, text: &str) -> bool {
        markdown::split_comments(text)
            .1
            .iter()
            .any(|comment| self.hides(&tags::collect([], comment), &Object::new()))
    }

    fn hides_tag(&self, tag: &str) -> bool {
        self.tags
            .iter()
            .any(|excluded| tags::is_within(&composed(tag), excluded))
    }
}

impl Setup {
    /// Where a file really is within `notes_dir`, whatever link leads to it.
    pub(super) fn real_name(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.notes_dir.as_ref()?.canonicalize().ok()?;
        Some(
            path.canonicalize()
                .ok()?
                .strip_prefix(folder)
                .ok()?
                .to_owned(),
        )
    }

    /// By the name under which it was found, or by its real one.
    pub(super) fn excludes(&self, name: &Path, path: &Path) -> bool {
        !self.privacy.globs.is_empty()
            && (self.privacy.excludes(name)
                || self
                    .real_name(path)
                    .is_some_and(|real| self.privacy.excludes(&real)))
    }
}

fn says_private(key: &str, value: &str) -> bool {
    let value = value
        .split('#')
        .next()
        .unwrap_or(value)
        .trim()
        .trim_matches(['"', '\''])
        .to_lowercase();
    key.eq_ignore_ascii_case("private") && matches!(value.as_str(), "true" | "yes" | "on" | "1")
}

/// Kept as digests, so that not even a name stays.
pub struct Forgotten(HashSet<String>);

impl Forgotten {
    pub fn load(connection: &Connection) -> Result<Self> {
        let mut select = connection.prepare_cached("SELECT digest FROM forgotten")?;
        Ok(Self(
            select
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?,
        ))
    }

    pub fn add(connection: &Connection, key: &str) -> Result<()> {
        connection.execute(
            "INSERT OR IGNORE INTO forgotten VALUES (?)",
            [text::digest(key)],
        )?;
        Ok(())
    }

    pub fn has(&self, source: &Source) -> bool {
        self.has_text(&source.to_string())
    }

    /// For a file that has been renamed.
    pub fn has_text(&self, content: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&text::digest(content))
    }
}

impl Journal {
    /// What a tool that reads files must keep back. Unlike the mirror, this looks at backups and the trash too.
    pub fn withheld_files(
        &self,
        notes_dir: Option<&Path>,
        privacy: &Privacy,
    ) -> Result<WithheldFiles> {
        let identity = |path: &Path| {
            path.metadata()
                .ok()
                .map(|about| format!("{}:{}", about.dev(), about.ino()))
        };
        let (forgotten, mut found) = (Forgotten::load(&self.database)?, WithheldFiles::default());
        let mut cards = self
            .database
            .prepare("SELECT path FROM card_files WHERE is_withheld")?;
        for path in cards.query_map([], |row| row.get::<_, String>(0))? {
            found.private.extend(identity(Path::new(&path?)));
        }
        let Some(notes_dir) = notes_dir else {
            return Ok(found);
        };
        let mut entries = walkdir::WalkDir::new(notes_dir)
            .follow_links(true)
            .min_depth(1)
            .into_iter();
        while let Some(entry) = entries.next() {
            let Ok(entry) = entry else { continue };
            let (path, is_folder) = (entry.path(), entry.file_type().is_dir());
            let name = path.strip_prefix(notes_dir).unwrap_or(path);
            let is_note =
                folder::is_markdown(&name.to_string_lossy()) && entry.file_type().is_file();
            let is_excluded =
                privacy.excludes(name) || forgotten.has(&Source::file(&name.to_string_lossy()));
            if is_folder && (is_excluded || entry.file_name() == ".git") {
                entries.skip_current_dir();
            }
            if is_excluded {
                found.private.extend(identity(path));
            } else if is_note {
                match comments_of_shared(path, privacy, &forgotten) {
                    Some(comments) if comments.is_empty() => {}
                    Some(comments) => found
                        .commented
                        .extend(identity(path).map(|file| (file, comments))),
                    None => found.private.extend(identity(path)),
                }
            }
        }
        Ok(found)
    }
}

/// `None` for a file that is private, or that cannot be read and so might be.
fn comments_of_shared(
    path: &Path,
    privacy: &Privacy,
    forgotten: &Forgotten,
) -> Option<Vec<[usize; 2]>> {
    let whole = text::read_prose(path, limits::NOTE_BYTES)
        .ok()
        .filter(|text| !privacy.hides_text(text))?;
    let comments = markdown::comments(&whole);
    // In a legacy encoding, another reader would count the characters differently.
    if forgotten.has_text(&DailyNote::parse(&markdown::split_comments(&whole).0, "").content)
        || (!comments.is_empty() && text::read(path, limits::NOTE_BYTES).is_err())
    {
        return None;
    }
    let (mut bytes, mut letters) = (0, 0);
    let mut count_to = |end: usize| {
        letters += whole[std::mem::replace(&mut bytes, end)..end]
            .chars()
            .count();
        letters
    };
    Some(
        comments
            .into_iter()
            .map(|comment| [count_to(comment.start), count_to(comment.end)])
            .collect(),
    )
}
