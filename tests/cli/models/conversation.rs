//! `tools talk`.

use serde_json::json;

use super::workspace;
use crate::support::fake_model::{Api, Say};
use crate::support::{Scratch, column};

const END_OF_INPUT: &str = "\x04";

#[test]
fn each_turn_is_a_run_that_remembers_the_completed_ones_and_asks_in_place() {
    let script = [
        Say::text("Hello."),
        Say::text("Half").cut_off(),
        Say::call("touch", json!({})),
        Say::text("Touched."),
    ];
    let (scratch, model) = workspace(Api::Anthropic, script);
    scratch.tool(
        "ask",
        "system_prompt: Be brief.\ncan_call: [touch]\nconfirm_from: write-local",
    );
    let mut terminal = scratch.in_terminal(&["talk", "ask"]);
    terminal
        .expect("> ")
        .send("\nHi {{ there }}\n")
        .expect("Hello.");
    terminal.expect("> ").send("Ramble\n").expect("was cut off");
    terminal
        .expect("> ")
        .send("Touch it\n")
        .expect("Run touch? [y/N]")
        .send("y\n")
        .expect("Touched.");
    terminal.expect("> ").send(END_OF_INPUT).exits(0);
    assert_eq!(
        model.last_request().texts("user"),
        ["Hi {{ there }}", "Touch it"]
    );
    let runs = scratch.json(&["history", "ask"]);
    assert_eq!(
        column(runs.as_array().unwrap(), "status"),
        ["completed", "failed", "completed"]
    );
    assert_eq!(runs[0]["session_id"], runs[2]["session_id"]);
    assert_eq!(scratch.read("touched"), "x\n");
}

#[test]
fn a_line_fills_the_one_parameter_that_is_missing() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("First."), Say::text("Second.")]);
    scratch.tool(
        "ask",
        "scope_keys: [question, tone]\nprompt: '{{ tone }}: {{ question }}'",
    );
    let mut terminal =
        scratch.in_terminal(&["talk", "ask", "--tone", "Kindly", "--model", "fake/other"]);
    terminal
        .expect("> ")
        .send("Why?\n")
        .expect("First.")
        .expect("> ")
        .send("How?\n")
        .expect("Second.");
    terminal.expect("> ").send(END_OF_INPUT).exits(0);
    assert_eq!(
        model.last_request().texts("user"),
        ["Kindly: Why?", "Kindly: How?"]
    );
    assert_eq!(model.last_request().body["model"], "other");
}

#[test]
fn an_agent_with_a_prompt_speaks_first_and_a_follow_up_is_not_saved_as_its_result() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("[1]"), Say::text("Because.")]);
    scratch.tool(
        "ask",
        "prompt: Go.\noutput_schema: {type: array}\nsave_answer: {tool: touch}",
    );
    let mut terminal = scratch.in_terminal(&["talk", "ask"]);
    terminal
        .expect("> ")
        .send("Why?\n")
        .expect("Because.")
        .expect("> ")
        .send(END_OF_INPUT)
        .exits(0);
    assert_eq!(
        (model.last_request().prompt(), scratch.read("touched")),
        ("Why?".into(), "x\n".into())
    );
}

#[test]
fn it_needs_an_agent_and_a_terminal() {
    let (scratch, _model) = workspace(Api::OpenAi, []);
    scratch
        .run(&["talk", "touch"])
        .fails(2, "touch is not an agent");
    scratch.run(&["talk", "ask"]).fails(2, "needs a terminal");
}

#[test]
fn no_conversation_begins_without_a_model() {
    let scratch = Scratch::new();
    scratch.tool("ask", "system_prompt: Be brief.");
    scratch
        .in_terminal(&["talk", "ask"])
        .expect("no model has been chosen")
        .exits(1);
}

#[test]
fn a_pasted_text_is_one_turn_however_long_its_lines() {
    let (scratch, model) = workspace(Api::OpenAi, ["One.", "Two.", "Three."].map(Say::text));
    scratch.tool("ask", "system_prompt: Be brief.");
    let long = "word ".repeat(1000) + "end";
    let mut terminal = scratch.in_terminal(&["talk", "ask"]);
    terminal
        .expect("> ")
        .send(&format!("Read: \x1b[200~{long}\n\n\tlast\n\x1b[201~"))
        .expect("last");
    terminal.send("Well?\n").expect("One.");
    terminal.expect("> ").send("not\nmarked\n").expect("Two.");
    terminal
        .expect("> ")
        .send("all\x15a wrong\x17caté\x7f\x1b[A\n")
        .expect("Three.");
    terminal.expect("> ").send(END_OF_INPUT).exits(0);
    assert!(terminal.echoes());
    assert_eq!(
        model.last_request().texts("user"),
        [
            &format!("Read: {long}\n\n\tlast\nWell?"),
            "not\nmarked",
            "a cat"
        ]
    );
}
