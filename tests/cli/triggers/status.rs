//! `tools status`, pausing, and firing a trigger by hand.

use serde_json::{Value, json};

use super::{HOLD, LOG_DATE};
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

const NIGHTLY: &str = "schedule_time: '2:30'\ninvokes: job";

/// The kind of each concern. `--check` must agree.
#[track_caller]
pub fn concerns(scratch: &Scratch) -> Vec<Value> {
    let output = scratch.run(&["status", "--check", "--json"]);
    let kinds = column(output.json()["concerns"].as_array().unwrap(), "kind");
    output.exits(i32::from(!kinds.is_empty()));
    kinds
}

#[test]
fn what_did_not_happen_shows_although_no_scheduler_has_run() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", "command: ['true']")
        .run(&["status", "--check"])
        .success()
        .stdout_has("all is well");
    scratch.trigger("nightly", &format!("{NIGHTLY}\nexpect_success_every: 26h"));
    assert_eq!(concerns(&scratch), ["no_scheduler"]);
    assert_eq!(
        concerns(scratch.at("26T14:01")),
        ["no_scheduler", "overdue"]
    );
    scratch
        .run(&["status"])
        .success()
        .stdout_has("overdue: nightly")
        .stdout_has("Fri 2026-03-27 02:30");
    scratch.run(&["tick"]).success();
    assert!(concerns(&scratch).is_empty());
    assert_eq!(concerns(scratch.at("26T14:10")), ["no_scheduler"]);
}

#[test]
fn each_kind_of_trouble_is_named_and_served() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", "script: echo no space >&2; false")
        .tool("ask", "approval: confirm\ncommand: ['true']");
    scratch
        .trigger("nightly", NIGHTLY)
        .trigger("orphan", "event: x\ninvokes: gone");
    scratch
        .trigger("typo", "cron: 61 * * * *\ninvokes: job")
        .run(&["run", "ask"])
        .exits(4);
    scratch
        .trigger("strict", "schedule_time: 1am\ninvokes: job\ncatch_up: none")
        .run(&["sync"]);
    scratch.tick_at("26T02:30").exits(1);
    assert_eq!(
        concerns(&scratch),
        [
            "broken",
            "lost_tool",
            "failing",
            "missed",
            "awaiting_approval"
        ]
    );
    scratch
        .run(&["status"])
        .stdout_has("1 failure: exited with code 1: no space")
        .stdout_has("tools runs retry");

    let served = Served::start(&scratch, &[]);
    assert_eq!(
        served.get("/api/status")["concerns"],
        scratch.json(&["status"])["concerns"]
    );
    assert_eq!(
        column(served.get("/api/triggers").as_array().unwrap(), "health"),
        ["failing", "lost_tool", "missed"]
    );
    let metrics = served.send("GET /metrics", &[], "");
    assert!(
        metrics
            .header("content-type")
            .starts_with("text/plain; version=0.0.4")
    );
    assert_eq!(
        metrics.body,
        scratch.run(&["status", "--format", "prometheus"]).stdout
    );
    for line in [
        "tools_ok 0",
        r#"tools_runs{tool="job",status="failed"} 1"#,
        r#"tools_last_success_timestamp_seconds{tool="job"} 0"#,
        r#"tools_trigger_failing{trigger="nightly",tool="job"} 1"#,
    ] {
        assert!(
            metrics.body.lines().any(|it| it == line),
            "{line} in {}",
            metrics.body
        );
    }
    served
        .send("GET /metrics", &[("Authorization", "")], "")
        .refuses(401, "token");
}

#[test]
fn running_and_queued_work_is_listed() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", HOLD)
        .trigger("often", "cron: '* * * * *'\ninvokes: job\noverlap: queue");
    let tick = scratch.start(&["tick"]);
    scratch.wait_for_log(1);
    scratch.tick_at("25T12:01").success();
    let status = scratch.json(&["status"]);
    assert_eq!(
        column(status["running"].as_array().unwrap(), "trigger_name"),
        ["often"]
    );
    assert_eq!(
        (&status["queued"], &status["ok"]),
        (
            &json!([{"kind": "slot", "name": "often", "count": 1}]),
            &json!(true)
        )
    );
    scratch.write("go", "");
    tick.wait().success();
}

#[test]
fn the_last_success_and_a_failure_outlast_their_runs() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", "script: test ! -e bad")
        .trigger("nightly", NIGHTLY)
        .run(&["sync"]);
    scratch.tick_at("26T02:30").success();
    scratch.write("bad", "");
    scratch.tick_at("27T02:30").exits(1);
    scratch.run(&["prune", "--keep", "0"]).success();
    assert_eq!(concerns(&scratch), ["failing"]);
    scratch
        .run(&["status", "--format", "prometheus"])
        .stdout_has("tools_last_success_timestamp_seconds{tool=\"job\"} 17744922");
}

#[test]
fn a_pause_holds_every_schedule_and_catch_up_follows_it() {
    let mut scratch = Scratch::new();
    scratch.tool("job", LOG_DATE).trigger(
        "nightly",
        &format!("{NIGHTLY}\nscope: {{date: today}}\ncatch_up: latest"),
    );
    scratch.run(&["pause", "--reason", "new disks"]).success();
    scratch.tick_at("26T02:30").prints("");
    scratch.tick_at("27T02:30").prints("");
    scratch
        .run(&["status", "--check"])
        .success()
        .stdout_has("until `tools resume`: new disks");
    assert!(scratch.log_lines().is_empty());
    scratch.at("27T09:00").run(&["resume"]).success();
    scratch.tick_at("27T09:01").success();
    assert_eq!(scratch.log_lines(), ["2026-03-27"]);
    scratch
        .run(&["triggers", "show", "nightly"])
        .stdout_has("the schedules were paused");

    scratch.run(&["pause", "--for", "18h"]).success();
    assert_eq!(scratch.at("28T02:30").json(&["tick"]), json!([]));
    assert_eq!(
        scratch.at("28T03:02").json(&["tick"])[0]["status"],
        "completed"
    );
    assert_eq!(scratch.json(&["resume"])["changed"], false);
}

#[test]
fn a_trigger_fired_by_hand_brings_its_scope_and_approve_and_takes_no_slot() {
    let mut scratch = Scratch::new();
    scratch.tool("job", &format!("approval: confirm\n{LOG_DATE}"));
    scratch.trigger(
        "nightly",
        &format!("{NIGHTLY}\nscope: {{date: yesterday}}\napprove: [job]"),
    );
    assert_eq!(
        scratch.json(&["triggers", "fire", "nightly"])["trigger_name"],
        "nightly"
    );
    scratch.tick_at("26T02:30").success();
    assert_eq!(scratch.log_lines(), ["2026-03-24", "2026-03-25"]);

    scratch.trigger(
        "on-day",
        "event: day\ninvokes: job\nscope: {date: '{{ event.when }}'}",
    );
    scratch
        .run(&["triggers", "fire", "on-day"])
        .stderr_has("--payload");
    let parked = scratch.run_with_stdin(
        &["triggers", "fire", "on-day", "--json", "--payload", "-"],
        "when: 2026-01-02",
    );
    scratch
        .run(&["approve", id_of(&parked.exits(4).json())])
        .success();
    assert_eq!(scratch.log_lines()[2], "2026-01-02");
}
