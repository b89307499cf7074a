//! Which variables are secrets, and where their values are: in the environment, at a source, or in a dotenv file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{DOTENV_FILE, Session, TOKEN_VARIABLE, Workspace};
use crate::domain::{Kind, SecretSource, Tool, Word, interpolation};
use crate::error::{Error, Result};
use crate::{limits, llm, text};

const RECENT_SECRETS_LIFETIME: Duration = Duration::from_secs(60);

impl Session {
    /// The names of all secrets: those of the settings, and those of the definitions as the graph has them.
    pub fn secret_names(&self) -> Result<BTreeSet<String>> {
        let settings = &self.workspace.settings;
        let mut names = self.store.secret_names()?;
        names.extend(llm::key_variables(settings));
        for server in settings.mcp_servers.values() {
            names.extend(
                server
                    .secrets
                    .iter()
                    .chain(&server.optional_secrets)
                    .cloned(),
            );
        }
        names.extend(settings.secrets.keys().cloned());
        names.insert(TOKEN_VARIABLE.to_owned());
        Ok(names)
    }

    /// A session for checking a webhook or a ping. Anyone can send one, so the secrets that it fetches are kept for a
    /// while.
    pub fn with_recent_secrets(&self) -> Self {
        let mut recent = self.recent_secrets.lock();
        recent.take_if(|(since, _)| since.elapsed() > RECENT_SECRETS_LIFETIME);
        let (_, lazy_values) = recent.get_or_insert_with(|| (Instant::now(), Arc::default()));
        self.with_workspace(Workspace {
            lazy_values: Arc::clone(lazy_values),
            ..(*self.workspace).clone()
        })
    }

    /// Like `secret_names`, from the files as they are now. The secrets of a broken file still count.
    pub(super) fn secret_names_in_files(&self) -> Result<BTreeSet<String>> {
        self.sync_kinds(Kind::ALL)?;
        let mut names = self.secret_names()?;
        for kind in Kind::ALL {
            let problems = self.store.problems(*kind)?;
            let files: BTreeSet<String> =
                problems.into_iter().map(|problem| problem.file).collect();
            for file in files {
                let text = text::read(&self.workspace.root.join(file), limits::FILE_BYTES);
                names.extend(declared_in(&text.unwrap_or_default()));
            }
        }
        Ok(names)
    }
}

/// The words after a key such as `secrets:`, in a text that may not be valid YAML.
fn declared_in(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut is_in_list = false;
    for line in text.lines() {
        let keys = ["secrets:", "secret:", "webhook:"];
        let after_key = keys.iter().find_map(|key| Some(line.split_once(key)?.1));
        is_in_list = after_key.is_some() || (is_in_list && !line.contains(':'));
        if is_in_list {
            let is_edge = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
            names.extend(after_key.unwrap_or(line).split(is_edge).map(String::from));
        }
    }
    names
}

impl Workspace {
    /// A secret of the workspace as a whole, such as a model's key.
    pub fn variable(&self, name: &str) -> Result<Option<String>> {
        self.secret_for(None, name)
    }

    /// A secret's value: from the environment, else from its source, else from the files. An empty value counts as
    /// none. A test has only its own `env`.
    pub fn secret_for(&self, tool: Option<&Tool>, name: &str) -> Result<Option<String>> {
        let mut value = if self.policy.fakes_secrets {
            self.shared_env()?.remove(name).flatten()
        } else if let Some(value) = self.surroundings.non_empty(name) {
            Some(value.to_owned())
        } else if let Some(source) = self.settings.secrets.get(name) {
            Some(self.fetch(name, source)?)
        } else {
            self.fetch_parts(tool, name)?;
            self.secret_in_files(tool, name)?
        };
        value.take_if(|value| value.is_empty());
        Ok(value)
    }

    /// Whether a secret is set. This fetches nothing, and trusts that a source will give its secret.
    pub fn has_secret(&self, tool: Option<&Tool>, name: &str) -> Result<bool> {
        Ok(self.needs_fetching(tool, name) || self.secret_for(tool, name)?.is_some())
    }

    /// Whether a variable is fetched, or is made of a secret that is.
    pub fn needs_fetching(&self, tool: Option<&Tool>, name: &str) -> bool {
        !self.fetched_parts(tool, name).is_empty()
    }

    /// Fetches whatever it takes to know the variable's value.
    pub fn fetch_parts(&self, tool: Option<&Tool>, name: &str) -> Result<()> {
        // A value is filled in only as far as the first part that is missing.
        loop {
            let mut parts = self.fetched_parts(tool, name);
            parts.retain(|part| !matches!(self.lazy_values.secrets.known(part), Some(Ok(_))));
            match parts.first() {
                Some(part) => self.variable(part)?,
                None => return Ok(()),
            };
        }
    }

    /// The secrets with a source that the variable `name` is made of, including itself.
    fn fetched_parts(&self, tool: Option<&Tool>, name: &str) -> BTreeSet<String> {
        let mut parts = BTreeSet::from([name.to_owned()]);
        if !self.settings.secrets.is_empty()
            && self.surroundings.non_empty(name).is_none()
            && let Ok(mut expanded) = self.expand_for_secrets(tool, name)
            && let Some(expanded) = expanded.remove(name)
        {
            parts.extend(expanded.secrets);
        }
        parts.retain(|part| self.is_fetched(part));
        parts
    }

    /// Whether the secret `name` comes from its source in the settings, which the environment overrides.
    pub fn is_fetched(&self, name: &str) -> bool {
        self.settings.secrets.contains_key(name)
            && self.surroundings.non_empty(name).is_none()
            && !self.policy.fakes_secrets
    }

    /// The values of the secrets that `user` declares, all of which must be set.
    pub fn secrets(&self, names: &[String], user: &str) -> Result<BTreeMap<String, String>> {
        let value = |name: &String| Ok((name.clone(), self.required(None, name, user)?));
        names.iter().map(value).collect()
    }

    /// The values of a tool's secrets. An optional one that is not set is empty.
    pub fn secrets_of(&self, tool: &Tool) -> Result<BTreeMap<String, String>> {
        let mut secrets = BTreeMap::new();
        for name in tool.secret_names() {
            let value = if tool.optional_secrets.contains(name) && !tool.secrets.contains(name) {
                self.secret_for(Some(tool), name)?.unwrap_or_default()
            } else {
                self.required(Some(tool), name, tool.name.as_str())?
            };
            secrets.insert(name.clone(), value);
        }
        Ok(secrets)
    }

    /// Fails if the tool's secret `name` is not set. This fetches nothing.
    pub fn check_secret(&self, tool: &Tool, name: &str) -> Result<()> {
        if self.has_secret(Some(tool), name)? || self.policy.fakes_secrets {
            return Ok(());
        }
        Err(self.missing(name, tool.name.as_str()))
    }

    fn required(&self, tool: Option<&Tool>, name: &str, user: &str) -> Result<String> {
        match self.secret_for(tool, name)? {
            Some(value) => Ok(value),
            // The placeholder is what the real value would be masked as, so that a recorded run reads the same.
            None if self.policy.fakes_secrets => Ok(format!("[secret:{name}]")),
            None => Err(self.missing(name, user)),
        }
    }

    fn missing(&self, name: &str, user: &str) -> Error {
        let file = self.root.join(DOTENV_FILE);
        let hint = format!("add {name}=… to {}, or to the environment", file.display());
        Error::failed(format!("the secret {name}, which {user} needs, is not set")).hint(hint)
    }

    /// Looks for a secret in the `dotenv` files, then in the `.env` of the tool's folder, then in that of the
    /// workspace.
    fn secret_in_files(&self, tool: Option<&Tool>, name: &str) -> Result<Option<String>> {
        if let Some(expanded) = self.expand_for_secrets(tool, name)?.remove(name) {
            return expanded.value.map(Some);
        }
        if let Some(file) = self.dotenv_beside(tool)
            && let Some(value) = super::dotenv::read_if_there(&file)?.get(name)?
        {
            return Ok(Some(value.clone()));
        }
        Ok(self.dotenv_file()?.get(name)?.cloned())
    }

    fn dotenv_beside(&self, tool: Option<&Tool>) -> Option<PathBuf> {
        let folder = tool.map(Tool::folder).filter(|folder| !folder.is_empty())?;
        Some(self.root.join(folder).join(DOTENV_FILE))
    }

    /// Every name and value in the files where a secret of `tool` can be, for masking. A broken file gives no value
    /// to any tool, so it has none to hide.
    pub fn values_in_files(&self, tool: Option<&Tool>) -> Vec<(String, String)> {
        let mut values = Vec::new();
        let listed = self.dotenv_files(tool, false);
        for file in listed.iter().cloned().chain(self.dotenv_beside(tool)) {
            values.extend(
                super::dotenv::read_if_there(&file)
                    .unwrap_or_default()
                    .values,
            );
        }
        for (name, expanded) in self.expand_for_secrets(tool, "").unwrap_or_default() {
            if let Ok(value) = expanded.value {
                values.push((name, value));
            }
        }
        if tool.is_none() {
            values.extend(self.dotenv().cloned().unwrap_or_default());
            for (name, source) in &self.settings.secrets {
                if let SecretSource::File(file) = source
                    && let Ok(value) = self.secret_in_file(file)
                {
                    values.push((name.clone(), value));
                }
            }
        }
        values
    }

    /// Whether a secret is written with a `${NAME}` that stays as it is, because its file is not under `dotenv`.
    pub fn has_unfilled_reference(&self, name: &str) -> bool {
        let is_listed = self
            .dotenv_files(None, false)
            .contains(&self.root.join(DOTENV_FILE));
        let entries = self.dotenv_file().map_or(&[][..], |file| &file.entries);
        let entry = entries.iter().rfind(|entry| entry.name == name);
        !is_listed && entry.is_some_and(|entry| interpolation::has_braces(&entry.template))
    }

    /// The files that may hold secrets, which no sandbox reads and no request sends.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.root.join(DOTENV_FILE)];
        files.extend(self.dotenv_files(None, false));
        for source in self.settings.secrets.values() {
            if let SecretSource::File(file) = source {
                files.push(self.path(file));
            }
        }
        let layout = self.layout();
        let of_tasks = layout.task_files.iter().map(|file| &file.member);
        for member in layout.folders.iter().chain(of_tasks) {
            let inclusion = &member.inclusion;
            files.push(self.root.join(&inclusion.folder).join(DOTENV_FILE));
            files.extend(inclusion.dotenv.iter().map(|file| self.path(file)));
        }
        files
    }
}
