//! What a terminal would show of a program's output: no colour codes, and only the last state of a progress bar.
//!
//! `anstyle_parse` is the state machine of a VT100. This screen has no edges, so no line is wrapped or scrolled away.

use std::borrow::Cow;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// How far beyond a line's text the cursor can be moved. A few bytes must not make megabytes of blanks.
const WIDTH: usize = 200;

pub fn as_shown(output: &str) -> Cow<'_, str> {
    if !has_controls(output.as_bytes()) {
        return Cow::Borrowed(output);
    }
    let mut screen = VirtualScreen {
        lines: vec![Vec::new()],
        row: 0,
        column: 0,
        saved: (0, 0),
    };
    let mut parser = Parser::<DefaultCharAccumulator>::new();
    for byte in output.bytes() {
        parser.advance(&mut screen, byte);
    }
    let as_text = |line: &Vec<char>| String::from_iter(line).trim_end().to_owned();
    let lines: Vec<String> = screen.lines.iter().map(as_text).collect();
    Cow::Owned(lines.join("\n"))
}

/// Whether a terminal would show anything other than these bytes.
pub fn has_controls(output: &[u8]) -> bool {
    let is_control = |byte: &u8| byte.is_ascii_control() && !matches!(byte, b'\n' | b'\t');
    output.iter().any(is_control)
}

struct VirtualScreen {
    /// There is always at least one line.
    lines: Vec<Vec<char>>,
    row: usize,
    column: usize,
    saved: (usize, usize),
}

impl VirtualScreen {
    fn move_to(&mut self, row: usize, column: usize) {
        self.row = row.min(self.lines.len() - 1);
        self.column = column.min(self.lines[self.row].len().max(WIDTH));
    }

    fn erase_in_line(&mut self, part: usize) {
        let line = &mut self.lines[self.row];
        match part {
            0 => line.truncate(self.column),
            1 if self.column + 1 < line.len() => line[..=self.column.min(WIDTH)].fill(' '),
            _ => line.clear(),
        }
    }
}

impl Perform for VirtualScreen {
    fn print(&mut self, letter: char) {
        if letter.is_control() && letter != '\t' {
            return;
        }
        let line = &mut self.lines[self.row];
        if line.len() <= self.column {
            line.resize(self.column + 1, ' ');
        }
        line[self.column] = letter;
        self.column += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                if self.row + 1 == self.lines.len() {
                    self.lines.push(Vec::new());
                }
                self.move_to(self.row + 1, 0);
            }
            b'\r' => self.column = 0,
            b'\t' => self.print('\t'),
            b'\x08' => self.column = self.column.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, marks: &[u8], is_cut: bool, action: u8) {
        if is_cut || !marks.is_empty() {
            return;
        }
        let first = parameters.iter().flatten().next();
        let number = usize::from(first.copied().unwrap_or(0));
        let count = number.max(1);
        match action {
            b'A' => self.move_to(self.row.saturating_sub(count), self.column),
            b'B' => self.move_to(self.row + count, self.column),
            b'C' => self.move_to(self.row, self.column + count),
            b'D' => self.column = self.column.saturating_sub(count),
            b'E' => self.move_to(self.row + count, 0),
            b'F' => self.move_to(self.row.saturating_sub(count), 0),
            b'G' => self.move_to(self.row, count - 1),
            // Only the erasing of what is below the cursor is obeyed. In a terminal, the text of a cleared screen stays
            // in the scrollback.
            b'J' if number == 0 => {
                self.erase_in_line(0);
                self.lines.truncate(self.row + 1);
            }
            b'K' => self.erase_in_line(number),
            b's' => self.saved = (self.row, self.column),
            b'u' => self.move_to(self.saved.0, self.saved.1),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, marks: &[u8], _: bool, action: u8) {
        match (marks, action) {
            ([], b'7') => self.saved = (self.row, self.column),
            ([], b'8') => self.move_to(self.saved.0, self.saved.1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_on_the_screen_is_left() {
        for (output, shown) in [
            ("plain\ttext \n", "plain\ttext \n"),
            ("\x1b[1;31mFAILED\x1b[0m größer\r\n", "FAILED größer\n"),
            ("\r 10%\r 50%\r100%\ndone", "100%\ndone"),
            ("downloading\r\x1b[Kerror", "error"),
            ("12345\rab", "ab345"),
            ("wait |\x08/\x08-\x08ok", "wait ok"),
            (
                "a 1%\nb 1%\n\x1b[2A\x1b[2Ka 99%\n\x1b[2Kb 98%\n",
                "a 99%\nb 98%\n",
            ),
            ("one\ntwo\n\x1b[1F\x1b[Jend", "one\nend"),
            (
                "\x1b]8;;file:///a\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07\x1b(B\x00x",
                "link x",
            ),
            ("\x1b[?25l\x1b7 5%\x1b899%\x1b[?25h", "99%"),
        ] {
            assert_eq!(as_shown(output), shown, "{output:?}");
        }
    }

    #[test]
    fn moving_the_cursor_far_makes_little_text() {
        let output = "\x1b[65535B\x1b[65535Cx".repeat(1000);
        assert!(as_shown(&output).len() <= WIDTH + 1000);
    }
}
