//! An agent whose call waits for approval.

use serde_json::{Value, json};

use super::{assert_has, calls_of, define_agent, workspace};
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Scratch, id_of};

/// Two calls finish, in two turns, before `wipe` parks with another queued behind it.
fn parked(api: Api) -> (Scratch, FakeModel, Value) {
    let touch = || Say::call("touch", json!({}));
    let second = touch()
        .and_call("wipe", json!({}))
        .and_call("add", json!({"a": 1, "b": 1}))
        .thinking("Careful.");
    let (scratch, model) = workspace(api, [touch(), second]);
    scratch.tool("wipe", "risk: destructive-local\nscript: echo x >> wiped");
    scratch.tool("ask", "prompt: Go.\ncan_call: [touch, wipe, add]");
    let run = scratch
        .run(&["run", "--json", "--yes", "ask"])
        .exits(4)
        .json();
    assert!(!scratch.exists("wiped"));
    (scratch, model, run)
}

#[test]
fn approving_repeats_no_turn_and_no_call() {
    for api in Api::BOTH {
        let (scratch, model, run) = parked(api);
        model.then([Say::text("Wiped.")]);
        let run = scratch.json(&["approve", id_of(&run)]);
        assert_eq!(
            (&run["output"], &run["input_tokens"]),
            (&json!("Wiped."), &json!(30))
        );
        assert_eq!(
            calls_of(&run),
            [
                "touch: completed",
                "touch: completed",
                "wipe: completed",
                "add: completed"
            ]
        );
        assert_eq!(
            (scratch.read("touched"), scratch.read("wiped")),
            ("x\nx\n".into(), "x\n".into())
        );
        assert_eq!(model.last_request().results().len(), 4);
        assert!(model.last_request().mentions("Careful."));
    }
}

#[test]
fn denying_gives_the_model_a_refusal() {
    for api in Api::BOTH {
        let (scratch, model, run) = parked(api);
        model.then([Say::text("Left alone.")]);
        scratch
            .run(&["deny", id_of(&run)])
            .stdout_has("Left alone.");
        let refusal = &model.last_request().results()[2];
        assert!(refusal.is_error && !scratch.exists("wiped"));
        assert_has(&refusal.content, "denied by");
        assert_eq!(
            calls_of(&scratch.json(&["runs", "show", id_of(&run)]))[2..],
            ["wipe: denied", "add: completed"]
        );
    }
}

#[test]
fn a_parked_save_answer_does_not_ask_the_model_again() {
    let (scratch, _model) = workspace(Api::OpenAi, [Say::text("Keep {{ this }}.")]);
    scratch.tool(
        "keep",
        "approval: confirm\nscope_keys: [text]\nscript: printf %s \"$ARG_TEXT\" > kept",
    );
    define_agent(
        &scratch,
        "save_answer: {tool: keep, with: {text: '{{ answer }}'}}",
    );
    let run = scratch.run(&["run", "--json", "ask"]).exits(4).json();
    scratch.run(&["approve", id_of(&run)]).success();
    assert_eq!(scratch.read("kept"), "Keep {{ this }}.");
}

#[test]
fn nested_agents_with_memory_resume_where_they_were() {
    let (scratch, model) = workspace(Api::Anthropic, [Say::text("Earlier.")]);
    scratch.tool("touch", "approval: confirm\nscript: echo x >> touched");
    scratch.tool(
        "boss",
        "prompt: Delegate.\ncan_call: [ask]\nmemory_mode: persistent\nmax_turns: 2",
    );
    scratch.run(&["run", "boss"]).success();
    model.then([
        Say::call("ask", json!({})),
        Say::call("touch", json!({})),
        Say::text("Touched."),
        Say::text("Good."),
    ]);
    let run = scratch.run(&["run", "--json", "boss"]).exits(4).json();
    assert_eq!(scratch.json(&["approve", id_of(&run)])["output"], "Good.");
    assert_eq!(model.last_request().texts("assistant"), ["Earlier."]);
    assert_eq!(scratch.read("touched"), "x\n");
}

#[test]
fn a_retry_attempt_starts_its_conversation_again() {
    let (scratch, model) = workspace(
        Api::OpenAi,
        [Say::text("Half").cut_off(), Say::text("Whole.")],
    );
    define_agent(&scratch, "retry: {attempts: 2, delay: 1ms}");
    scratch.run(&["run", "ask"]).prints("Whole.");
    assert!(!model.last_request().mentions("Half"));
    scratch
        .run(&["transcript", "ask"])
        .stdout_has("cut off, attempt 1")
        .stdout_has("attempt 2");
}
