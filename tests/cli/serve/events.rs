//! Webhooks, the events that served runs cause, and the scheduler inside the server.

use nix::sys::signal::Signal;
use serde_json::json;

use super::workspace;
use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{id_of, wait_for};

#[test]
fn any_event_is_a_webhook() {
    let scratch = workspace();
    let trigger = "{event: door.opened, event_filter: {door: front}, invokes: greet, scope: {who: '{{ event.by }}'}}";
    scratch
        .trigger("welcome", trigger)
        .trigger("doze", "{event: dusk, invokes: sleep}");
    let served = Served::start(&scratch, &[]);
    let waited = served
        .post(
            "/api/events/door.opened?wait=true",
            json!({"door": "front", "by": "Ada"}),
        )
        .is(200);
    assert_eq!(
        (&waited[0]["output"], &waited[0]["trigger_name"]),
        (&json!("hello Ada"), &json!("welcome"))
    );
    assert_eq!(
        served
            .post("/api/events/door.opened", json!({"door": "back"}))
            .is(202),
        json!([])
    );

    let line = format!("POST /api/events/dusk?token={}", served.token);
    let accepted = served.send(&line, &[("Authorization", "")], "").is(202);
    assert_eq!(
        id_of(&scratch.wait_for_run("sleep", "running")),
        id_of(&accepted[0])
    );
    served.server.signal(Signal::SIGTERM);
    served.server.wait().success();
}

#[test]
fn a_call_is_answered_before_its_handlers_and_the_server_waits_for_them() {
    let scratch = workspace();
    scratch.tool(
        "follow",
        "{mode: command, script: 'until [ -e go ]; do sleep 0.02; done'}",
    );
    let mut session = McpSession::start(&scratch, &[]);
    scratch.trigger(
        "after",
        "{event: run.completed, event_filter: {tool_name: greet}, invokes: follow}",
    );
    session.call("greet", json!({"who": "you"}));
    drop(session.server.child().stdin.take());
    scratch.wait_for_run("follow", "running");
    scratch.write("go", "");
    session.server.wait().success();
    assert_eq!(scratch.runs()[0]["status"], "completed");
}

#[test]
fn with_daemon_the_server_also_fires_schedules() {
    let scratch = workspace();
    scratch.trigger(
        "noon",
        "{cron: '0 12 * * *', invokes: greet, scope: {who: noon}}",
    );
    let served = Served::start(&scratch, &["--daemon"]);
    wait_for("the slot", || {
        (served.get("/api/triggers")[0]["last_status"] == "completed").then_some(())
    });
    served.server.signal(Signal::SIGTERM);
    let log = served
        .server
        .wait()
        .success()
        .stderr_has("noon: greet completed");
    assert_eq!(log.stdout.trim(), "");
}
