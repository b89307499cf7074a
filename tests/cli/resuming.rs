//! A parked run goes on from where it stood, whatever has changed meanwhile.

use serde_json::json;

use crate::support::{Scratch, column, id_of};

const NOTE: &str = "scope_keys: [what]\nscript: echo $ARG_WHAT >> log; echo $ARG_WHAT";

/// `note` logs its word, and so does `ask` once it is approved.
fn parked(vars: &str, chain: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch
        .settings(&format!("vars: {vars}"))
        .tool("chain", chain);
    scratch
        .tool("note", NOTE)
        .tool("ask", &format!("approval: confirm\n{NOTE}"));
    scratch.tool(
        "inner",
        "scope_keys: [what]\nsteps: [note, {tool: ask, with: {what: 'after-{{ what }}'}}]",
    );
    let id = id_of(&scratch.run(&["run", "chain", "--json"]).exits(4).json()).to_owned();
    (scratch, id)
}

fn log(scratch: &Scratch) -> String {
    scratch.read("log").trim().replace('\n', " ")
}

#[test]
fn a_finished_step_is_not_repeated_when_vars_change_or_go() {
    for vars in ["{amount: 20}", "{}"] {
        let chain = "steps: [{tool: note, with: {what: 'pay-{{ vars.amount }}'}}, {tool: ask, with: {what: 'for-{{ steps.note }}'}}]";
        let (scratch, id) = parked("{amount: 10}", chain);
        scratch
            .settings(&format!("vars: {vars}"))
            .run(&["approve", &id])
            .success();
        assert_eq!(log(&scratch), "pay-10 for-pay-10");
    }
}

#[test]
fn a_for_each_keeps_the_list_that_it_began_with() {
    let chain = "steps: [{tool: ask, for_each: vars.hosts, if: item != vars.spared, with: {what: '{{ item }}'}}]";
    let (scratch, id) = parked("{hosts: [a, b, c], spared: b}", chain);
    scratch.run(&["approve", &id]).exits(4);
    scratch.settings("vars: {hosts: [z, a], spared: c}");
    assert_eq!(scratch.json(&["approve", &id])["output"], json!(["a", "c"]));
    assert_eq!(log(&scratch), "a c");
}

#[test]
fn conditions_that_were_passed_are_not_asked_again() {
    let chain = "
        skip_if: vars.flag
        steps:
          - {tool: note, if: vars.flag, with: {what: never}}
          - {tool: inner, if: not vars.flag, with: {what: '{{ vars.word }}'}}";
    let (scratch, id) = parked("{flag: false, word: old}", chain);
    scratch
        .settings("vars: {flag: true, word: new}")
        .run(&["approve", &id])
        .success();
    assert_eq!(log(&scratch), "old after-old");
}

#[test]
fn a_waiting_call_whose_input_changed_asks_again_under_the_same_id() {
    let (scratch, id) = parked(
        "{word: old}",
        "steps: [{tool: ask, with: {what: '{{ vars.word }}'}}]",
    );
    let call = scratch.json(&["approvals"])[0]["run_id"].clone();
    scratch
        .settings("vars: {word: new}")
        .run(&["approve", &id])
        .fails(4, "changed after it was shown");
    let waiting = scratch.json(&["approvals"]);
    assert_eq!(column(waiting.as_array().unwrap(), "run_id"), [call]);
    assert_eq!(waiting[0]["scope"]["what"], "new");
    scratch.run(&["approve", &id]).gives("new\n");
}

#[test]
fn a_step_that_ran_under_another_name_or_tool_stops_the_run() {
    let rest = "with: {what: paid}}, {tool: ask, with: {what: sent}}]";
    for step in ["id: payment, tool: note", "id: pay, tool: inner"] {
        let (scratch, id) = parked("{}", &format!("steps: [{{id: pay, tool: note, {rest}"));
        scratch.tool("chain", &format!("steps: [{{{step}, {rest}"));
        scratch
            .run(&["approve", &id])
            .fails(1, "step pay: it was renamed, or given another tool");
        assert_eq!(log(&scratch), "paid");
        assert_eq!(
            column(&scratch.runs(), "status"),
            ["cancelled", "completed", "failed"]
        );
    }
}

#[test]
fn a_retry_that_parks_keeps_the_steps_that_it_took_over() {
    let chain = "steps: [{tool: note, with: {what: 'pay-{{ vars.amount }}'}}, {tool: ask, with: {what: sent}}]";
    let (scratch, id) = parked("{amount: 10}", chain);
    scratch.run(&["deny", &id]).success();
    let retry = scratch
        .run(&["runs", "retry", &id, "--json"])
        .exits(4)
        .json();
    scratch
        .settings("vars: {amount: 20}")
        .run(&["approve", id_of(&retry)])
        .success();
    assert_eq!(log(&scratch), "pay-10 sent");
}

#[test]
fn what_is_shown_has_every_field_that_bears_on_the_work() {
    let scratch = Scratch::new();
    scratch.tool("note", NOTE).tool(
        "flaky",
        "retry: {attempts: 3}\nsuccess_codes: [0, 1]\ncommand: [pwd]",
    );
    scratch.tool(
        "agent",
        "prompt: Go\ncan_call: [note]\nfixed_arguments: {note: {what: fixed}}\nmemory_mode: persistent\n\
         save_answer: {tool: note, with: {what: '{{ answer }}'}}",
    );
    let agent = scratch.json(&["run", "agent", "--dry-run"]);
    assert_eq!(agent["fixed_arguments"], json!({"note": {"what": "fixed"}}));
    assert_eq!(
        (&agent["save_answer"]["tool_name"], &agent["memory_mode"]),
        (&json!("note"), &json!("persistent"))
    );
    assert!(
        agent["save_answer"]["script"]
            .as_str()
            .unwrap()
            .contains(">> log")
    );
    let flaky = scratch.json(&["run", "flaky", "--dry-run"]);
    assert_eq!(
        (&flaky["retry"]["attempts"], &flaky["success_codes"]),
        (&json!(3), &json!([0, 1]))
    );
}
