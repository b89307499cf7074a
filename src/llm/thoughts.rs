//! Local reasoning models open their text with their thoughts, between `<think>` and `</think>`.

const OPENING: &str = "<think>";
const CLOSING: &str = "</think>";

/// A whole text without its thoughts. A server whose template writes the opening tag sends only the closing one.
pub fn answer_in(text: &str) -> &str {
    let answer = match text.trim_start().strip_prefix(OPENING) {
        Some(rest) => rest.split_once(CLOSING),
        None => text
            .split_once("\n</think>\n")
            .filter(|(before, _)| !before.contains(OPENING)),
    };
    answer.map_or(text, |(_, answer)| answer.trim_start())
}

/// Removes the thoughts from a streamed text, if they begin with the opening tag.
#[derive(Default)]
pub struct ThoughtFilter {
    held: String,
    are_over: bool,
}

impl ThoughtFilter {
    /// Gives what may be shown now that `piece` has come. Text is held back while it may still be thoughts.
    pub fn leave_out(&mut self, piece: &str) -> String {
        if self.are_over {
            return piece.to_owned();
        }
        self.held.push_str(piece);
        let start = self.held.trim_start();
        let answer = answer_in(&self.held).trim_start();
        self.are_over =
            !OPENING.starts_with(start) && !answer.starts_with(OPENING) && !answer.is_empty();
        if self.are_over {
            answer.to_owned()
        } else {
            String::new()
        }
    }
}
