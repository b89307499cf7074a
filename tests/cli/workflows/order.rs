//! Which of the calls that are ready starts first.

use serde_json::{Value, json};

use super::{await_log, log, sorted, waiting_ids, workspace};
use crate::support::{Scratch, wait_for};

/// This script logs its name, sleeps if that name is `slow…`, and waits while the file `closed` is there.
const JOB: &str = "echo $1 >> log; case $1 in slow*) sleep 0.5; esac; while [ -e closed ]; do sleep 0.02; done; echo $1";

fn step(id: &str, needs: &[&str]) -> Value {
    json!({"id": id, "needs": needs, "command": ["sh", "job", id]})
}

fn project(main: &Value) -> Scratch {
    let scratch = workspace(&main.to_string());
    scratch.write("job", JOB);
    scratch
}

/// The jobs that get the two places of a run, which then goes on to its end.
fn first_two(scratch: &Scratch) -> String {
    log(scratch);
    let running = scratch
        .write("closed", "")
        .start(&["run", "main", "--jobs", "2"]);
    wait_for("two jobs", || {
        (scratch.read("log").lines().count() == 2).then_some(())
    });
    let first = sorted(&log(scratch));
    std::fs::remove_file(scratch.path("closed")).unwrap();
    running.wait().success();
    first
}

/// Makes history, with one job at a time.
fn in_turn(scratch: &Scratch) -> String {
    log(scratch);
    scratch
        .run(&["run", "main", "--jobs", "1", "--yes"])
        .success();
    log(scratch)
}

#[test]
fn the_step_with_the_longest_remaining_path_starts_first_once_times_are_known() {
    let steps = [
        step("a", &[]),
        step("b", &[]),
        step("c", &[]),
        step("slow1", &["c"]),
        step("slow2", &[]),
    ];
    let main = json!({"steps": steps});
    assert_eq!(first_two(&project(&main)), "a b");
    let scratch = project(&main);
    in_turn(&scratch);
    assert_eq!(in_turn(&scratch), "a b c slow2 slow1");
    scratch.run(&["prune", "--keep", "0"]).success();
    assert_eq!(first_two(&scratch), "c slow2");
}

#[test]
fn a_step_that_becomes_ready_goes_before_shorter_ones_that_were_in_line() {
    let mut steps = vec![
        step("a", &[]),
        step("b", &[]),
        step("c", &[]),
        step("slow", &["c"]),
    ];
    steps.push(json!({"id": "long", "needs": [], "script": "sleep 0.5; sh hold long"}));
    let scratch = project(&json!({"steps": steps}));
    in_turn(scratch.write("long.go", ""));
    std::fs::remove_file(scratch.path("long.go")).unwrap();
    let _running = scratch.start(&["run", "main", "--jobs", "2"]);
    await_log(&scratch, "slow");
    assert!(scratch.read("log").starts_with("c\nslow\n"));
}

#[test]
fn dependencies_are_ordered_by_all_that_they_call() {
    let scratch = project(&json!({"deps": ["a", "b", "outer", "slow1"], "script": "true"}));
    for name in ["a", "b", "slow1", "slow2"] {
        scratch.tool(name, &format!("command: [sh, job, {name}]"));
    }
    scratch.tool("outer", "deps: [slow2]\nscript: 'true'");
    in_turn(&scratch);
    assert_eq!(first_two(&scratch), "slow1 slow2");
}

#[test]
fn items_are_known_by_value_and_their_results_keep_the_written_order() {
    let items = |list: [&str; 4], parallel: u8| json!({"steps": [{"for_each": list, "parallel": parallel, "command": ["sh", "job", "{{ item }}"], "id": "each"}]});
    let scratch = project(&items(["slow1", "slow2", "a", "b"], 2));
    in_turn(&scratch);
    let list = ["a", "b", "slow2", "slow1"];
    scratch.tool("main", &items(list, 2).to_string());
    assert_eq!(scratch.json(&["run", "main"])["output"], json!(list));
    assert_eq!(first_two(&scratch), "slow1 slow2");

    log(&scratch);
    let mut one_at_a_time = items(list, 1);
    let beside = json!({"id": "beside", "needs": [], "script": "true"});
    one_at_a_time["steps"].as_array_mut().unwrap().push(beside);
    scratch
        .tool("main", &one_at_a_time.to_string())
        .run(&["run", "main"])
        .success();
    assert_eq!(log(&scratch), list.join(" "));
}

#[test]
fn items_that_park_are_each_done_once_in_any_order() {
    let list = ["a", "b", "slow1", "c", "slow2"];
    let scratch = project(&json!({"steps": [
        {"for_each": list, "parallel": 2, "approval": "confirm", "command": ["sh", "job", "{{ item }}"]},
    ]}));
    in_turn(&scratch);
    scratch.run(&["run", "main"]).exits(4);
    while let [first, others @ ..] = &waiting_ids(&scratch)[..] {
        assert!(others.len() < 2);
        scratch.run(&["approve", first]);
    }
    let done = log(&scratch);
    assert!(done.starts_with("slow"), "{done}");
    assert_eq!(sorted(&done), "a b c slow1 slow2");
    assert_eq!(
        scratch.wait_for_run("main", "completed")["output"],
        json!(list)
    );
}
