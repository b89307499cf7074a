//! What a persistent agent remembers of its earlier runs.

use serde_json::json;

use super::{assert_has, define_agent, workspace};
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::{Scratch, column};

const DIARY: &str = "scope_keys: [date]\nsystem_prompt: Today is {{ date }}.\nprompt: '{{ date }}'\nmemory_mode: persistent";

/// What the model was reminded of saying when `ask` ran and it answered `answer`.
fn recalled(scratch: &Scratch, model: &FakeModel, arguments: &[&str], answer: &str) -> Vec<String> {
    model.then([Say::text(answer)]);
    scratch
        .run(&[&["run", "ask"], arguments].concat())
        .success();
    model.last_request().texts("assistant")
}

#[test]
fn a_persistent_agent_carries_on_from_its_latest_completed_run() {
    for api in Api::BOTH {
        let (scratch, model) = workspace(api, []);
        recalled(&scratch, &model, &[], "zero");
        assert_eq!(recalled(&scratch, &model, &[], "one"), [""; 0]);
        define_agent(&scratch, "memory_mode: persistent");
        assert_eq!(recalled(&scratch, &model, &[], "two"), ["one"]);
        model.then([Say::text("half").cut_off()]);
        scratch.run(&["run", "ask"]).exits(1);
        assert_eq!(recalled(&scratch, &model, &[], "three"), ["one", "two"]);
        assert_eq!(recalled(&scratch, &model, &["--fresh"], "four"), [""; 0]);
        assert_eq!(recalled(&scratch, &model, &[], "five"), ["four"]);

        let sessions = column(&scratch.runs(), "session_id");
        assert!(
            sessions[0] == sessions[1] && sessions[1] != sessions[2] && sessions[2] == sessions[5]
        );
        let transcript = scratch.json(&["transcript", "ask"]);
        assert_eq!(
            column(transcript["messages"].as_array().unwrap(), "remembered"),
            [false, true, true, false, false]
        );
    }
}

#[test]
fn a_backfill_neither_sees_later_days_nor_displaces_them() {
    let (scratch, model) = workspace(Api::OpenAi, []);
    scratch.tool("ask", DIARY);
    let day = |day: &str| {
        recalled(
            &scratch,
            &model,
            &["--date", &format!("2026-03-{day}")],
            day,
        )
    };
    day("10");
    assert_eq!(day("20"), ["10"]);
    assert_eq!(day("15"), ["10"]);
    assert_eq!(day("05"), [""; 0]);
    assert_eq!(day("21"), ["10", "20"]);
    assert_eq!(model.last_request().system(), "Today is 2026-03-21.");
}

#[test]
fn memory_survives_a_change_of_provider() {
    for [first, second] in [Api::BOTH, [Api::Anthropic, Api::OpenAi]] {
        let call = Say::call("add", json!({"a": 2, "b": 3})).thinking("Private.");
        let (scratch, _model) = workspace(first, [call, Say::text("")]);
        define_agent(&scratch, "memory_mode: persistent");
        scratch.run(&["run", "ask"]).success();
        let other = FakeModel::start(second, []);
        scratch.settings(&other.settings().replace("fake", "other"));
        recalled(&scratch, &other, &[], "Again.");
        assert_eq!(other.last_request().results()[0].content, "5");
        assert!(!other.last_request().mentions("Private."));
    }
}

#[test]
fn memory_is_trimmed_by_whole_turns() {
    for api in Api::BOTH {
        let (scratch, model) = workspace(api, []);
        define_agent(&scratch, "memory_mode: persistent");
        scratch.tool("touch", "script: printf %30000d 1");
        for answer in ["one", "two", "three"] {
            model.then([Say::call("touch", json!({}))]);
            recalled(&scratch, &model, &[], answer);
        }
        assert_eq!(recalled(&scratch, &model, &[], "four"), ["two", "three"]);

        model.then([Say::error(
            400,
            "the request exceeds the available context size",
        )]);
        assert_eq!(recalled(&scratch, &model, &[], "five"), ["four"]);

        model.then(vec![Say::call("touch", json!({})); 3]);
        recalled(&scratch, &model, &["--fresh"], "long");
        assert_eq!(recalled(&scratch, &model, &[], "six"), ["long"]);
        assert_has(&model.last_request().results()[2].content, "bytes cut");
    }
}
