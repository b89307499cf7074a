//! What `--dry-run` says of being up to date.

use super::{why, workspace};
use crate::support::Scratch;

fn forecast(scratch: &Scratch, flags: &[&str]) -> Vec<String> {
    let preview = scratch.json(&[&["run", "main", "--dry-run"], flags].concat());
    let entries = preview["forecast"].as_array().unwrap().iter();
    let fields = ["tool_name", "would", "reason"];
    entries
        .map(|it| fields.map(|name| it[name].as_str().unwrap()).join(": "))
        .collect()
}

#[test]
fn it_says_what_would_be_skipped_and_why_the_rest_would_not_and_changes_nothing() {
    let scratch = workspace(
        "deps: [{tool: compile, for_each: [a, b], with: {part: '{{ item }}'}}]\n\
         sources: [main.c]\ngenerates: [app]\nscript: cat main.c *.o > app",
    );
    let compile = "scope_keys: [part]\nsources: ['{{ part }}.c']\ngenerates: ['{{ part }}.o']\n\
        script: cp $ARG_PART.c $ARG_PART.o";
    scratch
        .tool("compile", compile)
        .shell("touch a.c b.c main.c");
    assert_eq!(
        forecast(&scratch, &[])[2],
        "main: run: no earlier success is known"
    );
    why(&scratch, &[]);
    let fresh = "compile: skip: it is up to date";
    assert_eq!(
        forecast(&scratch, &[]),
        [fresh, fresh, "main: skip: it is up to date"]
    );
    assert_eq!(
        forecast(&scratch, &["--force"])[0],
        "compile: run: it was forced"
    );

    scratch.write("b.c", "new");
    let stale = "compile: run: `b.c` changed";
    assert_eq!(
        forecast(&scratch, &[]),
        [
            fresh,
            stale,
            "main: unknown: it depends on what compile makes"
        ]
    );
    scratch.write("main.c", "new");
    assert_eq!(forecast(&scratch, &[])[2], "main: run: `main.c` changed");
    scratch
        .run(&["run", "main", "--dry-run"])
        .stdout_has("`main.c` changed");

    scratch.write("b.c", "").write("main.c", "");
    assert_eq!(why(&scratch, &[]), "skipped");
}

#[test]
fn it_does_not_guess_what_only_a_run_can_tell() {
    let scratch = workspace(
        "steps: [make, use, tested, versioned, {id: late, tool: use, if: steps.make == ''}]",
    );
    scratch
        .tool(
            "make",
            "sources: [in]\ngenerates: [made]\nscript: cp in made",
        )
        .tool("use", "sources: [made]\nscript: 'true'")
        .tool("tested", "up_to_date: [echo tested >> log]\nscript: 'true'")
        .tool(
            "versioned",
            "context: [{id: v, script: echo read >> log}]\nsources: [hold]\nscript: 'true'",
        );
    scratch.write("in", "a").run(&["run", "main"]).success();
    scratch.write("in", "b").write("log", "");
    assert_eq!(
        forecast(&scratch, &[]),
        [
            "main: run: it has no `sources`",
            "make: run: `in` changed",
            "use: unknown: it depends on what make makes",
            "tested: unknown: it depends on its `up_to_date` tests",
            "versioned: unknown: it depends on its `context`",
            "use: unknown: it depends on the results of earlier steps",
        ]
    );
    assert_eq!(scratch.read("log"), "");
}
