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
        for edited in rewrites(&outline, &path[..depth], value) {
            if Outline::parses_to(&edited, &expected) {
                return Ok(edited);
            }
        }
    }
    let message = format!(
        "cannot set `{}` without disturbing the rest of the file",
        path.join(".")
    );
    Err(Error::broken(message)
        .hint("write the file with one top-level field a line, and no anchors"))
}

/// The ways to write the text with the field at `path` changed, best first. There are none if the field cannot have
/// lines of its own.
fn rewrites(outline: &Outline, path: &[&str], value: Option<&Value>) -> Vec<String> {
    let Some((key, parent)) = path.split_last() else {
        return Vec::from_iter(value.and_then(|fields| rewrite_document(outline, fields)));
    };
    let places = if outline.node(path).is_none() {
        places_to_add(outline, parent).unwrap_or_default()
    } else if let Some(range) = outline.lines_of_field(path) {
        let indent = indent_of(outline.lines[range.start]);
        vec![(range, indent)]
    } else {
        Vec::new()
    };
    places
        .into_iter()
        .filter_map(|(range, indent)| write_field(outline, range, indent, key, value))
        .collect()
}

/// Returns the text with one field in place of the lines in `range`. A comment on the first of them stays there.
fn write_field(
    outline: &Outline,
    range: Range<usize>,
    indent: usize,
    key: &str,
    value: Option<&Value>,
) -> Option<String> {
    let written = match value {
        Some(value) => yaml::to_string(&json!({key: value})).ok()?,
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
    Some(splice(outline.text, range, &block))
}

/// Rewrites a whole document, but only one in braces, and only if that loses no comment.
fn rewrite_document(outline: &Outline, fields: &Value) -> Option<String> {
    let lines = &outline.lines;
    let start = outline.opening_brace()?;
    let end = (start..outline.end).rfind(|index| has_content(lines[*index]))? + 1;
    let has_comments = (start..end).any(|index| !outline.comment_on(index).is_empty());
    if has_comments || !lines[start].trim_start().starts_with('{') {
        return None;
    }
    Some(splice(
        outline.text,
        start..end,
        &yaml::to_string(fields).ok()?,
    ))
}

/// The empty ranges of lines where the map at `parent` can take a field, each with the indent of that map's fields. The
/// first is after the last field. The second is before that field, for one that a following line would change: a `|`
/// block with no final newline.
fn places_to_add(outline: &Outline, parent: &[&str]) -> Option<Vec<(Range<usize>, usize)>> {
    match outline.node(parent) {
        Some(Node::Map(entries)) => {
            let lines_of = |key: &str| outline.lines_of_field(&[parent, &[key]].concat());
            let ((last_key, _), others) = entries.split_last()?;
            let last = lines_of(last_key)?;
            let indent = indent_of(outline.lines[last.start]);
            let previous = others.last().and_then(|(key, _)| lines_of(key));
            let before = previous.map_or(last.start, |lines| lines.end);
            Some(vec![(last.end..last.end, indent), (before..before, indent)])
        }
        _ if parent.is_empty() => Some(vec![(outline.end..outline.end, 0)]),
        _ => None,
    }
}
