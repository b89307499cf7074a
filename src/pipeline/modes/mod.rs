//! The real executor, with a module for each mode. They are private to the pipeline, and each takes a `Permit`.

mod agent;
mod answer;
mod checks;
mod command;
mod dialogue;
mod http;
mod mcp;
pub mod mocked;
mod ops;
mod query;
mod steps;
mod transform;

use super::cleanup::WorkResult;
use super::executor::{Calls, Executor, Outcome};
use super::gate::Permit;
use super::task::{Call, Halt};
use crate::domain::{Action, CallKey, Name, Object, SkipReason, StepList, Tool};
use crate::error::Result;
use crate::llm;

pub struct Modes;

impl Executor for Modes {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
        around(permit, calls, work)
    }

    fn clean_up(
        &self,
        permit: &Permit,
        work: &WorkResult,
        calls: &mut dyn Calls,
    ) -> Result<(), Halt> {
        steps::clean_up(permit, work, calls)
    }
}

/// Runs what comes before the work of every mode (`deps`, `context` and the checks), and then `work` unless the tool is
/// skipped.
pub fn around(
    permit: &mut Permit,
    calls: &mut dyn Calls,
    work: impl FnOnce(&Permit, &mut dyn Calls) -> Result<Outcome, Halt>,
) -> Result<Outcome, Halt> {
    let tool = permit.tool();
    steps::run(
        permit,
        StepList::Deps,
        &tool.flow.deps,
        permit.variables(),
        calls,
    )?;
    let mut context = Object::new();
    if !tool.context.is_empty() {
        context = steps::read_context(permit, calls)?;
        permit.provide("context", &context);
    }
    if let Some((reason, why)) = checks::reason_to_skip(permit, context, calls)? {
        return Ok(Outcome::Skipped(reason, why));
    }
    work_or_fall_back(permit, calls, work)
}

fn work_or_fall_back(
    permit: &Permit,
    calls: &mut dyn Calls,
    work: impl FnOnce(&Permit, &mut dyn Calls) -> Result<Outcome, Halt>,
) -> Result<Outcome, Halt> {
    let tool = permit.tool();
    let lacks_model = permit.tree().lacks_model();
    if let Some(fallback) = &tool.fallback
        && (lacks_model || calls.prior_call(&CallKey::Fallback).is_some())
    {
        permit.begin_work()?;
        return fall_back(permit, fallback, calls);
    }
    let trigger = permit.origin().trigger.as_ref();
    let is_optional = permit.is_root() && trigger.is_some_and(|trigger| trigger.model_is_optional);
    if lacks_model && tool.uses_model() && is_optional {
        let why = format!("no model has been chosen; {}", llm::HOW_TO_CHOOSE);
        return Ok(Outcome::Skipped(SkipReason::NoModel, why));
    }
    permit.begin_work()?;
    work(permit, calls)
}

pub fn work(permit: &Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
    let output = match &permit.tool().action {
        Action::Query(action) => query::execute(permit, action)?,
        Action::Command(action) => command::execute(permit, action)?,
        Action::Mcp(action) => mcp::execute(permit, action)?,
        Action::Http(action) => http::execute(permit, action)?,
        Action::Ops(action) => ops::execute(permit, action)?,
        Action::Transform(action) => return Ok(transform::execute(permit, action)?),
        Action::Steps(action) => steps::execute(permit, action, calls)?,
        Action::Agent(action) => agent::execute(permit, action, calls)?,
    };
    Ok(Outcome::Output(output))
}

/// Calls the `fallback` tool in place of the model. It gets those of the tool's parameters that it takes.
fn fall_back(permit: &Permit, fallback: &Name, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
    let parameters = calls
        .tool(fallback)
        .map(Tool::parameters)
        .unwrap_or_default();
    let mut arguments = permit.input().clone();
    arguments.retain(|name, _| parameters.iter().any(|parameter| parameter.name == *name));
    let child = calls.call(Call::written(
        CallKey::Fallback,
        fallback.clone(),
        arguments,
    ))?;
    child.check_success()?;
    if let Some(reason) = child.run.skip_reason() {
        let why = format!("{fallback}, which stood in for the model, was skipped");
        return Ok(Outcome::Skipped(reason, why));
    }
    let output = steps::pass_on(permit, child.output, child.run.output)?;
    Ok(Outcome::Output(output))
}
