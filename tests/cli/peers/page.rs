//! The page in headless Chromium. Each test sets the scene, and `page.mjs` plays the user.

use serde_json::json;

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::served::Served;
use crate::support::{Output, Scratch, repository};

const MARKUP: &str = "<img src=x><b>bold</b>";

fn browse(scratch: &Scratch, scene: &str) {
    let served = Served::start(scratch, &["--allow-edit"]);
    let mut node = scratch.program("node");
    node.env("PATH", std::env::var("PATH").unwrap())
        .env("NODE_PATH", repository().join("target/peers/page/node_modules"))
        .arg(repository().join("tests/cli/peers/page.mjs"))
        .args([scene, served.announced["page"].as_str().unwrap(), MARKUP]);
    Output::of(&mut node).success();
}

#[test]
#[ignore = "needs node, chromium and .ci/setup/page.sh"]
fn a_tool_is_run_from_its_form_followed_live_and_approved() {
    let scratch = Scratch::new();
    for gate in ["first", "second"] {
        scratch
            .tool(gate, &format!("script: 'echo at {gate} >&2; until [ -e {gate} ]; do sleep 0.02; done'"));
    }
    scratch.tool("wipe", "{risk: destructive-local, command: [touch, wiped]}").tool(
        "release",
        "
        input_schema:
          required: [title]
          properties:
            title: {type: string}
            count: {type: integer, multipleOf: 2}
            day: {type: string, format: date}
            draft: {type: boolean}
            size: {enum: [small, large], default: small}
            tags: {type: array, items: {type: string}}
        steps: [{tool: first}, {tool: second}, {tool: wipe}]
        ",
    );
    browse(&scratch, "run");
    let input = json!({"title": MARKUP, "count": 4, "day": "2026-03-01", "draft": false, "size": "small", "tags": ["1", "b c"]});
    assert_eq!(scratch.wait_for_run("release", "completed")["scope"], input);
    assert!(scratch.exists("wiped"));
}

#[test]
#[ignore = "needs node, chromium and .ci/setup/page.sh"]
fn a_definition_is_edited_with_its_problems_shown() {
    let scratch = Scratch::new();
    browse(scratch.tool("sum", "query: SELECT 1"), "edit");
    assert_eq!(scratch.read("tools.d/sum.yaml"), "# Mended.\ndescription: Adds up.\nquery: SELECT 2\n");
    assert!(scratch.exists("triggers.d/hourly.yaml"));
}

#[test]
#[ignore = "needs node, chromium and .ci/setup/page.sh"]
fn every_section_fits_a_phone_and_shows_a_models_text_as_text() {
    let scratch = Scratch::with_builtins();
    let card = json!({"content": MARKUP, "card_type": "reflection"});
    let model = FakeModel::start(Api::OpenAi, [Say::call("write-card", card), Say::text(MARKUP)]);
    scratch.settings(&model.settings()).run(&["note", "add", MARKUP]).success();
    scratch.run(&["run", "process-day", "--date", "today"]).success();
    browse(&scratch, "read");
}

#[test]
#[ignore = "needs node and .ci/setup/page.sh"]
fn the_pages_types_hold() {
    let mut tsc = Scratch::new().program(repository().join("target/peers/page/node_modules/.bin/tsc"));
    tsc.env("PATH", std::env::var("PATH").unwrap()).current_dir(repository());
    tsc.args(
        "--noEmit --allowJs --checkJs --strict --noUnusedLocals --target es2024 --module es2022".split(' '),
    );
    Output::of(tsc.arg("src/serve/page/main.js")).success();
}
