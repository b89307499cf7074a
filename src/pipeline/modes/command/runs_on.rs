//! Runs a command that has `runs_on`, and records where it ran.

use std::time::Duration;

use crate::domain::{CommandAction, RunsOn};
use crate::error::{Error, Result};
use crate::pipeline::gate::{Permit, RetryAdvice};
use crate::process::{Exit, Launch, Watcher};
use crate::remote::{self, LocalSide, RemoteJob, RemoteProgress, RemoteSession};
use crate::sql::Durability;

pub fn render(permit: &Permit, runs_on: &RunsOn) -> Result<RunsOn<String>> {
    let rendered = runs_on
        .render(permit.variables())
        .map_err(|error| error.within("runs_on"))?;
    if rendered
        .parts()
        .any(|part| permit.mask().finds_secret_in(part))
    {
        return Err(Error::failed(
            "runs_on: a secret would stand in the client's argument list",
        ));
    }
    Ok(rendered)
}

pub fn run(
    permit: &Permit,
    action: &CommandAction,
    runs_on: &RunsOn,
    mut launch: Launch,
    grace: Duration,
    watcher: &mut dyn Watcher,
) -> Result<Exit> {
    permit.stop().check()?;
    let job = RemoteJob {
        runs_on: render(permit, runs_on)?,
        run_id: permit.run_id(),
        attempt: permit.run().attempts,
        grace,
        container_engine: remote::container_engine(permit.workspace()),
    };
    if !job.shares_our_files() && !action.env.contains_key("PATH") {
        // The workspace's `PATH` names folders of this machine.
        launch.environment.retain(|(name, _)| name != "PATH");
    }
    note(permit, &job, None)?;

    let folder = match &action.cwd {
        Some(cwd) => cwd.render(&permit.variables_with_secrets())?,
        None => String::new(),
    };
    let session = RemoteSession {
        job: &job,
        local: LocalSide {
            workspace: permit.workspace(),
            connections: &permit.tree().connections,
        },
        folder: &folder,
        stop: permit.stop(),
        mask: permit.mask(),
        // The job goes on whether or not this is written, and the run's last write says how it ended.
        listener: &|progress| {
            let _ = follow(permit, &job, progress);
        },
    };
    let exit = session.run(launch, watcher);
    // A job that never left the queue may have another attempt, or a `finally`.
    let resumed = permit.record().leave_queue();
    let exit = exit?;
    resumed?;
    Ok(exit)
}

fn follow(permit: &Permit, job: &RemoteJob, progress: RemoteProgress) -> Result<()> {
    match progress {
        RemoteProgress::Queued(id) => {
            note(permit, job, Some(id))?;
            let site = &job.runs_on.site;
            permit
                .record()
                .wait_in_queue(format!("waiting: job {id} is in the queue of {site}"))
        }
        RemoteProgress::Started(id) => {
            if id.is_some() {
                note(permit, job, id)?;
            }
            permit.record().leave_queue()
        }
        RemoteProgress::MayBeRunning(warning) => {
            // Another attempt could run beside it.
            permit.advise(RetryAdvice::Pointless);
            permit
                .tree()
                .unended_remote_work
                .lock()
                .insert(warning.to_owned());
            Ok(())
        }
    }
}

/// Stores the job and its site. The first call comes before the job starts, so that recovery can end it.
fn note(permit: &Permit, job: &RemoteJob, id: Option<&str>) -> Result<()> {
    let site = &job.runs_on.site;
    let ran_on = match id {
        Some(id) => format!("{site} (job {id})"),
        None => site.to_string(),
    };
    permit.update(|run| run.ran_on = Some(ran_on));
    let store = permit.store();
    store.write(Durability::Normal, |tx| {
        tx.set_remote_job(&permit.run(), job)
    })
}
