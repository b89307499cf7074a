//! `tools daemon`.

use std::time::{Duration, Instant};

use chrono::SecondsFormat;
use serde_json::{Value, json};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::cron;
use crate::cli::ui::{format, handlers, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::{Timestamp, Zone};
use crate::domain::{Run, Span, Stream};
use crate::error::{Context as _, Result};
use crate::queue::{Handling, Notice, Shutdown};
use crate::schedule::daemon::{self, DEFAULT_GRACE};
use crate::schedule::{launchd, systemd};
use crate::serve::open_session;
use crate::stop::Stop;
use crate::{clock, process, text};

/// Signals closer together than this count as one. A key press can arrive twice: from the terminal, and passed on by a
/// parent.
const REPEAT_WINDOW: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct DaemonArgs {
    /// How long runs may go on after SIGTERM or Ctrl-C. A second signal cancels them at once
    #[arg(long, value_name = "TIME", default_value_t = DEFAULT_GRACE)]
    grace: Span,
    /// Print a systemd user unit that runs the daemon
    #[arg(long)]
    print_unit: bool,
    /// Print a launchd agent that runs the daemon on macOS
    #[arg(long, conflicts_with = "print_unit")]
    print_launchd: bool,
}

impl DaemonArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = context.workspace()?;
        if self.print_unit {
            let unit = systemd::unit(&workspace, self.grace)?;
            cron::warn_of_environment(&workspace)?;
            if out::is_terminal() {
                out::hint(
                    "save it as ~/.config/systemd/user/tools.service, then: systemctl --user enable --now tools",
                );
            }
            return context.present(&json!({"unit": unit}), |_| out::line(unit.trim_end()));
        }
        if self.print_launchd {
            let launchd::Agent { label, plist } = launchd::agent(&workspace, self.grace)?;
            cron::warn_of_environment(&workspace)?;
            if out::is_terminal() {
                let file = format!("~/Library/LaunchAgents/{label}.plist");
                out::hint(&format!(
                    "save it as {file}, then: launchctl bootstrap gui/$UID {file}"
                ));
            }
            return context.present(&json!({"label": label, "plist": plist}), |_| {
                out::line(plist.trim_end())
            });
        }

        if let Some(code) = process::run_as_init()? {
            return Ok(CliExit(code));
        }
        let zone = workspace.zone;
        let as_json = context.json();
        let shutdown = shutdown_on_signals(context, self.grace)?;
        let clock = context.surroundings.clock;
        let log = handlers::lossy_log(Stream::Stdout, |notice| {
            if let Some(line) = log_line(&notice, clock.now(), zone, as_json) {
                out::line(line);
            }
        });
        daemon::run(&open_session(workspace)?, &shutdown, &log)?;
        // Flushing here keeps an unread end of the log from changing the exit code.
        out::flush();
        Ok(CliExit::SUCCESS)
    }
}

/// The first signal lets the runs finish within `grace`, and a second cancels them.
pub fn shutdown_on_signals(context: &CliContext, grace: Span) -> Result<Shutdown> {
    let shutdown = Shutdown {
        drain: context.stop()?.clone(),
        abort: Stop::default(),
        grace,
    };
    let mut signals = Signals::new([SIGINT, SIGTERM]).context(|| "cannot handle signals".into())?;
    let abort = shutdown.abort.clone();
    let watch = move || {
        let mut times = signals.forever().map(|_| Instant::now());
        if times
            .next()
            .is_some_and(|first| times.any(|later| later - first > REPEAT_WINDOW))
        {
            abort.cancel();
        }
    };
    std::thread::Builder::new()
        .spawn(watch)
        .context(|| "cannot handle signals".into())?;
    Ok(shutdown)
}

pub fn log_line(notice: &Notice, now: Timestamp, zone: Zone, as_json: bool) -> Option<String> {
    let (kind, message, details) = describe(notice, zone)?;

    if as_json {
        let mut line =
            json!({"ts": clock::format_timestamp(now), "type": kind, "message": message});
        if let (Some(line), Value::Object(details)) = (line.as_object_mut(), details) {
            line.extend(details);
        }
        Some(line.to_string())
    } else {
        let time = now
            .with_timezone(&zone)
            .to_rfc3339_opts(SecondsFormat::Secs, false);
        Some(format!("{time} {}", safe(&text::shorten(&message, 500))))
    }
}

/// A notice's type, message and JSON fields, or `None` if the log leaves it out.
fn describe(notice: &Notice, zone: Zone) -> Option<(&'static str, String, Value)> {
    Some(match notice {
        Notice::Started(count) => (
            "started",
            format!("started with {}", text::count(*count, "trigger")),
            json!({"triggers": count}),
        ),
        Notice::Stopping(0) => ("stopping", "stopping".into(), json!({"runs": 0})),
        Notice::Stopping(count) => (
            "stopping",
            format!("stopping after {}", text::count(*count, "run")),
            json!({"runs": count}),
        ),
        Notice::Trigger(name, change) => (
            "trigger",
            format!("{name}: trigger {change}"),
            json!({"trigger_name": name, "change": change}),
        ),
        Notice::Broken(problem) => {
            let message = format!(
                "{}: {} (any last good definition stays in use)",
                problem.place(),
                problem.message
            );
            ("problem", message, json!({"problem": problem}))
        }
        Notice::Run(run) | Notice::Recovered(run) => (
            "run",
            run_in_words(run, zone),
            json!({
                "trigger_name": run.trigger_label(), "tool_name": run.tool_name, "run_id": run.run_id, "status": run.status(),
                "scheduled_for": run.scheduled_for, "duration_seconds": run.duration_seconds, "exit_code": run.exit_code, "error": run.error(),
            }),
        ),
        Notice::NotRun(slot) => {
            let times = handlers::slot_times(slot, zone);
            let reason = slot.reason.as_deref().unwrap_or_default();
            (
                "slot",
                format!("{}: {} {times}: {reason}", slot.trigger_name, slot.state),
                json!(slot),
            )
        }
        Notice::Idle | Notice::Call(_) | Notice::Backfilled(..) => return None,
        Notice::Handled(handled) if matches!(handled.handling, Handling::Ran(_)) => return None,
        Notice::PassedOver(file) => ("file", file.message.clone(), json!({"hint": file.hint})),
        Notice::Handled(handled) => (
            "event",
            handlers::failure_of(handled)?.0,
            json!({"trigger_name": handled.trigger, "event": handled.event}),
        ),
        Notice::Fault(error) => (
            "error",
            format!("error: {error}"),
            json!({"hint": error.hint}),
        ),
    })
}

fn run_in_words(run: &Run, zone: Zone) -> String {
    let slot = run
        .scheduled_for
        .map(|slot| format!(", slot {}", format::minute(slot, zone)))
        .unwrap_or_default();
    let took = run
        .duration_seconds
        .map(|seconds| format!(" in {}", format::duration(seconds)))
        .unwrap_or_default();
    let why = run
        .error()
        .map(|error| format!(": {error}"))
        .unwrap_or_default();
    format!(
        "{}: {} {}{took} (run {}{slot}){why}",
        run.trigger_label(),
        run.tool_name,
        run.status(),
        run.run_id.short()
    )
}
