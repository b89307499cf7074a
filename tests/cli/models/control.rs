//! What the user can set for one run or one agent.

use serde_json::json;

use super::{assert_has, calls_of, define_agent, workspace};
use crate::support::fake_model::{Api, Say};
use crate::support::{Scratch, id_of};

#[test]
fn a_model_for_one_run_serves_the_whole_tree_also_after_parking() {
    let script = [
        Say::call("inner", json!({})),
        Say::text("Inner."),
        Say::text("Outer."),
    ];
    let (scratch, model) = workspace(Api::OpenAi, script);
    scratch.settings(&model.settings().replace("model: fake/tiny\n", ""));
    scratch.tool(
        "inner",
        "transform_prompt: Hi\ntransform_model: fake/own\napproval: confirm",
    );
    scratch.tool("ask", "prompt: Go.\ncan_call: [inner]\nfallback: touch");
    scratch
        .run(&["run", "ask", "--model", "fkae/x"])
        .fails(2, "--model: there is no provider named `fkae`");
    assert_eq!(
        scratch.json(&["run", "ask", "--dry-run", "--model", "fake/once"])["model"],
        "fake/once"
    );
    let run = scratch
        .run(&["run", "--json", "ask", "--model", "fake/once"])
        .exits(4)
        .json();
    scratch.run(&["approve", id_of(&run)]).prints("Outer.");
    assert_eq!(
        model
            .requests()
            .iter()
            .map(|seen| &seen.body["model"])
            .collect::<Vec<_>>(),
        ["once"; 3]
    );
    assert!(!scratch.exists("touched"));
}

#[test]
fn a_parameter_named_model_keeps_its_flag() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("Fine.")]);
    scratch.tool(
        "car",
        "scope_keys: [model]\ntransform_prompt: 'About the {{ model }}'",
    );
    scratch
        .run(&["run", "--model", "fake/once", "car", "--model", "Beetle"])
        .success();
    let seen = model.last_request();
    assert_eq!(
        (seen.prompt(), &seen.body["model"]),
        ("About the Beetle".into(), &json!("once"))
    );
}

#[test]
fn templates_see_the_date_and_time_at_which_the_run_was_asked_for() {
    let mut scratch = Scratch::new();
    scratch
        .set("TOOLS_NOW", "2026-03-25T23:30:00Z")
        .settings("timezone: Asia/Tokyo");
    let words = r#"[echo, "{{ today }} {{ now }} {{ today | strftime('%A') }} {{ now | strftime('%H:%M') }}"]"#;
    scratch.tool("when", &format!("approval: confirm\ncommand: {words}"));
    let run = scratch.run(&["run", "--json", "when"]).exits(4).json();
    scratch.set("TOOLS_NOW", "2026-03-27T10:00:00Z");
    let said = scratch.run(&["approve", id_of(&run)]).success().stdout;
    assert!(
        said.starts_with("2026-03-26 2026-03-26T08:30:")
            && said.ends_with("+09:00 Thursday 08:30\n"),
        "{said}"
    );

    scratch.tool("own", "scope_keys: [now]\ncommand: [echo, '{{ now }}']");
    scratch
        .run(&["run", "own", "--now", "mine"])
        .prints("mine\n");
    scratch.tool("bad", r#"command: [echo, "{{ today | strftime('%Q') }}"]"#);
    scratch
        .run(&["run", "bad"])
        .fails(1, "`%Q` is not a format");
}

#[test]
fn a_glob_offers_the_tools_that_match_it_now() {
    let (scratch, model) = workspace(
        Api::OpenAi,
        [
            Say::text("One."),
            Say::call("box__put", json!({})),
            Say::text("Two."),
        ],
    );
    scratch
        .tool("box.get", "query: SELECT 1")
        .tool("box.helper", "internal: true\nquery: SELECT 1");
    scratch.tool("box.keeper", "prompt: Go.\ncan_call: [add, box.*, 'a*d']");
    scratch.run(&["run", "box.keeper"]).success();
    assert_eq!(model.last_request().tool_names(), ["add", "box__get"]);

    scratch.tool("box.put", "scope_keys: [shelf]\nscript: echo $ARG_SHELF");
    scratch.tool(
        "box.keeper",
        "prompt: Go.\ncan_call: [box.*]\nfixed_arguments: {box.put: {shelf: top}}",
    );
    scratch.run(&["run", "box.keeper"]).success();
    assert_eq!(model.last_request().results()[0].content, "top\n");
    scratch.tool("box.wipe", "risk: destructive-local\nscript: 'true'");
    assert_eq!(
        scratch.json(&["show", "box.keeper"])["highest_risk"],
        "destructive-local"
    );
    assert_eq!(
        scratch.json(&["show", "box.wipe"])["called_by"],
        json!(["box.keeper"])
    );
    scratch.run(&["graph", "box.keeper"]).stdout_has("box.wipe");
}

#[test]
fn validate_checks_globs() {
    let scratch = Scratch::new();
    scratch.tool("ask", "prompt: Go.\ncan_call: [fs.*]");
    scratch
        .run(&["validate", "--strict"])
        .exits(1)
        .stdout_has("`fs.*` matches no tool");
    scratch.tool("fs.back", "steps: [ask]");
    assert_has(scratch.run(&["validate"]).stdout, "the calls form a cycle");
    scratch.tool("ask", "prompt: Go.\ncan_call: ['fs.[a]*']");
    assert_has(scratch.run(&["validate"]).stdout, "is not a glob of names");
}

#[test]
fn confirm_from_holds_for_the_models_calls_and_all_below_them() {
    let calls = Say::call("add", json!({"a": 1, "b": 2})).and_call("chain", json!({}));
    let (scratch, model) = workspace(Api::OpenAi, [calls, Say::text("Done.")]);
    scratch.tool("chain", "steps: [touch]");
    scratch.tool(
        "ask",
        "prompt: Go.\ncan_call: [add, chain]\nconfirm_from: write-local\ncontext: [touch]",
    );
    let run = scratch
        .run(&["run", "--json", "--yes", "ask"])
        .exits(4)
        .json();
    assert_eq!(
        calls_of(&run),
        [
            "touch: completed",
            "add: completed",
            "chain: awaiting_approval"
        ]
    );
    assert_eq!(scratch.read("touched"), "x\n");
    scratch.run(&["approve", id_of(&run)]).prints("Done.");
    assert_eq!(scratch.read("touched"), "x\nx\n");

    define_agent(&scratch, "confirm_from: write-local");
    model.then([Say::call("touch", json!({})), Say::text("Done.")]);
    scratch
        .run(&["run", "ask", "--allow", "touch"])
        .prints("Done.");
}

#[test]
fn quoted_values_are_converted_by_the_schema() {
    let arguments = json!({"count": "4", "loud": "false", "names": "[\"a\"]", "more": "{\"x\": \"1\"}", "code": 7});
    let (scratch, _model) = workspace(
        Api::OpenAi,
        [Say::call("touch", arguments), Say::text("Done.")],
    );
    let properties = "count: {type: integer}, loud: {type: boolean}, names: {type: array}, code: {type: string}, \
        more: {type: object, properties: {x: {type: number}}}";
    scratch.tool(
        "touch",
        &format!("input_schema: {{properties: {{{properties}}}}}\nscript: 'true'"),
    );
    let expected =
        json!({"count": 4, "loud": false, "names": ["a"], "code": "7", "more": {"x": 1}});
    assert_eq!(
        scratch.json(&["run", "ask"])["children"][0]["scope"],
        expected
    );
}
