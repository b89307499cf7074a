//! Runs an engine's clients on this machine.

use std::ops::ControlFlow;
use std::time::Duration;

use super::connections::SshConnections;
use crate::domain::{RunId, Stream};
use crate::error::{Error, Result};
use crate::process::{self, Exit, Launch, ProcessGroup, Stdin, Terminal, Watcher};
use crate::stop::Stop;
use crate::workspace::Workspace;
use crate::{limits, text};

/// How much of a client's output is kept, and how much of that an error quotes.
const KEPT_BYTES: usize = 8 * 1024;
const QUOTED_LINES: usize = 3;
const QUOTED_WIDTH: usize = 400;

/// How often `await_empty_listing` runs its command.
const ASK_INTERVAL: Duration = Duration::from_millis(200);

/// What a job needs on this machine.
#[derive(Clone, Copy)]
pub struct LocalSide<'a> {
    pub workspace: &'a Workspace,
    pub connections: &'a SshConnections,
}

/// The end of what a program wrote to one stream.
#[derive(Default)]
pub struct OutputTail(Vec<u8>);

#[derive(Default)]
struct OutputTails {
    stdout: OutputTail,
    stderr: OutputTail,
}

impl LocalSide<'_> {
    /// Describes how to start a client. It gets the workspace's environment, and none of the tool's. It has a tag of its
    /// own, so that ending a run's processes does not end the client.
    pub fn launch(&self, argv: Vec<String>) -> Result<Launch<'static>> {
        let mut environment = Vec::new();
        environment.extend(self.workspace.shared_env()?);
        Ok(Launch {
            argv,
            cwd: self.workspace.root.clone(),
            surroundings: self.workspace.surroundings.clone(),
            inherit_environment: true,
            environment,
            stdin: Stdin::Null,
            terminal: Terminal::Detached,
            sandbox: None,
            tag: RunId::generate(),
        })
    }

    /// Runs a client and returns its standard output, as `output_of` does.
    pub fn call(&self, argv: Vec<String>, stop: &Stop) -> Result<String> {
        output_of(self.launch(argv)?, stop)
    }

    /// Like `call`, for a client that starts a shell. The shell reads `line` from its standard input.
    pub fn run_script(&self, argv: Vec<String>, line: String, stop: &Stop) -> Result<String> {
        let mut launch = self.launch(argv)?;
        launch.stdin = Stdin::Bytes(line.into_bytes());
        output_of(launch, stop)
    }

    /// Runs a command again and again until it prints nothing.
    pub fn await_empty_listing(&self, argv: &[String], stop: &Stop) -> Result<()> {
        while !self.call(argv.to_vec(), stop)?.trim().is_empty() {
            stop.sleep(ASK_INTERVAL)?;
        }
        Ok(())
    }
}

/// Runs a program and returns its standard output. If the program fails, the error quotes its standard error.
pub fn output_of(launch: Launch, stop: &Stop) -> Result<String> {
    let program = launch.argv.first().cloned().unwrap_or_default();
    let mut tails = OutputTails::default();
    match process::run(launch, stop, limits::KILL_GRACE, &mut tails)? {
        Exit::Code(0) => Ok(String::from_utf8_lossy(&tails.stdout.0).into_owned()),
        exit => Err(Error::failed(tails.stderr.explain(&program, exit))),
    }
}

impl OutputTail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0
            .extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// Explains why a client ended, by its last lines or else by its exit code.
    pub fn explain(&self, program: &str, exit: Exit) -> String {
        let text = self.text();
        let lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        if !last.is_empty() {
            return text::shorten(&last.join(" / "), QUOTED_WIDTH);
        }
        match exit {
            Exit::Code(code) => format!("{program} exited with code {code}"),
            Exit::Signal(number) => format!("{program} was killed by signal {number}"),
        }
    }
}

impl Watcher for OutputTails {
    fn keeps_running(&mut self, _: &ProcessGroup) {}

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        match stream {
            Stream::Stdout => self.stdout.push(bytes),
            Stream::Stderr => self.stderr.push(bytes),
        }
        ControlFlow::Continue(())
    }

    fn await_room(&mut self, _: Duration) -> bool {
        true
    }

    fn idle(&mut self) {}
}
