//! One Markdown file as a note: its day, its front matter and its tags.

use std::path::Path;

use chrono::NaiveDate;
use serde_json::Value;

use super::file_date;
use crate::domain::{Object, markdown, tags};
use crate::error::Result;
use crate::yaml::Document;
use crate::{limits, text};

pub struct DailyNote {
    /// From the file's name, else from `date` in its front matter.
    pub date: Option<NaiveDate>,
    pub content: String,
    pub tags: Vec<String>,
    /// The front matter, less its tags.
    pub metadata: Object,
}

/// `title` in the front matter, else the file's name if that is more than a date.
pub fn title(entry_id: &str, metadata: &Value) -> Option<String> {
    let name = || {
        Path::new(entry_id.strip_prefix("file:")?)
            .file_stem()?
            .to_str()
    };
    let stated = metadata["title"]
        .as_str()
        .filter(|title| !title.trim().is_empty());
    stated
        .or_else(|| name().filter(|name| !file_date::other_words(name).is_empty()))
        .map(str::to_owned)
}

/// What a note is about: its own headings, and the pages that it links to. Days and attachments are none.
pub fn topics(text: &str, template: &str) -> Vec<String> {
    let given = markdown::links(template);
    let mut topics = markdown::headings(text, template);
    for link in markdown::links(text) {
        let name = link
            .rsplit('/')
            .next()
            .unwrap_or(&link)
            .trim_end_matches(".md");
        let is_file = name
            .rsplit_once('.')
            .is_some_and(|(_, end)| (2..=6).contains(&end.len()) && !end.contains(' '));
        if !is_file && !given.contains(&link) {
            topics.push(name.to_owned());
        }
    }
    topics.retain(|topic| !file_date::other_words(topic).is_empty());
    topics
}

impl DailyNote {
    /// Also gives the whole text. The date is looked for in all of `path`, which may be a pipe that the user named.
    pub fn read(path: &Path) -> Result<(Self, String)> {
        // An old note in a legacy encoding must not be lost to the journal.
        let text = text::prose_from(std::fs::File::open(path), limits::NOTE_BYTES)
            .map_err(|error| error.within(path.display()))?;
        Ok((Self::parse(&text, &path.to_string_lossy()), text))
    }

    /// `name` is the part of the path that may hold the date.
    pub fn parse(text: &str, name: &str) -> Self {
        let (mut metadata, body) = front_matter(text).unwrap_or_else(|| page_properties(text));
        let listed: Vec<Value> = ["tags", "tag", "Tags"]
            .iter()
            .filter_map(|key| metadata.shift_remove(*key))
            .collect();
        let written_date = || file_date::in_text(metadata.get("date")?.as_str()?);
        Self {
            date: file_date::of_path(name).or_else(written_date),
            content: body.trim_start_matches('\n').trim_end().to_owned(),
            tags: tags::collect(listed.iter().flat_map(listed_tags), body),
            metadata,
        }
    }

    /// Logseq saves a day on which nothing was written as one empty bullet.
    pub fn is_blank(&self) -> bool {
        self.content
            .chars()
            .all(|c| c.is_whitespace() || matches!(c, '-' | '*'))
    }
}

/// What stands between two `---` lines at the top, and the rest.
pub fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let (_, rest) = text
        .trim_start()
        .split_once('\n')
        .filter(|(first, _)| first.trim_end() == "---")?;
    let mut length = 0;
    let closing = rest.split_inclusive('\n').find(|line| {
        length += line.len();
        matches!(line.trim_end(), "---" | "...")
    })?;
    Some((&rest[..length - closing.len()], &rest[length..]))
}

/// Whether a text starts like front matter that is never closed, or is no map. Prose below a rule is not that.
pub fn has_broken_front_matter(text: &str) -> bool {
    let mut lines = text.trim_start().lines();
    if lines.next().map(str::trim_end) != Some("---") || front_matter(text).is_some() {
        return false;
    }
    let looks_like_field = |line: &str| {
        !line.trim_start().starts_with('#')
            && (line.contains(':') || line.to_lowercase().contains("private"))
    };
    match split_front_matter(text) {
        Some((header, _)) => header.lines().any(looks_like_field),
        None => lines
            .skip_while(|line| line.trim().is_empty())
            .take_while(|line| !line.trim().is_empty())
            .any(looks_like_field),
    }
}

/// What does not parse as a map is left as part of the text.
fn front_matter(text: &str) -> Option<(Object, &str)> {
    let (yaml, body) = split_front_matter(text)?;
    if yaml.trim().is_empty() {
        return Some((Object::new(), body));
    }
    let parse = |yaml: &str| match Document::split("", yaml).first()?.parse().ok()?.0.to_json() {
        Value::Object(fields) => Some(fields),
        _ => None,
    };
    Some((
        parse(yaml).or_else(|| parse(&yaml.lines().map(quoted).collect::<Vec<_>>().join("\n")))?,
        body,
    ))
}

/// People write `title: Meeting: budget` and `with: @sam`, which YAML takes only in quotes.
fn quoted(line: &str) -> String {
    match line
        .split_once(": ")
        .map(|(key, value)| (key, value.trim()))
    {
        Some((key, value))
            if !value.starts_with(['"', '\'', '['])
                && (value.contains(": ")
                    || value.ends_with(':')
                    || value.starts_with(['@', '`', '*', '%', '{'])) =>
        {
            format!("{key}: {}", Value::from(value))
        }
        _ => line.to_owned(),
    }
}

/// Logseq's `key:: value` lines at the top of a page.
fn page_properties(text: &str) -> (Object, &str) {
    let mut properties = Object::new();
    let mut body = text;
    for line in text.split_inclusive('\n') {
        let is_key = |key: &str| {
            key.chars()
                .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
        };
        let Some((key, value)) = line.split_once(":: ").filter(|(key, _)| is_key(key)) else {
            break;
        };
        properties.insert(key.to_owned(), value.trim().into());
        body = &body[line.len()..];
    }
    (properties, body)
}

/// A list, or text with commas or spaces between the tags.
pub fn listed_tags(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::String(text) if text.contains([',', '[']) => text.split(',').collect(),
        Value::String(text) => text.split_whitespace().collect(),
        _ => Vec::new(),
    }
}
