//! Prices and budgets.

use serde_json::{Value, json};

use super::{assert_has, calls_of, workspace};
use crate::support::column;
use crate::support::fake_model::{Api, Say};

const PRICES: &str = "prices: {fake/tiny: {input: 2, output: 10, cached_input: 0.5}}\n";

/// Gives the reply as many tokens as cost 1.
fn dear(say: Say) -> Say {
    say.tokens(50_000, 90_000)
}

#[test]
fn a_run_has_the_cost_of_its_whole_tree_and_stats_sums_it() {
    let script = [
        dear(Say::call("inner", json!({}))),
        Say::text("Inner."),
        Say::text("Outer."),
    ];
    let (scratch, model) = workspace(Api::OpenAi, [script.clone(), script].concat());
    scratch.settings(&(model.settings() + PRICES));
    scratch
        .tool("inner", "transform_prompt: Hi")
        .tool("ask", "prompt: Go.\ncan_call: [inner]");
    scratch.tool("chain", "steps: [ask, touch]");
    scratch.run(&["run", "chain"]).success();
    let run = scratch.json(&["run", "chain"]);
    let costs = [
        &run,
        &run["children"][0],
        &run["children"][0]["children"][0],
        &run["children"][1],
    ];
    assert_eq!(column(costs, "cost"), [1.00014, 1.00014, 0.00007, 0.0]);
    assert_eq!(scratch.json(&["stats", "chain"])[0]["cost"], 2.00028);
    scratch.run(&["stats", "inner"]).stdout_has("0.00014");
}

#[test]
fn cached_tokens_have_their_own_prices() {
    let usage = json!({"input_tokens": 1_000_000, "cache_read_input_tokens": 2_000_000,
        "cache_creation_input_tokens": 4_000_000, "output_tokens": 0});
    let claude = json!({"content": [{"type": "text", "text": "Hi."}], "stop_reason": "end_turn", "usage": usage});
    let usage =
        json!({"prompt_tokens": 3_000_000, "prompt_tokens_details": {"cached_tokens": 2_000_000}});
    let chat = json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}], "usage": usage});
    for (api, reply, cost) in [(Api::Anthropic, claude, 13.0), (Api::OpenAi, chat, 3.0)] {
        let (scratch, model) = workspace(api, [Say::raw(200, &reply.to_string())]);
        assert_eq!(
            scratch
                .settings(&(model.settings() + PRICES))
                .json(&["run", "ask"])["cost"],
            cost
        );
    }
}

#[test]
fn a_budget_stops_an_agent_between_turns_alerts_once_and_outlasts_pruning() {
    let touch = || dear(Say::call("touch", json!({})));
    let (mut scratch, model) = workspace(Api::OpenAi, [touch(), touch()]);
    scratch.settings(&format!(
        "{}{PRICES}budget: {{month: 1.5}}",
        model.settings()
    ));
    scratch.tool(
        "alert",
        "scope_keys: [message]\nscript: echo $ARG_MESSAGE >> alerts",
    );
    scratch.trigger("on-budget", "event: budget.exceeded\ninvokes: alert");
    let run = scratch.run(&["run", "--json", "ask"]).exits(3).json();
    assert_eq!(
        (&run["status"], &run["cost"]),
        (&json!("denied"), &json!(2.0))
    );
    assert_eq!(calls_of(&run), ["touch: completed"; 2]);

    scratch
        .set("TOOLS_NOW", "2026-03-31T12:00:00Z")
        .run(&["prune", "--older-than", "1d"])
        .success();
    assert_eq!(scratch.json(&["history"]), json!([]));
    scratch.tool("chain", "steps: [ask]");
    for tool in ["ask", "chain"] {
        scratch
            .run(&["run", tool])
            .fails(3, "2.00 of 1.50 spent this month")
            .stderr_has("budget.month");
    }
    assert_eq!(
        scratch.read("alerts"),
        "the budget for models is used up: 2.00 of 1.50 spent this month\n"
    );
    scratch
        .run(&["status", "--check"])
        .exits(1)
        .stdout_has("budget exceeded")
        .stdout_has("2.00 of 1.50 spent this month");
    assert_eq!(
        scratch.json(&["model"])["budget"],
        json!([{"period": "month", "limit": 1.5, "spent": 2.0}])
    );

    model.then(vec![Say::text("Hello."); 2]);
    assert_eq!(
        scratch.json(&["run", "ask", "--model", "fake/on-loopback"])["cost"],
        0.0
    );
    scratch
        .set("TOOLS_NOW", "2026-04-01T00:00:10Z")
        .run(&["run", "ask"])
        .prints("Hello.");
}

#[test]
fn a_reply_without_a_count_has_an_unknown_cost_and_still_uses_up_the_budget() {
    let (mut scratch, model) = workspace(
        Api::OpenAi,
        vec![Say::text(&"long ".repeat(100)).tokens(0, 0); 2],
    );
    scratch.settings(&format!(
        "{}{PRICES}budget: {{day: 0.001, month: 5}}",
        model.settings()
    ));
    scratch.tool("chain", "steps: [ask]");
    assert_eq!(scratch.json(&["run", "chain"])["cost"], Value::Null);
    assert_eq!(scratch.json(&["stats", "chain"])[0]["cost"], Value::Null);
    scratch
        .run(&["stats"])
        .stdout_has("unknown")
        .stderr_has("of 5.00 spent this month");
    scratch.run(&["run", "ask"]).fails(3, "spent today");
    scratch
        .set("TOOLS_NOW", "2026-03-26T12:00:00Z")
        .run(&["run", "ask"])
        .success();
}

#[test]
fn an_unknown_price_is_shown_as_such_and_with_a_budget_is_an_error() {
    let (scratch, _model) = workspace(Api::OpenAi, []);
    // No key is set, so no request could be made.
    scratch
        .settings("model: anthropic/haiku")
        .run(&["model"])
        .stdout_has("unknown");
    scratch.settings("model: anthropic/haiku\nbudget: {month: 5}");
    scratch
        .run(&["run", "ask"])
        .fails(1, "the price of anthropic/claude-haiku-5-5 is not known")
        .stderr_has("prices:");
    scratch
        .run(&["validate", "--strict"])
        .exits(1)
        .stdout_has("is not known");
    scratch.settings(
        "model: anthropic/claude-haiku-5-5\nprices: {anthropic/haiku: {input: 1, output: 5}}",
    );
    assert_eq!(scratch.json(&["model"])["price"]["output"], 5.0);
    for (setting, problem) in [
        ("budget: 5", "expected a map"),
        ("budget: {week: 5}", "unknown field `week`"),
        ("budget: {month: $5}", "`$5` is not an amount"),
        (
            "prices: {openai/x: {input: -1, output: 1}}",
            "`-1` is not an amount",
        ),
        ("prices: {openai/x: {input: 1}}", "`output` is missing"),
    ] {
        let said = scratch.settings(setting).run(&["validate"]);
        assert_has(said.stdout + &said.stderr, problem);
    }
}
