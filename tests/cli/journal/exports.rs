//! Chat exports as they are downloaded.

use std::io::Write;

use serde_json::{Value, json};

use super::each;
use crate::support::Scratch;

fn chatgpt(id: &str, text: &str) -> String {
    let message = json!({"author": {"role": "assistant"}, "create_time": 1_774_350_001, "content": {"parts": [text]}});
    json!([{"id": id, "current_node": "m", "mapping": {"m": {"parent": null, "message": message}}}])
        .to_string()
}

fn stored(scratch: &Scratch, column: &str) -> Vec<Value> {
    each(
        &scratch
            .own_sql("SELECT * FROM messages ORDER BY id")
            .success()
            .json(),
        column,
    )
}

fn zipped(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_zip_a_folder_and_numbered_files_are_the_same_export() {
    let files = [
        ("export/conversations-000.json", chatgpt("a", "first")),
        ("export/conversations-001.json", chatgpt("b", "second")),
        ("export/shared_conversations.json", "[{}]".into()),
    ];
    let portal = [
        (
            "User Online Activity/Conversations_a1-chatgpt-0001.zip",
            zipped(&files),
        ),
        (
            "User Online Activity/Files_a1-files-0001.zip",
            zipped(&[("a.txt", "")]),
        ),
    ];
    for paths in [
        &["export.zip"][..],
        &["export"],
        &[files[0].0, files[1].0],
        &["portal.zip"],
        &["User Online Activity"],
    ] {
        let scratch = Scratch::new();
        files
            .iter()
            .for_each(|(name, text)| _ = scratch.write(name, text));
        portal
            .iter()
            .for_each(|(name, bytes)| _ = scratch.write(name, bytes));
        scratch
            .write("export.zip", zipped(&files))
            .write("portal.zip", zipped(&portal));
        scratch
            .run(&[&["chat", "import"], paths].concat())
            .success();
        assert_eq!(stored(&scratch, "content"), ["first", "second"]);
    }
}

#[test]
fn one_bad_file_of_an_export_is_named_and_nothing_is_stored() {
    let scratch = Scratch::new();
    scratch
        .write("export/conversations-000.json", chatgpt("a", "first"))
        .write("export/conversations-001.json", "[{");
    scratch
        .run(&["chat", "import", "export"])
        .fails(2, "conversations-001.json");
    assert_eq!(stored(&scratch, "content"), [""; 0]);
}

#[test]
fn names_survive_and_only_the_branch_last_shown_is_taken() {
    let scratch = Scratch::new();
    let marked = "Try \u{e200}entity\u{e202}[\"book\",\"Middlemarch\",0]\u{e201}.\u{e200}cite\u{e202}turn0search1\u{e201}【4:0†source】";
    let message = |id: &str, parent: &str| json!({"uuid": id, "parent_message_uuid": parent, "sender": "human", "text": id});
    let messages = [
        message("old", "0"),
        message("old answer", "old"),
        message("new", "0"),
        message("new answer", "new"),
    ];
    let claude =
        json!([{"uuid": "c", "created_at": "2026-03-24T10:00:00Z", "chat_messages": messages}]);
    scratch
        .write("a.json", chatgpt("a", marked))
        .write("b.json", claude.to_string());
    scratch
        .run(&["chat", "import", "a.json", "b.json"])
        .success();
    assert_eq!(
        stored(&scratch, "content"),
        ["Try Middlemarch.", "new", "new answer"]
    );
}

#[test]
fn times_are_read_as_databases_print_them() {
    let scratch = Scratch::new();
    let times = [
        "2026-03-24 18:30:00+00",
        "2026-03-24 19:30:00.000000+01",
        "2026-03-24 18:30:00 UTC",
        "2026-03-24 13:30:00 -0500",
        "2026-03-24 19:30:00 +0100 CET",
        "2026-03-24 18:30:00.0000000 +00:00",
        "1774377000000000",
    ];
    scratch.add_messages(&times.map(|time| (time, time, "x")));
    assert_eq!(
        stored(&scratch, "created_at"),
        ["2026-03-24T18:30:00.000Z"; 7]
    );
}

#[test]
fn another_note_under_a_taken_id_is_stored_once() {
    let scratch = Scratch::new();
    for (text, added) in [("Phone", 1), ("Laptop", 1), ("Laptop", 0), ("Phone", 0)] {
        scratch.write(
            "a.jsonl",
            json!({"entry_id": "1", "date": "2026-03-04", "content": text}).to_string(),
        );
        assert_eq!(
            scratch.json(&["note", "import", "a.jsonl"])["notes_added"],
            added
        );
    }
}
