//! Reads when a trigger with a schedule fires, and warns of what its schedule cannot keep.

use super::field::Field;
use crate::domain::{Crons, Schedule, Span, Timing, Trigger, cron_for_time_of_day};
use crate::error::Error;
use crate::yaml::Node;
use crate::{clock, limits};

/// The fields that give a schedule. A trigger has only one of them.
pub const FIELDS: [&str; 3] = ["schedule_time", "cron", "every"];

pub fn read(root: &Field) -> Option<Timing> {
    let mut timing = Timing {
        schedule_time: None,
        cron: None,
        every: None,
        timezone: root
            .get("timezone")
            .and_then(|zone| zone.parse(clock::parse_zone)),
        catch_up: root.parsed_of("catch_up"),
        overlap: root.word_of("overlap"),
        jitter: read_length(root, "jitter"),
    };
    let given: Vec<&str> = FIELDS.into_iter().filter(|key| root.has(key)).collect();
    if let [first, second, ..] = given[..] {
        let error = Error::broken(format!("a trigger has `{first}` or `{second}`, not both"));
        root.get(second)?
            .reject(error.hint("remove one of the two"));
    }
    if let Some(time) = root.get("schedule_time") {
        timing.cron = Some(Crons::One(time.parse(cron_for_time_of_day)?));
        timing.schedule_time = time.text();
    } else if let Some(every) = root.get("every") {
        let interval: Span = every.parse(str::parse)?;
        every.report(Schedule::every(interval))?;
        timing.every = Some(interval);
    } else {
        timing.cron = Some(read_crons(&root.require("cron", "\"0 4 * * *\"")?)?);
    }
    Some(timing)
}

fn read_crons(field: &Field) -> Option<Crons> {
    let Node::List(items) = field.node else {
        return Some(Crons::One(read_cron(field)?));
    };
    if !(1..=limits::CRONS).contains(&items.len()) {
        let message = format!("a list has from 1 to {} schedules", limits::CRONS);
        field.fail(Error::broken(message).hint("write it like [\"0 6 * * *\", \"30 18 * * *\"]"));
        return None;
    }
    // Every expression is read, so that every mistake is reported.
    let crons: Vec<Option<String>> = field.items().iter().map(read_cron).collect();
    Some(Crons::Several(crons.into_iter().collect::<Option<_>>()?))
}

fn read_cron(field: &Field) -> Option<String> {
    let text = field.text()?;
    if let Some(warning) = field.report(Schedule::parse(&text))?.overlong_step() {
        field.warn(warning);
    }
    Some(text.trim().to_owned())
}

/// Warns of an expectation that would make a healthy trigger overdue.
pub fn check_expectations(root: &Field, trigger: &Trigger) {
    let Some(timing) = trigger.timing() else {
        return;
    };
    if let Some(field) = root.get("expect_success_every")
        && let Some(every) = trigger.expect_success_every
        && let Some(gap) = timing
            .schedule()
            .ok()
            .and_then(|schedule| schedule.longest_gap())
        && every <= gap
    {
        let message = format!(
            "its slots can be {gap} apart, so it will be overdue although nothing is wrong"
        );
        let hint = format!(
            "allow more than {gap} and the time of a run, or use `expect_success_within`, which counts from each slot"
        );
        field.warn(Error::broken(message).hint(hint));
    }
    if let Some(field) = root.get("expect_success_within")
        && let Some(within) = trigger.expect_success_within
        && let Some(jitter) = timing.jitter
        && within <= jitter
    {
        let message =
            format!("it counts from the slot, and `jitter` can start a run {jitter} after that");
        field.warn(Error::broken(message).hint("allow for the jitter and the time of a run"));
    }
}

/// Reads a length of time of at least one second.
pub fn read_length(root: &Field, key: &str) -> Option<Span> {
    root.get(key)?.parse(|text| match text.parse()? {
        length if length >= Span::seconds(1) => Ok(length),
        _ => Err(Error::broken(format!("`{text}` is less than a second"))
            .hint("to have none, leave the field out")),
    })
}
