//! Tests of agents under `tools test`.

use super::workspace;
use crate::support::fake_model::{Api, FakeModel};

#[test]
fn replies_drive_the_real_loop_and_no_model_is_asked() {
    let scratch = workspace();
    let model = FakeModel::start(Api::OpenAi, []);
    scratch.settings(&model.settings());
    scratch.tool(
        "ask",
        "{scope_keys: [host], prompt: 'Go to {{ host }}.', can_call: [copy, wipe]}",
    );
    let test = |replies: &str, rest: &str| {
        format!(
            "{{tool: ask, input: {{host: a}}, mocks: {{ask: {{replies: {replies}}}, copy: }}, {rest}}}"
        )
    };
    let calls = "{calls: [{tool: copy, with: {file: f, host: elsewhere}}, dump, wipe]}";
    scratch.passes(&test(
        &format!("[{calls}, Done.]"),
        "deny: [wipe], expect: {output: Done., prompt: Go to a., never: [dump, wipe],
           calls: [{tool: copy, with: {host: a}}, {tool: wipe, status: denied}]}",
    ));
    scratch.passes(&test(&format!("[{calls}]"), "expect: {parked: [wipe]}"));
    scratch.fails_with(
        &test(&format!("[{calls}]"), "deny: [wipe]"),
        &["once more than it has replies"],
    );
    scratch.fails_with(
        &test(&format!("[{calls}, Done.]"), "approve: [wipe]"),
        &["wipe was called, and it has no mock"],
    );
    scratch.fails_with(
        &test("[One., Two.]", "expect: {}"),
        &["only 1 of its 2 replies"],
    );
    scratch.fails_with(
        "{tool: ask, input: {host: a}, run: [ask]}",
        &["ask: {replies: [\"…\"]}"],
    );
    scratch.passes("{tool: ask, input: {host: a}, mocks: {ask: {replies: [{error: overloaded}]}}, expect: {error: overloaded}}");
    scratch.passes("{tool: ask, input: {host: a}, model: none, expect: {error: model}}");
    assert!(model.requests().is_empty());
}

#[test]
fn a_transform_is_repaired_once_and_leaves_its_database_alone() {
    let scratch = workspace();
    scratch.tool(
        "rate",
        "{database: own.db, query: SELECT 1, transform_prompt: 'Rate {{ row.n }}', write_query: DELETE FROM t, output_schema: {type: object}}",
    );
    scratch.fails_with(
        "{tool: rate, mocks: {rate: {replies: [x]}}}",
        &["rows: [{}]"],
    );
    scratch.passes(
        "{tool: rate, mocks: {rate: {rows: [{n: 5}], replies: [Sure!, {text: {stars: 4}}]}},
          expect: {output: {stars: 4}, prompt: {contains: Rate 5}}}",
    );
    scratch.passes("{tool: rate, mocks: {rate: {rows: []}}, expect: {status: skipped}}");
}

#[test]
fn a_mock_of_a_tool_that_produces_a_card_writes_one() {
    let scratch = workspace();
    scratch
        .tool("think", "{prompt: Go., produces: card}")
        .tool("day", "{steps: [think], produces: card}");
    scratch
        .passes("{tool: day, mocks: {think: {output: A good day.}}, expect: {card: A good day.}}");
}
