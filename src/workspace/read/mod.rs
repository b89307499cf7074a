//! From YAML documents to checked definitions and settings, finding every problem on the way.

mod action;
mod arguments;
mod attempts;
mod command;
mod context;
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
mod task;
pub mod test;
mod timing;
mod tool;
mod trigger;

use std::cell::RefCell;

pub use context::{IncludedTools, Member, ReadingContext};
pub use foreign_schema::adopt_schema;
pub use names::unknown_var;
pub use settings::read_settings;
pub use task::TaskFields;
pub use test::{TestReading, read_tests};

use crate::domain::{Definition, Kind, Name, NameGlob, Problem, Severity};
use crate::error::Error;
use crate::yaml::{Document, Finding, Node, Place};
use field::Field;

/// What reading one document turned up besides its value, kept even when the document is broken.
#[derive(Debug, Default)]
pub struct Notes {
    findings: Vec<Finding>,
    pub context: ReadingContext,
    /// The task that the document adds its fields to.
    pub extends: Option<Name>,
    /// That task's file has not been listed.
    pub lacks_base: bool,
    /// It is a task as its own file has it, and there is no document.
    pub is_task: bool,
    pub references: Vec<Reference>,
    /// Those in `can_call` and in steps.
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
    ReadingContext::default().read_file(kind, file, text)
}

pub fn file_stem(file: &str) -> &str {
    std::path::Path::new(file)
        .file_stem()
        .and_then(|stem| stem.to_str())
        .unwrap_or(file)
}

impl ReadingContext {
    pub fn read_file(&self, kind: Kind, file: &str, text: &str) -> Vec<Reading> {
        let documents = Document::split(file, text).into_iter();
        documents.map(|it| self.read_document(kind, it)).collect()
    }

    pub fn read_document(&self, kind: Kind, document: Document) -> Reading {
        let mut notes = Notes {
            context: self.clone(),
            ..Notes::default()
        };
        let stem = file_stem(&document.file);
        let root = match document.parse() {
            Ok((root, findings)) => {
                notes.findings = findings;
                root
            }
            Err(problem) => {
                let guess = |key| self.qualified(&guess_name(&document.text, key)?).ok();
                let by_file = || self.qualified(&Name::parse(stem).ok()?).ok();
                notes.extends = guess("extends:");
                return Reading {
                    kind,
                    name: guess("name:").or(notes.extends.clone()).or_else(by_file),
                    document,
                    root: Node::Null,
                    definition: None,
                    problems: vec![*problem],
                    notes,
                };
            }
        };
        let notes = RefCell::new(notes);
        let field = Field::root(&root, &notes);
        let extends = field.get("extends").filter(|_| kind == Kind::Tool);
        let base = extends.and_then(|extends| task::read_base(&field, &extends));
        let name = match &base {
            Some(base) if !field.has("name") => Some(base.name.clone()),
            _ => read_name(&field, stem).and_then(|short| field.report(self.qualified(&short))),
        };
        let definition = match (kind, &base) {
            (Kind::Tool, Some(base)) => read_on_task(base, &root, name.clone(), &notes),
            (Kind::Tool, None) => tool::read(&field, name.clone(), self.inclusion())
                .map(|it| Definition::Tool(it.into())),
            (Kind::Trigger, _) => {
                trigger::read(&field, name.clone()).map(|it| Definition::Trigger(it.into()))
            }
        };
        Reading::new(kind, document, root, name, definition, notes.into_inner())
    }
}

/// A task of `file`, with nothing added.
pub fn read_task(file: &str, task: &TaskFields) -> Reading {
    let notes = RefCell::new(Notes {
        is_task: true,
        ..Notes::default()
    });
    let name = Some(task.name.clone());
    let definition = read_on_task(task, &Node::Null, name.clone(), &notes);
    let document = Document::whole(file, "");
    let notes = notes.into_inner();
    Reading::new(Kind::Tool, document, Node::Null, name, definition, notes)
}

fn read_on_task(
    task: &TaskFields,
    document: &Node,
    name: Option<Name>,
    notes: &RefCell<Notes>,
) -> Option<Definition> {
    let fields = task.under(document);
    let mut tool = tool::read(&Field::root(&fields, notes), name, Some(&task.inclusion))?;
    if tool.name == task.name {
        tool.aliases.extend(task.aliases.iter().cloned());
    }
    Some(Definition::Tool(tool.into()))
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

/// The name after `key` in a document that cannot be parsed.
fn guess_name(text: &str, key: &str) -> Option<Name> {
    let written = text
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    Name::parse(written?.trim_matches(['"', '\''])).ok()
}

impl Reading {
    fn new(
        kind: Kind,
        document: Document,
        root: Node,
        name: Option<Name>,
        definition: Option<Definition>,
        mut notes: Notes,
    ) -> Self {
        let problems = document.problems(&root, std::mem::take(&mut notes.findings));
        let is_sound = !problems.iter().any(Problem::is_error) && !notes.lacks_base;
        Self {
            kind,
            document,
            root,
            name,
            definition: if is_sound { definition } else { None },
            problems,
            notes,
        }
    }

    /// Places an error that a later check found.
    pub fn problem(&self, place: &Place, severity: Severity, error: Error) -> Vec<Problem> {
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
