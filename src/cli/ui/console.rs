//! The frontend of a run that was started from a shell.

use std::io::IsTerminal;
use std::time::Duration;

use console::style;
use parking_lot::Mutex;
use serde_json::json;

use super::live::Live;
use super::{approval, decide, format, out, prompt, result, safe};
use crate::cli::{Context, Exit};
use crate::clock::Clock;
use crate::domain::{Approval, CallKey, Run, SkipReason, Status, Stream};
use crate::error::{Error, Result};
use crate::events::glob::File;
use crate::pipeline::{Footprint, Frontend, Question, Reading, Update};
use crate::stop::Stop;
use crate::{clock, text};

pub type Sources = std::collections::BTreeMap<Footprint, Vec<File>>;

pub struct Console {
    clock: Clock,
    json: bool,
    events: bool,
    format: Option<result::Format>,
    live: Option<Live>,
    /// Commands that have the terminal now.
    terminal_users: usize,
    has_streamed: bool,
    /// Cancelled when the reader of standard output has gone.
    reader: Stop,
    /// A command's last words on the terminal did not end their line.
    is_mid_line: bool,
    used_fallback: bool,
    /// The result is the last step's output, which went to standard error.
    was_result_shown: bool,
    /// What the run found of its tools' `sources`, where that is wanted.
    pub sources: Option<Sources>,
    /// What has been shown of the model's latest reply, and whether that has ended.
    written: (String, bool),
}

impl Console {
    pub fn new(context: &Context, events: bool) -> Self {
        Self {
            clock: context.surroundings.clock,
            json: context.json(),
            events,
            format: None,
            live: (!events && std::io::stderr().is_terminal()).then(Live::default),
            terminal_users: 0,
            has_streamed: false,
            reader: Stop::default(),
            is_mid_line: false,
            used_fallback: false,
            was_result_shown: false,
            sources: None,
            written: Default::default(),
        }
    }

    pub fn with_format(self, format: Option<result::Format>) -> Self {
        Self { format, ..self }
    }

    /// For a run of which only the questions are shown.
    pub fn without_progress(self) -> Self {
        Self { live: None, ..self }
    }

    /// Shows what `drive` does with the frontend. Its threads take turns at the terminal.
    pub fn attend<T>(&mut self, drive: impl FnOnce(Frontend) -> Result<T>) -> Result<T> {
        let reader = &self.reader.clone();
        let reading = if self.json || self.events || self.format.is_some() {
            Reading::Whole
        } else {
            Reading::Streamed { reader }
        };
        let console = Mutex::new(self);
        drive(Frontend {
            reading,
            is_by_hand: true,
            shutdown: None,
            listener: &|update| console.lock().hear(update),
            await_reader: out::await_reader,
        })
    }

    /// Prints the result, or why there is none, and gives the run's exit code.
    pub fn conclude(mut self, context: &Context, run: Run) -> Result<Exit> {
        self.settle();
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
                    && (run.output.is_null() || out::goes_with_asides()) => {}
            Status::Completed
                if !self.written.0.is_empty()
                    && run.output.as_str().map(str::trim) == Some(self.written.0.trim()) => {}
            Status::Completed => result::print(&run, self.format),
            Status::Skipped if self.events => {}
            Status::Skipped => {
                let why = reason_to_tell(&run);
                if why.is_some() || self.live.is_none() {
                    let why = safe(why.unwrap_or("there was nothing to do"));
                    out::aside(format_args!("{} was skipped: {why}", run.tool_name))
                }
            }
            Status::Cancelled if self.reader.has_fired() => {}
            Status::AwaitingApproval => {
                out::aside(format_args!(
                    "run {} is awaiting approval",
                    run.run_id.short()
                ));
                run.hint.iter().for_each(|hint| out::hint(hint));
                if prompt::has_input_data() && run.started_at.is_none() {
                    out::hint(
                        "standard input is not kept: if the tool reads it, give it again to `tools approve`",
                    );
                }
            }
            _ => out::error(&failure_in_words(&run), run.hint.as_deref()),
        }
        if self.used_fallback {
            out::hint(
                "no model is chosen, so this was made without one; choose one with `tools model use ollama/llama3.2`",
            );
        }
        Ok(exit)
    }

    fn hear(&mut self, update: Update) {
        match update {
            Update::Changed(run) => self.changed(run),
            Update::Retrying { run, error, delay } => self.retrying(run, error, delay),
            Update::Output { stream, bytes } => self.output(stream, bytes),
            // There standard error holds the events.
            Update::StepOutput(_) | Update::Waiting(..) if self.events && self.json => {}
            Update::StepOutput(bytes) => self.output(Stream::Stderr, bytes),
            Update::ResultShown => self.was_result_shown = true,
            Update::Planned {
                caller,
                list,
                steps,
            } => self
                .live
                .iter_mut()
                .for_each(|live| live.plan(caller, list, steps)),
            Update::Idle(_) => {}
            Update::Waiting(run, why) => {
                let line = format!("{} is {}\n", run.tool_name, safe(why));
                self.output(Stream::Stderr, line.as_bytes())
            }
            Update::Sources(footprint, files) => {
                if let Some(sources) = &mut self.sources {
                    sources.entry(footprint.clone()).or_insert(files.to_vec());
                }
            }
            Update::Writing(piece) => self.writing(piece),
            Update::TerminalLent => {
                self.terminal_users += 1;
                self.settle()
            }
            Update::TerminalReturned => {
                self.terminal_users -= 1;
                // Whoever reads the result from a pipe may be showing it.
                if self.terminal_users == 0 && !self.has_streamed {
                    self.live.iter_mut().for_each(Live::resume)
                }
            }
            Update::Question(question, answer) if prompt::can_reach_someone() => self
                .ask(question)
                .into_iter()
                .for_each(|agreed| _ = answer.send(agreed)),
            Update::Questions(questions, answers) if prompt::can_reach_someone() => {
                self.end_line();
                self.settle();
                decide::ask(questions, &self.written.0)
                    .into_iter()
                    .for_each(|given| _ = answers.send(given))
            }
            Update::Question(..) | Update::Questions(..) => {}
        }
    }

    fn settle(&mut self) {
        self.live.iter_mut().for_each(Live::settle);
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_mid_line) {
            out::aside("");
        }
    }

    fn print_event(&self, run: &Run) {
        let mut event = json!({
            "ts": clock::format_timestamp(self.clock.now()), "type": "tool_call", "name": run.tool_name, "args": run.scope,
            "status": run.status(), "cid": run.cid, "run_id": run.run_id, "parent_run_id": run.parent_run_id,
        });
        if run.status().is_final() {
            (event["duration_seconds"], event["error"]) =
                (json!(run.duration_seconds), json!(run.error()));
            if run.parent_run_id.is_none() && !self.json {
                event["output"] = run.output.clone();
            }
        }
        // Under --json, standard output stays one document.
        if self.json {
            out::aside(event)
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
        self.live.iter_mut().for_each(|live| live.changed(run));
        // With no tree to show it, a log would have no trace of the call.
        let is_untold = self.live.is_none() && !self.events && run.parent_run_id.is_some();
        if let Some(why) = reason_to_tell(run).filter(|_| is_untold) {
            out::aside(format_args!("{} was skipped: {}", run.tool_name, safe(why)));
        }
    }

    fn retrying(&mut self, run: &Run, error: &Error, delay: Duration) {
        self.end_line();
        if let Some(live) = &self.live {
            let (why, wait) = (
                safe(&text::shorten(&error.message, 100)),
                format::duration(delay.as_secs_f64()),
            );
            let remark = format!(
                "↻ {} tries again in {wait}; attempt {}: {why}",
                run.tool_name, run.attempts
            );
            live.remark(run, style(remark).yellow().for_stderr());
        }
    }

    fn ask(&mut self, question: &Question) -> Result<bool> {
        self.settle();
        let (name, stop) = (question.tool, question.stop);
        out::aside(format_args!(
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

    /// Only a person is shown it. A pipe gets the output, once it is known to be one.
    fn writing(&mut self, piece: Option<&str>) {
        if self.json
            || self.events
            || self.format.is_some()
            || !out::is_terminal()
            || piece == Some("")
        {
            return;
        }
        if std::mem::replace(&mut self.written.1, piece.is_none()) {
            self.written.0.clear();
        }
        match piece {
            Some(piece) => {
                self.settle();
                self.end_line();
                self.written.0.push_str(piece);
                out::bytes(safe(&piece.replace('\r', "")).as_bytes());
            }
            None if self.written.0.is_empty() || self.written.0.ends_with('\n') => {}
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
            && self.live.is_some()
            && (stream == Stream::Stderr || out::is_terminal())
        {
            self.settle();
            self.is_mid_line = !bytes.ends_with(b"\n");
        }
        self.has_streamed |= stream == Stream::Stdout;
        match stream {
            Stream::Stderr => out::aside_bytes(bytes),
            Stream::Stdout if !out::bytes(bytes) => self.reader.cancel(),
            Stream::Stdout => {}
        }
    }
}

/// Why a run was skipped, if it was up to date or a lock kept it out.
fn reason_to_tell(run: &Run) -> Option<&str> {
    match run.skip_reason()? {
        SkipReason::UpToDate | SkipReason::Lock => run.hint.as_deref(),
        _ => None,
    }
}

/// `NAME failed (run ID): why`.
pub fn failure_in_words(run: &Run) -> String {
    let (name, id, why) = (
        &run.tool_name,
        run.run_id.short(),
        run.error().unwrap_or_default(),
    );
    match run.status() {
        Status::Failed => format!("{name} failed (run {id}): {why}"),
        Status::TimedOut => format!("{name} {why} (run {id})"),
        status if why == status.to_string() => format!("{name} was {status} (run {id})"),
        status => format!("{name} was {status} (run {id}): {why}"),
    }
}
