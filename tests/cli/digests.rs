//! An approval that names what was shown.

use serde_json::{Value, json};

use crate::support::served::Served;
use crate::support::{Scratch, id_of};

fn waiting(scratch: &Scratch) -> Value {
    let call = scratch.json(&["approvals"])[0].take();
    assert_eq!(call["digest"], call["approval"]["digest"]);
    call
}

fn digest(call: &Value) -> &str {
    call["digest"].as_str().unwrap()
}

fn verdicts(scratch: &Scratch, id: &str) -> Vec<Value> {
    let approvals = scratch.json(&["runs", "show", id])["approvals"].take();
    approvals
        .as_array()
        .unwrap()
        .iter()
        .map(|request| request["decision"]["verdict"].clone())
        .collect()
}

#[test]
fn a_changed_script_is_not_approved_by_any_number_of_requests_for_the_old_one() {
    let scratch = Scratch::new();
    scratch
        .tool("t", "approval: confirm\nscript: touch old")
        .run(&["run", "t"])
        .exits(4);
    let served = Served::start(&scratch, &[]);
    let shown = waiting(&scratch);
    assert_eq!(served.get("/api/approvals")[0]["digest"], shown["digest"]);
    let id = id_of(&shown);
    scratch.tool("t", "script: touch new");
    for wait in ["false", "true"] {
        let path = format!(
            "/api/runs/{id}/approve?wait={wait}&digest={}",
            digest(&shown)
        );
        served
            .post(&path, json!({}))
            .refuses(409, "no longer the one that was shown");
    }
    for stale in [digest(&shown), ""] {
        scratch
            .run(&["approve", id, "--digest", stale])
            .fails(2, "no longer the one that was shown");
    }
    assert!(!scratch.exists("old") && !scratch.exists("new"));

    let now = waiting(&scratch);
    assert_eq!(now["approval"]["preview"]["script"], "touch new");
    scratch.run(&["approvals"]).stdout_has(digest(&now));
    scratch
        .run(&["approve", id, "--digest", digest(&now)])
        .success();
    assert!(scratch.exists("new"));
    assert_eq!(verdicts(&scratch, id), ["cancelled", "approved"]);
}

#[test]
fn a_second_request_does_not_decide_the_next_item_even_with_the_same_input() {
    let scratch = Scratch::new();
    scratch.tool("send", "approval: confirm\nscript: echo sent >>log");
    scratch
        .tool("all", "steps: [{tool: send, for_each: '[1, 1]'}]")
        .run(&["run", "all"])
        .exits(4);
    let served = Served::start(&scratch, &[]);
    let first = waiting(&scratch);
    let path = |verb: &str| {
        format!(
            "/api/runs/{}/{verb}?digest={}",
            first["cid"].as_str().unwrap(),
            digest(&first)
        )
    };
    served.post(&path("approve"), json!({})).is(202);
    for verb in ["approve", "deny"] {
        served
            .post(&path(verb), json!({}))
            .refuses(409, "no longer the one that was shown");
    }
    assert_eq!(scratch.read("log"), "sent\n");
}

#[test]
fn an_approval_that_did_not_take_effect_is_not_recorded_as_one() {
    let scratch = Scratch::new();
    let sending = |to: &str| format!("steps: [{{tool: send, with: {{to: {to}}}}}]");
    let send = "approval: confirm\nscope_keys: [to]\nscript: touch sent";
    scratch
        .tool("send", send)
        .tool("all", &sending("a"))
        .run(&["run", "all"])
        .exits(4);
    let shown = waiting(&scratch);
    let id = id_of(&shown);
    // The changed input is found only when the run resumes and the caller renders it again.
    scratch
        .tool("all", &sending("b"))
        .run(&["approve", id, "--digest", digest(&shown)])
        .fails(2, "no longer");
    scratch
        .tool("all", &sending("c"))
        .run(&["approve", id])
        .exits(4);
    scratch
        .tool("send", &format!("{send}\nenabled: false"))
        .run(&["approve", id])
        .exits(3);
    assert_eq!(verdicts(&scratch, id), ["cancelled"; 3]);
    assert!(!scratch.exists("sent"));
}
