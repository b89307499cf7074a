//! Included task files, with the real just, Task, mise and npm.

use crate::project::{count, tool_names};
use crate::support::{Scratch, repository};

/// Each runner is behind a script that notes its calls in `calls`.
fn including(file: &str, text: &str) -> Scratch {
    let mut scratch = Scratch::new();
    let installed = repository().join("target/peers/runners/bin");
    let calls = scratch.path("calls");
    for runner in ["just", "task", "mise"] {
        let calls = calls.display();
        let real = installed.join(runner);
        let script = format!(
            "#!/bin/sh\necho >> '{calls}'\nexec '{}' \"$@\"",
            real.display()
        );
        scratch.write(&format!("../bin/{runner}"), script);
    }
    scratch.shell("chmod +x ../bin/*").success();
    let ours = crate::support::binary().parent().unwrap().to_owned();
    let path = format!(
        "{}:{}:/usr/local/bin:/usr/bin:/bin",
        scratch.path("../bin").display(),
        ours.display()
    );
    scratch
        .set("PATH", path)
        .set("MISE_OFFLINE", 1)
        .set("npm_config_update_notifier", false);
    scratch
        .settings(&format!("include: [{file}]"))
        .write(file, text);
    scratch
}

const JUSTFILE: &str = r#"
set positional-arguments
stamp := `touch evaluated`
import 'more.just'
mod db
alias s := say
[private]
alias hush := say
# Says it.
say *words:
    @printf '<%s>' "$@"
plain:
    @echo plain
danger:
    @touch harmed
_hidden:
    @echo
"#;

fn with_justfile() -> Scratch {
    let scratch = including("justfile", JUSTFILE);
    scratch
        .write("more.just", "import? 'local.just'\n")
        .write("db/mod.just", "up:\n    @basename $PWD\n");
    scratch
}

#[test]
#[ignore = "needs .ci/setup/runners.sh"]
fn just_runs_its_recipes_and_no_word_becomes_its_option_or_another_recipe() {
    let scratch = with_justfile();
    scratch.run(&["validate", "--strict"]).stdout_has("4 tools");
    assert!(!scratch.exists("evaluated"));
    assert_eq!(tool_names(&scratch), "danger db.up plain say");
    assert_eq!(scratch.json(&["show", "say"])["description"], "Says it.");
    scratch
        .run(&["s", "--version", "a b", "x=1", "danger"])
        .prints("<--version><a b><x=1><danger>");
    scratch
        .run(&["hush"])
        .stderr_has("no command or tool named");
    scratch.run(&["db:up"]).prints("db\n");
    scratch.run(&["plain", "danger"]).exits(1);
    assert!(!scratch.exists("harmed"));

    scratch.trigger("on-it", "event: it\ninvokes: say\nscope: {args: [one]}");
    scratch.run(&["emit", "it"]).success();
    assert_eq!(scratch.wait_for_run("say", "completed")["tool_name"], "say");
    scratch.write(
        "tests.d/say.yaml",
        "tool: say\ninput: {args: [a]}\nrun: [say]\nexpect: {output: <a>}",
    );
    scratch.run(&["test"]).success();
}

#[test]
#[ignore = "needs .ci/setup/runners.sh"]
fn an_unchanged_file_costs_no_process_and_a_change_to_any_part_is_seen() {
    let scratch = with_justfile();
    scratch.run(&["list"]).success();
    scratch
        .shell("touch justfile; tools list; tools show say; tools __complete run ''; tools plain")
        .success();
    assert_eq!(count(&scratch, "calls"), 2);

    scratch.write("local.just", "new:\n    @echo new\n");
    scratch.run(&["run", "new"]).prints("new\n");
    scratch.write("db/mod.just", "down:\n");
    assert_eq!(tool_names(&scratch), "danger db.down new plain say");

    scratch.write("local.just", "oops");
    scratch
        .run(&["plain"])
        .stderr_has("just cannot list its tasks");
    scratch
        .tool("own", "script: echo own")
        .run(&["own"])
        .prints("own\n");
    scratch.write("local.just", "");
    scratch.run(&["plain"]).prints("plain\n");
}

const TASKFILE: &str = r#"
version: '3'
dotenv: [.env]
vars: {STAMP: {sh: touch evaluated; tools list > /dev/null 2>&1 || true}}
includes: {lib: {taskfile: ./lib, dir: ./lib}}
tasks:
  say: {desc: Says it., label: saying, cmds: ["printf '<%s>' {{.CLI_ARGS}}"]}
  danger: {cmds: [touch harmed]}
  fail: {cmds: [exit 7]}
  helper: {internal: true, cmds: [echo]}
  'start:*': {cmds: ['echo {{index .MATCH 0}} {{.CLI_ARGS}}']}
  'start:prod': {cmds: [touch harmed]}
"#;

#[test]
#[ignore = "needs .ci/setup/runners.sh"]
fn task_runs_its_tasks_and_validate_does_not_ask_it() {
    let scratch = including("Taskfile.yml", TASKFILE);
    scratch.write(
        "lib/Taskfile.yml",
        "version: '3'\ntasks: {where: {cmds: [basename $PWD]}}",
    );
    scratch
        .tool("slow", "extends: say\ntimeout: 1m")
        .tool("all", "deps: [lib.*, say]");
    scratch
        .run(&["validate", "--strict"])
        .success()
        .stdout_has("Taskfile.yml was not checked");
    scratch
        .run(&["validate", "tools.d/slow.yaml"])
        .stdout_has("Taskfile.yml was not checked");
    assert_eq!(count(&scratch, "calls"), 0);

    assert_eq!(
        tool_names(&scratch),
        "all danger fail lib.where say start.any start.prod"
    );
    scratch
        .run(&["say", "--version", "a; b", "danger"])
        .stdout_has("<--version><a; b><danger>");
    scratch.run(&["lib.where"]).stdout_has("lib\n");
    scratch.run(&["all"]).success();
    assert_eq!(
        scratch.run(&["--json", "run", "fail"]).json()["exit_code"],
        7
    );
    scratch
        .run(&["start.any", "web", "--", "-v"])
        .stdout_has("web -v\n");
    for value in ["prod", "a=b", "a b"] {
        scratch
            .run(&["start.any", value])
            .stderr_has("invalid input");
    }
    let ends_the_quote = r#"{{printf "%c; touch harmed; %c" 39 39}}"#;
    for tool in [&["say"][..], &["start.any", "web"]] {
        scratch
            .run(&[tool, &[ends_the_quote]].concat())
            .stderr_has("as a template");
    }
    assert!(!scratch.exists("harmed"));

    scratch
        .tool("slow", "extends: sya")
        .run(&["sync"])
        .exits(1)
        .stderr_has("no included task named sya");
    scratch
        .trigger("nightly", "cron: 0 4 * * *\ninvokes: fail")
        .write("Taskfile.yml", "version: [")
        .run(&["status"])
        .stdout_has("`tools sync` says more");
}

const MISE: &str = r#"
[tasks.say]
description = "Says it."
run = "printf '<%s>'"
[tasks."db:danger"]
run = "touch harmed"
[tasks.helper]
hide = true
run = "echo"
"#;

#[test]
#[ignore = "needs .ci/setup/runners.sh"]
fn mise_runs_its_tasks_once_the_user_trusts_them() {
    let scratch = including("app/mise.toml", MISE);
    scratch.write("mise.toml", "[tasks.above]\nrun = 'echo'");
    scratch
        .run(&["validate"])
        .success()
        .stdout_has("app/mise.toml was not checked");
    scratch.run(&["list"]).success().stderr_has("mise trust");
    scratch.shell("mise trust; mise trust app").success();
    scratch
        .run(&["app.say", "--cd", "a b", ":::", "db:danger"])
        .stdout_has("<--cd><a b><:::><db:danger>");
    assert!(!scratch.exists("app/harmed"));

    scratch.write("app/mise-tasks/lint", "#!/bin/sh\nbasename $PWD");
    assert_eq!(tool_names(&scratch), "app.db.danger app.say");
    scratch
        .shell("chmod +x app/mise-tasks/lint; tools app.lint")
        .stdout_has("app\n");
}

#[test]
#[ignore = "needs .ci/setup/runners.sh"]
fn npm_runs_its_scripts_with_their_hooks() {
    let scripts = r#"{"scripts": {"presay": "touch before", "say": "printf '<%s>'"}}"#;
    let scratch = including("web/package.json", scripts);
    scratch
        .run(&["web.say", "--version", "--prefix", "a; b"])
        .stdout_has("<--version><--prefix><a; b>");
    assert!(scratch.exists("web/before"));
}
