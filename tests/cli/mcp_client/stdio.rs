//! Calls to MCP servers that run as a child process.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{ASK, assert_all_ended, with_server};
use crate::support::{Running, Scratch, column, id_of, wait_for};

fn start_hanging_call(scratch: &Scratch, tool: &str) -> Running {
    let running = scratch.start(&["run", tool, "--remote", "hang"]);
    wait_for("the call", || {
        (scratch.exists("heard") && scratch.read("heard").contains("hang")).then_some(())
    });
    running
}

#[test]
fn an_old_server_that_prints_ready_is_called_with_no_probe() {
    let scratch = with_server("chatty");
    scratch
        .run(&["run", "ask", "--path", "{{ 7*7 }} $(x)"])
        .prints("done");
    let heard: Vec<serde_json::Value> = scratch
        .read("heard")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        column(&heard, "method"),
        ["initialize", "notifications/initialized", "tools/call"]
    );
    assert_eq!(heard[2]["params"]["name"], "Ask Me");
    assert_eq!(
        heard[2]["params"]["arguments"],
        json!({"path": "{{ 7*7 }} $(x)"})
    );
    assert_all_ended(&scratch);
}

#[test]
fn a_server_with_only_the_new_protocol_is_discovered() {
    for (quirks, starts) in [("modern", 1), ("modern strict", 2)] {
        let scratch = with_server(quirks);
        scratch.run(&["run", "ask"]).prints("done");
        assert!(
            scratch
                .read("heard")
                .lines()
                .last()
                .unwrap()
                .contains("2026-07-28")
        );
        assert_eq!(scratch.read("pids").lines().count(), starts);
    }
}

#[test]
fn each_kind_of_result_becomes_an_output_or_an_error() {
    let scratch = with_server("");
    let output = |remote| scratch.json(&["run", "ask", "--remote", remote])["output"].clone();
    assert_eq!(output("structured"), json!({"sum": 3}));
    assert_eq!(
        output("image"),
        json!([{"type": "image", "data": "AA==", "mimeType": "image/png"}])
    );
    assert_eq!(output("key"), "key [secret:API_KEY]");
    scratch
        .run(&["run", "ask", "--remote", "error"])
        .fails(1, "the disk is full");
    scratch
        .run(&["run", "ask", "--remote", "unknown"])
        .fails(1, "the MCP server fake: no such tool");
    scratch
        .run(&["run", "ask", "--remote", "crash"])
        .fails(1, "exited with code 9 before answering: out of memory");
}

#[test]
fn a_server_that_exits_at_once_fails_with_its_masked_stderr() {
    for quirks in ["dying", "stubborn dying"] {
        let scratch = with_server(quirks);
        for command in [&["run", "ask"][..], &["mcp", "import", "fake"]] {
            scratch.run(command).fails(
                1,
                "exited with code 7 before answering: no such key: [secret:API_KEY]",
            );
        }
        assert_all_ended(&scratch);
    }
}

#[test]
fn a_missing_program_or_secret_is_named() {
    let scratch = with_server("");
    scratch
        .write(".env", "")
        .run(&["run", "ask"])
        .fails(1, "the secret API_KEY, which the MCP server fake needs");
    scratch.settings("mcp_servers: {fake: {command: [no-such-server]}}");
    scratch
        .run(&["run", "ask"])
        .fails(1, "the MCP server fake: cannot run `no-such-server`");
}

#[test]
fn one_tree_shares_one_server_and_ends_it_even_if_it_resists() {
    let scratch = with_server("stubborn");
    scratch.tool(
        "thrice",
        "steps: [{tool: ask, for_each: [1, 2, 3], with: {remote: pid}}]",
    );
    let first = scratch.json(&["run", "thrice"])["output"].clone();
    let pid = scratch.read("pids").lines().next().unwrap().to_owned();
    assert_eq!(first, json!([pid, pid, pid]));
    assert_all_ended(&scratch);
}

#[test]
fn a_silent_server_is_interrupted_at_the_deadline_and_a_retry_gets_a_new_one() {
    let scratch = with_server("silent");
    scratch.tool(
        "ask",
        &format!("{ASK}timeout: 1s\nretry: {{attempts: 2, delay: 1ms}}"),
    );
    scratch
        .run(&["run", "ask"])
        .fails(124, "timed out after 1s");
    assert_eq!(scratch.read("pids").lines().count(), 2);
    assert_all_ended(&scratch);
}

#[test]
fn a_cancelled_call_tells_the_server_and_ends_it() {
    let scratch = with_server("stubborn");
    let running = start_hanging_call(&scratch, "ask");
    running.signal(Signal::SIGINT);
    running.wait().dies_of_interrupt();
    assert!(scratch.read("heard").contains("notifications/cancelled"));
    assert_all_ended(&scratch);
}

#[test]
fn parking_ends_the_server_and_resuming_does_not_repeat_the_call() {
    let scratch = with_server("");
    scratch.tool("risky", &format!("{ASK}approval: confirm"));
    scratch.tool("both", "steps: [{tool: ask}, {tool: risky}]");
    let parked = scratch.run(&["run", "--json", "both"]).exits(4).json();
    assert_all_ended(&scratch);
    scratch
        .run(&["approve", id_of(&parked)])
        .success()
        .stdout_has("done");
    assert_eq!(scratch.read("heard").matches("tools/call").count(), 2);
}

#[test]
fn recovery_after_kill_9_ends_a_server_that_an_earlier_step_started() {
    let scratch = with_server("stubborn");
    scratch.tool(
        "both",
        "scope_keys: [remote]\nsteps: [{id: a, tool: ask, with: {remote: pid}}, {id: b, tool: ask}]",
    );
    let running = start_hanging_call(&scratch, "both");
    running.signal(Signal::SIGKILL);
    running.wait();
    scratch.wait_for_run("both", "interrupted");
    assert_all_ended(&scratch);
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_tool_gets_a_confined_server_of_its_own() {
    let scratch = with_server("");
    scratch.write("private.txt", "plans").tool(
        "boxed",
        &format!("{ASK}trust_level: sandboxed\nsandbox: {{read: [bin]}}"),
    );
    let with = format!(
        "with: {{remote: read, path: {}}}",
        scratch.path("private.txt").display()
    );
    let steps = format!(
        "steps: [{{tool: ask, {with}}}, {{tool: boxed, {with}}}]\nresult: '{{{{ steps }}}}'"
    );
    scratch.tool("both", &steps);
    assert_eq!(
        scratch.json(&["run", "both"])["output"],
        json!({"ask": "plans", "boxed": "unreadable"})
    );
}
