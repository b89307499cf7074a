//! `vars`, which the settings give to every tool, and the workspace as one tree of calls sees it.

use std::sync::Arc;

use serde_json::Value;

use super::{Catalog, Session, Workspace};
use crate::domain::{Inclusion, Object, Tool, Variables, VarsView, input, suggest};
use crate::error::{Error, Result};

impl Session {
    /// The workspace for a tree that is about to run. It has fetched and computed nothing yet.
    pub fn workspace_to_run(&self, catalog: Option<&Catalog>, vars: &Object) -> Workspace {
        let mut workspace = self.workspace.computing();
        workspace.settings.vars.extend(vars.clone());
        workspace.var_overrides.clone_from(vars);
        let has_files = |tool: &Tool| !workspace.dotenv_files(Some(tool), false).is_empty();
        if catalog.is_none_or(|catalog| catalog.tools().any(has_files)) {
            workspace.secret_names = Some(Arc::new(self.secret_names_in_files()));
        }
        workspace
    }

    /// Like `workspace_to_run`, for inspecting such a tree. It starts no program.
    pub fn workspace_to_inspect(&self, catalog: &Catalog, vars: &Object) -> Workspace {
        let mut workspace = self.workspace_to_run(Some(catalog), vars);
        workspace.computes = false;
        workspace.policy.starts_no_programs = true;
        workspace
    }
}

impl Workspace {
    /// A copy that may run the scripts under `computed`, and has fetched and computed nothing yet.
    pub fn computing(&self) -> Self {
        Self {
            lazy_values: Arc::default(),
            computes: true,
            ..self.clone()
        }
    }

    /// Gives templates `vars`. An included folder's values override the settings', and `--var` overrides both.
    pub fn provide_vars(&self, variables: &mut Variables, inclusion: Option<&Inclusion>) {
        let plain = self.plain_vars(inclusion);
        if self.settings.computed.is_empty() {
            return variables.set("vars", &plain);
        }
        variables.set_vars(VarsView {
            plain,
            computed: self.settings.computed.keys().cloned().collect(),
            compute: self.computer(),
        });
    }

    pub(super) fn plain_vars(&self, inclusion: Option<&Inclusion>) -> Object {
        let mut vars = self.settings.vars.clone();
        if let Some(inclusion) = inclusion {
            vars.extend(inclusion.vars.clone());
            vars.extend(self.var_overrides.clone());
        }
        vars
    }

    /// The plain `vars`, and those computed ones that the templates in `definitions` may read.
    pub fn vars_for(&self, definitions: &Value) -> Result<Object> {
        let mut vars = self.settings.vars.clone();
        if self.settings.computed.is_empty() {
            return Ok(vars);
        }
        let texts = definitions.to_string();
        for name in self.settings.computed.keys() {
            if !mentions_var(&texts, name) {
                vars.shift_remove(name);
            } else if !vars.contains_key(name) {
                vars.insert(name.clone(), self.compute(name)?.into());
            }
        }
        Ok(vars)
    }

    /// Reads `NAME=VALUE`. The value takes the type of the one that it replaces.
    pub fn read_var(&self, catalog: &Catalog, assignment: &str) -> Result<(String, Value)> {
        let (name, text) = assignment
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| {
                Error::usage("it needs a name and a value").hint("write --var NAME=VALUE")
            })?;
        let kind = match self.plain_vars(catalog.root.inclusion.as_ref()).get(name) {
            Some(Value::Bool(_)) => "boolean",
            Some(Value::Number(_)) => "number",
            Some(Value::Array(_)) => "array",
            Some(Value::Object(_)) => "object",
            None if !self.settings.computed.contains_key(name)
                && !self.is_var_read_by(&Vec::from_iter(catalog.tools()), name) =>
            {
                let hint = suggest::did_you_mean(name, self.settings.var_names());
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

    /// Whether any of `tools` may read `vars.NAME`. In doubt, the answer is yes.
    pub fn is_var_read_by(&self, tools: &[&Tool], name: &str) -> bool {
        let texts = serde_json::json!([tools, self.settings.env]).to_string();
        mentions_var(&texts, name)
            || tools
                .iter()
                .any(|tool| tool.requires_vars.contains_key(name))
    }
}

/// Whether templates in `texts` may read `vars.NAME`. Those that index `vars`, or use it whole, may read any name.
fn mentions_var(texts: &str, name: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mention = format!("vars.{name}");
    let mut after_mentions = texts.split(&mention).skip(1);
    [
        "vars[", "vars }}", "vars}}", "vars |", "vars|", "in vars", "= vars ",
    ]
    .iter()
    .any(|whole| texts.contains(whole))
        || after_mentions.any(|after| !after.starts_with(is_word))
}
