//! The journal's mirror of the files in `notes_dir`.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::each;
use crate::support::{Scratch, wait_for};

fn with_vault() -> Scratch {
    let scratch = Scratch::with_builtins();
    scratch
        .settings("notes_dir: vault")
        .write("vault/2026-03-01.md", "first");
    scratch
}

fn listed(scratch: &Scratch, key: &str) -> Vec<Value> {
    each(&scratch.json(&["note", "list"]), key)
}

#[test]
fn daily_notes_are_found_in_the_home_folder_and_clutter_is_not() {
    let scratch = Scratch::new();
    scratch.settings("notes_dir: ~/vault");
    for (name, text) in [
        ("Daily/2026/2026-03-01 Sunday.md", "obsidian"),
        ("journals/2026_03_02.md", "- logseq"),
        (
            "Meeting.md",
            "---\ndate: 2026-03-03T10:00\n---\nfront matter",
        ),
        ("journals/2026_03_04.md", "-\n"),
        (".trash/2026-03-05.md", "deleted"),
        (
            "logseq/bak/journals/2026_03_02/2026-03-06T10_00_00.Desktop.md",
            "backup",
        ),
        (
            "2026-03-01.sync-conflict-20260302-101010-ABC.md",
            "conflict",
        ),
        ("Ideas.md", "no day"),
        ("2026-03-07.png", "not Markdown"),
    ] {
        scratch.write(&format!("../home/vault/{name}"), text);
    }
    symlink(scratch.home.join("vault"), scratch.home.join("vault/loop")).unwrap();
    symlink("nowhere", scratch.home.join("vault/2026-03-08.md")).unwrap();
    assert_eq!(
        listed(&scratch, "content"),
        ["front matter", "- logseq", "obsidian"]
    );
    assert_eq!(
        listed(&scratch, "date"),
        ["2026-03-03", "2026-03-02", "2026-03-01"]
    );
    assert_eq!(
        listed(&scratch, "entry_id")[1],
        "file:journals/2026_03_02.md"
    );
}

#[test]
fn a_file_gives_the_same_note_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.settings("notes_dir: vault");
    let clean = "---\ntags: [Home]\nmood: 4\n---\n\nCafé\nwith #dad\n";
    let windows = clean.replace('\n', "\r\n");
    let savings = [
        clean.as_bytes().to_vec(),
        format!("\u{feff}{windows}").into_bytes(),
        format!("\u{feff}{windows}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect(),
        windows.chars().map(|letter| letter as u8).collect(),
    ];
    for (day, bytes) in savings.iter().enumerate() {
        scratch.write(&format!("vault/2026-03-1{day}.md"), bytes);
    }
    assert_eq!(listed(&scratch, "content"), ["Café\nwith #dad"; 4]);
    assert_eq!(listed(&scratch, "tags"), vec![json!(["home", "dad"]); 4]);
    assert_eq!(listed(&scratch, "metadata"), vec![json!({"mood": 4}); 4]);
}

#[test]
fn utf16_without_its_mark_is_left_out_and_not_misread() {
    let scratch = Scratch::new();
    let wide: Vec<u8> = "Café with dad\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    scratch
        .settings("notes_dir: vault")
        .write("vault/2026-03-10.md", wide);
    scratch
        .run(&["note", "list"])
        .success()
        .stderr_has("no notes match")
        .stderr_has("left out 2026-03-10.md")
        .stderr_has("save the file as UTF-8");
}

#[test]
fn page_properties_are_read_and_broken_front_matter_is_kept_back() {
    let scratch = with_vault();
    scratch.write("vault/2026-03-01.md", "---\na: [\n---\ntext");
    scratch.write(
        "vault/2026_03_02.md",
        "tags:: [[Deep Work]], home\nmood:: good\n\n- a block",
    );
    assert_eq!(listed(&scratch, "content"), ["- a block"]);
    assert_eq!(listed(&scratch, "tags")[0], json!(["deep work", "home"]));
}

#[test]
fn a_tool_sees_edits_and_deletions_even_with_the_old_time_and_size() {
    let scratch = with_vault();
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    let write = |name: &str, text: &str| {
        File::open(scratch.write(name, text).path(name))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
    };
    write("vault/2026-03-01.md", "apple");
    write("vault/2026-03-02.md", "apple");
    let found = |word| {
        each(
            &scratch.output_of("search-memory", &["--query", word]),
            "date",
        )
    };
    wait_for("the files to be trusted by their stamps", || {
        assert_eq!(found("apple").len(), 2);
        let sql = "SELECT count(*) = count(stamp) FROM mirror_files";
        scratch
            .database("journal.db")
            .query_row(sql, [], |row| row.get::<_, bool>(0))
            .unwrap()
            .then_some(())
    });
    write("vault/2026-03-01.md", "melon");
    assert_eq!(found("melon"), ["2026-03-01"]);
    fs::remove_file(scratch.path("vault/2026-03-02.md")).unwrap();
    assert!(found("apple").is_empty());
}

#[test]
fn only_a_file_that_is_new_since_the_first_mirror_is_an_event() {
    let scratch = with_vault();
    scratch.record_events("note.created", "date");
    assert_eq!(listed(&scratch, "date").len(), 1);
    fs::remove_file(scratch.path("vault/2026-03-01.md")).unwrap();
    scratch
        .write("vault/moved/2026-03-01.md", "first")
        .write("vault/2026-03-02.md", "second");
    assert_eq!(listed(&scratch, "date").len(), 2);
    scratch.run(&["tick"]).success();
    scratch.write("vault/2026-03-02.md", "edited");
    assert_eq!(listed(&scratch, "content"), ["edited", "first"]);
    scratch
        .settings("notes_dir: other")
        .write("other/2020-01-01.md", "another vault");
    assert_eq!(listed(&scratch, "date"), ["2020-01-01"]);
    scratch.run(&["tick"]).success();
    assert_eq!(scratch.read("seen"), "2026-03-02\n");
}

#[test]
fn an_unmounted_folder_is_an_error_and_no_deletion() {
    let scratch = with_vault();
    listed(&scratch, "date");
    let stored = || {
        scratch
            .database("journal.db")
            .query_row("SELECT count(*) FROM notes", [], |row| row.get(0))
    };
    fs::rename(scratch.path("vault"), scratch.path("away")).unwrap();
    scratch
        .run(&["run", "process-day", "--date", "2026-03-01"])
        .fails(1, "notes_dir");
    fs::create_dir(scratch.path("vault")).unwrap();
    scratch
        .run(&["note", "list"])
        .fails(1, "is empty, but it had notes");
    assert_eq!(stored(), Ok(1));
    scratch.add_note("can still be added", &[]);
    fs::rename(scratch.path("away"), scratch.path("vault")).unwrap();
    assert_eq!(listed(&scratch, "content"), ["can still be added", "first"]);
    scratch.settings("");
    assert_eq!(listed(&scratch, "content"), ["can still be added"]);
}

#[test]
fn a_mirrored_note_is_read_only_and_its_file_is_never_written() {
    let scratch = with_vault();
    let update = [
        "run",
        "update-this-note",
        "--entry-id",
        "file:2026-03-01.md",
        "--content",
        "x",
    ];
    scratch.run(&update).fails(1, "read-only");
    scratch.own_sql("DELETE FROM notes").fails(1, "read-only");
    scratch
        .own_sql("REPLACE INTO notes (entry_id, content) VALUES ('file:2026-03-01.md', 'x')")
        .fails(1, "read-only");
    scratch
        .run(&["note", "restore", "file:"])
        .fails(2, "mirrored");
    assert_eq!(listed(&scratch, "content"), ["first"]);
    assert_eq!(scratch.read("vault/2026-03-01.md"), "first");
    assert_eq!(fs::read_dir(scratch.path("vault")).unwrap().count(), 1);
}
