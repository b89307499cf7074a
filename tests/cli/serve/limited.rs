//! What `--only` and `--max-risk` keep from the API, on a server and on a token.

use serde_json::json;

use super::tokens::create;
use super::workspace;
use crate::support::served::Served;
use crate::support::{column, id_of};

#[test]
fn a_servers_flags_bind_the_main_token_on_every_route_that_runs_something() {
    let scratch = workspace();
    scratch.tool("mark", "script: touch marked");
    scratch.trigger("on-ping", "event: ping\ninvokes: mark");
    let parked = scratch.run(&["run", "--json", "wipe"]).json();
    for flags in [["--only", "greet"], ["--max-risk", "pure"]] {
        let served = Served::start(&scratch, &flags);
        served
            .post("/api/tools/greet/run", json!({"who": "you"}))
            .is(200);
        let approve = format!("/api/runs/{}/approve", id_of(&parked));
        for path in [
            "/api/tools/mark/run",
            "/api/events/ping?wait=true",
            "/api/pause",
            &approve,
        ] {
            served
                .post(path, json!({}))
                .refuses(403, "this server may not");
        }
        served
            .post("/api/triggers/on-ping/fire", json!({}))
            .is(if flags[0] == "--only" { 404 } else { 403 });
        scratch
            .run(&["serve", "--allow-edit", flags[0], flags[1]])
            .fails(2, "--allow-edit");
    }
    assert!(!scratch.exists("marked") && !scratch.exists("wiped"));
}

#[test]
fn a_tokens_only_binds_what_it_reads() {
    let scratch = workspace();
    scratch
        .tool("payroll", "steps: [{tool: greet, with: {who: payroll}}, {script: exit 1}]")
        .tool("payroll-ask", "approval: confirm\ncommand: [echo]")
        .tool("payroll-card", "query: INSERT INTO cards (content, date, card_type) VALUES ('payroll', '2026-01-01', 'x')")
        .tool("payroll-broken", "scirpt: echo")
        .trigger("payroll-nightly", "cron: 0 3 * * *\ninvokes: payroll")
        .trigger("payroll-event", "event: payroll.due\ninvokes: payroll");
    let own = scratch.json(&["run", "greet", "--who", "you"]);
    let other = scratch.run(&["run", "--json", "payroll"]).json();
    scratch.run(&["run", "payroll-ask"]).exits(4);
    scratch.run(&["run", "payroll-card"]).success();
    let mut served = Served::start(&scratch, &[]);
    let lists = [
        "tools",
        "tools/greet",
        "graph",
        "triggers",
        "triggers/events",
        "runs?all=true",
        "status",
        "approvals",
        "cards",
        "workspace",
        "stats",
    ];
    let mentions = |served: &Served, list: &str| {
        served
            .get(&format!("/api/{list}"))
            .to_string()
            .contains("payroll")
    };
    for list in lists {
        assert!(mentions(&served, list), "{list}");
    }

    served.token = create(&scratch, "phone", &["--scope", "read", "--only", "greet"]);
    for list in lists {
        assert!(!mentions(&served, list), "{list}");
    }
    let runs = served.get("/api/runs?all=true");
    assert_eq!(column(runs.as_array().unwrap(), "run_id"), [id_of(&own)]);
    let days = served.get("/api/runs/days");
    assert_eq!(
        days.as_object().unwrap().values().collect::<Vec<_>>(),
        [&json!({"completed": 1})]
    );
    assert_eq!(served.get("/api/cards/unread")["count"], 0);
    assert_eq!(
        served.get(&format!("/api/runs/{}", id_of(&own)))["output"],
        "hello you"
    );
    let root = format!("runs/{}", id_of(&other));
    let call = format!("runs/{}/logs", id_of(&other["children"][0]));
    for path in [
        "tools/payroll",
        "tools/payroll/source",
        "triggers/payroll-nightly",
        "runs/payroll/logs",
        &root,
        &call,
    ] {
        served
            .send(&format!("GET /api/{path}"), &[], "")
            .refuses(404, "there is no");
    }
    served.send("GET /metrics", &[], "").refuses(403, "may not");
    let mut stream = served.begin("GET /api/stream", &[], "");
    stream.event();
    scratch.run(&["run", "payroll"]).exits(1);
    scratch.run(&["run", "greet", "--who", "again"]).success();
    assert_eq!(stream.event().1["args"], json!({"who": "again"}));
}

#[test]
fn a_put_of_json_keeps_the_files_comments() {
    let scratch = workspace();
    let text = "# Head.\ndescription: Old. # Beside.\n# Above the steps.\nsteps:\n  # First.\n  - script: echo one\n  - script: echo two # Second.\n# Foot.\n";
    scratch.write("tools.d/both.yaml", text);
    let served = Served::start(&scratch, &["--allow-edit"]);
    let put = |body: serde_json::Value| {
        served
            .send(
                "PUT /api/tools/both",
                &[("Content-Type", "application/json")],
                body.to_string(),
            )
            .is(200);
        scratch.read("tools.d/both.yaml")
    };
    let mut shown = served.get("/api/tools/both");
    shown["description"] = "New.".into();
    assert_eq!(put(shown), text.replace("Old.", "New."));
    assert_eq!(
        put(
            json!({"description": "New.", "steps": [{"script": "echo one"}, {"script": "echo 2"}]})
        ),
        "# Head.\ndescription: New. # Beside.\n# Above the steps.\n# Second.\nsteps:\n# First.\n- script: echo one\n- script: echo 2\n# Foot.\n"
    );
}
