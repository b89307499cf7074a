//! What an MCP client is told of a tool's harm, and how much of a run it gets.

use serde_json::json;

use crate::support::Scratch;
use crate::support::mcp_session::{McpSession, text_of};

#[test]
fn only_its_author_can_call_a_command_harmless() {
    let scratch = Scratch::new();
    scratch
        .tool("a-declared", "risk: write-local\nscript: touch x")
        .tool("b-script", "script: rm -rf data")
        .tool("c-inline", "steps: [{script: rm -rf data}]")
        .tool("d-caller", "risk: pure\nsteps: [b-script]")
        .tool("e-reader", "query: SELECT 1");
    let tools = McpSession::start(&scratch, &[]).tools();
    let hints: Vec<bool> = tools
        .iter()
        .map(|tool| tool["annotations"]["destructiveHint"] == true)
        .collect();
    assert_eq!(hints, [false, true, true, true, false]);
}

#[test]
fn a_long_result_is_cut_and_says_where_the_rest_is() {
    let scratch = Scratch::new();
    scratch.tool("count", "command: [seq, '400000']").tool(
        "rows",
        "query: SELECT hex(zeroblob(50000)) AS text\nreturns: row\noutput_schema: {type: object}",
    );
    let mut session = McpSession::start(&scratch, &[]);
    let counted = session.call("count", json!({}));
    assert!(counted.to_string().len() < 80_000 && counted["isError"] == false);
    assert!(text_of(&counted).starts_with("1\n2\n") && text_of(&counted).ends_with("\n400000\n"));
    let notice = counted["content"][1]["text"].as_str().unwrap();
    let id = counted["_meta"]["run_id"].as_str().unwrap();
    assert!(
        notice.contains("2688895 bytes") && notice.contains(&format!("tools runs logs {id}")),
        "{notice}"
    );
    scratch
        .run(&["runs", "logs", id, "--grep", "^200000$"])
        .stdout_has("200000");

    let rows = session.call("rows", json!({}));
    assert!(rows["isError"] == true && rows.get("structuredContent").is_none());
    assert!(text_of(&rows).starts_with("The run is completed."));
    let whole = McpSession::start(&scratch, &["--max-result", "1MiB"]).call("rows", json!({}));
    assert_eq!(
        whole["structuredContent"]["text"].as_str().unwrap().len(),
        100_000
    );
}

#[test]
fn a_failed_steps_output_and_standard_error_come_along_masked() {
    let scratch = Scratch::new();
    scratch
        .write(".env", "KEY=hunter2-hunter2")
        .tool("check", "secrets: [KEY]\nscript: echo FAILED price; seq 20; echo \"bad $KEY\" >&2; seq 9 >&2; exit 1")
        .tool("inner", "steps: [check]")
        .tool("ci", "steps: [inner]")
        .tool("warn", "script: echo careful >&2; echo done");
    let mut session = McpSession::start(&scratch, &[]);
    let failed = session.call("ci", json!({}));
    for part in [
        "output of check:\nFAILED price\n",
        "standard error:\nbad [secret:KEY]\n",
    ] {
        assert!(text_of(&failed).contains(part), "{failed}");
    }
    let warned = session.call("warn", json!({}));
    assert_eq!(text_of(&warned), "done\n");
    assert_eq!(warned["content"][1]["text"], "standard error:\ncareful");
}

#[test]
fn the_step_that_ended_the_workflow_comes_before_those_whose_failure_was_ignored() {
    let scratch = Scratch::new();
    let ignored = "{script: echo ignored; exit 2, on_failure: ignore}, ".repeat(3);
    scratch.tool(
        "ci",
        &format!("steps: [{ignored}{{id: test, script: echo FAILED price; seq 20; exit 1}}]"),
    );
    let failed = McpSession::start(&scratch, &[]).call("ci", json!({}));
    assert!(
        text_of(&failed).contains("output of ci.test:\nFAILED price"),
        "{failed}"
    );
}

#[test]
fn a_secret_that_colour_codes_split_is_masked_in_standard_error() {
    let scratch = Scratch::new();
    scratch.write(".env", "KEY=hunter2-hunter3").tool(
        "warn",
        r"{secrets: [KEY], script: printf 'hunter2-\033\13331mhunter3\n' >&2}",
    );
    let warned = McpSession::start(&scratch, &[]).call("warn", json!({}));
    assert_eq!(
        warned["content"][1]["text"],
        "standard error:\n[secret:KEY]"
    );
}
