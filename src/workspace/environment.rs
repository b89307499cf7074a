//! The variables that a command gets before its own `env`: those of the `dotenv` files, and of `env` in the settings.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::{SETTINGS_FILE, Workspace, dotenv};
use crate::domain::{EnvView, Inclusion, SharedEnv, Tool, Variables, interpolation};
use crate::error::{Error, Result};

pub const FOLDER_VARIABLE: &str = "TOOLS_WORKSPACE_DIR";

/// A value of a dotenv file, with its references filled in.
pub(super) struct Filled {
    pub value: Result<String>,
    /// Those that it is made of.
    pub secrets: BTreeSet<String>,
}

/// The variables that could be worked out, and why the first of the others could not.
#[derive(Default)]
struct Assembly {
    variables: SharedEnv,
    fault: Option<Error>,
}

impl Assembly {
    fn add(&mut self, name: String, value: Result<Option<String>>) {
        match value {
            Ok(value) => _ = self.variables.insert(name, value),
            Err(error) => _ = self.fault.get_or_insert(error),
        }
    }
}

impl Workspace {
    /// For a command of no tool in particular.
    pub fn shared_env(&self) -> Result<SharedEnv> {
        let assembly = self.assemble(None, None, false);
        assembly.fault.map_or(Ok(assembly.variables), Err)
    }

    pub fn env_for(&self, tool: &Tool, is_sandboxed: bool) -> Result<SharedEnv> {
        let assembly = self.assemble(Some(tool), tool.inclusion.as_ref(), is_sandboxed);
        assembly.fault.map_or(Ok(assembly.variables), Err)
    }

    /// Without the variables that have a fault, which is left for a command to report.
    pub(super) fn lenient_env(&self, inclusion: Option<&Inclusion>) -> SharedEnv {
        self.assemble(None, inclusion, false).variables
    }

    /// What templates see as `env`.
    pub fn env_view(&self, is_sandboxed: bool) -> EnvView {
        self.view_of(
            self.assemble(None, None, is_sandboxed).variables,
            is_sandboxed,
        )
    }

    pub fn env_view_for(&self, tool: &Tool, is_sandboxed: bool) -> EnvView {
        let assembly = self.assemble(Some(tool), tool.inclusion.as_ref(), is_sandboxed);
        self.view_of(assembly.variables, is_sandboxed)
    }

    fn view_of(&self, set: SharedEnv, is_sandboxed: bool) -> EnvView {
        EnvView {
            inherited: self.surroundings.clone(),
            is_sandboxed,
            set,
        }
    }

    fn assemble(
        &self,
        tool: Option<&Tool>,
        inclusion: Option<&Inclusion>,
        is_sandboxed: bool,
    ) -> Assembly {
        let mut assembly = Assembly::default();
        if let Err(error) = self.add_dotenv(&mut assembly, tool, is_sandboxed) {
            assembly.fault = Some(error);
        }
        if is_sandboxed {
            return assembly;
        }
        let root = self.root.to_string_lossy().into_owned();
        assembly.add(FOLDER_VARIABLE.to_owned(), Ok(Some(root)));
        let of_folder = inclusion.map(|it| (&it.env, inclusion));
        for (entries, inclusion) in [(&self.settings.env, None)].into_iter().chain(of_folder) {
            if entries.is_empty() {
                continue;
            }
            let mut variables = Variables::default();
            self.provide_vars(&mut variables, inclusion);
            variables.set_env(self.view_of(assembly.variables.clone(), false));
            for (name, value) in entries.evaluate(&variables) {
                let value = value.map_err(|it| it.within(format!("env {name} in {SETTINGS_FILE}")));
                assembly.add(name, value);
            }
        }
        assembly
    }

    /// A secret is left out, and so is a value that is made of one, unless the tool has that secret.
    fn add_dotenv(
        &self,
        assembly: &mut Assembly,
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
        for (name, filled) in self.fill(&files, &|name| secrets.contains(name), is_sandboxed)? {
            if secrets.contains(&name) {
                continue;
            }
            // It is set although it is inherited, so that a command on another machine gets it too.
            if let Some(callers) = self
                .surroundings
                .variable_os(&name)
                .filter(|_| !is_sandboxed)
            {
                if let Some(value) = callers.to_str() {
                    assembly.add(name, Ok(Some(value.to_owned())));
                }
            } else if filled.secrets.iter().all(|it| own.contains(&it)) {
                assembly.add(name, filled.value.map(Some));
            }
        }
        Ok(())
    }

    /// A later one wins. A sandboxed tool has only its own.
    pub(super) fn dotenv_files(&self, tool: Option<&Tool>, is_sandboxed: bool) -> Vec<PathBuf> {
        let mut files = Vec::new();
        if !is_sandboxed {
            let inclusion = tool.and_then(|tool| tool.inclusion.as_ref());
            let of_folder = inclusion.into_iter().flat_map(|it| &it.dotenv);
            files.extend(
                self.settings
                    .dotenv
                    .iter()
                    .chain(of_folder)
                    .map(|it| self.path(it)),
            );
        }
        if let Some(tool) = tool {
            files.extend(tool.dotenv.iter().map(|file| self.path_for(tool, file)));
        }
        files
    }

    /// With `wanted` taken for a secret, whether or not the others are known.
    pub(super) fn fill_for_secrets(
        &self,
        tool: Option<&Tool>,
        wanted: &str,
    ) -> Result<BTreeMap<String, Filled>> {
        let known = self.secret_names.as_deref().and_then(|it| it.as_ref().ok());
        let is_secret = |name: &str| {
            name == wanted
                || self.settings.secrets.contains_key(name)
                || known.is_some_and(|known| known.contains(name))
        };
        self.fill(&self.dotenv_files(tool, false), &is_secret, false)
    }

    fn fill(
        &self,
        files: &[PathBuf],
        is_secret: &dyn Fn(&str) -> bool,
        is_sandboxed: bool,
    ) -> Result<BTreeMap<String, Filled>> {
        let mut all: BTreeMap<String, Filled> = BTreeMap::new();
        for file in files {
            let shown = file.strip_prefix(&self.root).unwrap_or(file).display();
            for entry in dotenv::read_if_there(file)?.entries {
                let mut secrets = BTreeSet::new();
                let mut lookup = |name: &str| {
                    if is_secret(name) {
                        secrets.insert(name.to_owned());
                    }
                    if let Some(value) = self.surroundings.variable(name).filter(|_| !is_sandboxed)
                    {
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
                // A password may have a `$` in it, and hardly a `${`.
                let is_literal =
                    is_secret(&entry.name) && !interpolation::has_braces(&entry.template);
                let value = if entry.has_trailing_text {
                    Err(dotenv::trailing_text_error(&entry.name, entry.line, &shown))
                } else if is_literal {
                    Ok(entry.value)
                } else {
                    let place = format!("{} on line {} of {shown}", entry.name, entry.line);
                    interpolation::fill(&entry.template, &mut lookup).map_err(|it| it.within(place))
                };
                all.insert(entry.name, Filled { value, secrets });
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
