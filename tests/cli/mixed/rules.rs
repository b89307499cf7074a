//! The six rules of docs/architecture.md, checked when a seed is at rest.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::Checked;
use super::marks::{Mark, of_kind};
use super::plan::VALUE;
use super::world::World;

pub type Check = fn(&mut World, &[Mark]) -> Checked;

pub const ALL: &[Check] = &[
    the_files_define_everything,
    there_is_one_way_in,
    every_run_ends,
    values_stay_data,
    a_slot_fires_once_for_its_own_date,
    acknowledged_work_is_on_disk,
    each_job_runs_once_or_is_recorded_as_cut_off,
];

fn the_files_define_everything(world: &mut World, marks: &[Mark]) -> Checked {
    for mark in of_kind(marks, "begin") {
        let Some(run) = world.ledger.get(&mark.run_id) else {
            continue;
        };
        ensure!(
            mark.job.starts_with(&run.tool_name) && mark.tag == run.tag(),
            "rule 1: {run:?} did the work of another definition: {mark:?}"
        );
    }
    let gone = world.plan.tools.last().unwrap().name;
    std::fs::remove_file(world.scratch.path(&format!("tools.d/{gone}.yaml"))).unwrap();
    let listed = world.ask(&["list"])?.unwrap();
    for tool in &world.plan.tools {
        let mut listed = listed.as_array().unwrap().iter();
        ensure!(
            listed.any(|it| it["name"] == tool.name) != (tool.name == gone),
            "rule 1: `list` disagrees with the files about {}",
            tool.name
        );
    }
    Ok(())
}

/// Whatever the route, a job has a record and has passed the gate.
fn there_is_one_way_in(world: &mut World, marks: &[Mark]) -> Checked {
    for mark in of_kind(marks, "begin") {
        let Some(run) = world.ledger.get(&mark.run_id) else {
            return Err(format!("rule 2: a job has no record: {mark:?}"));
        };
        let mut tools = world.plan.tools.iter();
        let asks = tools.any(|tool| tool.asking.contains(&run.tool_name));
        ensure!(
            !asks || world.facts.approved.contains(&run.run_id),
            "rule 2: a job ran without approval: {mark:?}"
        );
        let was_denied = world
            .processes
            .iter()
            .any(|process| process.arguments == ["deny", &run.run_id] && process.has_succeeded());
        ensure!(
            !was_denied && run.status != "denied",
            "rule 2: a job ran though it was denied: {mark:?}"
        );
    }
    Ok(())
}

/// The ledger has already checked that no final status changed.
fn every_run_ends(world: &mut World, _: &[Mark]) -> Checked {
    for run in world.ledger.runs() {
        let is_owed = run.is_cleanup() && world.facts.cleanup_is_owed;
        ensure!(run.has_ended() || is_owed, "rule 3: {run:?} never ended");
    }
    for process in &world.processes {
        let said = process.stream("err");
        ensure!(!said.contains("panicked"), "rule 3: {said}");
    }
    Ok(())
}

/// The argument has been through SQL, a step's output and a template. The variable comes straight from the input.
fn values_stay_data(world: &mut World, marks: &[Mark]) -> Checked {
    ensure!(!world.scratch.exists("hacked"), "rule 4: a value was run");
    for mark in marks {
        ensure!(
            mark.variable == VALUE && mark.argument == format!("{}{VALUE}", mark.tag),
            "rule 4: a value changed on its way: {mark:?}"
        );
    }
    Ok(())
}

fn a_slot_fires_once_for_its_own_date(world: &mut World, _: &[Mark]) -> Checked {
    let mut fired = Vec::new();
    for root in world.ledger.roots() {
        if root.trigger_name == "daily" && root.retry_of.is_none() {
            let date = &root.scheduled_for.as_ref().unwrap()[..10];
            // A run that could not start has no input.
            let has_no_input = root.tag().is_empty() && !root.has_succeeded();
            ensure!(
                has_no_input || root.tag() == date,
                "rule 5: a slot ran for another date: {root:?}"
            );
            fired.push(date);
        }
    }
    fired.sort_unstable();
    let due: Vec<String> = (0..world.day)
        .rev()
        .map(|back| {
            (world.now() - TimeDelta::days(back))
                .date_naive()
                .to_string()
        })
        .collect();
    ensure!(
        fired == due,
        "rule 5: {due:?} were due, and {fired:?} fired"
    );
    Ok(())
}

fn acknowledged_work_is_on_disk(world: &mut World, _: &[Mark]) -> Checked {
    for process in &world.processes {
        let arguments = &process.arguments;
        if arguments.iter().any(|word| word == "--detach") && process.has_succeeded() {
            let id = process.stream("out");
            let is_known = world.ledger.get(id.trim()).is_some();
            ensure!(is_known, "rule 6: the detached run {id} was lost");
        }
        if process.tag.is_some() && (arguments[0] == "run" || arguments[0] == "emit") {
            let roots = world.ledger.roots().filter(|root| {
                Some(root.tag()) == process.tag.as_deref()
                    && root.retry_of.is_none()
                    && !root.is_cleanup()
            });
            let count = roots.count();
            let may_be_refused =
                !process.has_succeeded() && (process.was_signalled || world.facts.disk_was_full);
            ensure!(
                count == 1 || (count == 0 && may_be_refused),
                "rule 6: {arguments:?} led to {count} runs"
            );
        }
    }
    for id in world.facts.notes.clone() {
        world.ask(&["note", "show", &id])?;
    }
    Ok(())
}

fn each_job_runs_once_or_is_recorded_as_cut_off(world: &mut World, marks: &[Mark]) -> Checked {
    let mut begun = BTreeSet::new();
    for mark in of_kind(marks, "begin") {
        ensure!(begun.insert(&mark.run_id), "rule 6: {mark:?} ran twice");
        let has_finished = marks
            .iter()
            .any(|it| it.run_id == mark.run_id && (it.kind == "end" || it.kind == "fail"));
        let Some(run) = world.ledger.get(&mark.run_id) else {
            continue;
        };
        let is_explained = run.was_cut_off() || (world.facts.disk_was_full && !run.has_succeeded());
        ensure!(
            has_finished || is_explained,
            "rule 6: a job was cut off, and its record is {run:?}"
        );
    }
    Ok(())
}
