//! A run's tree of calls on standard error, as it changes.
//!
//! It is redrawn in place until something else needs the terminal: a command, which may prompt, or a
//! question. Then it is left standing, and each later change adds a line.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::{format, out, safe};
use crate::domain::{Run, RunId, Status};

const FRAME: Duration = Duration::from_millis(80);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
/// Older finished calls give way while the tree is redrawn, since it must fit the screen.
const MOST_LINES: usize = 16;

#[derive(Default)]
pub struct Live {
    calls: Arc<Mutex<Vec<Call>>>,
    drawing: Drawing,
}

#[derive(Default)]
enum Drawing {
    #[default]
    NotYet,
    InPlace(ProgressBar),
    LineByLine,
}

struct Call {
    run_id: RunId,
    depth: usize,
    label: String,
    status: Status,
    since: Instant,
    seconds: Option<f64>,
}

impl Live {
    pub fn changed(&mut self, run: &Run) {
        let mut calls = lock(&self.calls);
        let index = calls
            .iter()
            .rposition(|call| call.run_id == run.run_id)
            .unwrap_or_else(|| insert(&mut calls, run));
        let call = &mut calls[index];
        (call.status, call.since, call.seconds) = (run.status, Instant::now(), run.duration_seconds);
        let line = call.line(false);
        drop(calls);
        match &self.drawing {
            Drawing::NotYet => self.drawing = Drawing::InPlace(self.start_drawing()),
            Drawing::InPlace(bar) => bar.tick(),
            Drawing::LineByLine if run.status == Status::Queued => {}
            Drawing::LineByLine => out::aside(line),
        }
    }

    /// A line about a call that stays on the screen: above the tree, or in its turn.
    pub fn remark(&self, run: &Run, text: impl Display) {
        if let Drawing::InPlace(bar) = &self.drawing {
            return bar.suspend(|| out::aside(text));
        }
        let depth =
            lock(&self.calls).iter().rfind(|call| call.run_id == run.run_id).map_or(0, |call| call.depth);
        out::aside(format_args!("{}{text}", "  ".repeat(depth)));
    }

    /// Leaves the tree on the screen as it stands.
    pub fn settle(&mut self) {
        if let Drawing::InPlace(bar) = std::mem::replace(&mut self.drawing, Drawing::LineByLine) {
            bar.disable_steady_tick();
            bar.finish_and_clear();
            lock(&self.calls).iter().for_each(|call| out::aside(call.line(false)));
        }
    }

    fn start_drawing(&self) -> ProgressBar {
        let calls = Arc::clone(&self.calls);
        let draw = move |_: &ProgressState, target: &mut dyn std::fmt::Write| {
            let calls = lock(&calls);
            let shown = calls
                .iter()
                .enumerate()
                .filter(|(index, call)| index + MOST_LINES >= calls.len() || call.status == Status::Running);
            let _ = target.write_str(&shown.map(|(_, call)| call.line(true)).collect::<Vec<_>>().join("\n"));
        };
        let style =
            ProgressStyle::with_template("{tree}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style.with_key("tree", draw));
        bar.enable_steady_tick(FRAME);
        bar
    }
}

/// Puts a new call after everything below its parent, and says where.
fn insert(calls: &mut Vec<Call>, run: &Run) -> usize {
    let parent = calls.iter().rposition(|call| Some(call.run_id) == run.parent_run_id);
    let depth = parent.map_or(0, |parent| calls[parent].depth + 1);
    let index = parent
        .and_then(|parent| (parent + 1..calls.len()).find(|index| calls[*index].depth < depth))
        .unwrap_or(calls.len());
    let input = style(safe(&format::input(&run.scope, 48))).dim().for_stderr();
    let label =
        if run.scope.is_empty() { run.tool_name.to_string() } else { format!("{} {input}", run.tool_name) };
    calls.insert(
        index,
        Call { run_id: run.run_id, depth, label, status: run.status, since: Instant::now(), seconds: None },
    );
    index
}

impl Call {
    fn line(&self, is_moving: bool) -> String {
        let (elapsed, paint) = (self.since.elapsed(), format::status_style(self.status).for_stderr());
        let (mark, seconds) = match self.status {
            Status::Running if is_moving => (
                SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()],
                Some(elapsed.as_secs_f64()),
            ),
            status => (format::status_mark(status), self.seconds.filter(|_| status.is_final())),
        };
        let took = seconds.map(|seconds| format!(" {}", format::duration(seconds))).unwrap_or_default();
        let (indent, status) = ("  ".repeat(self.depth), paint.apply_to(self.status));
        let room = usize::from(Term::stderr().size().1).saturating_sub(indent.len() + 28).max(16);
        format!("{indent}{} {}  {status}{took}", paint.apply_to(mark), truncate_str(&self.label, room, "…"))
    }
}

fn lock(calls: &Mutex<Vec<Call>>) -> MutexGuard<'_, Vec<Call>> {
    calls.lock().unwrap_or_else(PoisonError::into_inner)
}
