//! `tools runs`.

mod diff;
mod logs;
mod show;
mod wait;

use crate::cli::flags::run::LaunchOptions;
use crate::cli::ui::{out, prompt};
use crate::cli::{CliContext, CliExit, detach};
use crate::domain::Run;
use crate::error::Result;
use crate::pipeline;
use crate::workspace::Session;

#[derive(clap::Subcommand)]
pub enum RunsCommand {
    /// Show a run with its input, calls and output
    Show {
        /// The run's id or enough of its start, or a tool's name for its latest run
        #[arg(value_name = "ID")]
        run_id: String,
    },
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
            Self::Show { .. } | Self::Logs(_) | Self::Diff(_) | Self::Wait(_)
        )
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        match self {
            Self::Show { run_id } => {
                show::execute(context, session, session.store.find_run_or_latest(&run_id)?)
            }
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
