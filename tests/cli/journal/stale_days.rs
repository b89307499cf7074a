//! A day whose notes or chats have changed is done again.

use serde_json::{Value, json};

use super::each;
use crate::support::Scratch;

fn statuses(scratch: &Scratch) -> Vec<Value> {
    each(
        &scratch.json(&["history", "process-day", "--calendar"]),
        "status",
    )
}

#[test]
fn the_calendar_shows_stale_days_and_backfill_takes_them() {
    let scratch = Scratch::with_vault("");
    let backfill = |flags: &[&str]| {
        scratch.json(&[&["backfill", "process-day", "--from", "2026-03-21"], flags].concat())
    };
    for day in [21, 22, 24] {
        scratch.write(&format!("vault/2026-03-{day}.md"), "Sowed peas.");
    }
    backfill(&[]);
    assert_eq!(
        statuses(&scratch),
        ["completed", "completed", "skipped", "completed"]
    );
    scratch.write("vault/2026-03-21.md", "Sowed peas.\nFixed the gate.");
    scratch.add_messages(&[
        ("a", "2026-03-23T10:00:00Z", "Late"),
        ("b", "2026-03-24T10:00:00Z", "Late"),
    ]);
    assert_eq!(statuses(&scratch), ["stale", "completed", "stale", "stale"]);
    assert_eq!(
        backfill(&["--dry-run"]),
        json!(["2026-03-21", "2026-03-23", "2026-03-24"])
    );
    backfill(&[]);
    assert_eq!(statuses(&scratch), ["completed"; 4]);
    let card = scratch.json(&["card", "show", "2026-03-21"]);
    assert!(
        card["content"]
            .as_str()
            .unwrap()
            .contains("Fixed the gate.")
    );
    assert_eq!(card["made_from"], json!(["note:file:2026-03-21.md"]));
}

#[test]
fn the_night_redoes_the_latest_three() {
    let mut scratch = Scratch::with_vault("");
    let days = [
        "2026-03-01",
        "2026-03-20",
        "2026-03-21",
        "2026-03-22",
        "2026-03-23",
    ];
    for day in days {
        scratch.write(&format!("vault/{day}.md"), "Before.");
    }
    let original = scratch.read("tools.d/write-card.yaml");
    scratch
        .run(&[
            "backfill",
            "process-day",
            "--from",
            days[0],
            "--to",
            days[3],
        ])
        .success();
    scratch.write(
        "tools.d/write-card.yaml",
        original.replace("INSERT INTO", "SELECT fail('no'); INSERT INTO"),
    );
    scratch
        .run(&["run", "process-day", "--date", days[4]])
        .exits(1);
    scratch
        .write("tools.d/write-card.yaml", original)
        .run(&["tick"])
        .success();
    for day in days {
        scratch.write(&format!("vault/{day}.md"), "After.");
    }
    scratch
        .set("TOOLS_NOW", "2026-03-26T04:00:05Z")
        .run(&["tick"])
        .success();
    let is_redone = |day| {
        scratch
            .run(&["card", "show", day])
            .stdout
            .contains("## The day\n\nAfter.")
    };
    assert_eq!(days.map(is_redone), [false, false, true, true, true]);
}
