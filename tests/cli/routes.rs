//! One way in: the same tool gets the same decision whichever route calls it.
//!
//! A route is one line in `routes!` and a function that calls the tool `subject` with `{"count": N}`.

use serde_json::{Value, json};

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

const SUBJECT: &str = "
description: The tool under test.
input_schema: {type: object, properties: {count: {type: integer, maximum: 5}, date: {type: string}}}
cwd: .
";
const MARK: &str = "touch out/ran";

struct Case {
    name: &'static str,
    fields: &'static str,
    /// What the script does after leaving its mark.
    then: &'static str,
    count: i64,
    status: &'static str,
    /// Part of the reason, in the record or else in the route's reply.
    reason: &'static str,
    starts: bool,
}

const ALLOWED: Case = Case {
    name: "allowed",
    fields: "",
    then: "",
    count: 1,
    status: "completed",
    reason: "",
    starts: true,
};
const REFUSED: Case = Case {
    status: "denied",
    starts: false,
    ..ALLOWED
};
const SANDBOXED: Case = Case {
    name: "sandbox",
    fields: "trust_level: sandboxed\nsandbox: {write: [out]}",
    then: "touch escaped",
    ..ALLOWED
};

const CASES: [Case; 9] = [
    ALLOWED,
    Case {
        name: "invalid input",
        count: 6,
        status: "failed",
        reason: "count",
        ..REFUSED
    },
    Case {
        name: "invalid output",
        fields: "output_schema: {type: array}\noutput: json",
        then: "echo 1",
        status: "failed",
        reason: "output_schema",
        ..ALLOWED
    },
    Case {
        name: "confirm",
        fields: "risk: destructive-local",
        status: "awaiting_approval",
        ..REFUSED
    },
    Case {
        name: "admin",
        fields: "risk: privileged",
        status: "awaiting_approval",
        ..REFUSED
    },
    Case {
        name: "never",
        fields: "approval: never",
        reason: "never",
        ..REFUSED
    },
    Case {
        name: "disabled",
        fields: "enabled: false",
        reason: "disabled",
        ..REFUSED
    },
    Case {
        name: "timeout",
        fields: "timeout: 1s",
        then: "sleep 300",
        status: "timed_out",
        reason: "timed out after 1s",
        ..ALLOWED
    },
    if cfg!(target_os = "linux") {
        Case {
            status: "failed",
            reason: "Permission denied",
            ..SANDBOXED
        }
    } else {
        Case {
            status: "denied",
            reason: "sandbox",
            starts: false,
            ..SANDBOXED
        }
    },
];

/// A route calls `subject` with this input and nobody to ask, waits for the outcome, and gives all that the caller was
/// told.
type Route = fn(&mut Scratch, &Value) -> String;

macro_rules! routes {
    ($($route:ident),+ $(,)?) => {
        mod every_case_through {
            $(#[test] fn $route() { super::try_every_case(super::$route) })+
        }
    };
}

routes![
    command_line,
    schedule,
    event,
    backfill,
    retry,
    step,
    context,
    agent,
    mcp_stdio,
    mcp_http,
    http,
    webhook
];

fn try_every_case(route: Route) {
    for case in CASES {
        let mut scratch = Scratch::new();
        scratch.write("out/.keep", "").tool(
            "subject",
            &format!("{SUBJECT}{}\nscript: {MARK}; {}", case.fields, case.then),
        );
        let reply = route(&mut scratch, &json!({"count": case.count}));
        let is_this_call = |run: &Value| {
            run["tool_name"] == "subject"
                && run["scope"]["count"] == case.count
                && run["output"] != EARLIER
        };
        let run = scratch.runs().into_iter().find(is_this_call);
        let story = format!("{}: {run:#?}\n{reply}", case.name);
        match &run {
            Some(run) => assert_eq!(run["status"], case.status, "{story}"),
            // These two cases may be turned away before there is a run.
            None => assert!(
                ["invalid input", "disabled"].contains(&case.name),
                "{story}"
            ),
        }
        let reason = run
            .as_ref()
            .map_or(reply.clone(), |run| run["error"].to_string());
        assert!(reason.contains(case.reason), "{story}");
        assert_eq!(
            (scratch.exists("out/ran"), scratch.exists("escaped")),
            (case.starts, false),
            "{story}"
        );
    }
}

fn said(scratch: &Scratch, arguments: &[&str]) -> String {
    let output = scratch.run(arguments);
    output.stdout + &output.stderr
}

fn command_line(scratch: &mut Scratch, input: &Value) -> String {
    said(
        scratch,
        &["run", "subject", "--count", &input["count"].to_string()],
    )
}

fn schedule(scratch: &mut Scratch, input: &Value) -> String {
    // The scope is a template, so that the input is judged when the slot fires and not when the file is read.
    let scope = json!({"count": format!("{{{{ {} }}}}", input["count"])});
    scratch.trigger(
        "minutely",
        &format!("cron: '* * * * *'\ninvokes: subject\nscope: {scope}"),
    );
    said(scratch, &["tick"]) + &said(scratch, &["triggers", "show", "minutely"])
}

fn event(scratch: &mut Scratch, input: &Value) -> String {
    scratch.trigger(
        "on-ping",
        "event: ping\ninvokes: subject\nscope: {count: '{{ event.count }}'}",
    );
    said(
        scratch,
        &["emit", "ping", "--count", &input["count"].to_string()],
    )
}

fn backfill(scratch: &mut Scratch, input: &Value) -> String {
    said(
        scratch,
        &[
            "backfill",
            "subject",
            "--from",
            "yesterday",
            "--with",
            &format!("count={}", input["count"]),
        ],
    )
}

/// The output of the run that `retry` starts from.
const EARLIER: &str = "earlier";

/// Retries a run that was made while the tool was laxer.
fn retry(scratch: &mut Scratch, input: &Value) -> String {
    let definition = scratch.read("tools.d/subject.yaml");
    scratch.tool(
        "subject",
        &format!("input_schema: {{properties: {{count: {{type: integer}}}}}}\ncommand: [printf, {EARLIER}]"),
    );
    let earlier = scratch.json(&["run", "subject", "--count", &input["count"].to_string()]);
    said(
        scratch.tool("subject", &definition),
        &["runs", "retry", id_of(&earlier)],
    )
}

fn step(scratch: &mut Scratch, input: &Value) -> String {
    let parent = format!(
        "risk: pure\napproval: automatic\nsteps: [{{id: a, tool: subject, with: {input}}}]"
    );
    said(scratch.tool("parent", &parent), &["run", "parent"])
}

fn context(scratch: &mut Scratch, input: &Value) -> String {
    let parent = format!("context: [{{id: a, tool: subject, with: {input}}}]\ncommand: [pwd]");
    said(scratch.tool("parent", &parent), &["run", "parent"])
}

/// Runs an agent with `--yes`, which does not reach a call that a model chose.
fn agent(scratch: &mut Scratch, input: &Value) -> String {
    let model = FakeModel::start(
        Api::OpenAi,
        [Say::call("subject", input.clone()), Say::text("Done.")],
    );
    scratch
        .settings(&model.settings())
        .tool("parent", "mode: agent\nprompt: Go.\ncan_call: [subject]");
    said(scratch, &["run", "--yes", "parent"])
}

fn mcp_stdio(scratch: &mut Scratch, input: &Value) -> String {
    let call = json!({"name": "subject", "arguments": input});
    McpSession::start(scratch, &[])
        .request("tools/call", call)
        .to_string()
}

fn mcp_http(scratch: &mut Scratch, input: &Value) -> String {
    let served = Served::start(scratch, &[]);
    served
        .begin_mcp("tools/call", json!({"name": "subject", "arguments": input}))
        .event()
        .1
        .to_string()
}

fn http(scratch: &mut Scratch, input: &Value) -> String {
    Served::start(scratch, &[])
        .post("/api/tools/subject/run", input.clone())
        .body
}

fn webhook(scratch: &mut Scratch, input: &Value) -> String {
    scratch.trigger(
        "on-hook",
        "event: hook\ninvokes: subject\nscope: {count: '{{ event.count }}'}",
    );
    let served = Served::start(scratch, &[]);
    served
        .post("/api/events/hook?wait=true", input.clone())
        .body
}
