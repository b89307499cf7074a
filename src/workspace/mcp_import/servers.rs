//! The `mcpServers` JSON of other clients, as entries of `mcp_servers`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::secrets::Secrets;
use super::{Effect, Imported, blocks};
use crate::domain::{Object, plain_text};
use crate::error::{Error, Result};
use crate::workspace::read::read_settings;
use crate::workspace::{DOTENV_FILE, SETTINGS_FILE, Workspace, dotenv, edit, scaffold};
use crate::{limits, text};

/// Where the clients keep their servers: most of them, then VS Code in its two files.
const PLACES: &[&str] = &["/mcpServers", "/servers", "/mcp/servers"];

/// Starts nothing, and leaves alone a server that is in the settings already.
pub fn import_servers(workspace: &Workspace, json: &str, dry_run: bool) -> Result<Vec<Imported>> {
    let path = workspace.root.join(SETTINGS_FILE);
    let before = if path.exists() { text::read(&path, limits::FILE_BYTES)? } else { String::new() };
    let (mut settings, mut moved, mut report) = (before.clone(), BTreeMap::new(), Vec::new());
    for (name, server) in servers_in(json)? {
        let mut secrets = Secrets::new(workspace, &name, &moved);
        let mut add = || {
            let edited =
                blocks::with_entry(&settings, "mcp_servers", &name, &convert(&server, &mut secrets)?)?;
            let problem =
                read_settings(SETTINGS_FILE, &edited).1.into_iter().find(|problem| problem.is_error());
            problem.map_or(Ok(edited), |problem| Err(Error::broken(problem.message)))
        };
        let (effect, note) = match (!workspace.settings.mcp_servers.contains_key(&name)).then(&mut add) {
            None => (Effect::Unchanged, format!("{SETTINGS_FILE} has it already")),
            Some(Err(error)) => (Effect::Skipped, error.message),
            Some(Ok(edited)) => {
                settings = edited;
                let (note, found) = (secrets.summary(), secrets.found);
                moved.extend(found);
                (Effect::Added, note)
            }
        };
        report.push(Imported {
            name,
            effect,
            file: (effect != Effect::Skipped).then(|| SETTINGS_FILE.into()),
            note,
        });
    }
    if !dry_run && !moved.is_empty() {
        scaffold::ignore_secrets(&workspace.root)?;
        dotenv::append(&workspace.root.join(DOTENV_FILE), &moved)?;
    }
    if !dry_run && settings != before {
        edit::write_keeping_line_ends(&path, &settings)?;
    }
    Ok(report)
}

fn servers_in(json: &str) -> Result<Object> {
    let document: Value = serde_json::from_str(json).map_err(|cause| {
        Error::invalid_input(format!("it is not JSON: {cause}"))
            .hint("remove any comments and trailing commas")
    })?;
    PLACES.iter().find_map(|place| document.pointer(place)?.as_object().cloned()).ok_or_else(|| {
        Error::invalid_input("it has no `mcpServers`")
            .hint(r#"the form is {"mcpServers": {"NAME": {"command": "program", "args": []}}}"#)
    })
}

fn convert(server: &Value, secrets: &mut Secrets) -> Result<Value> {
    if server["disabled"] == true || server["enabled"] == false {
        return Err(Error::invalid_input("it is disabled there"));
    }
    let url = ["httpUrl", "url", "serverUrl"].iter().find_map(|key| server[key].as_str());
    let transport =
        server["type"].as_str().or(server["transport"].as_str()).unwrap_or_default().to_lowercase();
    // Several clients go by the address alone.
    let looks_old = url.is_some_and(|url| url.trim_end_matches('/').ends_with("/sse"));
    if transport == "sse" || (looks_old && !transport.contains("http")) {
        return Err(Error::invalid_input(
            "it uses the older SSE transport; give it its streamable HTTP address",
        ));
    }
    let (mut entry, map_key) = match (server["command"].as_str(), url) {
        (Some(program), _) => (json!({"command": command(program, &server["args"], secrets)?}), "env"),
        (None, Some(url)) => (json!({"url": secrets.url(url)?}), "headers"),
        (None, None) => return Err(Error::invalid_input("it has neither `command` nor `url`")),
    };
    for (name, value) in
        server[map_key].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
    {
        entry[map_key][name] = secrets.named(name, &plain_text(value))?.into();
    }
    if let Some(folder) = server["cwd"].as_str().filter(|_| map_key == "env") {
        entry["cwd"] = folder.replace("${workspaceFolder}", ".").replace("${userHome}", "~").into();
    }
    if !secrets.names.is_empty() {
        entry["secrets"] = json!(secrets.names);
    }
    Ok(entry)
}

fn command(program: &str, arguments: &Value, secrets: &mut Secrets) -> Result<Vec<String>> {
    let mut words = vec![program.to_owned()];
    match arguments {
        Value::Array(arguments) => words.extend(arguments.iter().map(plain_text)),
        // Some clients take a whole command line.
        Value::Null if !std::path::Path::new(program).exists() => {
            words = shlex::split(program).unwrap_or(words)
        }
        Value::Null => {}
        _ => return Err(Error::invalid_input("its `args` is not a list")),
    }
    let previous = std::iter::once("").chain(words.iter().map(String::as_str));
    words.iter().zip(previous).map(|(word, previous)| secrets.argument(word, previous)).collect()
}
