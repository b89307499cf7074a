//! `runs_on`: a command on another host, in a container, on a cluster or behind a prefix.
//!
//! An engine only knows how to start `sh` there, and how to end what that started. All the rest is the same for each.

mod client;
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

pub use client::Local;
pub use container::container_engine;
pub use session::{Progress, Session};
pub use ssh::Connections;

use crate::domain::{ContainerEngine, RunId, RunSite, RunsOn, Span};
use crate::error::Result;
use crate::stop::Stop;
use crate::workspace::Workspace;

/// How long ending a job may take, beyond the command's own time to clean up.
const END_SECONDS: u64 = 20;

/// One attempt of a run. It is stored before it starts, so that any process can end it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub runs_on: RunsOn<String>,
    pub run_id: RunId,
    pub attempt: u32,
    /// Between TERM and KILL.
    pub grace: Duration,
    /// Whoever ends the job may have another `PATH`, and so make another choice.
    pub container_engine: ContainerEngine,
}

trait Engine {
    /// Whatever must be there before a command can start.
    fn connect(&self, _local: &Local, _may_prompt: bool, _stop: &Stop) -> Result<()> {
        Ok(())
    }

    /// Gives up what `connect` took.
    fn disconnect(&self, _local: &Local) {}

    /// The local command that runs `sh` there with these arguments, and with our three streams.
    fn start(&self, local: &Local, arguments: &[String]) -> Vec<String>;

    /// Ends the job's processes, and fails unless it has seen that they are gone.
    fn end(&self, local: &Local, stop: &Stop) -> Result<()>;

    /// The command's folder there, from its `cwd` as that was written and as it would be here.
    fn folder(&self, _written: &str, local: &Path) -> String {
        local.to_string_lossy().into_owned()
    }

    /// Whether the client stays for as long as a background process holds the command's streams.
    fn waits_for_streams(&self) -> bool {
        false
    }

    /// The job's id, if the client says with this line that the job waits in a queue.
    fn queued_as(&self, _line: &str) -> Option<String> {
        None
    }

    /// The variable in which the other side has that id.
    fn id_variable(&self) -> Option<&'static str> {
        None
    }
}

impl Job {
    fn engine(&self) -> Box<dyn Engine + '_> {
        let job = self;
        match &self.runs_on.site {
            RunSite::Ssh(destination) => Box::new(ssh::Ssh { job, destination }),
            RunSite::Container(image) => Box::new(container::Container { job, image }),
            RunSite::Slurm(partition) => Box::new(slurm::Slurm { job, partition }),
            RunSite::Wrap(prefix) => Box::new(wrap::Wrap { job, prefix }),
        }
    }

    /// What a container or a cluster's job is called.
    fn name(&self) -> String {
        format!("tools-{}-{}", self.run_id, self.attempt)
    }

    pub fn shares_our_files(&self) -> bool {
        matches!(self.runs_on.site, RunSite::Slurm(_) | RunSite::Wrap(_))
    }

    /// Gives what the record must say if it is not sure that the work has ended.
    fn end(&self, local: &Local) -> Option<String> {
        let seconds = END_SECONDS + self.grace.as_secs();
        let stop = Stop::default().with_timeout(Some(Span::seconds(seconds as _)));
        let why = self.engine().end(local, &stop).err()?;
        Some(self.doubt(&why))
    }

    fn doubt(&self, why: &dyn Display) -> String {
        let site = &self.runs_on.site;
        format!("it may still be running on {site}, where it could not be ended: {why}")
    }
}

/// Ends the jobs of a process that has died, side by side. Gives what the record must say of those that may remain.
pub fn end_all(jobs: &[Job], workspace: &Workspace) -> Vec<String> {
    let local = &Local {
        workspace,
        connections: &Connections::default(),
    };
    let mut doubts = BTreeSet::new();
    std::thread::scope(|threads| {
        let mut enders = Vec::new();
        for job in jobs {
            match Builder::new().spawn_scoped(threads, || job.end(local)) {
                Ok(ender) => enders.push(ender),
                Err(cause) => _ = doubts.insert(job.doubt(&cause)),
            }
        }
        doubts.extend(enders.into_iter().filter_map(|it| it.join().ok().flatten()));
    });
    doubts.into_iter().collect()
}

/// The program that must be installed here, where that is known without a run.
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

fn words<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}
