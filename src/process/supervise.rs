//! Runs one command from start to end. A command that finishes quickly costs no thread and no sleep.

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
use super::terminal::{TerminalClaim, TerminalJob};
use super::{
    Exit, Launch, ProcessGroup, Stdin, Stream, Terminal, Watcher, group, launch, suspend, tty,
};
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
    let claim = if launch.may_use_terminal() {
        TerminalClaim::take()
    } else {
        None
    };
    let mut ptys = Ptys::default();
    let (mut child, masters) = spawn(&launch, &mut ptys)?;
    let leader = Leader::new(child.id());
    let has_terminal = claim.is_some() || tty::open().is_some();
    let _stops_with_us = has_terminal.then(|| suspend::Registration::new(leader.pid));
    let job = claim.map(|claim| claim.start_job(leader.pid, launch.terminal));

    let input = if let Stdin::Bytes(bytes) = launch.stdin {
        bytes
    } else {
        Vec::new()
    };
    let mut supervisor = Supervisor {
        leader,
        tag: launch.tag,
        grace,
        stop,
        termination: None,
        is_interrupted: false,
        output: TerminalWatcher { ptys, job, watcher },
    };
    let watched = Pipes::new(&mut child, input, masters).and_then(|pipes| supervisor.watch(pipes));
    if watched.is_err() {
        group::end(
            [supervisor.leader.pid.as_raw()].into(),
            &[supervisor.tag],
            grace,
        );
    }
    drop(supervisor.output);
    watched.context(|| "lost track of the command".into())?
}

/// Our ends of a command's pseudo-terminals.
type PtyMasters = Vec<(Stream, Rc<OwnedFd>)>;

fn spawn(launch: &Launch, ptys: &mut Ptys) -> Result<(Child, PtyMasters)> {
    let mut command = launch::command(launch)?;
    command.stdin(match &launch.stdin {
        Stdin::Bytes(_) => Stdio::piped(),
        Stdin::Pipe(pipe) => pipe
            .try_clone()
            .map_err(|cause| launch.explain(&cause))?
            .into(),
        Stdin::Null if launch.terminal != Terminal::Interactive => Stdio::null(),
        Stdin::Null | Stdin::Inherit => Stdio::inherit(),
    });
    let mut masters = Vec::new();
    // Where the system has no pseudo-terminal to give, a pipe will do.
    let mut output = |stream, is_screen: bool| {
        if is_screen && let Ok((master, slave)) = ptys.open(stream) {
            masters.push((stream, master));
            return Stdio::from(slave);
        }
        Stdio::piped()
    };
    if launch.terminal != Terminal::Interactive {
        let terminal_streams = launch.terminal_streams();
        command.stdout(output(Stream::Stdout, terminal_streams.stdout));
        command.stderr(output(Stream::Stderr, terminal_streams.stderr));
    }
    child::keep_exit_codes();
    let child = command.spawn().map_err(|cause| launch.explain(&cause))?;
    Ok((child, masters))
}

/// Follows one running command.
struct Supervisor<'a> {
    leader: Leader,
    tag: RunId,
    grace: Duration,
    stop: &'a Stop,
    termination: Option<Termination>,
    /// The command has had SIGINT, from the terminal or from us.
    is_interrupted: bool,
    output: TerminalWatcher<'a>,
}

impl Supervisor<'_> {
    /// The outer error is a fault in following the command. The inner one is the reason why the command was ended.
    fn watch(&mut self, mut pipes: Pipes) -> io::Result<Result<Exit>> {
        let mut next_check = Instant::now() + POLL_INTERVAL;
        let mut has_reported_group = false;
        while self.termination.is_none() && (self.leader.exit.is_none() || self.is_interrupted) {
            let patience = next_check.saturating_duration_since(Instant::now());
            let notice = self.leader.exit_notice();
            let has_ended = if self.is_interrupted {
                // Read the output even without room, so that a stalled reader cannot keep the command from cleaning up.
                self.output.await_room(POLL_INTERVAL);
                pipes.transfer(true, notice, patience, &mut self.output)?
            } else {
                pipes.pump(notice, patience, &mut self.output)?
            };
            if has_ended {
                self.leader.forget_notice();
                self.check(&mut pipes)?;
            } else if Instant::now() >= next_check {
                self.check(&mut pipes)?;
                if self.leader.exit.is_none() && !has_reported_group {
                    has_reported_group = true;
                    self.output
                        .keeps_running(&ProcessGroup::led_by(self.leader.pid, self.grace));
                }
                self.output.idle();
                next_check = Instant::now() + POLL_INTERVAL;
            }
        }

        let Some(Termination { reason, thread }) = self.termination.take() else {
            pipes.finish(&mut self.output)?;
            let exit = self
                .leader
                .exit
                .ok_or_else(|| io::Error::other("it has no exit status"))?;
            return Ok(Ok(exit));
        };

        // Children that are being ended must be able to write as they clean up, so a stalled reader only slows them.
        while !thread.is_finished() {
            self.output.await_room(POLL_INTERVAL);
            pipes.transfer(true, None, Duration::from_millis(1), &mut self.output)?;
            self.update_leader(&mut pipes)?;
            if Instant::now() >= next_check {
                self.output.idle();
                next_check = Instant::now() + POLL_INTERVAL;
            }
        }
        self.leader.refresh()?;
        pipes.finish(&mut self.output)?;
        Ok(Err(reason))
    }

    /// Notes whether the leader has exited, stopped or been interrupted.
    fn update_leader(&mut self, pipes: &mut Pipes) -> io::Result<()> {
        suspend::suspend_if_asked();
        let stopped_by = self.leader.refresh()?;
        if stopped_by == Some(Signal::SIGTSTP) {
            // A full-screen program puts the screen back as it stops, which must come before the shell's prompt.
            for _ in 0..2 {
                pipes.transfer(true, None, POLL_INTERVAL, &mut self.output)?;
            }
        }
        if let Some(job) = &mut self.output.job {
            if let Some(signal) = stopped_by {
                job.stopped(signal);
            }
            if job.take_interrupt(self.leader.exit) {
                self.is_interrupted = true;
                stop::note_interrupt();
            }
        }
        Ok(())
    }

    /// Interrupts the command, or begins to end it, if the stop has fired.
    fn check(&mut self, pipes: &mut Pipes) -> io::Result<()> {
        self.update_leader(pipes)?;
        let group = self.leader.pid;
        let has_exited = self.leader.exit.is_some();
        if has_exited && !self.is_interrupted {
            return Ok(());
        }
        if has_exited {
            // Take the terminal back, so that the next Ctrl-C comes to us. What is left of the group may all ignore it.
            self.output.ptys.stop_key_relay();
            self.output.job = None;
        } else if self.output.ptys.copy_size() {
            let _ = killpg(group, Signal::SIGWINCH);
        }
        self.output.mirror_modes();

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
        self.termination = Some(Termination { reason, thread });
        Ok(())
    }

    /// Passes on a Ctrl-C that the command has not had.
    fn interrupt(&mut self) {
        if self.is_interrupted {
            return;
        }
        self.is_interrupted = true;
        if let Some(job) = &mut self.output.job {
            job.expect_interrupt();
        }
        let _ = killpg(self.leader.pid, Signal::SIGINT);
        let _ = killpg(self.leader.pid, Signal::SIGCONT);
    }
}

/// The stop has fired, and a thread is ending the command's processes.
struct Termination {
    reason: Error,
    thread: JoinHandle<()>,
}

/// Wraps the caller's watcher, and adjusts the terminal's owner and modes before output is passed on.
struct TerminalWatcher<'a> {
    ptys: Ptys,
    job: Option<TerminalJob>,
    watcher: &'a mut dyn Watcher,
}

impl TerminalWatcher<'_> {
    fn mirror_modes(&mut self) {
        if let Some(job) = &mut self.job {
            self.ptys.mirror_modes(job);
        }
    }
}

impl Watcher for TerminalWatcher<'_> {
    fn keeps_running(&mut self, group: &ProcessGroup) {
        self.watcher.keeps_running(group);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        if let (Stream::Stdout, Some(job)) = (stream, &mut self.job)
            && !self.ptys.has(stream)
        {
            job.yield_to_pipeline();
        }
        // The terminal's modes must be set by the time that the user sees a prompt.
        self.mirror_modes();
        self.watcher.output(stream, bytes)
    }

    fn await_room(&mut self, patience: Duration) -> bool {
        self.watcher.await_room(patience)
    }

    fn idle(&mut self) {
        self.watcher.idle();
    }
}
