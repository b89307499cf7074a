//! What a newcomer meets first: `init`, `--help`, `list`, and a tool that has a command's name.

use crate::support::{Scratch, column};

#[test]
fn either_start_names_the_other_and_the_crontab() {
    let full = Scratch::bare("full").run(&["init"]).success();
    full.stderr_has("tools run process-day")
        .stderr_has("tools init --empty")
        .stderr_has("tools cron import");
    let scratch = Scratch::bare("empty");
    let empty = scratch.run(&["init", "--empty"]).success();
    empty
        .stderr_has("tools new NAME")
        .stderr_has("tools cron import")
        .stderr_has("`tools init` adds");
    scratch.run(&["init"]).success();
    scratch.run(&["show", "process-day"]).success();
}

#[test]
fn the_help_has_every_command_once_under_a_heading() {
    let scratch = Scratch::bare("work");
    let help = scratch.run(&["--help"]).success().stdout;
    let reference = scratch.run(&["man", "--markdown"]).success().stdout;
    for command in reference
        .lines()
        .filter_map(|line| line.strip_prefix("## tools ")?.split(' ').next())
    {
        assert_eq!(
            help.matches(&format!("\n  {command} ")).count(),
            1,
            "{command} in\n{help}"
        );
    }
    let group = help
        .split("\n\n")
        .find(|group| group.starts_with("Approvals:"))
        .unwrap();
    let names: Vec<_> = group
        .lines()
        .skip(1)
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(names, ["approvals", "approve", "deny"]);
    assert!(!help.contains("Commands:"), "{help}");
    assert_eq!(scratch.run(&["help"]).success().stdout, help);
}

#[test]
fn the_short_help_has_the_everyday_commands_and_points_to_the_rest() {
    let scratch = Scratch::bare("work");
    let short = scratch.run(&["-h"]).success().stdout;
    let group = short
        .split("\n\n")
        .find(|group| group.starts_with("Everyday commands:"))
        .unwrap();
    let names: Vec<_> = group
        .lines()
        .skip(1)
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(
        names.join(" "),
        "init run exec list show new validate status history runs triggers doctor"
    );
    assert!(!short.contains("backfill"), "{short}");
    assert!(
        short.ends_with("`tools --help` lists all the commands.\n"),
        "{short}"
    );

    assert_eq!(scratch.run(&[]).exits(2).stderr, short);
    assert_eq!(scratch.run(&["-C", ".", "-h"]).success().stdout, short);
    assert_eq!(scratch.run(&["-h", "--help"]).success().stdout, short);
    scratch
        .run(&["--help", "-h"])
        .success()
        .stdout_has("backfill");
    scratch
        .run(&["backfill", "-h"])
        .success()
        .stdout_has("--from <DATE>");
}

#[test]
fn the_table_starts_with_ones_own_tools_and_json_stays_sorted() {
    let scratch = Scratch::with_builtins();
    scratch.tool("zip-photos", "script: 'true'");
    assert!(
        scratch
            .run(&["list"])
            .success()
            .stdout
            .lines()
            .nth(1)
            .unwrap()
            .starts_with("zip-photos")
    );
    assert_eq!(
        column(scratch.json(&["list"]).as_array().unwrap(), "name")
            .pop()
            .unwrap(),
        "zip-photos"
    );
}

#[test]
fn max_risk_counts_all_that_a_tool_can_reach() {
    let scratch = Scratch::new();
    scratch
        .tool("wipe", "{script: 'true', risk: destructive-local}")
        .tool("look", "{script: 'true', risk: read-local}");
    scratch.tool("looks", "{steps: [{tool: look}], risk: read-local}");
    scratch.tool("wipes", "{steps: [{tool: wipe}], risk: read-local}");
    scratch.tool(
        "wipes-first",
        "{script: 'true', deps: [wipes], risk: read-local}",
    );
    scratch.tool(
        "wipes-inline",
        "{steps: [{script: 'true', risk: destructive-local}], risk: read-local}",
    );
    scratch.tool(
        "calls-nothing-known",
        "{steps: [{tool: gone}], risk: read-local}",
    );
    let listed = scratch
        .run(&["list", "--max-risk", "read-local", "--json"])
        .success()
        .json();
    assert_eq!(
        column(listed.as_array().unwrap(), "name"),
        ["look", "looks"]
    );
    scratch
        .run(&["list", "inline"])
        .success()
        .stdout_has("destructive-local");
}

#[test]
fn a_command_with_a_tools_name_says_how_to_run_the_tool() {
    let scratch = Scratch::new();
    assert!(
        !scratch
            .run(&["backup", "first"])
            .stderr
            .contains("tools run")
    );
    scratch
        .tool("backup", "script: 'true'")
        .tool("tick", "script: 'true'");
    let once = scratch.run(&["backup", "second"]).success().stderr;
    assert_eq!(once.matches("`tools run backup`").count(), 1, "{once}");
    scratch
        .run(&["backup", "--host", "nas"])
        .fails(2, "`tools run backup`");
    scratch.run(&["tick"]).prints("");
    scratch.run(&["run", "backup"]).prints("");

    scratch.tool(
        "misc",
        "{name: show-state, aliases: [status], script: 'true'}",
    );
    assert!(
        scratch
            .run(&["status", "--json"])
            .success()
            .stderr_has("`tools run status`")
            .json()
            .is_object()
    );
    scratch.tool("history", "{name: shell-history, script: 'true'}");
    assert!(
        !scratch
            .run(&["history"])
            .success()
            .stderr
            .contains("tools run history")
    );
}
