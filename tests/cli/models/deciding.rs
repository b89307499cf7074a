//! Several calls of one reply that need approval.

use serde_json::{Value, json};

use super::{assert_has, workspace};
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Scratch, column, id_of};

fn three_deletions() -> (Scratch, FakeModel) {
    let file = |name: &str| json!({"file": name});
    let reply = Say::text("These are copies.")
        .and_call("wipe", file("a"))
        .and_call("touch", json!({}));
    let reply = reply
        .and_call("wipe", file("b"))
        .and_call("wipe", file("c"));
    let (scratch, model) = workspace(Api::OpenAi, [reply, Say::text("Done.")]);
    scratch.tool(
        "wipe",
        "risk: destructive-local\nscope_keys: [file]\nscript: echo $ARG_FILE >> touched",
    );
    scratch.tool("ask", "prompt: Go.\ncan_call: [wipe, touch]");
    (scratch, model)
}

fn parked(scratch: &Scratch) -> (Value, Vec<Value>) {
    let run = scratch.run(&["run", "--json", "ask"]).exits(4).json();
    (
        run,
        scratch.json(&["approvals"]).as_array().unwrap().clone(),
    )
}

#[test]
fn they_wait_together_with_what_the_model_said_and_one_command_approves_all() {
    let (scratch, _model) = three_deletions();
    let (run, waiting) = parked(&scratch);
    assert_has(&run["hint"], "3 calls need approval");
    assert_eq!(column(&waiting, "said"), ["These are copies."; 3]);
    let listed = scratch.run(&["approvals"]).stderr_has("--all").stdout;
    assert_eq!(listed.matches("These are copies.").count(), 1);
    assert!(!scratch.exists("touched"));
    scratch
        .run(&["approve", id_of(&run), "--all"])
        .prints("Done.");
    assert_eq!(scratch.read("touched"), "a\nx\nb\nc\n");
}

#[test]
fn each_can_be_decided_in_any_order_and_they_still_run_in_the_models() {
    let (scratch, model) = three_deletions();
    let (run, waiting) = parked(&scratch);
    scratch.run(&["approve", id_of(&waiting[2])]).exits(4);
    scratch
        .run(&["deny", id_of(&waiting[1]), "--reason", "b is the original"])
        .exits(4);
    assert!(!scratch.exists("touched"));
    scratch.run(&["approve", id_of(&run)]).prints("Done.");
    assert_eq!(scratch.read("touched"), "a\nx\nc\n");
    assert_has(
        &model.last_request().results()[2].content,
        ": b is the original",
    );
    let approvals = &scratch.json(&["runs", "show", id_of(&run)])["approvals"];
    assert_eq!(approvals[1]["decision"]["reason"], "b is the original");
}

#[test]
fn without_all_the_runs_id_decides_only_the_first() {
    let (scratch, model) = three_deletions();
    let (run, _) = parked(&scratch);
    scratch
        .run(&["approve", id_of(&run)])
        .exits(4)
        .stderr_has("2 calls need approval");
    scratch
        .run(&["deny", id_of(&run), "--all", "--reason", "enough"])
        .prints("Done.");
    assert_eq!(scratch.read("touched"), "a\nx\n");
    assert!(
        model.last_request().results()[2..]
            .iter()
            .all(|result| result.content.ends_with(": enough"))
    );
}

#[test]
fn cancelling_leaves_none_waiting() {
    let (scratch, _model) = three_deletions();
    scratch
        .run(&["runs", "cancel", id_of(&parked(&scratch).0)])
        .success();
    assert_eq!(scratch.json(&["approvals"]), json!([]));
}

#[test]
fn a_terminal_asks_once_for_all_or_for_each() {
    for (typed, touched) in [
        ("y\n", "a\nx\nb\nc\n"),
        ("\n", "x\n"),
        ("e\nn, keep it\ny\nyes but not c\n", "x\nb\n"),
    ] {
        let (scratch, model) = three_deletions();
        let mut terminal = scratch.in_terminal(&["run", "ask"]);
        terminal
            .expect("These are copies.")
            .expect("3 calls need approval")
            .expect("file: c");
        terminal
            .expect("[y/N/e]")
            .send(typed)
            .expect("Done.")
            .exits(0);
        assert_eq!(terminal.screen().matches("These are copies.").count(), 1);
        assert_eq!(scratch.read("touched"), touched);
        assert_eq!(
            model.last_request().mentions(": keep it"),
            typed.starts_with('e')
        );
    }
}
