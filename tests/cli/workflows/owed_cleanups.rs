//! A `finally` that its own run could not finish: who runs it, and with which values.

use nix::sys::signal::Signal;

use super::{await_exit, await_log, log, run_main, workspace};
use crate::support::disk::{Disk, with_own_mounts};
use crate::support::system::is_alive;
use crate::support::{Scratch, id_of, wait_for};

const WORK: &str = "script: sh hold work";

/// Runs `main` until it holds, and kills it.
fn crash(scratch: &Scratch) {
    let running = scratch.start(&["run", "main"]);
    await_log(scratch, "work");
    running.signal(Signal::SIGKILL);
    running.wait();
    log(scratch);
}

#[test]
fn it_has_the_variables_that_its_run_had_or_is_reported_as_owed() {
    for step in [
        "{script: 'echo $STAGE >> log'}",
        "{script: 'echo ${STAGE:-unset} >> log'}",
        "{script: 'echo $WHERE >> log', env: {WHERE: '{{ env.STAGE }}'}}",
        "{command: [sh, -c, 'echo $0 >> log', '{{ env.STAGE }}']}",
        "tidy",
    ] {
        let mut scratch = workspace(&format!("{WORK}\nfinally: [{step}]"));
        scratch
            .tool("tidy", "script: echo $STAGE >> log")
            .tool("other", "command: ['true']");
        crash(scratch.set("STAGE", "staging"));
        scratch.set("STAGE", "production");
        scratch.run(&["run", "other"]).success();
        scratch.run(&["tick"]);
        if scratch.read("log").is_empty() {
            scratch
                .run(&["status", "--check"])
                .exits(1)
                .stdout_has("owed");
            scratch.set("STAGE", "staging").run(&["tick"]);
        }
        assert_eq!(log(&scratch), "staging", "{step}");
        scratch.run(&["status", "--check"]).success();
    }
}

#[test]
fn a_variable_that_its_run_lacked_is_not_taken_from_a_later_command() {
    let mut scratch = workspace(&format!(
        "{WORK}\nfinally: [{{script: 'echo ${{STAGE:-unset}} >> log'}}]"
    ));
    crash(&scratch);
    scratch.set("STAGE", "production").run(&["tick"]);
    match log(&scratch).as_str() {
        "" => {
            _ = scratch
                .run(&["status", "--check"])
                .exits(1)
                .stdout_has("owed")
        }
        seen => assert_eq!(seen, "unset"),
    }
}

#[test]
fn a_command_that_only_reads_leaves_it_and_every_other_job_to_tick() {
    let scratch = workspace(&format!("{WORK}\nfinally: [{{script: echo tidy >> log}}]"));
    scratch.tool("alert", "script: echo alert >> log").trigger(
        "alert",
        "event: run.failed\nevent_filter: {tool_name: main}\ninvokes: alert",
    );
    crash(&scratch);
    let run = scratch.wait_for_run("main", "interrupted");
    for reader in [
        &["list"][..],
        &["show", "main"],
        &["history"],
        &["status"],
        &["stats"],
        &["approvals"],
        &["runs", "show", id_of(&run)],
        &["runs", "logs", id_of(&run)],
        &["triggers", "list"],
        &["note", "list"],
        &["validate"],
        &["run", "main", "--dry-run"],
        &["tick", "--dry-run"],
    ] {
        scratch.run(reader).success();
        assert_eq!(log(&scratch), "", "{reader:?}");
    }
    scratch.run(&["tick"]).success();
    assert_eq!(super::sorted(&log(&scratch)), "alert tidy");
}

#[test]
fn its_later_steps_stay_owed_when_the_scheduler_that_runs_it_is_stopped() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let scratch = workspace(&format!(
            "{WORK}\nfinally: [{{id: a, script: sh hold first}}, {{id: b, script: echo second >> log}}]"
        ));
        crash(&scratch);
        let daemon = scratch.start(&["daemon", "--grace", "0s"]);
        await_log(&scratch, "first");
        daemon.signal(signal);
        await_exit(daemon);
        for _ in 0..2 {
            await_exit(scratch.start(&["tick"]));
        }
        assert_eq!(log(&scratch), "first second", "{signal}");
    }
}

#[test]
fn it_outlasts_a_full_disk() {
    with_own_mounts("workflows::owed_cleanups::it_outlasts_a_full_disk", || {
        let scratch = workspace(&format!("{WORK}\nfinally: [{{script: echo tidy >> log}}]"));
        let Some(disk) = Disk::under(&scratch) else {
            return println!("not tested: this machine allows no mounts");
        };
        let running = scratch.start(&["run", "main"]);
        await_log(&scratch, "work");
        disk.fill();
        scratch.write("work.go", "");
        await_exit(running);
        disk.free();
        for _ in 0..2 {
            scratch.run(&["tick"]);
        }
        assert_eq!(log(&scratch), "work tidy");
    });
}

#[test]
fn a_restored_copy_leaves_the_originals_processes_alone() {
    let scratch = workspace("script: echo $$ > pid; sh hold work");
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "work");
    let copy = workspace("command: ['true']");
    let state = copy.path(".tools");
    scratch.run(&["backup", state.to_str().unwrap()]).success();
    wait_for("the copy to close the run", || {
        copy.run(&["tick"]);
        (copy.runs()[0]["status"] == "interrupted").then_some(())
    });
    assert!(is_alive(scratch.pid_in("pid")));
    scratch.write("work.go", "");
    running.wait().success();
}

#[test]
fn a_step_that_was_cut_off_does_not_take_the_later_ones_along() {
    for policy in ["ignore", "continue"] {
        let scratch = workspace(&format!(
            "{WORK}\nfinally: [{{script: sh hold first, on_failure: {policy}}}, {{script: echo second >> log}}]"
        ));
        crash(&scratch);
        let daemon = scratch.start(&["daemon", "--grace", "0s"]);
        await_log(&scratch, "first");
        daemon.signal(Signal::SIGTERM);
        await_exit(daemon);
        await_exit(scratch.start(&["tick"]));
        assert_eq!(log(&scratch), "first second", "{policy}");
    }
}

#[test]
fn a_variable_that_a_script_file_reads_is_compared_too() {
    let mut scratch = workspace(&format!("{WORK}\nfinally: [{{command: [sh, tidy.sh]}}]"));
    scratch.write("tidy.sh", "echo $STAGE >> log");
    crash(scratch.set("STAGE", "staging"));
    scratch.set("STAGE", "production").run(&["tick"]);
    scratch
        .run(&["status", "--check"])
        .exits(1)
        .stdout_has("STAGE");
    scratch.set("STAGE", "staging").run(&["tick"]).success();
    assert_eq!(log(&scratch), "staging");
}

#[test]
fn cancelling_it_gives_it_up() {
    let scratch = workspace(&format!("{WORK}\nfinally: [{{script: echo tidy >> log}}]"));
    crash(&scratch);
    let owed = scratch.wait_for_run("main.finally", "queued");
    scratch.run(&["runs", "cancel", id_of(&owed)]).success();
    scratch.run(&["tick"]).success();
    scratch.run(&["status", "--check"]).success();
    assert_eq!(log(&scratch), "");
}

#[test]
fn an_edit_while_the_run_is_parked_does_not_change_it() {
    let steps = "steps: [{script: echo mount >> log}, ask]";
    for edited in ["", "finally: [{script: echo other >> log}]"] {
        let scratch = workspace(&format!(
            "{steps}\nfinally: [{{script: echo unmount >> log}}]"
        ));
        scratch.tool("ask", "approval: confirm\ncommand: ['true']");
        let run = run_main(&scratch, 4);
        scratch.tool("main", &format!("{steps}\n{edited}"));
        scratch.run(&["approve", id_of(&run)]).success();
        assert_eq!(log(&scratch), "mount unmount");
    }
}

#[test]
fn after_a_crash_it_sees_the_last_attempt() {
    let scratch = workspace(
        "
        retry: {attempts: 2, delay: 1ms}
        steps:
          - {id: mount, script: echo x >> tries; wc -l < tries}
          - script: test $(wc -l < tries) -eq 2 && sh hold work
        finally: [{command: [sh, -c, 'echo $0 >> log', '{{ steps.mount | trim }}']}]",
    );
    crash(&scratch);
    scratch.run(&["tick"]);
    assert_eq!(log(&scratch), "2");
}
