//! The names of months and weekdays, in the languages in which note apps name their files.

use std::collections::HashMap;
use std::sync::LazyLock;

pub struct CalendarNames {
    /// The months, from January. A language that has one form within a date, and another that
    /// stands alone, is listed twice.
    pub months: &'static [&'static str],
    /// The weekdays, from Sunday.
    pub weekdays: &'static [&'static str],
}

macro_rules! languages {
    ($($locale:ident)*) => {{
        let mut all = Vec::new();
        $({
            use pure_rust_locales::$locale::LC_TIME::{ALT_MON, DAY, MON};
            all.extend([Some(MON), ALT_MON].into_iter().flatten().map(|months| CalendarNames { months, weekdays: DAY }));
        })*
        all
    }};
}

/// English comes first.
pub static LANGUAGES: LazyLock<Vec<CalendarNames>> = LazyLock::new(|| {
    languages!(en_US de_DE fr_FR es_ES it_IT pt_BR nl_NL da_DK nb_NO sv_SE fi_FI pl_PL cs_CZ sk_SK hu_HU ro_RO tr_TR el_GR
        ru_RU uk_UA id_ID ja_JP ko_KR zh_CN)
});

/// Every name in lower case, with the number of its month, or `None` for a weekday.
static NAMES: LazyLock<HashMap<String, Option<u32>>> = LazyLock::new(|| {
    let mut names = HashMap::new();
    for language in LANGUAGES.iter() {
        for name in language.weekdays {
            names.insert(name.to_lowercase(), None);
        }
    }
    for language in LANGUAGES.iter() {
        for (name, number) in language.months.iter().zip(1..) {
            names.insert(name.trim().to_lowercase(), Some(number));
        }
    }
    names
});

/// The number of a month, from its whole name in any language or its short name in English.
pub fn month(word: &str) -> Option<u32> {
    if let Ok(month) = word.parse::<chrono::Month>() {
        return Some(month.number_from_month());
    }
    *NAMES.get(&word.to_lowercase())?
}

/// Like `month`, but also from the start of a name, if no other month starts so.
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

/// Whether `word` is the whole name of a month or a weekday.
pub fn is_name(word: &str) -> bool {
    NAMES.contains_key(&word.to_lowercase())
}

/// The length in bytes of the name that a text starts with. Some names have a hyphen or a digit.
pub fn length_of_name(text: &str) -> usize {
    let letters = text
        .find(|letter: char| !letter.is_alphabetic())
        .unwrap_or(text.len());
    text.char_indices()
        .take(16)
        .map(|(at, letter)| at + letter.len_utf8())
        .filter(|end| *end > letters && is_name(&text[..*end]))
        .last()
        .unwrap_or(letters)
}
