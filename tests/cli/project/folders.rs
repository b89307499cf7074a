//! Included folders that have tools of their own.

use serde_json::json;

use super::tool_names;
use crate::support::{Scratch, column};

fn monorepo() -> Scratch {
    let scratch = Scratch::new();
    scratch.settings("include: [{path: services/api, as: api}]\nvars: {port: 1, stage: test}");
    scratch.tool("build", "script: echo root build");
    scratch.tool("shared", "script: echo shared");
    scratch.write(
        "services/api/tools.d/build.yaml",
        "aliases: [b]\nscript: echo \"built in ${PWD##*/}\"",
    );
    scratch.write(
        "services/api/tools.d/ship.yaml",
        "steps: [build, shared]\nresult: '{{ steps.build | trim }}, {{ steps.shared | trim }}'",
    );
    scratch
}

#[test]
fn its_tools_run_in_it_and_name_each_other_as_they_did() {
    let scratch = monorepo();
    assert_eq!(tool_names(&scratch), "api.build api.ship build shared");
    scratch.run(&["validate", "--strict"]).success();
    scratch
        .run(&["run", "api.ship"])
        .stdout_has("built in api, shared");
    scratch.run(&["run", "api.b"]).prints("built in api\n");

    scratch.write("services/api/tools.d/shared.yaml", "script: echo own");
    scratch
        .run(&["run", "api.ship"])
        .stdout_has("built in api, own");

    scratch.settings("include: [services/api/]");
    assert_eq!(
        tool_names(&scratch),
        "build services.api.build services.api.shared services.api.ship shared"
    );
    scratch.settings("");
    assert_eq!(tool_names(&scratch), "build shared");
}

#[test]
fn inside_it_a_short_name_is_its_own_first_and_the_history_is_the_whole() {
    let scratch = monorepo();
    let inside = |line: &str| scratch.shell(&format!("cd services/api/tools.d; {line}"));
    inside("tools build").prints("built in api\n");
    inside("tools shared").prints("shared\n");
    scratch
        .run(&["-C", "services/api", "run", "b"])
        .prints("built in api\n");
    scratch.run(&["run", "build"]).prints("root build\n");
    assert!(!scratch.exists("services/api/.tools"));
    let names = column(&scratch.runs(), "tool_name");
    assert_eq!(
        names.iter().filter(|it| **it == json!("api.build")).count(),
        2
    );
    inside("tools history").stdout_has("shared");
    inside("tools __complete run sh").stdout_has("ship");

    inside("tools disable build").stdout_has("api.build is now disabled");
    assert!(!scratch.read("tools.d/build.yaml").contains("enabled"));
}

#[test]
fn it_keeps_its_settings_secrets_triggers_and_tests() {
    let scratch = monorepo();
    scratch.write(
        "services/api/tools.yaml",
        "vars: {port: 2}\ndotenv: [app.env]\nenv: {BIN: '{{ env.TOOLS_WORKSPACE_DIR }}/bin'}\ninclude: [jobs]",
    );
    scratch
        .write("services/api/app.env", "DB=dev")
        .write("services/api/.env", "KEY=api-key-1");
    scratch.write(
        "services/api/tools.d/show.yaml",
        "secrets: [KEY]\nenv: {V: '{{ vars.port }} {{ vars.stage }}'}\nscript: test $BIN = $PWD/bin; echo $V $DB $KEY",
    );
    scratch.write("services/api/jobs/tools.d/nightly.yaml", "steps: [build]");
    scratch.write(
        "services/api/triggers.d/on-push.yaml",
        "event: pushed\ninvokes: build",
    );
    scratch.write(
        "services/api/tests.d/ship.yaml",
        "tool: ship\nmocks: {build: {output: a}, shared: {output: b}}\nexpect: {output: 'a, b'}",
    );
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["emit", "pushed"]).success();
    assert_eq!(scratch.runs()[0]["tool_name"], "api.build");
    assert_eq!(
        scratch.json(&["run", "api.show"])["output"],
        "2 test dev [secret:KEY]\n"
    );
    scratch
        .run(&["run", "api.show", "--var", "port=3"])
        .stdout_has("3 test");
    scratch
        .run(&["run", "api.jobs.nightly"])
        .stderr_has("built in api");
    scratch.run(&["test"]).success().stdout_has("1 passed");
}

#[test]
fn a_folder_that_cannot_be_included_is_named_and_stops_nothing_else() {
    let scratch = monorepo();
    scratch.run(&["sync"]).success();
    scratch.write("services/api/tools.yaml", "evn: {}");
    scratch
        .run(&["run", "api.build"])
        .stderr_has("unknown field `evn`");
    scratch.run(&["run", "build"]).prints("root build\n");

    scratch.write("services/api/tools.yaml", "include: [../..]\nmodel: a/b");
    scratch.settings("include: [services/api, gone/build, services, tools.yaml]");
    let said = scratch.run(&["validate"]).exits(1);
    said.stdout_has("gone/build:1:1: error: it is included, but cannot be read")
        .stdout_has("has no tools.d folder")
        .stdout_has("is no task file")
        .stdout_has("is part of the workspace already")
        .stdout_has("`model` has no effect");
    scratch.run(&["run", "services.api.build"]).success();
    scratch.run(&["run", "build"]).success();
}

#[test]
fn its_triggers_see_its_vars() {
    let scratch = monorepo();
    scratch.write("services/api/tools.yaml", "vars: {region: north}");
    scratch.tool("say", "params: {it: ''}\nscript: echo $ARG_IT > said");
    scratch.write(
        "services/api/triggers.d/on-push.yaml",
        "event: pushed\ninvokes: say\nscope: {it: '{{ vars.region }} {{ vars.stage }}'}",
    );
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["emit", "pushed"]).success();
    assert_eq!(scratch.read("said"), "north test\n");
}

#[test]
fn its_approval_defaults_can_raise_the_workspaces_and_never_lower_them() {
    let scratch = monorepo();
    scratch.write(
        "services/api/tools.yaml",
        "approval_defaults: {write-local: confirm, privileged: automatic}",
    );
    for (risk, in_root) in [("write-local", 0), ("privileged", 4)] {
        let tool = format!("risk: {risk}\nscript: echo");
        scratch
            .write("services/api/tools.d/it.yaml", &tool)
            .tool("it", &tool);
        scratch.run(&["run", "api.it"]).exits(4);
        scratch.run(&["run", "it"]).exits(in_root);
    }
}

#[test]
fn inside_it_prune_and_the_commands_for_triggers_take_its_own_first() {
    let scratch = monorepo();
    let nightly = "cron: 0 4 * * *\ninvokes: build";
    scratch
        .trigger("nightly", nightly)
        .write("services/api/triggers.d/nightly.yaml", nightly);
    let inside = |line: &str| scratch.shell(&format!("cd services/api; tools {line}"));
    scratch.run(&["run", "build"]).success();
    inside("triggers fire nightly").stdout_has("built in api");
    inside("triggers show nightly").stdout_has("api.nightly");
    inside("next nightly").stdout_has("api.nightly");
    inside("prune build --keep 0").success();
    assert_eq!(column(&scratch.runs(), "tool_name"), [json!("build")]);
}

#[test]
fn inside_it_a_new_tool_is_its_own() {
    let scratch = monorepo();
    scratch
        .shell("cd services/api; tools new shared")
        .stdout_has("made services/api/tools.d/shared.yaml");
    assert!(tool_names(&scratch).contains("api.shared"));
}

#[test]
fn its_tools_get_the_path_of_a_watched_file_as_they_can_open_it() {
    let scratch = monorepo();
    scratch.write(
        "services/api/tools.d/take.yaml",
        "scope_keys: [path]\nscript: echo \"$ARG_PATH\" > $(cat \"$ARG_PATH\")",
    );
    scratch
        .write(
            "services/api/triggers.d/own.yaml",
            "watch: '*.txt'\ninvokes: take",
        )
        .trigger("outer", "watch: inbox/*.txt\ninvokes: api.take");
    scratch.run(&["tick"]).prints("");
    scratch
        .write("services/api/a.txt", "near")
        .write("services/api/-b.txt", "dashed")
        .write("inbox/c.txt", "far");
    scratch.run(&["tick"]).prints("");
    assert_eq!(scratch.read("services/api/near"), "a.txt\n");
    assert_eq!(scratch.read("services/api/dashed"), "./-b.txt\n");
    assert!(scratch.read("services/api/far").ends_with("/inbox/c.txt\n"));
}
