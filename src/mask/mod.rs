//! Keeps the values of secrets out of whatever leaves a run: the record, logs, the terminal, a model or a
//! remote caller. Between steps, values pass as they are.

mod replacer;
mod secrets;
mod spelling;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::domain::{Kind, Object, Sealed, Tool, json};
use crate::error::{Context, Error, FieldFault, Result};
use crate::limits;
use crate::workspace::{Session, TOKEN_FILE, TOKEN_VARIABLE};
use secrets::Secrets;

/// Text up to this size is screened for the value of every variable. For more, reading every tool's file is cheaper.
const SCREENED_BYTES: usize = 64 * 1024;

/// Replaces secrets by labels. It covers what any tool or MCP server declares, the providers' keys and the server's token:
/// a tool can come by a secret that it did not declare.
///
/// A run reads only its own definitions, so the graph may not know of a secret that another file has just
/// declared. The files are therefore looked at as soon as a text may hold the value of any other variable.
pub struct Mask {
    session: Session,
    /// The names of the secrets that the graph knew of when this mask was made.
    names: BTreeSet<String>,
    /// The secrets that have those names.
    from_graph: Arc<Secrets>,
    /// The names and values of all other variables, of the environment and of `.env`.
    other_variables: OnceLock<Vec<(String, String)>>,
    /// The names and the secrets that the definition files declare now. This is set once the files have been read.
    from_files: OnceLock<(BTreeSet<String>, Arc<Secrets>)>,
    /// `from_files` together with the fetched secrets, and how many had been fetched when this was built.
    with_fetched: Mutex<Option<(usize, Arc<Secrets>)>>,
}

impl Mask {
    pub fn of(session: &Session) -> Result<Self> {
        let names = session.secret_names()?;
        let from_graph = secrets_named(session, &names);
        Ok(Self {
            session: session.clone(),
            names,
            from_graph,
            other_variables: OnceLock::new(),
            from_files: OnceLock::new(),
            with_fetched: Mutex::default(),
        })
    }

    pub fn text(&self, text: &str) -> String {
        self.masked(text).unwrap_or_else(|| text.to_owned())
    }

    pub fn value(&self, value: Value) -> Value {
        let secrets = self.secrets_in(&value);
        if secrets.labels.is_empty() {
            value
        } else {
            mask_value(&secrets, value)
        }
    }

    pub fn object(&self, object: &Object) -> Object {
        let secrets = self.secrets_in(object);
        let text = |key: &String| secrets.labels.replaced(key).unwrap_or_else(|| key.clone());
        object
            .iter()
            .map(|(key, value)| (text(key), mask_value(&secrets, value.clone())))
            .collect()
    }

    pub fn error(&self, error: Error) -> Error {
        let field = |fault: &FieldFault| FieldFault {
            path: fault.path.iter().map(|key| self.text(key)).collect(),
            message: self.text(&fault.message),
        };
        Error {
            code: error.code,
            message: self.text(&error.message),
            hint: error.hint.map(|hint| self.text(&hint)),
            fields: error.fields.iter().map(field).collect(),
        }
    }

    pub fn finds_secret_in(&self, text: &str) -> bool {
        self.masked(text).is_some_and(|masked| masked != text)
    }

    pub fn stream(&self) -> MaskedStream<'_> {
        MaskedStream {
            mask: self,
            held: Vec::new(),
            seen: 0,
        }
    }

    /// Prepares a value for storing: its secrets become references, so that `unseal` can restore it exactly.
    pub fn seal(&self, value: &impl Serialize) -> Sealed {
        let json = serde_json::to_string(value).unwrap_or_default();
        self.secrets_for(json.as_bytes()).seal(json)
    }

    /// Restores a sealed value. This fails if a secret in it is no longer set, or has changed.
    pub fn unseal<T: DeserializeOwned>(&self, sealed: &Sealed) -> Result<T> {
        let workspace = &self.session.workspace;
        for name in BTreeSet::from_iter(secrets::names_in(sealed)) {
            for tool in self.dotenv_scopes() {
                workspace.fetch_parts(tool.as_ref(), name)?;
            }
        }
        let in_files = values_in_files(&self.session);
        let json = secrets::unseal(sealed, |name| values_of(&self.session, &in_files, name))?;
        let value = json::parse(&json, |cause| {
            Error::failed(format!("it cannot be read back: {cause}"))
        })?;
        serde_json::from_value(value).context(|| "it cannot be read back".into())
    }

    /// Returns the name of a secret that `unseal` needs, and that this process has no value for.
    pub fn unset_secret_in<'a>(&self, sealed: &'a Sealed) -> Option<&'a str> {
        let names: BTreeSet<&str> = secrets::names_in(sealed).collect();
        if names.is_empty() {
            return None;
        }
        let in_files = values_in_files(&self.session);
        let workspace = &self.session.workspace;
        let dotenv_scopes = self.dotenv_scopes();
        names.into_iter().find(|name| {
            let is_fetched = |tool: &Option<Tool>| workspace.needs_fetching(tool.as_ref(), name);
            !dotenv_scopes.iter().any(is_fetched)
                && values_of(&self.session, &in_files, name).is_empty()
        })
    }

    /// Returns the tools whose dotenv files may build a secret from a fetched one, and `None` for the workspace's own files.
    fn dotenv_scopes(&self) -> Vec<Option<Tool>> {
        if self.session.workspace.settings.secrets.is_empty() {
            return Vec::new();
        }
        let tools = self.session.store.tools_with_secret_files();
        let mut scopes: Vec<Option<Tool>> =
            tools.unwrap_or_default().into_iter().map(Some).collect();
        scopes.push(None);
        scopes
    }

    /// Returns `text` with its secrets replaced, or `None` if it has none.
    fn masked(&self, text: &str) -> Option<String> {
        self.secrets_for(text.as_bytes()).labels.replaced(text)
    }

    fn secrets_in(&self, value: &impl Serialize) -> Arc<Secrets> {
        if self.from_files.get().is_some() {
            return self.current();
        }
        self.secrets_for(&serde_json::to_vec(value).unwrap_or_default())
    }

    /// Returns the secrets to look for in `text`. The definition files are read only if the graph's secrets may not be enough.
    fn secrets_for(&self, text: &[u8]) -> Arc<Secrets> {
        if self.from_files.get().is_some()
            || !self.session.workspace.lazy_values.secrets.all().is_empty()
            || self.may_hold_other_variable(text)
        {
            self.current()
        } else {
            Arc::clone(&self.from_graph)
        }
    }

    fn may_hold_other_variable(&self, text: &[u8]) -> bool {
        if text.len() < limits::SHORTEST_SECRET {
            return false;
        }
        text.len() > SCREENED_BYTES
            || self
                .other_variables()
                .iter()
                .any(|(_, value)| spelling::may_hold(text, value))
    }

    fn other_variables(&self) -> &[(String, String)] {
        self.other_variables.get_or_init(|| {
            let in_files = values_in_files(&self.session);
            let exported = self.session.workspace.surroundings.variables();
            exported
                .filter_map(|(name, value)| {
                    Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
                })
                .chain(in_files)
                .filter(|(name, value)| {
                    value.len() >= limits::SHORTEST_SECRET && !self.names.contains(name)
                })
                .collect()
        })
    }

    /// Returns all secrets: those that the files declare, and those that have been fetched so far.
    fn current(&self) -> Arc<Secrets> {
        let (names, declared) = self.declared();
        let fetched = self.session.workspace.lazy_values.secrets.all().len();
        if fetched == 0 {
            return Arc::clone(declared);
        }
        if let Some((count, secrets)) = &*self.with_fetched.lock()
            && *count == fetched
        {
            return Arc::clone(secrets);
        }
        let secrets = secrets_named(&self.session, names);
        *self.with_fetched.lock() = Some((fetched, Arc::clone(&secrets)));
        secrets
    }

    /// Reads the definition files for their secrets, once. If they cannot be read, all that `.env` holds counts as a secret.
    fn declared(&self) -> &(BTreeSet<String>, Arc<Secrets>) {
        if let Some(declared) = self.from_files.get() {
            return declared;
        }
        // This is not done within `get_or_init`, since a thread that waited there could be holding the store.
        let names = self
            .session
            .sync_kinds(&[Kind::Tool, Kind::Trigger])
            .and_then(|_| self.session.secret_names());
        let mut names = match names {
            Ok(names) => names,
            Err(_) => match self.session.workspace.dotenv() {
                Ok(values) => values.keys().cloned().collect(),
                Err(_) => BTreeSet::new(),
            },
        };
        names.extend(self.names.iter().cloned());
        let secrets = secrets_named(&self.session, &names);
        self.from_files.get_or_init(|| (names, secrets))
    }
}

fn secrets_named(session: &Session, names: &BTreeSet<String>) -> Arc<Secrets> {
    let in_files = values_in_files(session);
    let declared = names.iter().flat_map(|name| {
        values_of(session, &in_files, name)
            .into_iter()
            .map(|value| (name.clone(), value))
    });
    let of_servers = session.workspace.env_file_secrets();
    Arc::new(Secrets::new(declared.chain(of_servers)))
}

/// Returns the names and values in all the workspace's dotenv files, and the secrets that have been fetched.
fn values_in_files(session: &Session) -> BTreeSet<(String, String)> {
    let workspace = &session.workspace;
    let mut values = BTreeSet::from_iter(workspace.values_in_files(None));
    values.extend(workspace.lazy_values.secrets.all());
    values.extend(workspace.env_file_secrets());
    let mut seen = BTreeSet::new();
    for tool in session.store.tools_with_secret_files().unwrap_or_default() {
        if seen.insert((tool.folder().to_owned(), tool.dotenv.clone())) {
            values.extend(workspace.values_in_files(Some(&tool)));
        }
    }
    values
}

/// Returns every value that a secret has: in the environment, in the server's token file and in `in_files`.
fn values_of(session: &Session, in_files: &BTreeSet<(String, String)>, name: &str) -> Vec<String> {
    let workspace = &session.workspace;
    let mut values = Vec::new();
    values.extend(workspace.surroundings.variable(name).map(String::from));
    if name == TOKEN_VARIABLE {
        let token_file = workspace.state_dir.join(TOKEN_FILE);
        values.extend(crate::text::read(&token_file, limits::FILE_BYTES).ok());
    }
    for (other, value) in in_files {
        if other == name {
            values.push(value.clone());
        }
    }
    values.retain(|value| !value.is_empty());
    values
}

fn mask_value(secrets: &Secrets, value: Value) -> Value {
    let text = |text: String| secrets.labels.replaced(&text).unwrap_or(text);
    match value {
        Value::String(written) => text(written).into(),
        Value::Number(number) => secrets
            .labels
            .replaced(&number.to_string())
            .map_or(number.into(), Value::from),
        Value::Array(items) => items
            .into_iter()
            .map(|item| mask_value(secrets, item))
            .collect(),
        Value::Object(entries) => entries
            .into_iter()
            .map(|(key, entry)| (text(key), mask_value(secrets, entry)))
            .collect(),
        other => other,
    }
}

/// Masks bytes that arrive in pieces, even a secret split between two.
pub struct MaskedStream<'a> {
    mask: &'a Mask,
    held: Vec<u8>,
    seen: usize,
}

impl MaskedStream<'_> {
    /// Takes the next bytes, and returns the masked bytes that are ready.
    pub fn push<'b>(&mut self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        self.seen += bytes.len();
        // A piece that ends within a line cannot be screened, since the rest of a value may be still to come.
        let can_screen = bytes.ends_with(b"\n") && self.seen <= SCREENED_BYTES;
        let secrets = if can_screen {
            self.mask.secrets_for(bytes)
        } else {
            self.mask.current()
        };
        if secrets.labels.is_empty() {
            return bytes.into();
        }
        self.held.extend_from_slice(bytes);
        let mut out = Vec::with_capacity(self.held.len());
        self.held = secrets.labels.replace(&self.held, false, &mut out).to_vec();
        out.into()
    }

    /// Returns how many bytes are held back because they may be the start of a secret.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// At the end of the stream, returns the bytes that were held back, masked.
    pub fn finish(&mut self) -> Vec<u8> {
        let held = std::mem::take(&mut self.held);
        let mut out = Vec::new();
        self.mask
            .secrets_for(&held)
            .labels
            .replace(&held, true, &mut out);
        out
    }
}
