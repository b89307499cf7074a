//! The folder, the clock and the environment that a test runs in.

use super::workspace;
use crate::support::{Scratch, wait_for};

#[test]
fn the_time_is_the_tests_on_every_machine() {
    let mut scratch = workspace();
    scratch.set("TZ", "Asia/Tokyo");
    scratch.tool(
        "sql-time",
        "{query: 'SELECT substr(now(), 1, 13)', returns: value}",
    );
    scratch.tool(
        "time",
        "{steps: [sql-time], result: '{{ now }} {{ today }} {{ steps.sql_time }}'}",
    );
    scratch.passes(
        "
        {tool: time, now: 2031-01-01 23:30, expect: {output: '2031-01-01T23:30:00+00:00 2031-01-01 2031-01-01T23'}}
        ---
        {tool: time, now: 2026-03-29 02:30, timezone: Europe/Berlin, expect: {output: {contains: 'T03:00:00+02:00'}}}
        ---
        {tool: time, expect: {output: {contains: 2026-03-25T12}}}
        ",
    );
}

#[test]
fn a_command_that_is_let_run_gets_the_tests_secrets_and_not_the_real_ones() {
    let mut scratch = workspace();
    scratch
        .set("KEY", "the-real-value")
        .write(".env", "OTHER=another-real-one")
        .settings("vars: {a: 1, b: 2}");
    scratch.tool(
        "show",
        "{secrets: [KEY], optional_secrets: [OTHER], env: {V: '{{ vars.a }}{{ vars.b }}'}, script: 'echo ${#KEY} ${#OTHER} $V'}",
    );
    scratch.passes("{tool: show, run: [show], vars: {b: 3}, expect: {output: 12 0 13}}");
    scratch.passes("{tool: show, run: [show], env: {KEY: k, OTHER: oo}, expect: {output: 1 2 12}}");
    scratch.tool("nested", "script: tools note add hello");
    scratch.passes("{tool: nested, run: [nested], expect: {notes: [hello]}}");
    assert!(!scratch.exists(".tools"));
}

#[test]
fn a_nested_tools_sees_the_run_above_it_as_alive_in_every_test() {
    let scratch = workspace();
    scratch
        .tool("outer", "script: tools run inner; sleep 0.3; echo done")
        .tool("inner", "script: echo inner");
    scratch.passes("{tool: outer, run: [outer]}\n---\n{tool: outer, run: [outer]}");
}

#[test]
fn each_test_has_a_journal_of_its_own() {
    let scratch = Scratch::with_builtins();
    scratch
        .settings("{notes_dir: notes, cards_dir: cards}")
        .write("notes/2026-03-25.md", "mine");
    scratch.run(&["note", "add", "also mine"]).success();
    scratch.passes(
        "
        {tool: add-note, input: {content: new}, notes: [{content: old, date: yesterday}], expect: {notes: [old, new]}}
        ---
        {tool: list-notes, expect: {output: []}}
        ---
        {tool: write-card, input: {content: A card}, expect: {card: A card}}
        ",
    );
    assert_eq!(scratch.json(&["note", "list"]).as_array().unwrap().len(), 2);
    assert!(scratch.runs().is_empty() && !scratch.exists("cards"));
}

#[test]
fn a_test_cannot_make_files_outside_its_folder_or_go_on_for_ever() {
    let scratch = workspace();
    for path in ["../x", "/tmp/x", "tools.d/x.yaml", "./tools.d/x.yaml"] {
        scratch.fails_with(
            &format!("{{tool: dump, files: {{{path}: x}}}}"),
            &["a test cannot make"],
        );
    }
    scratch.tool("slow", "script: sleep 600");
    scratch.fails_with(
        "{tool: slow, run: [slow], timeout: 100ms, expect: {status: timed_out}}",
        &["the test timed out"],
    );
}

#[test]
fn an_interrupted_run_of_tests_leaves_nothing() {
    let mut scratch = workspace();
    let temporary = scratch.top().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    scratch.set("TMPDIR", temporary.display());
    scratch
        .tool("slow", "script: touch begun; sleep 600")
        .write("tests.d/slow.yaml", "{tool: slow, run: [slow]}");
    let running = scratch.start(&["test"]);
    wait_for("its command", || scratch.exists("begun").then_some(()));
    running.signal(nix::sys::signal::Signal::SIGINT);
    running.wait().dies_of_interrupt();
    assert_eq!(std::fs::read_dir(temporary).unwrap().count(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandboxed_tool_that_is_let_run_stays_in_its_sandbox() {
    let scratch = workspace();
    scratch.tool(
        "boxed",
        &format!(
            "{{trust_level: sandboxed, script: 'touch {}'}}",
            scratch.path("ran").display()
        ),
    );
    scratch.passes("{tool: boxed, run: [boxed], expect: {status: failed}}");
    assert!(!scratch.exists("ran"));
}
