//! Finds the local day of many timestamps. Most fall on the same day as the one before, so the last day is cached.

use std::cell::Cell;

use chrono::NaiveDate;

use super::{Timestamp, Zone, start_of_day};

pub struct LocalDays {
    zone: Zone,
    /// The last day that was looked up, with its start and its end in milliseconds since 1970.
    last: Cell<(NaiveDate, i64, i64)>,
}

impl LocalDays {
    pub fn new(zone: Zone) -> Self {
        Self {
            zone,
            last: Cell::default(),
        }
    }

    /// The local day of a time in milliseconds since 1970.
    pub fn of(&self, millis: i64) -> NaiveDate {
        let (day, start, end) = self.last.get();
        if (start..end).contains(&millis) {
            return day;
        }
        let time = Timestamp::from_timestamp_millis(millis).unwrap_or_default();
        let day = time.with_timezone(&self.zone).date_naive();
        let start_of = |day| start_of_day(day, self.zone).timestamp_millis();
        let end = day.succ_opt().map_or(millis, start_of);
        self.last.set((day, start_of(day), end));
        day
    }
}
