//! Reads the documents of `tests.d/`.

mod expect;
pub mod fields;
mod mock;

use std::cell::RefCell;
use std::path::{Component, Path};

use super::field::Field;
use super::fields::names;
use super::names::Names;
use super::{ReadingContext, ReadingNotes, command};
use crate::domain::{Name, Object, Problem, Severity, Span, date};
use crate::error::{Error, Result};
use crate::workspace::test_case::{Test, TestNote, TestSetup, TestStart, TestTime, ToolMention};
use crate::yaml::{Document, Node, UnlocatedProblem, YamlPlace};
use crate::{clock, limits};

#[derive(Debug)]
pub struct TestReading {
    pub document: Document,
    root: Node,
    /// The test's `name` as it is written.
    pub name: Option<String>,
    /// Present only when there are no errors.
    pub test: Option<Test>,
    pub problems: Vec<Problem>,
}

pub fn read_tests(file: &str, text: &str, context: &ReadingContext) -> Vec<TestReading> {
    let read = |document: Document| match document.parse() {
        Err(problem) => TestReading {
            document,
            root: Node::Null,
            name: None,
            test: None,
            problems: vec![*problem],
        },
        Ok((root, findings)) => {
            let notes = RefCell::new(ReadingNotes {
                findings,
                context: context.clone(),
                ..ReadingNotes::default()
            });
            let field = Field::root(&root, &notes);
            let name = field.text_of("name");
            let mut test = read(&field);
            let problems = document.problems(&root, notes.into_inner().findings);
            if problems.iter().any(Problem::is_error) {
                test = None;
            }
            TestReading {
                document,
                root,
                name,
                test,
                problems,
            }
        }
    };
    Document::split(file, text).into_iter().map(read).collect()
}

impl TestReading {
    /// Gives a line and a column to what a later check, or running the test, has found.
    pub fn problem(&self, place: &YamlPlace, severity: Severity, error: Error) -> Problem {
        self.document
            .problems(
                &self.root,
                vec![UnlocatedProblem {
                    place: place.clone(),
                    severity,
                    error,
                }],
            )
            .remove(0)
    }
}

fn read(root: &Field) -> Option<Test> {
    if !root.is_map() {
        return None;
    }
    root.allow_only(&names(fields::TEST));
    let start = read_start(root);
    let setup = read_setup(root);
    let mocks = mock::read_all(root);
    let run = root.list_of("run", read_mention);
    let approve = root.list_of("approve", read_mention);
    let deny = root.list_of("deny", read_mention);
    for twice in deny
        .iter()
        .filter(|denied| approve.iter().any(|approved| approved.name == denied.name))
    {
        let error = Error::broken(format!("{} is both approved and denied", twice.name));
        root.note(
            twice.place.clone(),
            Severity::Error,
            error.hint("make two tests"),
        );
    }
    let timeout = root
        .parsed_of::<Span>("timeout")
        .unwrap_or(limits::TEST_TIME);
    let expect = expect::read(root, start.as_ref());
    Some(Test {
        start: start?,
        setup,
        mocks,
        run,
        approve,
        deny,
        timeout,
        expect,
    })
}

fn read_start(root: &Field) -> Option<TestStart> {
    let context = root.notes().context.clone();
    let trigger = root
        .get("trigger")
        .and_then(|field| field.parse(|written| context.qualified(&Name::parse(written)?)));
    let Some(main) = ["tool", "at", "event", "trigger"]
        .into_iter()
        .find(|key| root.has(key))
    else {
        let hint = "add `tool: NAME`; or, to test triggers, `at: TIME` or `event: NAME`";
        return root.report(Err(
            Error::broken("this test does not say what to run").hint(hint)
        ));
    };
    let unfit: &[&str] = match main {
        "tool" => &["at", "event", "trigger", "payload", "headers"],
        "at" => &["event", "input", "payload", "headers", "now", "today"],
        _ => &["input", "today"],
    };
    for (key, field) in unfit.iter().filter_map(|key| Some((key, root.get(key)?))) {
        let hint = if *key == "at" {
            "`now` sets the time for a tool"
        } else {
            "remove it"
        };
        field.reject(Error::broken(format!("`{key}` does not apply beside `{main}`")).hint(hint));
    }
    Some(match main {
        "tool" => TestStart::Tool {
            tool: context.resolve(root.parsed_of("tool")?),
            input: typed_map(root, "input"),
        },
        "at" => TestStart::Slot { trigger },
        _ => TestStart::Event {
            name: root.text_of("event"),
            trigger,
            payload: map(root, "payload", Node::to_json),
            headers: read_headers(root),
        },
    })
}

fn read_setup(root: &Field) -> TestSetup {
    let read_file = |path: &str, content: &Field| {
        if let Err(error) = check_inside(path) {
            content.reject(error);
            return None;
        }
        if *content.node == Node::Null {
            Some(String::new())
        } else {
            content.text()
        }
    };
    let no_model = |text: &str| match text {
        "none" => Ok(()),
        _ => Err(Error::broken("a test never asks a model")
            .hint("write `none`, or leave it out and mock `replies`")),
    };
    TestSetup {
        now: root
            .get("at")
            .or_else(|| root.get("now"))
            .and_then(|time| time.parse(TestTime::parse)),
        today: root.get("today").and_then(|day| {
            day.parse(|text| {
                text.parse()
                    .map_err(|_| Error::broken("write a day such as 2026-03-25"))
            })
        }),
        timezone: root
            .get("timezone")
            .and_then(|zone| zone.parse(clock::parse_zone)),
        vars: typed_map(root, "vars"),
        env: command::read_environment(root, &Names::new(Vec::new(), false).with("env")),
        files: root.has("files").then(|| root.map_of("files", read_file)),
        notes: root.list_of("notes", read_note),
        sql: root.text_of("sql"),
        has_model: root
            .get("model")
            .and_then(|model| model.parse(no_model))
            .is_none(),
    }
}

fn check_inside(path: &str) -> Result<()> {
    let parts: Vec<Component> = Path::new(path)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let is_ours = |first: &Component| {
        ["tools.d", "triggers.d"]
            .iter()
            .any(|own| first.as_os_str().eq_ignore_ascii_case(own))
    };
    if parts.first().is_some_and(|first| !is_ours(first))
        && parts
            .iter()
            .all(|part| matches!(part, Component::Normal(_)))
    {
        return Ok(());
    }
    Err(Error::broken(format!("a test cannot make `{path}`"))
        .hint("write a relative path without `..`, outside tools.d and triggers.d"))
}

fn read_note(field: &Field) -> Option<TestNote> {
    let content = field
        .short_for("content", fields::NOTE, "Went for a run.")?
        .text();
    let is_voice = |text: &str| match text {
        "text" | "voice" => Ok(text == "voice"),
        _ => Err(Error::broken(format!("`{text}` is not one of text, voice"))),
    };
    // Only the spelling is checked here. The day is worked out when the test runs.
    let checked_date = |text: &str| {
        date::parse(text, chrono::NaiveDate::default())?;
        Ok(text.into())
    };
    Some(TestNote {
        id: field.text_of("entry_id"),
        date: field.get("date").and_then(|day| day.parse(checked_date)),
        is_voice: field
            .get("entry_type")
            .and_then(|kind| kind.parse(is_voice))
            .unwrap_or(false),
        tags: field.list_of("tags", Field::text),
        metadata: map(field, "metadata", Node::to_json),
        content: content?,
    })
}

/// The tool that a test means by `written`. In an included folder, that folder's own tool comes first.
fn mentioned(field: &Field, written: Name) -> Name {
    field.notes().context.resolve_call(written)
}

fn read_mention(field: &Field) -> Option<ToolMention> {
    Some(ToolMention {
        name: mentioned(field, field.parse(Name::parse)?),
        place: field.place.clone(),
    })
}

fn read_headers(parent: &Field) -> Object {
    let headers = parent.map_of("headers", |_, value| value.text());
    headers
        .into_iter()
        .map(|(name, value)| (name.to_lowercase(), value.into()))
        .collect()
}

/// Reads a map of values whose type a schema will decide.
fn typed_map(parent: &Field, key: &str) -> Object {
    map(parent, key, Node::to_json_as_typed)
}

fn map(parent: &Field, key: &str, convert: fn(&Node) -> serde_json::Value) -> Object {
    parent
        .entries_of(key)
        .into_iter()
        .map(|(name, value)| (name.to_owned(), convert(value.node)))
        .collect()
}
