//! The ops tools that only read.

use serde_json::{Value, json};

use super::{ask, token, workspace};
use crate::support::mcp_session::{McpSession, text_of};
use crate::support::served::Served;
use crate::support::{column, id_of};

#[test]
fn each_gives_what_its_route_gives_also_in_the_sandbox() {
    let (scratch, id) = workspace();
    let served = Served::start(&scratch, &[]);
    for (tool, input, route) in [
        (
            "ops.history",
            json!({"tool": "job"}),
            "runs?tool=job".to_owned(),
        ),
        ("ops.run", json!({"run_id": "job"}), format!("runs/{id}")),
        ("ops.diff", json!({"run_id": id}), format!("runs/{id}/diff")),
        (
            "ops.source",
            json!({"name": "job"}),
            "tools/job/source".into(),
        ),
    ] {
        let expected = served.get(&format!("/api/{route}"));
        assert_eq!(ask(&scratch, tool, input.clone()), expected);
        if cfg!(target_os = "linux") {
            let boxed =
                json!({"trust_level": "sandboxed", "steps": [{"tool": tool, "with": input}]});
            scratch.tool("boxed", &boxed.to_string());
            assert_eq!(ask(&scratch, "boxed", json!({})), expected);
        }
    }
    scratch.tool("broken", "scirpt: echo");
    assert_eq!(
        ask(&scratch, "ops.status", json!({}))["concerns"],
        served.get("/api/status")["concerns"]
    );
    assert_eq!(
        ask(&scratch, "ops.validate", json!({}))["problems"][0]["file"],
        "tools.d/broken.yaml"
    );
    assert_eq!(
        ask(
            &scratch,
            "ops.validate",
            json!({"name": "broken", "text": "script: echo"})
        )["valid"],
        true
    );
    assert!(scratch.call("ops.schema", json!({})).success().stdout.len() < 32 * 1024);
    assert!(
        ask(&scratch, "ops.schema", json!({"field": "retry"}))
            .to_string()
            .contains("max_delay")
    );
    scratch
        .call("ops.schema", json!({"field": "retyr"}))
        .fails(1, "`retry`");
    scratch
        .call("ops.run", json!({"run_id": "nope"}))
        .fails(1, "there is no run `nope`");
}

#[test]
fn a_log_comes_in_small_pages_that_lose_and_repeat_no_line() {
    let (scratch, _) = workspace();
    scratch
        .write(".env", "KEY=hunter2-hunter2")
        .tool("long", "secrets: [KEY]\nsteps: [{id: a, script: seq 1 5000}, {id: b, script: seq 5001 9000}, {id: c, script: 'echo bad $KEY >&2'}]");
    scratch.run(&["run", "long"]).success();
    for (wanted, first) in [(json!({}), 1), (json!({"tail": 5001}), 4001)] {
        let mut input = wanted;
        let mut numbers = Vec::new();
        input["run_id"] = "long".into();
        loop {
            let page = scratch.call("ops.log", input.clone()).success();
            assert!(page.stdout.len() < 20_000);
            let page = page.json();
            let lines = page["lines"].as_array().unwrap();
            numbers.extend(
                lines
                    .iter()
                    .filter_map(|line| line.as_str()?.parse::<u32>().ok()),
            );
            if page["next_cursor"].is_null() {
                break;
            }
            input["cursor"] = page["next_cursor"].clone();
        }
        assert!(
            numbers == Vec::from_iter(first..=9000),
            "{} lines",
            numbers.len()
        );
    }
    let found = ask(
        &scratch,
        "ops.log",
        json!({"run_id": "long", "grep": "(?i)BAD"}),
    );
    assert!(found["lines"][0].as_str().unwrap().starts_with("[long.c "));
    assert_eq!(found["lines"][1], "[stderr] bad [secret:KEY]");
    scratch.tool("careless", "script: echo hunter2-hunter2");
    let source = ask(&scratch, "ops.source", json!({"name": "careless"}));
    assert!(source["text"].as_str().unwrap().contains("[secret:KEY]"));
    scratch
        .call("ops.log", json!({"run_id": "long", "cursor": "x"}))
        .fails(1, "no place in this log");
}

#[test]
fn a_long_output_and_many_calls_do_not_crowd_out_the_failure() {
    let (scratch, _) = workspace();
    scratch.tool("many", "steps: [{for_each: range(30), script: 'seq 9000; [ $ARG_ITEM != 29 ]', with: {item: '{{ item }}'}}]");
    scratch.run(&["run", "many"]).exits(1);
    let run = ask(&scratch, "ops.run", json!({"run_id": "many"}));
    assert_eq!(
        column(run["children"].as_array().unwrap(), "status"),
        ["failed"]
    );
    assert_eq!(run["children_left_out"], 29);
    assert!(run.to_string().len() < 16_000);

    let items = "for_each: range(60), if: item > 24, with: {item: '{{ item }}'}";
    scratch.tool(
        "some",
        &format!("steps: [{{{items}, script: '[ $ARG_ITEM != 59 ] || [ ! -e bad ]'}}]"),
    );
    scratch.run(&["run", "some"]).success();
    scratch.write("bad", "").run(&["run", "some"]).exits(1);
    let run = ask(&scratch, "ops.run", json!({"run_id": "some"}));
    assert_eq!(run["children"][0]["status"], "failed");
    let diff = ask(&scratch, "ops.diff", json!({"run_id": "some"}));
    assert_eq!(diff["steps"][0]["after"]["status"], "failed");
    assert!(diff["steps_left_out"].as_u64() >= Some(34));
}

#[test]
fn a_servers_only_binds_them_as_it_binds_its_api() {
    let (scratch, _) = workspace();
    scratch.tool(
        "later",
        "steps: [{script: 'true', approval: confirm}, {tool: ops.log, with: {run_id: job}}]",
    );
    let input = json!({"run_id": "job"});
    let whole = Served::start(&scratch, &[])
        .post("/api/tools/ops.log/run", input.clone())
        .is(200);
    let served = Served::start(&scratch, &["--only", "ops,later"]);
    let refused = served.post("/api/tools/ops.log/run", input.clone()).is(200);
    assert_eq!(refused["error"], "there is no run `job`");
    assert_eq!(
        served.get(&format!("/api/runs/{}", id_of(&whole)))["output"],
        Value::Null
    );

    // The limit stays with the run, whoever takes it up.
    let parked = served.post("/api/tools/later/run", json!({})).is(202);
    scratch
        .run(&["approve", id_of(&parked)])
        .fails(1, "there is no run `job`");

    // Someone else's run gives nothing away to the one who approves it.
    let parked = scratch.run(&["run", "--json", "later"]).json();
    let approved = served
        .post(&format!("/api/runs/{}/approve", id_of(&parked)), json!({}))
        .is(200);
    assert!(approved["status"] == "completed" && !approved.to_string().contains("dtaa"));

    let local = McpSession::start(&scratch, &["--only", "ops"]).call("ops__log", input);
    assert!(text_of(&local).contains("dtaa"));
}

#[test]
fn a_token_gets_through_them_only_what_it_could_get_from_the_api() {
    let (scratch, id) = workspace();
    scratch.tool("mine", "command: [echo, mine]");
    scratch.run(&["run", "mine"]).success();
    let owners = scratch.json(&["run", "ops.log", "job"]);
    let mut served = Served::start(&scratch, &[]);
    let call = |served: &Served, tool: &str, input: Value| {
        served
            .post(&format!("/api/tools/{tool}/run"), input)
            .is(200)
    };

    served.token = token(&scratch, "runner", "run", "ops,mine");
    assert_eq!(call(&served, "ops.history", json!({}))["status"], "denied");
    assert_eq!(
        call(&served, "ops.log", json!({"run_id": id}))["status"],
        "denied"
    );
    let own = call(&served, "mine", json!({}));
    assert_eq!(
        call(&served, "ops.log", json!({"run_id": id_of(&own)}))["output"]["lines"],
        json!(["mine"])
    );

    served.token = token(&scratch, "reader", "run,read", "ops,mine");
    let history = call(&served, "ops.history", json!({}))["output"].take();
    let tools = column(history.as_array().unwrap(), "tool_name");
    assert!(tools.contains(&json!("mine")) && !tools.contains(&json!("job")));
    for (tool, input) in [
        ("ops.run", json!({"run_id": id})),
        ("ops.log", json!({"run_id": "job"})),
        ("ops.diff", json!({"run_id": "mine", "other": id})),
        ("ops.source", json!({"name": "job"})),
        ("ops.validate", json!({"name": "job"})),
        ("ops.write", json!({"name": "job", "text": "script: echo"})),
    ] {
        let run = call(&served, tool, input);
        assert!(
            run["error"].as_str().unwrap().contains("there is no"),
            "{run}"
        );
    }
    for text in ["steps: [job]", "steps: [jbo]"] {
        let run = call(
            &served,
            "ops.validate",
            json!({"name": "mine", "text": text}),
        );
        assert!(
            run["error"]
                .as_str()
                .unwrap()
                .ends_with("is outside --only"),
            "{run}"
        );
    }
    // The owner's run of an ops tool holds the other tool's log, also once that tool is gone.
    std::fs::remove_file(scratch.path("tools.d/ops/ops.log.yaml")).unwrap();
    scratch.run(&["sync"]);
    assert!(owners["output"].to_string().contains("dtaa.txt"));
    assert_eq!(
        served.get(&format!("/api/runs/{}", id_of(&owners)))["output"],
        Value::Null
    );
}

#[test]
fn a_private_run_is_withheld_and_so_is_what_they_had_already_read_of_it() {
    let (scratch, _) = workspace();
    scratch
        .settings("notes_dir: notes")
        .write(
            "notes/2026-03-01.md",
            "Saw the doctor about my knee again today.",
        )
        .tool(
            "read",
            "query: SELECT entry_id, content FROM notes\nreturns: row",
        )
        .tool(
            "shout",
            "steps: [read, {command: [echo, '{{ steps.read.content | reverse }}']}]",
        );
    scratch.run(&["run", "shout"]).success();
    let earlier = scratch.json(&["run", "ops.log", "shout"]);
    assert!(earlier["output"].to_string().contains("eenk"));

    scratch.write(
        "notes/2026-03-01.md",
        "---\nprivate: true\n---\nSaw the doctor about my knee again today.",
    );
    for (tool, run) in [
        ("ops.log", "shout"),
        ("ops.run", "shout"),
        ("ops.run", id_of(&earlier)),
    ] {
        let shown = ask(&scratch, tool, json!({"run_id": run})).to_string();
        assert!(
            !shown.contains("eenk") && !shown.contains("doctor about"),
            "{shown}"
        );
    }
    let served = Served::start(&scratch, &[]);
    assert!(
        !served
            .get(&format!("/api/runs/{}", id_of(&earlier)))
            .to_string()
            .contains("eenk")
    );
}
