//! Replies that come in pieces.

use std::sync::{Arc, Barrier};

use serde_json::json;

use super::{define_agent, workspace};
use crate::support::fake_model::{Api, Say};

#[test]
fn a_streamed_turn_is_put_together_and_its_reasoning_goes_back() {
    for api in Api::ALL {
        let calls = Say::text("Adding é…")
            .and_call("add", json!({"a": 1, "b": 2}))
            .and_call("touch", json!({}));
        let (scratch, model) = workspace(
            api,
            [
                calls.thinking("Let me see."),
                Say::text("It is 3, süße Grüße."),
            ],
        );
        let run = scratch.json(&["run", "ask"]);
        assert_eq!(
            (&run["output"], &run["input_tokens"], &run["output_tokens"]),
            (&json!("It is 3, süße Grüße."), &json!(20), &json!(10))
        );
        let seen = model.last_request();
        assert_eq!(
            (seen.texts("assistant"), &*seen.results()[0].content),
            (vec!["Adding é…".into()], "3")
        );
        assert!(
            seen.body["stream"] == true && seen.mentions("Let me see."),
            "{api:?}"
        );
    }
}

#[test]
fn a_terminal_shows_the_answer_as_it_is_written_and_only_once() {
    for api in Api::ALL {
        let was_seen = Arc::new(Barrier::new(2));
        let barrier = Arc::clone(&was_seen);
        let answer = Say::text(
            "Begun, with \u{1b}[2J and key-in-shell, and then a good deal more, until it is ended.",
        );
        let (mut scratch, _model) = workspace(api, [answer.halfway(move || _ = barrier.wait())]);
        scratch.set("OPENAI_API_KEY", "key-in-shell");
        let mut terminal = scratch.in_terminal(&["run", "ask"]);
        terminal.expect("Begun");
        was_seen.wait();
        terminal
            .expect(r"\x1b[2J and [secret:OPENAI_API_KEY], and")
            .expect("is ended.");
        let screen = terminal.exits(0).screen();
        assert_eq!(screen.matches("Begun").count(), 1, "{screen}");
    }
}

#[test]
fn thoughts_in_the_text_are_neither_shown_nor_kept() {
    let script = [
        Say::text("<think>Hm, hm.</think>\n\nHello."),
        Say::text("Hm.\n</think>\n\nHello."),
        Say::text("Write </think>."),
    ];
    let (scratch, _model) = workspace(Api::OpenAi, script);
    assert!(
        !scratch
            .in_terminal(&["run", "ask"])
            .expect("Hello.")
            .exits(0)
            .screen()
            .contains("Hm")
    );
    scratch.run(&["run", "ask"]).prints("Hello.");
    scratch.run(&["run", "ask"]).prints("Write </think>.");
}

#[test]
fn nothing_of_a_stream_that_breaks_off_is_used() {
    for api in Api::ALL {
        let broken = Say::text("Half of an answer")
            .and_call("touch", json!({}))
            .breaks_off(&[]);
        let (scratch, model) = workspace(api, [broken.clone(), Say::text("Whole.")]);
        scratch.run(&["run", "ask"]).prints("Whole.");
        define_agent(&scratch, "timeout: 2s");
        model.then(vec![broken; 4]);
        assert_eq!(
            scratch.run(&["run", "ask"]).fails(1, "broke off").stdout,
            ""
        );
        assert!(!scratch.exists("touched"));
    }
}

#[test]
fn an_error_within_a_stream_counts_as_its_status_would() {
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let (scratch, _model) = workspace(
        Api::Anthropic,
        [
            Say::text("Half").breaks_off(&[overloaded]),
            Say::text("Whole."),
        ],
    );
    scratch.run(&["run", "ask"]).prints("Whole.");

    let error = json!({"code": "context_length_exceeded", "message": "Too much."});
    let failed =
        json!({"type": "response.failed", "response": {"status": "failed", "error": error}});
    let (scratch, _model) = workspace(Api::Responses, [Say::text("Half").breaks_off(&[failed])]);
    scratch
        .run(&["run", "ask"])
        .fails(1, "the context of fake/tiny is full");
}

#[test]
fn events_of_the_wrong_shape_fail_the_run_in_words() {
    let kinds = [
        "message_start",
        "content_block_start",
        "content_block_delta",
        "message_delta",
        "response.completed",
    ];
    let mut events = vec![
        json!(7),
        json!([]),
        json!({"choices": [{"delta": {"tool_calls": [3, {"function": 1}]}}, 1]}),
    ];
    events.extend(kinds.map(
        |kind| json!({"type": kind, "index": 9, "message": 1, "delta": "x", "response": [], "choices": 2}),
    ));
    for api in Api::ALL {
        let (scratch, _model) = workspace(api, vec![Say::events(&events); 4]);
        define_agent(&scratch, "timeout: 2s");
        scratch.run(&["run", "ask"]).fails(1, "broke off");
    }
}
