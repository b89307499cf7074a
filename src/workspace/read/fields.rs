//! Every field that a file may have. The readers and the editors' JSON Schema both work from these lists.

use crate::domain::Mode;

/// The shape of a field's value, as far as an editor needs to know it.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    Text,
    Texts,
    TextMap,
    Boolean,
    Integer,
    Integers,
    Number,
    Risk,
    OneOf(fn() -> Vec<&'static str>),
    /// One of these, or a length of time.
    WordOrLength(&'static [&'static str]),
    Map,
    Any,
    Record(&'static [FieldInfo]),
    Records(&'static [FieldInfo]),
    NamedRecords(&'static [FieldInfo]),
    /// By name: a record, several, or nothing.
    NamedLists(&'static [FieldInfo]),
}

#[derive(Debug, Clone, Copy)]
pub struct FieldInfo {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
}

pub(super) const fn field(name: &'static str, shape: Shape, about: &'static str) -> FieldInfo {
    FieldInfo { name, shape, about }
}

pub(super) const fn one_of<W: crate::domain::Word>() -> Shape {
    OneOf(|| W::spellings().collect())
}

pub fn names(fields: &[FieldInfo]) -> Vec<&'static str> {
    fields.iter().map(|field| field.name).collect()
}

/// What Task and Dagu call some fields, and the fields that do that job here.
pub const OTHER_NAMES: &[(&str, &str)] = &[
    ("cmd", "script"),
    ("cmds", "script"),
    ("continueOn", "on_failure"),
    ("defer", "finally"),
    ("depends", "needs"),
    ("desc", "description"),
    ("dir", "cwd"),
    ("for", "for_each"),
    ("handlerOn", "finally"),
    ("ignore_error", "on_failure"),
    ("msg", "message"),
    ("retryPolicy", "retry"),
    ("schedule", "cron"),
    ("sh", "script"),
    ("status", "up_to_date"),
    ("task", "tool"),
    ("workingDir", "cwd"),
];

use Shape::{
    Any, Boolean, Integer, Integers, Map, NamedRecords, OneOf, Record, Records, Text, TextMap,
    Texts,
};

use crate::domain as m;

const NAME: FieldInfo = field(
    "name",
    Text,
    "Kebab-case, with an optional namespace. Default: the file's stem.",
);
const DISPLAY_NAME: FieldInfo = field("display_name", Text, "The name shown to people.");
const DESCRIPTION: FieldInfo = field("description", Text, "What it does, for people and models.");
const ENABLED: FieldInfo = field("enabled", Boolean, "Whether it may run. Default: true.");
const TEMPLATE_VERSION: FieldInfo = field(
    "template_version",
    Text,
    "The version of the built-in that this file came from.",
);
const DATABASE: FieldInfo = field(
    "database",
    Text,
    "Your own SQLite file. Default: the journal.",
);
const SYSTEM_PROMPT: FieldInfo = field("system_prompt", Text, "The model's standing instructions.");
const MAX_TOKENS: FieldInfo = field("max_tokens", Integer, "The longest reply, in tokens.");
const MODEL_OPTIONS: FieldInfo = field(
    "model_options",
    Map,
    "More fields for each request, such as `temperature` or `reasoning_effort`.",
);
const FALLBACK: FieldInfo = field(
    "fallback",
    Text,
    "The tool that runs instead while no model is chosen.",
);
const OUTPUT: FieldInfo = field(
    "output",
    one_of::<m::OutputFormat>(),
    "How to read the output. Default: text, or what a response says it is.",
);
const SUCCESS_CODES: FieldInfo = field(
    "success_codes",
    Integers,
    "Exit codes or HTTP statuses that mean success. Default: 0, or 200 to 299.",
);
const RESULT: FieldInfo = field(
    "result",
    Any,
    "The output, made from `steps` or `response`. Default: the last step's, or the body.",
);
const HEADERS: FieldInfo = field("headers", TextMap, "Request headers.");
const SECRETS: FieldInfo = field(
    "secrets",
    Texts,
    "Variables to take from the environment or .env, and to mask.",
);

const RISK: FieldInfo = field(
    "risk",
    Shape::Risk,
    "The most harm it can do, by name or from 0 to 8.",
);
const APPROVAL: FieldInfo = field(
    "approval",
    one_of::<m::Approval>(),
    "Who must agree before it runs. Default: by risk.",
);
const TIMEOUT: FieldInfo = field(
    "timeout",
    Text,
    "The limit for one attempt, such as 30s or 5m, or `none`.",
);
const RETRY_FIELD: FieldInfo = field(
    "retry",
    Record(RETRY),
    "Try again after a failure or a timeout.",
);
const ARGV: FieldInfo = field(
    "command",
    Texts,
    "The program and its arguments. Each item is a template giving one argument.",
);
const SCRIPT: FieldInfo = field(
    "script",
    Text,
    "Shell text, never templated. It reads parameters as $ARG_NAME.",
);
const SHELL: FieldInfo = field(
    "shell",
    Texts,
    "What runs the script. Default: [bash, -e, -o, pipefail, -c].",
);
const ENV: FieldInfo = field("env", TextMap, "Variables to set.");
const CWD: FieldInfo = field("cwd", Text, "Where it runs. Default: the workspace.");
pub const RUNS_ON: &[FieldInfo] = &[
    field(
        "ssh",
        Text,
        "A destination for your ssh, such as backup@db1.",
    ),
    field("container", Text, "An image for podman or docker."),
    field("slurm", Text, "A partition of a Slurm cluster."),
    field("wrap", Texts, "A local prefix, such as [nice, -n, '10']."),
    field("options", Texts, "The client's own flags."),
];
const RUNS_ON_FIELD: FieldInfo = field(
    "runs_on",
    Record(RUNS_ON),
    "Another host, a container or a cluster to run on. Default: local.",
);
const STDIN: FieldInfo = field("stdin", Text, "What it reads on standard input.");
const INTERACTIVE: FieldInfo = field(
    "interactive",
    Boolean,
    "Hand it the terminal, uncaptured. Refused when unattended.",
);
const FORWARD_ARGS: FieldInfo = field(
    "forward_args",
    Boolean,
    "Every word after the tool's name goes to the command unchanged, as the list `args`.",
);
const KILL_GRACE: FieldInfo = field(
    "kill_grace",
    Text,
    "The time between TERM and KILL. Default: 2s.",
);

pub const TOOL: &[FieldInfo] = &[
    NAME,
    DISPLAY_NAME,
    DESCRIPTION,
    field(
        "extends",
        Text,
        "An included task, to which this document adds its fields.",
    ),
    field("version", Text, "Your own version label."),
    field("tags", Texts, "Labels for `tools list --tag`."),
    field("aliases", Texts, "Short names to run it by."),
    field(
        "internal",
        Boolean,
        "A helper: only other tools can call it, and lists leave it out.",
    ),
    field(
        "positional",
        Texts,
        "Parameters to give without their flags. A last list takes the rest.",
    ),
    ENABLED,
    field(
        "mode",
        one_of::<m::Mode>(),
        "What kind of tool it is. May be left out where the fields show it.",
    ),
    field(
        "scope_keys",
        Texts,
        "Parameters that say what a run is about. They fill the same parameters of its calls.",
    ),
    field(
        "params",
        Map,
        "Short for `input_schema`: each parameter's default, or its schema. In mode http, the query.",
    ),
    field(
        "input_schema",
        Map,
        "JSON Schema of the input. Each property is a flag.",
    ),
    field(
        "output_schema",
        Map,
        "JSON Schema that the output must match.",
    ),
    RISK,
    APPROVAL,
    field(
        "trust_level",
        one_of::<m::TrustLevel>(),
        "`sandboxed` confines it and everything that it calls.",
    ),
    field(
        "sandbox",
        Record(SANDBOX),
        "What a sandboxed tool may reach.",
    ),
    field(
        "container_slug",
        Text,
        "Names the sandbox folder that is kept between runs.",
    ),
    TIMEOUT,
    RETRY_FIELD,
    SECRETS,
    field(
        "optional_secrets",
        Texts,
        "Like `secrets`, but empty when not set.",
    ),
    field(
        "dotenv",
        Texts,
        "Files of ordinary variables for its commands. A later one wins.",
    ),
    field("requires", Texts, "Programs that must be on PATH."),
    field(
        "requires_vars",
        TextMap,
        "The `vars` that tools.yaml must have, each with what to set it to.",
    ),
    field(
        "context",
        Records(STEP),
        "Steps that run first. Templates see their outputs as `context.ID`.",
    ),
    field(
        "deps",
        Records(STEP),
        "Tools that run first, side by side, and once in a tree for the same input.",
    ),
    field(
        "finally",
        Records(STEP),
        "Steps that run once the run has ended in any way. Templates see `outcome`.",
    ),
    field(
        "lock",
        Record(LOCK),
        "A name that one run at a time may hold.",
    ),
    field(
        "sources",
        Texts,
        "Globs. The run is skipped while these files are as at its last success.",
    ),
    field(
        "generates",
        Texts,
        "Globs of the files that must exist for the run to be skipped.",
    ),
    field(
        "up_to_date",
        Texts,
        "Shell tests. The run is skipped when they all pass.",
    ),
    field(
        "preconditions",
        Records(PRECONDITION),
        "Shell tests. The run fails unless they all pass.",
    ),
    KILL_GRACE,
    field(
        "skip_if",
        Text,
        "An expression. When it is true the run ends as skipped.",
    ),
    field(
        "period",
        one_of::<m::RunPeriod>(),
        "One run is about the week or the month of its date, so `backfill` runs once for each.",
    ),
    field(
        "produces",
        one_of::<m::Product>(),
        "The run fails unless it, or a call of it, writes a card.",
    ),
    TEMPLATE_VERSION,
];

pub const SANDBOX: &[FieldInfo] = &[
    field("read", Texts, "Paths that it may read."),
    field("write", Texts, "Paths that it may read and write."),
    field("network", Boolean, "Whether it may use the network."),
];

pub const RETRY: &[FieldInfo] = &[
    field("attempts", Integer, "Attempts in all, counting the first."),
    field(
        "delay",
        Text,
        "The wait before the second attempt; it doubles after that. Default: 1s.",
    ),
    field("max_delay", Text, "The longest wait."),
    field(
        "exit_codes",
        Integers,
        "Try again only after a command exits with one of these.",
    ),
];

pub const LOCK: &[FieldInfo] = &[
    field("name", Text, "The lock's name, which may be a template."),
    field(
        "wait",
        Text,
        "How long to wait for it. Default: no limit, or no time with `otherwise: skip`.",
    ),
    field(
        "otherwise",
        one_of::<m::Otherwise>(),
        "What the run does when that wait is over. Default: fail.",
    ),
];

pub const PRECONDITION: &[FieldInfo] = &[
    field("script", Text, "A shell test."),
    field("message", Text, "What to say when it fails."),
];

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
        one_of::<m::OnFailure>(),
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
        one_of::<m::Returns>(),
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
        Shape::Risk,
        "The model's calls of this risk or above ask first.",
    ),
    field(
        "fixed_arguments",
        Map,
        "By tool in `can_call`: values that the model can neither see nor override.",
    ),
    field(
        "memory_mode",
        one_of::<m::MemoryMode>(),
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
    one_of::<crate::domain::Operation>(),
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
        Shape::WordOrLength(&m::CatchUp::WORDS),
        "Which missed slots still run: latest, all, none, or those within a time such as 12h. Default: 14d if the input names the slot's date, else latest.",
    ),
    field(
        "redo_stale",
        Integer,
        "How many recent stale days to run again after each slot.",
    ),
    field(
        "overlap",
        one_of::<m::Overlap>(),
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
        one_of::<m::Proof>(),
        "How the sender shows that it has the secret. Default: token.",
    ),
];

pub const SETTINGS: &[FieldInfo] = &[
    field(
        "timezone",
        Text,
        "The IANA zone that days are counted in. Default: TZ, else the system's.",
    ),
    field(
        "notes_dir",
        Text,
        "A folder of Markdown daily notes to mirror into the journal.",
    ),
    field(
        "notes_exclude",
        Texts,
        "Globs below notes_dir, and quoted #tags, that make a note private.",
    ),
    field(
        "notes_append",
        Boolean,
        "Has `note add` append to the day's file in notes_dir.",
    ),
    field(
        "cards_dir",
        Text,
        "A folder in which each card is also a Markdown file.",
    ),
    field(
        "embedding_model",
        Text,
        "The model for search by meaning, as `provider/id`.",
    ),
    field(
        "state_dir",
        Text,
        "Where the databases live. Default: .tools.",
    ),
    field(
        "model",
        Text,
        "The default model, as `provider/id`. Until it is set nothing is sent to a model.",
    ),
    field("models", TextMap, "Aliases for models."),
    field("providers", NamedRecords(PROVIDER), "Model services."),
    field(
        "prices",
        NamedRecords(PRICE),
        "What each model costs, by `provider/id`.",
    ),
    field(
        "budget",
        Record(BUDGET),
        "The most to spend on models, such as `month: 5`.",
    ),
    field(
        "mcp_servers",
        NamedRecords(MCP_SERVER),
        "MCP servers that tools may call.",
    ),
    field(
        "approval_defaults",
        TextMap,
        "The approval for a risk, such as `write-remote: confirm`.",
    ),
    field(
        "approval_expiry",
        Text,
        "How long a parked run can be approved. Default: 7d.",
    ),
    field(
        "retention",
        Text,
        "How long finished runs are kept, such as 90d. Default: forever.",
    ),
    field(
        "max_log_size",
        Text,
        "The cap on one run's log, such as 10MB. Default: 256MiB.",
    ),
    field(
        "max_total_log_size",
        Text,
        "The cap on all logs together. Default: 4GiB.",
    ),
    field(
        "container_engine",
        one_of::<m::ContainerEngine>(),
        "What runs a `container`. Default: podman if it is there, else docker.",
    ),
    field(
        "max_parallel",
        Integer,
        "How many scheduled runs go at once.",
    ),
    field(
        "vars",
        Map,
        "Values that every template sees as `vars.NAME`.",
    ),
    field(
        "env",
        TextMap,
        "Variables for every command that is not sandboxed.",
    ),
    field(
        "dotenv",
        Texts,
        "Files of ordinary variables for the same commands. A later one wins.",
    ),
    field(
        "computed",
        TextMap,
        "The `vars` that a script prints. Each runs only if a template reads it.",
    ),
    field(
        "secrets",
        NamedRecords(SECRET_SOURCE),
        "The command or the file that each secret comes from.",
    ),
    field(
        "include",
        Records(INCLUDE),
        "Task files, and folders with their own tools.d, whose tools join the workspace.",
    ),
];

pub const INCLUDE: &[FieldInfo] = &[
    field(
        "path",
        Text,
        "A justfile, Taskfile, mise.toml, package.json or folder.",
    ),
    field(
        "as",
        Text,
        "The namespace of its tools. Default: the folder's path.",
    ),
];

pub const SECRET_SOURCE: &[FieldInfo] = &[
    field(
        "command",
        Texts,
        "A program that prints the secret, and its arguments.",
    ),
    field("file", Text, "A file that holds the secret."),
];

pub const PROVIDER: &[FieldInfo] = &[
    field("api", one_of::<m::Api>(), "The protocol that it speaks."),
    field(
        "base_url",
        Text,
        "Its address: with /v1 for openai, without for anthropic.",
    ),
    field("api_key_env", Text, "The variable that holds its key."),
    MODEL_OPTIONS,
];
pub const PRICE: &[FieldInfo] = &[
    field(
        "input",
        Shape::Number,
        "For a million tokens that are sent.",
    ),
    field(
        "output",
        Shape::Number,
        "For a million tokens that the model writes.",
    ),
    field(
        "cached_input",
        Shape::Number,
        "For a million that the service reads from its cache. Default: as `input`.",
    ),
    field(
        "cache_write",
        Shape::Number,
        "For a million that it writes to its cache. Default: 1.25 times `input`.",
    ),
];
pub const BUDGET: &[FieldInfo] = &[
    field("day", Shape::Number, "The most to spend in one day."),
    field(
        "month",
        Shape::Number,
        "The most to spend in one calendar month.",
    ),
];

pub const MCP_SERVER: &[FieldInfo] = &[
    field(
        "command",
        Texts,
        "A program that speaks MCP on stdio, and its arguments.",
    ),
    field("env", TextMap, "Variables to set for it."),
    field("cwd", Text, "Where it runs. Default: the workspace."),
    field("url", Text, "The address of a streamable HTTP server."),
    HEADERS,
    SECRETS,
    field(
        "optional_secrets",
        Texts,
        "Secrets that are empty when they are not set.",
    ),
    field(
        "env_file",
        Text,
        "A file like .env, whose variables the program is given.",
    ),
];
