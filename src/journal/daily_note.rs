//! Parses a Markdown file as a note: its day, its front matter and its tags.

use std::path::Path;

use chrono::NaiveDate;
use serde_json::Value;

use super::file_date;
use crate::domain::{Object, markdown, tags};
use crate::error::Result;
use crate::yaml::Document;
use crate::{limits, text};

pub struct DailyNote {
    /// The day in the file's name, or else `date` in its front matter.
    pub date: Option<NaiveDate>,
    pub content: String,
    pub tags: Vec<String>,
    /// The front matter, less its tags.
    pub metadata: Object,
}

/// A note's title: `title` in the front matter, or else the file's name if that is more than a
/// date.
pub fn title(entry_id: &str, metadata: &Value) -> Option<String> {
    if let Some(stated) = metadata["title"].as_str()
        && !stated.trim().is_empty()
    {
        return Some(stated.to_owned());
    }
    let name = Path::new(entry_id.strip_prefix("file:")?)
        .file_stem()?
        .to_str()?;
    if file_date::other_words(name).is_empty() {
        return None;
    }
    Some(name.to_owned())
}

/// A note's topics: its own headings, and the pages that it links to. Dates and attachments do not
/// count.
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
    /// Returns the note and the file's whole text. The date is looked for in all of `path`, which
    /// may be a pipe that the user named.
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

/// Splits a text into what stands between two `---` lines at the top, and the rest.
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

/// Whether a text starts like front matter that is never closed, or is not a map. Prose below a
/// horizontal rule does not count.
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

/// Parses the front matter, and returns it with the body. `None` if it is not a map, and then it
/// stays part of the text.
fn front_matter(text: &str) -> Option<(Object, &str)> {
    let (yaml, body) = split_front_matter(text)?;
    if yaml.trim().is_empty() {
        return Some((Object::new(), body));
    }
    let parse = |yaml: &str| match Document::split("", yaml).first()?.parse().ok()?.0.to_json() {
        Value::Object(fields) => Some(fields),
        _ => None,
    };
    let fields = match parse(yaml) {
        Some(fields) => fields,
        None => parse(&yaml.lines().map(quoted).collect::<Vec<_>>().join("\n"))?,
    };
    Some((fields, body))
}

/// Quotes a line's value where YAML needs that. People write `title: Meeting: budget` and `with:
/// @sam`.
fn quoted(line: &str) -> String {
    let Some((key, value)) = line.split_once(": ") else {
        return line.to_owned();
    };
    let value = value.trim();
    let needs_quotes = !value.starts_with(['"', '\'', '['])
        && (value.contains(": ")
            || value.ends_with(':')
            || value.starts_with(['@', '`', '*', '%', '{']));
    if needs_quotes {
        format!("{key}: {}", Value::from(value))
    } else {
        line.to_owned()
    }
}

/// Parses Logseq's `key:: value` lines at the top of a page, and returns them with the body.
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

/// The tags in a property, which is a list, or text with commas or spaces between them.
pub fn listed_tags(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::String(text) if text.contains([',', '[']) => text.split(',').collect(),
        Value::String(text) => text.split_whitespace().collect(),
        _ => Vec::new(),
    }
}
