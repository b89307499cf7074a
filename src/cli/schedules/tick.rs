//! `tools tick`.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cli::records::history;
use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{format, handlers, out};
use crate::cli::{CliContext, CliExit};
use crate::error::Result;
use crate::queue::{Handling, Notice};
use crate::schedule::{heartbeat, tick};
use crate::store::SlotState;
use crate::workspace::Session;

#[derive(clap::Args)]
pub struct TickArgs {
    /// Say what is due, and change nothing. With TOOLS_NOW set, that rehearses another time
    #[arg(long)]
    dry_run: bool,
    /// List the runs, and the slots that were given up
    #[arg(short, long)]
    verbose: bool,
}

impl TickArgs {
    /// Cron mails whatever is printed, so by default only failures are printed.
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        if self.dry_run {
            context.leave_jobs();
            return dry_run(context);
        }
        let session = context.unrecovered_session()?;
        let is_by_hand = std::io::stderr().is_terminal();
        let zone = session.workspace.zone;
        let runs = Mutex::new(Vec::new());
        let is_well = AtomicBool::new(true);
        let fail = |message: &str, hint: Option<&str>| {
            is_well.store(false, Ordering::Relaxed);
            out::error(message, hint);
        };
        let has_reported_loop = AtomicBool::new(false);
        let lists_runs = self.verbose || context.json();
        tick::run(
            session,
            context.stop()?,
            is_by_hand,
            &|notice| match notice {
                Notice::Run(run) if run.status().has_stopped() => {
                    if !run.status().is_success()
                        && let Some(why) = handlers::why_incomplete(run)
                    {
                        let message = match &run.trigger_name {
                            Some(trigger) => format!("{trigger}: {why}"),
                            None => why,
                        };
                        fail(&message, run.hint.as_deref());
                    }
                    if lists_runs && let Ok(mut runs) = runs.lock() {
                        runs.push(run.clone());
                    }
                }
                Notice::Recovered(run) => {
                    out::warning(&format!(
                        "{}: {}",
                        run.trigger_label(),
                        format::failure_in_words(run)
                    ));
                    if let Some(hint) = &run.hint {
                        out::hint(hint);
                    }
                }
                Notice::PassedOver(file) => {
                    out::warning(&file.message);
                    if let Some(hint) = &file.hint {
                        out::hint(hint);
                    }
                }
                Notice::NotRun(slot) if self.verbose => {
                    let times = handlers::slot_times(slot, zone);
                    let reason = slot.reason.as_deref().unwrap_or_default();
                    out::stderr_line(format_args!(
                        "{}: {} {times}: {reason}",
                        slot.trigger_name, slot.state
                    ));
                }
                Notice::Handled(handled)
                    if matches!(handled.handling, Handling::Cut(_))
                        && !has_reported_loop.swap(true, Ordering::Relaxed) =>
                {
                    if let Some((message, hint)) = handlers::failure_of(handled) {
                        fail(&message, hint.as_deref());
                    }
                }
                Notice::Fault(error) => fail(&error.message, error.hint.as_deref()),
                _ => {}
            },
        )?;

        let problems = tick::problems(session)?;
        if is_by_hand || heartbeat::problems_have_changed(&session.workspace, &problems) {
            for problem in &problems {
                out::stderr_line(format::problem(problem));
            }
        }
        context.present(&runs.into_inner().unwrap_or_default(), |runs| {
            if self.verbose {
                history::table(runs, zone).print_or("nothing ran");
            }
        })?;
        Ok(CliExit::success_if(is_well.into_inner()))
    }
}

fn dry_run(context: &CliContext) -> Result<CliExit> {
    let session = Session::peek(context.workspace()?)?;
    let (slots, problems) = session.store.with_rollback(|tx| {
        Ok((
            tick::dry_run_slots(tx, &session)?,
            tick::problems(&session)?,
        ))
    })?;
    for problem in &problems {
        out::stderr_line(format::problem(problem));
    }
    context.present(&slots, |slots| {
        let mut table = Table::new(&["SLOT", "TRIGGER", "TOOL", "WOULD", "DETAIL"]);
        for due in slots {
            let would = match due.slot.state {
                SlotState::Waiting if due.error.is_some() => "fail",
                SlotState::Waiting if due.slot.is_catch_up => "catch up",
                SlotState::Waiting => "run",
                _ => "not run",
            };
            let input = due.scope.as_ref().map(|scope| format::input(scope, 80));
            let detail = input
                .or(due.error.clone())
                .or(due.slot.reason.clone())
                .unwrap_or_default();
            let times = handlers::slot_times(&due.slot, session.workspace.zone);
            table.row([
                cell(times),
                cell(&due.slot.trigger_name),
                cell(&due.tool_name),
                cell(would),
                cell(detail),
            ]);
        }
        table.print_or("nothing is due; `tools next` lists what is coming");
    })
}
