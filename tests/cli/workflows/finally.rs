//! `finally` steps.

use nix::sys::signal::Signal;

use super::{await_log, log, run_main, waiting_ids, workspace};
use crate::support::id_of;

const FINALLY: &str = "
finally:
  - id: tidy
    script: echo $SEEN >> log
    env: {SEEN: '{{ outcome.status }} {{ status.make }} {{ steps.make }} {{ status.last }}'}
";

fn around(work: &str) -> String {
    format!(
        "steps: [{{id: make, script: echo dir}}, {work}, {{id: last, script: 'true'}}]{FINALLY}"
    )
}

#[test]
fn it_runs_once_however_the_run_ends_and_sees_how() {
    for (top, work, code, seen) in [
        (
            "",
            "{script: 'true'}",
            0,
            "completed completed dir completed",
        ),
        (
            "retry: {attempts: 2, delay: 1ms}",
            "{script: exit 1}",
            1,
            "failed completed dir skipped",
        ),
        (
            "timeout: 1s",
            "{script: sleep 60}",
            124,
            "timed_out completed dir skipped",
        ),
        (
            "",
            "{script: x, approval: never}",
            3,
            "denied completed dir skipped",
        ),
    ] {
        let scratch = workspace(&format!("{top}\n{}", around(work)));
        run_main(&scratch, code);
        assert_eq!(log(&scratch), seen);
    }
}

#[test]
fn it_runs_after_a_signal_and_is_queued_after_a_crash() {
    for (signal, status) in [
        (Signal::SIGINT, "cancelled"),
        (Signal::SIGKILL, "interrupted"),
    ] {
        let scratch = workspace(&around("{script: echo began >> log; sleep 60}"));
        let running = scratch.start(&["run", "main"]);
        await_log(&scratch, "began");
        running.signal(signal);
        running.wait();
        (0..2).for_each(|_| drop(scratch.run(&["tick"])));
        assert_eq!(
            log(&scratch),
            format!("began {status} completed dir skipped")
        );
    }
}

#[test]
fn a_crash_among_its_steps_repeats_none_of_them() {
    let scratch = workspace(
        "script: 'true'\nfinally: [{id: a, script: echo a >> log; sleep 60}, {id: b, script: echo b >> log}]",
    );
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "a");
    running.signal(Signal::SIGKILL);
    running.wait();
    scratch.run(&["tick"]);
    assert_eq!(log(&scratch), "a b");
}

#[test]
fn it_waits_while_the_run_is_parked_and_follows_a_denial_from_the_inside_out() {
    let scratch = workspace("steps: [inner]\nfinally: [{script: echo outer >> log}]");
    scratch.tool("inner", &around("{script: 'true', approval: confirm}"));
    for (decision, code, seen) in [
        ("approve", 0, "completed completed dir completed"),
        ("deny", 3, "denied completed dir skipped"),
    ] {
        run_main(&scratch, 4);
        assert_eq!(log(&scratch), "");
        let output = scratch.run(&[decision, &waiting_ids(&scratch)[0]]);
        assert!([Some(0), Some(code)].contains(&output.code), "{output:?}");
        assert_eq!(log(&scratch), format!("{seen} outer"));
    }
}

#[test]
fn a_run_that_never_began_has_nothing_to_clean_up() {
    let scratch = workspace(&format!(
        "approval: confirm\n{}",
        around("{script: 'true'}")
    ));
    scratch.run(&["deny", id_of(&run_main(&scratch, 4))]);
    assert_eq!(log(&scratch), "");
}

#[test]
fn its_failure_stops_no_other_step_and_never_hides_the_first() {
    let finally = "finally: [{id: unmount, script: exit 9}, {script: echo second >> log}]";
    let scratch = workspace(&format!("script: exit 5\n{finally}"));
    let run = run_main(&scratch, 1);
    assert_eq!(
        run["error"],
        "exited with code 5; and then finally: unmount: exited with code 9"
    );
    assert_eq!(
        (&run["exit_code"], log(&scratch).as_str()),
        (&5.into(), "second")
    );
    scratch.tool("main", &format!("script: 'true'\n{finally}"));
    assert_eq!(
        run_main(&scratch, 1)["error"],
        "finally: unmount: exited with code 9"
    );
}

#[test]
fn a_step_of_it_can_wait_for_approval_and_the_work_is_not_repeated() {
    let scratch = workspace(
        "script: echo work >> log; exit 5\nfinally: [{approval: confirm, script: echo tidy >> log}]",
    );
    run_main(&scratch, 4);
    scratch
        .run(&["approve", &waiting_ids(&scratch)[0]])
        .fails(1, "exited with code 5");
    assert_eq!(log(&scratch), "work tidy");
}

#[test]
fn after_a_crash_it_comes_before_the_next_run() {
    let scratch = workspace(
        "script: echo began >> log; test -e again || sleep 60\nfinally: [{script: echo tidy >> log}]",
    );
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "began");
    running.signal(Signal::SIGKILL);
    running.wait();
    scratch.write("again", "").run(&["run", "main"]).success();
    assert_eq!(log(&scratch), "began tidy began tidy");
}

#[test]
fn it_does_not_follow_a_run_that_was_turned_away_before_its_own_work() {
    for (fields, status) in [
        ("preconditions: [{script: 'false'}]", "failed"),
        ("deps: [{script: 'false'}]", "failed"),
        ("skip_if: 1 == 1", "skipped"),
        ("up_to_date: ['true']", "skipped"),
        ("preconditions: [{script: 'true'}]", "completed"),
    ] {
        let scratch = workspace(&format!(
            "{fields}\nscript: echo work >> log\nfinally: [{{script: echo tidy >> log}}]"
        ));
        let run = scratch.run(&["run", "--json", "main"]).json();
        scratch.run(&["tick"]).success();
        assert_eq!(run["status"], status, "{fields}");
        let expected = if status == "completed" {
            "work tidy"
        } else {
            ""
        };
        assert_eq!(log(&scratch), expected, "{fields}");
    }
}

#[test]
fn a_crash_during_a_dependency_leaves_nothing_to_clean_up() {
    let scratch = workspace(
        "deps: [{script: sh hold dep}]\nscript: 'true'\nfinally: [{script: echo tidy >> log}]",
    );
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "dep");
    running.signal(Signal::SIGKILL);
    running.wait();
    scratch.run(&["tick"]).success();
    assert_eq!(log(&scratch), "dep");
}

#[test]
#[cfg(target_os = "linux")]
fn a_callers_sandbox_keeps_it_from_the_journal_also_after_a_cancel() {
    let scratch = workspace("trust_level: sandboxed\nsteps: [inner]");
    scratch
        .tool(
            "inner",
            "steps: [{script: 'true', approval: confirm}]\nfinally: [peek]",
        )
        .tool("peek", "query: SELECT count(*) FROM notes");
    run_main(&scratch, 4);
    scratch.run(&["runs", "cancel", &waiting_ids(&scratch)[0]]);
    scratch.run(&["tick"]);
    let peeks = scratch.json(&["history", "--all", "peek"]);
    assert_eq!(peeks[0]["status"], "denied");
}
