//! A change to a definition file, and what would be wrong once it is made.

use std::path::Path;

use crate::domain::{Kind, Problem};
use crate::error::Result;
use crate::journal::Journal;
use crate::surroundings::Surroundings;
use crate::workspace::read::read_definitions;
use crate::workspace::validate::Files;

pub struct Draft {
    pub kind: Kind,
    pub file: String,
    /// The whole file as it would be.
    pub text: String,
    /// Where the changed definition starts in it; none for a removal.
    pub start: Option<usize>,
}

pub struct Review {
    /// In the changed definition, warnings included.
    pub own: Vec<Problem>,
    /// Errors that the change would bring to other definitions.
    pub caused: Vec<Problem>,
}

impl Draft {
    pub fn review(&self, mut files: Files, surroundings: &Surroundings) -> Result<Review> {
        let before = files
            .check(surroundings, Journal::schema, |_| true)?
            .problems;
        files.suppose(self.kind, &self.file, &self.text);
        let lines = self.own_lines();
        let (own, mut caused): (Vec<_>, Vec<_>) = (files
            .check(surroundings, Journal::schema, |_| true)?
            .problems
            .into_iter())
        .partition(|problem| problem.file == self.file && lines.contains(&problem.line));
        let is_old = |new: &Problem| {
            before
                .iter()
                .any(|old| (&old.file, &old.message) == (&new.file, &new.message))
        };
        caused.retain(|problem| problem.is_error() && !is_old(problem));
        Ok(Review { own, caused })
    }

    fn own_lines(&self) -> std::ops::Range<usize> {
        let Some(start) = self.start else { return 0..0 };
        let readings = read_definitions(self.kind, &self.file, &self.text);
        let next = readings
            .iter()
            .map(|reading| &reading.document.range)
            .filter(|range| range.end > start)
            .nth(1);
        line_at(&self.text, start)
            ..next.map_or(usize::MAX, |range| line_at(&self.text, range.start))
    }
}

/// Counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
}

pub fn is_taken(root: &Path, file: &str) -> bool {
    root.join(file).symlink_metadata().is_ok()
}
