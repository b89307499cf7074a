//! Dates as people type them.

use chrono::{Datelike, NaiveDate, TimeDelta};

use crate::error::{Error, Result};

const FORMS: &str = "write it like 2026-03-25, 2026/3/25, today, yesterday, tomorrow, -3d or \"3 days ago\"";

/// Reads an absolute date, or one relative to `today`.
pub fn parse(text: &str, today: NaiveDate) -> Result<NaiveDate> {
    let plain = text.trim().to_lowercase();
    let refuse = |why: &str| Error::invalid_input(format!("`{text}` {why}")).hint(FORMS);
    if plain.is_empty() {
        return Err(Error::invalid_input("the date is empty").hint(FORMS));
    }
    if let Some(days) = days_from_today(&plain) {
        return TimeDelta::try_days(days)
            .and_then(|offset| today.checked_add_signed(offset))
            .filter(|date| (1..=9999).contains(&date.year()))
            .ok_or_else(|| refuse("is too far from today"));
    }
    let parts: Vec<&str> = plain.split(['-', '/', '.']).collect();
    let numbers: Option<Vec<u32>> = parts
        .iter()
        .map(|part| part.parse().ok().filter(|_| part.bytes().all(|b| b.is_ascii_digit())))
        .collect();
    match numbers.as_deref() {
        Some(&[year, month, day]) if parts[0].len() == 4 => {
            NaiveDate::from_ymd_opt(year.cast_signed(), month, day)
                .ok_or_else(|| refuse("is not a day in the calendar"))
        }
        Some(&[_, _, _]) => Err(refuse("is ambiguous: put the four-digit year first")),
        _ => Err(refuse("is not a date")),
    }
}

fn days_from_today(text: &str) -> Option<i64> {
    let scaled = |count: &str, unit: &str| {
        let days = match unit {
            "d" | "day" | "days" => 1,
            "w" | "week" | "weeks" => 7,
            _ => return None,
        };
        count.parse::<i64>().ok()?.checked_mul(days)
    };
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["today"] => Some(0),
        ["yesterday"] => Some(-1),
        ["tomorrow"] => Some(1),
        [count, unit, "ago"] => scaled(count, unit)?.checked_neg(),
        [offset] if offset.starts_with(['-', '+']) => {
            let (count, unit) = offset.split_at(offset.find(char::is_alphabetic)?);
            scaled(count, unit)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 3, 1).unwrap();

    #[test]
    fn reads_absolute_and_relative_dates() {
        for (text, expected) in [
            ("2026/3/25", "2026-03-25"),
            (" Yesterday ", "2026-02-28"),
            ("-3d", "2026-02-26"),
            ("+1w", "2026-03-08"),
            ("3 days ago", "2026-02-26"),
        ] {
            assert_eq!(parse(text, TODAY).unwrap().to_string(), expected);
        }
    }

    #[test]
    fn says_why_a_date_is_refused() {
        for (text, why) in [
            ("03/04/2026", "ambiguous"),
            ("2026-02-31", "calendar"),
            ("", "empty"),
            ("-99999999d", "too far"),
        ] {
            assert!(parse(text, TODAY).unwrap_err().message.contains(why), "{text}");
        }
    }
}
