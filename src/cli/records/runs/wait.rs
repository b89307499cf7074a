//! `tools runs wait`.

use std::time::Duration;

use crate::cli::ui::{handlers, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Run, Span};
use crate::error::{Code, Result};
use crate::pipeline;
use crate::stop::Stop;
use crate::workspace::Session;

const INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Each run's id or enough of its start, or a tool's name for its latest run
    #[arg(value_name = "ID", required = true)]
    run_ids: Vec<String>,
    /// Give up after this long, with exit code 124. The runs go on
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// Exit with a command's own code
    #[arg(long)]
    exit_code: bool,
}

impl WaitArgs {
    pub fn execute(self, context: &CliContext, session: &Session) -> Result<CliExit> {
        let stop = context.stop()?.with_timeout(self.timeout);
        // Every id is looked up first, so that a mistake in the last one is not found hours later.
        let ids = self
            .run_ids
            .iter()
            .map(|id| whole_id(session, id))
            .collect::<Result<Vec<_>>>()?;
        let mut runs = Vec::new();
        for id in &ids {
            let run = wait_for(session, id, &stop)?;
            if !context.json() {
                let completed =
                    || format!("{} completed (run {})", run.tool_name, run.run_id.short());
                out::line(safe(
                    &handlers::why_incomplete(&run).unwrap_or_else(completed),
                ));
            }
            runs.push(run);
        }
        context.present(&runs, |_| ())?;

        let exit_of = |run: &Run| match CliExit::of_command(run) {
            Some(own_code) if self.exit_code => own_code,
            _ => run.status().into(),
        };
        Ok(runs
            .iter()
            .map(exit_of)
            .find(|exit| *exit != CliExit::SUCCESS)
            .unwrap_or(CliExit::SUCCESS))
    }
}

/// Expands an id or a tool's name. A queued job's id stays as it is, because a webhook's answer names a run that exists
/// only once its job has begun.
fn whole_id(session: &Session, typed: &str) -> Result<String> {
    if session.store.has_job_for(typed)? {
        return Ok(typed.to_owned());
    }
    Ok(session.store.find_run_or_latest(typed)?.run_id.to_string())
}

fn wait_for(session: &Session, id: &str, stop: &Stop) -> Result<Run> {
    loop {
        match session.store.find_run(id) {
            Ok(run) if run.status().has_stopped() => return Ok(run),
            // The run's job may have begun and ended since the first lookup, so look once more before failing.
            Err(error) if error.code != Code::NotFound || !session.store.has_job_for(id)? => {
                session.store.find_run(id)?;
            }
            _ => {}
        }
        stop.sleep(INTERVAL)
            .map_err(|error| error.within(format!("waiting for run {id}")))?;
        pipeline::recover(session)?;
    }
}
