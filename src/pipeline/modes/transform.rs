//! `mode: transform`: read rows, ask a model once, write its answer.

use serde_json::Value;

use super::answer;
use super::dialogue::Dialogue;
use super::query::{Statements, run_sql};
use crate::domain::{Finish, Object, SkipReason, TransformAction, sql_text};
use crate::error::{Error, Result};
use crate::limits;
use crate::pipeline::executor::Outcome;
use crate::pipeline::gate::Permit;
use crate::sql::ExpectedRows;

pub fn no_rows() -> Outcome {
    Outcome::Skipped(SkipReason::NoRows, "its query found no rows".into())
}

pub fn execute(permit: &Permit, action: &TransformAction) -> Result<Outcome> {
    let mut rows = Vec::new();
    if let Some(sql) = &action.query {
        let read = Statements {
            sql,
            parameters: permit.input(),
            may_write: false,
            expected_rows: None,
        };
        rows = run_sql(permit, action.database.as_ref(), read)?.rows;
        if rows.is_empty() {
            return Ok(no_rows());
        }
    }
    let output = ask(permit, action, &rows)?;
    if let Some(sql) = &action.write_query {
        write(permit, action, sql, &rows, &output)?;
    }
    Ok(Outcome::Output(output))
}

pub fn ask(permit: &Permit, action: &TransformAction, rows: &[Object]) -> Result<Value> {
    let schema = permit.tool().output_schema.as_ref();
    let (system, prompt) = prompts(permit, action, rows)?;
    let mut dialogue = Dialogue::open(permit, action.max_tokens, &action.model_options)?;
    dialogue.begin(system, Vec::new(), answer::with_format(prompt, schema));
    for _ in 0..limits::TRANSFORM_REQUESTS {
        dialogue.ask(&[])?;
        match dialogue.replies().next_back().map(|reply| reply.finish) {
            Some(Finish::Paused) => continue,
            Some(Finish::Calls) => {
                return Err(Error::failed(
                    "the model called a tool, though it was offered none",
                ));
            }
            _ if dialogue.answer().is_empty() => return Err(answer::empty()),
            _ => {}
        }
        if let Some(output) = answer::accept(&mut dialogue, schema)? {
            return Ok(output);
        }
    }
    Err(Error::failed(format!(
        "the model had not finished after {} requests",
        limits::TRANSFORM_REQUESTS
    )))
}

fn prompts(
    permit: &Permit,
    action: &TransformAction,
    rows: &[Object],
) -> Result<(Option<String>, String)> {
    let mut variables = permit.variables().clone();
    if let Some(first) = rows.first() {
        variables.set("rows", &rows);
        variables.set("row", first);
    }
    let system = match &action.system_prompt {
        Some(system) => Some(
            system
                .render(&variables)
                .map_err(|error| error.within("system_prompt"))?,
        ),
        None => None,
    };
    let mut prompt = action
        .transform_prompt
        .render(&variables)
        .map_err(|error| error.within("transform_prompt"))?;
    if !rows.is_empty() && !mentions_rows(action)? {
        prompt = format!(
            "{}\n\n{}",
            prompt.trim_end(),
            Value::from_iter(rows.iter().cloned())
        );
    }
    if prompt.trim().is_empty() {
        return Err(Error::failed("transform_prompt gave no text to send"));
    }
    Ok((system, prompt))
}

/// Whether a prompt reads `row` or `rows`. If none does, the rows are appended: a prompt that only says what to do
/// still means them to be sent.
fn mentions_rows(action: &TransformAction) -> Result<bool> {
    let mut names = action.transform_prompt.names()?;
    if let Some(system) = &action.system_prompt {
        names.extend(system.names()?);
    }
    Ok(names
        .iter()
        .any(|name| matches!(name.split('.').next(), Some("row" | "rows"))))
}

fn write(
    permit: &Permit,
    action: &TransformAction,
    sql: &str,
    rows: &[Object],
    output: &Value,
) -> Result<()> {
    let mut parameters = rows.first().cloned().unwrap_or_default();
    parameters.extend(permit.input().clone());
    parameters.insert("output".into(), output.clone());
    // No transaction was held during the call, so the write first checks that what it replaces is what was read.
    let is_checkable = |query: &&str| sql_text::overwrites(sql) && !sql_text::is_random(query);
    let expected_rows = action
        .query
        .as_deref()
        .filter(is_checkable)
        .map(|sql| ExpectedRows {
            sql,
            parameters: permit.input(),
            rows,
        });
    let may_write = !permit.tool().risk.only_reads();
    run_sql(
        permit,
        action.database.as_ref(),
        Statements {
            sql,
            parameters: &parameters,
            may_write,
            expected_rows,
        },
    )?;
    Ok(())
}
