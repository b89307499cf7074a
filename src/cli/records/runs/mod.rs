mod diff;
mod logs;
mod wait;

use console::style;

use crate::cli::flags::run::LaunchOptions;
use crate::cli::ui::table::print_fields;
use crate::cli::ui::{format, out, prompt, result, safe};
use crate::cli::{CliContext, CliExit, detach};
use crate::domain::Run;
use crate::error::Result;
use crate::pipeline;
use crate::store::{ApprovalRecord, RunDetail};
use crate::workspace::Session;

#[derive(clap::Subcommand)]
pub enum RunsCommand {
    /// Show a run with its input, calls and output
    Show(RunIdArg),
    /// Print what a run's commands wrote
    Logs(logs::LogsArgs),
    /// Show what changed between a run and its tool's last success, or another run
    Diff(diff::DiffArgs),
    /// Wait until runs have ended or parked, and exit as the first that did not succeed
    Wait(wait::WaitArgs),
    /// Drive a run for `--detach`
    #[command(hide = true)]
    Drive(RunIdArg),
    /// End a run that is queued, running or awaiting approval
    Cancel(RunIdArg),
    /// Run again with the same input. Of its steps, those that did not succeed are repeated, and what depends on them
    Retry {
        #[command(flatten)]
        id: RunIdArg,
        /// Also repeat this step, and what depends on it
        #[arg(long, value_name = "STEP")]
        from: Option<String>,
        #[command(flatten)]
        launch: LaunchOptions,
    },
}

#[derive(clap::Args)]
pub struct RunIdArg {
    /// The run's id, or enough of its start
    #[arg(value_name = "ID")]
    run_id: String,
}

impl RunIdArg {
    pub fn find(&self, session: &Session) -> Result<Run> {
        session.store.find_run(&self.run_id)
    }
}

impl RunsCommand {
    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::Show(_) | Self::Logs(_) | Self::Diff(_) | Self::Wait(_)
        )
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        match self {
            Self::Show(id) => show(context, session, id.find(session)?),
            Self::Logs(args) => args.execute(context, session),
            Self::Diff(args) => args.execute(context, session),
            Self::Wait(args) => args.execute(context, session),
            Self::Drive(id) => detach::drive(context, &id.find(session)?),
            Self::Cancel(id) => {
                let run = pipeline::cancel(session, &id.find(session)?, context.stop()?)?;
                context.present(&run, |run| {
                    out::line(format_args!(
                        "run {} of {} is {}",
                        run.run_id.short(),
                        run.tool_name,
                        run.status()
                    ))
                })
            }
            Self::Retry { id, from, launch } => {
                let run = id.find(session)?;
                let mut request = pipeline::retry_request(session, &run)?;
                if !prompt::has_input_data() {
                    pipeline::refuse_retry_without_stdin(session, &run)?;
                }
                request.origin = launch.apply_to(request.origin);
                request.origin.options.retry_from = from.map(|step| step.replace(['-', '.'], "_"));
                launch.run(context, pipeline::prepare(session, request)?)
            }
        }
    }
}

fn show(context: &CliContext, session: &Session, run: Run) -> Result<CliExit> {
    let zone = session.workspace.zone;
    context.present(
        &session.store.run_detail(run)?,
        |RunDetail { run, approvals }| {
            let text = |value: &Option<String>| safe(value.as_deref().unwrap_or_default());
            let time = |time: Option<_>| {
                time.map(|time| format::time(time, zone))
                    .unwrap_or_default()
            };
            let decided = |record: &ApprovalRecord| match &record.decision {
                Some(it) => format!(
                    "{}: {} by {} via {}, {}",
                    record.run_id.short(),
                    it.verdict,
                    it.by,
                    it.via,
                    time(Some(it.at))
                ),
                None => format!(
                    "{}: {} requested {}",
                    record.run_id.short(),
                    record.policy,
                    time(Some(record.requested_at))
                ),
            };
            let usage = run.usage;
            print_fields(&[
                ("Run", run.run_id.to_string()),
                ("Tool", run.tool_name.to_string()),
                ("Status", format::status(run.status()).to_string()),
                ("Error", safe(run.error().unwrap_or_default())),
                ("Hint", text(&run.hint)),
                ("Ran because", text(&run.rerun_reason)),
                (
                    "Exit code",
                    run.exit_code
                        .map(|code| code.to_string())
                        .unwrap_or_default(),
                ),
                ("Trigger", run.trigger_label().to_owned()),
                (
                    "Caller",
                    text(&run.caller.as_ref().map(ToString::to_string)),
                ),
                ("Scheduled for", time(run.scheduled_for)),
                ("Started", time(run.started_at)),
                (
                    "Took",
                    run.duration_seconds
                        .map(format::duration)
                        .unwrap_or_default(),
                ),
                (
                    "Attempts",
                    if run.attempts > 1 {
                        run.attempts.to_string()
                    } else {
                        String::new()
                    },
                ),
                (
                    "Called by",
                    run.parent_run_id
                        .map(|id| id.to_string())
                        .unwrap_or_default(),
                ),
                (
                    if run.kept { "Kept from" } else { "Retry of" },
                    run.retry_of.map(|id| id.to_string()).unwrap_or_default(),
                ),
                ("Ran on", text(&run.ran_on)),
                ("Log lacks", text(&run.log_missing)),
                ("Card", text(&run.card_id)),
                (
                    "Tokens",
                    if usage == Default::default() {
                        String::new()
                    } else {
                        format!("{} in, {} out", usage.input_tokens, usage.output_tokens)
                    },
                ),
                (
                    "Cost",
                    if run.cost == Some(0.0) {
                        String::new()
                    } else {
                        format::cost(run.cost)
                    },
                ),
                (
                    "Approval",
                    safe(&approvals.iter().map(decided).collect::<Vec<_>>().join("\n")),
                ),
                (
                    "Input",
                    if run.scope.is_empty() {
                        String::new()
                    } else {
                        format::as_yaml(&run.scope)
                    },
                ),
            ]);
            if run.tree().len() > 1 {
                out::line(format_args!(
                    "\n{}\n{}",
                    style("Calls").bold(),
                    format::call_tree(run)
                ));
            }
            if !run.output.is_null() && run.output != "" {
                out::line(format_args!(
                    "\n{}",
                    style(if run.output_truncated {
                        "Output (cut)"
                    } else {
                        "Output"
                    })
                    .bold()
                ));
                result::print_for_people(&run.output);
            }
        },
    )
}
