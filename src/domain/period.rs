//! The stretch of days that one run of a tool is about.

use chrono::{Datelike, NaiveDate, Weekday};

use super::words;

words! {
    pub enum RunPeriod {
        /// A week starts on Monday.
        Week = "week",
        Month = "month",
    }
}

impl RunPeriod {
    pub fn last_day(self, day: NaiveDate) -> NaiveDate {
        match self {
            Self::Week => day.week(Weekday::Mon).checked_last_day(),
            Self::Month => day.with_day(day.num_days_in_month().into()),
        }
        .unwrap_or(day)
    }
}
