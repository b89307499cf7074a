//! Good news is given only on evidence that the work was done.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::alerts::{no_alert, one_alert, watched};
use super::status::concerns;
use super::{HOLD, LOG_DATE};
use crate::support::disk::{Disk, with_own_mounts};
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of, wait_for};

pub(super) const NIGHTLY: &str = "schedule_time: '2:30'\ninvokes: job";
pub(super) const DATED: &str = "schedule_time: '2:30'\ninvokes: job\nscope: {date: today}";

impl Scratch {
    pub(super) fn shown(&self, trigger: &str) -> Value {
        self.json(&["triggers", "show", trigger])
    }

    pub(super) fn undone_days(&self) -> Vec<Value> {
        column(
            self.shown("nightly")["undone_days"].as_array().unwrap(),
            "date",
        )
    }

    /// Parks a run that has the lock `store`, and gives its id.
    pub(super) fn hold_the_lock(&self) -> String {
        self.tool("ask", "approval: confirm\ncommand: ['true']");
        self.tool("hold", "lock: store\nsteps: [ask]");
        id_of(&self.run(&["run", "--json", "hold"]).exits(4).json()).to_owned()
    }
}

#[test]
fn a_skip_for_a_lock_is_a_missed_slot() {
    let mut scratch = watched("");
    scratch.tool(
        "job",
        "lock: {name: store, otherwise: skip}\ncommand: ['true']",
    );
    scratch
        .trigger("nightly", NIGHTLY)
        .trigger("on-x", "event: x\ninvokes: job");
    let holder = scratch.hold_the_lock();
    scratch.run(&["sync"]);
    scratch.tick_at("26T02:30").success();
    assert_eq!(
        one_alert(&scratch, "trigger.missed")["reason"],
        "another run had its lock"
    );
    assert_eq!(scratch.ledger("nightly"), ["missed 1"]);
    assert_eq!(scratch.shown("nightly")["last_success_at"], Value::Null);
    scratch
        .run(&["status", "--format", "prometheus"])
        .stdout_has("tools_last_success_timestamp_seconds{tool=\"job\"} 0\n")
        .stdout_has("tools_trigger_missed{trigger=\"nightly\",tool=\"job\"} 1\n");
    scratch.run(&["emit", "x"]).success();
    assert_eq!(scratch.shown("on-x")["health"], "missed");

    let backfill = ["backfill", "job", "--trigger", "nightly", "--from", "today"];
    scratch.run(&backfill).exits(1);
    scratch.run(&["runs", "cancel", &holder]).success();
    scratch.run(&["triggers", "dismiss", "on-x"]).success();
    assert_eq!(concerns(&scratch), ["missed"]);
    scratch.run(&backfill).prints("1 completed\n");
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_skip_if_ends_no_failure_and_up_to_date_does() {
    let mut scratch = watched("");
    let job = "skip_if: \"today == '2026-03-27'\"\nup_to_date: [test -e fresh]\ncommand: ['false']";
    scratch
        .tool("job", job)
        .trigger("nightly", NIGHTLY)
        .run(&["sync"])
        .success();
    scratch.tick_at("26T02:30").exits(1);
    one_alert(&scratch, "run.failed");
    scratch.tick_at("27T02:30").success();
    no_alert(&scratch);
    assert_eq!(concerns(&scratch), ["failing"]);
    scratch.write("fresh", "");
    scratch.tick_at("28T02:30").success();
    one_alert(&scratch, "run.recovered");
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_dated_trigger_makes_up_two_weeks_and_owes_the_rest() {
    let mut scratch = watched("");
    scratch.tool("job", LOG_DATE).trigger("nightly", DATED);
    scratch.at("01T12:00").run(&["sync"]);
    scratch.tick_at("19T09:00").success();
    assert_eq!(scratch.shown("nightly")["catch_up"], "14d");
    assert_eq!(scratch.log_lines().len(), 14);
    assert_eq!(one_alert(&scratch, "trigger.missed")["count"], 4);
    scratch.tick_at("20T02:30").success();
    scratch
        .run(&["status", "--check"])
        .exits(1)
        .stdout_has("4 days not done (2026-03-02, 2026-03-03, 2026-03-04, …)");

    // The work is made up by its slot, by its day, and by a backfill that finds it done by hand.
    scratch
        .shell("tools backfill job --trigger nightly --from 2026-03-02 --to 2026-03-02")
        .success();
    scratch.shell("tools run job --date 2026-03-04").success();
    scratch
        .shell("tools backfill job --from 2026-03-03 --to 2026-03-04")
        .success();
    assert_eq!(scratch.undone_days(), ["2026-03-05"]);
    let served = Served::start(&scratch, &[]);
    assert_eq!(
        served.get("/api/triggers/nightly"),
        scratch.shown("nightly")
    );
    assert_eq!(
        served
            .post("/api/triggers/nightly/dismiss", json!({}))
            .is(200),
        json!({"trigger_name": "nightly", "days": [{"date": "2026-03-05"}], "changed": true})
    );
    assert!(concerns(&scratch).is_empty());
    scratch
        .run(&["triggers", "dismiss", "nightly"])
        .prints("nightly has missed nothing\n");
    scratch
        .run(&["triggers", "dismiss", "nighty"])
        .stderr_has("did you mean");
}

#[test]
fn a_later_success_does_not_hide_a_day_that_failed() {
    let mut scratch = Scratch::new();
    scratch.tool("job", "scope_keys: [date]\nscript: test -e fixed");
    scratch.trigger("nightly", DATED).run(&["sync"]);
    let failed = scratch.at("26T02:30").run(&["tick", "--json"]).json();
    assert_eq!(concerns(&scratch), ["failing"]);
    scratch.write("fixed", "");
    scratch.tick_at("27T02:30").success();
    assert_eq!(concerns(&scratch), ["missed"]);
    scratch.run(&["runs", "retry", id_of(&failed[0])]).success();
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_day_of_an_earlier_schedule_can_be_backfilled() {
    let mut scratch = Scratch::new();
    let weekly =
        |day| format!("cron: 0 9 * * {day}\ninvokes: job\nscope: {{date: today}}\ncatch_up: 1h");
    scratch
        .tool("job", LOG_DATE)
        .trigger("nightly", &weekly("thu"))
        .run(&["sync"]);
    scratch.tick_at("26T12:00").success();
    scratch.trigger("nightly", &weekly("mon"));
    scratch
        .shell("tools backfill job --trigger nightly --from 2026-03-26")
        .success();
    assert_eq!(scratch.log_lines(), ["2026-03-26"]);
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_window_suits_any_trigger() {
    let mut scratch = Scratch::new();
    scratch.tool("job", "command: ['true']");
    scratch
        .trigger("often", "cron: 30 */4 * * *\ninvokes: job\ncatch_up: 12h")
        .run(&["sync"]);
    scratch.tick_at("26T09:00").success();
    assert_eq!(
        scratch.ledger("often"),
        ["missed 3", "ran 1", "ran 1", "ran 1"]
    );
    scratch.trigger("often", "every: 1h\ninvokes: job\ncatch_up: 3");
    scratch
        .run(&["validate"])
        .exits(1)
        .stdout_has("a time such as 12h");
}

#[test]
fn slots_and_health_record_outlive_the_file_for_thirty_days() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", &format!("{LOG_DATE}; false"))
        .trigger("nightly", DATED)
        .run(&["sync"]);
    scratch.at("26T02:30").run(&["tick"]).exits(1);
    scratch.shell("mv triggers.d/nightly.yaml .").success();
    scratch.tick_at("27T02:30").success();
    assert!(concerns(&scratch).is_empty());
    assert_eq!(scratch.json(&["triggers", "list"]), json!([]));
    scratch
        .at("28T09:00")
        .shell("cp nightly.yaml triggers.d")
        .success();
    assert_eq!(concerns(&scratch), ["no_scheduler", "failing"]);
    scratch.run(&["tick"]).exits(1);
    assert_eq!(
        scratch.log_lines(),
        ["2026-03-26", "2026-03-27", "2026-03-28"]
    );

    scratch
        .shell("rm triggers.d/nightly.yaml; tools sync")
        .success();
    scratch
        .set("TOOLS_NOW", "2026-04-28T09:00:00Z")
        .shell("cp nightly.yaml triggers.d")
        .success();
    scratch.run(&["tick"]).success();
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn edits_drop_no_slot_that_was_due() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", LOG_DATE)
        .trigger("nightly", DATED)
        .run(&["sync"]);
    scratch.tick_at("26T02:30").success();
    for (time, schedule) in [("27T12:00", "4:00"), ("28T12:00", "5:00")] {
        scratch
            .at(time)
            .trigger("nightly", &DATED.replace("2:30", schedule))
            .run(&["sync"]);
    }
    scratch.tick_at("29T06:00").success();
    scratch.tick_at("30T05:00").success();
    let slots = scratch.shown("nightly");
    assert_eq!(
        column(
            slots["slots"].as_array().unwrap().iter().rev(),
            "scheduled_for"
        ),
        ["26T02:30", "27T02:30", "28T04:00", "29T05:00", "30T05:00"].map(super::time)
    );
    assert_eq!(scratch.log_lines().len(), 5);
}

#[test]
fn expect_success_within_spares_the_weekend_and_catches_a_hung_run() {
    let mut scratch = watched("");
    let weekdays = "cron: 0 9 * * mon-fri\ninvokes: job\noverlap: allow\nexpect_success_within: 1h";
    scratch.tool(
        "job",
        &format!("script: test ! -e hang || {{ rm hang; {}; }}", &HOLD[8..]),
    );
    scratch
        .at("27T08:00")
        .trigger("weekdays", weekdays)
        .run(&["sync"]);
    scratch.tick_at("27T09:00").success();
    scratch.tick_at("29T23:00").success();
    assert!(concerns(&scratch).is_empty());

    let hung = scratch.at("30T09:00").write("hang", "").start(&["tick"]);
    scratch.wait_for_log(1);
    scratch.tick_at("30T09:59").success();
    no_alert(&scratch);
    scratch.tick_at("30T10:01").success();
    assert_eq!(
        one_alert(&scratch, "trigger.overdue")["scheduled_for"],
        "2026-03-30T09:00:00Z"
    );
    scratch.tick_at("31T09:00").success();
    no_alert(&scratch);
    scratch
        .run(&["status", "--check"])
        .exits(1)
        .stdout_has("its run is still going");
    scratch.write("go", "");
    hung.wait().success();
    one_alert(&scratch, "run.recovered");
    assert!(concerns(&scratch).is_empty());
    assert_eq!(
        concerns(scratch.set("TOOLS_NOW", "2026-04-01T10:01:00Z")),
        ["no_scheduler", "overdue"]
    );
}

#[test]
fn no_run_is_promised_that_will_not_come() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", "command: ['false']")
        .trigger("nightly", NIGHTLY)
        .run(&["sync"]);
    scratch.tick_at("26T02:30").exits(1);
    let promised = |scratch: &Scratch| {
        let next = scratch.json(&["status"])["next"][0]["starts_at"].clone();
        assert_eq!(scratch.shown("nightly")["next_run_at"], next);
        assert_eq!(scratch.json(&["next"])[0].is_null(), next.is_null());
        let metrics = scratch.run(&["status", "--format", "prometheus"]).stdout;
        assert_eq!(
            metrics.contains("next_run_timestamp_seconds{"),
            !next.is_null()
        );
        next
    };
    assert_eq!(promised(&scratch), "2026-03-27T02:30:00Z");
    scratch.run(&["pause"]).success();
    assert_eq!(promised(&scratch), Value::Null);
    assert_eq!(scratch.shown("nightly")["obstacle"], "paused");

    // The newest slot of the pause is caught up when the pause ends.
    let until = scratch.json(&["pause", "--for", "60h"])["paused"]["until"].clone();
    assert_eq!(promised(&scratch), until);
    assert_eq!(
        scratch.shown("nightly")["next_slot"],
        "2026-03-28T02:30:00+00:00"
    );
    scratch.trigger("nightly", &format!("{NIGHTLY}\ncatch_up: none"));
    assert_eq!(promised(&scratch), "2026-03-29T02:30:00Z");

    scratch.shell("tools resume; tools disable job").success();
    assert_eq!(promised(&scratch), Value::Null);
    assert_eq!(concerns(&scratch), ["disabled_tool", "failing"]);
    scratch
        .run(&["next", "nightly"])
        .stderr_has("its tool is disabled");
}

#[test]
fn a_daemon_that_has_stopped_is_remembered() {
    let scratch = Scratch::new();
    let daemon = scratch
        .tool("job", LOG_DATE)
        .trigger("nightly", DATED)
        .start(&["daemon"]);
    wait_for("the daemon", || concerns(&scratch).is_empty().then_some(()));
    daemon.signal(Signal::SIGTERM);
    daemon.wait().success();
    let status = scratch.json(&["status"]);
    assert_eq!(status["scheduler"]["source"], "daemon");
    assert_eq!(status["concerns"][0]["kind"], "no_scheduler");
    assert!(status["concerns"][0]["since"].is_string());
}

#[test]
fn errors_tails_and_searches_go_by_what_a_terminal_shows() {
    let scratch = watched("");
    scratch.write(".env", "KEY=hunter22").tool(
        "job",
        r#"
        secrets: [KEY]
        script: |
          for i in $(seq 100); do printf '\rfetching %d%%' $i; done >&2
          printf '\n\033[1;31mno\033[0m space for hunt\033[1mer22\n' >&2
          exit 1
        "#,
    );
    scratch.run(&["run", "job"]).exits(1);
    let failed = one_alert(&scratch, "run.failed");
    assert_eq!(
        failed["error"],
        "exited with code 1: fetching 100% / no space for [secret:KEY]"
    );
    assert_eq!(
        failed["log_tail"],
        "fetching 100%\nno space for [secret:KEY]"
    );
    let search = |pattern| {
        scratch
            .run(&["runs", "logs", "job", "--grep", pattern])
            .stdout
    };
    assert!(search("^no space").starts_with("no space for "));
    assert_eq!(search("fetching"), "fetching 100%\n");
    assert_eq!(search("50%|31m"), "");
}

#[test]
fn status_answers_on_a_full_disk() {
    with_own_mounts("triggers::health::status_answers_on_a_full_disk", || {
        let mut scratch = Scratch::new();
        let Some(disk) = Disk::under(&scratch) else {
            return;
        };
        scratch
            .tool("job", HOLD)
            .trigger("nightly", NIGHTLY)
            .run(&["sync"]);
        let tick = scratch.at("26T02:30").start(&["tick"]);
        scratch.wait_for_log(1);
        tick.signal(Signal::SIGKILL);
        tick.wait();
        scratch.trigger("typo", "cron: 61 * * * *\ninvokes: job");
        disk.fill();
        assert_eq!(concerns(&scratch), ["full_disk", "broken", "failing"]);
        // SQLite now has no room for the file that its connections share.
        scratch
            .shell("rm .tools/graph.db-shm; cat /dev/zero >> .tools/filler")
            .exits(1);
        assert_eq!(concerns(&scratch), ["full_disk", "broken", "failing"]);
        disk.free();
        assert_eq!(concerns(&scratch), ["broken", "failing"]);
    });
}
