//! What a person, a scheduler or bad luck does. An action gives false when there is nothing to do it to.

use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::ledger::Run;
use super::plan::{Plan, VALUE, one_in};
use super::world::{STAGES, World, furnish};
use super::{Checked, marks};
use crate::support::{Scratch, id_of};

type Action = fn(&mut World) -> Checked<bool>;

/// Each action, with its name and its weight in the random choice.
const ACTIONS: &[(&str, usize, Action)] = &[
    ("run", 6, |world| run(world, &[])),
    ("detach", 3, |world| run(world, &["--detach"])),
    ("run at a set time", 1, |world| {
        run(world, &["--at", "12:00"])
    }),
    ("exec", 2, exec),
    ("status", 2, status),
    ("release", 10, release),
    ("approve", 8, approve),
    ("deny", 3, deny),
    ("cancel", 2, cancel),
    ("retry", 10, retry),
    ("prune", 3, prune),
    ("backup", 2, backup),
    ("mirror a note", 2, mirror_note),
    ("add or forget a note", 2, add_or_forget_note),
    ("kill", 4, |world| signal(world, Signal::SIGKILL)),
    ("stop", 3, |world| signal(world, Signal::SIGTERM)),
    ("interrupt", 2, |world| signal(world, Signal::SIGINT)),
    ("tick", 3, tick),
    ("emit", 2, emit),
    ("edit", 1, edit),
    ("propose a definition", 2, propose),
    ("change a built file", 3, change_built_file),
    ("fill the disk", 2, fill_disk),
    ("free the disk", 25, free_disk),
];

pub fn play_one(world: &mut World) -> Checked {
    let mut choices: Vec<_> = ACTIONS
        .iter()
        .flat_map(|action| std::iter::repeat_n(action, action.1))
        .collect();
    // The other actions need a run to act on.
    if world.played.is_empty() {
        choices.retain(|action| action.0 == "run");
    }
    loop {
        let &(name, _, action) = choices[world.random.usize(..choices.len())];
        if action(world)? {
            world.played.push(name);
            return Ok(());
        }
        choices.retain(|action| action.0 != name);
    }
}

/// Usually lets what was just done take effect: a process ends, a job holds, or the new process waits for a lock.
/// This only steers the seed. Every check must hold however early the next action comes.
fn settle(world: &mut World, started: Option<usize>) {
    if one_in(&mut world.random, 6) {
        return;
    }
    let holds = |world: &World| world.scratch.read("marks").matches("hold\t").count();
    let held = holds(world);
    let running = world.running().len();
    let limit = Duration::from_millis(if started.is_some() { 700 } else { 150 });
    world.wait(limit, |world| {
        let has_stopped = match started {
            Some(place) => {
                let process = &mut world.processes[place];
                !process.is_running() || process.stream("err").contains("is held by")
            }
            None => world.running().len() < running,
        };
        has_stopped || holds(world) > held
    });
}

fn perform(world: &mut World, arguments: &[&str], tag: Option<&str>) -> Checked<bool> {
    let place = world.start(arguments, tag);
    settle(world, Some(place));
    if arguments.contains(&"--detach") {
        settle(world, None);
    }
    Ok(true)
}

fn new_tag(world: &mut World, stage: &'static str) -> String {
    let ending = match world.random.u8(..12) {
        0 | 1 => "-blocked",
        2 => "-idle",
        _ => "",
    };
    let tag = format!("consignment{}{ending}", world.facts.stages.len());
    world.facts.stages.insert(tag.clone(), stage);
    tag
}

fn run(world: &mut World, flags: &[&str]) -> Checked<bool> {
    let mut stage = world.random.choice(STAGES).unwrap();
    // Such a run has the environment of the scheduler that starts it.
    if flags.contains(&"--at") {
        stage = STAGES[0];
    }
    let tag = new_tag(world, stage);
    let tool = Plan::pick(&mut world.random);
    let jobs = world.random.choice(["1", "2", "8"]).unwrap();
    let request = ["run", tool, "--jobs", jobs, "--tag", &tag, "--value", VALUE];
    perform(world, &[&request, flags].concat(), Some(&tag))
}

fn propose(world: &mut World) -> Checked<bool> {
    let name = format!("--name=proposed-{}", world.played.len());
    perform(
        world,
        &["run", "--yes", "propose", &name, "--text=script: exit"],
        None,
    )
}

/// Starts `tools exec`, under a lock or without one. The command prints the id of its run.
fn exec(world: &mut World) -> Checked<bool> {
    let flags = world
        .random
        .choice([["--lock", "aside"], ["--retry", "2"]])
        .unwrap();
    let command = ["--", "sh", "-c", "echo $TOOLS_RUN_ID"];
    perform(
        world,
        &[&["exec", "--name", "aside"], &flags[..], &command].concat(),
        None,
    )
}

fn emit(world: &mut World) -> Checked<bool> {
    let tag = new_tag(world, STAGES[0]);
    let event = ["emit", "order", "--tag", &tag, "--value", VALUE];
    perform(world, &event, Some(&tag))
}

/// Moves the clock on by up to two days. Sometimes two schedulers start together.
fn tick(world: &mut World) -> Checked<bool> {
    world.day += world.random.choice([0, 1, 1, 2]).unwrap();
    world.remark(format!("it is {}", world.now()));
    if one_in(&mut world.random, 3) {
        world.start(&["tick"], None);
    }
    perform(world, &["tick"], None)
}

/// Changes the source of `compile`, or its output.
fn change_built_file(world: &mut World) -> Checked<bool> {
    let file = world.random.choice(["source", "compiled"]).unwrap();
    let content = world.random.choice(["first", "second"]).unwrap();
    // An output that is overwritten while its tool runs is taken for the tool's work.
    if world.disk_is_full() || (file == "compiled" && !world.running().is_empty()) {
        return Ok(false);
    }
    world.scratch.write(file, content);
    world.remark(format!("wrote {content} to {file}"));
    Ok(true)
}

/// `status` must answer whatever has happened. A prune may have made room on a disk that was filled.
fn status(world: &mut World) -> Checked<bool> {
    let Some(status) = world.ask(&["status"])? else {
        return Err("`status` gave no answer on a full disk".into());
    };
    let tells_of_disk = status["concerns"][0]["kind"] == "full_disk";
    ensure!(
        !tells_of_disk || world.disk_is_full(),
        "`status` is wrong about the disk: {status}"
    );
    Ok(true)
}

/// Lets one job that holds go on.
fn release(world: &mut World) -> Checked<bool> {
    let marks = marks::read(&world.scratch);
    let held: Vec<String> = marks::of_kind(&marks, "hold")
        .map(|mark| format!("held/{}", mark.run_id))
        .filter(|file| world.scratch.exists(file))
        .collect();
    let Some(file) = world.random.choice(held) else {
        return Ok(false);
    };
    std::fs::remove_file(world.scratch.path(&file)).unwrap();
    world.remark(format!("released {file}"));
    settle(world, None);
    Ok(true)
}

/// The id and the tag of each call that waits for a decision.
pub fn waiting_calls(world: &mut World) -> Checked<Vec<(String, String)>> {
    let listed = world.ask(&["approvals"])?.unwrap_or_default();
    let calls = listed.as_array().into_iter().flatten().map(|call| {
        let tag = call["scope"]["tag"].as_str().unwrap_or_default();
        (id_of(call).to_owned(), tag.to_owned())
    });
    Ok(calls.collect())
}

fn approve(world: &mut World) -> Checked<bool> {
    let calls = waiting_calls(world)?;
    let Some((id, tag)) = world.random.choice(calls) else {
        return Ok(false);
    };
    world.facts.approved.insert(id.clone());
    perform(world, &["approve", &id], Some(&tag))
}

fn deny(world: &mut World) -> Checked<bool> {
    let calls = waiting_calls(world)?;
    let Some((id, tag)) = world.random.choice(calls) else {
        return Ok(false);
    };
    world.facts.denied.insert(id.clone());
    perform(world, &["deny", &id], Some(&tag))
}

fn pick_root(world: &mut World, fits: fn(&World, &Run) -> bool) -> Checked<Option<Run>> {
    world.look()?;
    let roots: Vec<Run> = world
        .ledger
        .present_roots()
        .filter(|root| world.plan.tool(&root.tool_name).is_some() && fits(world, root))
        .cloned()
        .collect();
    Ok(world.random.choice(roots))
}

fn cancel(world: &mut World) -> Checked<bool> {
    let Some(root) = pick_root(world, |_, root| !root.has_ended())? else {
        return Ok(false);
    };
    world.facts.cancelled.insert(root.run_id.clone());
    perform(world, &["runs", "cancel", &root.run_id], None)
}

/// A run is retried only once, since a second retry of it would rightly repeat the work of the first.
fn retry(world: &mut World) -> Checked<bool> {
    let fits = |world: &World, root: &Run| {
        root.has_ended() && !root.has_succeeded() && !world.facts.retried.contains(&root.run_id)
    };
    let Some(root) = pick_root(world, fits)? else {
        return Ok(false);
    };
    world.facts.retried.insert(root.run_id.clone());
    let mut arguments = vec!["runs", "retry", &root.run_id];
    if one_in(&mut world.random, 4) {
        arguments.push("--detach");
    }
    perform(world, &arguments, Some(root.tag()))
}

fn prune(world: &mut World) -> Checked<bool> {
    world.look()?;
    if !world.ledger.present_roots().any(Run::has_ended) {
        return Ok(false);
    }
    let keep = world.random.choice(["0", "0", "1"]).unwrap();
    let answer = world.ask(&["prune", "--keep", keep])?;
    let is_explained = match (answer, world.read_history()?) {
        (Some(answer), Some(gone)) => {
            // History is read newest first, so a call may have been seen before its end and its root after it.
            let was_removed = |run: &Run| gone.iter().any(|root| root.run_id == run.cid);
            answer["removed"] == gone.len()
                && world
                    .ledger
                    .runs()
                    .all(|run| run.has_ended() || !was_removed(run))
        }
        _ => false,
    };
    if !is_explained {
        world.ledger.has_gaps = true;
    }
    Ok(true)
}

/// Restores a backup in another folder, and reads it there.
fn backup(world: &mut World) -> Checked<bool> {
    let copy = Scratch::new();
    furnish(&copy, &world.plan);
    let folder = copy.root.to_str().unwrap();
    if world
        .ask(&["backup", &format!("{folder}/.tools")])?
        .is_some()
    {
        let reader = world.random.choice(["history", "status", "list"]).unwrap();
        world.ask(&[reader, "-C", folder])?;
        let marks = copy.read("marks");
        ensure!(marks.is_empty(), "`{reader}` ran jobs in a copy: {marks}");
    }
    Ok(true)
}

/// A note in which each line is a word that some run has in its input.
fn note_text(world: &World) -> String {
    let tags: Vec<&str> = world.facts.stages.keys().map(String::as_str).collect();
    format!("A busy day.\n\n{}\n", tags.join("\n\n"))
}

/// Writes a note in `notes_dir` unless it is there, and usually deletes it.
fn mirror_note(world: &mut World) -> Checked<bool> {
    let file = "notes/2026-03-20.md";
    if !world.scratch.exists(file) {
        world.scratch.write(file, note_text(world));
        world.remark(format!("wrote {file}"));
        world.ask(&["note", "list"])?;
        if one_in(&mut world.random, 3) {
            return Ok(true);
        }
    }
    std::fs::remove_file(world.scratch.path(file)).unwrap();
    world.remark(format!("deleted {file}"));
    world.ask(&["note", "list"])?;
    Ok(true)
}

fn add_or_forget_note(world: &mut World) -> Checked<bool> {
    if world.facts.notes.is_empty()
        && let Some(note) = world.ask(&["note", "add", &note_text(world)])?
    {
        let id = note["entry_id"].as_str().unwrap();
        world.facts.notes.push(id.to_owned());
    }
    if world.random.bool()
        && let Some(id) = world.facts.notes.pop()
    {
        world.ask(&["note", "forget", "--yes", &id])?;
    }
    Ok(true)
}

fn signal(world: &mut World, signal: Signal) -> Checked<bool> {
    let running = world.running();
    let Some(place) = world.random.choice(running) else {
        return Ok(false);
    };
    let process = &mut world.processes[place];
    process.was_signalled = true;
    kill(Pid::from_raw(process.child.id().cast_signed()), signal).unwrap();
    world.remark(format!("sent {signal} to #{place}"));
    settle(world, None);
    Ok(true)
}

/// Rewrites a tool amid the other work. The next command must follow the file.
fn edit(world: &mut World) -> Checked<bool> {
    let word = format!("edition{}", world.played.len());
    let definition = format!("{{database: data.db, returns: value, query: SELECT '{word}'}}");
    world.scratch.tool("edited", &definition);
    if let Some(shown) = world.ask(&["show", "edited"])? {
        let is_current = shown.to_string().contains(&word);
        ensure!(is_current, "rule 1: the file has {word}, and not: {shown}");
    }
    Ok(true)
}

fn fill_disk(world: &mut World) -> Checked<bool> {
    let Some(disk) = &world.disk else {
        return Ok(false);
    };
    if disk.is_full() {
        return Ok(false);
    }
    disk.fill();
    world.facts.disk_was_full = true;
    world.remark("filled the disk".into());
    // A job that ends now cannot be recorded.
    release(world)?;
    Ok(true)
}

pub fn free_disk(world: &mut World) -> Checked<bool> {
    if !world.disk_is_full() {
        return Ok(false);
    }
    world.disk.as_ref().unwrap().free();
    world.remark("freed the disk".into());
    Ok(true)
}
