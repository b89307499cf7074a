//! Keeps the values of secrets out of whatever leaves a run: the record, logs, the terminal, a model or a
//! remote caller. Between steps, values pass as they are.

mod finder;
mod secrets;
mod spelling;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::domain::{Kind, Object, Sealed, json};
use crate::error::{Context, Error, FieldFault, Result};
use crate::workspace::{Session, TOKEN_FILE, TOKEN_VARIABLE};
use crate::{limits, llm};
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
    known: Secrets,
    /// The other variables, of the environment and of `.env`.
    others: OnceLock<Vec<(String, String)>>,
    /// As the files have them.
    current: OnceLock<Secrets>,
}

impl Mask {
    pub fn of(session: &Session) -> Result<Self> {
        let names = secret_names(session)?;
        let known = secrets_named(session, &names);
        Ok(Self {
            session: session.clone(),
            names,
            known,
            others: OnceLock::new(),
            current: OnceLock::new(),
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
            hide(secrets, value)
        }
    }

    pub fn object(&self, object: &Object) -> Object {
        let secrets = self.secrets_in(object);
        let text = |key: &String| secrets.labels.replaced(key).unwrap_or_else(|| key.clone());
        object
            .iter()
            .map(|(key, value)| (text(key), hide(secrets, value.clone())))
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
        let json = secrets::unseal(sealed, |name| values_of(&self.session, name))?;
        let value = json::parse(&json, |cause| {
            Error::failed(format!("it cannot be read back: {cause}"))
        })?;
        serde_json::from_value(value).context(|| "it cannot be read back".into())
    }

    /// A secret that `unseal` needs, and that this process has no value for.
    pub fn unset_secret_in<'a>(&self, sealed: &'a Sealed) -> Option<&'a str> {
        let names: BTreeSet<&str> = secrets::names_in(sealed).collect();
        names
            .into_iter()
            .find(|name| values_of(&self.session, name).is_empty())
    }

    fn hidden(&self, text: &str) -> Option<String> {
        self.secrets_for(text.as_bytes()).labels.replaced(text)
    }

    fn secrets_in(&self, value: &impl Serialize) -> &Secrets {
        self.current
            .get()
            .unwrap_or_else(|| self.secrets_for(&serde_json::to_vec(value).unwrap_or_default()))
    }

    fn secrets_for(&self, text: &[u8]) -> &Secrets {
        let is_suspect = || {
            text.len() > SCREENED_BYTES
                || self
                    .others()
                    .iter()
                    .any(|(_, value)| spelling::may_hold(text, value))
        };
        match self.current.get() {
            Some(current) => current,
            None if text.len() >= limits::SHORTEST_SECRET && is_suspect() => self.current(),
            None => &self.known,
        }
    }

    fn others(&self) -> &[(String, String)] {
        self.others.get_or_init(|| {
            let in_file = self.session.workspace.dotenv().into_iter().flatten();
            let all = self
                .session
                .workspace
                .surroundings
                .variables()
                .filter_map(|(name, value)| {
                    Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
                })
                .chain(in_file.map(|it| (it.0.clone(), it.1.clone())));
            all.filter(|(name, value)| {
                value.len() >= limits::SHORTEST_SECRET && !self.names.contains(name)
            })
            .collect()
        })
    }

    /// When the files cannot be read into the graph, whatever `.env` holds counts as a secret.
    fn current(&self) -> &Secrets {
        if let Some(current) = self.current.get() {
            return current;
        }
        // Not within `get_or_init`: a thread that waited there could be holding the store.
        let names = self
            .session
            .sync_kinds(&[Kind::Tool, Kind::Trigger])
            .and_then(|_| secret_names(&self.session));
        let mut names = names.unwrap_or_else(|_| {
            self.session
                .workspace
                .dotenv()
                .into_iter()
                .flat_map(|values| values.keys().cloned())
                .collect()
        });
        names.extend(self.names.iter().cloned());
        self.current
            .get_or_init(|| secrets_named(&self.session, &names))
    }
}

fn secret_names(session: &Session) -> Result<BTreeSet<String>> {
    let (settings, mut names) = (&session.workspace.settings, session.store.secret_names()?);
    names.extend(llm::key_variables(settings));
    names.extend(settings.mcp_servers.values().flat_map(|server| {
        server
            .secrets
            .iter()
            .chain(&server.optional_secrets)
            .cloned()
    }));
    names.insert(TOKEN_VARIABLE.to_owned());
    Ok(names)
}

fn secrets_named(session: &Session, names: &BTreeSet<String>) -> Secrets {
    let declared = names.iter().flat_map(|name| {
        variable_values(session, name)
            .into_iter()
            .map(|value| (name.clone(), value))
    });
    Secrets::new(declared.chain(session.workspace.env_file_secrets()))
}

fn values_of(session: &Session, name: &str) -> Vec<String> {
    let mut values = variable_values(session, name);
    for (other, value) in session.workspace.env_file_secrets() {
        if other == name {
            values.push(value);
        }
    }
    values
}

fn variable_values(session: &Session, name: &str) -> Vec<String> {
    let workspace = &session.workspace;
    // A broken .env gives no value to any tool, so it has none to hide.
    let in_file = workspace
        .dotenv()
        .ok()
        .and_then(|values| values.get(name).cloned());
    let made_token = (name == TOKEN_VARIABLE)
        .then(|| crate::text::read(&workspace.state_dir.join(TOKEN_FILE), limits::FILE_BYTES).ok());
    let exported = workspace.surroundings.variable(name).map(String::from);
    let values = [exported, in_file, made_token.flatten()];
    values
        .into_iter()
        .flatten()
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

    pub fn finish(&mut self) -> Vec<u8> {
        let (held, mut out) = (std::mem::take(&mut self.held), Vec::new());
        self.mask
            .secrets_for(&held)
            .labels
            .replace(&held, true, &mut out);
        out
    }
}
