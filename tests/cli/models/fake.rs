//! The other tests lean on the fake's strictness, so that is tested too.

use serde_json::{Value, json};

use super::{assert_has, workspace};
use crate::support::fake_model::{Api, FakeModel, Say};

#[test]
fn the_fake_refuses_a_sound_request_once_it_is_damaged() {
    for api in Api::BOTH {
        let (scratch, model) = workspace(
            api,
            [
                Say::call("touch", json!({})).thinking("Hm."),
                Say::text("Done."),
            ],
        );
        scratch.run(&["run", "ask"]).success();
        let damages: &[(&str, Value, &str)] = match api {
            Api::OpenAi | Api::Responses | Api::Ollama => &[
                ("/model", json!(null), "model is required"),
                ("/tools/0/function/name", json!("docs.create"), "must match"),
                ("/tools/0/function/name", json!("touch"), "unique"),
                (
                    "/messages/3/tool_call_id",
                    json!("other"),
                    "answers no call",
                ),
                ("/messages/3/role", json!("user"), "no result"),
                (
                    "/messages/2/tool_calls/0/function/arguments",
                    json!({}),
                    "as text",
                ),
            ],
            Api::Anthropic => &[
                ("/max_tokens", json!(null), "max_tokens is required"),
                ("/tools/0/name", json!("a".repeat(65)), "must match"),
                (
                    "/messages/2/content/0/tool_use_id",
                    json!("other"),
                    "answers no call",
                ),
                ("/messages/2/content", json!("Go on."), "no result"),
                ("/messages/1/content/0/thinking", json!("Other."), "altered"),
                ("/messages/0/content", json!([]), "empty"),
            ],
        };
        for (place, value, objection) in damages {
            let mut body = model.last_request().body;
            *body.pointer_mut(place).unwrap() = value.clone();
            assert_has(
                FakeModel::objection(api, &body).unwrap_or_default(),
                objection,
            );
        }
    }
}
