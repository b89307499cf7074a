//! The mocks and the expectations of a test.

use super::{BACKUP, shows, workspace};

fn backup(rest: &str) -> String {
    format!("{BACKUP}{rest}")
}

#[test]
fn a_mocked_workflow_needs_nothing_and_leaves_nothing() {
    let mut scratch = workspace();
    let temporary = scratch.top().join("tmp");
    std::fs::create_dir(&temporary).unwrap();
    scratch
        .set("TMPDIR", temporary.display())
        .set("TOOLS_STATE_DIR", "state");
    scratch.passes(&backup(
        "mocks: {dump: {output: 1.10}, copy: {}}
expect: {output: ['', '', ''], calls: [dump, {tool: copy, with: {file: '1.10'}}, copy, {tool: copy, command: [touch, ran, 1.10]}]}",
    ));
    scratch
        .shell("ls -A . ../tmp")
        .prints(".:\ntests.d\ntools.d\n\n../tmp:\n");
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let scratch = workspace();
    for (expect, words) in [
        ("status: failed", "expected got failed | completed"),
        ("output: [x]", "the output of backup differs"),
        ("error: anything", "anything | (none)"),
        ("card: text", "the card of backup differs"),
        ("calls: [dump, copy, copy]", "> - copy"),
        ("calls: [copy, copy, copy]", "> - dump"),
        ("calls: [copy, copy, copy, dump]", "dump <"),
        (
            "calls: [dump, copy, {tool: copy, with: {host: c}}, copy]",
            "host: c | host: b",
        ),
        ("called: [copy, dump]", "dump was not called at that point"),
        (
            "never: [{tool: copy, with: {host: {matches: '[bx]'}}}]",
            "copy was called, and must not be",
        ),
        ("calls:", "the calls differ"),
        (
            "never: [{tool: copy, with: {hots: a}}]",
            "did you mean `host`",
        ),
        ("never: [cpy]", "did you mean `copy`"),
        (
            "never: [{tool: copy, with: {host: {matches: '('}}}]",
            "no regular expression",
        ),
        ("parked: [copy]", "awaiting_approval | completed"),
        ("notes: [hello]", "the notes differ"),
        ("files: {ran: ''}", "the file ran differs"),
        ("outptu: x", "did you mean `output`"),
    ] {
        scratch.fails_with(
            &backup(&format!(
                "mocks: {{dump: {{output: x}}, copy: {{}}}}\nexpect:\n  {expect}"
            )),
            &[words],
        );
    }
}

#[test]
fn a_call_without_a_mock_fails_the_test_however_the_workflow_takes_it() {
    let scratch = workspace();
    scratch.tool(
        "calm",
        "{steps: [{tool: rows, on_failure: ignore}], finally: [{id: tidy, script: touch ran}]}",
    );
    scratch.tool(
        "rows",
        "{url: 'http://127.0.0.1:1/', output_schema: {type: object, required: [n], properties: {n: {type: integer}}}}",
    );
    let suggested = ["rows: {output: {n: 0}}", "calm.tidy: {output: \"\"}"];
    scratch.fails_with("{tool: calm, expect: {status: cancelled}}", &suggested);
    scratch.passes(&format!(
        "{{tool: calm, mocks: {{{}}}}}",
        suggested.join(", ")
    ));
    scratch.fails_with(
        &backup("mocks: {dump: {output: x}, copy: {with: {host: a}}}"),
        &[
            "none of its mocks is for that",
            "copy: {with: {file: \"x\", host: \"b\"}, output: \"\"}",
        ],
    );
    scratch
        .tool("own", "{database: own.db, query: DELETE FROM t}")
        .fails_with("tool: own", &["own was called"]);
    assert!(!scratch.exists("ran"));

    scratch.passes(
        "{tool: calm, mocks: {rows: {error: down}}, run: [tidy], files: {}, expect: {files: {ran: ''}}}",
    );
    assert!(!scratch.exists("ran"));
    scratch.passes("{tool: calm, mocks: {rows: {error: down}}, run: [calm.tidy]}");
    assert!(scratch.exists("ran"));
}

#[test]
fn a_mock_that_the_tool_could_not_match_fails_even_a_test_that_expects_failure() {
    let scratch = workspace();
    scratch.tool(
        "count",
        "{script: echo 1, output: json, output_schema: {type: integer}}",
    );
    let test = |tool: &str, mock: &str| {
        format!("{{tool: {tool}, mocks: {{{tool}: {mock}}}, expect: {{status: failed}}}}")
    };
    scratch.fails_with(
        &test("count", "{output: many}"),
        &["the mock of count", "output_schema"],
    );
    scratch.fails_with(&test("dump", "{output: {a: 1}}"), &["dump gives text"]);
    scratch.fails_with(
        &test("dump", "{replies: [hi]}"),
        &["`replies` is for an agent"],
    );
    scratch.fails_with(&test("dump", "{output: x, timeout: true}"), &["not both"]);
}

#[test]
fn an_unused_mock_is_a_warning() {
    let scratch = workspace();
    scratch
        .try_test(&backup(
            "mocks:\n  dump: {output: x}\n  copy: {}\n  wipe: {}\napprove: [wipe]",
        ))
        .exits(1);
    shows(
        scratch.run(&["test"]).success(),
        &[
            "it.yaml:6:3: warning: this mock of wipe was never used",
            "wipe never asked",
            "2 warnings",
        ],
    );
}

#[test]
fn mocks_fail_time_out_and_take_turns_in_no_time() {
    let scratch = workspace();
    scratch.passes(&backup(
        "mocks:
  dump: {output: x}
  copy: [{output: plain}, {with: {host: b}, exit_code: 7}, {with: {host: b}, timeout: true}, {with: {host: b}, output: third}]
expect: {output: [plain, third, plain], called: [{tool: copy, attempts: 3}]}",
    ));
    scratch.passes(&backup(
        "mocks: {dump: {timeout: true}}\nexpect: {error: timed out after 2h, never: [copy]}",
    ));
    scratch.passes(&backup(
        "mocks: {dump: {exit_code: 3}}\nexpect: {status: failed, exit_code: 3}",
    ));
}

#[test]
fn what_would_already_be_running_is_called_although_its_peer_fails() {
    let scratch = workspace();
    let test = backup(
        "mocks: {dump: {output: x}, copy: [{with: {host: a}, error: down}, {}]}
expect: {error: down, calls: [dump, {tool: copy, status: failed}, {tool: copy, with: {host: b}}, {tool: copy, with: {host: c}}]}",
    );
    scratch.passes(&vec![test; 20].join("\n---\n"));
}

#[test]
fn a_mock_stands_for_a_whole_callee_but_only_for_the_work_of_the_tool_under_test() {
    let scratch = workspace();
    scratch.tool(
        "site",
        "{deps: [dump], preconditions: [{script: test -d x, message: no x}], script: touch ran, finally: [{id: tidy, script: touch ran}]}",
    );
    scratch.tool("all", "{internal: true, steps: [site]}");
    scratch.passes("{tool: all, mocks: {site: {}}, expect: {calls: [site]}}");
    let mocks = "dump: {}, site.preconditions-1: {}, site.tidy: {}";
    scratch.passes(&format!(
        "{{tool: all, mocks: {{site: {{own_work: true}}, {mocks}}}}}"
    ));
    scratch.passes(&format!(
        "{{tool: site, mocks: {{site: {{}}, {mocks}}}, expect: {{calls: [dump, preconditions-1, tidy]}}}}"
    ));
    scratch.passes(
        "{tool: site, mocks: {dump: , preconditions-1: {exit_code: 1}}, expect: {error: no x, calls: [dump, preconditions-1]}}",
    );
}

#[test]
fn a_mock_hides_no_mistake_in_a_template() {
    let scratch = workspace();
    scratch.tool(
        "two",
        "steps: [{id: a, script: x, output: json}, {id: b, command: [echo, '{{ steps.a.nmae }}']}]",
    );
    scratch.fails_with(
        "{tool: two, mocks: {a: {output: {name: x}}, b: {}}}",
        &["nmae` is not defined"],
    );
}

#[test]
fn a_response_goes_through_the_tools_own_retry_and_result() {
    let scratch = workspace();
    scratch.tool(
        "post",
        "{url: '{{ secrets.HOOK }}', secrets: [HOOK], retry: 2, json: {day: '{{ today }}'}, result: '{{ response.body.id }}'}",
    );
    let test = |first: u16, expect: &str| {
        format!(
            "{{tool: post, mocks: {{post: [{{response: {{status: {first}}}}}, {{response: {{body: {{id: 7}}}}}}]}}, expect: {expect}}}"
        )
    };
    scratch.passes(&test(
        503,
        "{output: 7, request: {url: '[secret:HOOK]', json: {day: 2026-03-25}}}",
    ));
    shows(
        scratch.try_test(&test(404, "{error: 404 Not Found, attempts: 1}")),
        &["0 passed", "never used", "1 warning"],
    );
}

#[test]
fn an_mcp_call_needs_a_mock_and_starts_no_server() {
    let scratch = workspace();
    scratch.settings("mcp_servers: {files: {command: [touch, ran]}}");
    scratch.tool(
        "plan",
        "{server_name: files, remote_tool: read, risk: read-local, scope_keys: [path], output_schema: {required: [text]}}",
    );
    scratch.tool(
        "week",
        "{steps: [{tool: plan, with: {path: a.md}}], result: '{{ steps.plan.text }}'}",
    );
    scratch.fails_with("tool: week", &["plan was called with", "it has no mock"]);
    scratch.fails_with("{tool: week, mocks: {plan: {output: {}}}}", &["text"]);
    scratch.passes(
        "{tool: week, mocks: {plan: {output: {text: rest}}}, expect: {output: rest, calls: [{tool: plan, with: {path: a.md}}]}}",
    );
    assert!(!scratch.exists("ran"));
}

#[test]
fn approvals_are_decided_by_the_test_and_otherwise_park() {
    let scratch = workspace();
    scratch
        .tool("pay", "{risk: financial, script: touch ran}")
        .tool("both", "steps: [wipe, pay]");
    scratch.fails_with("tool: both", &["add `approve: [wipe]`"]);
    scratch.passes("{tool: both, expect: {parked: [wipe], never: [wipe, pay]}}");
    scratch.passes("{tool: both, deny: [wipe], expect: {status: denied, calls: []}}");
    scratch.passes(
        "{tool: both, approve: [wipe], mocks: {wipe: }, expect: {parked: [pay], calls: [wipe]}}",
    );
    scratch.passes("{tool: both, approve: [wipe, pay], mocks: {wipe: , pay: }}");
    scratch.fails_with(
        "{tool: both, approve: [wipe]}",
        &["wipe was called, and it has no mock"],
    );
    assert!(!scratch.exists("ran"));
}
