//! Included tasks of a `package.json`, which is read without a program. The real runners are in `peers::runners`.

use serde_json::json;

use super::tool_names;
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

/// Each package manager is a script that prints its folder and its arguments.
fn with_scripts() -> Scratch {
    let scratch = Scratch::new();
    for manager in ["npm", "pnpm", "yarn"] {
        let script =
            format!("#!/bin/sh\nprintf '%s' \"${{PWD##*/}}: {manager}\"; printf ' <%s>' \"$@\"");
        scratch.write(&format!("bin/{manager}"), script);
    }
    scratch.shell("chmod +x bin/*").success();
    scratch.write(
        "web/package.json",
        r#"{"scripts": {"build": "vite build", "test:E2E_all": "x", "//": "a comment", "odd {{ 1 }}": "x"}}"#,
    );
    scratch.settings("include: [web/package.json]\nenv: {PATH: '{{ env.TOOLS_WORKSPACE_DIR }}/bin:{{ env.PATH }}'}");
    scratch
}

#[test]
fn each_script_is_a_tool_of_the_package_manager_that_the_project_names() {
    let scratch = with_scripts();
    assert_eq!(tool_names(&scratch), "web.build web.odd-1 web.test.e2e-all");
    scratch
        .run(&["web.build", "--help", "a b"])
        .prints("web: npm <run> <build> <--> <--help> <a b>");
    scratch
        .run(&["web.odd-1"])
        .prints("web: npm <run> <odd {{ 1 }}> <-->");
    scratch.write("yarn.lock", "");
    scratch
        .shell("cd web; tools build -x")
        .prints("web: yarn <run> <build> <-x>");
    scratch.write(
        "web/package.json",
        "\u{feff}{\"packageManager\": \"pnpm@9.1.0\",\r\n\"scripts\": {\"build\": \"x\"}}",
    );
    scratch
        .run(&["web.build"])
        .prints("web: pnpm <run> <build>");
    assert_eq!(tool_names(&scratch), "web.build");
}

#[test]
fn a_word_that_yarn_would_take_for_its_own_is_refused_whatever_the_schema() {
    let scratch = with_scripts();
    scratch.write("yarn.lock", "").tool(
        "open",
        "name: open\nextends: web.build\ninput_schema: {properties: {args: {type: array, items: {type: string}}}}",
    );
    for tool in ["web.build", "open"] {
        scratch
            .run(&[tool, "--use-yarnrc", "other"])
            .stderr_has("yarn would take `--use-yarnrc`");
    }
}

#[test]
fn a_word_that_an_old_pnpm_would_hand_to_the_shell_is_refused() {
    let scratch = with_scripts();
    scratch.write("pnpm-lock.yaml", "");
    for word in ["$(date)", "a`date`", "${HOME}", "$$HOME"] {
        scratch
            .run(&["web.build", word])
            .stderr_has("would let the shell expand");
    }
    scratch
        .run(&["web.build", "^a$|^b$"])
        .prints("web: pnpm <run> <build> <^a$|^b$>");
}

#[test]
fn extends_adds_fields_from_the_moment_that_it_is_written() {
    let scratch = with_scripts();
    scratch.run(&["web.build"]).success();
    scratch.tool("careful", "extends: web.build\napproval: confirm");
    scratch.run(&["web.build"]).exits(4);
    scratch
        .run(&["run", "--yes", "web.build"])
        .stdout_has("web: npm <run> <build>");

    // The task does not run bare while the document cannot be read.
    for broken in [
        "",
        "extends: web.build\napproval: [",
        "extends: web.build\naproval: confirm",
    ] {
        scratch.write("tools.d/careful.yaml", broken);
        scratch
            .run(&["web.build"])
            .stderr_has("web.build is broken");
    }
    scratch.tool("careful", "name: quick\nextends: web.build\ntimeout: 1m");
    scratch.run(&["web.build"]).success();
    assert_eq!(
        scratch.json(&["show", "quick"])["description"],
        "vite build"
    );

    scratch.tool("careful", "extends: web.biuld\nscript: echo");
    let said = scratch.run(&["validate"]).exits(1);
    said.stdout_has("did you mean `web.build`")
        .stdout_has("careful.yaml:2:1: error: a task runs as its own file says");
}

#[test]
fn a_task_with_sources_runs_again_when_its_own_file_changes() {
    let scratch = with_scripts();
    scratch.write("web/main.js", "");
    scratch.tool(
        "fresh",
        "extends: web.build\nsources: '*.js'\ndescription: Builds.",
    );
    let run = || scratch.run(&["--json", "run", "web.build"]).json()["status"].clone();
    assert_eq!([run(), run()], ["completed", "skipped"]);
    scratch.write(
        "web/package.json",
        r#"{"scripts": {"build": "vite build --minify"}}"#,
    );
    assert_eq!([run(), run()], ["completed", "skipped"]);
}

#[test]
fn a_clash_a_missing_program_and_a_refused_file_are_named_and_stop_nothing_else() {
    let scratch = with_scripts();
    let settings = scratch
        .read("tools.yaml")
        .replace("[web", "[justfile, bad/package.json, web");
    scratch
        .write("tools.yaml", settings)
        .write("justfile", "a:\n")
        .write("bad/package.json", "{");
    scratch
        .tool("web.build", "script: echo")
        .tool("package", "script: echo fine");
    let said = scratch.run(&["list"]).success();
    said.stderr_has(
        "web.build is defined twice: in tools.d/web.build.yaml and in web/package.json",
    )
    .stderr_has("need the program `just`")
    .stderr_has("bad/package.json:1:1: error: it is not JSON");
    scratch.run(&["package"]).prints("fine\n");
    scratch.run(&["web.odd-1"]).success();
}

#[test]
fn no_command_edits_or_removes_a_task_file() {
    let scratch = with_scripts();
    let before = scratch.read("web/package.json");
    for command in ["remove", "disable", "edit"] {
        scratch
            .run(&[command, "web.build"])
            .fails(2, "is a task of web/package.json");
    }
    assert_eq!(scratch.read("web/package.json"), before);
}

#[test]
fn init_includes_what_it_finds_and_a_clone_needs_no_tools_folder() {
    let scratch = Scratch::bare("work");
    let scripts = r#"{"scripts": {"build": "x"}}"#;
    for folder in [".", "packages/ui", "node_modules/other"] {
        scratch.write(&format!("{folder}/package.json"), scripts);
    }
    scratch.write("docs/package.json", "{}");
    scratch
        .run(&["list"])
        .stderr_has("`tools init` makes one here, with the tasks of package.json");
    scratch
        .run(&["init", "--empty"])
        .stdout_has("found package.json, packages/ui/package.json");
    assert!(
        scratch
            .read("tools.yaml")
            .contains("\ninclude: [package.json, packages/ui/package.json]\n")
    );
    scratch
        .run(&["init", "--empty"])
        .stdout_has("nothing was changed");
    scratch.shell("rmdir tools.d triggers.d").success();
    assert_eq!(tool_names(&scratch), "build packages.ui.build");
    scratch.run(&["validate", "--strict"]).success();

    scratch
        .settings("vars: {a: 1}")
        .tool("build", "script: echo");
    scratch
        .run(&["init", "--empty"])
        .stdout_has("named npm.NAME");
    assert_eq!(tool_names(&scratch), "build npm.build packages.ui.build");
}

#[test]
fn tasks_that_would_share_a_name_each_get_one() {
    let scratch = with_scripts();
    scratch.write(
        "web/package.json",
        r#"{"scripts": {"_build": "x", "Build": "x", "build": "x", "build-2": "x", "-x": "x"}}"#,
    );
    for (tool, script) in [
        ("web.build", "build"),
        ("web.build-2", "build-2"),
        ("web.build-3", "Build"),
        ("web.build-4", "_build"),
    ] {
        scratch
            .run(&[tool])
            .prints(&format!("web: npm <run> <{script}> <-->"));
    }
    scratch
        .run(&["validate"])
        .stdout_has("the task `-x` is left out");
}

#[test]
fn a_task_that_runs_elsewhere_is_told_its_folder_and_needs_no_runner_here() {
    let scratch = with_scripts();
    scratch
        .shell("mkdir far copy; mv bin/yarn far; touch yarn.lock")
        .success();
    let far = scratch.path("far");
    let env = format!("env: {{PATH: '{}:/usr/bin:/bin'}}", far.display());
    let elsewhere = "cwd: ../copy\nruns_on: {wrap: [env]}";
    scratch.tool("far", &format!("extends: web.build\n{elsewhere}\n{env}"));
    scratch
        .run(&["web.build", "a"])
        .prints("copy: yarn <run> <build> <a>");
    scratch.tool("far", "extends: web.build\ncwd: ../copy");
    scratch
        .run(&["validate"])
        .stdout_has("a task runs as its own file says");
}

#[test]
fn the_api_and_the_ops_pack_extend_a_task_and_never_write_its_file() {
    let scratch = with_scripts();
    let before = scratch.read("web/package.json");
    let served = Served::start(&scratch, &["--allow-edit"]);
    for method in ["PUT", "PATCH", "DELETE"] {
        let line = format!("{method} /api/tools/web.build");
        let json = [("Content-Type", "application/json")];
        served.send(&line, &json, "{}").refuses(400, "is a task of");
    }
    served
        .post("/api/tools", json!({"name": "web.build", "script": "echo"}))
        .refuses(409, "taken by an included task");
    let careful = json!({"extends": "web.build", "approval": "confirm"});
    served.post("/api/tools", careful.clone()).is(201);
    served.post("/api/tools", careful).refuses(409, "taken");
    scratch.run(&["web.build"]).exits(4);

    scratch.run(&["add", "ops"]).success();
    let input = json!({"name": "web.odd-1", "text": "extends: web.odd-1\napproval: confirm"});
    let proposal = scratch.run(&["--json", "run", "ops.write", "--input", &input.to_string()]);
    let parked = proposal.exits(4).json();
    scratch.run(&["approve", id_of(&parked)]).success();
    scratch.run(&["web.odd-1"]).exits(4);
    assert_eq!(scratch.read("web/package.json"), before);
}

#[test]
fn a_command_that_has_the_name_of_a_task_says_how_to_run_that() {
    let scratch = with_scripts();
    scratch.write("web/package.json", r#"{"scripts": {"test": "x"}}"#);
    scratch
        .shell("tools list; cd web; tools test")
        .stderr_has("your tool is `tools run test`");
}
