//! The fields that tools of every mode have.

use super::shape::FieldShape::{Boolean, Map, Record, Records, Text, TextMap, Texts};
use super::shape::{FieldInfo, field, one_of};
use super::shared::{
    APPROVAL, DESCRIPTION, DISPLAY_NAME, ENABLED, KILL_GRACE, NAME, RETRY_FIELD, RISK, SECRETS,
    TEMPLATE_VERSION, TIMEOUT,
};
use super::step::STEP;
use crate::domain::{Mode, Otherwise, ProductKind, RunPeriod, TrustLevel};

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
        one_of::<Mode>(),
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
        one_of::<TrustLevel>(),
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
        one_of::<RunPeriod>(),
        "One run is about the week or the month of its date, so `backfill` runs once for each.",
    ),
    field(
        "produces",
        one_of::<ProductKind>(),
        "The run fails unless it, or a call of it, writes a card.",
    ),
    TEMPLATE_VERSION,
];

pub const SANDBOX: &[FieldInfo] = &[
    field("read", Texts, "Paths that it may read."),
    field("write", Texts, "Paths that it may read and write."),
    field("network", Boolean, "Whether it may use the network."),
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
        one_of::<Otherwise>(),
        "What the run does when that wait is over. Default: fail.",
    ),
];

pub const PRECONDITION: &[FieldInfo] = &[
    field("script", Text, "A shell test."),
    field("message", Text, "What to say when it fails."),
];
