//! `process-day` while no model is chosen.

use serde_json::json;

use super::each;
use crate::support::{Scratch, column, dedent, id_of, repository};

#[test]
fn a_fresh_clone_prints_a_card_from_the_sample_journal() {
    let mut scratch = Scratch::bare("state");
    let state = scratch.path("state");
    scratch
        .set("TOOLS_HOME", repository().display())
        .set("TOOLS_STATE_DIR", state.display());
    let run = scratch
        .run(&["run", "process-day", "--date", "2026-03-24"])
        .success();
    let run = run
        .stdout_has("The catalogue is live.")
        .stdout_has("digest")
        .stderr_has("tools model use");
    assert_eq!(run.stderr.lines().count(), 1);
    let history = scratch.json(&["history"]);
    assert_eq!(
        each(&history, "card_id"),
        ["process-day:reflection:2026-03-24"]
    );
    scratch
        .run(&["runs", "show", id_of(&history[0])])
        .stdout_has("digest-day")
        .stdout_has("write-card");
    scratch.run(&["card", "show"]).prints(&run.stdout);
}

#[test]
fn the_digest_tells_of_the_day_and_its_week_and_of_nothing_later() {
    let scratch = Scratch::with_builtins();
    scratch.settings("notes_dir: vault");
    scratch.write("vault/2025-02-11.md", "# Old\nMoved in.");
    scratch.write(
        "vault/2026-02-09.md",
        "Dug the bed. #garden\n- [ ] Buy hinges\n- [ ] Ring Dad\n- [ ] Drop me",
    );
    scratch.write(
        "vault/2026-02-11.md",
        "# 2026-02-11\n## Morning\nSowed {{ 7*7 }} beans. #garden\n## Tasks\n- [x] buy hinges\n- TODO Water",
    );
    scratch.write("vault/2026-02-08.md", "Last week. #garden");
    scratch.write(
        "vault/2026-02-12.md",
        "The future.\n- [x] Ring Dad\n- [ ] Later",
    );
    scratch.add_note("- [-] Drop me", &["--date", "2026-02-09"]);
    scratch.add_messages(&[
        ("s", "2026-02-11T09:00:00Z", "Which\nhinges?"),
        ("s", "2026-02-12T09:00:00Z", "Later"),
    ]);
    let expected = "
        # Wednesday, 11 February 2026

        A digest of 1 note (12 words) and 1 chat, made without a model.

        ## The day

        ### Morning

        Sowed {{ 7*7 }} beans. #garden

        ## Chats

        - **Untitled** (1 message): Which hinges?

        ## Done

        - [x] buy hinges (after 2 days)

        ## Open tasks

        - [ ] Water
        - [ ] Ring Dad (open for 2 days)

        ## Tags

        #garden (2 days this week)

        ## The week so far

        - **Mon** (12 words) Dug the bed. #garden
        - **Tue** no notes
        - **Wed** (12 words) Sowed {{ 7*7 }} beans. #garden

        ## Looking back

        - **A year ago** Moved in.
    ";
    assert_eq!(
        scratch
            .run(&["run", "process-day", "--date", "2026-02-11"])
            .success()
            .stdout,
        dedent(expected)
    );
}

#[test]
fn a_task_is_told_once_and_logseqs_bookkeeping_not_at_all() {
    let scratch = Scratch::with_builtins();
    let page = "- NOW Sow\n  :LOGBOOK:\n  CLOCK: [2026-03-24 Tue 09:00]\n  :END:\n- LATER Weed\n  SCHEDULED: <2026-03-26 Thu>\n\
        1. [ ] Water\n- Dug the bed.\n  id:: 65f1\n  collapsed:: true";
    scratch
        .settings("notes_dir: vault")
        .write("vault/journals/2026_03_24.md", page);
    scratch
        .run(&["run", "digest-day"])
        .stdout_has(
            "## The day\n\n- Dug the bed.\n\n## Open tasks\n\n- [ ] Sow\n- [ ] Weed\n- [ ] Water\n",
        )
        .stdout_has("words) Dug the bed.\n");
}

#[test]
fn a_day_with_nothing_is_skipped_and_one_with_only_a_chat_is_not() {
    let scratch = Scratch::with_builtins();
    for tool in ["process-day", "digest-day"] {
        assert_eq!(scratch.json(&["run", tool])["status"], "skipped");
    }
    assert_eq!(scratch.json(&["card", "list"]), json!([]));
    scratch.add_messages(&[("s", "2026-03-24T09:00:00Z", "Which hinges?")]);
    scratch
        .run(&["run", "process-day"])
        .success()
        .stdout_has("A digest of 1 chat,");
}

#[test]
fn a_failed_day_leaves_no_card() {
    let scratch = Scratch::with_builtins();
    scratch.add_note("Sowed beans.", &["--date", "yesterday"]);
    let write_card = scratch.read("tools.d/write-card.yaml");
    scratch.write(
        "tools.d/write-card.yaml",
        format!("{write_card}  ; SELECT fail('the disk is full')\n"),
    );
    let run = scratch
        .run(&["run", "process-day", "--json"])
        .exits(1)
        .json();
    assert!(
        run["error"].as_str().unwrap().contains("the disk is full"),
        "{run}"
    );
    assert!(
        column(&scratch.runs(), "card_id")
            .iter()
            .all(|id| id.is_null())
    );
    assert_eq!(scratch.json(&["card", "list"]), json!([]));
}
