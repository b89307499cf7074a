//! Triggers that wait for an event.

use nix::sys::signal::Signal;
use serde_json::json;

use super::HOLD;
use crate::support::{Scratch, column, id_of};

const SAY: &str = "scope_keys: [text]\nscript: printf '%s\\n' \"$ARG_TEXT\" >> log; echo noise";

fn saying(trigger: &str, event: &str, text: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.tool("say", SAY).trigger(
        trigger,
        &format!("event: {event}\ninvokes: say\nscope: {{text: '{text}'}}"),
    );
    scratch
}

#[test]
fn emit_runs_the_matching_triggers_in_name_order() {
    let scratch = saying("b", "deploy", "b {{ event.repo.name }}");
    scratch.trigger(
        "a",
        "event: deploy\nevent_filter: {tags: [x, y], count: 3}\ninvokes: say",
    );
    scratch.trigger("c", "event: deploy\nevent_filter: {tags: z}\ninvokes: say");
    scratch.trigger("d", "event: deploy\nenabled: false\ninvokes: say");
    let value = "it's $(touch x) {{ 7*7 }}";
    let flags = [
        "emit",
        "deploy",
        "--text",
        value,
        "--tags",
        "w",
        "--tags=y",
        "--count",
        "3",
        "--payload",
        "-",
        "--json",
    ];
    let runs = scratch
        .run_with_stdin(&flags, r#"{"repo": {"name": "r"}, "text": "loses"}"#)
        .success()
        .json();
    assert_eq!(column(runs.as_array().unwrap(), "trigger_name"), ["a", "b"]);
    assert_eq!(scratch.log_lines(), [value, "b r"]);
}

#[test]
fn emit_refuses_bad_input_and_says_when_nobody_listens() {
    let scratch = saying("a", "ping", "x");
    scratch
        .run(&["emit", "ping", "--text"])
        .fails(2, "needs a value");
    scratch
        .run(&["emit", "ping", "stray"])
        .fails(2, "follows no flag");
    scratch
        .run(&["emit", "a b"])
        .fails(2, "not an event's name");
    scratch
        .run_with_stdin(&["emit", "ping", "--payload", "-"], "[1]")
        .fails(2, "does not hold an object");
    scratch
        .run(&["emit", "pong"])
        .fails(0, "no trigger matches");
    assert_eq!(
        scratch.json(&["emit", "ping", "--dry-run"])[0]["scope"],
        json!({"text": "x"})
    );
    assert!(scratch.runs().is_empty());
}

#[test]
fn a_payload_that_does_not_fit_is_a_failed_run_and_stops_no_other() {
    let scratch = saying("a", "ping", "{{ event.absent }}");
    scratch
        .trigger("b", "event: ping\ninvokes: say")
        .trigger("c", "event: ping\ninvokes: say\nscope: {text: fine}");
    scratch
        .run(&["emit", "ping"])
        .exits(1)
        .stderr_has("the scope of a")
        .stderr_has("`text` is required");
    assert_eq!(
        column(&scratch.runs(), "status"),
        ["completed", "failed", "failed"]
    );
}

#[test]
fn a_malformed_filter_never_matches_everything() {
    for filter in ["voice", "[a]", "{kind: {a: b}}", "{kind: []}", "{kind: }"] {
        let scratch = saying("a", &format!("ping\nevent_filter: {filter}"), "x");
        scratch
            .run(&["emit", "ping"])
            .stderr_has("triggers.d/a.yaml:2");
        scratch.run(&["validate"]).exits(1);
        assert!(!scratch.exists("log"), "{filter}");
    }
}

#[test]
fn run_failed_covers_failing_timing_out_and_dying_but_not_calls() {
    let scratch = saying(
        "alert",
        "run.failed",
        "{{ event.tool_name }} {{ event.status }}",
    );
    scratch
        .tool("bad", "script: exit 1")
        .tool("outer", "steps: [{id: a, tool: bad}]");
    scratch
        .tool("slow", "command: [sleep, '60']\ntimeout: 50ms")
        .tool("hold", HOLD);
    scratch.run(&["run", "outer"]).fails(1, "outer failed");
    scratch.run(&["run", "slow"]).exits(124);
    let held = scratch.start(&["run", "hold"]);
    scratch.wait_for_log(3);
    held.signal(Signal::SIGKILL);
    held.wait();
    scratch.run(&["history"]).success();
    scratch.run(&["tick"]).success();
    assert_eq!(
        scratch.log_lines(),
        [
            "outer failed",
            "slow timed_out",
            "start",
            "hold interrupted"
        ]
    );
}

#[test]
fn parking_approving_and_retrying_dispatch_too() {
    let scratch = saying("parked", "run.awaiting_approval", "parked");
    scratch.trigger(
        "done",
        "event: run.completed\nevent_filter: {tool_name: risky}\ninvokes: say\nscope: {text: done}",
    );
    scratch.tool("risky", "approval: confirm\nscript: echo result");
    let parked = scratch.run(&["run", "risky", "--json"]).exits(4).json();
    scratch.run(&["approve", id_of(&parked)]).success();
    scratch
        .run(&["runs", "retry", id_of(&parked), "--yes"])
        .success();
    assert_eq!(scratch.log_lines(), ["parked", "done", "done"]);
}

#[test]
fn a_handler_changes_neither_stdout_nor_the_exit_code_but_is_reported() {
    let scratch = Scratch::new();
    scratch
        .tool("hello", "script: echo hello")
        .tool("bad", "script: echo noise; exit 9");
    scratch
        .tool("idle", "skip_if: 'true'\ncommand: ['true']")
        .tool("off", "enabled: false\ncommand: ['true']");
    for tool in ["bad", "idle", "off"] {
        scratch.trigger(
            &format!("on-{tool}"),
            &format!("event: run.completed\ninvokes: {tool}"),
        );
    }
    let output = scratch
        .run(&["run", "hello"])
        .success()
        .stderr_has("on-bad, on run.completed: bad failed");
    assert_eq!(
        output
            .stderr_has("idle was skipped")
            .stderr_has("the tool off is disabled")
            .stdout,
        "hello\n"
    );
}

#[test]
fn a_voice_note_is_stored_and_the_user_told_why_it_was_not_cleaned() {
    let scratch = Scratch::with_builtins();
    scratch
        .tool("alert", "script: touch alerted")
        .trigger("on-failure", "event: run.failed\ninvokes: alert");
    scratch
        .run(&["note", "add", "--transcript", "um hello"])
        .success()
        .stderr_has("no model")
        .stderr_has("tools model use");
    assert_eq!(scratch.json(&["note", "list"])[0]["content"], "um hello");
    assert_eq!(
        scratch.json(&["history", "process-note"])[0]["status"],
        "skipped"
    );
    assert!(!scratch.exists("alerted"));
}

#[test]
fn each_note_add_waits_for_its_own_handler() {
    let scratch = Scratch::new();
    scratch
        .tool(
            "mark",
            "scope_keys: [entry_id]\nscript: echo >> done-$ARG_ENTRY_ID",
        )
        .trigger("mark", "event: note.created\ninvokes: mark");
    let adds = scratch.shell(
        "for n in $(seq 8); do (id=$(tools note add $n) && wc -l < done-$id | tr -d ' ') & done; wait",
    );
    adds.prints(&"1\n".repeat(8));
}

#[test]
fn the_tick_picks_up_what_a_crash_left_once() {
    let scratch = saying("b-later", "ping", "later");
    scratch
        .tool("hold", HOLD)
        .trigger("a-first", "event: ping\ninvokes: hold");
    scratch.trigger(
        "card",
        "event: card.written\ninvokes: say\nscope: {text: '{{ event.card_type }}'}",
    );
    let emit = scratch.start(&["emit", "ping"]);
    scratch.wait_for_log(1);
    scratch.run(&["tick"]).prints("");
    assert_eq!(scratch.log_lines(), ["start"]);
    emit.signal(Signal::SIGKILL);
    emit.wait();
    scratch
        .run(&["note", "add", "This makes the journal."])
        .success();
    let insert = "INSERT INTO cards (tool_name, card_type, date, content) VALUES ('x', 'left', '2026-03-25', 'text')";
    scratch.database("journal.db").execute(insert, []).unwrap();
    scratch.run(&["tick"]).prints("");
    scratch.run(&["tick"]).prints("");
    assert_eq!(scratch.log_lines(), ["start", "later", "left"]);
}

#[test]
fn a_failure_handler_that_fails_runs_once() {
    let scratch = Scratch::new();
    scratch
        .tool("bad", "script: exit 1")
        .trigger("alert", "event: run.failed\ninvokes: bad");
    scratch
        .run(&["run", "bad"])
        .fails(1, "alert, on run.failed: bad failed");
    assert_eq!(scratch.runs().len(), 2);
}

#[test]
fn triggers_that_feed_each_other_are_bounded_and_said() {
    for (triggers, most_runs, said) in [
        (2, 17, "depth limit of 8: t0 -> t1 -> t0"),
        (4, 165, "limit of 100 repeated"),
    ] {
        let scratch = Scratch::new();
        scratch.tool("ok", "query: SELECT 1");
        (0..triggers).for_each(|n| {
            _ = scratch.trigger(&format!("t{n}"), "event: run.completed\ninvokes: ok")
        });
        scratch.run(&["run", "ok"]).success().stderr_has(said);
        assert!(scratch.runs().len() <= most_runs);
        assert_eq!(scratch.json(&["tick"]), json!([]));
    }
}

#[test]
fn the_depth_limit_holds_through_scripts_that_call_tools() {
    for (event, script) in [
        ("again", "tools emit again"),
        ("note.created", "tools note add more"),
    ] {
        let scratch = Scratch::new();
        scratch
            .tool("loop", &format!("script: {script}"))
            .trigger("loop", &format!("event: {event}\ninvokes: loop"));
        scratch.shell(script);
        let runs = scratch.runs();
        assert_eq!(runs.len(), 8);
        assert!(
            format!("{:?}", scratch.run(&["runs", "logs", id_of(&runs[0])]))
                .contains("depth limit")
        );
    }
}
