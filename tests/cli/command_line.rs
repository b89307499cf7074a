//! Positional arguments, aliases, internal tools, and the forms of input and of results.

use serde_json::{Value, json};

use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{Scratch, column};

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "deploy",
        "
        aliases: [d]
        positional: [target, count, rest]
        input_schema:
          properties:
            target: {enum: [prod, staging], description: Where to.}
            count: {type: integer, default: 1}
            rest: {type: array}
            loud: {type: boolean}
          required: [target]
        steps: [helper]
    ",
    );
    scratch.tool("helper", "internal: true\nscript: echo helped");
    scratch
}

fn scope(scratch: &Scratch, line: &str) -> Value {
    scratch.json(
        &[
            &["run", "--dry-run"],
            &line.split(' ').collect::<Vec<_>>()[..],
        ]
        .concat(),
    )["scope"]
        .take()
}

#[test]
fn words_fill_the_positional_parameters_and_a_last_list_takes_the_rest() {
    let scratch = workspace();
    // The words after `--` pass clap and the search for global flags on their way to the parser.
    assert_eq!(
        scope(&scratch, "deploy prod -- 5 --loud -C .. -- --help"),
        json!({"target": "prod", "count": 1, "rest": ["5", "--loud", "-C", "..", "--", "--help"]})
    );
    assert_eq!(
        scope(&scratch, "deploy --input {target:\tprod} -- -x"),
        json!({"target": "prod", "count": 1, "rest": ["-x"]})
    );
    scratch.tool(
        "one",
        "scope_keys: [word]\npositional: word\nscript: echo \"$ARG_WORD\"",
    );
    scratch
        .run(&["run", "one", "--", "--json"])
        .prints("--json\n");
    scratch
        .run(&["run", "one", "a", "b"])
        .fails(2, "`b` is one argument too many")
        .stderr_has("<word>");
}

#[test]
fn help_and_completion_know_arguments_and_aliases() {
    let scratch = workspace();
    scratch
        .run(&["run", "d", "--help"])
        .stdout_has("deploy [OPTIONS] <target> [count] [rest]...");
    scratch
        .run(&["__complete", "run", "d", ""])
        .prints("prod\nstaging\n");
    scratch
        .run(&[
            "__complete",
            "run",
            "--format",
            "csv",
            "deploy",
            "--loud",
            "s",
        ])
        .prints("staging\n");
    scratch.run(&["__complete", "run", ""]).prints("deploy\n");
    scratch.run(&["__complete", "edit", "h"]).prints("helper\n");
}

#[test]
fn validate_finds_bad_positionals_clashing_aliases_and_triggers_of_internal_tools() {
    let scratch = workspace();
    scratch.run(&["validate", "--strict"]).success();
    let schema = "input_schema: {properties: {a: {}, all: {type: array}}}";
    scratch.tool(
        "bad",
        &format!("positional: [all, a, a, nope]\n{schema}\nscript: x"),
    );
    scratch
        .tool("draft", "aliases: [d, helper]\nscript: x")
        .tool("user", "steps: [d]");
    scratch.trigger("nightly", "cron: '@daily'\ninvokes: helper");
    let mut report = scratch.run(&["validate"]).exits(1);
    for problem in [
        "the list `all` would leave no word for `a`",
        "`a` is listed twice",
        "`nope` is not defined",
        "the alias d is an alias of draft too",
        "the alias helper is the name of a tool",
        "it is an alias: use the name deploy here",
        "helper is internal",
    ] {
        report = report.stdout_has(problem);
    }
    scratch
        .run(&["run", "d", "prod"])
        .fails(2, "d is an alias of both deploy and draft");
}

#[test]
fn an_alias_runs_its_tool_without_a_look_at_other_files_and_follows_an_edit() {
    let scratch = workspace();
    assert_eq!(scratch.json(&["run", "d", "prod"])["tool_name"], "deploy");
    scratch.tool("unseen", "script: echo other");
    scratch.run(&["run", "d", "prod"]).success();
    let count = "SELECT count(*) FROM tools WHERE name = 'unseen'";
    assert_eq!(
        scratch
            .database("graph.db")
            .query_row(count, [], |row| row.get(0)),
        Ok(0)
    );
    assert_eq!(scratch.json(&["show", "d"])["run_count"], 2);

    scratch
        .tool("deploy", "script: x")
        .tool("unseen", "aliases: [d]\nscript: echo other");
    scratch.run(&["run", "d"]).prints("other\n");
    scratch
        .tool("d", "script: echo own")
        .run(&["run", "d"])
        .prints("own\n");
}

#[test]
fn an_internal_tool_is_for_other_tools_alone_on_every_route() {
    let scratch = workspace();
    scratch
        .run(&["run", "deploy", "prod"])
        .success()
        .stdout_has("helped");
    scratch
        .run(&["run", "helper"])
        .fails(2, "helper is internal");
    let names = |tools: Value| column(tools.as_array().unwrap(), "name");
    assert_eq!(names(scratch.json(&["list"])), ["deploy"]);
    scratch
        .run(&["list", "--all"])
        .stdout_has("[internal]")
        .stdout_has("(or d)");

    let served = Served::start(&scratch, &[]);
    assert_eq!(names(served.get("/api/tools")), ["deploy"]);
    assert_eq!(
        names(served.get("/api/tools?all=true")),
        ["deploy", "helper"]
    );
    served
        .post("/api/tools/helper/run", json!({}))
        .refuses(409, "helper is internal");
    assert_eq!(
        served
            .post("/api/tools/d/run", json!({"target": "prod"}))
            .is(200)["tool_name"],
        "deploy"
    );

    let mut client = McpSession::start(&scratch, &[]);
    assert_eq!(column(&client.tools(), "name"), ["deploy"]);
    let refusal = client.request("tools/call", json!({"name": "helper"}));
    assert!(
        refusal.to_string().contains("offers no tool named helper"),
        "{refusal}"
    );

    scratch
        .trigger("eager", "event: ping\ninvokes: helper")
        .run(&["emit", "ping"])
        .exits(1);
    assert!(
        scratch.runs()[0]["error"]
            .as_str()
            .unwrap()
            .contains("helper is internal")
    );
}

#[test]
fn rows_come_as_csv_json_or_a_table() {
    let scratch = Scratch::new();
    scratch
        .tool("rows", "command: [cat, rows.json]\noutput: json")
        .tool("text", "command: [echo, hi]");
    let rows = json!([
        {"a": "=1+1", "=b": -5}, {"a": "say \"hi\",\nthen", "c": [1, 2]}, {"a": "-1.5", "=b": " @x", "c": true},
        {"a": "-1+1", "=b": null, "c": "x;=1"},
    ]);
    scratch.write("rows.json", rows.to_string());
    let csv = "a,'=b,c\n'=1+1,-5,\n\"say \"\"hi\"\",\nthen\",,\"[1,2]\"\n-1.5,' @x,true\n'-1+1,,\"x;=1\"\n";
    scratch.run(&["run", "rows", "--format", "csv"]).prints(csv);
    assert_eq!(scratch.run(&["run", "--format=json", "rows"]).json(), rows);
    for (output, csv) in [
        ("[]", ""),
        (r#"{"n": 1}"#, "n\n1\n"),
        (r#"[[1, "+x"], null]"#, "1,'+x\n\"\"\n"),
    ] {
        scratch
            .write("rows.json", output)
            .run(&["run", "rows", "--format", "csv"])
            .prints(csv);
    }
    scratch.write("rows.json", r#"[{"n": 1, "m": 22}]"#);
    scratch
        .run(&["run", "rows", "--format", "table"])
        .prints("n  m\n1  22\n");
    scratch
        .run(&["run", "text", "--format", "json"])
        .prints("\"hi\\n\"\n");
    scratch
        .run(&["run", "text", "--format", "csv"])
        .fails(2, "needs rows");
    scratch
        .run(&["run", "rows", "--format", "csv", "--events"])
        .fails(2, "prints the result alone");
    scratch.tool("own", "scope_keys: [format]\nscript: echo \"$ARG_FORMAT\"");
    scratch
        .run(&["run", "own", "--format", "png"])
        .prints("png\n");
}

#[test]
fn input_may_be_flow_style_yaml() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "scope_keys: [date, version]\nscript: echo \"$ARG_DATE $ARG_VERSION\"",
    );
    let yaml = "{date: 4 Mar 2026, version: 1.10}";
    let printed = "2026-03-04 1.10\n";
    scratch
        .write("in.yaml", yaml)
        .run(&["run", "t", "--input", "in.yaml"])
        .prints(printed);
    scratch.run(&["run", "t", "--input", yaml]).prints(printed);
    scratch
        .run_with_stdin(&["run", "t", "--input", "-"], yaml)
        .prints(printed);
    scratch
        .write("in.json", yaml)
        .run(&["run", "t", "--input", "in.json"])
        .fails(2, "not valid JSON");
    scratch
        .run(&["run", "t", "--input", "{date: today"])
        .fails(2, "the input:1:");
}
