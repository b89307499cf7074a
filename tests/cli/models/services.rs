//! Where today's services differ from one another.

use serde_json::{Value, json};

use super::{assert_has, define_agent, workspace};
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::web::{Response, Web};

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn stop() -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": "stop"}]})
}

#[test]
fn a_known_provider_has_an_api_and_a_key_unless_the_settings_define_it() {
    let chosen = Scratch::new().json(&["model", "use", "openai"]);
    assert_eq!(chosen["api"], "openai-responses");
    assert_eq!(chosen["api_key_env"], "OPENAI_API_KEY");
    // These settings were written before the provider's name was a known one.
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("Hello.")]);
    scratch
        .settings(&model.settings().replace("fake", "groq"))
        .run(&["run", "ask"])
        .prints("Hello.");
}

#[test]
fn signed_thinking_goes_back_only_after_what_it_followed() {
    let (scratch, model) = workspace(Api::Anthropic, []);
    let remembered = |change: &str, thought: &str| {
        define_agent(&scratch, &format!("memory_mode: persistent\n{change}"));
        model.then([Say::text("Done.").thinking(thought)]);
        scratch.run(&["run", "ask"]).success();
        ["One", "Two", "Three"].map(|thought| model.last_request().mentions(thought))
    };
    remembered("", "One");
    assert_eq!(remembered("", "Two"), [true, false, false]);
    scratch.tool("touch", "description: Reworded.\nscript: 'true'");
    assert_eq!(remembered("", "Three"), [false; 3]);
    assert_eq!(remembered("", "Four"), [false, false, true]);
    assert_eq!(remembered("model: fake/other", "Five"), [false; 3]);
    assert_eq!(model.last_request().texts("assistant"), ["Done."; 4]);
}

#[test]
fn calls_without_an_index_keep_their_signatures_and_reasoning_parts_are_joined() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let call = |id: &str, a: u8| json!({"id": id, "function": {"name": "add", "arguments": json!({"a": a, "b": 1}).to_string()}});
    let part = |more: &str| json!({"reasoning": more, "reasoning_details": [{"type": "reasoning.text", "index": 0, "text": more}]});
    let events = [
        chunk(part("First ")),
        chunk(part("add.")),
        chunk(json!({"tool_calls": [call("x", 1)]})),
        chunk(json!({"tool_calls": [{"extra_content": signature}]})),
        chunk(json!({"tool_calls": [call("y", 2)]})),
        stop(),
    ];
    let (scratch, model) = workspace(Api::OpenAi, [Say::events(&events), Say::text("Done.")]);
    scratch.run(&["run", "ask"]).prints("Done.");
    let seen = model.last_request();
    let joined = part("First add.");
    let turn = &seen.body["messages"][2];
    assert_eq!(
        seen.results()
            .iter()
            .map(|result| &*result.content)
            .collect::<Vec<_>>(),
        ["2", "3"]
    );
    assert_eq!(
        (
            &turn["tool_calls"][0]["extra_content"],
            &turn["tool_calls"][1]["extra_content"]
        ),
        (&signature, &Value::Null)
    );
    assert_eq!(
        (&turn["reasoning"], &turn["reasoning_details"]),
        (&joined["reasoning"], &joined["reasoning_details"])
    );
}

#[test]
fn what_a_service_objects_to_is_changed_once_for_the_conversation() {
    for (objection, place, value) in [
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            "/max_completion_tokens",
            json!(50),
        ),
        (
            "Extra inputs are not permitted: stream_options",
            "/stream_options",
            Value::Null,
        ),
        (
            "Your organization must be verified to stream this model.",
            "/stream",
            Value::Null,
        ),
        (
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            "/reasoning_effort",
            json!("none"),
        ),
    ] {
        let script = [
            Say::error(400, objection),
            Say::call("touch", json!({})),
            Say::text("Done."),
        ];
        let (scratch, model) = workspace(Api::OpenAi, script);
        define_agent(&scratch, "max_tokens: 50");
        scratch.run(&["run", "ask"]).prints("Done.");
        assert_eq!(
            model
                .last_request()
                .body
                .pointer(place)
                .unwrap_or(&Value::Null),
            &value,
            "{objection}"
        );
    }
    let (scratch, _model) = workspace(Api::OpenAi, vec![Say::error(400, "No stream_options."); 2]);
    scratch.run(&["run", "ask"]).fails(1, "No stream_options.");
}

#[test]
fn another_models_turns_are_given_what_a_service_demands_of_them() {
    for (objection, place, expected) in [
        (
            "Function call is missing a thought_signature",
            "/tool_calls/0/extra_content",
            "skip_thought_signature_validator",
        ),
        (
            "The `reasoning_content` in the thinking mode must be passed back",
            "/reasoning_content",
            r#""""#,
        ),
        (
            "Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9.",
            "/tool_calls/0/id",
            "",
        ),
    ] {
        let script = [
            Say::call("touch", json!({})),
            Say::error(400, objection),
            Say::text("Done."),
        ];
        let (scratch, model) = workspace(Api::OpenAi, script);
        scratch.run(&["run", "ask"]).prints("Done.");
        let [before, after] = [1, 2].map(|index| {
            model.requests()[index].body["messages"][2]
                .pointer(place)
                .cloned()
        });
        assert_ne!(before, after);
        assert_has(after.unwrap(), expected);
    }
}

#[test]
fn a_model_that_is_served_only_through_responses_is_asked_there() {
    let web = Web::start(|request, _| match request.target.as_str() {
        "/v1/responses" => Response::json(
            200,
            &json!({"status": "completed", "output": [{"type": "message", "content": [{"text": "Hello."}]}]}),
        ),
        _ => Response::json(
            404,
            &json!({"error": {"message": "This model is only supported in v1/responses"}}),
        ),
    });
    let scratch = Scratch::new();
    scratch.settings(&format!(
        "model: lab/new\nproviders: {{lab: {{base_url: '{}/v1'}}}}",
        web.url
    ));
    scratch
        .tool("ask", "prompt: Go.")
        .run(&["run", "ask"])
        .prints("Hello.");
    assert_eq!(web.last().json()["store"], false);
}

#[test]
fn parameters_that_a_service_refuses_are_renamed_and_named_back() {
    for api in Api::ALL {
        let call = Say::call(
            "touch",
            json!({"filter_name_2": "odd", "filter_name_": "plain", "_top": 3}),
        );
        let (scratch, model) = workspace(api, [call, Say::text("Done.")]);
        let properties = "'filter[name]': {}, filter_name_: {}, $top: {type: [integer, array]}";
        scratch.tool(
            "touch",
            &format!(
                "input_schema: {{properties: {{{properties}}}, required: [$top]}}\nquery: SELECT 1"
            ),
        );
        let scope = &scratch.json(&["run", "ask"])["children"][0]["scope"];
        assert_eq!(
            *scope,
            json!({"filter[name]": "odd", "filter_name_": "plain", "$top": 3})
        );
        assert_eq!(
            model.last_request().schema_of("touch")["required"],
            json!(["_top"])
        );
        assert!(!model.last_request().mentions("filter[name]"));
    }
}

#[test]
fn gemini_gets_the_part_of_a_schema_that_it_knows() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("Done.")]);
    let schema = json!({"additionalProperties": false, "$defs": {"size": {"type": "integer", "exclusiveMinimum": 0}},
        "properties": {"size": {"$ref": "#/$defs/size"}, "kind": {"const": "a"}, "note": {"type": ["string", "null"]}}});
    scratch.tool("touch", &format!("input_schema: {schema}\nquery: SELECT 1"));
    scratch
        .run(&["run", "ask", "--model", "fake/gemini-3"])
        .success();
    let properties = json!({"size": {"type": "integer"}, "kind": {"type": "string", "enum": ["a"]}, "note": {"type": "string"}});
    assert_eq!(
        *model.last_request().schema_of("touch"),
        json!({"type": "object", "properties": properties, "required": []})
    );
}

fn with_options(scratch: &Scratch, model: &FakeModel, options: &str) {
    scratch.settings(
        &model
            .settings()
            .replace("{api:", &format!("{{model_options: {options}, api:")),
    );
}

#[test]
fn a_tools_options_go_over_its_providers_to_where_each_api_has_them() {
    let places = [
        ("/temperature", "/reasoning_effort"),
        ("/temperature", "/output_config/effort"),
        ("/temperature", "/reasoning/effort"),
        ("/options/temperature", "/think"),
    ];
    for (api, (temperature, effort)) in Api::ALL.into_iter().zip(places) {
        let (scratch, model) = workspace(api, [Say::text("Done.")]);
        with_options(
            &scratch,
            &model,
            "{temperature: 1, reasoning_effort: low, seed: 4}",
        );
        define_agent(&scratch, "model_options: {temperature: 0.2, seed: null}");
        scratch.run(&["run", "ask"]).success();
        let seen = model.last_request();
        assert_eq!(
            [temperature, effort].map(|place| seen.body.pointer(place).cloned()),
            [Some(json!(0.2)), Some(json!("low"))]
        );
        assert!(!seen.mentions("seed"));
    }
    let scratch = Scratch::new();
    scratch.tool("ask", "prompt: Go.\nmodel_options: {messages: []}");
    assert_has(
        scratch.run(&["validate"]).stdout,
        "`messages` cannot be set in `model_options`",
    );
}

#[test]
fn anthropic_is_asked_to_cache_only_what_may_be_sent_again() {
    let (scratch, model) = workspace(Api::Anthropic, vec![Say::text("Done."); 2]);
    scratch.tool("once", "transform_prompt: Hi");
    for (tool, is_cached) in [("ask", true), ("once", false)] {
        scratch.run(&["run", tool]).success();
        assert_eq!(
            model.last_request().body["cache_control"]["type"] == "ephemeral",
            is_cached
        );
    }
}

#[test]
fn ollama_never_shortens_a_prompt_in_silence() {
    let refusal = Say::raw(
        400,
        r#"{"error":"the input length exceeds the context length"}"#,
    );
    let (scratch, model) = workspace(Api::Ollama, [refusal]);
    scratch
        .run(&["run", "ask"])
        .fails(1, "is full")
        .stderr_has("num_ctx");
    assert_eq!(
        [
            &model.last_request().body["truncate"],
            &model.last_request().body["shift"]
        ],
        [false; 2]
    );

    let (scratch, model) = workspace(
        Api::OpenAi,
        [4096, 900, 5100].map(|read| Say::text("Fine.").tokens(read, 1)),
    );
    scratch.settings(&model.settings().replace("fake", "ollama"));
    scratch.tool("long", "transform_prompt: \"{{ 'word ' * 4000 }}\"");
    scratch
        .run(&["run", "long"])
        .fails(1, "Ollama cut the prompt for ollama/tiny to 4096 tokens");
    scratch.run(&["run", "long"]).fails(1, "to 900 tokens");
    scratch.run(&["run", "long"]).prints("Fine.");
}

#[test]
fn reasoning_that_a_service_gives_and_will_not_take_is_left_out() {
    let call = json!({"id": "a", "function": {"name": "touch", "arguments": "{}"}});
    let reasoned = json!({"choices": [{"message": {"reasoning_content": "Hm.", "tool_calls": [call]},
        "finish_reason": "tool_calls"}]});
    let script = [
        Say::call("touch", json!({})),
        Say::raw(200, &reasoned.to_string()),
        Say::error(422, "Extra inputs are not permitted: reasoning_content"),
        Say::text("Done."),
    ];
    let (scratch, model) = workspace(Api::OpenAi, script);
    scratch.run(&["run", "ask"]).prints("Done.");
    let has_reasoning = |index: usize| {
        model.requests()[index]
            .body
            .to_string()
            .contains("reasoning_content")
    };
    assert_eq!([2, 3].map(has_reasoning), [true, false]);
}

#[test]
fn a_reply_that_llama_cpp_calls_complete_is_known_to_be_cut_by_its_count() {
    let reply = |output_tokens: u64, total_tokens: u64| {
        let output = json!([{"type": "message", "content": [{"type": "output_text", "text": "In the year"}]}]);
        let usage = json!({"output_tokens": output_tokens, "total_tokens": total_tokens});
        Say::raw(
            200,
            &json!({"status": "completed", "output": output, "usage": usage}).to_string(),
        )
    };
    let (scratch, _model) = workspace(
        Api::Responses,
        [reply(50, 80), reply(3, 4096), reply(49, 4095)],
    );
    define_agent(&scratch, "max_tokens: 50");
    scratch
        .run(&["run", "ask"])
        .fails(1, "was cut off, so none");
    scratch.run(&["run", "ask"]).fails(1, "its context is full");
    scratch.run(&["run", "ask"]).prints("In the year");
}

#[test]
fn a_reply_is_whole_only_with_a_finish_reason_that_means_so() {
    for (reason, code) in [
        ("aborted", 1),
        ("something_new", 1),
        ("eos_token", 0),
        ("STOP", 0),
    ] {
        let (scratch, _model) = workspace(Api::OpenAi, [Say::text("Half of").finish(reason, "")]);
        let run = scratch.run(&["run", "ask"]).exits(code);
        assert_eq!(run.stderr.contains("none of it was used"), code == 1);
    }
}

#[test]
fn a_stream_that_groq_stopped_early_is_asked_for_again() {
    let mut last = stop();
    last["x_groq"] = json!({"error": "over_capacity"});
    let broken = Say::events(&[chunk(json!({"content": "Half of"})), last]);
    let (scratch, _model) = workspace(Api::OpenAi, [broken, Say::text("The whole.")]);
    scratch
        .run(&["run", "ask"])
        .success()
        .stdout_has("The whole.");
}

#[test]
fn a_signature_goes_back_under_the_new_id_of_its_call() {
    let id = format!("tool_touch_{}", "Ab3dE".repeat(8));
    let call = json!({"index": 0, "id": id, "function": {"name": "touch", "arguments": "{}"}});
    let detail = json!({"type": "reasoning.encrypted", "id": id, "data": "c2lnbmVk"});
    let first = Say::events(&[
        chunk(json!({"tool_calls": [call], "reasoning_details": [detail]})),
        stop(),
    ]);
    let (scratch, model) = workspace(Api::OpenAi, [first, Say::text("Done.")]);
    scratch.run(&["run", "ask"]).success();
    let reply = &model.last_request().body["messages"][2];
    assert_ne!(reply["tool_calls"][0]["id"], id);
    assert_eq!(
        reply["tool_calls"][0]["id"],
        reply["reasoning_details"][0]["id"]
    );
}

#[test]
fn claude_has_room_to_think_and_a_small_model_gets_what_it_can_take() {
    let refusal = Say::error(
        400,
        "max_tokens: 32000 > 8192, which is the most for this model",
    );
    let (scratch, model) = workspace(Api::Anthropic, [refusal, Say::text("A."), Say::text("B.")]);
    scratch.run(&["run", "ask"]).success();
    define_agent(
        &scratch,
        "model_options: {thinking: {type: enabled, budget_tokens: 40000}}",
    );
    scratch.run(&["run", "ask"]).success();
    let sent: Vec<Value> = model
        .requests()
        .iter()
        .map(|it| it.body["max_tokens"].clone())
        .collect();
    assert_eq!(sent, [32_000, 8192, 48_192]);
}

#[test]
fn a_slip_half_an_emoji_and_a_connection_dropped_after_the_end_cost_no_reply() {
    let web = Web::start(|_, earlier| {
        if earlier == 0 {
            return Response::json(400, &json!({"error": {"code": "output_parse_failed"}}));
        }
        let event =
            r#"{"choices": [{"delta": {"content": "cut \ud83d"}, "finish_reason": "stop"}]}"#;
        Response::new(200, format!("data: {event}\n\ndata: [DONE]\n\n"))
            .header("Content-Type", "text/event-stream")
            .header("Content-Length", 9999)
    });
    let scratch = Scratch::new();
    scratch
        .settings(&format!(
            "model: lab/m\nproviders: {{lab: {{base_url: '{}/v1'}}}}",
            web.url
        ))
        .tool("ask", "transform_prompt: Go.");
    assert_eq!(scratch.json(&["run", "ask"])["output"], "cut \u{fffd}");
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn ollama_gets_an_effort_in_its_own_words() {
    for (effort, think) in [
        ("none", json!(false)),
        ("minimal", json!("low")),
        ("high", json!("high")),
    ] {
        let (scratch, model) = workspace(Api::Ollama, [Say::text("Hi.")]);
        define_agent(
            &scratch,
            &format!("model_options: {{reasoning_effort: {effort}}}"),
        );
        scratch.run(&["run", "ask"]).success();
        assert_eq!(model.last_request().body["think"], think);
    }
}
