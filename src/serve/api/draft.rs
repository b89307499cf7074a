//! A change to a definition file, and what would be wrong once it is made.

use std::path::Path;

use crate::domain::{Kind, Name, Problem};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::surroundings::Surroundings;
use crate::workspace::edit::LocatedDefinition;
use crate::workspace::read::{DefinitionReading, read_definitions};
use crate::workspace::validate::Files;
use crate::yaml;

pub struct FileDraft {
    pub kind: Kind,
    pub file: String,
    /// The whole file as it would be.
    pub text: String,
    /// Where the changed definition starts in it; none for a removal.
    pub start: Option<usize>,
}

pub struct Review {
    /// The errors and warnings in the changed definition.
    pub own: Vec<Problem>,
    /// Errors that the change would bring to other definitions.
    pub caused: Vec<Problem>,
}

impl FileDraft {
    pub fn adding(
        root: &Path,
        files: &Files,
        kind: Kind,
        name: &Name,
        text: String,
    ) -> Result<Self> {
        let file = format!("{}/{name}.yaml", kind.folder());
        let is_defined = files
            .defined()
            .iter()
            .any(|defined| defined.kind == kind && defined.name == *name);
        let is_task = files.is_bare_task(kind, name);
        let extends_it = |reading: &DefinitionReading| reading.notes.extends.as_ref() == Some(name);
        if is_task && !files.read_as(kind, &file, &text).iter().any(extends_it) {
            let error = Error::usage(format!("the name {name} is taken by an included task"));
            return Err(error.hint(format!("to add fields to it, write `extends: {name}`")));
        }
        if (is_defined && !is_task) || root.join(&file).symlink_metadata().is_ok() {
            return Err(Error::usage(format!("the name {name} is taken")));
        }
        check_name(files, kind, &file, &text, name)?;
        Ok(Self {
            kind,
            file,
            text,
            start: Some(0),
        })
    }

    pub fn replacing(
        files: &Files,
        located: &LocatedDefinition,
        name: &Name,
        text: &str,
    ) -> Result<Self> {
        let kind = located.reading.kind;
        let old = &located.reading.document;
        check_name(files, kind, &old.file, text, name)?;
        Ok(Self {
            kind,
            file: old.file.clone(),
            text: located.file_with(text),
            start: Some(old.range.start),
        })
    }

    /// Tests play no part, as their problems are only warnings about other files.
    pub fn review(&self, mut files: Files, surroundings: &Surroundings) -> Result<Review> {
        let before = files
            .check_definitions(surroundings, Journal::schema, &|_| true)?
            .problems;
        files.replace_file_text(self.kind, &self.file, &self.text);
        let lines = self.own_lines();
        let after = files
            .check_definitions(surroundings, Journal::schema, &|_| true)?
            .problems;

        let (own, mut caused): (Vec<_>, Vec<_>) = after
            .into_iter()
            .partition(|problem| problem.file == self.file && lines.contains(&problem.line));
        let is_old = |new: &Problem| {
            before
                .iter()
                .any(|old| old.file == new.file && old.message == new.message)
        };
        caused.retain(|problem| problem.is_error() && !is_old(problem));
        Ok(Review { own, caused })
    }

    /// The lines of the file that belong to the changed definition.
    fn own_lines(&self) -> std::ops::Range<usize> {
        let Some(start) = self.start else { return 0..0 };
        let readings = read_definitions(self.kind, &self.file, &self.text);
        let next = readings
            .iter()
            .map(|reading| &reading.document.range)
            .filter(|range| range.end > start)
            .nth(1);
        let end = next.map_or(usize::MAX, |range| line_at(&self.text, range.start));
        line_at(&self.text, start)..end
    }
}

/// The line that holds the byte at `offset`, counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|byte| *byte == b'\n')
        .count()
}

pub fn only_definition(kind: Kind, readings: Vec<DefinitionReading>) -> Result<DefinitionReading> {
    match <[DefinitionReading; 1]>::try_from(readings) {
        Ok([only]) => Ok(only),
        Err(_) => Err(Error::broken(format!(
            "the text must hold exactly one {kind}"
        ))),
    }
}

fn check_name(files: &Files, kind: Kind, file: &str, text: &str, name: &Name) -> Result<()> {
    let reading = only_definition(kind, files.read_as(kind, file, text))?;
    match reading.name {
        Some(other) if other != *name && !matches!(reading.root, yaml::Node::Null) => Err(
            Error::broken(format!("this text defines {other}, not {name}")).hint(format!(
                "write `name: {name}`; to rename it, add a new one and remove this"
            )),
        ),
        _ => Ok(()),
    }
}
