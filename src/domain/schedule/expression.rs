//! One cron expression, with the meaning that Debian's cron gives it.
//!
//! The `cron` crate speaks another dialect: it has a seconds field, counts Sunday as 1, ANDs the day
//! fields, and given a zone it skips the spring gap and fires twice in the autumn. So it is asked
//! only for wall-clock times, and the day rule and zones are applied here.

use chrono::{Datelike, LocalResult, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};

use super::field::{CronField, DAY, FieldSpec, HOUR, MINUTE, MONTH, WEEKDAY};
use super::month_day::MonthDay;
use crate::clock::{Timestamp, Zone};
use crate::domain::suggest;
use crate::error::{Error, Result};

const FIELDS: &str =
    "the five fields are minute, hour, day of the month, month and day of the week";
pub const AT_BOOT: &str = "@reboot";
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
pub struct CronExpression {
    pub minutes: CronField,
    pub hours: CronField,
    pub days: CronField,
    pub months: CronField,
    /// Monday is 1 and Sunday 7.
    pub weekdays: CronField,
    /// The items of the two day fields that name a day by its place in the month, such as `L` or `fri#2`.
    pub placed_days: Vec<MonthDay>,
    pub placed_weekdays: Vec<MonthDay>,
}

impl CronExpression {
    pub fn parse(cron: &str) -> Result<Self> {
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
        let minutes = CronField::parse(minutes, &MINUTE)?;
        let hours = CronField::parse(hours, &HOUR)?;
        let (days, placed_days) = day_field(days, &DAY, MonthDay::among_days)?;
        let months = CronField::parse(months, &MONTH)?;
        let (weekdays, placed_weekdays) = day_field(weekdays, &WEEKDAY, MonthDay::among_weekdays)?;
        let schedule = Self {
            minutes,
            hours,
            days,
            months,
            weekdays: weekdays.with_one_sunday(),
            placed_days,
            placed_weekdays,
        };
        if !schedule.has_a_date() {
            return Err(
                Error::usage("it never fires, because none of its months has that day")
                    .hint(FIELDS),
            );
        }
        Ok(schedule)
    }

    pub fn has_month_days(&self) -> bool {
        !self.placed_days.is_empty() || !self.placed_weekdays.is_empty()
    }

    pub fn overlong_step(&self) -> Option<Error> {
        [
            (self.minutes, &MINUTE),
            (self.hours, &HOUR),
            (self.days, &DAY),
            (self.months, &MONTH),
            (self.weekdays, &WEEKDAY),
        ]
        .into_iter()
        .find_map(|(field, spec)| field.overlong_step(spec))
    }

    fn has_a_date(&self) -> bool {
        calendar_cycle().any(|date| self.fires_on(date))
    }

    /// Cron's day rule: a date must match both day fields if either starts with `*`. Otherwise one is enough.
    pub fn needs_both_days(&self) -> bool {
        self.days.starts_with_star || self.weekdays.starts_with_star
    }

    /// Whether the day fields and the month allow `date`.
    pub fn fires_on(&self, date: NaiveDate) -> bool {
        let is_among = |placed: &[MonthDay]| placed.iter().any(|day| day.is_on(date));
        let day = self.days.contains(date.day()) || is_among(&self.placed_days);
        let weekday = self.weekdays.contains(date.weekday().number_from_monday())
            || is_among(&self.placed_weekdays);
        let is_wanted_day = if self.needs_both_days() {
            day && weekday
        } else {
            day || weekday
        };
        is_wanted_day && self.months.contains(date.month())
    }

    /// The slots later than `start`, in order. They end with the year 2100, as the crate's calendar does.
    pub fn after(&self, start: Timestamp, zone: Zone) -> impl Iterator<Item = Timestamp> + '_ {
        let minutes = self.minutes.as_list();
        let hours = self.hours.as_list();
        let months = self.months.as_list();
        let times = format!("0 {minutes} {hours} * {months} *")
            .parse::<cron::Schedule>()
            .ok();
        let mut previous = start;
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

/// The days of 28 years, after which dates fall on the same weekdays again.
pub fn calendar_cycle() -> impl Iterator<Item = NaiveDate> {
    const START: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 1).unwrap();
    START.iter_days().take(28 * 365 + 7)
}

/// One of the two day fields: its plain values, and the items that `read` knows.
fn day_field(
    text: &str,
    spec: &FieldSpec,
    read: fn(&str) -> Result<Option<MonthDay>>,
) -> Result<(CronField, Vec<MonthDay>)> {
    let mut plain = Vec::new();
    let mut placed = Vec::new();
    for item in text.split(',') {
        match read(item).map_err(|error| spec.explain(error))? {
            Some(day) => placed.push(day),
            None => plain.push(item),
        }
    }
    let field = CronField::of_items(&plain, text.starts_with('*'), spec)?;
    Ok((field, placed))
}

/// Replaces a shorthand such as `@daily` with its five fields.
fn expand(cron: &str) -> Result<&str> {
    if !cron.starts_with('@') {
        return Ok(cron);
    }
    for (name, fields) in SHORTHANDS {
        if name.eq_ignore_ascii_case(cron) {
            return Ok(fields);
        }
    }
    let names = Vec::from_iter(SHORTHANDS.iter().map(|(name, _)| *name).chain([AT_BOOT]));
    Err(
        Error::usage(format!("it is not one of {}", names.join(", ")))
            .maybe_hint(suggest::did_you_mean(cron, names)),
    )
}
