//! Finds quotations of a text, in a record that does not say where they came from.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;

use crate::error::{Context, Result};

/// A run of words with this many bytes of letters is seldom written twice by chance.
const PHRASE_BYTES: usize = 24;
/// A shorter line counts as a whole, down to this length. So does one word of letters and digits, such as a code.
const SHORTEST_BYTES: usize = 8;

pub struct Phrases {
    phrases: Vec<String>,
    finder: AhoCorasick,
}

impl Phrases {
    pub fn of<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut phrases = BTreeSet::new();
        for line in texts.into_iter().flat_map(str::lines).map(plain) {
            let words: Vec<&str> = line.split_whitespace().collect();
            let is_code =
                |word: &str| word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
            for start in 0..words.len() {
                let mut bytes = 0;
                let end = words[start..].iter().position(|word| {
                    bytes += word.len();
                    bytes >= PHRASE_BYTES
                });
                match end {
                    Some(end) => _ = phrases.insert(words[start..=start + end].join(" ")),
                    None if start == 0 && bytes >= SHORTEST_BYTES => {
                        _ = phrases.insert(words.join(" "))
                    }
                    None => {}
                }
                if words[start].len() >= SHORTEST_BYTES && is_code(words[start]) {
                    phrases.insert(words[start].to_owned());
                }
            }
        }
        // A date alone is in every record of that day.
        phrases.retain(|phrase| !super::file_date::other_words(phrase).is_empty());
        Self::new(
            phrases
                .into_iter()
                .map(|phrase| format!(" {phrase} "))
                .collect(),
        )
    }

    fn new(phrases: Vec<String>) -> Result<Self> {
        Ok(Self {
            finder: AhoCorasick::new(&phrases).context(|| "cannot look for quotations".into())?,
            phrases,
        })
    }

    /// Without those that any of the texts has too, such as the lines of a template.
    pub fn not_in(self, others: impl Iterator<Item = Result<String>>) -> Result<Self> {
        let mut is_shared = vec![false; self.phrases.len()];
        for other in others {
            self.finder
                .find_overlapping_iter(&plain(&other?))
                .for_each(|found| is_shared[found.pattern()] = true);
        }
        Self::new(
            self.phrases
                .into_iter()
                .zip(is_shared)
                .filter_map(|(phrase, is_shared)| (!is_shared).then_some(phrase))
                .collect(),
        )
    }

    /// `text` may be JSON, also JSON within JSON.
    pub fn are_in(&self, text: &str) -> bool {
        !self.phrases.is_empty() && self.finder.is_match(&plain(text))
    }
}

/// The words in lower case, each between two spaces. In a script without spaces, each sign is a word.
fn plain(text: &str) -> String {
    let (mut plain, mut is_escaped) = (String::from(" "), false);
    for letter in text.chars() {
        let is_letter =
            letter.is_alphanumeric() && !(is_escaped && matches!(letter, 'n' | 't' | 'r'));
        let stands_alone = super::search::is_unspaced(letter);
        if (!is_letter || stands_alone) && !plain.ends_with(' ') {
            plain.push(' ');
        }
        if is_letter {
            plain.extend(letter.to_lowercase().chain(stands_alone.then_some(' ')));
        }
        is_escaped = letter == '\\';
    }
    plain + " "
}
