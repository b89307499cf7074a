//! Triggers that watch a job which runs elsewhere, and runs that take far longer than usual.

use serde_json::{Value, json};

use super::HOLD;
use crate::support::served::{Response, Served};
use crate::support::{Scratch, column, id_of, wait_for};

const KEY: &str = "a-long-ping-key";

/// The check-in `dump`, and a handler that appends each of these events' `field` to the file `told`.
fn with_check_in(fields: &str, events: &[&str], field: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write(".env", format!("PING_KEY={KEY}\n"))
        .trigger("dump", &format!("check_in: PING_KEY\n{fields}"))
        .tool(
            "tell",
            "scope_keys: [text]\nscript: echo \"$ARG_TEXT\" >> told",
        );
    for event in events {
        let scope = format!("{{text: '{event} {{{{ event.{field} }}}}'}}");
        let name = format!("on-{}", event.replace('.', "-"));
        scratch.trigger(
            &name,
            &format!("event: {event}\ninvokes: tell\nscope: {scope}"),
        );
    }
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["sync"]).success();
    scratch
}

fn send(served: &Served, method: &str, path: &str, body: &str) -> Response {
    served.send(
        &format!("{method} /ping/{path}"),
        &[("Authorization", "")],
        body,
    )
}

#[track_caller]
fn ping(served: &Served, method: &str, rest: &str, body: &str) {
    let response = send(served, method, &format!("{KEY}/dump{rest}"), body);
    assert_eq!(response.status, 200, "{response:?}");
}

/// The check-in's runs, oldest first.
fn runs(scratch: &Scratch) -> Vec<Value> {
    let mut runs = scratch
        .json(&["history", "dump"])
        .as_array()
        .unwrap()
        .clone();
    runs.reverse();
    runs
}

fn health(scratch: &Scratch) -> Value {
    scratch.json(&["triggers", "show", "dump"])["health"].clone()
}

#[test]
fn pings_make_runs_with_logs_and_alerts_and_outlast_the_server() {
    let scratch = with_check_in("", &["run.failed", "run.recovered"], "error");
    let served = Served::start(&scratch, &[]);
    ping(&served, "HEAD", "", "");
    ping(&served, "GET", "/start", "");
    ping(&served, "POST", "/log", &format!("pinging with {KEY}"));
    drop(served);
    assert_eq!(runs(&scratch)[1]["status"], "running");

    let served = Served::start(&scratch, &[]);
    ping(&served, "POST", "/23", "disk full\n");
    let failed = &runs(&scratch)[1];
    assert_eq!(failed["error"], "exited with code 23: disk full");
    assert_eq!(failed["trigger_name"], "dump");
    assert!(failed["duration_seconds"].is_f64());
    scratch
        .run(&["runs", "logs", "dump"])
        .prints("pinging with [secret:PING_KEY]\ndisk full\n");
    scratch
        .run(&["runs", "diff", "dump"])
        .stdout_has("disk full");
    scratch
        .run(&["runs", "retry", id_of(failed)])
        .fails(2, "a ping");

    // A log alone is no sign of how the job is.
    ping(&served, "POST", "/log", "still here");
    assert_eq!(health(&scratch), "failing");
    ping(&served, "GET", "/0/", "");
    assert_eq!(health(&scratch), "ok");
    let statuses = column(&runs(&scratch), "status");
    assert_eq!(statuses, ["completed", "failed", "skipped", "completed"]);
    scratch.wait_for_run("tell", "completed");
    wait_for("both alerts", || {
        (scratch.read("told").lines().count() == 2).then_some(())
    });
    assert!(
        scratch
            .read("told")
            .contains("run.failed exited with code 23")
    );
}

#[test]
fn a_rid_keeps_runs_apart_and_a_run_that_never_reports_its_end_is_ended() {
    let mut scratch = with_check_in("", &[], "");
    let served = Served::start(&scratch, &[]);
    for rest in [
        "/start?rid=a",
        "/start?rid=b",
        "/start?rid=b",
        "/fail?rid=b",
        "?rid=a",
        "?rid=a",
    ] {
        ping(&served, "GET", rest, "");
    }
    for rest in ["/start", "/start", "/start?rid=c"] {
        ping(&served, "POST", rest, "");
    }
    drop(served);
    let open = runs(&scratch);
    assert_eq!(
        column(&open, "status"),
        ["completed", "failed", "interrupted", "running", "running"]
    );
    scratch.run(&["runs", "cancel", id_of(&open[3])]).success();
    scratch
        .set("TOOLS_NOW", "2026-04-02T00:00:00Z")
        .run(&["tick"]);
    assert_eq!(
        column(&runs(&scratch)[3..], "status"),
        ["cancelled", "interrupted"]
    );
}

#[test]
fn a_bad_ping_is_refused_and_a_long_one_keeps_its_end() {
    let scratch = with_check_in("", &[], "");
    scratch.trigger("local", "check_in: true");
    let served = Served::start(&scratch, &[]);
    let with_token = format!("{}/dump", served.token);
    for path in [
        "wrong/dump",
        &with_token,
        "true/local",
        "a-long-ping-key/other",
        KEY,
    ] {
        send(&served, "GET", path, "").refuses(404, "no such check-in");
    }
    send(&served, "GET", &format!("{KEY}/dump/256"), "").refuses(400, "0 to 255");
    assert_eq!(runs(&scratch).len(), 0);

    ping(
        &served,
        "POST",
        "/fail",
        &format!("{}the cause\n", "noise\n".repeat(900_000)),
    );
    assert_eq!(
        runs(&scratch)[0]["error"],
        "it reported a failure: the cause"
    );
    scratch
        .run(&["runs", "logs", "dump", "--grep", "left out"])
        .stdout_has("bytes were left out");

    scratch.write(".env", "");
    send(&served, "GET", &format!("{KEY}/dump"), "").refuses(503, "no secret");
    assert_eq!(health(&scratch), "broken");
}

#[test]
fn a_slot_that_passes_in_silence_is_overdue_and_starts_nothing() {
    let mut scratch = with_check_in("cron: 0 3 * * *", &["trigger.overdue"], "tool_name");
    scratch.tool("dump", "script: touch wrong");
    scratch.tick_at("26T03:59").prints("");
    assert_eq!(health(&scratch), "ok");
    assert_eq!(
        scratch.json(&["next", "dump"])[0]["scheduled_for"],
        "2026-03-27T03:00:00+00:00"
    );
    for time in ["26T04:01", "26T04:02"] {
        scratch.tick_at(time).success();
    }
    assert_eq!(health(&scratch), "overdue");
    assert_eq!(scratch.read("told"), "trigger.overdue dump\n");
    scratch
        .run(&["triggers", "fire", "dump"])
        .fails(2, "is a check-in");
    scratch
        .run(&["exec", "--name", "dump", "--", "true"])
        .success();
    assert_eq!(health(&scratch), "ok");

    // A new schedule has no slots in the past.
    scratch.trigger("dump", "check_in: PING_KEY\ncron: 0 6 * * *");
    scratch.tick_at("26T09:00").success();
    assert_eq!(health(&scratch), "ok");
    assert!(!scratch.exists("wrong"));
}

#[test]
fn a_run_is_slow_at_three_times_its_usual_time_and_ten_minutes_over_it() {
    for (usual, not_yet, slow) in [(60, "25T12:10", "25T12:12"), (1200, "25T12:59", "25T13:01")] {
        let mut scratch = with_check_in("", &["run.slow"], "usual_seconds");
        scratch
            .tool("job", HOLD)
            .trigger("nightly", "cron: 0 3 * * *\ninvokes: job")
            .write("go", "");
        for _ in 0..3 {
            scratch.run(&["triggers", "fire", "nightly"]).success();
        }
        let database = scratch.database("graph.db");
        database
            .execute("UPDATE runs SET duration_seconds = ?", [usual])
            .unwrap();
        std::fs::remove_file(scratch.path("go")).unwrap();
        let hung = scratch.start(&["triggers", "fire", "nightly"]);
        let run = scratch.wait_for_run("job", "running");

        scratch.tick_at(not_yet).success();
        assert_eq!(scratch.json(&["status"])["concerns"], json!([]));
        scratch.tick_at(slow).success();
        scratch.tick_at(slow).success();
        let concern = &scratch.json(&["status"])["concerns"][0];
        assert_eq!(
            json!([concern["kind"], concern["run_id"]]),
            json!(["slow", run["run_id"]])
        );
        let told = scratch.read("told");
        assert!(
            told.starts_with(&format!("run.slow {usual}")) && told.lines().count() == 1,
            "{told}"
        );
        scratch.write("go", "");
        hung.wait().success();
        scratch.run(&["status", "--check"]).success();
    }
}

#[test]
fn a_token_can_be_narrowed_to_a_check_in() {
    let scratch = with_check_in("", &[], "");
    let created = scratch.json(&[
        "token", "create", "phone", "--scope", "read", "--only", "dump",
    ]);
    let bearer = format!("Bearer {}", created["token"].as_str().unwrap());
    for name in ["dump", "other"] {
        scratch
            .run(&["exec", "--name", name, "--", "true"])
            .success();
    }
    let served = Served::start(&scratch, &[]);
    for route in ["stats?tool=NAME", "tools/NAME/times", "tools/NAME/calendar"] {
        let get = |name| {
            let line = format!("GET /api/{}", route.replace("NAME", name));
            served.send(&line, &[("Authorization", &bearer)], "")
        };
        assert_eq!(get("dump").is(200).as_array().unwrap().len(), 1, "{route}");
        get("other").refuses(404, "no tool named other");
    }
}
