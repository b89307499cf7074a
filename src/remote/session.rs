//! One job from start to end: it feeds the client, follows the marks, and ends the work when the run is stopped.

use std::ops::ControlFlow;

use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::client::Tail;
use super::marks::{Marks, Piece};
use super::{Job, Local, input, script};
use crate::domain::Stream;
use crate::error::{Code, Error, Result};
use crate::mask::{Mask, MaskedStream};
use crate::process::{self, Exit, Group, Launch, Terminal, Watcher};
use crate::stop::Stop;

/// How long a client gets to end by itself once all of the command's output has arrived.
const LINGER: Duration = Duration::from_millis(200);

pub struct Session<'a> {
    pub job: &'a Job,
    pub local: Local<'a>,
    /// The command's `cwd` as its template gave it, or empty.
    pub folder: &'a str,
    pub mask: &'a Mask,
    /// Its own deadline is put off by the time that the job waits in a queue.
    pub stop: &'a Stop,
    pub listener: &'a dyn Fn(Progress),
}

pub enum Progress<'a> {
    /// With the id that the queue gave it.
    Queued(&'a str),
    Started(Option<&'a str>),
    /// It could not be confirmed that the work has ended. The error says so too.
    MayBeRunning(&'a str),
}

/// Stands between the client's streams and the command's watcher.
struct Follower<'scope, 'env> {
    session: &'scope Session<'env>,
    threads: &'scope Scope<'scope, 'env>,
    watcher: &'scope mut dyn Watcher,
    stdout: Marks,
    stderr: Marks,
    /// Until its mark, a stream has only what the client or a login script says.
    has_stdout_begun: bool,
    has_started: bool,
    code: Option<i32>,
    /// When the mark came after which the command writes no more.
    stdout_ended: Option<Instant>,
    has_stderr_ended: bool,
    /// The client was ended because only a background process kept it.
    is_dismissed: bool,
    /// The end of standard error, for an error to quote.
    said: Tail,
    said_mask: MaskedStream<'env>,
    queued_since: Option<Instant>,
    time_queued: Duration,
    client_stop: Stop,
    /// Why the run was stopped, once it has been.
    reason: Option<Error>,
    ender: Option<ScopedJoinHandle<'scope, Option<String>>>,
}

impl Session<'_> {
    /// Runs what `command` would have run here. The exit is the command's own, and anything else is an error.
    pub fn run(&self, command: Launch, watcher: &mut dyn Watcher) -> Result<Exit> {
        let engine = self.job.engine();
        let may_prompt = command.terminal != Terminal::Detached && process::holds_terminal();
        let exit = match engine.connect(&self.local, may_prompt, self.stop) {
            Ok(()) => self.run_client(command, watcher),
            Err(error) => Err(self.could_not_start(error)),
        };
        engine.disconnect(&self.local);
        exit
    }

    fn run_client(&self, command: Launch, watcher: &mut dyn Watcher) -> Result<Exit> {
        let engine = self.job.engine();
        let marks = Marks::new();
        let there = script::Command {
            argv: &command.argv,
            folder: &engine.folder(self.folder, &command.cwd),
            environment: &command.environment,
        };
        let line = script::to_run(self.job, &there, &marks, engine.id_variable())?;
        let argv = engine.start(&self.local, &script::arguments(Some(self.job.run_id)));
        let program = argv.first().cloned().unwrap_or_default();
        let mut client = self.local.launch(argv)?;

        let is_over = Stop::default();
        std::thread::scope(|threads| {
            client.stdin = input::feed(line, command.stdin, &is_over, threads)?;
            let mut follower = Follower::new(self, threads, watcher, marks);
            let client_stop = follower.client_stop.clone();
            let exit = process::run(client, &client_stop, self.job.grace, &mut follower);
            is_over.cancel();
            follower.conclude(&program, exit)
        })
    }

    fn could_not_start(&self, error: Error) -> Error {
        match error.code {
            Code::Failed => error.within(format!("could not start on {}", self.job.runs_on.site)),
            _ => error,
        }
    }
}

impl<'scope, 'env> Follower<'scope, 'env> {
    fn new(
        session: &'scope Session<'env>,
        threads: &'scope Scope<'scope, 'env>,
        watcher: &'scope mut dyn Watcher,
        marks: Marks,
    ) -> Self {
        Self {
            session,
            threads,
            watcher,
            stdout: marks.clone(),
            stderr: marks,
            has_stdout_begun: false,
            has_started: false,
            code: None,
            stdout_ended: None,
            has_stderr_ended: false,
            is_dismissed: false,
            said: Tail::default(),
            said_mask: session.mask.stream(),
            queued_since: None,
            time_queued: Duration::ZERO,
            client_stop: Stop::default(),
            reason: None,
            ender: None,
        }
    }

    fn take(&mut self, stream: Stream, piece: Piece) -> ControlFlow<()> {
        match piece {
            Piece::Output(bytes) if stream == Stream::Stdout && self.has_stdout_begun => {
                return self.watcher.output(stream, &bytes);
            }
            Piece::Output(bytes) => {
                self.said.push(&self.said_mask.push(&bytes));
                self.look_for_queue();
                return self.watcher.output(Stream::Stderr, &bytes);
            }
            Piece::Started(id) => {
                self.has_stdout_begun |= stream == Stream::Stdout;
                if !std::mem::replace(&mut self.has_started, true) {
                    self.time_queued = self
                        .queued_since
                        .take()
                        .map_or(Duration::ZERO, |it| it.elapsed());
                    self.said = Tail::default();
                    (self.session.listener)(Progress::Started((!id.is_empty()).then_some(&id)));
                }
            }
            Piece::Exited(code) => {
                // A cluster's job may have several tasks, and any of them fails it.
                if self.code.unwrap_or(0) == 0 {
                    self.code = Some(code);
                }
                match stream {
                    Stream::Stdout => self.stdout_ended = Some(Instant::now()),
                    Stream::Stderr => self.has_stderr_ended = true,
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn look_for_queue(&mut self) {
        if self.has_started || self.queued_since.is_some() {
            return;
        }
        let engine = self.session.job.engine();
        if let Some(id) = self
            .said
            .text()
            .lines()
            .find_map(|line| engine.queued_as(line))
        {
            self.queued_since = Some(Instant::now());
            (self.session.listener)(Progress::Queued(&id));
        }
    }

    /// The client stays while the other side is ended, so that what the command says as it cleans up is logged.
    fn begin_to_end(&mut self) {
        let job = self.session.job;
        let local = self.session.local;
        let client_stop = self.client_stop.clone();
        let end = move || {
            let doubt = job.end(&local);
            client_stop.cancel();
            doubt
        };
        if self.has_started {
            self.ender = Builder::new().spawn_scoped(self.threads, end).ok();
        }
        if self.ender.is_none() {
            self.client_stop.cancel();
        }
    }

    fn conclude(mut self, program: &str, exit: Result<Exit>) -> Result<Exit> {
        for (stream, rest) in [
            (Stream::Stdout, self.stdout.finish()),
            (Stream::Stderr, self.stderr.finish()),
        ] {
            let _ = self.take(stream, Piece::Output(rest));
        }
        self.said.push(&self.said_mask.finish());
        let Session { job, local, .. } = self.session;
        let site = &job.runs_on.site;
        let mut error = match (self.reason, exit, self.code) {
            (Some(reason), ..) => reason,
            (None, Ok(Exit::Code(0)), Some(code)) if self.stdout_ended.is_some() => {
                return Ok(Exit::Code(code));
            }
            (None, _, Some(code)) if self.is_dismissed => return Ok(Exit::Code(code)),
            // A client that succeeds has run the shell, though it may have sent the output elsewhere.
            (None, Ok(exit), _) if self.has_started || exit == Exit::Code(0) => {
                let why = self.said.explain(program, exit);
                Error::failed(format!(
                    "lost the command on {site}, so its result is not known: {why}"
                ))
            }
            (None, Ok(exit), _) => {
                let why = Error::failed(self.said.explain(program, exit));
                return Err(self.session.could_not_start(why));
            }
            (None, Err(error), _) if self.has_started => error,
            (None, Err(error), _) => return Err(self.session.could_not_start(error)),
        };
        let doubt = match self.ender {
            Some(ender) => ender.join().map_err(|_| Error::own_fault())?,
            None => job.end(local),
        };
        if let Some(doubt) = doubt {
            (self.session.listener)(Progress::MayBeRunning(&doubt));
            error.message = format!("{error}; {doubt}");
        }
        Err(error)
    }
}

impl Watcher for Follower<'_, '_> {
    fn lasts(&mut self, group: &Group) {
        self.watcher.lasts(group);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        let pieces = match stream {
            Stream::Stdout => self.stdout.split(bytes),
            Stream::Stderr => self.stderr.split(bytes),
        };
        for piece in pieces {
            self.take(stream, piece)?;
        }
        ControlFlow::Continue(())
    }

    fn await_room(&mut self, patience: Duration) -> bool {
        self.watcher.await_room(patience)
    }

    fn idle(&mut self) {
        self.watcher.idle();
        let has_all_output =
            self.has_stderr_ended && self.stdout_ended.is_some_and(|it| it.elapsed() > LINGER);
        if has_all_output && self.reason.is_none() && self.session.job.engine().waits_for_streams()
        {
            self.is_dismissed = true;
            self.client_stop.cancel();
            return;
        }
        let queued = self
            .queued_since
            .map_or(self.time_queued, |since| since.elapsed());
        if self.reason.is_none()
            && let Err(reason) = self.session.stop.postponed(queued).check()
        {
            self.reason = Some(reason);
            self.begin_to_end();
        }
    }
}
