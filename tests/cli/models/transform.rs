//! Tools that read, ask a model once, and write its answer.

use rusqlite::Connection;
use serde_json::json;

use super::{assert_has, workspace};
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

const SHOUT: &str = "
database: own.db
query: SELECT id, body FROM drafts
transform_prompt: Shout {{ row.body }}
write_query: UPDATE drafts SET body = :output WHERE id = :id
";

fn with_draft(api: Api, script: impl IntoIterator<Item = Say>) -> (Scratch, FakeModel) {
    let (scratch, model) = workspace(api, script);
    let schema = "CREATE TABLE drafts (id INTEGER PRIMARY KEY, body TEXT); INSERT INTO drafts VALUES (7, 'hi {{ 7*7 }}')";
    Connection::open(scratch.path("own.db"))
        .unwrap()
        .execute_batch(schema)
        .unwrap();
    scratch.tool("shout", SHOUT);
    (scratch, model)
}

fn draft(scratch: &Scratch) -> String {
    let database = Connection::open(scratch.path("own.db")).unwrap();
    database
        .query_row("SELECT body FROM drafts WHERE id = 7", [], |row| row.get(0))
        .unwrap()
}

/// A reply that fails the test if the run holds a lock on the database during its model call.
fn while_writing(scratch: &Scratch, sql: &'static str, say: Say) -> Say {
    let path = scratch.path("own.db");
    say.meanwhile(move || Connection::open(&path).unwrap().execute_batch(sql).unwrap())
}

#[test]
fn reads_asks_and_writes_with_values_kept_as_data() {
    for api in Api::BOTH {
        let (scratch, model) = with_draft(api, [Say::text("'; DROP TABLE drafts; --\n")]);
        scratch
            .run(&["run", "shout"])
            .prints("'; DROP TABLE drafts; --");
        assert_eq!(model.last_request().prompt(), "Shout hi {{ 7*7 }}");
        assert_eq!(draft(&scratch), "'; DROP TABLE drafts; --");
    }
}

#[test]
fn a_row_edited_meanwhile_is_not_overwritten_but_a_new_row_is_no_obstacle() {
    let (scratch, model) = with_draft(Api::OpenAi, []);
    model.then([while_writing(
        &scratch,
        "UPDATE drafts SET body = 'mine'",
        Say::text("HI"),
    )]);
    scratch.run(&["run", "shout"]).fails(1, "edited meanwhile");
    assert_eq!(draft(&scratch), "mine");
    model.then([while_writing(
        &scratch,
        "INSERT INTO drafts VALUES (8, 'more')",
        Say::text("MINE"),
    )]);
    scratch.run(&["run", "shout"]).success();
    assert_eq!(draft(&scratch), "MINE");
}

#[test]
fn an_empty_cut_off_or_failed_answer_is_never_written() {
    for api in Api::BOTH {
        let script = [
            Say::text(" \n"),
            Say::text("H").cut_off(),
            Say::error(400, "No"),
            Say::text("H").and_call("x", json!({})),
        ];
        let (scratch, _model) = with_draft(api, script);
        for message in ["empty answer", "cut off", "HTTP 400", "offered none"] {
            scratch.run(&["run", "shout"]).fails(1, message);
        }
        assert_eq!(draft(&scratch), "hi {{ 7*7 }}");
    }
}

#[test]
fn an_answer_that_misses_the_schema_gets_one_repair() {
    for api in Api::BOTH {
        let (scratch, model) = with_draft(api, [Say::text("{}"), Say::text("Sorry.")]);
        scratch.tool(
            "shout",
            &format!("{SHOUT}output_schema: {{type: object, required: [loud]}}"),
        );
        scratch.run(&["run", "shout"]).fails(1, "output_schema");
        assert_eq!(draft(&scratch), "hi {{ 7*7 }}");

        model.then([
            Say::text("{}"),
            Say::text("```json\n{\"loud\": \"HI\"}\n```"),
        ]);
        assert_eq!(
            scratch.json(&["run", "shout"])["output"],
            json!({"loud": "HI"})
        );
        let said = model.last_request().texts("user");
        assert_has(&said[0], "JSON Schema");
        assert_has(&said[1], "loud");
        assert_eq!(draft(&scratch), r#"{"loud":"HI"}"#);
    }
}

#[test]
fn either_query_may_be_absent_and_no_rows_is_a_skip() {
    let (scratch, model) = workspace(Api::OpenAi, [Say::text("Bonjour"), Say::text("One.")]);
    scratch.tool(
        "french",
        "scope_keys: [text]\ntransform_prompt: 'In French: {{ text }}'",
    );
    scratch
        .run(&["run", "french", "--text", "Hello"])
        .prints("Bonjour");
    scratch.tool("count", "query: SELECT 1 AS n\ntransform_prompt: In words.");
    scratch.run(&["run", "count"]).prints("One.");
    assert_eq!(model.last_request().prompt(), "In words.\n\n[{\"n\":1}]");
    scratch.tool(
        "count",
        "query: SELECT content FROM notes\ntransform_prompt: In words.",
    );
    assert_eq!(scratch.json(&["run", "count"])["status"], "skipped");
}
