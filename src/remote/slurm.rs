//! Slurm, through `srun`. Unlike `sbatch` it carries the streams, and stores no script.

use nix::unistd::geteuid;

use super::{Engine, Job, Local, words};
use crate::error::Result;
use crate::stop::Stop;

pub const PROGRAM: &str = "srun";

pub struct Slurm<'a> {
    pub job: &'a Job,
    pub partition: &'a str,
}

impl Engine for Slurm<'_> {
    /// The last value of a flag holds. The name is how the job is found again.
    fn start(&self, _: &Local, arguments: &[String]) -> Vec<String> {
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

    fn end(&self, local: &Local, stop: &Stop) -> Result<()> {
        let own = words(["--name", &self.job.name(), "--user", &geteuid().to_string()]);
        local.call([words(["scancel"]), own.clone()].concat(), stop)?;
        local.await_silence(
            &[words(["squeue", "--noheader", "--format=%i"]), own].concat(),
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
