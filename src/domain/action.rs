//! A tool's own work: its mode, and the fields that belong to that mode.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    CommandAction, EnvEntries, Name, NameGlob, Object, OutputFormat, Risk, RunsOn, Step, Template,
    TemplateValue, words,
};

words! {
    pub enum Mode {
        Query = "query",
        Command = "command",
        Steps = "steps",
        Transform = "transform",
        Agent = "agent",
        Mcp = "mcp",
        Http = "http",
        Ops = "ops",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "snake_case")]
pub enum Action {
    Query(QueryAction),
    Command(CommandAction),
    Steps(StepsAction),
    Transform(TransformAction),
    Agent(AgentAction),
    Mcp(McpAction),
    Http(HttpAction),
    Ops(OpsAction),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QueryAction {
    #[serde(flatten)]
    pub sql: Sql,
    /// The user's own SQLite file; the journal when absent.
    pub database: Option<Template>,
    pub returns: Returns,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Sql {
    Written {
        query: String,
    },
    /// The names of the parameters that hold the whole SQL, and the values of its `:name`s.
    Given {
        query_from: String,
        values_from: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepsAction {
    pub steps: Vec<Step>,
    /// The tool's output. Without it, that is the last step's output.
    pub result: Option<TemplateValue>,
    /// `env`, `cwd` and `runs_on` are defaults for the tool's inline steps.
    #[serde(default, skip_serializing_if = "EnvEntries::is_empty")]
    pub env: EnvEntries,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Template>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<RunsOn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TransformAction {
    pub query: Option<String>,
    pub database: Option<Template>,
    pub system_prompt: Option<Template>,
    pub transform_prompt: Template,
    pub transform_model: Option<String>,
    pub write_query: Option<String>,
    /// The longest reply.
    pub max_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub model_options: Object,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentAction {
    pub system_prompt: Option<Template>,
    pub prompt: Option<Template>,
    pub model: Option<String>,
    /// In a tool that was loaded from the graph, this also has the tools that `can_call_globs` match.
    pub can_call: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub can_call_globs: Vec<NameGlob>,
    /// The model's calls of this risk or above need approval, as do the calls that those make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm_from: Option<Risk>,
    /// For each tool, the values that the model can neither see nor override.
    #[serde(default)]
    pub fixed_arguments: BTreeMap<Name, Object>,
    pub memory_mode: MemoryMode,
    pub max_turns: u32,
    /// The longest reply.
    pub max_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub model_options: Object,
    /// The most tokens that a run may use, in and out, over all turns.
    pub token_budget: u64,
    pub save_answer: Option<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct McpAction {
    pub server_name: String,
    pub remote_tool: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HttpAction {
    pub url: Template,
    pub method: String,
    pub headers: BTreeMap<String, Template>,
    /// A map, added to the address as its query.
    pub params: Option<TemplateValue>,
    pub json: Option<TemplateValue>,
    pub form: Option<TemplateValue>,
    /// A map of paths. With `form`, it makes a multipart body.
    pub files: Option<TemplateValue>,
    pub body: Option<Template>,
    pub save_to: Option<Template>,
    pub max_bytes: Option<u64>,
    /// How to read the body. Without it, the response's content type decides.
    pub output: Option<OutputFormat>,
    /// The request may be sent twice, whatever its method.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    /// The statuses that count as success. Empty means any 2xx.
    pub success_codes: Vec<u16>,
    /// The tool's output, as a template that sees `response`. Without it, the output is the body.
    pub result: Option<TemplateValue>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpsAction {
    pub operation: Operation,
}

words! {
    /// What a tool can do with the workspace itself. All but the last only read.
    pub enum Operation {
        Status = "status",
        History = "history",
        Run = "run",
        Log = "log",
        Diff = "diff",
        Source = "source",
        Schema = "schema",
        Validate = "validate",
        Write = "write",
    }
}

words! {
    #[derive(Default)]
    pub enum Returns {
        #[default]
        Rows = "rows",
        Row = "row",
        Value = "value",
        Changes = "changes",
    }
}

words! {
    #[derive(Default)]
    pub enum MemoryMode {
        #[default]
        Fresh = "fresh",
        Persistent = "persistent",
    }
}
