//! Globs of tool names among steps and dependencies.

use crate::support::Scratch;

fn with_linters() -> Scratch {
    let scratch = Scratch::new();
    for name in ["lint.b", "lint.a"] {
        scratch.tool(name, &format!("script: echo {name} >> log"));
    }
    scratch.tool("lint.helper", "internal: true\nscript: exit 1");
    scratch
}

#[test]
fn a_glob_stands_for_the_public_tools_that_match_now() {
    let scratch = with_linters();
    scratch.tool("lint.all", "steps: [lint.*, {script: echo end >> log}]");
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["run", "lint.all"]).success();
    assert_eq!(scratch.read("log"), "lint.a\nlint.b\nend\n");

    scratch.write("log", "");
    scratch.tool("lint.c", "script: echo lint.c >> log");
    scratch.run(&["run", "lint.all"]).success();
    assert_eq!(scratch.read("log"), "lint.a\nlint.b\nlint.c\nend\n");
}

#[test]
fn matches_run_side_by_side_as_deps_or_with_needs_and_the_next_step_waits_for_all() {
    let scratch = Scratch::new();
    let meets = |own, other| {
        format!("timeout: 20s\nscript: touch {own}; until test -e {other}; do sleep 0.02; done")
    };
    scratch.tool(
        "pair.a",
        &format!("{}; sleep 0.3; touch late", meets("a", "b")),
    );
    scratch.tool("pair.b", &meets("b", "a"));
    for workflow in [
        "deps: [pair.*]\nscript: rm a b late",
        "steps: [{tool: pair.*, needs: []}, {script: rm a b late}]",
        "steps: [{script: rm a b late, needs: [both]}, {id: both, tool: pair.*, needs: []}]",
    ] {
        scratch.tool("all", workflow).run(&["run", "all"]).success();
    }
}

#[test]
fn a_workflow_never_completes_without_a_tool_that_its_glob_was_meant_for() {
    let scratch = with_linters();
    scratch.tool("typo", "deps: [lnit.*]");
    scratch
        .run(&["run", "typo"])
        .stderr_has("`lnit.*` matches no tool");
    scratch
        .run(&["validate"])
        .exits(1)
        .stdout_has("`lnit.*` matches no tool");

    scratch
        .tool("all", "deps: [lint.*]")
        .tool("lint.new", "scirpt: echo");
    scratch
        .run(&["run", "all"])
        .stderr_has("lint.new is broken");

    scratch
        .tool("lint.new", "script: echo")
        .settings("include: [lint/justfile]");
    scratch.write("lint/justfile", "");
    scratch
        .run(&["run", "all"])
        .stderr_has("may match tasks of lint/justfile");
    assert!(!scratch.exists("log"));
}

#[test]
fn a_glob_has_no_output_and_no_place_in_context() {
    let scratch = with_linters();
    scratch.tool(
        "a",
        "steps: [{id: all, tool: lint.*}]\nresult: '{{ steps.all }}'",
    );
    scratch.tool("b", "context: [lint.*]\nscript: echo");
    let said = scratch.run(&["validate"]).exits(1);
    said.stdout_has("`steps.all` is not defined")
        .stdout_has("a glob can stand only in");
}
