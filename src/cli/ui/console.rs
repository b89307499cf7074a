//! The frontend of a run that was started from a shell.

use std::cell::{Cell, RefCell};
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::time::Duration;

use console::style;
use serde_json::json;

use super::live::Live;
use super::{approval, format, out, prompt, result, safe};
use crate::cli::{Context, Exit};
use crate::clock;
use crate::domain::{Approval, Run, Status, Stream};
use crate::error::{Error, Result};
use crate::pipeline::{Delivery, Frontend, Question};
use crate::stop::Stop;
use crate::text;

pub struct Console {
    json: bool,
    events: bool,
    live: Option<RefCell<Live>>,
    has_streamed: Cell<bool>,
    reader_left: Cell<bool>,
    /// A command's last words on the terminal did not end their line.
    is_mid_line: Cell<bool>,
    used_fallback: Cell<bool>,
}

impl Console {
    pub fn new(context: &Context, events: bool) -> Self {
        Self {
            json: context.json(),
            events,
            live: (!events && std::io::stderr().is_terminal()).then(RefCell::default),
            has_streamed: Cell::new(false),
            reader_left: Cell::new(false),
            is_mid_line: Cell::new(false),
            used_fallback: Cell::new(false),
        }
    }

    /// Prints the result, or why there is none, and gives the run's exit code.
    pub fn conclude(&self, context: &Context, run: Run) -> Result<Exit> {
        self.settle();
        let exit = run.status.into();
        if self.json {
            out::json(&context.session()?.store.with_children(run)?);
            return Ok(exit);
        }
        match run.status {
            Status::Completed if self.has_streamed.get() || self.events => {}
            Status::Completed => result::print(&run),
            Status::Skipped if self.live.is_some() || self.events => {}
            Status::Skipped => {
                out::aside(format_args!("{} was skipped: there was nothing to do", run.tool_name))
            }
            Status::Cancelled if self.reader_left.get() => {}
            Status::AwaitingApproval => {
                out::aside(format_args!("run {} is awaiting approval", run.run_id.short()));
                run.hint.iter().for_each(|hint| out::hint(hint));
                if prompt::has_input_data() && run.started_at.is_none() {
                    out::hint(
                        "standard input is not kept: if the tool reads it, give it again to `tools approve`",
                    );
                }
            }
            _ => out::error(&failure_in_words(&run), run.hint.as_deref()),
        }
        if self.used_fallback.get() {
            out::hint(
                "no model is chosen, so this was made without one; choose one with `tools model use ollama/llama3.2`",
            );
        }
        Ok(exit)
    }

    fn settle(&self) {
        self.live.iter().for_each(|live| live.borrow_mut().settle());
    }

    fn end_line(&self) {
        if self.is_mid_line.take() {
            out::aside("");
        }
    }

    fn print_event(&self, run: &Run) {
        let mut event = json!({
            "ts": clock::format_timestamp(clock::now()), "type": "tool_call", "name": run.tool_name, "args": run.scope,
            "status": run.status, "cid": run.cid, "run_id": run.run_id, "parent_run_id": run.parent_run_id,
        });
        if run.status.is_final() {
            (event["duration_seconds"], event["error"]) = (json!(run.duration_seconds), json!(run.error));
            if run.parent_run_id.is_none() && !self.json {
                event["output"] = run.output.clone();
            }
        }
        // Under --json, standard output stays one document.
        if self.json { out::aside(event) } else { out::line(event) }
    }
}

/// `NAME failed (run ID): why`.
pub fn failure_in_words(run: &Run) -> String {
    let (name, id, why) = (&run.tool_name, run.run_id.short(), run.error.as_deref().unwrap_or_default());
    match run.status {
        Status::Failed => format!("{name} failed (run {id}): {why}"),
        Status::TimedOut => format!("{name} {why} (run {id})"),
        status if why == status.to_string() => format!("{name} was {status} (run {id})"),
        status => format!("{name} was {status} (run {id}): {why}"),
    }
}

impl Frontend for Console {
    fn changed(&self, run: &Run) {
        if run.call.as_deref() == Some(Run::FALLBACK_CALL) && run.status == Status::Completed {
            self.used_fallback.set(true);
        }
        if self.events {
            self.print_event(run);
        }
        if let Some(live) = &self.live {
            self.end_line();
            live.borrow_mut().changed(run);
        }
    }

    fn retrying(&self, run: &Run, error: &Error, delay: Duration) {
        if let Some(live) = &self.live {
            let (why, wait) =
                (safe(&text::shorten(&error.message, 100)), format::duration(delay.as_secs_f64()));
            let remark =
                format!("↻ {} tries again in {wait}; attempt {}: {why}", run.tool_name, run.attempts);
            self.end_line();
            live.borrow().remark(run, style(remark).yellow().for_stderr());
        }
    }

    fn delivery(&self) -> Delivery {
        if self.json || self.events { Delivery::Whole } else { Delivery::Streamed }
    }

    fn is_by_hand(&self) -> bool {
        true
    }

    fn ask(&self, question: &Question, stop: &Stop) -> Result<Option<bool>> {
        if !prompt::can_reach_someone() {
            return Ok(None);
        }
        self.settle();
        let name = question.tool;
        out::aside(format_args!(
            "\n{name} needs approval:\n{}\n",
            approval::describe(question.preview, true)
        ));
        Ok(Some(match question.policy {
            Approval::Admin => {
                let typed = prompt::line(&format!("Type the tool's name, {name}, to run it: "), stop)?;
                typed.parse().is_ok_and(|typed: crate::domain::Name| typed == *name)
            }
            _ => prompt::agrees(&format!("Run {name}?"), stop)?,
        }))
    }

    fn output(&self, stream: Stream, bytes: &[u8]) -> ControlFlow<()> {
        if !bytes.is_empty() && self.live.is_some() && (stream == Stream::Stderr || out::is_terminal()) {
            self.settle();
            self.is_mid_line.set(!bytes.ends_with(b"\n"));
        }
        match stream {
            Stream::Stderr => out::aside_bytes(bytes),
            Stream::Stdout => {
                self.has_streamed.set(true);
                self.reader_left.set(!out::bytes(bytes));
            }
        }
        if self.reader_left.get() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn lend_terminal(&self, is_lent: bool) {
        if is_lent {
            self.settle();
        }
    }
}
