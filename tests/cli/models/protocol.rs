//! What models really send, and what the services demand in return.

use serde_json::json;

use super::{assert_has, calls_of, workspace};
use crate::support::fake_model::{Api, Say};

#[test]
fn empty_arguments_are_none_and_broken_ones_are_an_error_result() {
    for api in Api::ALL {
        let calls = Say::call("touch", json!("")).and_call("add", json!("{\"a\":"));
        let (scratch, model) = workspace(api, [calls, Say::text("Done.")]);
        assert_eq!(
            calls_of(&scratch.json(&["run", "ask"])),
            ["touch: completed", "add: failed"]
        );
        let result = &model.last_request().results()[1];
        assert!(result.is_error);
        assert_has(&result.content, "not a JSON object: {\"a\":");
    }
}

#[test]
fn a_tool_that_was_not_offered_is_denied() {
    for api in Api::ALL {
        let calls = Say::call("touch", json!({}))
            .and_call("Rm -rf!", json!({}))
            .and_call("", json!({}));
        let (scratch, model) = workspace(api, [calls, Say::text("Done.")]);
        // The run can reach this tool, but the model is not offered it.
        scratch.tool(
            "ask",
            "prompt: Go.\ncan_call: [add]\ncontext: [{id: never, tool: touch, if: 'false'}]",
        );
        assert_eq!(
            calls_of(&scratch.json(&["run", "ask"])),
            ["touch: denied", "rm-rf: denied"]
        );
        assert!(!scratch.exists("touched"));
        let results = model.last_request().results();
        assert_eq!(
            results
                .iter()
                .filter(|result| result.is_error && result.content.ends_with("are: add"))
                .count(),
            3
        );
    }
}

#[test]
fn an_empty_can_call_offers_nothing() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("<think>Hm.</think>\n\nHello.")]);
    scratch.tool("ask", "prompt: Go.\ncan_call: []");
    scratch.run(&["run", "ask"]).prints("Hello.");
    assert_eq!(
        model.last_request().body,
        json!({"model": "tiny", "messages": [{"role": "user", "content": "Go."}], "stream": true, "stream_options": {"include_usage": true}})
    );
}

#[test]
fn empty_and_repeated_call_ids_are_replaced() {
    for api in Api::ALL {
        let pair = |a: i32| {
            Say::call("add", json!({"a": a, "b": 1})).and_call("add", json!({"a": a, "b": 2}))
        };
        let script = [
            pair(0).call_ids(""),
            pair(2).call_ids("0"),
            pair(4).call_ids("0"),
            Say::text("Done."),
        ];
        let (scratch, model) = workspace(api, script);
        scratch.run(&["run", "ask"]).prints("Done.");
        let sums: Vec<String> = model
            .last_request()
            .results()
            .into_iter()
            .map(|result| result.content)
            .collect();
        assert_eq!(sums, ["1", "2", "3", "4", "5", "6"]);
    }
}

#[test]
fn nothing_of_a_cut_off_or_refused_reply_is_used() {
    for api in [Api::OpenAi, Api::Anthropic, Api::Responses] {
        let reply = || Say::text("Half").and_call("touch", json!({}));
        let script = [
            reply().cut_off(),
            reply().finish("content_filter", "refusal"),
            reply().finish("error", "schema_enforcement_failed"),
        ];
        let (scratch, _model) = workspace(api, script);
        scratch.tool(
            "ask",
            "prompt: Go.\ncan_call: [touch]\nsave_answer: {tool: touch}",
        );
        for message in ["was cut off", "refused to answer", "broke off"] {
            scratch.run(&["run", "ask"]).fails(1, message);
        }
        assert!(!scratch.exists("touched"));
    }
}

#[test]
fn similar_and_long_names_stay_distinct() {
    let long = "a".repeat(69);
    let names = [
        "docs.create".to_owned(),
        "docs-create".to_owned(),
        format!("{long}x"),
        format!("{long}y"),
    ];
    for api in Api::BOTH {
        let (scratch, model) = workspace(api, [Say::text("Ready.")]);
        for name in &names {
            scratch.tool(name, &format!("query: SELECT '{name}'\nreturns: value"));
        }
        scratch.tool(
            "ask",
            &format!("prompt: Go.\ncan_call: [{}]", names.join(", ")),
        );
        scratch.run(&["run", "ask"]).success();
        let offered = model.last_request();
        let calls = offered
            .tool_names()
            .into_iter()
            .fold(Say::default(), |say, name| say.and_call(name, json!({})));
        model.then([calls, Say::text("Done.")]);
        scratch.run(&["run", "ask"]).success();
        assert_eq!(
            model
                .last_request()
                .results()
                .into_iter()
                .map(|result| result.content)
                .collect::<Vec<_>>(),
            names
        );
    }
}

#[test]
fn a_schema_that_the_services_refuse_is_eased_but_still_enforced() {
    for api in Api::BOTH {
        let (scratch, _model) = workspace(api, [Say::call("touch", json!({})), Say::text("Done.")]);
        let schema =
            "{type: object, properties: {list: {type: array}}, anyOf: [{required: [list]}]}";
        scratch.tool(
            "touch",
            &format!("input_schema: {schema}\ncommand: [\"true\"]"),
        );
        assert_eq!(calls_of(&scratch.json(&["run", "ask"])), ["touch: failed"]);
    }
}

#[test]
fn anthropics_blocks_go_back_unchanged() {
    let blocks = json!([
        {"type": "thinking", "thinking": "", "signature": "signed:0"},
        {"type": "tool_use", "id": "toolu_1", "name": "touch", "input": {}, "caller": {"type": "direct"}},
        {"type": "text", "text": "Wait.", "citations": null},
    ]);
    let usage = json!({"input_tokens": 1, "cache_read_input_tokens": 40, "output_tokens": 2});
    let reply = json!({"content": blocks, "stop_reason": "tool_use", "usage": usage});
    let (scratch, model) = workspace(
        Api::Anthropic,
        [Say::raw(200, &reply.to_string()), Say::text("Done.")],
    );
    assert_eq!(scratch.json(&["run", "ask"])["input_tokens"], 51);
    assert_eq!(model.last_request().body["messages"][1]["content"], blocks);
}

#[test]
fn a_paused_turn_is_sent_again_and_calls_run_only_on_tool_use() {
    let last = Say::text("two.")
        .and_call("touch", json!({}))
        .finish("", "end_turn");
    let (scratch, model) = workspace(
        Api::Anthropic,
        [Say::text("One, ").finish("", "pause_turn"), last],
    );
    scratch.run(&["run", "ask"]).prints("One, two.");
    assert_eq!(
        model.last_request().body["messages"][1]["role"],
        "assistant"
    );
    assert!(!scratch.exists("touched"));
}

#[test]
fn openais_refusal_field_and_calls_beside_stop_are_understood() {
    let refusal = json!({"choices": [{"message": {"content": null, "refusal": "Not that."}, "finish_reason": "stop"}]});
    let call = Say::call("touch", json!({}))
        .thinking("Hm.")
        .finish("stop", "");
    let (scratch, model) = workspace(Api::OpenAi, [call, Say::raw(200, &refusal.to_string())]);
    scratch
        .run(&["run", "ask"])
        .fails(1, "refused to answer: Not that.");
    assert!(scratch.exists("touched"));
    assert_eq!(
        model.last_request().body["messages"][2]["reasoning_content"],
        "Hm."
    );
}
