//! One seed's workspace, the processes that it started, and what it did to them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use serde_json::Value;

use super::ledger::{Ledger, Run};
use super::plan::{NPM, Plan};
use super::{Checked, marks};
use crate::support::disk::Disk;
use crate::support::{NOW, Scratch};

/// A command that takes longer than this is taken to hang.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The values of `$STAGE`. A command has the first unless it goes on with a request that had the second.
pub const STAGES: [&str; 2] = ["production", "staging"];

pub struct World {
    pub random: Rng,
    pub plan: Plan,
    pub ledger: Ledger,
    pub processes: Vec<Process>,
    /// How many days the clock has been moved on.
    pub day: i64,
    pub played: Vec<&'static str>,
    pub facts: Facts,
    diary: Vec<Entry>,
    pub disk: Option<Disk>,
    pub scratch: Scratch,
}

/// What the actions did, as far as the checks must know.
#[derive(Default)]
pub struct Facts {
    pub stages: BTreeMap<String, &'static str>,
    /// The ids of the runs for which each of these actions was asked.
    pub approved: BTreeSet<String>,
    pub denied: BTreeSet<String>,
    pub cancelled: BTreeSet<String>,
    pub retried: BTreeSet<String>,
    /// The ids of the notes that were acknowledged, and not forgotten since.
    pub notes: Vec<String>,
    pub disk_was_full: bool,
    /// At rest, `status` still said that a clean-up is owed.
    pub cleanup_is_owed: bool,
}

enum Entry {
    Process(usize),
    Remark(String),
}

pub struct Process {
    pub arguments: Vec<String>,
    /// The tag of the request that the process drives. A process without a tag may take any job.
    pub tag: Option<String>,
    pub was_signalled: bool,
    pub exit: Option<ExitStatus>,
    pub child: Child,
    streams: PathBuf,
}

impl Process {
    pub fn is_running(&mut self) -> bool {
        self.exit = self.child.try_wait().unwrap();
        self.exit.is_none()
    }

    pub fn has_succeeded(&self) -> bool {
        self.exit.is_some_and(|exit| exit.success())
    }

    /// What the process has written to the stream `out` or `err`.
    pub fn stream(&self, name: &str) -> String {
        std::fs::read_to_string(self.streams.with_extension(name)).unwrap()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let plan = Plan::new(&mut random);
        let scratch = Scratch::new();
        furnish(&scratch, &plan);
        Self {
            random,
            plan,
            ledger: Ledger::default(),
            processes: Vec::new(),
            day: 0,
            played: Vec::new(),
            facts: Facts::default(),
            diary: Vec::new(),
            disk: Disk::under(&scratch),
            scratch,
        }
    }

    pub fn now(&self) -> DateTime<Utc> {
        NOW.parse::<DateTime<Utc>>().unwrap() + TimeDelta::days(self.day)
    }

    pub fn remark(&mut self, text: String) {
        self.diary.push(Entry::Remark(text));
    }

    pub fn disk_is_full(&self) -> bool {
        self.disk.as_ref().is_some_and(Disk::is_full)
    }

    /// Starts a command, and gives its place in `processes`.
    pub fn start(&mut self, arguments: &[&str], tag: Option<&str>) -> usize {
        let stage = tag.and_then(|tag| self.facts.stages.get(tag));
        self.start_in(stage.unwrap_or(&STAGES[0]), arguments, tag)
    }

    pub fn start_in(&mut self, stage: &str, arguments: &[&str], tag: Option<&str>) -> usize {
        let place = self.processes.len();
        let streams = self.scratch.top().join(place.to_string());
        let child = self
            .scratch
            .command(arguments)
            .env("TOOLS_NOW", self.now().to_rfc3339())
            .env("STAGE", stage)
            .env("VIA", arguments[0])
            .stdout(File::create(streams.with_extension("out")).unwrap())
            .stderr(File::create(streams.with_extension("err")).unwrap())
            .spawn()
            .unwrap();
        self.processes.push(Process {
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
            tag: tag.map(str::to_owned),
            was_signalled: false,
            exit: None,
            child,
            streams,
        });
        self.diary.push(Entry::Process(place));
        place
    }

    /// Runs a command that waits for no job, and gives its JSON. It may fail only on a full disk.
    pub fn ask(&mut self, arguments: &[&str]) -> Checked<Option<Value>> {
        let place = self.start(&[arguments, &["--json"]].concat(), None);
        let has_ended = self.wait(PATIENCE, |world| {
            // Writing a note takes on the clean-ups that it comes across, and one of those may hold.
            if matches!(arguments, ["note", "add" | "forget", ..]) {
                for mark in marks::of_kind(&marks::read(&world.scratch), "hold") {
                    if mark.via == "note" {
                        let _ = std::fs::remove_file(
                            world.scratch.path(&format!("held/{}", mark.run_id)),
                        );
                    }
                }
            }
            !world.processes[place].is_running()
        });
        ensure!(has_ended, "{arguments:?} hangs");
        let process = &self.processes[place];
        if !process.has_succeeded() {
            let said = process.stream("out") + &process.stream("err");
            ensure!(self.disk_is_full(), "{arguments:?} failed: {said}");
            return Ok(None);
        }
        let answer = serde_json::from_str(&process.stream("out"));
        answer.map_err(|error| format!("{arguments:?} gave no JSON: {error}"))
    }

    /// Brings the ledger up to date, and gives the roots that have gone. A full disk may prevent that.
    pub fn read_history(&mut self) -> Checked<Option<Vec<Run>>> {
        let Some(history) = self.ask(&["history", "--all", "--limit", "0"])? else {
            return Ok(None);
        };
        self.ledger.update(history).map(Some)
    }

    /// Reads the history at a time when nothing was pruned.
    pub fn look(&mut self) -> Checked {
        let gone = self.read_history()?.unwrap_or_default();
        ensure!(
            gone.is_empty() || self.ledger.has_gaps,
            "rule 6: records were lost: {gone:?}"
        );
        Ok(())
    }

    /// Waits until `is_done` holds, and gives false if the time ran out first.
    pub fn wait(&mut self, limit: Duration, mut is_done: impl FnMut(&mut Self) -> bool) -> bool {
        let start = Instant::now();
        while !is_done(self) {
            if start.elapsed() > limit {
                return false;
            }
            std::thread::sleep((start.elapsed() / 8).max(Duration::from_millis(2)));
        }
        true
    }

    /// The places of the processes that have not ended.
    pub fn running(&mut self) -> Vec<usize> {
        (0..self.processes.len())
            .filter(|&place| self.processes[place].is_running())
            .collect()
    }

    pub fn report(&self) -> String {
        let mut text = String::from("--- definitions\n");
        for (path, content) in self.plan.files() {
            writeln!(text, "{path}: {content}").unwrap();
        }
        text += "--- actions\n";
        for entry in &self.diary {
            match entry {
                Entry::Remark(remark) => writeln!(text, "{remark}").unwrap(),
                Entry::Process(place) => {
                    let process = &self.processes[*place];
                    let line = process.arguments.join(" ");
                    let exit = process.exit.map_or("running".into(), |it| it.to_string());
                    let said = process.stream("err").replace('\n', " | ");
                    writeln!(text, "#{place} tools {line} ({exit}) {said:.400}").unwrap();
                }
            }
        }
        text += "--- runs\n";
        for run in self.ledger.runs() {
            let Run { run_id, status, .. } = run;
            let parent = run.parent_run_id.as_deref().unwrap_or("-");
            let error = run.error.as_deref().unwrap_or_default();
            let about = format!("{} {}", run.tag(), run.tool_name);
            writeln!(
                text,
                "{run_id:.8} of {parent:.8} {about} {status} {error:.200}"
            )
            .unwrap();
        }
        text += "--- marks\n";
        for mark in marks::read(&self.scratch) {
            let marks::Mark { run_id, kind, .. } = &mark;
            let about = format!("{} {} {} by {}", mark.tag, mark.job, mark.stage, mark.via);
            writeln!(text, "{run_id:.8} {kind} {about}").unwrap();
        }
        text.replace(super::plan::VALUE, "VALUE")
    }
}

impl Drop for World {
    /// A seed that failed may have left work going. Detached runs are reached only by cancelling them.
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.scratch.path("closed"));
        if self.disk_is_full() {
            self.disk.as_ref().unwrap().free();
        }
        let detached = self.processes.iter().filter(|process| {
            process.arguments.iter().any(|word| word == "--detach") && process.has_succeeded()
        });
        let ids: Vec<String> = detached.map(|process| process.stream("out")).collect();
        for id in &ids {
            if !self.ledger.get(id.trim()).is_some_and(Run::has_ended) {
                let place = self.start(&["runs", "cancel", id.trim()], None);
                self.wait(PATIENCE, |world| !world.processes[place].is_running());
            }
        }
        for process in &mut self.processes {
            let _ = process.child.kill();
            let _ = process.child.wait();
        }
    }
}

/// Writes the definitions, and what their jobs need.
pub fn furnish(scratch: &Scratch, plan: &Plan) {
    for (path, text) in plan.files() {
        scratch.write(&path, text);
    }
    for name in ["marks", "closed", "data.db"] {
        scratch.write(name, "");
    }
    for name in ["held", "failed"] {
        std::fs::create_dir(scratch.path(name)).unwrap();
    }
    scratch
        .write("job", marks::JOB)
        .tool(
            "propose",
            "operation: write\nscope_keys: [name, text]\nlock: definitions",
        )
        .write("bin/npm", NPM)
        .write("notes/2026-03-01.md", "A quiet day.");
    scratch.shell("chmod +x bin/npm").success();
}
