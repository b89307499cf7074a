//! The ways round a private mark: doubtful marks, idle rules, copies, and what tools made.

use serde_json::{Value, json};

use super::each;
use super::forgetting::holding;
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

const SECRET: &str = "The quince matter went badly and I have told nobody.";
const DAY: &str = "vault/2026-03-23.md";

pub(super) fn shared(scratch: &Scratch, table: &str) -> String {
    scratch
        .own_sql(&format!("SELECT * FROM {table}"))
        .success()
        .stdout
}

fn kept_by(scratch: &Scratch, rule: &str) -> Value {
    let reports = scratch.json(&["note", "privacy"]);
    let report = reports
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["rule"] == rule);
    report.unwrap_or_else(|| panic!("{reports}"))["keeps_back"].clone()
}

#[test]
fn a_note_in_doubt_is_kept_back_and_named() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-03-01.md", "---\nprivate: ja\n---\nquince")
        .write("vault/2026-03-02.md", "---\nmood: [low\n---\nquince")
        .write("vault/2026-03-03.md", "quince #private")
        .write(
            "vault/2026-03-04.md",
            "---\nprivate: no\n---\nPeas. <!-- quince -->",
        );
    scratch
        .run(&["note", "list"])
        .stderr_has("2026-03-02.md: its front matter cannot be read");
    assert_eq!(
        each(&scratch.output_of("list-notes", &[]), "content"),
        ["Peas."]
    );
    assert_eq!(
        kept_by(&scratch, "a private mark"),
        json!(["note:file:2026-03-01.md", "note:file:2026-03-03.md"])
    );
    assert_eq!(
        kept_by(&scratch, "comments"),
        json!(["note:file:2026-03-04.md"])
    );
}

#[test]
fn each_app_has_its_own_tags_and_hidden_files() {
    for (settings, text, wanted) in [
        (
            "logseq/config.edn",
            "{:hidden [\"/site\"] ; :hidden [\"2026\"]\n}",
            1,
        ),
        (
            ".obsidian/app.json",
            r#"{"userIgnoreFilters": ["Site/"]}"#,
            4,
        ),
        (
            ".obsidian/app.json",
            r#"{"userIgnoreFilters": ["/^(?!2026|pages)/"]}"#,
            4,
        ),
    ] {
        let scratch = Scratch::with_vault("notes_exclude: ['#diary']");
        scratch
            .write(&format!("vault/{settings}"), text)
            .write("vault/site/2026-03-01.md", "- A quince.")
            .write("vault/2026-03-02.md", "- A plum for my [[Diary]].")
            .write("vault/2026-03-03.md", "- A plum for my [[log]].")
            .write(
                "vault/2026-03-04.md",
                "- A plum.\n  #+BEGIN_COMMENT\n  A quince.\n  #+END_COMMENT",
            )
            .write("vault/pages/Diary.md", "alias:: log\n\n- A plum.");
        assert_eq!(scratch.search("quince", &[]), json!([]));
        assert_eq!(
            each(&scratch.search("plum", &[]), "date").len(),
            wanted,
            "{text}"
        );
    }
}

#[test]
fn marks_work_in_chats_and_their_owner_still_reads_them() {
    let scratch = Scratch::with_vault("notes_exclude: ['#diary']");
    let mut messages = vec![
        ("a", "2026-03-23T10:00:00Z", SECRET),
        ("b", "2026-03-23T11:00:00Z", "Which hinges? %% A medlar. %%"),
    ];
    scratch.add_messages(&messages);
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    messages.push(("a", "2026-03-23T10:01:00Z", "#diary"));
    for _ in 0..2 {
        scratch.add_messages(&messages);
    }
    assert_eq!(
        each(
            &scratch.own_sql("SELECT content FROM messages").json(),
            "content"
        ),
        ["Which hinges?"]
    );
    assert!(!shared(&scratch, "card_revisions").contains("quince"));
    assert_eq!(scratch.search("quince medlar", &[]), json!([]));
    assert_eq!(
        each(&scratch.json(&["chat", "show", "a"])["messages"], "content"),
        [SECRET, "#diary"]
    );
    scratch
        .run(&["chat", "show", "b"])
        .stdout_has("user, 2026-03-23 11:00:")
        .stdout_has("medlar");
    assert_eq!(kept_by(&scratch, "#diary"), json!(["chat:a"]));

    scratch.settings("notes_dir: vault");
    assert_eq!(each(&scratch.search("quince", &[]), "session_id"), ["a"]);
    scratch.run(&["chat", "forget", "b", "--yes"]).success();
    assert_eq!(holding(&scratch, "a medlar"), [""; 0]);
}

#[test]
fn an_entry_that_matches_nothing_is_reported_before_anything_is_sent() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/Therapy/a.md", "quince")
        .write("vault/[Own]/b.md", "quince")
        .write(DAY, "quince #diary");
    let set =
        |entries: Value| scratch.settings(&format!("notes_dir: vault\nnotes_exclude: {entries}"));
    for entry in ["Terapy", "Therapy, Health", "diary", "#dairy"] {
        set(json!([entry]));
        let said = format!("`{entry}` in notes_exclude matches nothing");
        scratch
            .run(&["validate", "--strict"])
            .exits(1)
            .stdout_has(&said);
        scratch.run(&["run", "list-notes"]).stderr_has(&said);
        assert_eq!(kept_by(&scratch, entry), json!([]));
    }
    set(json!([scratch.path("vault/Therapy"), "[Own]", "#diary"]));
    scratch.run(&["validate", "--strict"]).success();
    let search = scratch
        .run(&["run", "search-memory", "quince"])
        .prints("[]\n");
    assert!(!search.stderr.contains("warning"), "{}", search.stderr);
}

#[test]
fn copies_are_as_private_as_the_original() {
    let scratch = Scratch::with_vault("cards_dir: vault/Cards\nvars: {fs_root: .}");
    scratch.run(&["add", "fs"]).success();
    scratch.run(&["add", "db"]).success();
    for copy in [
        "2026-03-23.md",
        "2026-03-23 2.md",
        "2026-03-23 (Conflicted copy iPhone 202603231010).md",
        "2026-03-23.md~",
        ".trash/a.md",
        "logseq/bak/journals/a.md",
    ] {
        scratch.write(&format!("vault/{copy}"), SECRET);
    }
    scratch.write("vault/2026-03-23 Garden.md", "Sowed peas.");
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    scratch
        .tool("say", &format!("script: cat {DAY}"))
        .output_of("say", &[]);
    scratch.run(&["backup", "copy"]).success();
    scratch
        .shell("mv vault/Cards/*.md vault/moved.md")
        .success();
    scratch.write(DAY, format!("private:: true\n\n{SECRET}"));
    assert_eq!(
        each(&scratch.output_of("list-notes", &[]), "content"),
        ["Sowed peas."]
    );
    assert_eq!(
        scratch
            .call("fs.search", json!({"text": "quince"}))
            .success()
            .json(),
        json!([])
    );
    scratch
        .call("fs.list", json!({"path": "copy/logs"}))
        .fails(1, "is private");
    for database in ["copy/journal.db", "copy/graph.db"] {
        scratch
            .call("db.query", json!({"database": database, "sql": "SELECT 1"}))
            .stderr_has("a query cannot open");
    }
}

#[test]
fn a_sentence_that_is_moved_to_a_private_note_leaves_no_revision_and_stops_no_run() {
    for pastes_first in [false, true] {
        let scratch = Scratch::with_vault("");
        scratch.tool("ask", "approval: confirm\nscript: exit").tool(
            "share",
            "steps: [{id: a, tool: list-notes}, {id: b, tool: ask}]",
        );
        let id = scratch.add_note(
            &format!("Walked to the market. {SECRET}"),
            &["--date", "2026-03-23"],
        );
        scratch.output_of("process-day", &["--date", "2026-03-23"]);
        let parked = scratch.run(&["--json", "run", "share"]).json();
        let paste = || {
            scratch
                .write("vault/own.md", format!("#private\n{SECRET}"))
                .run(&["note", "list"])
                .success()
        };
        if pastes_first {
            paste();
        }
        scratch.output_of(
            "update-this-note",
            &["--entry-id", &id, "--content", "Walked to the market."],
        );
        paste();
        for table in ["note_revisions", "card_revisions"] {
            assert!(!shared(&scratch, table).contains("quince"), "{table}");
        }
        scratch.run(&["note", "show", &id]).stdout_has("quince");
        scratch.run(&["approve", id_of(&parked)]).success();
    }
}

/// Gives the ids of a note that quotes the day, and of one at the end of a chain of cards.
fn make_chain(scratch: &Scratch) -> [String; 2] {
    let step = |read: &str, write: &str, content: &str| {
        format!(
            "scope_keys: [date]\nsteps: [{{id: a, tool: {read}}}, {{id: b, tool: {write}, with: {{content: '{content}'}}}}]"
        )
    };
    scratch
        .write(DAY, SECRET)
        .tool(
            "clip",
            &step(
                "read-days-notes",
                "add-note",
                "Highlight: {{ steps.a[0].content }}",
            ),
        )
        .tool(
            "next",
            &step(
                "read-recent-cards, with: {days: 2}",
                "write-card",
                "Medlar {{ date }}",
            ),
        )
        .tool(
            "file",
            &step("read-recent-cards, with: {days: 1}", "add-note", "Medlar."),
        );
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    let run = |tool, date| scratch.output_of(tool, &["--date", date]);
    let quoting = run("clip", "2026-03-23");
    for date in ["2026-03-24", "2026-03-25", "2026-03-26"] {
        run("next", date);
    }
    [quoting, run("file", "2026-03-26")].map(|note| note["entry_id"].as_str().unwrap().to_owned())
}

#[test]
fn what_was_made_from_a_note_follows_it_all_the_way_and_stays_for_its_owner() {
    let scratch = Scratch::with_vault("");
    let [quoting, last] = make_chain(&scratch);
    scratch.write(DAY, format!("{SECRET} #private"));
    assert_eq!(
        shared(&scratch, "notes") + &shared(&scratch, "cards"),
        "[]\n[]\n"
    );
    let runs = Served::start(&scratch, &[])
        .get("/api/runs?all=true")
        .to_string();
    assert!(
        !runs.contains("quince") && !runs.contains("Medlar"),
        "{runs}"
    );
    scratch
        .run(&["note", "show", &quoting])
        .stdout_has("quince");
    scratch
        .run(&["card", "show", "2026-03-26"])
        .stdout_has("Medlar");
    assert_eq!(each(&scratch.json(&["note", "list"]), "entry_id").len(), 2);
    scratch.run(&["note", "restore", &last]).success();
    assert_eq!(
        each(&scratch.search("medlar", &[]), "entry_id"),
        [json!(last)]
    );
}

#[test]
fn notes_that_one_run_adds_are_not_made_from_each_other() {
    let scratch = Scratch::with_vault("");
    scratch.tool("both", "steps: [{id: a, tool: add-note, with: {content: One.}}, {id: b, tool: add-note, with: {content: Two.}}]\nresult: '{{ steps.a.entry_id }}'");
    let first = scratch.output_of("both", &[]);
    scratch
        .run(&["note", "forget", first.as_str().unwrap(), "--yes"])
        .success();
    assert_eq!(
        each(&scratch.output_of("list-notes", &[]), "content"),
        ["Two."]
    );
}

#[test]
fn forget_erases_what_is_near_and_names_all_that_it_leaves() {
    let scratch = Scratch::with_vault("cards_dir: cards");
    let [quoting, last] = make_chain(&scratch);
    scratch.write("vault/.trash/old.md", SECRET);
    scratch
        .run(&["test", "record", "clip", "--name", "kept"])
        .success();
    scratch.run(&["backup", "elsewhere"]).success();
    let forgot = scratch.json(&["note", "forget", "file:2026-03-23.md", "--yes"]);
    assert_eq!(forgot["notes"], json!([quoting]));
    let left = &forgot["left"];
    assert_eq!(left["private_notes"], json!([last]));
    assert_eq!(left["private_cards"], json!(["next:reflection:2026-03-26"]));
    for name in [
        "tests.d/kept.yaml",
        ".trash/old.md",
        "reflection by process-day.md",
        "elsewhere",
    ] {
        assert!(left.to_string().contains(name), "{name}: {left}");
    }
    assert_eq!(holding(&scratch, "quince"), [""; 0]);
    assert_eq!(
        shared(&scratch, "notes") + &shared(&scratch, "cards"),
        "[]\n[]\n"
    );
    scratch
        .run(&["card", "show", "2026-03-26"])
        .stdout_has("Medlar");
}

#[test]
fn a_new_note_in_the_place_of_a_forgotten_file_is_read_and_the_old_one_is_not() {
    for (text, count) in [
        ("# 2026-03-23\nMended the gate.".to_owned(), 1),
        (format!("{SECRET} More."), 0),
    ] {
        let scratch = Scratch::with_vault("");
        scratch.write(DAY, format!("# 2026-03-23\n{SECRET}"));
        scratch
            .run(&["note", "forget", "file:2026-03-23.md", "--yes"])
            .success();
        std::fs::remove_file(scratch.path(DAY)).unwrap();
        scratch.run(&["note", "list"]).success();
        scratch.write(DAY, text);
        assert_eq!(each(&scratch.json(&["note", "list"]), "date").len(), count);
    }
}

#[test]
fn appending_changes_nothing_about_what_is_private() {
    let scratch = Scratch::with_vault("notes_append: true\nnotes_exclude: ['#diary']");
    let add = |text: &str, flags: &[&str]| {
        scratch
            .run(&[&["note", "add", text, "--date", "2026-03-23"], flags].concat())
            .success()
    };
    scratch.write(DAY, "Sowed peas.\n");
    add("---\nprivate: true\n---\nA quince.", &[]).stderr_has("the note is private");
    add("A quince.", &["--tag", "diary"]).stderr_has("the note is private");
    add("Lunch. %% A quince.", &[]).stderr_has("not closed");
    assert_eq!(scratch.read(DAY), "Sowed peas.\n");
    for open in ["Peas.\n```\n", "Peas. %% Later:\n"] {
        scratch.write(DAY, open);
        add("Tea. %% A quince. %%", &[]).stderr_has("not closed");
        assert_eq!(scratch.read(DAY), open);
    }
    assert_eq!(scratch.search("quince", &[]), json!([]));
    scratch.write(DAY, "Peas. #private\n");
    add("Tea.", &[]).stderr_has("no tool reads 2026-03-23.md");
}

#[test]
fn a_subject_keeps_cards_apart_and_one_can_be_forgotten() {
    let scratch = Scratch::with_vault("cards_dir: cards");
    let tool = |more: &str| {
        format!(
            "scope_keys: [job]\nsteps: [{{tool: write-card, with: {{content: 'Why the {{{{ job }}}} job failed last night'{more}}}}}]"
        )
    };
    scratch
        .tool("plain", &tool(""))
        .tool("triage", &tool(", subject: '{{ job }}'"));
    for (job, warns) in [("import", false), ("import", false), ("sync", true)] {
        let said = scratch
            .run(&["run", "plain", "--job", job])
            .success()
            .stderr;
        assert_eq!(said.contains("replaced the unread card"), warns, "{said}");
    }
    for job in ["medlar", "photos"] {
        scratch.output_of("triage", &["--job", job]);
    }
    let mut subjects = each(
        &scratch.json(&["card", "list", "--tool", "triage"]),
        "subject",
    );
    subjects.sort_by_key(Value::to_string);
    assert_eq!(subjects, ["medlar", "photos"]);
    scratch
        .run(&["card", "forget", "triage:reflection:medlar", "--yes"])
        .success()
        .stdout_has("by triage on medlar.md");
    assert_eq!(
        each(
            &scratch.json(&["card", "list", "--tool", "triage"]),
            "subject"
        ),
        ["photos"]
    );
    assert_eq!(holding(&scratch, "medlar job"), [""; 0]);
    assert!(!shared(&scratch, "card_revisions").contains("medlar"));
}

#[test]
fn importing_an_edited_file_revises_its_note_and_follows_its_mark() {
    let scratch = Scratch::with_vault("");
    let import = |text: &str| {
        scratch
            .write("old/2026-03-23.md", text)
            .json(&["note", "import", "old"])
    };
    assert_eq!(import("One.")["notes_added"], 1);
    assert_eq!(import("One. Two.")["notes_revised"], 1);
    assert_eq!(import("One. Two.")["notes_known"], 1);
    let notes = scratch.json(&["note", "list"]);
    assert_eq!(each(&notes, "content"), ["One. Two."]);
    let shown = scratch.json(&["note", "show", notes[0]["entry_id"].as_str().unwrap()]);
    assert_eq!(each(&shown["revisions"], "content"), ["One."]);
    scratch.output_of("process-day", &["--date", "2026-03-23"]);
    import("---\ntags: #private\n---\nOne. Two.");
    assert_eq!(
        shared(&scratch, "notes") + &shared(&scratch, "cards"),
        "[]\n[]\n"
    );
}
