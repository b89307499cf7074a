//! How things look in a terminal. Users' and models' text passes through `safe` on its way there.

pub mod annotation;
pub mod approval;
pub mod calendar;
mod csv;
pub mod decide;
pub mod dry_run;
pub mod estimate;
pub mod first_request;
pub mod format;
pub mod graph;
pub mod handlers;
pub mod header;
pub mod live;
pub mod message;
pub mod out;
pub mod progress;
pub mod prompt;
pub mod prose;
pub mod result;
pub mod schedule;
pub mod sections;
mod spool;
pub mod stream;
pub mod table;
mod verbatim;

/// Shows control characters as text, so that they cannot move the cursor, retitle the window or reorder a line.
pub fn safe(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(letter.escape_unicode())
            }
            _ if letter.is_control() => shown.push_str(&format!("\\x{:02x}", u32::from(letter))),
            _ => shown.push(letter),
        }
    }
    shown
}
