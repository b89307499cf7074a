//! `history`, `runs`, `stats`, `prune` and `backup`.

use std::io::BufRead;

use serde_json::json;

use crate::support::{Output, Scratch, column, id_of};

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("good", "script: echo out; echo err >&2")
        .tool("bad", "script: printf '\\033[2Jboom' >&2; exit 3")
        .tool("chain", "steps: [good]");
    scratch
}

fn run_at(scratch: &Scratch, tool: &str, time: &str) {
    assert!(
        Output::of(scratch.command(&["run", tool]).env("TOOLS_NOW", time))
            .code
            .is_some()
    );
}

fn tools_in(scratch: &Scratch, filter: &[&str]) -> Vec<serde_json::Value> {
    column(
        scratch
            .json(&[&["history"], filter].concat())
            .as_array()
            .unwrap(),
        "tool_name",
    )
}

#[test]
fn the_record_has_every_key_of_the_contract_and_is_the_same_everywhere() {
    let scratch = workspace();
    let run = scratch.json(&["run", "chain"]);
    let keys = "run_id tool_name display_name trigger_name status scope output error exit_code started_at completed_at duration_seconds \
                scheduled_for parent_run_id cid session_id card_id container_slug retry_of output_truncated children";
    assert_eq!(
        keys.split(' ')
            .filter(|key| run.get(key).is_none())
            .collect::<Vec<_>>(),
        Vec::<&str>::new()
    );
    assert_eq!(
        (&run["trigger_name"], &run["children"][0]["exit_code"]),
        (&json!("manual"), &json!(0))
    );
    assert_eq!(scratch.json(&["runs", "show", &id_of(&run)[..5]]), run);
}

#[test]
fn history_filters_newest_first() {
    let scratch = workspace();
    run_at(&scratch, "good", "2026-03-01T10:00:00Z");
    run_at(&scratch, "bad", "2026-03-24T10:00:00Z");
    run_at(&scratch, "chain", "2026-03-25T11:00:00Z");
    assert_eq!(tools_in(&scratch, &[]), ["chain", "bad", "good"]);
    assert_eq!(
        tools_in(&scratch, &["--all", "--limit", "2"]),
        ["good", "chain"]
    );
    assert_eq!(
        tools_in(&scratch, &["--status", "success"]),
        ["chain", "good"]
    );
    assert_eq!(tools_in(&scratch, &["--status", "failed"]), ["bad"]);
    assert_eq!(
        tools_in(&scratch, &["--since", "yesterday"]),
        ["chain", "bad"]
    );
    assert_eq!(tools_in(&scratch, &["--since", "2h"]), ["chain"]);
    assert_eq!(tools_in(&scratch, &["good"]), ["good"]);
    scratch
        .run(&["history", "goood"])
        .fails(2, "did you mean `good`?");
    scratch
        .run(&["history", "--since", "lately"])
        .fails(2, "--since");
    let stats = scratch.json(&["stats"]);
    assert_eq!(
        json!(["tool_name", "runs", "completed", "failed"].map(|key| &stats[0][key])),
        json!(["good", 2, 2, 0])
    );
    assert_eq!(scratch.json(&["stats", "bad"])[0]["failed"], 1);
}

#[test]
fn terminal_escapes_in_an_error_are_shown_as_text() {
    let scratch = workspace();
    scratch.tool(
        "odd",
        "preconditions: [{script: 'false', message: \"\\e[2Jboom\"}]\ncommand: ['true']",
    );
    let run = scratch.run(&["run", "odd", "--json"]).json();
    for arguments in [&["history"][..], &["runs", "show", id_of(&run)]] {
        assert!(
            !scratch
                .run(arguments)
                .success()
                .stdout_has("\\x1b[2Jboom")
                .stdout
                .contains('\x1b')
        );
    }
}

#[test]
fn an_id_must_be_a_unique_prefix() {
    let scratch = workspace();
    scratch
        .shell("for n in $(seq 17); do tools run good; done")
        .success();
    let mut starts: Vec<String> = scratch
        .runs()
        .iter()
        .map(|run| id_of(run)[..1].to_owned())
        .collect();
    starts.sort();
    let shared = starts.windows(2).find(|pair| pair[0] == pair[1]).unwrap();
    scratch
        .run(&["runs", "show", &shared[0]])
        .fails(2, "more than one run");
    for unknown in ["zzz", "", "%"] {
        scratch
            .run(&["runs", "show", unknown])
            .fails(2, "there is no run");
    }
}

#[test]
fn logs_follow_a_run_until_it_ends() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "script: echo first; until test -e go; do sleep 0.02; done; echo second >&2",
    );
    let running = scratch.start(&["run", "t"]);
    let run = scratch.wait_for_run("t", "running");
    let mut follower = scratch.start_unread(&["runs", "logs", "--follow", id_of(&run)]);
    let mut lines = std::io::BufReader::new(follower.child().stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "first");
    scratch.write("go", "");
    assert_eq!(lines.collect::<Vec<_>>(), ["second"]);
    follower.wait().success();
    running.wait().success();
    assert_eq!(
        column(
            scratch
                .json(&["runs", "logs", id_of(&run)])
                .as_array()
                .unwrap(),
            "stream"
        ),
        ["stdout", "stderr"]
    );
}

#[test]
fn a_long_log_keeps_both_ends_and_says_what_was_cut() {
    let scratch = Scratch::new();
    scratch.settings("max_log_size: 64KiB");
    scratch
        .tool("t", "command: [seq, 200000]")
        .shell("tools run t | tail -1")
        .prints("200000\n");
    let log = scratch
        .run(&["runs", "logs", id_of(&scratch.runs()[0])])
        .success()
        .stdout_has("bytes cut")
        .stdout;
    assert!(log.starts_with("1\n2\n") && log.ends_with("199999\n200000\n") && log.len() < 100_000);
}

#[test]
fn a_reader_that_leaves_causes_no_panic() {
    let scratch = workspace();
    scratch.tool(
        "rows",
        "query: WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000) SELECT i FROM n",
    );
    scratch
        .shell("tools run rows | head -1; tools history | head -c 3")
        .prints("[\nRUN");
    assert_eq!(scratch.runs()[0]["status"], "completed");
}

#[test]
fn prune_removes_whole_old_trees_and_never_a_waiting_one() {
    let scratch = workspace();
    scratch
        .settings("approval_expiry: 1y")
        .tool("asks", "approval: confirm\ncommand: [ls]");
    for (tool, time) in [
        ("asks", "2026-01-01T00:00:00Z"),
        ("chain", "2026-01-02T00:00:00Z"),
        ("good", "2026-03-20T00:00:00Z"),
        ("good", "2026-03-21T00:00:00Z"),
    ] {
        run_at(&scratch, tool, time);
    }
    scratch.run(&["prune"]).fails(2, "--older-than");
    scratch
        .run(&["prune", "--older-than", "30d", "--dry-run"])
        .prints("would remove 1 run, with their calls and logs\n");
    assert_eq!(
        scratch.json(&["prune", "--older-than", "30d"])["removed"],
        1
    );
    assert_eq!(tools_in(&scratch, &["--all"]), ["good", "good", "asks"]);
    assert_eq!(scratch.json(&["prune", "--keep", "1"])["removed"], 1);
    assert_eq!(scratch.json(&["show", "good"])["run_count"], 1);
    let sql = "SELECT count(*) FROM run_logs";
    let graph = scratch.database("graph.db");
    assert_eq!(graph.query_row(sql, [], |row| row.get(0)), Ok(1));
}

#[test]
fn retention_applies_by_itself() {
    let scratch = workspace();
    run_at(&scratch, "bad", "2026-01-01T00:00:00Z");
    run_at(&scratch, "chain", "2026-03-01T00:00:00Z");
    scratch
        .settings("retention: 60d")
        .run(&["run", "good"])
        .success();
    assert_eq!(tools_in(&scratch, &[]), ["good", "chain"]);
}

#[test]
fn a_backup_restores_runs_and_notes() {
    let scratch = Scratch::new();
    scratch
        .tool("add", "query: INSERT INTO notes (content) VALUES ('kept')")
        .tool("read", "query: SELECT content FROM notes\nreturns: value");
    scratch.run(&["run", "add"]).success();
    scratch.run(&["backup", "copy"]).success();
    scratch.run(&["backup", "copy"]).fails(2, "exists already");
    scratch
        .shell("test \"$(ls -A copy | xargs)\" = 'graph.db journal.db' && rm -r .tools && cp -r copy .tools")
        .success();
    scratch.run(&["run", "read"]).prints("kept");
    assert_eq!(tools_in(&scratch, &[]), ["read", "add"]);
}
