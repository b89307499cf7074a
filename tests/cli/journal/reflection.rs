//! What the reflection, the reviews and `ask-journal` are given.

use serde_json::json;

use super::each;
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

#[test]
fn the_prompt_has_the_weekday_titles_properties_and_open_tasks_but_not_the_days_old_card() {
    let script = [
        Say::text("Old card."),
        Say::call("read-recent-cards", json!({})),
        Say::text("New card."),
    ];
    let model = FakeModel::start(Api::OpenAi, script);
    let scratch = Scratch::with_vault(&model.settings());
    scratch.write("vault/2026-03-20.md", "- [ ] Oil the gate");
    scratch.write(
        "vault/2026-03-24 Call with Priyanka.md",
        "---\nmood: wretched\n---\nPostponed.\n```dataview\nLIST\n```",
    );
    for _ in 0..2 {
        scratch.output_of("process-day", &["--date", "2026-03-24"]);
    }
    let sent = model.last_request();
    for expected in [
        "Tuesday, 2026-03-24",
        "Call with Priyanka",
        "mood: wretched",
        "- Oil the gate (since 2026-03-20)",
    ] {
        assert!(sent.prompt().contains(expected), "{}", sent.prompt());
    }
    assert!(!sent.mentions("Old card") && !sent.mentions("dataview"));
}

#[test]
fn a_task_is_done_on_its_completion_date() {
    let scratch = Scratch::with_vault("");
    scratch.write(
        "vault/2026-01-05.md",
        "- [x] Old ✅ 2026-03-24\n- [ ] Long forgotten",
    );
    scratch.write(
        "vault/2026-03-20.md",
        "- [x] Boiler [completion:: 2026-03-24]\n- [ ] Permit 📅 2026-04-01",
    );
    scratch.write("vault/2026-03-22.md", "- [x] Permit ✅ 2026-03-22");
    let tasks = |day| {
        let tasks = scratch.output_of("read-tasks", &["--date", day]);
        let line = |task: &serde_json::Value| {
            format!(
                "{} {}",
                task["task"].as_str().unwrap(),
                task["state"].as_str().unwrap()
            )
        };
        tasks
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        tasks("2026-03-20"),
        ["Boiler open", "Permit 📅 2026-04-01 open"]
    );
    assert_eq!(tasks("2026-03-22"), ["Boiler open", "Permit done"]);
    assert_eq!(tasks("2026-03-24"), ["Boiler done", "Old done"]);
    assert_eq!(tasks("2026-03-25"), [""; 0]);
}

#[test]
fn a_week_and_a_month_are_reviewed_with_a_model_or_without() {
    let scratch = Scratch::with_vault("");
    scratch
        .write("vault/2026-02-27.md", "February.")
        .write("vault/2026-03-01.md", "Sunday. #rest\n- [x] Nap");
    scratch.write("vault/2026-03-02.md", "Monday.\n- [ ] Work");
    let week = scratch
        .run(&["run", "review-week", "--date", "2026-02-25"])
        .success();
    let week = week
        .stdout_has("- **Fri 27** February.")
        .stdout_has("- [x] Nap (Sun 1)")
        .stdout_has("#rest (1 day)");
    assert!(!week.stdout.contains("Monday"));
    scratch
        .run(&["run", "review-month", "--date", "2026-03-10"])
        .stdout_has("# March 2026")
        .stdout_has("- [ ] Work");
    assert_eq!(
        scratch.json(&["run", "review-month", "--date", "2026-01-10"])["status"],
        "skipped"
    );
    assert_eq!(
        each(&scratch.json(&["card", "list"]), "card_id"),
        [
            "review-month:review:2026-03-31",
            "review-week:review:2026-03-01"
        ]
    );

    let model = FakeModel::start(Api::Anthropic, [Say::text("A quiet month.")]);
    scratch.write(
        "tools.yaml",
        format!("notes_dir: vault\n{}", model.settings()),
    );
    scratch
        .run(&["run", "review-month", "--date", "2026-02-01"])
        .prints("A quiet month.");
    assert!(
        model.last_request().mentions("Friday, 2026-02-27")
            && !model.last_request().mentions("Sunday. #rest")
    );
    scratch
        .run(&["card", "show", "review-month:review:2026-02-28"])
        .success();
    for trigger in ["weekly-review", "monthly-review"] {
        assert_eq!(
            scratch.json(&["triggers", "show", trigger])["enabled"],
            false
        );
    }
}

#[test]
fn ask_journal_knows_the_day_and_can_read_on() {
    let script = [
        Say::call("read-chat", json!({"session_id": "s"})),
        Say::text("Brass. Days used: 2026-03-04"),
    ];
    let model = FakeModel::start(Api::OpenAi, script);
    let scratch = Scratch::with_vault(&model.settings());
    scratch.add_messages(&[
        ("s", "2026-03-04T10:00:00Z", "Which hinges?"),
        ("s", "2026-03-04T10:01:00Z", "Brass ones."),
    ]);
    scratch
        .run(&["run", "ask-journal", "What hinges did I choose?"])
        .success()
        .stdout_has("Days used");
    let sent = model.last_request();
    assert!(sent.system().contains("Today is Wednesday, 2026-03-25."));
    assert!(
        sent.prompt()
            .contains("- 2026-03-04 (session_id s, position 1): Which hinges?"),
        "{}",
        sent.prompt()
    );
    assert!(sent.results()[0].content.contains("Brass ones."));
}
