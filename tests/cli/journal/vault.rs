//! A real vault: its settings, what is left out of it, and what is written back.

use serde_json::json;

use super::each;
use crate::support::Scratch;

#[test]
fn the_apps_settings_name_a_new_daily_note() {
    let scratch = Scratch::with_vault("notes_append: true");
    scratch.write(
        "vault/.obsidian/daily-notes.json",
        r#"{"folder": "Days", "format": "DD.MM.YYYY"}"#,
    );
    assert_eq!(
        scratch.add_note("Sowed peas.", &["--date", "2024-05-03"]),
        "file:Days/03.05.2024.md"
    );
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "date"),
        ["2024-05-03"]
    );
}

#[test]
fn a_vault_beside_the_workspace_keeps_its_format_and_cannot_lead_out_of_itself() {
    for (folder, file) in [
        ("Days", "file:Days/03.05.2024.md"),
        ("../elsewhere", "file:2024-05-03.md"),
    ] {
        let scratch = Scratch::with_builtins();
        let settings = json!({"folder": folder, "format": "DD.MM.YYYY"}).to_string();
        scratch.write("vault/.obsidian/daily-notes.json", settings);
        scratch.write(
            "tools.yaml",
            "notes_dir: tools.d/../vault\nnotes_append: true",
        );
        assert_eq!(
            scratch.add_note("Sowed peas.", &["--date", "2024-05-03"]),
            file
        );
    }
}

#[test]
fn a_note_is_appended_to_what_the_day_has() {
    let scratch = Scratch::with_vault("notes_append: true");
    scratch
        .write("vault/2026/2026-03-25.md", "Morning.\r\n")
        .add_note("Noon.", &["--tag", "food"]);
    assert_eq!(
        scratch.read("vault/2026/2026-03-25.md"),
        "Morning.\r\n\r\nNoon. #food\r\n"
    );
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "tags"),
        [json!(["food"])]
    );
}

#[test]
fn what_is_left_out_is_listed_and_stops_nothing() {
    let scratch = Scratch::with_vault("");
    let template = "# {{date}}\n## Plans\nWhat went well?";
    scratch
        .write("vault/.obsidian/daily-notes.json", r#"{"template": "Day"}"#)
        .write("vault/Day.md", template);
    scratch
        .write("vault/2026-03-21.md", "a\n".repeat(3 << 20))
        .write("vault/2026-03-22.org", "* Peas");
    scratch.write(
        "vault/2026-03-23.md",
        template.replace("{{date}}", "2026-03-23"),
    );
    scratch
        .write(
            "vault/2026-03-24.md",
            "---\ntitle: Meeting: budget\n---\nAgreed.",
        )
        .write("vault/Boiler.md", "Paid 90.");
    scratch
        .run(&["note", "list"])
        .success()
        .stdout_has("Agreed.")
        .stderr_has("left out 2 files");
    let left_out = scratch.json(&["note", "left-out"]);
    for (file, reason) in left_out.as_array().unwrap().iter().zip([
        "limit",
        "Org",
        "untouched",
        "no day",
        "a template",
    ]) {
        assert!(file["reason"].as_str().unwrap().contains(reason), "{file}");
    }
    assert_eq!(
        scratch.json(&["run", "process-day", "--date", "2026-03-23"])["status"],
        "skipped"
    );
    assert_eq!(
        each(&scratch.search("budget", &[]), "title"),
        ["Meeting: budget"]
    );
    assert_eq!(
        each(&scratch.search("boiler", &[]), "entry_id"),
        ["file:Boiler.md"]
    );
    assert_eq!(
        scratch.output_of("read-this-note", &["--entry-id", "file:Boiler.md"])["content"],
        "Paid 90."
    );
}

#[test]
fn code_queries_and_markup_are_not_prose_tags_or_tasks() {
    let scratch = Scratch::with_vault("");
    scratch.write(
        "vault/2026-03-24.md",
        "<< [[2026-03-23]] | [[2026-03-25]] >>\n#daily\n\nPainted the <b style=\"color: #eee\">gate</b>.\n\n\
         ## Files\n```dataview\nLIST FROM #projects\n```\n```md\n- [ ] Example\n```\n",
    );
    assert_eq!(scratch.json(&["note", "list"])[0]["tags"], json!(["daily"]));
    let card = scratch
        .run(&["run", "process-day", "--date", "2026-03-24"])
        .success();
    let card = card
        .stdout_has("## The day\n\nPainted the gate.\n\n## Tags")
        .stdout;
    assert!(
        card.contains("words) Painted the gate.") && !card.contains("Example"),
        "{card}"
    );
    assert_eq!(scratch.search("projects eee", &[]), json!([]));
}

#[test]
fn a_card_is_a_file_that_never_replaces_an_edit_and_never_comes_back() {
    let scratch = Scratch::with_vault("cards_dir: vault/Cards");
    let reflect = |text: &str| {
        scratch
            .write("vault/Days/2026-03-24.md", text)
            .output_of("process-day", &["--date", "2026-03-24"])
    };
    let file = "vault/Cards/2026-03-24 reflection by process-day.md";
    reflect("First.");
    reflect("Second.");
    let page = scratch.read(file);
    assert!(
        page.starts_with("---\ncard_id: \"process-day:reflection:2026-03-24\"\n"),
        "{page}"
    );
    assert!(
        page.contains("Second.") && page.ends_with("Made from [[Days/2026-03-24]]\n"),
        "{page}"
    );
    scratch.write(file, "My own words.");
    reflect("Third.");
    assert_eq!(scratch.read(file), "My own words.");
    assert!(
        scratch
            .read(&file.replace(".md", " 2.md"))
            .contains("Third.")
    );
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "content"),
        ["Third."]
    );
    scratch
        .settings("notes_dir: vault\ncards_dir: elsewhere")
        .run(&["card", "export"])
        .success()
        .stdout_has("elsewhere/2026-03-24");
}
