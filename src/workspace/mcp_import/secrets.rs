//! Turns another client's values into templates, with whatever looks like a secret taken out for `.env`.
//!
//! Not every value goes there: a secret is masked in all output, which would garble a path or a `true`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use percent_encoding::percent_decode_str;

use crate::error::Result;
use crate::workspace::{DOTENV_FILE, Workspace};

/// How the words of a secret's name end, as in `apiKey` and `DB_PASSWORD`.
const SECRET_ENDINGS: &[&str] = &[
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "authorization",
    "cookie",
    "credentials",
];
const SECRET_WORDS: &[&str] = &[
    "pat", "pass", "pwd", "auth", "dsn", "sig", "webhook", "headers",
];
const SHORTEST_TOKEN: usize = 20;

/// Converts the values of one server, and collects the secrets in them.
pub struct SecretExtractor<'a> {
    workspace: &'a Workspace,
    server: &'a str,
    /// The secrets that were taken from earlier servers, and are not in `.env` yet.
    pending: &'a BTreeMap<String, String>,
    /// What the client calls its workspace folder, unless that is ours or is not known.
    pub project: Option<&'a Path>,
    pub names: BTreeSet<String>,
    pub optional_names: BTreeSet<String>,
    /// Fields and variables that mean nothing here.
    pub lost: BTreeSet<String>,
    /// The secrets that were found in this server's values, and must be added to `.env`.
    pub found: BTreeMap<String, String>,
}

impl<'a> SecretExtractor<'a> {
    pub fn new(
        workspace: &'a Workspace,
        server: &'a str,
        project: Option<&'a Path>,
        pending: &'a BTreeMap<String, String>,
    ) -> Self {
        Self {
            workspace,
            server,
            pending,
            project,
            names: BTreeSet::new(),
            optional_names: BTreeSet::new(),
            lost: BTreeSet::new(),
            found: BTreeMap::new(),
        }
    }

    /// Converts a variable or a header. Some clients expand a bare `$NAME` there, but within other text a `$` may be
    /// part of a password.
    pub fn variable(&mut self, name: &str, value: &str) -> Result<String> {
        let is_name = |text: &str| !text.is_empty() && variable_name(text) == text;
        match value.split_once('$') {
            Some((lead @ ("" | "Bearer "), variable)) if is_name(variable) => {
                self.convert_named(name, &format!("{lead}${{{variable}}}"))
            }
            _ => self.convert_named(name, value),
        }
    }

    /// Converts a `cwd` or an `env_file`, which are not templates.
    pub fn path(&mut self, written: &str) -> String {
        let path = self.expanded(written, str::to_owned, |this, inside| {
            this.editor_variable(inside)
                .unwrap_or_else(|| this.note_unsupported(inside))
        });
        match self.project {
            Some(project) if !path.starts_with('~') => project
                .join(&path)
                .components()
                .as_path()
                .to_string_lossy()
                .into_owned(),
            _ => path,
        }
    }

    /// Converts the value of a variable, a header or an option, whose name may show that it is a secret.
    fn convert_named(&mut self, name: &str, value: &str) -> Result<String> {
        // opencode leaves out the `$`.
        let value: &str = &value
            .replace("${env:", "{env:")
            .replace("{env:", "${env:")
            .replace("{file:", "${file:");
        let is_path =
            value.starts_with("./") || value.starts_with("~/") || Path::new(value).exists();
        let is_plain = value.is_empty()
            || is_path
            || matches!(value, "true" | "false")
            || value.contains("${");
        match value.split_once(' ') {
            Some((scheme @ ("Bearer" | "Basic" | "Token"), token)) if !is_plain => Ok(format!(
                "{scheme} {}",
                self.store_secret(&format!("{}_token", self.server), token)?
            )),
            _ if !is_plain && (sounds_secret(name) || looks_random(value)) => {
                self.store_secret(name, value)
            }
            _ if !is_plain && has_credentials(value) => self.store_secret(name, value),
            _ => Ok(self.with_references(value)),
        }
    }

    pub fn argument(&mut self, word: &str, previous: &str) -> Result<String> {
        let is_name = |name: &str| {
            name.chars()
                .all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
        };
        match word.find(['=', ':']).map(|at| word.split_at(at + 1)) {
            Some((lead, value)) if is_name(&lead[..lead.len() - 1]) && !value.starts_with("//") => {
                let space = &value[..value.len() - value.trim_start().len()];
                Ok(format!(
                    "{lead}{space}{}",
                    self.convert_named(&lead[..lead.len() - 1], value.trim_start())?
                ))
            }
            _ if word.starts_with('-') => Ok(self.with_references(word)),
            _ if previous.starts_with("--") && is_name(previous) => {
                self.convert_named(previous, word)
            }
            _ => self.convert_named(&format!("{}_argument", self.server), word),
        }
    }

    /// Converts an address. If any part looks secret the whole address is, since some services put their secret in the
    /// path.
    pub fn url(&mut self, url: &str) -> Result<String> {
        self.convert_named(&format!("{}_url", self.server), url)
    }

    /// The note for the user on what was moved, what is still to be set, and what was dropped.
    pub fn summary(&self) -> String {
        let is_unset = |name: &&String| {
            !self.pending.contains_key(*name)
                && !matches!(self.workspace.variable(name), Ok(Some(_)))
        };
        let unset = self
            .names
            .iter()
            .filter(is_unset)
            .filter(|name| !self.found.contains_key(*name));
        let notes = [
            (
                format!("moved to {DOTENV_FILE}"),
                self.found.keys().cloned().collect::<Vec<_>>(),
            ),
            (
                format!("to be set in {DOTENV_FILE}"),
                unset.cloned().collect(),
            ),
            (
                format!("may be set in {DOTENV_FILE}"),
                self.optional_names
                    .iter()
                    .filter(is_unset)
                    .cloned()
                    .collect(),
            ),
            (
                "not carried over".into(),
                self.lost.iter().cloned().collect(),
            ),
        ];
        notes
            .iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(what, names)| format!("{what}: {}", names.join(", ")))
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Picks a variable for the value, one that holds no other value, and returns the template that reads it.
    fn store_secret(&mut self, label: &str, value: &str) -> Result<String> {
        let own = variable_name(label);
        let prefixed = variable_name(&format!("{}_{own}", self.server));
        let is_variable_already = own == label || own.starts_with(&variable_name(self.server));
        let first = if is_variable_already {
            own
        } else {
            prefixed.clone()
        };
        let mut candidates = [first, prefixed.clone()]
            .into_iter()
            .chain((2..).map(|n| format!("{prefixed}_{n}")));
        loop {
            let name = candidates.next().unwrap_or_default();
            let stored = self
                .workspace
                .dotenv()?
                .get(&name)
                .or(self.pending.get(&name))
                .or(self.found.get(&name));
            let exported = self
                .workspace
                .surroundings
                .variable(&name)
                .map(String::from);
            if stored
                .into_iter()
                .chain(&exported)
                .all(|held| held == value)
            {
                if stored.is_none() {
                    self.found.insert(name.clone(), value.to_owned());
                }
                return Ok(self.reference(name));
            }
        }
    }

    fn reference(&mut self, name: String) -> String {
        let template = format!("{{{{ secrets.{name} }}}}");
        self.names.insert(name);
        template
    }

    /// `${NAME}`, `${env:NAME}` and `${input:name}` become secrets, and the rest stays text.
    fn with_references(&mut self, text: &str) -> String {
        self.expanded(text, as_text, Self::template_for)
    }

    fn expanded(
        &mut self,
        mut rest: &str,
        plain: fn(&str) -> String,
        expand: fn(&mut Self, &str) -> String,
    ) -> String {
        let mut result = String::new();
        while let Some((before, (inside, after))) = rest
            .split_once("${")
            .and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            result += &(plain(before) + &expand(self, inside));
            rest = after;
        }
        result + &plain(rest)
    }

    fn template_for(&mut self, inside: &str) -> String {
        let (name, default) = inside
            .split_once(":-")
            .map_or((inside, None), |(name, default)| (name, Some(default)));
        let name = name.trim_start_matches("env:");
        let is_variable = name.starts_with(|first: char| !first.is_ascii_digit())
            && name
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        if let Some(text) = self.editor_variable(name) {
            return as_text(&text);
        }
        match (
            name.strip_prefix("input:"),
            default.map(|text| serde_json::json!(text)),
        ) {
            (Some(input), _) => self.reference(variable_name(input)),
            _ if !is_variable => as_text(&self.note_unsupported(inside)),
            (None, None) => self.reference(name.to_owned()),
            (None, Some(default)) => {
                let is_in_dotenv = self
                    .workspace
                    .dotenv()
                    .is_ok_and(|values| values.contains_key(name));
                let source = if sounds_secret(name) || is_in_dotenv {
                    self.optional_names.insert(name.to_owned());
                    "secrets"
                } else {
                    "env"
                };
                format!("{{{{ {source}.{name} | default({default}, true) }}}}")
            }
        }
    }

    fn editor_variable(&self, name: &str) -> Option<String> {
        let text = |path: &Path| path.components().as_path().to_string_lossy().into_owned();
        Some(match name {
            "workspaceFolder" | "workspaceRoot" | "CLAUDE_PROJECT_DIR" => {
                self.project.map_or(".".into(), text)
            }
            "CLAUDE_PLUGIN_ROOT" => text(self.project?),
            "workspaceFolderBasename" => text(
                self.project
                    .unwrap_or(&self.workspace.root)
                    .file_name()?
                    .as_ref(),
            ),
            "HOME" | "userHome" => text(&self.workspace.path("~")),
            "/" | "pathSeparator" => "/".into(),
            _ => return None,
        })
    }

    /// Notes a reference that means nothing here, and returns it as it was written.
    fn note_unsupported(&mut self, inside: &str) -> String {
        let written = format!("${{{inside}}}");
        self.lost.insert(written.clone());
        written
    }
}

/// A template that gives exactly this text, also when another follows it.
fn as_text(text: &str) -> String {
    let is_risky = ["{{", "{%", "{#"]
        .iter()
        .any(|opening| text.contains(opening))
        || text.ends_with('{');
    if is_risky {
        text.replace('{', "{{ '{' }}")
    } else {
        text.to_owned()
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}

fn variable_name(label: &str) -> String {
    let name = words_of(label).collect::<Vec<_>>().join("_").to_uppercase();
    if name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name
    } else {
        format!("MCP_{name}")
    }
}

fn sounds_secret(name: &str) -> bool {
    words_of(&name.to_lowercase()).any(|word| {
        SECRET_WORDS.contains(&word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

/// A long run of letters and digits mixed, as keys and UUIDs are and as names of packages are not.
fn looks_random(value: &str) -> bool {
    let changes = value
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
    value.len() >= SHORTEST_TOKEN
        && changes.count() >= 5
        && value
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_=+".contains(letter))
}

fn has_credentials(value: &str) -> bool {
    let Ok(url) = reqwest::Url::parse(value) else {
        return false;
    };
    url.password().is_some()
        || looks_random(url.username())
        || url
            .query_pairs()
            .any(|(name, value)| sounds_secret(&name) || looks_random(&value))
        || url
            .path()
            .split('/')
            .any(|part| looks_random(&percent_decode_str(part).decode_utf8_lossy()))
}
