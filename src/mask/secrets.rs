//! A set of secrets: hiding them behind labels, and behind references that can be undone.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::finder::Finder;
use super::spelling;
use crate::domain::Sealed;
use crate::error::{Error, Result};
use crate::{limits, text};

const MARK: char = Sealed::MARK;
/// Hex digits of a secret's digest that a reference keeps: enough to notice a new value, too few to find the old.
const CHECK_DIGITS: usize = 4;

pub struct Secrets {
    /// Names and values.
    values: Vec<(String, String)>,
    pub labels: Finder,
    references: OnceLock<Finder>,
}

impl Secrets {
    pub fn new(values: impl IntoIterator<Item = (String, String)>) -> Self {
        let trimmed = values
            .into_iter()
            .map(|(name, value)| (name, value.trim().to_owned()));
        let values: Vec<_> = trimmed
            .filter(|(_, value)| value.len() >= limits::SHORTEST_SECRET)
            .collect();
        let mut pairs = Vec::new();
        for (name, value) in &values {
            pairs.extend(
                spelling::all(value)
                    .into_iter()
                    .map(|spelt| (spelt, format!("[secret:{name}]"))),
            );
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
            labels: Finder::new(pairs),
            references: OnceLock::new(),
        }
    }

    pub fn seal(&self, json: String) -> Sealed {
        let references = self.references.get_or_init(|| {
            let mut pairs = Vec::new();
            for (name, value) in &self.values {
                let check = check(name, value);
                pairs.extend(
                    spelling::all(value)
                        .iter()
                        .enumerate()
                        .map(|(index, spelt)| {
                            (
                                spelling::json_escaped(spelt),
                                format!("{MARK}{name} {check} {index}{MARK}"),
                            )
                        }),
                );
            }
            Finder::new(pairs)
        });
        Sealed(references.replaced(&json).unwrap_or(json))
    }
}

/// The names of the secrets in it, with repeats.
pub fn names_in(sealed: &Sealed) -> impl Iterator<Item = &str> {
    sealed
        .0
        .split(MARK)
        .skip(1)
        .step_by(2)
        .filter_map(|reference| reference.split(' ').next())
}

/// The JSON text as it was, given the values that each name has now.
pub fn unseal(sealed: &Sealed, values_of: impl Fn(&str) -> Vec<String>) -> Result<String> {
    let spell = |reference: &str| {
        let mut words = reference.split(' ');
        let (name, wanted) = (
            words.next().unwrap_or_default(),
            words.next().unwrap_or_default(),
        );
        let values = values_of(name);
        let value = values
            .iter()
            .map(|value| value.trim())
            .find(|value| check(name, value) == wanted);
        let spelt = value.zip(words.next().and_then(|index| index.parse().ok()));
        let spelt = spelt.and_then(|(value, index)| spelling::all(value).into_iter().nth(index));
        spelt
            .map(|spelt| spelling::json_escaped(&spelt))
            .ok_or_else(|| {
                let state = if values.is_empty() {
                    "is not set here"
                } else {
                    "has another value now"
                };
                Error::failed(format!(
                    "it held a secret, which was not stored, and {name} {state}"
                ))
            })
    };
    let (mut json, mut spelt) = (
        String::with_capacity(sealed.0.len()),
        std::collections::HashMap::new(),
    );
    for (index, piece) in sealed.0.split(MARK).enumerate() {
        if index % 2 == 1 && !spelt.contains_key(piece) {
            spelt.insert(piece, spell(piece)?);
        }
        json.push_str(if index % 2 == 1 { &spelt[piece] } else { piece });
    }
    Ok(json)
}

fn check(name: &str, value: &str) -> String {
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
}
