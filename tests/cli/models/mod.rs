//! Model tools and the `model` and `transcript` commands, against the strict fake, through every API.

mod agent;
mod builtins;
mod choice;
mod control;
mod conversation;
mod cost;
mod deciding;
mod fake;
mod memory;
mod protocol;
mod resume;
mod services;
mod show_prompt;
mod streaming;
mod transform;
mod transport;

use serde_json::Value;

use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

/// A workspace that has chosen a fake model, with an agent `ask` that can call `add` and `touch`.
fn workspace(api: Api, script: impl IntoIterator<Item = Say>) -> (Scratch, FakeModel) {
    let scratch = Scratch::new();
    let model = FakeModel::start(api, script);
    scratch.settings(&model.settings());
    scratch.tool(
        "add",
        "
        description: Adds two numbers.
        input_schema: {type: object, required: [a, b], properties: {a: {type: integer}, b: {type: integer}}}
        query: SELECT :a + :b
        returns: value
        ",
    );
    scratch.tool("touch", "script: echo x >> touched");
    define_agent(&scratch, "");
    (scratch, model)
}

fn define_agent(scratch: &Scratch, more_fields: &str) {
    scratch.tool(
        "ask",
        &format!("system_prompt: Be brief.\nprompt: Go.\ncan_call: [add, touch]\n{more_fields}"),
    );
}

/// `tool: status` for each direct call of a run.
fn calls_of(run: &Value) -> Vec<String> {
    let text = |call: &Value, key: &str| call[key].as_str().unwrap().to_owned();
    run["children"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| text(call, "tool_name") + ": " + &text(call, "status"))
        .collect()
}

#[track_caller]
fn assert_has(text: impl ToString, needle: &str) {
    let text = text.to_string();
    assert!(text.contains(needle), "expected {needle:?} in {text:.2000}");
}
