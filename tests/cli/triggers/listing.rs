//! `tools next` and `tools triggers`.

use serde_json::{Value, json};

use crate::support::{Scratch, column, dedent};

#[test]
fn next_matches_a_vector_without_a_workspace() {
    let scratch = Scratch::bare("nothing");
    let vectors: Vec<Value> =
        serde_json::from_str(include_str!("../../fixtures/cron-vectors.json")).unwrap();
    // The unit tests go through all the vectors.
    let vector = &vectors[0];
    let [cron, zone, after] =
        ["cron", "timezone", "after"].map(|key| vector[key].as_str().unwrap());
    assert_eq!(
        scratch.json(&[
            "next",
            "--cron",
            cron,
            "--timezone",
            zone,
            "--after",
            after,
            "--count",
            "4"
        ]),
        vector["next"]
    );
    scratch
        .run(&["next", "--cron", "4:30 PM", "-n", "1"])
        .prints("at 16:30 every day (UTC)\nWed 2026-03-25 16:30 UTC\n");
}

#[test]
fn an_impossible_schedule_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    scratch
        .run(&["next", "--cron", "0 0 30 2 *"])
        .fails(2, "never fires");
    scratch
        .run(&["next", "--cron", "@daily", "--timezone", "Berlin"])
        .fails(2, "Europe/Berlin");
}

#[test]
fn triggers_and_slots_are_listed_with_results_and_words() {
    let scratch = Scratch::new();
    scratch
        .tool("job", "command: ['true']")
        .trigger("noon", "schedule_time: 12pm\ninvokes: job");
    scratch.trigger(
        "tokyo",
        "cron: 0 9 * * mon-fri\ntimezone: Asia/Tokyo\ninvokes: job",
    );
    scratch.trigger("off", "cron: '@hourly'\nenabled: false\ninvokes: job");
    scratch
        .trigger("ping", "event: ping\nevent_filter: {kind: a}\ninvokes: job")
        .run(&["tick"])
        .prints("");
    scratch.run(&["triggers", "list"]).prints(&dedent(
        "
        TRIGGER  TOOL  HEALTH    LAST       NEXT              WHEN
        noon     job   ok        completed  2026-03-26 12:00  at 12:00 every day
        off      job   disabled  -          disabled          every hour
        ping     job   ok        -          -                 on ping with kind=a
        tokyo    job   ok        -          2026-03-26 00:00  at 09:00 on Monday to Friday (Asia/Tokyo)
        ",
    ));
    let coming = scratch.json(&["next", "-n", "3"]);
    assert_eq!(
        column(coming.as_array().unwrap(), "trigger_name"),
        ["tokyo", "noon", "tokyo"]
    );
    assert_eq!(
        scratch.json(&["next", "tokyo"])[0]["scheduled_for"],
        "2026-03-26T09:00:00+09:00"
    );
    scratch
        .run(&["next", "ping"])
        .fails(2, "waits for an event");
    scratch
        .run(&["triggers", "show", "nono"])
        .fails(2, "did you mean `noon`?");
    let events = scratch.json(&["triggers", "events"]);
    assert_eq!(
        events.as_array().unwrap().last().unwrap()["triggers"],
        json!(["ping"])
    );
}

#[test]
fn the_listed_payloads_are_the_real_ones() {
    let scratch = Scratch::new();
    scratch
        .tool("take", "scope_keys: [keys]\ncommand: ['true']")
        .tool("card", "query: INSERT INTO cards (content) VALUES ('x')");
    for event in ["note.created", "card.written", "run.completed"] {
        let filter = if event == "run.completed" {
            "event_filter: {tool_name: card}"
        } else {
            ""
        };
        scratch.trigger(
            event,
            &format!(
                "event: {event}\n{filter}\ninvokes: take\nscope: {{keys: \"{{{{ event | join(' ') }}}}\"}}"
            ),
        );
    }
    scratch.run(&["note", "add", "x"]).success();
    scratch.run(&["run", "card"]).success();
    let events = scratch.json(&["triggers", "events"]);
    let runs = scratch.json(&["history", "take"]);
    assert_eq!(runs.as_array().unwrap().len(), 3);
    for run in runs.as_array().unwrap() {
        let listed = events
            .as_array()
            .unwrap()
            .iter()
            .find(|event| event["name"] == run["trigger_name"])
            .unwrap();
        assert_eq!(
            listed["payload"],
            json!(
                run["scope"]["keys"]
                    .as_str()
                    .unwrap()
                    .split(' ')
                    .collect::<Vec<_>>()
            )
        );
    }
}
