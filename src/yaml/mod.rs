//! The only code that knows serde_yaml, which is no longer maintained and has gaps that are closed here:
//! it has no spans, lets a duplicate key win, leaves `<<` unmerged, expands aliases without a useful
//! bound, and forgets how a number was typed.

mod document;
mod locate;
mod node;
mod parse;
mod syntax_hint;

pub use document::{Document, Finding};
pub use node::{Node, Place};

use crate::error::{Context, Result};

/// Writes a value as a YAML document.
pub fn to_string(value: &impl serde::Serialize) -> Result<String> {
    serde_yaml::to_string(value).context(|| "cannot write YAML".into())
}

pub fn to_writer(writer: impl std::io::Write, value: &impl serde::Serialize) -> Result<()> {
    serde_yaml::to_writer(writer, value).context(|| "cannot write YAML".into())
}
