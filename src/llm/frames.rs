//! Cuts a streamed body into its JSON texts: server-sent events, or one text on each line.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Framing {
    Events,
    Lines,
}

impl Framing {
    /// `None` for a body that is not streamed.
    pub fn of(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim() {
            "text/event-stream" => Some(Self::Events),
            "application/x-ndjson" => Some(Self::Lines),
            _ => None,
        }
    }
}

pub struct Frames {
    framing: Framing,
    line: Vec<u8>,
    data: Vec<u8>,
    /// The stream has said `[DONE]`.
    pub is_done: bool,
}

impl Frames {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            line: Vec::new(),
            data: Vec::new(),
            is_done: false,
        }
    }

    /// Takes the next bytes of the body, and gives the JSON texts that they complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let mut texts = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                break;
            }
            let line = std::mem::take(&mut self.line);
            match line.strip_prefix(b"data:") {
                _ if self.framing == Framing::Lines => texts.push(line),
                Some(data) => self.data.extend_from_slice(data),
                None if line.trim_ascii().is_empty() => texts.push(std::mem::take(&mut self.data)),
                None => {}
            }
        }
        if let Some(end) = texts.iter().position(|text| text.trim_ascii() == b"[DONE]") {
            texts.truncate(end);
            self.is_done = true;
        }
        texts.retain(|text| !text.trim_ascii().is_empty());
        texts
    }
}
