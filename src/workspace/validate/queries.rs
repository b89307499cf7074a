//! Prepares each tool's SQL against its database, or for syntax alone where that is absent.

use std::path::Path;

use crate::clock::Clock;
use crate::domain::{Problem, Settings, Severity, Variables};
use crate::error::Result;
use crate::sql::{self, GuardedConnection, SchemaToCheck};
use crate::surroundings::Surroundings;
use crate::workspace::read::DefinitionReading;
use crate::workspace::resolve_path;

pub fn check(
    readings: &[&DefinitionReading],
    root: &Path,
    settings: &Settings,
    surroundings: &Surroundings,
    empty_journal: fn(Clock) -> Result<GuardedConnection>,
) -> Result<Vec<Problem>> {
    let mut queries = readings
        .iter()
        .flat_map(|reading| {
            reading
                .notes
                .queries
                .iter()
                .map(move |query| (reading, query))
        })
        .peekable();
    if queries.peek().is_none() {
        return Ok(Vec::new());
    }
    let journal = empty_journal(surroundings.clock)?;
    let variables = Variables::default().with("vars", &settings.vars);
    let mut problems = Vec::new();
    for (reading, query) in queries {
        let folder = reading
            .notes
            .context
            .inclusion()
            .map_or("", |inclusion| &inclusion.folder);
        let file = query
            .database
            .as_ref()
            .and_then(|path| path.render(&variables).ok())
            .map(|path| resolve_path(&root.join(folder), &path, surroundings));
        let schema = match (&query.database, &file) {
            (None, _) => SchemaToCheck::Journal(&journal),
            (_, Some(file)) if file.is_file() => SchemaToCheck::File(file),
            _ => SchemaToCheck::SyntaxOnly,
        };
        if let Err(fault) = sql::check(&query.sql, schema, query.may_write) {
            let place = fault
                .offset
                .map_or_else(|| query.place.clone(), |offset| query.place.inside(offset));
            problems.extend(reading.problem(&place, Severity::Error, fault.error));
        }
    }
    Ok(problems)
}
