//! Replaces the values of secrets with their names, in anything that is stored, passed on or sent out.

use std::collections::BTreeSet;

use memchr::memmem;
use serde_json::Value;

use crate::domain::{Object, url_encoded};
use crate::error::{Error, Result};
use crate::workspace::{Session, TOKEN_FILE, TOKEN_VARIABLE};
use crate::{limits, llm};

const LABEL_START: &str = "[secret:";

#[derive(Debug, Clone, Default)]
pub struct Mask {
    /// Each spelling of a secret and its label, longest first.
    secrets: Vec<(String, String)>,
}

impl Mask {
    /// Covers what any tool or MCP server of the workspace declares, the providers' keys and the server's
    /// token: a tool can come by a secret that it did not declare.
    pub fn of(session: &Session) -> Result<Self> {
        let settings = &session.workspace.settings;
        let mut names = session.store.secret_names()?;
        names.extend(llm::key_variables(settings));
        names.extend(settings.mcp_servers.values().flat_map(|server| server.secrets.iter().cloned()));
        names.extend([TOKEN_VARIABLE.to_owned()]);
        let made_token = std::fs::read_to_string(session.workspace.state_dir.join(TOKEN_FILE)).ok();
        // A broken .env gives no value to any tool, so it has none to hide.
        let in_file = |name: &String| session.workspace.dotenv().ok()?.get(name).cloned();
        let values = names.iter().flat_map(|name| {
            [std::env::var(name).ok(), in_file(name)].map(|value| Some((name.as_str(), value?)))
        });
        Ok(Self::new(values.flatten().chain(made_token.map(|token| (TOKEN_VARIABLE, token)))))
    }

    fn new<'a>(values: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in values {
            let label = format!("{LABEL_START}{name}]");
            let (value, is_long) = (value.trim(), |line: &&str| line.len() >= limits::SHORTEST_SECRET_LINE);
            if value.len() >= limits::SHORTEST_SECRET {
                // A key of many lines is often indented or prefixed on its way out.
                let lines = value.lines().map(str::trim).filter(is_long).map(String::from);
                secrets.extend(
                    spellings(value).into_iter().chain(lines).map(|spelling| (spelling, label.clone())),
                );
            }
        }
        // Text can be masked twice, so a label that holds a secret, such as the word "secret", stands for itself.
        let holds_secret =
            |label: &&String| secrets.iter().any(|(secret, _)| label.contains(secret.as_str()));
        let labels: BTreeSet<&String> = secrets.iter().map(|(_, label)| label).collect();
        let kept: Vec<_> =
            labels.into_iter().filter(holds_secret).map(|label| (label.clone(), label.clone())).collect();
        secrets.extend(kept);
        secrets.sort_by(|a, b| b.0.len().cmp(&a.0.len()).then_with(|| a.cmp(b)));
        secrets.dedup_by(|a, b| a.0 == b.0);
        Self { secrets }
    }

    pub fn text(&self, text: &str) -> String {
        let mut masked = Vec::with_capacity(text.len());
        self.replace(text.as_bytes(), true, &mut masked);
        String::from_utf8(masked).unwrap_or_default()
    }

    pub fn value(&self, value: Value) -> Value {
        match value {
            _ if self.secrets.is_empty() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) => match self.text(&number.to_string()) {
                masked if masked.contains(LABEL_START) => masked.into(),
                _ => number.into(),
            },
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(entries) => {
                entries.into_iter().map(|(key, entry)| (self.text(&key), self.value(entry))).collect()
            }
            other => other,
        }
    }

    pub fn object(&self, object: &Object) -> Object {
        object.iter().map(|(key, value)| (self.text(key), self.value(value.clone()))).collect()
    }

    pub fn error(&self, error: Error) -> Error {
        Error {
            code: error.code,
            message: self.text(&error.message),
            hint: error.hint.map(|hint| self.text(&hint)),
        }
    }

    pub fn stream(&self) -> MaskedStream<'_> {
        MaskedStream { mask: self, held: Vec::new() }
    }

    /// Appends the masked bytes to `out`. Unless `is_end`, gives back a tail that may be the start of a secret.
    fn replace<'b>(&self, bytes: &'b [u8], is_end: bool, out: &mut Vec<u8>) -> &'b [u8] {
        let mut matches: Vec<(usize, usize)> = Vec::new();
        for (index, (secret, _)) in self.secrets.iter().enumerate() {
            matches.extend(memmem::find_iter(bytes, secret).map(|start| (start, index)));
        }
        matches.sort_unstable();
        let unfinished = |from: usize| {
            let longest = self.secrets.first().map_or(0, |(secret, _)| secret.len());
            let is_start = |at: &usize| {
                self.secrets.iter().any(|(secret, _)| {
                    secret.len() > bytes.len() - at && secret.as_bytes().starts_with(&bytes[*at..])
                })
            };
            (from.max(bytes.len().saturating_sub(longest))..bytes.len())
                .find(|at| !is_end && is_start(at))
                .unwrap_or(bytes.len())
        };
        let (mut done, mut hold_from) = (0, unfinished(0));
        for (start, index) in matches {
            if start >= done && start < hold_from {
                let (secret, label) = &self.secrets[index];
                out.extend_from_slice(&bytes[done..start]);
                out.extend_from_slice(label.as_bytes());
                done = start + secret.len();
                if done > hold_from {
                    hold_from = unfinished(done);
                }
            }
        }
        out.extend_from_slice(&bytes[done..hold_from]);
        &bytes[hold_from..]
    }
}

/// The value as it is, and as the usual writers of JSON and URLs escape it.
fn spellings(value: &str) -> [String; 7] {
    let quoted = Value::from(value).to_string();
    let json = quoted[1..quoted.len() - 1].to_owned();
    let escape = |text: String, letter: char| text.replace(letter, &format!("\\u{:04x}", u32::from(letter)));
    let json_for_pages = "<>&'".chars().fold(json.clone(), escape);
    let url = url_encoded(value);
    [
        value.to_owned(),
        json.replace('/', "\\/"),
        json,
        json_for_pages,
        url.replace("%2F", "/"),
        url.replace("%20", "+"),
        url,
    ]
}

/// Masks bytes that arrive in pieces, even a secret split between two.
pub struct MaskedStream<'a> {
    mask: &'a Mask,
    held: Vec<u8>,
}

impl MaskedStream<'_> {
    pub fn push<'b>(&mut self, bytes: &'b [u8]) -> std::borrow::Cow<'b, [u8]> {
        if self.mask.secrets.is_empty() {
            return bytes.into();
        }
        self.held.extend_from_slice(bytes);
        self.release(false).into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(true)
    }

    fn release(&mut self, is_end: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.held.len());
        self.held = self.mask.replace(&self.held, is_end, &mut out).to_vec();
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_is_masked_the_same_however_it_is_split() {
        let mask = Mask::new([("SHORT", "abab".into()), ("LONG", "ababcd e".into()), ("TINY", "x".into())]);
        let text = "x ababab ababcd e ababcd%20e aba";
        let expected = "x [secret:SHORT]ab [secret:LONG] [secret:LONG] aba";
        assert_eq!(mask.text(text), expected);
        for size in 1..text.len() {
            let mut stream = mask.stream();
            let mut out: Vec<u8> =
                text.as_bytes().chunks(size).flat_map(|piece| stream.push(piece).into_owned()).collect();
            out.extend(stream.finish());
            assert_eq!(String::from_utf8(out).unwrap(), expected, "pieces of {size}");
        }
    }
}
