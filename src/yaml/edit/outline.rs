//! Maps the fields of a YAML document to the lines that hold them.

use std::ops::Range;

use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::yaml::document::after_marker;
use crate::yaml::{Document, Node, YamlPlace};

/// The lines of a text, with the tree of its first document. Line indexes count from 0.
pub struct Outline<'a> {
    pub text: &'a str,
    pub lines: Vec<&'a str>,
    /// The index of the document's first line. Only comments and empty documents come before it.
    start: usize,
    /// The index of the line after the document, which may be a closing `---` or `...`.
    pub end: usize,
    /// `None` when the text holds only comments.
    parsed: Option<(Document, Node)>,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let mut start = 0;
        let mut end = lines.len();
        let mut parsed = None;
        if let Some(document) = Document::split("", text).into_iter().next() {
            start = text[..document.range.start].lines().count();
            end = start + document.text.lines().count();
            let root = document
                .parse_strictly()
                .map_err(|problem| Error::broken(problem.message))?;
            parsed = Some((document, root));
        }
        let end_marker = (start..end).find(|index| after_marker(lines[*index], "...").is_some());
        Ok(Self {
            text,
            lines,
            start,
            end: end_marker.unwrap_or(end),
            parsed,
        })
    }

    /// The line of the `{`, if the whole document is written in braces.
    pub fn opening_brace(&self) -> Option<usize> {
        let content = |index: usize| {
            let line = self.lines[index];
            after_marker(line, "---").unwrap_or(line).trim_start()
        };
        let first = (self.start..self.end).find(|index| has_content(content(*index)))?;
        content(first).starts_with('{').then_some(first)
    }

    /// Whether `text` is valid YAML that means exactly `fields`.
    pub fn parses_to(text: &str, fields: &Value) -> bool {
        Outline::of(text).is_ok_and(|outline| outline.fields() == *fields)
    }

    pub fn fields(&self) -> Value {
        match &self.parsed {
            Some((_, root)) => root.to_json(),
            None => json!({}),
        }
    }

    pub fn node(&self, path: &[&str]) -> Option<&Node> {
        let (_, root) = self.parsed.as_ref()?;
        path.iter().try_fold(root, |node, key| node.get(key))
    }

    /// The line that holds the key at `path`, or that of its nearest parent if the key is not in the text.
    pub fn line_of_key(&self, path: &[&str]) -> Option<usize> {
        let (document, root) = self.parsed.as_ref()?;
        let place = path
            .iter()
            .fold(YamlPlace::default(), |place, key| place.key(key));
        Some(self.start + document.line_of(root, &place.at_key()) - 1)
    }

    /// The lines of the field at `path`, without the comments that lead to the next field. Returns `None` if there is
    /// no such field, or if its key does not start a line, as in `{a: 1, b: 2}`.
    pub fn lines_of_field(&self, path: &[&str]) -> Option<Range<usize>> {
        self.node(path)?;
        let start = self.line_of_key(path)?;
        let first = self.lines.get(start)?;
        let key = path.last()?;
        if !first.trim_start_matches([' ', '"', '\'']).starts_with(key) {
            return None;
        }

        let mut last = start;
        for index in start + 1..self.end {
            if continues_field(first, self.lines[index]) {
                last = index;
            } else if has_content(self.lines[index]) {
                break;
            }
        }
        Some(start..last + 1)
    }

    /// The comment on a line, with the spaces before it, or "" if there is none. A `#` starts a comment if the text
    /// means the same without the rest of the line.
    pub fn comment_on(&self, index: usize) -> &'a str {
        let line = self.lines[index];
        for (start, _) in line.match_indices('#') {
            let before = &line[..start];
            let without_rest = splice(self.text, index..index + 1, &format!("{before}\n"));
            if Self::parses_to(&without_rest, &self.fields()) {
                return &line[before.trim_end().len()..];
            }
        }
        ""
    }
}

/// Whether `line` belongs to the value of the field that starts on the line `first`. A list's items and a closing
/// bracket may be indented no more than the key.
fn continues_field(first: &str, line: &str) -> bool {
    let rest = line.trim_start();
    if indent_of(line) == indent_of(first) {
        return rest.starts_with([']', '}']) || rest.starts_with("- ") || rest == "-";
    }
    indent_of(line) > indent_of(first) && !rest.is_empty()
}

/// Returns `text` with `replacement` in place of the lines in `range`. The replacement ends its own lines.
///
/// A text that has no final newline is given none, since one would become part of a `|` block that stands last. The
/// exception is a replacement of several lines at the end, which may be such a block itself.
pub fn splice(text: &str, range: Range<usize>, replacement: &str) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut edited = lines[..range.start].concat();
    if lacks_final_newline(&edited) && !replacement.is_empty() {
        edited.push('\n');
    }
    edited += replacement;
    edited += &lines[range.end..].concat();
    if lacks_final_newline(text) && range.end == lines.len() && replacement.lines().count() == 1 {
        edited.pop();
    }
    edited
}

fn lacks_final_newline(text: &str) -> bool {
    !text.is_empty() && !text.ends_with('\n')
}

/// Whether a line is more than blank space and a comment.
pub fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
