//! The characters that every service accepts in the name of a tool or the id of a call.

use crate::domain::WIRE_NAME_LENGTH;

pub fn is_wire_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

/// `written` with each illegal character replaced. A model can invent any name, and the services refuse a history
/// that repeats an illegal one.
pub fn legal_name(written: &str) -> String {
    let letters = written
        .chars()
        .map(|letter| if is_wire_letter(letter) { letter } else { '_' });
    if written.is_empty() {
        "_".into()
    } else {
        letters.take(WIRE_NAME_LENGTH).collect()
    }
}
