//! What runs a script, and the slips that `validate` or the error points out.

use crate::support::Scratch;

#[test]
fn a_bare_shell_or_a_shebang_chooses_the_interpreter() {
    let scratch = Scratch::new();
    scratch.tool("bare", "shell: perl\nscript: print \"bare\\n\";");
    scratch.tool(
        "marked",
        "script: |\n  #!/usr/bin/env -S perl -l\n  print('marked');",
    );
    scratch.tool("strict", "script: |\n  #!/bin/sh\n  false\n  echo reached");
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["run", "bare"]).prints("bare\n");
    scratch.run(&["run", "marked"]).prints("marked\n");
    scratch
        .run(&["run", "strict"])
        .fails(1, "exited with code 1");
}

#[test]
fn likely_slips_are_warnings() {
    let scratch = Scratch::new();
    let code = Some("lets a value run as code");
    for (fields, warning) in [
        (
            "script: \"#!/bin/zsh\\necho\"",
            Some("shell: [/bin/zsh, -c]"),
        ),
        ("shell: perl -w\nscript: print 1", Some("put -e last")),
        ("shell: bash -eu\nscript: echo 1", Some("put -c last")),
        ("shell: bash -euc\nscript: echo 1", None),
        ("shell: [python3, runner.py]\nscript: echo 1", None),
        ("command: [flock, -w, '5', lock, -c, 'echo {{ v }}']", code),
        (
            "command: [env, /usr/bin/python3.12, -X, utf8, -c, 'print({{ v }})']",
            code,
        ),
        ("command: [perl, -lne, 'print {{ v }}']", code),
        ("command: [node, '--eval={{ v }}']", code),
        ("command: [awk, -F, ':', '/{{ v }}/']", code),
        (
            "command: [awk, -v, 'v={{ v }}', '$1 == v', '{{ v }}']",
            None,
        ),
        ("command: [python3, -c, 'import sys', '{{ v }}']", None),
        ("command: [python3, -c, '{{ v }}']", None),
        ("command: [python3, main.py, -c, '{{ v }}']", None),
        ("command: [flock, lock, grep, -c, '{{ v }}']", None),
    ] {
        let report = scratch
            .tool("t", &format!("scope_keys: [v]\n{fields}"))
            .run(&["validate"])
            .success();
        assert_eq!(
            report.stdout.contains("warning:"),
            warning.is_some(),
            "{fields}: {report:?}"
        );
        report.stdout_has(warning.unwrap_or_default());
    }
}

#[test]
fn pwd_names_the_folder_that_a_command_runs_in() {
    let mut scratch = Scratch::new();
    scratch.set("PWD", "/").write("sub/deep/file", "");
    for cwd in ["sub", "./sub/", "sub/deep/.."] {
        scratch.tool("where", &format!("cwd: {cwd}\ncommand: [printenv, PWD]"));
        scratch
            .run(&["run", "where"])
            .prints(&format!("{}\n", scratch.path("sub").display()));
    }
}

#[test]
fn a_pipe_that_was_left_early_is_explained() {
    let scratch = Scratch::new();
    scratch
        .tool("first", "script: yes | head -1")
        .run(&["run", "first"])
        .exits(1)
        .stderr_has("set +o pipefail");
}
