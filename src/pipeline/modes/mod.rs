//! The real executor, with a module for each mode. They are private to the pipeline, and each takes a `Permit`.

mod agent;
mod answer;
mod checks;
mod command;
mod dialogue;
mod http;
mod mcp;
pub mod mocked;
mod query;
mod steps;
mod transform;

use super::cleanup::Ended;
use super::executor::{Calls, Executor, Outcome};
use super::gate::Permit;
use super::task::Call;
use crate::domain::{Action, Name, Run, Status, StepList, Tool};
use crate::error::Result;
use crate::llm;

pub struct Modes;

impl Executor for Modes {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome> {
        around(permit, calls, work)
    }

    fn clean_up(&self, permit: &Permit, ended: &Ended, calls: &mut dyn Calls) -> Result<bool> {
        steps::clean_up(permit, ended, calls)
    }
}

/// What every mode does before its own work, and what can keep that from starting.
pub fn around(
    permit: &mut Permit,
    calls: &mut dyn Calls,
    work: impl FnOnce(&Permit, &mut dyn Calls) -> Result<Outcome>,
) -> Result<Outcome> {
    let tool = permit.tool();
    if !steps::run(
        permit,
        StepList::Deps,
        &tool.flow.deps,
        permit.variables(),
        calls,
    )? {
        return Ok(Outcome::Parked);
    }
    if !tool.context.is_empty() {
        let Some(outputs) = steps::read_context(permit, calls)? else {
            return Ok(Outcome::Parked);
        };
        permit.provide("context", &outputs);
    }
    if let Some(why) = checks::reason_to_skip(permit, calls)? {
        return Ok(skip(permit, why));
    }
    let lacks_model = permit.tree().lacks_model();
    let has_fallen_back = calls.earlier(Run::FALLBACK_CALL).is_some();
    if let Some(fallback) = tool
        .fallback
        .as_ref()
        .filter(|_| lacks_model || has_fallen_back)
    {
        return fall_back(permit, fallback, calls);
    }
    if lacks_model && tool.uses_model() && permit.is_root() && permit.origin().model_is_optional {
        return Ok(skip(
            permit,
            format!("no model has been chosen; {}", llm::HOW_TO_CHOOSE),
        ));
    }
    work(permit, calls)
}

pub fn work(permit: &Permit, calls: &mut dyn Calls) -> Result<Outcome> {
    match &permit.tool().action {
        Action::Query(action) => query::execute(permit, action).map(Outcome::Output),
        Action::Command(action) => command::execute(permit, action).map(Outcome::Output),
        Action::Mcp(action) => mcp::execute(permit, action).map(Outcome::Output),
        Action::Http(action) => http::execute(permit, action).map(Outcome::Output),
        Action::Transform(action) => Ok(transform::execute(permit, action)?
            .map_or_else(|| skip(permit, transform::NO_ROWS.into()), Outcome::Output)),
        Action::Steps(action) => steps::execute(permit, action, calls),
        Action::Agent(action) => agent::execute(permit, action, calls),
    }
}

/// The record keeps the reason as its hint.
fn skip(permit: &Permit, why: String) -> Outcome {
    permit.update(|run| run.hint = Some(why));
    Outcome::Skipped
}

/// The stand-in gets those of the tool's parameters that it takes.
fn fall_back(permit: &Permit, fallback: &Name, calls: &mut dyn Calls) -> Result<Outcome> {
    let parameters = calls
        .tool(fallback)
        .map(Tool::parameters)
        .unwrap_or_default();
    let mut arguments = permit.input().clone();
    arguments.retain(|name, _| parameters.iter().any(|parameter| parameter.name == *name));
    let child = calls.call(Call::written(
        Run::FALLBACK_CALL.into(),
        fallback.clone(),
        arguments,
    ))?;
    if child.is_parked() {
        return Ok(Outcome::Parked);
    }
    child.check_success()?;
    if child.run.status == Status::Skipped {
        return Ok(skip(
            permit,
            format!("{fallback}, which stood in for the model, was skipped"),
        ));
    }
    steps::pass_on(permit, child.output, child.run.output)
}
