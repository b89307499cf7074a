//! No edit, pause, lock or backfill loses a slot's work in silence, or has it done twice.

use super::health::{DATED, NIGHTLY};
use super::status::concerns;
use super::{HOLD, LOG_DATE};
use crate::support::{Scratch, id_of};

/// A workspace whose nightly trigger has run on the 26th.
fn nightly(tool: &str, trigger: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", tool)
        .trigger("nightly", trigger)
        .run(&["sync"]);
    scratch.at("26T02:30").run(&["tick"]);
    scratch
}

#[test]
fn a_new_schedules_success_does_not_stand_for_the_old_ones_slots() {
    let mut scratch = nightly(LOG_DATE, DATED);
    scratch.at("30T02:31").trigger(
        "nightly",
        "cron: 30 2 * * mon,thu\ninvokes: job\nscope: {date: today}",
    );
    scratch
        .shell("tools backfill job --trigger nightly --from today && tools tick")
        .success();
    let mut days = scratch.log_lines();
    days.sort();
    assert_eq!(
        days,
        [26, 27, 28, 29, 30].map(|day| format!("2026-03-{day}"))
    );
}

#[test]
fn the_days_of_a_disabled_or_missing_tool_are_undone() {
    let tool = "params: {date: {type: string, format: date, default: today}}\ncommand: ['true']";
    let mut scratch = nightly(tool, NIGHTLY);
    scratch.run(&["disable", "job"]).success();
    scratch.tick_at("27T02:30").success();
    scratch.shell("rm tools.d/job.yaml").success();
    scratch.tick_at("28T02:30").exits(1);
    scratch.tool("job", tool);
    scratch.tick_at("29T02:30").success();
    assert_eq!(scratch.undone_days(), ["2026-03-27", "2026-03-28"]);
}

#[test]
fn a_slot_that_a_person_turned_down_is_missed() {
    for command in ["tools deny", "tools runs cancel"] {
        let scratch = nightly("approval: confirm\ncommand: ['true']", NIGHTLY);
        let parked = scratch.json(&["history"]);
        scratch.shell(&format!("{command} {}", id_of(&parked[0])));
        assert_eq!(concerns(&scratch), ["missed"], "{command}");
    }
}

#[test]
fn a_miss_is_told_although_a_chosen_one_came_before_it() {
    let mut scratch = nightly(
        "approval: confirm\ncommand: ['true']",
        &format!("{NIGHTLY}\ncatch_up: none"),
    );
    scratch.tool("tell", "script: echo told >> log");
    scratch.trigger("told", "event: trigger.missed\ninvokes: tell");
    let parked = scratch.json(&["history"]);
    scratch.run(&["deny", id_of(&parked[0])]);
    scratch.tick_at("26T12:00");
    assert!(scratch.log_lines().is_empty());
    scratch.tick_at("27T12:00");
    assert_eq!(scratch.log_lines(), ["told"]);
}

#[test]
fn a_pause_is_a_concern_once_it_has_held_a_slot_for_a_day() {
    let mut scratch = nightly(LOG_DATE, DATED);
    scratch.run(&["pause"]).success();
    scratch.tick_at("28T02:00").success();
    assert!(concerns(&scratch).is_empty());
    assert!(!scratch.run(&["status"]).stdout.contains("all is well"));
    scratch.tick_at("28T03:00").success();
    assert_eq!(concerns(&scratch), ["held"]);
    scratch.run(&["resume"]).success();
    scratch.tick_at("28T03:01").success();
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_day_that_was_backfilled_is_neither_caught_up_nor_missed() {
    for catch_up in ["14d", "12h"] {
        let trigger = DATED.replace("today", "yesterday");
        let mut scratch = nightly(LOG_DATE, &format!("{trigger}\ncatch_up: {catch_up}"));
        scratch
            .at("29T20:00")
            .shell("tools backfill job --from 2026-03-26 --to 2026-03-28 && tools tick")
            .success();
        assert_eq!(scratch.log_lines().len(), 4, "{catch_up}");
        assert!(concerns(&scratch).is_empty(), "{catch_up}");
    }
}

#[test]
fn a_slot_that_is_being_backfilled_does_not_run_beside_it() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", HOLD)
        .trigger("nightly", NIGHTLY)
        .run(&["sync"]);
    let backfill = scratch.at("26T12:00").start(&[
        "backfill",
        "job",
        "--trigger",
        "nightly",
        "--from",
        "today",
    ]);
    scratch.wait_for_log(1);
    scratch.run(&["tick"]).success();
    scratch.write("go", "");
    backfill.wait().success();
    assert_eq!(scratch.json(&["history"]).as_array().unwrap().len(), 1);
}

#[test]
fn a_step_that_was_locked_out_is_no_success() {
    let mut scratch = Scratch::new();
    scratch.tool(
        "step",
        "lock: {name: store, otherwise: skip}\ncommand: ['true']",
    );
    scratch
        .tool("job", "steps: [step]")
        .trigger("nightly", NIGHTLY);
    let holder = scratch.hold_the_lock();
    scratch.run(&["sync"]);
    scratch.tick_at("26T02:30").success();
    scratch.run(&["runs", "cancel", &holder]).success();
    assert_eq!(concerns(&scratch), ["missed"]);
    scratch.tick_at("27T02:30").success();
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_slot_that_moves_into_the_past_still_runs() {
    for is_edit in [true, false] {
        let mut scratch = Scratch::new();
        let evening = DATED.replace("2:30", "18:00");
        scratch
            .tool("job", LOG_DATE)
            .trigger("nightly", &evening)
            .run(&["sync"]);
        scratch.tick_at("25T18:00").success();
        if is_edit {
            scratch.trigger("nightly", DATED);
        } else {
            scratch.set("TZ", "Asia/Tokyo");
        }
        for time in ["26T12:00", "26T18:00", "27T09:00"] {
            scratch.tick_at(time).success();
        }
        assert_eq!(
            scratch.log_lines(),
            ["2026-03-25", "2026-03-26", "2026-03-27"]
        );
    }
}

#[test]
fn a_deadline_counts_from_the_slots_that_there_really_were() {
    let trigger = format!("{NIGHTLY}\nexpect_success_within: 1h");
    let mut scratch = nightly("script: test ! -e bad", &trigger);
    scratch
        .set("TZ", "America/New_York")
        .tick_at("26T12:00")
        .success();
    assert!(concerns(&scratch).is_empty());
    scratch.write("bad", "");
    scratch.tick_at("27T06:30").exits(1);
    scratch
        .at("27T12:00")
        .trigger("nightly", &trigger.replace("2:30", "2:45"))
        .run(&["tick"]);
    assert_eq!(concerns(&scratch), ["failing", "overdue"]);
}

#[test]
fn an_undone_day_is_made_up_with_the_dates_that_it_had() {
    let tool = "scope_keys: [date]\nscript: test -e fixed && echo $ARG_DATE >> log";
    let mut scratch = nightly(tool, &DATED.replace("today", "yesterday"));
    scratch.write("fixed", "").trigger("nightly", DATED);
    scratch.tick_at("27T02:30").success();
    scratch
        .shell("tools backfill job --trigger nightly --from 2026-03-26")
        .success();
    assert_eq!(scratch.log_lines(), ["2026-03-27", "2026-03-25"]);
    assert!(concerns(&scratch).is_empty());
}

#[test]
fn a_backfill_makes_up_a_day_whose_step_was_locked_out() {
    for is_pruned in [false, true] {
        let mut scratch = Scratch::new();
        scratch.tool(
            "step",
            &format!("lock: {{name: store, otherwise: skip}}\n{LOG_DATE}"),
        );
        scratch
            .tool("job", "scope_keys: [date]\nsteps: [step]")
            .trigger("nightly", DATED);
        let holder = scratch.hold_the_lock();
        scratch.run(&["sync"]);
        scratch.tick_at("26T02:30").success();
        let backfill = ["backfill", "job", "--trigger", "nightly", "--from", "today"];
        scratch
            .at("26T02:31")
            .run(&backfill)
            .exits(1)
            .stdout_has("another run had its lock");
        scratch.run(&["runs", "cancel", &holder]).success();
        if is_pruned {
            scratch.run(&["prune", "--keep", "0"]).success();
        }
        assert_eq!(concerns(&scratch), ["missed"]);
        scratch.run(&backfill).success();
        assert_eq!(scratch.log_lines(), ["2026-03-26"]);
        assert!(concerns(&scratch).is_empty());
    }
}

#[test]
fn pruning_a_failed_run_leaves_its_trigger_overdue() {
    let monthly = "cron: 30 2 26 * *\ninvokes: job\nexpect_success_within: 1h";
    let mut scratch = nightly("command: ['false']", monthly);
    scratch
        .set("TOOLS_NOW", "2026-04-10T12:00:00Z")
        .run(&["tick"]);
    scratch.run(&["prune", "--keep", "0"]).success();
    assert_eq!(concerns(&scratch), ["failing", "overdue"]);
}
