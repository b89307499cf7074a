//! Any local program that runs the command which follows it.

use super::{Engine, Job, Local, script, words};
use crate::error::Result;
use crate::stop::Stop;

pub struct Wrap<'a> {
    pub job: &'a Job,
    pub prefix: &'a [String],
}

impl Engine for Wrap<'_> {
    fn start(&self, _: &Local, arguments: &[String]) -> Vec<String> {
        [self.prefix, &words(["sh"]), arguments].concat()
    }

    /// The prefix is used only if we may not signal what it started, as after `sudo`. It may be slow, or take a lock.
    fn end(&self, local: &Local, stop: &Stop) -> Result<()> {
        let arguments = script::arguments(None);
        let plain = [words(["sh"]), arguments.clone()].concat();
        if local.feed(plain, script::to_end(self.job), stop).is_err() {
            local.feed(
                self.start(local, &arguments),
                script::to_end(self.job),
                stop,
            )?;
        }
        Ok(())
    }
}
