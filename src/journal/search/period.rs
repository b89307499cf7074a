//! Finds the days that a question names, as in "in June", "on 3 May 2024" or "2024年6月".

use std::ops::Range;

use chrono::{Datelike, Month, NaiveDate};

/// After one of these, a month or a year alone is a time, and not a name or a number.
const LEADS: [&str; 12] = [
    "in", "during", "of", "last", "this", "early", "late", "mid", "around", "from", "since", "for",
];

/// A year, a month or a day, or several of them. A part that is `None` matches any date.
#[derive(Debug, Default, PartialEq)]
pub struct NamedPeriod {
    year: Option<i32>,
    month: Option<u32>,
    day: Option<u32>,
}

impl NamedPeriod {
    pub fn contains(&self, date: NaiveDate) -> bool {
        self.year.is_none_or(|year| year == date.year())
            && self.month.is_none_or(|month| month == date.month())
            && self.day.is_none_or(|day| day == date.day())
    }
}

/// Finds the periods in a question, each with the range of the words that name it.
pub fn find(words: &[String]) -> Vec<(NamedPeriod, Range<usize>)> {
    let mut found = Vec::new();
    let mut start = 0;
    while start < words.len() {
        let is_led = start > 0 && LEADS.contains(&words[start - 1].as_str());
        if let Some((period, length)) = at(&words[start..], is_led) {
            found.push((period, start..start + length));
            start += length;
        } else {
            start += 1;
        }
    }
    found
}

/// The longest period that the words start with, and how many words name it. `is_led` says that one
/// of `LEADS` comes before them.
fn at(words: &[String], is_led: bool) -> Option<(NamedPeriod, usize)> {
    // Y is a year, M a month's name, m its number and D a day. Any other word stands for itself.
    const FORMS: [&str; 14] = [
        "Y 年 m 月 D 日",
        "Y 年 m 月",
        "m 月 D 日",
        "D of M Y",
        "Y m D",
        "D M Y",
        "M D Y",
        "D of M",
        "M of Y",
        "M Y",
        "D M",
        "M D",
        "Y 年",
        "m 月",
    ];
    let lone: &[&str] = if is_led { &["M", "Y"] } else { &[] };
    FORMS.iter().chain(lone).find_map(|form| {
        let mut period = NamedPeriod::default();
        let length = form.split(' ').count();
        for (part, word) in form.split(' ').zip(words.get(..length)?) {
            let digits = ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|end| word.strip_suffix(end))
                .unwrap_or(word);
            let number =
                |range: Range<u32>| digits.parse().ok().filter(|number| range.contains(number));
            match part {
                "Y" => period.year = Some(number(1900..2200)?.cast_signed()),
                "M" => period.month = Some(word.parse::<Month>().ok()?.number_from_month()),
                "m" => period.month = Some(number(1..13)?),
                "D" => period.day = Some(number(1..32)?),
                literal if literal == word => {}
                _ => return None,
            }
        }
        Some((period, length))
    })
}
