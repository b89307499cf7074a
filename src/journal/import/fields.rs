//! Reads the fields of an imported record, in the forms in which different programs write them.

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

/// Reads a field that is text and not blank, or a number, as text.
pub fn text(record: &Object, key: &str) -> Option<String> {
    match record.get(key)? {
        Value::String(text) if !text.trim().is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Reads a time: RFC 3339 or a database's variant of it, a Unix time, or a local time without an
/// offset.
pub fn time(record: &Object, key: &str, zone: Zone) -> Result<Option<Timestamp>> {
    let Some(written) = text(record, key) else {
        return Ok(None);
    };
    match parse_time(written.trim(), zone) {
        Some(time) if (1970..=9000).contains(&time.year()) => Ok(Some(time)),
        _ => Err(
            Error::invalid_input(format!("`{key}` is `{written}`, which is not a time"))
                .hint("write it like 2026-03-25T18:30:00+01:00, or as seconds since 1970"),
        ),
    }
}

fn parse_time(text: &str, zone: Zone) -> Option<Timestamp> {
    if let Ok(number) = text.parse::<f64>() {
        // Eight digits are more likely a date than a moment in 1970.
        if number < 1e8 {
            return None;
        }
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
    if let Some((time, rest)) = parsed
        && (rest.is_empty() || rest.starts_with([' ', '[']))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stored(written: &str, zone: Zone) -> String {
        let record = json!({"at": written});
        let read = time(record.as_object().unwrap(), "at", zone).unwrap();
        crate::clock::format_timestamp(read.unwrap())
    }

    #[test]
    fn times_are_read_as_databases_print_them() {
        for written in [
            "2026-03-24 18:30:00+00",
            "2026-03-24 19:30:00.000000+01",
            "2026-03-24 18:30:00 UTC",
            "2026-03-24 13:30:00 -0500",
            "2026-03-24 19:30:00 +0100 CET",
            "2026-03-24 18:30:00.0000000 +00:00",
            "1774377000000000",
        ] {
            assert_eq!(
                stored(written, Zone::UTC),
                "2026-03-24T18:30:00.000Z",
                "{written}"
            );
        }
    }

    #[test]
    fn only_a_time_without_an_offset_is_local() {
        let zone = Zone::named("America/Los_Angeles").unwrap();
        for written in [
            "2026-03-25T06:30:00Z",
            "2026-03-24 23:30",
            "1774420200",
            "1774420200000",
            "2026-03-25T07:30:00+01:00",
        ] {
            assert_eq!(
                stored(written, zone),
                "2026-03-25T06:30:00.000Z",
                "{written}"
            );
        }
    }
}
