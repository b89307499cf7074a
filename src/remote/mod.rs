//! Implements `runs_on`: runs a command on another host, in a container, on a cluster or behind a prefix.
//!
//! An engine only knows how to start `sh` at its site, and how to end what that shell started. All the rest is shared.
//! The client is the local program that reaches the site, such as `ssh` or `srun`.

mod client;
mod connections;
mod container;
mod input;
mod marks;
mod script;
mod session;
mod slurm;
mod ssh;
mod wrap;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::thread::Builder;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use client::LocalSide;
pub use connections::SshConnections;
pub use container::container_engine;
pub use session::{RemoteProgress, RemoteSession};
pub use ssh::close_connections;

use crate::domain::{ContainerEngine, RunId, RunSite, RunsOn, Span};
use crate::error::Result;
use crate::stop::Stop;
use crate::workspace::Workspace;

/// How long ending a job may take, beyond the command's own time to clean up.
const END_SECONDS: u64 = 20;

/// One attempt of a run. It is stored before it starts, so that any process can end it.
#[derive(Clone, Serialize, Deserialize)]
pub struct RemoteJob {
    pub runs_on: RunsOn<String>,
    pub run_id: RunId,
    pub attempt: u32,
    /// The time that the command gets between TERM and KILL.
    pub grace: Duration,
    /// This is stored because the process that ends the job may have another `PATH`, and so would choose another engine.
    pub container_engine: ContainerEngine,
}

/// One kind of site: ssh, a container, Slurm or a prefix.
trait Engine {
    /// Sets up whatever a command needs before it can start, such as a connection.
    fn connect(&self, _local: &LocalSide, _may_prompt: bool, _stop: &Stop) -> Result<()> {
        Ok(())
    }

    /// Releases what `connect` took.
    fn disconnect(&self, _local: &LocalSide) {}

    /// Returns the client's argument list. The client runs `sh` at the site with `arguments`, and carries its three streams.
    fn start(&self, local: &LocalSide, arguments: &[String]) -> Vec<String>;

    /// Ends the job's processes, and fails unless it has seen that they are gone.
    fn end(&self, local: &LocalSide, stop: &Stop) -> Result<()>;

    /// Returns the command's folder at the site, given its `cwd` as written and as it would be on this machine.
    fn folder(&self, _written: &str, local: &Path) -> String {
        local.to_string_lossy().into_owned()
    }

    /// Whether the client keeps running for as long as a background process holds the command's streams.
    fn waits_for_streams(&self) -> bool {
        false
    }

    /// Returns the job's id if this line of the client's says that the job waits in a queue.
    fn queued_as(&self, _line: &str) -> Option<String> {
        None
    }

    /// The variable that holds the job's id at the site.
    fn id_variable(&self) -> Option<&'static str> {
        None
    }
}

impl RemoteJob {
    fn engine(&self) -> Box<dyn Engine + '_> {
        let job = self;
        match &self.runs_on.site {
            RunSite::Ssh(destination) => Box::new(ssh::Ssh { job, destination }),
            RunSite::Container(image) => Box::new(container::Container { job, image }),
            RunSite::Slurm(partition) => Box::new(slurm::Slurm { job, partition }),
            RunSite::Wrap(prefix) => Box::new(wrap::Wrap { job, prefix }),
        }
    }

    /// The name of the container or the cluster's job.
    fn name(&self) -> String {
        format!("tools-{}-{}", self.run_id, self.attempt)
    }

    pub fn shares_our_files(&self) -> bool {
        matches!(self.runs_on.site, RunSite::Slurm(_) | RunSite::Wrap(_))
    }

    /// Ends the job. Returns a warning for the run's record unless the job is sure to have ended.
    fn end(&self, local: &LocalSide) -> Option<String> {
        let seconds = END_SECONDS + self.grace.as_secs();
        let stop = Stop::default().with_timeout(Some(Span::seconds(seconds as _)));
        let why = self.engine().end(local, &stop).err()?;
        Some(self.may_be_running(&why))
    }

    fn may_be_running(&self, why: &dyn Display) -> String {
        let site = &self.runs_on.site;
        format!("it may still be running on {site}, where it could not be ended: {why}")
    }
}

/// Ends the jobs of a process that has died, in parallel. Returns a warning for those that may still be running.
pub fn end_all(jobs: &[RemoteJob], workspace: &Workspace) -> Vec<String> {
    let local = &LocalSide {
        workspace,
        connections: &SshConnections::default(),
    };
    let mut warnings = BTreeSet::new();
    std::thread::scope(|threads| {
        let mut enders = Vec::new();
        for job in jobs {
            match Builder::new().spawn_scoped(threads, || job.end(local)) {
                Ok(ender) => enders.push(ender),
                Err(cause) => {
                    warnings.insert(job.may_be_running(&cause));
                }
            }
        }
        warnings.extend(
            enders
                .into_iter()
                .filter_map(|ender| ender.join().ok().flatten()),
        );
    });
    warnings.into_iter().collect()
}

/// Returns the client that must be installed here, if that is known without rendering a template.
pub fn client_of(runs_on: &RunsOn, workspace: &Workspace) -> Option<String> {
    match &runs_on.site {
        RunSite::Ssh(_) => Some(ssh::PROGRAM.into()),
        RunSite::Container(_) => Some(container_engine(workspace).to_string()),
        RunSite::Slurm(_) => Some(slurm::PROGRAM.into()),
        RunSite::Wrap(prefix) => {
            let program = prefix.first()?;
            program.is_plain().then(|| program.source().to_owned())
        }
    }
}

/// Builds part of an argument list.
fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
