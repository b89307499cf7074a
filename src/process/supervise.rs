//! One command from start to end. A command that finishes quickly costs no thread and no sleep.

use std::io;
use std::ops::ControlFlow;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use super::child::{self, Leader};
use super::pipes::Pipes;
use super::terminal::{self, Claim, Job};
use super::{Exit, Group, Launch, Stdin, Stream, Terminal, Watcher, group, launch};
use crate::domain::RunId;
use crate::error::{Context, Result};
use crate::stop::{POLL_INTERVAL, Stop};

/// How long a command may act on Ctrl-C by itself before it is sent TERM.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

/// Runs the command until its first process exits. If `stop` fires first, ends all its processes and fails:
/// with TERM, and after `grace` with KILL.
pub fn run(
    launch: Launch,
    stop: &Stop,
    grace: Duration,
    watcher: &mut dyn Watcher,
) -> Result<Exit> {
    stop.check()?;
    let claim = launch.may_use_terminal().then(Claim::take).flatten();
    let mut child = spawn(&launch)?;
    let leader = Leader::new(child.id());
    let job = claim.map(|claim| claim.start_job(leader.pid, launch.terminal));

    let input = if let Stdin::Bytes(bytes) = launch.stdin {
        bytes
    } else {
        Vec::new()
    };
    let mut running = Running {
        leader,
        tag: launch.tag,
        grace,
        stop: stop.child(),
        warden: None,
        interrupted: None,
        relay: Relay { job, watcher },
    };
    let watched = Pipes::new(&mut child, input).and_then(|pipes| running.watch(pipes));
    if watched.is_err() {
        group::end([running.leader.pid.as_raw()].into(), &[running.tag], grace);
    }
    drop(running.relay);
    if running.interrupted.is_some() {
        terminal::pass_on_interrupt();
    }
    watched.context(|| "lost track of the command".into())?
}

fn spawn(launch: &Launch) -> Result<Child> {
    let mut command = launch::command(launch)?;
    command.stdin(match launch.stdin {
        Stdin::Bytes(_) => Stdio::piped(),
        Stdin::Null if launch.terminal != Terminal::Interactive => Stdio::null(),
        Stdin::Null | Stdin::Inherit => Stdio::inherit(),
    });
    if launch.terminal != Terminal::Interactive {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    child::keep_exit_codes();
    command.spawn().map_err(|cause| launch.explain(&cause))
}

struct Running<'a> {
    leader: Leader,
    tag: RunId,
    grace: Duration,
    stop: Stop,
    warden: Option<Warden>,
    /// When Ctrl-C was seen to reach the command.
    interrupted: Option<Instant>,
    relay: Relay<'a>,
}

impl Running<'_> {
    fn watch(&mut self, mut pipes: Pipes) -> io::Result<Result<Exit>> {
        let (mut next_look, mut is_young) = (Instant::now() + POLL_INTERVAL, true);
        while self.leader.exit.is_none() && !self.warden.as_ref().is_some_and(Warden::has_acted) {
            let patience = next_look.saturating_duration_since(Instant::now());
            if pipes.pump(self.leader.exit_notice(), patience, &mut self.relay)? {
                self.leader.forget_notice();
                self.look()?;
            } else if Instant::now() >= next_look {
                self.look()?;
                if self.leader.exit.is_none() && std::mem::take(&mut is_young) {
                    self.relay
                        .lasts(&Group::led_by(self.leader.pid, self.grace));
                }
                self.relay.idle();
                next_look = Instant::now() + POLL_INTERVAL;
            }
            // Once there is output, a reader that stalls can hold this thread past the deadline.
            if pipes.delivered > 0 && self.leader.exit.is_none() {
                self.post_warden()?;
            }
        }
        let mut verdict = Ok(());
        if let Some(Warden { dismissal, thread }) = self.warden.take() {
            drop(dismissal);
            // Children that are being ended must not block on a full pipe while they clean up.
            while self.stop.check().is_err() && !thread.is_finished() {
                pipes.pump(None, Duration::from_millis(1), &mut self.relay)?;
            }
            verdict = thread
                .join()
                .map_err(|_| io::Error::other("its warden panicked"))?;
            self.leader.refresh()?;
        }
        pipes.finish(&mut self.relay)?;
        match verdict {
            Ok(()) => self
                .leader
                .exit
                .map(Ok)
                .ok_or_else(|| io::Error::other("it has no exit status")),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn look(&mut self) -> io::Result<()> {
        let stopped_by = self.leader.refresh()?;
        if let Some(job) = &mut self.relay.job {
            if let Some(signal) = stopped_by {
                job.stopped(signal);
            }
            if self.interrupted.is_none() && job.was_interrupted(self.leader.exit) {
                self.interrupted = Some(Instant::now());
            }
        }
        let has_exited = self.leader.exit.is_some();
        let must_cancel = self
            .interrupted
            .is_some_and(|time| has_exited || time.elapsed() >= INTERRUPT_GRACE);
        if must_cancel {
            self.stop.cancel();
        }
        if must_cancel || (!has_exited && self.stop.check().is_err()) {
            self.post_warden()
        } else {
            Ok(())
        }
    }

    fn post_warden(&mut self) -> io::Result<()> {
        if self.warden.is_none() {
            self.warden = Some(Warden::post(
                self.leader.pid,
                self.tag,
                self.grace,
                self.stop.clone(),
            )?);
        }
        Ok(())
    }
}

/// A thread that ends the command's processes when the stop fires, and then fails with the reason.
struct Warden {
    dismissal: Sender<()>,
    thread: JoinHandle<Result<()>>,
}

impl Warden {
    fn post(leader: Pid, tag: RunId, grace: Duration, stop: Stop) -> io::Result<Self> {
        let (dismissal, dismissed) = mpsc::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            while stop.check().is_ok()
                && dismissed.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout)
            {
            }
            stop.check()
                .inspect_err(|_| group::end([leader.as_raw()].into(), &[tag], grace))
        })?;
        Ok(Self { dismissal, thread })
    }

    fn has_acted(&self) -> bool {
        self.thread.is_finished()
    }
}

/// The caller's watcher, with the terminal kept in the right hands around it.
struct Relay<'a> {
    job: Option<Job>,
    watcher: &'a mut dyn Watcher,
}

impl Watcher for Relay<'_> {
    fn lasts(&mut self, group: &Group) {
        self.watcher.lasts(group);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        if let (Stream::Stdout, Some(job)) = (stream, &mut self.job) {
            job.yield_to_pipeline();
        }
        self.watcher.output(stream, bytes)
    }

    fn idle(&mut self) {
        self.watcher.idle();
    }
}
