//! The packs as definitions, and those of their tools that need no other program.

use serde_json::json;

use crate::support::web::{Response, Web};
use crate::support::{Scratch, column, repository};

#[test]
fn every_pack_validates_strictly_alone_and_each_file_is_named_for_its_definition() {
    let folders: Vec<_> = repository()
        .join("packs")
        .read_dir()
        .unwrap()
        .flatten()
        .collect();
    assert_eq!(folders.len(), 11);
    for folder in folders {
        let pack = folder.file_name().into_string().unwrap();
        let scratch = Scratch::with_pack(&pack, "");
        scratch.run(&["validate", "--strict"]).success();
        let tools = scratch.json(&["list", "--all"]);
        assert_eq!(
            tools.as_array().unwrap().len(),
            folder.path().join("tools.d").read_dir().unwrap().count()
        );
        for tool in tools.as_array().unwrap() {
            let name = tool["name"].as_str().unwrap();
            assert_eq!(tool["file"], format!("tools.d/{pack}/{name}.yaml"));
            assert!(
                name.starts_with(&format!("{pack}."))
                    && tool["builtin"] == true
                    && tool["description"] != ""
            );
            assert!(
                scratch
                    .read(tool["file"].as_str().unwrap())
                    .contains("\nrisk: "),
                "{name} states no risk"
            );
            let runs_its_own =
                tool["mode"] == "command" && tool["requires_vars"].get("torch_python").is_none();
            assert!(
                !runs_its_own || tool["requires"] != json!([]),
                "{name} names no program"
            );
        }
    }
}

#[test]
fn a_missing_setting_is_shown_by_add_list_and_doctor_and_stops_a_chain_before_its_first_step() {
    let scratch = Scratch::new();
    scratch
        .run(&["add", "web"])
        .success()
        .stderr_has("in tools.yaml, under `vars:`, set `search_url` to a SearXNG");
    scratch
        .run(&["list"])
        .success()
        .stdout_has("needs vars.search_url");
    scratch
        .run(&["doctor"])
        .exits(1)
        .stdout_has("vars.search_url is not set; it is needed by web.search");
    scratch.tool("first", "command: [touch, ran]").tool(
        "both",
        "steps: [first, {tool: web.search, with: {query: x}}]",
    );
    for settings in ["", "vars: {search_url: }", "vars: {search_url: ''}"] {
        scratch
            .settings(settings)
            .run(&["run", "both"])
            .fails(1, "web.search needs the setting vars.search_url");
    }
    assert!(!scratch.exists("ran"));
}

#[test]
fn an_optional_secret_is_sent_and_masked_only_when_it_is_set() {
    let web = Web::start(|request, _| {
        let found = json!({"title": request.header("authorization"), "url": "u", "engine": "e"});
        Response::json(200, &json!({"results": [found, {"title": "second"}]}))
    });
    let scratch = Scratch::with_pack("web", &format!("search_url: '{}/search'", web.url));
    let search = || {
        scratch
            .call("web.search", json!({"query": "-a & b", "limit": 1}))
            .success()
            .json()
    };
    assert_eq!(search(), json!([{"title": "", "url": "u", "content": ""}]));
    assert_eq!(web.last().target, "/search?q=-a%20%26%20b&format=json");
    scratch.write(".env", "SEARCH_API_KEY=hunter2");
    assert_eq!(search()[0]["title"], "Bearer [secret:SEARCH_API_KEY]");
    assert_eq!(web.last().header("authorization"), Some("Bearer hunter2"));
}

#[test]
fn the_db_pack_runs_a_callers_sql_with_bound_values() {
    let scratch = Scratch::with_pack("db", "");
    let name = "'; DROP TABLE pets; --";
    let sql = "CREATE TABLE pets (name); INSERT INTO pets VALUES (:name), ('{{ 7*7 }}')";
    scratch
        .write("-pets.db", "")
        .run(&["run", "db.execute", "--database=-pets.db", "--sql", sql])
        .exits(4);
    let changed = scratch.call(
        "db.execute",
        json!({"database": "-pets.db", "sql": sql, "values": {"name": name}}),
    );
    assert_eq!(changed.success().json(), json!({"changes": 2, "rows": []}));
    let tables = scratch
        .call("db.tables", json!({"database": "-pets.db"}))
        .success()
        .json();
    assert_eq!(column(tables.as_array().unwrap(), "name"), ["pets"]);

    let run =
        |tool: &str, sql: &str| scratch.call(tool, json!({"database": "-pets.db", "sql": sql}));
    run("db.query", "DELETE FROM pets").fails(3, "it may only read");
    run("db.query", "SELECT :database").fails(1, "no value was given for `:database`");
    run("db.execute", "ATTACH 'other.db' AS other").fails(3, "ATTACH");
    run("db.execute", "DELETE FROM pets; SELECT nope").fails(1, "no such column");
    assert_eq!(
        run("db.query", "SELECT * FROM pets").success().json(),
        json!([{"name": name}, {"name": "{{ 7*7 }}"}])
    );
    scratch
        .call(
            "db.query",
            json!({"database": ".tools/graph.db", "sql": "SELECT 1"}),
        )
        .fails(3, "own databases");
}

#[test]
fn a_callers_sql_only_reads_unless_the_risk_says_otherwise() {
    let scratch = Scratch::new();
    scratch.tool("ask", "scope_keys: [sql]\nquery_from: sql\nreturns: value");
    scratch
        .run(&["run", "ask", "--sql", "SELECT count(*) FROM notes"])
        .prints("0\n");
    scratch
        .run(&["run", "ask", "--sql", "DELETE FROM notes"])
        .fails(3, "it may only read");
    scratch
        .tool("ask", "scope_keys: [sql]\nquery_from: sqll")
        .run(&["run", "ask"])
        .fails(2, "`sqll` is not defined");
}
