//! The fields that appear in more than one list.

use super::shape::FieldShape::{
    Any, Boolean, Integer, Integers, Map, Record, Text, TextMap, Texts,
};
use super::shape::{FieldInfo, FieldShape, field, one_of};
use crate::domain::{Approval, OutputFormat};

pub const NAME: FieldInfo = field(
    "name",
    Text,
    "Kebab-case, with an optional namespace. Default: the file's stem.",
);
pub const DISPLAY_NAME: FieldInfo = field("display_name", Text, "The name shown to people.");
pub const DESCRIPTION: FieldInfo =
    field("description", Text, "What it does, for people and models.");
pub const ENABLED: FieldInfo = field("enabled", Boolean, "Whether it may run. Default: true.");
pub const TEMPLATE_VERSION: FieldInfo = field(
    "template_version",
    Text,
    "The version of the built-in that this file came from.",
);
pub const DATABASE: FieldInfo = field(
    "database",
    Text,
    "Your own SQLite file. Default: the journal.",
);
pub const SYSTEM_PROMPT: FieldInfo =
    field("system_prompt", Text, "The model's standing instructions.");
pub const MAX_TOKENS: FieldInfo = field("max_tokens", Integer, "The longest reply, in tokens.");
pub const MODEL_OPTIONS: FieldInfo = field(
    "model_options",
    Map,
    "More fields for each request, such as `temperature` or `reasoning_effort`.",
);
pub const FALLBACK: FieldInfo = field(
    "fallback",
    Text,
    "The tool that runs instead while no model is chosen.",
);
pub const OUTPUT: FieldInfo = field(
    "output",
    one_of::<OutputFormat>(),
    "How to read the output. Default: text, or what a response says it is.",
);
pub const SUCCESS_CODES: FieldInfo = field(
    "success_codes",
    Integers,
    "Exit codes or HTTP statuses that mean success. Default: 0, or 200 to 299.",
);
pub const RESULT: FieldInfo = field(
    "result",
    Any,
    "The output, made from `steps` or `response`. Default: the last step's, or the body.",
);
pub const HEADERS: FieldInfo = field("headers", TextMap, "Request headers.");
pub const SECRETS: FieldInfo = field(
    "secrets",
    Texts,
    "Variables to take from the environment or .env, and to mask.",
);

pub const RISK: FieldInfo = field(
    "risk",
    FieldShape::Risk,
    "The most harm it can do, by name or from 0 to 8.",
);
pub const APPROVAL: FieldInfo = field(
    "approval",
    one_of::<Approval>(),
    "Who must agree before it runs. Default: by risk.",
);
pub const TIMEOUT: FieldInfo = field(
    "timeout",
    Text,
    "The limit for one attempt, such as 30s or 5m, or `none`.",
);
pub const RETRY_FIELD: FieldInfo = field(
    "retry",
    Record(RETRY),
    "Try again after a failure or a timeout.",
);
pub const ARGV: FieldInfo = field(
    "command",
    Texts,
    "The program and its arguments. Each item is a template giving one argument.",
);
pub const SCRIPT: FieldInfo = field(
    "script",
    Text,
    "Shell text, never templated. It reads parameters as $ARG_NAME.",
);
pub const SHELL: FieldInfo = field(
    "shell",
    Texts,
    "What runs the script. Default: [bash, -e, -o, pipefail, -c].",
);
pub const ENV: FieldInfo = field("env", TextMap, "Variables to set.");
pub const CWD: FieldInfo = field("cwd", Text, "Where it runs. Default: the workspace.");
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
pub const RUNS_ON_FIELD: FieldInfo = field(
    "runs_on",
    Record(RUNS_ON),
    "Another host, a container or a cluster to run on. Default: local.",
);
pub const STDIN: FieldInfo = field("stdin", Text, "What it reads on standard input.");
pub const INTERACTIVE: FieldInfo = field(
    "interactive",
    Boolean,
    "Hand it the terminal, uncaptured. Refused when unattended.",
);
pub const FORWARD_ARGS: FieldInfo = field(
    "forward_args",
    Boolean,
    "Every word after the tool's name goes to the command unchanged, as the list `args`.",
);
pub const KILL_GRACE: FieldInfo = field(
    "kill_grace",
    Text,
    "The time between TERM and KILL. Default: 2s.",
);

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
