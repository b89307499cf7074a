//! Definition files are read as people save them, and `validate` names and places each mistake.

use serde_json::{Value, json};

use crate::support::{Scratch, column, dedent};

const CLEAN: &str = "name: greet\nversion: 1.10\nenabled: true\nmode: command\nscript: |\n  echo 'héllo'\n  echo two\n";

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

#[test]
fn a_file_saved_any_ordinary_way_gives_the_same_tool() {
    let forms: [(&str, Vec<u8>); 9] = [
        ("a.yaml", CLEAN.into()),
        ("a.yml", CLEAN.into()),
        ("a.yaml", format!("\u{feff}{CLEAN}").into()),
        ("a.yaml", CLEAN.replace('\n', "\r\n").into()),
        (
            "a.yaml",
            utf16(&CLEAN.replace('\n', "\r\n"), u16::to_le_bytes),
        ),
        ("a.yaml", utf16(CLEAN, u16::to_be_bytes)),
        (
            "a.yaml",
            format!("%YAML 1.2\n---\n{CLEAN}---\n# the end\n").into(),
        ),
        (
            "a.yaml",
            CLEAN
                .replace("true", "yes")
                .replace("command", "Command")
                .into(),
        ),
        (
            "deep/er/a.yaml",
            CLEAN.replace("mode: command\n", "").into(),
        ),
    ];
    for (file, bytes) in forms {
        let scratch = Scratch::new();
        scratch.write(&format!("tools.d/{file}"), bytes);
        scratch.run(&["run", "greet"]).prints("héllo\ntwo\n");
        let tool = scratch.json(&["show", "greet"]);
        assert_eq!(
            (&tool["version"], &tool["enabled"], &tool["mode"]),
            (&json!("1.10"), &json!(true), &json!("command"))
        );
    }
}

#[test]
fn text_keeps_what_was_typed() {
    let scratch = Scratch::new();
    scratch.tool(
        "echo",
        "
        description: 1.50
        input_schema:
          properties:
            release: {type: string, default: 1.10, enum: [1.10, 1.20]}
            loud: {type: boolean, default: no}
        env: {RATE: 0.50}
        command: [sh, -c, 'echo \"$@\" $RATE', sh, 007, 0x1F, True, '{{ release }}', '{{ loud }}']
    ",
    );
    scratch.tool(
        "outer",
        "steps: [{tool: echo, with: {release: 1.20, loud: 'yes'}}]",
    );
    scratch
        .run(&["run", "echo"])
        .prints("007 0x1F True 1.10 false 0.50\n");
    scratch
        .run(&["run", "outer"])
        .gives("007 0x1F True 1.20 true 0.50\n");
    assert_eq!(scratch.json(&["show", "echo"])["description"], "1.50");
}

#[test]
fn anchors_merges_and_several_documents_work() {
    let scratch = Scratch::new();
    scratch.tool(
        "both",
        "
        x-base: &base {command: [echo, base], tags: [shared]}
        <<: *base
        name: first
        command: [echo, own]
        ---
        name: git.second_one
        command: [echo, second]
    ",
    );
    scratch.run(&["run", "first"]).prints("own\n");
    scratch.run(&["run", "git.second-one"]).prints("second\n");
    scratch.run(&["run", "git.second_one"]).prints("second\n");
    assert_eq!(scratch.json(&["show", "first"])["tags"], json!(["shared"]));
}

fn problems(scratch: &Scratch) -> Vec<Value> {
    scratch.run(&["validate", "--json"]).json()["problems"]
        .as_array()
        .unwrap()
        .clone()
}

/// The file, its text, and the one error expected: line, column, part of the message, part of the fix.
const MISTAKES: &[(&str, &str, usize, usize, &str, &str)] = &[
    (
        "tools.d/t.yaml",
        "env:\n\tA: b\ncommand: [ls]",
        2,
        1,
        "tab",
        "spaces",
    ),
    (
        "tools.d/t.yaml",
        "```yaml\ncommand: [ls]\n```",
        1,
        1,
        "Markdown fence",
        "remove it",
    ),
    (
        "tools.d/t.yaml",
        "name:\u{a0}t\ncommand: [ls]",
        2,
        8,
        "line above has a no-break space",
        "plain one",
    ),
    (
        "triggers.d/t.yaml",
        "invokes: ok\ncron: */5 * * * *",
        2,
        8,
        "needs quotes",
        "cron: '*/5 * * * *'",
    ),
    (
        "triggers.d/t.yaml",
        "invokes: ok\ncron: @daily",
        2,
        7,
        "needs quotes",
        "'@daily'",
    ),
    (
        "tools.d/t.yaml",
        "command: [cat]\nstdin: {{ x }}",
        2,
        9,
        "needs quotes",
        "'{{ x }}'",
    ),
    (
        "tools.d/t.yaml",
        "command: [echo, {{ x }}]",
        1,
        18,
        "needs quotes",
        "{{ name }}",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ndescription: Note: this",
        2,
        18,
        "needs quotes",
        "'Note: this'",
    ),
    (
        "tools.d/t.yaml",
        "description: x\nqurey: SELECT 1",
        2,
        1,
        "unknown field `qurey`",
        "`query`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ninput_schema:\n  requird: [a]",
        3,
        3,
        "`requird`",
        "`required`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ninput_schema:\n  properties:\n    a: {type: str}",
        4,
        15,
        "`str`",
        "`string`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ninput_schema:\n  a: {type: string}",
        3,
        3,
        "keyword `a`",
        "under `properties`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ninput_schema:\n  properties:\n    n: {type: integer, default: x}",
        4,
        33,
        "integer",
        "default",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ntags: [a]\ntags: [b]",
        3,
        1,
        "duplicate key `tags`",
        "keep one",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\nenv:\n  A: 1\n  A: 2",
        4,
        3,
        "duplicate key `A`",
        "keep one",
    ),
    (
        "tools.d/t.yaml",
        "name: a\ncommand: [ls]\n---\nname: b\nmode: comand\ncommand: [ls]",
        5,
        7,
        "`comand`",
        "`command`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\ntimeout: soon",
        2,
        10,
        "length of time",
        "30s",
    ),
    (
        "tools.d/t.yaml",
        "command: ls -l",
        1,
        10,
        "as a list",
        "`script`",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\nreturns: row",
        2,
        1,
        "belongs to mode query",
        "remove",
    ),
    (
        "tools.d/t.yaml",
        "command: [ls]\nsandbox: {network: true}",
        2,
        1,
        "not be enforced",
        "sandboxed",
    ),
    (
        "tools.d/t.yaml",
        "name: My Tool\ncommand: [ls]",
        1,
        7,
        "not a valid name",
        "my-tool",
    ),
    (
        "tools.d/t.yaml",
        "scope_keys: [date]\ncommand: [echo, '{{ dat }}']",
        2,
        17,
        "`dat` is not defined",
        "`date`",
    ),
    (
        "tools.d/t.yaml",
        "command: [echo, '{{ 1 + }}']",
        1,
        17,
        "syntax error",
        "template",
    ),
    (
        "tools.d/t.yaml",
        "scope_keys: [x]\ncommand: [env, bash, -o, pipefail, -ec, 'echo {{ x }}']",
        2,
        41,
        "run as code",
        "$ARG_",
    ),
    (
        "tools.d/t.yaml",
        "scope_keys: [date]\nquery: |\n  SELECT 1\n  FROM notes WHERE date = :day",
        4,
        27,
        "`:day`",
        "date",
    ),
    (
        "tools.d/t.yaml",
        "query: |\n  SELECT date,\n    contnet FROM notes",
        3,
        5,
        "contnet",
        "content",
    ),
    (
        "tools.d/t.yaml",
        "steps:\n  - tool: okk",
        2,
        11,
        "no tool named okk",
        "`ok`",
    ),
    (
        "tools.d/t.yaml",
        "steps:\n  - tool: ok\n    with: {whom: me}",
        3,
        12,
        "`whom` is not a parameter",
        "`who`",
    ),
    (
        "tools.d/t.yaml",
        "steps:\n  - {id: a, tool: ok, if: steps.b}\n  - {id: b, tool: ok}",
        2,
        27,
        "`steps.b`",
        "nothing",
    ),
    (
        "triggers.d/t.yaml",
        "invokes: ok\ncron: 0 0 30 2 *",
        2,
        7,
        "",
        "",
    ),
    (
        "triggers.d/t.yaml",
        "invokes: ok\nevent: a\nevent_filter: voice",
        3,
        15,
        "expected a map",
        "key: value",
    ),
    (
        "triggers.d/t.yaml",
        "invokes: ok\ncron: 0 4 * * *\ntimezone: Berlin",
        3,
        11,
        "not a time zone",
        "Europe/Berlin",
    ),
    (
        "tools.yaml",
        "timezon: UTC",
        1,
        1,
        "unknown field",
        "`timezone`",
    ),
    ("tools.yaml", "retention: 30", 1, 12, "no unit", "30d"),
];

#[test]
fn each_mistake_gets_its_place_and_a_fix() {
    let mut wrong = Vec::new();
    for (file, text, line, column, message, fix) in MISTAKES {
        let scratch = Scratch::new();
        scratch
            .tool("ok", "input_schema: {properties: {who: {}}}\ncommand: [ls]")
            .write(file, format!("{text}\n"));
        let found = problems(&scratch);
        let has = |key: &str, part: &str| found[0][key].as_str().unwrap_or_default().contains(part);
        let place = json!([file, line, column, "error", text.lines().nth(line - 1)]);
        let is_placed = || {
            json!(["file", "line", "column", "severity", "source_line"].map(|key| &found[0][key]))
                == place
        };
        if !(found.len() == 1 && is_placed() && has("message", message) && has("hint", fix)) {
            wrong.push(format!("{text:?} gave {}", json!(found)));
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}

#[test]
fn validate_reports_everything_at_once_and_writes_nothing() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "comand: [ls]\ntimeout: x\nrisk: high")
        .tool("b", "steps: [gone]");
    let expected = dedent(
        "
        tools.d/a.yaml:1:1: error: unknown field `comand`
          1 | comand: [ls]
            | ^
          fix: did you mean `command`?
    ",
    );
    scratch
        .run(&["validate"])
        .exits(1)
        .stdout_has(&expected)
        .stdout_has("2 tools and 0 triggers: 4 errors, 0 warnings\n");
    scratch
        .run(&["validate", "--format", "github"])
        .exits(1)
        .stdout_has("::error file=tools.d/b.yaml,line=1,col=9::there is no tool named gone%0Afix:");
    assert_eq!(std::fs::read_dir(&scratch.root).unwrap().count(), 1);
}

#[test]
fn validate_takes_paths_and_checks_them_against_their_workspace() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [ls]")
        .tool("b", "steps: [a]")
        .tool("c", "oops: 1");
    scratch
        .run(&["validate", "tools.d/b.yaml"])
        .prints("1 tool and 0 triggers: no problems\n");
    scratch
        .run(&["validate", "tools.d/b.yaml", "tools.d/c.yaml"])
        .exits(1)
        .stdout_has("tools.d/c.yaml:1:1");
    scratch
        .run(&["validate", "tools.d/none.yaml"])
        .fails(2, "cannot read tools.d/none.yaml");
    scratch
        .shell("cd .. && tools validate work")
        .exits(1)
        .stdout_has("work/tools.d/c.yaml:1:1");
}

#[test]
fn finding_no_files_is_an_error_and_strict_fails_on_warnings() {
    let scratch = Scratch::new();
    scratch
        .run(&["validate"])
        .exits(1)
        .stdout_has("no definition files were found");
    Scratch::bare("empty")
        .run(&["validate"])
        .fails(1, "there is no workspace here");
    scratch.tool("a", "scope_keys: [x]\nscript: echo {{ x }}");
    scratch
        .run(&["validate"])
        .success()
        .stdout_has("warning: a script is never templated")
        .stdout_has("$ARG_X");
    scratch.run(&["validate", "--strict"]).exits(1);
}

#[test]
fn sql_is_checked_against_the_users_database_where_that_exists() {
    let scratch = Scratch::new();
    scratch.tool("a", "database: data.db\nquery: SELECT nmae FROM people");
    scratch.run(&["validate"]).success();
    rusqlite::Connection::open(scratch.path("data.db"))
        .unwrap()
        .execute_batch("CREATE TABLE people (name)")
        .unwrap();
    scratch.run(&["validate"]).exits(1).stdout_has("nmae");
    scratch.tool("a", "database: absent.db\nquery: SELEC 1");
    scratch
        .run(&["validate"])
        .exits(1)
        .stdout_has("syntax error");
    assert!(!scratch.exists("absent.db"));
}

#[test]
fn problems_between_files_name_their_files() {
    let scratch = Scratch::new();
    scratch
        .tool("one", "name: same\ncommand: [ls]")
        .tool("two", "name: same\ncommand: [ls]");
    scratch
        .tool("ping", "steps: [pong]")
        .tool("pong", "steps: [ping]")
        .trigger("night", "schedule_time: 4:00\ninvokes: gone");
    let messages = column(&problems(&scratch), "message");
    assert_eq!(
        messages,
        [
            "the tool same is defined twice: in tools.d/one.yaml and in tools.d/two.yaml",
            "the calls form a cycle: ping -> pong -> ping (in tools.d/ping.yaml, tools.d/pong.yaml)",
            "the tool same is defined twice: in tools.d/two.yaml and in tools.d/one.yaml",
            "there is no tool named gone",
        ]
    );
    scratch
        .run(&["run", "ping"])
        .fails(2, "ping -> pong -> ping");
    scratch.run(&["run", "same"]).fails(2, "defined twice");
    assert_eq!(scratch.runs().len(), 0);
}

#[test]
fn leftovers_are_ignored_symlinks_followed_and_loops_reported() {
    let scratch = Scratch::new();
    scratch
        .write("elsewhere/real.yaml", "command: [echo, linked]")
        .write("tools.d/.a.yaml.swp", "\0")
        .write("tools.d/a.yaml~", "[");
    scratch
        .shell("cd tools.d && ln -s me@host.123 '.#a.yaml' && ln -s ../elsewhere/real.yaml a.yaml")
        .success();
    scratch
        .run(&["validate"])
        .prints("1 tool and 0 triggers: no problems\n");
    scratch
        .shell("cd tools.d && ln -s self.yaml self.yaml && ln -s . again && mkfifo pipe.yaml")
        .success();
    assert_eq!(
        column(&problems(&scratch), "message"),
        [
            "cannot read it: it is a symlink loop",
            "cannot read it: it is not a regular file",
            "cannot read it: it is a symlink loop",
        ]
    );
    scratch.run(&["run", "a"]).prints("linked\n");
}

#[test]
fn a_fifo_or_a_device_in_place_of_a_file_is_refused() {
    for make in ["mkfifo", "ln -s /dev/zero"] {
        for (file, command) in [
            ("tools.yaml", "list"),
            ("tools.yaml", "validate"),
            (".gitignore", "init"),
            ("tools.d/odd.yaml", "remove odd"),
            ("tests.d/odd.yaml", "test"),
            ("notes/2026-03-25.md", "note add hello"),
            ("server.env", "run remote"),
        ] {
            let scratch = Scratch::new();
            scratch
                .settings("{notes_dir: notes, notes_append: true, mcp_servers: {it: {command: [cat], env_file: server.env}}}")
                .tool("remote", "{mode: mcp, server_name: it, remote_tool: any}");
            let output = scratch.shell(&format!(
                "mkdir -p notes tests.d; rm -f {file}; {make} {file}; perl -e 'alarm 20; exec @ARGV' tools {command} 2>&1"
            ));
            assert!(
                output.code != Some(0) && output.stdout.contains("it is not a regular file"),
                "{make} {file}: {output:?}"
            );
        }
    }
}

#[test]
fn a_link_to_the_null_device_is_empty_and_a_named_file_may_be_a_pipe() {
    let scratch = Scratch::new();
    scratch
        .tool("say", "{scope_keys: [word], optional_secrets: [KEY], command: [echo, '{{ word }}']}")
        .shell("ln -sf /dev/null tools.yaml; ln -s /dev/null .env; tools run say --input <(echo 'word: piped')")
        .prints("piped\n");
    scratch
        .shell("tools note import <(echo walked) --date 2026-03-20 && tools note list")
        .stdout_has("walked");
}

#[test]
fn oversized_files_are_refused_with_the_limit() {
    let aliases = format!(
        "x-a: &a [{}]\nx-b: [{}]\ncommand: [ls]",
        "1,".repeat(2000),
        "*a,".repeat(2000)
    );
    for (text, limit) in [
        (format!("command: [ls]\n#{}", "x".repeat(1 << 20)), "1 MiB"),
        (
            format!("command: [ls]\nx-a: {}{}", "[".repeat(70), "]".repeat(70)),
            "64 levels",
        ),
        (format!("x-a: {}", "[".repeat(500_000)), "64 levels"),
        (aliases, "250000 values"),
    ] {
        let scratch = Scratch::new();
        scratch.write("tools.d/big.yaml", text);
        scratch.run(&["validate"]).exits(1).stdout_has(limit);
        scratch.run(&["run", "big"]).fails(2, limit);
    }
}

#[test]
fn the_repository_is_a_valid_workspace() {
    let root = crate::support::repository();
    Scratch::new()
        .run(&["-C", root.to_str().unwrap(), "validate", "--strict"])
        .success()
        .stdout_has("no problems");
}
