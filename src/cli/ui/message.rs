//! Reads one turn of a conversation at the terminal: a typed line, or a pasted text of any number of lines.
//!
//! The terminal's own line editing is off meanwhile, because it drops what follows 4,095 bytes of a line.

use std::io::Stdin;
use std::os::fd::AsFd;

use nix::sys::termios::{
    LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr,
};

use super::{out, prompt};
use crate::error::{Context, Result};
use crate::stop::Stop;

const MARK_PASTES: &[u8] = b"\x1b[?2004h";
const STOP_MARKING_PASTES: &[u8] = b"\x1b[?2004l";
const PASTE_START: &[u8] = b"[200~";
const PASTE_END: &[u8] = b"[201~";
const ESCAPE: u8 = 0x1b;
/// Ctrl-D, and what Linux makes of one that was typed ahead.
const END_KEYS: [u8; 2] = [0x04, 0];
const ERASE_KEYS: [u8; 2] = [0x7f, 0x08];
const ERASE_WORD: u8 = 0x17;
const ERASE_LINE: u8 = 0x15;

/// Gives the terminal its modes back when it is dropped.
struct Keyboard {
    stdin: Stdin,
    before: Termios,
}

/// Reads one message and trims it. Returns `None` at the end of input.
pub fn read(question: &str, stop: &Stop) -> Result<Option<String>> {
    let keyboard = Keyboard::take()?;
    out::stderr_bytes(question.as_bytes());
    let mut message = Vec::new();
    let mut is_pasting = false;
    loop {
        let Some(byte) = keyboard.next(stop)? else {
            return Ok(None);
        };
        match byte {
            ESCAPE => match keyboard.sequence(stop)?.as_slice() {
                PASTE_START => is_pasting = true,
                PASTE_END => is_pasting = false,
                _ => {}
            },
            // In a terminal that does not mark a paste, its next line is there sooner than anyone can type.
            b'\n' if !is_pasting && !keyboard.has_more() => break,
            byte if byte >= b' ' && !ERASE_KEYS.contains(&byte) || b"\n\t".contains(&byte) => {
                message.push(byte);
                out::stderr_bytes(&[byte]);
            }
            _ if is_pasting => {}
            byte if END_KEYS.contains(&byte) && message.is_empty() => return Ok(None),
            byte if END_KEYS.contains(&byte) => break,
            key => erase(&mut message, key),
        }
    }
    out::stderr_line("");
    Ok(Some(String::from_utf8_lossy(&message).trim().to_owned()))
}

/// Handles an erasing key. Like the terminal's own editing, it stays within the last line.
fn erase(message: &mut Vec<u8>, key: u8) {
    let start = memchr::memrchr(b'\n', message).map_or(0, |end| end + 1);
    let line = String::from_utf8_lossy(&message[start..]).into_owned();
    let kept = match key {
        ERASE_LINE => "",
        ERASE_WORD => line
            .trim_end()
            .trim_end_matches(|letter: char| !letter.is_whitespace()),
        key if ERASE_KEYS.contains(&key) => {
            &line[..line.floor_char_boundary(line.len().saturating_sub(1))]
        }
        _ => return,
    };
    out::stderr_bytes(&b"\x08 \x08".repeat(console::measure_text_width(&line[kept.len()..])));
    message.truncate(start);
    message.extend(kept.as_bytes());
}

impl Keyboard {
    fn take() -> Result<Self> {
        let stdin = std::io::stdin();
        let before = tcgetattr(&stdin).context(|| "cannot read the terminal".into())?;
        let keyboard = Self { stdin, before };
        keyboard.claim();
        Ok(keyboard)
    }

    /// Turns line editing and echo off. This is repeated, because a shell restores its own modes while we are
    /// suspended.
    fn claim(&self) {
        let editing = LocalFlags::ICANON | LocalFlags::ECHO;
        if tcgetattr(&self.stdin).is_ok_and(|now| now.local_flags.intersects(editing)) {
            let mut modes = self.before.clone();
            modes.local_flags.remove(editing);
            modes.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
            modes.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
            let _ = tcsetattr(&self.stdin, SetArg::TCSANOW, &modes);
            out::stderr_bytes(MARK_PASTES);
        }
    }

    fn has_more(&self) -> bool {
        prompt::is_readable(self.stdin.as_fd())
    }

    fn next(&self, stop: &Stop) -> Result<Option<u8>> {
        loop {
            stop.check().inspect_err(|_| out::stderr_line(""))?;
            if self.has_more() {
                let mut byte = [0];
                let has_read = nix::unistd::read(&self.stdin, &mut byte) == Ok(1);
                return Ok(has_read.then_some(byte[0]));
            }
            self.claim();
        }
    }

    /// Reads the rest of an escape sequence, such as the `[A` of an arrow key.
    fn sequence(&self, stop: &Stop) -> Result<Vec<u8>> {
        let mut sequence = Vec::new();
        while self.has_more()
            && let Some(byte) = self.next(stop)?
        {
            sequence.push(byte);
            let opens = sequence.len() == 1 && b"[O".contains(&byte);
            if !opens && !(b' '..b'@').contains(&byte) {
                break;
            }
        }
        Ok(sequence)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        out::stderr_bytes(STOP_MARKING_PASTES);
        let _ = tcsetattr(&self.stdin, SetArg::TCSANOW, &self.before);
    }
}
