use chrono::{NaiveDate, NaiveDateTime, NaiveTime};

use crate::clock::{self, Timestamp, Zone};
use crate::error::{Error, Result};

/// A time as a test gives it.
#[derive(Debug, Clone, Copy)]
pub enum TestTime {
    Exact(Timestamp),
    /// On the wall, in a zone that is known only later.
    Local(NaiveDateTime),
}

impl TestTime {
    pub fn parse(text: &str) -> Result<Self> {
        let spaced = text.trim().replacen('T', " ", 1);
        let local = |form: &&str| NaiveDateTime::parse_from_str(&spaced, form).ok();
        let day = || {
            spaced
                .parse::<NaiveDate>()
                .ok()
                .map(|day| day.and_time(NaiveTime::MIN))
        };
        let local = ["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"]
            .iter()
            .find_map(local)
            .or_else(day);
        local
            .map(Self::Local)
            .or_else(|| clock::parse_timestamp(text).ok().map(Self::Exact))
            .ok_or_else(|| {
                Error::broken(format!("`{text}` is not a time"))
                    .hint("write it like 2026-03-25 04:00, or 2026-03-25T04:00:00+01:00")
            })
    }

    pub fn in_zone(self, zone: Zone) -> Timestamp {
        match self {
            Self::Exact(time) => time,
            Self::Local(local) => clock::from_wall_time(local, zone),
        }
    }
}
