//! What a command writes, on its way to the standard error of whoever watches.

use crate::domain::{CommandAction, OutputFormat, Stream};
use crate::limits;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::Echo;

const CUT: &[u8] = b"[... the rest is not shown: see `tools runs logs`]\n";

/// Takes masked bytes.
pub struct Echoing<'a> {
    permit: &'a Permit<'a>,
    /// By stream.
    labelled: Option<[Labelled<'a>; 2]>,
    /// How much more of standard output is shown. `None` when none is.
    room: Option<usize>,
    is_mid_line: bool,
    /// How many bytes the route has been given.
    pub sent: usize,
}

impl<'a> Echoing<'a> {
    pub fn new(permit: &'a Permit<'a>, action: &CommandAction) -> Self {
        let is_seen = permit.frontend().is_by_hand
            && !permit.is_root()
            && action.output == OutputFormat::Text;
        let room = match permit.lineage().echo {
            Echo::All if is_seen => Some(usize::MAX),
            Echo::Start if is_seen => Some(limits::STORED_OUTPUT_BYTES),
            _ => None,
        };
        let labelled = permit
            .lineage()
            .label
            .as_deref()
            .map(|label| [label; 2].map(Labelled::new));
        Self {
            permit,
            labelled,
            room,
            is_mid_line: false,
            sent: 0,
        }
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        match (stream, self.room) {
            (Stream::Stderr, _) => self.send(stream, bytes),
            (Stream::Stdout, None) => {}
            (Stream::Stdout, Some(room)) => {
                self.room = room.checked_sub(bytes.len());
                self.send(stream, &bytes[..room.min(bytes.len())]);
                if self.room.is_none() {
                    self.end_line();
                    self.send(stream, CUT);
                }
            }
        }
    }

    /// Whether all of standard output was shown.
    pub fn finish(mut self) -> bool {
        self.end_line();
        if let Some(rest) = self
            .labelled
            .as_mut()
            .map(|labelled| labelled[Stream::Stderr as usize].finish())
        {
            self.tell(Stream::Stderr, &rest);
        }
        self.room.is_some()
    }

    fn end_line(&mut self) {
        if self.is_mid_line {
            self.send(Stream::Stdout, b"\n");
        }
    }

    fn send(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stdout && !bytes.is_empty() {
            self.is_mid_line = !bytes.ends_with(b"\n");
        }
        let lines = self
            .labelled
            .as_mut()
            .map(|labelled| labelled[stream as usize].push(bytes));
        self.tell(stream, lines.as_deref().unwrap_or(bytes));
    }

    fn tell(&mut self, stream: Stream, bytes: &[u8]) {
        if !bytes.is_empty() {
            let update = if stream == Stream::Stdout {
                Update::StepOutput(bytes)
            } else {
                Update::Output { stream, bytes }
            };
            self.sent += bytes.len();
            self.permit.frontend().send(update);
        }
    }
}

/// One stream of a command that runs beside others: whole lines, each with the command's label.
struct Labelled<'a> {
    label: &'a str,
    unfinished: Vec<u8>,
}

impl<'a> Labelled<'a> {
    fn new(label: &'a str) -> Self {
        Self {
            label,
            unfinished: Vec::new(),
        }
    }

    /// The lines that these bytes complete.
    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= limits::LOG_LINE_BYTES {
                lines.append(&mut self.finish());
            }
        }
        lines
    }

    fn finish(&mut self) -> Vec<u8> {
        let line = std::mem::take(&mut self.unfinished);
        let end: &[u8] = if line.ends_with(b"\n") { b"" } else { b"\n" };
        if line.is_empty() {
            line
        } else {
            [b"[", self.label.as_bytes(), b"] ", &line, end].concat()
        }
    }
}
