//! `note forget` and `chat forget`.

use serde_json::json;

use super::each;
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::served::Served;

const SECRET: &str = "The quokka ate my passport in the harbour office.";

/// The files of the state folder that hold these bytes.
pub(super) fn holding(scratch: &Scratch, word: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(scratch.path(".tools"))
        .into_iter()
        .flatten();
    let has = |bytes: Vec<u8>| {
        bytes
            .to_ascii_lowercase()
            .windows(word.len())
            .any(|part| part == word.as_bytes())
    };
    files
        .filter(|file| std::fs::read(file.path()).is_ok_and(has))
        .map(|file| file.file_name().display().to_string())
        .collect()
}

#[test]
fn no_byte_of_a_note_or_of_what_was_made_from_it_stays() {
    let model = FakeModel::start(Api::OpenAi, [Say::text("A marsupial delayed you.")]);
    let scratch = Scratch::with_vault(&model.settings());
    let id = scratch.add_note("An earlier text about a wombat.", &["--date", "2026-03-24"]);
    scratch.add_note("Sowed peas.", &["--date", "2026-03-01"]);
    scratch.output_of(
        "update-this-note",
        &["--entry-id", &id, "--content", SECRET],
    );
    scratch.output_of("process-day", &["--date", "2026-03-24"]);
    scratch.search("passport", &[]);
    scratch
        .tool("shout", &format!("script: tools note show {id} >&2"))
        .output_of("shout", &[]);
    // A run's log is stored in the graph, unless it is long enough for a file of its own, as this one is.
    scratch
        .tool(
            "ramble",
            &format!("script: tools note show {id} >&2; seq 2000 >&2"),
        )
        .output_of("ramble", &[]);
    scratch
        .tool("other", "script: echo unrelated")
        .output_of("other", &[]);
    // A running server keeps the write-ahead logs of both databases open.
    let served = Served::start(&scratch, &[]);
    served.get("/api/cards");

    let refused = scratch.run(&["note", "forget", &id]).stderr_has("--yes");
    refused
        .stdout_has("process-day:reflection:2026-03-24")
        .stdout_has("shout")
        .stdout_has("backups");
    assert!(
        holding(&scratch, "quokka")
            .iter()
            .any(|file| file.ends_with(".log"))
    );
    scratch.run(&["note", "show", &id]).success();

    scratch
        .run(&["note", "forget", &id[..6], "--yes"])
        .success()
        .stdout_has("Forgot");
    for word in ["quokka", "passport", "wombat", "marsupial"] {
        assert_eq!(holding(&scratch, word), [""; 0], "{word}");
    }
    assert_eq!(each(&scratch.search("peas", &[]), "date"), ["2026-03-01"]);
    assert_eq!(
        served.get("/api/tools/other/runs/latest")["output"],
        "unrelated\n"
    );
    assert_eq!(
        each(&scratch.json(&["history", "process-day"]), "scope"),
        [json!({"date": "2026-03-24"})]
    );
    for name in ["graph.db", "journal.db"] {
        let verdict = scratch
            .database(name)
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
        assert_eq!(verdict.unwrap(), "ok");
    }
}

#[test]
fn a_forgotten_file_is_not_mirrored_again_though_it_changes_or_moves() {
    let scratch = Scratch::with_vault("cards_dir: cards");
    scratch
        .write("vault/2026-03-24 Numbat.md", SECRET)
        .output_of("process-day", &["--date", "2026-03-24"]);
    let forgot = scratch
        .run(&["note", "forget", "file:2026-03-24", "--yes"])
        .success();
    forgot
        .stdout_has("in your vault")
        .stdout_has("reflection by process-day.md");
    scratch
        .write("vault/moved/2026-03-24.md", SECRET)
        .write("vault/2026-03-24 Numbat.md", "More quokkas.");
    assert_eq!(scratch.json(&["note", "list"]), json!([]));
    assert_eq!(
        each(&scratch.json(&["note", "left-out"]), "reason"),
        ["it was forgotten"; 2]
    );
    assert_eq!(
        [holding(&scratch, "quokka"), holding(&scratch, "numbat")].concat(),
        [""; 0]
    );
}

#[test]
fn a_note_that_was_made_private_first_is_erased_as_well() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-03-24.md", SECRET)
        .output_of("process-day", &["--date", "2026-03-24"]);
    scratch
        .write("vault/2026-03-24.md", "---\nprivate: true\n---\nRewritten.")
        .run(&["note", "list"])
        .success();
    scratch
        .run(&["note", "forget", "file:2026-03-24.md", "--yes"])
        .success();
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
}

#[test]
fn a_forgotten_chat_is_not_imported_again() {
    let scratch = Scratch::with_builtins();
    let messages = [
        ("gone", "2026-03-24T10:00:00Z", SECRET),
        ("kept", "2026-03-20T10:00:00Z", "Which hinges?"),
    ];
    scratch.add_messages(&messages);
    scratch.output_of("process-day", &["--date", "2026-03-24"]);
    scratch.search("harbour", &[]);
    assert_eq!(
        scratch.json(&["chat", "forget", "gone", "--yes"])["forgotten"],
        "chat:gone"
    );
    scratch.add_messages(&messages);
    assert_eq!(
        each(&scratch.json(&["chat", "list"]), "session_id"),
        ["kept"]
    );
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
}

#[test]
fn a_run_that_is_still_going_is_erased_once_it_ends() {
    let scratch = Scratch::with_builtins();
    let id = scratch.add_note(SECRET, &[]);
    scratch.tool(
        "slow",
        "context: [{id: notes, tool: list-notes}]\nstdin: '{{ context.notes }}'\nscript: touch began; until [ -e go ]; do sleep 0.02; done; cat",
    );
    let running = scratch.start(&["run", "slow"]);
    crate::support::wait_for("the command", || scratch.exists("began").then_some(()));
    scratch
        .run(&["note", "forget", &id, "--yes"])
        .exits(1)
        .stderr_has("still going");
    scratch.write("go", "");
    running.wait().success();
    scratch.run(&["note", "list"]).success();
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
}

#[test]
fn a_forgotten_file_is_neither_imported_nor_added_to() {
    let scratch = Scratch::with_vault("notes_append: true");
    scratch
        .write("vault/2026-03-23.md", "A quokka.")
        .write("vault/2026-03-24.md", SECRET);
    scratch.write("copy/2026-03-24.md", SECRET);
    for day in ["23", "24"] {
        scratch
            .run(&["note", "forget", &format!("file:2026-03-{day}.md"), "--yes"])
            .success();
    }
    scratch.run(&["note", "import", "vault", "copy"]).success();
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
    scratch
        .run(&["note", "add", "More.", "--date", "2026-03-23"])
        .fails(2, "was forgotten");
    assert_eq!(scratch.read("vault/2026-03-23.md"), "A quokka.");
}

#[test]
fn a_query_that_names_no_note_and_no_day_has_read_them_all_unless_it_only_counts() {
    let scratch = Scratch::with_vault("");
    let id = scratch.add_note(SECRET, &[]);
    scratch
        .tool(
            "starts",
            "query: SELECT upper(substr(content, 1, 12)) AS start FROM notes",
        )
        .output_of("starts", &[]);
    scratch
        .tool("count", "query: SELECT count(*) AS notes FROM notes")
        .output_of("count", &[]);
    scratch.run(&["note", "forget", &id, "--yes"]).success();
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
    assert_eq!(
        scratch.json(&["history", "count"])[0]["output"],
        json!([{"notes": 1}])
    );
}
