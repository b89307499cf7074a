//! What a request is made of, and how its response is read.

use serde_json::json;

use super::{KEY, calling};
use crate::support::web::{Response, Web};

const AWKWARD: &str = "a/b?c=d&e#f \"é\" {{ 7*7 }}+%41";
const ENCODED: &str = "a%2Fb%3Fc%3Dd%26e%23f%20%22%C3%A9%22%20%7B%7B%207%2A7%20%7D%7D%2B%2541";

#[test]
fn a_value_is_encoded_for_its_place_and_a_dry_run_shows_the_real_address() {
    let web = Web::always(Response::new(200, "ok"));
    let scratch = calling(
        &web,
        r#"
        url: "{{ vars.base }}/items/{{ a }}?q={{ a }}"
        params: {gone: "{{ b }}", tag: [1, "{{ a }}"], key: "{{ secrets.KEY }}"}
        headers: {X-Value: "{{ a }}", X-Gone: "{{ b }}", Authorization: "Bearer {{ secrets.KEY }}"}
        json: {text: "{{ a }}", inside: "<{{ a }}>", n: "{{ 1 + 1 }}"}
        "#,
    );
    let target = format!("/items/{ENCODED}?q={ENCODED}&tag=1&tag={ENCODED}&key=");
    let preview = scratch.json(&["run", "--dry-run", "call", "--a", AWKWARD]);
    assert_eq!(preview["url"], format!("{}{target}[secret:KEY]", web.url));
    assert!(web.requests().is_empty());

    scratch.run(&["run", "call", "--a", AWKWARD]).prints("ok");
    let request = web.last();
    assert_eq!(
        (&*request.method, &request.target),
        ("POST", &format!("{target}hunter2%20key%2F%2B"))
    );
    assert_eq!(
        (request.header("x-value"), request.header("x-gone")),
        (Some(AWKWARD), None)
    );
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(request.headers["content-type"], "application/json");
    assert_eq!(
        request.json(),
        json!({"text": AWKWARD, "inside": format!("<{AWKWARD}>"), "n": 2})
    );
}

#[test]
fn forms_text_bodies_and_whole_addresses_are_sent() {
    let web = Web::always(Response::new(204, ""));
    calling(&web, "form: {a: '{{ a }}', b: '{{ b }}', v: 1.10}")
        .run(&["run", "call", "--a", "x&y=z é"])
        .prints("");
    assert_eq!(web.last().text(), "a=x%26y%3Dz+%C3%A9&v=1.10");
    let scratch = calling(
        &web,
        "url: '{{ a }}'\nmethod: put\nbody: '{{ b }}'\nheaders: {Content-Type: text/csv}",
    );
    scratch
        .run(&[
            "run",
            "call",
            "--a",
            &format!("{}/p/q?r=s%20t", web.url),
            "--b",
            "1,2",
        ])
        .success();
    let request = web.last();
    assert_eq!(
        [&*request.method, &request.target, &request.text()],
        ["PUT", "/p/q?r=s%20t", "1,2"]
    );
    assert_eq!(request.header("content-type"), Some("text/csv"));
}

#[test]
fn a_value_that_would_leave_its_place_sends_nothing() {
    let web = Web::always(Response::new(200, ""));
    for (fields, value, message) in [
        (
            "headers: {X-A: '{{ a }}'}",
            "x\r\nX-B: y",
            "the header X-A holds a line break",
        ),
        (
            "url: '{{ vars.base }}/a/{{ a }}/b'",
            "..",
            "cannot be a part of a path",
        ),
        ("url: '{{ a }}'", "file:///x", "must start with http://"),
    ] {
        calling(&web, fields)
            .run(&["run", "call", "--a", value])
            .fails(1, message);
    }
    assert!(web.requests().is_empty());
}

#[test]
fn the_body_is_read_by_its_type_and_charset() {
    let typed = |kind: &str, body: &[u8]| Response::new(200, body).header("Content-Type", kind);
    for (response, fields, expected) in [
        (
            typed("application/ld+json", b"\xEF\xBB\xBF[1]"),
            "",
            json!([1]),
        ),
        (
            typed("application/json", b"[1]"),
            "output: text",
            json!("[1]"),
        ),
        (typed("text/plain", b"[1]"), "output: json", json!([1])),
        (typed("application/json", b""), "", json!(null)),
        (
            typed("text/html; Charset=\"KOI8-R\"", b"\xC4\xC1"),
            "",
            json!("да"),
        ),
        (typed("text/plain", b"caf\xE9"), "", json!("café")),
        (
            typed("text/plain", KEY.as_bytes()),
            "",
            json!("[secret:KEY]"),
        ),
        (
            Response::json(404, &json!({"n": 1})).header("ETag", "v1"),
            "success_codes: [200, 404]\nresult: ['{{ response.status }}', '{{ response.headers.etag }}', '{{ response.body.n }}']",
            json!([404, "v1", 1]),
        ),
    ] {
        assert_eq!(
            calling(&Web::always(response), fields).json(&["run", "call"])["output"],
            expected
        );
    }
    calling(&Web::always(typed("image/png", b"\x89PNG\0")), "")
        .run(&["run", "call"])
        .fails(1, "`save_to`");
    calling(&Web::always(typed("application/json", b"{")), "")
        .run(&["run", "call"])
        .fails(1, "is not JSON");
}
