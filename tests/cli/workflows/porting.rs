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
