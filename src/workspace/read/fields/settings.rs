//! The fields of `tools.yaml`.

use super::shape::FieldShape::{
    Boolean, Integer, Map, NamedRecords, Record, Records, Text, TextMap, Texts,
};
use super::shape::{FieldInfo, FieldShape, field, one_of};
use super::shared::{HEADERS, MODEL_OPTIONS, SECRETS};
use crate::domain::{Api, ContainerEngine};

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
        one_of::<ContainerEngine>(),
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
    field("api", one_of::<Api>(), "The protocol that it speaks."),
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
        FieldShape::Number,
        "For a million tokens that are sent.",
    ),
    field(
        "output",
        FieldShape::Number,
        "For a million tokens that the model writes.",
    ),
    field(
        "cached_input",
        FieldShape::Number,
        "For a million that the service reads from its cache. Default: as `input`.",
    ),
    field(
        "cache_write",
        FieldShape::Number,
        "For a million that it writes to its cache. Default: 1.25 times `input`.",
    ),
];

pub const BUDGET: &[FieldInfo] = &[
    field("day", FieldShape::Number, "The most to spend in one day."),
    field(
        "month",
        FieldShape::Number,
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
