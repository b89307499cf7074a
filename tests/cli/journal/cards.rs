//! Cards: what tools write about a day.

use serde_json::json;

use super::each;
use crate::support::Scratch;

#[test]
fn a_rewrite_keeps_the_earlier_version_and_marks_the_card_unread() {
    let scratch = Scratch::with_builtins();
    let unread = || each(&scratch.json(&["card", "list", "--unread"]), "content");
    let id = "write-card:reflection:2026-03-25";
    assert_eq!(
        scratch.json(&["run", "write-card", "--content", "one"])["card_id"],
        id
    );
    assert_eq!(unread(), ["one"]);
    scratch.run(&["card", "show", id]).prints("one\n");
    assert!(unread().is_empty());
    scratch.output_of("write-card", &["--content", "two"]);
    assert_eq!(unread(), ["two"]);
    let shown = scratch.json(&["card", "show"]);
    assert!(shown["read_at"].is_string());
    assert_eq!(each(&shown["revisions"], "content"), ["one"]);
}

#[test]
fn there_is_one_card_for_each_tool_type_and_day() {
    let scratch = Scratch::with_builtins();
    for flags in [
        ["--card-type", "plan"],
        ["--date", "today"],
        ["--date", "yesterday"],
    ] {
        scratch.output_of(
            "write-card",
            &[&["--content", flags[1]], &flags[..]].concat(),
        );
    }
    scratch
        .own_sql("INSERT INTO cards (content) VALUES ('mine')")
        .success();
    let listed = |flags: &[&str]| {
        each(
            &scratch.json(&[&["card", "list"], flags].concat()),
            "content",
        )
    };
    assert_eq!(listed(&[]).len(), 4);
    assert_eq!(listed(&["--tool", "mine"]), ["mine"]);
    assert_eq!(listed(&["--type", "plan"]), ["plan"]);
    scratch
        .run(&["card", "show", "yesterday"])
        .prints("yesterday\n");
    scratch
        .run(&["card", "show", "today"])
        .fails(2, "there are 3 cards");
    scratch
        .run(&["card", "show", "write-card"])
        .fails(2, "more than one");
}

#[test]
fn a_card_written_by_any_sql_belongs_to_the_root_tool_and_shows_on_its_ancestors() {
    let scratch = Scratch::new();
    scratch.record_events("card.written", "card_id");
    scratch.tool(
        "leaf",
        "scope_keys: [text]\nquery: INSERT INTO cards (content) VALUES (:text)",
    );
    scratch.tool(
        "weekly",
        "produces: card\nscope_keys: [text]\nsteps: [{id: a, tool: leaf}]",
    );
    let id = "weekly:reflection:2026-03-25";
    for text in ["one", "two"] {
        let run = scratch.json(&["run", "weekly", "--text", text]);
        assert_eq!([&run["card_id"], &run["children"][0]["card_id"]], [id, id]);
    }
    assert_eq!(
        each(&scratch.json(&["card", "show", id])["revisions"], "content"),
        ["one"]
    );
    assert_eq!(scratch.read("seen"), format!("{id}\n{id}\n"));
    scratch
        .own_sql("UPDATE cards SET content = 'mine now'")
        .fails(1, "cannot write the card weekly:");
    assert_eq!(each(&scratch.json(&["card", "list"]), "content"), ["two"]);
}

#[test]
fn a_colon_in_the_type_and_empty_content_are_refused() {
    let scratch = Scratch::with_builtins();
    scratch
        .run(&["run", "write-card", "--content", "x", "--card-type", "a:b"])
        .fails(2, "card_type");
    scratch
        .run(&["run", "write-card", "--content", ""])
        .fails(2, "content");
    scratch
        .own_sql("INSERT INTO cards (content, card_type) VALUES ('x', 'a:b')")
        .fails(1, "colon");
    scratch
        .own_sql("INSERT INTO cards (content) VALUES (char(10))")
        .fails(1, "cannot be empty");
    assert_eq!(scratch.json(&["card", "list"]), json!([]));
}

#[test]
fn a_run_whose_card_was_not_saved_reports_none() {
    let scratch = Scratch::with_builtins();
    scratch.tool(
        "undone",
        "query: INSERT INTO cards (content) VALUES ('x'); SELECT fail('later')",
    );
    scratch.tool(
        "idle",
        "produces: card\nquery: INSERT INTO cards (content) SELECT 'x' WHERE 0",
    );
    for tool in ["undone", "idle"] {
        let run = scratch.run(&["run", tool, "--json"]).exits(1).json();
        assert_eq!(
            (&run["status"], &run["card_id"]),
            (&json!("failed"), &json!(null))
        );
    }
    assert_eq!(scratch.json(&["card", "list"]), json!([]));
}
