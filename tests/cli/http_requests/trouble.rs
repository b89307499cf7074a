//! Requests that fail, are redirected or are tried again.

use std::time::Duration;

use super::{KEY, calling};
use crate::support::id_of;
use crate::support::web::{Response, Web};

const RETRY: &str = "retry: {attempts: 4, delay: 1ms}\n";

fn redirect(status: u16, to: &str) -> Response {
    Response::new(status, "").header("Location", to)
}

#[test]
fn passing_faults_are_retried_after_the_wait_that_the_server_asks_for() {
    let web = Web::start(|_, earlier| match earlier {
        0 => Response::new(200, "cut").header("Content-Length", 9),
        1 => Response::new(503, ""),
        2 => Response::new(429, "").header("Retry-After", 1),
        _ => Response::new(200, "at last"),
    });
    let run = calling(&web, RETRY).json(&["run", "call"]);
    assert_eq!(
        (run["output"].as_str(), run["attempts"].as_u64()),
        (Some("at last"), Some(4))
    );
    assert!(web.requests()[3].at - web.requests()[2].at >= Duration::from_secs(1));
}

#[test]
fn a_lasting_refusal_is_not_retried_and_shows_the_masked_reason() {
    for (response, fields, message) in [
        (
            Response::new(404, format!("no {KEY} here")),
            RETRY,
            "404 Not Found: no [secret:KEY] here",
        ),
        (
            Response::new(429, "").header("Retry-After", 86_400),
            RETRY,
            "a wait of 86400s",
        ),
        (Response::new(503, ""), "", "503 Service Unavailable"),
    ] {
        let web = Web::always(response);
        calling(&web, fields)
            .run(&["run", "call"])
            .fails(1, message);
        assert_eq!(web.requests().len(), 1);
    }
}

#[test]
fn a_silent_server_is_left_at_each_deadline() {
    let web = Web::start(|_, _| {
        loop {
            std::thread::park();
        }
    });
    let run = calling(&web, "timeout: 300ms\nretry: {attempts: 2, delay: 1ms}")
        .run(&["run", "--json", "call"]);
    assert_eq!(run.exits(124).json()["attempts"], 2);
}

#[test]
fn a_response_over_the_limit_fails_whether_or_not_it_was_announced() {
    let announced = Web::always(Response::new(200, "").header("Content-Length", 1 << 30));
    calling(&announced, RETRY)
        .run(&["run", "call"])
        .fails(1, "larger than the limit of 16 MiB");
    assert_eq!(announced.requests().len(), 1);
    let web = Web::always(Response::new(200, "0123456789"));
    calling(&web, "max_bytes: 9")
        .run(&["run", "call"])
        .fails(1, "larger than the limit of 9 bytes");
    calling(&web, "max_bytes: 10")
        .run(&["run", "call"])
        .prints("0123456789");
}

#[test]
fn a_redirect_keeps_headers_on_the_same_host_and_drops_them_on_another() {
    let other = Web::always(Response::new(200, "there"));
    let away = format!("{}/z", other.url);
    let web = Web::start(move |request, _| {
        if request.target == "/x" {
            redirect(308, "y")
        } else {
            redirect(303, &away)
        }
    });
    let fields = "headers: {X-Key: '{{ secrets.KEY }}', Cookie: c, Accept: text/plain}\njson: '{{ secrets.KEY }}'";
    calling(&web, fields).run(&["run", "call"]).prints("there");
    let near = web.last();
    let far = other.last();
    assert_eq!(
        (&*near.target, near.header("x-key"), near.json().as_str()),
        ("/y", Some(KEY), Some(KEY))
    );
    assert_eq!(
        (&*far.method, far.body.len(), far.header("accept")),
        ("GET", 0, Some("text/plain"))
    );
    assert_eq!(
        far.headers.keys().collect::<Vec<_>>(),
        ["accept", "accept-encoding", "host", "user-agent"]
    );
}

#[test]
fn a_redirect_that_would_hand_over_a_body_or_a_secret_or_never_end_fails() {
    let other = Web::always(Response::new(200, ""));
    let away = other.url.clone();
    let web = Web::start(move |request, _| redirect(307, &format!("{away}{}", request.target)));
    calling(&web, "json: {a: 1}")
        .run(&["run", "call"])
        .fails(1, "would be given the request's body");
    calling(&web, "params: {k: '{{ secrets.KEY }}'}")
        .run(&["run", "call"])
        .fails(1, "a secret in the address");
    assert!(other.requests().is_empty());
    calling(&Web::always(redirect(302, "/x")), "")
        .run(&["run", "call"])
        .fails(1, "the limit of 10 times");
    calling(&Web::always(redirect(302, "file:///x")), "")
        .run(&["run", "call"])
        .fails(1, "not a web address");
}

#[test]
fn a_post_is_sent_again_only_if_the_server_cannot_have_acted_or_the_tool_says_that_it_is_safe() {
    let cut_short = || Response::new(200, "cut").header("Content-Length", 9);
    for (response, fields, requests) in [
        (Response::new(500, ""), "", 1),
        (Response::new(504, ""), "method: PATCH", 1),
        (cut_short(), "", 1),
        (Response::new(429, ""), "", 4),
        (Response::new(503, ""), "", 4),
        (Response::new(500, ""), "method: PUT", 4),
        (cut_short(), "idempotent: true", 4),
        (cut_short(), "risk: read-remote", 4),
        (
            Response::new(500, ""),
            "headers: {Idempotency-Key: order-7}",
            4,
        ),
    ] {
        let web = Web::always(response);
        let run = calling(&web, &format!("{RETRY}json: {{}}\n{fields}"))
            .run(&["run", "call"])
            .exits(1);
        assert_eq!(web.requests().len(), requests, "{fields}");
        assert_eq!(run.stderr.contains("may have acted"), requests == 1);
    }

    let web = Web::start(|request, _| match request.target.as_str() {
        "/x" => redirect(303, "/receipt"),
        _ => Response::new(503, ""),
    });
    let scratch = calling(&web, "json: {}");
    scratch.tool("order", &format!("{RETRY}steps: [call]"));
    scratch.run(&["run", "order"]).fails(1, "may have acted");
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn a_workflow_whose_post_went_through_is_not_started_over() {
    const FAIL: &str = "{script: exit 1}";
    for (workflow, requests, attempts) in [
        (format!("steps: [call, {FAIL}]"), 1, 1),
        (format!("steps: [inner, {FAIL}]"), 1, 1),
        (format!("steps: [call, ask, {FAIL}]"), 1, 1),
        (format!("deps: [call]\nsteps: [{FAIL}]"), 1, 4),
        (format!("steps: [{FAIL}, call]"), 0, 4),
    ] {
        let web = Web::always(Response::new(200, "done"));
        let scratch = calling(&web, "json: {}");
        scratch
            .tool("inner", "steps: [call]")
            .tool("ask", "approval: confirm\nscript: echo")
            .tool("order", &format!("{RETRY}{workflow}"));
        let mut run = scratch.run(&["run", "--json", "order"]).json();
        if run["status"] == "awaiting_approval" {
            run = scratch.run(&["approve", "--json", id_of(&run)]).json();
        }
        assert_eq!(run["attempts"], attempts, "{workflow}");
        assert_eq!(web.requests().len(), requests, "{workflow}");
    }

    // A retry keeps the step's result, and its second attempt would not.
    let web = Web::always(Response::new(200, "done"));
    let scratch = calling(&web, "json: {}");
    scratch
        .tool("inner", "steps: [call]")
        .tool("order", &format!("{RETRY}steps: [inner, {FAIL}]"));
    let run = scratch.run(&["run", "--json", "order"]).json();
    let again = scratch.run(&["runs", "retry", id_of(&run)]);
    again.fails(1, "may have acted");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn neither_a_key_nor_parking_lets_a_workflow_send_its_post_again() {
    for (status, fields, steps, requests) in [
        (200, "headers: {Idempotency-Key: k}", "call", 1),
        (500, "", "{tool: call, on_failure: ignore}, ask", 1),
        (429, "", "call", 4),
    ] {
        let web = Web::always(Response::new(status, ""));
        let scratch = calling(&web, &format!("json: {{}}\n{fields}"));
        scratch.tool("ask", "approval: confirm\nscript: echo").tool(
            "order",
            &format!("{RETRY}steps: [{steps}, {{script: exit 1}}]"),
        );
        let run = scratch.run(&["run", "--json", "order"]).json();
        if run["status"] == "awaiting_approval" {
            scratch.run(&["approve", id_of(&run)]).exits(1);
        }
        assert_eq!(web.requests().len(), requests, "{steps}");
    }
}
