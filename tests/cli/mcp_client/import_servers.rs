//! `mcp import` of the servers in another client's settings.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::ASK;
use crate::support::{Scratch, column};

fn import(scratch: &Scratch, servers: Value) -> Vec<Value> {
    scratch.write(
        "client.json",
        format!("\u{feff}{}", json!({"mcpServers": servers})),
    );
    scratch
        .json(&["mcp", "import", "client.json"])
        .as_array()
        .unwrap()
        .clone()
}

fn servers(scratch: &Scratch) -> Value {
    serde_yaml::from_str::<Value>(&scratch.read("tools.yaml")).unwrap()["mcp_servers"].take()
}

#[test]
fn secrets_go_to_dotenv_and_the_server_gets_exactly_what_the_json_said() {
    let scratch = Scratch::new();
    let key = "pa$s \"w\\ord\" #1";
    let literal = "{{ 7*7 }} {# x";
    let script = "printf '%s\\n' \"$0\" \"$@\" \"$API_KEY\" \"$MODE\" \"$FROM_SHELL\" >got; exec bash server.sh";
    let arguments = [
        literal,
        "--token",
        "tok-one",
        "--api-key=tok-two",
        "postgres://me:tok-three@db/x",
        "--port",
        "81",
    ];
    let env = json!({"API_KEY": key, "MODE": 3, "FROM_SHELL": "a-${env:THEIRS}"});
    let report = import(
        &scratch,
        json!({"fake": {"command": "bash", "args": ([&["-c", script][..], &arguments].concat()), "env": env}}),
    );
    assert!(
        report[0]["note"]
            .as_str()
            .unwrap()
            .ends_with("to be set in .env: THEIRS"),
        "{report:?}"
    );
    assert!(
        !scratch.read("tools.yaml").contains("tok-")
            && !scratch.read("tools.yaml").contains("pa$s")
    );
    assert_eq!(
        scratch
            .path(".env")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_eq!(scratch.read(".gitignore"), ".env\n");
    assert!(
        !scratch.exists("got"),
        "importing settings must start nothing"
    );

    scratch
        .write("server.sh", include_str!("server.sh"))
        .tool("ask", ASK);
    scratch.shell("THEIRS=b tools run ask").prints("done");
    assert_eq!(
        scratch.read("got"),
        format!("{}\n{key}\n3\na-b\n", arguments.join("\n"))
    );
}

#[test]
fn two_servers_with_one_variable_keep_their_own_values() {
    let scratch = Scratch::new();
    scratch.write(".env", "# mine\nTOKEN=zero");
    let program = |token| json!({"command": "x", "env": {"TOKEN": token}});
    let web = json!({"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer three", "X-Region": "eu"}});
    import(
        &scratch,
        json!({"a": program("zero"), "b": program("two"), "c": web, "d": {"url": "https://example.com/?apiKey=four"}}),
    );
    let expected = "# mine\nTOKEN=zero\nB_TOKEN=\"two\"\nC_TOKEN=\"three\"\nD_URL=\"https://example.com/?apiKey=four\"\n";
    assert_eq!(scratch.read(".env"), expected);
    assert_eq!(
        servers(&scratch)["b"]["env"],
        json!({"TOKEN": "{{ secrets.B_TOKEN }}"})
    );
    assert_eq!(
        servers(&scratch)["c"]["headers"],
        json!({"Authorization": "Bearer {{ secrets.C_TOKEN }}", "X-Region": "eu"})
    );
}

#[test]
fn the_settings_keep_their_comments_and_their_own_servers() {
    let forms = [
        "# top\n# end\n",
        "# top\nmcp_servers:\n# end\n",
        "# top\nmcp_servers: {}\n# end\nretention: 9d",
        "---\n# top\nmcp_servers: # here\n    mine:\n        command: [a]\n\n# end\nretention: 9d\n---\n",
        "# top\r\nmcp_servers: {mine: {command: [a]}}\r\n# end\r\n",
    ];
    for before in forms {
        let scratch = Scratch::new();
        scratch.write("tools.yaml", before);
        import(&scratch, json!({"new": {"command": "npx -y pkg"}}));
        let after = scratch.read("tools.yaml");
        assert!(
            after.contains("# top") && after.contains("# end") && after.contains("- pkg"),
            "{after}"
        );
        assert_eq!(after.contains("mine"), before.contains("mine"));
        assert_eq!(
            import(&scratch, json!({"new": {"command": "other"}}))[0]["effect"],
            "unchanged"
        );
        assert_eq!(scratch.read("tools.yaml"), after);
    }
}

#[test]
fn what_cannot_be_imported_is_listed_with_why() {
    let scratch = Scratch::new();
    let json = json!({"servers": {
        "old": {"url": "https://example.com/sse"}, "off": {"command": "x", "disabled": true},
        "odd": {"command": "x", "env": {"A-KEY": "hunter2"}}, "empty": {}, "good": {"command": "x"},
    }});
    let report = scratch
        .run_with_stdin(&["--json", "mcp", "import", "-"], json.to_string())
        .success()
        .json();
    assert_eq!(
        column(report.as_array().unwrap(), "effect"),
        ["skipped", "skipped", "skipped", "skipped", "added"]
    );
    assert!(!scratch.exists(".env"));
    scratch
        .write("bad.json", "{")
        .run(&["mcp", "import", "bad.json"])
        .fails(2, "bad.json: it is not JSON");
    scratch
        .write("bad.json", "{}")
        .run(&["mcp", "import", "bad.json"])
        .fails(2, "it has no `mcpServers`");
}

#[test]
fn the_next_command_can_be_pasted_when_a_servers_name_has_a_space() {
    let scratch = Scratch::new();
    scratch.write(
        "client.json",
        json!({"mcpServers": {"My Files": {"command": "x"}}}).to_string(),
    );
    scratch
        .run(&["mcp", "import", "client.json"])
        .success()
        .stderr_has("`tools mcp import 'My Files'`");
}
