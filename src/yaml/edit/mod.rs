//! The editor of YAML text. It changes the lines of the fields that it is asked to set, and leaves comments and layout
//! as they are.
//!
//! Every function takes decoded text, whose lines end in `\n`, and returns the edited text. The caller writes the file.

mod document;
mod field;
mod inline;
mod outline;
#[cfg(test)]
mod tests;

pub use document::{with_all_fields, with_patch};
pub use field::with_field;
pub use inline::{parse_for_edit, with_inline_entry, with_inline_field};
