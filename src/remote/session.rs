//! Runs one job from start to end: feeds the client, follows the marks, and ends the job when the run is stopped.

use std::ops::ControlFlow;
use std::thread::{Builder, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::client::OutputTail;
use super::marks::{Marks, StreamItem};
use super::{LocalSide, RemoteJob, input, script};
use crate::domain::Stream;
use crate::error::{Code, Error, Result};
use crate::mask::{Mask, MaskedStream};
use crate::process::{self, Exit, Launch, ProcessGroup, Terminal, Watcher};
use crate::stop::Stop;

/// How long a client gets to end by itself once all of the command's output has arrived.
const LINGER: Duration = Duration::from_millis(200);

/// What is needed to run one job.
pub struct RemoteSession<'a> {
    pub job: &'a RemoteJob,
    pub local: LocalSide<'a>,
    /// The command's `cwd` as its template gave it, or empty.
    pub folder: &'a str,
    pub mask: &'a Mask,
    /// The run's stop. Its deadline is put off by the time that the job waits in a queue.
    pub stop: &'a Stop,
    pub listener: &'a dyn Fn(RemoteProgress),
}

pub enum RemoteProgress<'a> {
    /// The job waits in a queue, under this id.
    Queued(&'a str),
    Started(Option<&'a str>),
    /// The job could not be confirmed to have ended. The run's error says so too.
    MayBeRunning(&'a str),
}

/// Takes the marks out of the client's streams, and passes the rest to the command's watcher.
struct ClientWatcher<'scope, 'env> {
    session: &'scope RemoteSession<'env>,
    threads: &'scope Scope<'scope, 'env>,
    watcher: &'scope mut dyn Watcher,
    stdout: Marks,
    stderr: Marks,
    /// The start mark has come on standard output. What comes before it is from the client or a login script.
    has_stdout_begun: bool,
    has_started: bool,
    /// The command's exit code, from its mark.
    code: Option<i32>,
    /// When the exit mark came on standard output.
    stdout_ended: Option<Instant>,
    has_stderr_ended: bool,
    /// We ended the client because only a background process was keeping it running.
    was_client_cut_off: bool,
    /// The end of standard error, for an error to quote.
    stderr_tail: OutputTail,
    stderr_mask: MaskedStream<'env>,
    queued_since: Option<Instant>,
    time_queued: Duration,
    client_stop: Stop,
    /// Why the run was stopped, once it has been.
    stop_reason: Option<Error>,
    /// The thread that is ending the job. It returns what `RemoteJob::end` does.
    ender: Option<ScopedJoinHandle<'scope, Option<String>>>,
}

impl RemoteSession<'_> {
    /// Runs `command` at the site. An `Exit` is always the command's own: a failure of the client is an error.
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
        let remote_command = script::RemoteCommand {
            argv: &command.argv,
            folder: &engine.folder(self.folder, &command.cwd),
            environment: &command.environment,
        };
        let line = script::to_run(self.job, &remote_command, &marks, engine.id_variable())?;
        let argv = engine.start(&self.local, &script::arguments(Some(self.job.run_id)));
        let program = argv.first().cloned().unwrap_or_default();
        let mut client = self.local.launch(argv)?;

        let is_over = Stop::default();
        std::thread::scope(|threads| {
            client.stdin = input::prepend(line, command.stdin, &is_over, threads)?;
            let mut client_watcher = ClientWatcher::new(self, threads, watcher, marks);
            let client_stop = client_watcher.client_stop.clone();
            let exit = process::run(client, &client_stop, self.job.grace, &mut client_watcher);
            is_over.cancel();
            client_watcher.finish(&program, exit)
        })
    }

    fn could_not_start(&self, error: Error) -> Error {
        match error.code {
            Code::Failed => error.within(format!("could not start on {}", self.job.runs_on.site)),
            _ => error,
        }
    }
}

impl<'scope, 'env> ClientWatcher<'scope, 'env> {
    fn new(
        session: &'scope RemoteSession<'env>,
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
            was_client_cut_off: false,
            stderr_tail: OutputTail::default(),
            stderr_mask: session.mask.stream(),
            queued_since: None,
            time_queued: Duration::ZERO,
            client_stop: Stop::default(),
            stop_reason: None,
            ender: None,
        }
    }

    fn handle(&mut self, stream: Stream, piece: StreamItem) -> ControlFlow<()> {
        match piece {
            StreamItem::Output(bytes) if stream == Stream::Stdout && self.has_stdout_begun => {
                return self.watcher.output(stream, &bytes);
            }
            StreamItem::Output(bytes) => {
                self.stderr_tail.push(&self.stderr_mask.push(&bytes));
                self.detect_queueing();
                return self.watcher.output(Stream::Stderr, &bytes);
            }
            StreamItem::Started(id) => {
                if stream == Stream::Stdout {
                    self.has_stdout_begun = true;
                }
                if !self.has_started {
                    self.has_started = true;
                    if let Some(since) = self.queued_since.take() {
                        self.time_queued = since.elapsed();
                    }
                    self.stderr_tail = OutputTail::default();
                    let id = (!id.is_empty()).then_some(id.as_str());
                    (self.session.listener)(RemoteProgress::Started(id));
                }
            }
            StreamItem::Exited(code) => {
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

    fn detect_queueing(&mut self) {
        if self.has_started || self.queued_since.is_some() {
            return;
        }
        let engine = self.session.job.engine();
        if let Some(id) = self
            .stderr_tail
            .text()
            .lines()
            .find_map(|line| engine.queued_as(line))
        {
            self.queued_since = Some(Instant::now());
            (self.session.listener)(RemoteProgress::Queued(&id));
        }
    }

    /// Starts to end the job. The client keeps running meanwhile, so that the command's output is logged as it cleans up.
    fn begin_to_end(&mut self) {
        let job = self.session.job;
        let local = self.session.local;
        let client_stop = self.client_stop.clone();
        let end = move || {
            let warning = job.end(&local);
            client_stop.cancel();
            warning
        };
        if self.has_started {
            self.ender = Builder::new().spawn_scoped(self.threads, end).ok();
        }
        if self.ender.is_none() {
            self.client_stop.cancel();
        }
    }

    /// Works out the result once the client has exited, and ends the job if it may still be running.
    fn finish(mut self, program: &str, exit: Result<Exit>) -> Result<Exit> {
        for (stream, rest) in [
            (Stream::Stdout, self.stdout.finish()),
            (Stream::Stderr, self.stderr.finish()),
        ] {
            let _ = self.handle(stream, StreamItem::Output(rest));
        }
        self.stderr_tail.push(&self.stderr_mask.finish());

        let RemoteSession { job, local, .. } = self.session;
        let site = &job.runs_on.site;
        let mut error = match (self.stop_reason, exit, self.code) {
            (Some(stop_reason), ..) => stop_reason,
            (None, Ok(Exit::Code(0)), Some(code)) if self.stdout_ended.is_some() => {
                return Ok(Exit::Code(code));
            }
            (None, _, Some(code)) if self.was_client_cut_off => return Ok(Exit::Code(code)),
            // A client that succeeds has run the shell, though it may have sent the output elsewhere.
            (None, Ok(exit), _) if self.has_started || exit == Exit::Code(0) => {
                let why = self.stderr_tail.explain(program, exit);
                Error::failed(format!(
                    "lost the command on {site}, so its result is not known: {why}"
                ))
            }
            (None, Ok(exit), _) => {
                let why = Error::failed(self.stderr_tail.explain(program, exit));
                return Err(self.session.could_not_start(why));
            }
            (None, Err(error), _) if self.has_started => error,
            (None, Err(error), _) => return Err(self.session.could_not_start(error)),
        };

        let warning = match self.ender {
            Some(ender) => ender.join().map_err(|_| Error::own_fault())?,
            None => job.end(local),
        };
        if let Some(warning) = warning {
            (self.session.listener)(RemoteProgress::MayBeRunning(&warning));
            error.message = format!("{error}; {warning}");
        }
        Err(error)
    }
}

impl Watcher for ClientWatcher<'_, '_> {
    fn keeps_running(&mut self, group: &ProcessGroup) {
        self.watcher.keeps_running(group);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        let pieces = match stream {
            Stream::Stdout => self.stdout.split(bytes),
            Stream::Stderr => self.stderr.split(bytes),
        };
        for piece in pieces {
            self.handle(stream, piece)?;
        }
        ControlFlow::Continue(())
    }

    fn await_room(&mut self, patience: Duration) -> bool {
        self.watcher.await_room(patience)
    }

    fn idle(&mut self) {
        self.watcher.idle();
        let has_all_output = self.has_stderr_ended
            && self
                .stdout_ended
                .is_some_and(|ended| ended.elapsed() > LINGER);
        if has_all_output
            && self.stop_reason.is_none()
            && self.session.job.engine().waits_for_streams()
        {
            self.was_client_cut_off = true;
            self.client_stop.cancel();
            return;
        }

        let queued = self
            .queued_since
            .map_or(self.time_queued, |since| since.elapsed());
        if self.stop_reason.is_none()
            && let Err(stop_reason) = self.session.stop.postponed(queued).check()
        {
            self.stop_reason = Some(stop_reason);
            self.begin_to_end();
        }
    }
}
