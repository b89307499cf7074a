//! The `now` of a test.

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use crate::clock::{self, Timestamp, Zone};
use crate::error::{Error, Result};

/// A time as a test gives it.
#[derive(Debug, Clone, Copy)]
pub enum TestTime {
    Exact(Timestamp),
    /// A wall-clock time, in a zone that is known only later.
    Local(NaiveDateTime),
}

impl TestTime {
    pub fn parse(text: &str) -> Result<Self> {
        let spaced = text.trim().replacen('T', " ", 1);
        for form in ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"] {
            if let Ok(local) = NaiveDateTime::parse_from_str(&spaced, form) {
                return Ok(Self::Local(local));
            }
        }
        if let Ok(day) = spaced.parse::<NaiveDate>() {
            return Ok(Self::Local(day.and_time(NaiveTime::MIN)));
        }
        if let Ok(time) = clock::parse_timestamp(text) {
            return Ok(Self::Exact(time));
        }
        Err(Error::broken(format!("`{text}` is not a time"))
            .hint("write it like 2026-03-25 04:00, or 2026-03-25T04:00:00+01:00"))
    }

    pub fn in_zone(self, zone: Zone) -> Timestamp {
        match self {
            Self::Exact(time) => time,
            Self::Local(local) => clock::from_wall_time(local, zone),
        }
    }
}
