use std::fs::File;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::{await_log, log, run_main, workspace};
use crate::support::Scratch;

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
fn watch_runs_again_on_a_change_also_after_a_failure() {
    let scratch = workspace("deps: [build]\nscript: 'true'");
    scratch
        .tool(
            "build",
            "sources: [src]\nscript: cat src/a >> log; ! grep -q bad src/a",
        )
        .write("src/a", "first\n");
    let watching = scratch.start(&["run", "main", "--watch"]);
    await_log(&scratch, "first");
    for word in ["bad", "mended"] {
        scratch.write("src/a", format!("{word}\n"));
        await_log(&scratch, word);
    }
    watching.signal(Signal::SIGINT);
    watching.wait().exits(130);
    assert_eq!(log(&scratch), "first bad mended");
    scratch
        .tool("plain", "script: 'true'")
        .run(&["run", "plain", "--watch"])
        .fails(2, "nothing to watch");
}
