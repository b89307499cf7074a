//! What only root can stage: a second user, and a disk that is really full.

use crate::support::pty::Pty;
use crate::support::system::User;
use crate::support::{Output, Scratch, id_of};

#[test]
#[ignore = "needs root and setpriv"]
fn only_the_workspaces_owner_is_an_admin() {
    for (owner, expected, code) in [
        (0, "needs an admin's approval", 3),
        (65534, "Type the tool's name", 0),
    ] {
        let scratch = Scratch::new();
        scratch.tool("pay", "risk: financial\ncommand: [echo, paid]");
        let parked = scratch
            .run_as(User::Ordinary, &["run", "pay", "--json"])
            .exits(4)
            .json();
        std::os::unix::fs::chown(&scratch.root, Some(owner), None).unwrap();
        let mut approve = scratch.program("setpriv");
        approve.args([
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            "../bin/tools",
            "-C",
            ".",
            "approve",
            id_of(&parked),
        ]);
        let mut terminal = Pty::start(&approve);
        if code == 0 {
            terminal.send("pay\n");
        }
        terminal.expect(expected).exits(code);
    }
}

#[test]
#[ignore = "needs root and unshare"]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let scratch = Scratch::new();
    scratch
        .tool("mark", "script: echo ran")
        .tool("fill", "script: cat /dev/zero > .tools/filler || true");
    let script = r#"
        mkdir .tools; mount -t tmpfs -o size=2m,mode=700 tmpfs .tools
        tools note add kept > /dev/null
        tools run fill; echo "fill $?"
        tools run mark; echo "mark $?"
        tools note add "$(seq 9999)"; echo "note $?"
        rm .tools/filler
        tools doctor | grep -c ^error
        tools history | grep -o 'interrupted\|failed'
        tools note list | grep -c 'kept\|1 2 3'
        tools run mark"#;
    let output = Output::of(
        scratch
            .program("unshare")
            .args(["--mount", "bash", "-c", script]),
    )
    .success();
    assert_eq!(
        output.stdout, "fill 1\nmark 1\nnote 1\n0\ninterrupted\n1\nran\n",
        "{output:#?}"
    );
    assert_eq!(
        output.stderr.matches("free some space").count(),
        3,
        "{output:#?}"
    );
}

#[test]
#[ignore = "needs root and unshare"]
fn prune_frees_a_disk_that_history_has_filled() {
    let scratch = Scratch::new();
    scratch.tool("big", "script: head -c 30000 /dev/urandom | base64");
    let script = r#"
        mkdir .tools; mount -t tmpfs -o size=6m,mode=700 tmpfs .tools
        for round in 1 2; do
            while tools run big > /dev/null 2>&1; do :; done
            cat /dev/zero > .tools/filler 2> /dev/null || true
            tools prune --older-than 1y --dry-run
            tools prune --keep 3 > /dev/null
            rm .tools/filler
            tools run big > /dev/null
            tools doctor | grep -c ^error || true
            test "$(du -k .tools/graph.db | cut -f1)" -lt 1000
        done"#;
    Output::of(
        scratch
            .program("unshare")
            .args(["--mount", "bash", "-ec", script]),
    )
    .prints(&"would remove 0 runs, with their calls and logs\n0\n".repeat(2));
}

#[test]
#[ignore = "needs root and unshare"]
fn a_schedulers_run_keeps_its_result_through_a_disk_that_is_full_for_a_while() {
    let scratch = Scratch::new();
    scratch.tool(
        "fill",
        "script: cat /dev/zero > .tools/filler || true; touch filled; seq 9999",
    );
    scratch.trigger("noon", "schedule_time: noon\ninvokes: fill");
    let script = r#"
        mkdir .tools; mount -t tmpfs -o size=2m,mode=700 tmpfs .tools
        tools tick 2> /dev/null &
        until [ -e filled ]; do sleep 0.05; done; sleep 1
        rm .tools/filler; wait
        tools history | grep -o 'completed\|interrupted\|failed\|running'"#;
    Output::of(
        scratch
            .program("unshare")
            .args(["--mount", "bash", "-c", script]),
    )
    .prints("completed\n");
}

#[test]
#[ignore = "needs root and unshare"]
fn a_log_that_would_fill_the_disk_fails_no_job_and_the_record_says_so() {
    let scratch = Scratch::new();
    scratch.tool("loud", "script: seq -f '%0999g' 100000");
    let script = r#"
        mkdir .tools; mount -t tmpfs -o size=80m,mode=700 tmpfs .tools
        tools run loud | wc -c
        tools history --json"#;
    let output = Output::of(
        scratch
            .program("unshare")
            .args(["--mount", "bash", "-ec", script]),
    )
    .success();
    let (passed_on, history) = output.stdout.split_once('\n').unwrap();
    let run = &serde_json::from_str::<serde_json::Value>(history).unwrap()[0];
    assert!(
        passed_on == "100000000" && run["status"] == "completed",
        "{passed_on}"
    );
    assert!(
        run["log_missing"].as_str().unwrap().contains("disk"),
        "{}",
        run["log_missing"]
    );
}
