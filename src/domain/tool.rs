use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Approval, EnvEntries, Expression, Flow, Inclusion, Name, NameGlob, Object, Risk, RunsOn, Span,
    Step, Template, TemplateValue, words,
};

/// A checked definition. It serializes as its YAML fields, with the defaults filled in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub name: Name,
    pub display_name: String,
    pub description: String,
    pub version: Option<String>,
    pub tags: Vec<String>,
    /// Other names that a person may type. Definitions use `name`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<Name>,
    /// Only other tools may call it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
    /// The parameters that a command line may give without their flags, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positional: Vec<String>,
    /// Every word after its name on a command line is an item of `FORWARDED_ARGS`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forward_args: bool,
    pub enabled: bool,
    #[serde(flatten)]
    pub action: Action,
    pub scope_keys: Vec<String>,
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    /// As declared, else derived from the action.
    pub risk: Risk,
    /// Its file has a `risk`. This has no part in what it does, and so none in its digest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declares_risk: bool,
    /// As declared: `Settings::approval_of` gives the policy in force.
    pub approval: Option<Approval>,
    pub trust_level: TrustLevel,
    pub sandbox: SandboxRules,
    pub container_slug: Option<String>,
    /// Per attempt, with the mode's default filled in.
    pub timeout: Option<Span>,
    pub retry: Option<Retry>,
    pub secrets: Vec<String>,
    /// Like `secrets`, but empty when not set.
    #[serde(default)]
    pub optional_secrets: Vec<String>,
    /// Files of variables for its commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dotenv: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inclusion: Option<Inclusion>,
    /// Programs that must be on PATH.
    pub requires: Vec<String>,
    /// The `vars` that the settings must have, each with what to set it to.
    #[serde(default)]
    pub requires_vars: BTreeMap<String, String>,
    pub context: Vec<Step>,
    pub skip_if: Option<Expression>,
    pub produces: Option<Product>,
    /// What one run is about, when that is more than a day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<super::RunPeriod>,
    /// Runs in a model tool's place while no model is chosen.
    pub fallback: Option<Name>,
    pub template_version: Option<String>,
    #[serde(flatten)]
    pub flow: Flow,
}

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
pub struct CommandAction {
    #[serde(flatten)]
    pub program: Program,
    pub env: EnvEntries,
    pub cwd: Option<Template>,
    pub stdin: Option<Template>,
    pub output: OutputFormat,
    pub success_codes: Vec<i32>,
    pub interactive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<RunsOn>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Program {
    Argv { command: Vec<Template> },
    Script { script: String, shell: Vec<String> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepsAction {
    pub steps: Vec<Step>,
    /// The last step's output when absent.
    pub result: Option<TemplateValue>,
    /// These three are for the commands that are written in the tool.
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
    /// As the graph gives it, this also has the tools that `can_call_globs` match.
    pub can_call: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub can_call_globs: Vec<NameGlob>,
    /// The model's calls of this risk or above, and their own calls, ask first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirm_from: Option<Risk>,
    /// By tool: values that the model can neither see nor override.
    #[serde(default)]
    pub fixed_arguments: BTreeMap<Name, Object>,
    pub memory_mode: MemoryMode,
    pub max_turns: u32,
    /// The longest reply.
    pub max_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub model_options: Object,
    /// Tokens in and out, over all turns.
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
    /// By the response's content type when absent.
    pub output: Option<OutputFormat>,
    /// The request may be sent twice, whatever its method.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
    /// Any 2xx when empty.
    pub success_codes: Vec<u16>,
    /// Sees `response`. The body when absent.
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

/// What a sandboxed tool may reach beyond system folders and its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxRules {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub network: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// In all, counting the first.
    pub attempts: u32,
    /// Before the second attempt; it doubles after that.
    pub delay: Span,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<Span>,
    /// Only a command that exits with one of these is tried again, if there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exit_codes: Vec<i32>,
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
    pub enum OutputFormat {
        #[default]
        Text = "text",
        Json = "json",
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

words! {
    #[derive(Default)]
    pub enum TrustLevel {
        #[default]
        Direct = "direct",
        Sandboxed = "sandboxed",
    }
}

words! {
    pub enum Product {
        Card = "card",
    }
}

impl CommandAction {
    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        let argv = if let Program::Argv { command } = &self.program {
            &command[..]
        } else {
            &[]
        };
        argv.iter()
            .chain(self.env.values())
            .chain(&self.stdin)
            .chain(&self.cwd)
            .chain(self.runs_on.iter().flat_map(RunsOn::parts))
    }

    /// Where it runs, unless that is here.
    pub fn elsewhere(&self) -> Option<&RunsOn> {
        self.runs_on.as_ref().filter(|it| !it.is_local())
    }
}

impl Tool {
    pub const FORWARDED_ARGS: &str = "args";

    pub fn mode(&self) -> Mode {
        match self.action {
            Action::Query(_) => Mode::Query,
            Action::Command(_) => Mode::Command,
            Action::Steps(_) => Mode::Steps,
            Action::Transform(_) => Mode::Transform,
            Action::Agent(_) => Mode::Agent,
            Action::Mcp(_) => Mode::Mcp,
            Action::Http(_) => Mode::Http,
            Action::Ops(_) => Mode::Ops,
        }
    }

    /// Whether its output can be passed on as it comes, with nothing to check first.
    pub fn writes_plain_text(&self) -> bool {
        self.output_schema.is_none()
            && matches!(&self.action, Action::Command(command) if command.output == OutputFormat::Text)
    }

    /// Required and optional alike.
    pub fn secret_names(&self) -> Vec<&String> {
        self.secrets.iter().chain(&self.optional_secrets).collect()
    }

    /// Whoever can do that can run anything, so a person decides on each call.
    pub fn writes_definitions(&self) -> bool {
        matches!(&self.action, Action::Ops(action) if action.operation == Operation::Write)
    }

    /// A sandbox keeps the journal from a tool and its calls. An agent's leaves it the tools that it lists.
    pub fn closes_journal(&self) -> bool {
        self.trust_level == TrustLevel::Sandboxed && self.mode() != Mode::Agent
    }

    /// Whether it sends a request that may do harm if it arrives twice.
    pub fn must_send_once(&self) -> bool {
        let Action::Http(request) = &self.action else {
            return false;
        };
        let is_safe = request.idempotent || self.risk.only_reads();
        matches!(request.method.as_str(), "POST" | "PATCH") && !is_safe
    }

    pub fn sends_idempotency_key(&self) -> bool {
        let Action::Http(request) = &self.action else {
            return false;
        };
        let mut headers = request.headers.keys();
        headers.any(|name| name.eq_ignore_ascii_case("idempotency-key"))
    }

    pub fn is_interactive(&self) -> bool {
        matches!(&self.action, Action::Command(command) if command.interactive)
    }

    /// Those in `can_call`, and those of its steps.
    pub fn globs(&self) -> impl Iterator<Item = &NameGlob> {
        let offered = match &self.action {
            Action::Agent(action) => &action.can_call_globs[..],
            _ => &[],
        };
        offered.iter().chain(&self.flow.globs)
    }

    /// The model that it names, if it does.
    pub fn wanted_model(&self) -> Option<&str> {
        match &self.action {
            Action::Agent(agent) => agent.model.as_deref(),
            Action::Transform(transform) => transform.transform_model.as_deref(),
            _ => None,
        }
    }

    pub fn uses_model(&self) -> bool {
        matches!(self.action, Action::Agent(_) | Action::Transform(_))
    }

    /// Every tool that this one can call directly, once each: its CAN_CALL edges.
    pub fn callees(&self) -> Vec<&Name> {
        let offered = if let Action::Agent(action) = &self.action {
            &action.can_call[..]
        } else {
            &[]
        };
        let mut names = Vec::new();
        for name in self
            .written_steps()
            .filter_map(Step::callee)
            .chain(offered)
            .chain(&self.fallback)
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }
}

impl CommandAction {
    /// The name under which `stdin` sees which files are private.
    pub const WITHHELD_FILES: &str = "withheld_files";
}
