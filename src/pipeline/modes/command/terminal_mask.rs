//! Masks what goes to a terminal, and keeps its escape sequences. A secret is found even if a colour starts inside it.

use super::escape_filter::EscapeFilter;
use crate::mask::{Mask, MaskedStream};

/// A prompt may end with the first letters of a secret. So few of them give nothing away.
const HARMLESS_BYTES: usize = 2;

pub struct TerminalMask<'a> {
    escape_filter: EscapeFilter,
    text_mask: MaskedStream<'a>,
    /// A link or a title may hold a secret too.
    sequence_mask: MaskedStream<'a>,
    /// The text that may be the start of a secret, with the sequences in and after it.
    waiting: Vec<(u8, ByteKind)>,
}

#[derive(Clone, Copy, PartialEq)]
enum ByteKind {
    Text,
    /// Text that `show_harmless` has let out.
    ShownText,
    Sequence,
}

impl<'a> TerminalMask<'a> {
    pub fn new(mask: &'a Mask) -> Self {
        Self {
            escape_filter: EscapeFilter::default(),
            text_mask: mask.stream(),
            sequence_mask: mask.stream(),
            waiting: Vec::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut shown = Vec::with_capacity(bytes.len());
        if self.escape_filter.is_all_text(bytes) {
            self.push_text(bytes, &mut shown);
            return shown;
        }
        let are_text: Vec<bool> = bytes
            .iter()
            .map(|&byte| self.escape_filter.is_text(byte))
            .collect();
        let mut rest = bytes;
        for stretch in are_text.chunk_by(|a, b| a == b) {
            let (part, after) = rest.split_at(stretch.len());
            rest = after;
            if stretch[0] {
                self.push_text(part, &mut shown);
                continue;
            }
            let mut sequence = self.sequence_mask.push(part).into_owned();
            if !rest.is_empty() || self.escape_filter == EscapeFilter::Text {
                sequence.extend(self.sequence_mask.finish());
            }
            if self.waiting.iter().any(|(_, kind)| *kind == ByteKind::Text) {
                self.waiting
                    .extend(sequence.into_iter().map(|byte| (byte, ByteKind::Sequence)));
            } else {
                shown.extend(sequence);
            }
        }
        shown
    }

    /// Lets out the few bytes that the mask holds back, for when the command has gone quiet, as at a prompt.
    pub fn show_harmless(&mut self) -> Vec<u8> {
        let mut shown = Vec::new();
        if self.text_mask.held() > HARMLESS_BYTES {
            return shown;
        }
        for (byte, kind) in std::mem::take(&mut self.waiting) {
            if kind != ByteKind::ShownText {
                shown.push(byte);
            }
            if kind != ByteKind::Sequence {
                self.waiting.push((byte, ByteKind::ShownText));
            }
        }
        shown
    }

    pub fn finish(&mut self) -> Vec<u8> {
        let mut shown = Vec::new();
        let masked = self.text_mask.finish();
        self.release(&masked, &mut shown);
        shown.extend(self.sequence_mask.finish());
        shown
    }

    fn push_text(&mut self, text: &[u8], shown: &mut Vec<u8>) {
        let masked = self.text_mask.push(text);
        let as_text = |byte: &u8| (*byte, ByteKind::Text);
        if self.waiting.is_empty() {
            shown.extend_from_slice(&masked);
            let held = &text[text.len() - self.text_mask.held()..];
            self.waiting.extend(held.iter().map(as_text));
        } else {
            self.waiting.extend(text.iter().map(as_text));
            self.release(&masked, shown);
        }
    }

    /// Shows the waiting bytes that the mask no longer holds. `masked` is what the mask has made of their text.
    fn release(&mut self, masked: &[u8], shown: &mut Vec<u8>) {
        let mut end = self.waiting.len();
        let mut held = self.text_mask.held();
        while held > 0 {
            end -= 1;
            if self.waiting[end].1 != ByteKind::Sequence {
                held -= 1;
            }
        }
        let released: Vec<(u8, ByteKind)> = self.waiting.drain(..end).collect();
        let bytes_of = |kinds: &[ByteKind]| -> Vec<u8> {
            let wanted = released.iter().filter(|(_, kind)| kinds.contains(kind));
            wanted.map(|(byte, _)| *byte).collect()
        };
        if bytes_of(&[ByteKind::ShownText, ByteKind::Text]) == masked {
            shown.extend(bytes_of(&[ByteKind::Text, ByteKind::Sequence]));
            return;
        }
        let early = bytes_of(&[ByteKind::ShownText]);
        shown.extend(masked.strip_prefix(&early[..]).unwrap_or(masked));
        shown.extend(bytes_of(&[ByteKind::Sequence]));
    }
}
