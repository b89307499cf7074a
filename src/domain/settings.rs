use std::collections::BTreeMap;

use super::{
    Approval, Budget, ContainerEngine, Object, Price, Risk, Size, Span, Template, Tool, words,
};
use crate::clock::Zone;

/// `tools.yaml`. Paths are as written: `Workspace::path` resolves them.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub timezone: Option<Zone>,
    pub notes_dir: Option<String>,
    /// Globs and `#tags` that make a note private.
    pub notes_exclude: Vec<String>,
    /// `note add` writes to the day's file.
    pub notes_append: bool,
    pub cards_dir: Option<String>,
    /// `provider/id`. Without it nothing is sent to an embedding service.
    pub embedding_model: Option<String>,
    pub state_dir: Option<String>,
    /// `provider/id`, or an alias in `models`. Without it nothing is sent to any model.
    pub model: Option<String>,
    pub models: BTreeMap<String, String>,
    pub providers: BTreeMap<String, Provider>,
    /// By model, as written.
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
    pub env: BTreeMap<String, Template>,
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
    pub env: BTreeMap<String, Template>,
    pub url: Option<Template>,
    pub headers: BTreeMap<String, Template>,
    /// Variables that the program is given, and that the templates here see as `secrets.NAME`.
    pub secrets: Vec<String>,
    /// The same, but empty when they are not set.
    pub optional_secrets: Vec<String>,
    /// A file like `.env`, whose variables the program is given.
    pub env_file: Option<String>,
}

impl Settings {
    pub fn approval_of(&self, tool: &Tool) -> Approval {
        let by_risk = self.approval_defaults.get(&tool.risk).copied();
        let policy = tool
            .approval
            .or(by_risk)
            .unwrap_or(tool.risk.default_approval());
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
