//! The fields of a step.

use super::shape::FieldShape::{Any, Integer, Map, Text, Texts};
use super::shape::{FieldInfo, field, one_of};
use super::shared::{
    APPROVAL, ARGV, CWD, ENV, INTERACTIVE, KILL_GRACE, OUTPUT, RETRY_FIELD, RISK, RUNS_ON_FIELD,
    SCRIPT, SHELL, STDIN, SUCCESS_CODES, TIMEOUT,
};
use crate::domain::OnFailure;

/// How many of a step's fields are for any step. The rest are those of an inline one.
pub const CALL_FIELDS: usize = 9;

pub const STEP: &[FieldInfo] = &[
    field(
        "id",
        Text,
        "Names the step's output. Default: the tool's name, with underscores.",
    ),
    field(
        "description",
        Text,
        "What it is for. `tools show` says this in place of its command.",
    ),
    field(
        "tool",
        Text,
        "The tool to call, or a glob such as `lint.*`.",
    ),
    field("with", Map, "Its parameters. Each text is a template."),
    field(
        "if",
        Text,
        "An expression. The step runs only when it is true.",
    ),
    field(
        "for_each",
        Any,
        "A list, or an expression giving one. The step runs for each `item`.",
    ),
    field(
        "needs",
        Texts,
        "The ids of the steps that it waits for. Default: the step above.",
    ),
    field(
        "parallel",
        Integer,
        "How many of the `for_each` items run at once. Default: 1.",
    ),
    field(
        "on_failure",
        one_of::<OnFailure>(),
        "What follows when it fails. Default: stop.",
    ),
    ARGV,
    SCRIPT,
    SHELL,
    ENV,
    CWD,
    STDIN,
    OUTPUT,
    SUCCESS_CODES,
    INTERACTIVE,
    RUNS_ON_FIELD,
    RISK,
    APPROVAL,
    TIMEOUT,
    RETRY_FIELD,
    KILL_GRACE,
];
