//! The `wrap` engine: any local program that runs the command which follows it, such as `nice` or `sudo`.

use super::{Engine, LocalSide, RemoteJob, script, words};
use crate::error::Result;
use crate::stop::Stop;

pub struct Wrap<'a> {
    pub job: &'a RemoteJob,
    pub prefix: &'a [String],
}

impl Engine for Wrap<'_> {
    fn start(&self, _: &LocalSide, arguments: &[String]) -> Vec<String> {
        [self.prefix, &words(["sh"]), arguments].concat()
    }

    /// The prefix may be slow or take a lock. So it is used only if a plain shell may not signal the job, as after `sudo`.
    fn end(&self, local: &LocalSide, stop: &Stop) -> Result<()> {
        let arguments = script::arguments(None);
        let plain = [words(["sh"]), arguments.clone()].concat();
        if local
            .run_script(plain, script::to_end(self.job), stop)
            .is_err()
        {
            local.run_script(
                self.start(local, &arguments),
                script::to_end(self.job),
                stop,
            )?;
        }
        Ok(())
    }
}
