//! Commands run by hand at a real terminal.

use crate::support::pty::{CTRL_C, CTRL_Z, PROMPT};
use crate::support::system::is_alive;
#[cfg(target_os = "linux")]
use crate::support::wait_for;
use crate::support::{Scratch, column};

const ASK: &str =
    r#"script: printf 'Password? ' > /dev/tty; read -r answer < /dev/tty; echo "got $answer""#;

#[test]
fn a_prompt_on_the_terminal_can_be_answered_in_every_step() {
    let scratch = Scratch::new();
    scratch
        .tool("ask", ASK)
        .tool("twice", "steps: [{id: a, tool: ask}, {id: b, tool: ask}]");
    let mut terminal = scratch.in_terminal(&["run", "twice"]);
    terminal
        .expect("Password? ")
        .send("one\n")
        .expect("Password? ")
        .send("two\n")
        .expect("got two")
        .exits(0);
}

#[test]
fn a_script_can_read_the_terminal_again_after_a_run() {
    let scratch = Scratch::new();
    scratch
        .tool("ask", ASK)
        .write("script", "tools run ask; read -r more; echo \"then $more\"");
    let mut shell = scratch.terminal_shell();
    shell
        .send("bash script\n")
        .expect("Password? ")
        .send("one\n")
        .expect("got one")
        .send("two\n")
        .expect("then two");
}

#[test]
fn ctrl_c_cancels_the_whole_run_whatever_the_command_does_with_it() {
    for trap in ["trap - INT", "trap 'exit 0' INT"] {
        let scratch = Scratch::new();
        // The pause outlasts the moment in which a command that catches Ctrl-C is left to deal with it alone.
        scratch.tool(
            "wait",
            &format!("script: {trap}; sleep 300 & sleep 0.5; echo $! > pid; wait"),
        );
        scratch.tool("after", "command: [touch, after]");
        scratch.tool("both", "steps: [{id: a, tool: wait}, {id: b, tool: after}]");
        let mut terminal = scratch.in_terminal(&["run", "both"]);
        let pid = scratch.pid_in("pid");
        terminal.send(CTRL_C).dies_of_interrupt();
        assert!(!is_alive(pid) && !scratch.exists("after"), "{trap}");
        assert_eq!(
            column(&scratch.runs(), "status"),
            ["cancelled", "cancelled"],
            "{trap}"
        );
    }
}

#[test]
fn the_terminal_modes_are_restored_after_a_command_is_killed() {
    let scratch = Scratch::new();
    scratch.tool("secretive", "script: stty -echo; echo hidden; sleep 300");
    let mut terminal = scratch.in_terminal(&["run", "secretive"]);
    assert!(!terminal.expect("hidden").echoes());
    assert!(terminal.send(CTRL_C).dies_of_interrupt().echoes());
}

#[test]
fn ctrl_z_suspends_the_job_and_fg_resumes_it() {
    let scratch = Scratch::new();
    let mut shell = scratch.tool("ask", ASK).terminal_shell();
    shell
        .send("tools run ask\n")
        .expect("Password? ")
        .send(CTRL_Z)
        .expect("Stopped")
        .expect(PROMPT);
    assert_eq!(scratch.runs()[0]["status"], "running");
    shell
        .send("fg\n")
        .expect("tools run ask")
        .send("later\n")
        .expect("got later")
        .expect(PROMPT);
    assert_eq!(scratch.runs()[0]["status"], "completed");
}

#[test]
fn a_background_job_leaves_the_terminal_alone_and_stops_when_it_needs_it() {
    let scratch = Scratch::new();
    let mut shell = scratch.tool("ask", ASK).terminal_shell();
    shell.send("set -b; tools run ask &\n").expect("Stopped");
    shell
        .send("fg\n")
        .expect("fg")
        .expect("tools run ask")
        .send("later\n")
        .expect("got later");
}

#[test]
fn a_pager_keeps_the_terminal_while_the_command_runs() {
    let scratch = Scratch::new();
    scratch.tool(
        "slow",
        "script: echo first; until [ -e go ]; do sleep 0.02; done; echo second",
    );
    scratch.write(
        "pager",
        "read -r line; echo \"$line:\"; read -r key < /dev/tty; echo \"key $key\"; touch go; cat",
    );
    let mut shell = scratch.terminal_shell();
    shell
        .send("tools run slow | bash pager\n")
        .expect("first:")
        .send("q\n")
        .expect("key q")
        .expect("second");
}

#[test]
fn a_command_in_a_pipeline_gets_the_terminal_when_it_asks() {
    let scratch = Scratch::new();
    let mut shell = scratch.tool("ask", ASK).terminal_shell();
    shell
        .send("tools run ask | tr a-z A-Z\n")
        .expect("Password? ")
        .send("one\n")
        .expect("GOT ONE")
        .expect(PROMPT);
}

#[test]
#[cfg(target_os = "linux")]
fn ctrl_z_in_a_pipeline_suspends_the_command_too() {
    let scratch = Scratch::new();
    let mut shell = scratch
        .tool(
            "wait",
            "script: echo $$ > pid; echo started; exec sleep 300",
        )
        .terminal_shell();
    shell
        .send("tools run wait | cat\n")
        .expect("started")
        .send(CTRL_Z)
        .expect("Stopped");
    let pid = scratch.pid_in("pid");
    let state_is = |state| (crate::support::system::state_of(pid) == Some(state)).then_some(());
    wait_for("the command to stop", || state_is('T'));
    shell.send("fg\n");
    wait_for("the command to go on", || state_is('S'));
    shell.send(CTRL_C);
    scratch.wait_for_run("wait", "cancelled");
}

#[test]
fn an_interactive_command_has_all_three_streams_and_its_own_ctrl_c() {
    let scratch = Scratch::new();
    // bash can lose a signal that comes just as it begins to wait, in `read` most of all.
    let script = "test -t 0 -a -t 1 -a -t 2; trap 'echo caught; exit 0' INT; sleep 0.2; echo ready; while true; do sleep 0.02 || true; done";
    scratch.tool(
        "editor",
        &format!("interactive: true\nshell: sh\nscript: {script}"),
    );
    scratch
        .in_terminal(&["run", "editor"])
        .expect("ready")
        .send(CTRL_C)
        .expect("caught")
        .exits(0);
    scratch
        .run(&["run", "editor"])
        .fails(3, "cannot run unattended");
}

#[test]
fn a_triggered_command_has_no_terminal_to_wait_on() {
    let scratch = Scratch::new();
    scratch
        .tool("ask", ASK)
        .trigger("minutely", "cron: '* * * * *'\ninvokes: ask");
    scratch.in_terminal(&["tick"]).expect("/dev/tty").exits(1);
}
