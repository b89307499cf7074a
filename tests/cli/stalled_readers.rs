//! Whoever reads our output may stop reading. `Scratch::start_unread` gives pipes that nobody reads until `wait`.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::process::Stdio;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::Signal;

use crate::support::{Running, Scratch, id_of, wait_for};

const NEXT: &str = "lock: {name: q, wait: 20s}\ncommand: [\"true\"]";

fn loud(script: &str, timeout: &str) -> String {
    format!(
        "timeout: {timeout}\nlock: q\nscript: touch began; {script}\nfinally: [{{script: 'seq 50000 >&2; touch cleaned'}}]"
    )
}

fn await_file(scratch: &Scratch, name: &str) {
    wait_for(name, || scratch.exists(name).then_some(()));
}

/// Sends TERM, and gives the exit code without reading anything.
fn terminate(running: &mut Running) -> Option<i32> {
    running.signal(Signal::SIGTERM);
    wait_for("it to end", || running.child().try_wait().unwrap()).code()
}

/// A pipe in which not one more byte fits.
fn full_pipe() -> (std::io::PipeReader, std::io::PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl(writer.as_fd(), FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
    while writer.write(b"\n").is_ok() {}
    fcntl(writer.as_fd(), FcntlArg::F_SETFL(OFlag::empty())).unwrap();
    (reader, writer)
}

/// Starts a command with both of its output streams in `pipe`.
fn start_into(scratch: &Scratch, arguments: &[&str], pipe: std::io::PipeWriter) -> Running {
    let mut command = scratch.command(arguments);
    command
        .stdout(pipe.try_clone().unwrap())
        .stderr(pipe)
        .stdin(Stdio::piped());
    Running::of(command.spawn().unwrap())
}

#[test]
fn a_run_times_out_cleans_up_and_frees_its_lock_and_term_ends_the_wait() {
    for (script, flags) in [
        ("yes", &[][..]),
        ("yes >&2", &[]),
        ("yes >&2", &["--events"]),
        ("sleep 30", &["--events", "--json"]),
    ] {
        let scratch = Scratch::new();
        scratch.tool("loud", &loud(script, "1s")).tool("next", NEXT);
        let (_reader, writer) = full_pipe();
        let mut running = start_into(&scratch, &[&["run", "loud"], flags].concat(), writer);
        scratch.wait_for_run("loud", "timed_out");
        assert!(scratch.exists("cleaned"), "{script} {flags:?}");
        scratch.run(&["run", "next"]).success();
        assert_eq!(terminate(&mut running), Some(124));
    }
}

#[test]
fn a_signal_and_a_cancel_reach_a_run_whose_reader_has_stalled() {
    for is_signal in [true, false] {
        let scratch = Scratch::new();
        let script = "trap 'seq 50000; touch trapped; exit 1' TERM; yes & wait";
        scratch.tool("loud", &loud(script, "10m"));
        let (_reader, writer) = full_pipe();
        let mut running = start_into(&scratch, &["run", "loud"], writer);
        await_file(&scratch, "began");
        let run = scratch.wait_for_run("loud", "running");
        if !is_signal {
            scratch.run(&["runs", "cancel", id_of(&run)]).success();
            scratch.wait_for_run("loud", "cancelled");
        }
        assert_eq!(terminate(&mut running), Some(130));
        assert!(scratch.exists("trapped") && scratch.exists("cleaned"));
    }
}

#[test]
fn a_command_waits_for_a_slow_reader_who_gets_every_byte() {
    let scratch = Scratch::new();
    let running = scratch
        .tool(
            "count",
            "script: touch began; seq -f %.0f 2000000; touch ended",
        )
        .start_unread(&["run", "count"]);
    await_file(&scratch, "began");
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert!(!scratch.exists("ended"));
    let expected: String = (1..=2_000_000).map(|line| format!("{line}\n")).collect();
    assert!(running.wait().success().stdout == expected);
}

#[test]
fn events_wait_for_their_reader_while_the_steps_go_on() {
    let scratch = Scratch::new();
    scratch.tool("item", "scope_keys: [text]\ncommand: [\"true\"]").tool(
        "all",
        "steps: [{tool: item, for_each: '{{ range(40) | list }}', with: {text: \"{{ 'x' * 50000 }}\"}}]",
    );
    let running = scratch.start_unread(&["run", "all", "--events"]);
    scratch.wait_for_run("all", "completed");
    let events = running.wait().success().json_lines();
    let completed = events.iter().filter(|event| event["status"] == "completed");
    assert_eq!(completed.count(), 41);
}

#[test]
fn output_that_term_cut_short_is_no_success() {
    let scratch = Scratch::new();
    let mut running = scratch
        .tool("count", "script: seq 100000")
        .start_unread(&["run", "count"]);
    scratch.wait_for_run("count", "completed");
    assert_eq!(terminate(&mut running), Some(130));
}

#[test]
fn a_stalled_terminal_holds_up_no_run() {
    let scratch = Scratch::new();
    let script = "touch began; until test -e stalled; do sleep 0.05; done; yes >&2";
    scratch
        .tool("loud", &format!("timeout: 3s\nscript: {script}"))
        .tool(
            "all",
            "steps: [{tool: loud}]\nfinally: [{script: touch cleaned}]",
        );
    let mut terminal = scratch.in_terminal(&["run", "all"]);
    await_file(&scratch, "began");
    terminal.send("\x13");
    scratch.write("stalled", "").wait_for_run("all", "failed");
    assert!(scratch.exists("cleaned"));
}

#[test]
fn schedulers_and_servers_work_and_stop_while_nobody_reads_their_log() {
    for (arguments, code) in [
        (&["daemon"][..], 0),
        (&["serve", "--daemon", "--port", "0"], 0),
        (&["tick"], 1),
    ] {
        let mut scratch = Scratch::new();
        scratch
            .tool("fail", "command: [\"false\"]")
            .tool("note", "script: touch handled")
            .trigger("often", "cron: '* * * * *'\ninvokes: fail")
            .trigger("after", "event: run.failed\ninvokes: note");
        scratch
            .set("TOOLS_NOW", "2026-03-25T11:59:30Z")
            .run(&["sync"])
            .success();
        scratch.set("TOOLS_NOW", "2026-03-25T12:00:01Z");
        let (_reader, writer) = full_pipe();
        let mut running = start_into(&scratch, arguments, writer);
        scratch.wait_for_run("note", "completed");
        assert_eq!(terminate(&mut running), Some(code), "{arguments:?}");
    }
}

#[test]
fn a_log_that_nobody_reads_loses_lines_and_says_so() {
    let scratch = Scratch::new();
    scratch.tool("fail", "command: [\"false\"]");
    // A problem quotes its line, so each takes much room in the log.
    for number in 0..8 {
        let padding = "x".repeat(300_000);
        scratch.write(
            &format!("triggers.d/broken-{number}.yaml"),
            format!("invokes: fail\nevent: go\n? {padding}\n: 1"),
        );
    }
    scratch.trigger("boot", "cron: '@reboot'\ninvokes: fail");
    let (reader, writer) = full_pipe();
    let _running = start_into(&scratch, &["daemon", "--json"], writer);
    scratch.wait_for_run("fail", "failed");
    let (sender, gap) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(reader).lines().map_while(Result::ok);
        sender.send(lines.find(|line| line.contains("lines are missing here")))
    });
    let mut number = 0;
    let line = wait_for("word of the gap", || {
        number += 1;
        scratch.trigger("later", &format!("event: e{number}\ninvokes: fail"));
        gap.try_recv().ok()?
    });
    assert!(line.contains(r#""type":"error""#), "{line}");
}

#[test]
fn without_a_temporary_folder_the_work_goes_on_and_nothing_is_lost() {
    let mut scratch = Scratch::new();
    let step = "{for_each: '{{ range(10) | list }}', script: head -n 350000 <(yes $ARG_ITEM) >&2}";
    scratch.tool("loud", &format!("steps: [{step}, {{script: touch ended}}]"));
    let (mut reader, writer) = std::io::pipe().unwrap();
    let running = start_into(scratch.set("TMPDIR", "/missing"), &["run", "loud"], writer);
    await_file(&scratch, "ended");
    let text = std::io::read_to_string(&mut reader).unwrap();
    let digits: Vec<&str> = text.lines().filter(|line| line.len() == 1).collect();
    assert!(digits.len() == 3_500_000 && digits.is_sorted());
    running.wait();
}
