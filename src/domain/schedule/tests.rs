use chrono::Timelike;
use serde::Deserialize;

use super::*;
use crate::clock::parse_timestamp;

#[derive(Deserialize)]
struct Vector {
    cron: String,
    timezone: Zone,
    after: String,
    next: Vec<String>,
}

#[test]
fn every_vector_matches() {
    let vectors: Vec<Vector> =
        serde_json::from_str(include_str!("../../../tests/fixtures/cron-vectors.json")).unwrap();
    assert!(vectors.len() > 300);
    for Vector {
        cron,
        timezone,
        after,
        next,
    } in vectors
    {
        let schedule = Schedule::parse(&cron).unwrap();
        let slots = schedule
            .after(parse_timestamp(&after).unwrap(), timezone)
            .take(next.len());
        let slots: Vec<_> = slots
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
        let matches = |time: &Timestamp| {
            schedule.minutes.contains(time.minute())
                && schedule.hours.contains(time.hour())
                && schedule.fires_on(time.date_naive())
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
        ("0 0 L * *", "`L` is not a number"),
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
