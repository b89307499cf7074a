//! Chains of calls, attempts, output checks and live status.

use serde_json::json;

use crate::support::{Scratch, column, id_of};

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool("say", "input_schema: {properties: {text: {}, date: {type: string}}}\nscript: echo \"${ARG_TEXT-}${ARG_DATE-}\"");
    scratch.tool(
        "mark",
        "scope_keys: [name]\nscript: echo $ARG_NAME >> log; test ! -e \"fail-$ARG_NAME\"; echo $ARG_NAME",
    );
    scratch
}

#[test]
fn steps_pass_typed_values_loop_and_branch() {
    let scratch = workspace();
    scratch.tool("numbers", "command: [echo, '[1, 2, 3]']\noutput: json");
    scratch.tool(
        "t",
        "
        steps:
          - numbers
          - {id: each, tool: say, for_each: steps.numbers, if: item != 2, with: {text: '{{ item * 10 }}'}}
          - {id: never-run, tool: say, if: '{{ steps.numbers | length > 5 }}'}
        result: {all: '{{ steps.each }}', none: '{{ steps.never_run }}', text: 'n={{ steps.numbers[0] }}'}
    ",
    );
    let run = scratch.json(&["run", "t"]);
    assert_eq!(
        run["output"],
        json!({"all": ["10", "30"], "none": null, "text": "n=1"})
    );
    let children = run["children"].as_array().unwrap();
    assert_eq!(column(children, "tool_name"), ["numbers", "say", "say"]);
    assert!(
        children
            .iter()
            .all(|child| child["cid"] == run["cid"] && child["parent_run_id"] == run["run_id"])
    );
    assert_eq!(scratch.run(&["run", "t"]).success().json(), run["output"]);
}

#[test]
fn scope_keys_fill_children_and_a_step_may_override() {
    let scratch = workspace();
    scratch.tool("t", "scope_keys: [date]\nsteps: [{id: a, tool: say}, {id: b, tool: say, with: {date: mine}}]\nresult: '{{ steps.a }} {{ steps.b }}'");
    scratch
        .run(&["run", "t", "--date", "today"])
        .gives("2026-03-25 mine");
}

#[test]
fn context_runs_first_and_skip_if_ends_the_run() {
    let scratch = workspace();
    scratch.tool(
        "t",
        "
        scope_keys: [word]
        context: [{id: seen, tool: say, with: {text: '{{ word }}'}}]
        skip_if: context.seen == 'no'
        command: [echo, 'got {{ context.seen }}']
    ",
    );
    scratch.run(&["run", "t", "--word", "go"]).gives("got go\n");
    assert_eq!(
        scratch.json(&["run", "t", "--word", "no"])["status"],
        "skipped"
    );
}

#[test]
fn a_failed_step_ends_the_chain_and_retry_resumes_there() {
    let scratch = workspace();
    scratch.tool(
        "inner",
        "steps: [{id: b, tool: mark, with: {name: b}}, {id: c, tool: mark, with: {name: c}}]",
    );
    scratch.tool("t", "steps: [{id: a, tool: mark, with: {name: a}}, inner, {id: d, tool: mark, with: {name: d}}]\nresult: '{{ steps.a }}{{ steps.inner }}{{ steps.d }}'");
    let first = scratch
        .write("fail-c", "")
        .write("fail-d", "")
        .run(&["run", "t", "--json"])
        .exits(1)
        .json();
    assert_eq!(first["error"], "inner: mark: exited with code 1");
    std::fs::remove_file(scratch.path("fail-c")).unwrap();
    let second = scratch
        .run(&["runs", "retry", &id_of(&first)[..6], "--json"])
        .exits(1)
        .json();
    std::fs::remove_file(scratch.path("fail-d")).unwrap();
    let third = scratch.json(&["runs", "retry", id_of(&second)]);
    assert_eq!(
        (&third["output"], &third["retry_of"]),
        (&json!("acd"), &second["run_id"])
    );
    assert_eq!(scratch.read("log").replace('\n', ""), "abccdd");
    scratch.run(&["runs", "retry", id_of(&third)]).gives("acd");
    assert_eq!(scratch.read("log").replace('\n', ""), "abccddabcd");
}

#[test]
fn a_later_step_gets_the_whole_of_a_long_output_even_after_a_retry() {
    let scratch = workspace();
    scratch.tool("long", "script: head -c 300000 /dev/zero | tr '\\0' x");
    scratch.tool(
        "count",
        "scope_keys: [text]\nstdin: '{{ text }}'\nscript: test -e go; wc -c | tr -d ' '",
    );
    scratch.tool(
        "t",
        "steps: [long, {tool: count, with: {text: '{{ steps.long }}'}}]",
    );
    let failed = scratch.run(&["run", "t", "--json"]).exits(1).json();
    assert_eq!(failed["children"][0]["output_truncated"], true);
    scratch
        .write("go", "")
        .run(&["runs", "retry", id_of(&failed)])
        .gives("300000\n");
}

#[test]
fn an_output_too_large_to_hold_fails_only_where_it_is_used() {
    let scratch = workspace();
    scratch.tool("huge", "command: [head, -c, 17000000, /dev/zero]");
    scratch
        .tool("ignores", "steps: [huge, {tool: say, with: {text: fine}}]")
        .run(&["run", "ignores"])
        .gives("fine\n");
    scratch
        .tool(
            "uses",
            "steps: [huge, {tool: say, with: {text: '{{ steps.huge }}'}}]",
        )
        .run(&["run", "uses"])
        .fails(1, "16 MiB");
    scratch
        .tool("returns", "steps: [huge]")
        .run(&["run", "returns"])
        .fails(1, "16 MiB");
}

#[test]
fn attempts_stay_within_one_run() {
    let scratch = Scratch::new();
    scratch.tool(
        "flaky",
        "retry: {attempts: 3, delay: 1ms}\nscript: echo x >> tries; echo try; test $(wc -l < tries) = 3",
    );
    let run = scratch.json(&["run", "flaky"]);
    assert_eq!(
        (&run["attempts"], &run["output"], scratch.runs().len()),
        (&json!(3), &json!("try\n"), 1)
    );
    scratch
        .run(&["runs", "logs", id_of(&run)])
        .prints("try\ntry\ntry\n");
    scratch.run(&["run", "flaky"]).exits(1);
    assert_eq!(scratch.read("tries").lines().count(), 6);
}

#[test]
fn a_timeout_is_per_attempt_and_a_parents_reaches_its_child() {
    let scratch = Scratch::new();
    scratch.tool(
        "slow",
        "timeout: 300ms\nretry: {attempts: 2, delay: 0}\ncommand: [sleep, 300]",
    );
    assert_eq!(
        scratch.run(&["run", "slow", "--json"]).exits(124).json()["attempts"],
        2
    );
    scratch
        .tool("endless", "command: [sleep, 300]")
        .tool("t", "timeout: 1s\nsteps: [endless]");
    let run = scratch.run(&["run", "t", "--json"]).exits(124).json();
    assert_eq!(
        (&run["status"], &run["children"][0]["status"]),
        (&json!("timed_out"), &json!("timed_out"))
    );
}

#[test]
fn output_is_checked_before_it_is_given_out() {
    let scratch = Scratch::new();
    scratch.tool(
        "wrong",
        "command: [echo, '{\"n\": \"x\"}']\noutput: json\noutput_schema: {properties: {n: {type: integer}}}",
    );
    scratch
        .run(&["run", "wrong"])
        .fails(1, "does not match output_schema: `n`");
    scratch
        .tool("prose", "command: [echo, hello]\noutput: json")
        .run(&["run", "prose"])
        .fails(1, "not JSON");
    scratch
        .tool("cardless", "produces: card\nquery: SELECT 1")
        .run(&["run", "cardless"])
        .fails(1, "without writing a card");
}

#[test]
fn exit_codes_follow_the_status_unless_passed_through() {
    let scratch = Scratch::new();
    scratch
        .tool("seven", "script: exit 7")
        .tool("fine", "script: exit 7\nsuccess_codes: [0, 7]");
    scratch
        .run(&["run", "seven"])
        .fails(1, "exited with code 7");
    scratch.run(&["run", "seven", "--exit-code"]).exits(7);
    scratch.run(&["run", "fine"]).prints("");
    scratch
        .tool("pipe", "script: false | cat")
        .run(&["run", "pipe"])
        .fails(1, "exited with code 1");
    scratch
        .tool("no", "approval: never\ncommand: [ls]")
        .tool("t", "steps: ['no']")
        .run(&["run", "t", "--yes"])
        .fails(3, "never");
}

#[test]
fn events_give_each_change_as_a_line() {
    let scratch = workspace();
    scratch.tool("t", "steps: [{tool: say, with: {text: hi}}]");
    let events = scratch
        .run(&["run", "t", "--events"])
        .success()
        .json_lines();
    let seen: Vec<String> = events
        .iter()
        .map(|it| {
            format!(
                "{} {}",
                it["name"].as_str().unwrap(),
                it["status"].as_str().unwrap()
            )
        })
        .collect();
    assert_eq!(
        seen,
        [
            "t queued",
            "t running",
            "say queued",
            "say running",
            "say completed",
            "t completed"
        ]
    );
    assert!(events.iter().all(|event| event["type"] == "tool_call"
        && event["cid"] == events[0]["run_id"]
        && event["ts"].is_string()));
    assert_eq!(
        (&events[2]["args"], &events[2]["parent_run_id"]),
        (&json!({"text": "hi"}), &events[0]["run_id"])
    );
    assert_eq!(events[5]["output"], "hi\n");
}

#[test]
fn a_query_cannot_open_the_graph_by_any_name() {
    let scratch = Scratch::new();
    scratch
        .tool(
            "peek",
            "scope_keys: [file]\ndatabase: '{{ file }}'\nquery: SELECT * FROM runs",
        )
        .run(&["sync"])
        .success();
    scratch
        .shell("ln .tools/graph.db hard.db && ln -s .tools/graph.db soft.db")
        .success();
    for file in [
        ".tools/graph.db",
        "tools.d/../.tools/graph.db",
        "hard.db",
        "soft.db",
    ] {
        scratch
            .run(&["run", "peek", "--file", file])
            .fails(3, "tools' own databases");
    }
}

#[test]
fn outputs_are_held_only_while_they_are_read_and_only_up_to_a_limit() {
    let scratch = Scratch::new();
    scratch.tool("big", "script: head -c 15000000 /dev/zero | tr '\\0' a");
    let steps = "steps: [{tool: big, for_each: '{{ range(10) | list }}'}]";
    scratch
        .tool("ignores", &format!("{steps}\nresult: done"))
        .run(&["run", "ignores"])
        .gives("done");
    scratch.tool(
        "reads",
        &format!("{steps}\nresult: '{{{{ steps.big | length }}}}'"),
    );
    scratch.run(&["run", "reads"]).fails(1, "128 MiB");
}

#[test]
fn an_error_that_only_mentions_a_large_step_is_not_blamed_on_it() {
    let scratch = workspace();
    scratch.tool("huge", "command: [head, -c, 17000000, /dev/zero]");
    scratch.tool(
        "t",
        "steps: [{id: a, tool: huge}, {tool: say, with: {text: '{{ vars.absent }}'}}]",
    );
    scratch
        .run(&["run", "t"])
        .fails(1, "`vars.absent` is not defined");
}

#[test]
fn a_log_splits_no_character() {
    let scratch = Scratch::new();
    scratch.tool(
        "split",
        r"script: printf '\xe2\x82'; sleep 0.4; printf '\xac'",
    );
    let pieces = scratch.json(&["runs", "logs", id_of(&scratch.json(&["run", "split"]))]);
    let texts = pieces
        .as_array()
        .unwrap()
        .iter()
        .map(|piece| piece["text"].as_str().unwrap());
    assert_eq!(texts.collect::<String>(), "€");
    scratch
        .tool("long", "script: yes € | head -40000 | tr -d '\\n' || true")
        .run(&["run", "long"])
        .success();
    assert!(
        !scratch.runs()[0]["output"]
            .as_str()
            .unwrap()
            .contains('\u{fffd}')
    );
}

#[test]
fn a_json_output_of_too_many_values_is_refused() {
    let scratch = Scratch::new();
    scratch.tool(
        "many",
        "output: json\nscript: printf [; yes 1, | head -3100000 | tr -d '\\n' || true; printf 1]",
    );
    scratch.run(&["run", "many"]).fails(1, "3000000 values");
}
