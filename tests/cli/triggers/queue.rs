//! The queue under a scheduler or a server: nothing that was accepted is lost, and nothing waits behind a hung run.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{HOLD, LOG_DATE};
use crate::support::served::Served;
use crate::support::{Running, Scratch, column, id_of, wait_for};

/// `hold` runs until the file `go` exists, and `mark` makes the file `done`.
fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("hold", HOLD)
        .tool("mark", "command: [touch, done]");
    scratch
}

#[track_caller]
fn wait_for_file(scratch: &Scratch, name: &str) {
    wait_for(name, || scratch.exists(name).then_some(()));
}

fn release(scratch: &Scratch, scheduler: Running) {
    scratch.write("go", "");
    scheduler.signal(Signal::SIGTERM);
    scheduler.wait().success();
}

#[test]
fn a_hung_watch_holds_up_only_its_own_files_and_a_stop_loses_none() {
    let scratch = workspace();
    scratch
        .trigger("a", "watch: a/*\ninvokes: hold")
        .trigger("b", "watch: b/*\ninvokes: mark")
        .run(&["sync"])
        .success();
    scratch.write("a/1", "").write("a/2", "");
    let daemon = scratch.start(&["daemon", "--grace", "0s"]);
    scratch.wait_for_log(1);
    wait_for_file(scratch.write("b/1", ""), "done");
    daemon.signal(Signal::SIGTERM);
    daemon.wait().success();
    scratch.write("go", "").run(&["tick"]).prints("");
    assert_eq!(
        column(
            scratch.json(&["history", "hold"]).as_array().unwrap(),
            "status"
        ),
        ["completed", "cancelled"]
    );
}

#[test]
fn hung_handlers_take_neither_every_place_nor_those_of_the_schedules() {
    let scratch = workspace();
    scratch.tool("hold", "script: echo >> log; exec sleep 300");
    for name in ["slow", "slower"] {
        scratch.trigger(name, "event: slow\ninvokes: hold");
    }
    scratch
        .trigger("quick", "event: quick\ninvokes: mark")
        .tool("day", "command: [touch, fired]");
    let served = Served::start(&scratch, &["--daemon"]);
    (0..40).for_each(|_| _ = served.post("/api/events/slow", json!({})).is(202));
    scratch.wait_for_log(48);
    served.post("/api/events/quick", json!({})).is(202);
    wait_for_file(&scratch, "done");
    wait_for_file(
        scratch.trigger("often", "cron: '* * * * *'\ninvokes: day"),
        "fired",
    );
    assert_eq!(scratch.log_lines().len(), 48);
    wait_for("the server to end", || {
        served.server.signal(Signal::SIGTERM);
        scratch
            .json(&["history", "--status", "running"])
            .as_array()
            .unwrap()
            .is_empty()
            .then_some(())
    });
}

#[test]
fn a_tick_that_waits_for_a_run_goes_on_firing_slots() {
    let mut scratch = workspace();
    scratch
        .trigger("long", "schedule_time: '12:00'\ninvokes: hold")
        .trigger("next", "schedule_time: '12:01'\ninvokes: mark");
    scratch.at("25T11:59").run(&["sync"]).success();
    let tick = scratch
        .set("TOOLS_NOW", "2026-03-25T12:00:58Z")
        .start(&["tick"]);
    wait_for_file(&scratch, "done");
    scratch.write("go", "");
    tick.wait().prints("");
}

#[test]
fn a_stopped_server_finishes_its_handler_and_the_next_takes_those_that_waited() {
    let scratch = workspace();
    // Events about files go one at a time.
    scratch.trigger("in-turn", "event: file.sent\ninvokes: hold");
    let served = Served::start(&scratch, &[]);
    let accepted = [(); 3]
        .map(|()| served.post("/api/events/file.sent", json!({})).is(202)[0]["run_id"].clone());
    scratch.wait_for_log(1);
    served.server.signal(Signal::SIGTERM);
    wait_for("the port to close", || {
        std::net::TcpStream::connect(&served.address).err()
    });
    scratch.write("go", "");
    served.server.wait().success();
    assert_eq!(column(&scratch.runs(), "status"), ["completed"]);

    let served = Served::start(&scratch, &[]);
    scratch.wait_for_log(6);
    release(&scratch, served.server);
    assert_eq!(column(scratch.runs().iter().rev(), "run_id"), accepted);
}

#[test]
fn a_run_that_a_stopping_scheduler_cuts_off_fires_run_failed() {
    let scratch = workspace();
    scratch
        .trigger("noon", "schedule_time: noon\ninvokes: hold")
        .trigger("alert", "event: run.failed\ninvokes: mark");
    let tick = scratch.start(&["tick"]);
    scratch.wait_for_log(1);
    tick.signal(Signal::SIGTERM);
    tick.wait().exits(1).stderr_has("was stopped");
    scratch.run(&["tick"]).prints("");
    assert!(scratch.exists("done"));
}

#[test]
fn a_webhook_is_taken_while_the_settings_are_broken_and_with_few_open_files() {
    let scratch = workspace();
    scratch
        .tool("hold", "script: sleep 0.2; echo >> log")
        .trigger("hook", "event: hook\ninvokes: hold");
    let served = Served::start_by(
        scratch
            .program("bash")
            .args(["-c", "ulimit -n 128; exec tools --json serve --port 0"]),
    );
    scratch.settings("timezone: [");
    (0..40).for_each(|_| _ = served.post("/api/events/hook", json!({})).is(202));
    scratch.wait_for_log(40);
    release(&scratch, served.server);
}

#[test]
fn a_run_that_nobody_waits_for_goes_through_the_queue() {
    let scratch = workspace();
    scratch.tool("gated", "approval: confirm\ncommand: [touch, done]");
    let served = Served::start(&scratch, &[]);
    let run = served
        .post("/api/tools/gated/run?wait=false", json!({}))
        .is(202);
    scratch.wait_for_run("gated", "awaiting_approval");
    assert_eq!(
        served
            .post(
                &format!("/api/runs/{}/approve?wait=false", id_of(&run)),
                json!({})
            )
            .is(202)["status"],
        "queued"
    );
    assert_eq!(
        id_of(&scratch.wait_for_run("gated", "completed")),
        id_of(&run)
    );
}

#[test]
fn triggers_that_all_hear_each_other_make_few_runs_also_through_a_script() {
    for (event, tool) in [
        ("run.completed", "query: SELECT 1"),
        ("again", "script: tools emit again || true"),
    ] {
        let scratch = Scratch::new();
        scratch.tool("job", tool);
        (0..6).for_each(|n| {
            _ = scratch.trigger(&format!("t{n}"), &format!("event: {event}\ninvokes: job"))
        });
        scratch.run(&["run", "job"]).success();
        assert_eq!(scratch.runs().len(), 107, "{event}");
    }
}

#[test]
fn a_handler_that_causes_many_events_is_no_loop() {
    let scratch = Scratch::new();
    let notes = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 110) \
                 INSERT INTO notes (content) SELECT i FROM n";
    scratch
        .tool("split", &format!("query: {notes}"))
        .tool("read", "query: SELECT 1")
        .tool("start", "query: SELECT 1");
    scratch.trigger(
        "first",
        "event: run.completed\nevent_filter: {tool_name: start}\ninvokes: split",
    );
    scratch.trigger("each", "event: note.created\ninvokes: read");
    scratch.trigger(
        "last",
        "event: run.completed\nevent_filter: {trigger_name: each}\ninvokes: read",
    );
    assert_eq!(scratch.run(&["run", "start"]).success().stderr, "");
    assert_eq!(scratch.runs().len(), 222);
}

#[test]
fn two_backfills_share_the_days() {
    let scratch = Scratch::new();
    scratch.tool(
        "day",
        &format!("{LOG_DATE}; until [ -e go ]; do sleep 0.02; done"),
    );
    let range = |to| ["backfill", "day", "--from", "2026-03-01", "--to", to];
    let first = scratch.start(&range("2026-03-04"));
    scratch.wait_for_log(1);
    let second = scratch.start(&range("2026-03-05"));
    scratch.wait_for_log(2);
    scratch.write("go", "");
    first.wait().success().stdout_has("4 completed");
    second
        .wait()
        .success()
        .stdout_has("1 completed; 4 days left out");
    assert_eq!(scratch.log_lines().len(), 5);
}

#[test]
fn a_killed_backfills_days_are_left_to_the_scheduler_and_an_interrupted_ones_are_not() {
    for (signal, days) in [(Signal::SIGKILL, 3), (Signal::SIGINT, 1)] {
        let scratch = Scratch::new();
        scratch.tool(
            "day",
            &format!("{LOG_DATE}; until [ -e go ]; do sleep 0.02; done"),
        );
        let backfill = scratch.start(&["backfill", "day", "--from", "-3d"]);
        scratch.wait_for_log(1);
        backfill.signal(signal);
        backfill.wait();
        scratch.write("go", "").run(&["tick"]).success();
        assert_eq!(
            scratch.log_lines(),
            ["2026-03-22", "2026-03-23", "2026-03-24"][..days]
        );
    }
}

#[test]
fn a_file_that_is_removed_and_written_anew_loses_nothing() {
    let mut scratch = Scratch::new();
    scratch.tool("day", LOG_DATE).trigger(
        "nightly",
        "schedule_time: 4:00\ninvokes: day\nscope: {date: today}",
    );
    scratch.tick_at("20T12:00").prints("");
    // The tick opens the graph just before it looks at the files, and leaves its sign of life.
    let script = "rm .tools/last-tick; mv triggers.d/nightly.yaml away; tools tick &
                  until [ -e .tools/last-tick ]; do :; done; sleep 0.02; mv away triggers.d/nightly.yaml; wait $!";
    scratch.at("21T12:00").shell(script).prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-21"]);
}

#[test]
fn a_signal_ends_a_wait_for_the_write_lock() {
    let scratch = workspace();
    scratch.run(&["run", "mark"]).success();
    let graph = scratch.database("graph.db");
    graph.execute_batch("BEGIN IMMEDIATE").unwrap();
    // A process that ignored TERM would wait a minute for the lock, and then fail with 1.
    let output = scratch.shell("tools run hold & sleep 1; kill $!; wait $!");
    assert!(matches!(output.code, Some(130 | 143)), "{output:#?}");
    drop(graph);
    assert_eq!((scratch.runs().len(), scratch.exists("log")), (1, false));
}

#[test]
fn a_timeout_is_kept_while_the_graph_is_locked_and_the_end_is_recorded_afterwards() {
    let scratch = Scratch::new();
    scratch.tool(
        "slow",
        "timeout: 2s\nscript: echo $$ > pid; while :; do echo more; sleep 0.05; done",
    );
    let run = scratch.start(&["run", "slow"]);
    let pid = scratch.pid_in("pid");
    let graph = scratch.database("graph.db");
    graph.execute_batch("BEGIN IMMEDIATE").unwrap();
    wait_for("the command to be ended", || {
        (!crate::support::system::is_alive(pid)).then_some(())
    });
    drop(graph);
    run.wait().exits(124);
    assert_eq!(column(&scratch.runs(), "status"), ["timed_out"]);
}

#[test]
fn jobs_of_several_triggers_that_died_between_claim_and_start_all_run() {
    let scratch = Scratch::new();
    scratch.tool("mark", "script: echo >> marks");
    scratch
        .trigger("a", "event: go\ninvokes: mark")
        .trigger("b", "event: go\ninvokes: mark");
    scratch.run(&["tick"]).prints("");
    let causes = json!({"event_depth": 1, "links": []});
    let event = json!({"name": "go", "created_at": "2026-03-25T12:00:00Z", "payload": "{}", "causes": causes});
    let claimed_by_the_dead = "INSERT INTO jobs (kind, name, keeper, key, run_id, owner, work)
        VALUES ('event', 'a', 1, 'key', '00000000000000aa', 3, ?1), ('event', 'b', 1, 'key', '00000000000000bb', 5, ?1)";
    scratch
        .database("graph.db")
        .execute(claimed_by_the_dead, [event])
        .unwrap();
    scratch.run(&["tick"]).success();
    assert_eq!(scratch.read("marks"), "\n\n");
}
