use nix::sys::signal::Signal;

use super::{await_log, log, run_main, waiting_ids, workspace};
use crate::support::{binary, id_of, wait_for};

const HOLD: &str = "scope_keys: [db]\nlock: 'db-{{ db }}'\nscript: echo held >> log; until [ -e go ]; do sleep 0.02; done";

#[test]
fn a_waiter_is_queued_and_names_the_holder_whose_death_frees_it() {
    let scratch = workspace("lock: db-one\nscript: echo main >> log");
    let holder = scratch
        .tool("hold", HOLD)
        .start(&["run", "hold", "--db", "one"]);
    await_log(&scratch, "held");
    scratch
        .tool("other", "lock: db-two\nscript: 'true'")
        .run(&["run", "other"])
        .success();
    let waiter = scratch.start(&["run", "main"]);
    let hint = wait_for("a hint", || {
        scratch.wait_for_run("main", "queued")["hint"]
            .as_str()
            .map(str::to_owned)
    });
    assert!(
        hint.contains("lock `db-one` is held by hold (run "),
        "{hint}"
    );
    assert_eq!(log(&scratch), "held");
    holder.signal(Signal::SIGKILL);
    waiter.wait().success().stderr_has(&hint);
    assert_eq!(log(&scratch), "main");
}

#[test]
fn a_parked_holder_keeps_it_and_a_wait_can_be_limited_or_skipped() {
    let scratch = workspace("lock: db\nsteps: [{approval: confirm, script: 'true'}]");
    let held = run_main(&scratch, 4);
    scratch
        .tool("brief", "lock: {name: db, wait: 100ms}\nscript: 'true'")
        .run(&["run", "brief"])
        .fails(124, "which awaits approval");
    scratch.tool("shy", "lock: {name: db, otherwise: skip}\nscript: 'true'");
    assert_eq!(scratch.json(&["run", "shy"])["status"], "skipped");
    scratch.run(&["approve", id_of(&held)]).success();
    assert_eq!(scratch.json(&["run", "shy"])["status"], "completed");
}

#[test]
fn a_holders_own_calls_and_commands_do_not_wait_for_it() {
    let scratch = workspace(&format!(
        "lock: db\nsteps: [inner, {{command: ['{}', run, inner]}}]",
        binary().display()
    ));
    scratch.tool(
        "inner",
        "lock: {name: db, wait: 0s}\nscript: echo inner >> log",
    );
    run_main(&scratch, 0);
    assert_eq!(log(&scratch), "inner inner");
}

#[test]
fn holders_never_overlap_within_a_tree_or_across_processes() {
    let scratch = workspace("steps: [{tool: one, for_each: [1, 2, 3], parallel: 3}]");
    scratch.tool(
        "one",
        "lock: db\nscript: echo in >> log; sleep 0.02; echo out >> log",
    );
    [(); 3]
        .map(|()| scratch.start(&["run", "main"]))
        .into_iter()
        .for_each(|running| drop(running.wait().success()));
    assert_eq!(log(&scratch), ["in out"; 9].join(" "));
}

#[test]
fn a_holders_calls_still_take_turns_among_themselves() {
    let scratch = workspace("lock: db\nsteps: [{tool: one, for_each: [1, 2, 3], parallel: 3}]");
    scratch.tool(
        "one",
        "lock: db\nsteps: [{script: echo in >> log; sleep 0.05}, last]",
    );
    scratch.tool("last", "lock: db\nscript: echo out >> log");
    run_main(&scratch, 0);
    assert_eq!(log(&scratch), "in out in out in out");
}

#[test]
fn a_branch_behind_a_parked_sibling_parks_too_and_follows_it() {
    let scratch = workspace("steps: [{tool: one, for_each: [1, 2, 3], parallel: 3}]");
    scratch.tool(
        "one",
        "lock: db\nsteps: [{script: echo in >> log}, {approval: confirm, script: echo out >> log}]",
    );
    run_main(&scratch, 4);
    for code in [4, 4, 0] {
        let [waiting] = &waiting_ids(&scratch)[..] else {
            panic!("not one request")
        };
        scratch.run(&["approve", waiting]).exits(code);
    }
    assert_eq!(log(&scratch), "in out in out in out");
}
