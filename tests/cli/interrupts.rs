//! Ctrl-C and Ctrl-Z, for a command that has the terminal and for those that run side by side.

use crate::support::pty::{CTRL_C, PROMPT};
use crate::support::system::is_alive;
use crate::support::{Scratch, column};
#[cfg(target_os = "linux")]
use crate::support::{pty::CTRL_Z, wait_for};

/// This script cleans up until the file `go` exists. Its first pause outlasts the moment in which a trapped Ctrl-C is
/// not seen.
const CAREFUL: &str = r#"trap 'echo $$ > cleaning-$1; until test -e go; do sleep 0.02 || true; done; touch cleaned-$1; exit 0' INT
sleep 0.3; echo $$ > began-$1; while true; do sleep 0.02 || true; done"#;

/// Each way to run the script, with the commands that it starts.
const WAYS: [(&str, &[&str]); 3] = [
    ("command: [bash, careful, a]", &["a"]),
    // The shell dies at once, and leaves its child to clean up.
    (
        "command: [perl, -e, 'fork ? sleep : exec qw(bash careful a)']",
        &["a"],
    ),
    (
        "steps: [{for_each: [a, b], parallel: 2, script: bash careful $ARG_ITEM}]",
        &["a", "b"],
    ),
];

fn workspace(work: &str) -> Scratch {
    let scratch = Scratch::new();
    let yaml = format!("{work}\nkill_grace: 10ms\nfinally: [{{script: touch finally}}]");
    scratch.write("careful", CAREFUL).tool("t", &yaml);
    scratch
}

fn pids(scratch: &Scratch, stage: &str, names: &[&str]) -> Vec<i32> {
    let pid = |name| scratch.pid_in(&format!("{stage}-{name}"));
    names.iter().map(pid).collect()
}

#[test]
fn after_ctrl_c_commands_take_their_time_and_the_calling_script_stops() {
    for (work, names) in WAYS {
        let scratch = workspace(work);
        let mut shell = scratch
            .write("caller", "tools t\ntouch after")
            .terminal_shell();
        shell.send("bash caller\n");
        pids(&scratch, "began", names);
        shell.send(CTRL_C).expect("a second Ctrl-C forces it");
        pids(&scratch, "cleaning", names);
        scratch.write("go", "");
        shell.expect("t was cancelled").expect(PROMPT);
        for name in names {
            assert!(scratch.exists(&format!("cleaned-{name}")), "{work}");
        }
        assert!(
            scratch.exists("finally") && !scratch.exists("after"),
            "{work}"
        );
    }
}

#[test]
fn a_second_ctrl_c_ends_them() {
    for (work, names) in WAYS {
        let scratch = workspace(work);
        let mut terminal = scratch.in_terminal(&["t"]);
        let pids = pids(&scratch, "began", names);
        terminal.send(CTRL_C).expect("a second Ctrl-C forces it");
        terminal.send(CTRL_C).dies_of_interrupt();
        assert!(!pids.into_iter().any(is_alive), "{work}");
        assert!(scratch.exists("finally"), "{work}");
    }
}

#[test]
fn one_that_ends_at_once_does_not_cut_short_the_others() {
    let scratch = workspace("deps: [{script: sleep 300}, {script: bash careful a}]");
    let running = scratch.start(&["t"]);
    scratch.pid_in("began-a");
    running.signal(nix::sys::signal::Signal::SIGINT);
    scratch.wait_for_run("t.sleep", "cancelled");
    std::thread::sleep(std::time::Duration::from_millis(300));
    scratch.write("go", "");
    running.wait().dies_of_interrupt();
    assert!(scratch.exists("cleaned-a"));
}

#[test]
fn a_timeout_still_ends_a_clean_up() {
    let scratch = workspace("timeout: 3s\ncommand: [bash, careful, a]");
    let mut terminal = scratch.in_terminal(&["t"]);
    let pid = scratch.pid_in("began-a");
    terminal.send(CTRL_C).dies_of_interrupt();
    assert!(!is_alive(pid) && !scratch.exists("cleaned-a"));
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_z_stops_the_whole_tree_and_fg_resumes_it() {
    let scratch = Scratch::new();
    let wait = "echo $$ > pid-$ARG_ITEM; until test -e go; do sleep 0.3; done";
    scratch
        .tool("wait", &format!("params: {{item: inner}}\nscript: {wait}"))
        .tool(
            "t",
            "deps: [{tool: wait, with: {item: a}}, {script: tools wait}]",
        );
    let mut shell = scratch.terminal_shell();
    shell.send("tools t\n");
    let pids = pids(&scratch, "pid", &["a", "inner"]);
    shell.send(CTRL_Z).expect("Stopped");
    for pid in pids {
        let is_stopped = || crate::support::system::state_of(pid) == Some('T');
        wait_for("it to stop", || is_stopped().then_some(()));
    }
    scratch.write("go", "");
    shell.send("fg; echo ended $?\n").expect("ended 0");
}

#[test]
fn on_failure_cancel_ends_the_siblings_and_names_the_step_that_failed() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "
        steps:
          - {id: slow, script: 'echo $$ > pid; sleep 300'}
          - {id: lint, needs: [], on_failure: cancel, script: 'until test -s pid; do sleep 0.02; done; exit 3'}
          - {id: later, needs: [slow], script: touch later}
        finally: [{command: [echo, '{{ status.slow }} {{ status.lint }}']}]
        ",
    );
    let output = scratch.run(&["t", "--exit-code"]).exits(3);
    output.stderr_has("cancelled failed\n");
    assert!(!is_alive(scratch.pid_in("pid")) && !scratch.exists("later"));
    let root = scratch.json(&["history"]);
    assert_eq!(
        column(root.as_array().unwrap(), "error"),
        ["lint: exited with code 3"]
    );
}
