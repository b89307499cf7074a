//! A set of secrets, which can be replaced by labels for showing, or by references for storing.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use super::replacer::Replacer;
use super::spelling;
use crate::domain::Sealed;
use crate::error::{Error, Result};
use crate::{limits, text};

const MARK: char = Sealed::MARK;
/// Hex digits of a secret's digest that a reference keeps: enough to notice a new value, too few to find the old.
const CHECK_DIGITS: usize = 4;

pub struct Secrets {
    /// Each secret's name and value.
    values: Vec<(String, String)>,
    /// Replaces each spelling of a value by `[secret:NAME]`.
    pub labels: Replacer,
    /// Replaces each spelling by a reference: the name, a checksum and the spelling's index, between two `MARK`s.
    references: OnceLock<Replacer>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = (String, String)>) -> Self {
        let values: Vec<(String, String)> = values
            .into_iter()
            .map(|(name, value)| (name, value.trim().to_owned()))
            .filter(|(_, value)| value.len() >= limits::SHORTEST_SECRET)
            .collect();
        let mut pairs = Vec::new();
        for (name, value) in &values {
            for spelt in spelling::all(value) {
                pairs.push((spelt, format!("[secret:{name}]")));
            }
        }

        // Text can be masked twice, so a label that holds a secret, such as the word "secret", stands for itself.
        let labels: BTreeSet<String> = pairs.iter().map(|(_, label)| label.clone()).collect();
        for label in labels {
            if pairs
                .iter()
                .any(|(spelt, _)| label.contains(spelt.as_str()))
            {
                pairs.push((label.clone(), label));
            }
        }
        Self {
            values,
            labels: Replacer::new(pairs),
            references: OnceLock::new(),
        }
    }

    /// Replaces the secrets in a JSON text by references, which `unseal` can undo.
    pub fn seal(&self, json: String) -> Sealed {
        let references = self.references.get_or_init(|| {
            let mut pairs = Vec::new();
            for (name, value) in &self.values {
                let checksum = checksum(name, value);
                for (index, spelt) in spelling::all(value).iter().enumerate() {
                    let reference = format!("{MARK}{name} {checksum} {index}{MARK}");
                    pairs.push((spelling::json_escaped(spelt), reference));
                }
            }
            Replacer::new(pairs)
        });
        Sealed(references.replaced(&json).unwrap_or(json))
    }
}

/// Returns the names of the secrets that `sealed` refers to, with repeats.
pub fn names_in(sealed: &Sealed) -> impl Iterator<Item = &str> {
    sealed
        .0
        .split(MARK)
        .skip(1)
        .step_by(2)
        .filter_map(|reference| reference.split(' ').next())
}

/// Returns the JSON text as it was before sealing, given the values that each name has now.
pub fn unseal(sealed: &Sealed, values_of: impl Fn(&str) -> Vec<String>) -> Result<String> {
    let mut json = String::with_capacity(sealed.0.len());
    let mut resolved = HashMap::new();
    for (index, piece) in sealed.0.split(MARK).enumerate() {
        let is_reference = index % 2 == 1;
        if !is_reference {
            json.push_str(piece);
            continue;
        }
        if !resolved.contains_key(piece) {
            resolved.insert(piece, resolve_reference(piece, &values_of)?);
        }
        json.push_str(&resolved[piece]);
    }
    Ok(json)
}

/// Returns the JSON text that one reference stands for.
fn resolve_reference(reference: &str, values_of: impl Fn(&str) -> Vec<String>) -> Result<String> {
    let mut words = reference.split(' ');
    let name = words.next().unwrap_or_default();
    let wanted_checksum = words.next().unwrap_or_default();
    let index = words.next().unwrap_or_default();

    let values = values_of(name);
    let value = values
        .iter()
        .map(|value| value.trim())
        .find(|value| checksum(name, value) == wanted_checksum);
    if let Some(value) = value
        && let Ok(index) = index.parse::<usize>()
        && let Some(spelt) = spelling::all(value).get(index)
    {
        return Ok(spelling::json_escaped(spelt));
    }

    let state = if values.is_empty() {
        "is not set here"
    } else {
        "has another value now"
    };
    Err(Error::failed(format!(
        "it held a secret, which was not stored, and {name} {state}"
    )))
}

fn checksum(name: &str, value: &str) -> String {
    text::digest(&format!("{name}={value}"))[..CHECK_DIGITS].to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_is_sealed_away_and_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let letters: Vec<char> = "ab01 /+&\"\\\n%~'<ä😀\u{1}".chars().collect();
        for _ in 0..200 {
            let middle: String = (0..random.usize(..12))
                .map(|_| letters[random.usize(..letters.len())])
                .collect();
            let value = format!("s3cr3t{middle}z");
            let secrets = Secrets::new([("KEY".to_owned(), value.clone())]);
            let spellings = spelling::all(&value);
            let spelt = &spellings[random.usize(..spellings.len())];
            let json = json!({"a": format!("[secret:KEY] {spelt}\u{1}"), spelt: [1]}).to_string();
            let sealed = secrets.seal(json.clone());
            assert!(!sealed.0.contains("s3cr3t"), "{value:?}: {sealed:?}");
            assert!(
                spelling::may_hold(spelt.as_bytes(), &value),
                "{value:?}: {spelt:?}"
            );
            assert_eq!(
                secrets.labels.replaced(spelt).unwrap(),
                "[secret:KEY]",
                "{value:?}"
            );
            assert_eq!(
                unseal(&sealed, |_| vec!["other".into(), value.clone()]).unwrap(),
                json
            );
            assert!(unseal(&sealed, |_| vec![format!("{value}!")]).is_err());
        }
    }

    #[test]
    fn a_secret_is_masked_as_other_programs_spell_it() {
        let secrets = Secrets::new([("KEY".to_owned(), "päss/a b+<c".to_owned())]);
        for spelt in [
            r"p\u00e4ss/a b+<c",
            r"p\u00E4ss/a b\u002B\u003Cc",
            r"päss\/a b+<c",
            "p%C3%A4ss/a%20b+%3Cc",
            "p%c3%a4ss%2fa+b%2b%3cc",
        ] {
            assert_eq!(
                secrets.labels.replaced(spelt).as_deref(),
                Some("[secret:KEY]"),
                "{spelt}"
            );
        }
    }
}
