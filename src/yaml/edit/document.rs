//! Changes many fields of a document at once, by setting each one that differs.

use serde_json::{Map, Value};

use super::field::with_field;
use super::outline::{Outline, has_content, indent_of, splice};
use crate::error::Result;
use crate::{limits, yaml};

/// Applies a JSON merge patch (RFC 7396): a map changes the keys that it has, and `null` removes one.
pub fn with_patch(text: &str, patch: &Map<String, Value>) -> Result<String> {
    patch_below(text.to_owned(), &[], patch)
}

fn patch_below(mut text: String, parent: &[&str], patch: &Map<String, Value>) -> Result<String> {
    for (key, change) in patch {
        let path = [parent, &[key.as_str()]].concat();
        let fields = Outline::of(&text)?.fields();
        let old = path.iter().fold(&fields, |value, key| &value[key]);
        text = match change {
            Value::Object(inner) if old.is_object() => patch_below(text, &path, inner)?,
            _ if old == change => text,
            _ => with_field(&text, &path, without_nulls(change).as_ref())?,
        };
    }
    Ok(text)
}

fn without_nulls(value: &Value) -> Option<Value> {
    let kept = |(key, value): (&String, &Value)| Some((key.clone(), without_nulls(value)?));
    match value {
        Value::Null => None,
        Value::Object(fields) => Some(fields.iter().filter_map(kept).collect()),
        other => Some(other.clone()),
    }
}

/// Returns the text with exactly the `wanted` fields. Comments stay wherever their fields still exist.
pub fn with_all_fields(text: &str, wanted: &Map<String, Value>) -> Result<String> {
    let from_scratch = yaml::to_string(wanted)?;
    let Ok(old) = Outline::of(text) else {
        return Ok(from_scratch);
    };
    let Value::Object(fields) = &old.fields() else {
        return Ok(from_scratch);
    };

    let changes = differences(&[], fields, wanted);
    // Each change parses the text again, so too many would be slow.
    let edited = if changes.len() <= limits::PATCH_FIELDS {
        changes
            .iter()
            .try_fold(text.to_owned(), |text, (path, value)| {
                with_field(&text, path, *value)
            })
            .unwrap_or(from_scratch)
    } else {
        from_scratch
    };
    Ok(restore_comments(&old, edited))
}

/// The paths of the fields that differ, each with its new value, or with `None` if it was removed.
fn differences<'a>(
    parent: &[&'a str],
    old: &'a Map<String, Value>,
    new: &'a Map<String, Value>,
) -> Vec<(Vec<&'a str>, Option<&'a Value>)> {
    let mut changes = Vec::new();
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    for key in new.keys().chain(removed) {
        let path = [parent, &[key.as_str()]].concat();
        match (old.get(key), new.get(key)) {
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                changes.extend(differences(&path, old, new))
            }
            (old, new) if old == new => {}
            (_, new) => changes.push((path, new)),
        }
    }
    changes
}

/// Puts back the comments of `old` that `text` lacks. A changed list is rewritten whole, which loses those inside it.
fn restore_comments(old: &Outline, mut text: String) -> String {
    let may_have_lost_comment = |index: &usize| {
        let line = old.lines[*index];
        line.find('#')
            .is_some_and(|start| !text.contains(&line[start..]))
    };
    let lost: Vec<usize> = (0..old.end)
        .filter(may_have_lost_comment)
        .take(limits::PATCH_FIELDS)
        .collect();

    for index in lost {
        let comment = old.comment_on(index).trim();
        let Ok(new) = Outline::of(&text) else { break };
        if comment.is_empty() || text.contains(comment) {
            continue;
        }
        let with_comment_above = |line: usize| {
            let indent = indent_of(new.lines[line]);
            splice(new.text, line..line, &format!("{:indent$}{comment}\n", ""))
        };
        let restored = places_for_comment(old, index, &new)
            .into_iter()
            .map(with_comment_above)
            .find(|edited| Outline::parses_to(edited, &new.fields()));
        if let Some(restored) = restored {
            text = restored;
        }
    }
    text
}

/// The lines of `new` above which the comment on line `index` of `old` may go, best first: the line that the comment
/// was about, then the start of that line's top-level field.
fn places_for_comment(old: &Outline, index: usize, new: &Outline) -> Vec<usize> {
    let subject = (index..old.end)
        .find(|index| has_content(old.lines[*index]))
        .unwrap_or(index);
    let same_line = new
        .lines
        .iter()
        .position(|line| without_comment(line) == without_comment(old.lines[subject]));

    let key = old.lines[..=subject]
        .iter()
        .rfind(|line| line.starts_with(char::is_alphabetic))
        .and_then(|line| line.split(':').next())
        .unwrap_or_default();
    let same_field = new.lines_of_field(&[key]).map(|lines| lines.start);
    same_line.into_iter().chain(same_field).collect()
}

fn without_comment(line: &str) -> &str {
    line.split(" #").next().unwrap_or_default().trim()
}
