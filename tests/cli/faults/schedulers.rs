//! Schedulers are killed, stopped, suspended and restarted while slots, files and webhooks arrive.

use std::collections::BTreeSet;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{assert_no_repeat, rounds_and_random};
use crate::storage::assert_sound;
use crate::support::served::Served;
use crate::support::{NOW, Running, Scratch, id_of, wait_for};

const WORK: &str = "input_schema: {properties: {key: {type: string}}}\nscript: echo $TOOLS_RUN_ID >> marks; sleep 0.03";

struct Trial {
    scratch: Scratch,
    random: Rng,
    /// The keys of the webhooks that were answered with 202.
    accepted: BTreeSet<String>,
    kills: usize,
}

#[test]
fn each_piece_of_work_runs_once_or_is_recorded_as_cut_off() {
    let (rounds, random) = rounds_and_random(25);
    let scratch = Scratch::new();
    scratch
        .write("marks", "")
        .write("inbox/.keep", "")
        .tool("work", WORK);
    scratch.tool("alert", "scope_keys: [run_id]\nquery: SELECT :run_id");
    scratch.trigger(
        "slot",
        "cron: '* * * * *'\ncatch_up: all\noverlap: queue\ninvokes: work",
    );
    scratch.trigger(
        "file",
        "watch: inbox/*\ninvokes: work\nscope: {key: '{{ event.name }}'}",
    );
    scratch.trigger(
        "hook",
        "event: hook\ninvokes: work\nscope: {key: '{{ event.key }}'}",
    );
    scratch.trigger(
        "alert",
        "event: run.failed\nevent_filter: {tool_name: work}\ninvokes: alert",
    );
    scratch.run(&["tick"]).prints("");
    let mut trial = Trial {
        scratch,
        random,
        accepted: BTreeSet::new(),
        kills: 0,
    };
    (1..=rounds).for_each(|round| trial.play(round));
    trial.audit(rounds);
}

impl Trial {
    /// A minute passes, a file and some webhooks arrive, and two schedulers come to a bad end.
    fn play(&mut self, round: usize) {
        let now = NOW.parse::<DateTime<Utc>>().unwrap() + TimeDelta::minutes(round as i64);
        self.scratch
            .set("TOOLS_NOW", now.to_rfc3339())
            .write(&format!("inbox/file-{round}"), "");
        let served = Served::start(
            &self.scratch,
            if self.random.bool() {
                &["--daemon"]
            } else {
                &[]
            },
        );
        let other = self.scratch.start(if self.random.bool() {
            &["tick"]
        } else {
            &["daemon", "--grace", "10ms"]
        });
        let keys = (0..self.random.usize(1..5)).map(|number| format!("hook-{round}-{number}"));
        let sent: Vec<_> = keys
            .map(|key| {
                (
                    served.begin(
                        "POST /api/events/hook",
                        &[],
                        json!({"key": key}).to_string(),
                    ),
                    key,
                )
            })
            .collect();
        let mut both = [served.server, other];
        self.random.shuffle(&mut both);
        // The first scheduler is always killed outright.
        self.end(&both[0], Signal::SIGKILL);
        let signal = self
            .random
            .choice([Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT])
            .unwrap();
        self.end(&both[1], signal);
        self.kills += both
            .map(Running::wait)
            .iter()
            .filter(|output| output.code.is_none())
            .count();
        self.accepted.extend(
            sent.into_iter()
                .filter_map(|(sent, key)| (sent.status() == Some(202)).then_some(key)),
        );
    }

    fn end(&mut self, process: &Running, signal: Signal) {
        let is_suspended_first = self.random.u8(..4) == 0;
        let signals = if is_suspended_first {
            vec![Signal::SIGSTOP, Signal::SIGCONT, signal]
        } else {
            vec![signal]
        };
        for signal in signals {
            std::thread::sleep(Duration::from_micros(self.random.u64(..80_000)));
            process.signal(signal);
        }
    }

    fn audit(&self, rounds: usize) {
        let graph = self.scratch.database("graph.db");
        wait_for("the queue to empty", || {
            self.scratch.run(&["tick"]);
            let left =
                "SELECT (SELECT count(*) FROM jobs) + ? - (SELECT count(*) FROM watched_files)";
            (graph.query_row(left, [rounds as i64], |row| row.get(0)) == Ok(0)).then_some(())
        });
        assert_sound(&self.scratch);
        let runs = self.scratch.runs();
        let by = |trigger: &str, key: fn(&Value) -> &Value| {
            let own = runs.iter().filter(|run| run["trigger_name"] == trigger);
            assert_no_repeat(
                trigger,
                own.map(|run| key(run).as_str().unwrap().to_owned()),
            )
        };
        assert_eq!(by("slot", |run| &run["scheduled_for"]).len(), rounds + 1);
        assert_eq!(by("file", |run| &run["scope"]["key"]).len(), rounds);
        assert!(
            !self.accepted.is_empty()
                && by("hook", |run| &run["scope"]["key"]).is_superset(&self.accepted)
        );

        let marks = assert_no_repeat(
            "a command",
            self.scratch.read("marks").lines().map(String::from),
        );
        let work = runs.iter().filter(|run| run["tool_name"] == "work");
        let mut cut_off = BTreeSet::new();
        for run in work.clone() {
            match run["status"].as_str().unwrap() {
                "completed" => assert!(marks.contains(id_of(run)), "{run}"),
                "interrupted" | "cancelled" => _ = cut_off.insert(id_of(run).to_owned()),
                _ => panic!("{run}"),
            }
        }
        assert!(
            marks.is_subset(&work.clone().map(|run| id_of(run).to_owned()).collect()),
            "a command has no record"
        );
        assert_eq!(by("alert", |run| &run["scope"]["run_id"]), cut_off);
        let kills = self.kills;
        let all = work.count();
        println!(
            "{kills} processes died by a signal; of {all} runs, {} were cut off",
            cut_off.len()
        );
    }
}
