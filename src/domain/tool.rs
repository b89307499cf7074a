//! A tool's definition, and what follows from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Action, Approval, CommandAction, Expression, Flow, Inclusion, Mode, Name, NameGlob, Operation,
    OutputFormat, Retry, Risk, RunPeriod, RunsOn, Span, Step, StepList, Template, words,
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
    /// Only other tools may call this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal: bool,
    /// The parameters that a command line may give without their flags, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positional: Vec<String>,
    /// Every word after the tool's name on a command line is an item of `FORWARDED_ARGS`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forward_args: bool,
    pub enabled: bool,
    #[serde(flatten)]
    pub action: Action,
    pub scope_keys: Vec<String>,
    pub input_schema: Option<Value>,
    pub output_schema: Option<Value>,
    /// The risk as declared, else derived from the action.
    pub risk: Risk,
    /// The tool's file has a `risk`. This does not affect what the tool does, so its digest leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declares_risk: bool,
    /// The approval as declared: `Settings::approval_of` gives the policy in force.
    pub approval: Option<Approval>,
    pub trust_level: TrustLevel,
    pub sandbox: SandboxRules,
    pub container_slug: Option<String>,
    /// The time limit of each attempt, with the mode's default filled in.
    pub timeout: Option<Span>,
    pub retry: Option<Retry>,
    pub secrets: Vec<String>,
    /// Like `secrets`, but empty when not set.
    #[serde(default)]
    pub optional_secrets: Vec<String>,
    /// Dotenv files for the tool's commands.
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
    pub produces: Option<ProductKind>,
    /// What one run is about, when that is more than a day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub period: Option<RunPeriod>,
    /// Runs in a model tool's place while no model is chosen.
    pub fallback: Option<Name>,
    pub template_version: Option<String>,
    #[serde(flatten)]
    pub flow: Flow,
}

/// What a sandboxed tool may reach beyond system folders and its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxRules {
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub network: bool,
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
    pub enum ProductKind {
        Card = "card",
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

    /// Whether the tool's output can be passed on as it comes, with nothing to check first.
    pub fn writes_plain_text(&self) -> bool {
        self.output_schema.is_none()
            && matches!(&self.action, Action::Command(command) if command.output == OutputFormat::Text)
    }

    /// The names of the tool's secrets, both required and optional.
    pub fn secret_names(&self) -> Vec<&String> {
        self.secrets.iter().chain(&self.optional_secrets).collect()
    }

    /// Whether the tool writes definitions. Such a tool can run anything, so a person decides on each call.
    pub fn writes_definitions(&self) -> bool {
        matches!(&self.action, Action::Ops(action) if action.operation == Operation::Write)
    }

    /// Whether the tool and its calls are kept from the journal. A sandboxed agent is not, so that the tools it lists
    /// still work.
    pub fn closes_journal(&self) -> bool {
        self.trust_level == TrustLevel::Sandboxed && self.mode() != Mode::Agent
    }

    /// Whether the tool sends a request that may do harm if it arrives twice.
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
        request
            .headers
            .keys()
            .any(|name| name.eq_ignore_ascii_case("idempotency-key"))
    }

    pub fn is_interactive(&self) -> bool {
        matches!(&self.action, Action::Command(command) if command.interactive)
    }

    /// The globs of tool names in `can_call` and in the steps.
    pub fn globs(&self) -> impl Iterator<Item = &NameGlob> {
        let offered = match &self.action {
            Action::Agent(action) => &action.can_call_globs[..],
            _ => &[],
        };
        offered.iter().chain(&self.flow.globs)
    }

    /// The model that the tool names, if any.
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

    /// The calls that the tool's author wrote, list by list.
    pub fn step_lists(&self) -> [(StepList, &[Step]); 4] {
        let own = match &self.action {
            Action::Agent(action) => (StepList::SaveAnswer, action.save_answer.as_slice()),
            Action::Steps(action) => (StepList::Steps, &action.steps[..]),
            _ => (StepList::Steps, &[][..]),
        };
        [
            (StepList::Deps, &self.flow.deps),
            (StepList::Context, &self.context),
            own,
            (StepList::Finally, &self.flow.finally),
        ]
    }

    pub fn written_steps(&self) -> impl Iterator<Item = &Step> {
        self.step_lists().into_iter().flat_map(|(_, steps)| steps)
    }

    /// The folder in which the tool's commands run, and from which its globs start.
    pub fn cwd(&self) -> Option<&Template> {
        match &self.action {
            Action::Command(action) => action.cwd.as_ref(),
            Action::Steps(action) => action.cwd.as_ref(),
            _ => None,
        }
    }

    pub fn runs_on(&self) -> Option<&RunsOn> {
        match &self.action {
            Action::Command(action) => action.runs_on.as_ref(),
            Action::Steps(action) => action.runs_on.as_ref(),
            _ => None,
        }
    }

    /// The tool's own command, and those of its inline steps.
    pub fn commands(&self) -> Vec<&CommandAction> {
        let mut commands = Vec::new();
        if let Action::Command(own) = &self.action {
            commands.push(own);
        }
        for inline in self.written_steps().filter_map(Step::inline) {
            commands.push(&inline.command);
        }
        commands
    }

    pub fn makes_calls(&self) -> bool {
        self.written_steps().next().is_some()
            || self.flow.has_shell_tests()
            || self.fallback.is_some()
            || matches!(self.action, Action::Agent(_))
    }

    /// The risks of the tool's inline steps and shell tests.
    pub fn inline_risks(&self) -> impl Iterator<Item = Risk> {
        let inline = self
            .written_steps()
            .filter_map(Step::inline)
            .map(|inline| inline.risk);
        inline.chain(self.flow.has_shell_tests().then_some(Risk::ReadLocal))
    }

    pub fn highest_own_risk(&self) -> Risk {
        self.inline_risks().fold(self.risk, Risk::max)
    }

    /// A copy of the tool for running only its `finally`. That was approved with the run, so it needs no approval
    /// unless the tool is now forbidden, and it waits for its lock without a limit.
    pub fn for_cleanup(&self) -> Self {
        let mut tool = self.clone();
        if tool.approval != Some(Approval::Never) {
            tool.approval = Some(Approval::Automatic);
        }
        if let Some(lock) = &mut tool.flow.lock {
            lock.wait = None;
        }
        if let Action::Command(command) = &mut tool.action {
            command.interactive = false;
        }
        tool
    }

    /// The folder that the tool was included from. It is empty for the workspace's root.
    pub fn folder(&self) -> &str {
        self.inclusion
            .as_ref()
            .map_or("", |inclusion| &inclusion.folder)
    }

    /// Whether a change to another file than its own can change its definition.
    pub fn depends_on_other_files(&self) -> bool {
        self.inclusion.is_some() || self.globs().next().is_some()
    }
}
