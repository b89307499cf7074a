//! What the digests and the prompts make of a real vault, and imports and searches that meet one bad part.

use serde_json::{Value, json};

use super::each;
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::web::{Response, Web};

fn card(scratch: &Scratch, tool: &str, date: &str) -> String {
    scratch.run(&["run", tool, "--date", date]).success().stdout
}

#[test]
fn a_week_says_what_it_was_about_and_not_what_every_day_has() {
    let scratch = Scratch::with_vault("");
    for day in 1..=22 {
        let own = match day {
            17 => "## The move\nPacked with [[People/Ada|her]]. ![[box.png]]",
            18 | 19 => "Rang [[Ada]] about [[2026-03-20]]. #boxes",
            _ => "Rain.",
        };
        scratch.write(
            &format!("vault/2026-03-{day:02}.md"),
            format!("#daily\n## Log\n- [mood:: 3]\n{own}"),
        );
    }
    let week = card(&scratch, "review-week", "2026-03-18");
    assert!(week.contains("model.\n\n## What it was about\n\nAda (3 days), boxes (2 days), The move\n\n## The days\n"), "{week}");
    assert!(week.contains("- **Tue 17** Packed with her.\n"), "{week}");
}

#[test]
fn a_reference_shows_its_block_until_that_is_private() {
    let id = "11111111-2222-4333-8444-555555555555";
    for (page, reference) in [
        (
            format!("- Peas like frost.\n  id:: {id}"),
            format!("(({id}))"),
        ),
        ("Peas like frost. ^p1".into(), "![[Garden#^p1]]".into()),
    ] {
        let scratch = Scratch::with_vault("");
        scratch.write("vault/pages/garden.md", &page).write(
            "vault/2026-03-24.md",
            format!("- {reference}\n- Sowed two rows."),
        );
        assert!(
            card(&scratch, "process-day", "2026-03-24")
                .contains("- Peas like frost.\n- Sowed two rows.")
        );
        // The card is found by its record, since these words are no longer in the page.
        scratch
            .write(
                "vault/pages/garden.md",
                page.replace("Peas like frost", "Rewritten"),
            )
            .run(&["note", "list"])
            .success();
        scratch.write("vault/pages/garden.md", format!("{page}\n#private"));
        assert_eq!(scratch.output_of("read-recent-cards", &[]), json!([]));
        assert!(
            card(&scratch, "process-day", "2026-03-24").contains("## The day\n\n- Sowed two rows.")
        );
    }
}

#[test]
fn a_prompt_has_labels_and_no_targets() {
    let model = FakeModel::start(Api::OpenAi, ["A day.", "A week."].map(Say::text));
    let scratch = Scratch::with_vault(&model.settings());
    scratch.write(
        "vault/2026-03-24.md",
        "---\nsource: https://a.org/zebra\n---\nRead [the plan](https://a.org/zebra). ![](zebra.png)\n- [ ] See https://b.org/zebra",
    );
    for tool in ["process-day", "review-week"] {
        card(&scratch, tool, "2026-03-24");
        let prompt = model.last_request().prompt();
        assert!(
            prompt.contains("Read the plan.")
                && prompt.contains("See b.org")
                && !prompt.contains("zebra"),
            "{prompt}"
        );
    }
}

#[test]
fn an_open_task_is_shown_or_counted_however_old() {
    let scratch = Scratch::with_vault("");
    scratch
        .write(
            "vault/2019-03-01.md",
            "- [ ] Renew the passport\n- [ ] Water",
        )
        .write("vault/2019-03-02.md", "- [x] Water")
        .write("vault/2026-03-24.md", "Peas.\n- [ ] Water");
    let day = card(&scratch, "process-day", "2026-03-24");
    assert!(
        day.contains("- [ ] Water\n- [ ] Renew the passport (open for 2580 days)\n\n"),
        "{day}"
    );
    let many: String = (0..20).map(|n| format!("- [ ] Job {n}\n")).collect();
    scratch.write("vault/2020-01-01.md", many);
    assert!(card(&scratch, "process-day", "2026-03-24").contains("- and 7 more\n"));
    assert!(
        card(&scratch, "review-week", "2026-03-24")
            .contains("- [ ] Job 14 (since 1 Jan 2020)\n- and 6 older\n")
    );
}

#[test]
fn a_backfill_runs_once_for_each_period_and_again_for_one_that_changed() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-03-10.md", "Peas.")
        .write("vault/2026-03-17.md", "Beans.");
    let days = |tool: &str, to: &str| {
        scratch.json(&[
            "backfill",
            tool,
            "--from",
            "2026-03-10",
            "--to",
            to,
            "--dry-run",
        ])
    };
    assert_eq!(
        days("review-week", "2026-03-24"),
        json!(["2026-03-15", "2026-03-22", "2026-03-24"])
    );
    assert_eq!(days("review-month", "2026-03-24"), json!(["2026-03-24"]));
    scratch
        .run(&[
            "backfill",
            "review-week",
            "--from",
            "2026-03-10",
            "--to",
            "2026-03-17",
        ])
        .prints("2 completed\n");
    assert_eq!(days("review-week", "2026-03-17"), json!([]));
    scratch.write("vault/2026-03-18.md", "Leeks.");
    assert_eq!(days("review-week", "2026-03-17"), json!(["2026-03-22"]));
}

#[test]
fn appending_follows_the_vaults_language_or_refuses() {
    let scratch = Scratch::with_vault("notes_append: true");
    let format = |format: &str| {
        scratch.write(
            "vault/.obsidian/daily-notes.json",
            json!({"format": format}).to_string(),
        )
    };
    format("Do MMMM YYYY")
        .write("vault/.obsidian/community-plugins.json", "[]")
        .write(
            "vault/.obsidian/plugins/periodic-notes/data.json",
            r#"{"daily": {"enabled": true, "folder": "Off"}}"#,
        )
        .write("vault/22. März 2026.md", "");
    assert_eq!(
        scratch.add_note("Regen.", &["--date", "2026-03-22"]),
        "file:22. März 2026.md"
    );
    assert_eq!(
        scratch.add_note("Schnee.", &["--date", "2026-01-05"]),
        "file:5. Januar 2026.md"
    );
    assert_eq!(
        each(&scratch.json(&["note", "list"]), "date"),
        ["2026-03-22", "2026-01-05"]
    );
    format("YYYY-MM-DD HHmm");
    scratch
        .run(&["note", "add", "Sonne."])
        .fails(2, "a day alone does not give `H`");
}

#[test]
fn strokes_and_ligatures_do_not_matter_to_a_search() {
    let scratch = Scratch::with_builtins();
    scratch.add_note("From Tromsø by the Straße to Łódź, for her œuvre.", &[]);
    for word in ["tromso", "strasse", "lodz", "oeuvre", "ŁÓDŹ"] {
        assert_eq!(each(&scratch.search(word, &[]), "kind"), ["note"], "{word}");
    }
}

#[test]
fn one_bad_conversation_stops_no_import_and_a_list_of_links_says_what_to_download() {
    let scratch = Scratch::new();
    let chat = |id: &str, updated: Value| {
        let message = json!({"author": {"role": "user"}, "content": {"parts": [id]}});
        json!({"id": id, "create_time": null, "update_time": updated, "mapping": {"m": {"message": message}}})
    };
    let links = json!({"data_files": [
        {"filename": "projects-000.zip", "export_url": "https://a.org/key"},
        {"filename": "conversations-000.zip", "export_url": "https://a.org/key"},
    ]});
    scratch
        .write(
            "chats.json",
            json!([chat("bad", Value::Null), chat("good", json!(1774350100))]).to_string(),
        )
        .write("manifest.json", links.to_string());
    scratch
        .run(&["chat", "import", "manifest.json"])
        .fails(2, "download conversations-000.zip from");
    scratch
        .run(&["chat", "import", "manifest.json", "chats.json"])
        .success()
        .stderr_has("left out bad: `create_time` is missing");
    assert_eq!(
        each(&scratch.json(&["chat", "list"]), "session_id"),
        ["good"]
    );
}

#[test]
fn a_passage_that_the_service_refuses_stops_no_other_and_is_not_sent_again() {
    let service = Web::start(|request, _| {
        if request.text().contains("zebra") {
            return Response::new(400, "too many tokens");
        }
        let count = request.json()["input"].as_array().unwrap().len();
        let data: Vec<Value> = (0..count)
            .map(|index| json!({"index": index, "embedding": [1.0, 0.5]}))
            .collect();
        Response::json(200, &json!({"data": data}))
    });
    let scratch = Scratch::with_vault(&format!(
        "embedding_model: lab/e\nproviders: {{lab: {{base_url: '{}'}}}}",
        service.url
    ));
    for (day, text) in ["Peas.", "A zebra.", "Beans."].iter().enumerate() {
        scratch.write(&format!("vault/2026-03-1{day}.md"), text);
    }
    scratch
        .run(&["note", "index"])
        .success()
        .stderr_has("refused 1 passage");
    let sent = service.requests().len();
    assert_eq!(each(&scratch.search("legumes", &[]), "snippet").len(), 2);
    assert_eq!(service.requests().len(), sent + 1);
}
