//! What holds for every command: one document under `--json`, and a way forward after a slip.

use serde_json::Value;

use crate::support::{Scratch, id_of};

#[test]
fn every_command_that_ends_gives_one_document_under_json() {
    let mut scratch = Scratch::with_builtins();
    scratch.set("EDITOR", "true");
    let note = scratch.json(&["note", "add", "Sowed beans."]);
    let run = scratch.json(&["run", "process-day", "--date", "today"]);
    let commands = format!(
        "init; new t; edit t; disable t; enable t; run t; run t --dry-run; run t --events; remove t; list; \
         show process-day; graph; graph --format dot; export --format yaml; add git; templates; templates process-day; \
         reset process-day; schema tool; validate --format github; sync; sync --dry-run; history; \
         history process-day --calendar; stats; backup; approvals; note list; note show {note}; note restore {note}; \
         card list; card show; chat list; triggers list; triggers show nightly-reflection; triggers events; next; \
         emit a.b; status; pause; resume; triggers fire nightly-reflection; backfill digest-day --from today --to today; tick; model; completions bash; man; man pages; \
         runs show {run}; runs logs {run}; runs retry {run}; transcript {run}; prune --keep 1",
        note = note["entry_id"].as_str().unwrap(),
        run = id_of(&run),
    );
    for command in commands.split("; ") {
        let words: Vec<&str> = command.split(' ').chain(["--json"]).collect();
        assert!(
            matches!(scratch.json(&words), Value::Array(_) | Value::Object(_)),
            "{command}"
        );
    }
}

#[test]
fn a_slip_on_the_command_line_gets_a_hint() {
    let scratch = Scratch::new();
    scratch
        .run(&["greet"])
        .fails(2, "no command or tool named greet");
    scratch
        .run(&["new", "My_Tool"])
        .fails(2, "such as `my-tool`");
    let error = |words: &[&str]| scratch.run(words).exits(2).json()["error"].clone();
    assert_eq!(
        error(&["show", "My_Tool", "--json"])["hint"],
        "names are kebab-case, such as `my-tool`"
    );
    assert_eq!(
        error(&["--json", "runs"])["message"],
        "a subcommand is required"
    );
}

#[test]
fn new_steps_never_start_out_calling_a_tool_that_writes() {
    let scratch = Scratch::new();
    scratch
        .tool("deploy", "command: [touch, deployed]")
        .run(&["new", "chain", "--mode", "steps"])
        .success();
    scratch.run(&["run", "chain"]).fails(2, "some-tool");
    assert!(!scratch.exists("deployed"));
}
