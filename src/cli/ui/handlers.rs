//! What a person is told of the runs that events and schedules start.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::live::LiveTree;
use super::{format, out, safe};
use crate::clock::Zone;
use crate::domain::{Run, Status, Stream};
use crate::error::Error;
use crate::queue::{Handled, Handling, Notice};
use crate::store::Slot;

/// Shows on a terminal the handlers that the command is waiting for. They get neither its streams nor its prompts.
pub struct HandlerProgress(Option<Mutex<LiveTree>>);

impl HandlerProgress {
    pub fn new() -> Self {
        Self(std::io::stderr().is_terminal().then(Mutex::default))
    }

    pub fn on_notice(&self, notice: &Notice) {
        match notice {
            Notice::Run(run) | Notice::Call(run) => {
                if let Some(live) = &self.0 {
                    live.lock().changed(run);
                }
            }
            Notice::Fault(error) => out::warning(&error.message),
            _ => {}
        }
    }
}

impl Drop for HandlerProgress {
    fn drop(&mut self) {
        if let Some(live) = &self.0 {
            live.lock().freeze();
        }
    }
}

/// Why a run did not complete.
pub fn why_incomplete(run: &Run) -> Option<String> {
    match run.status() {
        Status::Queued | Status::Running | Status::Completed => None,
        Status::Skipped if run.hint.is_some() => Some(format!("{} was skipped", run.tool_name)),
        Status::Skipped => Some(format!(
            "{} was skipped: there was nothing to do",
            run.tool_name
        )),
        Status::AwaitingApproval => Some(format!(
            "{} is awaiting approval (run {})",
            run.tool_name,
            run.run_id.short()
        )),
        _ => Some(format::failure_in_words(run)),
    }
}

/// Why a handler did not complete, and what to do about it.
pub fn failure_of(handled: &Handled) -> Option<(String, Option<String>)> {
    let (why, hint) = match &handled.handling {
        Handling::Ran(run) => (why_incomplete(run)?, run.hint.clone()),
        Handling::Passed(reason) => (format!("not run: {reason}"), None),
        Handling::Cut(error) => (format!("not run: {error}"), error.hint.clone()),
    };
    Some((
        format!("{}, on {}: {why}", handled.trigger, handled.event),
        hint,
    ))
}

/// An import may cause thousands of events, whose handlers all fail for one reason.
const MOST_REPORTED: usize = 5;

/// Reports on standard error the handlers that did not complete.
pub fn report_failures(handled: &[Handled]) {
    let mut failures: Vec<_> = handled
        .iter()
        .filter_map(|handled| Some((handled, failure_of(handled)?)))
        .collect();
    let is_cut = |handled: &Handled| matches!(handled.handling, Handling::Cut(_));
    failures.sort_by_key(|(handled, _)| (!is_cut(handled), handled.is_success()));
    // A loop of events that branches is cut in hundreds of places, and one report is enough to name it.
    failures.dedup_by(|(one, _), (other, _)| is_cut(one) && is_cut(other));

    for (handled, (message, hint)) in failures.iter().take(MOST_REPORTED) {
        if handled.is_success() {
            out::stderr_line(safe(message))
        } else {
            out::warning(message)
        }
        if let Some(hint) = hint {
            out::hint(hint);
        }
    }
    if failures.len() > MOST_REPORTED {
        out::warning(&format!(
            "{} more handlers did not complete: see `tools history`",
            failures.len() - MOST_REPORTED
        ));
    }
}

/// One slot's time, or a stretch's ends and size.
pub fn slot_times(slot: &Slot, zone: Zone) -> String {
    match slot.count {
        1 => format::minute(slot.scheduled_for, zone),
        count => format!(
            "{} to {} ({count} slots)",
            format::minute(slot.scheduled_for, zone),
            format::minute(slot.through, zone)
        ),
    }
}

/// Wraps the log of a process that never ends. While the reader of `stream` is behind, notices are dropped, and the gap
/// is logged afterwards.
pub fn lossy_log(stream: Stream, log: impl Fn(Notice)) -> impl Fn(Notice) {
    let has_dropped = AtomicBool::new(false);
    move |notice| {
        if !out::await_reader(stream, Duration::ZERO) {
            has_dropped.store(true, Ordering::Relaxed);
            return;
        }
        if has_dropped.swap(false, Ordering::Relaxed) {
            let gap = Error::failed("lines are missing here, because the log was not being read")
                .hint("`tools history` has every run");
            log(Notice::Fault(&gap));
        }
        log(notice);
    }
}

/// Logs failed handlers and faults for a server, whose clients do not hear of them.
pub fn log_failures(notice: Notice) {
    match notice {
        Notice::Handled(handled) => report_failures(std::slice::from_ref(handled)),
        Notice::Fault(error) => out::warning(&error.message),
        _ => {}
    }
}
