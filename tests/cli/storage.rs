//! The databases under load, and when the disk or the files are at fault.

use std::collections::BTreeMap;
use std::ffi::OsString;

use serde_json::{Value, json};

use crate::support::served::Served;
use crate::support::system::User;
use crate::support::{Output, Running, Scratch, column};

#[test]
fn sixty_four_processes_make_twenty_runs_each_from_a_fresh_start() {
    let scratch = Scratch::new();
    scratch.tool("echo", "scope_keys: [text]\ncommand: [echo, '{{ text }}']");
    let script =
        |worker| format!("for n in $(seq 20); do tools run echo --text {worker}-$n || exit; done");
    let workers: Vec<_> = (0..64)
        .map(|worker| Running::start(scratch.program("bash").args(["-c", &script(worker)])))
        .collect();
    for (worker, running) in workers.into_iter().enumerate() {
        running.wait().prints(
            &(1..=20)
                .map(|n| format!("{worker}-{n}\n"))
                .collect::<String>(),
        );
    }
    let runs = scratch.runs();
    assert_eq!(column(&runs, "status"), vec!["completed"; 1280]);
    let texts: std::collections::BTreeSet<_> = runs
        .iter()
        .map(|run| run["scope"]["text"].as_str())
        .collect();
    assert_eq!(texts.len(), 1280);
}

#[test]
fn short_processes_keep_the_write_ahead_log_small() {
    let scratch = Scratch::new();
    scratch.tool("noop", "command: ['true']");
    let log_bytes_after_a_run = |_| {
        scratch.run(&["run", "noop"]).success();
        std::fs::metadata(scratch.path(".tools/graph.db-wal")).map_or(0, |log| log.len())
    };
    let sizes: Vec<u64> = (0..60).map(log_bytes_after_a_run).collect();
    assert!(sizes.iter().all(|bytes| *bytes < 512 * 1024), "{sizes:?}");
    assert_eq!(scratch.runs().len(), 60);
}

#[test]
fn a_busy_process_keeps_the_write_ahead_log_within_its_size_and_loses_nothing() {
    let scratch = Scratch::new();
    let items: Vec<u32> = (0..800).collect();
    let step = format!(
        "{{id: each, for_each: {items:?}, parallel: 4, command: [wc, -c, .tools/graph.db-wal]}}"
    );
    scratch.tool("many", &format!("steps: [{step}]"));
    let sums = scratch.run(&["run", "many", "--json"]).success().json();
    let size = |sum: &Value| {
        sum.as_str()
            .unwrap()
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let largest = sums["output"]
        .as_array()
        .unwrap()
        .iter()
        .map(size)
        .max()
        .unwrap();
    assert!(
        (512 * 1024..9 * 1024 * 1024).contains(&largest),
        "{largest}"
    );
    assert_eq!(column(&scratch.runs(), "status"), vec!["completed"; 801]);
    assert_sound(&scratch);
}

/// A workspace with one run and one note, all in the main database files.
pub fn used_workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("mark", "script: echo >> marks")
        .run(&["run", "mark"])
        .success();
    scratch.run(&["note", "add", "kept"]).success();
    for name in ["graph.db", "journal.db"] {
        scratch
            .database(name)
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .unwrap();
    }
    scratch
}

#[track_caller]
pub fn assert_sound(scratch: &Scratch) {
    for name in ["graph.db", "journal.db"] {
        let verdict = scratch
            .database(name)
            .query_row("PRAGMA integrity_check", [], |row| row.get(0));
        assert_eq!(verdict, Ok("ok".to_owned()), "{name}");
        let sql = "SELECT count(*) FROM pragma_foreign_key_check";
        let orphans = scratch.database(name).query_row(sql, [], |row| row.get(0));
        assert_eq!(orphans, Ok(0), "{name}");
    }
}

/// Checks that nothing ran unrecorded, nothing was lost, and work goes on.
#[track_caller]
fn assert_unharmed(scratch: &Scratch) {
    assert_sound(scratch);
    assert_eq!((scratch.read("marks").len(), scratch.runs().len()), (1, 1));
    assert_eq!(
        column(
            scratch.json(&["note", "list"]).as_array().unwrap(),
            "content"
        ),
        [json!("kept")]
    );
    scratch.run(&["run", "mark"]).prints("");
}

#[test]
fn a_disk_that_takes_no_more_stops_work_before_it_starts() {
    let scratch = used_workspace();
    for command in ["run mark", "note add lost"] {
        scratch
            .shell(&format!("trap '' XFSZ; ulimit -f 0; exec tools {command}"))
            .fails(1, "free some space");
    }
    assert_unharmed(&scratch);
}

#[test]
fn a_disk_that_fills_during_a_run_leaves_it_to_be_closed_later() {
    let scratch = used_workspace();
    scratch.tool("noisy", "script: head -c 99999 /dev/zero");
    scratch
        .shell("trap '' XFSZ; ulimit -f 48; exec tools run noisy > /dev/null")
        .exits(1)
        .stderr_has("free some space");
    assert!(["failed", "interrupted"].contains(&scratch.runs()[0]["status"].as_str().unwrap()));
    assert_sound(&scratch);
}

#[test]
fn read_only_state_is_a_clear_error() {
    for (names, locked, usual) in [
        (&[".tools/graph.db", ".tools/journal.db"][..], 0o400, 0o600),
        (&[".tools"], 0o500, 0o700),
    ] {
        let scratch = used_workspace();
        names.iter().for_each(|name| scratch.set_mode(name, locked));
        for command in [&["run", "mark"][..], &["note", "add", "lost"]] {
            scratch
                .run_as(User::Ordinary, command)
                .fails(1, "may write to the state folder");
        }
        names.iter().for_each(|name| scratch.set_mode(name, usual));
        scratch.run_as(User::Ordinary, &["note", "list"]).success();
        scratch.reclaim();
        assert_unharmed(&scratch);
    }
}

#[test]
fn a_command_that_only_reads_makes_no_journal() {
    let scratch = Scratch::new();
    scratch.tool("noop", "command: ['true']");
    scratch.run(&["run", "noop"]).success();
    for (command, code) in [
        ("backup copy", 0),
        ("history", 0),
        ("status", 0),
        ("card list", 0),
        ("card show", 2),
        ("chat list", 0),
        ("note list", 0),
        ("note show nothing", 2),
        ("note left-out", 0),
    ] {
        scratch.shell(&format!("tools {command}")).exits(code);
        assert!(!scratch.exists(".tools/journal.db"), "{command}");
    }
    assert!(scratch.exists("copy/graph.db") && !scratch.exists("copy/journal.db"));
    let served = Served::start(&scratch, &[]);
    assert_eq!(served.get("/api/cards"), json!([]));
    assert!(!scratch.exists(".tools/journal.db"));
    scratch.run(&["note", "add", "first"]).success();
    assert_eq!(served.get("/api/notes/days").as_object().unwrap().len(), 1);
}

#[test]
fn state_that_cannot_be_written_can_be_read_and_backed_up() {
    // A checkpoint at exit, or a restored backup, leaves a database without its write-ahead log.
    for preparation in [
        "true",
        "tools note add kept",
        "tools note add kept && tools backup old && rm -r .tools && mv old .tools",
    ] {
        let scratch = Scratch::new();
        scratch.tool("noop", "command: ['true']");
        scratch
            .shell(&format!(
                "tools run noop && {preparation} && chmod -R a-w .tools"
            ))
            .success();
        let run = |command: &[&str]| scratch.run_as(User::Ordinary, command).success();
        run(&["history"]).stdout_has("noop");
        let notes = run(&["note", "list", "--json"]).json();
        assert_eq!(notes == json!([]), preparation == "true");
        run(&["backup", "copy"]);
        scratch.reclaim();
        scratch
            .shell("chmod -R u+w .tools && rm -r .tools && mv copy .tools")
            .success();
        assert_eq!(scratch.runs().len(), 1);
        assert_eq!(scratch.json(&["note", "list"]), notes);
    }
}

fn databases(scratch: &Scratch) -> BTreeMap<OsString, Vec<u8>> {
    ["graph.db", "journal.db"]
        .map(|name| {
            (
                name.into(),
                std::fs::read(scratch.path(".tools").join(name)).unwrap(),
            )
        })
        .into()
}

#[test]
fn a_corrupt_database_is_named_and_left_as_it_is() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [Damage; 3] = [
        |bytes| bytes[..100].fill(b'x'),
        |bytes| bytes[2048..].fill(0xAA),
        |bytes| bytes.truncate(5000),
    ];
    for (name, command) in [
        ("graph.db", &["run", "mark"][..]),
        ("journal.db", &["note", "add", "lost"]),
    ] {
        for damage in damages {
            let scratch = used_workspace();
            let mut bytes = databases(&scratch)
                .remove(std::ffi::OsStr::new(name))
                .unwrap();
            damage(&mut bytes);
            let before = databases(scratch.write(&format!(".tools/{name}"), bytes));
            scratch
                .run(command)
                .fails(1, name)
                .stderr_has("tools backup");
            assert!(
                databases(&scratch) == before && scratch.read("marks").len() == 1,
                "{name} was changed"
            );
        }
    }
}

#[test]
fn a_result_that_cannot_be_written_is_an_error() {
    let scratch = Scratch::new();
    scratch.tool("greet", "command: [echo, hello]");
    let read_only = std::fs::File::open(scratch.path("tools.d/greet.yaml")).unwrap();
    Output::of(scratch.command(&["run", "greet"]).stdout(read_only))
        .fails(1, "cannot write to standard output");
}
