//! Runs that park or are retried, where they meet schedules, backfill and retention.

use super::{HOLD, LOG_DATE};
use crate::support::{Scratch, column, id_of};

#[test]
fn a_parked_run_overlaps_nothing_until_it_is_approved() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", &format!("approval: confirm\n{HOLD}"))
        .trigger("often", "cron: '* * * * *'\ninvokes: job");
    scratch.tick_at("25T12:00").exits(1);
    scratch.tick_at("25T12:01").exits(1);
    let approval = scratch.start(&["approve", id_of(&scratch.runs()[1])]);
    scratch.wait_for_log(1);
    scratch.tick_at("25T12:02").prints("");
    scratch.write("go", "");
    approval.wait().success();
    scratch.tick_at("25T12:03").exits(1);
    assert_eq!(
        scratch.ledger("often"),
        ["ran 1", "ran 1", "skipped 1", "ran 1"]
    );
}

#[test]
fn a_tick_tells_once_of_a_scheduled_run_that_nobody_approved() {
    let mut scratch = Scratch::new();
    scratch
        .settings("approval_expiry: 1h")
        .tool("job", "approval: confirm\ncommand: ['true']");
    scratch.trigger("noon", "schedule_time: noon\ninvokes: job");
    scratch.tick_at("25T12:00").exits(1);
    scratch
        .tick_at("25T14:00")
        .success()
        .stderr_has("noon: job was denied")
        .stderr_has("expired");
    scratch.tick_at("25T14:01").prints("");
}

#[test]
fn a_backfill_never_leaves_a_day_to_be_done_twice() {
    let scratch = Scratch::new();
    scratch.tool("day", &format!("approval: confirm\n{LOG_DATE}"));
    let backfill = |flags: &[&str]| {
        scratch.run(&[&["backfill", "day", "--json", "--from", "-2d"], flags].concat())
    };
    let [first, second] =
        [(); 2].map(|()| column(backfill(&[]).exits(1).json().as_array().unwrap(), "run_id"));
    assert_eq!((&first, first.len()), (&second, 2));
    backfill(&["--yes"]).success();
    assert_eq!(scratch.log_lines(), ["2026-03-23", "2026-03-24"]);
    assert_eq!(
        column(&scratch.runs(), "status"),
        ["completed", "completed", "cancelled", "cancelled"]
    );
}

#[test]
fn parked_runs_neither_expire_with_retention_nor_hold_it_up() {
    let mut scratch = Scratch::new();
    scratch
        .settings("retention: 1d")
        .tool("day", &format!("approval: confirm\n{LOG_DATE}"));
    scratch
        .run(&["backfill", "day", "--from", "-101d"])
        .exits(1);
    scratch
        .run(&["run", "--yes", "day", "--date", "today"])
        .success();
    scratch.tick_at("27T12:00").prints("");
    let left = scratch.json(&["history", "--limit", "200"]);
    assert_eq!(
        column(left.as_array().unwrap(), "status"),
        ["awaiting_approval"; 101]
    );
}

#[test]
fn a_shell_that_lacks_a_secret_does_not_spend_the_approval() {
    let mut scratch = Scratch::new();
    scratch.tool(
        "job",
        "approval: confirm\nsecrets: [TOKEN]\nscript: echo done",
    );
    scratch
        .shell("TOKEN=from-the-daemon tools run job")
        .exits(4);
    let id = id_of(&scratch.runs()[0]).to_owned();
    scratch
        .run(&["approve", &id])
        .fails(1, "the run still waits")
        .stderr_has("TOKEN");
    scratch
        .set("TOKEN", "from-the-shell")
        .run(&["approve", &id])
        .prints("done\n");
}

#[test]
fn a_retry_never_runs_on_an_input_other_than_the_one_that_was_meant() {
    let scratch = Scratch::new();
    scratch.tool("keeper", "secrets: [TOKEN]\ncommand: ['true']");
    scratch.tool("clean", "input_schema: {properties: {what: {type: string, default: all}}}\nscript: echo $ARG_WHAT >> log; false");
    scratch.trigger(
        "on-mess",
        "event: mess\ninvokes: clean\nscope: {what: '{{ event.what }}'}",
    );
    let retry = || scratch.run(&["runs", "retry", id_of(&scratch.runs()[0])]);

    scratch.run(&["emit", "mess"]).exits(1);
    retry().fails(2, "was not stored");
    scratch
        .shell("TOKEN=only-in-this-shell tools run clean --what only-in-this-shell")
        .exits(1);
    retry().fails(2, "held a secret");
    // An alert's input quotes a masked error, and is whole all the same.
    scratch
        .write(".env", "TOKEN=in-the-file")
        .run(&["run", "clean", "--what", "[secret:TOKEN]"])
        .exits(1);
    retry().exits(1);
    assert_eq!(
        scratch.log_lines(),
        ["only-in-this-shell", "[secret:TOKEN]", "[secret:TOKEN]"]
    );
}

#[test]
fn a_retry_of_a_slot_whose_tool_was_missing_keeps_its_day_and_values() {
    let mut scratch = Scratch::new();
    scratch.trigger(
        "noon",
        "schedule_time: noon\ninvokes: job\nscope: {date: yesterday, site: 7}",
    );
    scratch.tick_at("25T12:00").exits(1);
    scratch.tool(
        "job",
        "scope_keys: [date, site]\nscript: echo $ARG_DATE $ARG_SITE",
    );
    scratch.at("28T09:00");
    scratch
        .run(&["runs", "retry", id_of(&scratch.runs()[0])])
        .prints("2026-03-24 7\n");
}
