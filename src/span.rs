//! A length of time, as definitions, flags and limits give it.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const SECOND: u64 = 1000;
const DAY: u64 = 86_400 * SECOND;
/// Long enough for any purpose, and short enough that adding it to a time cannot overflow.
const LONGEST: u64 = 365_000 * DAY;

/// A length of time as people write it: `30s`, `1h30m`, `90 days`. A bare number is seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    milliseconds: u64,
}

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self {
            milliseconds: seconds * SECOND,
        }
    }

    pub const fn duration(self) -> Duration {
        Duration::from_millis(self.milliseconds)
    }

    pub const fn delta(self) -> TimeDelta {
        TimeDelta::milliseconds(self.milliseconds.cast_signed())
    }
}

fn milliseconds_in(unit: &str) -> Option<u64> {
    Some(match unit {
        "ms" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3600 * SECOND,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        "y" | "year" | "years" => 365 * DAY,
        _ => return None,
    })
}

fn total_milliseconds(text: &str) -> Option<f64> {
    let is_numeric = |letter: char| letter.is_ascii_digit() || letter == '.';
    if text.chars().all(is_numeric) {
        return Some(text.parse::<f64>().ok()? * SECOND as f64);
    }
    let mut rest = text;
    let mut total = 0.0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|letter| !is_numeric(letter))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total += number.parse::<f64>().ok()? * milliseconds_in(unit.trim())? as f64;
        rest = after;
    }
    Some(total)
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match total_milliseconds(&text.trim().to_lowercase()) {
            Some(total) if total <= LONGEST as f64 => Ok(Self {
                milliseconds: total.round() as u64,
            }),
            _ => Err(Error::usage(format!("`{text}` is not a length of time"))
                .hint("write it like 30s, 5m, 1h30m or 90d")),
        }
    }
}

impl Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [
            (DAY, "d"),
            (3600 * SECOND, "h"),
            (60 * SECOND, "m"),
            (SECOND, "s"),
        ];
        match units
            .into_iter()
            .find(|(size, _)| self.milliseconds.is_multiple_of(*size))
        {
            _ if self.milliseconds == 0 => f.write_str("0s"),
            Some((size, unit)) => write!(f, "{}{unit}", self.milliseconds / size),
            None => write!(f, "{}ms", self.milliseconds),
        }
    }
}

impl TryFrom<String> for Span {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_write() {
        for (text, expected) in [
            ("30", "30s"),
            ("1h30m", "90m"),
            ("1.5 s", "1500ms"),
            ("2 Weeks", "14d"),
            ("0", "0s"),
        ] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), expected);
        }
        for text in ["", "s", "-1s", "5 parsecs", "1h30", "99999999y"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
