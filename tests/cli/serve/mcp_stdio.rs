//! `tools mcp serve`, on the wire.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{GREET, SLEEP, WIPE};
use crate::support::mcp_session::{McpSession, text_of};
use crate::support::{Scratch, column};

#[track_caller]
fn assert_error(result: &Value, words: &str) {
    assert!(
        result["isError"] == true && text_of(result).contains(words),
        "{result}"
    );
}

#[test]
fn each_enabled_tool_is_listed_with_its_schema_and_the_risk_that_it_can_reach() {
    let scratch = Scratch::new();
    scratch.tool("say.greet", GREET).tool("wipe", WIPE);
    scratch.tool(
        "wrapper",
        "{mode: steps, risk: pure, steps: [{tool: wipe}]}",
    );
    scratch
        .tool("off", "{mode: query, query: SELECT 1, enabled: false}")
        .tool("broken", "mode: nope");
    let tools = McpSession::start(&scratch, &[]).tools();
    assert_eq!(column(&tools, "name"), ["say__greet", "wipe", "wrapper"]);
    assert_eq!(tools[0]["description"], "Greets someone.");
    assert_eq!(
        tools[0]["inputSchema"],
        json!({"type": "object", "required": ["who"], "properties": {"who": {"type": "string", "minLength": 1}}})
    );
    let annotations = column(&tools, "annotations");
    assert_eq!(column(&annotations, "readOnlyHint"), [true, false, false]);
    assert_eq!(column(&annotations, "destructiveHint"), [false, true, true]);
}

#[test]
fn a_call_is_recorded_and_its_values_stay_data() {
    let scratch = Scratch::new();
    let long_name = "a".repeat(70);
    scratch
        .tool("say.greet", GREET)
        .tool(&long_name, "{mode: query, query: SELECT 1, returns: value}");
    let mut session = McpSession::start(&scratch, &[]);
    let result = session.call("say__greet", json!({"who": "$(touch x) {{ 7*7 }}"}));
    assert_eq!(
        (text_of(&result), &result["isError"]),
        ("hello $(touch x) {{ 7*7 }}", &json!(false))
    );
    assert_eq!(scratch.runs()[0]["run_id"], result["_meta"]["run_id"]);
    let shortened = session.tools()[0]["name"].as_str().unwrap().to_owned();
    assert_eq!(
        (
            shortened.len(),
            text_of(&session.call(&shortened, json!({})))
        ),
        (64, "1")
    );
}

#[test]
fn bad_input_and_failures_are_results_that_a_model_can_read() {
    let scratch = Scratch::new();
    scratch.tool("greet", GREET).tool(
        "fail",
        "{mode: command, script: 'echo disk full >&2; exit 3'}",
    );
    scratch.tool("broken", "{mode: query, qurey: SELECT 1}");
    let mut session = McpSession::start(&scratch, &[]);
    let missing = session.call("greet", json!({}));
    assert_error(&missing, "`who` is required");
    assert!(!text_of(&missing).contains("--who"));
    assert_error(&session.call("broken", json!({})), "tools.d/broken.yaml");
    assert!(scratch.runs().is_empty());
    session.send_line("not JSON");
    assert_error(&session.call("fail", json!({})), "disk full");
    assert_eq!(
        session.request("tools/call", json!({"name": "../x"}))["error"]["code"],
        -32602
    );
}

#[test]
fn an_output_that_is_no_object_is_wrapped_only_for_older_clients() {
    let scratch = Scratch::new();
    scratch.tool(
        "rows",
        "
        mode: query
        query: SELECT 1 AS n
        output_schema: {type: array, items: {$ref: '#/$defs/row'}, $defs: {row: {type: object}}}
        ",
    );
    let mut old = McpSession::start(&scratch, &[]);
    let schema = old.tools()[0]["outputSchema"].clone();
    let content = old.call("rows", json!({}))["structuredContent"].clone();
    assert_eq!(content, json!({"result": [{"n": 1}]}));
    assert_eq!(
        schema["properties"]["result"]["items"]["$ref"],
        "#/properties/result/$defs/row"
    );
    let mut new = McpSession::start_stateless(&scratch);
    assert_eq!(new.tools()[0]["outputSchema"]["type"], "array");
    assert_eq!(
        new.call("rows", json!({}))["structuredContent"],
        json!([{"n": 1}])
    );
}

#[test]
fn narrowing_holds_for_calls_too_and_goes_by_the_highest_risk_in_reach() {
    let scratch = Scratch::new();
    scratch
        .tool("say.greet", GREET)
        .tool("write", "{mode: command, command: [touch, written]}");
    scratch.tool(
        "wrapper",
        "{mode: steps, risk: pure, steps: [{tool: write}]}",
    );
    for flags in [
        ["--max-risk", "read-local"],
        ["--only", "say"],
        ["--only", "s*,say.greet"],
    ] {
        let mut session = McpSession::start(&scratch, &flags);
        assert_eq!(column(&session.tools(), "name"), ["say__greet"]);
        assert_eq!(
            session.request("tools/call", json!({"name": "wrapper"}))["error"]["code"],
            -32602
        );
    }
    assert!(!scratch.exists("written"));
    scratch
        .run(&["mcp", "serve", "--only", "wraper"])
        .fails(2, "did you mean `wrapper`?");
}

#[test]
fn a_call_that_needs_approval_parks_and_says_how_to_approve_it() {
    let scratch = Scratch::new();
    scratch.tool("wipe", WIPE);
    let mut session = McpSession::start(&scratch, &[]);
    let result = session.call("wipe", json!({}));
    let id = &result["_meta"]["run_id"].as_str().unwrap()[..8];
    assert_error(&result, &format!("tools approve {id}"));
    assert!(!scratch.exists("wiped"));
    scratch.run(&["approve", id]).success();
    assert!(scratch.exists("wiped"));
}

#[test]
fn progress_follows_the_calls() {
    let scratch = Scratch::new();
    scratch.tool("greet", GREET).tool(
        "both",
        "{mode: steps, steps: [{tool: greet, with: {who: you}}]}",
    );
    let mut session = McpSession::start(&scratch, &[]);
    session.request(
        "tools/call",
        json!({"name": "both", "_meta": {"progressToken": "p"}}),
    );
    let reports = column(&session.notifications, "params");
    assert_eq!(
        column(&reports, "message")[..5],
        [
            "both: queued",
            "both: running",
            "greet: queued",
            "greet: running",
            "greet: completed"
        ]
    );
    assert!(reports.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));
}

#[test]
fn a_run_ends_when_it_is_cancelled_or_its_client_or_server_goes() {
    let scratch = Scratch::new();
    scratch.tool("sleep", SLEEP).tool("greet", GREET);
    let sleeping = || {
        let mut session = McpSession::start(&scratch, &[]);
        let id = session.begin("tools/call", json!({"name": "sleep"}));
        scratch.wait_for_run("sleep", "running");
        (session, id)
    };
    let (mut session, id) = sleeping();
    assert_eq!(
        text_of(&session.call("greet", json!({"who": "meanwhile"}))),
        "hello meanwhile"
    );
    session.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    scratch.wait_for_run("sleep", "cancelled");

    sleeping().0.server.wait().success();
    assert_eq!(scratch.runs()[0]["status"], "cancelled");

    let (mut session, _) = sleeping();
    session.server.signal(Signal::SIGTERM);
    assert!(session.server.child().wait().unwrap().success());
    assert_eq!(scratch.runs()[0]["status"], "cancelled");
}

#[test]
fn changed_files_are_announced_in_both_protocols() {
    let scratch = Scratch::new();
    let is_announcement = |message: &Value| message["method"] == "notifications/tools/list_changed";
    let mut old = McpSession::start(&scratch, &[]);
    let mut new = McpSession::start_stateless(&scratch);
    new.begin(
        "subscriptions/listen",
        json!({"notifications": {"toolsListChanged": true}}),
    );
    new.receive(|message| message["method"] == "notifications/subscriptions/acknowledged");
    assert!(old.tools().is_empty());
    scratch.tool("greet", GREET).run(&["sync"]).success();
    old.receive(is_announcement);
    new.receive(is_announcement);
    assert_eq!(column(&old.tools(), "name"), ["greet"]);
}

#[test]
fn the_next_call_sees_a_changed_tool_setting_or_secret() {
    let scratch = Scratch::new();
    let tool =
        |word| format!("{{mode: command, secrets: [KEY], script: 'printf {word}${{#KEY}}'}}");
    scratch
        .tool("show", &tool("old"))
        .write(".env", "KEY=12345");
    let mut session = McpSession::start(&scratch, &[]);
    assert_eq!(text_of(&session.call("show", json!({}))), "old5");
    scratch
        .tool("show", &tool("new"))
        .write(".env", "KEY=1234567");
    assert_eq!(text_of(&session.call("show", json!({}))), "new7");
    scratch.settings("timezone: Nowhere");
    assert_error(&session.call("show", json!({})), "tools.yaml");
    scratch.settings("timezone: UTC");
    assert_eq!(text_of(&session.call("show", json!({}))), "new7");
    std::fs::remove_dir_all(scratch.path(".tools")).unwrap();
    assert_error(&session.call("show", json!({})), "start the server again");
}
