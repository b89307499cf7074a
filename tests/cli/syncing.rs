//! The graph follows the files, and the workspace and its state are found and kept safely.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Output, Scratch, column};

fn names(scratch: &Scratch) -> Vec<Value> {
    column(scratch.json(&["list"]).as_array().unwrap(), "name")
}

#[test]
fn sync_prints_what_was_added_changed_and_removed() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [ls]")
        .tool("b", "command: [ls]")
        .trigger("t", "schedule_time: 4:00\ninvokes: a");
    scratch
        .run(&["sync", "--dry-run"])
        .success()
        .stdout_has("3 added");
    assert!(!scratch.exists(".tools"));
    scratch
        .run(&["sync"])
        .success()
        .stdout_has("added   trigger t (triggers.d/t.yaml)\n3 added, 0 changed, 0 removed\n");
    scratch.tool("a", "command: [pwd]").trigger(
        "t",
        "# only a comment is new\nschedule_time: 4:00\ninvokes: a",
    );
    std::fs::remove_file(scratch.path("tools.d/b.yaml")).unwrap();
    scratch
        .run(&["sync", "--dry-run"])
        .success()
        .stdout_has("0 added, 1 changed, 1 removed");
    scratch.run(&["sync"]).prints(
        "changed tool a (tools.d/a.yaml)\nremoved tool b (tools.d/b.yaml)\n0 added, 1 changed, 1 removed\n",
    );
    scratch
        .run(&["sync"])
        .prints("0 added, 0 changed, 0 removed\n");
}

#[test]
fn every_command_sees_the_files_as_they_are_now() {
    let scratch = Scratch::new();
    scratch.tool("outer", "steps: [inner]");
    for word in ["one", "two", "six"] {
        scratch.tool("inner", &format!("command: [echo, {word}]"));
        scratch.run(&["run", "outer"]).gives(&format!("{word}\n"));
    }
    std::fs::rename(
        scratch.path("tools.d/inner.yaml"),
        scratch.path("tools.d/other.yaml"),
    )
    .unwrap();
    scratch
        .run(&["run", "outer"])
        .fails(2, "outer calls inner: there is no tool named inner");
    scratch.run(&["run", "other"]).prints("six\n");
    scratch
        .run(&["run", "othre"])
        .fails(2, "did you mean `other`?");
}

#[test]
fn a_broken_file_stops_no_other_tool_and_deletes_nothing() {
    let scratch = Scratch::new();
    for number in 0..10 {
        scratch.tool(
            &format!("file{number}"),
            &format!("name: t{number}\ncommand: [echo, {number}]"),
        );
    }
    scratch.run(&["sync"]).success();
    for broken in ["name: t3\ncommand: [echo", "comand: [ls]", "", "\u{0}"] {
        scratch.tool("file3", broken);
        scratch.run(&["run", "t4"]).prints("4\n");
        scratch
            .run(&["run", "t3"])
            .fails(2, "the tool t3 is broken\ntools.d/file3.yaml:");
        scratch.run(&["sync"]).exits(1).stdout_has("0 removed");
        assert_eq!(names(&scratch).len(), 10);
    }
    scratch
        .run(&["list"])
        .success()
        .stdout_has("[broken]")
        .stderr_has("tools.d/file3.yaml");
    scratch.tool("file3", "name: t3\ncommand: [echo, mended]");
    scratch.run(&["run", "t3"]).prints("mended\n");
}

#[test]
fn a_folder_that_cannot_be_read_is_no_deletion() {
    let scratch = Scratch::new();
    scratch
        .write("mount/a.yaml", "command: [ls]")
        .shell("ln -s ../mount tools.d/shared && tools sync && mv mount away")
        .success();
    scratch
        .run(&["sync"])
        .exits(1)
        .stdout_has("0 removed")
        .stderr_has("symlink to nothing");
    assert_eq!(names(&scratch), ["a"]);
}

#[test]
fn removing_one_of_two_claims_mends_the_name() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [echo, first]")
        .run(&["sync"])
        .success();
    scratch
        .tool("copy", "name: a\ncommand: [echo, second]")
        .run(&["sync"])
        .exits(1);
    scratch.run(&["run", "a"]).fails(2, "defined twice");
    std::fs::remove_file(scratch.path("tools.d/a.yaml")).unwrap();
    scratch.run(&["run", "a"]).prints("second\n");
}

#[test]
fn stale_edges_go_and_history_stays() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [echo]")
        .tool("b", "command: [echo]")
        .tool("boss", "prompt: Go.\ncan_call: [a, b]");
    scratch
        .trigger("t", "schedule_time: 4:00\ninvokes: b")
        .run(&["run", "b"])
        .success();
    assert_eq!(
        column(
            scratch.json(&["export", "--runs"])["edges"]
                .as_array()
                .unwrap(),
            "type"
        ),
        ["CAN_CALL", "CAN_CALL", "INVOKES", "CALLED"]
    );
    scratch.tool("boss", "prompt: Go.\ncan_call: [a]");
    std::fs::remove_file(scratch.path("tools.d/b.yaml")).unwrap();
    scratch
        .run(&["sync"])
        .exits(1)
        .stderr_has("triggers.d/t.yaml:2:10: error: there is no tool named b");
    assert_eq!(
        scratch.json(&["export", "--runs"])["edges"],
        json!([{"type": "CAN_CALL", "from": "boss", "to": "a"}])
    );
    assert_eq!(scratch.json(&["history", "b"])[0]["status"], "completed");
}

#[test]
fn the_workspace_is_found_by_flag_variable_ancestor_then_config() {
    let scratch = Scratch::new();
    for (folder, word) in [
        (".", "ancestor"),
        ("../flag", "flag"),
        ("../variable", "variable"),
        ("../home/.config/tools", "config"),
    ] {
        scratch.write(
            &format!("{folder}/tools.d/where.yaml"),
            format!("command: [echo, {word}]"),
        );
    }
    let script = "mkdir -p a/b; cd a/b; TOOLS_HOME=../../../variable tools run where -C ../../../flag
                  TOOLS_HOME=../../../variable tools run where; tools run where; cd ~; tools run where";
    scratch
        .shell(script)
        .prints("flag\nvariable\nancestor\nconfig\n");
    scratch
        .run(&["-C", "a", "list"])
        .fails(2, "has no tools.d folder");
    Scratch::bare("empty")
        .run(&["list"])
        .fails(2, "`tools init`");
}

#[test]
fn another_users_workspace_must_be_chosen_on_purpose() {
    let scratch = Scratch::new();
    scratch.tool("a", "command: [echo, ran]");
    // Only root can give a folder away.
    if std::os::unix::fs::chown(scratch.path("tools.d"), Some(54321), None).is_ok() {
        scratch.run(&["run", "a"]).fails(2, "-C");
    }
    scratch.run(&["validate"]).success();
    scratch.run(&["-C", ".", "run", "a"]).prints("ran\n");
}

#[test]
fn state_is_private_ignores_itself_and_can_be_moved() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: ['true']")
        .run(&["run", "a"])
        .prints("");
    assert_eq!(
        scratch
            .path(".tools")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    assert_eq!(scratch.read(".tools/.gitignore"), "*\n");
    scratch
        .settings("state_dir: ~/state")
        .run(&["run", "a"])
        .success();
    assert!(scratch.home.join("state/graph.db").exists());
    Output::of(
        scratch
            .command(&["run", "a"])
            .env("TOOLS_STATE_DIR", "moved"),
    )
    .success();
    assert!(scratch.exists("moved/graph.db"));
}

#[test]
fn a_database_from_a_newer_release_is_refused_untouched() {
    for (name, arguments) in [
        ("graph.db", ["run", "count"]),
        ("journal.db", ["run", "count"]),
    ] {
        let scratch = Scratch::new();
        scratch
            .tool("count", "query: SELECT count(*) FROM notes")
            .run(&arguments)
            .success();
        scratch
            .database(name)
            .execute_batch("PRAGMA user_version = 99")
            .unwrap();
        let before = std::fs::read(scratch.path(".tools").join(name)).unwrap();
        scratch
            .run(&arguments)
            .fails(1, "newer release")
            .stderr_has(name);
        assert!(before == std::fs::read(scratch.path(".tools").join(name)).unwrap());
    }
}

#[test]
fn sixteen_processes_share_a_fresh_database_and_an_existing_one() {
    let scratch = Scratch::new();
    scratch.tool(
        "a",
        "query: INSERT INTO notes (content) VALUES ('x') RETURNING 1\nreturns: value",
    );
    for round in 1..=2 {
        let started: Vec<_> = (0..16).map(|_| scratch.start(&["run", "a"])).collect();
        started
            .into_iter()
            .for_each(|process| drop(process.wait().prints("1\n")));
        assert_eq!(scratch.json(&["show", "a"])["run_count"], 16 * round);
    }
}
