//! Tokens with a scope.

use serde_json::{Value, json};

use super::workspace;
use crate::support::served::Served;
use crate::support::{Scratch, column, id_of};

pub fn create(scratch: &Scratch, name: &str, flags: &[&str]) -> String {
    scratch
        .run(&[&["token", "create", name], flags].concat())
        .success()
        .stdout
        .trim()
        .to_owned()
}

fn mcp(served: &Served, method: &str, parameters: Value) -> Value {
    served.begin_mcp(method, parameters).event().1
}

#[test]
fn a_token_is_shown_once_stored_as_a_digest_and_revoked_at_once() {
    let scratch = workspace();
    let mut served = Served::start(&scratch, &[]);
    served.token = create(&scratch, "phone", &["--scope", "read"]);
    scratch
        .shell(&format!("grep -rlF {} .", served.token))
        .exits(1);
    scratch.run(&["token", "list"]).stdout_has("phone  read");
    assert!(
        !scratch
            .json(&["token", "list"])
            .to_string()
            .contains(&served.token)
    );
    for (flags, error) in [
        (&["phone", "--scope", "run"][..], "already"),
        (&["other"], "--scope"),
        (&["other", "--scope", "all"], "read, run, approve"),
        (&["other", "--only", "nope"], "no tool matches"),
        (
            &["other", "--scope", "read", "--max-risk", "pure"],
            "limits what a token may run",
        ),
    ] {
        scratch
            .run(&[&["token", "create"], flags].concat())
            .fails(2, error);
    }

    let mut stream = served.begin("GET /api/stream", &[], "");
    stream.event();
    scratch.run(&["token", "revoke", "phone"]).success();
    served
        .send("GET /api/tools", &[], "")
        .refuses(401, "revoked");
    let start = std::time::Instant::now();
    assert!(
        stream.status().is_none() && start.elapsed().as_secs() < 30,
        "an open stream ends too"
    );
    scratch
        .run(&["token", "revoke", "phone"])
        .fails(2, "no token named phone");
}

#[test]
fn each_scope_opens_its_routes_and_no_others() {
    let scratch = workspace();
    scratch.run(&["run", "wipe"]).exits(4);
    let id = id_of(&scratch.runs()[0]).to_owned();
    let mut served = Served::start(&scratch, &["--allow-edit"]);
    let routes = [
        ("GET /api/tools", "read"),
        ("GET /api/daily/runs", "read"),
        ("GET /api/runs/days", "read"),
        ("GET /api/runs/wipe/logs", "read"),
        ("GET /api/runs/ID", "read"),
        ("GET /api/cards", "read"),
        ("GET /api/status", "read"),
        ("GET /metrics", "read"),
        ("GET /api/tools/greet/source", "read"),
        ("GET /api/runs/ID/transcript", "read"),
        ("GET /api/approvals", "read approve"),
        ("POST /api/tools/greet/run", "run"),
        ("POST /api/daily/tools/greet/run", "run"),
        ("POST /api/runs/ID/approve?digest=0", "approve"),
        ("POST /api/runs/ID/deny?digest=0", "approve"),
        ("POST /api/runs/ID/cancel", ""),
        ("POST /api/runs/ID/retry", ""),
        ("POST /api/events/ping", ""),
        ("POST /api/triggers/nightly/fire", ""),
        ("POST /api/pause", ""),
        ("POST /api/resume", ""),
        ("POST /api/cards/1/read", ""),
        ("POST /api/tools", ""),
        ("PUT /api/tools/greet", ""),
        ("PATCH /api/tools/greet", ""),
        ("DELETE /api/tools/greet", ""),
    ];
    for scope in ["read", "run", "approve"] {
        served.token = create(&scratch, scope, &["--scope", scope]);
        for (route, scopes) in routes {
            let status = served.send(&route.replace("ID", &id), &[], "{}").status;
            assert_eq!(
                status != 403,
                scopes.contains(scope),
                "{scope}: {route}: {status}"
            );
        }
        let tools = mcp(&served, "tools/list", json!({}));
        assert_eq!(
            tools["result"]["tools"] != json!([]),
            scope == "run",
            "{tools}"
        );
    }
    served
        .post(&format!("/api/runs/{id}/approve"), json!({}))
        .is(200);
    assert_eq!(
        scratch.json(&["runs", "show", &id])["approvals"][0]["decision"]["by"],
        "token approve"
    );
}

#[test]
fn a_token_runs_only_its_tools_on_both_protocols_and_the_record_names_it() {
    let scratch = workspace();
    scratch.tool("git.log", "risk: read-local\nscript: echo log");
    scratch
        .tool("git.gc", "risk: pure\nsteps: [wipe]")
        .tool("nap", "aliases: [git.nap]\nrisk: pure\nscript: exit");
    let mut served = Served::start(&scratch, &["--only", "git,greet"]);
    let owners = served.post("/api/tools/git.log/run", json!({})).is(200);
    let flags = ["--only", "greet,git", "--max-risk", "read-local"];
    served.token = create(&scratch, "ci", &flags);
    for tool in ["sleep", "git.gc", "git.nap", "absent"] {
        served
            .post(&format!("/api/tools/{tool}/run"), json!({}))
            .refuses(403, "the token ci may not run");
        let refusal = mcp(
            &served,
            "tools/call",
            json!({"name": tool.replace('.', "__")}),
        );
        assert!(
            refusal["error"]["message"]
                .as_str()
                .unwrap()
                .contains("offers no tool"),
            "{refusal}"
        );
    }
    let tools = mcp(&served, "tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(
        column(tools.as_array().unwrap(), "name"),
        ["git__log", "greet"]
    );
    mcp(&served, "tools/call", json!({"name": "git__log"}));
    assert_eq!(
        scratch.runs()[0]["caller"],
        json!({"via": "mcp", "token": "ci", "token_id": scratch.json(&["token", "list"])[0]["id"], "client": "test"})
    );

    let own = served
        .post("/api/tools/greet/run", json!({"who": "Ada"}))
        .is(200);
    assert_eq!(
        (&own["trigger_name"], &own["caller"]["token"]),
        (&json!("manual"), &json!("ci"))
    );
    scratch
        .run(&["history"])
        .stdout_has("API (token ci)")
        .stdout_has("MCP client test (token ci)");
    let path = |run: &Value| format!("/api/runs/{}", id_of(run));
    assert_eq!(served.get(&path(&own))["output"], "hello Ada");
    served
        .post(&format!("{}/retry", path(&own)), json!({}))
        .is(200);
    served
        .send(&format!("GET {}", path(&owners)), &[], "")
        .is(403);

    scratch.run(&["token", "revoke", "ci"]).success();
    served.token = create(&scratch, "ci", &flags);
    served.send(&format!("GET {}", path(&own)), &[], "").is(403);
}

#[test]
fn limits_bind_what_a_token_approves_and_it_reads_no_history_by_trying() {
    let scratch = workspace();
    scratch.tool(
        "send",
        "risk: write-local\napproval: confirm\nscript: echo sent >> log",
    );
    scratch
        .tool("both", "steps: [send, wipe]")
        .tool("leak", "script: echo 'for my eyes' >&2; false");
    let mut served = Served::start(&scratch, &[]);
    let start = |tool: &str| id_of(&scratch.run(&["run", "--json", tool]).json()).to_owned();
    let wipe = start("wipe");
    start("both");
    let failed = start("leak");
    let within_both = id_of(&scratch.json(&["approvals"])[1]).to_owned();
    for (name, limit) in [
        ("named", ["--only", "send"]),
        ("capped", ["--max-risk", "write-local"]),
    ] {
        served.token = create(
            &scratch,
            name,
            &[&["--scope", "approve"], &limit[..]].concat(),
        );
        let send = start("send");
        assert_eq!(
            column(served.get("/api/approvals").as_array().unwrap(), "run_id"),
            [&*send]
        );
        for (id, verb) in [
            (&wipe, "approve"),
            (&wipe, "deny"),
            (&within_both, "approve"),
        ] {
            served
                .post(&format!("/api/runs/{id}/{verb}"), json!({}))
                .refuses(403, "may not decide");
        }
        served.post("/api/tools/send/run", json!({})).is(403);
        served
            .post(&format!("/api/runs/{send}/approve"), json!({}))
            .is(200);
    }
    assert!(scratch.read("log") == "sent\nsent\n" && !scratch.exists("wiped"));
    let refusal = served
        .post(&format!("/api/runs/{failed}/approve"), json!({}))
        .refuses(409, "it is failed");
    assert!(!refusal.to_string().contains("for my eyes"), "{refusal}");
}

#[test]
fn a_broken_file_is_quoted_only_to_a_token_that_may_read() {
    let scratch = workspace();
    scratch.tool("bad", "{script: echo for-my-eyes, timeout: soon}");
    let mut served = Served::start(&scratch, &[]);
    for scopes in ["run", "run,read"] {
        served.token = create(&scratch, &scopes.replace(',', "-"), &["--scope", scopes]);
        let by_api = served.post("/api/tools/bad/run", json!({})).is(422);
        for answer in [by_api, mcp(&served, "tools/call", json!({"name": "bad"}))] {
            assert_eq!(
                answer.to_string().contains("for-my-eyes"),
                scopes.contains("read"),
                "{answer}"
            );
        }
    }
}

#[test]
fn cards_are_resources_only_where_the_client_may_read_them() {
    let scratch = Scratch::with_builtins();
    scratch
        .tool("uses", "secrets: [KEY]\nscript: exit")
        .write(".env", "KEY=hunter2-hunter2");
    scratch
        .run(&["run", "write-card", "--content", "Beans hunter2-hunter2."])
        .success();
    let uri = format!(
        "tools://cards/{}",
        scratch.json(&["card", "list"])[0]["card_id"]
            .as_str()
            .unwrap()
    );
    let reader = create(&scratch, "a", &["--scope", "read"]);
    let runner = create(&scratch, "b", &["--scope", "run"]);
    for (flags, token, may_read) in [
        (&[][..], None, true),
        (&[], Some(&reader), true),
        (&[], Some(&runner), false),
        (&["--only", "write-card"], None, true),
        (&["--only", "add-note"], Some(&reader), false),
        (&["--max-risk", "pure"], None, false),
    ] {
        let mut served = Served::start(&scratch, flags);
        served.token = token.cloned().unwrap_or(served.token);
        let listed = mcp(&served, "resources/list", json!({}))["result"]["resources"].take();
        assert_eq!(
            column(listed.as_array().unwrap(), "uri"),
            Vec::from_iter(may_read.then(|| json!(uri)))
        );
        let read = mcp(&served, "resources/read", json!({"uri": uri}));
        assert_eq!(
            read["result"]["contents"][0]["text"],
            json!(may_read.then_some("Beans [secret:KEY].")),
            "{read}"
        );
    }
    assert_eq!(
        Served::start(&scratch, &[]).get("/api/cards")[0]["content"],
        "Beans [secret:KEY]."
    );
    assert_eq!(scratch.json(&["card", "list"])[0]["read_at"], Value::Null);
}

#[test]
fn a_token_is_told_what_it_may_do() {
    let scratch = workspace();
    let mut served = Served::start(&scratch, &["--allow-edit"]);
    assert_eq!(served.get("/api/workspace")["token"], Value::Null);
    let main = std::mem::replace(
        &mut served.token,
        create(
            &scratch,
            "ci",
            &["--scope", "read,run", "--max-risk", "read-local"],
        ),
    );
    let told = served.get("/api/workspace");
    assert_eq!(
        (&told["token"]["scopes"], &told["allow_edit"]),
        (&json!(["read", "run"]), &json!(false))
    );
    let [greet, wipe] = ["greet", "wipe"].map(|name| served.get(&format!("/api/tools/{name}")));
    assert_eq!(
        (&greet["may_run"], &wipe["may_run"]),
        (&json!(true), &json!(false))
    );
    served.token = main;
    served
        .send(
            "PUT /api/tools/greet",
            &[("Content-Type", "application/json")],
            greet.to_string(),
        )
        .is(200);
}
