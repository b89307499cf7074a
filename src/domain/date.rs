//! Dates as people type them.

use chrono::{Datelike, Month, NaiveDate, TimeDelta};

use crate::error::{Error, Result};
use crate::text;

const FORMS: &str = "write it like 2026-03-25, 2026/3/25, \"25 Mar 2026\", today, yesterday, tomorrow, -3d or \"3 days ago\"";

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
    if let Some((year, month, day)) = with_named_month(&plain) {
        return NaiveDate::from_ymd_opt(year, month, day)
            .ok_or_else(|| refuse("is not a day in the calendar"));
    }
    let parts: Vec<&str> = plain.split(['-', '/', '.']).collect();
    let numbers: Option<Vec<u32>> = parts.iter().copied().map(text::parse_digits).collect();
    match numbers.as_deref() {
        Some(&[year, month, day]) if parts[0].len() == 4 => {
            NaiveDate::from_ymd_opt(year.cast_signed(), month, day)
                .ok_or_else(|| refuse("is not a day in the calendar"))
        }
        Some(&[_, _, _]) => Err(refuse("is ambiguous: put the four-digit year first")),
        _ => Err(refuse("is not a date")),
    }
}

/// Whether the date that `text` names depends on the day.
pub fn is_relative(text: &str) -> bool {
    days_from_today(&text.trim().to_lowercase()).is_some()
}

/// Reads the year, month and day of `4 mar 2026`, `march 4th, 2026` or `2026-mar-04`: a month's name and a four-digit
/// year leave no doubt.
fn with_named_month(text: &str) -> Option<(i32, u32, u32)> {
    let is_gap = |letter: char| letter.is_whitespace() || [',', '-', '/', '.'].contains(&letter);
    let words: Vec<&str> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    let (day, month, year) = match words[..] {
        [month, day, year] if month.starts_with(char::is_alphabetic) => (day, month, year),
        [year, month, day] if year.len() == 4 && year.parse::<u32>().is_ok() => (day, month, year),
        [day, month, year] => (day, month, year),
        _ => return None,
    };
    let month: Month = if month == "sept" {
        Month::September
    } else {
        month.parse().ok()?
    };
    let day = ["st", "nd", "rd", "th"]
        .iter()
        .find_map(|ending| day.strip_suffix(ending))
        .unwrap_or(day);
    let year = year
        .parse()
        .ok()
        .filter(|year| (1000..=9999).contains(year))?;
    Some((year, month.number_from_month(), day.parse().ok()?))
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
            ("4 Mar 2026", "2026-03-04"),
            ("March 4th, 2026", "2026-03-04"),
            ("21st Sept. 2026", "2026-09-21"),
            ("2026-Mar-04", "2026-03-04"),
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
            ("30 Feb 2026", "calendar"),
            ("4 Mar 26", "not a date"),
            ("4 Marx 2026", "not a date"),
            ("", "empty"),
            ("-99999999d", "too far"),
        ] {
            assert!(
                parse(text, TODAY).unwrap_err().message.contains(why),
                "{text}"
            );
        }
    }

    #[test]
    fn reads_dates_as_people_type_them() {
        let today = NaiveDate::from_ymd_opt(2026, 3, 25).unwrap();
        for (typed, day) in [
            ("2026/3/5", "2026-03-05"),
            ("today", "2026-03-25"),
            ("-3d", "2026-03-22"),
            ("3 days ago", "2026-03-22"),
        ] {
            assert_eq!(parse(typed, today).unwrap().to_string(), day);
        }
    }
}
