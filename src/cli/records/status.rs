//! `tools status`.

use console::style;

use crate::cli::ui::schedule::{cause_in_words, pause_in_words, print_concern, wait_in_words};
use crate::cli::ui::table::{Table, cell, print_fields, status_cell};
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::clock::{Timestamp, Zone};
use crate::domain::{Status, trigger_label};
use crate::error::Result;
use crate::schedule::metrics;
use crate::schedule::status::{Overview, Scheduler};
use crate::text;

/// The most rows of one section, so that the whole status fits a screen.
const MOST_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Exit 1 when something needs a person
    #[arg(long)]
    check: bool,
    /// How to print it
    #[arg(long, value_enum, default_value_t = StatusFormat::Text)]
    format: StatusFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatusFormat {
    Text,
    Json,
    Prometheus,
}

impl StatusArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session_on_any_disk()?;
        let overview = Overview::of(session)?;
        match self.format {
            StatusFormat::Text if !context.json() => {
                print(&overview, session.workspace.zone, context.now())
            }
            StatusFormat::Prometheus if !context.json() => {
                out::line(metrics::text(session, &overview)?.trim_end())
            }
            _ => out::json(&overview),
        }
        Ok(CliExit::success_if(overview.ok || !self.check))
    }
}

fn print(overview: &Overview, zone: Zone, now: Timestamp) {
    let verdict = match overview.concerns.len() {
        0 if overview.paused.is_some() => {
            style("paused, and nothing else needs attention".to_owned()).yellow()
        }
        0 => style("all is well".to_owned()).green(),
        1 => style("1 thing needs attention".to_owned()).red(),
        count => style(format!("{count} things need attention")).red(),
    };
    let paused = overview
        .paused
        .as_ref()
        .map(|pause| style(pause_in_words(pause, zone)).yellow().to_string());
    print_fields(&[
        ("status", verdict.bold().to_string()),
        ("scheduler", scheduler_in_words(&overview.scheduler, now)),
        ("schedules", paused.unwrap_or_default()),
    ]);
    for alike in overview.concerns.chunk_by(|a, b| a.kind == b.kind) {
        out::line("");
        for concern in alike.iter().take(MOST_SHOWN) {
            print_concern(concern, now);
        }
        print_rest_count(alike.len());
    }

    print_section(
        &["NOW", "TRIGGER", "TOOL", "DETAIL"],
        current_rows(overview, zone, now),
    );
    let next = overview.next.iter().map(|coming| {
        [
            cell(format::slot(coming.starts_at, zone)),
            cell(wait_in_words(coming, now)),
            cell(cause_in_words(coming)),
            cell(&coming.tool_name),
        ]
    });
    print_section(&["NEXT", "IN", "TRIGGER", "TOOL"], next.collect());
}

/// What is running, waiting, queued or due for a retry.
fn current_rows(overview: &Overview, zone: Zone, now: Timestamp) -> Vec<[comfy_table::Cell; 4]> {
    let mut rows = Vec::new();
    let unparked = overview
        .waiting
        .iter()
        .filter(|run| run.status != Status::AwaitingApproval);
    for run in overview.running.iter().chain(unparked) {
        let detail = format!(
            "for {} (run {})",
            format::distance(run.since, now),
            run.run_id.short()
        );
        rows.push([
            status_cell(run.status),
            cell(trigger_label(run.trigger_name.as_ref())),
            cell(&run.tool_name),
            cell(detail),
        ]);
    }
    for lane in &overview.queued {
        let view = overview
            .triggers
            .iter()
            .find(|view| view.trigger.name == lane.name);
        let (trigger, tool) = view.map_or(("", &lane.name), |view| {
            (lane.name.as_str(), &view.trigger.invokes)
        });
        let detail = text::count(lane.count as usize, "job");
        rows.push([
            status_cell(Status::Queued),
            cell(trigger),
            cell(tool),
            cell(detail),
        ]);
    }
    for retry in &overview.retries {
        let detail = format!(
            "at {} (run {})",
            format::minute(retry.due_at, zone),
            retry.run_id.short()
        );
        rows.push([
            cell("to retry"),
            cell(&retry.trigger_name),
            cell(&retry.tool_name),
            cell(detail),
        ]);
    }
    rows
}

fn scheduler_in_words(scheduler: &Scheduler, now: Timestamp) -> String {
    match (
        scheduler.last_seen_at.zip(scheduler.source),
        scheduler.alive,
    ) {
        (Some((at, source)), true) => {
            format!("alive: `tools {source}`, {} ago", format::distance(at, now))
        }
        _ if !scheduler.needed => "not running, and no trigger needs one".into(),
        (Some((at, source)), false) => {
            format!(
                "not running: `tools {source}` was last seen {} ago",
                format::distance(at, now)
            )
        }
        (None, _) => "not running".into(),
    }
}

fn print_section(headers: &[&str; 4], rows: Vec<[comfy_table::Cell; 4]>) {
    let mut table = Table::new(headers);
    let count = rows.len();
    for row in rows.into_iter().take(MOST_SHOWN) {
        table.row(row);
    }
    if count > 0 {
        out::line("");
        table.print();
        print_rest_count(count);
    }
}

fn print_rest_count(count: usize) {
    if count > MOST_SHOWN {
        out::line(format_args!(
            "and {} more, which --json lists",
            count - MOST_SHOWN
        ));
    }
}
