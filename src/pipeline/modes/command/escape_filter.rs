//! Takes a terminal's escape sequences out of a stream. Colours would clutter a log, and one inside a secret would hide
//! that from the mask.

use std::borrow::Cow;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;

/// A filter for one stream. Its state says where in an escape sequence the last piece ended.
#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub enum EscapeFilter {
    #[default]
    Text,
    Escape,
    /// After `ESC [`, as in a colour.
    Control,
    /// After `ESC ]`, as in a title or a link.
    Command,
}

impl EscapeFilter {
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_all_text(bytes) {
            return bytes.into();
        }
        let mut text = bytes.to_vec();
        text.retain(|&byte| self.is_text(byte));
        text.into()
    }

    pub fn is_all_text(self, bytes: &[u8]) -> bool {
        self == Self::Text && memchr::memchr(ESCAPE, bytes).is_none()
    }

    /// Takes the next byte, and returns whether it is outside any sequence.
    pub fn is_text(&mut self, byte: u8) -> bool {
        *self = match (*self, byte) {
            (_, ESCAPE) => Self::Escape,
            // No sequence outlasts its line, so a stray escape loses little.
            (Self::Text, _) | (_, b'\n') => {
                *self = Self::Text;
                return true;
            }
            (Self::Escape, b'[') => Self::Control,
            (Self::Escape, b']' | b'P' | b'_') => Self::Command,
            (Self::Escape, 0x20..0x30) | (Self::Control, 0x20..0x40) => *self,
            (Self::Escape | Self::Control, _) | (Self::Command, BELL) => Self::Text,
            (Self::Command, _) => Self::Command,
        };
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_go_wherever_the_stream_is_cut() {
        let written =
            "\x1b[1;31mré\x1b(B\x1b[m\x1b]8;;http://x\x1b\\d\x1b]0;title\x07\r\n\x1b]open\nend"
                .as_bytes();
        for cut in 0..written.len() {
            let mut filter = EscapeFilter::default();
            let (first, second) = written.split_at(cut);
            let text = [filter.push(first), filter.push(second)].concat();
            assert_eq!(text, "réd\r\n\nend".as_bytes());
        }
    }
}
