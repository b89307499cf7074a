//! A time of day as people write it: `16:30`, `4am` or `noon`.

use chrono::NaiveTime;

use crate::error::{Error, Result};
use crate::text::parse_digits;

/// The daily expression for a time as people write it: `4:30 PM` gives `30 16 * * *`.
pub fn cron_for_time_of_day(text: &str) -> Result<String> {
    let (hour, minute) = read(text).ok_or_else(|| {
        let hint = if text.contains(['*', '@']) {
            "a cron expression goes under `cron`"
        } else {
            "write it like 4:00, 16:30, 4am or 4:30 PM"
        };
        Error::usage(format!("`{text}` is not a time of day")).hint(hint)
    })?;
    Ok(format!("{minute} {hour} * * *"))
}

pub fn time_of_day(text: &str) -> Option<NaiveTime> {
    let (hour, minute) = read(text)?;
    NaiveTime::from_hms_opt(hour, minute, 0)
}

/// The hour from 0 to 23, and the minute.
fn read(text: &str) -> Option<(u32, u32)> {
    let plain = text
        .trim()
        .to_lowercase()
        .replace("a.m.", "am")
        .replace("p.m.", "pm");
    let (clock, half) = match (plain.strip_suffix("am"), plain.strip_suffix("pm")) {
        _ if plain == "midnight" => return Some((0, 0)),
        _ if plain == "noon" => return Some((12, 0)),
        (Some(clock), _) => (clock, Some(0)),
        (_, Some(clock)) => (clock, Some(12)),
        _ => (plain.as_str(), None),
    };
    let (hour, minute) = match clock.trim_end().split(':').collect::<Vec<_>>()[..] {
        [hour] if half.is_some() => (parse_digits(hour)?, 0),
        [hour, minute] | [hour, minute, "00"] if minute.len() == 2 => {
            (parse_digits(hour)?, parse_digits(minute)?)
        }
        _ => return None,
    };
    let hour = match half {
        Some(half) if (1..=12).contains(&hour) => hour % 12 + half,
        Some(_) => return None,
        None => hour,
    };
    (hour < 24 && minute < 60).then_some((hour, minute))
}
