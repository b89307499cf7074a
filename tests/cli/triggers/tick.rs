//! `tools tick`: which slots fire, and when.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{HOLD, LOG_DATE, time};
use crate::support::{Scratch, column};

/// `nightly` is first seen at noon on the 20th.
fn nightly(more: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.tool("day", LOG_DATE);
    scratch.trigger(
        "nightly",
        &format!("schedule_time: 4:00\ninvokes: day\nscope: {{date: yesterday}}\n{more}"),
    );
    scratch.at("20T12:00").run(&["list"]).success();
    scratch
}

fn each_minute(tool: &str, more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("job", tool)
        .trigger("often", &format!("cron: '* * * * *'\ninvokes: job\n{more}"));
    scratch
}

#[test]
fn a_slot_fires_once_silently_whatever_the_clock_does() {
    let mut scratch = nightly("");
    scratch
        .set("TOOLS_NOW", "2026-03-21T03:59:50Z")
        .run(&["tick"])
        .prints("");
    assert!(scratch.runs().is_empty());
    for now in [
        "21T04:00", "21T04:00", "21T04:03", "21T03:00", "21T04:00", "20T04:00",
    ] {
        scratch.tick_at(now).prints("");
    }
    assert_eq!(scratch.log_lines(), ["2026-03-20"]);
    assert_eq!(
        scratch.json(&["next"])[0]["scheduled_for"],
        "2026-03-22T04:00:00+00:00"
    );
    let run = &scratch.runs()[0];
    assert_eq!(
        (&run["trigger_name"], &run["scheduled_for"]),
        (&json!("nightly"), &json!(time("21T04:00")))
    );
}

#[test]
fn competing_ticks_fire_each_slot_once() {
    let mut scratch = nightly("catch_up: all");
    scratch.at("24T04:00");
    let ticks: Vec<_> = (0..8).map(|_| scratch.start(&["tick"])).collect();
    ticks
        .into_iter()
        .for_each(|tick| drop(tick.wait().prints("")));
    assert_eq!(
        scratch.log_lines(),
        ["2026-03-20", "2026-03-21", "2026-03-22", "2026-03-23"]
    );
}

#[test]
fn missed_nights_follow_catch_up() {
    for (policy, dates, ledger) in [
        (
            "catch_up: all",
            &["2026-03-20", "2026-03-21", "2026-03-22"][..],
            &["ran 1", "ran 1", "ran 1"][..],
        ),
        (
            "catch_up: all\noverlap: allow",
            &["2026-03-20", "2026-03-21", "2026-03-22"],
            &["ran 1", "ran 1", "ran 1"],
        ),
        (
            "",
            &["2026-03-20", "2026-03-21", "2026-03-22"],
            &["ran 1", "ran 1", "ran 1"],
        ),
        (
            "catch_up: 2d",
            &["2026-03-21", "2026-03-22"],
            &["missed 1", "ran 1", "ran 1"],
        ),
        ("catch_up: latest", &["2026-03-22"], &["missed 2", "ran 1"]),
        ("catch_up: none", &[], &["missed 3"]),
    ] {
        let mut scratch = nightly(policy);
        // By now "yesterday" is the 23rd, but each run counts from its slot.
        scratch.tick_at("24T01:00").prints("");
        assert_eq!(scratch.log_lines(), dates, "{policy}");
        assert_eq!(scratch.ledger("nightly"), ledger, "{policy}");
    }
}

#[test]
fn a_slot_is_missed_only_after_five_minutes() {
    let mut scratch = nightly("catch_up: none");
    scratch
        .set("TOOLS_NOW", "2026-03-21T04:04:50Z")
        .run(&["tick"])
        .prints("");
    scratch.tick_at("22T04:06").prints("");
    assert_eq!(scratch.ledger("nightly"), ["ran 1", "missed 1"]);
    scratch
        .run(&["triggers", "show", "nightly"])
        .stdout_has("no scheduler was running (catch_up: none)");
}

#[test]
fn eight_hours_of_sleep_are_one_catch_up_and_one_row() {
    let mut scratch = each_minute("command: ['true']", "");
    scratch.tick_at("25T00:00").prints("");
    scratch.tick_at("25T08:00").prints("");
    assert_eq!(scratch.ledger("often"), ["ran 1", "missed 479", "ran 1"]);
    assert_eq!(scratch.runs().len(), 2);
}

#[test]
fn dates_count_in_the_triggers_zone() {
    let mut scratch = nightly("timezone: Pacific/Auckland");
    scratch.tick_at("20T15:00").prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-20"]);
}

#[test]
fn a_new_workspace_zone_moves_the_slots_without_inventing_one() {
    let mut scratch = nightly("");
    scratch.tick_at("21T04:00").prints("");
    scratch.settings("timezone: America/New_York");
    scratch.tick_at("21T12:00").prints("");
    scratch.tick_at("22T04:00").prints("");
    scratch.tick_at("22T08:00").prints("");
    assert_eq!(
        column(&scratch.runs(), "scheduled_for"),
        [time("22T08:00"), time("21T04:00")]
    );
}

#[test]
fn a_clock_that_was_years_ahead_does_not_silence_the_schedule() {
    let mut scratch = nightly("");
    scratch
        .set("TOOLS_NOW", "2031-01-01T04:00:00Z")
        .run(&["tick"])
        .prints("");
    scratch.tick_at("21T04:00").prints("");
    scratch.tick_at("21T04:00").prints("");
    assert_eq!(scratch.log_lines(), ["2030-12-31", "2026-03-20"]);
}

#[test]
fn a_clock_that_started_in_1970_catches_up_once() {
    let mut scratch = each_minute("command: ['true']", "");
    scratch.trigger("often", "cron: '0 */4 * * *'\ninvokes: job");
    scratch
        .set("TOOLS_NOW", "1970-01-01T00:01:00Z")
        .run(&["tick"])
        .prints("");
    scratch.tick_at("25T13:00").prints("");
    assert_eq!(column(&scratch.runs(), "scheduled_for"), [time("25T12:00")]);
}

#[test]
fn slots_start_when_a_trigger_is_enabled_or_rescheduled_and_other_edits_lose_none() {
    let mut scratch = nightly("catch_up: all");
    scratch.run(&["disable", "nightly"]).success();
    scratch.at("23T12:00").run(&["enable", "nightly"]).success();
    scratch.write(
        "triggers.d/nightly.yaml",
        scratch.read("triggers.d/nightly.yaml") + "description: Edited\n",
    );
    scratch.tick_at("24T12:00").prints("");
    scratch.write(
        "triggers.d/nightly.yaml",
        scratch
            .read("triggers.d/nightly.yaml")
            .replace("4:00", "5:00"),
    );
    scratch.tick_at("24T13:00").prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-23"]);
}

#[test]
fn overlap_skips_queues_or_allows() {
    for (overlap, ledger, log) in [
        ("skip", &["ran 1", "skipped 2"][..], "start end"),
        (
            "queue",
            &["ran 1", "ran 1", "ran 1"],
            "start end start end start end",
        ),
    ] {
        let mut scratch = each_minute(HOLD, &format!("overlap: {overlap}"));
        let first = scratch.at("25T12:00").start(&["tick"]);
        scratch.wait_for_log(1);
        scratch.tick_at("25T12:01").prints("");
        scratch.tick_at("25T12:02").prints("");
        scratch.write("go", "");
        first.wait().prints("");
        assert_eq!(scratch.ledger("often"), ledger);
        assert_eq!(scratch.log_lines().join(" "), log);
    }
    let mut scratch = each_minute(HOLD, "overlap: allow");
    let first = scratch.at("25T12:00").start(&["tick"]);
    scratch.wait_for_log(1);
    let second = scratch.at("25T12:01").start(&["tick"]);
    scratch.wait_for_log(2);
    scratch.write("go", "");
    first.wait().prints("");
    second.wait().prints("");
}

#[test]
fn a_night_is_not_lost_to_the_catch_up_before_it() {
    let mut scratch = nightly("");
    scratch.tool("day", &format!("scope_keys: [date]\n{HOLD}"));
    let catching_up = scratch.at("22T03:59").start(&["tick"]);
    scratch.wait_for_log(1);
    scratch.tick_at("22T04:00").prints("");
    scratch.write("go", "");
    catching_up.wait().prints("");
    assert_eq!(scratch.ledger("nightly"), ["ran 1", "ran 1"]);
}

#[test]
fn two_schedules_on_one_tool_both_fire_up_to_max_parallel() {
    let scratch = each_minute(HOLD, "");
    scratch.settings("max_parallel: 2");
    scratch
        .trigger("second", "cron: '@hourly'\ninvokes: job")
        .trigger("third", "schedule_time: noon\ninvokes: job");
    let tick = scratch.start(&["tick"]);
    scratch.wait_for_log(2);
    assert_eq!(scratch.ledger("third"), ["waiting 1"]);
    scratch.write("go", "");
    tick.wait().prints("");
    assert_eq!(column(&scratch.runs(), "status"), ["completed"; 3]);
}

#[test]
fn slots_that_a_killed_tick_had_claimed_are_run_by_the_next_or_accounted_for() {
    let mut scratch = each_minute(HOLD, "");
    scratch
        .settings("max_parallel: 1")
        .tool("other", "script: echo other >> log");
    scratch.trigger("second", "schedule_time: noon\ninvokes: other");
    scratch.trigger(
        "strict",
        "schedule_time: noon\ninvokes: other\ncatch_up: none",
    );
    let tick = scratch.start(&["tick"]);
    scratch.wait_for_log(1);
    tick.signal(Signal::SIGKILL);
    tick.wait();
    scratch.trigger("often", "cron: '* * * * *'\ninvokes: job\nenabled: false");
    scratch
        .tick_at("25T12:30")
        .success()
        .stderr_has("often: job was interrupted");
    assert_eq!(scratch.log_lines(), ["start", "other"]);
    assert_eq!(
        column(&scratch.runs(), "status"),
        ["completed", "interrupted"]
    );
    assert_eq!(
        [scratch.ledger("often"), scratch.ledger("strict")],
        [["ran 1"], ["missed 1"]]
    );
}

#[test]
fn a_failure_is_said_and_exits_1() {
    let scratch = each_minute("script: echo noise; exit 3", "");
    scratch.trigger("dangling", "cron: '* * * * *'\ninvokes: gone");
    scratch
        .run(&["tick"])
        .fails(1, "often: job failed")
        .stderr_has("no tool named gone");
    assert_eq!(column(&scratch.runs(), "status"), ["failed"; 2]);
}

#[test]
fn a_disabled_tool_does_not_run_and_its_slot_says_why() {
    let scratch = each_minute("enabled: false\nscript: echo ran >> log", "");
    scratch.run(&["tick"]).prints("");
    scratch
        .run(&["triggers", "show", "often"])
        .stdout_has("the tool job is disabled");
    assert!(!scratch.exists("log"));
}

#[test]
fn a_trigger_confirms_only_the_tools_that_it_names() {
    let scratch = each_minute("approval: confirm\ncommand: ['true']", "");
    scratch.trigger("trusted", "cron: '* * * * *'\ninvokes: job\napprove: [job]");
    scratch
        .run(&["tick"])
        .fails(1, "often: job is awaiting approval");
    assert_eq!(
        column(
            scratch.json(&["triggers", "list"]).as_array().unwrap(),
            "last_status"
        ),
        ["awaiting_approval", "completed"]
    );
}

#[test]
fn a_broken_file_is_reported_once_and_its_last_good_definition_runs() {
    let mut scratch = nightly("");
    scratch
        .trigger("nightly", "cron: */5 * * * *")
        .tool("day", "scrpit: x");
    scratch
        .tick_at("21T04:00")
        .success()
        .stderr_has("triggers.d/nightly.yaml:1")
        .stderr_has("tools.d/day.yaml:1");
    scratch.tick_at("22T04:00").prints("");
    assert_eq!(scratch.log_lines(), ["2026-03-20", "2026-03-21"]);
}

#[test]
fn a_dry_run_says_what_and_claims_nothing() {
    let mut scratch = nightly("catch_up: latest");
    let plan = scratch.at("23T09:00").json(&["tick", "--dry-run"]);
    assert_eq!(
        column(plan.as_array().unwrap(), "state"),
        ["missed", "waiting"]
    );
    assert_eq!(plan[1]["scope"], json!({"date": "2026-03-22"}));
    assert!(scratch.ledger("nightly").is_empty());
    assert_eq!(
        scratch.at("21T04:00").json(&["tick"])[0]["scope"],
        json!({"date": "2026-03-20"})
    );

    let fresh = each_minute("command: ['true']", "");
    fresh
        .run(&["tick", "--dry-run"])
        .success()
        .stdout_has("often");
    assert!(!fresh.exists(".tools"));
}

#[test]
fn an_idle_tick_applies_retention() {
    let mut scratch = nightly("");
    scratch.tick_at("21T04:00").prints("");
    scratch.settings("retention: 1h");
    scratch.tick_at("21T09:00").prints("");
    assert!(scratch.runs().is_empty());
}

#[test]
fn one_tick_with_a_wrong_clock_neither_invents_nor_loses_a_slot() {
    for wrong in [
        "1970-01-01T04:00:10Z",
        "2026-03-01T04:00:10Z",
        "2031-01-01T00:00:00Z",
    ] {
        let mut scratch = nightly("catch_up: all");
        scratch.tick_at("21T04:00").prints("");
        scratch.set("TOOLS_NOW", wrong).run(&["tick"]).prints("");
        scratch.tick_at("23T04:00").prints("");
        let (real, invented): (Vec<_>, Vec<_>) = scratch
            .log_lines()
            .into_iter()
            .partition(|day| day.starts_with("2026"));
        assert_eq!(real, ["2026-03-20", "2026-03-21", "2026-03-22"], "{wrong}");
        // A clock that is ahead cannot be told from a long outage, but only its newest slot runs.
        assert_eq!(
            invented.len(),
            usize::from(wrong.starts_with("2031")),
            "{wrong}"
        );
    }
}

#[test]
fn a_slot_that_new_zone_rules_have_moved_fires_once_at_its_new_time() {
    for stale in ["22T03:00", "22T05:00"] {
        let mut scratch = nightly("catch_up: all");
        scratch.tick_at("21T04:00").prints("");
        // This is the state that the old rules left: that day's slot has run, and the next is an hour off.
        let sql = "UPDATE known_triggers SET next_slot = ?1, due_at = ?1, planned_at = strftime('%Y-%m-%dT%H:%M:%fZ', ?1, '-1 day')";
        scratch
            .database("graph.db")
            .execute(sql, [time(stale).replace('Z', ".000Z")])
            .unwrap();
        for now in ["21T18:00", "22T03:00", "22T04:00", "22T05:00"] {
            scratch.tick_at(now).prints("");
            assert_eq!(
                scratch.log_lines().len(),
                1 + usize::from(now >= "22T04:00"),
                "{stale} at {now}"
            );
        }
    }
}
