//! One command from start to end. A command that finishes quickly costs no thread and no sleep.

use std::io;
use std::ops::ControlFlow;
use std::process::{Child, Stdio};

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::child::{self, Leader};
use super::pipes::Pipes;
use super::terminal::{self, Claim, Job};
use super::{Exit, Group, Launch, Stdin, Stream, Terminal, Watcher, group, launch};
use crate::domain::RunId;
use crate::error::{Context, Error, Result};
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
        ending: None,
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
    ending: Option<Ending>,
    /// When Ctrl-C was seen to reach the command.
    interrupted: Option<Instant>,
    relay: Relay<'a>,
}

impl Running<'_> {
    fn watch(&mut self, mut pipes: Pipes) -> io::Result<Result<Exit>> {
        let (mut next_look, mut is_young) = (Instant::now() + POLL_INTERVAL, true);
        while self.leader.exit.is_none() && self.ending.is_none() {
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
        }
        let Some(Ending { reason, thread }) = self.ending.take() else {
            pipes.finish(&mut self.relay)?;
            let exit = self
                .leader
                .exit
                .ok_or_else(|| io::Error::other("it has no exit status"))?;
            return Ok(Ok(exit));
        };
        // Children that are being ended must be able to write as they clean up, so a stalled reader only slows them.
        while !thread.is_finished() {
            self.relay.await_room(POLL_INTERVAL);
            pipes.transfer(true, None, Duration::from_millis(1), &mut self.relay)?;
            self.follow_leader()?;
            if Instant::now() >= next_look {
                self.relay.idle();
                next_look = Instant::now() + POLL_INTERVAL;
            }
        }
        self.leader.refresh()?;
        pipes.finish(&mut self.relay)?;
        Ok(Err(reason))
    }

    /// Notes whether the leader has exited, stopped or been interrupted.
    fn follow_leader(&mut self) -> io::Result<()> {
        let stopped_by = self.leader.refresh()?;
        if let Some(job) = &mut self.relay.job {
            if let Some(signal) = stopped_by {
                job.stopped(signal);
            }
            if self.interrupted.is_none() && job.was_interrupted(self.leader.exit) {
                self.interrupted = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// Begins to end the command if its time has come.
    fn look(&mut self) -> io::Result<()> {
        self.follow_leader()?;
        let has_exited = self.leader.exit.is_some();
        let must_cancel = self
            .interrupted
            .is_some_and(|time| has_exited || time.elapsed() >= INTERRUPT_GRACE);
        if must_cancel {
            self.stop.cancel();
        }
        if (must_cancel || !has_exited)
            && let Err(reason) = self.stop.check()
        {
            let leader = self.leader.pid.as_raw();
            let Self { tag, grace, .. } = *self;
            let thread = std::thread::Builder::new()
                .spawn(move || group::end([leader].into(), &[tag], grace))?;
            self.ending = Some(Ending { reason, thread });
        }
        Ok(())
    }
}

/// The stop has fired, and a thread is ending the command's processes.
struct Ending {
    reason: Error,
    thread: JoinHandle<()>,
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

    fn await_room(&mut self, patience: Duration) -> bool {
        self.watcher.await_room(patience)
    }

    fn idle(&mut self) {
        self.watcher.idle();
    }
}
