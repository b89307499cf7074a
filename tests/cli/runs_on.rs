//! `runs_on` as far as it needs no server. `peers::runs_on` has the rest.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Scratch, column, id_of, wait_for};

#[test]
fn a_workflows_inline_steps_take_its_runs_on_unless_they_have_their_own() {
    let scratch = Scratch::new();
    scratch.tool("called", "script: echo ${WHERE:-here}").tool(
        "all",
        "
        runs_on: {wrap: [env, WHERE=shared]}
        preconditions: [test $WHERE = shared]
        steps:
          - {id: a, script: echo $WHERE}
          - {id: b, for_each: [own], runs_on: {wrap: [env, 'WHERE={{ item }}']}, script: echo $WHERE}
          - {id: c, runs_on: local, script: 'echo ${WHERE:-here}'}
          - called
        finally: [{script: echo $WHERE}]",
    );
    let run = scratch.json(&["run", "all"]);
    let calls = &run["children"].as_array().unwrap()[1..];
    assert_eq!(
        column(calls, "output"),
        ["shared\n", "own\n", "here\n", "here\n", "shared\n"]
    );
    let sites = json!([
        "wrap env WHERE=shared",
        "wrap env WHERE=own",
        null,
        null,
        "wrap env WHERE=shared"
    ]);
    assert_eq!(json!(column(calls, "ran_on")), sites);
    scratch
        .run(&["runs", "show", id_of(&calls[1])])
        .stdout_has("wrap env WHERE=own");
}

#[test]
fn a_value_never_becomes_a_flag_or_shows_a_secret() {
    let mut scratch = Scratch::new();
    scratch.set("KEY", "open-sesame-4711");
    for (runs_on, value, why) in [
        (
            "{ssh: '{{ it }}'}",
            "-oProxyCommand=touch ran",
            "would be taken for a flag",
        ),
        ("{ssh: 'me@{{ it }}'}", "a;touch ran", "it has ';' in it"),
        (
            "{container: '{{ it }}'}",
            "--privileged",
            "would be taken for a flag",
        ),
        ("{slurm: '{{ it }}'}", "", "it is empty"),
        (
            "{wrap: [env, '{{ it }}']}",
            "-Stouch ran",
            "would be taken for a flag",
        ),
        (
            "{wrap: [env, 'A={{ it }}']}",
            "open-sesame-4711",
            "a secret would stand",
        ),
    ] {
        let tool =
            format!("{{params: {{it: x}}, secrets: [KEY], runs_on: {runs_on}, script: touch ran}}");
        scratch
            .tool("t", &tool)
            .run(&["run", "t", &format!("--it={value}")])
            .fails(1, why);
        assert!(!scratch.exists("ran"));
    }
}

#[test]
fn a_file_that_cannot_work_is_refused() {
    Scratch::new()
        .tool("t", "{runs_on: db1, command: [pwd]}")
        .run(&["run", "t"])
        .fails(2, "does not say how to get there");
}

#[test]
fn a_sandboxed_caller_cannot_leave_through_it() {
    let scratch = Scratch::new();
    scratch
        .tool("out", "{runs_on: {wrap: [nice]}, command: [pwd]}")
        .tool("t", "{trust_level: sandboxed, steps: [out]}")
        .write(
            "tests.d/t.yaml",
            "{tool: t, expect: {status: denied, error: the sandbox could not hold}}",
        );
    scratch.run(&["test"]).success();
}

#[test]
fn an_approval_shows_it_and_a_test_mocks_it_and_doctor_looks_for_the_client() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "{params: {host: db1}, approval: confirm, runs_on: {wrap: [no-such-client, '{{ host }}']}, script: touch ran}",
    );
    scratch.run(&["run", "t"]).exits(4);
    let preview = &scratch.json(&["approvals"])[0]["approval"]["preview"];
    assert_eq!(
        preview["runs_on"],
        json!({"wrap": ["no-such-client", "db1"]})
    );
    scratch.run(&["approvals"]).stdout_has("no-such-client");
    scratch.write(
        "tests.d/t.yaml",
        "{tool: t, approve: [t], mocks: {t: {output: ok}}, expect: {output: ok}}",
    );
    scratch.run(&["test"]).success();
    scratch
        .run(&["doctor"])
        .exits(1)
        .stdout_has("`no-such-client` was not found");
    scratch
        .run(&["run", "--yes", "t"])
        .fails(1, "could not start on wrap no-such-client db1");
    assert!(!scratch.exists("ran"));
}

#[test]
fn another_site_is_not_up_to_date() {
    let scratch = Scratch::new();
    scratch.write("input", "").tool(
        "t",
        "{sources: [input], runs_on: {wrap: [env, 'A={{ vars.a }}']}, script: echo $A}",
    );
    for (value, output) in [("one", "one\n"), ("one", ""), ("two", "two\n")] {
        scratch.settings(&format!("vars: {{a: {value}}}"));
        scratch.run(&["run", "t"]).gives(output);
    }
}

#[test]
fn a_command_that_is_ended_gets_one_term_and_its_last_words_are_logged() {
    let scratch = Scratch::new();
    let script = "trap 'echo term' TERM; touch began; sleep 60 & wait || true; sleep 0.5 || true; echo tidied";
    let tool = json!({"runs_on": {"wrap": ["nice"]}, "kill_grace": "20s", "script": script});
    let running = scratch.tool("t", &tool.to_string()).start(&["run", "t"]);
    wait_for("it to begin", || scratch.exists("began").then_some(()));
    running.signal(Signal::SIGTERM);
    assert_eq!(running.wait().exits(130).stdout, "term\ntidied\n");
}

#[test]
fn a_lost_command_is_no_success_and_its_error_shows_no_part_of_a_secret() {
    let mut scratch = Scratch::new();
    let script = r#"printf '%0385d%s\n' 0 "$KEY" >&2; kill -9 $PPID"#;
    let tool = json!({"runs_on": {"wrap": ["nice"]}, "secrets": ["KEY"], "script": script});
    scratch
        .set("KEY", "open-sesame-4711-abcdefghijklmnop")
        .tool("t", &tool.to_string());
    let output = scratch
        .run(&["run", "t"])
        .fails(1, "lost the command on wrap nice");
    assert!(!output.stderr.contains("open-"), "{output:?}");

    let tool = json!({"runs_on": {"wrap": ["sh", "-c", "exec \"$@\" > log 2>&1", "-"]}, "script": "exit 3"});
    scratch
        .tool("t", &tool.to_string())
        .run(&["run", "t"])
        .fails(1, "its result is not known");
}
