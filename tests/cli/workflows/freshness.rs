//! When a tool with `sources` is up to date.

use std::fs::File;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{assert_reasons, await_log, run_main, waiting_ids, why, workspace};
use crate::support::served::Served;
use crate::support::{Scratch, id_of};

const BUILD: &str = "
input_schema: {properties: {mode: {type: string, default: debug}}}
sources: ['src/**/*.c', '!src/vendor']
generates: ['out/*.o']
script: test ! -e broken; mkdir -p out; touch out/a.o out/b.o
";

fn runs(scratch: &Scratch, flags: &[&str]) -> bool {
    let run = scratch.json(&[&["run", "main"], flags].concat());
    assert_eq!(
        run["status"] == "skipped",
        run["hint"] == "it is up to date"
    );
    run["status"] == "completed"
}

#[test]
fn a_run_is_skipped_while_content_input_definition_and_outputs_are_as_they_were() {
    let scratch = workspace(BUILD);
    scratch.write("src/a.c", "a");
    assert!(runs(&scratch, &[]));
    for (change, is_a_change) in [
        ("touch src/a.c", false),
        (
            "echo > src/notes.txt; mkdir src/vendor; echo > src/vendor/x.c",
            false,
        ),
        ("echo b > src/a.c", true),
        ("mkdir src/deep; echo > 'src/deep/b [1].c'", true),
        ("mv src/a.c src/z.c", true),
        ("rm src/z.c", true),
        ("rm out/b.o", true),
        ("echo 'timeout: 1m' >> tools.d/main.yaml", true),
    ] {
        scratch.shell(change).success();
        assert_eq!(
            (runs(&scratch, &[]), runs(&scratch, &[])),
            (is_a_change, false),
            "{change}"
        );
    }
    assert!(
        runs(&scratch, &["--force"])
            && runs(&scratch, &["--mode", "release"])
            && runs(&scratch, &[])
    );

    scratch
        .write("broken", "")
        .run(&["run", "main", "--force"])
        .exits(1);
    scratch.shell("rm broken").success();
    assert!(
        runs(&scratch, &[]),
        "a failure may have left the outputs half made"
    );
}

#[test]
fn other_content_with_the_same_size_and_time_is_a_change_also_once_times_are_trusted() {
    let scratch = workspace(BUILD);
    scratch.write("src/a.c", "one");
    let time = scratch
        .path("src/a.c")
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    for (content, age) in [("two", 0), ("six", 3200)] {
        std::thread::sleep(Duration::from_millis(age));
        runs(&scratch, &[]);
        scratch.write("src/a.c", content);
        File::options()
            .write(true)
            .open(scratch.path("src/a.c"))
            .unwrap()
            .set_modified(time)
            .unwrap();
        assert!(runs(&scratch, &[]));
    }
}

#[test]
fn an_edit_during_the_run_and_sources_that_match_nothing_are_not_up_to_date() {
    let scratch = workspace("sources: [in.txt]\nscript: echo more >> in.txt");
    scratch.write("in.txt", "");
    assert!(runs(&scratch, &[]) && runs(&scratch, &[]));
    scratch.tool("main", "sources: ['scr/*.c']\nscript: 'true'");
    assert!(runs(&scratch, &[]) && runs(&scratch, &[]));
}

#[test]
fn shell_tests_say_up_to_date_or_must_not_start() {
    let scratch = workspace(
        "
        input_schema: {properties: {file: {type: string, default: made}}}
        preconditions: [{script: test -e key, message: there is no key}, test -e lid]
        up_to_date: ['test -e \"$ARG_FILE\"']
        script: touch made",
    );
    let refused = run_main(&scratch, 1);
    assert_eq!(refused["error"], "there is no key");
    assert_eq!(refused["children"][0]["status"], "failed");
    scratch
        .write("key", "")
        .run(&["run", "main", "--force"])
        .fails(1, "a precondition is not met: test -e lid");
    scratch.write("lid", "");
    assert!(runs(&scratch, &[]) && !runs(&scratch, &[]) && runs(&scratch, &["--force"]));
    scratch
        .run(&["run", "main"])
        .success()
        .stderr_has("main was skipped: it is up to date");
}

#[test]
fn the_reason_names_the_source_or_the_output_that_changed() {
    let scratch = workspace(
        "sources: [site, '*.js{,x}']\ngenerates: [live]\nscript: rm -rf live; cp -r site live",
    );
    scratch.write("site/index.html", "hello").write("a.js", "");
    assert_reasons(
        &scratch,
        &[
            ("true", "no earlier success is known"),
            ("echo deny > site/.htaccess", "`site/.htaccess` was added"),
            ("echo 1 > a.js", "`a.js` changed"),
            ("echo 1 > site/index.html~", "`site/index.html~` was added"),
            ("chmod +x site/index.html", "`site/index.html` changed"),
            ("mkdir site/empty", "`site/empty/` was added"),
            // macOS refuses a name that is not UTF-8.
            #[cfg(target_os = "linux")]
            ("touch site/$'\\xfc'", r"`site/\xfc` was added"),
            ("rm a.js", "`a.js` was removed"),
            ("touch b.jsx c.jsx", "`b.jsx` and 1 other file changed"),
            ("echo other > live/index.html", "`live/index.html` changed"),
            (": > live/.htaccess", "`live/.htaccess` changed"),
            ("touch live/stray", "`live/stray` was added"),
            (
                "touch live/index.html site/index.html; mkfifo pipe.js",
                "skipped",
            ),
        ],
    );
    assert_eq!(why(&scratch, &["--force"]), "it was forced");
    scratch
        .run(&["runs", "show", id_of(&scratch.runs()[0])])
        .stdout_has("it was forced");
}

#[test]
fn going_back_to_an_earlier_input_runs_it_unless_each_input_has_its_own_outputs() {
    let deploy =
        "scope_keys: [release]\nsources: ['{{ release }}/*']\nscript: cp $ARG_RELEASE/f live";
    let scratch = workspace(deploy);
    scratch.write("v1/f", "one").write("v2/f", "two");
    let release = |name| why(&scratch, &["--release", name]);
    release("v1");
    release("v2");
    assert_eq!(release("v1"), "the input `release` changed");
    assert_eq!(scratch.read("live"), "one");

    scratch.tool(
        "main",
        &format!("{deploy}-$ARG_RELEASE\ngenerates: ['live-{{{{ release }}}}']"),
    );
    release("v1");
    release("v2");
    assert_eq!([release("v1"), release("v2")], ["skipped", "skipped"]);
}

#[test]
fn a_source_that_was_changed_back_during_the_run_makes_the_next_run_happen() {
    for edit in [
        "echo b > in; echo a > in; touch -r old in",
        "mv in away; mv away in",
    ] {
        let scratch = workspace("sources: [in]\nscript: sh hold work");
        scratch
            .shell("echo a > in; touch -r in old; sleep 0.05")
            .success();
        let running = scratch.start(&["run", "main"]);
        await_log(&scratch, "work");
        scratch.shell(&format!("{edit}; touch work.go")).success();
        running.wait().success();
        assert_reasons(&scratch, &[("true", "`in` changed during its last run")]);
    }
}

#[test]
fn a_file_that_is_both_source_and_output_counts_once_a_run_leaves_its_content() {
    let scratch = workspace(
        "sources: ['*.txt']\ngenerates: ['*.txt']\nscript: sed -i.old s/a/A/ *.txt; sh hold work",
    );
    scratch.write("one.txt", "a");
    let running = scratch.start(&["run", "main"]);
    await_log(&scratch, "work");
    scratch.write("one.txt", "ab").write("work.go", "");
    running.wait().success();
    assert_eq!(why(&scratch, &[]), "`one.txt` changed during its last run");
    assert_eq!(scratch.read("one.txt"), "Ab");
    assert_reasons(
        &scratch,
        &[("true", "`one.txt` changed during its last run")],
    );
}

#[test]
fn a_tool_that_links_to_its_source_or_sets_its_mode_comes_to_be_up_to_date() {
    for work in ["chmod 644 in", "rm -f out; ln in out"] {
        let scratch = workspace(&format!("sources: [in]\nscript: sleep 0.02; {work}"));
        scratch.write("in", "a");
        why(&scratch, &[]);
        assert_reasons(
            &scratch,
            &[
                ("true", "`in` changed during its last run"),
                ("echo b > in", "`in` changed"),
                ("chmod 600 in", "skipped"),
            ],
        );
    }
}

#[test]
fn a_dependency_whose_source_changed_during_its_run_makes_its_caller_run_again() {
    let scratch = workspace("deps: [lib]\nsources: [hold]\nscript: cp lib.o app");
    let editing = "test -e edited || echo b | tee edited > lib.c; cp lib.c lib.o; echo a > copy; cmp -s copy lib.c || cp copy lib.c";
    scratch
        .tool("lib", &format!("sources: [lib.c]\nscript: {editing}"))
        .write("lib.c", "a\n");
    why(&scratch, &[]);
    assert_eq!(scratch.read("app"), "b\n");
    assert_reasons(&scratch, &[("true", "the result of lib changed")]);
    assert_eq!(scratch.read("app"), "a\n");
}

#[test]
fn a_retry_that_kept_a_result_does_not_make_the_tool_up_to_date() {
    const CHECK: &str = "{script: test ! -e broken; cp middle out}";
    for (work, reason) in [
        (
            format!("steps: [copy, {CHECK}]"),
            "copy may have work to do",
        ),
        ("steps: [both]".into(), "copy may have work to do"),
        (
            format!("deps: [copy]\nsteps: [{CHECK}]"),
            "the result of copy changed",
        ),
    ] {
        let scratch = workspace(&format!("sources: [in]\n{work}"));
        scratch
            .tool("copy", "script: cp in middle")
            .tool("both", &format!("steps: [copy, {CHECK}]"))
            .write("in", "old")
            .write("broken", "");
        let failed = run_main(&scratch, 1);
        let retry = format!(
            "rm broken; echo new > in; tools runs retry {}",
            id_of(&failed)
        );
        assert_reasons(&scratch, &[(&retry, reason)]);
        assert_eq!(scratch.read("out"), "new\n");
    }
}

#[test]
fn a_tool_runs_when_a_dependency_made_something_else_however_long_ago() {
    let scratch = workspace(
        "deps: [libs]\nsources: [main.c]\ngenerates: [app]\nscript: cat main.c lib.o > app",
    );
    scratch
        .tool("libs", "deps: [lib, install, tested]\nscript: echo $$")
        .tool(
            "lib",
            "sources: [lib.c]\ngenerates: [lib.o]\nscript: head -1 lib.c > lib.o",
        )
        .tool("install", "sources: [packages]\nscript: 'true'")
        .tool("tested", "up_to_date: [test -e ready]\nscript: touch ready");
    let rebuilt = "the result of libs changed";
    assert_reasons(
        &scratch,
        &[
            (
                "echo a > lib.c; touch main.c packages",
                "no earlier success is known",
            ),
            ("echo b > lib.c", rebuilt),
            ("echo c > lib.c; tools run lib", rebuilt),
            ("echo a comment >> lib.c", "skipped"),
            ("rm lib.o", "skipped"),
            ("echo more > packages", rebuilt),
            ("rm ready; tools run tested", rebuilt),
            ("tools prune --keep 0", "skipped"),
        ],
    );
    assert_eq!(scratch.read("app"), "c\n");
}

#[test]
fn a_workflow_is_not_skipped_over_a_step_that_has_work() {
    let scratch = workspace("sources: [own]\nsteps: [lib]");
    scratch.tool(
        "lib",
        "sources: [lib.c]\ngenerates: [lib.o]\nscript: cp lib.c lib.o",
    );
    assert_reasons(
        &scratch,
        &[
            ("touch own lib.c", "no earlier success is known"),
            ("echo a > lib.c", "`lib.c` changed"),
            ("rm lib.o", "`lib.o` was removed"),
        ],
    );
    let editing = "{script: test -e edited || echo b | tee edited > lib.c}";
    scratch.tool("main", &format!("sources: [own]\nsteps: [lib, {editing}]"));
    why(&scratch, &[]);
    assert_reasons(&scratch, &[("true", "`lib.c` changed")]);
    assert_eq!(scratch.read("lib.o"), "b\n");
}

#[test]
fn a_workflow_follows_its_calls_whatever_they_were_given() {
    let scratch = workspace("sources: [hold]\nsteps: [release]");
    scratch
        .tool(
            "release",
            "steps: [{tool: pack, for_each: [a, b], with: {part: '{{ item }}'}}, {tool: deploy, with: {v: one}}]",
        )
        .tool(
            "pack",
            "scope_keys: [part]\nsources: ['{{ part }}.c']\ngenerates: ['{{ part }}.o']\nscript: sh $ARG_PART.c > $ARG_PART.o",
        )
        .tool("deploy", "deps: [lib]\nscope_keys: [v]\nsources: [hold]\nscript: echo $ARG_V > live")
        .tool("lib", "sources: [lib.c]\nscript: 'true'");
    assert_reasons(
        &scratch,
        &[
            ("touch a.c b.c lib.c", "no earlier success is known"),
            ("tools run deploy --v two", "deploy has run since"),
            ("rm b.o", "`b.o` was removed"),
            ("echo echo > a.c", "`a.c` changed"),
            ("echo > lib.c", "`lib.c` changed"),
            ("tools run pack --part a; tools prune --keep 0", "skipped"),
        ],
    );
    assert_eq!(scratch.read("live"), "one\n");
}

#[test]
fn a_workflow_is_not_skipped_over_a_call_that_only_a_run_can_check() {
    for check in [
        "up_to_date: ['true']",
        "sources: [hold]\nup_to_date: ['true']",
        "sources: [hold]\ncontext: [{id: tag, script: echo 1}]",
    ] {
        let scratch = workspace("sources: [hold]\nsteps: [lib]");
        scratch.tool("lib", &format!("{check}\nscript: 'true'"));
        why(&scratch, &[]);
        assert_eq!(why(&scratch, &[]), "lib may have work to do", "{check}");
        scratch.tool("main", "sources: [hold]\ndeps: [lib]\nscript: 'true'");
        assert_reasons(&scratch, &[("true", "the definition of main changed")]);
    }
}

#[test]
fn a_call_that_was_skipped_for_a_lock_is_made_up_for() {
    let scratch = workspace("sources: [hold]\nsteps: [lib]");
    scratch
        .tool(
            "lib",
            "lock: {name: db, otherwise: skip}\nscript: touch built",
        )
        .tool("holder", "lock: db\nscript: sh hold holder");
    let holder = scratch.start(&["run", "holder"]);
    await_log(&scratch, "holder");
    why(&scratch, &[]);
    scratch.write("holder.go", "");
    holder.wait().success();
    assert_reasons(&scratch, &[("test ! -e built", "lib may have work to do")]);
    assert!(scratch.path("built").exists());
}

#[test]
fn a_success_does_not_stand_if_a_run_that_overlapped_it_is_killed() {
    let scratch = workspace("scope_keys: [v]\nsources: [hold]\nscript: sh hold $ARG_V");
    scratch.write("quick.go", "");
    let slow = scratch.start(&["run", "main", "--v", "slow"]);
    await_log(&scratch, "slow");
    why(&scratch, &["--v", "quick"]);
    slow.signal(Signal::SIGKILL);
    slow.wait();
    let quick = || why(&scratch, &["--v", "quick"]);
    assert_eq!(
        [quick(), quick()],
        ["its last two runs overlapped", "skipped"]
    );
}

#[test]
fn pruning_removes_what_is_remembered_of_removed_tools_and_of_outputs_out_of_use() {
    let mut scratch = workspace(
        "scope_keys: [v]\nsources: [hold]\ngenerates: ['out-{{ v }}']\nscript: touch out-$ARG_V",
    );
    scratch.tool(
        "gone",
        "sources: [hold]\nsteps: [{for_each: [1, 2], parallel: 2, script: sleep 0.1}]",
    );
    scratch.set("TOOLS_NOW", "2030-01-01T10:00:00Z");
    scratch
        .shell("tools run main --v old; tools run main --v used; tools run gone; rm tools.d/gone.yaml; tools list")
        .success();
    scratch.set("TOOLS_NOW", "2030-03-01T10:00:00Z");
    assert_eq!(why(&scratch, &["--v", "used"]), "skipped");
    let rows = || {
        let graph = rusqlite::Connection::open(scratch.path(".tools/graph.db")).unwrap();
        ["fingerprints", "listings", "timings"].map(|table| {
            let sql = format!("SELECT count(*) FROM {table}");
            graph
                .query_row(&sql, [], |row| row.get::<_, u32>(0))
                .unwrap()
        })
    };
    assert_eq!(rows(), [3, 5, 1]);
    scratch.run(&["prune", "--older-than", "30d"]).success();
    assert_eq!(rows(), [1, 2, 0]);
    assert_eq!(why(&scratch, &["--v", "used"]), "skipped");
}

#[test]
fn a_run_that_was_killed_or_overlapped_another_is_not_relied_on() {
    let scratch = workspace("scope_keys: [v]\nsources: [hold]\nscript: sh hold $ARG_V");
    scratch.write("quick.go", "");
    let slow = scratch.start(&["run", "main", "--v", "slow"]);
    await_log(&scratch, "slow");
    assert_eq!(
        why(&scratch, &["--v", "quick"]),
        "its last run did not complete"
    );
    scratch.write("slow.go", "");
    slow.wait().success();
    assert_eq!(
        why(&scratch, &["--v", "slow"]),
        "its last two runs overlapped"
    );

    let killed = scratch.start(&["run", "main", "--v", "killed"]);
    await_log(&scratch, "killed");
    killed.signal(Signal::SIGKILL);
    killed.wait();
    let record = scratch.wait_for_run("main", "interrupted");
    assert_eq!(record["rerun_reason"], "the input `v` changed");
    assert_eq!(
        why(&scratch, &["--v", "slow"]),
        "its last run did not complete"
    );
}

#[test]
fn a_run_that_parked_or_was_retried_counts_only_if_nothing_changed_meanwhile() {
    let scratch = workspace(
        "deps: [lib]\nsources: [in]\nretry: {attempts: 2, delay: 0s}\n\
         steps: [{script: 'test ! -e flaky || ! rm flaky'}, {id: ask, script: 'true', approval: confirm}]",
    );
    scratch.tool(
        "lib",
        "sources: [hold]\ngenerates: [lib.o]\nscript: cp hold lib.o",
    );
    for (meanwhile, reason) in [
        ("", "skipped"),
        ("echo b > in;", "`in` changed during its last run"),
        (
            "MODE=other",
            "the environment variable MODE changed during its last run",
        ),
    ] {
        scratch.write("in", "a").write("flaky", "");
        scratch.run(&["run", "main", "--force"]).exits(4);
        let id = &waiting_ids(&scratch)[0];
        scratch
            .shell(&format!("{meanwhile} tools approve {id}"))
            .success();
        assert_eq!(why(&scratch, &["--yes"]), reason);
    }
}

#[test]
fn the_state_folder_is_never_a_source() {
    let scratch = workspace("sources: [., '!log']\nscript: 'true'");
    assert_reasons(
        &scratch,
        &[("ln -s .tools state", "no earlier success is known")],
    );
    scratch.tool("main", "sources: [state/graph.db]\nscript: 'true'");
    scratch
        .run(&["run", "main"])
        .fails(1, "sources: `state/graph.db` is in the state folder");
}

#[test]
fn a_remote_caller_gets_the_reason_with_secrets_masked() {
    let scratch = workspace("secrets: [TOKEN]\nsources: [in]\nscript: 'true'");
    scratch
        .write(".env", "TOKEN=hunter2hunter2")
        .write("in/a", "");
    let served = Served::start(&scratch, &[]);
    let run = || {
        served
            .post("/api/tools/main/run", serde_json::json!({}))
            .is(200)
    };
    run();
    scratch.write("in/hunter2hunter2.txt", "");
    let run = run();
    let stored = served.get(&format!("/api/runs/{}", id_of(&run)));
    for view in [run, stored] {
        assert_eq!(view["rerun_reason"], "`in/[secret:TOKEN].txt` was added");
    }
    scratch.shell("! grep -rq hunter2 .tools").success();
}
