//! A year of nights, judged by what the jobs themselves wrote down. `TOOLS_YEAR_SEED` picks another year.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate};
use serde_json::Value;

use crate::support::{Scratch, id_of};

const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 3, 26).unwrap();

/// Each job writes down the day of its slot, unless there is a file `bad`.
fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.settings("approval_expiry: 1y");
    for (name, fields) in [
        (
            "archive",
            "scope_keys: [date]\nlock: {name: archive, otherwise: skip}",
        ),
        ("backup", "lock: {name: backup, otherwise: skip}"),
        ("report", "skip_if: \"today | strftime('%d') == '13'\""),
    ] {
        let job = format!(
            "env: {{DAY: '{{{{ today }}}}'}}\nscript: test ! -e bad && echo $DAY >> {name}.done"
        );
        scratch.tool(name, &format!("{fields}\n{job}"));
    }
    for name in ["archive", "backup"] {
        scratch.tool(
            &format!("hold-{name}"),
            &format!("lock: {name}\nsteps: [ask]"),
        );
    }
    scratch.tool("ask", "approval: confirm\ncommand: ['true']");
    scratch.tool("alert", "stdin: alert\nscript: cat >> alerts");
    scratch
}

/// Both times come before the night's tick, so each day has one slot whichever is in force.
fn write_triggers(scratch: &Scratch, time: &str) {
    let daily = format!("schedule_time: '{time}'");
    scratch.trigger(
        "archive",
        &format!("{daily}\ninvokes: archive\nscope: {{date: today}}"),
    );
    scratch.trigger(
        "backup",
        &format!("{daily}\ninvokes: backup\nexpect_success_every: 26h"),
    );
    scratch.trigger(
        "report",
        "cron: 30 2 * * mon-fri\ninvokes: report\nexpect_success_within: 2h",
    );
}

fn done(scratch: &Scratch, job: &str) -> BTreeSet<NaiveDate> {
    let text = std::fs::read_to_string(scratch.path(&format!("{job}.done"))).unwrap_or_default();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn set_time(scratch: &mut Scratch, day: NaiveDate, time: &str) {
    scratch.set("TOOLS_NOW", format!("{day}T{time}:00Z"));
}

/// For how many more days each kind of trouble lasts.
#[derive(Default)]
struct Trouble {
    outage: u32,
    pause: u32,
    absence: u32,
    failure: u32,
    lock: u32,
}

struct Year {
    scratch: Scratch,
    random: fastrand::Rng,
    trouble: Trouble,
    holder: Option<String>,
    dismissed: BTreeSet<NaiveDate>,
    time: &'static str,
}

impl Year {
    /// Whether a spell starts or ends today.
    fn change(
        random: &mut fastrand::Rng,
        days_left: &mut u32,
        one_in: u32,
        longest: u32,
    ) -> Option<bool> {
        if *days_left > 0 {
            *days_left -= 1;
            return (*days_left == 0).then_some(false);
        }
        if random.u32(..one_in) > 0 {
            return None;
        }
        *days_left = random.u32(1..=longest);
        Some(true)
    }

    fn live_the_afternoon(&mut self) {
        let Self {
            scratch,
            random,
            trouble,
            ..
        } = self;
        Self::change(random, &mut trouble.outage, 40, 22);
        if let Some(starts) = Self::change(random, &mut trouble.pause, 60, 18) {
            scratch
                .run(&[if starts { "pause" } else { "resume" }])
                .success();
        }
        match Self::change(random, &mut trouble.failure, 20, 3) {
            Some(true) => _ = scratch.write("bad", ""),
            Some(false) => std::fs::remove_file(scratch.path("bad")).unwrap(),
            None => {}
        }
        match Self::change(random, &mut trouble.lock, 20, 4) {
            Some(true) => {
                let tool = random.choice(["hold-archive", "hold-backup"]).unwrap();
                let parked = scratch.run(&["run", "--json", tool]).exits(4).json();
                self.holder = Some(id_of(&parked).to_owned());
            }
            Some(false) => {
                _ = scratch
                    .run(&["runs", "cancel", &self.holder.take().unwrap()])
                    .success()
            }
            None => {}
        }
        let absence = Self::change(random, &mut trouble.absence, 50, 5);
        let is_edited = random.u32(..12) == 0;
        if is_edited {
            self.time = random.choice(["2:30", "2:28", "1:00"]).unwrap();
        }
        if absence == Some(true) {
            std::fs::remove_dir_all(scratch.path("triggers.d")).unwrap();
        } else if trouble.absence == 0 {
            write_triggers(scratch, self.time);
        }
        if absence.is_some() || is_edited {
            scratch.run(&["sync"]).success();
        }
    }

    /// Gives the concern about days that are not done, if there is one.
    fn judge(&self, day: NaiveDate) -> Option<Value> {
        // One look in each outage or pause is enough.
        if self.trouble.absence > 0 || self.trouble.outage.max(self.trouble.pause) > 1 {
            return None;
        }
        let status = self.scratch.json(&["status"]);
        let all = status["concerns"].as_array().unwrap();
        if self.trouble.outage > 0 {
            assert_eq!(all[0]["kind"], "no_scheduler", "{day}");
            return None;
        }
        if self.trouble.pause > 0 {
            assert!(
                status["paused"].is_object() && status["next"] == serde_json::json!([]),
                "{day}"
            );
            // Only a slot that is over a day late is a concern.
            assert!(
                self.undone(day).len() <= 2 || all.iter().any(|it| it["trigger_name"] == "archive"),
                "{day}: {status}"
            );
            return None;
        }
        let about =
            |trigger: &'static str| all.iter().filter(move |it| it["trigger_name"] == trigger);
        let undone = self.undone(day);
        assert_eq!(
            about("archive").count() > 0,
            !undone.is_empty(),
            "{day}: {undone:?} {status}"
        );
        if self.trouble.failure == 0 && !undone.is_empty() {
            let shown = self.scratch.json(&["triggers", "show", "archive"]);
            let days = shown["undone_days"].as_array().unwrap().iter();
            let days = days.map(|it| it["date"].as_str().unwrap().parse().unwrap());
            assert_eq!(days.collect::<BTreeSet<NaiveDate>>(), undone, "{day}");
        }
        let is_backed_up = done(&self.scratch, "backup").contains(&day);
        assert_eq!(
            about("backup").count() == 0,
            is_backed_up,
            "{day}: {status}"
        );
        if day.weekday().number_from_monday() <= 5 && day.day() != 13 {
            let is_reported = done(&self.scratch, "report").contains(&day);
            assert_eq!(about("report").count() == 0, is_reported, "{day}: {status}");
        }
        let mut about_archive = about("archive");
        about_archive
            .next()
            .filter(|it| it["kind"] == "missed")
            .cloned()
    }

    fn undone(&self, today: NaiveDate) -> BTreeSet<NaiveDate> {
        let done = done(&self.scratch, "archive");
        let due = FIRST_DAY.iter_days().take_while(|day| *day <= today);
        due.filter(|day| !done.contains(day) && !self.dismissed.contains(day))
            .collect()
    }

    /// Does one of the two things that the concern's hint offers.
    fn follow(&mut self, concern: &Value, today: NaiveDate) {
        let commands: Vec<&str> = concern["hint"].as_str().unwrap().split('`').collect();
        if self.random.bool() {
            self.scratch.shell(commands[3]).success();
            self.dismissed.extend(self.undone(today));
        } else if self.trouble.failure == 0 && self.trouble.lock == 0 {
            self.scratch.shell(commands[1]).success();
            assert_eq!(self.undone(today), BTreeSet::new(), "{today}");
        }
    }
}

#[test]
fn there_is_a_concern_exactly_while_work_is_undone() {
    let seed = std::env::var("TOOLS_YEAR_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut year = Year {
        scratch: workspace(),
        random: fastrand::Rng::with_seed(seed),
        trouble: Trouble::default(),
        holder: None,
        dismissed: BTreeSet::new(),
        time: "2:30",
    };
    write_triggers(&year.scratch, year.time);
    year.scratch.run(&["sync"]).success();
    let mut days_with_misses = 0;
    for day in FIRST_DAY.iter_days().take(365) {
        set_time(&mut year.scratch, day, "02:30");
        if year.trouble.outage == 0 {
            year.scratch.run(&["tick"]);
        }
        set_time(&mut year.scratch, day, "02:31");
        let missed = year.judge(day);
        set_time(&mut year.scratch, day, "12:00");
        if let Some(concern) = missed {
            days_with_misses += 1;
            if year.random.u32(..3) == 0 {
                year.follow(&concern, day);
            }
        }
        if day.day() == 1 {
            year.scratch.run(&["prune", "--keep", "0"]).success();
        }
        year.live_the_afternoon();
    }
    assert!(days_with_misses > 10 && !year.dismissed.is_empty());
}

#[test]
fn a_healthy_year_raises_no_alert() {
    let mut scratch = workspace();
    scratch
        .settings("timezone: Europe/Berlin")
        .tool("other", "command: ['true']");
    for event in [
        "run.failed",
        "run.recovered",
        "trigger.overdue",
        "trigger.missed",
    ] {
        scratch.trigger(
            &event.replace('.', "-"),
            &format!("event: {event}\ninvokes: alert"),
        );
    }
    let other = "invokes: other\nexpect_success_within: 25h";
    scratch.trigger("interval", &format!("every: 100h\njitter: 10m\n{other}"));
    scratch.trigger(
        "monthly",
        &format!("cron: [0 9 LW * *, 0 9 * * fri#2, 0 9 * * 5L]\n{other}"),
    );
    write_triggers(&scratch, "2:30");
    scratch.run(&["validate", "--strict"]).success();
    scratch.run(&["sync"]).success();
    let mut random = fastrand::Rng::with_seed(1);
    for day in FIRST_DAY.iter_days().take(365) {
        // That is 02:31 in Berlin's winter, and 03:31 in its summer.
        set_time(&mut scratch, day, "01:31");
        scratch.run(&["tick"]).prints("");
        if random.u32(..7) == 0 {
            write_triggers(&scratch, random.choice(["2:30", "2:28"]).unwrap());
            set_time(&mut scratch, day, "01:32");
            scratch.run(&["status", "--check"]).success();
        }
    }
    assert!(!scratch.exists("alerts"));
    assert_eq!(done(&scratch, "archive").len(), 365);
}
