//! No scheduled job is lost without an alert, and none is told twice.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::HOLD;
use crate::support::{Scratch, column, id_of};

const NIGHTLY: &str = "schedule_time: '2:30'\ninvokes: job";
const UNTIL_FIXED: &str = "script: test -e fixed";

/// Each of the four events is written to the file `log`, through a trigger with these fields too.
pub fn watched(fields: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.tool("alert", "input_schema: {properties: {it: {type: object}}}\nscope_keys: [kind]\nstdin: \"{{ [kind, it] | tojson }}\\n\"\nscript: cat >> alerts");
    for event in [
        "run.failed",
        "run.recovered",
        "trigger.overdue",
        "trigger.missed",
    ] {
        let scope = format!("scope: {{kind: {event}, it: '{{{{ event }}}}'}}");
        scratch.trigger(
            &event.replace('.', "-"),
            &format!("event: {event}\ninvokes: alert\n{scope}\n{fields}"),
        );
    }
    scratch
}

/// The alerts since the last call: the names of their events, and their payloads.
fn new_alerts(scratch: &Scratch) -> (Vec<String>, Vec<Value>) {
    let text = std::fs::read_to_string(scratch.path("alerts")).unwrap_or_default();
    scratch.write("alerts", "");
    text.lines()
        .map(|line| serde_json::from_str::<(String, Value)>(line).unwrap())
        .unzip()
}

#[track_caller]
pub fn one_alert(scratch: &Scratch, event: &str) -> Value {
    let (events, mut payloads) = new_alerts(scratch);
    assert_eq!(events, [event], "{payloads:#?}");
    payloads.remove(0)
}

#[track_caller]
pub fn no_alert(scratch: &Scratch) {
    assert_eq!(new_alerts(scratch).1, [Value::Null; 0]);
}

#[test]
fn a_failure_names_its_step_and_a_retry_recovers_the_trigger_once() {
    let mut scratch = watched("");
    scratch
        .tool(
            "dump",
            "script: seq 100; printf '\\033[31mno\\0 space\\n' >&2; test -e fixed",
        )
        .tool("job", "steps: [dump]");
    scratch.trigger("nightly", NIGHTLY).run(&["sync"]).success();
    scratch.tick_at("26T02:30").exits(1);
    let failed = one_alert(&scratch, "run.failed");
    let log = failed["log_tail"].as_str().unwrap();
    assert!(
        failed["failed_step"] == "dump" && log.lines().count() == 20 && log.contains("no space"),
        "{failed}"
    );

    scratch
        .at("26T07:00")
        .write("fixed", "")
        .run(&["runs", "retry", id_of(&failed)])
        .success();
    let recovered = one_alert(&scratch, "run.recovered");
    assert_eq!(
        (&recovered["trigger_name"], &recovered["failures"]),
        (&json!("nightly"), &json!(1))
    );
    assert_eq!(
        scratch.json(&["triggers", "show", "nightly"])["last_status"],
        "completed"
    );
    scratch
        .run(&["triggers", "show", "nightly"])
        .stdout_has("made up by a retry");
    scratch.tick_at("27T02:30").success();
    no_alert(&scratch);
}

#[test]
fn a_tool_that_is_run_by_hand_recovers_too() {
    let scratch = watched("");
    scratch
        .tool("job", UNTIL_FIXED)
        .shell("tools run job; tools run job; touch fixed; tools run job; tools run job");
    let (events, payloads) = new_alerts(&scratch);
    assert_eq!(events, ["run.failed", "run.failed", "run.recovered"]);
    assert_eq!(payloads[2]["failures"], 2);
}

#[test]
fn a_denial_is_a_failure_unless_a_person_chose_it() {
    let mut scratch = watched("");
    scratch
        .settings("approval_expiry: 1h")
        .tool("job", "approval: confirm\ncommand: ['true']");
    scratch.trigger("nightly", NIGHTLY).run(&["sync"]);
    for (day, verb) in [
        ("26T02:30", &["deny"][..]),
        ("27T02:30", &["runs", "cancel"]),
    ] {
        let parked = scratch.at(day).run(&["tick", "--json"]).json();
        scratch.run(&[verb, &[id_of(&parked[0])]].concat());
    }
    scratch.tick_at("28T02:30").exits(1);
    no_alert(&scratch);
    scratch.tick_at("28T04:00").success();
    assert_eq!(
        one_alert(&scratch, "run.failed")["error"],
        "the request for approval expired"
    );
    scratch
        .tool("job", "approval: never\ncommand: ['true']")
        .run(&["run", "job"])
        .exits(3);
    scratch.tick_at("29T02:30").exits(1);
    assert_eq!(one_alert(&scratch, "run.failed")["status"], "denied");
}

#[test]
fn a_shutdown_is_a_failure_of_a_handler_and_ctrl_c_is_not() {
    for (signal, alerts) in [(Signal::SIGINT, 0), (Signal::SIGTERM, 1)] {
        let scratch = watched("");
        let emit = scratch
            .tool("job", HOLD)
            .trigger("on-x", "event: x\ninvokes: job")
            .start(&["emit", "x"]);
        scratch.wait_for_log(1);
        emit.signal(signal);
        emit.wait();
        scratch.run(&["tick"]).success();
        assert_eq!(new_alerts(&scratch).0, vec!["run.failed"; alerts]);
    }
}

#[test]
fn overdue_is_told_once_in_each_episode_and_a_skip_ends_it() {
    let mut scratch = watched("");
    scratch.tool("job", "skip_if: 'true'\ncommand: ['false']");
    scratch
        .trigger("feed", "event: x\ninvokes: job\nexpect_success_every: 26h")
        .run(&["sync"]);
    scratch.tick_at("26T13:59").success();
    no_alert(&scratch);
    scratch.tick_at("26T14:01").success();
    scratch.tick_at("28T14:01").success();
    assert_eq!(
        one_alert(&scratch, "trigger.overdue")["last_success_at"],
        Value::Null
    );
    scratch.run(&["emit", "x"]).success();
    scratch.tick_at("29T16:00").success();
    no_alert(&scratch);
    scratch.tick_at("29T16:02").success();
    assert_eq!(
        one_alert(&scratch, "trigger.overdue")["trigger_name"],
        "feed"
    );
}

#[test]
fn slots_that_are_passed_over_are_told_once_until_the_trigger_runs_again() {
    let mut scratch = watched("");
    scratch
        .tool("job", "command: ['true']")
        .trigger("nightly", &format!("{NIGHTLY}\ncatch_up: none"))
        .run(&["sync"]);
    scratch.at("27T09:00").run(&["tick", "--dry-run"]).success();
    scratch.tick_at("27T09:00").success();
    scratch.tick_at("28T09:00").success();
    let missed = one_alert(&scratch, "trigger.missed");
    assert_eq!(
        (&missed["count"], &missed["scheduled_for"]),
        (&json!(2), &json!("2026-03-26T02:30:00Z"))
    );
    scratch.tick_at("29T02:30").success();
    scratch.tick_at("30T09:00").success();
    assert_eq!(one_alert(&scratch, "trigger.missed")["count"], 1);
}

#[test]
fn a_hung_run_that_costs_the_next_slots_is_told() {
    let mut scratch = watched("");
    let tick = scratch
        .tool("job", HOLD)
        .trigger("often", "cron: '* * * * *'\ninvokes: job")
        .start(&["tick"]);
    scratch.wait_for_log(1);
    scratch.tick_at("25T12:01").success();
    scratch.tick_at("25T12:02").success();
    scratch.write("go", "");
    tick.wait().success();
    assert!(
        one_alert(&scratch, "trigger.missed")["reason"]
            .as_str()
            .unwrap()
            .contains("still going")
    );
}

#[test]
fn a_throttle_counts_what_it_holds_back_and_hides_no_other_job() {
    let mut scratch = watched("throttle: 1h");
    scratch
        .tool("job", UNTIL_FIXED)
        .tool("other", "command: ['false']");
    scratch
        .trigger("often", "cron: '0-3 12,13 * * *'\ninvokes: job")
        .trigger("once", "cron: '2 12 * * *'\ninvokes: other");
    (0..4).for_each(|minute| drop(scratch.tick_at(&format!("25T12:0{minute}")).exits(1)));
    let payloads = new_alerts(&scratch).1;
    assert_eq!(column(&payloads, "tool_name"), ["job", "other"]);
    assert_eq!(column(&payloads, "held_back"), [0, 0]);
    scratch
        .set("TOOLS_NOW", "2026-03-25T13:00:30Z")
        .run(&["tick"])
        .exits(1);
    assert_eq!(one_alert(&scratch, "run.failed")["held_back"], 3);

    // An alert that is still held back at the recovery is no longer true, and never comes.
    scratch.tick_at("25T13:01").exits(1);
    scratch.write("fixed", "");
    ["25T13:02", "25T13:03", "25T15:00"]
        .into_iter()
        .for_each(|time| drop(scratch.tick_at(time).success()));
    assert_eq!(one_alert(&scratch, "run.recovered")["failures"], 6);
}

#[test]
fn a_handler_is_queued_again_with_growing_waits_until_it_works_or_its_time_is_up() {
    let mut scratch = watched("");
    scratch.tool(
        "job",
        "approval: confirm\nscript: echo try >> log; test -e fixed",
    );
    scratch
        .trigger(
            "on-x",
            "event: x\ninvokes: job\nretry_for: 2h\napprove: [job]",
        )
        .run(&["emit", "x"])
        .exits(1);
    one_alert(&scratch, "run.failed");
    assert_eq!(
        scratch.json(&["status"])["retries"][0]["trigger_name"],
        "on-x"
    );
    for (time, tries) in [
        ("25T12:00", 1),
        ("25T12:02", 2),
        ("25T12:03", 2),
        ("25T12:05", 3),
    ] {
        scratch.tick_at(time);
        assert_eq!(scratch.log_lines().len(), tries, "{time}");
    }
    no_alert(&scratch);
    scratch.tick_at("25T14:01").exits(1);
    scratch.tick_at("25T16:00").success();
    one_alert(&scratch, "run.failed");

    scratch.run(&["emit", "x"]).exits(1);
    scratch.write("fixed", "");
    scratch.tick_at("25T16:02").success();
    scratch.tick_at("25T17:00").success();
    assert_eq!(new_alerts(&scratch).0, ["run.failed", "run.recovered"]);
    assert_eq!(scratch.log_lines().len(), 6);
}

#[test]
fn filters_reach_into_lists_and_unless_leaves_out() {
    let scratch = Scratch::new();
    scratch.tool("job", "command: ['true']");
    for (name, filter) in [
        ("any", "event_filter: {changes.branch: main}"),
        ("unless-dev", "unless: {changes.branch: dev}"),
        ("unless-old", "unless: {changes.branch: old}"),
    ] {
        scratch.trigger(name, &format!("event: push\ninvokes: job\n{filter}"));
    }
    let payload = r#"{"changes": [{"branch": "dev"}, {"branch": "main"}]}"#;
    let runs = scratch
        .run_with_stdin(&["emit", "push", "--json", "--payload", "-"], payload)
        .success()
        .json();
    assert_eq!(
        column(runs.as_array().unwrap(), "trigger_name"),
        ["any", "unless-old"]
    );
}
