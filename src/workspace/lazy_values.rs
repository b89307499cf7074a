//! The values that a program prints or a file holds: fetched secrets and computed `vars`. Each is worked out when it
//! is first needed, and only once in a tree of runs.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::{SETTINGS_FILE, Workspace};
use crate::domain::{Compute, SecretSource};
use crate::error::{Code, Error, Result};
use crate::process::CapturedCommand;
use crate::stop::Stop;
use crate::{limits, text};

const SHELL: [&str; 5] = ["bash", "-e", "-o", "pipefail", "-c"];

/// The values worked out so far. The clones of a `Workspace` share them, and each tree of runs has its own.
#[derive(Default)]
pub struct LazyValues {
    pub secrets: ValueCache,
    pub computed: ValueCache,
    run_control: OnceLock<RunControl>,
}

struct RunControl {
    stop: Stop,
    is_by_hand: bool,
}

#[derive(Default)]
pub struct ValueCache {
    /// Held while a value is worked out, so that two calls do not both ask for a passphrase. Masking does not wait for
    /// this lock.
    fetching: Mutex<()>,
    values: Mutex<BTreeMap<String, Result<String>>>,
}

impl LazyValues {
    /// Sets what stops the programs that print the values, and whether those may use the terminal.
    pub fn set_run_control(&self, stop: Stop, is_by_hand: bool) {
        let _ = self.run_control.set(RunControl { stop, is_by_hand });
    }

    /// The run's `Stop`, or a new one if that has fired: a `finally` may need a value after its run was stopped.
    fn stop(&self) -> Stop {
        match self.run_control.get() {
            Some(run_control) if !run_control.stop.has_fired() => run_control.stop.clone(),
            _ => Stop::on_next_signal(),
        }
    }
}

/// The values may be secrets, so they are left out.
impl std::fmt::Debug for LazyValues {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("LazyValues").finish_non_exhaustive()
    }
}

impl ValueCache {
    /// The names and values that have been worked out without an error so far.
    pub fn all(&self) -> Vec<(String, String)> {
        self.values
            .lock()
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value.clone().ok()?)))
            .collect()
    }

    pub fn known(&self, name: &str) -> Option<Result<String>> {
        self.values.lock().get(name).cloned()
    }

    /// Returns the cached value or error, or calls `get` and caches what that returns. A cancellation is not cached.
    fn get(&self, name: &str, stop: &Stop, get: impl FnOnce() -> Result<String>) -> Result<String> {
        let _guard = stop.lock(&self.fetching)?;
        if let Some(known) = self.known(name) {
            return known;
        }
        let value = get();
        if !matches!(&value, Err(error) if error.code == Code::Cancelled) {
            self.values.lock().insert(name.to_owned(), value.clone());
        }
        value
    }
}

impl Workspace {
    pub(super) fn fetch(&self, name: &str, source: &SecretSource) -> Result<String> {
        if self.policy.starts_no_programs && matches!(source, SecretSource::Command(_)) {
            return Err(only_for_a_run(&format!("the secret {name} is fetched")));
        }
        let stop = self.lazy_values.stop();
        let fetch = || {
            let value = match source {
                SecretSource::Command(argv) => self.printed_by(argv.clone(), &stop)?,
                SecretSource::File(file) => self.secret_in_file(file)?,
            };
            if value.trim().is_empty() {
                return Err(Error::failed("it is empty"));
            }
            Ok(value)
        };
        let value = self.lazy_values.secrets.get(name, &stop, fetch);
        value.map_err(|error| {
            let hint =
                format!("see `secrets` in {SETTINGS_FILE}, or set {name} in the environment");
            let error = error.within(format!("the secret {name} cannot be fetched"));
            error.hint(hint)
        })
    }

    pub(super) fn secret_in_file(&self, file: &str) -> Result<String> {
        let content = text::read(&self.path(file), limits::ENVIRONMENT_VALUE_BYTES);
        let content = content.map_err(|error| Error::failed(error.message).within(file))?;
        Ok(without_line_ends(&content))
    }

    pub(super) fn computer(&self) -> Compute {
        let workspace = self.clone();
        Arc::new(move |name| workspace.compute(name))
    }

    pub(super) fn compute(&self, name: &str) -> Result<String> {
        if self.policy.fakes_secrets {
            let error = format!("vars.{name} is computed, so a test must give it under `vars`");
            return Err(Error::failed(error));
        }
        if !self.computes {
            return Err(only_for_a_run(&format!("vars.{name} is computed")));
        }
        let script = self.settings.computed.get(name).map_or("", String::as_str);
        let argv = SHELL
            .into_iter()
            .chain([script])
            .map(String::from)
            .collect();
        let stop = self.lazy_values.stop();
        let value = self
            .lazy_values
            .computed
            .get(name, &stop, || self.printed_by(argv, &stop));
        value.map_err(|error| error.within(format!("vars.{name} cannot be computed")))
    }

    fn printed_by(&self, argv: Vec<String>, stop: &Stop) -> Result<String> {
        // The program does not get the entries of `env` that read a computed value, since that may be the one that it
        // computes.
        let plain = Self {
            computes: false,
            ..self.clone()
        };
        let run_control = self.lazy_values.run_control.get();
        let command = CapturedCommand {
            argv,
            cwd: self.root.clone(),
            surroundings: &self.surroundings,
            environment: Vec::from_iter(plain.lenient_env(None)),
            may_prompt: run_control.is_some_and(|control| control.is_by_hand),
            most_bytes: limits::ENVIRONMENT_VALUE_BYTES,
        };
        let printed = command.run(stop)?;
        let value = without_line_ends(&printed.stdout);
        let Some(mut failure) = printed.failure else {
            return Ok(value);
        };
        // What it printed before it failed may be a secret that no mask knows of.
        if value.len() >= limits::SHORTEST_SECRET {
            failure.message = failure.message.replace(&value, "…");
        }
        Err(failure)
    }
}

fn without_line_ends(text: &str) -> String {
    text.trim_end_matches(['\r', '\n']).to_owned()
}

fn only_for_a_run(what: &str) -> Error {
    Error::failed(format!("{what} only for a run"))
}
