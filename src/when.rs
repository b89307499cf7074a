//! Points in time as flags take them: in the past for `--since`, and to come for `--at`.

use chrono::{Datelike, NaiveDate, NaiveTime, SubsecRound, TimeDelta, Weekday};

use crate::clock::{self, Clock, Timestamp, Zone};
use crate::domain::{Span, date, time_of_day};
use crate::error::{Error, Result};

/// The last year that a schedule can reach, and so the last that `--at` takes.
const LAST_YEAR: i32 = 2100;

/// Reads a time in the past: a day (its start), a length of time before now, or an RFC 3339 time.
pub fn parse(flag: &str, text: &str, zone: Zone, clock: Clock) -> Result<Timestamp> {
    if let Some(age) = span_with_unit(text) {
        return Ok(clock.now() - age.delta());
    }
    if let Ok(time) = clock::parse_timestamp(text) {
        return Ok(time);
    }
    match date::parse(text, clock.today(zone)) {
        Ok(day) => Ok(clock::start_of_day(day, zone)),
        Err(error) => Err(error
            .within(flag)
            .hint("write a date such as 2026-03-25 or yesterday, or an age such as 2h or 7d")),
    }
}

/// A bare number is refused. `Span` would read it as seconds, which is seldom what was meant here.
fn span_with_unit(text: &str) -> Option<Span> {
    if !text.contains(char::is_alphabetic) {
        return None;
    }
    text.parse().ok()
}

/// Reads a time to come: a time of day with or without a day before it, `in` and a length of time, or an RFC 3339 time.
/// The time must not have passed.
pub fn parse_coming(text: &str, zone: Zone, now: Timestamp) -> Result<Timestamp> {
    let Some(time) = read_coming(text.trim(), zone, now) else {
        let hint = "write it like 17:00, \"tomorrow 17:00\", \"fri 9am\", \"2026-03-25 17:00\", \"in 2h\" or 2026-03-25T17:00:00+01:00";
        return Err(Error::usage(format!("`{text}` is not a time")).hint(hint));
    };
    // The minute that is under way has not passed.
    if time + TimeDelta::minutes(1) <= now {
        let local = time.with_timezone(&zone).format("%F %R %Z");
        return Err(Error::usage(format!("{local} has passed")).hint("name a time to come"));
    }
    if time.year() > LAST_YEAR {
        return Err(Error::usage(format!(
            "`{text}` is after the year {LAST_YEAR}"
        )));
    }
    Ok(time.trunc_subsecs(0))
}

fn read_coming(text: &str, zone: Zone, now: Timestamp) -> Option<Timestamp> {
    if let Ok(time) = clock::parse_timestamp(text) {
        return Some(time);
    }
    if let Some(length) = text.strip_prefix("in ") {
        return Some(now + span_with_unit(length)?.delta());
    }
    let today = now.with_timezone(&zone).date_naive();
    let on = |day: NaiveDate, time: NaiveTime| clock::from_wall_time(day.and_time(time), zone);
    let first_from_now = |days: &mut dyn Iterator<Item = NaiveDate>, time| {
        days.map(|day| on(day, time))
            .find(|start| *start + TimeDelta::minutes(1) > now)
    };
    if let Some(time) = time_of_day(text) {
        return first_from_now(&mut today.iter_days(), time);
    }
    // Both the day and the time may hold spaces, as in `25 Mar 2026 4:30 PM`.
    for (gap, _) in text.match_indices([' ', 'T']) {
        let Some(time) = time_of_day(&text[gap + 1..]) else {
            continue;
        };
        let day = text[..gap].trim().trim_end_matches(" at");
        if let Ok(weekday) = day.parse::<Weekday>() {
            let mut days = today.iter_days().filter(|day| day.weekday() == weekday);
            return first_from_now(&mut days, time);
        }
        if let Ok(day) = date::parse(day, today) {
            return Some(on(day, time));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_to_come_is_read_in_its_zone() {
        let zone = Zone::named("Europe/Berlin").unwrap();
        // A Wednesday, at 13:00 in Berlin. The clocks there go forward on Sunday.
        let now = clock::parse_timestamp("2026-03-25T12:00:30Z").unwrap();
        for (text, expected) in [
            ("17:00", "03-25 16:00"),
            ("13:00", "03-25 12:00"),
            ("9am", "03-26 08:00"),
            ("Tomorrow 17:00", "03-26 16:00"),
            ("tomorrow at 4:30 PM", "03-26 15:30"),
            ("wed noon", "04-01 10:00"),
            ("2026-03-29 2:30", "03-29 01:00"),
            ("2026-04-02T17:00", "04-02 15:00"),
            ("2 Apr 2026 5 pm", "04-02 15:00"),
            ("in 90m", "03-25 13:30"),
            ("2026-03-26T17:00:00-05:00", "03-26 22:00"),
        ] {
            let time = parse_coming(text, zone, now).unwrap();
            assert_eq!(time.format("%m-%d %R").to_string(), expected, "{text}");
        }
        for (text, why) in [
            ("today 9:00", "has passed"),
            ("tomorrow", "not a time"),
            ("in 5", "not a time"),
            ("tomorrow 25:00", "not a time"),
            ("in 500y", "after the year"),
        ] {
            assert!(
                parse_coming(text, zone, now)
                    .unwrap_err()
                    .message
                    .contains(why),
                "{text}"
            );
        }
    }
}
