//! Tests of schedules, against recorded vectors and a search that tries every minute.

use chrono::{TimeDelta, Timelike};
use serde::Deserialize;

use super::*;
use crate::clock::parse_timestamp;

#[derive(Deserialize)]
struct CronVector {
    cron: String,
    timezone: Zone,
    after: String,
    next: Vec<String>,
}

#[test]
fn every_vector_matches() {
    let vectors: Vec<CronVector> =
        serde_json::from_str(include_str!("../../../tests/fixtures/cron-vectors.json")).unwrap();
    assert!(vectors.len() > 300);
    for CronVector {
        cron,
        timezone,
        after,
        next,
    } in vectors
    {
        let schedule = Schedule::parse(&cron).unwrap();
        let slots: Vec<_> = schedule
            .after(parse_timestamp(&after).unwrap(), timezone)
            .take(next.len())
            .map(|slot| slot.with_timezone(&timezone).to_rfc3339())
            .collect();
        assert_eq!(slots, next, "{cron} in {timezone} after {after}");
    }
}

#[test]
fn the_search_agrees_with_trying_every_minute() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let cron = [
            pick(&["0", "59", "5,35", "*/25"]),
            pick(&["0", "23", "3,15", "*/7"]),
            pick(&["*", "31", "1,30", "*/10"]),
            pick(&["*", "1,3", "*/2", "3-12"]),
            pick(&["*", "0", "1-5"]),
        ]
        .join(" ");
        let schedule = Schedule::parse(&cron).unwrap();
        let start = Timestamp::from_timestamp(random.i64(29_000_000..30_000_000) * 60, 0).unwrap();
        let expression = &schedule.expressions[0];
        let matches = |time: &Timestamp| {
            expression.minutes.contains(time.minute())
                && expression.hours.contains(time.hour())
                && expression.fires_on(time.date_naive())
        };
        let end = start + TimeDelta::days(40);
        let minutes = (1..)
            .map(|count| start + TimeDelta::minutes(count))
            .take_while(|time| *time < end);
        let found = schedule.after(start + TimeDelta::milliseconds(59_500), Zone::UTC);
        assert!(
            found
                .take_while(|time| *time < end)
                .eq(minutes.filter(matches)),
            "{cron} after {start}"
        );
    }
}

#[test]
fn a_refusal_gives_its_reason() {
    for (cron, reason) in [
        ("0 0 30 2 *", "never fires"),
        ("0 0 31 4,6 */2", "never fires"),
        ("*/0 * * * *", "step of zero"),
        ("0 0 4 * * *", "6 fields"),
        ("", "0 fields"),
        ("60 * * * *", "minute field: 60 is not from 0 to 59"),
        ("0 22-2 * * *", "runs backwards"),
        ("5/10 * * * *", "no range"),
        ("0 0 15W * *", "`15W` is not a number"),
        ("0 0 * * L", "`L` is not a number"),
        ("0 0 * * fri#6", "not from 1 to 5"),
        ("0 0 */20 * fri#2", "never fires"),
        ("0 0 * * fry", "a name such as Sun"),
        ("1,,2 * * * *", "missing"),
        ("@dayly", "not one of"),
    ] {
        let message = Schedule::parse(cron).unwrap_err().message;
        assert!(message.contains(reason), "{cron}: {message}");
    }
}

#[test]
fn words_say_what_it_does() {
    for (cron, words) in [
        ("* * * * *", "every minute"),
        ("*/15 * * * *", "every 15 minutes"),
        ("*/45 * * * *", "every hour at :00 and :45"),
        ("*/90 * * * *", "every hour"),
        ("30 */2 * * *", "every 2 hours at :30"),
        ("0 4 * * *", "at 04:00 every day"),
        (
            "*/10 9-17 * * mon-fri",
            "every 10 minutes from 09:00 to 17:50 on Monday to Friday",
        ),
        (
            "0 9-17 * * sat-sun",
            "every hour from 09:00 to 17:00 on Saturday and Sunday",
        ),
        ("* 2,14 * * 0", "every minute in hours 02 and 14 on Sunday"),
        ("0 9 13 * FRI", "at 09:00 on the 13th and also on Friday"),
        ("0 9 1-31 * 5", "at 09:00 every day"),
        (
            "0 0 30 2 1",
            "at 00:00 on the 30th and also on Monday in February",
        ),
        (
            "0 0 */2 * 1",
            "at 00:00 on every 2nd day of the month from the 1st if it falls on Monday",
        ),
        (
            "0 0 15,L * *",
            "at 00:00 on the 15th and the last day of the month",
        ),
        (
            "0 0 * * mon,5L",
            "at 00:00 on Monday and the last Friday of the month",
        ),
        (
            "0 0 * * fri#2",
            "at 00:00 on the second Friday of the month",
        ),
        ("@annually", "at 00:00 on the 1st in January"),
    ] {
        assert_eq!(Schedule::parse(cron).unwrap().in_words(), words);
    }
}

#[test]
fn times_of_day_are_read_as_people_write_them() {
    for (text, expected) in [
        ("4:00", "0 4"),
        ("04:00:00", "0 4"),
        ("4am", "0 4"),
        ("4:30 PM", "30 16"),
        ("12am", "0 0"),
        ("12:05 p.m.", "5 12"),
        ("noon", "0 12"),
    ] {
        assert_eq!(
            cron_for_time_of_day(text).unwrap(),
            format!("{expected} * * *")
        );
    }
    for text in [
        "",
        "4",
        "24:00",
        "4:60",
        "4:5",
        "13pm",
        "0am",
        "4:00:30",
        "+4:00",
        "0 4 * * *",
    ] {
        assert!(cron_for_time_of_day(text).is_err(), "{text}");
    }
}

fn first_slots(schedule: &Schedule, count: usize, form: &str) -> String {
    let start = parse_timestamp("2026-01-01T00:00:00Z").unwrap();
    let slots: Vec<String> = schedule
        .after(start, Zone::UTC)
        .take(count)
        .map(|slot| slot.format(form).to_string())
        .collect();
    slots.join(" ")
}

#[test]
fn days_are_named_by_their_place_in_the_month() {
    for (days, expected) in [
        ("L * *", "01-31 02-28 03-31 04-30 05-31"),
        ("lw * *", "01-30 02-27 03-31 04-30 05-29"),
        ("* * fri#2", "01-09 02-13 03-13 04-10 05-08"),
        ("* * 5L", "01-30 02-27 03-27 04-24 05-29"),
        ("* * 0#5", "03-29 05-31 08-30 11-29 01-31"),
        ("* * sunL", "01-25 02-22 03-29 04-26 05-31"),
        ("L * mon#1", "01-05 01-31 02-02 02-28 03-02"),
    ] {
        let cron = format!("0 9 {days}");
        let schedule = Schedule::parse(&cron).unwrap();
        assert_eq!(first_slots(&schedule, 5, "%m-%d"), expected, "{days}");
        assert!(Schedule::parse_crontab(&cron).is_err(), "{days}");
    }
}

#[test]
fn a_time_that_two_expressions_name_comes_once() {
    let schedule = Schedule::of_all(&["0 */6 * * *", "@reboot", "0,30 12 * * *"]).unwrap();
    assert_eq!(first_slots(&schedule, 4, "%R"), "06:00 12:00 12:30 18:00");
}

#[test]
fn an_interval_counts_from_1970() {
    let schedule = Schedule::every("7h".parse().unwrap()).unwrap();
    // 2026 began 490,896 hours after 1970 did, which is 7 times 70,128.
    assert_eq!(first_slots(&schedule, 4, "%R"), "07:00 14:00 21:00 04:00");
    assert!(Schedule::every("90s".parse().unwrap()).is_err());
}

#[test]
fn the_longest_gap_is_found() {
    for (crons, expected) in [
        (&["* * * * *"][..], "1m"),
        (&["0 9 * * mon-fri"], "3d"),
        (&["0 9 * * mon-fri", "0 12 * * sat"], "45h"),
        (&["0 1,23 * * *"], "22h"),
        (&["0 0 L * *"], "31d"),
        (&["0 0 29 2 *"], "1461d"),
    ] {
        let gap = Schedule::of_all(crons).unwrap().longest_gap().unwrap();
        assert_eq!(gap.to_string(), expected, "{crons:?}");
    }
}
