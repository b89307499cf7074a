//! What each feature promises, checked when a seed is at rest. The rules have passed, so each mark has a record.

use std::collections::{BTreeMap, BTreeSet};

use super::Checked;
use super::ledger::Run;
use super::marks::{Mark, of_kind};
use super::plan::{SECRET, Tool};
use super::rules::Check;
use super::world::{STAGES, World};
use crate::support::Output;

pub const ALL: &[Check] = &[
    holders_of_a_lock_never_overlap,
    a_job_runs_once_in_a_tree,
    a_retry_repeats_nothing_that_completed,
    completed_means_that_the_work_was_done,
    finally_runs_exactly_when_the_work_began,
    finally_has_the_values_of_its_run,
    only_a_cause_ends_a_run_badly,
    a_command_that_reads_starts_no_job,
    up_to_date_is_true,
    a_proposal_is_written_whole_and_only_once_approved,
    exec_runs_once_and_is_recorded_or_says_that_it_is_not,
    a_secret_reaches_only_its_tools_and_is_never_stored,
    a_computed_value_holds_for_a_tree_and_its_clean_ups,
];

fn record<'a>(world: &'a World, mark: &Mark) -> &'a Run {
    world.ledger.get(&mark.run_id).unwrap()
}

fn holders_of_a_lock_never_overlap(world: &mut World, marks: &[Mark]) -> Checked {
    // The first and the last mark that was written under each lock and holder.
    let mut spans: BTreeMap<(&str, &str), (usize, usize)> = BTreeMap::new();
    for (place, mark) in marks.iter().enumerate() {
        // The job of a dead process goes on until someone notices.
        if record(world, mark).status == "interrupted" {
            continue;
        }
        for run in world.ledger.lineage(&mark.run_id) {
            if let Some(lock) = world.plan.tool(&run.tool_name).and_then(|tool| tool.lock) {
                spans.entry((lock, &run.run_id)).or_insert((place, place)).1 = place;
            }
        }
    }
    for (&(lock, holder), &(first, last)) in &spans {
        for (&(other_lock, other), &(other_first, _)) in &spans {
            let is_within = lock == other_lock && first < other_first && other_first < last;
            let is_its_call = world.ledger.lineage(other).any(|run| run.run_id == holder);
            let is_its_caller = world.ledger.lineage(holder).any(|run| run.run_id == other);
            ensure!(
                !is_within || is_its_call || is_its_caller,
                "lock: {other} worked while {holder} held `{lock}`"
            );
        }
    }
    Ok(())
}

/// No job runs twice in a tree: not a dependency that several tools name, nor a step or an item of a run that resumed.
fn a_job_runs_once_in_a_tree(world: &mut World, marks: &[Mark]) -> Checked {
    let mut begun = BTreeSet::new();
    for mark in of_kind(marks, "begin") {
        let tree = &record(world, mark).cid;
        ensure!(
            begun.insert((tree, &mark.job)),
            "once: {} ran twice in the tree {tree}",
            mark.job
        );
    }
    Ok(())
}

fn a_retry_repeats_nothing_that_completed(world: &mut World, marks: &[Mark]) -> Checked {
    let mut completed = BTreeSet::new();
    for mark in of_kind(marks, "begin").filter(|mark| !mark.is_cleanup()) {
        let key = (&mark.tag, &mark.job);
        ensure!(!completed.contains(&key), "retry: {key:?} was repeated");
        if record(world, mark).status == "completed" {
            completed.insert(key);
        }
    }
    Ok(())
}

fn completed_means_that_the_work_was_done(world: &mut World, marks: &[Mark]) -> Checked {
    for run in world.ledger.runs().filter(|run| run.status == "completed") {
        let is_job = run.tool_name == "setup"
            || (run.tool_name.contains('.') && !run.is_cleanup() && !run.is_in("preconditions"));
        ensure!(
            !is_job || of_kind(marks, "end").any(|mark| mark.run_id == run.run_id),
            "completed: {run:?} left no mark"
        );
        let Some(tool) = world.plan.tool(&run.tool_name) else {
            continue;
        };
        for job in &tool.jobs {
            ensure!(
                of_kind(marks, "end").any(|mark| mark.tag == run.tag() && mark.job == *job),
                "completed: {job} was never done for {run:?}"
            );
        }
    }
    Ok(())
}

enum Began {
    Yes,
    No,
    /// The run was cut off at about the moment when its work would begin.
    Perhaps,
}

fn own_work_began(world: &World, tool: &Tool, run: &Run) -> Began {
    let children = || world.ledger.children(run);
    if run.status == "completed" || children().any(|child| child.is_in("steps")) {
        return Began::Yes;
    }
    let was_turned_away = run.status == "skipped"
        || (tool.can_be_blocked && run.tag().ends_with("-blocked"))
        || children().any(|child| child.is_in("deps") && !child.has_succeeded());
    if !was_turned_away && (run.was_cut_off() || world.facts.disk_was_full) {
        return Began::Perhaps;
    }
    Began::No
}

/// A queued clean-up does not say which run it follows, so this counts them over a request and its retries.
fn finally_runs_exactly_when_the_work_began(world: &mut World, marks: &[Mark]) -> Checked {
    let tags: BTreeSet<&str> = world.ledger.runs().map(Run::tag).collect();
    for tag in tags {
        let runs = || world.ledger.runs().filter(|run| run.tag() == tag);
        for tool in &world.plan.tools {
            let mut owed = 0;
            let mut perhaps = 0;
            for run in runs().filter(|run| run.tool_name == tool.name) {
                match own_work_began(world, tool, run) {
                    Began::Yes => owed += 1,
                    Began::Perhaps => perhaps += 1,
                    Began::No => {}
                }
            }
            for job in &tool.cleanups {
                let mut ran = 0;
                // A step that is cut off as it starts leaves no mark, and is not repeated.
                let mut cut_off = 0;
                for step in runs().filter(|run| run.tool_name == *job) {
                    if marks.iter().any(|mark| mark.run_id == step.run_id) {
                        ran += 1;
                    } else if step.was_cut_off() && step.started_at.is_some() {
                        cut_off += 1;
                    }
                }
                let is_declared = tool.cleanup_names_stage && world.facts.cleanup_is_owed;
                ensure!(
                    ran <= owed + perhaps && (ran + cut_off >= owed || is_declared),
                    "finally: {job} ran {ran} times for {tag}, whose work began {owed} times"
                );
            }
        }
    }
    Ok(())
}

/// Rule 4 has checked the input and the steps' results, which leaves the environment.
fn finally_has_the_values_of_its_run(world: &mut World, marks: &[Mark]) -> Checked {
    for tool in &world.plan.tools {
        if !tool.cleanup_names_stage {
            continue;
        }
        for mark in marks.iter().filter(|it| tool.cleanups.contains(&it.job)) {
            // A scheduler gives its own environment to a run that it takes over, so the jobs say what the run had.
            let work = marks
                .iter()
                .filter(|it| it.tag == mark.tag && !it.is_cleanup());
            let stages: BTreeSet<&str> = work.map(|it| it.stage.as_str()).collect();
            let asked = world.facts.stages.get(&mark.tag);
            ensure!(
                stages.is_empty()
                    || stages.contains(mark.stage.as_str())
                    || asked == Some(&mark.stage.as_str()),
                "finally: the run had {stages:?}, and its clean-up was {mark:?}"
            );
        }
    }
    Ok(())
}

/// A note, a backup, a prune or another run's trouble never makes a run end badly.
fn only_a_cause_ends_a_run_badly(world: &mut World, marks: &[Mark]) -> Checked {
    if world.facts.disk_was_full {
        return Ok(());
    }
    for root in world.ledger.roots() {
        let was_signalled = world.processes.iter().any(|process| {
            let may_drive_it = process.tag.as_ref().is_none_or(|tag| tag == root.tag());
            process.was_signalled && (may_drive_it || root.is_cleanup())
        });
        let tree = || world.ledger.runs().filter(|run| run.cid == root.cid);
        let has_cause = match root.status.as_str() {
            "interrupted" => was_signalled,
            "cancelled" => was_signalled || world.facts.cancelled.contains(&root.run_id),
            "denied" => tree().any(|run| world.facts.denied.contains(&run.run_id)),
            "skipped" => root.tag().ends_with("-idle"),
            "failed" => {
                let error = root.error.as_deref().unwrap_or_default();
                was_signalled
                    || root.tag().ends_with("-blocked")
                    || error.contains("cycle")
                    || of_kind(marks, "fail").any(|mark| record(world, mark).cid == root.cid)
            }
            status => status != "timed_out",
        };
        ensure!(has_cause, "cause: nothing explains {root:?}");
    }
    Ok(())
}

/// The runs had one of two environments, and only the same one can find `compile`, or the workflow round it, up to date.
fn up_to_date_is_true(world: &mut World, _: &[Mark]) -> Checked {
    let pairs = STAGES.map(|stage| [(stage, "compile"), (stage, "assemble")]);
    for (stage, tool) in pairs.concat() {
        let mut command = world.scratch.command(&["--json", "run", tool, "--dry-run"]);
        command.env("STAGE", stage).env("VIA", "run");
        let preview = Output::of(&mut command).success().json();
        ensure!(
            preview["forecast"][0]["would"] != "skip"
                || world.scratch.read("compiled") == world.scratch.read("source"),
            "up to date: `compiled` is not what `source` gives, but {tool} would be skipped"
        );
    }
    Ok(())
}

fn a_command_that_reads_starts_no_job(_: &mut World, marks: &[Mark]) -> Checked {
    let readers = ["history", "approvals", "status", "list", "show", "backup"];
    for mark in marks {
        ensure!(
            !readers.contains(&mark.via.as_str()),
            "reading: `{}` started {}",
            mark.via,
            mark.job
        );
    }
    Ok(())
}

fn a_proposal_is_written_whole_and_only_once_approved(world: &mut World, _: &[Mark]) -> Checked {
    for run in world
        .ledger
        .roots()
        .filter(|run| run.tool_name == "propose")
    {
        let file = format!(
            "tools.d/{}.yaml",
            run.scope["name"].as_str().unwrap_or_default()
        );
        if world.scratch.exists(&file) {
            ensure!(
                world.facts.approved.contains(&run.run_id)
                    && world.scratch.read(&file) == "script: exit\n",
                "proposal: {run:?} wrote without approval, or only a part"
            );
        } else {
            ensure!(run.status != "completed", "proposal: {run:?} wrote nothing");
        }
    }
    Ok(())
}

fn exec_runs_once_and_is_recorded_or_says_that_it_is_not(world: &mut World, _: &[Mark]) -> Checked {
    for process in &world.processes {
        if process.arguments[0] != "exec" || process.was_signalled {
            continue;
        }
        let id = process.stream("out");
        let said = process.stream("err");
        let was_refused = id.is_empty() && process.arguments.iter().any(|word| word == "--lock");
        let is_explained =
            world.facts.disk_was_full && (was_refused || said.contains("not recorded"));
        ensure!(
            world.ledger.get(id.trim()).is_some() || is_explained,
            "exec: it printed `{id}` and said `{said}`"
        );
    }
    Ok(())
}

fn a_secret_reaches_only_its_tools_and_is_never_stored(
    world: &mut World,
    marks: &[Mark],
) -> Checked {
    for mark in marks {
        let tool = mark.job.split('.').next().unwrap();
        let has_secret = world.plan.tool(tool).unwrap().has_secret;
        let expected = if has_secret { SECRET } else { "" };
        ensure!(
            mark.secret == expected && mark.place == "here",
            "variables: a job got the wrong ones: {mark:?}"
        );
    }
    let holders = world
        .scratch
        .shell(&format!("grep -rl {SECRET} .tools/"))
        .stdout;
    ensure!(holders.is_empty(), "secret: it is stored in {holders}");
    Ok(())
}

/// The command of `vars.drawn` prints another value each time.
fn a_computed_value_holds_for_a_tree_and_its_clean_ups(
    world: &mut World,
    marks: &[Mark],
) -> Checked {
    let readers = || marks.iter().filter(|mark| !mark.drawn.is_empty());
    let mut values = BTreeMap::new();
    for mark in readers() {
        let first = values
            .entry(&record(world, mark).cid)
            .or_insert(&mark.drawn);
        ensure!(
            **first == mark.drawn,
            "computed: its tree had {first} before {mark:?}"
        );
    }
    for mark in readers().filter(|mark| mark.is_cleanup()) {
        let work = readers().filter(|it| it.tag == mark.tag && !it.is_cleanup());
        let drawn: BTreeSet<&str> = work.map(|it| it.drawn.as_str()).collect();
        let was_retried = world
            .ledger
            .roots()
            .any(|run| run.tag() == mark.tag && run.retry_of.is_some());
        ensure!(
            drawn.is_empty() || was_retried || drawn.contains(mark.drawn.as_str()),
            "computed: the run had {drawn:?}, and its clean-up was {mark:?}"
        );
    }
    Ok(())
}
