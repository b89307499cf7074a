//! The Slurm engine. It uses `srun`, which unlike `sbatch` carries the streams and stores no script.

use nix::unistd::geteuid;

use super::{Engine, LocalSide, RemoteJob, words};
use crate::error::Result;
use crate::stop::Stop;

pub const PROGRAM: &str = "srun";

pub struct Slurm<'a> {
    pub job: &'a RemoteJob,
    pub partition: &'a str,
}

impl Engine for Slurm<'_> {
    /// Our flags follow the user's, because the last value of a flag wins, and `end` finds the job by its name.
    fn start(&self, _: &LocalSide, arguments: &[String]) -> Vec<String> {
        let mut argv = words([PROGRAM, "--ntasks=1"]);
        argv.extend_from_slice(&self.job.runs_on.options);
        argv.extend(words([
            "--partition",
            self.partition,
            "--job-name",
            &self.job.name(),
            "sh",
        ]));
        argv.extend_from_slice(arguments);
        argv
    }

    fn end(&self, local: &LocalSide, stop: &Stop) -> Result<()> {
        let selection = words(["--name", &self.job.name(), "--user", &geteuid().to_string()]);
        local.call([words(["scancel"]), selection.clone()].concat(), stop)?;
        local.await_empty_listing(
            &[words(["squeue", "--noheader", "--format=%i"]), selection].concat(),
            stop,
        )
    }

    fn queued_as(&self, line: &str) -> Option<String> {
        let (id, state) = line.strip_prefix("srun: job ")?.split_once(' ')?;
        state.starts_with("queued").then(|| id.to_owned())
    }

    fn id_variable(&self) -> Option<&'static str> {
        Some("SLURM_JOB_ID")
    }
}
