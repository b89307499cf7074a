//! `tools model`, and which model a tool gets.

use serde_json::{Value, json};

use super::{define_agent, workspace};
use crate::support::Scratch;
use crate::support::fake_model::{Api, FakeModel, Say};

#[test]
fn a_key_or_a_tools_own_model_is_not_a_choice() {
    let (mut scratch, model) = workspace(Api::OpenAi, []);
    scratch.settings(&format!(
        "providers: {{openai: {{base_url: '{}'}}}}",
        model.base_url()
    ));
    scratch.set("OPENAI_API_KEY", "sk-made-up");
    define_agent(&scratch, "model: openai/x");
    for command in [
        &["run", "ask"][..],
        &["model", "test"],
        &["model", "test", "openai/x"],
    ] {
        scratch
            .run(command)
            .fails(1, "no model has been chosen")
            .stderr_has("tools model use");
    }
    assert_eq!(scratch.json(&["model"])["model"], Value::Null);
    assert!(model.requests().is_empty());
}

#[test]
fn a_tool_names_an_alias_or_a_model() {
    let (scratch, model) = workspace(Api::OpenAi, vec![Say::text("Hello."); 3]);
    scratch.settings(&(model.settings() + "models: {fast: fake/small:1b}"));
    for (wanted, id) in [
        ("fast", "small:1b"),
        ("opus", "tiny"),
        ("fake/org/big", "org/big"),
    ] {
        define_agent(&scratch, &format!("model: {wanted}"));
        scratch.run(&["run", "ask"]).success();
        assert_eq!(model.last_request().body["model"], id);
    }
    define_agent(&scratch, "model: fats");
    scratch
        .run(&["run", "ask"])
        .exits(1)
        .stderr_has("did you mean `fast`");
    scratch
        .run(&["validate", "--strict"])
        .exits(1)
        .stdout_has("tools.d/ask.yaml:4:8: warning: `fats`");
    scratch.settings("model: gpt-5");
    scratch
        .run(&["validate", "--strict"])
        .exits(1)
        .stdout_has("tools.yaml:1:8: warning: model: `gpt-5`");
    scratch.run(&["run", "touch"]).success();
}

#[test]
fn use_keeps_comments_and_line_ends() {
    let scratch = Scratch::new();
    scratch.write(
        "tools.yaml",
        "# Mine\r\ntimezone: UTC\r\nmodel: openai/x  # for now\r\n",
    );
    scratch
        .run(&["model", "use", "anthropic/haiku"])
        .success()
        .stderr_has("ANTHROPIC_API_KEY");
    let expected = "# Mine\r\ntimezone: UTC\r\nmodel: anthropic/claude-haiku-5-5  # for now\r\n";
    assert_eq!(scratch.read("tools.yaml"), expected);
    scratch
        .run(&["model", "use", "antropic/x"])
        .fails(2, "did you mean `anthropic`");
    scratch
        .run(&["model", "use", "x/y", "--base-url", "localhost:1"])
        .fails(2, "http://");
    scratch
        .run(&[
            "model",
            "use",
            "x/y",
            "--base-url",
            "http://127.0.0.1:1",
            "--api-key-env",
            "a b",
        ])
        .exits(2);
    assert_eq!(scratch.read("tools.yaml"), expected);
    let shown = scratch.json(&["model"]);
    assert_eq!(
        (&shown["id"], &shown["key_is_set"]),
        (&json!("claude-haiku-5-5"), &json!(false))
    );
    assert!(!scratch.exists(".tools"));
}

#[test]
fn use_adds_a_provider_that_test_then_reaches() {
    let layouts = [
        "",
        "# model: none yet\n",
        "timezone: UTC\n---\n",
        "---\n...\n",
        "providers:  # mine\n    other: {base_url: 'http://127.0.0.1:1'}\n",
        "providers: {other: {base_url: 'http://127.0.0.1:1'}}\n",
    ];
    for (api, before) in Api::BOTH.into_iter().cycle().zip(layouts) {
        let scratch = Scratch::new();
        let model = FakeModel::start(api, [Say::text("ready")]);
        if !before.is_empty() {
            scratch.write("tools.yaml", before);
        }
        for _ in 0..2 {
            scratch
                .run(&[
                    "model",
                    "use",
                    "lab/a b:1",
                    "--base-url",
                    &model.base_url(),
                    "--api",
                    api.name(),
                ])
                .success();
        }
        assert_eq!(
            scratch.read("tools.yaml").matches('#').count(),
            before.matches('#').count()
        );
        scratch
            .run(&["model", "test"])
            .success()
            .stdout_has("lab/a b:1 answered")
            .stdout_has("ready");
        scratch
            .run(&["model", "use", "lab/x", "--base-url", "http://127.0.0.1:1"])
            .fails(2, "already has a provider");
    }
}
