//! What a workflow shows while its steps run.

use super::{run_main, workspace};

#[test]
fn steps_write_to_standard_error_and_the_result_is_seen_once() {
    let mut scratch = workspace(
        "secrets: [KEY]\nsteps: [{script: 'printf \"first $KEY\"'}, {script: echo last}]",
    );
    scratch.set("KEY", "hunter2-hunter2");
    let output = scratch.run(&["run", "main", "-q"]).success();
    assert_eq!(
        (&*output.stdout, &*output.stderr),
        ("last\n", "first [secret:KEY]\nlast\n")
    );
    scratch
        .shell("tools run main -q 2>&1")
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
    let stderr = scratch.run(&["run", "main", "-q"]).success().stderr;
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
    assert!(output.stdout.trim_start() == "99999\n" && output.stderr.len() < 70_000);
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
    let scratch = workspace("steps: [endless, {id: later, script: 'true'}]");
    let sql = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x FROM c) SELECT count(*) FROM c";
    scratch.tool("endless", &format!("timeout: 2s\nquery: {sql}"));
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
    scratch.run(&["run", "main"]).gives("null\n");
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

/// The headers of a log, without the times, and without the closing line that a step gets when the machine is slow.
fn headers(log: &str) -> String {
    let time = regex::Regex::new(r"(?m) [0-9.]+m?s$").unwrap();
    let slow = regex::Regex::new(r"● (.*)\n((?:[^✓✗●].*\n)*)([✓✗].*\n)").unwrap();
    let log = slow.replace_all(log, "$3$2");
    time.replace_all(&log, " TIME").into_owned()
}

const THREE: &str =
    "steps: [{id: a, script: echo 1}, {id: b, script: 'true'}, {id: c, script: echo 3}]";

#[test]
fn each_step_has_one_header_in_a_log_and_none_with_quiet() {
    let scratch = workspace(THREE);
    assert_eq!(
        headers(&scratch.shell("tools main 2>&1").stdout),
        "✓ main.a  completed TIME\n1\n✓ main.b  completed TIME\n✓ main.c  completed TIME\n3\n"
    );
    scratch.shell("tools main -q 2>&1").prints("1\n3\n");
    let screen = scratch
        .in_terminal(&["-q", "main"])
        .expect("3")
        .exits(0)
        .screen();
    assert_eq!(screen.trim(), "1\n3");
}

#[test]
fn on_a_terminal_a_header_gets_its_time_in_place() {
    let scratch = workspace(THREE);
    let mut shell = scratch.terminal_shell();
    let screen = shell
        .send("tools main; echo end$?\n")
        .expect("end0")
        .screen();
    for step in ["a", "b", "c"] {
        assert_eq!(
            screen.matches(&format!("✓ main.{step}  completed")).count(),
            1
        );
    }
    // Only a step that took long adds a line below its output.
    let rewritten = screen.matches("\x1b[2A\r✓").count();
    assert_eq!(screen.matches("\n✓").count(), 2 - rewritten, "{screen:?}");
    assert!(!screen.contains("✓ main  "), "{screen:?}");

    scratch.tool("alone", "script: echo just this");
    let screen = scratch
        .in_terminal(&["alone"])
        .expect("this\r\n")
        .exits(0)
        .screen();
    assert_eq!(screen, "just this\n");
}

#[test]
fn a_long_step_is_shown_while_it_runs() {
    let scratch = workspace(
        "steps: [{id: a, script: 'printf begun; until grep -q begun log; do sleep 0.02; done; exit 1'}]",
    );
    scratch.shell("tools main 2> log").exits(1);
    let log = scratch.read("log");
    assert!(
        log.starts_with("● main.a\nbegun\n✗ main.a  failed "),
        "{log}"
    );
}

#[test]
fn on_github_each_step_is_a_group_also_beside_others() {
    let mut scratch = workspace(
        "steps:
  - {id: a, script: 'echo a1; touch a; until test -e b; do sleep 0.02; done; echo a2'}
  - {id: b, needs: [], script: 'until test -e a; do sleep 0.02; done; echo b1; touch b'}
  - {id: c, needs: [a, b], script: echo c1}",
    );
    let log = scratch.set("GITHUB_ACTIONS", "true").run(&["main"]).stderr;
    let mut groups: Vec<&str> = log
        .split("::group::")
        .skip(1)
        .map(|group| group.split_once('\n').unwrap().1)
        .map(|body| body.split_once("::endgroup::\n").unwrap().0)
        .collect();
    groups.sort_unstable();
    assert_eq!(groups, ["[a] a1\n[a] a2\n", "[b] b1\n", "c1\n"], "{log}");
}

#[test]
fn a_progress_bar_beside_other_steps_updates_its_own_line() {
    let scratch = workspace(
        r#"deps: [{id: get, script: 'printf "\r10%%"; until test -e go; do sleep 0.02; done; printf "\rall\n"'}, {script: 'true'}]"#,
    );
    let mut terminal = scratch.in_terminal(&["main"]);
    terminal.expect("  [get] 10%");
    scratch.write("go", "");
    terminal.expect("[get] all\r\n").exits(0);
}

#[test]
fn a_dry_run_shows_the_commands_in_order() {
    let scratch = workspace(
        "params: {to: a b}
deps: [setup]
steps:
  - {id: ship, needs: [build], approval: confirm, command: [scp, out, '{{ to }}']}
  - {tool: build, needs: []}
finally: [{id: tidy, script: rm out}]",
    );
    scratch.tool("setup", "script: mkdir site").tool(
        "build",
        "deps: [setup]\ncwd: site\nscript: |\n  make\n  make check",
    );
    scratch
        .run(&["main", "--dry-run"])
        .prints(&crate::support::dedent(
            "
        # setup (write-local)
        mkdir site
        # main to=a b
        # build (write-local)
        #   cwd: site
        make
        make check
        # main.ship (write-local)
        #   approval: confirm
        scp out 'a b'
        # main.tidy (write-local)
        rm out
        ",
        ));
    assert!(!scratch.exists("site"));
}
