//! One command from start to end. A command that finishes quickly costs no thread and no sleep.

use std::io;
use std::ops::ControlFlow;
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};
use std::rc::Rc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};

use super::child::{self, Leader};
use super::pipes::Pipes;
use super::pty::Ptys;
use super::terminal::{self, Claim, Job};
use super::{Exit, Group, Launch, Stdin, Stream, Terminal, Watcher, group, launch, suspend};
use crate::domain::RunId;
use crate::error::{Code, Context, Error, Result};
use crate::stop::{self, POLL_INTERVAL, Stop};

/// Runs the command until its first process exits. If `stop` fires first, ends all its processes and fails:
/// with TERM, and after `grace` with KILL. A first Ctrl-C only interrupts them, and they take the time that they need.
pub fn run(
    launch: Launch,
    stop: &Stop,
    grace: Duration,
    watcher: &mut dyn Watcher,
) -> Result<Exit> {
    stop.check()?;
    let claim = launch.may_use_terminal().then(Claim::take).flatten();
    let mut ptys = Ptys::default();
    let (mut child, masters) = spawn(&launch, &mut ptys)?;
    let leader = Leader::new(child.id());
    let has_terminal = claim.is_some() || terminal::open().is_some();
    let _stops_with_us = has_terminal.then(|| suspend::Member::join(leader.pid));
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
        stop,
        ending: None,
        is_interrupted: false,
        relay: Relay { ptys, job, watcher },
    };
    let watched = Pipes::new(&mut child, input, masters).and_then(|pipes| running.watch(pipes));
    if watched.is_err() {
        group::end([running.leader.pid.as_raw()].into(), &[running.tag], grace);
    }
    drop(running.relay);
    watched.context(|| "lost track of the command".into())?
}

/// Our ends of a command's pseudo-terminals.
type Masters = Vec<(Stream, Rc<OwnedFd>)>;

fn spawn(launch: &Launch, ptys: &mut Ptys) -> Result<(Child, Masters)> {
    let mut command = launch::command(launch)?;
    command.stdin(match &launch.stdin {
        Stdin::Bytes(_) => Stdio::piped(),
        Stdin::Pipe(pipe) => pipe.try_clone().map_err(|it| launch.explain(&it))?.into(),
        Stdin::Null if launch.terminal != Terminal::Interactive => Stdio::null(),
        Stdin::Null | Stdin::Inherit => Stdio::inherit(),
    });
    let mut masters = Vec::new();
    // Where the system has no pseudo-terminal to give, a pipe will do.
    let mut output = |stream, is_screen: bool| match is_screen.then(|| ptys.open(stream)) {
        Some(Ok((master, slave))) => {
            masters.push((stream, master));
            Stdio::from(slave)
        }
        _ => Stdio::piped(),
    };
    if launch.terminal != Terminal::Interactive {
        let screens = launch.screens();
        command.stdout(output(Stream::Stdout, screens.stdout));
        command.stderr(output(Stream::Stderr, screens.stderr));
    }
    child::keep_exit_codes();
    let child = command.spawn().map_err(|cause| launch.explain(&cause))?;
    Ok((child, masters))
}

struct Running<'a> {
    leader: Leader,
    tag: RunId,
    grace: Duration,
    stop: &'a Stop,
    ending: Option<Ending>,
    /// The command has had SIGINT, from the terminal or from us.
    is_interrupted: bool,
    relay: Relay<'a>,
}

impl Running<'_> {
    fn watch(&mut self, mut pipes: Pipes) -> io::Result<Result<Exit>> {
        let (mut next_look, mut is_young) = (Instant::now() + POLL_INTERVAL, true);
        while self.ending.is_none() && (self.leader.exit.is_none() || self.is_interrupted) {
            let patience = next_look.saturating_duration_since(Instant::now());
            let notice = self.leader.exit_notice();
            let has_ended = if self.is_interrupted {
                // A stalled reader must not keep it from cleaning up.
                self.relay.await_room(POLL_INTERVAL);
                pipes.transfer(true, notice, patience, &mut self.relay)?
            } else {
                pipes.pump(notice, patience, &mut self.relay)?
            };
            if has_ended {
                self.leader.forget_notice();
                self.look(&mut pipes)?;
            } else if Instant::now() >= next_look {
                self.look(&mut pipes)?;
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
            self.follow_leader(&mut pipes)?;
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
    fn follow_leader(&mut self, pipes: &mut Pipes) -> io::Result<()> {
        suspend::if_asked();
        let stopped_by = self.leader.refresh()?;
        if stopped_by == Some(Signal::SIGTSTP) {
            // A full-screen program puts the screen back as it stops, which must come before the shell's prompt.
            for _ in 0..2 {
                pipes.transfer(true, None, POLL_INTERVAL, &mut self.relay)?;
            }
        }
        if let Some(job) = &mut self.relay.job {
            if let Some(signal) = stopped_by {
                job.stopped(signal);
            }
            if job.was_interrupted(self.leader.exit) {
                self.is_interrupted = true;
                stop::note_interrupt();
            }
        }
        Ok(())
    }

    /// Interrupts the command, or begins to end it, if its time has come.
    fn look(&mut self, pipes: &mut Pipes) -> io::Result<()> {
        self.follow_leader(pipes)?;
        let group = self.leader.pid;
        let has_exited = self.leader.exit.is_some();
        if has_exited && !self.is_interrupted {
            return Ok(());
        }
        if has_exited {
            // The next Ctrl-C must come to us, since the group may be left with nobody who heeds it.
            self.relay.ptys.dismiss_typist();
            self.relay.job = None;
        } else if self.relay.ptys.follow_size() {
            let _ = killpg(group, Signal::SIGWINCH);
        }
        self.relay.follow_modes();
        let reason = match self.stop.check() {
            Err(reason) => reason,
            Ok(()) if self.is_interrupted => Error::new(Code::Cancelled, "cancelled"),
            Ok(()) => return Ok(()),
        };
        if self.stop.is_only_interrupted() {
            self.interrupt();
            if !has_exited || group::is_cleaning_up(group) {
                return Ok(());
            }
        }
        let Self { tag, grace, .. } = *self;
        let thread = std::thread::Builder::new()
            .spawn(move || group::end([group.as_raw()].into(), &[tag], grace))?;
        self.ending = Some(Ending { reason, thread });
        Ok(())
    }

    /// Passes on a Ctrl-C that the command has not had.
    fn interrupt(&mut self) {
        if std::mem::replace(&mut self.is_interrupted, true) {
            return;
        }
        if let Some(job) = &mut self.relay.job {
            job.expect_interrupt();
        }
        let _ = killpg(self.leader.pid, Signal::SIGINT);
        let _ = killpg(self.leader.pid, Signal::SIGCONT);
    }
}

/// The stop has fired, and a thread is ending the command's processes.
struct Ending {
    reason: Error,
    thread: JoinHandle<()>,
}

/// The caller's watcher, with the terminal kept in the right hands around it.
struct Relay<'a> {
    ptys: Ptys,
    job: Option<Job>,
    watcher: &'a mut dyn Watcher,
}

impl Relay<'_> {
    fn follow_modes(&mut self) {
        if let Some(job) = &mut self.job {
            self.ptys.follow_modes(job);
        }
    }
}

impl Watcher for Relay<'_> {
    fn lasts(&mut self, group: &Group) {
        self.watcher.lasts(group);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        if let (Stream::Stdout, Some(job)) = (stream, &mut self.job)
            && !self.ptys.has(stream)
        {
            job.yield_to_pipeline();
        }
        // The keyboard must be ready by the time that a prompt is seen.
        self.follow_modes();
        self.watcher.output(stream, bytes)
    }

    fn await_room(&mut self, patience: Duration) -> bool {
        self.watcher.await_room(patience)
    }

    fn idle(&mut self) {
        self.watcher.idle();
    }
}
