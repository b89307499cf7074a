//! Graphs of steps, and what happens round a tool's own work.

mod deps;
mod finally;
mod freshness;
mod graphs;
mod locks;
mod output;
mod porting;
mod random;

use serde_json::Value;

use crate::support::{Scratch, id_of, wait_for};

/// `meet A B` logs A and waits until B is logged, so two steps can pass it only side by side.
const MEET: &str = "#!/bin/sh\necho $1 >> log; until grep -qx $2 log; do sleep 0.02; done";

fn workspace(main: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("main", main)
        .write("log", "")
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

fn waiting_ids(scratch: &Scratch) -> Vec<String> {
    scratch
        .json(&["approvals"])
        .as_array()
        .unwrap()
        .iter()
        .map(|call| id_of(call).to_owned())
        .collect()
}
