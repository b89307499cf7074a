//! The settings of a workspace, from `tools.yaml`.

use std::collections::BTreeMap;

use super::{
    Approval, Budget, ContainerEngine, EnvEntries, Include, Object, Price, Risk, Size, Span,
    Template, Tool, words,
};
use crate::clock::Zone;

/// `tools.yaml`. Paths are as written: `Workspace::path` resolves them.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub timezone: Option<Zone>,
    pub notes_dir: Option<String>,
    /// Globs and `#tags` that make a note private.
    pub notes_exclude: Vec<String>,
    /// Whether `note add` appends to the day's file.
    pub notes_append: bool,
    pub cards_dir: Option<String>,
    /// `provider/id`. Without it nothing is sent to an embedding service.
    pub embedding_model: Option<String>,
    pub state_dir: Option<String>,
    /// `provider/id`, or an alias in `models`. Without it nothing is sent to any model.
    pub model: Option<String>,
    pub models: BTreeMap<String, String>,
    pub providers: BTreeMap<String, Provider>,
    /// The price of each model, under the name that the settings give it.
    pub prices: BTreeMap<String, Price>,
    pub budget: Budget,
    pub mcp_servers: BTreeMap<String, McpServer>,
    /// Replaces `Risk::default_approval` for the risks that it names.
    pub approval_defaults: BTreeMap<Risk, Approval>,
    pub approval_expiry: Option<Span>,
    /// How long finished runs are kept; for ever when absent.
    pub retention: Option<Span>,
    /// The caps on one run's log, and on all logs together.
    pub max_log_size: Option<Size>,
    pub max_total_log_size: Option<Size>,
    /// How many scheduled runs go at once.
    pub max_parallel: Option<usize>,
    pub container_engine: Option<ContainerEngine>,
    /// Values that every template sees as `vars.NAME`.
    pub vars: Object,
    /// Variables for every command that is not sandboxed.
    pub env: EnvEntries,
    /// Dotenv files for every command that is not sandboxed.
    pub dotenv: Vec<String>,
    /// The `vars` that a script prints.
    pub computed: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub include: Vec<Include>,
}

/// Where a secret that is not in the environment comes from.
#[derive(Debug, Clone)]
pub enum SecretSource {
    Command(Vec<String>),
    File(String),
}

words! {
    pub enum Api {
        OpenAi = "openai",
        Responses = "openai-responses",
        Anthropic = "anthropic",
        Ollama = "ollama",
    }
}

/// A provider as written. For one that is known already, what is left out keeps its default.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Provider {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub model_options: Object,
}

#[derive(Debug, Clone)]
pub struct McpServer {
    /// A program on stdio. Empty exactly when `url` is set.
    pub command: Vec<Template>,
    pub cwd: Option<String>,
    pub env: EnvEntries,
    pub url: Option<Template>,
    pub headers: BTreeMap<String, Template>,
    /// Variables that the program is given, and that the templates here see as `secrets.NAME`.
    pub secrets: Vec<String>,
    /// Like `secrets`, but empty when they are not set.
    pub optional_secrets: Vec<String>,
    /// A file like `.env`, whose variables the program is given.
    pub env_file: Option<String>,
}

impl Settings {
    /// The names in `vars` and in `computed`.
    pub fn var_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.vars
            .keys()
            .chain(self.computed.keys())
            .map(String::as_str)
    }

    /// The approval that a tool needs in this workspace.
    pub fn approval_of(&self, tool: &Tool) -> Approval {
        let by_risk = self.approval_defaults.get(&tool.risk).copied();
        let mut default = by_risk.unwrap_or(tool.risk.default_approval());
        if let Some(inclusion) = &tool.inclusion
            && let Some(of_folder) = inclusion.approval_defaults.get(&tool.risk)
        {
            default = default.max(*of_folder);
        }
        let policy = tool.approval.unwrap_or(default);
        if tool.writes_definitions() {
            policy.max(Approval::Confirm)
        } else {
            policy
        }
    }

    pub fn approval_expiry(&self) -> Span {
        self.approval_expiry.unwrap_or(Span::seconds(7 * 86_400))
    }
}
