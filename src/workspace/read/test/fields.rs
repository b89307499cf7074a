//! Every field that a test may have.

use crate::domain::{Finish, Status};
use crate::workspace::read::fields::FieldShape::{
    Any, Boolean, Integer, Map, NamedLists, OneOf, Record, Records, Text, TextMap, Texts,
};
use crate::workspace::read::fields::{FieldInfo, field, one_of};

pub const TEST: &[FieldInfo] = &[
    field("name", Text, "What the test shows, in any words."),
    field("description", Text, "More about it, for people."),
    field("tool", Text, "The tool to run."),
    field("input", Map, "Its parameters."),
    field(
        "at",
        Text,
        "In place of `tool`: fire the schedules that are due at this time.",
    ),
    field("event", Text, "In place of `tool`: send this event."),
    field(
        "trigger",
        Text,
        "Leave out the other triggers. Without `at` or `event`, its webhook is called.",
    ),
    field("payload", Map, "The event's payload."),
    field(
        "headers",
        TextMap,
        "The headers of the request that brought the event.",
    ),
    field(
        "now",
        Text,
        "The time, such as 2026-03-25 04:00. Default: the real one.",
    ),
    field(
        "today",
        Text,
        "The day that relative dates count from. Default: that of `now`.",
    ),
    field("timezone", Text, "Default: the settings', else UTC."),
    field("vars", Map, "Values in place of the settings' `vars`."),
    field("env", TextMap, "Variables and secrets."),
    field(
        "files",
        TextMap,
        "Texts by path, in a scratch folder that then is the workspace's.",
    ),
    field("notes", Records(NOTE), "The notes in the journal."),
    field(
        "sql",
        Text,
        "Statements that put anything else in the journal.",
    ),
    field(
        "model",
        OneOf(|| vec!["none"]),
        "`none` runs it as if no model had been chosen.",
    ),
    field(
        "mocks",
        NamedLists(MOCK),
        "By tool or inline step: what stands in for it.",
    ),
    field("run", Texts, "The tools and inline steps that really run."),
    field(
        "approve",
        Texts,
        "The tools that are approved when they ask.",
    ),
    field("deny", Texts, "The tools that are refused when they ask."),
    field("timeout", Text, "How long the test may take. Default: 1m."),
    field("expect", Record(EXPECT), "What must come of it."),
];

pub const NOTE: &[FieldInfo] = &[
    field("content", Text, "Its text."),
    field("date", Text, "Its day. Default: today."),
    field("entry_id", Text, "Default: note-1, note-2 and so on."),
    field(
        "entry_type",
        OneOf(|| vec!["text", "voice"]),
        "Default: text.",
    ),
    field("tags", Texts, "Beyond the #tags in its text."),
    field("metadata", Map, "Its metadata."),
];

pub const MOCK: &[FieldInfo] = &[
    field(
        "with",
        Map,
        "It is only for calls whose input has these values.",
    ),
    field("output", Any, "What the call gives."),
    field("error", Text, "The call fails with this message."),
    field("exit_code", Integer, "The command exits with this."),
    field("timeout", Boolean, "The call times out, at once."),
    field("skipped", Boolean, "The call is skipped."),
    field(
        "response",
        Record(RESPONSE),
        "What the server answers to an http tool.",
    ),
    field(
        "replies",
        Records(REPLY),
        "What the model answers, turn by turn.",
    ),
    field(
        "rows",
        Any,
        "Beside `replies`: what a transform's query finds. Its database is left alone.",
    ),
    field(
        "own_work",
        Boolean,
        "The tool's deps, context, checks and finally still run.",
    ),
];

pub const RESPONSE: &[FieldInfo] = &[
    field("status", Integer, "Default: 200."),
    field("headers", TextMap, "Its headers."),
    field("body", Any, "Text, or a JSON value."),
];

pub const REPLY: &[FieldInfo] = &[
    field(
        "text",
        Any,
        "What the model writes. A map or a list is written as JSON.",
    ),
    field("calls", Records(MODELS_CALL), "The tools that it calls."),
    field(
        "finish",
        one_of::<Finish>(),
        "Why the reply ends. Default: answered, or calls.",
    ),
    field(
        "error",
        Text,
        "The service fails with this message instead.",
    ),
];

pub const MODELS_CALL: &[FieldInfo] = &[TOOL, field("with", Any, "The arguments.")];

const TOOL: FieldInfo = field("tool", Text, "A tool, or an inline step.");
const STATUS: FieldInfo = field("status", one_of::<Status>(), "How it ends.");
const ERROR: FieldInfo = field("error", Any, "A part of its error.");
const EXIT_CODE: FieldInfo = field("exit_code", Integer, "Its exit code.");
const ATTEMPTS: FieldInfo = field("attempts", Integer, "How many attempts it makes.");
const OUTPUT: FieldInfo = field("output", Any, "Its output.");
const CARD: FieldInfo = field("card", Any, "The text of the card that it writes.");
const COMMAND: FieldInfo = field("command", Any, "The program and its arguments.");
const STDIN: FieldInfo = field("stdin", Any, "The command's standard input.");
const REQUEST: FieldInfo = field(
    "request",
    Map,
    "Any of its method, url, headers, json, form and body.",
);
const SYSTEM_PROMPT: FieldInfo = field("system_prompt", Any, "What its model is told first.");
const PROMPT: FieldInfo = field("prompt", Any, "What its model is asked.");

#[rustfmt::skip]
pub const CALL: &[FieldInfo] = &[
    TOOL,
    field("with", Map, "Values that its input has."),
    field("trigger", Text, "The trigger that started it."),
    STATUS, ERROR, EXIT_CODE, ATTEMPTS, OUTPUT, CARD, COMMAND, STDIN, REQUEST, SYSTEM_PROMPT, PROMPT,
];

#[rustfmt::skip]
pub const EXPECT: &[FieldInfo] = &[
    STATUS, ERROR, EXIT_CODE, ATTEMPTS, OUTPUT, CARD, COMMAND, STDIN, REQUEST, SYSTEM_PROMPT, PROMPT,
    field("calls", Records(CALL), "In order: every call that is mocked, let run, or of a tool in this list."),
    field("called", Records(CALL), "Calls that are made in this order, among any others."),
    field("never", Records(CALL), "Calls that must not be made."),
    field("parked", Records(CALL), "The calls that wait for approval."),
    field("runs", Records(CALL), "In a test of triggers: all the tools that they start."),
    field("notes", Any, "The journal's notes afterwards, oldest first, each with any of its fields."),
    field("files", Map, "Texts by path, or null for a file that must not be there."),
];
