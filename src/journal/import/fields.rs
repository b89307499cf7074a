//! The fields of an imported record, as different programs write them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta};
use serde_json::Value;

use crate::clock::{Timestamp, Zone};
use crate::domain::Object;
use crate::error::{Error, Result};
use crate::journal::start_of_day;

/// As seconds this would be the year 5138, so a larger number counts milli-, micro- or nanoseconds.
const LARGEST_SECONDS: f64 = 1e11;

pub fn missing(key: &str) -> Error {
    Error::invalid_input(format!("`{key}` is missing"))
}

/// Text that is not blank, or a number as text.
pub fn text(record: &Object, key: &str) -> Option<String> {
    match record.get(key)? {
        Value::String(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// RFC 3339 or what a database makes of it, a Unix time, or a local time without an offset.
pub fn time(record: &Object, key: &str, zone: Zone) -> Result<Option<Timestamp>> {
    let Some(written) = text(record, key) else {
        return Ok(None);
    };
    let time = parse_time(written.trim(), zone).filter(|time| (1970..=9000).contains(&time.year()));
    time.map(Some).ok_or_else(|| {
        Error::invalid_input(format!("`{key}` is `{written}`, which is not a time"))
            .hint("write it like 2026-03-25T18:30:00+01:00, or as seconds since 1970")
    })
}

fn parse_time(text: &str, zone: Zone) -> Option<Timestamp> {
    if let Ok(number) = text.parse::<f64>() {
        // Eight digits are more likely a date than a moment in 1970.
        let number = Some(number).filter(|number| *number >= 1e8)?;
        let seconds = [1.0, 1e3, 1e6, 1e9]
            .into_iter()
            .map(|unit| number / unit)
            .find(|seconds| *seconds < LARGEST_SECONDS)?;
        return DateTime::from_timestamp_millis((seconds * 1e3).round() as i64);
    }
    if let Ok(time) = text.parse::<Timestamp>() {
        return Some(time);
    }
    if let Ok(day) = text.parse::<NaiveDate>() {
        return Some(start_of_day(day, zone));
    }
    let text = text.replacen(' ', "T", 1);
    // PostgreSQL ends a time in `+01`, Ruby in ` +0100`, and Go in ` +0100 CET`.
    let parsed = ["%Y-%m-%dT%H:%M:%S%.f %#z", "%Y-%m-%dT%H:%M %#z"]
        .iter()
        .find_map(|format| DateTime::parse_and_remainder(&text, format).ok());
    if let Some((time, _)) =
        parsed.filter(|(_, rest)| rest.is_empty() || rest.starts_with([' ', '[']))
    {
        return Some(time.to_utc());
    }
    let local = text
        .parse()
        .or_else(|_| NaiveDateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M"))
        .ok()?;
    let resolve = |local: NaiveDateTime| local.and_local_timezone(zone).earliest();
    // A time that the clocks skipped is read as they showed it an hour later.
    resolve(local)
        .or_else(|| resolve(local.checked_add_signed(TimeDelta::hours(1))?))
        .map(|time| time.to_utc())
}
