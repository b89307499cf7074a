//! What is private reaches no model, no query, no file tool and no remote client.

use serde_json::json;

use super::each;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

const EXCLUDE: &str = "notes_exclude: [Therapy, Café, '*.secret.md', '#diary']\n";

/// Every private text has the word `zebra`.
fn write_secrets(scratch: &Scratch) {
    for (name, text) in [
        (
            "2026-03-24.md",
            "Sowed peas. %% zebra one\nzebra #zebra %% Watered é.\nRested.",
        ),
        ("Therapy/2026-03-24.md", "zebra"),
        ("a/2026-03-24.secret.md", "zebra"),
        ("2026-03-24 tagged.md", "zebra #Diary/dreams"),
        ("2026-03-24 bold.md", "zebra **#diary**"),
        ("2026-03-24 aside.md", "zebra (_#diary_)"),
        ("Cafe\u{301}/2026-03-24.md", "zebra"),
        ("2026-03-24 stated.md", "---\nprivate: true\n---\nzebra"),
        (
            "2026-03-24 slip.md",
            "---\nprivate: yes\nlist: [unclosed\n---\nzebra",
        ),
        ("2026-03-24 logseq.md", "private:: true\n\n- zebra"),
        ("undated.md", "---\ntags: [diary]\n---\nzebra"),
    ] {
        scratch.write(&format!("vault/{name}"), text);
    }
}

#[test]
fn no_table_that_sql_can_read_has_private_text() {
    let scratch = Scratch::with_vault(EXCLUDE);
    write_secrets(&scratch);
    let tagged = scratch.add_note("zebra #diary", &[]);
    let commented = scratch.add_note("Lunch. %% zebra %%", &[]);
    let later = scratch.add_note("zebra, at first in the open", &[]);
    scratch.search("zebra", &[]);
    scratch.output_of(
        "update-note-metadata",
        &["--entry-id", &later, "--metadata", r#"{"private": true}"#],
    );
    assert_eq!(scratch.search("zebra", &[]), json!([]));
    assert_eq!(
        each(&scratch.search("peas", &[]), "snippet"),
        ["Sowed peas.  Watered é.\nRested."]
    );

    let tables = scratch
        .own_sql("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")
        .success()
        .json();
    for table in each(&tables, "name") {
        let read = scratch.own_sql(&format!("SELECT * FROM {table}"));
        // A blob comes back in hex.
        assert!(
            !read.stdout.contains("zebra") && !read.stdout.contains("7a65627261"),
            "{table}: {}",
            read.stdout
        );
    }
    scratch
        .own_sql("WITH notes AS (SELECT * FROM Private_Notes) SELECT * FROM notes")
        .stderr_has("cannot read it");

    scratch
        .run(&["note", "show", &tagged])
        .success()
        .stdout_has("zebra #diary");
    scratch
        .run(&["note", "show", &commented])
        .success()
        .stdout_has("Lunch. %% zebra %%");
    scratch.settings("notes_dir: vault");
    assert!(each(&scratch.search("zebra", &[]), "entry_id").contains(&json!(tagged)));
}

#[test]
fn an_unquoted_tag_is_refused_rather_than_ignored() {
    for list in [
        "notes_exclude: #diary",
        "notes_exclude:\n  - Therapy\n  - #diary",
    ] {
        Scratch::with_vault(list)
            .run(&["note", "list"])
            .stderr_has("a #tag is a comment");
    }
}

#[test]
fn a_note_that_becomes_private_takes_its_cards_and_an_agents_memory_along() {
    let model = FakeModel::start(
        Api::OpenAi,
        [Say::text("You met an okapi."), Say::text("An okapi, then.")],
    );
    let scratch = Scratch::with_vault(&model.settings());
    scratch.tool(
        "coach",
        "memory_mode: persistent\nprompt: '{{ context }}'\ncontext: [{id: notes, tool: read-recent-journals}]",
    );
    scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .write("vault/2026-03-24.md", "Rain.");
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    let first = scratch.json(&["run", "coach"]);

    scratch.write("vault/2026-03-23.md", "---\nprivate: true\n---\nZoo.");
    let served = Served::start(&scratch, &[]);
    assert_eq!(served.get("/api/cards"), json!([]));
    for path in ["", "/transcript", "/logs"] {
        let shown = served
            .get(&format!("/api/runs/{}{path}", id_of(&first)))
            .to_string();
        assert!(
            !shown.contains("okapi") && !shown.contains("Zoo"),
            "{shown}"
        );
    }
    model.then([
        Say::text("Hello."),
        Say::call("read-recent-cards", json!({})),
        Say::text("Wet."),
    ]);
    scratch.output_of("coach", &[]);
    scratch.output_of("process-day", &["--date", "2026-03-24"]);
    assert!(
        model.requests()[2..]
            .iter()
            .all(|sent| !sent.mentions("okapi") && !sent.mentions("Zoo"))
    );

    scratch
        .run(&["card", "show", "2026-03-23"])
        .prints("You met an okapi.\n");
    scratch
        .run(&["transcript", id_of(&first)])
        .stdout_has("okapi");
}

#[test]
fn a_deleted_file_takes_its_card_along_and_a_moved_one_does_not() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .write("vault/old/.keep", "");
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    std::fs::rename(
        scratch.path("vault/2026-03-23.md"),
        scratch.path("vault/old/2026-03-23.md"),
    )
    .unwrap();
    assert_eq!(
        each(&scratch.output_of("read-recent-cards", &[]), "date"),
        ["2026-03-23"]
    );
    std::fs::remove_file(scratch.path("vault/old/2026-03-23.md")).unwrap();
    assert_eq!(scratch.output_of("read-recent-cards", &[]), json!([]));
}

#[test]
fn a_parked_run_that_read_it_does_not_go_on() {
    let scratch = Scratch::with_vault("");
    scratch.tool(
        "send",
        "approval: confirm\nscope_keys: [text]\nscript: echo \"$ARG_TEXT\" > sent",
    );
    scratch.tool(
        "share",
        "steps: [{id: a, tool: list-notes}, {id: b, tool: send, with: {text: '{{ steps.a[0].content }}'}}]",
    );
    let parked = scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .run(&["--json", "run", "share"])
        .json();
    assert_eq!(parked["status"], "awaiting_approval");
    scratch.write("vault/2026-03-23.md", "%% Zoo. %%");
    scratch
        .run(&["approve", id_of(&parked)])
        .stderr_has("private");
    assert!(!scratch.exists("sent"));
}

#[test]
fn a_cancelled_run_hands_nothing_to_its_finally() {
    let scratch = Scratch::with_vault("");
    scratch.tool("ask", "approval: confirm\nscript: exit");
    scratch.tool(
        "send",
        "scope_keys: [text]\nscript: echo \"$ARG_TEXT\" > sent",
    );
    scratch.tool(
        "share",
        "steps: [{id: a, tool: list-notes}, {id: b, tool: ask}]\nfinally: [{id: c, tool: send, with: {text: '{{ steps.a[0].content }}'}}]",
    );
    let parked = scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .run(&["--json", "run", "share"])
        .json();
    scratch
        .write("vault/2026-03-23.md", "%% Zoo. %%")
        .run(&["note", "list"])
        .success();
    scratch.run(&["tick"]).success();
    assert_eq!(
        scratch.json(&["runs", "show", id_of(&parked)])["status"],
        "cancelled"
    );
    assert!(!scratch.exists("sent"));
}

#[test]
fn a_retry_that_reused_what_was_read_is_withheld_too() {
    let scratch = Scratch::with_vault("");
    scratch.tool("gate", "script: test -e open");
    scratch.tool(
        "share",
        "steps: [{id: a, tool: list-notes}, {id: b, tool: gate}]\nresult: '{{ steps.a[0].content }}'",
    );
    // This text is too short to be recognised as a quotation.
    let failed = scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .run(&["--json", "run", "share"])
        .json();
    let retried = scratch
        .write("open", "")
        .json(&["runs", "retry", id_of(&failed)]);
    assert_eq!(retried["output"], "Zoo.");
    scratch.write("vault/2026-03-23.md", "%% Zoo. %%");
    let shown = Served::start(&scratch, &[]).get(&format!("/api/runs/{}", id_of(&retried)));
    assert!(!shown.to_string().contains("Zoo"), "{shown}");
}

#[test]
fn the_fs_pack_keeps_back_what_the_journal_does() {
    let scratch = Scratch::with_vault(&format!("{EXCLUDE}vars: {{fs_root: .}}"));
    scratch.run(&["add", "fs"]).success();
    write_secrets(&scratch);
    assert_eq!(
        scratch
            .call("fs.search", json!({"text": "zebra"}))
            .success()
            .json(),
        json!([])
    );
    scratch
        .call("fs.read", json!({"path": "vault/2026-03-24.md"}))
        .prints("Sowed peas. \n Watered é.\nRested.");
    assert_eq!(
        each(
            &scratch
                .call("fs.list", json!({"path": "vault", "glob": "*.md"}))
                .json(),
            "path"
        ),
        ["vault/2026-03-24.md"]
    );
    std::os::unix::fs::symlink("vault/Therapy", scratch.path("link")).unwrap();
    for path in ["vault/undated.md", "link/2026-03-24.md"] {
        scratch
            .call("fs.read", json!({"path": path}))
            .fails(1, "is private");
    }
    scratch
        .call("fs.move", json!({"path": "vault/a", "to": "a"}))
        .fails(1, "holds private notes");
    scratch
        .call(
            "fs.replace",
            json!({"path": "vault/2026-03-24.md", "content": ""}),
        )
        .fails(1, "comments");
}

#[test]
fn neither_a_link_nor_an_import_by_name_gets_round_an_exclusion() {
    let scratch = Scratch::with_vault(EXCLUDE);
    scratch.write("vault/Therapy/2026-03-24.md", "zebra");
    std::os::unix::fs::symlink("Therapy/2026-03-24.md", scratch.path("vault/2026-03-23.md"))
        .unwrap();
    scratch
        .run(&["note", "import", "vault/Therapy/2026-03-24.md"])
        .success();
    assert_eq!(scratch.search("zebra", &[]), json!([]));
}

#[test]
fn an_emptied_file_takes_its_card_along() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-03-23.md", "Zoo.")
        .output_of("process-day", &["--date", "2026-03-23"]);
    assert_eq!(
        scratch
            .write("vault/2026-03-23.md", "")
            .output_of("read-recent-cards", &[]),
        json!([])
    );
}
