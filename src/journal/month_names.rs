//! The names of months and weekdays, in the languages in which note apps name their files.

use std::collections::HashMap;
use std::sync::LazyLock;

pub struct Language {
    /// Some languages have one form within a date, and another that stands alone.
    pub months: &'static [&'static str],
    /// From Sunday.
    pub weekdays: &'static [&'static str],
}

macro_rules! languages {
    ($($locale:ident)*) => {{
        let mut all = Vec::new();
        $({
            use pure_rust_locales::$locale::LC_TIME::{ALT_MON, DAY, MON};
            all.extend([Some(MON), ALT_MON].into_iter().flatten().map(|months| Language { months, weekdays: DAY }));
        })*
        all
    }};
}

/// English comes first.
pub static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    languages!(en_US de_DE fr_FR es_ES it_IT pt_BR nl_NL da_DK nb_NO sv_SE fi_FI pl_PL cs_CZ sk_SK hu_HU ro_RO tr_TR el_GR
        ru_RU uk_UA id_ID ja_JP ko_KR zh_CN)
});

/// In lower case, with the number of a month. A weekday has none.
static NAMES: LazyLock<HashMap<String, Option<u32>>> = LazyLock::new(|| {
    let mut names = HashMap::new();
    for language in LANGUAGES.iter() {
        names.extend(
            language
                .weekdays
                .iter()
                .map(|name| (name.to_lowercase(), None)),
        );
    }
    for language in LANGUAGES.iter() {
        names.extend(
            language
                .months
                .iter()
                .zip(1..)
                .map(|(name, number)| (name.trim().to_lowercase(), Some(number))),
        );
    }
    names
});

/// By its whole name in any language, or its short one in English.
pub fn month(word: &str) -> Option<u32> {
    if let Ok(month) = word.parse::<chrono::Month>() {
        return Some(month.number_from_month());
    }
    *NAMES.get(&word.to_lowercase())?
}

/// Also by the start of its name, if no other month starts so.
pub fn shortened_month(word: &str) -> Option<u32> {
    let start = word.trim_end_matches('.').to_lowercase();
    if let Some(number) = month(&start) {
        return Some(number);
    }
    let mut numbers = NAMES
        .iter()
        .filter(|(name, _)| name.starts_with(&start))
        .filter_map(|(_, number)| *number);
    let first = numbers.next()?;
    numbers.all(|number| number == first).then_some(first)
}

/// Whether it is the whole name of a month or a weekday.
pub fn is_name(word: &str) -> bool {
    NAMES.contains_key(&word.to_lowercase())
}

/// The length of the name that a text starts with. Some have a hyphen or a digit.
pub fn length_of_name(text: &str) -> usize {
    let letters = text
        .find(|letter: char| !letter.is_alphabetic())
        .unwrap_or(text.len());
    let ends = text
        .char_indices()
        .take(16)
        .map(|(at, letter)| at + letter.len_utf8());
    let known = ends
        .filter(|end| *end > letters && is_name(&text[..*end]))
        .last();
    known.unwrap_or(letters)
}
