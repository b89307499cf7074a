//! Cron expressions, with the meaning that Debian's cron gives them.
//!
//! The `cron` crate speaks another dialect: it has a seconds field, counts Sunday as 1, ANDs the day
//! fields, and given a zone it skips the spring gap and fires twice in the autumn. So it is asked
//! only for wall-clock times, and the day rule and zones are applied here.

mod field;
#[cfg(test)]
mod tests;
mod time_of_day;
mod wording;

use chrono::{Datelike, LocalResult, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};

use self::field::{DAY, Field, HOUR, MINUTE, MONTH, WEEKDAY};
pub use self::time_of_day::cron_for_time_of_day;
use super::suggest;
use crate::clock::{Timestamp, Zone};
use crate::error::{Error, Result};

const FIELDS: &str =
    "the five fields are minute, hour, day of the month, month and day of the week";
const AT_BOOT: &str = "@reboot";
const SHORTHANDS: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

#[derive(Debug, Clone)]
pub struct Schedule {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    /// Monday is 1 and Sunday 7.
    weekdays: Field,
    /// `@reboot`, which names no time.
    pub is_at_boot: bool,
}

impl Schedule {
    pub fn parse(cron: &str) -> Result<Self> {
        Self::read(cron.trim())
            .map_err(|error| error.within(format!("`{}` is not a schedule", cron.trim())))
    }

    fn read(cron: &str) -> Result<Self> {
        if cron.eq_ignore_ascii_case(AT_BOOT) {
            return Ok(Self {
                is_at_boot: true,
                ..Self::read("* * * * *")?
            });
        }
        let fields: Vec<&str> = expand(cron)?.split_whitespace().collect();
        let [minutes, hours, days, months, weekdays] = fields[..] else {
            let hint = match fields.len() {
                6 | 7 => format!("there is no seconds or year field: {FIELDS}"),
                _ => FIELDS.into(),
            };
            let count = if fields.len() == 1 {
                "1 field".into()
            } else {
                format!("{} fields", fields.len())
            };
            return Err(Error::usage(format!("it has {count}, not five")).hint(hint));
        };
        let schedule = Self {
            minutes: Field::parse(minutes, &MINUTE)?,
            hours: Field::parse(hours, &HOUR)?,
            days: Field::parse(days, &DAY)?,
            months: Field::parse(months, &MONTH)?,
            weekdays: Field::parse(weekdays, &WEEKDAY)?.with_one_sunday(),
            is_at_boot: false,
        };
        if !schedule.has_a_date() {
            return Err(
                Error::usage("it never fires, because none of its months has that day")
                    .hint(FIELDS),
            );
        }
        Ok(schedule)
    }

    /// Every date falls on every weekday in some year, so only the length of months can rule it out.
    fn has_a_date(&self) -> bool {
        const LEAP_YEAR: i32 = 2024;
        let first_day = self.days.values().first().copied().unwrap_or(1);
        let has_day = |month| NaiveDate::from_ymd_opt(LEAP_YEAR, month, first_day).is_some();
        !self.needs_both_days() || self.months.values().into_iter().any(has_day)
    }

    fn needs_both_days(&self) -> bool {
        self.days.starts_with_star || self.weekdays.starts_with_star
    }

    /// Whether the day fields and the month allow `date`.
    pub fn fires_on(&self, date: NaiveDate) -> bool {
        let day = self.days.contains(date.day());
        let weekday = self.weekdays.contains(date.weekday().number_from_monday());
        !self.is_at_boot
            && self.months.contains(date.month())
            && if self.needs_both_days() {
                day && weekday
            } else {
                day || weekday
            }
    }

    /// The slots later than `start`, in order. They end with the year 2100, as the crate's calendar does.
    pub fn after(&self, start: Timestamp, zone: Zone) -> impl Iterator<Item = Timestamp> + '_ {
        let fields = [self.minutes, self.hours, self.months].map(Field::as_list);
        let times = format!("0 {} {} * {} *", fields[0], fields[1], fields[2])
            .parse::<cron::Schedule>()
            .ok();
        let (times, mut previous) = (times.filter(|_| !self.is_at_boot), start);
        std::iter::from_fn(move || {
            previous = self.next_slot(times.as_ref()?, previous, zone)?;
            Some(previous)
        })
    }

    fn next_slot(&self, times: &cron::Schedule, start: Timestamp, zone: Zone) -> Option<Timestamp> {
        let is_fixed_time = !self.minutes.starts_with_star && !self.hours.starts_with_star;
        let mut wall = start.with_timezone(&zone).naive_local();
        // In the first pass of a repeated hour, wall times that have gone by are still to come again.
        if let LocalResult::Ambiguous(_, again) = zone.from_local_datetime(&wall) {
            wall -= again.to_utc() - start;
        }
        let mut second_pass: Option<Timestamp> = None;
        loop {
            wall = self.next_wall_time(times, wall)?;
            let first_pass = match zone.from_local_datetime(&wall) {
                LocalResult::Single(time) => time,
                LocalResult::Ambiguous(time, again) => {
                    if !is_fixed_time && again > start {
                        second_pass.get_or_insert(again.to_utc());
                    }
                    time
                }
                LocalResult::None if is_fixed_time => zone.end_of_gap(wall)?,
                LocalResult::None => continue,
            };
            if first_pass > start {
                return second_pass.into_iter().chain([first_pass.to_utc()]).min();
            }
        }
    }

    fn next_wall_time(
        &self,
        times: &cron::Schedule,
        mut after: NaiveDateTime,
    ) -> Option<NaiveDateTime> {
        loop {
            let wall = times.after(&after.and_utc()).next()?.naive_utc();
            if self.fires_on(wall.date()) {
                return Some(wall);
            }
            after = NaiveDateTime::from(wall.date().succ_opt()?) - TimeDelta::seconds(1);
        }
    }
}

fn expand(cron: &str) -> Result<&str> {
    if !cron.starts_with('@') {
        return Ok(cron);
    }
    let known = SHORTHANDS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(cron));
    known.map(|(_, fields)| *fields).ok_or_else(|| {
        let names = Vec::from_iter(SHORTHANDS.iter().map(|(name, _)| *name).chain([AT_BOOT]));
        Error::usage(format!("it is not one of {}", names.join(", ")))
            .maybe_hint(suggest::did_you_mean(cron, names))
    })
}
