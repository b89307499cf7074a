//! The reference MCP servers, imported as a user of another client would import them.

use serde_json::json;

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Scratch, column, repository};

/// Imports the reference server `name`, first from JSON and then its tools.
fn import(scratch: &Scratch, name: &str, argument: &str) {
    let program = repository().join(format!(
        "target/peers/mcp-servers/node_modules/.bin/mcp-server-{name}"
    ));
    let server = json!({"command": program, "args": [argument], "env": {"PATH": std::env::var("PATH").unwrap()}});
    scratch.write(
        "client.json",
        json!({"mcpServers": {name: server}}).to_string(),
    );
    scratch.run(&["mcp", "import", "client.json"]).success();
    for effect in ["added", "unchanged"] {
        let report = scratch.json(&["mcp", "import", name]);
        let effects = column(report.as_array().unwrap(), "effect");
        assert!(
            effects.len() > 5 && effects.iter().all(|it| it == effect),
            "{report:#}"
        );
    }
    scratch.run(&["validate", "--strict"]).success();
}

#[test]
#[ignore = "needs node and .ci/setup/mcp-servers.sh"]
fn an_agent_reads_a_file_through_the_filesystem_server_and_must_ask_to_overwrite_it() {
    let scratch = Scratch::new();
    let path = scratch
        .write("shared/plan.txt", "Plant beans.")
        .path("shared/plan.txt");
    let model = FakeModel::start(Api::Anthropic, []);
    scratch.settings(&model.settings());
    import(&scratch, "filesystem", "shared");
    scratch.tool(
        "helper",
        "prompt: Tidy the plan.\ncan_call: [filesystem.read-text-file, filesystem.write-file]",
    );
    model.then([
        Say::call("filesystem__read-text-file", json!({"path": path})),
        Say::call(
            "filesystem__write-file",
            json!({"path": path, "content": "Plant peas."}),
        ),
        Say::text("Tidied."),
    ]);
    let parked = scratch.run(&["run", "--json", "helper"]).exits(4).json();
    assert!(
        model.last_request().results()[0]
            .content
            .contains("Plant beans.")
    );
    assert_eq!(scratch.read("shared/plan.txt"), "Plant beans.");
    scratch
        .run(&["approve", crate::support::id_of(&parked)])
        .success()
        .stdout_has("Tidied.");
    assert_eq!(scratch.read("shared/plan.txt"), "Plant peas.");
    let outside = scratch.path("tools.yaml");
    scratch
        .run(&[
            "run",
            "filesystem.read-text-file",
            "--path",
            outside.to_str().unwrap(),
        ])
        .fails(1, "Access denied");
}

#[test]
#[ignore = "needs node and .ci/setup/mcp-servers.sh"]
fn the_everything_server_imports_whole_and_takes_typed_flags() {
    let scratch = Scratch::new();
    import(&scratch, "everything", "stdio");
    scratch
        .run(&[
            "run",
            "--yes",
            "everything.get-sum",
            "--a",
            "2",
            "--b",
            "3.5",
        ])
        .success()
        .stdout_has("5.5");
    let image = scratch.json(&["run", "--yes", "everything.get-tiny-image"]);
    assert!(column(image["output"].as_array().unwrap(), "type").contains(&json!("image")));
}

#[cfg(target_os = "linux")]
const PYTHON_SERVER: &str = r#"
import socket, uvicorn
from pathlib import Path
from mcp.server.mcpserver import MCPServer

server = MCPServer("sums")

@server.tool()
def add(numbers: list[int], start: int | None = None) -> int:
    return sum(numbers, start or 0)

listener = socket.create_server(("127.0.0.1", 0))
Path("port").write_text(str(listener.getsockname()[1]))
config = uvicorn.Config(server.streamable_http_app(), ssl_certfile="cert.pem", ssl_keyfile="key.pem", log_level="error")
uvicorn.Server(config).run([listener])
"#;

#[test]
#[ignore = "needs openssl and .ci/setup/mcp-servers.sh"]
#[cfg(target_os = "linux")]
fn a_python_server_is_called_over_https_once_its_certificate_is_trusted() {
    use crate::support::{Running, wait_for};

    let mut scratch = Scratch::new();
    let certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    scratch.shell(certify).success();
    let python = repository().join("target/peers/mcp-servers/python/bin/python");
    let _server = Running::start(scratch.program(python).args(["-c", PYTHON_SERVER]));
    let port: u16 = wait_for("the server", || {
        std::fs::read_to_string(scratch.path("port"))
            .ok()?
            .parse()
            .ok()
    });
    scratch.settings(&format!(
        "mcp_servers: {{sums: {{url: 'https://127.0.0.1:{port}/mcp'}}}}"
    ));
    scratch.tool(
        "probe",
        &format!("url: https://127.0.0.1:{port}/absent\nsuccess_codes: [404]"),
    );
    scratch
        .run(&["mcp", "import", "sums"])
        .fails(1, "certificate");
    scratch.run(&["run", "probe"]).fails(1, "certificate");

    let certificate = scratch.path("cert.pem");
    scratch.set("SSL_CERT_FILE", certificate.display());
    scratch.run(&["run", "probe"]).prints("Not Found");
    scratch.run(&["mcp", "import", "sums"]).success();
    scratch.run(&["validate", "--strict"]).success();
    let sum = scratch.json(&[
        "run",
        "--yes",
        "sums.add",
        "--numbers",
        "2",
        "--numbers",
        "3",
        "--start",
        "1",
    ]);
    assert_eq!(sum["output"], json!({"result": 6}));
}
