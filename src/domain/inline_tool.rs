//! Inline steps and shell tests run as tools of their own, which are derived here from the tool that holds them.

use std::collections::BTreeMap;

use super::{
    Action, Approval, CallKey, CommandAction, EnvEntries, Flow, Inline, Name, OutputFormat,
    Program, Risk, SandboxRules, StepList, StepTarget, Tool, TrustLevel,
};

impl Tool {
    fn env(&self) -> EnvEntries {
        match &self.action {
            Action::Command(action) => action.env.clone(),
            Action::Steps(action) => action.env.clone(),
            _ => EnvEntries::default(),
        }
    }

    /// Copies the tool's `cwd`, `env` and `runs_on` to the commands in `steps` and `finally`, whose own values win.
    /// `deps` and `context` get none: they run before the values that those templates read exist, and may be what makes
    /// the folder.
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
            if let StepTarget::Inline(inline) = &mut step.target {
                let command = &mut inline.command;
                command.cwd = command.cwd.take().or_else(|| cwd.clone());
                command.runs_on = command.runs_on.take().or_else(|| runs_on.clone());
                command.env = env.then(&command.env);
            }
        }
    }

    /// The tool that an inline step stands for. It has this tool's parameters and secrets, and runs in its sandbox.
    pub fn inline_tool(&self, id: &str, inline: &Inline) -> Self {
        let Inline {
            command,
            risk,
            approval,
            timeout,
            retry,
            kill_grace,
        } = inline.clone();
        let name = self.name.below(id);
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

    /// The names under which the tool's inline steps and shell tests are recorded.
    pub fn inline_names(&self) -> Vec<Name> {
        let mut names: Vec<Name> = self
            .written_steps()
            .filter(|step| step.inline().is_some())
            .map(|step| self.name.below(&step.id))
            .collect();
        for (list, count) in [
            (StepList::Preconditions, self.flow.preconditions.len()),
            (StepList::UpToDate, self.flow.up_to_date.len()),
        ] {
            for index in 0..count {
                names.push(self.name.below(&shell_test_id(list, index)));
            }
        }
        names
    }

    /// The tool for the inline step whose call has this key.
    pub fn inline_tool_at(&self, key: &CallKey) -> Option<Self> {
        for (list, steps) in self.step_lists() {
            if let Some((id, _)) = key.place_in(list) {
                let step = steps.iter().find(|step| step.id == id)?;
                return Some(self.inline_tool(id, step.inline()?));
            }
        }
        None
    }

    /// A shell test as a step, with its id. It runs where the tool's own command would.
    pub fn shell_test(&self, list: StepList, index: usize, script: &str) -> (String, Inline) {
        // An `up_to_date` test answers with its exit code, so no code is a failure.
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
        let inline = Inline {
            command,
            risk: Risk::ReadLocal,
            approval: Some(Approval::Automatic),
            timeout: None,
            retry: None,
            kill_grace: None,
        };
        (shell_test_id(list, index), inline)
    }
}

fn shell_test_id(list: StepList, index: usize) -> String {
    format!("{list}_{}", index + 1)
}
