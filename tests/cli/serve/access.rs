//! Who is let in, and what a malformed request is told.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::workspace;
use crate::support::served::Served;
use crate::support::{Scratch, repository};

const RUN: &str = "POST /api/tools/greet/run";
const INPUT: &str = r#"{"who": "you"}"#;

#[test]
fn a_request_without_the_token_or_from_another_site_changes_nothing() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--allow-edit", "--allow-host", "tools.test"]);
    assert!(served.address.starts_with("127.0.0.1:"));
    let lines = [
        RUN,
        "POST /api/daily/tools/greet/run",
        "POST /mcp",
        "DELETE /api/tools/greet",
        "GET /api/stream",
    ];
    for line in lines {
        served
            .send(line, &[("Authorization", "")], INPUT)
            .refuses(401, "a token is required");
        served
            .send(line, &[("Authorization", "Bearer nope")], INPUT)
            .refuses(401, "the token is wrong");
        for origin in ["https://other.test", "http://127.0.0.1:1", "null"] {
            served
                .send(line, &[("Origin", origin)], INPUT)
                .refuses(403, "Origin");
        }
        served
            .send(
                line,
                &[("Host", "other.test"), ("Origin", "http://other.test")],
                INPUT,
            )
            .refuses(403, "Host");
    }
    served
        .send(
            &format!("{RUN}?token={}", served.token),
            &[("Authorization", "")],
            INPUT,
        )
        .is(401);
    assert!(scratch.runs().is_empty() && scratch.exists("tools.d/greet.yaml"));

    served
        .send(
            RUN,
            &[("Origin", &format!("http://{}", served.address))],
            INPUT,
        )
        .is(200);
    served
        .send(
            RUN,
            &[("Host", "tools.test"), ("Origin", "https://tools.test")],
            INPUT,
        )
        .is(200);
}

#[test]
fn a_malformed_request_is_told_why_and_changes_nothing() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let oversized = json!({"who": "x".repeat(4 << 20)}).to_string();
    for line in [
        RUN,
        "POST /api/events/ping",
        "POST /api/tools",
        "PUT /api/tools/greet",
    ] {
        served
            .send(line, &[], r#"{"who": "#)
            .refuses(400, "not valid JSON");
        // An event takes whatever its sender posts.
        if !line.contains("events") {
            served
                .send(line, &[], "[]")
                .refuses(400, "must be a JSON object");
            served
                .send(line, &[], b"{\"who\": \"\xff\"}")
                .refuses(400, "UTF-8");
        }
        served.send(line, &[], &oversized).refuses(413, "4 MiB");
    }
    assert_eq!(served.send("POST /mcp", &[], &oversized).status, 413);
    for line in [
        "POST /api/tools/..%2Fx/run",
        "PUT /api/tools/..%2Fx",
        "DELETE /api/triggers/..%2Fx",
    ] {
        served
            .send(line, &[], "{}")
            .refuses(400, "`../x` is not a valid name");
    }
    served
        .post("/api/events/..%2Fx", json!({}))
        .refuses(400, "`../x`");
    served
        .post("/api/tools/../x/run", json!({}))
        .refuses(404, "there is no");
    served
        .post(
            "/api/tools",
            json!({"name": "../x", "mode": "query", "query": "SELECT 1"}),
        )
        .refuses(422, "name");
    served
        .post("/api/tools/gret/run", json!({}))
        .refuses(404, "no tool named gret");
    served
        .post("/api/tools/greet/run", json!({}))
        .refuses(422, "`who` is required");
    served
        .post("/api/tools/wipe/run?yes=true", json!({}))
        .refuses(400, "yes");
    served
        .send("GET /api/tools/greet/run", &[], "")
        .refuses(405, "GET");
    served
        .send("GET /api/runs?limit=0", &[], "")
        .refuses(400, "limit");
    assert!(scratch.runs().is_empty() && !scratch.exists("x.yaml"));
    assert_eq!(served.get("/api/tools").as_array().unwrap().len(), 3);
}

#[test]
fn the_token_is_private_and_outlasts_a_restart_unless_the_user_chooses_one() {
    let scratch = Scratch::new();
    let first = Served::start(&scratch, &[]);
    assert_eq!(
        first.announced["page"],
        format!("http://{}/#token={}", first.address, first.token)
    );
    assert_eq!(
        scratch
            .path(".tools/serve-token")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert_eq!(Served::start(&scratch, &[]).token, first.token);
    let port = first.address.rsplit(':').next().unwrap();
    scratch
        .run(&["serve", "--port", port])
        .fails(1, "cannot listen");

    scratch
        .write(".env", "TOOLS_TOKEN=short")
        .run(&["serve", "--port", "0"])
        .fails(2, "at least 16");
    let chosen = Served::start(scratch.write(".env", "TOOLS_TOKEN=a-token-of-my-own"), &[]);
    assert!(!chosen.announced.to_string().contains("my-own"));
    chosen
        .send(
            "GET /api/tools",
            &[("Authorization", "Bearer a-token-of-my-own")],
            "",
        )
        .is(200);
    chosen
        .send(
            "GET /api/tools",
            &[("Authorization", &format!("Bearer {}", first.token))],
            "",
        )
        .is(401);
}

#[test]
fn the_page_is_whole_needs_no_token_and_names_no_tool() {
    let scratch = Scratch::with_builtins();
    let served = Served::start(&scratch, &[]);
    let tools = served.get("/api/tools");
    let folder = repository().join("src/serve/page");
    for file in walkdir::WalkDir::new(&folder)
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file())
    {
        let path = match file.path().strip_prefix(&folder).unwrap().to_str().unwrap() {
            "mod.rs" | "types.js" => continue,
            name if name.ends_with(".d.ts") => continue,
            "index.html" => "/".to_owned(),
            name => format!("/page/{name}"),
        };
        let response = served.send(&format!("GET {path}"), &[("Authorization", "")], "");
        assert_eq!(response.status, 200, "{path}");
        assert!(
            response
                .header("content-security-policy")
                .starts_with("default-src 'none'; script-src 'self';")
        );
        for tool in tools.as_array().unwrap() {
            assert!(
                !response.body.contains(tool["name"].as_str().unwrap()),
                "{path} names {}",
                tool["name"]
            );
        }
    }
}

#[test]
fn a_tool_that_reads_the_token_does_not_pass_it_on() {
    let scratch = workspace();
    scratch
        .tool("pry", "{command: [cat, .tools/serve-token, .env]}")
        .write(".env", "");
    let served = Served::start(&scratch, &[]);
    scratch.write(".env", "TOOLS_TOKEN=one-that-the-user-chose");
    let output = &served
        .post("/api/tools/pry/run", serde_json::json!({}))
        .is(200)["output"];
    assert_eq!(
        output,
        "[secret:TOOLS_TOKEN]\nTOOLS_TOKEN=[secret:TOOLS_TOKEN]"
    );
}
