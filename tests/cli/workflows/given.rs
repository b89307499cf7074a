//! What counts as given to a run, other than its `sources`.

use std::io::Write;
use std::process::Stdio;

use super::{assert_reasons, await_log, log, why, workspace};
use crate::support::Scratch;

#[test]
fn values_count_and_the_reason_names_them_without_showing_them() {
    let scratch = workspace(
        "context: [{id: version, script: cat tag}]\nsecrets: [TOKEN]\nsources: [hold]\nscript: 'true'",
    );
    assert_reasons(
        &scratch,
        &[
            (
                "echo 1 > tag; echo TOKEN=first-token > .env",
                "no earlier success is known",
            ),
            ("echo 2 > tag", "the context value `version` changed"),
            ("echo TOKEN=second-token > .env", "the secret TOKEN changed"),
            ("echo 'vars: {a: 1}' > tools.yaml", "the var `a` changed"),
            (
                "echo 'env: {CC: clang}' >> tools.yaml",
                "the environment variable CC changed",
            ),
            ("echo 'retention: 30d' >> tools.yaml", "skipped"),
            (
                "echo $'\\ntimeout: 1m' >> tools.d/main.yaml",
                "the definition of main changed",
            ),
        ],
    );
    assert_eq!(why(&scratch, &["--jobs", "1"]), "skipped");
    assert_eq!(why(&scratch, &["--var", "a=2"]), "the var `a` changed");
}

#[test]
fn every_variable_counts_but_one_of_the_session_that_the_tool_does_not_name() {
    let mut scratch = workspace("sources: [hold]\nenv: {FIXED: x}\ncommand: [sh, build]");
    scratch.write("build", "echo $GITHUB_SHA");
    why(&scratch, &[]);
    for name in [
        "TERM",
        "SHLVL",
        "SSH_TTY",
        "GITHUB_RUN_ID",
        "INVOCATION_ID",
        "FIXED",
    ] {
        assert_eq!(why(scratch.set(name, "7"), &[]), "skipped", "{name}");
    }
    for name in ["GOOS", "GITHUB_SHA"] {
        let reason = format!("the environment variable {name} changed");
        assert_eq!(why(scratch.set(name, "7"), &[]), reason);
    }
}

#[test]
fn the_time_counts_as_far_as_a_template_uses_it() {
    const CHANGED: &str = "the date or time that it uses changed";
    for (work, next_hour, next_day) in [
        ("script: echo now and today", "skipped", "skipped"),
        ("command: [echo, '{{ now }}']", CHANGED, CHANGED),
        (
            "command: [echo, \"{{ now | strftime('%Y') }}\"]",
            "skipped",
            "skipped",
        ),
        (
            "steps: [{for_each: [a], command: [echo, '{{ item }}{{ today }}']}]",
            "skipped",
            CHANGED,
        ),
        (
            "steps: [{if: today == '2030-01-02', script: echo}]",
            "skipped",
            CHANGED,
        ),
        ("steps: [dated]", "skipped", CHANGED),
    ] {
        let mut scratch = workspace(&format!("sources: [hold]\n{work}"));
        let day = "input_schema: {properties: {day: {type: string, format: date, default: today}}}";
        scratch.tool("dated", &format!("{day}\nscript: echo"));
        let mut at = |time| why(scratch.set("TOOLS_NOW", time), &[]);
        at("2030-01-01T10:00:00Z");
        assert_eq!(at("2030-01-01T11:00:00Z"), next_hour, "{work}");
        assert_eq!(at("2030-01-02T11:00:00Z"), next_day, "{work}");
    }
}

#[test]
fn a_script_file_that_it_starts_is_a_source() {
    for work in [
        "command: [bin/make.sh]",
        "command: [bash, -o, pipefail, bin/make.sh]",
        "command: [sh, -ec, 'true && bin/make.sh']",
        "cwd: bin\nscript: ./make.sh",
        #[cfg(target_os = "linux")]
        "script: cd bin && A=1 timeout 5 ./make.sh > /dev/null",
        "script: if true; then . \"$TOOLS_WORKSPACE_DIR/bin/make.sh\"; fi",
        "env: {PATH: 'bin:{{ env.PATH }}'}\nscript: make.sh",
        "script: sh bin/outer",
        "steps: [{script: bin/make.sh}]",
        "steps: [other]",
        "script: echo a | xargs -n 1 bin/make.sh",
        "command: [find, hold, -exec, bin/make.sh, '{}', ';']",
        #[cfg(target_os = "linux")]
        "script: flock -w 5 log bin/make.sh",
        #[cfg(target_os = "linux")]
        "script: flock log -c 'bin/make.sh now'",
        "script: folder=bin; name=make.sh; $folder/$name",
        "script: ${BUILD:-bin/make.sh}",
        "env: {RUN: sh bin/outer}\nscript: $RUN",
        "script: for it in bin/*.sh; do sh $it; done",
    ] {
        let scratch = workspace(&format!("sources: [hold, ../hold]\n{work}"));
        scratch
            .tool("other", "command: [bin/make.sh]")
            .write("bin/outer", "\"$(dirname \"$0\")/make.sh\"")
            .write("bin/make.sh", "#!/bin/sh\n")
            .set_mode("bin/make.sh", 0o755);
        why(&scratch, &[]);
        assert_eq!(why(&scratch, &[]), "skipped", "{work}");
        scratch.write("bin/make.sh", "#!/bin/sh\ntrue");
        assert_eq!(why(&scratch, &[]), "`bin/make.sh` changed", "{work}");
    }
}

#[test]
fn a_file_that_it_only_writes_or_builds_is_no_script() {
    let scratch = workspace(
        "sources: [hold]\nscript: echo $$ > out.sh; sh -c true > out.js; cp /usr/bin/true built; ./built",
    );
    assert_reasons(&scratch, &[("true", "no earlier success is known")]);
}

#[test]
fn piped_input_is_like_no_other() {
    let scratch = workspace("sources: [hold]\nscript: cat > got");
    for word in ["one", "two"] {
        scratch.write("input", word);
        scratch.shell("tools run main < input").success();
        assert_eq!(scratch.read("got"), word);
    }
    assert_reasons(&scratch, &[("true", "its standard input changed")]);
}

/// Runs `main` with a pipe that stays open, and is empty until the work has begun.
fn with_open_pipe(scratch: &Scratch, line: Option<&str>) -> String {
    let mut command = scratch.command(&["run", "main"]);
    command.stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    if let Some(line) = line {
        await_log(scratch, "began");
        writeln!(pipe, "{line}").unwrap();
    }
    assert!(child.wait().unwrap().success());
    log(scratch)
}

#[test]
fn input_that_has_yet_to_arrive_counts_unless_the_tool_is_known_to_ignore_it() {
    let scratch = workspace("sources: [hold]\nscript: echo began >> log; head -n 1 >> log");
    why(&scratch, &[]);
    log(&scratch);
    assert_eq!(with_open_pipe(&scratch, Some("one")), "began one");
    assert_eq!(with_open_pipe(&scratch, Some("two")), "began two");
    assert_reasons(&scratch, &[("true", "its standard input changed")]);

    scratch.tool("main", "sources: [hold]\nscript: echo began >> log; cksum");
    let late = "{ until [ -s log ]; do sleep 0.02; done; seq 50000; } | tools run main";
    let sum = scratch.shell("seq 50000 | cksum").success().stdout;
    assert_eq!(scratch.shell(late).success().stdout, sum);

    let scratch = workspace("sources: [hold]\nscript: echo began >> log");
    assert_eq!(with_open_pipe(&scratch, None), "began");
    assert_eq!(with_open_pipe(&scratch, None), "");
    assert_eq!(why(&scratch, &[]), "skipped");
}

#[test]
fn a_copy_of_the_graph_is_of_no_use_for_guessing_a_secret() {
    let scratch = workspace("secrets: [PIN]\nsources: [.env]\nscript: 'true'");
    scratch.write(".env", "PIN=12345678");
    let stored = || {
        why(&scratch, &[]);
        let graph = rusqlite::Connection::open(scratch.path(".tools/graph.db")).unwrap();
        [
            "fingerprint ->> '$.success.Ok.key.parts' FROM fingerprints",
            "fingerprint ->> '$.success.Ok.key.digest' FROM fingerprints",
            r#"listing ->> '$.".env"[2]' FROM listings"#,
        ]
        .map(|what| {
            let sql = format!("SELECT {what} ORDER BY rowid DESC");
            graph
                .query_row(&sql, [], |row| row.get::<_, String>(0))
                .unwrap()
        })
    };
    let first = stored();
    scratch
        .shell("tools backup ../copy; test ! -e ../copy/salt; rm -f .tools/salt")
        .success();
    for (before, after) in first.iter().zip(stored()) {
        assert_ne!(*before, after);
    }
}
