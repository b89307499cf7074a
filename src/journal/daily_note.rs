//! One Markdown file as a note: its day, its front matter and its tags.

use std::path::Path;

use chrono::NaiveDate;
use serde_json::Value;

use super::file_date;
use crate::domain::{Object, tags};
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

impl DailyNote {
    /// `name` is the part of the path that may hold the date.
    pub fn read(path: &Path, name: &str) -> Result<Self> {
        // An old note in a legacy encoding must not stop every tool that reads the journal.
        let text =
            text::read_prose(path, limits::NOTE_BYTES).map_err(|error| error.within(path.display()))?;
        let (mut metadata, body) = front_matter(&text).unwrap_or_else(|| page_properties(&text));
        let listed: Vec<Value> =
            ["tags", "tag"].iter().filter_map(|key| metadata.shift_remove(*key)).collect();
        let written_date = || file_date::in_text(metadata.get("date")?.as_str()?);
        Ok(Self {
            date: file_date::of_path(name).or_else(written_date),
            content: body.trim_start_matches('\n').trim_end().to_owned(),
            tags: tags::collect(listed.iter().flat_map(listed_tags), body),
            metadata,
        })
    }

    /// Logseq saves a day on which nothing was written as one empty bullet.
    pub fn is_blank(&self) -> bool {
        self.content.chars().all(|c| c.is_whitespace() || matches!(c, '-' | '*'))
    }
}

/// YAML between two `---` lines at the top. What does not parse as a map is left as part of the text.
fn front_matter(text: &str) -> Option<(Object, &str)> {
    let (_, rest) = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---")?;
    let mut length = 0;
    let closing = rest.split_inclusive('\n').find(|line| {
        length += line.len();
        matches!(line.trim_end(), "---" | "...")
    })?;
    let (yaml, body) = (&rest[..length - closing.len()], &rest[length..]);
    if yaml.trim().is_empty() {
        return Some((Object::new(), body));
    }
    let (node, _) = Document::split("", yaml).first()?.parse().ok()?;
    let Value::Object(fields) = node.to_json() else { return None };
    Some((fields, body))
}

/// Logseq's `key:: value` lines at the top of a page.
fn page_properties(text: &str) -> (Object, &str) {
    let mut properties = Object::new();
    let mut body = text;
    for line in text.split_inclusive('\n') {
        let is_key = |key: &str| key.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
        let Some((key, value)) = line.split_once(":: ").filter(|(key, _)| is_key(key)) else { break };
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
