//! The rules that make a note or a chat private. In doubt, a rule applies.

use std::path::Path;

use globset::GlobMatcher;

use super::daily_note::{self, DailyNote};
use super::vault::Vault;
use crate::domain::exclusion::{self, composed};
use crate::domain::{Object, markdown, plain_text, tags};
use crate::error::Result;
use crate::{sandbox, text};

/// The name of the property, and of the tag, that makes a note private without any setting.
const MARK: &str = "private";
const PLAINLY_NO: [&str; 5] = ["false", "no", "n", "off", "0"];

/// Why something is kept back.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PrivacyRule {
    /// A path or a tag in `notes_exclude`, as it was written.
    Path(String),
    Tag(String),
    Mark,
    BrokenFrontMatter,
    HiddenByVault,
    Copy,
    MadeFromPrivate,
    Comment,
}

impl PrivacyRule {
    pub fn name(&self) -> &str {
        match self {
            Self::Path(entry) | Self::Tag(entry) => entry,
            Self::Mark => "a private mark",
            Self::BrokenFrontMatter => "unreadable front matter",
            Self::HiddenByVault => "the vault's own exclusions",
            Self::Copy => "a copy of a private note",
            Self::MadeFromPrivate => "made from a private note",
            Self::Comment => "comments",
        }
    }

    /// Why a file is left out.
    pub(super) fn reason(&self) -> &'static str {
        match self {
            Self::Path(_) => "it is private: notes_exclude has its path",
            Self::Tag(_) => "it is private: notes_exclude has one of its tags",
            Self::Mark => "it is private: it says so",
            Self::BrokenFrontMatter => "its front matter cannot be read, so it may be private",
            Self::HiddenByVault => "the vault's own settings hide it",
            Self::Copy => "it is a copy of a private note",
            Self::MadeFromPrivate => "it was made from a private note",
            Self::Comment => "it is private: it has only comments",
        }
    }
}

/// The privacy rules of a workspace, compiled.
pub struct Privacy {
    /// Changes when the rules do. It is empty for the default rules.
    pub(super) digest: String,
    globs: Vec<(PrivacyRule, GlobMatcher)>,
    /// Each rule with its tag, normalised for comparison.
    tags: Vec<(PrivacyRule, String)>,
    /// In Logseq, a tag is a link to a page.
    links_are_tags: bool,
}

impl Privacy {
    pub fn new(
        entries: &[String],
        notes_dir: Option<&Path>,
        vault: Option<&Vault>,
    ) -> Result<Self> {
        let mut globs = Vec::new();
        let mut tags = vec![(PrivacyRule::Mark, MARK.to_owned())];
        for entry in entries {
            if entry.starts_with('#') {
                tags.push((
                    PrivacyRule::Tag(entry.clone()),
                    tags::normalize(&composed(entry)),
                ));
                continue;
            }
            let relative = from_folder(entry, notes_dir);
            // The entry counts as a glob and as a literal name, as a folder may well be called
            // `[Private]`.
            for written in [relative.to_owned(), globset::escape(relative)] {
                globs.push((
                    PrivacyRule::Path(entry.clone()),
                    exclusion::glob(&written)?.compile_matcher(),
                ));
            }
        }

        let mut described = entries.to_vec();
        let logseq = vault.filter(|vault| vault.links_are_tags);
        if let Some(vault) = logseq {
            described.push("[[links]]".into());
            for (rule, tag) in tags.clone() {
                for alias in vault.aliases_of(&tag) {
                    tags.push((rule.clone(), tags::normalize(&composed(&alias))));
                    described.push(alias);
                }
            }
        }

        let digest = if described.is_empty() {
            String::new()
        } else {
            text::digest(&described.join("\n"))
        };
        Ok(Self {
            digest,
            globs,
            tags,
            links_are_tags: logseq.is_some(),
        })
    }

    /// The entries of `notes_exclude`.
    pub(super) fn entries(&self) -> Vec<PrivacyRule> {
        let globs = self.globs.iter().map(|(rule, _)| rule);
        let tags = self.tags.iter().map(|(rule, _)| rule);
        once_each(
            globs
                .chain(tags)
                .filter(|rule| **rule != PrivacyRule::Mark)
                .cloned()
                .collect(),
        )
    }

    pub(super) fn has_path_rules(&self) -> bool {
        !self.globs.is_empty()
    }

    /// The rules that a file's name meets. `name` is relative to `notes_dir`.
    pub(super) fn rules_for_name(&self, name: &Path) -> Vec<PrivacyRule> {
        let name = composed(&name.to_string_lossy());
        let name = Path::new(&name);
        let mut rules = Vec::new();
        for (rule, glob) in &self.globs {
            if name
                .ancestors()
                .any(|place| !place.as_os_str().is_empty() && glob.is_match(place))
            {
                rules.push(rule.clone());
            }
        }
        if self.links_are_tags
            && let Some(page) = name.file_stem()
        {
            let page = page
                .to_string_lossy()
                .replace("___", "/")
                .replace("%2F", "/");
            rules.extend(self.rules_for_tags(&[page]));
        }
        rules
    }

    /// The rules that one of the journal's own notes meets. Its tags and properties are stored
    /// beside its text.
    pub(super) fn rules_for_note(
        &self,
        text: &str,
        tags: &[String],
        metadata: &Object,
    ) -> Vec<PrivacyRule> {
        let mut rules = self.rules_for_text(text);
        rules.extend(self.rules_for_fields(tags, metadata));
        once_each(rules)
    }

    /// The rules that the text of a whole file meets, comments included.
    pub(super) fn rules_for_text(&self, text: &str) -> Vec<PrivacyRule> {
        // A comment above front matter hides it from the parser, so the text is also read without
        // its comments.
        let (shared, comments) = markdown::split_comments(text);
        let mut readings = vec![text];
        if !comments.is_empty() {
            readings.push(&shared);
        }
        let mut rules = Vec::new();
        for reading in readings {
            rules.extend(self.marks_in(reading));
            if daily_note::has_broken_front_matter(reading) {
                rules.push(PrivacyRule::BrokenFrontMatter);
            }
        }
        once_each(rules)
    }

    /// The rules that a text's properties and tags meet. A mistake elsewhere in its front matter
    /// hides none of them.
    pub(super) fn marks_in(&self, text: &str) -> Vec<PrivacyRule> {
        let lower = if text.is_ascii() {
            text.to_ascii_lowercase()
        } else {
            composed(text).to_lowercase()
        };
        if !self.tags.iter().any(|(_, tag)| lower.contains(tag)) {
            return Vec::new();
        }

        let note = DailyNote::parse(text, "");
        let mut rules = self.rules_for_fields(&note.tags, &note.metadata);
        let mut tags = Vec::new();
        for (key, value) in written_fields(&lower) {
            if says_private(key, &value) {
                rules.push(PrivacyRule::Mark);
            }
            if matches!(key, "tags" | "tag")
                || (self.links_are_tags && matches!(key, "alias" | "title"))
            {
                let items = value.split([',', '[', ']', '\n', '"', '\'']);
                for item in items.map(|item| item.trim_start_matches(['-', ' ', '\t'])) {
                    tags.push(item.to_owned());
                    if key.starts_with("tag") {
                        tags.extend(item.split_whitespace().map(str::to_owned));
                    }
                }
            }
        }
        for part in [text].into_iter().chain(markdown::split_comments(text).1) {
            tags.extend(tags::collect_generously(part));
            tags.extend(tags::collect([], part));
            if self.links_are_tags {
                tags.extend(markdown::links(part));
            }
        }
        rules.extend(self.rules_for_tags(&tags));
        once_each(rules)
    }

    fn rules_for_fields(&self, tags: &[String], metadata: &Object) -> Vec<PrivacyRule> {
        let mut rules = self.rules_for_tags(tags);
        if metadata
            .iter()
            .any(|(key, value)| says_private(key, &plain_text(value)))
        {
            rules.push(PrivacyRule::Mark);
        }
        rules
    }

    fn rules_for_tags(&self, tags: &[String]) -> Vec<PrivacyRule> {
        let mut rules = Vec::new();
        for (rule, excluded) in &self.tags {
            if tags
                .iter()
                .any(|tag| tags::is_within(&composed(tag), excluded))
            {
                rules.push(rule.clone());
            }
        }
        rules
    }
}

pub(super) fn once_each(mut rules: Vec<PrivacyRule>) -> Vec<PrivacyRule> {
    rules.sort();
    rules.dedup();
    rules
}

/// Makes an entry of `notes_exclude` relative to `notes_dir`, if it is the absolute path of
/// something in there.
fn from_folder<'a>(entry: &'a str, notes_dir: Option<&Path>) -> &'a str {
    let Some(folder) = notes_dir else {
        return entry;
    };
    if !entry.starts_with('/') {
        return entry;
    }
    for folder in [folder.to_owned(), folder.canonicalize().unwrap_or_default()] {
        if folder.is_absolute()
            && let Some(rest) = strip_leading_folder(entry, &folder)
        {
            return rest;
        }
    }
    entry
}

/// Returns what follows `folder` in `entry`, from the slash on.
fn strip_leading_folder<'a>(entry: &'a str, folder: &Path) -> Option<&'a str> {
    let (slash, _) = entry
        .match_indices('/')
        .find(|(slash, _)| sandbox::is_same_path(Path::new(&entry[..=*slash]), folder))?;
    Some(&entry[slash..])
}

/// The keys and values of the front matter and of `key:: value`. They are read without a parser,
/// since to YAML the tag in `tags: #diary` is a comment.
fn written_fields(text: &str) -> Vec<(&str, String)> {
    let mut fields: Vec<(&str, String)> = Vec::new();
    let header = daily_note::split_front_matter(text).map_or("", |(header, _)| header);
    for line in header.lines() {
        if let Some((key, value)) = line.split_once(':') {
            fields.push((key.trim().trim_matches(['"', '\'']), value.to_owned()));
        } else if let Some((_, value)) = fields.last_mut() {
            value.extend(["\n", line]);
        }
    }
    // Hugo and Zola write front matter in TOML.
    if let Some(rest) = text.trim_start().strip_prefix("+++") {
        let header = rest.split("\n+++").next().unwrap_or(rest);
        for (key, value) in header.lines().filter_map(|line| line.split_once('=')) {
            fields.push((key.trim().trim_matches(['"', '\'']), value.to_owned()));
        }
    }
    for line in text.lines() {
        let parts: Vec<&str> = line.split("::").collect();
        for [before, after] in parts.array_windows() {
            let key = before
                .rsplit([' ', '\t', '[', '('])
                .next()
                .unwrap_or(before);
            // Dataview's `[key:: value]` ends at its bracket.
            let is_enclosed = before[..before.len() - key.len()].ends_with(['[', '(']);
            let value = match after.split_once([']', ')']) {
                Some((value, _)) if is_enclosed => value,
                _ => after,
            };
            fields.push((key, value.to_owned()));
        }
    }
    fields
}

fn says_private(key: &str, value: &str) -> bool {
    if !key.eq_ignore_ascii_case(MARK) {
        return false;
    }
    let value = value.split('#').next().unwrap_or(value);
    let value = value.trim().trim_matches(['"', '\'']).to_lowercase();
    !PLAINLY_NO.contains(&value.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_no_leaves_a_marked_note_shared() {
        let privacy = Privacy::new(&[], None, None).unwrap();
        for text in [
            "---\nprivate: ja\n---\nA.",
            "---\nPrivate:\n---\nA.",
            "---\n\"private\": [true]\n---\nA.",
            "---\nprivate: false\nA.",
            "---\nmood: [fine\n---\nA.",
            "---\ntags:\n  - work\n  - Private/health\n---\nA.",
            "---\ntags: #private\n---\nA.",
            "- A.\n  private:: x",
            "A. [private:: true] B.",
            "A. #private",
            "A. <!-- #private -->",
        ] {
            assert!(!privacy.rules_for_text(text).is_empty(), "{text}");
        }
        for text in [
            "---\nprivate: No # for now\n---\nA.",
            "---\ntitle: A private view: the gallery\n---\nA.",
            "---\n# a comment\n---\nA.",
            "A. [private:: false] B.",
            "---\nA rule above, and one below.\n---\nA.",
            "A private lesson, `#private` and [[private]]. #privateer",
        ] {
            assert_eq!(privacy.rules_for_text(text), [], "{text}");
        }
    }
}
