//! The variables that a `finally` names, noted when the run's work begins. A process that runs the clean-up later must
//! have the same values.
//!
//! Any variable of the environment may be a secret that nobody declared, so only a short digest of each is stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::domain::{Object, Step, Tool};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::text;
use crate::workspace::{Catalog, Workspace};

/// Sixteen bits, as in the reference to a secret: enough to notice another value, and little to guess one by.
const DIGEST_DIGITS: usize = 4;

/// The largest file that is read as a script. A larger one is taken for a program or for data.
const SCRIPT_BYTES: u64 = 256 * 1024;

/// Variables that are not compared: they say where a shell is, or are set anew for each command.
const IGNORED_VARIABLES: [&str; 5] = ["PATH", "PWD", "OLDPWD", "SHLVL", "_"];

#[derive(Serialize, Deserialize)]
pub struct CleanupVariables {
    /// The digest of each variable by name, with `vars.NAME` for a var of the settings. `None` if it is not set.
    digests: BTreeMap<String, Option<String>>,
    /// A queued clean-up runs with these vars, whatever the settings say by then.
    pub vars: Object,
}

impl CleanupVariables {
    pub fn of(workspace: &Workspace, catalog: &Catalog, mask: &Mask, tool: &Tool) -> Result<Self> {
        let mut names = names_in_finally(workspace, catalog, tool);
        // A computed value is kept with the run, and a fetched secret is fetched again.
        let is_computed = |name: &String| {
            let var = name.strip_prefix("vars.");
            var.is_some_and(|var| workspace.settings.computed.contains_key(var))
        };
        let computed: Vec<String> = names.extract_if(.., is_computed).collect();
        names.retain(|name| {
            !workspace.settings.secrets.contains_key(name) && !workspace.needs_fetching(None, name)
        });

        let mut digests = BTreeMap::new();
        for name in names {
            let digest = digest_of(workspace, &name)?;
            digests.insert(name, digest);
        }

        let mut vars = workspace.settings.vars.clone();
        // A var that cannot be computed fails the step that reads it, and not the run's own work.
        let _ = workspace.vars_for(&json!(computed));
        let computed = workspace.lazy_values.computed.all().into_iter();
        vars.extend(computed.map(|(name, value)| (name, value.into())));
        vars.retain(|_, value| mask.value(value.clone()) == *value);
        Ok(Self { digests, vars })
    }

    /// Fails if this process has another value for any of the variables.
    pub fn check(&self, workspace: &Workspace) -> Result<()> {
        let mut changed = Vec::new();
        let mut remedies = Vec::new();
        for (name, digest) in &self.digests {
            if digest_of(workspace, name)? != *digest {
                changed.push(name.as_str());
                remedies.push(match digest {
                    Some(_) => format!("set {name} as it was when the run began"),
                    None => format!("unset {name}"),
                });
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        let names = changed.join(", ");
        let error = Error::failed(format!("its finally needs {names} as the run had it"));
        Err(error.hint(remedies.join(", and ")))
    }
}

/// The variables that the `finally` of `tool` may read, itself or through the tools that it calls.
fn names_in_finally(workspace: &Workspace, catalog: &Catalog, tool: &Tool) -> BTreeSet<String> {
    let mut names = BTreeSet::<String>::new();
    names.extend(tool.secret_names().into_iter().cloned());
    add_names(workspace, &json!(tool.flow.finally), &mut names);
    let callees = tool.flow.finally.iter().filter_map(Step::callee);
    for callee in callees.filter_map(|name| catalog.get(name)) {
        for reached in catalog.reachable_from(callee).into_values() {
            names.extend(reached.secret_names().into_iter().cloned());
            add_names(workspace, &json!(reached), &mut names);
        }
    }
    names.extend(workspace.settings.env.keys().cloned());
    names.retain(|name| {
        !(IGNORED_VARIABLES.contains(&name.as_str())
            || name.starts_with("ARG_")
            || name.starts_with("TOOLS_"))
    });
    names
}

fn digest_of(workspace: &Workspace, name: &str) -> Result<Option<String>> {
    let value = match name.strip_prefix("vars.") {
        Some(var) => workspace.settings.vars.get(var).map(Value::to_string),
        None => match workspace.env_view(false).get(name) {
            Some(value) => Some(value),
            // A broken `.env` gives no tool a value.
            None => workspace.variable(name).unwrap_or_default(),
        },
    };
    Ok(value.map(|value| text::digest(&format!("{name}={value}"))[..DIGEST_DIGITS].to_owned()))
}

/// Adds the variables that the strings of `definition` name, and those of the scripts that they start.
fn add_names(workspace: &Workspace, definition: &Value, names: &mut BTreeSet<String>) {
    match definition {
        Value::String(text) => {
            names.extend(names_in(text));
            for word in text.split_whitespace() {
                if let Some(script) = script_at(workspace, word) {
                    names.extend(names_in(&script));
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                add_names(workspace, item, names);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                add_names(workspace, field, names);
            }
        }
        _ => {}
    }
}

/// The text of the file that a word of a command names, if that could be a script.
fn script_at(workspace: &Workspace, word: &str) -> Option<String> {
    let path = workspace.path(word.trim_matches(['"', '\'', ';']));
    let file = path.metadata().ok()?;
    if !file.is_file() || file.len() > SCRIPT_BYTES || !path.starts_with(&workspace.root) {
        return None;
    }
    let text = std::fs::read_to_string(&path).ok()?;
    let extension = path.extension().unwrap_or_default();
    let is_script =
        text.starts_with("#!") || ["sh", "bash", "py"].iter().any(|known| extension == *known);
    is_script.then_some(text)
}

/// The words that a script or a template may mean as variables. It errs towards too many, as a word that is no variable
/// is unset every time.
pub fn names_in(text: &str) -> Vec<String> {
    const BEFORE_A_VARIABLE: [&str; 9] = ["$", "{", "${#", "${!", "env.", "[\"", "['", "(\"", "('"];
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let mut names = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_in_name) {
        let before = &text[..text.len() - rest.len() + start];
        let word = rest[start..]
            .split(|letter| !is_in_name(letter))
            .next()
            .unwrap_or_default();
        if ["vars.", "vars[\"", "vars['"]
            .iter()
            .any(|mark| before.ends_with(mark))
        {
            names.push(format!("vars.{word}"));
        } else if BEFORE_A_VARIABLE.iter().any(|mark| before.ends_with(mark)) {
            names.push(word.to_owned());
        }
        rest = &rest[start + word.len()..];
    }
    names
}

#[cfg(test)]
mod tests {
    use super::names_in;

    #[test]
    fn a_variable_is_found_in_a_shell_a_template_or_python_and_a_plain_word_is_not() {
        let text = "kill -TERM $A ${B:-x} {{ env.C }} {{ vars.d }} {{ vars['x'] }} os.environ['E'] getenv(\"F\") é$G";
        assert_eq!(
            names_in(text),
            ["A", "B", "C", "vars.d", "vars.x", "E", "F", "G"]
        );
    }
}
