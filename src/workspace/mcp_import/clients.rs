//! Reads the servers in other MCP clients' files, and converts each to the most common form.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::domain::Object;
use crate::error::{Error, Result};
use crate::surroundings::Surroundings;

/// Where servers are kept: by most clients, VS Code in its two files, Zed, Codex and opencode.
const PLACES: &[&str] = &[
    "/mcpServers",
    "/servers",
    "/mcp/servers",
    "/context_servers",
    "/mcp_servers",
    "/mcp",
];

/// Other clients' names for a server's fields.
const SYNONYMS: &[(&str, &str)] = &[
    ("environment", "env"),
    ("http_headers", "headers"),
    ("httpUrl", "url"),
    ("serverUrl", "url"),
    ("transport", "type"),
];

pub struct ClientServer {
    pub name: String,
    pub fields: Object,
    /// The folder that the client starts it in, where the file says so.
    pub project: Option<PathBuf>,
}

/// The servers that `text` defines. `file` is its path, and is `None` for standard input.
pub fn servers_in(
    text: &str,
    file: Option<&Path>,
    surroundings: &Surroundings,
) -> Result<Vec<ClientServer>> {
    let document = parse(text)?;
    let is_server = |value: &Value| {
        ["command", "url", "httpUrl", "serverUrl"]
            .iter()
            .any(|key| !value[key].is_null())
    };
    // A plugin's file has its servers at the top.
    let bare = document
        .as_object()
        .filter(|fields| fields.values().any(is_server));
    let own = PLACES
        .iter()
        .find_map(|place| document.pointer(place)?.as_object())
        .or(bare);
    let mut groups: Vec<(&Object, Option<PathBuf>)> = Vec::new();
    if let Some(servers) = own {
        groups.push((
            servers,
            file.and_then(|file| project_of(file, surroundings)),
        ));
    }
    // Claude Code keeps each project's servers under its path.
    for (folder, project) in document["projects"].as_object().into_iter().flatten() {
        if let Some(servers) = project["mcpServers"].as_object() {
            groups.push((servers, Some(folder.into())));
        }
    }
    if groups.is_empty() {
        return Err(Error::invalid_input("it has no `mcpServers`")
            .hint(r#"the form is {"mcpServers": {"NAME": {"command": "program", "args": []}}}"#));
    }
    let mut found = Vec::new();
    for (servers, project) in groups {
        found.extend(servers.iter().map(|(name, server)| ClientServer {
            name: name.clone(),
            fields: in_common_form(server.as_object().cloned().unwrap_or_default()),
            project: project.clone(),
        }));
    }
    Ok(found)
}

/// Parses JSON, which may have comments and trailing commas, or else TOML.
fn parse(text: &str) -> Result<Value> {
    let options = jsonc_parser::ParseOptions {
        allow_missing_commas: false,
        ..Default::default()
    };
    let cause = match jsonc_parser::parse_to_serde_value(text, &options) {
        Ok(document) => return Ok(document),
        Err(cause) => cause,
    };
    let toml_cause: toml::de::Error = match toml::from_str(text) {
        Ok(document) => return Ok(document),
        Err(cause) => cause,
    };
    if text.contains("[mcp_servers")
        && let Some(span) = toml_cause.span()
    {
        // The TOML error's own `Display` quotes the line, which may hold a secret.
        let line = 1 + text
            .bytes()
            .take(span.start)
            .filter(|byte| *byte == b'\n')
            .count();
        let message = format!("it is not TOML: {} on line {line}", toml_cause.message());
        return Err(Error::invalid_input(message));
    }
    Err(Error::invalid_input(format!("it is not JSON: {cause}")))
}

/// The folder that holds `.mcp.json`, `opencode.json` or a client's own folder, such as `.vscode`.
fn project_of(file: &Path, surroundings: &Surroundings) -> Option<PathBuf> {
    let file = surroundings.absolute(file).ok()?;
    let folder = file.parent()?.canonicalize().ok()?;
    let own_folders = [".vscode", ".cursor", ".gemini", ".zed", ".codex", ".roo"];
    let project = match file.file_name()?.to_str()? {
        ".mcp.json" | "opencode.json" | "opencode.jsonc"
            if !folder.ends_with(".config/opencode") =>
        {
            &folder
        }
        _ if own_folders.iter().any(|name| folder.ends_with(name)) => folder.parent()?,
        _ => return None,
    };
    // The one in the home folder serves every project.
    let home = surroundings
        .home()
        .and_then(|home| home.canonicalize().ok());
    (Some(project) != home.as_deref()).then(|| project.to_owned())
}

fn in_common_form(mut server: Object) -> Object {
    match server.get("command").cloned() {
        // Zed's older form.
        Some(Value::Object(mut command)) => {
            server.insert(
                "command".into(),
                command.shift_remove("path").unwrap_or_default(),
            );
            server.extend(command);
        }
        Some(Value::Array(mut words)) if !words.is_empty() => {
            server.insert("command".into(), words.remove(0));
            words.extend(
                server
                    .get("args")
                    .and_then(Value::as_array)
                    .cloned()
                    .unwrap_or_default(),
            );
            server.insert("args".into(), words.into());
        }
        _ => {}
    }
    for (theirs, common) in SYNONYMS {
        if (!server.contains_key(*common) || *theirs == "httpUrl")
            && let Some(value) = server.shift_remove(*theirs)
        {
            server.insert((*common).into(), value);
        }
    }
    // Codex names the variables that hold a header's value.
    let mut headers = server
        .get("headers")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    if let Some(Value::String(variable)) = server.shift_remove("bearer_token_env_var") {
        headers.insert(
            "Authorization".into(),
            json!(format!("Bearer ${{{variable}}}")),
        );
    }
    if let Some(Value::Object(named)) = server.shift_remove("env_http_headers") {
        let reference = |(name, variable): (String, Value)| {
            Some((name, json!(format!("${{{}}}", variable.as_str()?))))
        };
        headers.extend(named.into_iter().filter_map(reference));
    }
    if !headers.is_empty() {
        server.insert("headers".into(), headers.into());
    }
    server
}
