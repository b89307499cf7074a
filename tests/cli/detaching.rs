//! `run --detach` and `runs wait`.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::support::{Scratch, column, wait_for};

const HOLD: &str = "touch began; until [ -e go ] || [ ! -e began ]; do sleep 0.02; done";

#[test]
fn a_detached_run_keeps_its_callers_environment_and_outlives_a_hangup() {
    let scratch = Scratch::new();
    scratch.tool("job", &format!("script: {HOLD}; echo $WORD; exit 7"));
    let _daemon = scratch.start(&["daemon"]);
    let mut shell = scratch.program("bash");
    let shell = crate::support::Running::start(shell.args([
        "-c",
        "WORD=mine tools run job --detach > id; touch back; sleep 60",
    ]));
    wait_for("the command to return", || {
        (scratch.exists("back") && scratch.exists("began")).then_some(())
    });
    killpg(Pid::from_raw(shell.pid()), Signal::SIGHUP).unwrap();
    shell.wait();
    let id = scratch.read("id").trim().to_owned();
    scratch
        .run(&["runs", "wait", &id, "--timeout", "100ms"])
        .fails(124, "timed out");
    scratch
        .write("go", "")
        .run(&["runs", "wait", &id])
        .exits(1)
        .stdout_has("exited with code 7");
    scratch
        .run(&["runs", "wait", "job", "--exit-code"])
        .exits(7);
    scratch.run(&["runs", "logs", &id]).prints("mine\n");
}

#[test]
fn it_needs_no_daemon_and_wait_exits_as_the_first_run_that_did_not_succeed() {
    let scratch = Scratch::new();
    scratch
        .tool("good", "command: ['true']")
        .tool("ask", "approval: confirm\ncommand: ['true']");
    scratch
        .tool("slow", &format!("script: {HOLD}"))
        .tool("alert", "command: [touch, alerted]");
    scratch.trigger("on-park", "event: run.awaiting_approval\ninvokes: alert");
    let detach = |tool| {
        scratch
            .run(&["run", "--detach", tool])
            .success()
            .stdout
            .trim()
            .to_owned()
    };
    let [good, ask, slow] = ["good", "ask", "slow"].map(detach);
    scratch.run(&["runs", "cancel", &slow]).success();
    let waited = scratch
        .run(&["runs", "wait", "--json", &good, &ask, &slow])
        .exits(4)
        .json();
    assert_eq!(
        column(waited.as_array().unwrap(), "status"),
        ["completed", "awaiting_approval", "cancelled"]
    );
    scratch.wait_for_run("alert", "completed");
    scratch
        .run(&["runs", "wait", &good, "ffffffffff"])
        .fails(2, "no run");
    scratch
        .run(&["run", "good", "--detach", "--events"])
        .fails(2, "--detach");
}

#[test]
fn a_parameter_of_that_name_is_still_the_tools() {
    let scratch = Scratch::new();
    scratch.tool(
        "up",
        "input_schema: {properties: {detach: {type: boolean}}}\nscript: echo $ARG_DETACH",
    );
    scratch.run(&["run", "up", "--detach"]).prints("true\n");
}
