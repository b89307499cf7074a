//! `run --watch`.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::{await_log, log, workspace};
use crate::support::{Running, Scratch, wait_for};

/// Starts `run --watch`. What it says goes to the file `said`, beside the workspace.
fn start_watching(scratch: &Scratch) -> Running {
    let mut bash = scratch.program("bash");
    Running::start(bash.args(["-c", "exec tools run main --watch 2>> ../said"]))
}

/// Waits until the watcher has ended `count` runs, and checks that it starts no other.
#[track_caller]
fn await_rest(scratch: &Scratch, count: usize) {
    let ended = || {
        let said = std::fs::read_to_string(scratch.path("../said"));
        said.unwrap_or_default().matches("watching").count()
    };
    wait_for(&format!("{count} runs"), || {
        (ended() >= count).then_some(())
    });
    std::thread::sleep(Duration::from_millis(400));
    assert_eq!(ended(), count);
}

#[test]
fn watch_runs_again_on_a_change_also_after_a_failure() {
    let scratch = workspace("deps: [build]\nscript: 'true'");
    scratch
        .tool(
            "build",
            "sources: [src]\nscript: echo $(cat src/a) >> log; ! grep -q bad src/a",
        )
        .write("src/a", "first\n");
    let watching = scratch.start(&["run", "main", "--watch"]);
    await_log(&scratch, "first");
    for word in ["bad", "mended"] {
        scratch.write("src/a", format!("{word}\n"));
        await_log(&scratch, word);
    }
    watching.signal(Signal::SIGINT);
    watching.wait().dies_of_interrupt();
    assert_eq!(log(&scratch), "first bad mended");
    scratch
        .tool("plain", "script: 'true'")
        .run(&["run", "plain", "--watch"])
        .fails(2, "nothing to watch");
}

#[test]
fn it_hears_of_new_folders_replaced_ones_links_and_scripts_and_of_nothing_else() {
    let scratch = workspace(
        "sources: ['src/**/*.c', '!src/vendor', later/deep/x]\ngenerates: [src/stamp.c]\ncommand: [sh, build]",
    );
    scratch.write("build", "echo $$ > src/stamp.c");
    scratch
        .shell("mkdir -p src/vendor; touch src/a.c far; ln -s ../far src/link.c")
        .success();
    let _watching = start_watching(&scratch);
    await_rest(&scratch, 1);
    scratch
        .shell("touch src/vendor/v.c src/notes.txt other.c; cat src/a.c")
        .success();
    await_rest(&scratch, 1);
    let changes = [
        "mkdir -p src/new/deep; echo 1 > src/new/deep/b.c",
        "echo 2 > src/new/deep/b.c",
        "echo 3 > far",
        "echo '# more' >> build",
        "mkdir -p later/deep; echo 4 > later/deep/x",
        "mkdir next; echo 5 > next/a.c; mv src old; mv next src",
        "echo 6 > src/a.c",
    ];
    for (index, change) in changes.iter().enumerate() {
        scratch.shell(change).success();
        await_rest(&scratch, index + 2);
    }
}

#[test]
fn an_edit_during_a_run_starts_the_next() {
    let scratch = workspace("sources: [in]\nscript: sh hold $(cat in)");
    scratch.write("in", "first").write("second.go", "");
    let _watching = start_watching(&scratch);
    await_log(&scratch, "first");
    scratch.write("in", "second").write("first.go", "");
    await_rest(&scratch, 2);
    assert_eq!(log(&scratch), "first second");
}

#[test]
fn what_one_step_generates_for_another_starts_no_run() {
    let scratch = workspace("sources: [src]\nsteps: [generate, pack]");
    scratch
        .tool("generate", "sources: [schema]\ngenerates: [src/gen]\nscript: mkdir -p src/gen; echo $$ > src/gen/a")
        .tool("pack", "sources: [src]\nscript: 'true'");
    scratch.write("src/main", "").write("schema", "1");
    let _watching = start_watching(&scratch);
    await_rest(&scratch, 1);
    scratch.write("schema", "2");
    await_rest(&scratch, 2);
}

#[test]
fn a_save_during_each_of_several_runs_is_not_lost() {
    let scratch = workspace("sources: [in]\nscript: sh hold $(cat in)");
    scratch.write("in", "v1").write("v4.go", "");
    let _watching = start_watching(&scratch);
    for version in 1..=3 {
        await_log(&scratch, &format!("v{version}"));
        scratch
            .write("in", format!("v{}", version + 1))
            .write(&format!("v{version}.go"), "");
    }
    await_rest(&scratch, 4);
    assert_eq!(log(&scratch), "v1 v2 v3 v4");
}

#[test]
fn a_tool_that_always_writes_among_its_sources_waits_ever_longer_but_not_after_an_edit() {
    for write in [
        "echo more >> src/own",
        "rm -f src/tmp.*; mktemp src/tmp.XXXXXX",
    ] {
        let scratch = workspace(&format!("sources: [src]\nscript: {write}"));
        scratch.write("src/in", "").write("src/own", "");
        let _watching = start_watching(&scratch);
        await_rest(&scratch, 4);
        let said = scratch.read("../said");
        assert!(said.contains("the next waits for 10 seconds"), "{said}");
        scratch.write("src/in", "edited");
        await_rest(&scratch, 5);
        assert!(scratch.read("../said").contains("waits for 60 seconds"));
        scratch.write("src/in", "again");
        await_rest(&scratch, 6);
        assert!(scratch.read("../said").contains("the tool's own write"));
    }
}

#[test]
fn restart_ends_the_run_that_is_under_way_each_time() {
    let scratch = workspace(
        "sources: [src]
generates: [src/pid]
deps: [{script: touch src/formatted}]
script: echo $$ > src/pid; cat src/a >> log; exec sleep 300
finally: [{script: echo end >> log}]",
    );
    scratch.write("src/a", "v1\n");
    let watching = scratch.start(&["run", "main", "--watch", "--restart"]);
    await_log(&scratch, "v1");
    for version in ["v2", "v3", "v4", "v5"] {
        let server = scratch.pid_in("src/pid");
        scratch.write("src/a", format!("{version}\n"));
        await_log(&scratch, version);
        assert!(!crate::support::system::is_alive(server));
    }
    std::thread::sleep(Duration::from_millis(400));
    assert_eq!(log(&scratch), "v1 end v2 end v3 end v4 end v5");
    watching.signal(Signal::SIGTERM);
    let said = watching.wait().exits(130).stderr;
    assert_eq!(
        said.matches("src/a changed; restarting").count(),
        4,
        "{said}"
    );
    assert_eq!(said.matches("error:").count(), 1, "{said}");
    scratch
        .run(&["run", "main", "--restart"])
        .fails(2, "only with --watch");
}
