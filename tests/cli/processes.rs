//! Commands as processes: their streams, their children, and how they end.

#[cfg(target_os = "linux")]
use std::io::Read;

use nix::sys::signal::Signal;
use serde_json::json;

#[cfg(target_os = "linux")]
use crate::support::Running;
use crate::support::system::is_alive;
use crate::support::{Scratch, column, id_of, wait_for};

/// A leader that cleans up on TERM, a child that ignores it, and one that has left the group.
const FAMILY: &str = r#"
script: |
  trap 'echo cleaned up >&2; exit 1' TERM
  bash -c 'trap "" TERM; echo $$ > stubborn; exec sleep 300' &
  set -m
  bash -c 'echo $$ > stray; exec sleep 300' &
  set +m
  wait
"#;

fn family(scratch: &Scratch) -> [i32; 2] {
    ["stubborn", "stray"].map(|name| scratch.pid_in(name))
}

#[test]
fn a_timeout_sends_term_and_then_kill_to_every_process() {
    let scratch = Scratch::new();
    scratch.tool("family", &format!("timeout: 2s{FAMILY}"));
    scratch
        .run(&["run", "family"])
        .fails(124, "timed out after 2s")
        .stderr_has("cleaned up");
    assert_eq!(family(&scratch).map(is_alive), [false, false]);
    assert_eq!(scratch.runs()[0]["status"], "timed_out");
}

#[test]
fn a_signal_or_a_cancel_request_ends_every_process() {
    let cancel_by = |signal: Option<Signal>| {
        let scratch = Scratch::new();
        let running = scratch.tool("family", FAMILY).start(&["run", "family"]);
        let pids = family(&scratch);
        match signal {
            Some(signal) => running.signal(signal),
            None => assert_eq!(
                scratch.json(&["runs", "cancel", id_of(&scratch.runs()[0])])["status"],
                "cancelled"
            ),
        }
        let output = running.wait().stderr_has("cancelled");
        if signal == Some(Signal::SIGINT) {
            output.dies_of_interrupt();
        } else {
            output.fails(130, "cleaned up");
        }
        assert_eq!(pids.map(is_alive), [false, false], "{signal:?}");
    };
    std::thread::scope(|scope| {
        for signal in [Some(Signal::SIGINT), Some(Signal::SIGTERM), None] {
            scope.spawn(move || cancel_by(signal));
        }
    });
}

#[test]
fn after_kill_9_the_next_command_ends_the_processes_and_closes_the_runs() {
    let scratch = Scratch::new();
    scratch
        .tool("family", FAMILY)
        .tool("parent", "steps: [{id: a, tool: family}]");
    let running = scratch.start(&["run", "parent"]);
    let pids = family(&scratch);
    assert_eq!(column(&scratch.runs(), "status"), ["running", "running"]);
    drop(running);
    assert_eq!(pids.map(is_alive), [true, true]);
    assert_eq!(
        column(&scratch.runs(), "status"),
        ["interrupted", "interrupted"]
    );
    assert_eq!(pids.map(is_alive), [false, false]);
}

/// macOS does not show the environment of its own programs, such as `sleep`.
#[test]
#[cfg(target_os = "linux")]
fn recovery_finds_a_command_whose_group_was_never_recorded() {
    let scratch = Scratch::new();
    scratch.tool(
        "sudden",
        "script: echo $$ > pid; kill -9 $PPID; exec sleep 300",
    );
    assert_eq!(scratch.run(&["run", "sudden"]).code, None);
    scratch
        .database("graph.db")
        .execute("UPDATE runs SET process_group = NULL", [])
        .unwrap();
    assert_eq!(scratch.runs()[0]["status"], "interrupted");
    assert!(!is_alive(scratch.pid_in("pid")));
}

fn recorded_group(scratch: &Scratch) -> serde_json::Value {
    let graph = scratch.database("graph.db");
    wait_for("the group", || {
        graph
            .query_row("SELECT process_group FROM runs", [], |row| row.get(0))
            .unwrap()
    })
}

#[test]
fn recovery_finds_a_command_that_cleared_its_environment() {
    let scratch = Scratch::new();
    let running = scratch
        .tool("bare", "script: echo $$ > pid; exec env -i sleep 300")
        .start(&["run", "bare"]);
    let pid = scratch.pid_in("pid");
    recorded_group(&scratch);
    drop(running);
    assert_eq!(scratch.runs()[0]["status"], "interrupted");
    assert!(!is_alive(pid));
}

#[test]
#[cfg(target_os = "linux")]
fn recovery_spares_a_stranger_with_a_reused_pid_or_after_a_reboot() {
    for is_reboot in [false, true] {
        let scratch = Scratch::new();
        let running = scratch
            .tool("wait", "script: echo $$ > pid; exec sleep 300")
            .start(&["run", "wait"]);
        scratch.pid_in("pid");
        let mut group = recorded_group(&scratch);
        drop(running);

        let stranger = Running::start(scratch.program("sleep").arg("300"));
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", stranger.pid())).unwrap();
        let started: u64 = stat.split(' ').nth(21).unwrap().parse().unwrap();
        (group["id"], group["started"]) = (
            json!(stranger.pid()),
            json!(started - u64::from(!is_reboot)),
        );
        if is_reboot {
            group["pid_space"] = json!("an earlier boot");
        }
        scratch
            .database("graph.db")
            .execute("UPDATE runs SET process_group = ?", [group])
            .unwrap();
        assert_eq!(scratch.runs()[0]["status"], "interrupted");
        assert!(is_alive(stranger.pid()));
    }
}

#[test]
fn a_stopped_process_is_not_taken_for_dead() {
    let scratch = Scratch::new();
    scratch.tool(
        "wait",
        "script: echo $$ > pid; until [ -e go ]; do sleep 0.02; done",
    );
    let running = scratch.start(&["run", "wait"]);
    scratch.pid_in("pid");
    recorded_group(&scratch);
    running.signal(Signal::SIGSTOP);
    assert_eq!(scratch.runs()[0]["status"], "running");
    running.signal(Signal::SIGCONT);
    scratch.write("go", "");
    running.wait().prints("");
}

#[test]
fn a_background_child_outlives_a_normal_exit_even_when_it_writes_later() {
    let scratch = Scratch::new();
    let child = "until [ -e go ]; do sleep 0.02; done; seq 100000; seq 100000 >&2; touch survived";
    scratch.tool("spawn", &format!("script: ({child}) & echo ok"));
    scratch.run(&["run", "spawn"]).prints("ok\n");
    assert_eq!(scratch.runs()[0]["status"], "completed");
    scratch.write("go", "");
    wait_for("the child to finish", || {
        scratch.exists("survived").then_some(())
    });
}

#[test]
fn a_command_that_closes_its_output_is_still_waited_for() {
    let scratch = Scratch::new();
    scratch.tool("quiet", "script: exec >&- 2>&-; sleep 0.2; exit 7");
    scratch.run(&["run", "--exit-code", "quiet"]).exits(7);
}

#[test]
fn a_large_input_and_large_outputs_do_not_block_each_other() {
    let scratch = Scratch::new();
    let stdin = "stdin: \"{{ 'x' * 1000000 }}\"";
    scratch.tool(
        "echo",
        &format!("{stdin}\nscript: head -c 65537 /dev/zero >&2; cat"),
    );
    let output = scratch.run(&["run", "echo"]).success();
    assert_eq!(
        (output.stdout.len(), output.stderr.len()),
        (1_000_000, 65_537)
    );
    scratch
        .tool("deaf", &format!("{stdin}\ncommand: [echo, done]"))
        .run(&["run", "deaf"])
        .prints("done\n");
}

#[test]
fn a_pipe_gets_every_byte_and_the_record_says_that_it_was_cut() {
    let scratch = Scratch::new();
    scratch.tool(
        "bytes",
        r"script: printf 'head\377'; head -c 65528 /dev/zero | tr '\0' x; printf tail",
    );
    let stdout = scratch.command(&["run", "bytes"]).output().unwrap().stdout;
    assert_eq!((stdout.len(), &stdout[..5]), (65_537, &b"head\xff"[..]));
    let run = scratch.json(&["runs", "show", id_of(&scratch.runs()[0])]);
    let kept = run["output"].as_str().unwrap();
    assert!(
        kept.starts_with("head\u{fffd}") && kept.contains("1 bytes cut") && kept.ends_with("xtail")
    );
    assert_eq!(run["output_truncated"], true);
}

#[test]
#[cfg(target_os = "linux")]
fn a_gigabyte_passes_through_in_flat_memory() {
    const GIGABYTE: u64 = 1 << 30;
    let scratch = Scratch::new();
    let peak = "cat /proc/$PPID/status >&2";
    scratch.tool(
        "flood",
        &format!("script: {peak}; head -c {GIGABYTE} /dev/zero; {peak}"),
    );
    let mut running = scratch.start_unread(&["run", "flood"]);
    let mut stdout = running.child().stdout.take().unwrap().take(u64::MAX);
    assert_eq!(
        std::io::copy(&mut stdout, &mut std::io::sink()).unwrap(),
        GIGABYTE
    );
    let status = running.wait().success().stderr;
    let peaks = status.lines().filter_map(|line| {
        line.strip_prefix("VmHWM:")?
            .trim()
            .strip_suffix(" kB")?
            .parse()
            .ok()
    });
    let [before, after]: [u64; 2] = peaks.collect::<Vec<_>>().try_into().unwrap();
    assert!(
        after < before + 10_000,
        "grew from {before} kB to {after} kB"
    );
}

#[test]
fn a_reader_that_leaves_ends_the_command_and_the_run() {
    let scratch = Scratch::new();
    scratch
        .tool("endless", "command: [\"yes\"]")
        .shell("tools run endless | head -1")
        .prints("y\n");
    assert_eq!(scratch.runs()[0]["status"], "cancelled");
}

#[test]
fn a_program_that_cannot_start_says_why() {
    let scratch = Scratch::new();
    scratch
        .write("plain.sh", "#!/bin/sh\n")
        .write("windows.sh", "#!/bin/sh\r\n")
        .set_mode("windows.sh", 0o755);
    for (fields, expected) in [
        (
            "command: [no-such-program]",
            "cannot run `no-such-program`: it was not found on PATH",
        ),
        ("command: [plain.sh]", "write `./plain.sh`"),
        ("command: [./plain.sh]", "it is not executable"),
        ("command: [./windows.sh]", "Windows line endings"),
        ("command: [pwd]\ncwd: nowhere", "nowhere, is not a folder"),
        (
            "command: [echo, \"{{ 'x' * 3000000 }}\"]",
            "pass a large value through `stdin`",
        ),
        ("command: [echo, \"a\\0b\"]", "NUL"),
    ] {
        scratch
            .tool("start", fields)
            .run(&["run", "start"])
            .fails(1, expected);
    }
}

#[test]
fn exit_codes_survive_signals_and_an_ignored_sigchld() {
    let scratch = Scratch::new();
    scratch
        .tool("killed", "script: kill -9 $$")
        .run(&["run", "--exit-code", "killed"])
        .fails(137, "SIGKILL");
    scratch
        .tool("three", "script: exit 3")
        .shell("trap '' CHLD; exec tools run --exit-code three")
        .exits(3);
}

#[test]
fn commands_in_threads_of_one_process_keep_their_own_output_and_fate() {
    let scratch = Scratch::new();
    let meet = "touch $ARG_DATE; until [ $(ls 2026-* | wc -l) = 8 ]; do sleep 0.02; done";
    let script = format!(
        "{meet}; echo $ARG_DATE; [ $ARG_DATE != 2026-03-04 ] || exec sleep 300; exit ${{ARG_DATE: -1}}"
    );
    scratch.tool(
        "day",
        &format!("scope_keys: [date]\ntimeout: 5s\nscript: {}", json!(script)),
    );
    scratch
        .run(&[
            "backfill",
            "day",
            "--from",
            "2026-03-01",
            "--to",
            "2026-03-08",
            "--jobs",
            "8",
        ])
        .exits(1);
    for day in 1..=8 {
        let date = format!("2026-03-0{day}");
        let listed = scratch
            .runs()
            .into_iter()
            .find(|run| run["scope"]["date"] == date)
            .unwrap();
        let run = scratch.json(&["runs", "show", id_of(&listed)]);
        let fate = if day == 4 {
            json!(["timed_out", null])
        } else {
            json!(["failed", day])
        };
        assert_eq!(
            (json!([run["status"], run["exit_code"]]), &run["output"]),
            (fate, &json!(date + "\n"))
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_may_use_huge_pages_if_its_caller_may() {
    let setting = |status: &str| {
        status
            .lines()
            .find(|line| line.starts_with("THP_"))
            .map(str::to_owned)
    };
    let scratch = Scratch::new();
    let status = scratch
        .tool("status", "command: [cat, /proc/self/status]")
        .run(&["run", "status"]);
    let own = std::fs::read_to_string("/proc/self/status").unwrap();
    assert_eq!(setting(&status.success().stdout), setting(&own));
}
