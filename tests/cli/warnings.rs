//! What `validate` warns of, though the definition loads.

use crate::support::Scratch;

/// The warnings of `validate`, each as `file:line: message -> fix`.
fn warnings(scratch: &Scratch) -> Vec<String> {
    let report = scratch.json(&["validate"]);
    let describe = |it: &serde_json::Value| {
        assert_eq!(it["severity"], "warning");
        let text = |key: &str| it[key].as_str().unwrap().to_owned();
        format!(
            "{}:{}: {} -> {}",
            text("file"),
            it["line"],
            text("message"),
            text("hint")
        )
    };
    report["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[track_caller]
fn finds(scratch: &Scratch, expected: &[(&str, &str)]) {
    let found = warnings(scratch);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (warning, (place, words)) in found.iter().zip(expected) {
        assert!(
            warning.contains(place) && warning.contains(words),
            "{place} {words}: {found:#?}"
        );
    }
}

#[test]
fn unknown_vars_and_filters_are_found_and_the_tool_still_runs() {
    let scratch = Scratch::new();
    scratch.settings("vars: {host: a}\nenv: {WHERE: '{{ vars.hosts | default(1) }}'}");
    scratch.tool(
        "a",
        r#"
        requires_vars: {host: a host}
        command:
          - echo
          - "{{ vars.host }}{{ vars.port | default(1) }}{{ vars.user if vars.user is defined }}"
          - "{{ vars.hots if false }}"
          - "{{ 'a | b' | uper if false }}"
          - "{{ 1 if false and 1 is not evn }}"
        "#,
    );
    scratch.tool(
        "b",
        "{requires_vars: {key: a key}, command: [echo, '{{ vars.key }}'], skip_if: vars.dry | lenght}",
    );
    finds(
        &scratch,
        &[
            ("a.yaml:5", "`vars.hots` is not set -> did you mean `host`"),
            ("a.yaml:6", "filter `uper` -> did you mean `upper`"),
            ("a.yaml:7", "test `evn` -> did you mean `even`"),
            ("b.yaml:1", "set `dry` under `vars`"),
            ("b.yaml:1", "did you mean `length`"),
            ("tools.yaml:2", "did you mean `host`"),
        ],
    );
    scratch.run(&["run", "a"]).prints("a1\n");
}

#[test]
fn each_script_that_cannot_be_parsed_is_found_among_many_and_none_runs() {
    let scratch = Scratch::new();
    let tool = |name: &str, script: &str| {
        let lines: String = script.lines().map(|line| format!("  {line}\n")).collect();
        scratch.write(
            &format!("tools.d/{name}.yaml"),
            format!("script: |\n{lines}"),
        );
    };
    (0..300).for_each(|n| {
        tool(
            &format!("fine-{n}"),
            &format!("touch ran{n}\ncat <<EOF\nit's\nEOF"),
        )
    });
    tool("fine-glob", "shopt -s extglob\nls !(x)");
    tool("fine-option", "-x || touch ran");
    // Side by side, each of these scripts would close what the other leaves open.
    tool("a", "echo 1 'open");
    tool("b", "echo 2 'open");
    tool("c", "if true; then\n  touch ran");
    tool("d", "true\n}; touch ran; {\ntrue");
    tool("e", "touch ran0\ncat <<EOF\n  EOF");
    scratch.tool(
        "f",
        "steps:\n  - {id: a, shell: sh, script: 'done'}\n  - {id: b, command: [bash, -c, 'echo (']}",
    );
    scratch
        .tool("own-shell", "{shell: [./bash, -c], script: 'echo ('}")
        .write("bash", "#!/bin/sh\ntouch ran");
    scratch.shell("chmod +x bash").success();
    finds(
        &scratch,
        &[
            ("a.yaml:2", "close the quote"),
            ("b.yaml:2", "close the quote"),
            ("c.yaml:3", "add the `fi`"),
            ("d.yaml:3", "bash cannot parse"),
            ("e.yaml:4", "end word"),
            ("f.yaml:2", "sh cannot parse"),
            ("f.yaml:3", "bash cannot parse"),
        ],
    );
    scratch.shell("ls").prints("bash\ntools.d\n");
}
