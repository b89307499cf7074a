//! A program that stays up to answer on its standard streams, such as an MCP server.

use std::io::Read;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Launch, child, group, launch};
use crate::error::{Error, Result};

/// How long a program gets to leave by itself once its input is closed.
const LEAVING_GRACE: Duration = Duration::from_millis(500);
const KEPT_STDERR_BYTES: usize = 4096;

/// Dropping it ends the program's whole group. Close its input first, so that it can leave in good order.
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

    /// Gives a program that is about to exit the time to do so, and to finish what it was saying.
    pub fn await_exit(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < LEAVING_GRACE
            && (self.exit().is_none()
                || self
                    .stderr_reader
                    .as_ref()
                    .is_some_and(|reader| !reader.is_finished()))
        {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.exit()
    }

    /// The last whole lines of its standard error.
    pub fn last_words(&self) -> String {
        self.stderr_tail
            .lock()
            .map(|tail| {
                crate::text::terminal::as_shown(&String::from_utf8_lossy(&tail))
                    .trim()
                    .to_owned()
            })
            .unwrap_or_default()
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

/// Cuts only between lines, since half of a secret would not be masked.
fn keep_tail(mut pipe: ChildStderr, tail: &Mutex<Vec<u8>>) {
    let (mut buffer, mut is_in_cut_line) = ([0; 8192], false);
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
