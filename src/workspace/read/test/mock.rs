//! Reads a test's `mocks`.

use serde_json::Value;

use super::{expect, fields, read_headers, typed_map};
use crate::domain::{Name, plain_text};
use crate::error::Error;
use crate::workspace::read::field::Field;
use crate::workspace::read::fields::names;
use crate::workspace::test_case::{Mock, MockAction, MockReply, ToolMention};
use crate::yaml::Node;

/// The fields that say what a mock does. Fields of different groups cannot stand together.
const ACTION_FIELDS: [&[&str]; 5] = [
    &["output", "error", "exit_code"],
    &["timeout"],
    &["skipped"],
    &["response"],
    &["replies", "rows"],
];

pub fn read_all(root: &Field) -> Vec<Mock> {
    let mut mocks = Vec::new();
    for (written, field) in root.entries_of("mocks") {
        let name = match Name::parse(written) {
            Ok(name) => name,
            Err(error) => {
                field.reject(error);
                continue;
            }
        };
        let name = super::mentioned(root, name);
        for item in field.items() {
            let place = if item.place == field.place {
                item.place.at_key()
            } else {
                item.place.clone()
            };
            mocks.extend(read(
                &item,
                ToolMention {
                    name: name.clone(),
                    place,
                },
            ));
        }
    }
    mocks
}

fn read(field: &Field, tool: ToolMention) -> Option<Mock> {
    match field.node {
        Node::Null => {}
        Node::Map(_) => field.allow_only(&names(fields::MOCK)),
        _ => {
            return field.report(Err(
                Error::broken("a mock is a map").hint("write {output: …} or {error: …}")
            ));
        }
    }
    let mut given = ACTION_FIELDS
        .iter()
        .filter_map(|keys| keys.iter().find(|key| field.has(key)));
    if let (Some(first), Some(second)) = (given.next(), given.next()) {
        let error = Error::broken(format!("a mock has `{first}` or `{second}`, not both"));
        field
            .get(second)?
            .reject(error.hint("for one after the other, write a list of mocks"));
    }
    let act = if field.boolean_of("timeout") == Some(true) {
        MockAction::TimeOut
    } else if field.boolean_of("skipped") == Some(true) {
        MockAction::Skip
    } else if let Some(response) = field.get("response") {
        response.allow_only(&names(fields::RESPONSE));
        MockAction::Respond {
            status: response
                .get("status")
                .and_then(|status| status.number(100..=999))
                .unwrap_or(200),
            headers: read_headers(&response),
            body: response
                .get("body")
                .map_or("".into(), |body| body.node.to_json()),
        }
    } else if field.has("replies") || field.has("rows") {
        let row = |row: &Field| {
            Some(
                row.entries()
                    .iter()
                    .map(|(key, value)| (key.to_string(), value.node.to_json()))
                    .collect(),
            )
        };
        let rows = field.has("rows").then(|| field.list_of("rows", row));
        MockAction::Converse {
            replies: field.list_of("replies", read_reply),
            rows,
        }
    } else {
        MockAction::End {
            output: field
                .get("output")
                .map(|output| (output.node.to_json(), output.node.text().map(str::to_owned))),
            error: field.text_of("error"),
            exit_code: field.get("exit_code").and_then(|code| code.number(0..=255)),
        }
    };
    if let Some(with) = field.get("with") {
        expect::check_regexes(&with);
    }
    let is_own_work = field.boolean_of("own_work").unwrap_or(false);
    Some(Mock {
        tool,
        with: typed_map(field, "with"),
        is_own_work,
        act,
    })
}

fn read_reply(field: &Field) -> Option<MockReply> {
    let text = match field.node.text() {
        Some(_) => Some(field.clone()),
        None => {
            field.allow_only(&names(fields::REPLY));
            field.get("text")
        }
    };
    let written = |text: Field| {
        text.node
            .text()
            .map_or_else(|| plain_text(&text.node.to_json()), str::to_owned)
    };
    let call = |call: &Field| {
        let tool = call
            .short_for("tool", fields::MODELS_CALL, "some-tool")?
            .text()?;
        Some((
            tool,
            call.get("with")
                .map_or(Value::Null, |with| with.node.to_json()),
        ))
    };
    Some(MockReply {
        text: text.map(written).unwrap_or_default(),
        calls: field.list_of("calls", call),
        finish: field.parsed_of("finish"),
        error: field.text_of("error"),
    })
}
