//! Shows a run's tree of calls on standard error, as it changes.
//!
//! The tree is redrawn in place until something else needs the terminal. For a question or a model's reply it is
//! frozen, and each later change adds a line below it. For a command it is erased, and from then on a call adds a line
//! only if it did work of its own and has no header. Between commands, the calls that remain are redrawn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::estimate::{self, Estimates};
use super::{format, out, progress, safe};
use crate::domain::{CallKey, Run, RunId, Status, Step, StepList, Stream};

const FRAME: Duration = Duration::from_millis(80);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// A tree that is redrawn must fit the screen, so older finished calls are left out beyond this many lines.
const MOST_LINES: usize = 16;
const MOST_PLANNED: usize = 100;

#[derive(Default)]
pub struct LiveTree {
    estimates: Estimates,
    calls: Arc<Mutex<Vec<LiveCall>>>,
    drawing: Drawing,
    /// The tree has been frozen on the screen, so a call that stops adds a line below it.
    was_frozen: bool,
    /// A command has had the terminal, so the tree will not be shown whole.
    is_brief: bool,
}

#[derive(Default)]
enum Drawing {
    /// Drawing in place starts at the next change.
    #[default]
    Due,
    InPlace(ProgressBar),
    LineByLine,
}

struct LiveCall {
    /// `None` for a step that has not started.
    run_id: Option<RunId>,
    /// The calling run, and this call's key in it without an item's index.
    step: Option<(RunId, CallKey)>,
    /// The step has neither a condition nor a loop, so it cannot be left out.
    is_certain: bool,
    depth: usize,
    label: String,
    status: Status,
    since: Instant,
    seconds: Option<f64>,
    usual_seconds: Option<f64>,
    /// A permanent line on the screen shows this call's present status.
    is_printed: bool,
    /// In a brief tree the call needs no line, because its command's header or its own calls' lines stand for it.
    needs_no_line: bool,
    /// The line that its command is redrawing.
    progress: String,
}

impl LiveTree {
    pub fn new(estimates: Estimates) -> Self {
        Self {
            estimates,
            ..Self::default()
        }
    }

    /// How long the whole tree has left, if history says.
    pub fn time_left(&self) -> Option<String> {
        lock(&self.calls).first()?.time_left()
    }

    pub fn changed(&mut self, run: &Run) {
        let usual_seconds = match run.status() {
            Status::Running => self.estimates.usual_seconds(&run.tool_name),
            _ => None,
        };
        let mut calls = lock(&self.calls);
        let index = calls
            .iter()
            .rposition(|call| call.run_id == Some(run.run_id))
            .unwrap_or_else(|| insert(&mut calls, run));
        let call = &mut calls[index];
        call.status = run.status();
        call.since = Instant::now();
        call.seconds = run.duration_seconds;
        call.usual_seconds = usual_seconds;
        call.is_printed = false;
        call.progress.clear();
        let never_started = if run.status().is_final() {
            close_unstarted(&mut calls, index, run)
        } else {
            Vec::new()
        };

        let adds_line = match self.drawing {
            Drawing::LineByLine => run.status() != Status::Queued,
            Drawing::Due | Drawing::InPlace(_) => self.was_frozen && run.status().has_stopped(),
        };
        let mut lines = String::new();
        if adds_line {
            let shown = ancestors(&calls, index)
                .into_iter()
                .chain(never_started)
                .chain([index]);
            lines.extend(shown.filter_map(|index| calls[index].unprinted_line(self.is_brief)));
        }
        drop(calls);
        if !lines.is_empty() && !self.print_above(lines.as_bytes()) {
            out::stderr_bytes(lines.as_bytes());
        }
        if let Drawing::Due = self.drawing {
            self.drawing = Drawing::InPlace(self.start_drawing());
        }
    }

    /// Shows a list's steps before they start.
    pub fn plan(&mut self, caller: RunId, list: StepList, steps: &[&Step]) {
        let mut calls = lock(&self.calls);
        let (index, depth) = below(&calls, Some(caller));
        let is_known =
            |step: &Option<(RunId, CallKey)>| calls[..index].iter().any(|call| call.step == *step);
        let unstarted = |step: &&Step| LiveCall {
            run_id: None,
            step: Some((caller, CallKey::step(list, &step.id, None))),
            is_certain: step.condition.is_none() && step.for_each.is_none(),
            depth,
            label: step.label().to_owned(),
            status: Status::Queued,
            since: Instant::now(),
            seconds: None,
            usual_seconds: None,
            is_printed: false,
            needs_no_line: false,
            progress: String::new(),
        };
        let new: Vec<LiveCall> = steps
            .iter()
            .take(MOST_PLANNED)
            .map(unstarted)
            .filter(|call| !is_known(&call.step))
            .collect();
        calls.splice(index..index, new);
    }

    /// Prints whole lines above a tree that is being redrawn. Returns false, and prints nothing, if none is.
    pub fn print_above(&self, lines: &[u8]) -> bool {
        let Drawing::InPlace(bar) = &self.drawing else {
            return false;
        };
        bar.suspend(|| out::stderr_bytes(lines));
        true
    }

    pub fn show_progress(&self, run_id: RunId, line: &str) {
        if let Some(call) = find(&mut lock(&self.calls), run_id) {
            call.progress = safe(&console::strip_ansi_codes(line));
        }
    }

    /// Erases the tree, so that this run's command can use the terminal.
    pub fn yield_terminal(&mut self, run_id: RunId, has_header: bool) {
        self.is_brief = true;
        if let Some(call) = find(&mut lock(&self.calls), run_id) {
            call.needs_no_line |= has_header;
        }
        self.freeze();
    }

    /// Stops redrawing, and leaves the tree on the screen as it stands.
    pub fn freeze(&mut self) {
        self.was_frozen = true;
        if let Drawing::InPlace(bar) = std::mem::replace(&mut self.drawing, Drawing::LineByLine) {
            bar.disable_steady_tick();
            bar.finish_and_clear();
        }
        let lines: String = lock(&self.calls)
            .iter_mut()
            .filter_map(|call| call.unprinted_line(self.is_brief))
            .collect();
        out::stderr_bytes(lines.as_bytes());
    }

    /// Lets redrawing start again, now that no command has the terminal.
    pub fn resume(&mut self) {
        if let Drawing::LineByLine = self.drawing {
            self.drawing = Drawing::Due;
        }
    }

    fn start_drawing(&self) -> ProgressBar {
        let calls = Arc::clone(&self.calls);
        let start = Instant::now();
        let draw = move |_: &ProgressState, target: &mut dyn std::fmt::Write| {
            // A command often takes the terminal at once, and a tree drawn just before that would flicker.
            if start.elapsed() < FRAME {
                return;
            }
            // Frames would pile up for a terminal that is stalled, as by Ctrl-S.
            if out::has_backlog(Stream::Stderr) {
                return;
            }
            let calls = lock(&calls);
            let calls: Vec<&LiveCall> = calls
                .iter()
                .filter(|call| !(call.is_printed && call.status.has_stopped()))
                .collect();
            let begun = calls
                .iter()
                .rposition(|call| call.run_id.is_some())
                .unwrap_or(0);
            let end = calls.len().min(MOST_LINES.max(begun + MOST_LINES / 2));
            let is_shown = |(index, call): &(usize, &&LiveCall)| {
                index + MOST_LINES >= end || call.status == Status::Running
            };
            let shown = calls[..end]
                .iter()
                .enumerate()
                .filter(is_shown)
                .take(2 * MOST_LINES);
            let _ = target.write_str(
                &shown
                    .map(|(_, call)| call.moving_lines())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        };
        let style = ProgressStyle::with_template("{tree}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::with_draw_target(None, progress::target())
            .with_style(style.with_key("tree", draw));
        bar.enable_steady_tick(FRAME);
        bar
    }
}

fn find(calls: &mut [LiveCall], run_id: RunId) -> Option<&mut LiveCall> {
    calls.iter_mut().rfind(|call| call.run_id == Some(run_id))
}

/// The index after all the descendants of a run, and the depth of its direct calls.
fn below(calls: &[LiveCall], parent: Option<RunId>) -> (usize, usize) {
    let parent = calls
        .iter()
        .rposition(|call| parent.is_some() && call.run_id == parent);
    let depth = parent.map_or(0, |parent| calls[parent].depth + 1);
    (
        parent.map_or(calls.len(), |parent| end_of(calls, parent)),
        depth,
    )
}

/// The index after the last descendant of a call.
fn end_of(calls: &[LiveCall], index: usize) -> usize {
    (index + 1..calls.len())
        .find(|later| calls[*later].depth <= calls[index].depth)
        .unwrap_or(calls.len())
}

/// The indexes of the calls that lead to this one, from the root down.
fn ancestors(calls: &[LiveCall], index: usize) -> Vec<usize> {
    let caller = |index: &usize| {
        let depth = calls[*index].depth;
        calls[..*index].iter().rposition(|call| call.depth < depth)
    };
    let mut found: Vec<usize> = std::iter::successors(caller(&index), caller).collect();
    found.reverse();
    found
}

/// Gives a final status to the steps that an ended run never started, and returns their indexes.
fn close_unstarted(calls: &mut [LiveCall], index: usize, run: &Run) -> Vec<usize> {
    let is_unstarted = |call: &LiveCall| {
        call.run_id.is_none()
            && call
                .step
                .as_ref()
                .is_some_and(|(caller, _)| *caller == run.run_id)
    };
    let places: Vec<usize> = (index..calls.len())
        .filter(|later| is_unstarted(&calls[*later]))
        .collect();
    for place in &places {
        let call = &mut calls[*place];
        // Such a step's result came from another caller's `deps`, or from the run that this one retries.
        let was_done = call.is_certain && run.status().is_success();
        call.status = if was_done {
            Status::Completed
        } else {
            Status::Skipped
        };
        call.is_printed = false;
    }
    places
}

/// Puts a new call in its planned step's place, or else after its parent's descendants, and returns its index.
fn insert(calls: &mut Vec<LiveCall>, run: &Run) -> usize {
    let step = run
        .parent_run_id
        .zip(run.call.clone().map(CallKey::without_item));
    let (index, depth) = match calls
        .iter()
        .rposition(|call| step.is_some() && call.step == step)
    {
        Some(unstarted) if calls[unstarted].run_id.is_none() => {
            (unstarted, calls.remove(unstarted).depth)
        }
        // An item that has ended and been printed is replaced, so that a long loop does not make the list grow.
        Some(sibling) if calls[sibling].is_printed && calls[sibling].status.is_final() => {
            let depth = calls[sibling].depth;
            calls.drain(sibling..end_of(calls, sibling));
            (sibling, depth)
        }
        Some(sibling) => (end_of(calls, sibling), calls[sibling].depth),
        None => below(calls, run.parent_run_id),
    };
    if let Some(parent) = run.parent_run_id.and_then(|parent| find(calls, parent)) {
        parent.needs_no_line = true;
    }
    let label = format::call_title(run);
    let run_id = Some(run.run_id);
    let since = Instant::now();
    calls.insert(
        index,
        LiveCall {
            run_id,
            step,
            is_certain: true,
            depth,
            label,
            status: run.status(),
            since,
            seconds: None,
            usual_seconds: None,
            is_printed: false,
            needs_no_line: false,
            progress: String::new(),
        },
    );
    index
}

impl LiveCall {
    /// The call's line, unless that has been printed or is not needed. The call then counts as printed.
    fn unprinted_line(&mut self, is_brief: bool) -> Option<String> {
        if (is_brief && !self.status.has_stopped()) || std::mem::replace(&mut self.is_printed, true)
        {
            return None;
        }
        if is_brief && self.needs_no_line && self.status != Status::Skipped {
            return None;
        }
        let depth = if is_brief { 0 } else { self.depth };
        Some(self.line(depth, false) + "\n")
    }

    fn time_left(&self) -> Option<String> {
        Some(estimate::in_words(
            self.usual_seconds?,
            self.since.elapsed(),
        ))
    }

    fn moving_lines(&self) -> String {
        let line = self.line(self.depth, true);
        if self.progress.is_empty() {
            return line;
        }
        let progress = format!("{}{}", "  ".repeat(self.depth + 1), self.progress);
        let columns = Term::stderr().size().1.into();
        format!("{line}\n{}", truncate_str(&progress, columns, "…"))
    }

    fn line(&self, depth: usize, is_moving: bool) -> String {
        if self.run_id.is_none() {
            let state = match self.status {
                Status::Queued => "not started",
                Status::Completed => "already done",
                _ => "not run",
            };
            let line = format!("{}· {}  {state}", "  ".repeat(depth), self.label);
            return style(truncate_str(&line, Term::stderr().size().1.into(), "…"))
                .dim()
                .for_stderr()
                .to_string();
        }
        let elapsed = self.since.elapsed();
        let paint = format::status_style(self.status).for_stderr();
        let (mark, seconds) = match self.status {
            Status::Running if is_moving => (
                SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()],
                Some(elapsed.as_secs_f64()),
            ),
            status if status.is_final() => (format::status_mark(status), self.seconds),
            status => (format::status_mark(status), None),
        };
        let mut took = seconds
            .map(|seconds| format!(" {}", format::duration(seconds)))
            .unwrap_or_default();
        let mut reserved = 28;
        if is_moving && let Some(left) = self.time_left() {
            reserved += left.len() + 2;
            took += &format!(", {left}");
        }
        let indent = "  ".repeat(depth);
        let status = paint.apply_to(self.status);
        let room = usize::from(Term::stderr().size().1)
            .saturating_sub(indent.len() + reserved)
            .max(16);
        format!(
            "{indent}{} {}  {status}{took}",
            paint.apply_to(mark),
            truncate_str(&self.label, room, "…")
        )
    }
}

fn lock(calls: &Mutex<Vec<LiveCall>>) -> MutexGuard<'_, Vec<LiveCall>> {
    calls.lock().unwrap_or_else(PoisonError::into_inner)
}
