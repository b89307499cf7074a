//! A time zone for chrono, with the rules that jiff reads.

use std::fmt::{self, Display};

use chrono::{
    DateTime, FixedOffset, MappedLocalTime, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeZone,
    Utc,
};
use jiff::tz::AmbiguousOffset;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Timestamp, rules};

/// A time zone, held only by its name. The rules are looked up at each use, since they can change while a process
/// lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Zone(&'static str);

/// A zone's offset at one moment. It displays as the abbreviation, such as `CEST`.
#[derive(Debug, Clone, Copy)]
pub struct ZoneOffset {
    zone: Zone,
    fixed: FixedOffset,
    at: jiff::Timestamp,
}

impl Zone {
    pub const UTC: Self = Self("UTC");

    /// The zone with this IANA name, in upper or lower case.
    pub fn named(name: &str) -> Option<Self> {
        rules::find(name).map(Self)
    }

    /// The zone for the path of a zone file, or for a POSIX description. Definitions and settings take only IANA names,
    /// since the sign of `UTC+2` means the opposite of what people expect.
    pub fn described(text: &str) -> Option<Self> {
        rules::describe(text).map(Self)
    }

    /// The inverse of `name`: reads back a zone that was stored.
    pub fn from_name(text: &str) -> Option<Self> {
        super::parse_zone(text)
            .ok()
            .or_else(|| Self::described(text))
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    /// The moment at which the clocks jumped over `skipped`.
    pub fn end_of_gap(self, skipped: NaiveDateTime) -> Option<DateTime<Self>> {
        let rules = rules::of(self.0);
        let before = rules
            .to_ambiguous_timestamp(wall_time(&skipped))
            .earlier()
            .ok()?;
        let jump = rules.following(before).next()?.timestamp();
        self.timestamp_opt(jump.as_second(), 0).single()
    }

    /// Whether the system's rules are known to give a wrong time within a year of `now`.
    pub fn is_outdated(self, now: Timestamp) -> bool {
        rules::are_outdated(self.0, moment(&now.naive_utc()))
    }

    fn offset(self, offset: jiff::tz::Offset, at: jiff::Timestamp) -> ZoneOffset {
        ZoneOffset {
            zone: self,
            fixed: FixedOffset::east_opt(offset.seconds()).unwrap_or(Utc.fix()),
            at,
        }
    }
}

/// jiff's calendar is shorter than chrono's, so a time beyond it has the offset of its end.
fn moment(utc: &NaiveDateTime) -> jiff::Timestamp {
    let second = utc.and_utc().timestamp();
    let end = if second < 0 {
        jiff::Timestamp::MIN
    } else {
        jiff::Timestamp::MAX
    };
    jiff::Timestamp::from_second(second).unwrap_or(end)
}

fn wall_time(local: &NaiveDateTime) -> jiff::civil::DateTime {
    jiff::tz::Offset::UTC.to_datetime(moment(local))
}

impl TimeZone for Zone {
    type Offset = ZoneOffset;

    fn from_offset(offset: &ZoneOffset) -> Self {
        offset.zone
    }

    fn offset_from_local_datetime(&self, local: &NaiveDateTime) -> MappedLocalTime<ZoneOffset> {
        let wall = wall_time(local);
        let with = |offset: jiff::tz::Offset| {
            self.offset(offset, offset.to_timestamp(wall).unwrap_or(moment(local)))
        };
        match rules::of(self.0).to_ambiguous_timestamp(wall).offset() {
            AmbiguousOffset::Unambiguous { offset } => MappedLocalTime::Single(with(offset)),
            AmbiguousOffset::Fold { before, after } => {
                MappedLocalTime::Ambiguous(with(before), with(after))
            }
            AmbiguousOffset::Gap { .. } => MappedLocalTime::None,
        }
    }

    fn offset_from_utc_datetime(&self, utc: &NaiveDateTime) -> ZoneOffset {
        let at = moment(utc);
        self.offset(rules::of(self.0).to_offset(at), at)
    }

    fn offset_from_local_date(&self, local: &NaiveDate) -> MappedLocalTime<ZoneOffset> {
        self.offset_from_local_datetime(&local.and_time(NaiveTime::MIN))
    }

    fn offset_from_utc_date(&self, utc: &NaiveDate) -> ZoneOffset {
        self.offset_from_utc_datetime(&utc.and_time(NaiveTime::MIN))
    }
}

impl Offset for ZoneOffset {
    fn fix(&self) -> FixedOffset {
        self.fixed
    }
}

impl Display for ZoneOffset {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(
            rules::of(self.zone.0)
                .to_offset_info(self.at)
                .abbreviation(),
        )
    }
}

impl Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}

impl<'de> Deserialize<'de> for Zone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::from_name(&text)
            .ok_or_else(|| de::Error::custom(format!("`{}` is not a time zone", text.trim())))
    }
}
