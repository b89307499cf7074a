//! Runs that are started, decided and ended over HTTP.

use nix::sys::signal::Signal;
use serde_json::json;

use super::workspace;
use crate::support::served::Served;
use crate::support::{id_of, wait_for};

#[test]
fn a_run_gives_the_same_record_as_the_command_line() {
    let scratch = workspace();
    scratch.tool("fail", "{mode: command, script: exit 3}");
    let served = Served::start(&scratch, &[]);
    let run = served
        .post("/api/tools/greet/run", json!({"who": "it's $(touch x)"}))
        .is(200);
    assert_eq!(run["output"], "hello it's $(touch x)");
    assert_eq!(run, scratch.json(&["runs", "show", id_of(&run)]));
    assert_eq!(run, served.get("/api/daily/tools/greet/runs/latest"));
    let failed = served
        .send("POST /api/tools/fail/run", &[("Content-Type", "")], "")
        .is(200);
    assert_eq!(
        (&failed["status"], &failed["exit_code"]),
        (&json!("failed"), &json!(3))
    );
    let again = served
        .post(&format!("/api/runs/{}/retry", id_of(&failed)), json!({}))
        .is(200);
    assert_eq!(again["retry_of"], failed["run_id"]);
}

#[test]
fn a_run_that_is_not_waited_for_outlives_its_request_and_can_be_cancelled() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let accepted = served.post("/api/tools/sleep/run?wait=false", json!({}));
    let place = accepted.header("location");
    assert_eq!(served.get(place)["run_id"], accepted.is(202)["run_id"]);
    scratch.wait_for_run("sleep", "running");
    assert_eq!(
        served.post(&format!("{place}/cancel"), json!({})).is(200)["status"],
        "cancelled"
    );
    served
        .post(&format!("{place}/cancel"), json!({}))
        .refuses(409, "already ended");
}

#[test]
fn a_client_that_disconnects_leaves_no_open_run() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let over_mcp = || served.begin_mcp("tools/call", json!({"name": "sleep"}));
    for begin in [
        &|| served.begin("POST /api/tools/sleep/run", &[], ""),
        &over_mcp as &dyn Fn() -> _,
    ] {
        let exchange = begin();
        scratch.wait_for_run("sleep", "running");
        drop(exchange);
        scratch.wait_for_run("sleep", "cancelled");
    }
}

#[test]
fn stopping_the_server_ends_its_runs_and_answers_their_clients() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let waiting = served.begin("POST /api/tools/sleep/run", &[], "");
    let _following = served.begin("GET /api/stream", &[], "");
    scratch.wait_for_run("sleep", "running");
    served.server.signal(Signal::SIGTERM);
    assert_eq!(waiting.response().is(200)["status"], "cancelled");
    served.server.wait().success();
}

#[test]
fn a_parked_run_is_approved_or_denied_once() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    let decide = |verb: &str| {
        let parked = served.post("/api/tools/wipe/run", json!({})).is(202);
        assert_eq!(served.get("/api/approvals"), scratch.json(&["approvals"]));
        let place = format!("/api/runs/{}", id_of(&parked));
        let decided = served.post(&format!("{place}/{verb}"), json!({})).is(200);
        assert_eq!(
            served.get(&place)["approvals"][0]["decision"]["via"],
            "HTTP"
        );
        (
            decided["status"].clone(),
            served.post(&format!("{place}/approve"), json!({})).status,
            scratch.exists("wiped"),
        )
    };
    assert_eq!(decide("deny"), (json!("denied"), 403, false));
    assert_eq!(decide("approve"), (json!("completed"), 409, true));
}

#[test]
fn no_remote_caller_can_grant_admin() {
    let scratch = workspace();
    scratch.tool(
        "pay",
        "{mode: command, risk: financial, command: [touch, paid]}",
    );
    let served = Served::start(&scratch, &[]);
    let place = format!(
        "/api/runs/{}",
        id_of(&served.post("/api/tools/pay/run", json!({})).is(202))
    );
    for options in ["", "?wait=false"] {
        served
            .post(&format!("{place}/approve{options}"), json!({}))
            .refuses(403, "admin");
    }
    assert_eq!(served.get(&place)["status"], "awaiting_approval");
    assert!(!scratch.exists("paid"));
}

#[test]
fn a_server_gives_a_dead_process_its_status_and_dispatches_the_failure() {
    let scratch = workspace();
    scratch.tool("alert", "{mode: command, command: [touch, alerted]}");
    scratch.trigger("on-failure", "{event: run.failed, invokes: alert}");
    let served = Served::start(&scratch, &[]);
    let doomed = scratch.start(&["run", "sleep"]);
    scratch.wait_for_run("sleep", "running");
    drop(doomed);
    wait_for("the alert", || scratch.exists("alerted").then_some(()));
    assert_eq!(
        served.get("/api/tools/sleep/runs/latest")["status"],
        "interrupted"
    );
}

#[test]
fn mcp_over_http_is_narrowed_by_the_same_flags() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--max-risk", "pure"]);
    let call = |name| {
        served
            .begin_mcp(
                "tools/call",
                json!({"name": name, "arguments": {"who": "you"}}),
            )
            .event()
            .1
    };
    assert_eq!(call("greet")["result"]["content"][0]["text"], "hello you");
    assert_eq!(call("wipe")["error"]["code"], -32602);
}

#[test]
fn the_schedules_are_paused_and_a_trigger_is_fired_by_hand() {
    let scratch = workspace();
    scratch.trigger(
        "nightly",
        "{cron: '0 3 * * *', invokes: wipe, approve: [wipe]}",
    );
    scratch.trigger(
        "on-ping",
        "{event: ping, invokes: greet, scope: {who: '{{ event.who }}'}}",
    );
    let served = Served::start(&scratch, &[]);
    served
        .post("/api/pause?for=soon", json!({}))
        .refuses(400, "for");
    let paused = served
        .post("/api/pause?for=2h&reason=new+disk", json!({}))
        .is(200)["paused"]
        .take();
    assert_eq!(paused["reason"], "new disk");
    assert_eq!(scratch.json(&["status"])["paused"], paused);

    let run = served.post("/api/triggers/nightly/fire", json!({})).is(200);
    assert_eq!(
        (&run["status"], &run["trigger_name"]),
        (&json!("completed"), &json!("nightly"))
    );
    assert_eq!(
        served
            .post("/api/triggers/on-ping/fire", json!({"who": "Ada"}))
            .is(200)["output"],
        "hello Ada"
    );
    served
        .post("/api/triggers/nightly/fire", json!({"who": "Ada"}))
        .refuses(422, "takes no payload");
    served
        .post("/api/triggers/absent/fire", json!({}))
        .refuses(404, "absent");

    for was_paused in [true, false] {
        assert_eq!(
            served.post("/api/resume", json!({})).is(200)["changed"],
            was_paused
        );
    }
}
