//! Other people's MCP clients against our server.

use crate::support::served::Served;
use crate::support::{Output, Running, Scratch, binary, id_of, repository};

const ONLY: [&str; 2] = ["--only", "search-memory,list-notes"];

fn mcp_address(served: &Served) -> String {
    format!("http://{}/mcp?token={}", served.address, served.token)
}

#[test]
#[ignore = "needs python and .ci/setup/mcp-clients.sh"]
fn the_python_client_searches_the_journal_in_both_protocols_on_both_transports() {
    let scratch = Scratch::with_builtins();
    scratch.run(&["note", "add", "Planted beans."]).success();
    let served = Served::start(&scratch, &ONLY);
    let program = binary();
    let address = mcp_address(&served);
    for target in [
        &[program.to_str().unwrap(), "mcp", "serve", ONLY[0], ONLY[1]][..],
        &[&address],
    ] {
        for (mode, snippet) in [
            ("legacy", "/found/result/0/snippet"),
            ("auto", "/found/0/snippet"),
        ] {
            let mut python =
                scratch.program(repository().join("target/peers/mcp-clients/python/bin/python"));
            python
                .arg(repository().join("tests/cli/peers/mcp_client.py"))
                .arg(mode)
                .args(target);
            let seen = Output::of(&mut python).success().json();
            assert_eq!(seen["protocol"] == "2026-07-28", mode == "auto", "{seen:#}");
            assert_eq!(
                seen["tools"],
                serde_json::json!(["list-notes", "search-memory"])
            );
            assert_eq!(seen.pointer(snippet).unwrap(), "Planted beans.");
            assert!(seen["notes"].as_str().unwrap().contains("Planted beans."));
            assert!(
                seen["invalid"][0] == true
                    && seen["invalid"][1].as_str().unwrap().contains("`limit`")
            );
            assert!(
                seen["progress"]
                    .as_array()
                    .unwrap()
                    .contains(&"search-memory: running".into()),
                "{seen:#}"
            );
        }
    }
}

#[test]
#[ignore = "needs node and .ci/setup/mcp-clients.sh"]
fn the_general_scenarios_of_the_conformance_suite_pass() {
    let mut scratch = Scratch::with_builtins();
    scratch
        .set("PATH", std::env::var("PATH").unwrap())
        .set("NO_COLOR", 1);
    scratch.tool(
        "test-simple-text",
        "{description: Speaks., command: [echo, hello]}",
    );
    scratch.tool(
        "test-error-handling",
        "{description: Fails., script: exit 1}",
    );
    scratch.tool(
        "test-tool-with-progress",
        "{description: Waits., command: [sleep, '0.1']}",
    );
    let served = Served::start(&scratch, &[]);
    let scenarios = [
        "server-initialize",
        "ping",
        "tools-list",
        "tools-call-simple-text",
        "tools-call-error",
        "tools-call-with-progress",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ];
    for scenario in scenarios {
        let mut suite = scratch
            .program(repository().join("target/peers/mcp-clients/node_modules/.bin/conformance"));
        suite.args([
            "server",
            "--url",
            &mcp_address(&served),
            "--scenario",
            scenario,
        ]);
        Output::of(&mut suite)
            .success()
            .stdout_has("SUCCESS")
            .stdout_has(" 0 failed");
    }
    // The suite would also pass a server that lacks these tools, by taking its refusal for their result.
    scratch.wait_for_run("test-simple-text", "completed");
    scratch.wait_for_run("test-error-handling", "failed");
}

#[test]
#[ignore = "needs python and .ci/setup/mcp-clients.sh"]
fn the_python_client_confirms_a_call_adds_a_note_and_reads_a_card() {
    let scratch = Scratch::with_builtins();
    scratch.tool("send", "approval: confirm\nscript: echo sent");
    scratch
        .run(&["run", "write-card", "--content", "A good day."])
        .success();
    let served = Served::start(&scratch, &["--elicit"]);
    let program = binary();
    let address = mcp_address(&served);
    for target in [
        &[program.to_str().unwrap(), "mcp", "serve", "--elicit"][..],
        &[&address],
    ] {
        for mode in ["legacy", "auto"] {
            let mut python =
                scratch.program(repository().join("target/peers/mcp-clients/python/bin/python"));
            python
                .arg(repository().join("tests/cli/peers/confirming_client.py"))
                .args(target)
                .env("MODE", mode);
            let seen = Output::of(&mut python).success().json();
            assert!(
                seen["questions"][0].as_str().unwrap().contains("echo sent"),
                "{seen:#}"
            );
            assert_eq!(seen["sent"]["content"][0]["text"], "sent\n");
            assert_eq!(seen["note"]["tags"][0], "beans");
            assert_eq!(seen["card"]["contents"][0]["text"], "A good day.");
        }
    }
}

#[test]
#[ignore = "needs python and .ci/setup/mcp-clients.sh"]
fn the_python_client_finds_a_failed_job_and_mends_it_once_a_person_approves() {
    for mode in ["legacy", "auto"] {
        let scratch = Scratch::with_pack("ops", "");
        let broken = "# The night's report.\nscript: |\n  seq 50000\n  cat prcies.csv\n";
        scratch
            .write("tools.d/report.yaml", broken)
            .write("prices.csv", "beans,3\n")
            .trigger("nightly", "event: night\ninvokes: report");
        scratch.run(&["emit", "night"]);
        let failed = scratch.wait_for_run("report", "failed");

        let mut served = Served::start(&scratch, &[]);
        let token = scratch.run(&[
            "token",
            "create",
            "agent",
            "--scope",
            "read,run",
            "--only",
            "ops,report",
        ]);
        served.token = token.success().stdout.trim().to_owned();
        let mut python =
            scratch.program(repository().join("target/peers/mcp-clients/python/bin/python"));
        python
            .arg(repository().join("tests/cli/peers/mending_client.py"))
            .env("MODE", mode);
        if mode == "auto" {
            python.arg(mcp_address(&served));
        } else {
            python
                .arg(binary())
                .args(["mcp", "serve", "--only", "ops,report"]);
        }
        let client = Running::start(&mut python);

        let proposal = scratch.wait_for_run("ops.write", "awaiting_approval");
        assert_eq!(scratch.read("tools.d/report.yaml"), broken);
        scratch.run(&["approvals"]).stdout_has("+  cat prices.csv");
        scratch.run(&["approve", id_of(&proposal)]).success();

        let seen = client.wait().success().json();
        assert_eq!(
            seen["line"],
            "[stderr] cat: prcies.csv: No such file or directory"
        );
        assert!(
            seen["again"][0] == false && seen["again"][1].as_str().unwrap().ends_with("beans,3\n")
        );
        assert_eq!(
            scratch.read("tools.d/report.yaml"),
            broken.replace("prcies", "prices")
        );
        scratch.run(&["runs", "retry", id_of(&failed)]).success();
        assert_eq!(scratch.json(&["status"])["concerns"], serde_json::json!([]));
    }
}
