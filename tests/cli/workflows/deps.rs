//! Dependencies, which run once in a tree.

use super::{await_log, log, run_main, sorted, waiting_ids, workspace};
use crate::support::{Scratch, id_of};

/// `main` needs `left` and `right`, which both need `base`.
fn diamond(base: &str) -> Scratch {
    let scratch = workspace("deps: [left, right]\nscript: echo main >> log");
    scratch
        .tool("left", "deps: [base]\nscript: echo left >> log")
        .tool("base", base);
    scratch.tool(
        "right",
        "deps: [base]\nscript: echo right >> log; test ! -e broken",
    );
    scratch
}

#[test]
fn they_run_first_side_by_side_and_once_for_the_same_input() {
    let scratch = workspace(
        "deps: [{tool: side, with: {me: a, other: b}}, {tool: side, with: {me: b, other: a}}]\nscript: echo main >> log",
    );
    scratch.tool(
        "side",
        "scope_keys: [me, other]\ndeps: [base]\nscript: ./meet $ARG_ME $ARG_OTHER",
    );
    scratch.tool("base", "script: sleep 0.1; echo base >> log");
    run_main(&scratch, 0);
    assert!(["base a b main", "base b a main"].contains(&log(&scratch).as_str()));
}

#[test]
fn a_tool_can_be_nothing_but_its_deps() {
    let scratch = diamond("script: echo base >> log");
    scratch.tool("main", "deps: [left, right]");
    run_main(&scratch, 0);
    assert_eq!(sorted(&log(&scratch)), "base left right");
}

#[test]
fn a_failed_one_fails_all_that_need_it_and_is_tried_again_with_its_caller() {
    let scratch = diamond("script: echo base >> log; exit 1");
    run_main(&scratch, 1);
    assert_eq!(log(&scratch), "base");
    scratch.tool(
        "main",
        "retry: {attempts: 2, delay: 1ms}\ndeps: [left, right]\nscript: 'true'",
    );
    run_main(&scratch, 1);
    assert_eq!(log(&scratch), "base base");
}

#[test]
fn one_that_needs_approval_asks_once_and_runs_once() {
    for jobs in ["1", "8"] {
        let scratch = diamond("approval: confirm\nscript: echo base >> log");
        scratch.run(&["run", "--jobs", jobs, "main"]).exits(4);
        let [waiting] = &waiting_ids(&scratch)[..] else {
            panic!("not one request")
        };
        scratch.run(&["approve", waiting]).success();
        assert_eq!(sorted(&log(&scratch)), "base left main right");
    }
}

#[test]
fn a_retry_repeats_none_that_succeeded() {
    let scratch = diamond("script: echo base >> log");
    let run = scratch
        .write("broken", "")
        .run(&["run", "--jobs", "1", "--json", "main"])
        .exits(1)
        .json();
    log(&scratch);
    std::fs::remove_file(scratch.path("broken")).unwrap();
    scratch.run(&["runs", "retry", id_of(&run)]).success();
    assert_eq!(log(&scratch), "right main");
}

#[test]
fn one_runs_once_though_it_and_its_callers_have_locks() {
    for jobs in ["1", "4"] {
        let scratch = diamond("lock: base\nscript: sh hold base");
        for side in ["left", "right"] {
            let fields = format!("lock: {side}\ndeps: [base]\nscript: echo {side} >> log");
            scratch.tool(side, &fields);
        }
        let running = scratch.start(&["run", "--jobs", jobs, "main"]);
        await_log(&scratch, "base");
        if jobs != "1" {
            scratch.wait_for_run("left", "running");
            scratch.wait_for_run("right", "running");
        }
        scratch.write("base.go", "");
        running.wait().success();
        assert_eq!(sorted(&log(&scratch)), "base left main right");
    }
}
