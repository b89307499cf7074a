//! Sets or removes one field of any size and depth, written in block style.

use std::ops::Range;

use serde_json::{Value, json};

use super::outline::{Outline, has_content, indent_of, splice};
use crate::error::{Error, Result};
use crate::yaml::{self, Node};

/// Sets the field at `path`, or removes it if `value` is `None`. A new field goes last in its map. A parent map that
/// is written in braces is rewritten in block style.
pub fn with_field(text: &str, path: &[&str], value: Option<&Value>) -> Result<String> {
    let outline = Outline::of(text)?;
    let mut expected = outline.fields();
    let (key, parents) = match path.split_last() {
        Some(split) if expected.is_object() => split,
        _ => return Err(Error::broken("the file does not hold a map of fields")),
    };
    let parent = parents
        .iter()
        .fold(&mut expected, |value, key| &mut value[key]);
    if let Some(value) = value {
        parent[key] = value.clone();
    } else if let Some(fields) = parent.as_object_mut() {
        fields.shift_remove(*key);
    }

    // Rewrite the field alone, then each parent in turn, until the text means exactly what is expected.
    for depth in (0..=path.len()).rev() {
        let value = path[..depth]
            .iter()
            .try_fold(&expected, |value, key| value.get(key));
        if let Some(edited) = rewrite_field(&outline, &path[..depth], value)
            && Outline::parses_to(&edited, &expected)
        {
            return Ok(edited);
        }
    }
    let message = format!(
        "cannot set `{}` without disturbing the rest of the file",
        path.join(".")
    );
    Err(Error::broken(message)
        .hint("write the file with one top-level field a line, and no anchors"))
}

/// Returns the text with the lines of one field rewritten, or `None` if the field cannot have lines of its own. A
/// comment on the field's first line stays there.
fn rewrite_field(outline: &Outline, path: &[&str], value: Option<&Value>) -> Option<String> {
    let Some((key, parent)) = path.split_last() else {
        return rewrite_document(outline, value?);
    };
    let (range, indent) = if outline.node(path).is_some() {
        let range = outline.lines_of_field(path)?;
        let indent = indent_of(outline.lines[range.start]);
        (range, indent)
    } else {
        place_to_add(outline, parent)?
    };
    let written = match value {
        Some(value) => yaml::to_string(&json!({*key: value})).ok()?,
        None => String::new(),
    };

    let mut comment = if range.is_empty() {
        ""
    } else {
        outline.comment_on(range.start)
    };
    let mut block = String::new();
    for line in written.lines() {
        if !line.is_empty() {
            block += &format!("{:indent$}{line}{comment}", "");
            comment = "";
        }
        block.push('\n');
    }
    Some(splice(&outline.lines, range, &block))
}

/// Rewrites a whole document, but only one in braces, and only if that loses no comment.
fn rewrite_document(outline: &Outline, fields: &Value) -> Option<String> {
    let lines = &outline.lines;
    let start = lines
        .iter()
        .position(|line| has_content(line) && line.trim_end() != "---")?;
    let end = (start..outline.end).rfind(|index| has_content(lines[*index]))? + 1;
    let has_comments = (start..end).any(|index| !outline.comment_on(index).is_empty());
    if has_comments || !lines[start].trim_start().starts_with('{') {
        return None;
    }
    Some(splice(lines, start..end, &yaml::to_string(fields).ok()?))
}

/// The empty range of lines after the last field of the map at `parent`, and the indent of that map's fields.
fn place_to_add(outline: &Outline, parent: &[&str]) -> Option<(Range<usize>, usize)> {
    match outline.node(parent) {
        Some(Node::Map(entries)) => {
            let (last_key, _) = entries.last()?;
            let last = outline.lines_of_field(&[parent, &[last_key.as_str()]].concat())?;
            Some((last.end..last.end, indent_of(outline.lines[last.start])))
        }
        _ if parent.is_empty() => Some((outline.end..outline.end, 0)),
        _ => None,
    }
}
