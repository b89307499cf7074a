//! Schedules, events, the crontab and backfill.

mod alerts;
mod backfill;
mod check_ins;
mod crontab;
mod daemon;
mod events;
mod health;
mod import;
mod listing;
mod notify;
mod parked;
mod queue;
mod schedules;
mod status;
mod tick;
mod undone;
mod watch;
mod year;

use serde_json::Value;

use crate::support::{Output, Scratch, wait_for};

/// This tool appends its date to the file `log`.
const LOG_DATE: &str = "scope_keys: [date]\nscript: echo $ARG_DATE >> log";
/// This tool appends a line to `log`, then runs until the file `go` exists.
const HOLD: &str = "script: echo start >> log; until [ -e go ] || [ ! -e log ]; do sleep 0.02; done; echo end >> log";

/// `25T04:00` is that day and time in March 2026, in UTC.
fn time(short: &str) -> String {
    format!("2026-03-{short}:00Z")
}

impl Scratch {
    fn at(&mut self, short: &str) -> &mut Self {
        self.set("TOOLS_NOW", time(short))
    }

    fn tick_at(&mut self, short: &str) -> Output {
        self.at(short).run(&["tick"])
    }

    fn log_lines(&self) -> Vec<String> {
        std::fs::read_to_string(self.path("log"))
            .unwrap_or_default()
            .lines()
            .map(Into::into)
            .collect()
    }

    #[track_caller]
    fn wait_for_log(&self, lines: usize) {
        wait_for(&format!("{lines} lines of log"), || {
            (self.log_lines().len() >= lines).then_some(())
        });
    }

    /// Each row of a trigger's ledger as `state count`, oldest first.
    fn ledger(&self, trigger: &str) -> Vec<String> {
        let shown = self.json(&["triggers", "show", trigger]);
        let row = |slot: &Value| format!("{} {}", slot["state"].as_str().unwrap(), slot["count"]);
        shown["slots"]
            .as_array()
            .unwrap()
            .iter()
            .rev()
            .map(row)
            .collect()
    }

    /// Puts first on PATH a `crontab` that keeps its table in the workspace's file `table`.
    fn fake_crontab(&mut self) -> &mut Self {
        self.crontab_program(
            r#"table="$(dirname "$0")/../table"
               if [ "$1" != -l ]; then cat > "$table"; elif [ -e "$table" ]; then cat "$table"
               else echo "no crontab for you" >&2; exit 1; fi"#,
        )
    }

    fn crontab_program(&mut self, script: &str) -> &mut Self {
        // A child writes the program: a file that this process had open could be inherited, and be busy when it is run.
        self.write("bin/source", format!("#!/bin/sh\n{script}\n"))
            .shell("install bin/source bin/crontab")
            .success();
        self.set(
            "PATH",
            format!("{}:/usr/bin:/bin", self.path("bin").display()),
        )
    }
}
