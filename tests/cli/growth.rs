//! A long history: listing it, and getting its space back.

use serde_json::Value;

use crate::support::{Scratch, column, repository};

/// Makes one real run of `a`, and then `count` copies of it whose output is the SQL expression `output`.
fn with_copies(scratch: Scratch, count: usize, output: &str) -> Scratch {
    scratch
        .tool("a", "command: ['true']")
        .run(&["run", "a"])
        .success();
    let database = scratch.database("graph.db");
    let others = "SELECT group_concat(name) FROM pragma_table_info('runs') WHERE name NOT IN ('seq', 'run_id', 'cid', 'output')";
    let others: String = database.query_row(others, [], |row| row.get(0)).unwrap();
    let copy = format!(
        "WITH RECURSIVE ids(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ids WHERE n < {count})
         INSERT INTO runs (run_id, cid, output, {others}) SELECT printf('%016x', n), printf('%016x', n), {output}, {others}
         FROM ids, (SELECT * FROM runs ORDER BY seq DESC LIMIT 1);
         PRAGMA wal_checkpoint(TRUNCATE)"
    );
    database.execute_batch(&copy).unwrap();
    scratch
}

const LARGE_OUTPUT: &str = "json_quote(hex(zeroblob(30000)))";

#[test]
fn a_long_table_has_one_header_and_columns_that_suit_every_row() {
    let scratch = Scratch::new();
    scratch
        .tool("the-oldest-and-widest", "command: ['true']")
        .run(&["run", "the-oldest-and-widest"])
        .success();
    let scratch = with_copies(scratch, 1100, "NULL");
    let table = scratch.run(&["history", "-n", "0"]).success().stdout;
    let status_at = table.find("STATUS");
    assert_eq!(table.lines().count(), 1103);
    assert!(
        table
            .lines()
            .skip(1)
            .all(|line| line.find("completed") == status_at),
        "{table:.2000}"
    );
    assert_eq!(
        scratch
            .run(&["history", "-n", "500"])
            .success()
            .stdout
            .lines()
            .count(),
        501
    );
}

#[test]
fn a_long_export_has_every_run_and_edge_in_both_formats() {
    let scratch = with_copies(
        Scratch::new(),
        600,
        "json_quote('two' || char(10) || 'lines')",
    );
    let graph = scratch.json(&["export", "--runs"]);
    assert_eq!(graph["runs"].as_array(), Some(&scratch.runs()));
    let called = column(graph["edges"].as_array().unwrap().iter().rev(), "from");
    assert_eq!(
        (called.len(), called),
        (601, column(&scratch.runs(), "run_id"))
    );
    let yaml = scratch
        .run(&["export", "--runs", "--format", "yaml"])
        .success()
        .stdout;
    assert_eq!(serde_yaml::from_str::<Value>(&yaml).unwrap(), graph);
}

#[test]
#[cfg(target_os = "linux")]
fn a_listing_neither_holds_the_history_in_memory_nor_the_database_while_its_reader_waits() {
    use std::io::Read;

    let scratch = with_copies(Scratch::new(), 1000, LARGE_OUTPUT);
    for listing in [
        "history -n 0 --json",
        "export --runs",
        "export --runs --format yaml",
    ] {
        let mut process = scratch.start_unread(&listing.split(' ').collect::<Vec<_>>());
        let mut reader = process.child().stdout.take().unwrap();
        reader.read_exact(&mut [0; 10]).unwrap();
        let status = std::fs::read_to_string(format!("/proc/{}/status", process.pid())).unwrap();
        let held = status
            .split("RssAnon:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next());
        assert!(
            held.unwrap().parse::<u32>().unwrap() < 30_000,
            "{listing}: {status}"
        );
        scratch.run(&["run", "a"]).success();
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        assert_eq!(
            scratch
                .database("graph.db")
                .query_row(checkpoint, [], |row| row.get(0)),
            Ok(0)
        );
        drop(reader);
        process.wait().prints("");
    }
}

#[test]
fn the_latest_changes_are_kept_and_older_ones_go() {
    let scratch = with_copies(Scratch::new(), 11_000, "NULL");
    let count = "SELECT count(*), max(id) - min(id) + 1 FROM changes";
    let (kept, span): (u32, u32) = scratch
        .database("graph.db")
        .query_row(count, [], |row| row.try_into())
        .unwrap();
    assert!(
        (10_000..10_500).contains(&kept) && kept == span,
        "{kept} of {span}"
    );
}

fn graph_bytes(scratch: &Scratch) -> u64 {
    let size = |name: &str| scratch.path(name).metadata().map_or(0, |file| file.len());
    size(".tools/graph.db") + size(".tools/graph.db-wal")
}

fn pragma(scratch: &Scratch, name: &str) -> i64 {
    scratch
        .database("graph.db")
        .pragma_query_value(None, name, |row| row.get(0))
        .unwrap()
}

fn of_format_1() -> Scratch {
    let scratch = Scratch::new();
    let graph = std::fs::read(repository().join("tests/fixtures/format-1/state/graph.db")).unwrap();
    scratch.write(".tools/graph.db", graph);
    scratch
}

#[test]
fn prune_gives_the_space_back_whichever_release_made_the_database() {
    for scratch in [Scratch::new(), of_format_1()] {
        let scratch = with_copies(scratch, 100, LARGE_OUTPUT);
        assert!(graph_bytes(&scratch) > 6_000_000);
        scratch
            .run(&["prune", "a", "--keep", "2"])
            .prints("removed 99 runs, with their calls and logs\n");
        assert!(
            graph_bytes(&scratch) < 500_000,
            "{} bytes",
            graph_bytes(&scratch)
        );
        assert_eq!(
            scratch.json(&["history", "a"])[1]["output"]
                .as_str()
                .unwrap()
                .len(),
            60_000
        );
        assert_eq!(pragma(&scratch, "auto_vacuum"), 2);
    }
}

#[test]
fn prune_does_not_wait_for_a_reader() {
    let scratch = with_copies(Scratch::new(), 20, LARGE_OUTPUT);
    let reader = scratch.database("graph.db");
    reader
        .execute_batch("BEGIN; SELECT count(*) FROM runs")
        .unwrap();
    scratch
        .run(&["prune", "--keep", "1"])
        .prints("removed 20 runs, with their calls and logs\n");
    scratch.run(&["run", "a"]).prints("");
}
