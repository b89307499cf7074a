//! A tree stands alone: a retry holds the results that it reuses, and a run the definitions that it ran.

use serde_json::{Value, json};

use super::{log, run_main, workspace};
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

/// Each of `first` and `second` fails until a file of its name exists. The last step needs the earlier values.
fn order(approval: &str) -> Scratch {
    let scratch = workspace(&format!(
        "
        deps: [setup]
        steps:
          - {{id: list, script: echo list >> log; printf 'a\\nb\\n'}}
          - {{id: charge, for_each: '{{{{ steps.list | lines }}}}', script: echo charge-$ARG_ITEM | tee -a log}}
          - {{id: first, script: test -e first}}
          - {{id: second, script: test -e second}}
          - id: ship
            for_each: '{{{{ steps.charge }}}}'
            approval: {approval}
            parallel: 2
            script: echo ship-$ARG_ITEM | tee -a log"
    ));
    scratch.tool("setup", "script: echo setup >> log");
    scratch
}

/// Runs an order that fails at `first`.
fn failed_order(approval: &str) -> (Scratch, Value) {
    let scratch = order(approval);
    let run = run_main(&scratch, 1);
    assert_eq!(log(&scratch), "setup list charge-a charge-b");
    (scratch, run)
}

fn retry(scratch: &Scratch, run: &Value, code: i32) -> Value {
    let arguments = ["runs", "retry", "--json", id_of(run)];
    scratch.run(&arguments).exits(code).json()
}

/// Removes every ended run but the newest `keep`, and sees that `old` was among them.
fn prune(scratch: &Scratch, keep: &str, old: &Value) {
    scratch.run(&["prune", "--keep", keep]).success();
    scratch.run(&["runs", "show", id_of(old)]).exits(2);
}

fn assert_only_shipped(scratch: &Scratch, run: &Value) {
    assert_eq!(run["output"], json!(["ship-charge-a", "ship-charge-b"]));
    assert_eq!(super::sorted(&log(scratch)), "ship-charge-a ship-charge-b");
}

#[test]
fn what_a_retry_took_over_is_in_its_tree_as_kept_and_is_not_counted() {
    let (scratch, old) = failed_order("automatic");
    let new = retry(scratch.write("first", "").write("second", ""), &old, 0);
    assert_only_shipped(&scratch, &new);
    let runs_of = |tool| scratch.json(&["stats", tool])[0]["runs"].clone();
    assert_eq!(["setup", "main"].map(runs_of), [1, 2]);
    assert_eq!(scratch.json(&["show", "setup"])["run_count"], 1);

    let children = || scratch.json(&["runs", "show", id_of(&new)])["children"].clone();
    let before = children();
    let mut kept = Vec::new();
    for child in before.as_array().unwrap() {
        assert_eq!(child["cid"], new["run_id"]);
        if let Some(flag) = child.get("kept") {
            assert_eq!(flag, true);
            kept.push(child["call"].as_str().unwrap());
        }
        if child["call"] == "steps:charge[1]" {
            assert_eq!(child["output"], "charge-b\n");
        }
    }
    kept.sort_unstable();
    assert_eq!(
        kept,
        [
            "deps:setup",
            "steps:charge[0]",
            "steps:charge[1]",
            "steps:list"
        ]
    );
    prune(&scratch, "1", &old);
    assert_eq!(children(), before);
}

#[test]
fn a_retry_of_a_retry_needs_nothing_of_the_first_run() {
    let (scratch, old) = failed_order("automatic");
    let second = retry(scratch.write("first", ""), &old, 1);
    prune(&scratch, "1", &old);
    let third = retry(scratch.write("second", ""), &second, 0);
    assert_only_shipped(&scratch, &third);
}

#[test]
fn a_parked_retry_needs_nothing_of_the_first_run() {
    let (scratch, old) = failed_order("confirm");
    let new = retry(scratch.write("first", "").write("second", ""), &old, 4);
    prune(&scratch, "0", &old);
    let ended = scratch.json(&["approve", "--all", id_of(&new)]);
    assert_only_shipped(&scratch, &ended);
}

#[test]
fn a_retry_that_parks_before_it_reaches_a_finished_step_still_keeps_it() {
    let scratch = workspace(
        "approval: confirm\nsteps: [{script: echo paid >> log}, {script: test -e ready}]",
    );
    let old = scratch.run(&["run", "--yes", "--json", "main"]);
    let old = old.exits(1).json();
    let new = retry(scratch.write("ready", ""), &old, 4);
    prune(&scratch, "0", &old);
    scratch.run(&["approve", id_of(&new)]).success();
    assert_eq!(log(&scratch), "paid");
}

#[test]
fn a_run_keeps_the_steps_that_it_had() {
    let scratch = workspace("steps: [{id: one, script: 'false'}, {id: two, script: 'true'}]");
    let run = run_main(&scratch, 1);
    scratch.tool("main", "steps: [{id: three, script: 'true'}]");
    run_main(&scratch, 0);
    scratch.run(&["prune", "--keep", "2"]).success();
    let served = Served::start(&scratch, &[]);
    let shown = served.get(&format!("/api/runs/{}", id_of(&run)));
    assert_eq!(
        column(shown["steps"].as_array().unwrap(), "id"),
        ["one", "two"]
    );
}

#[test]
fn a_retry_that_was_turned_away_still_passes_on_what_was_done() {
    let (scratch, old) = failed_order("automatic");
    scratch.run(&["disable", "main"]).success();
    let refused = retry(&scratch, &old, 3);
    scratch.run(&["enable", "main"]).success();
    prune(&scratch, "1", &old);
    let third = retry(scratch.write("first", "").write("second", ""), &refused, 0);
    assert_only_shipped(&scratch, &third);
}

#[test]
fn results_of_two_attempts_are_never_combined() {
    let scratch = workspace(
        "
        retry: {attempts: 2, delay: 1ms}
        steps:
          - {id: build, script: echo x >> tries; wc -l < tries}
          - {id: check, script: test $(wc -l < tries) -eq 1 -o -e ready}
          - {id: pack, needs: [check], script: wc -l < tries}
          - {id: ship, script: test -e ready}
        result: '{{ steps.build | trim }} {{ steps.pack | trim }}'",
    );
    let old = run_main(&scratch, 1);
    assert_eq!(retry(scratch.write("ready", ""), &old, 0)["output"], "2 2");
}

#[test]
fn going_back_to_a_step_repeats_the_dependencies_of_those_after_it() {
    let scratch = workspace("deps: [setup]\nsteps: [{id: first, script: echo first >> log}, pack]");
    scratch
        .tool("setup", "script: echo setup >> log")
        .tool("compile", "script: echo compile >> log")
        .tool("pack", "deps: [compile]\nscript: echo pack >> log");
    let old = run_main(&scratch, 0);
    log(&scratch);
    scratch
        .run(&["runs", "retry", id_of(&old), "--from", "first"])
        .success();
    assert_eq!(log(&scratch), "first compile pack");
}
