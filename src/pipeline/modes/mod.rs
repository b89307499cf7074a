//! The real executor, with a module for each mode. They are private to the pipeline, and each takes a `Permit`.

mod agent;
mod answer;
mod command;
mod dialogue;
mod http;
mod journal;
mod mcp;
mod query;
mod steps;
mod transform;

use super::executor::{Calls, Executor, Outcome};
use super::gate::Permit;
use super::task::Call;
use crate::domain::{Action, Name, Run, Status, Tool};
use crate::error::Result;
use crate::llm;

/// The bookmark that says `skip_if` was false.
const NOT_SKIPPED: &str = "skip_if";

pub struct Modes;

impl Executor for Modes {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome> {
        let tool = permit.tool();
        if !tool.context.is_empty() {
            let Some(outputs) =
                steps::run_for_outputs(permit, "context", &tool.context, permit.variables(), calls)?
            else {
                return Ok(Outcome::Parked);
            };
            permit.provide("context", &outputs.whole()?);
        }
        if let Some(condition) = tool.skip_if.as_ref().filter(|_| permit.typed_message().is_none()) {
            let was_passed = permit.record().bookmark(NOT_SKIPPED)? == Some(true);
            if !was_passed
                && condition.is_true(permit.variables()).map_err(|error| error.within("skip_if"))?
            {
                return Ok(skip(permit, format!("its `skip_if` was true: {}", condition.source())));
            }
            permit.record().set_bookmark(NOT_SKIPPED, &true);
        }
        let lacks_model = permit.origin().lacks_model(permit.workspace());
        let has_fallen_back = calls.earlier(Run::FALLBACK_CALL).is_some();
        if let Some(fallback) = tool.fallback.as_ref().filter(|_| lacks_model || has_fallen_back) {
            return fall_back(permit, fallback, calls);
        }
        if lacks_model && tool.uses_model() && permit.is_root() && permit.origin().model_is_optional {
            return Ok(skip(permit, format!("no model has been chosen; {}", llm::HOW_TO_CHOOSE)));
        }
        match &tool.action {
            Action::Query(action) => query::execute(permit, action).map(Outcome::Output),
            Action::Command(action) => command::execute(permit, action).map(Outcome::Output),
            Action::Mcp(action) => mcp::execute(permit, action).map(Outcome::Output),
            Action::Http(action) => http::execute(permit, action).map(Outcome::Output),
            Action::Transform(action) => Ok(transform::execute(permit, action)?
                .map_or_else(|| skip(permit, "its query found no rows".into()), Outcome::Output)),
            Action::Steps(action) => steps::execute(permit, action, calls),
            Action::Agent(action) => agent::execute(permit, action, calls),
        }
    }
}

/// The record keeps the reason as its hint.
fn skip(permit: &Permit, why: String) -> Outcome {
    permit.amend(|run| run.hint = Some(why));
    Outcome::Skipped
}

/// The stand-in gets those of the tool's parameters that it takes.
fn fall_back(permit: &Permit, fallback: &Name, calls: &mut dyn Calls) -> Result<Outcome> {
    let parameters = calls.tool(fallback).map(Tool::parameters).unwrap_or_default();
    let mut arguments = permit.input().clone();
    arguments.retain(|name, _| parameters.iter().any(|parameter| parameter.name == *name));
    let child = calls.call(Call::written(Run::FALLBACK_CALL.into(), fallback.clone(), arguments))?;
    if child.is_parked() {
        return Ok(Outcome::Parked);
    }
    child.check_success()?;
    if child.run.status == Status::Skipped {
        return Ok(skip(permit, format!("{fallback}, which stood in for the model, was skipped")));
    }
    steps::pass_on(permit, child.output, child.run.output)
}
