//! Other clients' settings, as they are saved.

use serde_json::{Value, json};

use super::ASK;
use crate::support::Scratch;

/// The server `a` as it was imported, and the note on it.
fn imported(scratch: &Scratch, file: &str, text: &str) -> (Value, String) {
    let report = scratch.write(file, text).json(&["mcp", "import", file]);
    let mut settings: Value = serde_yaml::from_str(&scratch.read("tools.yaml")).unwrap();
    (
        settings["mcp_servers"]["a"].take(),
        report[0]["note"].as_str().unwrap().to_owned(),
    )
}

#[test]
fn another_clients_form_is_converted_and_what_is_not_carried_over_is_named() {
    let codex = "[mcp_servers.a]\ncommand = 'x'\nargs = ['//y']\nexcludeTools = ['rm']\n";
    let (server, note) = imported(&Scratch::new(), "config.toml", codex);
    assert_eq!(server, json!({"command": ["x", "//y"]}));
    assert_eq!(note, "not carried over: excludeTools");
}

#[test]
fn a_projects_server_starts_in_its_folder_with_its_variables() {
    let mut scratch = Scratch::new();
    let script = "echo \"$PWD\" \"$@\" \"$LEVEL\" \"$MODE\" \"$API_KEY\" >got; exec bash server.sh";
    let server = json!({
        "command": "bash", "envFile": "${workspaceFolder}/my.env",
        "args": ["-c", script, "bash", "${workspaceFolder}${/}x", "${workspaceFolderBasename}", "~/y"],
        "env": {"MODE": "${MODE:-it's}", "API_KEY": "${MY_KEY:-}"},
    });
    scratch
        .write("app/server.sh", include_str!("server.sh"))
        .write("app/my.env", "LEVEL=debug")
        .tool("ask", ASK);
    imported(
        &scratch,
        "app/.vscode/mcp.json",
        &json!({"servers": {"fake": server}}).to_string(),
    );
    let app = scratch.path("app").display().to_string();
    let home = scratch.shell("printf %s \"$HOME\"").stdout;
    scratch.run(&["run", "ask"]).prints("done");
    assert_eq!(
        scratch.read("app/got"),
        format!("{app} {app}/x app {home}/y debug it's \n")
    );
    scratch
        .set("MODE", "fast")
        .write(".env", "MY_KEY=hunter2")
        .run(&["run", "ask"])
        .prints("done");
    assert!(scratch.read("app/got").ends_with(" debug fast hunter2\n"));
}

#[test]
fn of_two_projects_servers_with_one_name_the_second_is_skipped() {
    let scratch = Scratch::new();
    let project = json!({"mcpServers": {"a": {"command": "x"}}});
    scratch.write(
        "claude.json",
        json!({"mcpServers": {}, "projects": {"/one": project, "/two": project}}).to_string(),
    );
    scratch
        .run(&["mcp", "import", "claude.json"])
        .success()
        .stdout_has("an earlier one has this name");
    assert!(scratch.read("tools.yaml").contains("cwd: /one"));
}

#[test]
fn an_empty_cursor_leads_to_the_next_page() {
    let scratch = Scratch::new();
    let server = r#"while read -r line; do
        id=${line#*\"id\":}; id=${id%%[,\}]*}
        case $line in
            *'"initialize"'*) r='{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"s","version":"1"}}' ;;
            *'"cursor":""'*) r='{"tools":[{"name":"two","inputSchema":{}}]}' ;;
            *tools/list*) r='{"tools":[{"name":"one","inputSchema":{}}],"nextCursor":""}' ;;
            *) continue ;;
        esac
        echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$r}"
    done"#;
    scratch
        .write("s.sh", server)
        .settings("mcp_servers: {s: {command: [bash, s.sh]}}");
    scratch
        .run(&["mcp", "import", "s"])
        .success()
        .stdout_has("s.one")
        .stdout_has("s.two");
}
