//! `tools runs diff`.

use console::style;

use crate::cli::ui::table::{Table, cell, print_fields, status_cell};
use crate::cli::ui::{format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::error::Result;
use crate::pipeline::diff::{
    ComparedRun, DefinitionChange, NewLines, RunDiff, StepChange, ValueChange,
};
use crate::text;
use crate::workspace::Session;

/// With more steps than this, those that have the same status in both runs are left out.
const MOST_STEPS: usize = 40;
const VALUE_LETTERS: usize = 200;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The run's id or enough of its start, or a tool's name for its latest run
    #[arg(value_name = "RUN")]
    run: String,
    /// The run to compare it with. Default: its tool's last success
    #[arg(value_name = "OTHER")]
    other: Option<String>,
}

impl DiffArgs {
    pub fn execute(self, context: &CliContext, session: &Session) -> Result<CliExit> {
        let run = session.store.find_run_or_latest(&self.run)?;
        let other = match &self.other {
            Some(other) => Some(session.store.find_run_or_latest(other)?),
            None => None,
        };
        context.present(&RunDiff::of(session, run, other)?, |diff| {
            let zone = session.workspace.zone;
            print_fields(&[
                ("Before", run_in_words(&diff.before, zone)),
                ("After", run_in_words(&diff.after, zone)),
                ("Changed", safe(&diff.changed)),
            ]);
            print_values("Input", &diff.input);
            print_values("Vars", &diff.vars);
            diff.definitions.iter().for_each(print_definition);
            print_steps(&diff.steps);
            print_log(&diff.log);
            for note in &diff.notes {
                out::warning(note);
            }
        })
    }
}

fn run_in_words(run: &ComparedRun, zone: Zone) -> String {
    let mut words = format!(
        "{} {} {}",
        run.run_id.short(),
        run.tool_name,
        format::status(run.status)
    );
    if let Some(seconds) = run.duration_seconds {
        words += &format!(" in {}", format::duration(seconds));
    }
    format!("{words}, {}", format::time(run.queued_at, zone))
}

fn print_heading(heading: &str) {
    out::line(format_args!("\n{}", style(heading).bold()));
}

fn print_values(heading: &str, changes: &[ValueChange]) {
    if changes.is_empty() {
        return;
    }
    print_heading(heading);
    let shown = |value: &serde_json::Value| match value {
        serde_json::Value::Null => "(not set)".to_owned(),
        value => safe(&text::shorten(&value.to_string(), VALUE_LETTERS)),
    };
    for change in changes {
        out::line(format_args!(
            "  {}: {} → {}",
            safe(&change.name),
            style(shown(&change.before)).red(),
            style(shown(&change.after)).green()
        ));
    }
}

fn print_definition(change: &DefinitionChange) {
    print_heading(&format!(
        "Definition of {} ({})",
        change.tool_name, change.change
    ));
    for line in safe(&change.diff).lines().skip(1) {
        let line = match line.chars().next() {
            Some('-') => style(line).red(),
            Some('+') => style(line).green(),
            Some('@') => style("…").dim(),
            _ => style(line),
        };
        out::line(format_args!("  {line}"));
    }
}

fn print_steps(steps: &[StepChange]) {
    if steps.is_empty() {
        return;
    }
    let mut table = Table::new(&["STEP", "BEFORE", "TOOK", "AFTER", "TOOK"]);
    let mut left_out = 0;
    for step in steps {
        let is_same =
            step.before.map(|before| before.status) == step.after.map(|after| after.status);
        if is_same && steps.len() > MOST_STEPS {
            left_out += 1;
            continue;
        }
        let mut row = vec![cell(&step.step)];
        for outcome in [step.before, step.after] {
            row.push(outcome.map_or(cell("-"), |outcome| status_cell(outcome.status)));
            let seconds = outcome.and_then(|outcome| outcome.duration_seconds);
            row.push(cell(seconds.map_or("-".into(), format::duration)));
        }
        table.row(row);
    }
    out::line("");
    if left_out < steps.len() {
        table.print();
    }
    if left_out > 0 {
        let count = text::count(left_out, "step");
        out::line(format_args!("{count} ended as before; --json lists them"));
    }
}

fn print_log(log: &NewLines) {
    if log.lines.is_empty() {
        return;
    }
    if log.count > log.lines.len() {
        let shown = log.lines.len();
        let count = log.count;
        print_heading(&format!("New in the log (the last {shown} of {count})"));
    } else {
        print_heading("New in the log");
    }
    for line in &log.lines {
        let mut text = safe(&line.text);
        if line.times > 1 {
            text += &style(format!("  (and {} like it)", line.times - 1))
                .dim()
                .to_string();
        }
        out::line(format_args!("  {text}"));
    }
}
