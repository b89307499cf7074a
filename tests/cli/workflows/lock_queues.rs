//! Runs that wait for a lock go in order, and meanwhile take no place from other work.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{await_exit, await_log, await_waiters, log, run_main, workspace};
use crate::support::served::Served;
use crate::support::{Running, Scratch, binary, id_of};

/// As many detached runs as a server has places for.
const DETACHED_PLACES: usize = 64;

/// `main` holds the lock while it is parked. `waiter` wants the lock, and `free` does not.
fn parked_holder() -> (Scratch, String) {
    let scratch = workspace("lock: db\nsteps: [{approval: confirm, script: echo resumed >> log}]");
    scratch
        .tool("waiter", "lock: db\ncommand: ['true']")
        .tool("free", "script: echo free >> log");
    let id = id_of(&run_main(&scratch, 4)).to_owned();
    (scratch, id)
}

fn server_full_of_waiters(scratch: &Scratch) -> Served {
    let served = Served::start(scratch, &[]);
    for _ in 0..DETACHED_PLACES {
        served
            .post("/api/tools/waiter/run?wait=false", json!({}))
            .is(202);
    }
    await_waiters(scratch, DETACHED_PLACES);
    served
}

#[test]
fn scheduled_waiters_hold_up_no_other_trigger() {
    let (scratch, holder) = parked_holder();
    for number in 0..10 {
        scratch.trigger(
            &format!("wait-{number}"),
            "schedule_time: noon\ninvokes: waiter",
        );
    }
    let daemon = scratch.start(&["daemon"]);
    await_waiters(&scratch, 10);
    scratch.trigger("other", "cron: '* * * * *'\ninvokes: free");
    await_log(&scratch, "free");
    scratch.run(&["approve", &holder]).success();
    await_waiters(&scratch, 0);
    daemon.signal(Signal::SIGTERM);
    daemon.wait().success();
    let completed = scratch.json(&["history", "waiter", "--status", "completed"]);
    assert_eq!(completed.as_array().unwrap().len(), 10);
}

#[test]
fn detached_waiters_hold_up_no_other_detached_run() {
    let (scratch, _) = parked_holder();
    let served = server_full_of_waiters(&scratch);
    served
        .post("/api/tools/free/run?wait=false", json!({}))
        .is(202);
    await_log(&scratch, "free");
}

#[test]
fn an_approved_holder_goes_on_however_many_wait_for_it() {
    let (scratch, holder) = parked_holder();
    let served = server_full_of_waiters(&scratch);
    served
        .post(&format!("/api/runs/{holder}/approve?wait=false"), json!({}))
        .is(202);
    await_log(&scratch, "resumed");
    await_waiters(&scratch, 0);
    scratch.wait_for_run("waiter", "completed");
}

#[test]
fn waiting_steps_hold_up_no_sibling() {
    let (scratch, holder) = parked_holder();
    scratch.tool(
        "both",
        "steps: [{tool: waiter, for_each: [1, 2, 3], parallel: 3}, {tool: free, needs: []}]",
    );
    let running = scratch.start(&["run", "--jobs", "2", "both"]);
    await_waiters(&scratch, 3);
    await_log(&scratch, "free");
    scratch.run(&["approve", &holder]).success();
    await_exit(running).success();
}

#[test]
fn waiters_go_in_the_order_of_their_arrival_and_one_that_leaves_is_passed_over() {
    let (scratch, holder) = parked_holder();
    scratch.tool(
        "numbered",
        "scope_keys: [number]\nlock: db\nscript: echo $ARG_NUMBER >> log",
    );
    let mut waiters: Vec<Running> = Vec::new();
    for number in 1..=6 {
        waiters.push(scratch.start(&["run", "numbered", "--number", &number.to_string()]));
        await_waiters(&scratch, number);
    }
    for (place, signal) in [(3, Signal::SIGTERM), (1, Signal::SIGKILL)] {
        let leaver = waiters.remove(place);
        leaver.signal(signal);
        await_exit(leaver);
    }
    scratch.run(&["approve", &holder]).success();
    for waiter in waiters {
        await_exit(waiter).success();
    }
    assert_eq!(log(&scratch), "resumed 1 3 5 6");
}

#[test]
fn a_waiter_that_has_no_place_lets_others_have_the_lock() {
    let (scratch, holder) = parked_holder();
    let nested = format!(
        "{{script: \"'{}' run waiter\", needs: []}}",
        binary().display()
    );
    scratch.tool("both", &format!("steps: [waiter, {nested}]"));
    let running = scratch.start(&["run", "--jobs", "1", "both"]);
    await_waiters(&scratch, 2);
    scratch.run(&["approve", &holder]).success();
    await_exit(running).success();
}

#[test]
fn a_dead_holder_makes_nobody_skip() {
    let scratch = workspace("steps: [{script: sh hold first}, skipper]");
    scratch
        .tool(
            "skipper",
            "lock: {name: db, otherwise: skip}\nscript: echo ran >> log",
        )
        .tool("holder", "lock: db\nscript: sh hold holder");
    let holder = scratch.start(&["run", "holder"]);
    await_log(&scratch, "holder");
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "first");
    holder.signal(Signal::SIGKILL);
    holder.wait();
    scratch.write("first.go", "");
    await_exit(running).success();
    assert_eq!(log(&scratch), "holder first ran");
}
