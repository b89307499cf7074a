//! Users' SQL on a database of their own.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Output, Scratch, id_of};

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

fn with_shop() -> (Scratch, Connection) {
    let scratch = Scratch::new();
    let shop = Connection::open(scratch.path("shop.db")).unwrap();
    shop.execute_batch("CREATE TABLE items (name TEXT UNIQUE); INSERT INTO items VALUES ('hinge')")
        .unwrap();
    (scratch, shop)
}

/// Defines the tool `q` on shop.db, with any further fields.
fn define<'a>(scratch: &'a Scratch, sql: &str, mut fields: Value) -> &'a Scratch {
    (fields["query"], fields["database"]) = (json!(sql), json!("shop.db"));
    scratch.write("tools.d/q.yaml", fields.to_string())
}

fn query(scratch: &Scratch, sql: &str) -> Output {
    define(scratch, sql, json!({})).run(&["run", "q"])
}

fn items(shop: &Connection) -> String {
    shop.query_row("SELECT group_concat(name) FROM items", [], |row| row.get(0))
        .unwrap()
}

#[test]
fn values_arrive_unchanged_as_one_value() {
    let (scratch, _) = with_shop();
    define(
        &scratch,
        "SELECT :text",
        json!({"scope_keys": ["text"], "returns": "value"}),
    );
    for text in [
        "a b",
        "it's",
        "$(touch x)",
        "{{ 7*7 }}",
        "'; DROP TABLE items; --",
        "two\nlines",
        ":text",
        "007",
    ] {
        assert_eq!(scratch.json(&["run", "q", "--text", text])["output"], text);
    }
}

#[test]
fn parameters_bind_by_their_json_type_and_an_omitted_one_is_null() {
    let (scratch, _) = with_shop();
    let schema =
        json!({"type": "object", "properties": {"a": {}, "b": {}, "c": {}, "d": {}, "gone": {}}});
    define(
        &scratch,
        "SELECT :a a, :b b, :c c, :d ->> 'k' d, :gone gone",
        json!({"input_schema": schema, "returns": "row"}),
    );
    let input = r#"{"a": 1.5, "b": true, "c": [1, "x"], "d": {"k": 9007199254740993}}"#;
    let row = scratch
        .run_with_stdin(&["run", "q", "--input", "-"], input)
        .success()
        .json();
    assert_eq!(
        row,
        json!({"a": 1.5, "b": 1, "c": "[1,\"x\"]", "d": 9_007_199_254_740_993_i64, "gone": null})
    );
    for other in ["?", "?1", "@a", "$a"] {
        assert_ne!(
            query(&scratch, &format!("SELECT {other}"))
                .stderr_has("write `:")
                .code,
            Some(0)
        );
    }
}

#[test]
fn every_sqlite_value_has_a_json_form() {
    let (scratch, _) = with_shop();
    let sql = r#"SELECT x'00ff' blob, -9e999 low, CAST(x'ff' AS TEXT) bad, '[1]' tags, '[1]' "list:json", 1 x, 2 x"#;
    let row = json!({"blob": "00ff", "low": "-Infinity", "bad": "\u{fffd}", "tags": "[1]", "list": [1], "x": 1, "x_2": 2});
    assert_eq!(query(&scratch, sql).success().json(), json!([row]));
}

#[test]
fn statements_share_one_transaction_and_the_last_result_counts() {
    let (scratch, shop) = with_shop();
    let script = "CREATE TABLE log (line);
        CREATE TRIGGER logged AFTER INSERT ON items BEGIN INSERT INTO log VALUES (new.name || ';'); END;
        SELECT 1; INSERT INTO items VALUES ('nail'); SELECT line FROM log; DELETE FROM log; -- done";
    define(&scratch, script, json!({}))
        .run(&["validate"])
        .success();
    assert_eq!(
        query(&scratch, script).success().json(),
        json!([{"line": "nail;"}])
    );
    query(
        &scratch,
        "INSERT INTO items VALUES ('screw'); INSERT INTO items VALUES ('hinge')",
    )
    .fails(1, "UNIQUE");
    query(
        &scratch,
        "INSERT INTO items VALUES ('screw'); SELECT fail('not ' || 'today')",
    )
    .fails(1, "not today");
    assert_eq!(items(&shop), "hinge,nail");
}

#[test]
fn sql_stays_on_its_one_database_and_in_its_one_transaction() {
    let (scratch, shop) = with_shop();
    for statement in [
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "COMMIT",
        "SAVEPOINT s",
        "PRAGMA writable_schema = ON",
        "PRAGMA user_version(7)",
        "SELECT load_extension('nothing')",
    ] {
        query(
            &scratch,
            &format!("INSERT INTO items VALUES ('nail'); {statement}"),
        )
        .fails(3, "SQL may not");
        scratch.run(&["validate"]).exits(1);
    }
    assert!(!scratch.exists("other.db"));
    assert_eq!(items(&shop), "hinge");
    query(&scratch, "PRAGMA table_info(items)")
        .success()
        .stdout_has("TEXT");
}

#[test]
fn a_tool_whose_risk_says_read_cannot_write() {
    let (scratch, shop) = with_shop();
    for sql in [
        "DELETE FROM items",
        "SELECT 1; DROP TABLE items",
        "WITH a AS (SELECT 1) UPDATE items SET name = 'x'",
    ] {
        let run = define(&scratch, sql, json!({"risk": "read-local"})).run(&["run", "q"]);
        assert_ne!(run.stderr_has("may only read").code, Some(0));
    }
    assert_eq!(items(&shop), "hinge");
}

#[test]
fn a_missing_database_is_an_error_and_is_not_made() {
    let scratch = Scratch::new();
    query(&scratch, "CREATE TABLE t (x)").fails(1, "shop.db does not exist");
    assert!(!scratch.exists("shop.db"));
    scratch.write(
        "shop.db",
        "this is not a database, but a long enough line of text",
    );
    query(&scratch, "CREATE TABLE t (x)").fails(1, "not a database");
    scratch.write("shop.db", "");
    query(&scratch, "CREATE TABLE t (x)").success();
}

#[test]
fn our_own_databases_cannot_be_named() {
    let scratch = Scratch::new();
    scratch.run(&["note", "add", "x"]).success();
    for name in ["graph.db", "journal.db"] {
        std::os::unix::fs::symlink(scratch.path(".tools").join(name), scratch.path("shop.db"))
            .unwrap();
        query(&scratch, "SELECT 1").fails(3, "own databases");
        std::fs::remove_file(scratch.path("shop.db")).unwrap();
    }
}

#[test]
fn endless_sql_and_a_held_lock_end_at_the_deadline() {
    let (scratch, shop) = with_shop();
    let run = |sql: &str| {
        define(&scratch, sql, json!({"timeout": "200ms"}))
            .run(&["run", "q"])
            .fails(124, "timed out")
    };
    run(&format!("{ENDLESS} SELECT count(*) FROM n"));
    run(&format!(
        "DELETE FROM items; {ENDLESS} INSERT INTO items SELECT max(i) FROM n"
    ));
    assert_eq!(items(&shop), "hinge");
    shop.execute_batch("BEGIN EXCLUSIVE").unwrap();
    run("SELECT * FROM items");
    run("DELETE FROM items");
}

/// An expression for a text of `length` copies of a letter.
fn run_of(letter: char, length: usize) -> String {
    format!("printf('%.*c', {length}, '{letter}')")
}

/// With SQLite's own functions, each of these takes minutes or hours, and never calls the progress handler.
fn slow_expressions() -> Vec<String> {
    let text = run_of('z', 5_000_000);
    let pattern = run_of('z', 40_000);
    let set = format!("{} || 'z'", run_of('b', 1_000_000));
    let nested = format!("length({}{text}{})", "upper(".repeat(20), ")".repeat(20));
    vec![
        format!("{text} LIKE '%' || {pattern} || 'b'"),
        format!("{text} LIKE '%' || {pattern} || 'b' ESCAPE '!'"),
        format!("{text} GLOB '*[' || {} || ']'", run_of('b', 40_000)),
        format!("trim({text}, {set})"),
        format!("ltrim({text}, {set})"),
        format!("rtrim({text}, {set})"),
        format!("unhex({text}, {set})"),
        vec![nested; 500].join(" + "),
    ]
}

#[test]
fn a_query_ends_at_the_deadline_also_inside_a_function() {
    let (scratch, shop) = with_shop();
    for expression in slow_expressions() {
        let sql = format!("DELETE FROM items; SELECT {expression}");
        define(&scratch, &sql, json!({"timeout": "300ms"}))
            .run(&["run", "q"])
            .fails(124, "timed out");
        let on_journal = json!({"query": format!("SELECT {expression}"), "timeout": "300ms"});
        scratch
            .write("tools.d/q.yaml", on_journal.to_string())
            .run(&["run", "q"])
            .fails(124, "timed out");
    }
    assert_eq!(items(&shop), "hinge");
}

#[test]
fn a_cancel_ends_a_query_inside_a_function() {
    let (scratch, _) = with_shop();
    let sql = format!("SELECT {}", slow_expressions()[0]);
    let running = define(&scratch, &sql, json!({})).start(&["run", "q"]);
    let run = scratch.wait_for_run("q", "running");
    scratch.run(&["runs", "cancel", id_of(&run)]).success();
    running.wait().stderr_has("cancelled");
}

#[test]
fn a_long_text_can_be_searched_for_a_long_text() {
    let (scratch, _) = with_shop();
    let text = format!("{} || 'b'", run_of('a', 8_000_000));
    let part = format!("{} || 'b'", run_of('a', 4_000_000));
    let sql = format!("SELECT instr({text}, {part}) at, length(replace({text}, {part}, '')) rest");
    let expected = json!([{"at": 4_000_001, "rest": 4_000_000}]);
    assert_eq!(query(&scratch, &sql).success().json(), expected);
}

#[test]
fn a_short_pattern_uses_an_index_and_a_long_one_writes_once() {
    let (scratch, shop) = with_shop();
    query(
        &scratch,
        "EXPLAIN QUERY PLAN SELECT name FROM items WHERE name GLOB 'hi*'",
    )
    .success()
    .stdout_has("SEARCH items");
    let long = "%".repeat(100);
    let sql =
        format!("INSERT INTO items VALUES ('nail'); DELETE FROM items WHERE name LIKE 'H{long}'");
    query(&scratch, &sql).success();
    assert_eq!(items(&shop), "nail");
}

#[test]
fn too_many_rows_or_bytes_are_an_error() {
    let (scratch, _) = with_shop();
    query(&scratch, &format!("{ENDLESS} SELECT i FROM n")).fails(1, "more than 100000 rows");
    query(&scratch, "SELECT zeroblob(9000000)").fails(1, "more than 16 MiB");
}

#[test]
fn validate_points_at_the_mistake_and_makes_no_file() {
    let (scratch, shop) = with_shop();
    shop.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    drop(shop);
    scratch.tool(
        "own",
        "database: shop.db\nquery: |\n  SELECT 1;\n  SELECT nmae FROM items",
    );
    scratch.tool(
        "absent",
        "database: absent.db\nquery: |\n  SELECT x FROM unknown;\n  SELECT FROM t",
    );
    scratch.tool("journal", "query: SELECT content FROM ntoes");
    let said = scratch.run(&["validate"]).exits(1);
    let said = said.stdout + &said.stderr;
    for expected in [
        "own.yaml:4:10",
        "did you mean `name`",
        "absent.yaml:4:10",
        "did you mean `notes`",
    ] {
        assert!(said.contains(expected), "{expected} in {said}");
    }
    assert_eq!(std::fs::read_dir(&scratch.root).unwrap().count(), 2);
}

#[test]
fn a_blob_is_text_in_the_encoding_of_its_database() {
    let scratch = Scratch::new();
    let database = rusqlite::Connection::open(scratch.path("wide.db")).unwrap();
    let setup = "PRAGMA encoding = 'UTF-16'; CREATE TABLE t AS SELECT 'héllo' AS a";
    database.execute_batch(setup).unwrap();
    let query = "SELECT replace(CAST(a AS BLOB), 'l', 'L') FROM t";
    scratch.tool(
        "t",
        &format!("database: wide.db\nreturns: value\nquery: {query}"),
    );
    assert_eq!(scratch.json(&["run", "t"])["output"], "héLLo");
}
