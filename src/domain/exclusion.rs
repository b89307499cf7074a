//! The globs of `notes_exclude`.

use globset::{Glob, GlobBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};

/// As in `.gitignore`, a glob without a slash matches at any depth, and a folder stands for all that is in it.
pub fn glob(written: &str) -> Result<Glob> {
    if written.starts_with(['~', '!']) || written.starts_with("../") {
        return Err(Error::broken(format!("`{written}` would match no file"))
            .hint("write the path from notes_dir on, such as Therapy/**"));
    }
    let trimmed = written.trim_end_matches("/**").trim_end_matches('/');
    let anywhere = if trimmed.contains('/') { "" } else { "**/" };
    let glob = format!(
        "{anywhere}{}",
        trimmed.trim_start_matches("./").trim_start_matches('/')
    );
    let built = GlobBuilder::new(&composed(&glob))
        .literal_separator(true)
        .case_insensitive(true)
        .build();
    built.map_err(|error| Error::broken(format!("`{written}` is not a glob: {}", error.kind())))
}

/// Normalizes text to NFC, because macOS may store an accent apart from its letter.
pub fn composed(text: &str) -> String {
    text.nfc().collect()
}
