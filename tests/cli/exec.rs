//! `tools exec`.

use serde_json::json;

use crate::support::{Scratch, id_of, wait_for};

#[test]
fn a_command_has_its_callers_surroundings_and_leaves_a_record() {
    let scratch = Scratch::new();
    scratch.settings("env: {WHO: the workspace}").write(
        "sub/Sync_Photos.sh",
        "#!/bin/sh\ncat; echo \"$WHO in ${PWD##*/} [$1][$2]\"; echo aside >&2; exit 7\n",
    );
    let output = scratch
        .shell("cd sub; cp Sync_Photos.sh S.sh; install S.sh Sync_Photos.sh; echo piped | WHO=me tools exec -- ./Sync_Photos.sh '{{ 1 + 1 }}' ''")
        .exits(7);
    assert_eq!(output.stdout, "piped\nme in sub [{{ 1 + 1 }}][]\n");
    assert_eq!(output.stderr, "aside\n");
    let run = &scratch.json(&["history", "sync-photos"])[0];
    assert_eq!(
        json!([run["status"], run["exit_code"]]),
        json!(["failed", 7])
    );
    scratch
        .run(&["runs", "logs", "sync-photos"])
        .stdout_has("aside");

    // A tool of the same name is another job.
    scratch.tool("sync-photos", "script: touch wrong");
    scratch
        .run(&["runs", "retry", id_of(run)])
        .fails(2, "tools exec");
    assert!(!scratch.exists("wrong"));
}

#[test]
fn it_exits_as_a_shell_would() {
    let scratch = Scratch::new();
    scratch.write("plain", "");
    scratch
        .run(&["exec", "--", "no-such-program"])
        .fails(127, "not found");
    scratch
        .run(&["exec", "--", "./plain"])
        .fails(126, "not executable");
    scratch
        .run(&["exec", "--", "sh", "-c", "kill $$"])
        .exits(143);
    scratch
        .run(&["exec", "--timeout", "100ms", "--", "sleep", "30"])
        .fails(124, "timed out");
    scratch
        .run(&["exec", "echo", "--json", "run"])
        .prints("--json run\n");
    assert_eq!(
        scratch.json(&["exec", "--", "echo", "hi"])["output"],
        "hi\n"
    );
}

#[test]
fn quiet_prints_everything_of_a_failure_and_nothing_else() {
    let scratch = Scratch::new();
    let quietly = |script| scratch.run(&["exec", "--quiet", "--", "sh", "-c", script]);
    quietly("echo out; echo err >&2").prints("");
    let failed = quietly("head -c 6000000 /dev/zero; echo err >&2; exit 3").exits(3);
    assert_eq!(failed.stdout.len(), 6_000_000);
    assert!(
        failed.stderr.starts_with("err\nerror: sh failed"),
        "{}",
        failed.stderr
    );
}

#[test]
fn each_attempt_gets_the_input_and_a_lock_is_shared_with_tools() {
    let scratch = Scratch::new();
    let flaky = "cat; test -e tried || { touch tried; exit 1; }";
    scratch
        .run_with_stdin(&["exec", "--retry", "2", "--", "sh", "-c", flaky], "data\n")
        .gives("data\n");
    assert_eq!(scratch.runs()[0]["attempts"], 2);
    scratch.run(&["runs", "logs", "sh"]).prints("data\ndata\n");

    scratch.tool(
        "holder",
        "lock: db\nscript: until test -e go; do sleep 0.02; done; echo first >> order",
    );
    let holder = scratch.start(&["run", "holder"]);
    scratch.wait_for_run("holder", "running");
    let waiter = scratch.start(&[
        "exec",
        "--name",
        "late",
        "--lock",
        "db",
        "--",
        "sh",
        "-c",
        "echo second >> order",
    ]);
    scratch.wait_for_run("late", "queued");
    scratch.write("go", "");
    holder.wait().success();
    waiter.wait().prints("");
    assert_eq!(scratch.read("order"), "first\nsecond\n");
}

#[test]
fn with_no_workspace_it_makes_the_users_own() {
    let scratch = Scratch::bare("anywhere");
    scratch.run(&["exec", "--", "echo", "hi"]).prints("hi\n");
    assert!(scratch.home.join(".config/tools/tools.d").is_dir());
    assert_eq!(std::fs::read_dir(&scratch.root).unwrap().count(), 0);
    assert_eq!(scratch.runs()[0]["tool_name"], "echo");
}

#[test]
fn the_command_runs_although_nothing_can_be_recorded_unless_it_needs_a_lock() {
    for (file, content) in [
        ("tools.yaml", "retention: [broken"),
        (".tools", "no folder"),
        (
            ".tools/graph.db",
            "This is not a database, and never was one.",
        ),
    ] {
        let scratch = Scratch::new();
        scratch.write(file, content);
        scratch
            .run(&["exec", "--", "sh", "-c", "echo once; exit 5"])
            .exits(5)
            .stdout_has("once\n")
            .stderr_has("is not recorded");
        scratch
            .run(&["exec", "--timeout", "100ms", "--", "sleep", "30"])
            .exits(124);
        let locked = scratch.run(&["exec", "--lock", "db", "--", "touch", "ran"]);
        assert_ne!(locked.stderr_has("was not run").code, Some(0));
        assert!(!scratch.exists("ran") && !scratch.exists("logs"), "{file}");
    }
    Scratch::new()
        .shell(r"tools exec -- printf %s $'caf\xe9' | wc -c | xargs")
        .gives("4\n")
        .stderr_has("not UTF-8");
}

#[test]
fn a_killed_one_is_interrupted_and_fails_its_check_in() {
    let scratch = Scratch::new();
    scratch.trigger("dump", "check_in: true");
    let hold = "touch began; sleep 60";
    let running = scratch.start(&["exec", "--name", "dump", "--", "sh", "-c", hold]);
    wait_for("the command", || scratch.exists("began").then_some(()));
    drop(running);
    assert_eq!(
        scratch.wait_for_run("dump", "interrupted")["hint"],
        json!(null)
    );
    assert_eq!(
        scratch.json(&["triggers", "show", "dump"])["health"],
        "failing"
    );
    scratch
        .run(&["exec", "--name", "dump", "--", "true"])
        .prints("");
    scratch.run(&["status", "--check"]).success();
}

#[test]
fn a_line_that_works_in_a_shell_works_behind_it() {
    let scratch = Scratch::new();
    scratch.write("real/job.txt", "echo \"${PWD##*/} [$1]\"; exit 3\n");
    scratch
        .shell("ln -s real link; cd link; install job.txt job; tools exec -- ./job 'a b'")
        .exits(3)
        .stdout_has("link [a b]\n");
    assert_eq!(
        scratch.runs()[0]["scope"]["command"],
        json!(["./job", "a b"])
    );
    scratch
        .shell("mkdir gone; cd gone; rmdir ../gone; tools exec -- echo hi")
        .gives("hi\n")
        .stderr_has("has been removed");
}

#[test]
fn a_lock_without_a_name_runs_nothing() {
    let scratch = Scratch::new();
    scratch
        .run(&["exec", "--lock", "", "--", "touch", "ran"])
        .fails(2, "needs a name");
    assert!(!scratch.exists("ran"));
}

#[test]
fn two_of_its_records_share_a_page() {
    let scratch = Scratch::new();
    scratch.trigger("check-queue", "check_in: true");
    scratch
        .shell("cd /; for n in $(seq 20); do tools -C \"$OLDPWD\" exec -q --name check-queue -- echo the queue is empty and all 4 workers are idle; done")
        .prints("");
    let sql = "SELECT count(*) FROM dbstat WHERE name = 'runs' AND pagetype = 'leaf'";
    let database = scratch.database("graph.db");
    let pages: i64 = database.query_row(sql, [], |row| row.get(0)).unwrap();
    assert!(pages <= 11, "{pages}");
}
