//! Recognises the copies that apps and people make of a private note.

use std::path::Path;

use super::Setup;
use super::daily_note::DailyNote;
use super::forgotten::Forgotten;
use super::phrases::Phrases;
use crate::domain::markdown;
use crate::error::Result;
use crate::{limits, text};

/// The names of the files that `name` could be a copy of: `a.md`, for `a 2.md`, `a (1).md` or
/// `a-LAPTOP.md`.
pub fn originals_of(name: &str) -> Vec<String> {
    let Some((stem, extension)) = name.rsplit_once('.') else {
        return Vec::new();
    };
    let start = stem.rfind('/').map_or(0, |slash| slash + 1);
    let gaps = stem[start..].match_indices([' ', '-', '_', '.', '(']);
    gaps.map(|(at, _)| format!("{}.{extension}", &stem[..start + at]))
        .collect()
}

impl Setup {
    /// Whether a file is named like a copy of another, and its `shared` text quotes what that one keeps back.
    pub(super) fn is_copy_of_private(
        &self,
        name: &str,
        path: &Path,
        shared: &str,
        template: &str,
        forgotten: &Forgotten,
    ) -> Result<bool> {
        for original in originals_of(name) {
            let path = path.with_file_name(Path::new(&original).file_name().unwrap_or_default());
            let Ok(whole) = text::read_prose(&path, limits::NOTE_BYTES) else {
                continue;
            };
            let is_private = forgotten.has_file(&original, &path)
                || !self.rules_for_path(Path::new(&original), &path).is_empty()
                || !self.privacy.rules_for_text(&whole).is_empty();
            let hidden = if is_private {
                vec![whole.as_str()]
            } else {
                markdown::split_comments(&whole).1
            };
            if hidden.is_empty() {
                continue;
            }
            let phrases = Phrases::of(hidden, [])?.not_in([Ok(template.to_owned())].into_iter())?;
            let is_same = is_private
                && DailyNote::parse(&whole, "").content == DailyNote::parse(shared, "").content;
            if is_same || phrases.are_in(shared) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
