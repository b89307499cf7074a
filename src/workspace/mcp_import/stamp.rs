//! A comment in each imported file that holds a fingerprint of every field as the server last gave it.
//! So the file alone says which fields its user has changed, on any machine and with no state.

use serde_json::Value;

use crate::domain::Object;
use crate::error::Result;
use crate::{text, yaml};

const HEADING: &str =
    "# From `tools mcp import`. Importing again updates the fields that you have not changed.";
const MARKER: &str = "# imported:";
/// The fields that follow the server.
const FOLLOWED: &[&str] = &[
    "display_name",
    "description",
    "risk",
    "approval",
    "input_schema",
    "output_schema",
];

pub struct Merged {
    pub text: String,
    pub updated: Vec<&'static str>,
    /// The fields that both the user and the server have changed. They keep the user's value.
    pub kept: Vec<&'static str>,
}

pub fn is_stamped(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(MARKER))
}

pub fn new_file(fields: &Object) -> Result<String> {
    Ok(format!(
        "{HEADING}\n{}\n{}",
        stamp(fields),
        yaml::to_string(fields)?
    ))
}

/// Updates the fields of `text` that the user has not changed. `current` is what `text` parses to, and `fresh` is what
/// the server gives now.
pub fn merge(text: &str, current: &Value, fresh: &Object) -> Result<Merged> {
    let old_stamp = text
        .lines()
        .find(|line| line.starts_with(MARKER))
        .unwrap_or(MARKER);
    let as_imported = |key: &str| {
        old_stamp
            .split(' ')
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    };
    let mut merged = Merged {
        text: text.replacen(old_stamp, &stamp(fresh), 1),
        updated: Vec::new(),
        kept: Vec::new(),
    };
    for &key in FOLLOWED {
        let ours = current.get(key).map(fingerprint);
        let theirs = fresh.get(key).map(fingerprint);
        if theirs == ours || theirs.as_deref() == as_imported(key) {
            continue;
        }
        if ours.as_deref() == as_imported(key) {
            merged.text = yaml::edit::with_field(&merged.text, &[key], fresh.get(key))?;
            merged.updated.push(key);
        } else {
            merged.kept.push(key);
        }
    }
    Ok(merged)
}

fn stamp(fields: &Object) -> String {
    let prints = FOLLOWED
        .iter()
        .filter_map(|key| Some(format!(" {key}={}", fingerprint(fields.get(*key)?))));
    MARKER.to_owned() + &prints.collect::<String>()
}

/// A short digest of a value. Keys are sorted first, since some servers give them in a new order each time.
fn fingerprint(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    text::digest(&sorted.to_string())[..8].to_owned()
}
