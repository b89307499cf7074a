//! The fields of a daily note's name, such as a month or a week: reading a day from them, and
//! writing them in the vault's language.

use chrono::{Datelike, Days, NaiveDate};

use crate::journal::month_names::{self, LANGUAGES};
use DateField::{Month, Number, OfWeek, Ordinal, ShortMonth, ShortWeekday, Weekday};

#[derive(Debug, Clone, Copy, Hash, PartialEq)]
pub enum DateField {
    /// A number that is the same in every language, as `strftime` writes it.
    Number(&'static str),
    /// A number that depends on the day on which weeks start. This is how `strftime` writes it for Monday.
    OfWeek(&'static str),
    Month,
    ShortMonth,
    Weekday,
    /// A weekday's short name, which has this many letters in English.
    ShortWeekday(usize),
    /// `25th`.
    Ordinal,
}

/// How one of the vault's notes writes a field.
pub struct Sample {
    pub day: NaiveDate,
    pub field: DateField,
    pub word: String,
}

/// The day that a name's fields give, from each field's word.
pub fn day_of(words: &[(DateField, String)]) -> Option<NaiveDate> {
    let mut year = None;
    let mut month = None;
    let mut day = None;
    let mut year_of_week = None;
    let of_century = |year: i32| year + if year > 68 { 1900 } else { 2000 };
    for (field, word) in words {
        match field {
            Number("%Y") => year = word.parse().ok(),
            Number("%y") => year = word.parse().ok().map(of_century),
            Number("%G") | OfWeek("%G") => year_of_week = word.parse().ok(),
            Number("%g") | OfWeek("%g") => year_of_week = word.parse().ok().map(of_century),
            Number("%m" | "%-m") => month = word.parse().ok(),
            Month | ShortMonth => month = month.or_else(|| month_names::shortened_month(word)),
            Number("%d" | "%-d") | Ordinal => {
                day = word
                    .trim_end_matches(|letter: char| !letter.is_ascii_digit())
                    .parse()
                    .ok()
            }
            _ => {}
        }
    }
    if let (Some(year), Some(month), Some(day)) = (year, month, day) {
        return NaiveDate::from_ymd_opt(year, month, day);
    }
    // A name that has a week, or a day's number in the year, counts if only one day has that name.
    let first = NaiveDate::from_ymd_opt(year.or(year_of_week)? - 1, 12, 25)?;
    let is_named = |day: &NaiveDate| {
        words
            .iter()
            .all(|(field, word)| in_english(*field, *day) == *word)
    };
    let mut days = first.iter_days().take(380).filter(is_named);
    let only = days.next()?;
    days.next().is_none().then_some(only)
}

fn in_english(field: DateField, day: NaiveDate) -> String {
    // A week that starts on Sunday belongs to the year in which it ends.
    let since_sunday = day.weekday().num_days_from_sunday();
    let saturday = day + Days::new(6 - u64::from(since_sunday));
    let week = saturday.ordinal0() / 7 + 1;
    match field {
        Number(letters) => day.format(letters).to_string(),
        OfWeek("%G") => saturday.format("%Y").to_string(),
        OfWeek("%g") => saturday.format("%y").to_string(),
        OfWeek("%V") => format!("{week:02}"),
        OfWeek("%-V") => week.to_string(),
        OfWeek(_) => since_sunday.to_string(),
        Month => day.format("%B").to_string(),
        ShortMonth => day.format("%b").to_string(),
        Weekday => day.format("%A").to_string(),
        ShortWeekday(letters) => day.format("%a").to_string()[..letters].to_owned(),
        Ordinal => match day.day() {
            day @ (1 | 21 | 31) => format!("{day}st"),
            day @ (2 | 22) => format!("{day}nd"),
            day @ (3 | 23) => format!("{day}rd"),
            day => format!("{day}th"),
        },
    }
}

/// Writes a field as the vault's notes do. `None` where the samples leave that in doubt.
pub fn as_the_vault_does(field: DateField, day: NaiveDate, samples: &[Sample]) -> Option<String> {
    let english = in_english(field, day);
    let is_english = |sample: &Sample| in_english(sample.field, sample.day) == sample.word;
    let has_english_words = samples
        .iter()
        .filter(|sample| !matches!(sample.field, Number(_) | OfWeek(_)))
        .all(is_english);
    let mut own = samples.iter().filter(|sample| sample.field == field);
    match field {
        Number(_) => Some(english),
        OfWeek(letters) => {
            let from_monday = |letters, day: NaiveDate| match letters {
                "%u" => day.weekday().num_days_from_monday().to_string(),
                _ => day.format(letters).to_string(),
            };
            let fits_monday = samples.iter().all(|sample| match sample.field {
                OfWeek(letters) => from_monday(letters, sample.day) == sample.word,
                _ => true,
            });
            let fits_sunday = samples
                .iter()
                .all(|sample| !matches!(sample.field, OfWeek(_)) || is_english(sample));
            if fits_sunday && (has_english_words || !fits_monday) {
                Some(english)
            } else if fits_monday {
                Some(from_monday(letters, day))
            } else {
                None
            }
        }
        _ if has_english_words => Some(english),
        _ if let Some(same) = own
            .clone()
            .find(|sample| in_english(field, sample.day) == english) =>
        {
            Some(same.word.clone())
        }
        Ordinal => {
            let suffix = |sample: &Sample| {
                sample
                    .word
                    .trim_start_matches(|letter: char| letter.is_ascii_digit())
                    .to_owned()
            };
            let first = suffix(own.next()?);
            // Only a dot is known to follow every number of a language.
            if first == "." && own.all(|sample| suffix(sample) == first) {
                Some(format!("{}.", day.day()))
            } else {
                None
            }
        }
        Month | Weekday => in_their_language(field, day, samples),
        ShortMonth | ShortWeekday(_) => None,
    }
}

/// The whole name of the month or the weekday, if all the languages that fit the samples agree on
/// it.
fn in_their_language(field: DateField, day: NaiveDate, samples: &[Sample]) -> Option<String> {
    let is_lower = samples
        .iter()
        .any(|sample| sample.field == field && sample.word == sample.word.to_lowercase());
    let mut names = Vec::new();
    for language in LANGUAGES.iter() {
        let name = |field, day: NaiveDate| match field {
            Month => Some(language.months[day.month0() as usize].trim()),
            Weekday => Some(language.weekdays[day.weekday().num_days_from_sunday() as usize]),
            _ => None,
        };
        let fits = |sample: &Sample| {
            name(sample.field, sample.day)
                .is_none_or(|name| name.to_lowercase() == sample.word.to_lowercase())
        };
        if samples.iter().all(fits) {
            let (first, rest) =
                name(field, day).map(|name| name.split_at(name.ceil_char_boundary(1)))?;
            let first = if is_lower {
                first.to_lowercase()
            } else {
                first.to_uppercase()
            };
            names.push(first + rest);
        }
    }
    names.dedup();
    if names.len() == 1 { names.pop() } else { None }
}
