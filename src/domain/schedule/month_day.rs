//! Days that are named by their place in the month: `L`, `LW`, `fri#2` and `5L`.

use chrono::{Datelike, NaiveDate, Weekday};

use super::field::WEEKDAY;
use crate::error::{Error, Result};
use crate::text::parse_digits;

/// Weekdays count from Monday as 1 to Sunday as 7.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum MonthDay {
    Last,
    /// The last day that is neither a Saturday nor a Sunday.
    LastWeekday,
    Nth {
        weekday: u32,
        nth: u32,
    },
    LastOf {
        weekday: u32,
    },
}

impl MonthDay {
    /// Reads one item of the field for the day of the month. `None` for an ordinary item.
    pub fn among_days(item: &str) -> Result<Option<Self>> {
        Ok(match item.to_ascii_uppercase().as_str() {
            "L" => Some(Self::Last),
            "LW" => Some(Self::LastWeekday),
            _ => None,
        })
    }

    /// Reads one item of the field for the day of the week. `None` for an ordinary item.
    pub fn among_weekdays(item: &str) -> Result<Option<Self>> {
        let read = |text: &str| -> Result<u32> {
            let weekday = WEEKDAY.value(text)?;
            Ok(if weekday == 0 { 7 } else { weekday })
        };
        if let Some((weekday, nth)) = item.split_once('#') {
            let Some(nth @ 1..=5) = parse_digits(nth) else {
                let message = format!("the number after # in `{item}` is not from 1 to 5");
                return Err(Error::usage(message).hint("the last Friday is `5L` or `friL`"));
            };
            let weekday = read(weekday)?;
            return Ok(Some(Self::Nth { weekday, nth }));
        }
        match item.strip_suffix(['L', 'l']) {
            None | Some("") => Ok(None),
            Some(weekday) => Ok(Some(Self::LastOf {
                weekday: read(weekday)?,
            })),
        }
    }

    pub fn is_on(self, date: NaiveDate) -> bool {
        let days_left = u32::from(date.num_days_in_month()) - date.day();
        let its_weekday = date.weekday().number_from_monday();
        match self {
            Self::Last => days_left == 0,
            Self::LastWeekday => match date.weekday() {
                Weekday::Sat | Weekday::Sun => false,
                Weekday::Fri => days_left <= 2,
                _ => days_left == 0,
            },
            Self::Nth { weekday, nth } => its_weekday == weekday && date.day().div_ceil(7) == nth,
            Self::LastOf { weekday } => its_weekday == weekday && days_left < 7,
        }
    }

    pub fn in_words(self) -> String {
        const PLACES: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
        let name = |weekday: u32| WEEKDAY.names[weekday as usize];
        match self {
            Self::Last => "the last day of the month".into(),
            Self::LastWeekday => "the last weekday of the month".into(),
            Self::Nth { weekday, nth } => {
                let place = PLACES[nth as usize - 1];
                format!("the {place} {} of the month", name(weekday))
            }
            Self::LastOf { weekday } => format!("the last {} of the month", name(weekday)),
        }
    }
}
