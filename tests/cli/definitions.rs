//! Definition files are read as people save them, and `validate` names and places each mistake.

use serde_json::{Value, json};

use crate::support::{Scratch, column, dedent};

const CLEAN: &str = "name: greet\nversion: 1.10\nenabled: true\nmode: command\nscript: |\n  echo 'héllo'\n  echo two\n";

#[test]
fn a_file_saved_on_windows_gives_the_same_tool() {
    let scratch = Scratch::new();
    let text = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.write("tools.d/a.yaml", bytes);
    scratch.run(&["run", "greet"]).prints("héllo\ntwo\n");
    let tool = scratch.json(&["show", "greet"]);
    assert_eq!(
        (&tool["version"], &tool["enabled"], &tool["mode"]),
        (&json!("1.10"), &json!(true), &json!("command"))
    );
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
/// These need the journal's schema. The unit tests of `workspace::validate` have the other mistakes.
const MISTAKES: &[(&str, &str, usize, usize, &str, &str)] = &[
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
fn an_oversized_file_is_refused_with_the_limit() {
    let scratch = Scratch::new();
    scratch.write("tools.d/big.yaml", format!("x-a: {}", "[".repeat(500_000)));
    scratch.run(&["validate"]).exits(1).stdout_has("64 levels");
    scratch.run(&["run", "big"]).fails(2, "64 levels");
}

#[test]
fn the_repository_is_a_valid_workspace() {
    let root = crate::support::repository();
    Scratch::new()
        .run(&["-C", root.to_str().unwrap(), "validate", "--strict"])
        .success()
        .stdout_has("no problems");
}
