//! `kill -9` of one command at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::{assert_no_repeat, rounds_and_random};
use crate::storage::assert_sound;
use crate::support::{NOW, Output, Scratch, id_of, wait_for};

/// This script notes that it ran, and leaves a child behind if its output has lost its reader.
const WORK: &str = "
cwd: .
input_schema: {properties: {key: {type: string}}}
script: echo ${ARG_KEY:-$TOOLS_RUN_ID} >> out/marks; sleep 300 & sleep 0.03; echo done; kill -9 $!
";
const IMPORTED_NOTES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    Run,
    Sync,
    Tick,
    Note,
    Import,
    Approve,
}

const OPERATIONS: [Operation; 6] = [
    Operation::Run,
    Operation::Sync,
    Operation::Tick,
    Operation::Note,
    Operation::Import,
    Operation::Approve,
];

struct Trial {
    scratch: Scratch,
    round: usize,
    ticks: i64,
    acknowledged_notes: BTreeSet<String>,
    /// How long each operation took when it last finished, which is the span that kills are spread over.
    durations: BTreeMap<Operation, Duration>,
    kills: usize,
}

#[test]
fn nothing_is_lost_repeated_or_left_running_after_kill_9() {
    let mut trial = Trial::new();
    let (rounds, mut random) = rounds_and_random(50);
    for operation in OPERATIONS {
        trial.play(operation, None);
    }
    for operation in OPERATIONS.into_iter().cycle().take(rounds) {
        trial.play(operation, Some(random.f64() * 1.1));
    }
    println!("{} of {rounds} rounds were cut short", trial.kills);
    assert!(trial.kills > 0);
    trial.check_slots();
}

impl Trial {
    fn new() -> Self {
        let scratch = Scratch::new();
        let confinement = if cfg!(target_os = "linux") {
            "trust_level: sandboxed\nsandbox: {write: [out]}"
        } else {
            ""
        };
        scratch
            .write("out/marks", "")
            .tool("work", WORK)
            .tool("boxed", &format!("{confinement}{WORK}"));
        scratch.tool("guarded", &format!("approval: confirm{WORK}"));
        scratch.tool(
            "chain",
            "steps: [{id: a, tool: work}, {id: b, tool: boxed}]",
        );
        scratch.tool(
            "guarded-chain",
            "scope_keys: [key]\nsteps: [{id: a, tool: work, with: {key: 'before-{{ key }}'}}, {id: b, tool: guarded}]",
        );
        scratch.trigger(
            "minutely",
            "cron: '* * * * *'\ncatch_up: all\noverlap: allow\ninvokes: work",
        );
        let filter = "event: note.created\nevent_filter: {tags: [typed]}";
        scratch.trigger(
            "on-note",
            &format!("{filter}\ninvokes: work\nscope: {{key: 'note-{{{{ event.entry_id }}}}'}}"),
        );
        Self {
            scratch,
            round: 0,
            ticks: 0,
            acknowledged_notes: BTreeSet::new(),
            durations: BTreeMap::new(),
            kills: 0,
        }
    }

    /// Kills the operation once this share of its usual time has passed.
    fn play(&mut self, operation: Operation, moment: Option<f64>) {
        self.round += 1;
        println!("round {}: {operation:?} at {moment:?}", self.round);
        let line = self.prepare(operation);
        let arguments: Vec<&str> = line.split(' ').collect();
        let mut running = self.scratch.start(&arguments);
        let start = Instant::now();
        let deadline = moment.map(|share| self.durations[&operation].mul_f64(share));
        while running.child().try_wait().unwrap().is_none() {
            if deadline.is_some_and(|deadline| start.elapsed() >= deadline) {
                running.signal(Signal::SIGKILL);
                break;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        let took = start.elapsed();
        let mut output = running.wait();
        if output.code.is_some() {
            output = output.success();
            self.durations.insert(operation, took);
        } else {
            self.kills += 1;
            // Without this, one quick round would keep later kills from ever reaching the operation's end.
            self.durations
                .entry(operation)
                .and_modify(|usual| *usual = usual.mul_f64(1.1));
        }
        self.follow_up(operation, &arguments, &output);
        self.check();
    }

    fn prepare(&mut self, operation: Operation) -> String {
        let round = self.round;
        match operation {
            Operation::Run => "run chain".into(),
            Operation::Sync => {
                for number in 0..20 {
                    self.scratch.tool(
                        &format!("filler{number}"),
                        &format!("description: round {round}\ncommand: [pwd]"),
                    );
                }
                "sync".into()
            }
            Operation::Tick => {
                let now = NOW.parse::<DateTime<Utc>>().unwrap() + TimeDelta::minutes(self.ticks);
                self.scratch.set("TOOLS_NOW", now.to_rfc3339());
                self.ticks += 1;
                "tick".into()
            }
            Operation::Note => format!("note add typed-{round} --tag typed"),
            Operation::Import => {
                for day in 1..=IMPORTED_NOTES {
                    self.scratch.write(
                        &format!("in{round}/2026-01-{day:02}.md"),
                        format!("imported-{round}-{day}"),
                    );
                }
                format!("note import in{round}")
            }
            Operation::Approve => {
                let parked = self.scratch.run(&[
                    "--json",
                    "run",
                    "guarded-chain",
                    "--key",
                    &format!("approval-{round}"),
                ]);
                format!("approve {}", id_of(&parked.exits(4).json()))
            }
        }
    }

    /// Does what a user would do next, which is mostly to try again.
    fn follow_up(&mut self, operation: Operation, arguments: &[&str], output: &Output) {
        let round = self.round;
        match operation {
            Operation::Note if !output.stdout.is_empty() => {
                _ = self.acknowledged_notes.insert(format!("typed-{round}"))
            }
            Operation::Import => {
                if output.code.is_none() {
                    self.scratch.run(arguments).success();
                }
                self.acknowledged_notes
                    .extend((1..=IMPORTED_NOTES).map(|day| format!("imported-{round}-{day}")));
            }
            Operation::Approve | Operation::Tick => _ = self.scratch.run(arguments),
            Operation::Sync => {
                let tools = self.list(&["list"]);
                assert_eq!(
                    tools
                        .iter()
                        .filter(|tool| tool["description"] == format!("round {round}"))
                        .count(),
                    20
                );
            }
            Operation::Run | Operation::Note => {}
        }
    }

    fn list(&self, arguments: &[&str]) -> Vec<Value> {
        self.scratch.json(arguments).as_array().unwrap().clone()
    }

    fn check(&self) {
        // The dead process holds its runs until a child that it was just starting has started.
        let graph = self.scratch.database("graph.db");
        wait_for("every run to be closed", || {
            self.list(&["history", "--limit", "1"]);
            let open = "SELECT count(*) FROM runs WHERE status IN ('queued', 'running', 'awaiting_approval')";
            (graph.query_row(open, [], |row| row.get(0)) == Ok(0)).then_some(())
        });
        drop(graph);
        wait_for("every process to be gone", || {
            self.leftover_processes().is_empty().then_some(())
        });
        assert_sound(&self.scratch);

        let journal = self.scratch.database("journal.db");
        let notes: Vec<String> =
            journal
                .prepare("SELECT content FROM notes")
                .map_or(Vec::new(), |mut notes| {
                    notes
                        .query_map([], |row| row.get(0))
                        .unwrap()
                        .map(Result::unwrap)
                        .collect()
                });
        let stored = assert_no_repeat("a note", notes);
        assert_eq!(
            self.acknowledged_notes.difference(&stored).next(),
            None,
            "a note was lost"
        );
        assert_no_repeat(
            "a command",
            self.scratch.read("out/marks").lines().map(String::from),
        );
    }

    /// The processes that still run in the workspace. They are found by their working folder, independently of how
    /// `tools` tracks them, so the list is empty where there is no /proc.
    fn leftover_processes(&self) -> Vec<std::path::PathBuf> {
        let processes = std::fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        processes
            .filter(|process| {
                process
                    .join("cwd")
                    .read_link()
                    .is_ok_and(|cwd| cwd == self.scratch.root)
            })
            .collect()
    }

    fn check_slots(&self) {
        let runs = self.scratch.runs();
        let slots = runs
            .iter()
            .filter(|run| run["trigger_name"] == "minutely")
            .map(|run| run["scheduled_for"].to_string());
        assert_eq!(
            assert_no_repeat("a slot", slots).len() as i64,
            self.ticks,
            "a slot has no run"
        );
    }
}
