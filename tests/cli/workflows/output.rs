use super::{run_main, workspace};

#[test]
fn steps_write_to_standard_error_and_the_result_is_seen_once() {
    let mut scratch = workspace(
        "secrets: [KEY]\nsteps: [{script: 'printf \"first $KEY\"'}, {script: echo last}]",
    );
    scratch.set("KEY", "hunter2-hunter2");
    let output = scratch.run(&["run", "main"]).success();
    assert_eq!(
        (&*output.stdout, &*output.stderr),
        ("last\n", "first [secret:KEY]\nlast\n")
    );
    scratch
        .shell("tools run main 2>&1")
        .prints("first [secret:KEY]\nlast\n");
    assert!(
        !scratch
            .run(&["run", "main", "--json", "--events"])
            .success()
            .stderr
            .contains("\nlast")
    );
}

#[test]
fn lines_of_parallel_commands_stay_whole_and_say_whose_they_are() {
    let scratch = workspace(
        "steps: [{id: say, for_each: [a, b], parallel: 2, script: 'for n in 1 2 3; do printf $ARG_ITEM; printf x >&2; sleep 0.02; echo $n; done'}]",
    );
    let stderr = scratch.run(&["run", "main"]).success().stderr;
    for item in ["a", "b"] {
        let label = format!("[say {item}] ");
        let lines: Vec<&str> = stderr
            .lines()
            .filter_map(|line| line.strip_prefix(&label))
            .collect();
        assert_eq!(lines.join(" "), format!("{item}1 {item}2 {item}3 xxx"));
    }
    assert_eq!(stderr.lines().count(), 8);
}

#[test]
fn data_for_a_later_step_is_shown_only_in_part_and_a_context_not_at_all() {
    let scratch = workspace(
        "steps: [{id: dump, script: seq 100000}, {command: [wc, -l], stdin: '{{ steps.dump }}'}]",
    );
    let output = scratch
        .run(&["run", "main"])
        .success()
        .stderr_has("the rest is not shown");
    assert!(output.stdout == "99999\n" && output.stderr.len() < 70_000);
    scratch.tool(
        "main",
        "context: [{id: word, script: echo quiet}]\ncommand: [echo, '{{ context.word }}']",
    );
    scratch.run(&["run", "main"]).prints("quiet\n");
}

#[test]
fn a_failed_item_is_named_in_the_error_and_in_the_record() {
    let scratch = workspace(
        "steps: [{id: all, tool: copy, for_each: [alpha, beta], with: {host: '{{ item }}'}}]",
    );
    scratch.tool("copy", "scope_keys: [host]\nscript: test $ARG_HOST != beta");
    let run = run_main(&scratch, 1);
    assert_eq!(run["error"], "copy (item beta): exited with code 1");
    scratch
        .run(&["runs", "show", crate::support::id_of(&run)])
        .stdout_has("beta: exited with code 1");
}

#[test]
fn the_live_tree_shows_steps_that_have_not_started() {
    let scratch = workspace("steps: [{id: first, script: exit 1}, {id: later, script: 'true'}]");
    scratch
        .in_terminal(&["run", "main"])
        .expect("· later  not started")
        .exits(1);
}

#[test]
fn the_live_tree_goes_on_after_a_command_has_had_the_terminal() {
    let scratch = workspace(
        "deps: [build]
steps:
  - {id: lint, needs: [], script: 'until test -e seen; do sleep 0.02; done; exit 1'}
  - {id: unit, needs: [], script: 'true'}
  - {id: pack, needs: [lint, unit], script: 'true'}",
    );
    scratch.tool("build", "script: echo built");
    let mut terminal = scratch.in_terminal(&["run", "main"]);
    terminal.expect("built").expect("· pack  not started");
    scratch.write("seen", "");
    terminal.expect("· pack  not run").exits(1);
}

#[test]
fn steps_with_nothing_to_do_say_so_and_print_no_result() {
    for main in ["steps: [build]", "deps: [build]", "steps: [inner]"] {
        let scratch = workspace(main);
        scratch
            .tool("inner", "steps: [build]")
            .tool("build", "up_to_date: ['true']\nscript: echo built");
        let output = scratch.run(&["run", "main"]).success();
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            ("", "build was skipped: it is up to date\n")
        );
        scratch
            .run(&["run", "main", "--format", "json"])
            .gives("null\n");
    }
    let scratch = workspace("steps: [{script: echo null, output: json}]");
    scratch.run(&["run", "main"]).prints("null\n");
}

#[test]
fn the_live_tree_says_that_a_shared_dependency_was_done() {
    let scratch = workspace("deps: [a, b]");
    scratch
        .tool("a", "deps: [setup]")
        .tool("b", "deps: [setup]")
        .tool("setup", "query: SELECT 1");
    scratch
        .in_terminal(&["run", "main"])
        .expect("· setup  already done")
        .exits(0);
}
