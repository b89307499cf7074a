//! Running an engine's own programs on this machine.

use std::ops::ControlFlow;
use std::time::Duration;

use super::Connections;
use crate::domain::{RunId, Stream};
use crate::error::{Error, Result};
use crate::process::{self, Exit, Group, Launch, Stdin, Terminal, Watcher};
use crate::stop::Stop;
use crate::workspace::Workspace;
use crate::{limits, text};

/// How much of what a client says is kept, and how much of that an error quotes.
const KEPT_BYTES: usize = 8 * 1024;
const QUOTED_LINES: usize = 3;
const QUOTED_WIDTH: usize = 400;

/// How often `await_silence` asks.
const ASK_INTERVAL: Duration = Duration::from_millis(200);

/// This side of a job.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub workspace: &'a Workspace,
    pub connections: &'a Connections,
}

/// The end of what a program wrote to one stream.
#[derive(Default)]
pub struct Tail(Vec<u8>);

#[derive(Default)]
struct Collector {
    stdout: Tail,
    stderr: Tail,
}

impl Local<'_> {
    /// A client gets the workspace's environment, and none of the tool's. Its tag is no run's, so that ending a run's
    /// processes does not end it.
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

    /// Gives the program's standard output. It fails with the program's last words.
    pub fn call(&self, argv: Vec<String>, stop: &Stop) -> Result<String> {
        output_of(self.launch(argv)?, stop)
    }

    /// Like `call`, for a program that starts the shell which reads `line`.
    pub fn feed(&self, argv: Vec<String>, line: String, stop: &Stop) -> Result<String> {
        let mut launch = self.launch(argv)?;
        launch.stdin = Stdin::Bytes(line.into_bytes());
        output_of(launch, stop)
    }

    /// Runs a listing until it lists nothing.
    pub fn await_silence(&self, argv: &[String], stop: &Stop) -> Result<()> {
        while !self.call(argv.to_vec(), stop)?.trim().is_empty() {
            stop.sleep(ASK_INTERVAL)?;
        }
        Ok(())
    }
}

pub fn output_of(launch: Launch, stop: &Stop) -> Result<String> {
    let program = launch.argv.first().cloned().unwrap_or_default();
    let mut collector = Collector::default();
    match process::run(launch, stop, limits::KILL_GRACE, &mut collector)? {
        Exit::Code(0) => Ok(String::from_utf8_lossy(&collector.stdout.0).into_owned()),
        exit => Err(Error::failed(collector.stderr.explain(&program, exit))),
    }
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0
            .extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        self.0.drain(..self.0.len().saturating_sub(KEPT_BYTES));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    /// Why a client ended: its last lines, or else its exit code.
    pub fn explain(&self, program: &str, exit: Exit) -> String {
        let text = self.text();
        let lines: Vec<&str> = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let last = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        match exit {
            _ if !last.is_empty() => text::shorten(&last.join(" / "), QUOTED_WIDTH),
            Exit::Code(code) => format!("{program} exited with code {code}"),
            Exit::Signal(number) => format!("{program} was killed by signal {number}"),
        }
    }
}

impl Watcher for Collector {
    fn lasts(&mut self, _: &Group) {}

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
