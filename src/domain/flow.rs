//! What happens round a tool's own work: what runs before and after it, and what keeps it from running.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Action, Approval, CallKey, CommandAction, EnvEntries, Inline, Name, NameGlob, OutputFormat,
    Program, Risk, RunsOn, SandboxRules, Span, Step, StepList, Target, Template, Tool, TrustLevel,
    words,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flow {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finally: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lock: Option<Lock>,
    /// Globs. One that starts with `!` leaves files out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Template>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub generates: Vec<Template>,
    /// Shell tests that must all pass for the run to be skipped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub up_to_date: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub preconditions: Vec<Precondition>,
    /// Between TERM and KILL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kill_grace: Option<Span>,
    /// The globs that its steps name tools by.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub globs: Vec<NameGlob>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub name: Template,
    /// Without a limit when absent.
    pub wait: Option<Span>,
    pub otherwise: Otherwise,
}

words! {
    /// What a run does when its wait for a lock is over.
    #[derive(Default)]
    pub enum Otherwise {
        #[default]
        Fail = "fail",
        Skip = "skip",
    }
}

/// A shell test that must pass for the run to start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Precondition {
    pub script: String,
    pub message: Option<String>,
}

impl Flow {
    pub fn has_files(&self) -> bool {
        !self.sources.is_empty() || !self.generates.is_empty()
    }

    pub fn has_shell_tests(&self) -> bool {
        !self.up_to_date.is_empty() || !self.preconditions.is_empty()
    }
}

impl Tool {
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

    /// Where its own commands run, and its globs start.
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

    /// Its own command, and those of its inline steps.
    pub fn commands(&self) -> Vec<&CommandAction> {
        let inline = self.written_steps().filter_map(Step::inline);
        let mut commands: Vec<&CommandAction> = inline.map(|it| &it.command).collect();
        if let Action::Command(own) = &self.action {
            commands.insert(0, own);
        }
        commands
    }

    fn env(&self) -> EnvEntries {
        match &self.action {
            Action::Command(action) => action.env.clone(),
            Action::Steps(action) => action.env.clone(),
            _ => EnvEntries::default(),
        }
    }

    /// Gives its `cwd`, `env` and `runs_on` to the commands in `steps` and `finally`, whose own win. `deps` and `context`
    /// get none: they come before what those templates read, and may be what makes the folder.
    pub fn pass_down_to_inline_steps(&mut self) {
        let cwd = self.cwd().cloned();
        let env = self.env();
        let runs_on = self.runs_on().cloned();
        let steps = if let Action::Steps(action) = &mut self.action {
            &mut action.steps[..]
        } else {
            &mut []
        };
        for step in steps.iter_mut().chain(&mut self.flow.finally) {
            if let Target::Inline(inline) = &mut step.target {
                let command = &mut inline.command;
                command.cwd = command.cwd.take().or_else(|| cwd.clone());
                command.runs_on = command.runs_on.take().or_else(|| runs_on.clone());
                command.env = env.then(&command.env);
            }
        }
    }

    pub fn makes_calls(&self) -> bool {
        self.written_steps().next().is_some()
            || self.flow.has_shell_tests()
            || self.fallback.is_some()
            || matches!(self.action, Action::Agent(_))
    }

    /// Those of the commands that are written in it.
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

    /// The tool that an inline step stands for. It has this tool's parameters and secrets, and runs in its sandbox.
    pub fn inline_tool(&self, id: &str, inline: &Inline) -> Self {
        let (
            Inline {
                command,
                risk,
                approval,
                timeout,
                retry,
                kill_grace,
            },
            name,
        ) = (inline.clone(), self.name.below(id));
        Self {
            display_name: name.to_string(),
            name,
            description: self.description.clone(),
            version: None,
            tags: Vec::new(),
            aliases: Vec::new(),
            internal: true,
            positional: self.word_parameters(),
            forward_args: false,
            enabled: true,
            action: Action::Command(command),
            scope_keys: self.scope_keys.clone(),
            input_schema: self.input_schema.clone(),
            output_schema: None,
            risk,
            declares_risk: false,
            approval,
            trust_level: TrustLevel::Direct,
            sandbox: SandboxRules::default(),
            container_slug: None,
            timeout,
            retry,
            secrets: self.secrets.clone(),
            optional_secrets: self.optional_secrets.clone(),
            dotenv: self.dotenv.clone(),
            inclusion: self.inclusion.clone(),
            requires: Vec::new(),
            requires_vars: BTreeMap::new(),
            context: Vec::new(),
            skip_if: None,
            produces: None,
            period: None,
            fallback: None,
            template_version: None,
            flow: Flow {
                kill_grace: kill_grace.or(self.flow.kill_grace),
                ..Flow::default()
            },
        }
    }

    /// What its inline steps and its shell tests go by.
    pub fn inline_names(&self) -> Vec<Name> {
        let steps = self
            .written_steps()
            .filter(|step| step.inline().is_some())
            .map(|step| step.id.clone());
        let tests = [
            (StepList::Preconditions, self.flow.preconditions.len()),
            (StepList::UpToDate, self.flow.up_to_date.len()),
        ];
        let tests = tests
            .into_iter()
            .flat_map(|(list, count)| (0..count).map(move |it| self.shell_test(list, it, "").0));
        steps.chain(tests).map(|id| self.name.below(&id)).collect()
    }

    /// That of the inline step whose call has this key.
    pub fn inline_tool_at(&self, key: &CallKey) -> Option<Self> {
        let (id, steps) = self
            .step_lists()
            .into_iter()
            .find_map(|(list, steps)| Some((key.place_in(list)?.0, steps)))?;
        Some(self.inline_tool(id, steps.iter().find(|step| step.id == id)?.inline()?))
    }

    /// As it is let in only to do its `finally`: that was agreed to with the run, and it waits for its lock.
    pub fn for_cleanup(&self) -> Self {
        let mut tool = self.clone();
        tool.approval = tool
            .approval
            .filter(|it| *it == Approval::Never)
            .or(Some(Approval::Automatic));
        tool.flow.lock.iter_mut().for_each(|lock| lock.wait = None);
        if let Action::Command(command) = &mut tool.action {
            command.interactive = false;
        }
        tool
    }

    /// A shell test as a step, with its id. It runs where the tool's own command would.
    pub fn shell_test(&self, list: StepList, index: usize, script: &str) -> (String, Inline) {
        // Not being up to date is no failure.
        let last_success = if list == StepList::UpToDate { 255 } else { 0 };
        let command = CommandAction {
            program: Program::Script {
                script: script.to_owned(),
                shell: vec!["bash".into(), "-ec".into()],
            },
            env: self.env(),
            cwd: self.cwd().cloned(),
            stdin: None,
            output: OutputFormat::Text,
            success_codes: (0..=last_success).collect(),
            interactive: false,
            runs_on: self.runs_on().cloned(),
        };
        let (risk, approval) = (Risk::ReadLocal, Some(Approval::Automatic));
        (
            format!("{list}_{}", index + 1),
            Inline {
                command,
                risk,
                approval,
                timeout: None,
                retry: None,
                kill_grace: None,
            },
        )
    }
}
