//! `tools backfill`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Mutex;

use serde_json::json;

use crate::cli::flags::input::read_object;
use crate::cli::flags::run::Confirmations;
use crate::cli::ui::table::{Table, cell, status_cell};
use crate::cli::ui::{format, handlers, out, progress};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Name, Run, SkipReason, Status, Trigger, Word, date};
use crate::error::{Error, Result};
use crate::pipeline::{Origin, Request};
use crate::queue::Notice;
use crate::queue::days::DayOrSlot;
use crate::schedule::backfill::Backfill;
use crate::text;
use crate::workspace::{Session, WhenBroken};

#[derive(clap::Args)]
pub struct BackfillArgs {
    /// A tool that takes a date, or the one that --trigger invokes
    tool: Name,
    /// The first day
    #[arg(long, value_name = "DATE", allow_hyphen_values = true)]
    from: String,
    /// The last day. Default: yesterday, or with --trigger today
    #[arg(long, value_name = "DATE", allow_hyphen_values = true)]
    to: Option<String>,
    /// Run once for each slot that this trigger had on those days, with its scope and its `approve`
    #[arg(long, value_name = "TRIGGER", conflicts_with_all = ["with", "input"])]
    trigger: Option<Name>,
    /// How many days to run at once
    #[arg(short, long, value_name = "N", default_value_t = NonZeroU32::MIN)]
    jobs: NonZeroU32,
    /// Run the days that are completed already, too
    #[arg(long)]
    force: bool,
    /// Another of the tool's parameters. May be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_parameter)]
    with: Vec<(String, String)>,
    /// Read other parameters from a JSON or YAML object in this file, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// List the days that would run
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    confirmations: Confirmations,
}

fn parse_parameter(text: &str) -> Result<(String, String)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Error::usage("write it as NAME=VALUE"))?;
    Ok((name.replace('-', "_"), value.into()))
}

impl BackfillArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &mut self.trigger {
            *name = context.nearest_trigger(name)?;
        }
        let session = context.session()?;
        let origin = Origin {
            grants: self.confirmations.grants(),
            ..Origin::manual(&session.workspace)
        };
        let trigger = match &self.trigger {
            Some(name) => Some(session.trigger(name, WhenBroken::Refuse)?.definition),
            None => None,
        };
        let zone = trigger
            .as_ref()
            .and_then(Trigger::zone)
            .unwrap_or(origin.time.zone);
        let day = |flag: &str, text: &str| {
            date::parse(text, context.surroundings.clock.today(zone))
                .map_err(|error| error.within(flag))
        };
        let to = self.to.as_deref().unwrap_or(if trigger.is_some() {
            "today"
        } else {
            "yesterday"
        });
        let range = day("--from", &self.from)?..=day("--to", to)?;

        let mut input = read_object(self.input.as_deref())?.values;
        input.extend(
            self.with
                .into_iter()
                .map(|(name, value)| (name, value.into())),
        );
        let request = Request {
            is_typed: true,
            ..Request::new(context.nearest_tool(&self.tool)?, input, origin)
        };
        let mut backfill = match &trigger {
            Some(trigger) => Backfill::of_slots(session, request, trigger, range, self.force)?,
            None => Backfill::of_days(session, request, range, self.force)?,
        };
        if self.dry_run {
            context.leave_jobs();
            out::stderr_line(summary(
                &backfill,
                format!(
                    "{} would run",
                    text::count(backfill.moments.len(), backfill.unit)
                ),
            ));
            return context.present(&json!(backfill.moments), |_| {
                for moment in &backfill.moments {
                    out::line(in_words(*moment, zone));
                }
            });
        }

        let bar = progress::bar(
            "{prefix} {msg} {wide_bar} {pos}/{len}, {eta} left",
            backfill.moments.len() as u64,
        )
        .with_prefix(self.tool.to_string());
        let handled_events = Mutex::new(Vec::new());
        let observer = |notice: Notice| match notice {
            Notice::Backfilled(moment, _) => {
                bar.set_message(in_words(moment, zone));
                bar.inc(1);
            }
            Notice::Fault(error) => bar.suspend(|| out::warning(&error.message)),
            Notice::Handled(handled) => {
                if let Ok(mut all) = handled_events.lock() {
                    all.push(handled.clone());
                }
            }
            _ => {}
        };
        let days = backfill.run(session, self.jobs.get(), context.stop()?, &observer)?;
        drop(bar);

        let planned = backfill.moments.len();
        backfill
            .moments
            .retain(|day| !matches!(days.get(day), Some(None)));
        backfill.completed_before += planned - backfill.moments.len();
        let runs: Vec<(DayOrSlot, Run)> = days
            .into_iter()
            .filter_map(|(day, run)| Some((day, run?)))
            .collect();
        let mut undone = Vec::new();
        for (day, run) in &runs {
            if let Some(why) = why_undone(session, run)? {
                undone.push((*day, run, why));
            }
        }
        handlers::report_failures(&handled_events.into_inner().unwrap_or_default());
        context.present(&runs.iter().map(|(_, run)| run).collect::<Vec<_>>(), |_| {
            print_outcome(&backfill, &runs, &undone, zone)
        })?;
        Ok(match context.stop()?.check() {
            Ok(()) => {
                CliExit::success_if(undone.is_empty() && runs.len() == backfill.moments.len())
            }
            Err(stopped) => stopped.code.into(),
        })
    }
}

/// Why a run has not done its day, if it has not: it did not succeed, or another run's lock kept it or one of its steps
/// out.
fn why_undone(session: &Session, run: &Run) -> Result<Option<String>> {
    if !run.status().is_success() || run.skip_reason() == Some(SkipReason::Lock) {
        let why = run.error().or(run.hint.as_deref()).unwrap_or_default();
        return Ok(Some(text::shorten(why, 200)));
    }
    if session.store.has_locked_out_call(run.cid)? {
        return Ok(Some(
            "a step was skipped, because another run had its lock".into(),
        ));
    }
    Ok(None)
}

fn in_words(moment: DayOrSlot, zone: Zone) -> String {
    match moment {
        DayOrSlot::Day(day) => day.to_string(),
        DayOrSlot::Slot(slot) => format::minute(slot, zone),
    }
}

fn summary(backfill: &Backfill, outcome: String) -> String {
    match backfill.completed_before {
        0 => outcome,
        count => {
            format!(
                "{outcome}; {} left out as already completed (--force runs them)",
                text::count(count, backfill.unit)
            )
        }
    }
}

fn print_outcome(
    backfill: &Backfill,
    runs: &[(DayOrSlot, Run)],
    undone: &[(DayOrSlot, &Run, String)],
    zone: Zone,
) {
    let mut table = Table::new(&["DATE", "STATUS", "RUN", "WHY"]);
    for (day, run, why) in undone {
        table.row([
            cell(in_words(*day, zone)),
            status_cell(run.status()),
            cell(run.run_id.short()),
            cell(why),
        ]);
    }
    if !undone.is_empty() {
        table.print();
    }

    let mut counts = Vec::new();
    for status in Status::ALL {
        let count = runs
            .iter()
            .filter(|(_, run)| run.status() == *status)
            .count();
        if count > 0 {
            counts.push(format!("{count} {}", status.as_str()));
        }
    }
    let not_started = backfill.moments.len() - runs.len();
    if not_started > 0 {
        counts.push(format!("{not_started} not started"));
    }
    out::line(summary(
        backfill,
        if counts.is_empty() {
            "nothing to do".into()
        } else {
            counts.join(", ")
        },
    ));
}
