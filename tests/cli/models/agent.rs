//! An agent's turns, its calls and its limits.

use serde_json::{Value, json};

use super::{assert_has, calls_of, define_agent, workspace};
use crate::support::fake_model::{Api, Say};
use crate::support::{column, id_of, wait_for};

#[test]
fn calls_run_as_children_and_tokens_are_recorded() {
    for api in Api::BOTH {
        let both = Say::call("add", json!({"a": 2, "b": 3}))
            .and_call("touch", json!({}))
            .tokens(100, 20);
        let (scratch, model) = workspace(api, [both, Say::text("It is 5.").tokens(150, 7)]);
        scratch.tool("unrelated", "command: [\"true\"]");
        let run = scratch.json(&["run", "ask"]);
        assert_eq!(run["output"], "It is 5.");
        assert_eq!(calls_of(&run), ["add: completed", "touch: completed"]);
        assert_eq!(
            (&run["input_tokens"], &run["output_tokens"]),
            (&json!(250), &json!(27))
        );

        assert_eq!(scratch.json(&["stats", "ask"])[0]["input_tokens"], 250);

        let request = model.last_request();
        assert_eq!(
            (request.system(), request.prompt()),
            ("Be brief.".into(), "Go.".into())
        );
        assert_eq!(request.tool_names(), ["add", "touch"]);
        assert!(request.mentions("Adds two numbers."));
        assert_eq!(request.results()[0].content, "5");
    }
}

#[test]
fn a_turns_calls_are_all_queued_before_the_first_runs() {
    let both = Say::call("add", json!({"a": 1, "b": 1})).and_call("touch", json!({}));
    let (scratch, _model) = workspace(Api::OpenAi, [both, Say::text("Done.")]);
    let events = scratch
        .run(&["run", "--events", "ask"])
        .success()
        .json_lines();
    let changes: Vec<String> = events
        .iter()
        .map(|event| format!("{} {}", event["name"], event["status"]).replace('"', ""))
        .collect();
    let calls = [
        "add queued",
        "touch queued",
        "add running",
        "add completed",
        "touch running",
        "touch completed",
    ];
    assert_eq!(changes[2..8], calls);
}

#[test]
fn the_model_can_neither_see_nor_override_the_scope() {
    for api in Api::BOTH {
        let call = Say::call("echo", json!({"date": "1999-01-01", "word": "hi"}));
        let (scratch, model) = workspace(api, [call, Say::text("Done.")]);
        scratch.tool(
            "echo",
            "scope_keys: [date, word]\nquery: SELECT :date || :word\nreturns: value",
        );
        scratch.tool("ask", "scope_keys: [date]\nprompt: Go.\ncan_call: [echo]");
        scratch
            .run(&["run", "ask", "--date", "2026-03-01"])
            .prints("Done.");
        let request = model.last_request();
        let expected = json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]});
        assert_eq!(request.schema_of("echo"), &expected);
        assert_eq!(request.results()[0].content, "2026-03-01hi");
    }
}

#[test]
fn a_failure_goes_back_to_the_model_and_a_long_result_is_cut() {
    for api in Api::BOTH {
        let calls = Say::call("touch", json!({}))
            .and_call("add", json!({"a": "x", "b": 1}))
            .and_call("long", json!({}));
        let (scratch, model) = workspace(api, [calls, Say::text("Sorry.")]);
        scratch.tool("touch", "script: echo partial; echo broken >&2; exit 3");
        scratch.tool(
            "long",
            "script: echo first; printf é%.0s {1..30000}; echo last",
        );
        scratch.tool("ask", "prompt: Go.\ncan_call: [touch, add, long]");
        assert_eq!(
            calls_of(&scratch.json(&["run", "ask"])),
            ["touch: failed", "add: failed", "long: completed"]
        );
        let results = model.last_request().results();
        assert_eq!(
            results
                .iter()
                .map(|result| result.is_error)
                .collect::<Vec<_>>(),
            [true, true, false]
        );
        assert_has(&results[0].content, "broken");
        assert_has(&results[0].content, "partial");
        assert_has(&results[1].content, "integer");
        let long = &results[2].content;
        assert!(long.starts_with("first") && long.len() < 33_000);
        assert_has(
            long,
            "last\n\n(Cut to fit. Ask for less, or read the log of run ",
        );
        assert_has(long, "bytes cut");
    }
}

#[test]
fn max_turns_and_the_token_budget_cancel_announced_calls() {
    for (api, limit) in Api::BOTH
        .into_iter()
        .zip(["max_turns: 2", "token_budget: 30"])
    {
        let (scratch, _model) = workspace(api, vec![Say::call("touch", json!({})); 2]);
        define_agent(&scratch, limit);
        let run = scratch.run(&["run", "--json", "ask"]).exits(1).json();
        assert_has(&run["error"], &limit.replace(':', " of"));
        assert_eq!(calls_of(&run), ["touch: completed", "touch: cancelled"]);
        assert_eq!(scratch.read("touched"), "x\n");
    }
}

#[test]
fn an_agent_calls_an_agent() {
    let script = [
        Say::call("ask", json!({})),
        Say::call("add", json!({"a": 1, "b": 2})),
        Say::text("3"),
        Say::text("Three."),
    ];
    let (scratch, model) = workspace(Api::Anthropic, script);
    scratch.tool("boss", "system_prompt: Delegate.\ncan_call: [ask]");
    let run = scratch.json(&["run", "boss"]);
    assert_eq!(calls_of(&run["children"][0]), ["add: completed"]);
    assert_eq!(model.last_request().results()[0].content, "3");
    assert_eq!(run["input_tokens"], 20);
}

#[test]
fn agents_stop_at_the_depth_limit() {
    let down = (1..=16).map(|level| Say::call(&format!("level-{level}"), json!({})));
    let (scratch, model) = workspace(Api::OpenAi, down.chain(vec![Say::text("Back."); 16]));
    for level in 0..16 {
        scratch.tool(
            &format!("level-{level}"),
            &format!("prompt: Go.\ncan_call: [level-{}]", level + 1),
        );
    }
    scratch.tool("level-16", "prompt: Go.");
    scratch.run(&["run", "level-0"]).prints("Back.");
    assert_has(
        &model.requests()[16].results()[0].content,
        "deeper than the limit",
    );
}

#[test]
fn an_answer_is_checked_against_the_output_schema_with_one_repair() {
    let (scratch, model) = workspace(
        Api::Anthropic,
        [Say::text("Five."), Say::text("{\"sum\": 5}")],
    );
    define_agent(&scratch, "output_schema: {type: object, required: [sum]}");
    assert_eq!(scratch.json(&["run", "ask"])["output"], json!({"sum": 5}));
    assert_has(model.last_request().prompt(), "not JSON");
}

#[test]
fn an_empty_answer_fails_unless_the_work_was_done() {
    let (scratch, model) = workspace(Api::Anthropic, [Say::text("")]);
    scratch.run(&["run", "ask"]).fails(1, "empty answer");
    model.then([Say::call("touch", json!({})), Say::text("")]);
    assert_eq!(scratch.json(&["run", "ask"])["status"], "completed");
}

#[test]
fn secrets_reach_neither_the_model_nor_the_transcript() {
    for api in Api::BOTH {
        let (scratch, model) = workspace(
            api,
            [
                Say::call("touch", json!({})),
                Say::text("Is it hunter2-token?"),
            ],
        );
        scratch.write(
            ".env",
            "TOKEN=hunter2-token\nOPENAI_API_KEY=sk-unused-key\n",
        );
        scratch.tool("touch", "secrets: [TOKEN]\nscript: cat .env");
        scratch.tool(
            "ask",
            "scope_keys: [topic]\nprompt: About {{ topic }}.\ncan_call: [touch]",
        );
        scratch
            .run(&["run", "ask", "--topic", "hunter2-token"])
            .prints("Is it [secret:TOKEN]?");
        let sql = "SELECT group_concat(message) FROM transcripts";
        let stored: String = scratch
            .database("graph.db")
            .query_row(sql, [], |row| row.get(0))
            .unwrap();
        for text in [model.last_request().body.to_string(), stored] {
            assert_has(&text, "About [secret:TOKEN]");
            assert_has(&text, "[secret:OPENAI_API_KEY]");
            assert!(
                !text.contains("hunter2") && !text.contains("sk-unused"),
                "{text}"
            );
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_agents_calls_are_sandboxed() {
    let turns = [Say::call("touch", json!({})), Say::text("Done.")];
    let (scratch, model) = workspace(Api::OpenAi, turns.clone());
    scratch.tool(
        "touch",
        &format!("script: echo x >> '{}'", scratch.path("touched").display()),
    );
    assert_eq!(
        calls_of(&scratch.json(&["run", "ask"])),
        ["touch: completed"]
    );
    model.then(turns);
    define_agent(&scratch, "trust_level: sandboxed");
    assert_eq!(calls_of(&scratch.json(&["run", "ask"])), ["touch: failed"]);
    assert_eq!(scratch.read("touched"), "x\n");
}

#[test]
fn a_transcript_shows_a_failed_run_with_its_calls() {
    let script = [
        Say::call("add", json!({"a": 2, "b": 3})),
        Say::text("It is \u{1b}[2J").cut_off(),
    ];
    let (scratch, _model) = workspace(Api::Anthropic, script);
    scratch
        .run(&["transcript", "ask"])
        .fails(2, "has not run yet");
    scratch
        .run(&["transcript", "aks"])
        .fails(2, "did you mean `ask`");
    let run = scratch.run(&["run", "--json", "ask"]).exits(1).json();
    let id = &id_of(&run)[..8];
    let call = &id_of(&run["children"][0])[..8];
    scratch.run(&["transcript", "ask"]).prints(&format!(
        "ask  {id}  failed  20 tokens in, 10 out\n\nsystem\n  Be brief.\n\nuser\n  Go.\n\n\
         assistant (fake/tiny)\n  → add {{\"a\":2,\"b\":3}}\n\nresult from add (run {call})\n  5\n\n\
         assistant (fake/tiny, cut off)\n  It is \\x1b[2J\n\n\
         failed: the reply from fake/tiny was cut off, so none of it was used\n"
    ));
    let transcript = scratch.json(&["transcript", id]);
    let messages = transcript["messages"].as_array().unwrap();
    assert_eq!(
        column(messages, "role"),
        ["system", "user", "assistant", "tool", "assistant"]
    );
    assert_eq!(
        messages[2]["tool_calls"][0]["arguments"],
        json!({"a": 2, "b": 3})
    );
    assert_eq!(messages[2]["native"], Value::Null);
}

#[test]
fn a_killed_agent_keeps_its_turns_and_tokens() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::call("touch", json!({})), Say::silence()]);
    let running = scratch.start(&["run", "ask"]);
    wait_for("the second request", || model.requests().get(1).cloned());
    drop(running);
    let transcript = scratch.json(&["transcript", "ask"]);
    assert_eq!(
        (&transcript["status"], &transcript["input_tokens"]),
        (&json!("interrupted"), &json!(10))
    );
    assert_eq!(transcript["messages"][3]["role"], "tool");
}

#[test]
fn a_model_is_shown_a_failed_steps_output_and_standard_error() {
    let (scratch, model) = workspace(
        Api::OpenAi,
        [Say::call("touch", json!({})), Say::text("Seen.")],
    );
    scratch.tool(
        "touch",
        "steps: [{id: check, script: 'echo FAILED price; echo why >&2; seq 9 >&2; exit 1'}]",
    );
    scratch.run(&["run", "ask"]).success();
    assert!(model.last_request().mentions("FAILED price") && model.last_request().mentions("why"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandboxed_agent_can_use_the_journals_tools_that_it_lists() {
    let calls = Say::call("add", json!({"a": 40, "b": 2})).and_call("touch", json!({}));
    let (scratch, _model) = workspace(Api::OpenAi, [calls, Say::text("Done.")]);
    super::define_agent(&scratch, "trust_level: sandboxed");
    scratch.tool("touch", "trust_level: sandboxed\nquery: SELECT 1");
    assert_eq!(
        calls_of(&scratch.json(&["run", "ask"])),
        ["add: completed", "touch: denied"]
    );
}
