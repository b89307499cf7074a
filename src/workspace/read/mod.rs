//! From YAML documents to checked definitions and settings, finding every problem on the way.

mod action;
mod arguments;
mod command;
mod event;
mod field;
pub mod fields;
mod flow;
mod foreign_schema;
mod http;
mod interpreter;
mod invocation;
mod models;
mod names;
mod order;
mod params;
mod runs_on;
mod schema;
mod settings;
mod step;
pub mod test;
mod timing;
mod tool;
mod trigger;

use std::cell::RefCell;

pub use foreign_schema::adopt_schema;
pub use names::unknown_var;
pub use settings::read_settings;
pub use test::{TestReading, read_tests};

use crate::domain::{Definition, Kind, Name, NameGlob, Problem, Severity};
use crate::yaml::{Document, Finding, Node, Place};
use field::Field;

/// What reading one document turned up besides its value, kept even when the document is broken.
#[derive(Debug, Default)]
pub struct Notes {
    findings: Vec<Finding>,
    pub references: Vec<Reference>,
    /// Those in `can_call`.
    pub globs: Vec<(NameGlob, Place)>,
    pub queries: Vec<Query>,
    pub scripts: Vec<Script>,
    /// The names that templates read of `vars`, and of `event`.
    pub vars: Vec<(String, Place)>,
    event_keys: Vec<(String, Place)>,
    /// `server_name`, to be looked up in the settings.
    pub server: Option<(String, Place)>,
    /// `model` or `transform_model`, likewise.
    pub model: Option<(String, Place)>,
}

/// A mention of a tool, which only the whole workspace can check.
#[derive(Debug)]
pub struct Reference {
    pub tool: Name,
    pub place: Place,
    pub role: Role,
}

#[derive(Debug)]
pub enum Role {
    /// A step or a trigger, with the parameters that it passes and where it does so.
    Call { passes: Vec<String>, at: Place },
    /// In `fixed_arguments`, which leaves the other parameters to the model.
    Fixed { passes: Vec<String>, at: Place },
    /// In `can_call`, or a `fallback`.
    Offer,
    /// In a trigger's `approve`.
    Approval,
}

/// SQL, which only its database can check.
#[derive(Debug)]
pub struct Query {
    pub sql: String,
    pub place: Place,
    pub database: Option<crate::domain::Template>,
    pub may_write: bool,
}

/// Code, which only its interpreter can parse.
#[derive(Debug)]
pub struct Script {
    pub program: String,
    pub text: String,
    pub place: Place,
}

/// One document of a definition file.
#[derive(Debug)]
pub struct Reading {
    pub kind: Kind,
    pub document: Document,
    pub root: Node,
    /// Known even for most broken documents, so that running one can show its problem.
    pub name: Option<Name>,
    /// Present only when there are no errors.
    pub definition: Option<Definition>,
    pub problems: Vec<Problem>,
    pub notes: Notes,
}

/// Reads every document of a decoded file. `file` is the path to show; its stem is the default name.
pub fn read_definitions(kind: Kind, file: &str, text: &str) -> Vec<Reading> {
    Document::split(file, text)
        .into_iter()
        .map(|document| read_document(kind, document))
        .collect()
}

pub fn file_stem(file: &str) -> &str {
    std::path::Path::new(file)
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or(file)
}

pub fn read_document(kind: Kind, document: Document) -> Reading {
    let stem = file_stem(&document.file);
    let (root, findings) = match document.parse() {
        Ok(parsed) => parsed,
        Err(problem) => {
            let name = guess_name(&document.text, stem);
            let notes = Notes::default();
            return Reading {
                kind,
                document,
                root: Node::Null,
                name,
                definition: None,
                problems: vec![*problem],
                notes,
            };
        }
    };
    let notes = RefCell::new(Notes {
        findings,
        ..Notes::default()
    });
    let field = Field::root(&root, &notes);
    let name = read_name(&field, stem);
    let definition = match kind {
        Kind::Tool => tool::read(&field, name.clone()).map(|tool| Definition::Tool(Box::new(tool))),
        Kind::Trigger => trigger::read(&field, name.clone())
            .map(|trigger| Definition::Trigger(Box::new(trigger))),
    };
    let mut notes = notes.into_inner();
    let problems = document.problems(&root, std::mem::take(&mut notes.findings));
    let definition = definition.filter(|_| !problems.iter().any(Problem::is_error));
    Reading {
        kind,
        document,
        root,
        name,
        definition,
        problems,
        notes,
    }
}

fn read_name(root: &Field, stem: &str) -> Option<Name> {
    match root.get("name") {
        Some(field) => field.parse(Name::parse),
        None => root.report(
            Name::parse(stem)
                .map_err(|error| error.within("there is no `name`, and the file's own")),
        ),
    }
}

fn guess_name(text: &str, stem: &str) -> Option<Name> {
    let written = text
        .lines()
        .find_map(|line| line.strip_prefix("name:")?.split_whitespace().next());
    Name::parse(written.map_or(stem, |name| name.trim_matches(['"', '\'']))).ok()
}

impl Reading {
    /// Places an error that a later check found.
    pub fn problem(
        &self,
        place: &Place,
        severity: Severity,
        error: crate::error::Error,
    ) -> Vec<Problem> {
        self.document.problems(
            &self.root,
            vec![Finding {
                place: place.clone(),
                severity,
                error,
            }],
        )
    }
}
