//! What completion offers. `peers::shells` presses Tab in the real shells.

use crate::support::{Scratch, id_of};

pub fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.tool(
        "paint",
        "
        description: 'Paints: a wall. Slowly.'
        scope_keys: [date]
        input_schema: {properties: {wall_colour: {enum: [red, sea green]}}}
        script: echo \"painted $ARG_WALL_COLOUR $ARG_DATE\"
    ",
    );
    scratch
        .tool("git.status", "command: [echo]")
        .trigger("nightly", "schedule_time: 4:00\ninvokes: git.status");
    scratch
}

fn offered(scratch: &Scratch, line: &str) -> Vec<String> {
    let output = scratch
        .run(
            &std::iter::once("__complete")
                .chain(line.split(' '))
                .collect::<Vec<_>>(),
        )
        .success();
    assert_eq!(output.stderr, "");
    output
        .stdout
        .lines()
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect()
}

#[test]
fn names_flags_and_values_complete_without_making_state() {
    let scratch = workspace();
    for (line, expected) in [
        ("hist", &["history"][..]),
        ("run ", &["git.status", "paint"]),
        ("run --dry-run p", &["paint"]),
        ("run paint --w", &["--wall-colour"]),
        ("run paint --dr", &["--dry-run"]),
        ("run paint --wall-colour ", &["red", "sea green"]),
        ("run paint --wall-colour = r", &["red"]),
        ("run paint --wall-colour=r", &["--wall-colour=red"]),
        ("run paint --date y", &["yesterday"]),
        ("run paint --date 2026-03-1", &["2026-03-19"]),
        ("disable ni", &["nightly"]),
        ("triggers show ", &["nightly"]),
        ("backfill paint --from tod", &["today"]),
        ("emit run.f", &["run.failed"]),
        ("history --status tim", &["timed_out"]),
        ("add gi", &["git"]),
        ("run nothing --", &[]),
        ("-C nowhere run p", &[]),
    ] {
        assert_eq!(offered(&scratch, line), expected, "{line}");
    }
    assert!(!scratch.exists(".tools"));
    scratch
        .run(&["__complete", "run", "pa"])
        .prints("paint\tPaints: a wall.\n");
}

#[test]
fn run_ids_complete() {
    let scratch = workspace();
    let run = scratch.json(&["run", "git.status"]);
    assert_eq!(offered(&scratch, "runs show "), [&id_of(&run)[..8]]);
}
