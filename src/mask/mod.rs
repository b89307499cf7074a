//! Keeps the values of secrets out of whatever leaves a run: the record, logs, the terminal, a model or a
//! remote caller. Between steps, values pass as they are.

mod finder;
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

/// Past this much text, looking at every tool's file is cheaper than looking for every variable.
const SCREENED_BYTES: usize = 64 * 1024;

/// Covers what any tool or MCP server of the workspace declares, the providers' keys and the server's token:
/// a tool can come by a secret that it did not declare.
///
/// A run reads only its own definitions, so the graph may not know of a secret that another file has just
/// declared. The files are therefore looked at as soon as a text may hold the value of any other variable.
pub struct Mask {
    session: Session,
    names: BTreeSet<String>,
    known: Arc<Secrets>,
    /// The other variables, of the environment and of `.env`.
    others: OnceLock<Vec<(String, String)>>,
    /// As the files have them.
    current: OnceLock<(BTreeSet<String>, Arc<Secrets>)>,
    /// Those, and the given number that have been fetched.
    with_fetched: Mutex<Option<(usize, Arc<Secrets>)>>,
}

impl Mask {
    pub fn of(session: &Session) -> Result<Self> {
        let names = session.secret_names()?;
        let known = secrets_named(session, &names);
        Ok(Self {
            session: session.clone(),
            names,
            known,
            others: OnceLock::new(),
            current: OnceLock::new(),
            with_fetched: Mutex::default(),
        })
    }

    pub fn text(&self, text: &str) -> String {
        self.hidden(text).unwrap_or_else(|| text.to_owned())
    }

    pub fn value(&self, value: Value) -> Value {
        let secrets = self.secrets_in(&value);
        if secrets.labels.is_empty() {
            value
        } else {
            hide(&secrets, value)
        }
    }

    pub fn object(&self, object: &Object) -> Object {
        let secrets = self.secrets_in(object);
        let text = |key: &String| secrets.labels.replaced(key).unwrap_or_else(|| key.clone());
        object
            .iter()
            .map(|(key, value)| (text(key), hide(&secrets, value.clone())))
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
        self.hidden(text).is_some_and(|hidden| hidden != text)
    }

    pub fn stream(&self) -> MaskedStream<'_> {
        MaskedStream {
            mask: self,
            held: Vec::new(),
            seen: 0,
        }
    }

    /// For storing a value that will be needed as it is.
    pub fn seal(&self, value: &impl Serialize) -> Sealed {
        let json = serde_json::to_string(value).unwrap_or_default();
        self.secrets_for(json.as_bytes()).seal(json)
    }

    /// Fails when a secret in it is no longer set, or no longer the same.
    pub fn unseal<T: DeserializeOwned>(&self, sealed: &Sealed) -> Result<T> {
        let workspace = &self.session.workspace;
        for name in BTreeSet::from_iter(secrets::names_in(sealed)) {
            for tool in self.holders() {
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

    /// A secret that `unseal` needs, and that this process has no value for.
    pub fn unset_secret_in<'a>(&self, sealed: &'a Sealed) -> Option<&'a str> {
        let names: BTreeSet<&str> = secrets::names_in(sealed).collect();
        if names.is_empty() {
            return None;
        }
        let in_files = values_in_files(&self.session);
        let workspace = &self.session.workspace;
        let holders = self.holders();
        names.into_iter().find(|name| {
            let is_fetched = |tool: &Option<Tool>| workspace.needs_fetching(tool.as_ref(), name);
            !holders.iter().any(is_fetched) && values_of(&self.session, &in_files, name).is_empty()
        })
    }

    /// Those whose files may make a secret of a fetched one. `None` is the workspace as a whole.
    fn holders(&self) -> Vec<Option<Tool>> {
        if self.session.workspace.settings.secrets.is_empty() {
            return Vec::new();
        }
        let tools = self.session.store.tools_with_secret_files();
        let tools = tools.unwrap_or_default().into_iter().map(Some);
        tools.chain([None]).collect()
    }

    fn hidden(&self, text: &str) -> Option<String> {
        self.secrets_for(text.as_bytes()).labels.replaced(text)
    }

    fn secrets_in(&self, value: &impl Serialize) -> Arc<Secrets> {
        if self.current.get().is_some() {
            return self.current();
        }
        self.secrets_for(&serde_json::to_vec(value).unwrap_or_default())
    }

    fn secrets_for(&self, text: &[u8]) -> Arc<Secrets> {
        let is_suspect = || {
            text.len() > SCREENED_BYTES
                || self
                    .others()
                    .iter()
                    .any(|(_, value)| spelling::may_hold(text, value))
        };
        let has_fetched = || !self.session.workspace.supplies.secrets.all().is_empty();
        if self.current.get().is_some()
            || has_fetched()
            || (text.len() >= limits::SHORTEST_SECRET && is_suspect())
        {
            self.current()
        } else {
            Arc::clone(&self.known)
        }
    }

    fn others(&self) -> &[(String, String)] {
        self.others.get_or_init(|| {
            let in_file = values_in_files(&self.session);
            let all = self
                .session
                .workspace
                .surroundings
                .variables()
                .filter_map(|(name, value)| {
                    Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
                })
                .chain(in_file);
            all.filter(|(name, value)| {
                value.len() >= limits::SHORTEST_SECRET && !self.names.contains(name)
            })
            .collect()
        })
    }

    fn current(&self) -> Arc<Secrets> {
        let (names, declared) = self.declared();
        let fetched = self.session.workspace.supplies.secrets.all().len();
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

    /// When the files cannot be read into the graph, whatever `.env` holds counts as a secret.
    fn declared(&self) -> &(BTreeSet<String>, Arc<Secrets>) {
        if let Some(current) = self.current.get() {
            return current;
        }
        // Not within `get_or_init`: a thread that waited there could be holding the store.
        let names = self
            .session
            .sync_kinds(&[Kind::Tool, Kind::Trigger])
            .and_then(|_| self.session.secret_names());
        let mut names = names.unwrap_or_else(|_| {
            self.session
                .workspace
                .dotenv()
                .into_iter()
                .flat_map(|values| values.keys().cloned())
                .collect()
        });
        names.extend(self.names.iter().cloned());
        let secrets = secrets_named(&self.session, &names);
        self.current.get_or_init(|| (names, secrets))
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

/// With those that have been fetched.
fn values_in_files(session: &Session) -> BTreeSet<(String, String)> {
    let workspace = &session.workspace;
    let mut values = BTreeSet::from_iter(workspace.values_in_files(None));
    values.extend(workspace.supplies.secrets.all());
    values.extend(workspace.env_file_secrets());
    let mut seen = BTreeSet::new();
    for tool in session.store.tools_with_secret_files().unwrap_or_default() {
        if seen.insert((tool.folder().to_owned(), tool.dotenv.clone())) {
            values.extend(workspace.values_in_files(Some(&tool)));
        }
    }
    values
}

fn values_of(session: &Session, in_files: &BTreeSet<(String, String)>, name: &str) -> Vec<String> {
    let workspace = &session.workspace;
    let in_files = in_files.iter().filter(|(other, _)| other == name);
    let made_token = (name == TOKEN_VARIABLE)
        .then(|| crate::text::read(&workspace.state_dir.join(TOKEN_FILE), limits::FILE_BYTES).ok());
    let exported = workspace.surroundings.variable(name).map(String::from);
    let values = [exported, made_token.flatten()];
    values
        .into_iter()
        .flatten()
        .chain(in_files.map(|(_, value)| value.clone()))
        .filter(|value| !value.is_empty())
        .collect()
}

fn hide(secrets: &Secrets, value: Value) -> Value {
    let text = |text: String| secrets.labels.replaced(&text).unwrap_or(text);
    match value {
        Value::String(written) => text(written).into(),
        Value::Number(number) => secrets
            .labels
            .replaced(&number.to_string())
            .map_or(number.into(), Value::from),
        Value::Array(items) => items.into_iter().map(|item| hide(secrets, item)).collect(),
        Value::Object(entries) => entries
            .into_iter()
            .map(|(key, entry)| (text(key), hide(secrets, entry)))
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
    pub fn push<'b>(&mut self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        self.seen += bytes.len();
        // Within a line, the rest of a value may be still to come.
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

    /// How many of the last bytes it keeps back, as they may be the start of a secret.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let (held, mut out) = (std::mem::take(&mut self.held), Vec::new());
        self.mask
            .secrets_for(&held)
            .labels
            .replace(&held, true, &mut out);
        out
    }
}
