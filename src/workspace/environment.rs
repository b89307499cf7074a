//! The variables that a command gets before its own `env`: those of the `dotenv` files, and of `env` in the settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{SETTINGS_FILE, Workspace, dotenv};
use crate::domain::{EnvView, Inclusion, SharedEnv, Tool, Variables, interpolation};
use crate::error::{Error, Result};

pub const FOLDER_VARIABLE: &str = "TOOLS_WORKSPACE_DIR";

/// A value of a dotenv file, with its references filled in.
pub(super) struct ExpandedValue {
    pub value: Result<String>,
    /// The names of the secrets that the value is made of.
    pub secrets: BTreeSet<String>,
}

/// The variables that could be worked out, and why the first of the others could not.
#[derive(Default)]
struct PartialEnv {
    variables: SharedEnv,
    fault: Option<Error>,
}

impl PartialEnv {
    fn add(&mut self, name: String, value: Result<Option<String>>) {
        match value {
            Ok(value) => {
                self.variables.insert(name, value);
            }
            Err(error) => {
                self.fault.get_or_insert(error);
            }
        }
    }

    fn into_result(self) -> Result<SharedEnv> {
        match self.fault {
            Some(error) => Err(error),
            None => Ok(self.variables),
        }
    }
}

impl Workspace {
    /// The variables for a command that belongs to no tool.
    pub fn shared_env(&self) -> Result<SharedEnv> {
        self.build_env(None, None, false).into_result()
    }

    pub fn env_for(&self, tool: &Tool, is_sandboxed: bool) -> Result<SharedEnv> {
        self.build_env(Some(tool), tool.inclusion.as_ref(), is_sandboxed)
            .into_result()
    }

    /// The variables that can be worked out. An error in another is left for the command that needs it to report.
    pub(super) fn lenient_env(&self, inclusion: Option<&Inclusion>) -> SharedEnv {
        self.build_env(None, inclusion, false).variables
    }

    /// What templates see as `env`.
    pub fn env_view(&self, is_sandboxed: bool) -> EnvView {
        self.env_view_of(
            self.build_env(None, None, is_sandboxed).variables,
            is_sandboxed,
        )
    }

    pub fn env_view_for(&self, tool: &Tool, is_sandboxed: bool) -> EnvView {
        let env = self.build_env(Some(tool), tool.inclusion.as_ref(), is_sandboxed);
        self.env_view_of(env.variables, is_sandboxed)
    }

    fn env_view_of(&self, set: SharedEnv, is_sandboxed: bool) -> EnvView {
        EnvView {
            inherited: self.surroundings.clone(),
            is_sandboxed,
            set,
        }
    }

    fn build_env(
        &self,
        tool: Option<&Tool>,
        inclusion: Option<&Inclusion>,
        is_sandboxed: bool,
    ) -> PartialEnv {
        let mut env = PartialEnv::default();
        if let Err(error) = self.add_dotenv(&mut env, tool, is_sandboxed) {
            env.fault = Some(error);
        }
        if is_sandboxed {
            return env;
        }
        let root = self.root.to_string_lossy().into_owned();
        env.add(FOLDER_VARIABLE.to_owned(), Ok(Some(root)));

        let mut layers = vec![(&self.settings.env, None)];
        if let Some(folder) = inclusion {
            layers.push((&folder.env, inclusion));
        }
        for (entries, inclusion) in layers {
            if entries.is_empty() {
                continue;
            }
            let mut variables = Variables::default();
            self.provide_vars(&mut variables, inclusion);
            variables.set_env(self.env_view_of(env.variables.clone(), false));
            for (name, value) in entries.evaluate(&variables) {
                let value =
                    value.map_err(|error| error.within(format!("env {name} in {SETTINGS_FILE}")));
                env.add(name, value);
            }
        }
        env
    }

    /// Adds the variables of the `dotenv` files. A secret is left out, and so is a value that is made of one, unless
    /// the tool has that secret.
    fn add_dotenv(
        &self,
        env: &mut PartialEnv,
        tool: Option<&Tool>,
        is_sandboxed: bool,
    ) -> Result<()> {
        let files = self.dotenv_files(tool, is_sandboxed);
        // A test's verdict must not depend on files that git ignores.
        if files.is_empty() || self.policy.fakes_secrets {
            return Ok(());
        }
        let unknown = || Error::failed("`dotenv` is read only for a run");
        let secrets = self.secret_names.as_deref().ok_or_else(unknown)?;
        let secrets = secrets.as_ref().map_err(Error::clone)?;
        let own = tool.map(Tool::secret_names).unwrap_or_default();
        for (name, expanded) in self.fill(&files, &|name| secrets.contains(name), is_sandboxed)? {
            if secrets.contains(&name) {
                continue;
            }
            // An inherited value wins over the file's. It is set explicitly, so that a command on another machine gets
            // it too.
            if !is_sandboxed && let Some(inherited) = self.surroundings.variable_os(&name) {
                if let Some(value) = inherited.to_str() {
                    env.add(name, Ok(Some(value.to_owned())));
                }
            } else if expanded.secrets.iter().all(|secret| own.contains(&secret)) {
                env.add(name, expanded.value.map(Some));
            }
        }
        Ok(())
    }

    /// The `dotenv` files that apply to `tool`. A later file overrides an earlier one. A sandboxed tool has only its
    /// own.
    pub(super) fn dotenv_files(&self, tool: Option<&Tool>, is_sandboxed: bool) -> Vec<PathBuf> {
        let mut files = Vec::new();
        if !is_sandboxed {
            files.extend(self.settings.dotenv.iter().map(|file| self.path(file)));
            if let Some(tool) = tool
                && let Some(inclusion) = &tool.inclusion
            {
                files.extend(inclusion.dotenv.iter().map(|file| self.path(file)));
            }
        }
        if let Some(tool) = tool {
            files.extend(tool.dotenv.iter().map(|file| self.path_for(tool, file)));
        }
        files
    }

    /// Expands the `dotenv` files of `tool`, treating `wanted` as a secret even if the names of the secrets are not
    /// known yet.
    pub(super) fn expand_for_secrets(
        &self,
        tool: Option<&Tool>,
        wanted: &str,
    ) -> Result<BTreeMap<String, ExpandedValue>> {
        let known = self
            .secret_names
            .as_deref()
            .and_then(|names| names.as_ref().ok());
        let is_secret = |name: &str| {
            name == wanted
                || self.settings.secrets.contains_key(name)
                || known.is_some_and(|known| known.contains(name))
        };
        self.fill(&self.dotenv_files(tool, false), &is_secret, false)
    }

    /// Reads `files` in order and expands the references in each value. The environment wins over an earlier entry.
    fn fill(
        &self,
        files: &[PathBuf],
        is_secret: &dyn Fn(&str) -> bool,
        is_sandboxed: bool,
    ) -> Result<BTreeMap<String, ExpandedValue>> {
        let mut all: BTreeMap<String, ExpandedValue> = BTreeMap::new();
        for file in files {
            let shown = file.strip_prefix(&self.root).unwrap_or(file).display();
            for entry in dotenv::read_if_there(file)?.entries {
                let mut secrets = BTreeSet::new();
                let mut lookup = |name: &str| {
                    if is_secret(name) {
                        secrets.insert(name.to_owned());
                    }
                    if !is_sandboxed && let Some(value) = self.surroundings.variable(name) {
                        return Ok(Some(value.to_owned()));
                    }
                    if self.is_fetched(name) {
                        return self.fetched_already(name).map(Some);
                    }
                    let Some(above) = all.get(name) else {
                        return Ok(None);
                    };
                    secrets.extend(above.secrets.iter().cloned());
                    above.value.clone().map(Some)
                };
                // A secret is expanded only if it has a `${`, since a password may well contain a bare `$`.
                let is_literal =
                    is_secret(&entry.name) && !interpolation::has_braces(&entry.template);
                let value = if entry.has_trailing_text {
                    Err(dotenv::trailing_text_error(&entry.name, entry.line, &shown))
                } else if is_literal {
                    Ok(entry.value)
                } else {
                    let place = format!("{} on line {} of {shown}", entry.name, entry.line);
                    interpolation::fill(&entry.template, &mut lookup)
                        .map_err(|error| error.within(place))
                };
                all.insert(entry.name, ExpandedValue { value, secrets });
            }
        }
        Ok(all)
    }

    fn fetched_already(&self, name: &str) -> Result<String> {
        self.lazy_values.secrets.known(name).unwrap_or_else(|| {
            Err(Error::failed(format!(
                "the secret {name} has not been fetched"
            )))
        })
    }
}
