//! Steps with `needs`, and steps that run side by side.

use serde_json::json;

use super::{await_log, log, run_main, sorted, waiting_ids, workspace};
use crate::support::served::Served;
use crate::support::{column, id_of};

#[test]
fn an_inline_step_sees_parameters_items_and_earlier_outputs_as_data() {
    let scratch = workspace(
        r#"
        scope_keys: [who]
        steps:
          - {id: greet, script: 'echo "hello $ARG_WHO"'}
          - {id: loud, command: [printf, '%s!', '{{ steps.greet }}']}
          - id: each
            for_each: [1, "$(touch hacked)"]
            with: {said: "{{ steps.loud }}"}
            script: echo "$ARG_SAID $ARG_ITEM"
        "#,
    );
    let run = scratch.json(&["run", "main", "--who", "a; b"]);
    assert_eq!(
        run["output"],
        json!(["hello a; b! 1", "hello a; b! $(touch hacked)"])
    );
    assert_eq!(
        column(run["children"].as_array().unwrap(), "tool_name"),
        ["main.greet", "main.loud", "main.each", "main.each"]
    );
    assert!(!scratch.exists("hacked"));
}

#[test]
fn an_inline_step_passes_the_gate_by_its_own_risk_and_shows_what_will_run() {
    let scratch = workspace(
        "steps: [{id: find, script: echo old.txt}, {id: wipe, risk: destructive-local, command: [rm, '{{ steps.find }}']}]",
    );
    scratch.write("old.txt", "");
    assert_eq!(
        scratch.json(&["show", "main"])["highest_risk"],
        "destructive-local"
    );
    run_main(&scratch, 4);
    let waiting = &scratch.json(&["approvals"])[0];
    assert_eq!(
        waiting["approval"]["preview"]["command"],
        json!(["rm", "old.txt"])
    );
    assert!(scratch.exists("old.txt"));
    scratch.run(&["approve", id_of(waiting)]).success();
    assert!(!scratch.exists("old.txt"));
    scratch
        .write("old.txt", "")
        .run(&["run", "main", "--allow", "main.wipe"])
        .success();
}

#[test]
fn steps_start_when_their_needs_are_met_and_see_only_those() {
    let scratch = workspace(
        "
        steps:
          - {id: join, needs: [left, right], script: echo join >> log, env: {SEEN: '{{ steps.left }}'}}
          - {id: left, needs: [], script: ./meet left right; echo L}
          - {id: right, needs: [], script: ./meet right left; echo R}
          - {id: last, needs: [left], command: [echo, '{{ steps | list }}']}
        ",
    );
    assert_eq!(run_main(&scratch, 0)["output"], "left\n");
    assert!(log(&scratch).ends_with(" join"));
    scratch
        .run(&["show", "main"])
        .stdout_has("●   left")
        .stdout_has("after left, right");
}

#[test]
fn parallel_items_keep_their_order_and_jobs_caps_the_whole_tree() {
    let scratch = workspace(
        "steps: [{for_each: [a, b], parallel: 2, script: './meet $ARG_ITEM b; [ $ARG_ITEM = b ] || sleep 0.2; echo $ARG_ITEM'}]",
    );
    assert_eq!(run_main(&scratch, 0)["output"], json!(["a", "b"]));

    scratch.tool(
        "main",
        "steps: [{tool: fan, for_each: [1, 2, 3], parallel: 3}]",
    );
    scratch.tool(
        "fan",
        "steps: [{for_each: [1, 2, 3], parallel: 3, script: echo + >> log; sleep 0.05; echo - >> log}]",
    );
    for jobs in [1, 2] {
        log(&scratch);
        scratch
            .run(&["run", "--jobs", &jobs.to_string(), "main"])
            .success();
        let mut running = 0;
        let mut most = 0;
        let marks = log(&scratch);
        for mark in marks.split(' ') {
            running += if mark == "+" { 1 } else { -1 };
            most = running.max(most);
        }
        assert!(most <= jobs && marks.len() == 35, "{marks}");
    }
}

#[test]
fn a_failure_starts_nothing_more_and_lets_what_runs_finish() {
    let scratch = workspace(
        "
        steps:
          - {id: bad, script: ./meet bad slow; exit 7}
          - {id: slow, needs: [], script: ./meet slow bad; sleep 0.5; echo finished >> log}
          - {script: echo never >> log}
        ",
    );
    scratch
        .run(&["run", "--exit-code", "main"])
        .fails(7, "bad: exited with code 7");
    assert_eq!(sorted(&log(&scratch)), "bad finished slow");
}

#[test]
fn the_next_item_waits_for_a_place_and_does_not_start_after_a_failure() {
    let scratch = workspace(
        "steps: [{for_each: [1, 2, 3, 4, 5, 6, 7], parallel: 2, script: echo + >> log; sleep 0.05; echo - >> log}]",
    );
    run_main(&scratch, 0);
    let marks = log(&scratch);
    let running = marks.split(' ').scan(0, |running, mark| {
        *running += if mark == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert!(running.max() <= Some(2) && marks.len() == 27, "{marks}");

    scratch.tool(
        "main",
        "steps: [{for_each: [bad, slow, never], parallel: 2, script: './meet $ARG_ITEM slow; [ $ARG_ITEM != bad ] && sleep 0.5'}]",
    );
    let run = run_main(&scratch, 1);
    assert_eq!(sorted(&log(&scratch)), "bad slow");
    assert_eq!(run["children"].as_array().unwrap().len(), 2);
}

#[test]
fn continue_names_every_failure_and_ignore_lets_the_run_succeed() {
    let scratch = workspace(
        "
        steps:
          - id: copy
            for_each: [a, b, c]
            on_failure: continue
            script: echo $ARG_ITEM >> log; [ $ARG_ITEM = b ] || { echo no route to $ARG_ITEM; exit 3; }
          - {script: echo dependent >> log}
          - {needs: [], script: echo free >> log}
        ",
    );
    let error = "2 calls did not succeed:\n  copy (item a): exited with code 3: no route to a\n  copy (item c): exited with code 3: no route to c";
    assert_eq!(run_main(&scratch, 1)["error"], error);
    assert_eq!(sorted(&log(&scratch)), "a b c free");

    scratch.tool(
        "main",
        "
        steps:
          - {id: lint, script: echo found; exit 1, on_failure: ignore}
          - {id: off, if: status.lint == 'completed', script: exit 1}
        result: '{{ status.lint }} {{ steps.lint }} {{ status.off }}'",
    );
    assert_eq!(run_main(&scratch, 0)["output"], "failed found skipped");
}

#[test]
fn parameters_named_status_and_outcome_keep_their_meaning() {
    let scratch = workspace(
        "scope_keys: [status, outcome]\nsteps: [{command: [echo, '{{ status }}']}]\nfinally: [{command: [touch, '{{ outcome }}']}]",
    );
    assert_eq!(
        scratch.json(&["run", "main", "--status", "open", "--outcome", "won"])["output"],
        "open\n"
    );
    assert!(scratch.exists("won"));
}

#[test]
fn a_retry_repeats_only_what_did_not_succeed_and_what_depends_on_it() {
    let scratch = workspace(
        "
        steps:
          - {id: make, script: echo make >> log}
          - {id: tidy, script: echo tidy >> log; exit 1, on_failure: ignore}
          - {id: send, for_each: [a, b, c], on_failure: continue, script: 'echo $ARG_ITEM >> log; [ $ARG_ITEM != b -o -e up ]'}
          - {id: report, script: echo report >> log}
          - {id: other, needs: [], script: echo other >> log}
        ",
    );
    let mut run = run_main(&scratch, 1);
    log(&scratch);
    let mut retry = |flags: &[&str], code| {
        run = scratch
            .run(
                &[
                    &["runs", "retry", id_of(&run), "--json", "--jobs", "1"],
                    flags,
                ]
                .concat(),
            )
            .exits(code)
            .json();
        log(&scratch)
    };
    assert_eq!(retry(&[], 1), "b");
    assert_eq!(retry(&["--from", "tidy"], 1), "tidy a b c");
    scratch.write("up", "");
    assert_eq!(retry(&[], 0), "b report");
    assert_eq!(retry(&["--from", "report"], 0), "report");
    scratch
        .run(&["runs", "retry", id_of(&run), "--from", "nope"])
        .fails(2, "its steps are make, tidy");
}

#[test]
fn independent_branches_finish_while_several_calls_wait() {
    let scratch = workspace(
        "
        steps:
          - {id: ask, for_each: [a, b, c], parallel: 2, approval: confirm, script: echo $ARG_ITEM >> log}
          - {script: echo after >> log}
          - {needs: [], script: sleep 0.1; echo free >> log}
        ",
    );
    let run = run_main(&scratch, 4);
    assert_eq!(
        (log(&scratch).as_str(), waiting_ids(&scratch).len()),
        ("free", 2)
    );
    let steps = &Served::start(&scratch, &[]).get(&format!("/api/runs/{}", id_of(&run)))["steps"];
    assert_eq!(
        column(steps.as_array().unwrap(), "status"),
        [json!("awaiting_approval"), json!(null), json!("completed")]
    );
    for code in [4, 4, 0] {
        scratch
            .run(&["approve", &waiting_ids(&scratch)[0]])
            .exits(code);
    }
    assert_eq!(sorted(&log(&scratch)), "a after b c");
}

#[test]
fn a_cancel_and_a_timeout_end_every_branch() {
    let steps = "steps: [{for_each: [a, b], parallel: 2, script: 'echo $$ > $ARG_ITEM; echo $ARG_ITEM >> log; sleep 60'}]";
    let scratch = workspace(steps);
    let running = scratch.start(&["run", "main"]);
    ["a", "b"].iter().for_each(|item| await_log(&scratch, item));
    running.signal(nix::sys::signal::Signal::SIGTERM);
    running.wait().exits(130);
    assert!(
        !["a", "b"]
            .iter()
            .any(|item| crate::support::system::is_alive(scratch.pid_in(item)))
    );
    scratch
        .tool("main", &format!("timeout: 1s\n{steps}"))
        .run(&["run", "main"])
        .exits(124);
    assert!(
        scratch
            .runs()
            .iter()
            .all(|run| !run["completed_at"].is_null())
    );
}

#[test]
fn retry_takes_a_longest_delay_and_only_some_exit_codes() {
    let scratch = workspace(
        "retry: {attempts: 5, delay: 1h, max_delay: 10ms, exit_codes: [75]}\nscript: echo x >> log; test $(wc -l < log) -ge 3 || exit 75; exit 1",
    );
    assert_eq!(run_main(&scratch, 1)["attempts"], 3);
}

#[test]
fn kill_grace_gives_a_command_time_to_end() {
    let script =
        "timeout: 1s\nscript: trap 'sleep 2.5; echo tidied >> log; exit' TERM; sleep 60 & wait";
    let scratch = workspace(&format!("kill_grace: 30s\n{script}"));
    run_main(&scratch, 124);
    assert_eq!(log(&scratch), "tidied");
}
