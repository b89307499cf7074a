//! `runs diff`, its route, and the `changed` of `run.failed`.

use serde_json::json;

use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

const DUMP: &str = r#"
    env: {HOST: "{{ vars.host }}"}
    script: echo "$(date +%T).$$ dumped $$ rows from $HOST"
"#;

/// `backup` has completed once, and then failed after its definitions, its vars and its input changed.
fn with_failed_backup() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .settings("vars: {host: attic, unused: 1}")
        .tool("dump", DUMP)
        .tool("upload", "script: echo sent")
        .tool("backup", "scope_keys: [level]\nsteps: [dump, upload]")
        .tool(
            "alert",
            "scope_keys: [text]\nscript: echo \"$ARG_TEXT\" > told",
        )
        .trigger(
            "on-failure",
            "event: run.failed\ninvokes: alert\nscope: {text: '{{ event.changed or \"none\" }}'}",
        )
        .run(&["run", "backup", "--level", "low"])
        .success();
    scratch
        .settings("vars: {host: cellar, unused: 2}")
        .tool(
            "upload",
            "script: echo sent; echo retry 1; echo retry 2; echo no space left >&2; exit 3",
        )
        .run(&["run", "backup", "--level", "high"])
        .exits(1);
    scratch
}

#[test]
fn a_failure_is_compared_with_the_last_success() {
    let scratch = with_failed_backup();
    let diff = scratch.json(&["runs", "diff", "backup"]);
    assert_eq!(
        diff["input"],
        json!([{"name": "level", "before": "low", "after": "high"}])
    );
    assert_eq!(
        diff["vars"],
        json!([{"name": "host", "before": "attic", "after": "cellar"}])
    );
    let definitions = diff["definitions"].as_array().unwrap();
    assert_eq!(column(definitions, "tool_name"), ["upload"]);
    assert_eq!(definitions[0]["fields"], json!(["script"]));
    let steps = diff["steps"].as_array().unwrap();
    assert_eq!(column(steps, "step"), ["dump", "upload"]);
    assert_eq!(steps[1]["before"]["status"], "completed");
    assert_eq!(steps[1]["after"]["status"], "failed");
    let lines = diff["log"]["lines"].as_array().unwrap();
    assert_eq!(diff["log"]["count"], 3, "{lines:?}");
    let retries = lines.iter().find(|line| line["text"] == "retry 1");
    assert_eq!(retries.unwrap()["times"], 2);

    let changed = diff["changed"].as_str().unwrap();
    let start = "definition: upload (script); vars: host; input: level; steps: ";
    assert!(changed.starts_with(start), "{changed}");
    assert_eq!(scratch.read("told").trim_end(), changed);
    scratch
        .run(&["runs", "diff", "backup"])
        .stdout_has("-script: echo sent\n")
        .stdout_has("no space left");
}

#[test]
fn two_runs_that_differ_only_in_times_and_counts_have_no_change() {
    let scratch = Scratch::new();
    scratch.settings("vars: {host: attic}").tool("dump", DUMP);
    let first = scratch.json(&["run", "dump"]);
    scratch
        .run(&["runs", "diff", "dump"])
        .fails(2, "no other run of dump that completed");
    scratch.run(&["run", "dump"]).success();
    let diff = scratch.json(&["runs", "diff", "dump"]);
    assert_eq!(diff["before"]["run_id"], first["run_id"]);
    assert_eq!(diff["log"], json!({"count": 0, "lines": []}));

    scratch
        .run(&["run", "--var", "host=shed", "dump"])
        .success();
    let diff = scratch.json(&["runs", "diff", id_of(&first), "dump"]);
    assert_eq!(
        diff["vars"],
        json!([{"name": "host", "before": "shed", "after": "attic"}])
    );
}

#[test]
fn a_secret_in_the_vars_is_neither_stored_nor_shown() {
    let scratch = Scratch::new();
    scratch
        .write(".env", "KEY=very-secret-words\n")
        .tool("t", "secrets: [KEY]\ncommand: [echo, '{{ vars.url }}']");
    for url in ["a/very-secret-words", "b/very-secret-words"] {
        scratch.settings(&format!("vars: {{url: {url}}}"));
        scratch.run(&["run", "t"]).success();
    }
    let shown = scratch.run(&["runs", "diff", "t"]).stdout_has("url").stdout;
    let sql = "SELECT group_concat(vars) FROM catalogs";
    let stored = scratch.database("graph.db");
    let stored: String = stored.query_row(sql, [], |row| row.get(0)).unwrap();
    assert!(!(shown + &stored).contains("very-secret"));
}

#[test]
fn the_route_gives_the_same_but_for_what_its_caller_may_not_see() {
    let scratch = with_failed_backup();
    let mut served = Served::start(&scratch, &[]);
    let diff = served.get("/api/runs/backup/diff");
    assert_eq!(diff, scratch.json(&["runs", "diff", "backup"]));

    let token = scratch.run(&["token", "create", "phone", "--scope", "read"]);
    served.token = token.stdout.trim().to_owned();
    assert_eq!(
        served.get("/api/runs/backup/diff")["vars"],
        json!([{"name": "host", "before": "withheld", "after": "withheld"}])
    );

    let mark = "INSERT INTO withheld_trees VALUES (?, 0, 0)";
    let database = scratch.database("graph.db");
    database.execute(mark, [id_of(&diff["before"])]).unwrap();
    let withheld = served.get("/api/runs/backup/diff");
    assert_eq!(withheld["steps"], diff["steps"]);
    assert_eq!(withheld["input"], json!([]));
    assert_eq!(withheld["log"]["count"], 0);
    assert!(
        withheld["changed"]
            .as_str()
            .unwrap()
            .starts_with("withheld")
    );
}
