//! What people who come from Task, just or Dagu write first.

use super::{run_main, workspace};

const WHERE: &str = "echo $(basename $PWD) $A $B";

#[test]
fn inline_steps_tests_and_globs_have_their_tools_cwd_and_env() {
    let scratch = workspace(&format!(
        "
        context: [{{id: word, script: 'echo two$A'}}]
        cwd: site
        env: {{A: one, B: '{{{{ context.word }}}}'}}
        sources: [page]
        preconditions: ['test -e page -a $A = one']
        steps: [{{script: '{WHERE}'}}, {{script: '{WHERE}', cwd: other, env: {{B: own}}}}, called]"
    ));
    scratch
        .tool("called", "script: test -e tools.d && echo none$A")
        .write("site/page", "")
        .write("other/x", "");
    assert_eq!(
        scratch.run(&["run", "main", "-q"]).success().stderr,
        "site one two\nother one own\nnone\n"
    );
    scratch
        .run(&["run", "main"])
        .success()
        .stderr_has("it is up to date");
}

#[test]
fn a_commands_finally_cleans_up_where_it_worked() {
    let scratch =
        workspace("cwd: site\nenv: {JUNK: tmp}\nscript: touch tmp\nfinally: [{script: rm $JUNK}]");
    scratch.write("tmp", "mine").write("site/page", "");
    run_main(&scratch, 0);
    assert!(scratch.exists("tmp") && !scratch.exists("site/tmp"));
}

#[test]
fn the_workspaces_folder_is_known_wherever_it_is_called_from() {
    let scratch = workspace("cwd: site\nscript: test $TOOLS_WORKSPACE_DIR/site -ef . && hello");
    scratch
        .settings("env: {PATH: '{{ env.TOOLS_WORKSPACE_DIR }}/bin:{{ env.PATH }}'}")
        .write("site/page", "");
    scratch
        .write("bin/hello", "#!/bin/sh\necho hello")
        .set_mode("bin/hello", 0o755);
    scratch.shell("cd site && tools run main").prints("hello\n");
}

#[test]
fn an_unset_variable_is_named_with_the_way_to_allow_it() {
    let scratch = workspace("sources: ['{{ env.BIN }}']\nscript: 'true'");
    scratch.settings("env: {BIN: bin, STYLE: \"{{ 'plain' if env.CI else 'rich' }}\"}");
    scratch
        .run(&["run", "main"])
        .fails(1, "env STYLE in tools.yaml")
        .stderr_has("env.CI | default('')");
}

#[test]
fn a_steps_description_stands_in_the_graph() {
    let scratch = workspace("steps: [{id: load, description: Reads the files, script: cat}]");
    scratch
        .run(&["show", "main"])
        .stdout_has("load  Reads the files");
}

#[test]
fn validate_explains_the_habits_that_do_not_carry_over() {
    for (yaml, said) in [
        (
            "script: |\n  ! grep -q master branch\n  echo pushed",
            "end the line with `|| exit 1`",
        ),
        (
            "script: echo {{ vars.stage }}",
            "add `env: {VALUE: \"{{ vars.stage }}\"}`",
        ),
        ("script: echo {{ env.HOME }}", "write \"$HOME\""),
        (
            "steps: [{for_each: [a], script: 'echo {{ item }}'}]",
            "write \"$ARG_ITEM\"",
        ),
        (
            "steps: [{script: a}, {script: b, depends: a}]",
            "did you mean `needs`?",
        ),
        ("script: a\nstatus: [b]", "did you mean `up_to_date`?"),
        (
            "env: {A: b}\nsteps: [other]",
            "put it in the tools that are called",
        ),
        (
            "context: [{id: dir, script: mktemp -d}]\ncwd: '{{ context.dir }}'\nscript: a\nfinally: [{script: b}]",
            "give each of its commands a `cwd`",
        ),
    ] {
        let output = workspace(yaml)
            .tool("other", "script: a")
            .run(&["validate"]);
        assert!(
            format!("{}{}", output.stdout, output.stderr).contains(said),
            "{yaml}: {output:?}"
        );
    }
    for script in [
        "a\n  ! b",
        "! a || exit 1\n  b",
        "if a &&\n  ! b\n  then c; fi",
        "echo '{{ .Id }} {{ steps.x.y }}'",
    ] {
        let output = workspace(&format!("script: |\n  {script}"))
            .run(&["validate"])
            .success();
        assert!(
            format!("{}{}", output.stdout, output.stderr).contains("no problems"),
            "{script}: {output:?}"
        );
    }
}
