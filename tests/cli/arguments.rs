//! A tool's flags and input: typed by its schema, checked before anything runs, and never more than data.

use serde_json::{Value, json};

use crate::support::Scratch;

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "
        description: Takes everything.
        input_schema:
          properties:
            date: {type: string, format: date, default: yesterday}
            entry_id: {type: string, description: Which entry.}
            count: {type: integer, maximum: 9}
            ratio: {type: number}
            force: {type: boolean}
            tags: {type: array, items: {type: string}}
            extra: {type: object}
            colour: {enum: [red, green]}
            mail: {type: string, format: email}
        command: [touch, ran]
    ",
    );
    scratch
}

fn scope(scratch: &Scratch, words: &[&str]) -> Value {
    scratch.json(&[&["run", "--dry-run", "t"], words].concat())["scope"].clone()
}

#[test]
fn flags_are_typed_by_the_schema() {
    let scratch = workspace();
    let words = "--entry_id 007 --count -3 --ratio=1.5 --force --tags a,b --tags [\"c\"] --extra {\"k\":1} --colour red";
    assert_eq!(
        scope(&scratch, &words.split(' ').collect::<Vec<_>>()),
        json!({"date": "2026-03-24", "entry_id": "007", "count": -3, "ratio": 1.5, "force": true, "tags": ["a,b", "c"], "extra": {"k": 1}, "colour": "red"})
    );
    assert_eq!(
        scope(&scratch, &["--no-force", "--entry-id", "--yes"]),
        json!({"date": "2026-03-24", "entry_id": "--yes", "force": false})
    );
    assert!(!scratch.exists("ran") && scratch.runs().is_empty());
}

#[test]
fn dates_are_read_as_people_type_them_in_the_local_zone() {
    let scratch = workspace();
    assert_eq!(scope(&scratch, &["--date", "-3d"])["date"], "2026-03-22");
    scratch
        .run(&["run", "t", "--date", "--force"])
        .success()
        .stderr_has("--date is 2026-03-24 (yesterday)");
    scratch.settings("timezone: Pacific/Kiritimati");
    assert_eq!(scope(&scratch, &["--date", "today"])["date"], "2026-03-26");
}

#[test]
fn bad_input_names_the_parameter_and_nothing_runs() {
    let scratch = workspace();
    scratch
        .write("bad.json", "{\"count\": ")
        .write("extra.json", "{\"cuont\": 1}")
        .write("typed.json", "{\"count\": \"1\"}");
    for (flag, value, message) in [
        ("--cuont", "1", "did you mean `--count`?"),
        (
            "--count",
            "10",
            "`count`: 10 is greater than the maximum of 9",
        ),
        ("--input", "bad.json", "bad.json is not valid JSON"),
        ("--input", "extra.json", "`cuont` is not a parameter"),
        ("--input", "typed.json", "`count`"),
        ("--input", "absent.json", "absent.json: cannot read it"),
    ] {
        scratch.run(&["run", "t", flag, value]).fails(2, message);
    }
    let error = scratch
        .run(&["run", "t", "--count", "10", "--json"])
        .exits(2)
        .json();
    assert_eq!(error["error"]["code"], "invalid_input");
    assert!(!scratch.exists("ran") && scratch.runs().is_empty());
}

#[test]
fn input_comes_from_a_file_or_stdin_and_flags_win() {
    let scratch = workspace();
    scratch
        .write(
            "in.json",
            "\u{feff}{\"count\": 1,\r\n\"entry_id\": \"a\"}\r\n",
        )
        .write("in.yaml", "count: 1\nentry_id: 1.10\n");
    assert_eq!(
        scope(&scratch, &["--input", "in.json", "--count", "2"]),
        json!({"date": "2026-03-24", "entry_id": "a", "count": 2})
    );
    assert_eq!(scope(&scratch, &["--input", "in.yaml"])["entry_id"], "1.10");
    assert_eq!(
        scope(
            scratch.write("in.json", "{\"count\": 3.0}"),
            &["--input", "in.json"]
        )["count"]
            .to_string(),
        "3"
    );
    assert_eq!(
        scratch
            .run_with_stdin(&["run", "t", "--input", "-", "--json"], "{\"count\": 4}")
            .json()["scope"]["count"],
        4
    );
}

#[test]
fn a_parameter_wins_over_a_flag_of_run_after_the_name() {
    let scratch = Scratch::new();
    scratch.tool("t", "input_schema: {properties: {json: {type: boolean}, input: {type: string}}}\nscript: echo $ARG_JSON $ARG_INPUT");
    scratch
        .run(&["run", "t", "--json", "--input", "x"])
        .prints("true x\n");
    assert_eq!(
        scratch.run(&["run", "--json", "t", "--json"]).json()["output"],
        "true\n"
    );
    scratch
        .run(&["run", "t", "--help"])
        .success()
        .stdout_has("--input <TEXT>");
    workspace()
        .run(&["run", "t", "--help"])
        .success()
        .stdout_has("Takes everything.")
        .stdout_has("Which entry.")
        .stdout_has("[default: yesterday]");
}

#[test]
fn values_arrive_unchanged_as_one_value_by_every_path() {
    let scratch = Scratch::new();
    scratch.tool(
        "argv",
        "scope_keys: [v]\ncommand: [printf, '%s', '{{ v }}']",
    );
    scratch.tool("script", "scope_keys: [v]\nscript: printf %s \"$ARG_V\"");
    scratch.tool(
        "env",
        "scope_keys: [v]\nenv: {V: '{{ v }}'}\nscript: printf %s \"$V\"",
    );
    scratch.tool("stdin", "scope_keys: [v]\nstdin: '{{ v }}'\ncommand: [cat]");
    scratch.tool("sql", "scope_keys: [v]\nquery: SELECT :v\nreturns: value");
    scratch.tool(
        "chain",
        "scope_keys: [v]\nsteps: [sql, {tool: argv, with: {v: '{{ steps.sql }}'}}]",
    );
    for value in [
        "a b",
        "it's",
        "$(touch x)",
        "{{ 7*7 }}",
        "'; DROP TABLE notes; --",
        "two\nlines",
        "-rf",
        "\"é\\",
    ] {
        for tool in ["argv", "script", "env", "stdin", "sql", "chain"] {
            scratch.run(&["run", tool, "--v", value]).gives(value);
        }
    }
    assert!(!scratch.exists("x"));
}

#[test]
fn a_whole_expression_is_dropped_when_none_and_spread_when_a_list() {
    let scratch = Scratch::new();
    scratch.tool("t", "
        input_schema: {properties: {one: {type: string}, many: {type: array}}}
        command: [bash, -c, 'printf \"<%s>\" \"$@\" \"${ARG_ONE-unset}\" \"$ARG_MANY\"', _, '{{ one }}', '{{ many }}', 'x{{ one }}']
    ");
    scratch
        .shell("ARG_ONE=outer tools run t --many a --many 'b c'")
        .prints("<a><b c><x><unset><[\"a\",\"b c\"]>");
}

#[test]
fn dry_run_shows_what_would_run() {
    let scratch = Scratch::new();
    scratch
        .tool(
            "say",
            "scope_keys: [date]\nrisk: 5\ncommand: [touch, 'day {{ date }}']",
        )
        .tool("outer", "scope_keys: [date]\nsteps: [say]");
    let step = &scratch.json(&["run", "outer", "--date", "today", "--dry-run"])["steps"][0];
    assert_eq!(
        (&step["command"], &step["approval"]),
        (&json!(["touch", "day 2026-03-25"]), &json!("confirm"))
    );
    scratch
        .run(&["run", "outer"])
        .fails(2, "`date` is required");
    assert!(scratch.runs().is_empty());
}

#[test]
fn flags_of_run_conflict_on_either_side_of_the_name() {
    let scratch = Scratch::new();
    scratch.tool("job", "script: touch ran");
    for (flags, message) in [
        ("--dry-run --show-prompt", "cannot be used with"),
        ("--restart --dry-run", "only with --watch"),
        ("--at=17:00 --watch", "--at prints only"),
        ("--watch --detach --dry-run", "takes no --detach"),
        ("--detach --events --dry-run", "--detach prints only"),
        ("--format=csv --events --watch", "the result alone"),
    ] {
        let flags: Vec<&str> = flags.split(' ').collect();
        for place in 0..=flags.len() {
            let line = [&["run"], &flags[..place], &["job"], &flags[place..]].concat();
            scratch.run(&line).fails(2, message);
        }
    }
    assert!(!scratch.exists("ran"));
}
