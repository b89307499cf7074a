//! What validation finds in definition files: each mistake with its place and its fix.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Files;
use crate::domain::{Problem, Severity};
use crate::surroundings::Surroundings;

/// A workspace of definition files, with no state.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    fn tool(&self, name: &str, yaml: &str) -> &Self {
        self.write(&format!("tools.d/{name}.yaml"), format!("{yaml}\n"))
    }

    fn trigger(&self, name: &str, yaml: &str) -> &Self {
        self.write(&format!("triggers.d/{name}.yaml"), format!("{yaml}\n"))
    }

    fn problems(&self) -> Vec<Problem> {
        // Scripts are parsed by the shells on this PATH.
        let surroundings =
            Surroundings::new([("PATH", "/usr/local/bin:/usr/bin:/bin")], None).unwrap();
        let files = Files::read(self.0.path());
        let report = files.check(&surroundings, |_| panic!("no tool here has SQL"), |_| true);
        report.unwrap().problems
    }

    /// Expects a problem of any severity whose place, message or fix has `words`.
    #[track_caller]
    fn assert_problem(&self, words: &str) {
        let found: Vec<String> = self.problems().iter().map(describe).collect();
        assert!(
            found.iter().any(|problem| problem.contains(words)),
            "{words}: {found:#?}"
        );
    }

    /// Expects an error whose place, message or fix has `words`.
    #[track_caller]
    fn assert_error(&self, words: &str) {
        let found = self.problems();
        assert!(
            found
                .iter()
                .any(|problem| problem.is_error() && describe(problem).contains(words)),
            "{words}: {found:#?}"
        );
    }

    /// Expects exactly these warnings, each given as a part of its place and a part of its words, and no error.
    #[track_caller]
    fn assert_warnings(&self, expected: &[(&str, &str)]) {
        let found = self.problems();
        assert_eq!(found.len(), expected.len(), "{found:#?}");
        for (problem, (place, words)) in found.iter().zip(expected) {
            assert_eq!(problem.severity, Severity::Warning, "{problem:#?}");
            assert!(
                problem.place().contains(place) && describe(problem).contains(words),
                "{place} {words}: {found:#?}"
            );
        }
    }
}

/// Writes a problem as `file:line:column: message -> fix`.
fn describe(problem: &Problem) -> String {
    let fix = problem.hint.as_deref().unwrap_or_default();
    format!("{}: {} -> {fix}", problem.place(), problem.message)
}

const CLEAN: &str = "name: greet\nversion: 1.10\nenabled: true\nmode: command\nscript: |\n  echo 'héllo'\n  echo two\n";

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(unit)
        .collect()
}

/// The one tool of a workspace that has only this file, as JSON.
fn only_tool(file: &str, bytes: &[u8]) -> Value {
    let folder = Folder::new();
    folder.write(&format!("tools.d/{file}"), bytes);
    let files = Files::read(folder.0.path());
    let tools: Vec<_> = files.tools().collect();
    assert_eq!(tools.len(), 1, "{:#?}", folder.problems());
    json!(tools[0])
}

#[test]
fn a_file_saved_any_ordinary_way_gives_the_same_tool() {
    let expected = only_tool("a.yaml", CLEAN.as_bytes());
    assert_eq!(expected["name"], "greet");
    assert_eq!(expected["version"], "1.10");
    assert_eq!(expected["enabled"], true);
    assert_eq!(expected["mode"], "command");
    assert_eq!(expected["script"], "echo 'héllo'\necho two\n");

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
        assert_eq!(only_tool(file, &bytes), expected, "{file}: {bytes:?}");
    }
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
    for &(file, text, line, column, message, fix) in MISTAKES {
        let found = Folder::new()
            .tool("ok", "input_schema: {properties: {who: {}}}\ncommand: [ls]")
            .write(file, format!("{text}\n"))
            .problems();
        let [problem] = &found[..] else {
            panic!("{text:?} gave {found:#?}")
        };
        assert_eq!(
            problem.place(),
            format!("{file}:{line}:{column}"),
            "{text:?}"
        );
        assert_eq!(problem.source_line.as_deref(), text.lines().nth(line - 1));
        let hint = problem.hint.as_deref().unwrap_or_default();
        assert!(
            problem.is_error() && problem.message.contains(message) && hint.contains(fix),
            "{text:?} gave {problem:#?}"
        );
    }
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
        Folder::new()
            .write("tools.d/big.yaml", text)
            .assert_error(limit);
    }
}

#[test]
fn mistakes_in_the_short_forms_are_found_where_they_stand() {
    for (yaml, words) in [
        ("params: [a]", "t.yaml:2:9"),
        ("params:\n  a: {type: strnig}", "t.yaml:3:13"),
        ("params:\n  a: {type: integer, default: x}", "t.yaml:3:31"),
        ("params: {a-b: 1, a_b: 2}", "the same flag"),
        ("params: {}\ninput_schema: {}", "not both"),
        ("forward_args: true\nparams: {args: 1}", "must be a list"),
        ("forward_args: true\npositional: [args]", "leaves no word"),
    ] {
        Folder::new()
            .tool("t", &format!("script: a\n{yaml}"))
            .assert_error(words);
    }
}

#[test]
fn likely_slips_are_warnings() {
    let code = Some("lets a value run as code");
    for (fields, warning) in [
        (
            "script: \"#!/bin/zsh\\necho\"",
            Some("shell: [/bin/zsh, -c]"),
        ),
        ("shell: perl -w\nscript: print 1", Some("put -e last")),
        ("shell: bash -eu\nscript: echo 1", Some("put -c last")),
        ("shell: bash -euc\nscript: echo 1", None),
        ("shell: [python3, runner.py]\nscript: echo 1", None),
        ("command: [flock, -w, '5', lock, -c, 'echo {{ v }}']", code),
        (
            "command: [env, /usr/bin/python3.12, -X, utf8, -c, 'print({{ v }})']",
            code,
        ),
        ("command: [perl, -lne, 'print {{ v }}']", code),
        ("command: [node, '--eval={{ v }}']", code),
        ("command: [awk, -F, ':', '/{{ v }}/']", code),
        (
            "command: [awk, -v, 'v={{ v }}', '$1 == v', '{{ v }}']",
            None,
        ),
        ("command: [python3, -c, 'import sys', '{{ v }}']", None),
        ("command: [python3, -c, '{{ v }}']", None),
        ("command: [python3, main.py, -c, '{{ v }}']", None),
        ("command: [flock, lock, grep, -c, '{{ v }}']", None),
    ] {
        let folder = Folder::new();
        folder.tool("t", &format!("scope_keys: [v]\n{fields}"));
        match warning {
            Some(words) => {
                assert!(!folder.problems().iter().any(Problem::is_error), "{fields}");
                folder.assert_problem(words);
            }
            None => assert_eq!(folder.problems(), [], "{fields}"),
        }
    }
}

#[test]
fn a_runs_on_that_cannot_work_is_refused() {
    for (fields, why) in [
        ("runs_on: db1", "does not say how to get there"),
        ("runs_on: {ssh: a, slurm: b}", "exactly one of"),
        (
            "runs_on: {slurm: a, options: ['{{ vars.x }}']}",
            "follows no flag",
        ),
        ("runs_on: {ssh: -v}", "would be taken for a flag"),
        ("runs_on: {wrap: [nice], options: [-n]}", "has no `options`"),
        (
            "runs_on: {ssh: '{{ secrets.KEY }}'}, secrets: [KEY]",
            "argument list",
        ),
        (
            "runs_on: {wrap: [nice]}, interactive: true",
            "cannot be interactive",
        ),
        (
            "runs_on: {wrap: [nice]}, trust_level: sandboxed",
            "the sandbox cannot hold",
        ),
    ] {
        Folder::new()
            .tool("t", &format!("{{{fields}, command: [pwd]}}"))
            .assert_error(why);
    }
}

#[test]
fn a_request_that_could_never_be_sent_is_refused() {
    for (fields, message) in [
        ("url: example.com/x", "must start with http://"),
        ("json: {}\nfiles: {f: x}", "a request has one body"),
        ("headers: {'X A': b}", "is not a header's name"),
        ("method: FETCH", "is not a method"),
        ("save_to: '{{ secrets.KEY }}'", "`secrets` is not defined"),
    ] {
        let url = if fields.contains("url:") {
            ""
        } else {
            "url: '{{ vars.base }}/x'\n"
        };
        let found = Folder::new()
            .write("tools.yaml", "vars: {base: 'https://example.com/'}")
            .tool("call", &format!("{url}secrets: [KEY]\n{fields}"))
            .problems();
        assert!(
            found[0].is_error() && found[0].message.contains(message),
            "{found:#?}"
        );
    }
}

#[test]
fn cycles_and_steps_that_are_not_waited_for_are_found() {
    for (steps, message) in [
        (
            "[{id: a, needs: [b], script: x}, {id: b, script: x}]",
            "`b` has no `needs`, so it follows the step above",
        ),
        (
            "[{id: a, needs: [b], script: x}, {id: b, needs: [a], script: x}]",
            "a -> b -> a",
        ),
        (
            "[{id: a, script: x}, {id: b, needs: [], command: [x, '{{ steps.a }}']}]",
            "does not wait for `a`",
        ),
        (
            "[{id: a, script: x}, {id: b, needs: [], if: status.a, script: x}]",
            "does not wait for `a`",
        ),
        (
            "[{id: build, script: x}, {needs: [biuld], script: x}]",
            "did you mean",
        ),
        ("[{script: x, parallel: 2}]", "only beside `for_each`"),
        (
            "[{tool: main, timeout: 1s}]",
            "belongs to a step with a `script`",
        ),
    ] {
        Folder::new()
            .tool("main", &format!("steps: {steps}"))
            .assert_error(message);
    }
}

#[test]
fn habits_from_other_task_runners_that_do_not_carry_over_are_explained() {
    for (yaml, words) in [
        (
            "script: |\n  ! grep -q master branch\n  echo pushed",
            "end the line with `|| exit 1`",
        ),
        (
            "script: echo {{ vars.stage }}",
            "add `env: {VALUE: \"{{ vars.stage }}\"}`",
        ),
        ("script: echo {{ env.HOME }}", "write \"$HOME\""),
        (
            "steps: [{for_each: [a], script: 'echo {{ item }}'}]",
            "write \"$ARG_ITEM\"",
        ),
        (
            "steps: [{script: a}, {script: b, depends: a}]",
            "did you mean `needs`?",
        ),
        ("script: a\nstatus: [b]", "did you mean `up_to_date`?"),
        (
            "env: {A: b}\nsteps: [other]",
            "put it in the tools that are called",
        ),
        (
            "context: [{id: dir, script: mktemp -d}]\ncwd: '{{ context.dir }}'\nscript: a\nfinally: [{script: b}]",
            "give each of its commands a `cwd`",
        ),
    ] {
        Folder::new()
            .tool("main", yaml)
            .tool("other", "script: a")
            .assert_problem(words);
    }
    for script in [
        "a\n  ! b",
        "! a || exit 1\n  b",
        "if a &&\n  ! b\n  then c; fi",
        "echo '{{ .Id }} {{ steps.x.y }}'",
    ] {
        Folder::new()
            .tool("main", &format!("script: |\n  {script}"))
            .assert_warnings(&[]);
    }
}

#[test]
fn an_argument_that_no_parameter_sets_is_found() {
    let folder = Folder::new();
    folder.tool(
        "a",
        r#"scope_keys: [dir]
env: {ARG_OWN: x}
script: |
  # $ARG_COMMENT
  ARG_LOCAL=1; getconf ARG_MAX
  echo "$ARG_DIR $ARG_OWN $ARG_LOCAL $MY_ARG_X"
  rm -r "${ARG_DIRR}/x" "$ARG_DIRR"
  echo $ARG_dir
preconditions: [test -n "$ARG_FOLDER"]
"#,
    );
    folder.tool(
        "b",
        "steps:\n  - {id: a, for_each: [1], with: {n: 1}, script: echo $ARG_ITEM $ARG_N}\n  - {id: b, script: echo $ARG_ITEM}",
    );
    folder.tool(
        "open",
        "{input_schema: {type: object, additionalProperties: true}, script: echo $ARG_ANY}",
    );
    folder.tool(
        "meant",
        "env: {ARG_Z: x}\nsteps:\n  - script: echo $ARG_Z '$ARG_TEXT' \\$ARG_LATER ${ARG_MAYBE:-x}",
    );
    folder.tool(
        "quoted",
        "script: |\n  cat <<'END'\n  $ARG_TEXT\n  END\n  cat <<END\n  $ARG_READ\n  END",
    );
    folder.assert_warnings(&[
        ("a.yaml:7", "$ARG_DIRR -> did you mean `ARG_DIR`"),
        ("a.yaml:8", "$ARG_dir -> did you mean `ARG_DIR`"),
        ("a.yaml:9", "the variables here are ARG_DIR"),
        ("b.yaml:3", "$ARG_ITEM"),
        ("quoted.yaml:6", "$ARG_READ"),
    ]);
}

#[test]
fn what_a_schedule_cannot_do_is_named() {
    for (fields, words) in [
        ("cron: '*/90 * * * *'", "`every: 90m`"),
        (
            "cron: 0 9 * * mon-fri\nexpect_success_every: 26h",
            "can be 3d apart",
        ),
        (
            "every: 1h\njitter: 10m\nexpect_success_within: 5m",
            "`jitter` can start",
        ),
        ("every: 30s", "whole number of minutes"),
        ("every: 1h\ncron: '@daily'", "not both"),
        ("cron: []", "from 1 to 100"),
        ("cron: ['@daily', 0 25 * * *]", "25 is not from 0 to 23"),
        ("event: x\nexpect_success_within: 1h", "does not apply"),
        (
            "event: run.completed\nevent_filter: {tool_name: [job, jbo]}",
            "no tool named jbo",
        ),
        (
            "event: run.failed\nevent_filter: {trigger_name: [manual, gone]}",
            "no trigger named gone",
        ),
    ] {
        Folder::new()
            .tool("job", "command: ['true']")
            .trigger("it", &format!("invokes: job\n{fields}"))
            .assert_problem(words);
    }
}

#[test]
fn an_impossible_schedule_is_refused_with_the_reason() {
    for (cron, reason) in [
        ("0 0 30 2 *", "never fires"),
        ("*/0 * * * *", "step of zero"),
        ("0 0 4 * * *", "6 fields"),
    ] {
        Folder::new()
            .tool("job", "command: ['true']")
            .trigger("bad", &format!("cron: '{cron}'\ninvokes: job"))
            .assert_error(reason);
    }
}

#[test]
fn a_check_in_takes_nothing_that_would_start_a_run() {
    for (fields, fault) in [
        ("check_in: KEY\ninvokes: a", "`invokes` does not apply"),
        ("check_in: KEY\nevent: a.b", "waits for no event"),
        (
            "check_in: KEY\nevery: 1h\njitter: 1m",
            "`jitter` does not apply",
        ),
        ("check_in: false", "the name of a secret, or true"),
        ("check_in: 3f2b-8c1e", "not a valid name"),
    ] {
        Folder::new().trigger("t", fields).assert_error(fault);
    }
}

#[test]
fn a_trigger_that_would_never_fire_is_found() {
    let folder = Folder::new();
    folder.tool("alert", "{script: 'true', scope_keys: [about]}");
    folder.trigger("a", "invokes: alert\nevent: run.faild");
    folder.trigger(
        "b",
        "invokes: alert\nevent: run.failed\nevent_filter: {tool: x, scope.date: y}\nunless: {statu: z}\nscope: {about: '{{ event.eror }}'}",
    );
    folder.trigger(
        "c",
        "invokes: alert\nwatch: in/*\nevent_filter: {extension: md}",
    );
    for (index, own) in [
        "job.failed",
        "user.created",
        "note.deleted",
        "build.completed",
    ]
    .iter()
    .enumerate()
    {
        folder.trigger(
            &format!("own-{index}"),
            &format!("{{invokes: alert, event: {own}, event_filter: {{tool: x}}}}"),
        );
    }
    folder.assert_warnings(&[
        ("a.yaml:2", "did you mean `run.failed`"),
        ("b.yaml:3", "did you mean `tool_name`"),
        ("b.yaml:4", "did you mean `status`"),
        ("b.yaml:5", "did you mean `error`"),
        ("c.yaml:3", "its keys are path, name, size"),
    ]);
}
