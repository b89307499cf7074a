//! `tools test record`.

use serde_json::json;

use super::shows;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Scratch, id_of};

/// Records the latest run, which must then pass with no warning, and gives the file.
#[track_caller]
fn record(scratch: &Scratch, tool: &str) -> String {
    let said = scratch
        .run(&["test", "record", tool])
        .success()
        .stderr_has("holds the run's data");
    let file = said.stdout.trim().trim_start_matches("wrote ");
    let replay = scratch.run(&["test", "--strict", file]);
    assert!(
        replay.code == Some(0) && !said.stderr.contains("does not pass"),
        "{}\n{replay:#?}",
        scratch.read(file)
    );
    scratch.read(file)
}

const FLOW: &str = r#"
    secrets: [TOKEN]
    input_schema: {type: object, properties: {day: {type: string, format: date, default: yesterday}}}
    deps: [setup]
    preconditions: ["true"]
    steps:
      - {id: slow, script: sleep 0.2; echo "key $TOKEN"; echo x >> ran}
      - {id: data, needs: [], output: json, script: 'echo "[\"1.10\", {\"contains\": 1}, \"{{ x }}\"]"'}
      - {id: late, needs: [slow], with: {key: "{{ steps.slow }}"}, script: echo no >&2; exit 4, on_failure: ignore}
      - {id: each, needs: [data], for_each: steps.data, parallel: 3, script: echo "$ARG_ITEM"}
      - {tool: guarded, needs: [late, each]}
    finally: [{id: tidy, script: "true"}]
    ---
    {name: setup, script: "true"}
    ---
    {name: guarded, deps: [setup], approval: confirm, script: printf 'a\n---\n  b '}
    "#;

#[test]
fn a_workflow_is_replayed_without_its_secret_until_its_calls_change() {
    let scratch = Scratch::new();
    scratch.tool(
        "flow",
        &FLOW.replace(
            "script: printf 'a\\n---\\n  b '",
            "script: \"printf 'a\\n---\\n  b '\"",
        ),
    );
    scratch
        .write(".env", "TOKEN=very-secret-value")
        .run(&["run", "flow"])
        .exits(4);
    assert!(record(&scratch, "flow").contains("parked:"));
    scratch
        .run(&["approve", id_of(&scratch.json(&["history"])[0])])
        .success();
    let text = record(&scratch, "flow");
    assert!(
        text.contains("[secret:TOKEN]") && !text.contains("very-secret"),
        "{text}"
    );

    scratch
        .shell("rm .env; TOOLS_NOW=2030-01-01T00:00:00Z tools test --strict")
        .success()
        .stdout_has("2 passed");
    assert_eq!(scratch.read("ran"), "x\n");
    scratch
        .run(&["test", "record", "flow"])
        .fails(2, "exists already");
    scratch
        .shell("sed -i.old 's/{{ steps.slow }}/other/' tools.d/flow.yaml")
        .success();
    shows(
        scratch.run(&["test"]).exits(1),
        &["the input of flow.late differs", "| key: other"],
    );
    scratch
        .run(&["test", "record", "flow", "--stdout"])
        .success()
        .stderr_has("does not pass");
    scratch
        .shell("sed -i.old '/^finally/d' tools.d/flow.yaml")
        .success();
    shows(
        scratch.run(&["test"]).exits(1),
        &["the calls differ", "flow.tidy <"],
    );
}

#[test]
fn a_failure_and_its_retries_are_replayed() {
    let scratch = Scratch::new();
    scratch.tool(
        "flow",
        "{retry: {attempts: 2, delay: 1ms}, steps: [{id: a, script: 'echo x >> n; wc -l < n >&2; exit 3'}]}",
    );
    scratch.run(&["run", "flow"]).exits(1);
    assert!(record(&scratch, "flow").contains("exit_code: 3"));
}

#[test]
fn an_agent_is_replayed_without_its_model_and_shows_how_the_prompt_differs() {
    let replies = [
        Say::call("read-recent-cards", json!({})),
        Say::call("write-card", json!({"content": "A calm day."})),
        Say::text("Done."),
    ];
    let scratch = Scratch::with_builtins();
    let model = FakeModel::start(Api::Anthropic, replies);
    scratch
        .settings(&model.settings())
        .run(&["note", "add", "Walked to the lake.", "--date", "yesterday"])
        .success();
    scratch.run(&["run", "process-day"]).success();
    assert!(record(&scratch, "process-day").contains("Walked to the lake."));
    assert_eq!(model.requests().len(), 3);

    scratch
        .shell("rm -r .tools tools.yaml; sed -i.old 's/No flattery/Much flattery/' tools.d/process-day.yaml")
        .success();
    shows(
        scratch.run(&["test"]).exits(1),
        &[
            "the system prompt of process-day differs",
            "No flattery",
            "Much flattery",
        ],
    );
    scratch
        .shell(
            "sed -i.old '/^can_call/s/ read-recent-cards,//; /^  read-recent-cards: /d' tools.d/process-day.yaml",
        )
        .success();
    shows(
        scratch.run(&["test"]).exits(1),
        &["the calls differ", "read-recent-cards <"],
    );
}

#[test]
fn a_fallback_and_transforms_are_replayed() {
    let scratch = Scratch::with_builtins();
    scratch
        .run(&["note", "add", "Walked.", "--date", "yesterday"])
        .success();
    scratch.run(&["run", "process-day"]).success();
    assert!(record(&scratch, "process-day").contains("model: none"));

    let model = FakeModel::start(Api::OpenAi, [Say::text("Short.")]);
    scratch.settings(&model.settings());
    scratch
        .tool(
            "brief",
            "{query: SELECT content FROM notes, transform_prompt: Shorten}",
        )
        .run(&["run", "brief"])
        .success();
    assert!(record(&scratch, "brief").contains("- content: Walked."));
}

#[test]
fn a_replay_fails_when_a_template_makes_another_command() {
    let scratch = Scratch::new();
    let flow = "steps: [{id: a, script: echo x}, {id: b, command: [echo, '{{ steps.a }}']}]";
    for (name, definition) in [("flow", flow), ("alone", "command: [echo, x]")] {
        scratch.tool(name, definition).run(&["run", name]).success();
        record(&scratch, name);
        scratch.tool(name, &definition.replace("[echo,", "[rm,"));
        shows(
            scratch.run(&["test", name]).exits(1),
            &["the command of", "rm"],
        );
    }
}

#[test]
fn a_prompt_that_was_never_made_does_not_pass_for_lacking_something() {
    let scratch = Scratch::new();
    scratch.tool("plain", "script: 'true'");
    scratch.write(
        "tests.d/plain.yaml",
        "{tool: plain, mocks: {plain: {}}, expect: {prompt: {lacks: x}}}",
    );
    shows(
        scratch.run(&["test"]).exits(1),
        &["the prompt of plain differs"],
    );
}
