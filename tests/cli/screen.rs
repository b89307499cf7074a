//! What a person sees on a terminal: the live tree, tables that fit, and the input of a call to approve.

use crate::support::Scratch;

const ENDLESS: &str =
    "query: WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT count(*) FROM c";

/// The lines that a command leaves on a terminal of this width.
fn shown(scratch: &Scratch, columns: usize, command: &str) -> Vec<String> {
    let mut shell = scratch.terminal_shell();
    shell.send(&format!(
        "stty cols {columns}; echo start$?; tools {command} 2> /dev/null; echo end$?\n"
    ));
    let screen = shell.expect("start0").expect("end0").screen();
    let output = screen
        .split_once("start0\n")
        .unwrap()
        .1
        .split_once("end0")
        .unwrap()
        .0;
    let lines: Vec<String> = output.lines().map(String::from).collect();
    assert!(
        lines.iter().all(|line| line.chars().count() <= columns),
        "too wide:\n{output}"
    );
    lines
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn the_tree_is_redrawn_while_a_call_runs_and_is_left_in_its_final_state() {
    let scratch = Scratch::new();
    scratch
        .tool("quick", "query: SELECT 1")
        .tool("endless", ENDLESS)
        .tool("chain", "steps: [quick, endless]");
    let mut terminal = scratch.in_terminal(&["run", "chain"]);
    terminal
        .expect("endless  running")
        .expect("chain  running")
        .expect("endless  running");
    terminal
        .send(crate::support::pty::CTRL_C)
        .dies_of_interrupt()
        .expect("chain was cancelled");
    let screen = terminal.screen();
    let after_last_erasure = screen.rsplit_once("\x1b[2K").unwrap().1;
    let tree = console::strip_ansi_codes(after_last_erasure);
    let tree: Vec<_> = tree
        .lines()
        .take(3)
        .map(|line| line.trim_start_matches('\r').rsplit_once(' ').unwrap().0)
        .collect();
    assert_eq!(
        tree,
        [
            "✗ chain  cancelled",
            "  ✓ quick  completed",
            "  ✗ endless  cancelled"
        ],
        "{screen}"
    );
}

#[test]
fn each_attempt_has_a_header_and_a_retry_says_why() {
    let scratch = Scratch::new();
    scratch
        .write(".env", "TOKEN=hunter2-hunter2\n")
        .tool("chain", "steps: [flaky]")
        .tool("flaky", "secrets: [TOKEN]\nretry: {attempts: 2, delay: 10ms}\nscript: test -e tried || { touch tried; printf \"bad $TOKEN\" >&2; exit 7; }");
    scratch
        .in_terminal(&["run", "chain"])
        .expect("✗ flaky  failed")
        .expect("\n↻ flaky tries again in 10ms; attempt 1: exited with code 7: bad [secret:TOKEN]")
        .expect("✓ flaky  completed")
        .exits(0);
}

#[test]
fn history_keeps_its_detail_readable_at_any_width() {
    let scratch = Scratch::new();
    scratch.tool(
        "publish-the-weekly-report",
        "script: echo could not reach the server >&2; exit 7",
    );
    scratch.run(&["run", "publish-the-weekly-report"]).exits(1);
    let detail = "exited with code 7: could not reach the server";
    assert!(shown(&scratch, 160, "history")[1].ends_with(&format!("manual   {detail}")));
    let narrow = shown(&scratch, 80, "history");
    assert_eq!(
        words(&narrow[0]),
        ["RUN", "TOOL", "STATUS", "STARTED", "TOOK"]
    );
    assert_eq!(narrow[2..], [format!("    {detail}")]);
    assert_eq!(
        words(&shown(&scratch, 40, "history")[2]),
        ["STATUS", "failed"]
    );
}

#[test]
fn rows_too_wide_for_a_table_are_shown_one_by_one() {
    let scratch = Scratch::new();
    let long = "several words in a row ".repeat(4);
    scratch.tool(
        "wide",
        &format!("query: SELECT 7 AS id, '{long}' AS a, '{long}' AS b, '{long}' AS c"),
    );
    assert_eq!(
        words(&shown(&scratch, 120, "run wide")[0]),
        ["id", "a", "b", "c"]
    );
    let narrow = shown(&scratch, 80, "run wide");
    assert_eq!(
        words(&narrow.join(" ")),
        words(&format!("id 7 a {long} b {long} c {long}"))
    );
}

#[test]
fn maps_within_a_result_are_shown_as_yaml() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "output: json\nscript: |\n  echo '{\"days\": [{\"day\": \"Mon\", \"notes\": 2}]}'",
    );
    assert_eq!(
        shown(&scratch, 80, "run t"),
        ["days  - day: Mon", "        notes: 2"]
    );
}

#[test]
fn the_catalog_fits_eighty_columns() {
    let scratch = Scratch::with_builtins();
    scratch.run(&["run", "process-day"]).success();
    for command in [
        "list",
        "templates",
        "show process-day",
        "stats",
        "history --all",
        "triggers list",
        "next",
    ] {
        assert!(shown(&scratch, 80, command).len() > 1, "{command}");
    }
}

#[test]
fn a_call_to_approve_ends_with_its_whole_input_and_folds_long_scripts() {
    let scratch = Scratch::new();
    let script = "  echo long\n".repeat(30);
    scratch.tool("look", &format!("scope_keys: [path]\nscript: |\n{script}"));
    scratch.tool(
        "wipe",
        &format!(
            "approval: confirm\nscope_keys: [path, script]\ncontext: [look]\nscript: |\n{script}"
        ),
    );
    let arguments = [
        "run",
        "wipe",
        "--path",
        "old",
        "--script",
        "1\n2\n3\n4\n5\n6\n7",
    ];
    let expected = "  risk: write-local\n  context:\n  - look (write-local) path=old\n  shell: bash -e -o pipefail -c\n  \
        script: (30 lines not shown)\n\nInput:\n  path: old\n  script: |-\n    1\n    2\n    3\n    4\n    5\n    6\n    7\n\n";
    let screen = scratch.in_terminal(&arguments).expect("[y/N]").screen();
    assert!(
        screen.ends_with(&format!("wipe needs approval:\n{expected}Run wipe? [y/N] ")),
        "{screen}"
    );
    scratch.run(&arguments).exits(4);
    scratch.run(&["approvals"]).stdout_has(expected);
    assert_eq!(
        scratch.json(&["approvals"])[0]["approval"]["preview"]["script"],
        "echo long\n".repeat(30)
    );
}
