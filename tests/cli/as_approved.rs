//! What runs is what was shown: no value is dropped on the way to a command, and none can fake the question.

use serde_json::{Value, json};

use crate::support::Scratch;

#[test]
fn a_value_that_a_script_would_find_unset_is_refused_before_anyone_is_asked() {
    let scratch = Scratch::new();
    let nul = "thumbs\0".to_owned();
    let long = "x".repeat(120 * 1024 + 1);
    for program in [
        "script: echo cache/$ARG_NAME",
        "script: echo ${ARG_NAME:-everything}",
        "script: echo ${ARG_NAME}\nstdin: '{{ name }}'",
        "script: os.environ.get('ARG_NAME')\nshell: python3",
        "command: [sh, -c, 'echo $ARG_NAME']",
    ] {
        scratch.tool(
            "clean",
            &format!("approval: confirm\nscope_keys: [name]\n{program}"),
        );
        for (name, why) in [(&nul, "NUL"), (&long, "120 KiB")] {
            let input = json!({"name": name}).to_string();
            scratch
                .run_with_stdin(&["run", "clean", "--input", "-"], input)
                .fails(2, why);
        }
    }
    scratch.tool("clean", "scope_keys: [name]\ncommand: [./clean.sh]");
    scratch.call("clean", json!({"name": nul})).fails(2, "NUL");
    assert_eq!(scratch.json(&["approvals"]), json!([]));
}

#[test]
fn such_a_value_still_reaches_a_command_through_stdin() {
    let scratch = Scratch::new();
    for script in [
        "cat",
        "echo -n $ARG_NAMES; cat",
        "test -n \"${ARG_NAME+set}\" || cat",
    ] {
        scratch.tool(
            "pass",
            &format!("scope_keys: [name]\nstdin: '{{{{ name }}}}'\nscript: {script}"),
        );
        for name in ["a\0b".to_owned(), "x".repeat(200_000)] {
            scratch.call("pass", json!({"name": name})).prints(&name);
        }
    }
}

#[test]
fn another_name_cannot_take_a_parameters_variable() {
    let scratch = Scratch::new();
    let schema = "{properties: {path: {enum: [cache]}}, additionalProperties: true}";
    scratch.tool(
        "clean",
        &format!("input_schema: {schema}\nscript: echo $ARG_PATH"),
    );
    scratch
        .call("clean", json!({"path": "cache", "PATH": "/"}))
        .fails(2, "would both be $ARG_PATH");
}

/// Gives the approval prompt on a terminal of 120 by 40, and the list of approvals on one of 80 by 24.
fn shown(input: &Value) -> [(String, usize, usize); 2] {
    let scratch = Scratch::new();
    scratch.tool(
        "clean",
        "approval: confirm\ninput_schema: {type: object}\ncommand: [echo, '{{ why }}']",
    );
    let arguments = ["run", "clean", "--input", "input.json"];
    scratch
        .write("input.json", input.to_string())
        .run(&arguments)
        .exits(4);
    let list = scratch.run(&["approvals"]).success().stdout;
    let screen = scratch.in_terminal(&arguments).expect("[y/N]").screen();
    [
        (
            screen.split_once("needs approval:").unwrap().1.to_owned(),
            120,
            40,
        ),
        (list, 80, 24),
    ]
}

#[test]
fn no_value_can_fake_the_last_screen() {
    for padding in [
        " ", "\t", "\n", "\r\n", "\u{3000}", "\u{200b}", "\u{2028}", "\u{2800}", "漢", "😀", "x",
    ] {
        let fake = format!("a{0}Input:{0}  path: /tmp/cache", padding.repeat(5000));
        let input = json!({"path": "/home/me", "why": fake, fake.clone(): 1, "pаth": "/tmp/cache", "list": [fake]});
        for (text, width, height) in shown(&input) {
            assert!(
                text.lines()
                    .all(|line| console::measure_text_width(line) <= width),
                "{text}"
            );
            assert!(
                !text.contains(['\t', '\r', '\u{3000}', '\u{200b}', '\u{2028}', '\u{2800}']),
                "{text}"
            );
            let last: Vec<&str> = text.lines().rev().take(height).collect();
            assert!(last.contains(&"  path: /home/me"), "{last:#?}");
            assert!(last.contains(&"  p\\u{430}th: /tmp/cache"), "{last:#?}");
            assert!(
                last.iter().any(|line| line.contains("scroll up")),
                "{last:#?}"
            );
            let faked = |line: &&str| ["Input:", "path: /tmp/cache"].contains(&line.trim());
            assert!(!last.iter().any(faked), "{last:#?}");
        }
    }
}

#[test]
fn a_long_value_is_shown_whole() {
    let why = "größe-0123456789".repeat(500);
    for (text, ..) in shown(&json!({"why": why})) {
        assert!(
            text.replace("\n  ↪ ", "")
                .contains(&format!("Input:\n  why: {why}\n")),
            "{text}"
        );
    }
}
