//! A program that stays up to answer on its standard streams, such as an MCP server.

use std::io::Read;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Launch, child, group, launch};
use crate::error::{Error, Result};

/// How long a program gets to exit by itself once its input is closed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
const KEPT_STDERR_BYTES: usize = 4096;

/// A running program. Dropping this ends the program's whole group, so close its input first to let it exit cleanly.
pub struct Service {
    child: Child,
    stderr_tail: Arc<Mutex<Vec<u8>>>,
    stderr_reader: Option<JoinHandle<()>>,
}

impl Service {
    pub fn start(launch: &Launch) -> Result<(Self, ChildStdin, ChildStdout)> {
        let mut command = launch::command(launch)?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        child::keep_exit_codes();
        let mut child = command.spawn().map_err(|cause| launch.explain(&cause))?;

        let streams = child.stdin.take().zip(child.stdout.take());
        let stderr_tail = Arc::<Mutex<Vec<u8>>>::default();
        let tail = Arc::clone(&stderr_tail);
        let stderr_reader = child
            .stderr
            .take()
            .map(|pipe| std::thread::spawn(move || keep_tail(pipe, &tail)));
        let service = Self {
            child,
            stderr_tail,
            stderr_reader,
        };
        let (input, output) =
            streams.ok_or_else(|| Error::failed("its streams could not be opened"))?;
        Ok((service, input, output))
    }

    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    /// Waits briefly for a program that is about to exit, and for the end of its standard error.
    pub fn await_exit(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < EXIT_GRACE && (self.exit().is_none() || self.is_reading_stderr()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.exit()
    }

    fn is_reading_stderr(&self) -> bool {
        self.stderr_reader
            .as_ref()
            .is_some_and(|reader| !reader.is_finished())
    }

    /// Returns the last whole lines of the program's standard error.
    pub fn stderr_tail(&self) -> String {
        let Ok(tail) = self.stderr_tail.lock() else {
            return String::new();
        };
        let text = String::from_utf8_lossy(&tail);
        crate::text::terminal::as_shown(&text).trim().to_owned()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.await_exit();
        let leader = nix::unistd::Pid::from_raw(self.child.id().cast_signed());
        group::end([leader.as_raw()].into(), &[], crate::limits::KILL_GRACE);
        if self.exit().is_none() {
            child::reap_later(leader);
        }
    }
}

/// Keeps the end of what `pipe` gives in `tail`. It cuts only between lines, since half of a secret would not be masked.
fn keep_tail(mut pipe: ChildStderr, tail: &Mutex<Vec<u8>>) {
    let mut buffer = [0; 8192];
    let mut is_in_cut_line = false;
    while let (Ok(read @ 1..), Ok(mut tail)) = (pipe.read(&mut buffer), tail.lock()) {
        tail.extend_from_slice(&buffer[..read]);
        let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
        if excess > 0 || is_in_cut_line {
            let line_end = memchr::memchr(b'\n', &tail[excess..]).map(|at| excess + at + 1);
            is_in_cut_line = line_end.is_none();
            let cut = line_end.unwrap_or(tail.len());
            tail.drain(..cut);
        }
    }
}
