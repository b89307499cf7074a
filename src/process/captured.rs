//! Runs a program and captures what it prints.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use super::{Exit, Launch, ProcessGroup, Stdin, Terminal, TerminalStreams, Watcher, run};
use crate::domain::{RunId, Stream};
use crate::error::{Error, Result};
use crate::stop::Stop;
use crate::surroundings::Surroundings;
use crate::{limits, text};

/// A program whose output `tools` itself needs, such as one that fetches a secret. It is not recorded as a run, and gets
/// no input.
pub struct CapturedCommand<'a> {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub surroundings: &'a Surroundings,
    pub environment: Vec<(String, Option<String>)>,
    /// Whether the program may prompt at the terminal, as for a passphrase.
    pub may_prompt: bool,
    pub most_bytes: usize,
}

pub struct CapturedOutput {
    pub stdout: String,
    /// How the program ended and its standard error, unless it succeeded.
    pub failure: Option<Error>,
}

impl CapturedCommand<'_> {
    pub fn run(self, stop: &Stop) -> Result<CapturedOutput> {
        let launch = Launch {
            argv: self.argv,
            cwd: self.cwd,
            surroundings: self.surroundings.clone(),
            inherit_environment: true,
            environment: self.environment,
            stdin: Stdin::Null,
            terminal: if self.may_prompt {
                Terminal::Foreground(TerminalStreams::NONE)
            } else {
                Terminal::Detached
            },
            sandbox: None,
            tag: RunId::generate(),
        };
        let mut streams = StreamBuffers {
            stdout: Vec::new(),
            stderr: Vec::new(),
            most_bytes: self.most_bytes,
        };

        let stop = stop.unattended().with_timeout(Some(limits::INQUIRY_TIME));
        let exit = run(launch, &stop, limits::KILL_GRACE, &mut streams)?;
        if streams.stdout.len() > self.most_bytes {
            return Err(Error::failed(format!(
                "it printed more than the limit of {} bytes",
                self.most_bytes
            )));
        }

        let ending = match exit {
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("exited with code {code}")),
            Exit::Signal(number) => Some(format!("was killed by signal {number}")),
        };
        let stderr = String::from_utf8_lossy(&streams.stderr);
        let failure = ending.map(|ending| match stderr.trim() {
            "" => Error::failed(ending),
            stderr => Error::failed(format!("{ending}: {}", text::cut_to_bytes(stderr, 1000))),
        });
        Ok(CapturedOutput {
            stdout: text::decode(&streams.stdout)?,
            failure,
        })
    }
}

struct StreamBuffers {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    most_bytes: usize,
}

impl Watcher for StreamBuffers {
    fn keeps_running(&mut self, _: &ProcessGroup) {}

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        if stream == Stream::Stdout {
            self.stdout.extend_from_slice(bytes);
            if self.stdout.len() > self.most_bytes {
                return ControlFlow::Break(());
            }
        } else if self.stderr.len() <= self.most_bytes {
            self.stderr.extend_from_slice(bytes);
        }
        ControlFlow::Continue(())
    }

    fn await_room(&mut self, _: Duration) -> bool {
        true
    }

    fn idle(&mut self) {}
}
