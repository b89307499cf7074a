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
fn a_likely_slip_is_a_warning() {
    Scratch::new()
        .tool("t", "shell: perl -w\nscript: print 1")
        .run(&["validate"])
        .success()
        .stdout_has("warning:")
        .stdout_has("put -e last");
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
