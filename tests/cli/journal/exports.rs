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
