//! Each limit: what is just inside it works, and what is beyond it gets a message that names it.

use serde_json::json;

use crate::support::Scratch;

const MIB: usize = 1024 * 1024;

#[test]
fn a_definition_file_has_a_size_limit() {
    let scratch = Scratch::new();
    let padded = |size: usize| format!("command: [echo, ok]\n#{}", "x".repeat(size - 21));
    scratch
        .write("tools.d/big.yaml", padded(MIB))
        .run(&["run", "big"])
        .prints("ok\n");
    scratch
        .write("tools.d/big.yaml", padded(MIB + 1))
        .run(&["run", "big"])
        .fails(2, "1 MiB");
}

#[test]
fn an_input_has_limits_of_size_and_nesting() {
    let scratch = Scratch::new();
    scratch.tool(
        "take",
        "input_schema: {type: object, properties: {value: {}}}\ncommand: [echo, ok]",
    );
    let run = |value: String| {
        scratch.run_with_stdin(
            &["run", "take", "--input", "-"],
            format!("{{\"value\":{value}}}"),
        )
    };
    let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    run(json!("x".repeat(4 * MIB - 100)).to_string()).prints("ok\n");
    run(json!("x".repeat(4 * MIB)).to_string()).fails(2, "4 MiB");
    run(nested(63)).prints("ok\n");
    run(nested(70)).fails(2, "64");
    run(nested(100_000)).fails(2, "limit");
    assert_eq!(scratch.runs().len(), 2);
}

#[test]
fn an_output_too_large_to_hold_is_an_error_and_never_a_silent_cut() {
    let scratch = Scratch::new();
    scratch.tool(
        "flood",
        "scope_keys: [size]\nscript: head -c $ARG_SIZE <(yes)",
    );
    scratch.tool(
        "measure",
        "scope_keys: [size]\nsteps: [{id: a, tool: flood}]\nresult: '{{ steps.a | length }}'",
    );
    let fits = (16 * MIB).to_string();
    let overflows = (16 * MIB + 1).to_string();
    scratch
        .run(&["run", "measure", "--size", &fits])
        .gives(&format!("{}\n", 16 * MIB - 1));
    scratch
        .run(&["run", "measure", "--size", &overflows])
        .fails(1, "16 MiB");
    scratch
        .run(&["run", "flood", "--json", "--size", &overflows])
        .exits(1)
        .stdout_has("16 MiB");
}

#[test]
fn a_query_has_a_limit_of_rows() {
    let scratch = Scratch::new();
    let count = |rows: usize| {
        scratch.tool("count", &format!("query: WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {rows}) SELECT n FROM c"));
        scratch.run(&["run", "count"])
    };
    assert_eq!(
        count(100_000).success().json().as_array().unwrap().len(),
        100_000
    );
    count(100_001).fails(1, "rows").stderr_has("100");
}

#[test]
fn calls_have_a_limit_of_depth() {
    let scratch = Scratch::new();
    scratch.tool("level1", "command: [echo, bottom]");
    for level in 2..=17 {
        scratch.tool(
            &format!("level{level}"),
            &format!("steps: [{{id: a, tool: level{}}}]", level - 1),
        );
    }
    scratch.run(&["run", "level16"]).gives("bottom\n");
    scratch.run(&["run", "level17"]).fails(1, "limit of 16");
}

#[test]
fn a_value_too_large_for_the_environment_is_unset() {
    let scratch = Scratch::new();
    scratch.tool("size", "scope_keys: [text]\nscript: echo ${#ARG_TEXT}");
    for (size, seen) in [(120 * 1024, "122880\n"), (120 * 1024 + 1, "0\n")] {
        scratch
            .run_with_stdin(
                &["run", "size", "--input", "-"],
                json!({"text": "x".repeat(size)}).to_string(),
            )
            .prints(seen);
    }
}

#[test]
fn a_template_that_loops_without_end_is_stopped() {
    let scratch = Scratch::new();
    let endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
    scratch
        .tool("spin", &format!("command: [echo, '{endless}']"))
        .run(&["run", "spin"])
        .fails(1, "limit");
}
