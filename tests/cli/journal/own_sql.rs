//! Users' own SQL on the journal.

use serde_json::json;

use super::each;
use crate::support::Scratch;

#[test]
fn the_four_tables_take_inserts_upserts_and_returning() {
    let scratch = Scratch::new();
    let upsert = "INSERT INTO notes (entry_id, content, tags) VALUES ('n', 'one', '[\"a\"]')
                  ON CONFLICT (entry_id) DO UPDATE SET content = 'two' RETURNING content, date, tags, metadata";
    scratch.own_sql(upsert).success();
    let expected = json!([{"content": "two", "date": "2026-03-25", "tags": ["a"], "metadata": {}}]);
    assert_eq!(scratch.own_sql(upsert).success().json(), expected);
    let chat = "INSERT INTO messages (session_id, role, content) VALUES ('s', 'user', 'hi');
                REPLACE INTO chats (session_id, title) VALUES ('s', 'Hello');
                SELECT title, summary, content FROM chats JOIN messages USING (session_id)";
    assert_eq!(
        scratch.own_sql(chat).success().json(),
        json!([{"title": "Hello", "summary": null, "content": "hi"}])
    );
    for target in ["(card_id)", "(tool_name, card_type, subject, date)", ""] {
        let card = format!(
            "INSERT INTO cards (content) VALUES ('x') ON CONFLICT {target} DO UPDATE SET content = content || 'x'"
        );
        scratch.own_sql(&card).success();
    }
    assert_eq!(each(&scratch.json(&["card", "list"]), "content"), ["xxx"]);
}

#[test]
fn no_statement_destroys_a_raw_transcription() {
    let scratch = Scratch::new();
    let id = scratch.add_note("um, the original", &["--transcript"]);
    for refused in [
        "DELETE FROM note_revisions",
        "UPDATE note_revisions SET content = 'x'",
        "WITH w AS (SELECT 1) DELETE FROM note_revisions",
        "DROP TABLE note_revisions",
        "DROP TRIGGER note_changed",
        "ALTER TABLE notes ADD COLUMN x",
        "CREATE TEMP TABLE notes (x)",
        "UPDATE notes SET entry_id = 'other'",
        "UPDATE mirror SET is_writing = 1",
        "INSERT INTO outbox (name, payload) VALUES ('a', '{}')",
        "INSERT INTO notes_search (notes_search) VALUES ('delete-all')",
        "DELETE FROM notes_search_data",
        "DELETE FROM sqlite_sequence",
        "DELETE FROM sqlite_master",
    ] {
        assert_ne!(scratch.own_sql(refused).code, Some(0), "{refused}");
    }
    let replace = format!("REPLACE INTO notes (entry_id, content) VALUES ('{id}', 'replaced')");
    for allowed in [
        "UPDATE notes SET content = 'x', entry_type = 'text'",
        &replace,
        "DELETE FROM notes",
    ] {
        scratch.own_sql(allowed).success();
    }
    let restored = scratch.json(&["note", "restore", &id]);
    assert_eq!(
        [&restored["content"], &restored["entry_type"]],
        ["um, the original", "voice"]
    );
    let check = "INSERT INTO notes_search (notes_search, rank) VALUES ('integrity-check', 1)";
    scratch.database("journal.db").execute_batch(check).unwrap();
}

#[test]
fn a_bad_row_is_refused_in_plain_words() {
    let scratch = Scratch::new();
    for (column, value, why) in [
        ("date", "2026-02-31", "a note's date must be a day"),
        ("date", "25/03/2026", "a note's date must be a day"),
        ("tags", "work", "tags must be a JSON list"),
        ("metadata", "[]", "metadata must be a JSON object"),
        ("entry_type", "video", "entry_type must be text or voice"),
    ] {
        scratch
            .own_sql(&format!(
                "INSERT INTO notes (content, {column}) VALUES ('x', '{value}')"
            ))
            .fails(1, why);
    }
}

#[test]
fn the_file_can_be_used_by_a_program_without_our_functions() {
    let scratch = Scratch::with_builtins();
    scratch.add_note("first", &[]);
    let statements =
        "INSERT INTO notes (content) VALUES ('from the shell'); UPDATE notes SET content = content || '!';
        INSERT INTO messages (session_id, role, content) VALUES ('s', 'user', 'the shell again');
        INSERT INTO cards (tool_name, content) VALUES ('shell', 'a card'); SELECT * FROM chat_days; VACUUM";
    scratch
        .database("journal.db")
        .execute_batch(statements)
        .unwrap();
    assert_eq!(
        each(
            &scratch.output_of("search-memory", &["--query", "shell"]),
            "kind"
        )
        .len(),
        2
    );
    scratch.run(&["card", "show"]).prints("a card\n");
}

#[test]
fn a_reader_does_not_wait_for_a_writer_and_a_writer_waits_until_its_deadline() {
    let scratch = Scratch::new();
    scratch.add_note("first", &[]);
    scratch.tool(
        "count",
        "risk: write-local\ntimeout: 20s\nreturns: value\nquery: SELECT count(*) FROM notes",
    );
    scratch.tool(
        "add",
        "timeout: 200ms\nquery: INSERT INTO notes (content) VALUES ('x')",
    );
    let writer = scratch.database("journal.db");
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(scratch.output_of("count", &[]), 1);
    scratch.run(&["run", "add"]).fails(124, "timed out");
    // The mirror waits for the same lock.
    scratch
        .settings("notes_dir: vault")
        .write("vault/2026-03-01.md", "new");
    scratch.run(&["run", "add"]).fails(124, "timed out");
}
