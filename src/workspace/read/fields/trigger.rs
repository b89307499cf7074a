//! The fields of a trigger.

use super::shape::FieldShape::{Integer, Map, OneOf, Record, Text, Texts};
use super::shape::{FieldInfo, FieldShape, field, one_of};
use super::shared::{DESCRIPTION, DISPLAY_NAME, ENABLED, NAME, TEMPLATE_VERSION};
use crate::domain::{CatchUp, Overlap, Proof};

pub const TRIGGER: &[FieldInfo] = &[
    NAME,
    DISPLAY_NAME,
    DESCRIPTION,
    ENABLED,
    field(
        "type",
        OneOf(|| vec!["schedule", "event", "check_in"]),
        "May be left out.",
    ),
    field("invokes", Text, "The tool to run."),
    field(
        "check_in",
        Text,
        "In place of `invokes`, to watch a job that reports here: the variable that holds the secret of its pings, or true for `tools exec` alone.",
    ),
    field(
        "scope",
        Map,
        "Its parameters. Dates are relative to the slot; templates see `event`.",
    ),
    field("approve", Texts, "Tools that this trigger may confirm."),
    field(
        "expect_success_every",
        Text,
        "With no success for this long, such as 26h, it is overdue.",
    ),
    TEMPLATE_VERSION,
];

pub const SCHEDULE: &[FieldInfo] = &[
    field(
        "schedule_time",
        Text,
        "A time of day, such as 4:00 or 4:30 PM.",
    ),
    field(
        "cron",
        Texts,
        "Five crontab fields, which also take L, LW, fri#2 and 5L; a name such as @daily; or a list of these.",
    ),
    field("every", Text, "A fixed interval, such as 90m."),
    field(
        "jitter",
        Text,
        "Start up to this much later, by an amount that is fixed for this trigger on this machine.",
    ),
    field(
        "expect_success_within",
        Text,
        "With no success this long after a slot, such as 1h, it is overdue.",
    ),
    field("timezone", Text, "An IANA zone. Default: the workspace's."),
    field(
        "catch_up",
        FieldShape::WordOrLength(&CatchUp::WORDS),
        "Which missed slots still run: latest, all, none, or those within a time such as 12h. Default: 14d if the input names the slot's date, else latest.",
    ),
    field(
        "redo_stale",
        Integer,
        "How many recent stale days to run again after each slot.",
    ),
    field(
        "overlap",
        one_of::<Overlap>(),
        "What a slot does while the previous run goes on. Default: skip.",
    ),
];

pub const EVENT: &[FieldInfo] = &[
    field("event", Text, "The event's name."),
    field(
        "event_filter",
        Map,
        "Payload values that must all match. A list matches on any overlap.",
    ),
    field(
        "watch",
        Text,
        "A glob whose files fire file.created and file.changed.",
    ),
    field(
        "unless",
        Map,
        "Like `event_filter`, for events that it does not hear.",
    ),
    field(
        "throttle",
        Text,
        "Run at most once in this time, such as 1h, about each job.",
    ),
    field(
        "retry_for",
        Text,
        "Queue a run that fails again, for this long, such as 12h.",
    ),
    field(
        "webhook",
        Record(WEBHOOK),
        "Lets a sender with this trigger's own secret fire it at /hooks/NAME.",
    ),
];

pub const WEBHOOK: &[FieldInfo] = &[
    field(
        "secret",
        Text,
        "The variable, in the environment or .env, that holds the secret.",
    ),
    field(
        "verify",
        one_of::<Proof>(),
        "How the sender shows that it has the secret. Default: token.",
    ),
];
