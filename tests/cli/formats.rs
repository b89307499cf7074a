//! What an earlier release stored opens, whole, in this one. Each fixture is a workspace with its state in `state/`.

use serde_json::{Value, json};

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Output, Scratch, column, id_of, repository};

const DEFINITIONS: &str = "
    name: say
    scope_keys: [word]
    script: echo \"$ARG_WORD\"; echo aside >&2
    ---
    name: gated
    approval: confirm
    script: echo let through
    ---
    name: picky
    script: test -e ready && echo ready
    ---
    name: parks
    steps: [{tool: say, with: {word: before}}, gated]
    result: '{{ steps.say }}, {{ steps.gated }}'
    ---
    name: stumbles
    steps: [{tool: say, with: {word: first}}, picky]
    ---
    name: diary
    prompt: Note it.
    can_call: [say]
    memory_mode: persistent
    ---
    name: tidy
    produces: card
    scope_keys: [text]
    query: UPDATE notes SET content = :text; INSERT INTO cards (content) VALUES (:text)
";

/// Makes one of everything. Run it once, when a format is released, with its number in `FORMAT`.
#[test]
#[ignore = "writes a fixture"]
fn write_the_fixture_of_the_current_format() {
    let fixture = repository().join(format!(
        "tests/fixtures/format-{}",
        std::env::var("FORMAT").unwrap()
    ));
    assert!(!fixture.exists(), "a released fixture never changes");
    let model = FakeModel::start(
        Api::OpenAi,
        [
            Say::call("say", json!({"word": "hm"})),
            Say::text("Noted.").tokens(7, 3),
        ],
    );
    let scratch = Scratch::new();
    scratch.tool("all", DEFINITIONS).settings(&model.settings());
    scratch.trigger(
        "hourly",
        "cron: '@hourly'\ninvokes: say\nscope: {word: tick}",
    );
    let message = json!({"session_id": "s", "title": "Hinges", "role": "user", "content": "Which brass hinges?", "created_at": "2026-03-24T18:30:00Z"});
    let script = "tools tick; TOOLS_NOW=2026-03-25T15:00:00Z tools tick; export TOOLS_NOW=2026-03-25T15:10:00Z
        tools note add --transcript 'um, plums #garden'; tools run tidy --text Plums.; tools run tidy --text 'Ripe plums.'
        tools chat import chat.jsonl; tools run diary; tools run gated --yes; tools run stumbles; tools run parks; tools backup state";
    scratch
        .write("chat.jsonl", message.to_string())
        .shell(script)
        .success();
    std::fs::create_dir(&fixture).unwrap();
    Output::of(
        scratch
            .program("cp")
            .args(["-R", "tools.d", "triggers.d", "state"])
            .arg(fixture),
    )
    .success();
}

fn opened(format: &str) -> Scratch {
    let mut scratch = Scratch::bare("work");
    let fixture = repository().join(format!("tests/fixtures/format-{format}/."));
    Output::of(scratch.program("cp").arg("-R").arg(fixture).arg(".")).success();
    std::fs::rename(scratch.path("state"), scratch.path(".tools")).unwrap();
    scratch.set("TOOLS_NOW", "2026-03-25T15:30:00Z");
    scratch
}

fn latest(scratch: &Scratch, tool: &str) -> Value {
    scratch.json(&["runs", "show", id_of(&scratch.json(&["history", tool])[0])])
}

fn each(list: &Value, key: &str) -> Vec<Value> {
    column(list.as_array().unwrap(), key)
}

#[test]
fn format_1_keeps_its_history() {
    let scratch = opened("1");
    let history = scratch.json(&["history"]);
    assert_eq!(
        each(&history, "tool_name"),
        [
            "parks", "stumbles", "gated", "diary", "tidy", "tidy", "say", "say"
        ]
    );
    assert_eq!(
        each(&history, "status")[..3],
        ["awaiting_approval", "failed", "completed"]
    );
    assert_eq!(scratch.json(&["show", "say"])["run_count"], 5);

    let scheduled = latest(&scratch, "say");
    let keys = [
        "trigger_name",
        "scheduled_for",
        "scope",
        "output",
        "exit_code",
    ];
    assert_eq!(
        json!(keys.map(|key| &scheduled[key])),
        json!(["hourly", "2026-03-25T15:00:00Z", {"word": "tick"}, "tick\n", 0])
    );
    scratch
        .run(&["runs", "logs", id_of(&scheduled)])
        .success()
        .stdout_has("tick\n")
        .stdout_has("aside\n");
    assert_eq!(
        each(
            &scratch.json(&["triggers", "show", "hourly"])["slots"],
            "state"
        ),
        ["ran", "missed", "ran"]
    );
    assert_eq!(
        latest(&scratch, "gated")["approvals"][0]["decision"]["via"],
        "--yes"
    );

    let messages = &scratch.json(&["transcript", "diary"])["messages"];
    assert_eq!(
        each(messages, "content"),
        ["Note it.", "", "hm\n", "Noted."]
    );
    assert_eq!(messages[3]["input_tokens"], 7);
}

#[test]
fn format_1_keeps_its_journal() {
    let scratch = opened("1");
    let note = scratch.json(&[
        "note",
        "show",
        scratch.json(&["note", "list"])[0]["entry_id"]
            .as_str()
            .unwrap(),
    ]);
    let keys = ["content", "raw_transcription", "tags", "date"];
    assert_eq!(
        json!(keys.map(|key| &note[key])),
        json!(["Ripe plums.", "um, plums #garden", ["garden"], "2026-03-25"])
    );
    assert_eq!(
        each(&note["revisions"], "content"),
        ["um, plums #garden", "Plums."]
    );
    let card = scratch.json(&["card", "show"]);
    assert_eq!(
        (&card["content"], &card["card_id"]),
        (&json!("Ripe plums."), &latest(&scratch, "tidy")["card_id"])
    );
    assert_eq!(each(&card["revisions"], "content"), ["Plums."]);
    assert_eq!(each(&scratch.json(&["chat", "list"]), "title"), ["Hinges"]);
    scratch.run(&["reset", "search-memory"]).success();
    for word in ["ripe", "brass"] {
        assert_eq!(
            scratch.json(&["run", "search-memory", "--query", word])["output"]
                .as_array()
                .unwrap()
                .len(),
            1,
            "{word}"
        );
    }
}

#[test]
fn format_1_carries_on_where_it_stopped() {
    let scratch = opened("1");
    scratch.run(&["tick"]).prints("");
    scratch
        .run(&["approve", id_of(&latest(&scratch, "parks"))])
        .gives("before, let through");
    scratch
        .write("ready", "")
        .run(&["runs", "retry", id_of(&latest(&scratch, "stumbles"))])
        .gives("ready\n");
    assert_eq!(
        scratch.json(&["show", "say"])["run_count"],
        5,
        "a slot or a finished step ran again"
    );

    let model = FakeModel::start(Api::Anthropic, [Say::text("Again.")]);
    scratch
        .settings(&model.settings())
        .run(&["run", "diary"])
        .success();
    assert!(model.last_request().mentions("Noted."));
}

/// The release of format 1 was killed with work on hand: `first` was running its slot with that of `second`
/// waiting, and `emit` its first handler with another to come. `each` is parked at its second item, and `flaky`
/// before it began.
#[test]
fn format_1_keeps_its_unfinished_work() {
    let scratch = opened("1-busy");
    let unaddressed = "INSERT INTO events (name, depth, owner, created_at, payload)
                       VALUES ('ping', 0, 7, '2026-03-25T15:00:00.000Z', '{\"word\": \"late\", \"quick\": true}')";
    scratch
        .database("graph.db")
        .execute(unaddressed, [])
        .unwrap();
    scratch
        .run(&["tick"])
        .success()
        .stderr_has("first: hang was interrupted")
        .stderr_has("a-hang: hang was interrupted");
    scratch.run(&["tick"]).prints("");
    for tool in ["each", "flaky"] {
        scratch
            .run(&["approve", id_of(&latest(&scratch, tool))])
            .success();
    }
    let mut log: Vec<String> = scratch.read("log").lines().map(String::from).collect();
    log.sort();
    assert_eq!(log, ["b", "flaky", "late", "pinged", "slot"]);
    assert_eq!(
        each(&scratch.json(&["history", "hang"]), "status"),
        ["interrupted"; 2]
    );
    for trigger in ["first", "second"] {
        assert_eq!(
            each(
                &scratch.json(&["triggers", "show", trigger])["slots"],
                "state"
            ),
            ["ran"]
        );
    }
}

#[test]
fn format_1_kept_no_list_so_a_for_each_whose_list_changed_asks_again() {
    let scratch = opened("1-busy");
    scratch.settings("vars: {words: [a, c]}");
    scratch
        .run(&["approve", id_of(&latest(&scratch, "each"))])
        .stderr_has("changed after it was shown");
    assert!(!scratch.exists("log"));
    scratch
        .run(&["approve", id_of(&latest(&scratch, "each"))])
        .success();
    assert_eq!(scratch.read("log"), "c\n");
}

#[test]
fn format_1_never_runs_again_with_an_input_that_it_stored_masked() {
    let scratch = opened("1");
    let mask = "UPDATE runs SET scope = '{\"word\": \"[secret:KEY]\"}', origin = json_set(origin, '$.input_loss', 'masked')
                WHERE tool_name IN ('parks', 'stumbles')";
    scratch.database("graph.db").execute(mask, []).unwrap();
    scratch
        .run(&["approve", id_of(&latest(&scratch, "parks"))])
        .fails(2, "was not stored");
    scratch
        .run(&["runs", "retry", id_of(&latest(&scratch, "stumbles"))])
        .fails(2, "was not stored");
    assert_eq!(scratch.json(&["show", "picky"])["run_count"], 1);
    assert_eq!(latest(&scratch, "parks")["status"], "awaiting_approval");
}
