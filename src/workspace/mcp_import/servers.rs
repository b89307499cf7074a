//! The servers of other clients, as entries of `mcp_servers`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::clients::{ClientServer, servers_in};
use super::secrets::SecretExtractor;
use super::{ImportEffect, McpImportEntry};
use crate::domain::plain_text;
use crate::error::{Error, Result};
use crate::workspace::file_format::write_keeping_format;
use crate::workspace::read::read_settings;
use crate::workspace::{DOTENV_FILE, SETTINGS_FILE, Workspace, dotenv, scaffold, settings_file};
use crate::yaml;

/// Fields that are used here, or that say nothing about how a server runs.
const UNDERSTOOD: &[&str] = &[
    "type",
    "enabled",
    "disabled",
    "source",
    "name",
    "description",
];
const OF_A_PROGRAM: &[&str] = &["command", "args", "env", "envFile", "cwd"];
const OF_AN_ADDRESS: &[&str] = &["url", "headers"];

/// Adds the servers in another client's `text` to the settings. It starts no server, and leaves alone one that is in
/// the settings already.
pub fn import_servers(
    workspace: &Workspace,
    text: &str,
    file: Option<&Path>,
    dry_run: bool,
) -> Result<Vec<McpImportEntry>> {
    let path = workspace.root.join(SETTINGS_FILE);
    let before = settings_file::text_to_edit(&path)?;
    let mut settings = before.clone();
    let mut moved = BTreeMap::new();
    let mut report: Vec<McpImportEntry> = Vec::new();
    for ClientServer {
        name,
        fields,
        project,
    } in servers_in(text, file, &workspace.surroundings)?
    {
        let project = project.filter(|folder| *folder != workspace.root);
        let mut secrets = SecretExtractor::new(workspace, &name, project.as_deref(), &moved);
        let is_added =
            |entry: &McpImportEntry| entry.name == name && entry.effect == ImportEffect::Added;
        let (effect, note) = if workspace.settings.mcp_servers.contains_key(&name) {
            (
                ImportEffect::Unchanged,
                format!("{SETTINGS_FILE} has it already"),
            )
        } else if report.iter().any(is_added) {
            (
                ImportEffect::Skipped,
                "an earlier one has this name".to_owned(),
            )
        } else {
            match with_server(&settings, &name, &Value::Object(fields), &mut secrets) {
                Ok(edited) => {
                    settings = edited;
                    let note = secrets.summary();
                    let found = secrets.found;
                    moved.extend(found);
                    (ImportEffect::Added, note)
                }
                Err(error) => (ImportEffect::Skipped, error.message),
            }
        };
        report.push(McpImportEntry {
            name,
            effect,
            file: (effect != ImportEffect::Skipped).then(|| SETTINGS_FILE.into()),
            note,
        });
    }
    if !dry_run && !moved.is_empty() {
        scaffold::ignore_secrets(&workspace.root)?;
        dotenv::append(&workspace.root.join(DOTENV_FILE), &moved)?;
    }
    if !dry_run && settings != before {
        write_keeping_format(&path, &settings)?;
    }
    Ok(report)
}

/// Returns the text of the settings with one more server, unless that would break them.
fn with_server(
    settings: &str,
    name: &str,
    server: &Value,
    secrets: &mut SecretExtractor,
) -> Result<String> {
    let entry = convert(server, secrets)?;
    let edited = yaml::edit::with_field(settings, &["mcp_servers", name], Some(&entry))?;
    let (_, problems) = read_settings(SETTINGS_FILE, &edited);
    match problems.into_iter().find(|problem| problem.is_error()) {
        Some(problem) => Err(Error::broken(problem.message)),
        None => Ok(edited),
    }
}

/// Converts another client's server into an entry of `mcp_servers`.
fn convert(server: &Value, secrets: &mut SecretExtractor) -> Result<Value> {
    if server["disabled"] == true || server["enabled"] == false {
        return Err(Error::invalid_input("it is disabled there"));
    }
    let url = server["url"].as_str();
    let transport = server["type"].as_str().unwrap_or_default().to_lowercase();
    // Several clients go by the address alone.
    let looks_old = url.is_some_and(|url| url.trim_end_matches('/').ends_with("/sse"));
    if transport == "sse" || (looks_old && !transport.contains("http")) {
        return Err(Error::invalid_input(
            "it uses the older SSE transport; give it its streamable HTTP address",
        ));
    }

    let (mut entry, map_key) = match (server["command"].as_str(), url) {
        (Some(program), _) => (
            json!({"command": command(program, &server["args"], secrets)?}),
            "env",
        ),
        (None, Some(url)) => (json!({"url": secrets.url(url)?}), "headers"),
        (None, None) => return Err(Error::invalid_input("it has neither `command` nor `url`")),
    };
    let values = server[map_key].as_object().into_iter().flatten();
    for (name, value) in values.filter(|(_, value)| !value.is_null()) {
        entry[map_key][name] = secrets.variable(name, &plain_text(value))?.into();
    }
    if map_key == "env" {
        let mut folder = server["cwd"].as_str();
        if folder.is_none() && secrets.project.is_some() {
            folder = Some("${workspaceFolder}");
        }
        for (field, path) in [("cwd", folder), ("env_file", server["envFile"].as_str())] {
            if let Some(path) = path {
                entry[field] = secrets.path(path).into();
            }
        }
    }
    let optional: Vec<_> = secrets.optional_names.difference(&secrets.names).collect();
    for (field, names) in [
        ("secrets", secrets.names.iter().collect()),
        ("optional_secrets", optional),
    ] {
        if !names.is_empty() {
            entry[field] = json!(names);
        }
    }

    let own = if map_key == "env" {
        OF_A_PROGRAM
    } else {
        OF_AN_ADDRESS
    };
    let is_empty = |value: &Value| {
        [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value)
    };
    for (field, value) in server.as_object().into_iter().flatten() {
        if !UNDERSTOOD.contains(&field.as_str())
            && !own.contains(&field.as_str())
            && !is_empty(value)
        {
            secrets.lost.insert(field.clone());
        }
    }
    Ok(entry)
}

fn command(program: &str, arguments: &Value, secrets: &mut SecretExtractor) -> Result<Vec<String>> {
    let mut words = vec![program.to_owned()];
    match arguments {
        Value::Array(arguments) => words.extend(arguments.iter().map(plain_text)),
        // Some clients take a whole command line.
        Value::Null if !Path::new(program).exists() => {
            words = shlex::split(program).unwrap_or(words)
        }
        Value::Null => {}
        _ => return Err(Error::invalid_input("its `args` is not a list")),
    }
    let previous = std::iter::once("").chain(words.iter().map(String::as_str));
    words
        .iter()
        .zip(previous)
        .map(|(word, previous)| secrets.argument(word, previous))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Imports another client's `file` into an empty workspace. Gives the server `a`, and the note on it.
    fn imported(file: &str, text: &str) -> (Value, String) {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let workspace = Workspace::load(root.to_owned(), &Default::default()).unwrap();
        let report = import_servers(&workspace, text, Some(&root.join(file)), false).unwrap();
        let written = std::fs::read_to_string(root.join(SETTINGS_FILE)).unwrap();
        let mut settings: Value = serde_yaml::from_str(&written).unwrap();
        (settings["mcp_servers"]["a"].take(), report[0].note.clone())
    }

    #[test]
    fn each_clients_form_gives_the_same_server() {
        for text in [
            "// mine\n{\"servers\": {/* one */ \"a\": {\"command\": \"x\", \"args\": [\"//y\",], \"env\": {\"N\": \"1\"}},}}",
            r#"{"a": {"command": "x", "args": ["//y"], "env": {"N": 1}}}"#,
            r#"{"context_servers": {"a": {"source": "custom", "command": {"path": "x", "args": ["//y"], "env": {"N": "1"}}}}}"#,
            r#"{"mcp": {"a": {"type": "local", "command": ["x", "//y"], "environment": {"N": "1"}, "enabled": true}}}"#,
            "model = 'm'\n[mcp_servers.a]\ncommand = 'x'\nargs = ['//y']\n[mcp_servers.a.env]\nN = '1'\n",
        ] {
            let expected = (
                json!({"command": ["x", "//y"], "env": {"N": "1"}}),
                String::new(),
            );
            assert_eq!(imported("client.json", text), expected, "{text}");
        }
    }

    #[test]
    fn references_to_variables_stay_references() {
        for header in ["Bearer $KEY", "Bearer ${KEY}", "Bearer {env:KEY}"] {
            let text =
                json!({"a": {"url": "https://example.com", "headers": {"Authorization": header}}});
            let (server, note) = imported("client.json", &text.to_string());
            assert_eq!(
                server["headers"]["Authorization"],
                "Bearer {{ secrets.KEY }}"
            );
            assert_eq!(note, "to be set in .env: KEY");
        }
        let codex = "[mcp_servers.a]\nurl = 'https://example.com'\nbearer_token_env_var = 'KEY'";
        let (server, _) = imported("config.toml", codex);
        assert_eq!(
            server["headers"]["Authorization"],
            "Bearer {{ secrets.KEY }}"
        );
    }

    #[test]
    fn what_is_not_carried_over_is_named() {
        let server = json!({"command": "x", "args": ["${command:pick}"], "excludeTools": ["rm"], "autoApprove": []});
        let (_, note) = imported("client.json", &json!({"a": server}).to_string());
        assert_eq!(note, "not carried over: ${command:pick}, excludeTools");
    }
}
