//! What an MCP client can do about its calls that need approval.

use serde_json::{Value, json};

use crate::support::mcp_session::{McpSession, text_of};
use crate::support::served::Served;
use crate::support::{Scratch, column};

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    let schema = "input_schema: {properties: {to: {type: string}}}";
    scratch.tool(
        "send",
        &format!("approval: confirm\n{schema}\nscript: echo sent $ARG_TO | tee -a log"),
    );
    scratch.tool(
        "both",
        "steps: [{id: a, tool: send, with: {to: a}}, {id: b, tool: send, with: {to: b}}]",
    );
    scratch.tool("root", "approval: admin\nscript: touch log");
    scratch
}

fn eliciting(scratch: &Scratch, flags: &[&str]) -> McpSession {
    McpSession::start_as(scratch, flags, "test", json!({"elicitation": {}}))
}

fn yes() -> Value {
    json!({"action": "accept", "content": {"approve": true}})
}

/// Answers the server's question with `result`, and gives the question.
fn answer(client: &mut McpSession, before: impl FnOnce(), result: Value) -> String {
    let question = client.receive(|message| message["method"] == "elicitation/create");
    before();
    client.send(json!({"id": question["id"], "result": result}));
    question["params"]["message"].as_str().unwrap().to_owned()
}

fn result_of(client: &mut McpSession, id: u64) -> Value {
    client.receive(|message| message["id"] == id && message["method"].is_null())["result"].take()
}

#[test]
fn a_client_gets_the_result_of_its_own_parked_run_and_of_no_other() {
    let scratch = workspace();
    let mut client = McpSession::start(&scratch, &["--only", "send"]);
    assert_eq!(column(&client.tools(), "name"), ["send"]);
    let parked = client.call("send", json!({"to": "ada"}));
    let id = parked["_meta"]["run_id"].as_str().unwrap();
    assert!(text_of(&parked).contains(&format!("`parked-result` with the run_id {id}")));
    assert_eq!(column(&client.tools(), "name"), ["send", "parked-result"]);
    assert_eq!(
        client.call("parked-result", json!({"run_id": id}))["_meta"]["status"],
        "awaiting_approval"
    );

    let arguments = json!({"run_id": id, "wait_seconds": 50});
    let waiting = client.begin(
        "tools/call",
        json!({"name": "parked-result", "arguments": arguments}),
    );
    scratch.run(&["approve", id]).success();
    assert_eq!(text_of(&result_of(&mut client, waiting)), "sent ada\n");
    assert_eq!(
        text_of(&McpSession::start(&scratch, &[]).call("parked-result", arguments.clone())),
        "sent ada\n"
    );

    let by_hand = scratch.json(&["run", "--yes", "send"])["run_id"].take();
    let mut other = McpSession::start_as(&scratch, &[], "other", json!({}));
    for refusal in [
        other.call("parked-result", arguments),
        client.call("parked-result", json!({"run_id": by_hand})),
    ] {
        assert!(
            text_of(&refusal).contains("has started no run"),
            "{refusal}"
        );
    }
}

#[test]
fn a_client_is_asked_about_each_call_and_its_answer_is_recorded() {
    let scratch = workspace();
    let mut client = eliciting(&scratch, &["--elicit"]);
    let call = client.begin("tools/call", json!({"name": "both"}));
    assert!(answer(&mut client, || (), yes()).contains(r#""to": "a""#));
    assert!(answer(&mut client, || (), json!({"action": "decline"})).contains(r#""to": "b""#));
    let result = result_of(&mut client, call);
    assert!(
        text_of(&result).contains("denied by the user of MCP client test"),
        "{result}"
    );
    assert_eq!(scratch.read("log"), "sent a\n");
    let shown = scratch.json(&["runs", "show", result["_meta"]["run_id"].as_str().unwrap()]);
    assert_eq!(shown["approvals"][0]["decision"]["via"], "elicitation");
}

#[test]
fn nothing_runs_without_the_owners_flag_a_clear_yes_and_an_unchanged_call() {
    let scratch = workspace();
    let status = |result: Value| result["_meta"]["status"].clone();
    assert_eq!(
        status(eliciting(&scratch, &[]).call("send", json!({}))),
        "awaiting_approval"
    );
    assert_eq!(
        status(McpSession::start(&scratch, &["--elicit"]).call("send", json!({}))),
        "awaiting_approval"
    );
    let mut client = eliciting(&scratch, &["--elicit"]);
    assert_eq!(status(client.call("root", json!({}))), "awaiting_approval");
    for unclear in [
        json!({"action": "cancel"}),
        json!({"action": "accept", "content": {}}),
    ] {
        let call = client.begin(
            "tools/call",
            json!({"name": "send", "arguments": {"to": "a\u{202e}"}}),
        );
        assert!(answer(&mut client, || (), unclear).contains(r"a\u{202e}"));
        assert_eq!(status(result_of(&mut client, call)), "awaiting_approval");
    }
    let call = client.begin("tools/call", json!({"name": "send"}));
    answer(
        &mut client,
        || _ = scratch.tool("send", "approval: confirm\nscript: touch log"),
        yes(),
    );
    assert!(text_of(&result_of(&mut client, call)).contains("no longer the one that was shown"));
    assert!(!scratch.exists("log"));
}

#[test]
fn a_stateless_client_answers_by_calling_again_if_its_token_may_approve() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--elicit"]);
    let call = |token: &Value, mut parameters: Value| {
        parameters["name"] = "send".into();
        parameters["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        });
        let bearer = format!("Bearer {}", token["token"].as_str().unwrap());
        let headers = [
            ("Authorization", &*bearer),
            ("MCP-Protocol-Version", "2026-07-28"),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", "send"),
        ];
        let message =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters});
        let body = served.send("POST /mcp", &headers, message.to_string()).body;
        let mut reply: Value =
            serde_json::from_str(body[body.find('{').unwrap()..].trim()).unwrap();
        reply["result"].take()
    };
    let answered =
        |state: &Value| json!({"requestState": state, "inputResponses": {"confirmation": yes()}});
    let runner = scratch.json(&["token", "create", "runner", "--scope", "run"]);
    let trusted = scratch.json(&["token", "create", "trusted", "--scope", "run,approve"]);

    assert_eq!(
        call(&runner, json!({}))["_meta"]["status"],
        "awaiting_approval"
    );
    let waiting = scratch.json(&["approvals"])[0].take();
    let made_up = json!(format!(
        "{} {}",
        waiting["cid"].as_str().unwrap(),
        waiting["digest"].as_str().unwrap()
    ));
    assert!(text_of(&call(&runner, answered(&made_up))).contains("was asked no such question"));
    assert!(text_of(&call(&trusted, answered(&made_up))).contains("has started no run"));

    let asked = call(&trusted, json!({"arguments": {"to": "ada"}}));
    assert_eq!(
        asked["inputRequests"]["confirmation"]["method"],
        "elicitation/create"
    );
    for _ in 0..2 {
        assert_eq!(
            text_of(&call(&trusted, answered(&asked["requestState"]))),
            "sent ada\n"
        );
    }
    assert_eq!(scratch.read("log"), "sent ada\n");
}
