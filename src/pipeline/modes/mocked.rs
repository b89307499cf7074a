//! What each mode makes of a test's mock, and what it would have sent.

use serde_json::{Value, json};

use super::query::{Statements, run_sql};
use super::{command, http, transform};
use crate::domain::{Action, Object, OutputFormat, SkipReason, plain_text};
use crate::error::{Code, Error, Result};
use crate::pipeline::executor::Outcome;
use crate::pipeline::gate::Permit;
use crate::pipeline::output::schema_fault;
use crate::workspace::test_case::{Aspect, Aspects, MockAction};

/// What a mock of a tool with `produces: card` does in its place.
const ADD_CARD: &str = "INSERT INTO cards (content) VALUES (:content)";

/// What the tool would send. This renders its templates, so that a mock hides no mistake in them.
pub fn outgoing(permit: &Permit) -> Result<Aspects> {
    Ok(match &permit.tool().action {
        Action::Command(action) => {
            let (argv, stdin) = command::describe(permit, action)?;
            Aspects::from([
                (Aspect::Command, json!(argv)),
                (Aspect::Stdin, json!(stdin)),
            ])
        }
        Action::Http(action) => Aspects::from([(Aspect::Request, http::describe(permit, action)?)]),
        _ => Aspects::new(),
    })
}

/// Why this tool could never do what the mock says.
pub fn misfit(permit: &Permit, act: &MockAction) -> Option<Error> {
    let tool = permit.tool();
    let mode = tool.mode();
    let not_for = |field: &str, kind: &str| {
        Some(Error::failed(format!(
            "`{field}` is for {kind}, and the mode of {} is {mode}",
            tool.name
        )))
    };
    match (act, &tool.action) {
        (MockAction::Respond { .. }, Action::Http(_))
        | (MockAction::Converse { .. }, Action::Transform(_)) => None,
        (MockAction::Respond { .. }, _) => not_for("response", "an http tool"),
        (MockAction::Converse { rows: Some(_), .. }, _) => not_for("rows", "a transform"),
        (MockAction::Converse { .. }, _) if !tool.uses_model() => {
            not_for("replies", "an agent or a transform")
        }
        (
            MockAction::End {
                output: Some((_, None)),
                ..
            },
            _,
        ) if gives_text(permit) => {
            let error = Error::failed(format!(
                "{} gives text, and this output is not text",
                tool.name
            ));
            Some(error.hint("put quotes round it, or give the tool `output: json`"))
        }
        (MockAction::End { .. }, _) if failure(permit, act).is_none() => {
            schema_fault(tool.output_schema.as_ref()?, &output(permit, act))
        }
        _ => None,
    }
}

/// Does what the mock says. A conversation without `rows` does not come here, since that is the mode's own work.
pub fn play(permit: &Permit, act: &MockAction) -> Result<Outcome> {
    let tool = permit.tool();
    let output = match (act, &tool.action) {
        (MockAction::TimeOut, _) => {
            let after = tool
                .timeout
                .map(|span| format!(" after {span}"))
                .unwrap_or_default();
            return Err(Error::new(Code::TimedOut, format!("timed out{after}")));
        }
        (MockAction::Skip, _) => {
            return Ok(Outcome::Skipped(
                SkipReason::Other,
                "its mock says so".into(),
            ));
        }
        (
            MockAction::Respond {
                status,
                headers,
                body,
            },
            Action::Http(action),
        ) => http::take_response(permit, action, *status, headers, body)?,
        (
            MockAction::Converse {
                rows: Some(rows), ..
            },
            Action::Transform(action),
        ) => {
            if rows.is_empty() && action.query.is_some() {
                return Ok(transform::no_rows());
            }
            transform::ask(permit, action, rows)?
        }
        _ => {
            permit.update(|run| run.exit_code = exit_code(permit, act));
            if let Some(error) = failure(permit, act) {
                permit.update(|run| {
                    run.output = Some(output(permit, act))
                        .filter(|output| output != "")
                        .into()
                });
                return Err(error);
            }
            output(permit, act)
        }
    };
    if tool.produces.is_some() {
        let mut content = plain_text(output.get("content").unwrap_or(&output));
        if content.trim().is_empty() {
            content = "A mock's card.".into();
        }
        let parameters = &Object::from_iter([("content".into(), content.into())]);
        run_sql(
            permit,
            None,
            Statements {
                sql: ADD_CARD,
                parameters,
                may_write: true,
                expected_rows: None,
            },
        )?;
    }
    Ok(Outcome::Output(output))
}

fn gives_text(permit: &Permit) -> bool {
    matches!(&permit.tool().action, Action::Command(command) if command.output == OutputFormat::Text)
}

fn output(permit: &Permit, act: &MockAction) -> Value {
    match act {
        MockAction::End {
            output: Some((_, Some(spelt))),
            ..
        } if gives_text(permit) => spelt.as_str().into(),
        MockAction::End {
            output: Some((value, _)),
            ..
        } => value.clone(),
        _ if gives_text(permit) => "".into(),
        _ => Value::Null,
    }
}

fn exit_code(permit: &Permit, act: &MockAction) -> Option<i32> {
    let MockAction::End {
        error, exit_code, ..
    } = act
    else {
        return None;
    };
    let Action::Command(command) = &permit.tool().action else {
        return *exit_code;
    };
    exit_code.or(if error.is_some() {
        Some(1)
    } else {
        command.success_codes.first().copied()
    })
}

fn failure(permit: &Permit, act: &MockAction) -> Option<Error> {
    let MockAction::End {
        error, exit_code, ..
    } = act
    else {
        return None;
    };
    let is_success = |code: &i32| match &permit.tool().action {
        Action::Command(command) => command.success_codes.contains(code),
        _ => *code == 0,
    };
    let by_code = || {
        exit_code
            .filter(|code| !is_success(code))
            .map(|code| format!("exited with code {code}"))
    };
    error.clone().or_else(by_code).map(Error::failed)
}
