//! Sets a short field whose value the caller has spelt on one line. Such a field goes where a reader sees it first,
//! and a map in braces stays in braces.

use serde_json::Value;

use super::outline::{Outline, has_content, indent_of, splice};
use crate::error::{Error, Result};
use crate::yaml::Node;

/// Parses the text of a document that is about to be edited. As in reading, empty documents round it are ignored.
pub fn parse_for_edit(text: &str) -> Result<Node> {
    Ok(outline_of(text)?.node(&[]).cloned().unwrap_or(Node::Null))
}

fn outline_of(text: &str) -> Result<Outline<'_>> {
    Outline::of(text).map_err(|_| {
        Error::broken("the file is not valid YAML").hint("`tools validate` shows what is wrong")
    })
}

/// Sets the top-level field `key` of one document to `value`, which is YAML on one line. A new field goes first, or
/// just after a leading `name`.
pub fn with_inline_field(text: &str, key: &str, value: &str) -> Result<String> {
    let outline = outline_of(text)?;
    let Some(before) = outline.node(&[]) else {
        return Ok(insert_line(
            text,
            outline.end,
            0,
            &format!("{key}: {value}"),
        ));
    };
    let cannot_set = || {
        let message = format!("cannot set `{key}` in this file without disturbing the rest");
        Error::failed(message).hint("edit the file by hand")
    };

    let mut edited = set_line(&outline, key, value).ok_or_else(cannot_set)?;
    if parse_for_edit(&edited).is_err() {
        edited = replace_in_braces(text, key, value).ok_or_else(cannot_set)?;
    }

    let after = parse_for_edit(&edited).map_err(|_| cannot_set())?;
    if after.get(key).is_none() || fields_except(before, key) != fields_except(&after, key) {
        return Err(cannot_set());
    }
    Ok(edited)
}

/// Replaces the lines of the field `key`, or adds the field. Returns `None` unless the document is a map.
fn set_line(outline: &Outline, key: &str, value: &str) -> Option<String> {
    let Node::Map(entries) = outline.node(&[])? else {
        return None;
    };
    let lines = &outline.lines;
    let entry = format!("{key}: {value}");

    if let Some(field) = outline.lines_of_field(&[key]) {
        let indent = indent_of(lines[field.start]);
        let mut written = format!("{:indent$}{entry}{}\n", "", outline.comment_on(field.start));
        for index in field.clone().skip(1) {
            let line = lines[index];
            let comment = outline.comment_on(index).trim_start();
            if !has_content(line) {
                written += &format!("{line}\n");
            } else if !comment.is_empty() {
                written += &format!("{:indent$}{comment}\n", "");
            }
        }
        return Some(splice(outline.text, field, &written));
    }
    if let Some(index) = outline.opening_brace() {
        return Some(insert_in_braces(outline.text, index, &entry));
    }
    let (first_key, _) = entries.first()?;
    let first = outline.line_of_key(&[first_key.as_str()])?;
    let indent = indent_of(lines[first]);
    let index = if lines[first].trim_start().starts_with("name: ") {
        first + 1
    } else {
        first
    };
    Some(insert_line(outline.text, index, indent, &entry))
}

/// Replaces the value of `key` in a document written as `{a: 1, key: old}`.
fn replace_in_braces(text: &str, key: &str, value: &str) -> Option<String> {
    let end_of = |pattern: String| Some(text.find(&pattern)? + pattern.len());
    let start = end_of(format!("{key}\":")).or_else(|| end_of(format!("{key}:")))?;
    let end = start + text[start..].find([',', '}', '\n'])?;
    Some(format!("{} {value}{}", &text[..start], &text[end..]))
}

fn fields_except(root: &Node, key: &str) -> Value {
    let mut fields = root.to_json();
    if let Some(fields) = fields.as_object_mut() {
        fields.shift_remove(key);
    }
    fields
}

/// Puts `entry`, which is `key: value` on one line, first in the top-level map `map_key`. If there is no such map, it is
/// added below the one-line field `after_key`. The result is not checked: the caller must read it back.
pub fn with_inline_entry(text: &str, map_key: &str, entry: &str, after_key: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let line_of = |key: &str| {
        lines
            .iter()
            .position(|line| line.starts_with(&format!("{key}:")))
    };

    let Some(start) = line_of(map_key) else {
        let index = line_of(after_key).map_or(lines.len(), |index| index + 1);
        return insert_line(text, index, 0, &format!("{map_key}:\n  {entry}"));
    };
    let after_colon = &lines[start][map_key.len() + 1..];
    if after_colon.trim_start().starts_with('{') {
        return insert_in_braces(text, start, entry);
    }
    let indent = match lines[start + 1..].iter().find(|line| has_content(line)) {
        Some(next) if indent_of(next) > 0 => indent_of(next),
        _ => 2,
    };
    insert_line(text, start + 1, indent, entry)
}

fn insert_line(text: &str, index: usize, indent: usize, entry: &str) -> String {
    splice(text, index..index, &format!("{:indent$}{entry}\n", ""))
}

/// Puts `entry` just after the first `{` on line `index`.
fn insert_in_braces(text: &str, index: usize, entry: &str) -> String {
    let line = text.lines().nth(index).unwrap_or_default();
    let (before, after) = line.split_once('{').unwrap_or((line, ""));
    let separator = match after.trim_start().chars().next() {
        Some('}') => "",
        Some(_) => ", ",
        None => ",",
    };
    let line = format!("{before}{{{entry}{separator}{after}\n");
    splice(text, index..index + 1, &line)
}
