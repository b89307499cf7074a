//! Tools that hold a `lock`.

use nix::sys::signal::Signal;

use super::{await_exit, await_log, await_waiters, log, run_main, waiting_ids, workspace};
use crate::support::{Scratch, binary, id_of, wait_for};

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

#[test]
fn what_a_holder_detaches_is_not_its_own_and_waits_for_it() {
    for detached in ["writer", "relay"] {
        let scratch = workspace(&format!(
            "lock: db\nscript: tools run {detached} --detach; sh hold main; echo left >> log"
        ));
        scratch
            .tool("relay", "script: tools run writer")
            .tool("writer", "lock: db\nscript: echo writer >> log");
        let holder = scratch.start(&["run", "main"]);
        await_log(&scratch, "main");
        wait_for("the writer to wait or to run", || {
            let runs = scratch.runs();
            let writer = runs.iter().find(|run| run["tool_name"] == "writer")?;
            (writer["hint"].is_string() || writer["status"] == "completed").then_some(())
        });
        scratch.write("main.go", "");
        holder.wait().success();
        scratch.run(&["runs", "wait", detached]).success();
        assert_eq!(log(&scratch), "main left writer", "{detached}");
    }
}

/// Each tool `NAME` holds the lock of that name, and once it is let go asks for the next lock of the ring.
fn ring(scratch: &Scratch, names: &[&str]) {
    for (index, name) in names.iter().enumerate() {
        let next = names[(index + 1) % names.len()];
        scratch.tool(
            name,
            &format!("lock: {name}-lock\nsteps: [{{script: sh hold {name}}}, use-{next}]"),
        );
        scratch.tool(
            &format!("use-{name}"),
            &format!("lock: {name}-lock\ncommand: ['true']"),
        );
    }
}

/// Lets the tools ask one after another, so the last of them closes the ring.
fn close_ring(scratch: &Scratch, names: &[&str]) {
    for name in names {
        await_log(scratch, name);
    }
    for (index, name) in names.iter().enumerate() {
        await_waiters(scratch, index);
        scratch.write(&format!("{name}.go"), "");
    }
}

fn assert_only_the_last_failed(scratch: &Scratch, names: &[&str]) {
    let (last, others) = names.split_last().unwrap();
    let failed = scratch.wait_for_run(last, "failed");
    let error = failed["error"].as_str().unwrap();
    assert!(error.contains("cycle"), "{error}");
    for name in names {
        assert!(error.contains(&format!("{name}-lock")), "{error}");
    }
    for name in others {
        scratch.wait_for_run(name, "completed");
    }
}

#[test]
fn a_cycle_within_a_tree_fails_the_last_to_arrive() {
    let names = ["red", "blue"];
    let scratch = workspace("deps: [red, blue]");
    ring(&scratch, &names);
    let running = scratch.start(&["run", "--jobs", "4", "main"]);
    close_ring(&scratch, &names);
    await_exit(running).exits(1).stderr_has("cycle");
    assert_only_the_last_failed(&scratch, &names);
}

#[test]
fn a_cycle_across_processes_fails_the_last_to_arrive() {
    let names = ["red", "green", "blue"];
    let scratch = workspace("command: ['true']");
    ring(&scratch, &names);
    let running = names.map(|name| scratch.start(&["run", name]));
    close_ring(&scratch, &names);
    assert_only_the_last_failed(&scratch, &names);
    assert_eq!(running.map(|it| it.wait().code), [0, 0, 1].map(Some));
}
