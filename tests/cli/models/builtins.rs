//! process-day, process-note and summarize-chat with a model.

use serde_json::{Value, json};

use super::{assert_has, calls_of};
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

const RAW: &str = "um so I I planted the uh beans";
const SEED: &str = "
    INSERT INTO notes (entry_id, date, content, entry_type) VALUES
        ('typed', '2026-03-10', 'Fixed the gate.', 'text'),
        ('voice', '2026-03-10', 'um so I I planted the uh beans', 'voice'),
        ('later', '2026-03-11', 'A later note.', 'text');
    INSERT INTO messages (session_id, role, content, date) VALUES ('s1', 'user', 'How deep do beans go?', '2026-03-10');
    INSERT INTO cards (tool_name, date, content) VALUES
        ('process-day', '2026-03-08', 'An earlier card.'), ('process-day', '2026-03-12', 'A later card.');";

fn journal(api: Api, script: impl IntoIterator<Item = Say>) -> (Scratch, FakeModel) {
    let scratch = Scratch::with_builtins();
    let model = FakeModel::start(api, script);
    scratch
        .settings(&model.settings())
        .run(&["run", "list-notes"])
        .success();
    scratch.database("journal.db").execute_batch(SEED).unwrap();
    // The tests run process-note themselves, so the seeded notes must not fire it.
    scratch
        .database("journal.db")
        .execute_batch("DELETE FROM outbox")
        .unwrap();
    (scratch, model)
}

fn select(scratch: &Scratch, sql: &str) -> Vec<String> {
    let database = scratch.database("journal.db");
    let mut statement = database.prepare(sql).unwrap();
    statement
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn cards(scratch: &Scratch) -> Vec<String> {
    select(
        scratch,
        "SELECT card_id || ' ' || content FROM cards WHERE date = '2026-03-10'",
    )
}

fn voice_note(scratch: &Scratch) -> String {
    select(
        scratch,
        "SELECT content FROM notes WHERE entry_id = 'voice'",
    )
    .remove(0)
}

fn editing(scratch: &Scratch, sql: &'static str, say: Say) -> Say {
    let path = scratch.path(".tools/journal.db");
    say.meanwhile(move || {
        rusqlite::Connection::open(&path)
            .unwrap()
            .execute_batch(sql)
            .unwrap()
    })
}

const PROCESS_DAY: [&str; 4] = ["run", "process-day", "--date", "2026-03-10"];
const PROCESS_NOTE: [&str; 4] = ["run", "process-note", "--entry-id", "voice"];

#[test]
fn process_day_reads_around_the_day_and_prints_its_card() {
    for api in Api::BOTH {
        let reading = Say::call("read-days-chats", json!({}))
            .and_call("summarize-chat", json!({"session_id": "s1"}))
            .and_call("read-recent-cards", json!({"date": "2026-03-25"}));
        let writing = Say::call(
            "write-card",
            json!({"content": "You planted beans.", "date": "2001-01-01", "card_type": "summary"}),
        );
        let (scratch, model) = journal(
            api,
            [
                reading,
                Say::text("About beans."),
                writing,
                Say::text("Saved it."),
            ],
        );
        scratch
            .run(&PROCESS_DAY)
            .success()
            .stdout_has("You planted beans.");
        assert_eq!(
            cards(&scratch),
            ["process-day:reflection:2026-03-10 You planted beans."]
        );

        let requests = model.requests();
        for needle in ["Fixed the gate.", RAW, "session_id s1"] {
            assert_has(requests[0].prompt(), needle);
        }
        assert!(!requests[0].mentions("The kind of card"));
        let results = requests[3].results();
        assert_has(&results[0].content, "How deep");
        assert_eq!(results[1].content, "About beans.");
        assert_has(&results[2].content, "An earlier card.");
        assert!(!requests[3].mentions("A later"));
    }
}

#[test]
fn process_day_saves_the_answer_of_a_model_that_does_not_write_the_card() {
    for api in Api::BOTH {
        let failing = Say::call("write-card", json!({"content": ""}));
        let (scratch, _model) = journal(api, [failing, Say::text("You fixed the gate.")]);
        let run = scratch.json(&PROCESS_DAY);
        assert_eq!(run["scope"], json!({"date": "2026-03-10"}));
        assert_eq!(
            calls_of(&run)[3..],
            ["write-card: failed", "write-card: completed"]
        );
        assert_eq!(
            (&run["output"], &run["card_id"]),
            (
                &json!("You fixed the gate."),
                &json!("process-day:reflection:2026-03-10")
            )
        );
    }
}

#[test]
fn a_failed_process_day_leaves_no_card_and_does_not_fall_back() {
    let failing = Say::call("write-card", json!({"content": " "}));
    let (scratch, _model) = journal(
        Api::OpenAi,
        [
            Say::error(400, "No"),
            Say::text("You").cut_off(),
            failing,
            Say::text(""),
        ],
    );
    for _ in 0..3 {
        let run = scratch
            .run(&[&["--json"], &PROCESS_DAY[..]].concat())
            .exits(1)
            .json();
        assert_eq!((&run["card_id"], cards(&scratch).len()), (&Value::Null, 0));
    }
    assert_eq!(
        scratch.json(&["run", "process-day", "--date", "2026-03-01"])["status"],
        "skipped"
    );
}

#[test]
fn process_note_cleans_a_voice_note_once_and_keeps_the_raw_text() {
    for api in Api::BOTH {
        let (scratch, model) = journal(
            api,
            [Say::error(400, "No"), Say::text("I planted the beans.")],
        );
        scratch.run(&PROCESS_NOTE).exits(1);
        assert_eq!(voice_note(&scratch), RAW);
        scratch.run(&PROCESS_NOTE).success();
        assert_has(model.last_request().prompt(), RAW);
        let note = &scratch.json(&["run", "read-this-note", "--entry-id", "voice"])["output"];
        assert_eq!(
            (&note["content"], &note["raw_transcription"]),
            (&json!("I planted the beans."), &json!(RAW))
        );
        for id in ["voice", "typed"] {
            assert_eq!(
                scratch.json(&["run", "process-note", "--entry-id", id])["status"],
                "skipped"
            );
        }
    }
}

#[test]
fn process_note_overwrites_neither_an_edit_nor_with_a_summary() {
    let (scratch, model) = journal(Api::OpenAi, []);
    let edit = "UPDATE notes SET content = 'Mine.' WHERE entry_id = 'voice'";
    model.then([
        editing(&scratch, edit, Say::text("Theirs.")),
        Say::text("In short, beans."),
    ]);
    scratch.run(&PROCESS_NOTE).fails(1, "edited meanwhile");
    assert_eq!(voice_note(&scratch), "Mine.");

    let long = "INSERT INTO notes (entry_id, content, entry_type) VALUES ('long', ?, 'voice')";
    scratch
        .database("journal.db")
        .execute(long, ["more beans ".repeat(60)])
        .unwrap();
    scratch
        .run(&["run", "process-note", "--entry-id", "long"])
        .fails(1, "summarized");
}

#[test]
fn summarize_chat_works_again_only_when_the_chat_changed() {
    let (scratch, model) = journal(Api::Anthropic, []);
    let status = || {
        scratch.json(&[
            "run",
            "summarize-chat",
            "--date",
            "2026-03-10",
            "--session-id",
            "s1",
        ])["status"]
            .clone()
    };
    let reply = "INSERT INTO messages (session_id, role, content, date) VALUES ('s1', 'assistant', 'Five cm.', '2026-03-10')";
    model.then([
        editing(&scratch, reply, Say::text("Asked.")),
        Say::text("Asked and answered."),
    ]);
    assert_eq!(
        [status(), status(), status()],
        ["completed", "completed", "skipped"]
    );
    assert_has(model.last_request().prompt(), "assistant: Five cm.");
    assert_eq!(
        select(&scratch, "SELECT summary FROM chats"),
        ["Asked and answered."]
    );
    scratch
        .run(&[
            "run",
            "summarize-chat",
            "--date",
            "2026-03-11",
            "--session-id",
            "s1",
        ])
        .fails(1, "has no messages");
}

#[test]
fn a_new_transcript_is_cleaned_and_can_be_restored() {
    let (scratch, _model) = journal(Api::Anthropic, [Say::text("I planted the beans.")]);
    let note = scratch.json(&["note", "add", "--transcript", RAW]);
    let id = note["entry_id"].as_str().unwrap();
    scratch
        .run(&["note", "show", id])
        .stdout_has("I planted the beans.")
        .stdout_has(RAW);
    scratch.run(&["note", "restore", id]).success();
    assert_eq!(scratch.json(&["note", "show", id])["content"], RAW);
}

#[test]
fn without_a_model_a_transcript_is_stored_and_the_user_is_told_why_it_is_not_cleaned() {
    let scratch = Scratch::with_builtins();
    let added = scratch.run(&["note", "add", "--transcript", RAW]).success();
    added
        .stderr_has("process-note")
        .stderr_has("no model has been chosen")
        .stderr_has("tools model use");
    assert_eq!(select(&scratch, "SELECT content FROM notes"), [RAW]);
}

#[test]
fn fixed_arguments_are_checked_against_the_tools_that_the_model_may_call() {
    let scratch = Scratch::with_builtins();
    for (fixed, problem) in [
        (
            "{list-notes: {limit: 1}}",
            "`list-notes` is not in `can_call`",
        ),
        (
            "{write_card: {card_typo: a}}",
            "`card_typo` is not a parameter",
        ),
        ("{write-card: {card_type: '{{ a }}'}}", "not a template"),
    ] {
        scratch.tool(
            "plan",
            &format!("{{prompt: Plan., can_call: [write-card], fixed_arguments: {fixed}}}"),
        );
        let report = scratch.run(&["validate", "--json"]).exits(1).json();
        assert_has(report["problems"][0]["message"].as_str().unwrap(), problem);
    }
}
