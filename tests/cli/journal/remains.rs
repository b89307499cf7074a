//! What private text could leave behind: in a note's history, an index, an id, or a corner of the vault.

use super::each;
use super::side_doors::shared;
use crate::support::Scratch;

const SECRET: &str = "The quince matter went badly and I have told nobody.";
const DAY: &str = "vault/2026-03-23.md";

fn id_of_note(scratch: &Scratch, text: &str) -> String {
    scratch
        .run(&["note", "add", text])
        .success()
        .stdout
        .trim()
        .to_owned()
}

fn is_indexed(scratch: &Scratch, index: &str, word: &str) -> bool {
    let sql = format!("SELECT 1 FROM {index}_data WHERE instr(block, CAST('{word}' AS BLOB))");
    scratch.own_sql(&sql).success().stdout != "[]\n"
}

#[test]
fn a_mark_counts_below_a_comment_in_toml_and_after_punctuation() {
    let scratch = Scratch::with_vault("");
    for (day, text) in [
        "<!-- lint -->\n---\nprivate: true\n---\nquince",
        "%% x %%\n---\ntags: [private]\n---\nquince",
        "+++\nprivate = true\n+++\nquince",
        "quince。#private",
        "+++\nprivate = false\n+++\nPeas.",
    ]
    .iter()
    .enumerate()
    {
        scratch.write(&format!("vault/2026-03-1{day}.md"), text);
    }
    let notes = shared(&scratch, "notes");
    assert!(
        notes.contains("Peas") && !notes.contains("quince"),
        "{notes}"
    );
}

#[test]
fn an_import_keeps_the_journals_marks_and_shares_no_private_history() {
    let scratch = Scratch::with_vault("");
    let import = |text: &str| {
        scratch
            .write("old/2026-03-23.md", text)
            .json(&["note", "import", "old"])
    };
    import("---\nprivate: true\n---\nquince");
    import("---\nmood: fine %% quince %%\n---\nPeas.");
    let all = shared(&scratch, "notes") + &shared(&scratch, "note_revisions");
    assert!(all.contains("Peas") && !all.contains("quince"), "{all}");
    assert!(!is_indexed(&scratch, "notes_search", "quinc"));

    import("---\nprivate: true\n---\nPeas.");
    assert_eq!(shared(&scratch, "notes"), "[]\n");
    assert_eq!(import("Peas.")["notes_revised"], 1);
    let id = each(&scratch.output_of("list-notes", &[]), "entry_id").remove(0);
    scratch.output_of(
        "update-note-tags",
        &["--entry-id", id.as_str().unwrap(), "--tags", "private"],
    );
    import("Peas and beans.");
    assert_eq!(shared(&scratch, "notes"), "[]\n");
}

#[test]
fn no_index_keeps_a_word_that_was_private_from_the_start() {
    let scratch = Scratch::with_vault("");
    id_of_note(&scratch, "zzyzx #private");
    id_of_note(&scratch, "Lunch %% qoph %%");
    let message = r#"{"session_id":"s","role":"user","content":"hi <!-- xyst -->","created_at":"2026-03-24T18:30:00Z"}"#;
    scratch
        .write("chat.jsonl", message)
        .json(&["chat", "import", "chat.jsonl"]);
    assert!(is_indexed(&scratch, "notes_search", "lunch"));
    for (index, word) in [
        ("notes_search", "zzyzx"),
        ("notes_search", "qoph"),
        ("messages_search", "xyst"),
    ] {
        assert!(!is_indexed(&scratch, index, word), "{word}");
    }
}

#[test]
fn words_alone_withhold_a_note_and_never_erase_it() {
    let scratch = Scratch::with_vault("");
    scratch.write(DAY, SECRET);
    let rewritten = id_of_note(&scratch, "My list.");
    let annotated = id_of_note(&scratch, "My other list.");
    let own = format!("{SECRET} I will quit.");
    scratch.output_of("add-note", &["--content", &own]);
    scratch.output_of(
        "update-this-note",
        &[
            "--entry-id",
            &rewritten,
            "--content",
            &format!("My list. {SECRET}"),
        ],
    );
    let metadata = serde_json::json!({"related": SECRET}).to_string();
    scratch.output_of(
        "update-note-metadata",
        &["--entry-id", &annotated, "--metadata", &metadata],
    );
    scratch
        .run(&["note", "forget", "file:2026-03-23.md", "--yes"])
        .stdout_has(&rewritten)
        .stdout_has(&annotated);
    assert_eq!(shared(&scratch, "notes"), "[]\n");
    assert!(each(&scratch.json(&["note", "list"]), "content").contains(&own.into()));

    scratch
        .run(&["note", "restore", &rewritten, "--revision", "1"])
        .success();
    let all = shared(&scratch, "note_revisions");
    assert!(all.contains("My list.") && !all.contains("quince"), "{all}");
}

#[test]
fn a_subject_leaves_with_its_card_and_the_revisions_count_on() {
    let scratch = Scratch::with_vault("");
    scratch.write(DAY, SECRET).tool(
        "topic",
        "steps: [{tool: read-days-notes, with: {date: '2026-03-23'}}, {tool: write-card, with: {subject: Medlar, content: 'At {{ now }}'}}]",
    );
    scratch.output_of("topic", &[]);
    scratch.write(DAY, format!("{SECRET} #private"));
    assert_eq!(shared(&scratch, "card_revisions"), "[]\n");
    scratch.run(&["card", "show", "topic"]).stdout_has("At 20");
    scratch.output_of("topic", &[]);
    let revisions = scratch
        .own_sql("SELECT revision FROM card_revisions ORDER BY 1")
        .json();
    assert_eq!(each(&revisions, "revision"), [1, 2]);
    let card = scratch.json(&["card", "show", "topic"]);
    assert!(
        card["revisions"][0]["content"]
            .as_str()
            .unwrap()
            .starts_with("At 20")
    );
}

#[test]
fn the_vaults_settings_fail_closed() {
    let scratch = Scratch::with_vault("notes_exclude: ['#diary']");
    scratch
        .write(
            "vault/logseq/config.edn",
            r#"{:default-templates {:journals "daily"}}"#,
        )
        .write(
            "vault/pages/t.md",
            "private:: true\n\n- Daily\n  template:: daily\n  - quince?\n",
        )
        .write("vault/journals/2026_03_01.md", "- quince [[diary]]");
    assert!(!shared(&scratch, "mirror").contains("quince"));
    scratch.write(
        "vault/.obsidian/daily-notes.json",
        r#"{"folder": "journals"}"#,
    );
    assert_eq!(shared(&scratch, "notes"), "[]\n");
    scratch.write(
        "vault/.obsidian/app.json",
        r#"{"userIgnoreFilters": ["Health/"],}"#,
    );
    scratch
        .run(&["run", "list-notes"])
        .exits(1)
        .stderr_has("app.json is not valid JSON");
}

#[test]
fn a_note_that_would_become_a_property_is_stored_in_the_journal() {
    let scratch = Scratch::with_vault("notes_append: true");
    scratch
        .run(&["note", "add", "mood:: awful"])
        .stderr_has("in the journal");
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "content"),
        ["mood:: awful"]
    );
}
