//! Writes each change of a run, with the event that it causes, and then tells the frontend.

use serde_json::{Value, json};

use super::excerpt::Excerpt;
use super::{Frontend, InputLoss, Mask, Origin, Request};
use crate::domain::{Kind, Name, Object, Run, RunId, Status, Usage, plain_text};
use crate::error::{Code, Error, Result};
use crate::sql::Durability;
use crate::store::Store;
use crate::workspace::Session;
use crate::{clock, limits};

pub fn new_root(request: &Request, display_name: &str, scope: Object) -> Run {
    Run {
        run_id: request.run_id,
        tool_name: request.tool.clone(),
        display_name: display_name.to_owned(),
        trigger_name: request.origin.trigger.as_ref().map_or(Run::MANUAL, Name::as_str).to_owned(),
        status: Status::Queued,
        scope,
        output: Value::Null,
        error: None,
        hint: None,
        exit_code: None,
        queued_at: clock::now(),
        started_at: None,
        completed_at: None,
        duration_seconds: None,
        scheduled_for: request.origin.scheduled_for,
        parent_run_id: None,
        cid: request.run_id,
        call: None,
        attempts: 0,
        session_id: None,
        card_id: None,
        container_slug: None,
        retry_of: request.retry_of,
        output_truncated: false,
        usage: Usage::default(),
        children: None,
    }
}

pub fn new_call(
    parent: &Run,
    origin: &Origin,
    key: String,
    tool: Name,
    display_name: &str,
    scope: Object,
) -> Run {
    let run = new_root(&Request::new(tool, Object::new(), origin.clone()), display_name, scope);
    Run { parent_run_id: Some(parent.run_id), cid: parent.cid, call: Some(key), ..run }
}

/// Records a run that could not even be prepared.
pub fn refuse(session: &Session, request: &Request, error: Error, frontend: &dyn Frontend) -> Result<Run> {
    let mask = Mask::of(session)?;
    let mut run = new_root(request, request.tool.as_str(), storable_input(&mask, &request.input));
    let loss = if run.scope.is_empty() { InputLoss::Absent } else { InputLoss::Masked };
    let input_loss = request.origin.input_loss.or((run.scope != request.input).then_some(loss));
    session.store.add_root(&run, &Origin { input_loss, ..request.origin.clone() })?;
    frontend.changed(&run);
    end_with(&mut run, mask.error(error));
    save(&session.store, &run, request.origin.event_depth, frontend)?;
    Ok(run)
}

/// An input that was refused may be beyond the limits, and then could not be read back.
pub fn storable_input(mask: &Mask, input: &Object) -> Object {
    crate::domain::input::check_size(input).map_or_else(|_| Object::new(), |()| mask.object(input))
}

pub fn end(run: &mut Run, status: Status) {
    run.status = status;
    run.completed_at = status.is_final().then(clock::now);
}

/// Gives a run the status that an error stands for.
pub fn end_with(run: &mut Run, error: Error) {
    let status = match error.code {
        Code::AwaitingApproval => Status::AwaitingApproval,
        Code::Denied => Status::Denied,
        Code::TimedOut => Status::TimedOut,
        Code::Cancelled => Status::Cancelled,
        Code::Usage
        | Code::InvalidInput
        | Code::NotFound
        | Code::BrokenDefinition
        | Code::Failed
        | Code::Storage => Status::Failed,
    };
    end(run, status);
    run.error = status.is_final().then_some(error.message);
    run.hint = error.hint;
}

/// Like `save`, but leaves out an event that no trigger file listens for now, as for most runs.
pub fn save_outcome(session: &Session, run: &Run, event_depth: u32, frontend: &dyn Frontend) -> Result<()> {
    let is_heard = |name: &&str| {
        let listeners =
            session.sync_kinds(&[Kind::Trigger]).and_then(|_| session.store.listeners(name, false));
        !listeners.is_ok_and(|listeners| listeners.is_empty())
    };
    write(&session.store, run, event_name(run).filter(is_heard), event_depth, frontend)
}

pub fn save(store: &Store, run: &Run, event_depth: u32, frontend: &dyn Frontend) -> Result<()> {
    write(store, run, event_name(run), event_depth, frontend)
}

fn write(
    store: &Store,
    run: &Run,
    event: Option<&str>,
    event_depth: u32,
    frontend: &dyn Frontend,
) -> Result<()> {
    let is_root = run.parent_run_id.is_none();
    // A parked run may have to outlast a power cut.
    let durability =
        if is_root && run.status == Status::AwaitingApproval { Durability::Full } else { Durability::Normal };
    store.atomically(durability, || {
        let was_open = match cut_output(run) {
            Some(cut) => {
                store.update_run(&cut, (!is_root && run.status.is_success()).then_some(&run.output))?
            }
            None => store.update_run(run, None)?,
        };
        match event.filter(|_| was_open) {
            Some(name) => store.add_event(name, &event_payload(run), event_depth),
            None => Ok(()),
        }
    })?;
    frontend.changed(run);
    Ok(())
}

/// Ends every run below `run` that is still open, children before their parents.
pub fn close_calls(
    store: &Store,
    run: &Run,
    status: Status,
    why: &str,
    frontend: &dyn Frontend,
) -> Result<()> {
    for mut call in store.open_calls_of(run)? {
        close_calls(store, &call, status, why, frontend)?;
        end(&mut call, status);
        (call.error, call.hint) = (Some(why.to_owned()), None);
        save(store, &call, 0, frontend)?;
    }
    Ok(())
}

/// Ends a tree that no process is driving, if `still_applies` says so under the write lock.
pub fn close_tree(
    store: &Store,
    cid: RunId,
    status: Status,
    why: &str,
    still_applies: impl FnOnce(&Run) -> Result<bool>,
) -> Result<bool> {
    store.atomically(Durability::Full, || {
        let Some(mut root) = store.run(cid)?.filter(|root| !root.status.is_final()) else { return Ok(false) };
        if !still_applies(&root)? {
            return Ok(false);
        }
        close_calls(store, &root, status, why, &super::Unattended)?;
        end(&mut root, status);
        (root.error, root.hint) =
            (Some(why.to_owned()), Some(format!("`tools runs retry {}` runs it again", cid.short())));
        let event_depth = store.origin::<Origin>(cid)?.map_or(0, |origin| origin.event_depth);
        save(store, &root, event_depth, &super::Unattended).map(|()| true)
    })
}

/// The run as history keeps it, when its output is too long for that. A cut JSON value becomes text.
fn cut_output(run: &Run) -> Option<Run> {
    if run.output_truncated || run.output.is_null() {
        return None;
    }
    let mut excerpt = Excerpt::new(limits::STORED_OUTPUT_BYTES);
    excerpt.push(plain_text(&run.output).as_bytes());
    excerpt.is_cut().then(|| Run {
        output: excerpt.into_text().into(),
        output_truncated: true,
        ..run.clone()
    })
}

/// Only a root causes events.
fn event_name(run: &Run) -> Option<&'static str> {
    match run.status {
        _ if run.parent_run_id.is_some() => None,
        Status::Completed => Some("run.completed"),
        Status::AwaitingApproval => Some("run.awaiting_approval"),
        status => status.is_failure().then_some("run.failed"),
    }
}

fn event_payload(run: &Run) -> Object {
    let payload = json!({
        "run_id": run.run_id, "tool_name": run.tool_name, "display_name": run.display_name, "trigger_name": run.trigger_name,
        "status": run.status, "error": run.error, "exit_code": run.exit_code, "scope": run.scope, "card_id": run.card_id,
        "scheduled_for": run.scheduled_for, "duration_seconds": run.duration_seconds,
    });
    payload.as_object().cloned().unwrap_or_default()
}
