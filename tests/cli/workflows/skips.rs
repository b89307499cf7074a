//! A skipped run's record says why.

use serde_json::Value;

use super::{run_main, workspace};
use crate::support::fake_model::{Api, FakeModel};
use crate::support::id_of;

#[test]
fn each_cause_has_its_own_skip_reason() {
    let model = FakeModel::start(Api::Anthropic, []);
    for (definition, reason) in [
        ("up_to_date: ['true']\nscript: 'true'", "up_to_date"),
        ("skip_if: 1 == 1\nscript: 'true'", "condition"),
        ("lock: {name: db, otherwise: skip}\nscript: 'true'", "lock"),
        (
            "mode: transform\nquery: SELECT 1 WHERE 0\ntransform_prompt: Sum up",
            "no_rows",
        ),
    ] {
        let scratch = workspace(definition);
        scratch.settings(&model.settings());
        scratch.tool(
            "holder",
            "lock: db\nsteps: [{approval: confirm, script: 'true'}]",
        );
        scratch.run(&["run", "holder"]).exits(4);
        let run = run_main(&scratch, 0);
        let stored = scratch.json(&["runs", "show", id_of(&run)]);
        for record in [&run, &stored, &scratch.json(&["history", "main"])[0]] {
            assert_eq!(record["status"], "skipped");
            assert_eq!(record["skip_reason"], reason);
        }
    }
}

#[test]
fn a_handler_that_lacks_a_model_has_the_reason_no_model() {
    let scratch = workspace("mode: transform\ntransform_prompt: Sum up");
    scratch.trigger("on-note", "event: note.created\ninvokes: main");
    scratch.run(&["note", "add", "Sowed beans."]).success();
    let run = scratch.wait_for_run("main", "skipped");
    assert_eq!(run["skip_reason"], "no_model");
}

#[test]
fn any_other_run_has_null() {
    for (definition, code) in [
        ("script: 'true'", 0),
        ("script: 'false'", 1),
        ("approval: confirm\nscript: 'true'", 4),
    ] {
        let run = run_main(&workspace(definition), code);
        assert_eq!(run.get("skip_reason"), Some(&Value::Null));
    }
}
