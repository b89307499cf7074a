//! What an earlier release stored opens, whole, in this one. Each fixture is a workspace with its state in `state/`.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Output, Scratch, column, id_of, repository};

/// Runs the fixture's `make.sh` on its definitions. Run it once, when a format is released, with its number in `FORMAT`.
#[test]
#[ignore = "writes a fixture"]
fn write_the_fixture_of_the_current_format() {
    let fixture = fixture(&std::env::var("FORMAT").unwrap());
    assert!(
        !fixture.join("state").exists(),
        "a released fixture never changes"
    );
    let model = FakeModel::start(Api::OpenAi, [Say::call("ask", json!({"word": "errand"}))]);
    let scratch = Scratch::bare("work");
    Output::of(scratch.program("cp").arg("-R").arg(&fixture).arg(".")).success();
    scratch.write("model.yaml", model.settings());
    scratch.shell("bash make.sh").success();
    let made = ["state", "tools.yaml", "digests.json"];
    Output::of(scratch.program("cp").arg("-R").args(made).arg(fixture)).success();
}

fn fixture(format: &str) -> PathBuf {
    repository().join(format!("tests/fixtures/format-{format}/."))
}

fn opened(format: &str) -> Scratch {
    let mut scratch = Scratch::bare("work");
    Output::of(
        scratch
            .program("cp")
            .arg("-R")
            .arg(fixture(format))
            .arg("."),
    )
    .success();
    std::fs::rename(scratch.path("state"), scratch.path(".tools")).unwrap();
    scratch.set("TOOLS_NOW", "2026-03-25T15:30:00Z");
    scratch
}

fn latest(scratch: &Scratch, tool: &str) -> Value {
    scratch.json(&["runs", "show", id_of(&scratch.json(&["history", tool])[0])])
}

fn each(list: &Value, key: &str) -> Vec<Value> {
    column(list.as_array().unwrap(), key)
}

#[test]
fn format_1_keeps_its_history() {
    let scratch = opened("1");
    let history = scratch.json(&["history"]);
    assert_eq!(
        each(&history, "tool_name"),
        [
            "parks", "stumbles", "gated", "diary", "tidy", "tidy", "say", "say"
        ]
    );
    assert_eq!(
        each(&history, "status")[..3],
        ["awaiting_approval", "failed", "completed"]
    );
    assert_eq!(scratch.json(&["show", "say"])["run_count"], 5);

    let scheduled = latest(&scratch, "say");
    let keys = [
        "trigger_name",
        "scheduled_for",
        "scope",
        "output",
        "exit_code",
    ];
    assert_eq!(
        json!(keys.map(|key| &scheduled[key])),
        json!(["hourly", "2026-03-25T15:00:00Z", {"word": "tick"}, "tick\n", 0])
    );
    scratch
        .run(&["runs", "logs", id_of(&scheduled)])
        .success()
        .stdout_has("tick\n")
        .stdout_has("aside\n");
    assert_eq!(
        each(
            &scratch.json(&["triggers", "show", "hourly"])["slots"],
            "state"
        ),
        ["ran", "missed", "ran"]
    );
    assert_eq!(
        latest(&scratch, "gated")["approvals"][0]["decision"]["via"],
        "--yes"
    );

    let messages = &scratch.json(&["transcript", "diary"])["messages"];
    assert_eq!(
        each(messages, "content"),
        ["Note it.", "", "hm\n", "Noted."]
    );
    assert_eq!(messages[3]["input_tokens"], 7);
}

#[test]
fn format_1_keeps_its_journal() {
    let scratch = opened("1");
    let note = scratch.json(&[
        "note",
        "show",
        scratch.json(&["note", "list"])[0]["entry_id"]
            .as_str()
            .unwrap(),
    ]);
    let keys = ["content", "raw_transcription", "tags", "date"];
    assert_eq!(
        json!(keys.map(|key| &note[key])),
        json!(["Ripe plums.", "um, plums #garden", ["garden"], "2026-03-25"])
    );
    assert_eq!(
        each(&note["revisions"], "content"),
        ["um, plums #garden", "Plums."]
    );
    let card = scratch.json(&["card", "show"]);
    assert_eq!(
        (&card["content"], &card["card_id"]),
        (&json!("Ripe plums."), &latest(&scratch, "tidy")["card_id"])
    );
    assert_eq!(each(&card["revisions"], "content"), ["Plums."]);
    assert_eq!(each(&scratch.json(&["chat", "list"]), "title"), ["Hinges"]);
    scratch.run(&["reset", "search-memory"]).success();
    for word in ["ripe", "brass"] {
        assert_eq!(
            scratch.json(&["run", "search-memory", "--query", word])["output"]
                .as_array()
                .unwrap()
                .len(),
            1,
            "{word}"
        );
    }
}

#[test]
fn format_1_carries_on_where_it_stopped() {
    let scratch = opened("1");
    scratch.run(&["tick"]).prints("");
    scratch
        .run(&["approve", id_of(&latest(&scratch, "parks"))])
        .gives("before, let through");
    scratch
        .write("ready", "")
        .run(&["runs", "retry", id_of(&latest(&scratch, "stumbles"))])
        .gives("ready\n");
    assert_eq!(
        scratch.json(&["show", "say"])["run_count"],
        5,
        "a slot or a finished step ran again"
    );

    let model = FakeModel::start(Api::Anthropic, [Say::text("Again.")]);
    scratch
        .settings(&model.settings())
        .run(&["run", "diary"])
        .success();
    assert!(model.last_request().mentions("Noted."));
}

/// The release of format 1 was killed with work on hand: `first` was running its slot with that of `second`
/// waiting, and `emit` its first handler with another to come. `each` is parked at its second item, and `flaky`
/// before it began.
#[test]
fn format_1_keeps_its_unfinished_work() {
    let scratch = opened("1-busy");
    let unaddressed = "INSERT INTO events (name, depth, owner, created_at, payload)
                       VALUES ('ping', 0, 7, '2026-03-25T15:00:00.000Z', '{\"word\": \"late\", \"quick\": true}')";
    scratch
        .database("graph.db")
        .execute(unaddressed, [])
        .unwrap();
    scratch
        .run(&["tick"])
        .success()
        .stderr_has("first: hang was interrupted")
        .stderr_has("a-hang: hang was interrupted");
    scratch.run(&["tick"]).prints("");
    for tool in ["each", "flaky"] {
        scratch
            .run(&["approve", id_of(&latest(&scratch, tool))])
            .success();
    }
    let mut log: Vec<String> = scratch.read("log").lines().map(String::from).collect();
    log.sort();
    assert_eq!(log, ["b", "flaky", "late", "pinged", "slot"]);
    assert_eq!(
        each(&scratch.json(&["history", "hang"]), "status"),
        ["interrupted"; 2]
    );
    for trigger in ["first", "second"] {
        assert_eq!(
            each(
                &scratch.json(&["triggers", "show", trigger])["slots"],
                "state"
            ),
            ["ran"]
        );
    }
}

#[test]
fn format_1_kept_no_list_so_a_for_each_whose_list_changed_asks_again() {
    let scratch = opened("1-busy");
    scratch.settings("vars: {words: [a, c]}");
    scratch
        .run(&["approve", id_of(&latest(&scratch, "each"))])
        .stderr_has("changed after it was shown");
    assert!(!scratch.exists("log"));
    scratch
        .run(&["approve", id_of(&latest(&scratch, "each"))])
        .success();
    assert_eq!(scratch.read("log"), "c\n");
}

#[test]
fn format_1_never_runs_again_with_an_input_that_it_stored_masked() {
    let scratch = opened("1");
    let mask = "UPDATE runs SET scope = '{\"word\": \"[secret:KEY]\"}', origin = json_set(origin, '$.input_loss', 'masked')
                WHERE tool_name IN ('parks', 'stumbles')";
    scratch.database("graph.db").execute(mask, []).unwrap();
    scratch
        .run(&["approve", id_of(&latest(&scratch, "parks"))])
        .fails(2, "was not stored");
    scratch
        .run(&["runs", "retry", id_of(&latest(&scratch, "stumbles"))])
        .fails(2, "was not stored");
    assert_eq!(scratch.json(&["show", "picky"])["run_count"], 1);
    assert_eq!(latest(&scratch, "parks")["status"], "awaiting_approval");
}

#[test]
fn format_1_never_resumes_a_call_whose_input_it_stored_masked() {
    let scratch = opened("1-busy");
    let mask = r#"UPDATE runs SET scope = '{"word": "[secret:KEY]"}', started_at = queued_at WHERE call = 'steps:ask[1]'"#;
    scratch.database("graph.db").execute(mask, []).unwrap();
    scratch
        .run(&["approve", id_of(&latest(&scratch, "each"))])
        .fails(2, "was not stored");
    assert!(!scratch.exists("log"));
}

#[test]
fn format_1_kept_the_ends_of_a_long_log_and_they_become_a_file_that_prune_removes() {
    let scratch = opened("1");
    let end = "INSERT INTO logs SELECT run_id, 9, 'stdout', 5000, CAST('the end' AS BLOB) FROM runs WHERE trigger_name = 'hourly'";
    scratch.database("graph.db").execute(end, []).unwrap();
    let run = latest(&scratch, "say");
    scratch
        .run(&["runs", "logs", id_of(&run)])
        .success()
        .stdout_has("tick\n")
        .stdout_has("4995 bytes")
        .stdout_has("the end");
    let file = format!(".tools/logs/{}.log", id_of(&run));
    assert!(scratch.exists(&file));
    scratch.run(&["prune", "--keep", "0"]).success();
    assert!(!scratch.exists(&file));
}

/// `make.sh` in the fixture says how each piece of work came to be where it is.
mod format_2 {
    use super::*;
    use crate::support::served::Served;

    /// What the queue still had to do, in alphabetical order.
    const QUEUED_WORK: [&str; 9] = [
        "2026-03-02",
        "2026-03-03",
        "detached",
        "last",
        "outer opened denied",
        "second",
        "second handler",
        "second slot",
        "unmount mnt-7 interrupted",
    ];

    /// The lines that tools have written since the last look.
    fn take_log(scratch: &Scratch) -> Vec<String> {
        let log = std::fs::read_to_string(scratch.path("log")).unwrap_or_default();
        scratch.write("log", "");
        log.lines().map(String::from).collect()
    }

    fn sorted(mut lines: Vec<String>) -> Vec<String> {
        lines.sort();
        lines
    }

    /// One clean-up was killed in its step, which is reported and not repeated.
    fn empty_queue(scratch: &Scratch) {
        scratch
            .run(&["tick"])
            .exits(1)
            .stderr_has("error: inner.finally failed");
    }

    fn with_empty_queue() -> Scratch {
        let mut scratch = opened("2");
        scratch.set("PASSWORD", "open-sesame-4711");
        empty_queue(&scratch);
        take_log(&scratch);
        scratch
    }

    fn approve(scratch: &Scratch, tool: &str) -> Output {
        scratch.run(&["approve", id_of(&latest(scratch, tool))])
    }

    fn statuses(scratch: &Scratch, tool: &str) -> Vec<Value> {
        each(&scratch.json(&["history", tool]), "status")
    }

    #[test]
    fn queued_jobs_and_owed_cleanups_run_once_and_killed_runs_do_not() {
        let scratch = opened("2");
        empty_queue(&scratch);
        assert_eq!(sorted(take_log(&scratch)), QUEUED_WORK);
        scratch.run(&["tick"]).prints("");
        assert_eq!(take_log(&scratch), [""; 0]);
        for (tool, expected) in [
            ("crashes", json!(["interrupted"])),
            ("crashes.finally", json!(["completed"])),
            ("inner.finally", json!(["failed", "interrupted"])),
            ("outer.finally", json!(["completed"])),
            ("day", json!(["completed", "completed", "interrupted"])),
        ] {
            assert_eq!(json!(statuses(&scratch, tool)), expected, "{tool}");
        }
        let handler = latest(&scratch, "stumbles");
        assert_eq!(handler["trigger_name"], "alert");
        assert_eq!(handler["output"], "first second last");
        for trigger in ["first", "second"] {
            let slots = &scratch.json(&["triggers", "show", trigger])["slots"];
            assert_eq!(each(slots, "state"), ["ran"]);
        }
    }

    #[test]
    fn pruning_first_leaves_the_cleanups_their_values() {
        let scratch = opened("2");
        scratch.run(&["prune", "--keep", "0"]).success();
        empty_queue(&scratch);
        let log = take_log(&scratch);
        for line in ["outer opened denied", "unmount mnt-7 interrupted"] {
            assert_eq!(log.iter().filter(|it| *it == line).count(), 1, "{log:?}");
        }
    }

    #[test]
    fn a_for_each_goes_on_at_its_item_under_the_digest_that_was_shown() {
        let scratch = with_empty_queue();
        let run = latest(&scratch, "each");
        let digests: Value = serde_json::from_str(&scratch.read("digests.json")).unwrap();
        let digest = digests[id_of(&run)].as_str().unwrap();
        scratch.run(&["approve", id_of(&run), "--digest", digest]);
        assert_eq!(take_log(&scratch), ["send b"]);
        approve(&scratch, "each").gives("send a, send b, send c");
        assert_eq!(take_log(&scratch), ["send c"]);
    }

    #[test]
    fn a_definition_that_changed_after_it_was_shown_is_asked_about_again() {
        let upgraded_first = with_empty_queue();
        let edited_first = opened("2");
        let edit = "UPDATE tools SET definition = json_set(definition, '$.description', 'New.') WHERE name = 'ask'";
        edited_first.database("graph.db").execute(edit, []).unwrap();
        for scratch in [upgraded_first, edited_first] {
            let parts = scratch.read("tools.d/parts.yaml");
            let edited = parts.replace("name: ask", "name: ask\ndescription: New.");
            scratch.write("tools.d/parts.yaml", edited);
            approve(&scratch, "locked").exits(4);
            // The root has a second parked call, and shows the hint of whichever parks first.
            let hint = scratch.json(&["history", "holder", "--all"])[0]["hint"].to_string();
            assert!(hint.contains("changed after it was shown"), "{hint}");
            assert!(!take_log(&scratch).contains(&"holder".to_owned()));
        }
    }

    #[test]
    fn a_result_that_holds_a_secret_is_passed_on_whole() {
        let scratch = with_empty_queue();
        approve(&scratch, "sealed").success();
        assert_eq!(take_log(&scratch), ["key=open-sesame-4711"]);
    }

    #[test]
    fn an_agent_goes_on_with_the_call_that_it_made() {
        let scratch = with_empty_queue();
        let model = FakeModel::start(Api::OpenAi, [Say::text("Done.")]);
        scratch.settings(&(scratch.read("tools.yaml") + &model.settings()));
        approve(&scratch, "errand").success().stdout_has("Done.");
        assert_eq!(take_log(&scratch), ["errand"]);
        assert_eq!(model.requests().len(), 1);
    }

    #[test]
    fn a_parked_holder_keeps_its_lock_and_then_hands_it_over() {
        let scratch = with_empty_queue();
        assert_eq!(scratch.json(&["run", "impatient"])["status"], "skipped");
        approve(&scratch, "locked").success();
        scratch.run(&["run", "impatient"]).success();
        assert_eq!(take_log(&scratch), ["holder", "waiter", "impatient"]);
    }

    #[test]
    fn a_finally_step_is_approved_and_the_others_are_not_repeated() {
        let scratch = with_empty_queue();
        approve(&scratch, "tidies").gives("work\n");
        scratch.run(&["tick"]).prints("");
        assert_eq!(take_log(&scratch), ["burnt work completed"]);
    }

    fn finish_the_parked_retries(scratch: &Scratch) {
        approve(scratch, "order");
        assert_eq!(take_log(scratch), ["two with receipt"]);
        approve(scratch, "order").gives("receipt: one two three");
        assert_eq!(take_log(scratch), ["three with receipt", "build"]);
        approve(scratch, "settle").gives("slip for four five\n");
        assert_eq!(take_log(scratch), ["slip for four five"]);
    }

    #[test]
    fn a_parked_retry_repeats_nothing_that_it_reused() {
        finish_the_parked_retries(&with_empty_queue());
    }

    #[test]
    fn a_parked_retry_repeats_nothing_after_the_runs_that_it_retries_are_pruned() {
        let scratch = with_empty_queue();
        scratch.run(&["prune", "--keep", "0"]).success();
        assert_eq!(statuses(&scratch, "order"), ["awaiting_approval"]);
        finish_the_parked_retries(&scratch);
    }

    #[test]
    fn what_a_parked_retry_reused_is_marked_as_kept() {
        let scratch = with_empty_queue();
        let order = scratch.json(&["runs", "show", id_of(&latest(&scratch, "order"))]);
        let mut kept = Vec::new();
        for run in order["children"].as_array().unwrap() {
            if run["kept"] == true {
                kept.push(run["call"].as_str().unwrap().to_owned());
            }
        }
        assert_eq!(
            sorted(kept),
            [
                "deps:setup",
                "steps:charge",
                "steps:pack[0]",
                "steps:pack[1]"
            ]
        );
    }

    #[test]
    fn a_failed_retry_is_retried_from_where_it_failed() {
        let scratch = with_empty_queue();
        let failed = &scratch.json(&["history", "stumbles", "--status", "failed"])[0];
        scratch
            .run(&["runs", "retry", id_of(failed)])
            .gives("first second last");
        assert_eq!(take_log(&scratch), ["last"]);
    }

    const SKIPS: [(&str, &str, &str); 5] = [
        ("fresh", "up_to_date", "it is up to date"),
        ("needless", "condition", "`skip_if` was true"),
        ("impatient", "lock", "lock `door` is held"),
        ("rowless", "no_rows", "found no rows"),
        ("modelless", "no_model", "no model has been chosen"),
    ];

    #[test]
    fn skipped_runs_still_say_why() {
        let scratch = opened("2");
        for (tool, _, words) in SKIPS {
            let run = latest(&scratch, tool);
            assert_eq!(run["status"], "skipped");
            assert!(run["hint"].as_str().unwrap().contains(words), "{run}");
        }
    }

    #[test]
    fn skipped_runs_get_a_skip_reason() {
        let scratch = opened("2");
        for (tool, reason, _) in SKIPS {
            assert_eq!(latest(&scratch, tool)["skip_reason"], reason, "{tool}");
        }
    }

    #[test]
    fn notes_cards_and_logs_are_there() {
        let scratch = opened("2");
        assert_eq!(
            sorted_contents(&scratch.json(&["note", "list"])),
            [
                "A zebra came to tea on the lawn. #diary",
                "Ripe plums. #garden"
            ]
        );
        let card = scratch.json(&["card", "show"]);
        assert_eq!(card["content"], "A day of fruit.");
        assert_eq!(card["card_id"], latest(&scratch, "sum-up")["card_id"]);
        scratch
            .run(&["runs", "logs", id_of(&latest(&scratch, "crashes"))])
            .success()
            .stdout_has("mnt-7\n")
            .stdout_has("copying\n");
    }

    fn sorted_contents(notes: &Value) -> Vec<String> {
        sorted(serde_json::from_value(json!(each(notes, "content"))).unwrap())
    }

    #[test]
    fn a_queued_handler_of_the_journal_keeps_its_cause() {
        let scratch = opened("2");
        let copy = "INSERT INTO jobs (kind, name, keeper, key, run_id, work)
                    VALUES ('event', 'new', 0, ?1, ?1, json_object('name', ?2, 'payload', ?3))";
        let graph = scratch.database("graph.db");
        for job in [
            ("a", "note.created", r#"{"entry_id": "n"}"#),
            ("b", "card.written", r#"{"card_id": "c"}"#),
            ("c", "ping", r#"{"entry_id": "n"}"#),
        ] {
            graph.execute(copy, job).unwrap();
        }
        scratch.run(&["list"]).success();
        let causes =
            "SELECT group_concat(cid || ' ' || cause) FROM journal_trees WHERE length(cid) = 1";
        let causes: String = graph.query_row(causes, [], |row| row.get(0)).unwrap();
        assert_eq!(causes, "a note:n,b card:c");
    }

    #[test]
    fn a_withheld_tree_stays_withheld() {
        let scratch = with_empty_queue();
        let run = &scratch.json(&["history", "recall"])[1];
        assert!(run["output"].as_str().unwrap().contains("zebra"));
        let shown = Served::start(&scratch, &[]).get(&format!("/api/runs/{}", id_of(run)));
        assert_eq!(shown["status"], "completed");
        assert!(!shown.to_string().contains("zebra"), "{shown}");
    }
}

#[test]
fn format_2_took_a_skip_for_a_lock_as_a_success() {
    let scratch = opened("2");
    let graph = rusqlite::Connection::open(scratch.path(".tools/graph.db")).unwrap();
    let nights = "
        UPDATE triggers SET succeeded_at = '2026-03-24T15:00:00.100Z' WHERE name = 'second';
        INSERT INTO done_slots VALUES ('second', '2026-03-21T15:00:00.000Z', '2026-03-24T15:00:00.000Z');
        WITH nights (day, status) AS (VALUES (21, 'completed'), (22, 'skipped'), (23, 'completed'), (24, 'skipped'))
        INSERT INTO runs (run_id, cid, tool_name, display_name, status, hint, scope, trigger_name, scheduled_for, queued_at, changed_at, completed_at)
        SELECT id, id, 'say', 'say', status, 'lock `a` is held', '{}', 'second', time, time, time, time
        FROM (SELECT status, day || 'aaaaaaaaaaaaaa' AS id, '2026-03-' || day || 'T15:00:00.000Z' AS time FROM nights)";
    graph.execute_batch(nights).unwrap();
    drop(graph);
    let shown = scratch.json(&["triggers", "show", "second"]);
    assert_eq!(shown["last_success_at"], "2026-03-23T15:00:00Z");
    scratch
        .run(&["status"])
        .stdout_has("1 slot passed over: another run had its lock");
    scratch
        .shell("tools backfill say --trigger second --from 2026-03-21 --to 2026-03-24")
        .stdout_has("2 completed");
}
