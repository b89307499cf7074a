//! `vars` and `env`, which the settings give to every tool.

use std::borrow::Cow;

use serde_json::Value;

use super::{Catalog, SETTINGS_FILE, Workspace};
use crate::domain::{
    EnvView, Object, SharedEnv, Template, Tool, Variables, input, plain_text, suggest,
};
use crate::error::{Error, Result};

const FOLDER_VARIABLE: &str = "TOOLS_WORKSPACE_DIR";

impl Workspace {
    /// The workspace's folder, and the settings' `env` worked out against the caller's environment.
    pub fn shared_env(&self) -> Result<SharedEnv> {
        self.shared_variables().collect()
    }

    /// What templates see as `env`. A fault in the settings' `env` is left for a command to report.
    pub fn env_view(&self, is_sandboxed: bool) -> EnvView {
        let surroundings = self.surroundings.clone();
        if is_sandboxed {
            EnvView::PathOnly(surroundings)
        } else {
            EnvView::Whole(surroundings, self.shared_variables().flatten().collect())
        }
    }

    fn shared_variables(&self) -> impl Iterator<Item = Result<(String, Option<String>)>> {
        let folder = (
            FOLDER_VARIABLE.to_owned(),
            Some(self.root.to_string_lossy().into_owned()),
        );
        let mut variables = Variables::default();
        if !self.settings.env.is_empty() {
            variables.set("vars", &self.settings.vars);
            variables.set_env(EnvView::Whole(
                self.surroundings.clone(),
                SharedEnv::from([folder.clone()]),
            ));
        }
        let evaluate = move |(name, template): (&String, &Template)| {
            let within = |error: Error| error.within(format!("env {name} in {SETTINGS_FILE}"));
            let value = template.evaluate(&variables).map_err(within)?;
            Ok((name.clone(), (!value.is_null()).then(|| plain_text(&value))))
        };
        std::iter::once(Ok(folder)).chain(self.settings.env.iter().map(evaluate))
    }

    /// The workspace as one tree of calls sees it.
    pub fn with_vars(&self, overrides: &Object) -> Cow<'_, Self> {
        let mut workspace = Cow::Borrowed(self);
        if !overrides.is_empty() {
            workspace.to_mut().settings.vars.extend(overrides.clone());
        }
        workspace
    }

    /// Reads `NAME=VALUE`. The value takes the type of the one that it replaces.
    pub fn read_var(&self, catalog: &Catalog, assignment: &str) -> Result<(String, Value)> {
        let (name, text) = assignment
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| {
                Error::usage("it needs a name and a value").hint("write --var NAME=VALUE")
            })?;
        let kind = match self.settings.vars.get(name) {
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(_)) => "number",
            Some(Value::Array(_)) => "array",
            Some(Value::Object(_)) => "object",
            None if !self.is_var_read_by(&Vec::from_iter(catalog.tools()), name) => {
                let hint =
                    suggest::did_you_mean(name, self.settings.vars.keys().map(String::as_str));
                let error = format!(
                    "`{name}` is not in `vars`, and {} does not read it",
                    catalog.root.name
                );
                return Err(Error::usage(error).maybe_hint(hint));
            }
            _ => "string",
        };
        let value = input::from_text(&serde_json::json!({"type": kind}), text);
        Ok((name.to_owned(), value.map_err(|error| error.within(name))?))
    }

    /// Errs towards yes.
    pub fn is_var_read_by(&self, tools: &[&Tool], name: &str) -> bool {
        let texts = serde_json::json!([tools, self.settings.env]).to_string();
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let mention = format!("vars.{name}");
        texts.contains("vars[")
            || texts
                .split(&mention)
                .skip(1)
                .any(|after| !after.starts_with(is_word))
            || tools
                .iter()
                .any(|tool| tool.requires_vars.contains_key(name))
    }
}
