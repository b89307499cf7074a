//! Sets a field of any size in YAML text, leaving every other line as it is.

use std::ops::Range;

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::yaml::{self, Document, Node, Place};

/// Sets or removes a top-level field.
pub fn with_field(text: &str, key: &str, value: Option<&Value>) -> Result<String> {
    let outline = Outline::of(text)?;
    let block = value.map(|value| block(key, value, "")).transpose()?.unwrap_or_default();
    let edited = outline.splice(outline.lines_of(key), &block);
    let mut expected = outline.fields();
    match (value, expected.as_object_mut()) {
        (Some(value), Some(fields)) => drop(fields.insert(key.into(), value.clone())),
        (None, Some(fields)) => drop(fields.shift_remove(key)),
        (_, None) => {}
    }
    checked(edited, &expected, key)
}

/// Adds an entry at the end of the top-level map `parent`.
pub fn with_entry(text: &str, parent: &str, key: &str, value: &Value) -> Result<String> {
    let outline = Outline::of(text)?;
    let mut expected = outline.fields();
    expected[parent][key] = value.clone();
    let lines = outline.lines_of(parent);
    let heading = outline.lines.get(lines.start).and_then(|line| line.split('#').next());
    if lines.is_empty() || !heading.is_some_and(|heading| heading.trim_end().ends_with(':')) {
        return with_field(text, parent, Some(&expected[parent]));
    }
    let first_entry = outline.lines[lines.start + 1..lines.end].iter().find(|line| has_content(line));
    let indent = first_entry.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]);
    checked(outline.splice(lines.end..lines.end, &block(key, value, indent)?), &expected, parent)
}

fn block(key: &str, value: &Value, indent: &str) -> Result<String> {
    let text = yaml::to_string(&json!({key: value}))?;
    Ok(text.lines().map(|line| format!("{indent}{line}\n")).collect())
}

fn checked(edited: String, expected: &Value, key: &str) -> Result<String> {
    if Outline::of(&edited).is_ok_and(|outline| outline.fields() == *expected) {
        return Ok(edited);
    }
    Err(Error::failed(format!("cannot set `{key}` without disturbing the rest of the file"))
        .hint("write the file with one top-level field a line, and no anchors"))
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

struct Outline<'a> {
    lines: Vec<&'a str>,
    /// Absent when there are only comments.
    parsed: Option<(Document, Node)>,
    /// Where the document ends, before any closing `---`.
    end: usize,
}

impl<'a> Outline<'a> {
    fn of(text: &'a str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let Some(found) = Document::split("", text).into_iter().next() else {
            return Ok(Self { end: lines.len(), lines, parsed: None });
        };
        let document = Document::whole("", &text[..found.range.end]);
        let root = document.parse_strictly().map_err(|problem| Error::broken(problem.message))?;
        Ok(Self { lines, end: document.text.lines().count(), parsed: Some((document, root)) })
    }

    fn fields(&self) -> Value {
        self.parsed.as_ref().map_or_else(|| json!({}), |(_, root)| root.to_json())
    }

    /// Without the comments that lead to the next field. For an absent field, the place to add it.
    fn lines_of(&self, key: &str) -> Range<usize> {
        let Some((document, root)) = self.parsed.as_ref().filter(|(_, root)| root.get(key).is_some()) else {
            return self.end..self.end;
        };
        let start = document.line_of(root, &Place::default().key(key).at_key()) - 1;
        let continues =
            |line: &str| line.starts_with([' ', ']', '}']) || line.starts_with("- ") || line == "-";
        let below = (start + 1..self.end)
            .take_while(|at| !has_content(self.lines[*at]) || continues(self.lines[*at]));
        start..below.filter(|at| continues(self.lines[*at])).last().unwrap_or(start) + 1
    }

    fn splice(&self, lines: Range<usize>, block: &str) -> String {
        let joined = |lines: &[&str]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        joined(&self.lines[..lines.start]) + block + &joined(&self.lines[lines.end..])
    }
}
