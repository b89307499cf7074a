//! Where progress bars are drawn. indicatif would write to the terminal itself, and wait while that is stalled.

use std::io;

use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle, TermLike};
use parking_lot::Mutex;

use super::out;

const FRAMES_PER_SECOND: u8 = 20;

/// A bar on standard error that is erased when it is dropped.
pub fn bar(template: &str, length: u64) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(Some(length), target())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// Standard error, if that is a terminal that can redraw.
pub fn target() -> ProgressDrawTarget {
    if ProgressDrawTarget::stderr().is_hidden() {
        return ProgressDrawTarget::hidden();
    }
    ProgressDrawTarget::term_like_with_hz(Box::new(ProgressFrame::default()), FRAMES_PER_SECOND)
}

/// What has been drawn since the last flush.
#[derive(Debug, Default)]
struct ProgressFrame(Mutex<String>);

impl ProgressFrame {
    fn move_cursor(&self, cells: usize, direction: char) -> io::Result<()> {
        if cells == 0 {
            return Ok(());
        }
        self.write_str(&format!("\x1b[{cells}{direction}"))
    }
}

impl TermLike for ProgressFrame {
    fn width(&self) -> u16 {
        Term::stderr().size().1
    }

    fn height(&self) -> u16 {
        Term::stderr().size().0
    }

    fn move_cursor_up(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'A')
    }

    fn move_cursor_down(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'B')
    }

    fn move_cursor_right(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'C')
    }

    fn move_cursor_left(&self, cells: usize) -> io::Result<()> {
        self.move_cursor(cells, 'D')
    }

    fn write_line(&self, line: &str) -> io::Result<()> {
        self.write_str(&format!("{line}\n"))
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.lock().push_str(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        out::stderr_bytes(std::mem::take(&mut *self.0.lock()).as_bytes());
        Ok(())
    }
}
