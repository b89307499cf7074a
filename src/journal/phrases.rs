//! Finds quotations of a text, in a record that does not say where they came from.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::AhoCorasick;

use crate::error::{Context, Result};

/// A run of words with this many bytes of letters is seldom written twice by chance.
const PHRASE_BYTES: usize = 24;
/// A shorter line counts as a whole, down to this length.
const SHORTEST_BYTES: usize = 8;
/// One or two words are shared by chance, however long they are.
const FEWEST_WORDS: usize = 3;

/// The phrases of some texts, ready to be searched for.
pub struct Phrases {
    phrases: Vec<String>,
    finder: AhoCorasick,
}

impl Phrases {
    /// Collects the phrases of `texts`. The notes' `ids` count too, as a file's name may tell as
    /// much as its text.
    pub fn of<'a>(
        texts: impl IntoIterator<Item = &'a str>,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut phrases = phrases_of(texts);
        // A user's SQL can give a note a plain word for its id.
        for id in ids {
            let is_a_word = id.chars().all(char::is_alphabetic);
            if id.len() >= SHORTEST_BYTES && !is_a_word {
                phrases.insert(plain(id).trim().to_owned());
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

    /// Drops the phrases that any of the other texts has too, such as the lines of a template.
    pub fn not_in(self, others: impl Iterator<Item = Result<String>>) -> Result<Self> {
        let mut is_shared = vec![false; self.phrases.len()];
        for other in others {
            for found in self.finder.find_overlapping_iter(&plain(&other?)) {
                is_shared[found.pattern()] = true;
            }
        }

        let mut own = Vec::new();
        for (phrase, is_shared) in self.phrases.into_iter().zip(is_shared) {
            if !is_shared {
                own.push(phrase);
            }
        }
        Self::new(own)
    }

    /// Whether `text` has any of the phrases. It may be JSON, also JSON within JSON.
    pub fn are_in(&self, text: &str) -> bool {
        !self.phrases.is_empty() && self.finder.is_match(&plain(text))
    }
}

/// From each word of each line, the shortest run of words that is long enough to be a quotation.
fn phrases_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let mut phrases = BTreeSet::new();
    for line in texts.into_iter().flat_map(str::lines).map(plain) {
        let words: Vec<&str> = line.split_whitespace().collect();
        for start in 0..words.len() {
            let mut runs = (start..words.len()).map(|end| &words[start..=end]);
            match runs.find(|run| is_quotation(run, PHRASE_BYTES)) {
                Some(run) => _ = phrases.insert(run.join(" ")),
                None if start == 0 && is_quotation(&words, SHORTEST_BYTES) => {
                    phrases.insert(words.join(" "));
                }
                None => {}
            }
        }
    }
    phrases
}

/// The phrases and the whole lines, however short, by which a later state of `text` is recognised.
/// Those of the template are left out.
pub fn identifying_phrases(text: &str, template: &str) -> BTreeSet<String> {
    let all = |text: &str| {
        let body = super::daily_note::DailyNote::parse(text, "").content;
        let lines: Vec<&str> = body.lines().filter(|line| !line.starts_with('#')).collect();
        let mut found = phrases_of(lines.iter().copied());
        found.extend(lines.into_iter().map(plain));
        found
    };
    let given = all(template);
    let mut found = all(text);
    found.retain(|phrase| {
        !given.contains(phrase) && !super::file_date::other_words(phrase).is_empty()
    });
    found
}

/// The sentences that are long enough to be quotations, by digests that ignore case, punctuation and a task's state.
pub fn sentences(text: &str) -> HashMap<i64, &str> {
    let mut found = HashMap::new();
    for sentence in text.split(['\n', '.', '!', '?', '。']) {
        let plain = plain(sentence);
        let words: Vec<&str> = plain.split_whitespace().collect();
        let words = match &words[..] {
            ["x" | "todo" | "doing" | "done" | "later" | "now", rest @ ..] => rest,
            all => all,
        };
        if is_quotation(words, SHORTEST_BYTES) {
            found.insert(super::search::digest(&words.join(" ")), sentence);
        }
    }
    found
}

/// Whether the words are too many to be shared by chance. In a script without spaces, two signs
/// count as one word.
fn is_quotation(words: &[&str], fewest_bytes: usize) -> bool {
    let is_sign = |word: &&&str| word.starts_with(super::search::is_unspaced);
    let signs = words.iter().filter(is_sign).count();
    let bytes: usize = words.iter().map(|word| word.len()).sum();
    words.len() - signs.div_ceil(2) >= FEWEST_WORDS && bytes >= fewest_bytes
}

/// Normalises a text to its words in lower case, each between two spaces. In a script without
/// spaces, each sign is a word.
fn plain(text: &str) -> String {
    let mut plain = String::from(" ");
    let mut is_escaped = false;
    for letter in text.chars() {
        let is_letter =
            letter.is_alphanumeric() && !(is_escaped && matches!(letter, 'n' | 't' | 'r'));
        let stands_alone = super::search::is_unspaced(letter);
        if (!is_letter || stands_alone) && !plain.ends_with(' ') {
            plain.push(' ');
        }
        if is_letter {
            plain.extend(letter.to_lowercase());
            if stands_alone {
                plain.push(' ');
            }
        }
        is_escaped = letter == '\\';
    }
    plain + " "
}

#[cfg(test)]
mod tests {
    use super::Phrases;

    #[test]
    fn a_quotation_has_several_words() {
        let hash = "0123456789abcdef0123456789abcdef01234567";
        let note = format!(
            "production\ndeploy production\n生产环境\n{hash}\nUse sha256sum on it.\n\
             The quokka ate my passport in the harbour office.\n今天我去了海边散步"
        );
        let phrases = Phrases::of([note.as_str()], ["file:Numbat.md", "production"]).unwrap();
        for shared in [
            "deploy production",
            "生产环境",
            hash,
            "sha256sum",
            "my passport",
        ] {
            assert!(!phrases.are_in(shared), "{shared}");
        }
        for quoted in [
            "use SHA256SUM on it",
            r#"{"text": "a\nquokka ate my passport in the street"}"#,
            "他说今天我去了海边散步",
            "file:Numbat.md",
        ] {
            assert!(phrases.are_in(quoted), "{quoted}");
        }
    }
}
