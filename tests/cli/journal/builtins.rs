//! The built-in query tools.

use serde_json::json;

use super::each;
use crate::support::Scratch;

#[test]
fn the_built_ins_are_valid_and_the_readers_only_read() {
    let scratch = Scratch::with_builtins();
    scratch.run(&["validate", "--strict"]).success();
    for entry in std::fs::read_dir(scratch.path("tools.d")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let reads = ["read-", "list-", "search-", "ask-"]
            .iter()
            .any(|verb| name.starts_with(verb));
        let risk = if reads {
            "risk: read-local"
        } else {
            "risk: write-local"
        };
        assert!(
            scratch.read(&format!("tools.d/{name}")).contains(risk),
            "{name}"
        );
    }
}

#[test]
fn a_days_notes_come_oldest_first() {
    let mut scratch = Scratch::with_builtins();
    for (text, time) in [
        ("noon", "2026-03-25T12:00:00Z"),
        ("dawn #a", "2026-03-25T06:00:00Z"),
        ("eve", "2026-03-24T20:00:00Z"),
    ] {
        scratch.set("TOOLS_NOW", time).add_note(text, &[]);
    }
    let notes = scratch.output_of("read-days-notes", &["--date", "2026-03-25"]);
    assert_eq!(each(&notes, "content"), ["dawn #a", "noon"]);
    assert_eq!(notes[0]["tags"], json!(["a"]));
}

#[test]
fn a_days_chats_have_ids_and_shortened_messages_of_that_day() {
    let scratch = Scratch::with_builtins();
    let long = "word ".repeat(200);
    scratch.add_messages(&[
        ("a", "2026-03-23T10:00:00Z", "before"),
        ("a", "2026-03-24T10:00:00Z", &long),
        ("b", "2026-03-25T10:00:00Z", "after"),
    ]);
    let chats = scratch.output_of("read-days-chats", &["--date", "yesterday"]);
    assert_eq!(each(&chats, "session_id"), ["a"]);
    assert_eq!(
        each(&chats[0]["messages"], "content"),
        [format!("{}…", long[..300].trim_end())]
    );
}

#[test]
fn a_summary_counts_only_while_its_day_is_unchanged() {
    let scratch = Scratch::with_builtins();
    let summary =
        || scratch.output_of("read-days-chats", &["--date", "2026-03-24"])[0]["summary"].clone();
    let summarize =
        "INSERT INTO chat_summaries SELECT session_id, date, 'On ' || date, version FROM chat_days";
    scratch.add_messages(&[("a", "2026-03-24T10:00:00Z", "one")]);
    scratch.own_sql(summarize).success();
    scratch.add_messages(&[("a", "2026-03-25T10:00:00Z", "another day")]);
    assert_eq!(summary(), "On 2026-03-24");
    scratch.add_messages(&[("a", "2026-03-24T11:00:00Z", "two")]);
    assert_eq!(summary(), json!(null));
    scratch.own_sql(summarize).success();
    assert_eq!(
        each(&scratch.json(&["chat", "list"]), "summary"),
        ["On 2026-03-25"]
    );
    assert_eq!(
        each(
            &scratch.output_of("read-recent-sessions", &["--date", "2026-03-24"]),
            "summary"
        ),
        ["On 2026-03-24"]
    );
    scratch
        .own_sql("UPDATE messages SET content = 'owt' WHERE content = 'two'")
        .success();
    assert_eq!(summary(), json!(null));
}

#[test]
fn recent_means_up_to_the_day_and_never_after_it() {
    let scratch = Scratch::with_builtins();
    for date in [
        "2026-02-03",
        "2026-02-04",
        "2026-02-10",
        "2026-02-11",
        "2026-03-25",
    ] {
        scratch.add_note("x", &["--date", date]);
        scratch.output_of("write-card", &["--content", "x", "--date", date]);
        scratch.add_messages(&[(date, date, "x")]);
    }
    for tool in [
        "read-recent-cards",
        "read-recent-journals",
        "read-recent-sessions",
    ] {
        scratch.tool(
            "day",
            &format!("scope_keys: [date]\nsteps: [{{id: recent, tool: {tool}}}]"),
        );
        assert_eq!(
            each(&scratch.output_of("day", &["--date", "2026-02-10"]), "date"),
            ["2026-02-10", "2026-02-04"]
        );
        assert_eq!(each(&scratch.output_of(tool, &[]), "date"), ["2026-03-25"]);
        scratch.run(&["run", tool, "--days", "31"]).fails(2, "days");
    }
}

#[test]
fn a_notes_text_tags_and_metadata_change_and_its_raw_transcription_does_not() {
    let scratch = Scratch::with_builtins();
    let id = scratch.add_note("um, beans #old", &["--transcript"]);
    let run = |tool: &str, input: serde_json::Value| {
        scratch.run_with_stdin(
            &["run", tool, "--entry-id", &id, "--input", "-"],
            input.to_string(),
        )
    };
    run(
        "update-this-note",
        json!({"content": "Beans.", "expected_content": "um, beans #old"}),
    )
    .success();
    run(
        "update-this-note",
        json!({"content": "Stale.", "expected_content": "um, beans #old"}),
    )
    .fails(1, "edited meanwhile");
    run(
        "update-note-tags",
        json!({"tags": ["#Garden", "garden", "food"]}),
    )
    .success();
    run(
        "update-note-metadata",
        json!({"metadata": {"a": 1, "b": 2}}),
    )
    .success();
    run(
        "update-note-metadata",
        json!({"metadata": {"a": null, "c": [3]}}),
    )
    .success();
    run(
        "update-note-metadata",
        json!({"metadata": {"raw_transcription": "x"}}),
    )
    .fails(1, "cannot be overwritten");
    let note = scratch.output_of("read-this-note", &["--entry-id", &id]);
    assert_eq!(
        [&note["content"], &note["raw_transcription"]],
        ["Beans.", "um, beans #old"]
    );
    assert_eq!(
        (&note["tags"], &note["metadata"]),
        (&json!(["garden", "food"]), &json!({"b": 2, "c": [3]}))
    );
}

#[test]
fn a_missing_note_is_an_error() {
    let scratch = Scratch::with_builtins();
    for call in [
        &["read-this-note"][..],
        &["update-this-note", "--content", "x"],
        &["update-note-tags", "--tags", "x"],
        &["update-note-metadata", "--metadata", "{}"],
    ] {
        scratch
            .run(&[&["run"], call, &["--entry-id", "nope"]].concat())
            .fails(1, "there is no note nope");
    }
}

#[test]
fn search_ranks_notes_and_chats_and_falls_back_to_looser_matches() {
    let scratch = Scratch::with_builtins();
    scratch.add_note(
        "A long walk past the shed, then lunch with García, then work until late",
        &["--date", "2026-03-01"],
    );
    scratch.add_note("The shed door. That shed!", &["--date", "2026-03-02"]);
    scratch.add_note("東京に行った", &["--date", "2026-03-03"]);
    scratch.add_messages(&[
        ("s", "2026-03-04", "Which hinges?"),
        ("s", "2026-03-04", "Brass hinges"),
    ]);
    let search =
        |flags: &[&str]| scratch.output_of("search-memory", &[&["--query"], flags].concat());
    assert_eq!(
        each(&search(&["sheds"]), "date"),
        ["2026-03-02", "2026-03-01"]
    );
    assert_eq!(
        each(&search(&["shed", "--date", "2026-03-01"]), "date"),
        ["2026-03-01"]
    );
    assert_eq!(
        each(&search(&["shed garcia"]), "date"),
        ["2026-03-01", "2026-03-02"]
    );
    assert_eq!(
        each(&search(&["\"shed door\""]), "snippet"),
        ["The shed door. That shed!"]
    );
    assert_eq!(each(&search(&["hinge zebra"]), "session_id"), ["s"]);
    assert_eq!(each(&search(&["東京"]), "date"), ["2026-03-03"]);
}

#[test]
fn any_typed_text_is_a_valid_search() {
    let scratch = Scratch::with_builtins();
    scratch.add_note("beans", &[]);
    for syntax in [
        "\"",
        "AND",
        "NEAR(",
        "*",
        "tags:",
        "^a-b",
        "'; DROP TABLE notes; --",
        "{a}: +",
        "\"\"\"",
    ] {
        let found = scratch.output_of("search-memory", &["--query", &format!("beans {syntax}")]);
        assert_eq!(each(&found, "snippet"), ["beans"], "{syntax}");
    }
    for nothing in ["", " ", "?!", "%"] {
        assert_eq!(
            scratch.output_of("search-memory", &["--query", nothing]),
            json!([])
        );
    }
}

#[test]
fn notes_are_listed_by_range_and_tag() {
    let scratch = Scratch::with_builtins();
    for (text, date) in [
        ("#work", "2026-03-01"),
        ("#work/hiring", "2026-03-02"),
        ("#workout", "2026-03-03"),
    ] {
        scratch.add_note(text, &["--date", date]);
    }
    let listed = |flags: &[&str]| each(&scratch.output_of("list-notes", flags), "content");
    assert_eq!(listed(&["--tag", "Work"]), ["#work/hiring", "#work"]);
    assert_eq!(
        listed(&["--from", "2026-03-02", "--to", "2026-03-02"]),
        ["#work/hiring"]
    );
    assert_eq!(listed(&["--limit", "1"]), ["#workout"]);
}
