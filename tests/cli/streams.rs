//! What a command gets as its three streams, also across attempts.

use crate::support::pty::PROMPT;
use crate::support::{Scratch, column};

/// This script notes which of its outputs are terminals, in the file `seen`.
const PROBE: &str =
    "script: 'k=; for n in 1 2; do test -t $n && k=${k}t || k=${k}p; done; echo $k > seen; echo 1'";
const FAILS_ONCE: &str = "test -e tried || { touch tried; exit 1; }";
const RETRY: &str = "retry: {attempts: 2, delay: 1ms}";

#[test]
fn an_output_is_a_terminal_only_if_it_ends_on_one_and_nobody_reads_it() {
    let scratch = Scratch::new();
    let nothing = "{script: 'true'}";
    for (name, yaml) in [
        ("probe", PROBE.to_owned()),
        ("parsed", format!("output: json\n{PROBE}")),
        (
            "checked",
            format!("output_schema: {{type: string}}\n{PROBE}"),
        ),
        ("last", "steps: [probe]".into()),
        ("first", format!("steps: [probe, {nothing}]")),
        ("needed", "deps: [probe]\nscript: 'true'".into()),
        ("context", "context: [probe]\nscript: 'true'".into()),
        ("outer", "steps: [last]\nresult: '{{ steps.last }}'".into()),
        ("typed", "steps: [probe]\noutput_schema: {}".into()),
        ("beside", "deps: [probe, {script: 'true'}]".into()),
        (
            "cleaned",
            "steps: [probe]\nfinally: [{command: [echo, '{{ steps.probe }}']}]".into(),
        ),
    ] {
        scratch.tool(name, &yaml);
    }
    let mut shell = scratch.terminal_shell();
    for (line, expected) in [
        ("probe", "tt"),
        ("probe > out", "pt"),
        ("probe 2> out", "tp"),
        ("probe | cat", "pt"),
        ("probe --json", "pt"),
        ("parsed", "pt"),
        ("checked", "pt"),
        ("last", "tt"),
        ("last > out", "pt"),
        ("last 2> out", "pp"),
        ("first > out", "tt"),
        ("needed", "tt"),
        ("context", "pt"),
        ("outer", "pt"),
        ("typed", "pt"),
        ("cleaned", "pt"),
        ("beside", "pp"),
    ] {
        shell
            .send(&format!("rm -f seen; tools {line}\n"))
            .expect(PROMPT);
        assert_eq!(scratch.read("seen").trim(), expected, "{line}");
    }
}

#[test]
fn on_a_terminal_the_streams_are_logged_apart_as_plain_text_and_masked() {
    let mut scratch = Scratch::new();
    scratch.set("KEY", "hunter2-hunter2").tool(
        "t",
        r#"
        secrets: [KEY]
        steps:
          - id: say
            script: echo "out $KEY"; echo $KEY | grep --color=auto ter2-h >&2
        "#,
    );
    let mut terminal = scratch.in_terminal(&["t"]);
    terminal.expect("out [secret:KEY]");
    terminal.expect("[secret:KEY]").exits(0);
    let runs = scratch.runs();
    assert_eq!(column(&runs, "output"), ["out [secret:KEY]\n"; 2]);
    let log = scratch.run(&["runs", "logs", "t.say"]).success();
    let mut lines: Vec<&str> = log.stdout.lines().chain(log.stderr.lines()).collect();
    lines.sort_unstable();
    assert_eq!(lines, ["[secret:KEY]", "out [secret:KEY]"]);
}

#[test]
fn a_pseudo_terminal_has_the_size_of_ours_and_follows_it() {
    // The command gets WINCH from the terminal and then from us. bash loses one that comes while its trap runs.
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "shell: sh\nscript: trap 'stty size <&1' WINCH; stty size <&2; until test -e go; do sleep 0.02; done",
    );
    let mut terminal = scratch.in_terminal(&["t"]);
    terminal.expect("40 120").resize(30, 77).expect("30 77");
    scratch.write("go", "");
    terminal.exits(0);
}

#[test]
fn what_was_typed_ahead_and_a_background_process_both_outlive_the_run() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "script: (until test -e go; do sleep 0.02; done; echo late; echo $$ > pid) & sleep 0.2",
    );
    let mut shell = scratch.terminal_shell();
    shell
        .send("tools t\ntouch go; echo $((6 * 7))\n")
        .expect("42");
    scratch.pid_in("pid");
}

#[test]
fn steps_that_run_alone_take_their_turns_at_our_input() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "deps: [{script: 'read -r a; echo $a > dep'}]\nsteps: [{script: 'read -r b; echo $b > step'}, {script: cat}]",
    );
    scratch.run_with_stdin(&["t"], "1\n2\n3\n").gives("3\n");
    assert_eq!(scratch.read("dep") + &scratch.read("step"), "1\n2\n");
    let mut terminal = scratch.in_terminal(&["t"]);
    terminal.send("x\ny\n\x04").exits(0);
    assert_eq!(scratch.read("dep") + &scratch.read("step"), "x\ny\n");
}

#[test]
fn each_attempt_gets_the_whole_input() {
    let script =
        format!("script: 'test -e tried || {{ head -c 70000 > /dev/null; }}; {FAILS_ONCE}; cksum'");
    for yaml in [
        format!("{RETRY}\n{script}"),
        format!("{RETRY}\nsteps: [{{{script}}}]"),
        format!("steps: [{{{RETRY}, {script}}}]"),
    ] {
        for line in ["seq 99999 | tools t", "seq 99999 > in; tools t < in"] {
            let scratch = Scratch::new();
            let expected = scratch.shell("seq 99999 | cksum").stdout;
            scratch.tool("t", &yaml).shell(line).gives(&expected);
        }
    }
}

#[test]
fn each_attempt_gets_the_whole_input_from_a_socket() {
    use std::io::Write;
    let scratch = Scratch::new();
    scratch.tool("t", &format!("{RETRY}\nscript: cat > got; {FAILS_ONCE}"));
    let (mut ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    ours.write_all(b"sent").unwrap();
    drop(ours);
    let input = std::os::fd::OwnedFd::from(theirs);
    crate::support::Output::of(scratch.command(&["t"]).stdin(input)).success();
    assert_eq!(scratch.read("got"), "sent");
}

#[test]
#[cfg(target_os = "linux")]
fn input_that_no_attempt_read_is_left_in_the_pipe() {
    let scratch = Scratch::new();
    scratch
        .tool(
            "t",
            &format!("{RETRY}\nscript: read -r line; {FAILS_ONCE}; echo got $line"),
        )
        .shell("seq 3 | { tools t; cat; }")
        .gives("got 1\n2\n3\n");
    // A writer that stays, and sends nothing, holds up no run.
    scratch.tool("idle", &format!("{RETRY}\nscript: echo done"));
    let (reader, _writer) = std::io::pipe().unwrap();
    crate::support::Output::of(scratch.command(&["idle"]).stdin(reader)).gives("done\n");
}

#[test]
fn a_run_fails_rather_than_try_again_on_part_of_its_input() {
    let mut scratch = Scratch::new();
    scratch.tool("t", &format!("{RETRY}\nscript: cat > got; {FAILS_ONCE}"));
    scratch.set("TMPDIR", "/no/such/folder");
    scratch
        .run_with_stdin(&["t"], "data")
        .fails(1, "its standard input cannot be given again");

    let scratch = Scratch::new();
    let steps = format!("[{{script: cat > got}}, {{approval: confirm, script: '{FAILS_ONCE}'}}]");
    scratch.tool("t", &format!("{RETRY}\nsteps: {steps}"));
    scratch.run_with_stdin(&["t"], "data").exits(4);
    let parked = scratch.json(&["approvals"])[0].clone();
    scratch
        .run(&["approve", crate::support::id_of(&parked)])
        .fails(1, "read before the run parked");
    assert_eq!(scratch.read("got"), "data");
}

#[test]
fn a_file_or_a_pipe_gets_only_the_last_attempts_output() {
    let scratch = Scratch::new();
    let expected = scratch.shell("seq 400000").stdout;
    for attempts in [2, 3] {
        let retry = format!("retry: {{attempts: {attempts}, delay: 1ms}}");
        scratch.tool("t", &format!("{retry}\nscript: seq 400000; {FAILS_ONCE}"));
        let output = scratch.shell("rm -f tried; tools t").gives(&expected);
        output.stderr_has("its output is only in the log");
    }
    // The output of an attempt that is not tried again is the result, whether it failed or not.
    scratch.tool(
        "t",
        "retry: {attempts: 2, exit_codes: [9]}\nscript: echo part; exit 1",
    );
    assert_eq!(scratch.run(&["t"]).exits(1).stdout, "part\n");
    // In a log, a line marks the end of the failed attempt.
    scratch.tool("t", &format!("{RETRY}\nscript: echo try; {FAILS_ONCE}"));
    scratch
        .shell("rm tried; tools t 2>&1")
        .gives("try\n↻ t tries again in 1ms; attempt 1: exited with code 1\ntry\n");
}

#[test]
fn piped_input_keeps_a_step_and_a_later_attempt_from_being_up_to_date() {
    let scratch = Scratch::new();
    let yaml = format!("sources: [a]\n{RETRY}\nscript: cat > got; {FAILS_ONCE}");
    scratch.tool("load", &yaml).tool("t", "steps: [load]");
    scratch.write("a", "").run(&["t"]).success();
    scratch.run(&["t"]).stderr_has("up to date");
    scratch
        .shell("rm tried; echo new | { sleep 0.5; tools t; }")
        .stderr_has("✓ load  completed");
    assert_eq!(scratch.read("got"), "new\n");
}

#[test]
fn a_prompt_that_ends_like_the_start_of_a_secret_is_shown_whole() {
    let mut scratch = Scratch::new();
    scratch.set("KEY", "hunter2-hunter2").tool(
        "t",
        r#"
        secrets: [KEY]
        script: printf 'Type \033[1mh\033[0m' >&2; read answer; echo "ere $KEY" >&2
        "#,
    );
    let mut terminal = scratch.in_terminal(&["t"]);
    terminal.expect("h\x1b[0m").send("\n");
    terminal.expect("ere [secret:KEY]").exits(0);
}

#[test]
fn a_retry_by_hand_needs_the_input_that_its_run_read() {
    let scratch = Scratch::new();
    scratch.tool("count", "script: wc -l | xargs; test -e ok");
    scratch.tool("deaf", "script: test -e ok");
    scratch.write("lines", "1\n2\n");
    let fail = |line: &str| {
        scratch.shell(&format!("rm -f ok; {line}")).exits(1);
        scratch.write("ok", "");
        format!(
            "tools runs retry {}",
            crate::support::id_of(&scratch.json(&["history"])[0])
        )
    };
    for line in [
        "cat lines | tools count",
        "tools count < lines",
        "(sleep 0.5; cat lines) | tools count",
    ] {
        let retry = fail(line);
        scratch
            .shell(&format!("{retry} < /dev/null"))
            .exits(2)
            .stderr_has("read standard input");
        scratch.shell(&format!("cat lines | {retry}")).prints("2\n");
    }
    let retry = fail("tools deaf < lines");
    scratch.shell(&format!("{retry} < /dev/null")).success();
}

#[test]
fn a_step_with_a_peer_gets_no_input_however_soon_that_ends() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "steps: [{id: a, command: ['true']}, {id: b, needs: [], command: [sleep, '0.3']}, {id: c, needs: [b], script: wc -l | xargs > count}]",
    );
    scratch
        .shell("seq 5 | tools t 2>/dev/null; cat count")
        .prints("0\n");
    scratch
        .shell("seq 5 | tools run --jobs 1 t 2>/dev/null; cat count")
        .prints("5\n");
}
