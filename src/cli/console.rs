//! The frontend of a run that was started from a shell.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use console::style;
use parking_lot::Mutex;
use serde_json::json;

use super::ui::estimate::Estimates;
use super::ui::header::StepHeader;
use super::ui::live::LiveTree;
use super::ui::sections::LogSections;
use super::ui::{approval, decide, format, out, prompt, result, safe};
use super::{CliContext, CliExit};
use crate::clock::Clock;
use crate::domain::{Approval, CallKey, Run, RunId, SkipReason, Status, Stream};
use crate::error::{Error, Result};
use crate::events::glob::File;
use crate::pipeline::{CommandStart, Frontend, OutputMode, Question, ToolGlobs, Update};
use crate::process::{self, TerminalStreams};
use crate::stop::Stop;
use crate::{clock, text};

pub type SourceFiles = std::collections::BTreeMap<ToolGlobs, Vec<File>>;

/// What `--watch` shares with one of its runs.
#[derive(Clone)]
pub struct WatchedRun {
    /// What the run has found of its tools' `sources` so far.
    pub sources: Arc<Mutex<SourceFiles>>,
    /// Stops only this run. `--restart` cancels it.
    pub stop: Stop,
}

pub struct Console {
    clock: Clock,
    json: bool,
    events: bool,
    format: Option<result::ResultFormat>,
    is_quiet: bool,
    terminal_streams: TerminalStreams,
    /// The calls are shown by `live` on a terminal, and by `sections` in a log.
    live: Option<LiveTree>,
    sections: Option<LogSections>,
    /// The runs whose commands have the terminal now.
    terminal_users: Vec<RunId>,
    /// The header of the step that has the terminal.
    header: Option<StepHeader>,
    has_shown_steps: bool,
    has_run_commands: bool,
    has_streamed: bool,
    /// Cancelled when the reader of standard output has gone.
    reader: Stop,
    /// The last output of a command on the terminal did not end with a newline.
    is_mid_line: bool,
    used_fallback: bool,
    /// The result is the last step's output, which went to standard error.
    was_result_shown: bool,
    pub watched: Option<WatchedRun>,
    /// What has been shown of the model's latest reply.
    reply: String,
    has_reply_ended: bool,
}

impl Console {
    pub fn new(context: &CliContext, events: bool) -> Self {
        let terminal_streams = TerminalStreams {
            stdout: out::is_terminal(),
            stderr: std::io::stderr().is_terminal(),
        };
        // Groups do not nest, and a run that is inside a step is in one.
        let has_groups = context.surroundings.variable("GITHUB_ACTIONS") == Some("true")
            && process::enclosing_run(&context.surroundings).is_none();
        Self {
            clock: context.surroundings.clock,
            json: context.json(),
            events,
            format: None,
            is_quiet: false,
            terminal_streams,
            live: (!events && terminal_streams.stderr).then(|| {
                let store = context
                    .opened_session()
                    .map(|session| session.store.clone());
                LiveTree::new(Estimates::new(store))
            }),
            sections: (!events && !terminal_streams.stderr).then(|| LogSections::new(has_groups)),
            terminal_users: Vec::new(),
            header: None,
            has_shown_steps: false,
            has_run_commands: false,
            has_streamed: false,
            reader: Stop::default(),
            is_mid_line: false,
            used_fallback: false,
            was_result_shown: false,
            watched: None,
            reply: String::new(),
            has_reply_ended: false,
        }
    }

    pub fn with_format(self, format: Option<result::ResultFormat>) -> Self {
        Self { format, ..self }
    }

    /// Shows neither the tree of calls nor the headers of steps.
    pub fn without_progress(self) -> Self {
        Self {
            live: None,
            sections: None,
            ..self
        }
    }

    /// Shows only what commands write, the result, questions and errors.
    pub fn quiet(self) -> Self {
        Self {
            is_quiet: true,
            ..self.without_progress()
        }
    }

    /// Calls `drive` with a frontend that shows its updates here. A lock makes the run's threads take turns at the
    /// terminal.
    pub fn with_frontend<T>(&mut self, drive: impl FnOnce(Frontend) -> Result<T>) -> Result<T> {
        let reader = &self.reader.clone();
        let reading = if self.json || self.events || self.format.is_some() {
            OutputMode::Whole
        } else {
            let is_apart = !self.terminal_streams.stdout && !out::streams_are_merged();
            OutputMode::Streamed { reader, is_apart }
        };
        let terminal_streams = self.terminal_streams;
        let console = Mutex::new(self);
        drive(Frontend {
            reading,
            is_by_hand: true,
            terminal_streams,
            shutdown: None,
            listener: &|update| console.lock().on_update(update),
            await_reader: out::await_reader,
        })
    }

    /// Prints the result, or why there is none, and gives the run's exit code.
    pub fn print_outcome(mut self, context: &CliContext, run: Run) -> Result<CliExit> {
        self.freeze();
        let exit = run.status().into();
        if self.json {
            out::json(&context.session()?.store.with_children(run)?);
            return Ok(exit);
        }
        match run.status() {
            Status::Completed if self.has_streamed || self.events => {}
            Status::Completed
                if self.was_result_shown
                    && self.format.is_none()
                    && (run.output.is_null() || out::streams_are_merged()) => {}
            Status::Completed
                if !self.reply.is_empty()
                    && run.output.as_str().map(str::trim) == Some(self.reply.trim()) => {}
            Status::Completed => result::print(&run, self.format),
            Status::Skipped if self.events || self.is_quiet => {}
            Status::Skipped => {
                let why = skip_explanation(&run);
                if why.is_some() || self.live.is_none() {
                    let why = safe(why.unwrap_or("there was nothing to do"));
                    out::stderr_line(format_args!("{} was skipped: {why}", run.tool_name))
                }
            }
            Status::Cancelled if self.reader.has_fired() || self.is_restarting() => {}
            Status::AwaitingApproval => {
                out::stderr_line(format_args!(
                    "run {} is awaiting approval",
                    run.run_id.short()
                ));
                if let Some(hint) = &run.hint {
                    out::hint(hint);
                }
                if prompt::has_input_data() {
                    out::hint(
                        "standard input is not kept: if the tool reads it, give it again to `tools approve`",
                    );
                }
            }
            _ => out::error(&format::failure_in_words(&run), run.hint.as_deref()),
        }
        if self.used_fallback && !self.is_quiet {
            out::hint(
                "no model is chosen, so this was made without one; choose one with `tools model use ollama/llama3.2`",
            );
        }
        Ok(exit)
    }

    fn on_update(&mut self, update: Update) {
        match update {
            Update::Changed(run) => self.changed(run),
            Update::Retrying {
                run,
                error,
                delay,
                is_output_dropped,
            } => self.retrying(run, error, delay, is_output_dropped),
            Update::Output { stream, bytes } => self.output(stream, bytes),
            // With `--events` and `--json`, standard error holds the events and nothing else.
            Update::Echo {
                stream: Stream::Stdout,
                ..
            }
            | Update::Waiting(..)
                if self.events && self.json => {}
            Update::Waiting(..) if self.is_quiet => {}
            Update::CommandStarts(starting) => self.command_starts(starting),
            Update::Echo { run_id, bytes, .. } => match &mut self.sections {
                Some(sections) => sections.write(run_id, bytes),
                None => self.output(Stream::Stderr, bytes),
            },
            Update::Progress(run_id, line) => {
                if let Some(live) = &self.live {
                    live.show_progress(run_id, line);
                }
            }
            Update::CommandRuns(run_id) => {
                if let Some(sections) = &mut self.sections {
                    sections.tick(run_id);
                }
            }
            Update::CommandEnded(run_id, status) => self.command_ended(run_id, status),
            Update::ResultShown => self.was_result_shown = true,
            Update::Planned {
                caller,
                list,
                steps,
            } => {
                if let Some(live) = &mut self.live {
                    live.plan(caller, list, steps);
                }
            }
            Update::Idle(_) | Update::CommandExited(_) => {}
            Update::Waiting(run, why) => {
                self.end_line();
                let line = format!("{} is {}\n", run.tool_name, safe(why));
                self.output(Stream::Stderr, line.as_bytes())
            }
            Update::Sources(tool_globs, files) => {
                if let Some(watched) = &self.watched {
                    let mut sources = watched.sources.lock();
                    sources.entry(tool_globs.clone()).or_insert(files.to_vec());
                }
            }
            Update::Writing(piece) => self.show_reply(piece),
            Update::Question(question, answer) if prompt::can_reach_someone() => {
                if let Ok(agreed) = self.ask(question) {
                    let _ = answer.send(agreed);
                }
            }
            Update::Questions(questions, answers) if prompt::can_reach_someone() => {
                self.end_line();
                self.freeze();
                if let Ok(given) = decide::ask(questions, &self.reply) {
                    let _ = answers.send(given);
                }
            }
            Update::Question(..) | Update::Questions(..) => {}
        }
    }

    fn is_restarting(&self) -> bool {
        let is_stopped = self
            .watched
            .as_ref()
            .is_some_and(|watched| watched.stop.has_fired());
        is_stopped && !crate::stop::was_signalled()
    }

    fn command_starts(&mut self, starting: &CommandStart) {
        let run = starting.run;
        self.has_run_commands = true;
        if let Some(sections) = &mut self.sections
            && starting.is_step
        {
            sections.start(run.run_id, format::call_title(run), starting.is_alone);
        }
        if starting.is_alone {
            self.terminal_users.push(run.run_id);
            if let Some(live) = &mut self.live {
                live.yield_terminal(run.run_id, starting.is_step || run.is_root());
                if starting.is_step {
                    let title = format::call_title(run);
                    self.header = Some(StepHeader::print(
                        &title,
                        live.time_left(),
                        starting.is_interactive,
                    ));
                }
            }
        }
        // Without a line of its own, the root's output would pass for that of its last dependency.
        if run.is_root() && self.has_shown_steps {
            out::stderr_line(format::step_start(&format::call_title(run)));
        }
        self.has_shown_steps |=
            starting.is_step && (self.live.is_some() || self.sections.is_some());
    }

    fn command_ended(&mut self, run_id: RunId, status: Status) {
        if let Some(sections) = &mut self.sections {
            sections.end(run_id, status);
        }
        if !self.terminal_users.contains(&run_id) {
            return;
        }
        self.terminal_users.retain(|user| *user != run_id);
        self.end_line();
        if let Some(header) = self.header.take() {
            header.finish(status);
        }
        // A program that reads the result from a pipe may be writing to this terminal, so the tree is not redrawn after
        // streaming.
        if self.terminal_users.is_empty()
            && !self.has_streamed
            && let Some(live) = &mut self.live
        {
            live.resume();
        }
    }

    fn freeze(&mut self) {
        if let Some(live) = &mut self.live {
            live.freeze();
        }
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            out::stderr_line("");
        }
    }

    fn print_event(&self, run: &Run) {
        let mut event = json!({
            "ts": clock::format_timestamp(self.clock.now()), "type": "tool_call", "name": run.tool_name, "args": run.scope,
            "status": run.status(), "cid": run.cid, "run_id": run.run_id, "parent_run_id": run.parent_run_id,
        });
        if run.status().is_final() {
            event["duration_seconds"] = json!(run.duration_seconds);
            event["error"] = json!(run.error());
            if run.parent_run_id.is_none() && !self.json {
                event["output"] = run.output.clone();
            }
        }
        // Under --json, standard output stays one document.
        if self.json {
            out::stderr_line(event)
        } else {
            out::line(event)
        }
    }

    fn changed(&mut self, run: &Run) {
        self.used_fallback |=
            run.call == Some(CallKey::Fallback) && run.status() == Status::Completed;
        if self.events {
            self.print_event(run);
        }
        self.end_line();
        if let Some(live) = &mut self.live {
            live.changed(run);
        }
        // With no tree to show it, a log would have no trace of the call.
        let is_untold = self.sections.is_some() && run.parent_run_id.is_some();
        if is_untold && let Some(why) = skip_explanation(run) {
            out::stderr_line(format_args!("{} was skipped: {}", run.tool_name, safe(why)));
        }
    }

    fn retrying(&mut self, run: &Run, error: &Error, delay: Duration, is_output_dropped: bool) {
        self.end_line();
        // In a log the line is needed only to set off what a command wrote.
        let is_wanted = self.live.is_some() || self.has_run_commands;
        if !is_wanted || (self.events && self.json) {
            return;
        }
        let mut remark = format!(
            "↻ {} tries again in {}; attempt {}: {}",
            run.tool_name,
            format::duration(delay.as_secs_f64()),
            run.attempts,
            safe(&text::shorten(&error.message, 100)),
        );
        if is_output_dropped {
            remark.push_str("; its output is only in the log");
        }
        let line = format!("{}\n", style(remark).yellow().for_stderr());
        self.output(Stream::Stderr, line.as_bytes());
    }

    fn ask(&mut self, question: &Question) -> Result<bool> {
        self.freeze();
        let name = question.tool;
        let stop = question.stop;
        out::stderr_line(format_args!(
            "\n{name} needs approval:\n{}\n",
            approval::describe(question.preview, true)
        ));
        Ok(match question.policy {
            Approval::Admin => {
                let typed =
                    prompt::line(&format!("Type the tool's name, {name}, to run it: "), stop)?;
                typed
                    .parse()
                    .is_ok_and(|typed: crate::domain::Name| typed == *name)
            }
            _ => prompt::agrees(&format!("Run {name}?"), stop)?,
        })
    }

    /// Shows the next piece of a model's reply, or ends the reply on `None`. Only a terminal gets this: a pipe must
    /// wait until the reply is known to be the result.
    fn show_reply(&mut self, piece: Option<&str>) {
        if self.json
            || self.events
            || self.format.is_some()
            || !out::is_terminal()
            || piece == Some("")
        {
            return;
        }
        if self.has_reply_ended {
            self.reply.clear();
        }
        self.has_reply_ended = piece.is_none();
        match piece {
            Some(piece) => {
                self.freeze();
                self.end_line();
                self.reply.push_str(piece);
                out::bytes(safe(&piece.replace('\r', "")).as_bytes());
            }
            None if self.reply.is_empty() || self.reply.ends_with('\n') => {}
            None => out::line(""),
        }
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr
            && bytes.ends_with(b"\n")
            && self
                .live
                .as_ref()
                .is_some_and(|live| live.print_above(bytes))
        {
            return;
        }
        if !bytes.is_empty()
            && self.terminal_streams.stderr
            && (stream == Stream::Stderr || self.terminal_streams.stdout)
        {
            self.freeze();
            if let Some(header) = &mut self.header {
                header.before_output(bytes);
            }
            self.is_mid_line = ends_mid_line(bytes).unwrap_or(self.is_mid_line);
        }
        self.has_streamed |= stream == Stream::Stdout;
        match stream {
            Stream::Stderr => out::stderr_bytes(bytes),
            Stream::Stdout if !out::bytes(bytes) => self.reader.cancel(),
            Stream::Stdout => {}
        }
    }
}

/// Whether the bytes leave the cursor within a line. `None` if they are only escape sequences, such as those that
/// restore the screen.
fn ends_mid_line(bytes: &[u8]) -> Option<bool> {
    if bytes.ends_with(b"\n") {
        return Some(false);
    }
    let end = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(256)..]);
    let last = console::strip_ansi_codes(&end).chars().next_back()?;
    Some(!matches!(last, '\n' | '\r'))
}

/// Why a run was skipped, if it was up to date or a lock kept it out.
fn skip_explanation(run: &Run) -> Option<&str> {
    match run.skip_reason()? {
        SkipReason::UpToDate | SkipReason::Lock => run.hint.as_deref(),
        _ => None,
    }
}
