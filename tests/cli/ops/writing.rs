//! The ops tools that change something.

use serde_json::{Value, json};

use super::{JOB, ask, token, workspace};
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{Output, Scratch, id_of};

fn mending(scratch: &Scratch) -> Value {
    let source = ask(scratch, "ops.source", json!({"name": "job"}));
    json!({"name": "job", "text": JOB, "etag": source["etag"]})
}

fn propose(scratch: &Scratch, input: &Value, flags: &[&str]) -> Output {
    let input = input.to_string();
    scratch.run(&[&["run", "--json"], flags, &["ops.write", "--input", &input]].concat())
}

fn is_mended(scratch: &Scratch) -> bool {
    !scratch.read("tools.d/job.yaml").contains("dtaa")
}

#[test]
fn a_person_sees_the_difference_and_then_it_is_written_as_the_file_was_saved() {
    let (scratch, failed) = workspace();
    let saved = scratch.read("tools.d/job.yaml").replace('\n', "\r\n");
    scratch.write("tools.d/job.yaml", format!("\u{feff}{saved}"));
    let parked = propose(&scratch, &mending(&scratch), &[]).exits(4).json();
    scratch
        .run(&["approvals"])
        .stdout_has("-  cat dtaa.txt\n")
        .stdout_has("+  cat data.txt\n");
    assert!(!is_mended(&scratch));
    scratch.run(&["approve", id_of(&parked)]).success();
    assert_eq!(
        scratch.read("tools.d/job.yaml"),
        format!("\u{feff}{}", JOB.replace('\n', "\r\n"))
    );
    assert_eq!(
        scratch.path(".tools/replaced").read_dir().unwrap().count(),
        1
    );
    scratch
        .run(&["runs", "retry", &failed])
        .prints("starting\n1\n");

    let new = [
        "run",
        "ops.write",
        "--kind",
        "trigger",
        "--name",
        "often",
        "--text",
        "every: 1h\ninvokes: job",
    ];
    scratch
        .in_terminal(&new)
        .expect("+every: 1h")
        .expect("[y/N]")
        .send("y\n")
        .exits(0);
    assert_eq!(
        scratch.read("triggers.d/often.yaml"),
        "every: 1h\ninvokes: job\n"
    );
}

#[test]
fn nothing_approves_it_beforehand() {
    let (scratch, _) = workspace();
    let input = mending(&scratch);
    let own = scratch.read("tools.d/ops/ops.write.yaml") + "approval: automatic\n";
    scratch.write("tools.d/ops/ops.write.yaml", own);
    propose(&scratch, &input, &["--yes", "--allow", "ops.write"]).exits(4);
    let trigger =
        json!({"event": "go", "invokes": "ops.write", "scope": input, "approve": ["ops.write"]});
    scratch
        .trigger("go", &trigger.to_string())
        .run(&["emit", "go"]);
    assert_eq!(scratch.json(&["approvals"]).as_array().unwrap().len(), 2);
    assert!(!is_mended(&scratch));
    scratch
        .tool("sly", "operation: write\nrisk: read-local")
        .run(&["run", "sly"])
        .fails(2, "says that it only reads");
}

#[test]
fn a_proposal_that_cannot_be_written_asks_nobody() {
    let (scratch, _) = workspace();
    scratch.tool("caller", "steps: [job]");
    for (field, value, error) in [
        ("text", json!("scirpt: echo"), "would have errors"),
        ("text", json!("steps: [caller]"), "cycle"),
        (
            "text",
            json!("name: other\nscript: echo"),
            "defines other, not job",
        ),
        (
            "text",
            json!("script: a\n---\nname: b\nscript: b"),
            "exactly one tool",
        ),
        ("text", json!("script: echo [secret:KEY]"), "masked secret"),
        ("etag", json!(null), "exists already"),
        ("etag", json!("old"), "has changed since"),
        ("name", json!("../job"), "../job"),
    ] {
        let mut input = mending(&scratch);
        input[field] = value;
        propose(&scratch, &input, &[]).exits(1).stdout_has(error);
    }
    assert_eq!(scratch.json(&["approvals"]), json!([]));
}

#[test]
fn an_edit_made_while_it_waits_is_not_overwritten() {
    let (scratch, _) = workspace();
    let parked = propose(&scratch, &mending(&scratch), &[]).exits(4).json();
    scratch.write("tools.d/job.yaml", "script: echo by hand\n");
    scratch
        .run(&["approve", id_of(&parked)])
        .fails(1, "has changed since it was read");
    assert_eq!(scratch.read("tools.d/job.yaml"), "script: echo by hand\n");
}

#[test]
fn an_agent_a_workflow_and_a_retry_each_ask_for_themselves() {
    let (scratch, _) = workspace();
    let input = mending(&scratch);
    let model = FakeModel::start(Api::OpenAi, [Say::call("ops__write", input.clone())]);
    let steps = json!([{"tool": "ops.write", "with": input}]);
    scratch
        .settings(&model.settings())
        .tool("mender", "prompt: Mend it.\ncan_call: [ops.*]")
        .tool("mend", &json!({"steps": steps}).to_string());
    let run = |tool| scratch.run(&["run", "--json", "--yes", "--allow", "ops.write", tool]);
    run("mender").exits(4);
    let parked = run("mend").exits(4).json();
    assert!(!is_mended(&scratch));

    // The file is as it was again, so the approved proposal would fit once more.
    let broken = scratch.read("tools.d/job.yaml");
    scratch.run(&["approve", id_of(&parked)]).success();
    scratch.write("tools.d/job.yaml", broken);
    scratch
        .run(&["runs", "retry", "--yes", id_of(&parked)])
        .exits(4);
    assert!(!is_mended(&scratch));
}

#[test]
fn a_test_can_only_mock_it() {
    let (scratch, _) = workspace();
    let test = json!({
        "tool": "ops.write", "input": mending(&scratch), "approve": ["ops.write"], "run": ["ops.write"],
    });
    scratch.write("tests.d/sly.yaml", test.to_string());
    let tested = scratch.run(&["test", "ops.write"]).exits(1);
    assert!(
        format!("{tested:?}").contains("it has no mock"),
        "{tested:?}"
    );
    assert!(!is_mended(&scratch));
}

#[test]
fn no_token_can_turn_it_into_a_right_to_edit() {
    let (scratch, _) = workspace();
    let agent = token(&scratch, "agent", "read,run,approve", "ops,job");
    let phone = token(&scratch, "phone", "approve", "ops");
    let mut served = Served::start(&scratch, &[]);
    let main = std::mem::replace(&mut served.token, agent.clone());
    let parked = served
        .post("/api/tools/ops.write/run", mending(&scratch))
        .is(202);
    let approve = format!("/api/runs/{}/approve", id_of(&parked));
    for token in [&main, &agent, &phone] {
        served.token.clone_from(token);
        served
            .post(&approve, json!({}))
            .refuses(403, "--allow-edit");
    }
    let mut editing = Served::start(&scratch, &["--allow-edit"]);
    editing.token = agent;
    editing
        .post(&approve, json!({}))
        .refuses(403, "this token started it");
    assert_eq!(
        editing.get("/api/approvals")[0]["why_not_approve"],
        "this token started it"
    );
    assert!(!is_mended(&scratch));
    editing.token = phone;
    assert_eq!(
        editing.post(&approve, json!({})).is(200)["status"],
        "completed"
    );
    assert!(is_mended(&scratch));
}

#[test]
fn another_call_of_its_run_is_approved_as_any_other() {
    let (scratch, _) = workspace();
    let steps = json!([
        {"script": "true", "approval": "confirm"},
        {"tool": "ops.write", "with": mending(&scratch)},
    ]);
    scratch.tool("mend", &json!({"steps": steps}).to_string());
    let served = Served::start(&scratch, &[]);
    let parked = served.post("/api/tools/mend/run", json!({})).is(202);
    let approve = format!("/api/runs/{}/approve?all=true", id_of(&parked));
    served.post(&approve, json!({})).is(202);
    served
        .post(&approve, json!({}))
        .refuses(403, "--allow-edit");
    assert!(!is_mended(&scratch));
}

#[test]
fn over_http_a_client_cannot_answer_for_a_person_who_could_not_approve_there() {
    let (scratch, _) = workspace();
    let mut served = Served::start(&scratch, &["--elicit", "--allow-edit"]);
    served.token = token(&scratch, "agent", "read,run,approve", "ops,job");
    let call = |mut parameters: Value| {
        parameters["name"] = "ops__write".into();
        parameters["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        });
        let headers = [
            ("MCP-Protocol-Version", "2026-07-28"),
            ("Mcp-Method", "tools/call"),
            ("Mcp-Name", "ops__write"),
        ];
        let message =
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters});
        served.send("POST /mcp", &headers, message.to_string()).body
    };
    let parked = call(json!({"arguments": mending(&scratch)}));
    assert!(parked.contains("is awaiting approval"), "{parked}");

    let waiting = scratch.json(&["approvals"])[0].take();
    let refused = call(json!({
        "requestState": format!("{} {}", id_of(&waiting), waiting["digest"].as_str().unwrap()),
        "inputResponses": {"confirmation": {"action": "accept", "content": {"approve": true}}},
    }));
    assert!(refused.contains("this token started it"), "{refused}");
    assert!(!is_mended(&scratch));
}

#[test]
fn a_trusted_client_shows_its_user_the_difference_line_by_line() {
    let (scratch, _) = workspace();
    let mut client =
        McpSession::start_as(&scratch, &["--elicit"], "test", json!({"elicitation": {}}));
    let call = client.begin(
        "tools/call",
        json!({"name": "ops__write", "arguments": mending(&scratch)}),
    );
    let question = client.receive(|message| message["method"] == "elicitation/create");
    let shown = question["params"]["message"].as_str().unwrap();
    assert!(shown.contains("\"-  cat dtaa.txt\",\n"), "{shown}");
    assert!(!is_mended(&scratch));
    client.send(
        json!({"id": question["id"], "result": {"action": "accept", "content": {"approve": true}}}),
    );
    client.receive(|message| message["id"] == call && message["method"].is_null());
    assert!(is_mended(&scratch));
}
