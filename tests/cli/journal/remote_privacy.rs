//! What is private reaches no client of the API or of MCP, whichever way it asks.

use serde_json::{Value, json};

use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

const OPEN: &str = "A zebra ate my sandwich at the station.";

fn make_private(scratch: &Scratch) {
    scratch.write(
        "vault/2026-03-23.md",
        format!("---\nprivate: true\n---\n{OPEN}"),
    );
}

#[track_caller]
fn assert_kept_back(answer: &Value) {
    assert!(!answer.to_string().contains("zebra"), "{answer}");
}

#[test]
fn a_card_is_no_resource_once_its_note_is_private() {
    let uri = "tools://cards/process-day:reflection:2026-03-23";
    // Either request may be the first to learn that the note is private.
    for (method, parameters, sign) in [
        ("resources/read", json!({"uri": uri}), "zebra"),
        ("resources/list", json!({}), uri),
    ] {
        let scratch = Scratch::with_vault("");
        scratch
            .write("vault/2026-03-23.md", OPEN)
            .output_of("process-day", &["--date", "2026-03-23"]);
        let mut served = Served::start(&scratch, &[]);
        served.token = scratch
            .run(&["token", "create", "phone", "--scope", "read"])
            .stdout
            .trim()
            .to_owned();
        let has_it = || {
            served.begin_mcp(method, parameters.clone()).event().1["result"]
                .to_string()
                .contains(sign)
        };
        assert!(has_it());
        make_private(&scratch);
        assert!(!has_it(), "{method}");
    }
}

#[test]
fn a_note_that_a_client_adds_as_private_is_not_given_back_and_fires_nothing() {
    let scratch = Scratch::with_vault("notes_exclude: ['#diary']");
    scratch.record_events("note.created", "date");
    let served = Served::start(&scratch, &[]);
    for note in [
        json!({"content": OPEN, "tags": ["diary"], "date": "2026-03-20"}),
        json!({"content": "Lunch. %% A zebra joined us for the pudding. %%", "date": "2026-03-21"}),
    ] {
        let added = served
            .begin_mcp("tools/call", json!({"name": "add-note", "arguments": note}))
            .event()
            .1;
        assert_eq!(added["result"]["_meta"]["status"], "completed", "{added}");
    }
    crate::support::wait_for("the handler", || scratch.exists("seen").then_some(()));
    assert_kept_back(&served.get("/api/runs?all=true"));
    assert_kept_back(&served.post("/api/tools/list-notes/run", json!({})).is(200));
    assert_kept_back(
        &served
            .post(
                "/api/tools/search-memory/run",
                json!({"query": "sandwich pudding"}),
            )
            .is(200),
    );
    assert!(!scratch.read("seen").contains("2026-03-20"));
    scratch.run(&["note", "list"]).stdout_has(OPEN);
}

#[test]
fn a_failed_run_is_withheld_from_the_status_and_from_the_streams_past() {
    let scratch = Scratch::with_vault("");
    scratch.tool("refuse", "scope_keys: [text]\nquery: SELECT fail(:text)");
    scratch.tool(
        "share",
        "steps: [{id: a, tool: list-notes}, {id: b, tool: refuse, with: {text: '{{ steps.a[0].content }}'}}]",
    );
    scratch.trigger("sharing", "event: go\ninvokes: share");
    scratch
        .write("vault/2026-03-23.md", OPEN)
        .run(&["emit", "go"]);
    let served = Served::start(&scratch, &[]);
    let replay = || -> Value {
        let mut stream = served.begin("GET /api/stream?after=0", &[], "");
        std::iter::repeat_with(|| stream.event().1)
            .find(|change| change["name"] == "refuse")
            .unwrap()
    };
    assert_eq!(replay()["args"]["text"], OPEN);
    assert!(served.get("/api/status").to_string().contains("zebra"));
    make_private(&scratch);
    assert_kept_back(&replay());
    for path in [
        "status",
        "triggers",
        "triggers/sharing",
        "tools",
        "tools/refuse",
        "tools/refuse/runs/latest",
    ] {
        assert_kept_back(&served.get(&format!("/api/{path}")));
    }
}

#[test]
fn the_reason_for_a_run_is_withheld_and_erased_like_its_other_texts() {
    let scratch = Scratch::with_vault("");
    scratch.tool("share", "sources: [in]\nsteps: [list-notes]");
    scratch.write("vault/2026-03-23.md", OPEN).write("in/a", "");
    scratch.run(&["run", "share"]).success();
    scratch
        .write("in/zebra", "")
        .run(&["run", "share"])
        .success();
    let served = Served::start(&scratch, &[]);
    let latest = || served.get("/api/tools/share/runs/latest");
    assert_eq!(latest()["rerun_reason"], "`in/zebra` was added");
    make_private(&scratch);
    assert_kept_back(&latest());
}

#[test]
fn the_item_of_a_call_is_withheld_like_its_other_texts() {
    let scratch = Scratch::with_vault("");
    scratch.tool("peek", "query: SELECT entry_id, content FROM notes");
    scratch.tool(
        "share",
        "steps: [peek, {script: 'true', for_each: '[steps.peek[0].content]'}]",
    );
    scratch.write("vault/2026-03-23.md", OPEN);
    let path = format!("/api/runs/{}", id_of(&scratch.json(&["run", "share"])));
    let served = Served::start(&scratch, &[]);
    let item = served.get(&path)["children"][1]["item"].to_string();
    assert!(item.contains("zebra"), "{item}");
    make_private(&scratch);
    assert_kept_back(&served.get(&path));
}

#[test]
fn a_parked_calls_result_is_withheld_too() {
    let scratch = Scratch::with_vault("");
    scratch.tool(
        "peek",
        "approval: confirm\nquery: SELECT entry_id, content FROM notes",
    );
    scratch.write("vault/2026-03-23.md", OPEN);
    let mut client = McpSession::start(&scratch, &[]);
    let parked = client.call("peek", json!({}))["_meta"].take();
    scratch.run(&["approve", id_of(&parked)]).success();
    let mut result = || {
        client
            .call("parked-result", json!({"run_id": parked["run_id"]}))
            .to_string()
    };
    assert!(result().contains("zebra"));
    make_private(&scratch);
    let refusal = result();
    assert!(
        refusal.contains("now private") && !refusal.contains("zebra"),
        "{refusal}"
    );
}
