//! `tools backfill`.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Mutex;

use chrono::NaiveDate;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::run::{self, Confirmations};
use super::ui::table::{Table, cell, status_cell};
use super::ui::{handlers, out};
use super::{Context, Exit};
use crate::domain::{Name, Run, Status, Word, date, plain_text};
use crate::error::{Error, Result};
use crate::pipeline::{Origin, Request};
use crate::queue::Notice;
use crate::schedule::backfill::Backfill;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// A tool that takes a date
    tool: Name,
    /// The first day
    #[arg(long, value_name = "DATE", allow_hyphen_values = true)]
    from: String,
    /// The last day
    #[arg(long, value_name = "DATE", allow_hyphen_values = true, default_value = "yesterday")]
    to: String,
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
    let (name, value) = text.split_once('=').ok_or_else(|| Error::usage("write it as NAME=VALUE"))?;
    Ok((name.replace('-', "_"), value.into()))
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let origin = Origin { grants: self.confirmations.grants(), ..Origin::manual(&session.workspace) };
        let day =
            |flag: &str, text: &str| date::parse(text, origin.today).map_err(|error| error.within(flag));
        let (from, to) = (day("--from", &self.from)?, day("--to", &self.to)?);
        let mut input = self.input.as_deref().map(run::read_object).transpose()?.unwrap_or_default().0;
        input.extend(self.with.into_iter().map(|(name, value)| (name, value.into())));
        let request = Request { is_typed: true, ..Request::new(self.tool.clone(), input, origin) };
        let mut backfill = Backfill::plan(session, request, from, to, self.force)?;
        if self.dry_run {
            out::aside(summary(&backfill, format!("{} would run", text::count(backfill.days.len(), "day"))));
            return context.present(&json!(backfill.days), |_| backfill.days.iter().for_each(out::line));
        }

        let style = ProgressStyle::with_template("{prefix} {msg} {wide_bar} {pos}/{len}, {eta} left");
        let bar = ProgressBar::new(backfill.days.len() as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_prefix(self.tool.to_string())
            .with_finish(ProgressFinish::AndClear);
        let troubles = Mutex::new(Vec::new());
        let observer = |notice: Notice| match notice {
            Notice::Day(..) => bar.inc(1),
            Notice::Run(run) if run.trigger_name == Run::MANUAL => {
                bar.set_message(run.scope.get(&backfill.series.parameter).map(plain_text).unwrap_or_default())
            }
            Notice::Fault(error) => bar.suspend(|| out::warning(&error.message)),
            Notice::Handled(handled) => {
                troubles.lock().into_iter().for_each(|mut all| all.push(handled.clone()))
            }
            _ => {}
        };
        let days = backfill.run(session, self.jobs.get(), context.stop()?, &observer)?;
        drop(bar);
        let planned = backfill.days.len();
        backfill.days.retain(|day| !matches!(days.get(day), Some(None)));
        backfill.completed_before += planned - backfill.days.len();
        let runs: Vec<(NaiveDate, Run)> =
            days.into_iter().filter_map(|(day, run)| Some((day, run?))).collect();
        handlers::tell(&troubles.into_inner().unwrap_or_default());
        context.present(&runs.iter().map(|(_, run)| run).collect::<Vec<_>>(), |_| {
            print_outcome(&backfill, &runs)
        })?;
        Ok(match context.stop()?.check() {
            Ok(()) => Exit::success_if(
                runs.iter().filter(|(_, run)| run.status.is_success()).count() == backfill.days.len(),
            ),
            Err(stopped) => stopped.code.into(),
        })
    }
}

fn summary(backfill: &Backfill, news: String) -> String {
    match backfill.completed_before {
        0 => news,
        count => {
            format!("{news}; {} left out as already completed (--force runs them)", text::count(count, "day"))
        }
    }
}

fn print_outcome(backfill: &Backfill, runs: &[(NaiveDate, Run)]) {
    let mut table = Table::new(&["DATE", "STATUS", "RUN", "WHY"]);
    for (day, run) in runs.iter().filter(|(_, run)| !run.status.is_success()) {
        let why =
            run.error.as_ref().or(run.hint.as_ref()).map(|why| text::shorten(why, 200)).unwrap_or_default();
        table.row([cell(day), status_cell(run.status), cell(run.run_id.short()), cell(why)]);
    }
    if runs.iter().any(|(_, run)| !run.status.is_success()) {
        table.print();
    }
    let by_status = Status::ALL
        .iter()
        .map(|status| (runs.iter().filter(|(_, run)| run.status == *status).count(), status.as_str()));
    let counts =
        by_status.chain([(backfill.days.len() - runs.len(), "not started")]).filter(|(count, _)| *count > 0);
    let counts: Vec<String> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    out::line(summary(backfill, if counts.is_empty() { "nothing to do".into() } else { counts.join(", ") }));
}
