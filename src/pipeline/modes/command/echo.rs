//! Echoes what a command writes to the standard error of whoever watches.

use super::labelled::Labelled;
use crate::domain::{CommandAction, OutputFormat, Stream};
use crate::limits;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::Echo;

const CUT: &[u8] = b"[... the rest is not shown: see `tools runs logs`]\n";

/// Sends a command's output to the route. The bytes must be masked already.
pub struct EchoWriter<'a> {
    permit: &'a Permit<'a>,
    /// One for each stream, if the command runs beside others.
    labelled: Option<[Labelled<'a>; 2]>,
    /// How much more of standard output is shown. `None` when none is.
    room: Option<usize>,
    is_mid_line: bool,
    /// The line that the route was last told is being redrawn.
    progress: String,
    /// How many bytes the route has been given.
    pub sent: usize,
}

impl<'a> EchoWriter<'a> {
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
            .map(|label| [Labelled::new(label), Labelled::new(label)]);
        Self {
            permit,
            labelled,
            room,
            is_mid_line: false,
            progress: String::new(),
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

    /// Ends the echo, and returns whether all of standard output was shown.
    pub fn finish(mut self) -> bool {
        // On a terminal the route ends the line, since it knows what else is there.
        if self.labelled.is_some() || !self.permit.frontend().terminal_streams.stderr {
            self.end_line();
        }
        if let Some(labelled) = &mut self.labelled {
            let rest = labelled[Stream::Stderr as usize].finish();
            self.tell(Stream::Stderr, &rest);
        }
        self.room.is_some()
    }

    /// Tells the route that the command goes on, and how its progress bar stands.
    pub fn tick(&mut self) {
        let frontend = self.permit.frontend();
        let run_id = self.permit.run_id();
        frontend.send(Update::CommandRuns(run_id));
        let mut streams = self.labelled.iter().flatten();
        let progress = streams.find_map(Labelled::progress).unwrap_or_default();
        if progress != self.progress {
            frontend.send(Update::Progress(run_id, &progress));
            self.progress = progress;
        }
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
            self.sent += bytes.len();
            self.permit.frontend().send(Update::Echo {
                run_id: self.permit.run_id(),
                stream,
                bytes,
            });
        }
    }
}
