//! Splits text into the words that the index holds, and stems them.

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// A longer run of letters is no word, but a key or encoded data.
const LONGEST_WORD: usize = 64;

/// The stop words, which a question has whatever it is about.
const COMMON: &str = "a about after again all also am an and any are as at be because been before being both but by can \
    could d did didn do does doesn doing don done during each ever for from had has have having he her here hers him his \
    how i if in into is isn it its just ll m many me might more most much my no nor not of on once only or other our \
    ours over re s she should so some such t than that the their theirs them then there these they this those through \
    to too us ve very was wasn we were what when where which while who whom whose why will with would you your yours";

/// Whether a letter is of a script without spaces between its words. Each such sign is indexed
/// alone, and looked for with its neighbour.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e01}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}')
        || is_ideograph(letter)
}

pub fn is_ideograph(letter: char) -> bool {
    matches!(letter, '々' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

fn is_latin(letter: char) -> bool {
    letter.is_alphabetic() && matches!(letter, '\u{c0}'..='\u{24f}' | '\u{1e00}'..='\u{1eff}')
}

/// Splits a text into words, in lower case and without accents.
pub fn split(text: &str) -> Vec<String> {
    let folded: String = if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        let is_accent = |letter: &char| ('\u{300}'..='\u{36f}').contains(letter);
        text.nfkd()
            .flat_map(char::to_lowercase)
            .filter(|letter| !is_accent(letter))
            .nfc()
            .fold(String::new(), |mut folded, letter| {
                // Letters such as `ø`, `ß` and `œ` do not decompose, so they are transliterated.
                match deunicode::deunicode_char(letter) {
                    Some(plain) if is_latin(letter) => folded += &plain.to_ascii_lowercase(),
                    _ => folded.push(letter),
                }
                folded
            })
    };
    let mut words: Vec<String> = Vec::new();
    let mut is_open = false;
    for letter in folded.chars() {
        let continues = letter.is_alphanumeric() || (is_open && is_combining_mark(letter));
        match words.last_mut() {
            _ if !continues => {}
            Some(word) if is_open && !is_unspaced(letter) => {
                if word.len() < LONGEST_WORD {
                    word.push(letter);
                }
            }
            _ => words.push(letter.into()),
        }
        is_open = continues && !is_unspaced(letter);
    }
    words
}

pub fn is_common(word: &str) -> bool {
    COMMON.split(' ').any(|common| common == word)
}

pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English)
        .stem(regular(word))
        .into_owned()
}

/// The base of an irregular form, which no stemmer knows: "when did I buy" is answered by "I
/// bought". Forms with a second meaning stay as they are.
fn regular(word: &str) -> &str {
    match word {
        "ate" | "eaten" => "eat",
        "became" => "become",
        "began" | "begun" => "begin",
        "bought" => "buy",
        "broke" | "broken" => "break",
        "brought" => "bring",
        "built" => "build",
        "came" => "come",
        "caught" => "catch",
        "children" => "child",
        "chose" | "chosen" => "choose",
        "drank" => "drink",
        "drew" | "drawn" => "draw",
        "drove" | "driven" => "drive",
        "feet" => "foot",
        "fell" | "fallen" => "fall",
        "felt" => "feel",
        "flew" | "flown" => "fly",
        "forgot" | "forgotten" => "forget",
        "fought" => "fight",
        "found" => "find",
        "gave" | "given" => "give",
        "got" | "gotten" => "get",
        "grew" | "grown" => "grow",
        "heard" => "hear",
        "held" => "hold",
        "kept" => "keep",
        "knew" | "known" => "know",
        "learnt" => "learn",
        "lent" => "lend",
        "lost" => "lose",
        "made" => "make",
        "men" => "man",
        "met" => "meet",
        "paid" => "pay",
        "ran" => "run",
        "rode" | "ridden" => "ride",
        "said" => "say",
        "sang" | "sung" => "sing",
        "saw" | "seen" => "see",
        "sent" => "send",
        "slept" => "sleep",
        "sold" => "sell",
        "spent" => "spend",
        "spoke" | "spoken" => "speak",
        "stole" | "stolen" => "steal",
        "swam" | "swum" => "swim",
        "taught" => "teach",
        "teeth" => "tooth",
        "thought" => "think",
        "threw" | "thrown" => "throw",
        "told" => "tell",
        "took" | "taken" => "take",
        "went" | "gone" | "goes" => "go",
        "woke" | "woken" => "wake",
        "women" => "woman",
        "won" => "win",
        "wore" | "worn" => "wear",
        "wrote" | "written" => "write",
        other => other,
    }
}
