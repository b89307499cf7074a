//! `tools note`.

use serde_json::json;

use super::each;
use crate::support::Scratch;

#[test]
fn a_note_is_stored_with_its_day_and_tags() {
    let scratch = Scratch::new();
    let added = scratch
        .run(&[
            "note",
            "add",
            "- [ ] Sow beans #Garden",
            "--date",
            "-1d",
            "--tag",
            "a,#b",
        ])
        .success();
    let note = scratch.json(&["note", "show", &added.stdout[..6]]);
    assert_eq!(note["entry_id"], added.stdout.trim());
    assert_eq!(note["content"], "- [ ] Sow beans #Garden");
    assert_eq!(
        (&note["date"], &note["entry_type"]),
        (&json!("2026-03-24"), &json!("text"))
    );
    assert_eq!(
        (&note["tags"], &note["raw_transcription"]),
        (&json!(["a", "b", "garden"]), &json!(null))
    );
}

#[test]
fn a_note_at_half_past_eleven_belongs_to_the_local_day() {
    let mut scratch = Scratch::with_builtins();
    scratch
        .set("TOOLS_NOW", "2026-03-26T06:30:00Z")
        .settings("timezone: America/Los_Angeles");
    scratch.add_note("typed", &[]);
    scratch
        .own_sql("INSERT INTO notes (content) VALUES ('by SQL')")
        .success();
    let notes = scratch.output_of("read-days-notes", &["--date", "2026-03-25"]);
    assert_eq!(each(&notes, "time"), ["23:30", "23:30"]);
}

#[test]
fn standard_input_is_read_as_people_save_it() {
    let scratch = Scratch::new();
    let utf16: Vec<u8> = "\u{feff}café\r\ntwo\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let added = scratch
        .run_with_stdin(&["note", "add", "-", "--json"], utf16)
        .success();
    assert_eq!(added.json()["content"], "café\ntwo");
}

#[test]
fn bad_input_names_its_cause_and_stores_nothing() {
    let scratch = Scratch::new();
    scratch.run(&["note", "add", " \n"]).fails(2, "empty");
    scratch
        .run(&["note", "add", "x", "--date", "2026-02-31"])
        .fails(2, "--date");
    scratch
        .run(&["note", "add", "--transcrpt"])
        .fails(2, "no such flag");
    scratch
        .run_with_stdin(&["note", "add", "-"], "x".repeat(5 << 20))
        .fails(2, "limit");
    scratch
        .run(&["note", "show", "nope"])
        .fails(2, "no note `nope`");
    scratch
        .run(&["note", "list", "--from", "today", "--to", "yesterday"])
        .fails(2, "is after");
    assert_eq!(scratch.json(&["note", "list"]), json!([]));
}

#[test]
fn the_list_is_narrowed_by_days_and_tag() {
    let scratch = Scratch::new();
    for (text, date) in [
        ("a #work", "2026-03-01"),
        ("b #work/hiring", "2026-03-02"),
        ("c #workout", "2026-03-03"),
    ] {
        scratch.add_note(text, &["--date", date]);
    }
    let dates = |flags: &[&str]| each(&scratch.json(&[&["note", "list"], flags].concat()), "date");
    assert_eq!(dates(&["--tag", "#Work"]), ["2026-03-02", "2026-03-01"]);
    assert_eq!(
        dates(&["--from", "2026-03-02", "--limit", "1"]),
        ["2026-03-03"]
    );
    assert_eq!(dates(&["--date", "2026/3/1"]), ["2026-03-01"]);
}

#[test]
fn terminal_escapes_are_shown_as_text() {
    let scratch = Scratch::new();
    let id = scratch.add_note("\x1b[2Jgone", &["--tag", "\x1b]0;x"]);
    for command in [&["note", "list"][..], &["note", "show", &id]] {
        assert!(
            !scratch
                .run(command)
                .stdout_has("\\x1b[2Jgone")
                .stdout
                .contains('\x1b')
        );
    }
}

#[test]
fn the_raw_transcription_is_kept_and_can_be_restored() {
    let scratch = Scratch::with_builtins();
    let id = scratch.add_note("um, beans", &["--transcript"]);
    for content in ["Beans.", "Broad beans."] {
        scratch.output_of(
            "update-this-note",
            &["--entry-id", &id, "--content", content],
        );
    }
    scratch
        .run(&["note", "show", &id])
        .stdout_has("(the raw transcription)")
        .stdout_has("um, beans");
    let restored = scratch.json(&["note", "restore", &id]);
    assert_eq!(
        (&restored["content"], &restored["entry_type"]),
        (&json!("um, beans"), &json!("voice"))
    );
    assert_eq!(
        each(&restored["revisions"], "content"),
        ["um, beans", "Beans.", "Broad beans."]
    );
    scratch
        .run(&["note", "restore", &id, "--revision", "2"])
        .prints("Beans.\n");
    scratch
        .run(&["note", "restore", &id, "--revision", "9"])
        .fails(2, "no revision 9");
}

#[test]
fn a_note_is_saved_before_its_triggers_run_and_outlives_their_failure() {
    let scratch = Scratch::new();
    scratch.tool(
        "look",
        "scope_keys: [entry_id]\nscript: tools note show \"$ARG_ENTRY_ID\" > seen; exit 1",
    );
    scratch.trigger("look", "event: note.transcription_complete\ninvokes: look");
    scratch.add_note("typed", &[]);
    assert!(!scratch.exists("seen"));
    scratch.add_note("um, spoken", &["--transcript"]);
    assert!(scratch.read("seen").contains("um, spoken"));
    let contents = each(&scratch.json(&["note", "list"]), "content");
    assert!(
        contents.len() == 2 && contents.contains(&json!("um, spoken")),
        "{contents:?}"
    );
}

#[test]
fn importing_a_folder_again_adds_only_what_is_new_and_fires_nothing() {
    let scratch = Scratch::new();
    scratch.record_events("note.created", "date");
    scratch
        .write("old/2020-01-01.md", "one #a")
        .write("old/README.md", "no day");
    scratch
        .run(&["note", "import", "old"])
        .stdout_has("Imported 1 note;")
        .stderr_has("README.md");
    scratch.write("old/2020/01/02.md", "two");
    let again = scratch.json(&["note", "import", "old"]);
    assert_eq!(
        (&again["notes_added"], &again["notes_known"]),
        (&json!(1), &json!(1))
    );
    assert!(!scratch.exists("seen"));
    scratch
        .run(&["note", "import", "old/README.md"])
        .fails(2, "--date");
    scratch
        .run(&["note", "import", "old/README.md", "--date", "2020-01-03"])
        .success();
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "date"),
        ["2020-01-03", "2020-01-02", "2020-01-01"]
    );
}

#[test]
fn a_list_as_json_imports_as_the_same_notes_or_not_at_all() {
    let first = Scratch::new();
    let second = Scratch::new();
    first.add_note("spoken #a", &["--transcript", "--date", "yesterday"]);
    first.add_note("typed", &["--tag", "b"]);
    let notes = first.json(&["note", "list"]);
    second.write(
        "bad.jsonl",
        format!("{}\n{{\"content\": \"no day\"}}\n", notes[0]),
    );
    second
        .run(&["note", "import", "bad.jsonl"])
        .fails(2, "bad.jsonl: line 2: `date` is missing");
    assert_eq!(second.json(&["note", "list"]), json!([]));
    second
        .run_with_stdin(&["note", "import", "-"], notes.to_string())
        .success();
    assert_eq!(second.json(&["note", "list"]), notes);
}

#[test]
fn sixteen_processes_can_start_one_journal() {
    let scratch = Scratch::new();
    let running: Vec<_> = (0..16)
        .map(|number| scratch.start(&["note", "add", &number.to_string()]))
        .collect();
    running
        .into_iter()
        .for_each(|process| drop(process.wait().success()));
    assert_eq!(each(&scratch.json(&["note", "list"]), "entry_id").len(), 16);
}

#[test]
fn the_add_note_tool_stores_what_the_command_stores() {
    let scratch = Scratch::with_builtins();
    scratch
        .trigger("heard", "event: note.created\ninvokes: mark")
        .tool("mark", "script: echo >>heard");
    let text = "Sowed #Beans, it's `#code`.\n";
    let mut by_hand = scratch.json(&[
        "note",
        "add",
        text,
        "--date",
        "yesterday",
        "--tag",
        "#Garden",
    ]);
    let mut by_tool = scratch.json(&[
        "run",
        "add-note",
        "--content",
        text,
        "--date",
        "yesterday",
        "--tags",
        "#Garden",
    ])["output"]
        .take();
    for note in [&mut by_hand, &mut by_tool] {
        note.as_object_mut()
            .unwrap()
            .retain(|field, _| field != "entry_id" && field != "created_at");
    }
    assert_eq!(by_tool, by_hand);
    assert_eq!(scratch.read("heard"), "\n\n");
    scratch
        .run(&["run", "add-note", "--content", " \n"])
        .fails(1, "a note cannot be empty");
}
