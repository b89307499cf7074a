//! The steps' headers in a log, where no line can be changed afterwards.
//!
//! A step's first output waits a moment, so that a quick step has one header with its time. A longer one gets a
//! second line at its end. On GitHub Actions each step is a group.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{format, out};
use crate::domain::{RunId, Status};

const OUTPUT_WAIT: Duration = Duration::from_millis(100);
/// A step that has written nothing is announced after this long.
const SILENT_WAIT: Duration = Duration::from_secs(2);
/// Groups cannot overlap, so the output of steps that run side by side is shown in batches.
const BATCH_WAIT: Duration = Duration::from_secs(30);
const HELD_BYTES: usize = 64 * 1024;

pub struct LogSections {
    has_groups: bool,
    running: HashMap<RunId, Section>,
}

struct Section {
    title: String,
    since: Instant,
    is_alone: bool,
    /// The header has been printed, and output goes straight through.
    is_open: bool,
    held: Vec<u8>,
    held_since: Option<Instant>,
    is_mid_line: bool,
}

impl LogSections {
    pub fn new(has_groups: bool) -> Self {
        Self {
            has_groups,
            running: HashMap::new(),
        }
    }

    pub fn start(&mut self, run_id: RunId, title: String, is_alone: bool) {
        let section = Section {
            title: title.replace('\n', " "),
            since: Instant::now(),
            is_alone,
            // The lines of steps that run side by side have labels, so they need no header first.
            is_open: !is_alone && !self.has_groups,
            held: Vec::new(),
            held_since: None,
            is_mid_line: false,
        };
        self.running.insert(run_id, section);
    }

    pub fn write(&mut self, run_id: RunId, bytes: &[u8]) {
        let Some(section) = self.running.get_mut(&run_id) else {
            return out::stderr_bytes(bytes);
        };
        section.is_mid_line = !bytes.ends_with(b"\n");
        if section.is_open {
            return out::stderr_bytes(bytes);
        }
        section.held.extend_from_slice(bytes);
        section.held_since.get_or_insert_with(Instant::now);
        if section.held.len() > HELD_BYTES {
            section.show_so_far(self.has_groups);
        }
    }

    /// Shows what has waited long enough.
    pub fn tick(&mut self, run_id: RunId) {
        let Some(section) = self.running.get_mut(&run_id) else {
            return;
        };
        let is_due = match (section.held_since, section.is_alone) {
            _ if section.is_open => false,
            (Some(since), true) => since.elapsed() >= OUTPUT_WAIT,
            (Some(since), false) => since.elapsed() >= BATCH_WAIT,
            (None, is_alone) => is_alone && section.since.elapsed() >= SILENT_WAIT,
        };
        if is_due {
            section.show_so_far(self.has_groups);
        }
    }

    pub fn end(&mut self, run_id: RunId, status: Status) {
        let Some(section) = self.running.remove(&run_id) else {
            return;
        };
        let line = format::step_end(&section.title, status, section.since.elapsed());
        let (opening, closing) = marks(self.has_groups);
        let newline = if section.is_mid_line { "\n" } else { "" };
        if section.is_open {
            return out::stderr_line(format_args!("{newline}{closing}{line}"));
        }
        let head = format!("{opening}{line}\n");
        let foot = format!("{newline}{closing}");
        out::stderr_bytes(&[head.as_bytes(), &section.held, foot.as_bytes()].concat());
    }
}

impl Section {
    fn show_so_far(&mut self, has_groups: bool) {
        let (opening, closing) = marks(has_groups);
        let head = format!("{opening}{}\n", format::step_start(&self.title));
        let foot = if self.is_alone { "" } else { closing };
        out::stderr_bytes(&[head.as_bytes(), &self.held, foot.as_bytes()].concat());
        self.held.clear();
        self.held_since = None;
        self.is_open = self.is_alone;
    }
}

/// What stands before a header, and after the output.
fn marks(has_groups: bool) -> (&'static str, &'static str) {
    if has_groups {
        ("::group::", "::endgroup::\n")
    } else {
        ("", "")
    }
}
