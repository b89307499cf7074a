//! `tools backfill`.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{HOLD, LOG_DATE};
use crate::support::{Scratch, column, dedent};

const THREE_DAYS: [&str; 6] = [
    "backfill",
    "day",
    "--from",
    "2026-03-01",
    "--to",
    "2026-03-03",
];

fn with(flags: &[&'static str]) -> Vec<&'static str> {
    [&THREE_DAYS[..], flags].concat()
}

#[test]
fn days_run_oldest_first_and_only_those_not_done_run_again() {
    let scratch = Scratch::new();
    scratch.tool(
        "day",
        &format!("{LOG_DATE}; [ $ARG_DATE != 2026-03-02 ] || [ -e fixed ]"),
    );
    let first = scratch
        .run(&THREE_DAYS)
        .exits(1)
        .stdout_has("2026-03-02  failed")
        .stdout_has("2 completed, 1 failed");
    assert!(!first.stdout.contains("2026-03-01"));
    assert_eq!(scratch.json(&with(&["--dry-run"])), json!(["2026-03-02"]));
    scratch
        .write("fixed", "")
        .run(&THREE_DAYS)
        .success()
        .stdout_has("1 completed; 2 days left out");
    assert_eq!(
        scratch.log_lines(),
        ["2026-03-01", "2026-03-02", "2026-03-03", "2026-03-02"]
    );
    assert_eq!(scratch.json(&THREE_DAYS), json!([]));
    assert_eq!(
        column(
            scratch.json(&with(&["--force"])).as_array().unwrap(),
            "status"
        ),
        ["completed"; 3]
    );
}

#[test]
fn a_day_done_for_another_scope_does_not_count() {
    let scratch = Scratch::new();
    scratch.tool("day", "scope_keys: [date, site]\ncommand: ['true']");
    scratch
        .run(&["run", "day", "--date", "2026-03-01", "--site", "a"])
        .success();
    assert_eq!(
        scratch.json(&with(&["--with", "site=a", "--dry-run"])),
        json!(["2026-03-02", "2026-03-03"])
    );
    assert_eq!(
        scratch
            .json(&with(&["--with", "site=b"]))
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn a_fallback_counts_only_until_a_model_is_chosen() {
    let scratch = Scratch::new();
    scratch.tool("plain", LOG_DATE).tool(
        "day",
        "mode: agent\nscope_keys: [date]\nprompt: Go\nfallback: plain",
    );
    scratch.run(&THREE_DAYS).success();
    assert_eq!(scratch.json(&with(&["--dry-run"])), json!([]));
    scratch.settings("model: ollama/any");
    assert_eq!(
        scratch
            .json(&with(&["--dry-run"]))
            .as_array()
            .unwrap()
            .len(),
        3
    );
}

#[test]
fn jobs_run_together_and_ctrl_c_starts_no_more() {
    let scratch = Scratch::new();
    scratch.tool("day", &format!("scope_keys: [date]\n{HOLD}"));
    let backfill = scratch.start(&with(&["--jobs", "2"]));
    scratch.wait_for_log(2);
    backfill.signal(Signal::SIGINT);
    backfill
        .wait()
        .dies_of_interrupt()
        .stdout_has("2 cancelled, 1 not started");
}

#[test]
fn a_mistake_runs_nothing() {
    let scratch = Scratch::new();
    scratch
        .tool("day", "scope_keys: [date, site]\ncommand: ['true']")
        .tool("undated", "command: ['true']");
    scratch.run(&THREE_DAYS).fails(2, "`site` is required");
    scratch.run(&with(&["--jobs", "0"])).fails(2, "--jobs");
    scratch
        .run(&["backfill", "undated", "--from", "-3d"])
        .fails(2, "no date parameter");
    scratch
        .run(&["backfill", "day", "--from", "today", "--to", "-3d"])
        .fails(2, "is after");
    scratch
        .run(&["backfill", "day", "--from", "03/04/2026"])
        .fails(2, "ambiguous");
    scratch
        .run(&["backfill", "day", "--from", "1026-03-01"])
        .fails(2, "limit");
    assert!(scratch.runs().is_empty());
}

#[test]
fn the_calendar_marks_the_days_that_runs_were_about() {
    let mut scratch = Scratch::new();
    scratch.tool(
        "day",
        "scope_keys: [date]\nscript: '[ $ARG_DATE != 2026-03-21 ]'",
    );
    scratch.trigger(
        "nightly",
        "schedule_time: 4am\ninvokes: day\nscope: {date: yesterday}",
    );
    scratch
        .run(&[
            "backfill",
            "day",
            "--from",
            "2026-03-20",
            "--to",
            "2026-03-22",
        ])
        .exits(1);
    scratch
        .run(&["history", "day", "--calendar"])
        .prints(&dedent(
            "
        March 2026
        Mo  Tu  We  Th  Fr  Sa  Su
                                 1
         2   3   4   5   6   7   8
         9  10  11  12  13  14  15
        16  17  18  19  20✓ 21✗ 22✓
        23? 24? 25  26  27  28  29
        30  31

        ✓ 2 completed   ✗ 1 failed   ? 2 missing
        ",
        ));
    // The run about the 24th is not due before four.
    let days =
        scratch
            .at("25T03:00")
            .json(&["history", "day", "--calendar", "--since", "2026-03-22"]);
    assert_eq!(
        column(days.as_array().unwrap(), "status"),
        ["completed", "missing"]
    );
}

#[test]
fn a_trigger_gives_its_slots_scope_and_approve() {
    let scratch = Scratch::new();
    scratch.tool(
        "day",
        "approval: confirm\nscope_keys: [date, site]\nscript: echo $ARG_DATE $ARG_SITE >> log",
    );
    scratch.trigger(
        "weekly",
        "cron: 0 4 * * mon\ninvokes: day\nscope: {date: yesterday, site: a}\napprove: [day]",
    );
    scratch
        .run(&["run", "--yes", "day", "--date", "2026-03-15", "--site", "a"])
        .success();
    let backfill = [
        "backfill",
        "day",
        "--trigger",
        "weekly",
        "--from",
        "2026-03-09",
    ];
    let runs = scratch.json(&backfill);
    assert_eq!(
        column(runs.as_array().unwrap(), "scheduled_for"),
        ["2026-03-09T04:00:00Z", "2026-03-23T04:00:00Z"]
    );
    assert_eq!(
        scratch.log_lines(),
        ["2026-03-15 a", "2026-03-08 a", "2026-03-22 a"]
    );
    scratch
        .run(&backfill)
        .success()
        .stdout_has("3 slots left out");
    scratch.tool("other", LOG_DATE);
    scratch
        .run(&["backfill", "other", "--trigger", "weekly", "--from", "-3d"])
        .fails(2, "weekly invokes day");
}

#[test]
fn each_hourly_slot_is_done_once_whoever_does_it_and_whatever_retention_removes() {
    let mut scratch = Scratch::new();
    scratch
        .settings("retention: 1h")
        .tool("job", "script: echo ran >> log; test ! -e bad");
    scratch.trigger("hourly", "cron: 0 12-15 * * *\ninvokes: job\ncatch_up: all");
    scratch.tick_at("25T12:00").success();
    scratch.write("bad", "");
    scratch.tick_at("25T13:00").exits(1);
    scratch.shell("rm bad").success();
    let backfill = [
        "backfill",
        "job",
        "--trigger",
        "hourly",
        "--from",
        "2026-03-25",
    ];
    scratch
        .at("25T14:30")
        .run(&backfill)
        .success()
        .stdout_has("2 completed; 1 slot left out");
    scratch.tick_at("25T15:00").success();
    assert_eq!(
        (
            scratch.log_lines().len(),
            scratch.ledger("hourly")[2].as_str()
        ),
        (5, "skipped 1")
    );
    scratch.tick_at("25T23:00").success();
    assert!(scratch.runs().is_empty());
    assert_eq!(scratch.json(&backfill), json!([]));
}

#[test]
fn a_day_that_history_has_removed_stays_done_and_its_other_values_are_gone() {
    let scratch = Scratch::new();
    scratch.tool(
        "day",
        "scope_keys: [date, site]\nscript: '[ $ARG_DATE != 2026-03-02 ]'",
    );
    scratch
        .run(&with(&["--with", "site=private-name"]))
        .exits(1);
    scratch.run(&["prune", "--keep", "0"]).success();
    assert_eq!(
        scratch.json(&with(&["--with", "site=private-name", "--dry-run"])),
        json!(["2026-03-02"])
    );
    assert_eq!(
        scratch
            .json(&with(&["--with", "site=b", "--dry-run"]))
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(
        scratch.json(&["history", "day", "--calendar"])[0]["status"],
        "completed"
    );
    let kept: String = scratch
        .database("graph.db")
        .query_row("SELECT scope FROM done_days", [], |row| row.get(0))
        .unwrap();
    assert!(
        kept.contains("2026-03-01") && !kept.contains("private"),
        "{kept}"
    );
}

#[test]
fn a_plain_backfill_is_a_success_of_the_triggers_with_its_scope() {
    let mut scratch = Scratch::new();
    scratch.tool("day", "scope_keys: [date, site]\ncommand: ['true']");
    for site in ["a", "b"] {
        let fields = format!(
            "schedule_time: 4am\ninvokes: day\nscope: {{date: today, site: {site}}}\nexpect_success_every: 26h"
        );
        scratch.trigger(site, &fields).run(&["sync"]).success();
    }
    scratch
        .at("27T12:00")
        .run(&["backfill", "day", "--from", "yesterday", "--with", "site=a"])
        .success();
    assert_eq!(
        column(
            scratch.json(&["status"])["concerns"].as_array().unwrap(),
            "trigger_name"
        ),
        [json!(null), json!("b")]
    );
}
