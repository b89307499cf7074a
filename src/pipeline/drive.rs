//! Takes one announced run through the gate, its attempts and its output check, to its next status.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::calls::{Call, Calls, Children};
use super::gate::{self, Admission, Permit, RetryAdvice};
use super::tree::Tree;
use super::{Delivery, modes, record, recover};
use crate::domain::schema;
use crate::domain::{Mode, Name, Object, Run, Status, Tool};
use crate::error::{Code, Error, Result};
use crate::stop::Stop;
use crate::{clock, limits, llm, sandbox};

/// A tool and its checked input.
pub struct Task {
    pub tool: Arc<Tool>,
    pub input: Object,
}

/// What a call inherits from those above it.
#[derive(Debug, Clone, Default)]
pub struct Lineage {
    pub depth: usize,
    /// A model chose this call, or one above it.
    pub is_models_choice: bool,
    pub sandbox: Option<sandbox::Plan>,
    /// Parameters that were scope keys above, and so stay scope keys below.
    pub scope_keys: Vec<String>,
}

/// A run that has been announced.
pub struct Frame {
    pub run: Run,
    /// An error is the reason why this call cannot go ahead.
    pub task: Result<Task>,
    pub lineage: Lineage,
}

impl Frame {
    pub fn root(run: Run, task: Task) -> Self {
        Self { run, task: Ok(task), lineage: Lineage::default() }
    }
}

enum Outcome {
    Output(Value),
    Skipped,
}

/// Whatever goes wrong in the run becomes its status. This fails only when that cannot be written.
pub fn drive(tree: &Tree, frame: Frame, stop: &Stop) -> Result<Run> {
    let Frame { run, task, lineage } = frame;
    let stop = stop.with_cancel_file(recover::cancel_file(tree.workspace(), run.run_id));
    let makes_calls =
        task.as_ref().is_ok_and(|task| !task.tool.callees().is_empty() || task.tool.mode() == Mode::Agent);
    let run = RefCell::new(run);
    let outcome = catch_unwind(AssertUnwindSafe(|| admit_and_attempt(tree, &run, &task?, &lineage, &stop)))
        .unwrap_or_else(|_| Err(Error::failed("tools hit a fault of its own").hint("please report it")));

    if lineage.depth == 0 {
        // While the run is still open, so that recovery finds the servers if this process dies first.
        tree.mcp_servers.close();
    }
    let mut run = run.into_inner();
    match outcome {
        Ok(Outcome::Output(output)) => {
            run.output = output;
            record::end(&mut run, Status::Completed);
        }
        Ok(Outcome::Skipped) => record::end(&mut run, Status::Skipped),
        Err(error) => record::end_with(&mut run, tree.mask.error(error)),
    }
    let store = &tree.session.store;
    if makes_calls && run.status.is_final() {
        record::close_calls(store, &run, Status::Cancelled, "its caller ended first", tree.frontend)?;
    }
    record::save_outcome(tree.session, &run, tree.origin.event_depth, tree.frontend)?;
    if lineage.depth == 0 {
        // The run has its status whatever becomes of the tidying, which the next run would repeat.
        let _ = tidy(tree, &run, makes_calls);
    }
    Ok(run)
}

fn tidy(tree: &Tree, root: &Run, makes_calls: bool) -> Result<()> {
    if makes_calls && root.status.is_success() {
        tree.session.store.drop_whole_outputs(root.cid)?;
    }
    recover::apply_retention(tree.session)
}

fn admit_and_attempt(
    tree: &Tree,
    run: &RefCell<Run>,
    task: &Task,
    lineage: &Lineage,
    stop: &Stop,
) -> Result<Outcome> {
    stop.check()?;
    let admission = gate::admit(tree, &run.borrow(), task, lineage, stop)?;
    let mut is_resumed = run.borrow().started_at.is_some();
    {
        let mut run = run.borrow_mut();
        run.started_at.get_or_insert_with(clock::now);
        run.container_slug = admission.container_slug();
        (run.status, run.hint, run.attempts) = (Status::Running, None, run.attempts.max(1));
    }
    record::save(&tree.session.store, &run.borrow(), tree.origin.event_depth, tree.frontend)?;

    let start = Instant::now();
    let outcome = loop {
        let error = match attempt(&admission, run, stop, std::mem::take(&mut is_resumed)) {
            Err(error)
                if matches!(error.code, Code::Failed | Code::TimedOut | Code::Storage)
                    && stop.check().is_ok() =>
            {
                error
            }
            outcome => break outcome,
        };
        let made = run.borrow().attempts;
        let Some(retry) = task.tool.retry.filter(|retry| made < retry.attempts) else { break Err(error) };
        let backoff = retry.delay.duration().saturating_mul(2u32.saturating_pow(made - 1));
        let delay = match admission.take_advice() {
            RetryAdvice::None => backoff,
            // Waiting into a caller's deadline would hide the reason behind "timed out".
            RetryAdvice::After(wait)
                if wait <= stop.remaining().unwrap_or(wait).min(limits::HTTP_RETRY_WAIT) =>
            {
                backoff.max(wait)
            }
            RetryAdvice::After(_) | RetryAdvice::Pointless => break Err(error),
        };
        tree.frontend.retrying(&run.borrow(), &tree.mask.error(error), delay);
        if let Err(stopped) = stop.sleep(delay) {
            break Err(stopped);
        }
        let mut run = run.borrow_mut();
        (run.attempts, run.output, run.output_truncated, run.exit_code) =
            (made + 1, Value::Null, false, None);
    };
    let mut run = run.borrow_mut();
    let seconds = run.duration_seconds.unwrap_or(0.0) + start.elapsed().as_secs_f64();
    run.duration_seconds = Some((seconds * 1e6).round() / 1e6);
    outcome
}

fn attempt(admission: &Admission, run: &RefCell<Run>, stop: &Stop, is_resumed: bool) -> Result<Outcome> {
    let mut permit = admission.permit(run, stop, is_resumed);
    let mut children = Children::new(&permit, admission.lineage())?;
    let tool = permit.tool();
    if !tool.context.is_empty() {
        let outputs = modes::run_steps("context", &tool.context, permit.variables(), &mut children)?;
        permit.provide("context", &outputs.whole()?);
    }
    if let Some(condition) = &tool.skip_if
        && condition.is_true(permit.variables()).map_err(|error| error.within("skip_if"))?
    {
        return Ok(Outcome::Skipped);
    }
    let lacks_model = permit.workspace().settings.model.is_none();
    let needs_model = matches!(tool.mode(), Mode::Agent | Mode::Transform);
    let outcome = match tool.fallback.as_ref().filter(|_| lacks_model) {
        Some(fallback) => fall_back(&permit, fallback, &mut children)?,
        None if lacks_model && needs_model && permit.is_root() && permit.tree().origin.model_is_optional => {
            permit.amend(|run| run.hint = Some(format!("no model has been chosen; {}", llm::HOW_TO_CHOOSE)));
            Outcome::Skipped
        }
        None => modes::execute(&permit, &mut children)?.map_or(Outcome::Skipped, Outcome::Output),
    };
    match outcome {
        Outcome::Output(output) => check_output(&permit, output).map(Outcome::Output),
        Outcome::Skipped => Ok(Outcome::Skipped),
    }
}

/// The stand-in gets those of the tool's parameters that it takes.
fn fall_back(permit: &Permit, fallback: &Name, children: &mut Children) -> Result<Outcome> {
    let parameters = children.tool(fallback).map(Tool::parameters).unwrap_or_default();
    let mut arguments = permit.input().clone();
    arguments.retain(|name, _| parameters.iter().any(|parameter| parameter.name == *name));
    let child =
        children.call_written(Call::written(Run::FALLBACK_CALL.into(), fallback.clone(), arguments))?;
    permit.amend(|run| run.output_truncated = child.output_truncated);
    Ok(if child.status == Status::Skipped { Outcome::Skipped } else { Outcome::Output(child.output) })
}

fn check_output(permit: &Permit, mut output: Value) -> Result<Value> {
    let tool = permit.tool();
    let (card_id, is_cut) = permit.amend(|run| (run.card_id.clone(), run.output_truncated));
    if tool.produces.is_some() {
        let missing = || {
            Error::failed("it ended without writing a card")
                .hint("its `produces: card` says that it writes one")
        };
        let card_id = card_id.ok_or_else(missing)?;
        if tool.mode() == Mode::Agent {
            output = permit.tree().session.journal()?.card_content(&card_id)?.ok_or_else(missing)?.into();
        }
    }
    let fault = match &tool.output_schema {
        _ if is_cut && permit.needs_whole_output() => Some(too_large()),
        Some(schema) => schema_fault(schema, &output),
        None => None,
    };
    let output = permit.mask().value(output);
    let Some(fault) = fault else { return Ok(output) };
    permit.amend(|run| run.output = output);
    Err(fault)
}

pub fn too_large() -> Error {
    Error::failed(format!("the output is larger than the limit of {} for a value", limits::in_words(limits::VALUE_BYTES)))
        .hint("write it to a file and pass on the path; a command's text streams at any size when it is run by hand without --json")
}

/// How a value fails an output schema, if it does.
pub fn schema_fault(schema: &Value, output: &Value) -> Option<Error> {
    let violations = schema::violations(schema, output).unwrap_or_else(|broken| vec![broken]);
    let reasons: Vec<String> = violations.iter().map(ToString::to_string).collect();
    (!reasons.is_empty())
        .then(|| Error::failed(format!("the output does not match output_schema: {}", reasons.join("; "))))
}

impl Permit<'_> {
    pub fn is_streamed(&self) -> bool {
        self.is_root()
            && self.tree().frontend.delivery() == Delivery::Streamed
            && self.tool().writes_plain_text()
    }

    /// Whether only the head and the tail would be a wrong result. A call's caller decides that for itself.
    fn needs_whole_output(&self) -> bool {
        let is_read = self.tree().frontend.delivery() != Delivery::Recorded && !self.is_streamed();
        self.tool().output_schema.is_some() || (self.is_root() && is_read)
    }
}
