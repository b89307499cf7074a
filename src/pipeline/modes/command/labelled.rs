//! Puts a label before each line of a command that runs beside others.

use crate::limits;

/// Progress bars send this after a carriage return. It is removed, since it would erase the label too.
const ERASE_LINE: &[u8] = b"\x1b[2K";

pub struct Labelled<'a> {
    label: &'a str,
    unfinished: Vec<u8>,
    /// A carriage return came last, so any text replaces the line.
    is_at_start: bool,
    is_redrawn: bool,
}

impl<'a> Labelled<'a> {
    pub fn new(label: &'a str) -> Self {
        Self {
            label,
            unfinished: Vec::new(),
            is_at_start: false,
            is_redrawn: false,
        }
    }

    /// The lines that these bytes complete, each as it was last drawn.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let (text, end) = match piece {
                [text @ .., end @ (b'\n' | b'\r')] => (text, Some(*end)),
                text => (text, None),
            };
            if !text.is_empty() && std::mem::take(&mut self.is_at_start) {
                self.unfinished.clear();
            }
            self.unfinished.extend_from_slice(text);
            if end == Some(b'\n') || self.unfinished.len() >= limits::LOG_LINE_BYTES {
                lines.append(&mut self.take_line());
            } else if end == Some(b'\r') {
                self.is_at_start = true;
                self.is_redrawn = true;
            }
        }
        lines
    }

    /// The unfinished line, if the command is redrawing it.
    pub fn progress(&self) -> Option<String> {
        if !self.is_redrawn {
            return None;
        }
        let text = String::from_utf8_lossy(&self.unfinished);
        Some(format!("[{}] {text}", self.label))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        if self.unfinished.is_empty() {
            return Vec::new();
        }
        self.take_line()
    }

    fn take_line(&mut self) -> Vec<u8> {
        let line = std::mem::replace(self, Self::new(self.label)).unfinished;
        let line = line.strip_prefix(ERASE_LINE).unwrap_or(&line);
        [b"[", self.label.as_bytes(), b"] ", line, b"\n"].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_shown_as_it_was_last_drawn() {
        let mut stream = Labelled::new("a");
        assert_eq!(stream.push(b"dos\r\n\n\r10%\r20"), b"[a] dos\n[a] \n");
        assert_eq!(stream.progress().unwrap(), "[a] 20");
        assert_eq!(stream.push(b"%\r\x1b[2Kdone\r"), b"");
        assert_eq!(stream.push(b"\nrest"), b"[a] done\n");
        assert_eq!(stream.progress(), None);
        assert_eq!(stream.finish(), b"[a] rest\n");
    }
}
