//! The short ways to declare a tool and to call it.

use serde_json::json;

use crate::support::{Scratch, column};

const SHOW: &str = r#"script: printf '<%s>' "$@""#;

#[test]
fn params_stand_for_an_input_schema() {
    let scratch = Scratch::new();
    scratch.tool(
        "t",
        "
        params:
          who: world
          times: 1
          share: 0.5
          loud: false
          python: 3.10
          tags: []
          name:
          target: {enum: [staging, prod]}
          note: {type: string, default: null}
        script: echo $ARG_WHO $ARG_TIMES $ARG_PYTHON $ARG_LOUD $ARG_TAGS ${ARG_NOTE-unset}
        ",
    );
    assert_eq!(
        scratch.json(&["show", "t"])["input_schema"],
        json!({"type": "object", "required": ["name", "target"], "properties": {
            "who": {"type": "string", "default": "world"},
            "times": {"type": "integer", "default": 1},
            "share": {"type": "number", "default": 0.5},
            "loud": {"type": "boolean", "default": false},
            "python": {"type": "string", "default": "3.10"},
            "tags": {"type": "array", "items": {"type": "string"}, "default": []},
            "name": {"type": "string"},
            "target": {"enum": ["staging", "prod"]},
            "note": {"type": "string", "default": null},
        }})
    );
    scratch
        .shell("tools t --name n --target prod --loud --tags 7")
        .prints("world 1 3.10 true [\"7\"] unset\n");
    scratch.run(&["t"]).fails(2, "`target` is required");
    scratch
        .run(&["t", "--times", "x"])
        .fails(2, "not a whole number");
}

#[test]
fn the_params_of_a_request_are_still_its_query() {
    let scratch = Scratch::new();
    scratch.tool("t", "url: https://example.com/\nparams: {q: 1}");
    let preview = scratch.json(&["run", "t", "--dry-run"]);
    assert_eq!(preview["url"], "https://example.com/?q=1");
    assert_eq!(preview["scope"], json!({}));
}

#[test]
fn a_script_gets_the_positional_values_as_its_arguments() {
    let scratch = Scratch::new();
    let head =
        "positional: [first, rest]\nparams: {first: {type: string, default: null}, rest: []}";
    let perl = "shell: perl\nscript: print map { qq(<$_>) } @ARGV";
    let step = format!("steps:\n  - {SHOW}");
    for body in [SHOW, perl, &step] {
        scratch.tool("t", &format!("{head}\n{body}"));
        scratch
            .run(&["t", "a b", "--", "-e", "$(x)", ""])
            .gives("<a b><-e><$(x)><>");
        scratch.run(&["t", "--", "z"]).gives("<><z>");
    }
    // awk would take a further word for a file to read.
    let awk = "shell: awk\nscript: 'END { print NR }'";
    scratch.tool("t", &format!("{head}\n{awk}"));
    scratch.run(&["t", "no-such-file"]).prints("0\n");
}

#[test]
fn a_positional_value_that_only_stdin_can_hold_still_arrives() {
    let scratch = Scratch::new();
    let yaml = "positional: [text]\nparams: {text: ''}\nstdin: '{{ text }}'\nscript: wc -c | xargs";
    scratch
        .tool("t", yaml)
        .call("t", json!({"text": "x".repeat(300_000)}))
        .prints("300000\n");
}

#[test]
fn forward_args_passes_on_every_word() {
    let scratch = Scratch::new();
    let words = [
        "--force", "--help", "-C", "/", "--json", "--", "a b", "[1]", "",
    ];
    for body in [SHOW, "command: [printf, '<%s>']"] {
        scratch.tool("t", &format!("forward_args: true\n{body}"));
        for start in [&["t"][..], &["run", "--force", "t"]] {
            scratch
                .run(&[start, &words].concat())
                .prints("<--force><--help><-C></><--json><--><a b><[1]><>");
        }
        assert_eq!(scratch.runs()[0]["scope"], json!({"args": words}));
        scratch.run(&["t", "--", "x"]).prints("<--><x>");
        scratch.call("t", json!({"args": ["-k"]})).prints("<-k>");
    }
    let preview = scratch.json(&["--dry-run", "t", "-x"]);
    assert_eq!(preview["command"], json!(["printf", "<%s>", "-x"]));
}

#[test]
fn a_tool_runs_by_its_bare_name_unless_a_command_has_that() {
    let scratch = Scratch::new();
    scratch.tool(
        "all",
        "{name: 'gen:mocks', script: echo made}\n---\n{name: test, script: echo mine}\n---\n{name: both, steps: ['gen:mocks', gen.mocks]}",
    );
    scratch.run(&["test"]).stderr_has("`tools run test`");
    scratch.run(&["gen:mocks"]).prints("made\n");
    scratch.run(&["--jobs", "1", "both"]).gives("made\n");
    scratch
        .run(&["histroy"])
        .fails(2, "no command or tool named histroy")
        .stderr_has("did you mean `history`?");
    scratch.run(&["bith"]).fails(2, "did you mean `both`?");
    scratch.run(&[]).success().stdout_has("gen.mocks");
    let offered = scratch.run(&["__complete", "g"]).stdout;
    assert!(offered.contains("gen.mocks") && offered.contains("graph"));
    scratch
        .run(&["__complete", "both", "--dry"])
        .stdout_has("--dry-run");

    let outside = Scratch::bare("work");
    outside.run(&[]).fails(2, "Usage:");
    outside.run(&["lst"]).fails(2, "did you mean `list`?");
}

#[test]
fn a_flag_is_suggested_only_when_it_is_alike() {
    let scratch = Scratch::new();
    scratch.tool("t", "script: a");
    scratch.run(&["t", "--no-race"]).fails(2, "forward_args");
    scratch.run(&["t", "--froce"]).fails(2, "mean `--force`");
}

#[test]
fn steps_need_no_ids_share_a_shell_and_keep_their_items_as_typed() {
    let scratch = Scratch::new();
    scratch.tool("a", "script: 'true'").tool(
        "t",
        r##"
        shell: perl
        steps:
          - a
          - a
          - {id: a_2, script: 'print "perl\n"'}
          - script: "#!/bin/bash\necho $((1 + 1))"
          - {for_each: [3.9, 3.10], shell: sh, script: echo $ARG_ITEM}
        "##,
    );
    scratch.run(&["t"]).success();
    let steps = scratch.json(&["show", "t"])["steps"].clone();
    assert_eq!(
        column(steps.as_array().unwrap(), "id")[..3],
        ["a", "a_3", "a_2"]
    );
    let outputs = column(&scratch.runs(), "output");
    for output in ["perl\n", "2\n", "3.9\n", "3.10\n"] {
        assert!(outputs.contains(&json!(output)), "{outputs:?}");
    }
}
