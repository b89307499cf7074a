//! Signing in to a server that is built on the official Python SDK.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Running, Scratch, repository, wait_for};

const GREETING: &str = "you sent [secret:MCP_LOGIN]";

fn hosted() -> (Scratch, Running) {
    let mut scratch = Scratch::new();
    let python = repository().join("target/peers/mcp-servers/python/bin/python");
    let server = Running::start(
        scratch
            .program(&python)
            .arg(repository().join("tests/cli/peers/oauth_server.py")),
    );
    let address = wait_for("the server", || {
        std::fs::read_to_string(scratch.path("address"))
            .ok()
            .filter(|address| address.ends_with("/mcp"))
    });
    scratch.settings(&format!("mcp_servers: {{hosted: {{url: '{address}'}}}}"));
    for name in ["whoami", "revoke"] {
        scratch.tool(
            name,
            &format!("risk: read-remote\nserver_name: hosted\nremote_tool: {name}"),
        );
    }
    let browser = format!(
        "#!{}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])",
        python.display()
    );
    scratch
        .write("browser", browser)
        .shell("chmod +x browser")
        .success();
    let browser = scratch.path("browser");
    scratch.set("BROWSER", browser.display());
    (scratch, server)
}

fn login_file(scratch: &Scratch) -> PathBuf {
    let mut files = scratch
        .path(".tools/mcp-logins")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .find(|path| path.extension().is_some_and(|ending| ending == "json"))
        .unwrap()
}

fn let_the_token_age(scratch: &Scratch) {
    let mut kept: Value =
        serde_json::from_slice(&std::fs::read(login_file(scratch)).unwrap()).unwrap();
    kept["credentials"]["token_received_at"] = 1.into();
    std::fs::write(login_file(scratch), kept.to_string()).unwrap();
}

#[test]
#[ignore = "needs .ci/setup/mcp-servers.sh"]
fn a_sign_in_is_private_is_refreshed_once_by_several_processes_and_says_when_it_has_expired() {
    let (scratch, _server) = hosted();
    scratch
        .run(&["run", "whoami"])
        .exits(1)
        .stderr_has("`tools mcp login hosted`");
    scratch
        .run(&["mcp", "login", "hosted", "--timeout", "30s"])
        .success()
        .stdout_has("signed in to hosted");
    assert_eq!(
        login_file(&scratch)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    scratch.run(&["run", "whoami"]).prints(GREETING);
    scratch
        .run(&["mcp", "import", "hosted", "--dry-run"])
        .success()
        .stdout_has("hosted.whoami");
    assert!(!scratch.exists("refreshes"));

    let_the_token_age(&scratch);
    for run in [(); 4].map(|()| scratch.start(&["run", "whoami"])) {
        run.wait().prints(GREETING);
    }
    assert_eq!(scratch.read("refreshes").lines().count(), 1);

    scratch
        .tool("midway", "steps: [revoke, whoami]")
        .run(&["run", "midway"])
        .success()
        .stdout_has(GREETING);
    assert_eq!(scratch.read("refreshes").lines().count(), 2);

    scratch
        .write("expired", "")
        .run(&["run", "whoami"])
        .fails(1, "expired: run `tools mcp login hosted`");
    scratch
        .run(&["mcp", "login", "hosted", "--timeout", "30s"])
        .success();
    scratch.run(&["run", "whoami"]).prints(GREETING);
    scratch
        .run(&["mcp", "logout", "hosted"])
        .prints("signed out of hosted\n");
    scratch
        .run(&["run", "whoami"])
        .fails(1, "it wants other credentials");
}

#[test]
#[ignore = "needs .ci/setup/mcp-servers.sh"]
fn tokens_go_to_no_other_address_and_a_refusal_is_reported() {
    let (scratch, _server) = hosted();
    let login = ["mcp", "login", "hosted", "--timeout", "30s"];
    scratch
        .run(&[&login[..], &["--scope", "everything"]].concat())
        .fails(1, "cannot sign in");
    scratch
        .run(&["mcp", "login", "hosted", "--no-browser", "--timeout", "1s"])
        .stderr_has("timed out");
    scratch.run(&login).success();
    scratch.settings(&scratch.read("tools.yaml").replace("/mcp", "/mcp?other"));
    scratch
        .run(&["run", "whoami"])
        .fails(1, "it wants other credentials");
}
