//! Asks a client's human about a `confirm` call, by elicitation.
//!
//! The run parks first and is then decided by its digest, like any other. So a question that is never
//! answered loses nothing, and one protocol's request and the other's retry end in the same place.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde_json::json;

use super::client::McpCaller;
use super::parked;
use crate::domain::{Approval, Run, Status, plain_text};
use crate::error::{Context, Error, Result};
use crate::pipeline::{self, DecisionParams, Frontend};
use crate::stop::Stop;
use crate::workspace::Session;

const FIELD: &str = "approve";

pub struct ConfirmationForm {
    pub form: ElicitRequestParams,
    /// The root's id and the call's digest, which come back with the answer. The client could forge them, so `decide`
    /// checks both.
    pub ticket: String,
}

/// The question about the first `confirm` call that waits in `root`'s tree, if this client may be asked.
pub fn question(
    session: &Session,
    client: &McpCaller,
    root: &Run,
) -> Result<Option<ConfirmationForm>> {
    if !client.can_confirm || root.status() != Status::AwaitingApproval {
        return Ok(None);
    }
    let store = &session.store;
    let mut waiting = store.waiting_approvals_in(root.cid)?.into_iter();
    let Some(request) = waiting.find(|request| request.policy == Approval::Confirm) else {
        return Ok(None);
    };

    let mut preview = request.preview.clone();
    if let Some(call) = store.run(request.run_id)?
        && pipeline::writes_definitions(store, &call)?
    {
        if client.bearer.why_no_writing(store, root)?.is_some() {
            return Ok(None);
        }
        // The difference is shown as a list of lines, since one JSON string would be a single line.
        if let Some(difference) = preview.pointer_mut("/scope/difference") {
            *difference = plain_text(difference).lines().collect();
        }
    }

    // The preview is shown as JSON with invisible letters spelt out, so that no value can pass for another field.
    let visible = |letter: char| {
        if letter.is_ascii() || letter.escape_debug().len() == 1 {
            letter.to_string()
        } else {
            letter.escape_unicode().to_string()
        }
    };
    let shown: String = format!("{preview:#}").chars().map(visible).collect();
    let name = request.preview["tool_name"]
        .as_str()
        .unwrap_or(root.tool_name.as_str());
    let form = json!({
        "mode": "form",
        "message": format!("Run {name}? Its input is under \"scope\".\n\n{shown}"),
        "requestedSchema": {
            "type": "object", "required": [FIELD],
            "properties": {FIELD: {"type": "boolean", "title": format!("Run {name}"), "default": false}},
        },
    });
    let form = serde_json::from_value(form).context(|| "cannot word the question".into())?;
    Ok(Some(ConfirmationForm {
        form,
        ticket: format!("{} {}", root.cid, request.public_digest()),
    }))
}

/// Whether the user approved. `None` if they dismissed the question.
pub fn verdict(answer: &ElicitResult) -> Option<bool> {
    match answer.action {
        ElicitationAction::Accept => answer.content.as_ref()?[FIELD].as_bool(),
        ElicitationAction::Decline => Some(false),
        _ => None,
    }
}

/// Approves or denies the call that `ticket` names, and gives the root as it then stands.
pub fn decide(
    session: &Session,
    client: &McpCaller,
    ticket: &str,
    verdict: Option<bool>,
    stop: &Stop,
    frontend: Frontend,
) -> Result<Run> {
    let (id, digest) = match ticket.split_once(' ') {
        Some(parts) if client.can_confirm => parts,
        _ => return Err(Error::denied("this client was asked no such question")),
    };
    let root = parked::started_by(session, client, id)?;
    let by = format!("the user of {}", client.caller);
    let params = DecisionParams {
        via: "elicitation",
        digests: &[digest.to_owned()],
        by: Some(&by),
        why_no_writing: client.bearer.why_no_writing(&session.store, &root)?,
        ..DecisionParams::default()
    };
    if root.status() != Status::AwaitingApproval {
        return Ok(root);
    }
    match verdict {
        Some(true) => pipeline::approve(session, &root, params, stop, Some(frontend)),
        Some(false) => pipeline::deny(session, &root, params, stop, Some(frontend)),
        None => Ok(root),
    }
}
