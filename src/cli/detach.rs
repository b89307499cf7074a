//! `--detach`: the run goes to the queue, and a process of its own, with this one's environment, takes it from there.

use std::io::Read;
use std::process::Child;

use super::ui::out;
use super::{CliContext, CliExit};
use crate::domain::Run;
use crate::error::{Context as _, Error, Result};
use crate::pipeline::{self, Prepared};
use crate::queue::{self, Shutdown, WorkerRole};
use crate::sql::Durability;
use crate::{process, text};

/// Warns that a run which another process will drive cannot read this one's standard input.
pub fn warn_of_unread_input() {
    if process::InputLevel::now().has_unread() {
        out::warning(
            "the run does not get this standard input: give it the data as a parameter or a file",
        );
    }
}

pub fn start(context: &CliContext, prepared: Prepared) -> Result<CliExit> {
    warn_of_unread_input();
    let session = context.session()?;
    let run = prepared.detach()?;
    let root = session.workspace.root.as_os_str();
    let id = run.run_id.to_string();
    let child = process::start_self_detached(&[
        "-C".as_ref(),
        root,
        "runs".as_ref(),
        "drive".as_ref(),
        id.as_ref(),
    ]);
    if let Err(error) = child
        .context(|| "cannot start".into())
        .and_then(wait_until_taken)
    {
        pipeline::cancel(session, &run, context.stop()?)?;
        return Err(error.within("the run was cancelled"));
    }
    context.present(&run, |_| {
        out::line(&id);
        if out::is_terminal() {
            out::hint(&format!(
                "`tools runs logs --follow {0}` shows it, and `tools runs wait {0}` waits for it",
                run.run_id.short()
            ));
        }
    })
}

/// Waits until the child has taken the job. This process keeps the job meanwhile, so that no scheduler runs it in
/// another environment.
fn wait_until_taken(mut child: Child) -> Result<()> {
    if child
        .stdout
        .take()
        .is_some_and(|mut pipe| pipe.read_exact(&mut [0]).is_ok())
    {
        return Ok(());
    }
    let said = child
        .wait_with_output()
        .map(|output| output.stderr)
        .unwrap_or_default();
    Err(Error::failed(format!(
        "its process ended at once: {}",
        text::shorten(&String::from_utf8_lossy(&said), 300)
    )))
}

/// The child's side of `--detach`. It has no terminal for Ctrl-C, so any signal counts as a shutdown.
pub fn drive(context: &CliContext, run: &Run) -> Result<CliExit> {
    let session = context.session()?;
    let shutdown = Shutdown::at_once(context.stop()?);
    session
        .store
        .write(Durability::Normal, |tx| tx.keep_detached(run))?;
    out::line("");
    queue::drain_own(session, WorkerRole::OwnJobsOnly, &shutdown, &|_| ())?;
    Ok(CliExit::SUCCESS)
}
