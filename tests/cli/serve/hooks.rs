//! Webhooks as real senders post them. The two signatures are the worked examples of GitHub's and Slack's documentation.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::served::{Response, Served};
use crate::support::{Scratch, column, id_of};

const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");
const GITHUB_SECRET: &str = "It's a Secret to Everybody";
const SLACK_SECRET: &str = "8f742231b10e8888abcd99yyyzzz85a5";
const SLACK_TIME: &str = "1531420618";
const SLACK_COMMAND: &str = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V\
    &channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2F\
    hooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN\
    &trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";

/// The trigger `hook`, with these fields, hands its whole event to a tool.
fn with_hook(secret: &str, fields: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.set("SECRET", secret).tool(
        "take",
        "input_schema: {properties: {it: {}}}\ncommand: ['true']",
    );
    scratch.trigger(
        "hook",
        &format!("invokes: take\nscope: {{it: '{{{{ event }}}}'}}\n{fields}"),
    );
    scratch
}

fn post(served: &Served, headers: &[(&str, &str)], body: &str) -> Response {
    served.send(
        "POST /hooks/hook",
        &[&[("Authorization", "")], headers].concat(),
        body,
    )
}

fn signed(secret: &str, text: &str) -> String {
    hex::encode(
        Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
            .unwrap()
            .chain_update(text)
            .finalize()
            .into_bytes(),
    )
}

/// What the one handler of an answer was given.
#[track_caller]
fn taken(scratch: &Scratch, response: &Response) -> Value {
    scratch.json(&["runs", "wait", id_of(&response.is(202)[0])])[0]["scope"]["it"].clone()
}

#[test]
fn github_is_known_by_its_signature_filtered_by_its_headers_and_run_once() {
    let fields =
        "webhook: {secret: SECRET, verify: github}\nevent_filter: {headers.X-GitHub-Event: push}";
    let scratch = with_hook(GITHUB_SECRET, fields);
    let served = Served::start(&scratch, &[]);
    let signature = (
        "X-Hub-Signature-256",
        "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
    );
    let deliver = |event, id, body| {
        post(
            &served,
            &[
                signature,
                ("Content-Type", "text/plain"),
                ("X-GitHub-Event", event),
                ("X-GitHub-Delivery", id),
            ],
            body,
        )
    };
    deliver("push", "1", "Hello, World?").refuses(401, "signature is wrong");
    assert_eq!(
        taken(&scratch, &deliver("push", "1", "Hello, World!")),
        json!({"body": "Hello, World!"})
    );
    assert_eq!(deliver("push", "1", "Hello, World!").is(202), json!([]));
    assert_eq!(deliver("ping", "2", "Hello, World!").is(202), json!([]));
    served
        .post("/hooks/hook", json!({}))
        .refuses(401, "X-Hub-Signature-256 is required");

    let form = "payload=%7B%22ref%22%3A%22main%22%7D";
    let signature = format!("sha256={}", signed(GITHUB_SECRET, form));
    let answer = post(
        &served,
        &[
            FORM,
            ("X-GitHub-Event", "push"),
            ("X-Hub-Signature-256", &signature),
        ],
        form,
    );
    assert_eq!(taken(&scratch, &answer), json!({"ref": "main"}));
    assert_eq!(scratch.runs().len(), 2);
}

#[test]
fn slack_is_answered_as_it_expects_and_an_old_request_is_refused() {
    let mut scratch = with_hook(SLACK_SECRET, "webhook: {secret: SECRET, verify: slack}");
    let signature = "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503";
    let command = [
        FORM,
        ("X-Slack-Request-Timestamp", SLACK_TIME),
        ("X-Slack-Signature", signature),
    ];
    post(&Served::start(&scratch, &[]), &command, SLACK_COMMAND).refuses(401, "more than 5m");

    let served = Served::start(scratch.set("TOOLS_NOW", "2018-07-12T18:37:00Z"), &[]);
    let answer = post(&served, &command, SLACK_COMMAND);
    assert_eq!((answer.status, answer.body.as_str()), (200, ""));
    assert_eq!(
        scratch.wait_for_run("take", "completed")["scope"]["it"]["command"],
        "/webhook-collect"
    );
    let send = |body: Value| {
        let signature = format!(
            "v0={}",
            signed(SLACK_SECRET, &format!("v0:{SLACK_TIME}:{body}"))
        );
        post(
            &served,
            &[command[1], ("X-Slack-Signature", &signature)],
            &body.to_string(),
        )
    };
    assert_eq!(
        send(json!({"type": "url_verification", "challenge": "3eZ"})).is(200),
        json!({"challenge": "3eZ"})
    );
    for id in ["Ev1", "Ev1", "Ev2"] {
        assert_eq!(
            send(json!({"type": "event_callback", "event_id": id})).status,
            200
        );
    }
    drop(served);
    scratch.run(&["tick"]);
    assert_eq!(scratch.runs().len(), 3);
}

#[test]
fn a_token_opens_its_own_hook_and_nothing_else_and_is_masked() {
    let scratch = with_hook("only-for-this-hook", "event: ping\nwebhook: SECRET");
    scratch
        .trigger("same-event", "event: ping\ninvokes: take")
        .trigger("unset", "webhook: OTHER\ninvokes: take");
    let served = Served::start(&scratch, &[]);
    let own = [("Authorization", "Bearer only-for-this-hook")];
    let answer = served.send(
        "POST /hooks/hook",
        &own,
        r#"{"echo": "only-for-this-hook"}"#,
    );
    assert_eq!(
        column(answer.is(202).as_array().unwrap(), "trigger_name"),
        ["hook"]
    );
    assert_eq!(taken(&scratch, &answer), json!({"echo": "[secret:SECRET]"}));
    served
        .send(
            "POST /hooks/hook?token=only-for-this-hook",
            &[("Authorization", "")],
            "",
        )
        .is(202);
    post(&served, &[("X-Gitlab-Token", "only-for-this-hook")], "").is(202);

    served
        .post("/hooks/hook", json!({}))
        .refuses(401, "missing or wrong");
    for line in [
        "GET /api/runs",
        "POST /api/events/ping",
        "POST /api/tools/take/run",
    ] {
        served.send(line, &own, "").refuses(401, "token");
    }
    served
        .send("POST /hooks/same-event", &own, "")
        .refuses(404, "no webhook");
    served
        .send("POST /hooks/unset", &own, "")
        .refuses(503, "no secret");
    scratch
        .run(&["status", "--check"])
        .exits(1)
        .stdout_has("the secret OTHER is not set");
    scratch.run(&["disable", "hook"]).success();
    served
        .send("POST /hooks/hook", &own, "")
        .refuses(404, "no webhook");
}

#[test]
fn any_body_becomes_a_payload_and_templates_see_the_headers_but_no_credential() {
    let scratch = with_hook("unused", "event: ping");
    let served = Served::start(&scratch, &[]);
    let send = |content_type, body: &[u8]| {
        served.send(
            "POST /api/events/ping",
            &[("Content-Type", content_type)],
            body,
        )
    };
    for (content_type, body, payload) in [
        (
            FORM.1,
            &b"text=ship+it&to=a&to=%C3%A9"[..],
            json!({"text": "ship it", "to": ["a", "é"]}),
        ),
        (FORM.1, br#"{"a": "b=c"}"#, json!({"a": "b=c"})),
        (
            "application/json; charset=utf-8",
            b"[1, 2]",
            json!({"body": [1, 2]}),
        ),
        ("application/xml", b"<a/>", json!({"body": "<a/>"})),
        (
            "text/plain",
            b"[warn] caf\xe9",
            json!({"body": "[warn] caf\u{fffd}"}),
        ),
    ] {
        assert_eq!(taken(&scratch, &send(content_type, body)), payload);
    }
    send("application/json", b"{").refuses(400, "not valid JSON");
    scratch.trigger(
        "hook",
        "event: ping\ninvokes: take\nscope: {it: '{{ headers }}'}",
    );
    let headers = taken(&scratch, &send("text/plain", b""));
    assert!(
        headers["content-type"] == "text/plain" && headers.get("authorization").is_none(),
        "{headers}"
    );
}

#[test]
fn a_repeat_from_stripe_runs_once_whatever_headers_are_added() {
    let scratch = with_hook("whsec_abc", "webhook: {secret: SECRET, verify: stripe}");
    let served = Served::start(&scratch, &[]);
    let body = r#"{"id": "evt_1"}"#;
    let deliver = |time: i64, key| {
        let signature = format!(
            "t={time},v1={}",
            signed("whsec_abc", &format!("{time}.{body}"))
        );
        post(
            &served,
            &[("Stripe-Signature", &signature), ("Idempotency-Key", key)],
            body,
        )
    };
    let now = chrono::DateTime::parse_from_rfc3339(crate::support::NOW)
        .unwrap()
        .timestamp();
    deliver(now - 400, "a").refuses(401, "time");
    assert_eq!(taken(&scratch, &deliver(now, "a")), json!({"id": "evt_1"}));
    assert_eq!(deliver(now + 5, "b").is(202), json!([]));
}

#[test]
fn what_real_senders_post_is_taken() {
    let scratch = with_hook(GITHUB_SECRET, "");
    let with_filter = |branch: &str| {
        let hook = "webhook: {secret: SECRET, verify: github}\ninvokes: take\nscope: {it: '{{ event.text }}'}";
        scratch.trigger("hook", &format!("{hook}\nevent_filter: {{ref: {branch}}}"));
    };
    with_filter("mian");
    let served = Served::start(&scratch, &[]);
    let deliver = |id, json: &str, form: Option<&str>| {
        let signature = format!("sha256={}", signed(GITHUB_SECRET, json));
        let headers = [
            ("X-Hub-Signature-256", &*signature),
            ("X-GitHub-Delivery", id),
            FORM,
        ];
        served.send("POST /hooks/hook/", &headers, form.unwrap_or(json))
    };
    let padding = "x".repeat(6_000_000);
    let large = format!(r#"{{"ref": "main", "text": "cut \ud83c", "files": "{padding}"}}"#);
    assert_eq!(deliver("1", &large, None).is(202), json!([]));
    with_filter("main");
    assert_eq!(taken(&scratch, &deliver("1", &large, None)), "cut \u{fffd}");

    // Gitea signs the JSON inside the form.
    let json = r#"{"ref":"main","text":"a"}"#;
    let form = "payload=%7B%22ref%22%3A%22main%22%2C%22text%22%3A%22a%22%7D";
    assert_eq!(taken(&scratch, &deliver("2", json, Some(form))), "a");
    deliver("3", json, Some(&format!("{form}&ref=main"))).refuses(401, "signature");
}
