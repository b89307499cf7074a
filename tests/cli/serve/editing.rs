//! Definitions that are written over HTTP.

use serde_json::json;

use super::workspace;
use crate::support::served::Served;
use crate::support::{Scratch, column};

const YAML: [(&str, &str); 1] = [("Content-Type", "application/yaml")];

#[test]
fn nothing_is_written_without_allow_edit() {
    let scratch = workspace();
    let served = Served::start(&scratch, &[]);
    for kind in ["tools", "triggers"] {
        for line in [
            format!("POST /api/{kind}"),
            format!("PUT /api/{kind}/greet"),
            format!("PATCH /api/{kind}/greet"),
            format!("DELETE /api/daily/{kind}/greet"),
        ] {
            let refusal = served
                .send(&line, &YAML, "{name: greet, mode: query, query: SELECT 1}")
                .is(403);
            assert_eq!(refusal["error"]["hint"], "start it with --allow-edit");
        }
    }
    assert_eq!(
        served.get("/api/tools/greet/source")["text"],
        scratch.read("tools.d/greet.yaml")
    );
    assert_eq!(served.get("/api/tools/greet")["mode"], "command");
}

#[test]
fn a_tool_and_its_trigger_are_created_replaced_and_removed() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let tool =
        json!({"name": "sum.up", "mode": "query", "query": "SELECT 1 + 1", "returns": "value"});
    served.post("/api/tools?dry_run=true", tool.clone()).is(200);
    assert_eq!(
        served.post("/api/tools", tool.clone()).is(201)["file"],
        "tools.d/sum.up.yaml"
    );
    served.post("/api/tools", tool).refuses(409, "taken");
    served
        .post(
            "/api/triggers",
            json!({"name": "hourly", "cron": "0 * * * *", "invokes": "sum.up"}),
        )
        .is(201);

    let text = "# Mine.\nmode: query\nquery: SELECT 3\nreturns: value\n";
    served
        .send(
            "PUT /api/tools/sum.up",
            &YAML,
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
        )
        .is(200);
    assert_eq!(scratch.read("tools.d/sum.up.yaml"), text);
    assert_eq!(scratch.json(&["run", "sum.up"])["output"], 3);

    let refusal = served
        .send("DELETE /api/tools/sum.up", &[], "")
        .refuses(409, "would break");
    assert_eq!(refusal["problems"][0]["file"], "triggers.d/hourly.yaml");
    served
        .send("DELETE /api/tools/sum.up?force=true", &[], "")
        .is(200);
    served.send("DELETE /api/triggers/hourly", &[], "").is(200);
    served.send("DELETE /api/triggers/hourly", &[], "").is(404);
    assert_eq!(served.get("/api/tools"), json!([]));
    assert_eq!(
        std::fs::read_dir(scratch.path(".tools/replaced"))
            .unwrap()
            .count(),
        3
    );
}

#[test]
fn a_definition_with_errors_is_refused_with_its_problems() {
    let scratch = workspace();
    scratch.tool("outer", "{mode: steps, steps: [{tool: wipe}]}");
    let served = Served::start(&scratch, &["--allow-edit"]);
    let before = scratch.read("tools.d/wipe.yaml");
    let put = |text: &str| served.send("PUT /api/tools/wipe", &YAML, text);
    let problems =
        put("mode: query\nquery: SELECT nope FROM notes\n").refuses(422, "has errors")["problems"]
            .clone();
    assert_eq!(column(problems.as_array().unwrap(), "line"), [2]);
    put("mode: [").refuses(422, "has errors");
    put("{name: other, mode: query, query: SELECT 1}").refuses(422, "defines other");
    put("mode: query\n---\nmode: query").refuses(422, "exactly one");
    put("").refuses(422, "exactly one");
    assert!(
        put("{mode: steps, steps: [{tool: outer}]}")
            .body
            .contains("cycle")
    );
    assert_eq!(scratch.read("tools.d/wipe.yaml"), before);
}

#[test]
fn one_definition_of_a_file_is_mended_and_a_stale_editor_is_stopped() {
    let scratch = Scratch::new();
    let first = "name: a # kept\nmode: nope\n";
    let last = "---\nname: c\nmode: nope\n";
    scratch.write(
        "tools.d/many.yaml",
        format!("{first}---\nname: b\nmode: nope\n{last}"),
    );
    let served = Served::start(&scratch, &["--allow-edit"]);
    let source = served.get("/api/tools/b/source");
    assert_eq!(source["line"], 3);
    let headers = [YAML[0], ("If-Match", source["etag"].as_str().unwrap())];
    let mended = "name: b\nmode: query\nquery: SELECT 1\n";
    served.send("PUT /api/tools/b", &headers, mended).is(200);
    served
        .send("PUT /api/tools/b", &headers, mended.replace('1', "2"))
        .refuses(412, "changed");
    assert_eq!(
        scratch.read("tools.d/many.yaml"),
        format!("{first}---\n{mended}{last}")
    );
}

#[test]
fn every_shipped_definition_can_be_put_back_as_it_was_given_and_with_one_field_changed() {
    let scratch = Scratch::with_builtins();
    scratch.tool(
        "patient",
        "# Mine.\nquery: SELECT 1\ntimeout: none\nversion: 1.10\n",
    );
    let served = Served::start(&scratch, &["--allow-edit"]);
    for kind in ["tools", "triggers"] {
        for listed in served.get(&format!("/api/{kind}")).as_array().unwrap() {
            let path = format!("/api/{kind}/{}", listed["name"].as_str().unwrap());
            let mut given = served.get(&path);
            let file = listed["file"].as_str().unwrap();
            let before = scratch.read(file);
            for body in [&given, &served.get(&format!("{path}/source"))] {
                served
                    .send(&format!("PUT {path}"), &[], body.to_string())
                    .is(200);
                assert_eq!(scratch.read(file), before);
            }
            given["description"] = json!("Changed.");
            served
                .send(&format!("PUT {path}"), &[], given.to_string())
                .is(200);
            let now = served.get(&path);
            for (field, value) in given.as_object().unwrap() {
                let may_differ = ["updated_at", "user_modified"].contains(&field.as_str());
                assert!(
                    may_differ || now[field] == *value,
                    "{path}: {field} became {}",
                    now[field]
                );
            }
        }
    }
    assert!(scratch.read("tools.d/patient.yaml").starts_with(
        "# Mine.\nquery: SELECT 1\ntimeout: none\nversion: 1.10\ndescription: Changed.\n"
    ));
}

#[test]
fn putting_back_what_was_given_does_not_freeze_the_defaults() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let mut given = served.get("/api/tools/sleep");
    given["risk"] = json!("destructive-local");
    served
        .send("PUT /api/tools/sleep", &[], given.to_string())
        .is(200);
    assert_eq!(served.get("/api/tools/sleep")["approval"], "confirm");
    served
        .send("PUT /api/tools/sleep", &YAML, given.to_string())
        .refuses(412, "changed");
    given = served.get("/api/tools/sleep");
    given["rsik"] = json!(1);
    served
        .send("PUT /api/tools/sleep", &[], given.to_string())
        .refuses(422, "has errors");
    scratch.tool("sleep", "mode: [");
    served
        .send("PUT /api/tools/sleep", &[], given.to_string())
        .refuses(422, "earlier version");
}

#[test]
fn a_name_that_is_also_a_route_is_reached_with_a_slash() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    served
        .post(
            "/api/tools",
            json!({"name": "templates", "query": "SELECT 1"}),
        )
        .is(201);
    served
        .post(
            "/api/triggers",
            json!({"name": "events", "event": "a", "invokes": "templates"}),
        )
        .is(201);
    for path in ["/api/triggers/events/", "/api/daily/tools/templates/"] {
        assert_eq!(served.get(path)["enabled"], true);
        served.send(&format!("DELETE {path}"), &[], "").is(200);
    }
}

#[test]
fn a_problem_names_the_definition_whose_source_has_it() {
    let scratch = Scratch::new();
    scratch.write(
        "tools.d/a.yaml",
        "name: fine\nquery: SELECT 1\n---\nname: other\nmode: nope\n",
    );
    scratch.write("tools.d/b c!.yaml", "mode: [");
    let served = Served::start(&scratch, &[]);
    let problems = served.get("/api/workspace")["problems"].clone();
    assert_eq!(
        column(problems.as_array().unwrap(), "name"),
        [json!("other"), json!(null)]
    );
    assert_eq!(
        served.get("/api/tools/other/source")["file"],
        problems[0]["file"]
    );
}

#[test]
fn a_patch_changes_only_the_lines_of_its_fields() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let text = "# Opening.\ntags: [a]\nparams:\n    times: 1  # whole\nscript: echo hi\n";
    scratch.write("tools.d/t.yaml", text);
    let patch = json!({"params": {"times": 2}, "tags": null});
    served
        .send("PATCH /api/tools/t", &[], patch.to_string())
        .is(200);
    assert_eq!(
        scratch.read("tools.d/t.yaml"),
        "# Opening.\nparams:\n    times: 2  # whole\nscript: echo hi\n"
    );
}

#[test]
fn a_patch_is_checked_like_any_edit_and_leaves_its_files_other_definitions() {
    let scratch = Scratch::new();
    let both = "name: a\r\nscript: echo a\r\n---\r\n# B.\r\n{name: b, script: echo b}\r\n";
    scratch
        .write("tools.d/both.yaml", both)
        .trigger("daily", "cron: '@daily' # early\ninvokes: a");
    let served = Served::start(&scratch, &["--allow-edit"]);
    served
        .send("PATCH /api/tools/a", &[], r#"{"timeout": "soon"}"#)
        .refuses(422, "has errors");
    served
        .send("PATCH /api/tools/a", &[], r#"{"name": "c"}"#)
        .refuses(422, "defines c");
    served
        .send("PATCH /api/tools/a", &YAML, "[1]")
        .refuses(400, "map of fields");
    served
        .send(
            "PATCH /api/tools/a?dry_run=true",
            &[],
            r#"{"timeout": "1m"}"#,
        )
        .is(200);
    assert_eq!(scratch.read("tools.d/both.yaml"), both);
    served
        .send("PATCH /api/tools/b", &YAML, "script: echo c")
        .is(200);
    let expected = both.replace("{name: b, script: echo b}", "name: b\r\nscript: echo c");
    assert_eq!(scratch.read("tools.d/both.yaml"), expected);
    served
        .send("PATCH /api/triggers/daily", &[], r#"{"cron": "0 4 * * *"}"#)
        .is(200);
    assert!(
        scratch
            .read("triggers.d/daily.yaml")
            .starts_with("cron: 0 4 * * * # early\n")
    );
}

#[test]
fn patch_and_delete_honour_if_match() {
    let scratch = workspace();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let etag = || {
        served.get("/api/tools/greet/source")["etag"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let old = etag();
    served
        .send(
            "PATCH /api/tools/greet",
            &[("If-Match", &old)],
            r#"{"version": "2"}"#,
        )
        .is(200);
    for method in ["PATCH", "DELETE"] {
        served
            .send(
                &format!("{method} /api/tools/greet"),
                &[("If-Match", &old)],
                "{}",
            )
            .refuses(412, "changed");
    }
    served
        .send(
            "DELETE /api/tools/greet",
            &[("If-Match", &format!("{old}, {}", etag()))],
            "",
        )
        .is(200);
    assert!(!scratch.exists("tools.d/greet.yaml"));
}

#[test]
fn a_put_that_expects_no_definition_adds_one_and_replaces_none() {
    let scratch = Scratch::new();
    let served = Served::start(&scratch, &["--allow-edit"]);
    let put = |text: &str| {
        let headers = [YAML[0], ("If-None-Match", "*")];
        served.send("PUT /api/tools/sum", &headers, text)
    };
    put("name: other\nquery: SELECT 1\n").refuses(422, "defines other");
    put("query: SELECT 1\n").is(201);
    put("query: SELECT 2\n").refuses(409, "taken");
    assert_eq!(scratch.read("tools.d/sum.yaml"), "query: SELECT 1\n");
}
