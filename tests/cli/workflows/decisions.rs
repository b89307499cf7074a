//! Approving and denying one call of a tree in which other calls run or wait.

use serde_json::Value;

use super::{await_exit, await_log, log, run_main, sorted, waiting_ids, workspace};
use crate::support::{Running, Scratch, binary, id_of, wait_for};

/// Starts a tree in which one call waits while its sibling holds, and gives the id of that call.
fn beside_a_sibling() -> (Scratch, Running, String) {
    let scratch = workspace(
        "
        steps:
          - {id: slow, script: sh hold slow}
          - {id: ask, needs: [], approval: confirm, script: echo asked >> log}",
    );
    let running = scratch.start(&["run", "--jobs", "4", "main"]);
    await_log(&scratch, "slow");
    let call = wait_for("a request", || waiting_ids(&scratch).pop());
    (scratch, running, call)
}

/// What was decided about the tree's only request.
fn decision(scratch: &Scratch) -> Value {
    let root = &scratch.json(&["history", "main"])[0];
    scratch.json(&["runs", "show", id_of(root)])["approvals"][0]["decision"].clone()
}

/// Makes a decision, sees that it is stored, and that no later one changes it.
fn decide(scratch: &Scratch, command: &str, call: &str, verdict: &str) -> Running {
    let decider = scratch.start(&[command, call]);
    let first = wait_for("the decision to be stored", || {
        let decision = decision(scratch);
        (!decision.is_null()).then_some(decision)
    });
    assert_eq!(first["verdict"], verdict);
    assert!(waiting_ids(scratch).is_empty());
    for again in ["approve", "deny"] {
        let code = if verdict == "denied" { 3 } else { 2 };
        await_exit(scratch.start(&[again, call])).exits(code);
        assert_eq!(decision(scratch), first);
    }
    decider
}

#[test]
fn an_approved_call_starts_while_its_sibling_still_runs() {
    let (scratch, running, call) = beside_a_sibling();
    let approver = decide(&scratch, "approve", &call, "approved");
    await_log(&scratch, "asked");
    scratch.wait_for_run("main.slow", "running");
    scratch.write("slow.go", "");
    await_exit(running).success();
    await_exit(approver).success();
    assert_eq!(log(&scratch), "slow asked");
}

#[test]
fn a_denial_counts_while_a_sibling_still_runs() {
    let (scratch, running, call) = beside_a_sibling();
    let denier = decide(&scratch, "deny", &call, "denied");
    scratch.wait_for_run("main.ask", "denied");
    scratch.write("slow.go", "");
    await_exit(running).exits(3);
    await_exit(denier).success();
    assert_eq!(log(&scratch), "slow");
}

#[test]
fn denying_one_of_three_leaves_the_others_to_be_approved() {
    let scratch = workspace(
        "steps: [{for_each: [a, b, c], parallel: 3, approval: confirm, script: echo $ARG_ITEM >> log}]",
    );
    let root = run_main(&scratch, 4);
    let status = || scratch.json(&["runs", "show", id_of(&root)])["status"].clone();
    let listed = scratch.json(&["approvals"]);
    let [a, b, c] = ["a", "b", "c"].map(|item| {
        let mut calls = listed.as_array().unwrap().iter();
        id_of(calls.find(|call| call["scope"]["item"] == item).unwrap())
    });

    scratch.run(&["deny", b]);
    assert_eq!(
        sorted(&waiting_ids(&scratch).join(" ")),
        sorted(&format!("{a} {c}"))
    );
    assert_eq!(status(), "awaiting_approval");
    scratch.run(&["approve", c]).exits(4);
    assert_eq!(waiting_ids(&scratch), [a]);
    scratch.run(&["approve", a]).exits(3);
    assert_eq!(status(), "denied");
    assert_eq!(log(&scratch), "c a");
}

#[test]
fn a_waiting_call_is_cancelled_while_a_sibling_still_runs() {
    let (scratch, running, call) = beside_a_sibling();
    scratch.run(&["runs", "cancel", &call]).success();
    scratch.write("slow.go", "");
    await_exit(running).exits(130);
    assert_eq!(log(&scratch), "slow");
}

#[test]
fn a_step_can_approve_its_sibling() {
    let scratch = workspace(&format!(
        "
        steps:
          - script: sh hold slow; '{}' approve $(cat call)
          - {{needs: [], approval: confirm, script: echo asked >> log}}",
        binary().display()
    ));
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "slow");
    let call = wait_for("a request", || waiting_ids(&scratch).pop());
    scratch.write("call", call).write("slow.go", "");
    await_exit(running).success();
    assert_eq!(log(&scratch), "slow asked");
}
