//! Calls to MCP servers over HTTP.

use serde_json::{Value, json};

use super::ASK;
use crate::support::Scratch;
use crate::support::web::{Request, Response, Web};

fn calling(url: &str) -> Scratch {
    let scratch = Scratch::new();
    let headers = "headers: {X-Key: '{{ secrets.KEY }}'}, secrets: [KEY]";
    scratch.settings(&format!(
        "mcp_servers: {{fake: {{url: '{url}', {headers}}}}}"
    ));
    scratch.write(".env", "KEY=hunter2").tool("ask", ASK);
    scratch
}

fn answer(request: &Request, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": request.json()["id"], "result": result})
}

/// A server that keeps a session, answers calls as an event stream, and lives at `/mcp/`.
fn old_server(request: &Request, _: usize) -> Response {
    let info = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "serverInfo": {"name": "old", "version": "1"}});
    match request.json()["method"].as_str() {
        _ if request.target == "/mcp" => Response::new(307, "").header("Location", "/mcp/"),
        Some("initialize") => {
            Response::json(200, &answer(request, info)).header("Mcp-Session-Id", "s1")
        }
        _ if request.header("mcp-session-id") != Some("s1") => Response::new(400, "no session"),
        Some("tools/call") => {
            let result = answer(
                request,
                json!({"content": [{"type": "text", "text": "from afar"}]}),
            );
            Response::new(200, format!("event: message\ndata: {result}\n\n"))
                .header("Content-Type", "text/event-stream")
        }
        _ => Response::new(if request.method == "GET" { 405 } else { 202 }, ""),
    }
}

#[test]
fn an_old_server_gets_one_session_with_the_headers_and_it_is_closed() {
    let web = Web::start(old_server);
    let scratch = calling(&format!("{}/mcp", web.url));
    scratch.tool("twice", "steps: [{id: a, tool: ask}, {id: b, tool: ask}]");
    scratch
        .run(&["run", "twice"])
        .success()
        .stdout_has("from afar");
    let requests: Vec<Request> = web
        .requests()
        .into_iter()
        .filter(|it| it.target == "/mcp/")
        .collect();
    assert_eq!(
        requests
            .iter()
            .filter(|it| it.json()["method"] == "initialize")
            .count(),
        1
    );
    assert!(
        requests
            .iter()
            .all(|it| it.header("x-key") == Some("hunter2"))
    );
    assert!(requests.iter().any(|it| it.method == "DELETE"));
}

#[test]
fn a_stateless_server_gets_the_arguments_that_it_wants_as_headers() {
    let web = Web::start(|request, _| {
        let schema = json!({"type": "object", "properties": {"path": {"type": "string", "x-mcp-header": "Path"}}});
        let mut result = match request.json()["method"].as_str() {
            Some("server/discover") => {
                json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
            }
            Some("tools/list") => json!({"tools": [{"name": "Ask Me", "inputSchema": schema}]}),
            Some("tools/call") => json!({"content": [{"type": "text", "text": "stateless"}]}),
            _ => return Response::new(400, "no handshake here"),
        };
        (result["resultType"], result["ttlMs"], result["cacheScope"]) =
            ("complete".into(), 0.into(), "private".into());
        Response::json(200, &answer(request, result))
    });
    calling(&web.url)
        .run(&["run", "ask", "--path", "north"])
        .prints("stateless");
    assert_eq!(
        web.last().header("mcp-protocol-version"),
        Some("2026-07-28")
    );
    assert_eq!(web.last().header("mcp-param-path"), Some("north"));
}

#[test]
fn a_redirect_to_another_host_is_not_followed() {
    let other = Web::start(old_server);
    let web = Web::always(Response::new(307, "").header("Location", format!("{}/mcp/", other.url)));
    calling(&web.url).run(&["run", "ask"]).fails(1, "307");
    assert!(other.requests().is_empty());
}

#[test]
fn a_refused_key_says_where_a_key_goes() {
    let web = Web::always(Response::new(401, "").header("WWW-Authenticate", "Bearer"));
    calling(&web.url)
        .run(&["run", "ask"])
        .fails(1, "it wants other credentials")
        .stderr_has("Authorization");
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandbox_without_the_network_does_not_reach_it() {
    let web = Web::start(old_server);
    let scratch = calling(&web.url);
    scratch.tool("ask", &format!("{ASK}trust_level: sandboxed"));
    scratch
        .run(&["run", "ask"])
        .fails(3, "does not allow the network");
    assert!(web.requests().is_empty());
}
