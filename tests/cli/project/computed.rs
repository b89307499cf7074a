//! Vars that a command computes.

use super::count;
use crate::support::{Scratch, id_of};

fn on_a_branch() -> Scratch {
    let scratch = Scratch::new();
    scratch.settings("computed: {branch: 'echo >> asked; cat HEAD', unread: exit 1}");
    scratch.write("HEAD", "main\n");
    scratch.tool("say", "command: [echo, 'on {{ vars.branch }}']");
    scratch
}

#[test]
fn it_is_worked_out_once_in_a_tree_and_only_if_it_is_read() {
    let scratch = on_a_branch();
    scratch.tool(
        "quiet",
        "steps: [{if: 'false', command: [echo, '{{ vars.branch }}']}]",
    );
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["run", "quiet"]).success();
    scratch
        .run(&["run", "--dry-run", "say"])
        .stdout_has("{{ vars.branch }}");
    scratch
        .run(&["run", "say", "--var", "branch=given"])
        .prints("on given\n");
    assert_eq!(count(&scratch, "asked"), 0);

    scratch.tool("all", "deps: [say]\nsteps: [say, say]");
    assert_eq!(scratch.json(&["run", "all"])["output"], "on main\n");
    assert_eq!(count(&scratch, "asked"), 1);

    scratch.tool(
        "fails",
        "command: [echo, \"{{ vars.unread | default('x') }}\"]",
    );
    scratch
        .run(&["run", "fails"])
        .fails(1, "vars.unread cannot be computed: exited with code 1");
}

#[test]
fn it_holds_after_an_approval_and_in_a_retry() {
    let scratch = on_a_branch();
    scratch.tool("ship", "approval: confirm\nenv: {B: '{{ vars.branch }}'}\nscript: echo $B >> shipped; test -e fixed");
    let parked = scratch.run(&["--json", "run", "ship"]).exits(4).json();
    scratch.write("HEAD", "other");
    scratch.run(&["approve", id_of(&parked)]).exits(1);
    scratch.write("fixed", "");
    scratch
        .run(&["runs", "retry", id_of(&parked), "--yes"])
        .success();
    assert_eq!(scratch.read("shipped"), "main\nmain\n");
}

#[test]
fn a_new_value_keeps_a_tool_from_being_skipped() {
    let scratch = on_a_branch();
    scratch
        .write("in", "")
        .tool("build", "sources: [in]\nsteps: [say]");
    let run = || scratch.json(&["run", "build"])["status"].clone();
    assert_eq!([run(), run()], ["completed", "skipped"]);
    scratch.write("HEAD", "other");
    assert_eq!([run(), run()], ["completed", "skipped"]);
}

#[test]
fn templates_see_the_machine_unless_a_parameter_has_the_name() {
    let scratch = Scratch::new();
    let os = std::env::consts::OS;
    let arch = std::env::consts::ARCH;
    scratch.tool(
        "here",
        &format!("skip_if: os == '{os}' and arch == '{arch}'\nscript: exit 1"),
    );
    assert_eq!(scratch.json(&["run", "here"])["status"], "skipped");
    scratch.tool(
        "own",
        "params: {os: {type: string, default: null}}\ncommand: [echo, '<{{ os }}>']",
    );
    scratch.run(&["run", "own"]).prints("<>\n");
    scratch
        .run(&["run", "own", "--os", "plan9"])
        .prints("<plan9>\n");
}
