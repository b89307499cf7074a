//! The events that `tools` itself emits.

pub const NOTE_CREATED: &str = "note.created";
pub const NOTE_TRANSCRIBED: &str = "note.transcription_complete";
pub const CARD_WRITTEN: &str = "card.written";
pub const OF_JOURNAL: [&str; 3] = [NOTE_CREATED, NOTE_TRANSCRIBED, CARD_WRITTEN];
pub const RUN_COMPLETED: &str = "run.completed";
pub const RUN_FAILED: &str = "run.failed";
pub const RUN_RECOVERED: &str = "run.recovered";
pub const RUN_SLOW: &str = "run.slow";
pub const TRIGGER_OVERDUE: &str = "trigger.overdue";
pub const TRIGGER_MISSED: &str = "trigger.missed";
pub const RUN_AWAITING_APPROVAL: &str = "run.awaiting_approval";
pub const BUDGET_EXCEEDED: &str = "budget.exceeded";
pub const FILE_CREATED: &str = "file.created";
pub const FILE_CHANGED: &str = "file.changed";

/// An event that this program fires: its name, when it fires, and the keys of its payload.
pub struct BuiltIn {
    pub name: &'static str,
    pub when: &'static str,
    pub payload: &'static [&'static str],
}

const NOTE: &[&str] = &["entry_id", "date", "entry_type", "tags"];
const CARD: &[&str] = &["card_id", "tool_name", "card_type", "date", "subject"];
const BUDGET: &[&str] = &["period", "limit", "spent", "message", "run_id", "tool_name"];
const FILE: &[&str] = &["path", "name", "size"];
#[rustfmt::skip]
const RUN: &[&str] = &[
    "run_id", "tool_name", "display_name", "trigger_name", "status", "error", "exit_code", "scope", "card_id",
    "scheduled_for", "duration_seconds",
];
#[rustfmt::skip]
const FAILED_RUN: &[&str] = &[
    "run_id", "tool_name", "display_name", "trigger_name", "status", "error", "exit_code", "scope", "card_id",
    "scheduled_for", "duration_seconds", "failed_step", "log_tail", "changed",
];
#[rustfmt::skip]
const RECOVERED_RUN: &[&str] = &[
    "run_id", "tool_name", "display_name", "trigger_name", "status", "error", "exit_code", "scope", "card_id",
    "scheduled_for", "duration_seconds", "failures", "failing_since",
];
#[rustfmt::skip]
const SLOW_RUN: &[&str] = &[
    "run_id", "tool_name", "display_name", "trigger_name", "status", "error", "exit_code", "scope", "card_id",
    "scheduled_for", "duration_seconds", "running_seconds", "usual_seconds",
];
const OVERDUE: &[&str] = &[
    "trigger_name",
    "tool_name",
    "expect_success_every",
    "last_success_at",
    "expect_success_within",
    "scheduled_for",
];
const MISSED: &[&str] = &[
    "trigger_name",
    "tool_name",
    "scheduled_for",
    "through",
    "count",
    "reason",
];

pub const BUILT_IN: &[BuiltIn] = &[
    BuiltIn {
        name: NOTE_CREATED,
        when: "a note was added",
        payload: NOTE,
    },
    BuiltIn {
        name: NOTE_TRANSCRIBED,
        when: "a voice note was added",
        payload: NOTE,
    },
    BuiltIn {
        name: CARD_WRITTEN,
        when: "a card was written or rewritten",
        payload: CARD,
    },
    BuiltIn {
        name: RUN_COMPLETED,
        when: "a run completed",
        payload: RUN,
    },
    BuiltIn {
        name: RUN_FAILED,
        when: "a run failed, timed out or was cut off",
        payload: FAILED_RUN,
    },
    BuiltIn {
        name: RUN_RECOVERED,
        when: "a job that was failing or overdue succeeded",
        payload: RECOVERED_RUN,
    },
    BuiltIn {
        name: RUN_SLOW,
        when: "a trigger's run is taking far longer than usual",
        payload: SLOW_RUN,
    },
    BuiltIn {
        name: RUN_AWAITING_APPROVAL,
        when: "a run parked",
        payload: RUN,
    },
    BuiltIn {
        name: TRIGGER_OVERDUE,
        when: "a trigger went too long without a success",
        payload: OVERDUE,
    },
    BuiltIn {
        name: TRIGGER_MISSED,
        when: "a trigger's slots were passed over",
        payload: MISSED,
    },
    BuiltIn {
        name: BUDGET_EXCEEDED,
        when: "the budget for models was used up",
        payload: BUDGET,
    },
    BuiltIn {
        name: FILE_CREATED,
        when: "a watched file appeared",
        payload: FILE,
    },
    BuiltIn {
        name: FILE_CHANGED,
        when: "a watched file changed",
        payload: FILE,
    },
];
