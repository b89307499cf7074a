//! `run --show-prompt`.

use serde_json::json;

use super::{define_agent, workspace};
use crate::support::Scratch;
use crate::support::fake_model::{Api, Say};

#[test]
fn it_gives_exactly_the_body_that_is_then_sent() {
    for api in Api::ALL {
        let (mut scratch, model) = workspace(
            api,
            [Say::text("Earlier.").thinking("Hm."), Say::text("Done.")],
        );
        scratch.set("OPENAI_API_KEY", "key-in-shell");
        let more = "memory_mode: persistent\nmodel_options: {temperature: 0}\noutput_schema: {type: string}";
        let context = "context: [{id: sum, tool: add, with: {a: 1, b: 2}}]";
        scratch.tool(
            "ask",
            &format!(
                "prompt: 'key-in-shell {{{{ context.sum }}}}'\ncan_call: [add]\n{context}\n{more}"
            ),
        );
        scratch.run(&["run", "ask"]).success();
        let shown = scratch.json(&["run", "ask", "--show-prompt"]);
        assert_eq!(
            (
                model.requests().len(),
                scratch.json(&["show", "ask"])["run_count"].clone()
            ),
            (1, json!(1))
        );
        scratch
            .run(&["run", "ask", "--show-prompt"])
            .stdout_has("temperature");
        scratch.run(&["run", "ask"]).success();
        assert_eq!(shown["body"], model.last_request().body);
        assert_eq!(model.last_request().prompt(), "[secret:OPENAI_API_KEY] 3");
    }
}

#[test]
fn nothing_that_writes_or_asks_a_model_is_run_or_asked_about() {
    let (scratch, _model) = workspace(Api::OpenAi, []);
    scratch.tool(
        "wipe",
        "risk: destructive-local\nscript: echo x >> touched\noutput_schema: {type: object}",
    );
    scratch.tool("inner", "risk: read-local\ntransform_prompt: Hi");
    scratch.tool("nested", "risk: read-local\nsteps: [touch]");
    scratch.trigger("on-failure", "event: run.failed\ninvokes: touch");
    define_agent(
        &scratch,
        "approval: confirm\ncontext: [wipe, inner, nested]\nsave_answer: {tool: touch}",
    );
    let shown = scratch.run(&["run", "ask", "--show-prompt"]).success();
    shown
        .stdout_has("Be brief.")
        .stdout_has("touch (write-local)")
        .stderr_has("wipe was not run")
        .stderr_has("inner was not run");
    scratch.tool("broken", "risk: read-local\nscript: exit 7");
    define_agent(&scratch, "context: [broken]");
    scratch
        .run(&["run", "ask", "--show-prompt"])
        .fails(1, "broken");
    scratch
        .run(&["run", "touch", "--show-prompt"])
        .fails(2, "touch has no prompt");
    assert!(!scratch.exists("touched"));
    assert_eq!(scratch.json(&["history"]), json!([]));
}

#[test]
fn a_days_reflection_can_be_seen_before_any_model_is_chosen_and_writes_no_card() {
    let scratch = Scratch::with_builtins();
    scratch
        .run(&["run", "process-day", "--show-prompt"])
        .fails(1, "would send nothing");
    scratch
        .run(&["note", "add", "Fixed the shed door.", "--date", "yesterday"])
        .success();
    scratch
        .run(&["run", "process-day", "--show-prompt"])
        .stdout_has("Fixed the shed door.")
        .stdout_has("read-recent-cards");
    assert_eq!(scratch.json(&["card", "list"]), json!([]));
}

#[test]
fn only_the_context_is_run_and_nothing_becomes_up_to_date() {
    let (scratch, _model) = workspace(Api::OpenAi, []);
    scratch.write("source", "1");
    scratch.tool(
        "make",
        "risk: read-local\nsources: [source]\nsteps: [touch]",
    );
    scratch.tool("peek", "risk: read-local\nscript: echo x >> peeked");
    define_agent(
        &scratch,
        "context: [make, {id: own, script: echo x >> touched}]\ndeps: [peek]\nfinally: [peek]",
    );
    scratch.run(&["run", "ask", "--show-prompt"]).success();
    assert!(!scratch.exists("touched") && !scratch.exists("peeked"));
    scratch.run(&["run", "make"]).success();
    assert!(scratch.exists("touched"));
}

#[test]
fn a_step_that_was_left_out_has_not_done_its_day() {
    let (scratch, _model) = workspace(Api::OpenAi, []);
    scratch.tool(
        "daily",
        "scope_keys: [date]\nscript: echo $ARG_DATE >> days",
    );
    define_agent(
        &scratch,
        "context: [{tool: daily, with: {date: '2026-03-20'}}]",
    );
    scratch
        .run(&["run", "ask", "--show-prompt"])
        .success()
        .stderr_has("daily was not run");
    scratch
        .run(&[
            "backfill",
            "daily",
            "--from",
            "2026-03-20",
            "--to",
            "2026-03-20",
        ])
        .success();
    assert_eq!(scratch.read("days"), "2026-03-20\n");
}
