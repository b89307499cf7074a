//! Reads a test's `expect`.

use serde_json::{Value, json};

use super::{fields, read_mention, typed_map};
use crate::domain::{Status, Word};
use crate::error::Error;
use crate::workspace::read::field::Field;
use crate::workspace::read::fields::names;
use crate::workspace::test_case::{
    Aspect, Aspects, Expectations, ExpectedCall, TestStart, ToolMention, pattern,
};
use crate::yaml::Node;

pub fn read(root: &Field, start: Option<&TestStart>) -> Expectations {
    let is_of_triggers = start.is_some_and(|start| !matches!(start, TestStart::Tool { .. }));
    if is_of_triggers && !root.get("expect").is_some_and(|expect| expect.has("runs")) {
        let error = Error::broken("this test does not say which tools the triggers start");
        root.fail(error.hint("add `expect: {runs: [some-tool]}`, or `runs: []` for none"));
    }
    let Some(field) = root.get("expect") else {
        return Expectations::default();
    };
    field.allow_only(&names(fields::EXPECT));
    check_regexes(&field);
    let own = read_aspects(&field);
    if is_of_triggers {
        for misplaced in own.keys().filter_map(|aspect| field.get(aspect.as_str())) {
            misplaced.reject(
                Error::broken("triggers may start several tools")
                    .hint("put this in an entry of `runs`"),
            );
        }
    }
    if matches!(start, Some(TestStart::Tool { .. }))
        && let Some(runs) = field.get("runs")
    {
        runs.reject(
            Error::broken("`runs` is for a test of triggers")
                .hint("a tool's calls go under `calls`"),
        );
    }
    let calls = |key| field.list_of(key, read_call);
    let calls_if_written = |key| {
        field.node.get(key)?;
        Some(calls(key))
    };
    Expectations {
        own,
        runs: calls("runs"),
        calls: calls_if_written("calls"),
        called: calls("called"),
        never: calls("never"),
        parked: calls_if_written("parked"),
        notes: field
            .get("notes")
            .map(|notes| notes.node.to_json_as_typed()),
        files: typed_map(&field, "files"),
    }
}

fn read_call(field: &Field) -> Option<ExpectedCall> {
    let tool = read_mention(&field.short_for("tool", fields::CALL, "some-tool")?)?;
    Some(ExpectedCall {
        tool: ToolMention {
            place: field.place.clone(),
            ..tool
        },
        aspects: read_aspects(field),
    })
}

/// Reads what is expected of one run. Here a key with no value is not absent: it expects that there is no such value.
fn read_aspects(field: &Field) -> Aspects {
    let read = |aspect: &Aspect| {
        let key = aspect.as_str();
        let node = field.node.get(key)?;
        let value = match aspect {
            Aspect::Status => json!(field.parsed_of::<Status>(key)?),
            Aspect::Trigger => json!(field.parsed_of::<crate::domain::Name>(key)?),
            Aspect::With | Aspect::Request => typed_map(field, key).into(),
            _ => node.to_json_as_typed(),
        };
        Some((*aspect, value))
    };
    Aspect::ALL.iter().filter_map(read).collect()
}

/// Refuses each `matches` below `field` that does not compile. It would match nothing, and so let a `never` pass.
pub fn check_regexes(field: &Field) {
    match field.node {
        Node::List(_) => field.items().iter().for_each(check_regexes),
        Node::Map(entries) => {
            let keys = entries
                .iter()
                .map(|(key, _)| (key.clone(), Value::Null))
                .collect();
            if let Some(regex) = field.get("matches")
                && pattern::is_test(&keys)
                && let Some(Err(cause)) = regex.node.text().map(regex::Regex::new)
            {
                let why = cause.to_string();
                let why = why
                    .lines()
                    .last()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                regex.fail(Error::broken(format!(
                    "this is no regular expression: {why}"
                )));
            }
            for (_, entry) in field.entries() {
                check_regexes(&entry);
            }
        }
        _ => {}
    }
}
