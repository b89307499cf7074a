//! `tools history`.

use chrono::NaiveDate;
use comfy_table::Cell;

use crate::cli::ui::stream::StreamedDocument;
use crate::cli::ui::table::{Table, cell, status_cell};
use crate::cli::ui::{calendar, format, out};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Name, Run, Status, Word};
use crate::error::Result;
use crate::store::HistoryFilter;
use crate::{schedule, text};

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// Only the runs of this tool
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// Only runs with this status; `success` means `completed`
    #[arg(long, value_parser = parse_status)]
    status: Option<Status>,
    /// Only runs from this day, age or time on: 2026-03-25, yesterday, 2h
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<String>,
    /// The most runs to list; 0 for all
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
    /// Include the calls that other runs made
    #[arg(long)]
    all: bool,
    /// Draw which days the tool completed, failed or is missing
    #[arg(long, requires = "name", conflicts_with_all = ["status", "limit", "all"])]
    calendar: bool,
}

fn parse_status(text: &str) -> Result<Status> {
    if text.eq_ignore_ascii_case("success") {
        Ok(Status::Completed)
    } else {
        Status::parse(text)
    }
}

impl HistoryArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &mut self.name {
            *name = context.nearest_tool(name)?;
        }
        let session = context.session()?;
        let zone = session.workspace.zone;
        let since = session
            .workspace
            .past_time("--since", self.since.as_deref())?;

        if self.calendar
            && let Some(name) = &self.name
        {
            return draw_calendar(
                context,
                name,
                since.map(|time| time.with_timezone(&zone).date_naive()),
            );
        }

        let filter = HistoryFilter {
            roots: None,
            since,
            until: None,
            tool: self.name.clone(),
            statuses: self.status.into_iter().collect(),
            with_calls: self.all,
            limit: (self.limit > 0).then_some(self.limit),
        };
        let end = session.store.mark()?;
        let runs = || session.store.runs(&filter, end);
        if let Some(name) = self.name
            && runs().next().is_none()
        {
            session.check_is_known(&name)?;
        }
        let when_empty = if self.all {
            "no runs match"
        } else {
            "no runs match; --all includes the calls that other runs made"
        };
        if context.json() {
            let stream = StreamedDocument::default();
            stream.json(&stream.list(runs()))?;
        } else {
            table(&[], zone).print_all_or(|| runs().map(|run| Ok(row(&run?, zone))), when_empty)?;
        }
        Ok(CliExit::SUCCESS)
    }
}

fn draw_calendar(context: &CliContext, name: &Name, from: Option<NaiveDate>) -> Result<CliExit> {
    let session = context.synced()?;
    session.check_is_known(name)?;
    let width = out::width().unwrap_or(90);
    context.present(
        &schedule::calendar::days(session, name, from)?,
        |days| match days[..] {
            [] => out::stderr_line(format_args!("{name} has not run yet")),
            _ => out::line(calendar::draw(days, width)),
        },
    )
}

pub fn table(runs: &[Run], zone: Zone) -> Table {
    let mut table = Table::new(&[
        "RUN", "TOOL", "STATUS", "STARTED", "TOOK", "TRIGGER", "DETAIL",
    ])
    .with_optional_columns(&["TRIGGER", "TOOK"]);
    for run in runs {
        table.row(row(run, zone));
    }
    table
}

fn row(run: &Run, zone: Zone) -> [Cell; 7] {
    let error = run.error().map(|error| text::shorten(error, 60));
    let detail: Vec<String> = [format::input(&run.scope, 40)]
        .into_iter()
        .chain(error)
        .filter(|part| !part.is_empty())
        .collect();
    [
        cell(run.run_id.short()),
        cell(format_args!(
            "{}{}",
            if run.parent_run_id.is_some() {
                "↳ "
            } else {
                ""
            },
            run.tool_name
        )),
        status_cell(run.status()),
        cell(format::time(run.started_at.unwrap_or(run.queued_at), zone)),
        cell(
            run.duration_seconds
                .map(format::duration)
                .unwrap_or_default(),
        ),
        cell(run.started_by()),
        cell(detail.join(": ")),
    ]
}
