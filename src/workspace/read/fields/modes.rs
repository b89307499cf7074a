//! The fields that a tool has only in one mode.

use super::shape::FieldShape::{Any, Boolean, Integer, Map, Record, Records, Text, TextMap, Texts};
use super::shape::{FieldInfo, FieldShape, field, one_of};
use super::shared::{
    ARGV, CWD, DATABASE, ENV, FALLBACK, FORWARD_ARGS, HEADERS, INTERACTIVE, MAX_TOKENS,
    MODEL_OPTIONS, OUTPUT, RESULT, RUNS_ON_FIELD, SCRIPT, SHELL, STDIN, SUCCESS_CODES,
    SYSTEM_PROMPT,
};
use super::step::STEP;
use crate::domain::{MemoryMode, Mode, Operation, Returns};

const QUERY: &[FieldInfo] = &[
    field("query", Text, "SQL with :name parameters."),
    field(
        "query_from",
        Text,
        "In place of `query`: the parameter that holds the whole SQL.",
    ),
    field(
        "values_from",
        Text,
        "With `query_from`: the parameter that holds the values of its :names.",
    ),
    DATABASE,
    field(
        "returns",
        one_of::<Returns>(),
        "All rows, the first row, its first value, or how many rows changed. Default: rows.",
    ),
];

const COMMAND: &[FieldInfo] = &[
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
    FORWARD_ARGS,
];

const STEPS: &[FieldInfo] = &[
    field("shell", Texts, "What runs the scripts of its inline steps."),
    FORWARD_ARGS,
    RUNS_ON_FIELD,
    field(
        "env",
        TextMap,
        "Variables for its inline steps. A tool that it calls does not get them.",
    ),
    field(
        "cwd",
        Text,
        "Where its inline steps run. Default: the workspace.",
    ),
    field(
        "steps",
        Records(STEP),
        "Calls, in order unless they have `needs`. Templates see their outputs as `steps.ID`.",
    ),
    RESULT,
];

const TRANSFORM: &[FieldInfo] = &[
    field("query", Text, "SQL that reads what the prompt needs."),
    DATABASE,
    SYSTEM_PROMPT,
    field(
        "transform_prompt",
        Text,
        "The prompt. It sees the query's `rows`, and the first as `row`.",
    ),
    field(
        "transform_model",
        Text,
        "`provider/id` or an alias. Default: the workspace's model.",
    ),
    field(
        "write_query",
        Text,
        "SQL that stores the answer, given as :output.",
    ),
    MAX_TOKENS,
    MODEL_OPTIONS,
    FALLBACK,
];

const AGENT: &[FieldInfo] = &[
    SYSTEM_PROMPT,
    field("prompt", Text, "The first message."),
    field(
        "model",
        Text,
        "`provider/id` or an alias. Default: the workspace's model.",
    ),
    field(
        "can_call",
        Texts,
        "The tools that the model may call, by name or with a glob such as `fs.*`.",
    ),
    field(
        "confirm_from",
        FieldShape::Risk,
        "The model's calls of this risk or above ask first.",
    ),
    field(
        "fixed_arguments",
        Map,
        "By tool in `can_call`: values that the model can neither see nor override.",
    ),
    field(
        "memory_mode",
        one_of::<MemoryMode>(),
        "`persistent` resumes the latest completed conversation.",
    ),
    field("max_turns", Integer, "The most model calls in one run."),
    MAX_TOKENS,
    MODEL_OPTIONS,
    field(
        "token_budget",
        Integer,
        "The most tokens, in and out, in one run.",
    ),
    field(
        "save_answer",
        Record(STEP),
        "A step, given `answer`, that runs if the model never called that tool successfully.",
    ),
    FALLBACK,
];

const MCP: &[FieldInfo] = &[
    field(
        "server_name",
        Text,
        "A server under `mcp_servers` in tools.yaml.",
    ),
    field("remote_tool", Text, "The tool's name on that server."),
];

const HTTP: &[FieldInfo] = &[
    field(
        "url",
        Text,
        "The address. Values are encoded for the place they land in.",
    ),
    field("method", Text, "Default: GET, or POST with a body."),
    HEADERS,
    field(
        "params",
        Map,
        "Added to the address as its query. `none` is left out, and a list repeats.",
    ),
    field("json", Any, "A JSON body."),
    field("form", Map, "A form body."),
    field(
        "files",
        Map,
        "Paths to upload, by field name. With `form` they make one multipart body.",
    ),
    field("body", Text, "A text body."),
    field("save_to", Text, "A file to download the response to."),
    field("max_bytes", Integer, "The largest response to accept."),
    field(
        "idempotent",
        Boolean,
        "Sending it twice does no harm, so `retry` may repeat a POST or a PATCH.",
    ),
    OUTPUT,
    SUCCESS_CODES,
    RESULT,
];

const OPS: &[FieldInfo] = &[field(
    "operation",
    one_of::<Operation>(),
    "What it does with this workspace's runs or definitions, as the ops pack's tool of that name does.",
)];

pub fn of_mode(mode: Mode) -> &'static [FieldInfo] {
    match mode {
        Mode::Query => QUERY,
        Mode::Command => COMMAND,
        Mode::Steps => STEPS,
        Mode::Transform => TRANSFORM,
        Mode::Agent => AGENT,
        Mode::Mcp => MCP,
        Mode::Http => HTTP,
        Mode::Ops => OPS,
    }
}
