//! Graphs of steps, and what happens round a tool's own work.

mod decisions;
mod deps;
mod finally;
mod forecasts;
mod freshness;
mod given;
mod graphs;
mod lock_queues;
mod locks;
mod order;
mod output;
mod owed_cleanups;
mod porting;
mod random;
mod random_edits;
mod retries;
mod skips;
mod watching;

use serde_json::Value;

use crate::support::{Output, Running, Scratch, id_of, wait_for};

/// `meet A B` logs A and waits until B is logged, so two steps can pass it only side by side.
const MEET: &str = "#!/bin/sh\necho $1 >> log; until grep -qx $2 log; do sleep 0.02; done";

/// `sh hold A` logs A and waits for the file `A.go`, or for the workspace to be removed.
const HOLD: &str = "echo $1 >> log; until [ -e $1.go ] || [ ! -e log ]; do sleep 0.02; done";

fn workspace(main: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("main", main)
        .write("log", "")
        .write("hold", HOLD)
        .write("meet", MEET)
        .set_mode("meet", 0o755);
    scratch
}

/// What the steps have logged since the last look.
fn log(scratch: &Scratch) -> String {
    let words = scratch.read("log").trim().replace('\n', " ");
    scratch.write("log", "");
    words
}

fn sorted(words: &str) -> String {
    let mut words: Vec<&str> = words.split(' ').collect();
    words.sort_unstable();
    words.join(" ")
}

fn await_log(scratch: &Scratch, word: &str) {
    wait_for(word, || {
        scratch
            .read("log")
            .lines()
            .any(|line| line == word)
            .then_some(())
    });
}

fn run_main(scratch: &Scratch, code: i32) -> Value {
    scratch.run(&["run", "--json", "main"]).exits(code).json()
}

/// Runs `main`, and gives why it was not up to date, or "skipped".
#[track_caller]
fn why(scratch: &Scratch, flags: &[&str]) -> String {
    let run = scratch.json(&[&["run", "main"], flags].concat());
    assert_eq!(
        run["status"] == "skipped",
        run["rerun_reason"].is_null(),
        "{run}"
    );
    run["rerun_reason"].as_str().unwrap_or("skipped").to_owned()
}

/// After each line of shell, `main` runs once for the reason beside it, and is then up to date.
#[track_caller]
fn assert_reasons(scratch: &Scratch, changes: &[(&str, &str)]) {
    for (change, reason) in changes {
        scratch.shell(change).success();
        assert_eq!(why(scratch, &[]), *reason, "{change}");
        assert_eq!(why(scratch, &[]), "skipped", "{change}");
    }
}

fn waiting_ids(scratch: &Scratch) -> Vec<String> {
    scratch
        .json(&["approvals"])
        .as_array()
        .unwrap()
        .iter()
        .map(|call| id_of(call).to_owned())
        .collect()
}

/// Waits until `count` runs say who holds the lock that they want.
fn await_waiters(scratch: &Scratch, count: usize) {
    wait_for(&format!("{count} runs to wait for a lock"), || {
        let runs = scratch.runs();
        let waiters = runs.iter().filter(|run| {
            let hint = run["hint"].as_str().unwrap_or_default();
            run["status"] == "queued" && hint.contains("is held by")
        });
        (waiters.count() == count).then_some(())
    });
}

/// Waits for the command to end, and fails where `Running::wait` would hang.
fn await_exit(mut running: Running) -> Output {
    wait_for("a command to end", || running.child().try_wait().unwrap());
    running.wait()
}
