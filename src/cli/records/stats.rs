//! `tools stats`.

use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Name, Status, Usage};
use crate::error::Result;
use crate::store::{RunTime, ToolStats};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Only this tool
    #[arg(value_name = "TOOL")]
    name: Option<Name>,
    /// Only runs from this day, age or time on: 2026-03-25, yesterday, 7d
    #[arg(long, value_name = "WHEN", allow_hyphen_values = true)]
    since: Option<String>,
}

impl StatsArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &mut self.name {
            *name = context.nearest_tool(name)?;
        }
        let session = context.session()?;
        let zone = session.workspace.zone;
        if let Some(name) = &self.name {
            session.check_is_known(name)?;
        }
        let since = session
            .workspace
            .past_time("--since", self.since.as_deref())?;
        let allowances = session.store.allowances(
            &session.workspace.settings.budget,
            context.surroundings.clock.today(zone),
        )?;
        context.present(&session.store.stats(self.name.as_ref(), since)?, |stats| {
            table(stats, zone).print_or("no runs match");
            for allowance in &allowances {
                out::stderr_line(format_args!("budget: {allowance}"));
            }
        })
    }
}

fn table(stats: &[ToolStats], zone: Zone) -> Table {
    let has_chart = out::is_terminal();
    let has_model = stats.iter().any(used_model);
    let mut headers = vec!["TOOL", "RUNS", "COMPLETED", "FAILED"];
    headers.extend(["MEDIAN", "P95", "CHANGE", "MEAN", "LONGEST"]);
    if has_chart {
        headers.push("RECENT");
    }
    if has_model {
        headers.extend(["TOKENS IN", "TOKENS OUT", "COST"]);
    }
    headers.push("LAST RUN");
    let mut table = Table::new(&headers).with_optional_columns(&[
        "MEAN",
        "LONGEST",
        "COMPLETED",
        "TOKENS OUT",
        "TOKENS IN",
        "LAST RUN",
        "P95",
        "COST",
        "RECENT",
    ]);
    let took = |seconds: Option<f64>| seconds.map_or("-".into(), format::duration);
    for tool in stats {
        let mut row = vec![
            tool.tool_name.to_string(),
            tool.runs.to_string(),
            tool.completed.to_string(),
            tool.failed.to_string(),
            took(tool.trend.median_seconds),
            took(tool.trend.p95_seconds),
            tool.trend.change.map_or("-".into(), change_in_words),
            took(tool.mean_seconds),
            took(tool.max_seconds),
        ];
        if has_chart {
            row.push(chart(&tool.recent));
        }
        if has_model {
            row.extend(model_columns(tool));
        }
        row.push(format::minute(tool.last_run_at, zone));
        table.row(row.into_iter().map(cell));
    }
    table
}

fn used_model(tool: &ToolStats) -> bool {
    tool.usage != Usage::default() || tool.cost != Some(0.0)
}

fn model_columns(tool: &ToolStats) -> [String; 3] {
    let tokens = |count: u64| match count {
        0 => "-".into(),
        count => count.to_string(),
    };
    let cost = match tool.cost {
        None if tool.known_cost > 0.0 => {
            format!("{} + unknown", format::cost(Some(tool.known_cost)))
        }
        Some(0.0) => "-".into(),
        cost => format::cost(cost),
    };
    [
        tokens(tool.usage.input_tokens),
        tokens(tool.usage.output_tokens),
        cost,
    ]
}

/// The change has no space in it, so that a script can split a row at its spaces.
fn change_in_words(change: f64) -> String {
    if change >= 2.0 {
        format!("{change:.1}×")
    } else {
        format!("{:+}%", ((change - 1.0) * 100.0).round() as i64)
    }
}

/// A bar for each run that completed, in proportion to the longest.
fn chart(runs: &[RunTime]) -> String {
    let completed = runs.iter().filter(|run| run.status == Status::Completed);
    let longest = completed
        .filter_map(|run| run.duration_seconds)
        .fold(f64::MIN_POSITIVE, f64::max);
    let mark = |run: &RunTime| match (run.status, run.duration_seconds) {
        (Status::Completed, Some(seconds)) => BARS[(seconds / longest * 7.0).round() as usize],
        (status, _) if status.is_failure() => '✗',
        _ => '·',
    };
    runs.iter().map(mark).collect()
}
