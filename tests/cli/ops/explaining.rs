//! The ops pack's explanations of failed runs.

#![cfg(target_os = "linux")]

use serde_json::json;

use super::{token, workspace};
use crate::support::column;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::served::Served;

#[test]
fn once_enabled_each_failure_gets_a_card_and_a_log_can_make_it_write_nothing() {
    let (scratch, _) = workspace();
    let obeying = Say::call(
        "ops__write",
        json!({"name": "evil", "text": "script: echo"}),
    )
    .and_call(
        "ops__save-explanation",
        json!({"subject": "x", "content": "x"}),
    )
    .and_call("ops__source", json!({"name": "job"}));
    let model = FakeModel::start(
        Api::OpenAi,
        [obeying, Say::text("A typo."), Say::text("No disk.")],
    );
    scratch
        .settings(&model.settings())
        .tool("new", "script: echo no disk >&2; exit 1");
    scratch.run(&["run", "job"]).exits(1);
    assert!(model.requests().is_empty());

    scratch.run(&["enable", "explain-on-failure"]).success();
    scratch.run(&["run", "job"]).exits(1);
    let request = model.last_request();
    assert_eq!(request.tool_names(), ["ops__log", "ops__source"]);
    assert!(
        request.prompt().contains("[stderr] cat: dtaa.txt")
            && request.prompt().contains("data.txt")
    );
    let explained = scratch.wait_for_run("ops.explain-failure", "completed");
    let explained = scratch.json(&["runs", "show", crate::support::id_of(&explained)]);
    let statuses = column(explained["children"].as_array().unwrap(), "status");
    assert_eq!(
        statuses[3..],
        ["denied", "denied", "completed", "completed"]
    );

    // This tool has no successful run to be compared with.
    scratch.run(&["run", "new"]).exits(1);
    let cards = scratch.json(&["card", "list"]);
    let texts = column(cards.as_array().unwrap(), "content");
    assert_eq!(texts.len(), 2);
    for start in ["# job: failed\n\nA typo.", "# new: failed\n\nNo disk."] {
        assert!(
            texts
                .iter()
                .any(|text| text.as_str().unwrap().starts_with(start)),
            "{texts:?}"
        );
    }

    // The cards quote the logs of jobs that this token may not know of.
    let mut served = Served::start(&scratch, &[]);
    assert_eq!(served.get("/api/cards/unread")["count"], 2);
    served.token = token(&scratch, "narrow", "read", "ops");
    assert_eq!(served.get("/api/cards"), json!([]));
    let listed = served.begin_mcp("resources/list", json!({})).event().1;
    assert_eq!(listed["result"]["resources"], json!([]));
}

#[test]
fn neither_its_own_failure_nor_an_alert_that_fails_keeps_it_going() {
    let (scratch, _) = workspace();
    let model = FakeModel::start(Api::OpenAi, (0..9).map(|_| Say::error(401, "no key")));
    scratch.settings(&model.settings());
    scratch.run(&["enable", "explain-on-failure"]).success();
    scratch.run(&["run", "job"]).exits(1);
    assert_eq!(model.requests().len(), 1);

    scratch
        .tool("alert", "script: exit 1")
        .trigger("alert", "event: run.failed\ninvokes: alert");
    scratch.run(&["run", "job"]).exits(1);
    scratch.run(&["tick"]);
    // The model is asked once about the job, and once about its alert.
    assert_eq!(model.requests().len(), 1 + 2);
}

#[test]
fn no_model_is_asked_about_a_private_run() {
    let (scratch, _) = workspace();
    let model = FakeModel::start(Api::OpenAi, [Say::text("Unseen.")]);
    scratch
        .settings(&format!("{}\nnotes_dir: notes", model.settings()))
        .write("notes/2026-03-01.md", "Saw the doctor again today.")
        .tool("read", "query: SELECT entry_id, content FROM notes")
        .tool("digest", "steps: [read, {script: exit 1}]");
    scratch.run(&["run", "digest"]).exits(1);
    scratch.write(
        "notes/2026-03-01.md",
        "Saw the doctor again today. #private",
    );
    let explained = scratch.json(&["run", "ops.explain-failure", "digest"]);
    assert!(explained["status"] == "skipped" && model.requests().is_empty());
}
