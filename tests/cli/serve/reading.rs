//! The routes that only look.

use serde_json::{Value, json};

use super::workspace;
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

#[test]
fn each_route_gives_what_its_command_gives() {
    let scratch = Scratch::with_builtins();
    scratch.tool(
        "chatty",
        "{mode: command, script: 'echo out; echo err >&2'}",
    );
    scratch.run(&["note", "add", "Planted beans."]).success();
    scratch
        .run(&["run", "process-day", "--date", "today"])
        .success();
    let run = scratch.json(&["run", "chatty"]);
    let served = Served::start(&scratch, &[]);
    let id = id_of(&run);
    let logs = format!("/runs/{}/logs", id_of(&run));
    let pairs: [(&str, &[&str]); 9] = [
        ("/tools", &["list"]),
        ("/tools/templates", &["templates"]),
        (
            "/tools/process_day/transcript",
            &["transcript", "process-day"],
        ),
        (
            "/tools/process-day/calendar",
            &["history", "process-day", "--calendar"],
        ),
        ("/triggers", &["triggers", "list"]),
        ("/triggers/events", &["triggers", "events"]),
        (
            "/triggers/nightly-reflection",
            &["triggers", "show", "nightly-reflection"],
        ),
        ("/cards", &["card", "list"]),
        (&logs, &["runs", "logs", id]),
    ];
    for (path, command) in pairs {
        let expected = scratch.json(command);
        assert_ne!(expected, json!([]), "{path}");
        assert_eq!(served.get(&format!("/api{path}")), expected, "{path}");
        assert_eq!(served.get(&format!("/api/daily{path}")), expected, "{path}");
    }
    let shown = served.get("/api/tools/process-day");
    for (key, value) in scratch.json(&["show", "process-day"]).as_object().unwrap() {
        assert_eq!(&shown[key], value, "{key}");
    }
    served
        .send("GET /api/tools/list-notes/runs/latest", &[], "")
        .refuses(404, "has not run yet");

    let card = served.get("/api/cards?unread=true&date=today")[0]["card_id"]
        .as_str()
        .unwrap()
        .replace('/', "%2F");
    served
        .post(&format!("/api/cards/{card}/read"), json!({}))
        .is(200);
    assert_eq!(served.get("/api/cards?unread=true"), json!([]));
}

#[test]
fn history_is_counted_and_filtered_by_local_day() {
    let mut scratch = workspace();
    scratch.settings("timezone: Asia/Kathmandu");
    for (now, who) in [
        ("2026-03-24T18:14:00Z", "before"),
        ("2026-03-24T18:16:00Z", "after"),
    ] {
        scratch
            .set("TOOLS_NOW", now)
            .run(&["run", "greet", "--who", who])
            .success();
    }
    scratch.run(&["run", "wipe"]).exits(4);
    let served = Served::start(&scratch, &[]);
    assert_eq!(
        served.get("/api/runs/days"),
        json!({"2026-03-24": {"completed": 1}, "2026-03-25": {"completed": 1, "awaiting_approval": 1}})
    );
    let inputs = |options| {
        column(
            served
                .get(&format!("/api/runs?{options}"))
                .as_array()
                .unwrap(),
            "scope",
        )
    };
    assert_eq!(inputs("day=2026-03-24"), [json!({"who": "before"})]);
    assert_eq!(
        inputs("since=today&status=completed"),
        [json!({"who": "after"})]
    );
    assert_eq!(inputs("tool=greet&limit=1"), [json!({"who": "after"})]);
}

#[test]
fn the_stream_tells_of_other_processes_and_resumes_by_id() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let mut stream = served.begin("GET /api/stream", &[], "");
    assert_eq!(stream.event().1["type"], "ready");
    let printed = scratch
        .run(&["run", "--events", "greet", "--who", "you"])
        .success()
        .json_lines();
    let (ids, changes): (Vec<String>, Vec<Value>) = (0..3).map(|_| stream.event()).unzip();
    assert_eq!(
        column(&changes, "status"),
        ["queued", "running", "completed"]
    );
    for key in ["type", "name", "args", "cid", "run_id", "parent_run_id"] {
        assert_eq!(column(&changes, key), column(&printed, key));
    }
    scratch.tool("new", "{mode: query, query: SELECT 1}");
    assert_eq!(stream.event().1["type"], "definitions");

    let resume = |id: &str| {
        let mut resumed = served.begin("GET /api/stream", &[("Last-Event-ID", id)], "");
        resumed.event();
        resumed.event()
    };
    assert_eq!(resume(&ids[0]), (ids[1].clone(), changes[1].clone()));
    assert_eq!(resume("999").1["type"], "gap");
    scratch
        .database("graph.db")
        .execute("DELETE FROM changes WHERE id <= ?", [&ids[1]])
        .unwrap();
    assert_eq!(resume(&ids[0]).1["type"], "gap");
}

#[test]
fn history_takes_several_statuses_and_pages_by_id() {
    let scratch = Scratch::new();
    scratch.tool(
        "job",
        "{timeout: 50ms, input_schema: {properties: {do: {type: string}}}, script: 'eval $ARG_DO'}",
    );
    for work in ["false", "sleep 5", "true"] {
        scratch.run(&["run", "job", "--do", work]);
    }
    let served = Served::start(&scratch, &[]);
    let trouble = served.get("/api/runs?status=failed,timed_out");
    assert_eq!(
        column(trouble.as_array().unwrap(), "status"),
        ["timed_out", "failed"]
    );
    let older = served.get(&format!("/api/runs?before={}", id_of(&trouble[0])));
    assert_eq!(older, json!([trouble[1]]));
    served
        .send("GET /api/runs?status=failed,broke", &[], "")
        .refuses(400, "broke");
    assert_eq!(served.get("/api/tools/job/calendar")[0]["failures"], 2);
    assert_eq!(
        served.get("/api/tools/job/calendar/runs?day=today&status=failed,timed_out"),
        trouble
    );
}

#[test]
fn a_calendar_tells_cancelled_from_failed_and_a_skipped_run_says_why() {
    let scratch = Scratch::new();
    let dated = "input_schema: {properties: {date: {type: string, format: date}}}";
    scratch.tool(
        "wipe",
        &format!("{{risk: destructive-local, command: ['true'], {dated}}}"),
    );
    scratch.tool("idle", "{skip_if: 1 < 2, command: ['true']}");
    scratch
        .run(&["run", "wipe", "--date", "2026-03-24"])
        .exits(4);
    scratch.run(&["runs", "cancel", id_of(&scratch.runs()[0])]);
    let served = Served::start(&scratch, &[]);
    let day = json!({"date": "2026-03-24", "status": "cancelled", "runs": 1});
    assert_eq!(served.get("/api/tools/wipe/calendar"), json!([day]));
    assert_eq!(
        served.get("/api/tools/wipe/calendar/runs?day=2026-03-24")[0]["status"],
        "cancelled"
    );
    assert_eq!(
        scratch.json(&["run", "idle"])["hint"],
        "its `skip_if` was true: 1 < 2"
    );
}

#[test]
fn every_fault_of_an_input_names_its_field() {
    let scratch = Scratch::new();
    scratch.tool(
        "post",
        "
        input_schema:
          required: [body]
          properties: {body: {type: string}, title: {type: string, minLength: 3}, sizes: {items: {type: integer}}}
        command: ['true']
        ",
    );
    let served = Served::start(&scratch, &[]);
    let refusal = served
        .post(
            "/api/tools/post/run",
            json!({"title": "a", "sizes": [1, "x"]}),
        )
        .is(422);
    let mut paths = column(refusal["error"]["fields"].as_array().unwrap(), "path");
    paths.sort_by_key(Value::to_string);
    assert_eq!(
        paths,
        [json!(["body"]), json!(["sizes", "1"]), json!(["title"])]
    );
    assert_eq!(served.get("/api/cards/unread"), json!({"count": 0}));
    assert_eq!(served.get("/api/notes/days"), json!({}));
    assert!(!scratch.exists(".tools/journal.db"));
}

#[test]
fn a_call_of_a_for_each_names_its_item_also_when_a_retry_keeps_it() {
    let scratch = Scratch::new();
    scratch.write(".env", "TOKEN=hunter2hunter2\n");
    scratch.tool(
        "check",
        "{scope_keys: [name], secrets: [TOKEN], command: [test, '{{ name }}', '!=', c]}",
    );
    scratch.tool(
        "each",
        r#"
        steps:
          - {tool: check, for_each: '["hunter2hunter2", "b", "c", "d"]', if: item != "b", with: {name: "{{ item }}"}}
        "#,
    );
    scratch.run(&["run", "each"]).exits(1);
    scratch
        .run(&["runs", "retry", id_of(&scratch.json(&["history"])[0])])
        .exits(1);
    let served = Served::start(&scratch, &[]);
    let runs = served.get("/api/runs");
    assert_eq!(runs.as_array().unwrap().len(), 2);
    for run in runs.as_array().unwrap() {
        let run = served.get(&format!("/api/runs/{}", id_of(run)));
        assert_eq!(
            column(run["children"].as_array().unwrap(), "item"),
            [
                json!({"name": "[secret:TOKEN]", "number": 1, "total": 3}),
                json!({"name": "c", "number": 2, "total": 3})
            ]
        );
    }
}
