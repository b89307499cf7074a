//! `mode: agent`: a model calls tools until it answers.
//!
//! The stored conversation is the loop's only state, so a run that parked carries on from its last message.

mod memory;
mod tool_use;

use serde_json::Value;

use super::dialogue::Dialogue;
use super::{answer, steps};
use crate::domain::{AgentAction, CallKey, Finish, Message, StepList, Template, Usage};
use crate::error::{Error, Result};
use crate::llm::ToolSpec;
use crate::pipeline::executor::Calls;
use crate::pipeline::gate::Permit;
use crate::pipeline::task::{Blocker, Halt};

pub fn execute(
    permit: &Permit,
    action: &AgentAction,
    calls: &mut dyn Calls,
) -> Result<Value, Halt> {
    let tool = permit.tool();
    // The output of an agent that produces a card is the card, not its last words.
    let schema = if tool.produces.is_none() && permit.typed_message().is_none() {
        tool.output_schema.as_ref()
    } else {
        None
    };
    let mut dialogue = Dialogue::open(permit, action.max_tokens, &action.model_options)?;
    if dialogue.own().is_empty() {
        let system = render(permit, "system_prompt", action.system_prompt.as_ref())?;
        let prompt = match permit.typed_message() {
            Some(message) => message.to_owned(),
            None => render(permit, "prompt", action.prompt.as_ref())?
                .unwrap_or_else(|| default_prompt(permit)),
        };
        dialogue.begin(
            system,
            memory::recall(permit, action.memory_mode)?,
            answer::with_format(prompt, schema),
        );
    }

    let offers = tool_use::offers(action, calls, permit.mask());
    let output = converse(permit, &mut dialogue, action, &offers, schema, calls);
    let saved = dialogue.save();
    if !matches!(output, Err(Halt::Failed(_))) {
        saved?;
    }
    let output = output?;

    let succeeded = tool_use::tools_that_succeeded(dialogue.own(), action);
    let save_answer = action.save_answer.as_ref().filter(|step| {
        step.callee().is_none_or(|tool| !succeeded.contains(tool))
            && permit.typed_message().is_none()
    });
    // Silence after doing the work is an ordinary way for a model to finish.
    if output == "" && (save_answer.is_some() || succeeded.is_empty()) {
        return Err(answer::empty().into());
    }
    if let Some(step) = save_answer {
        let variables = permit.variables().with("answer", &output);
        let steps = std::slice::from_ref(step);
        steps::run(permit, StepList::SaveAnswer, steps, &variables, calls)?;
    }
    Ok(output)
}

fn converse(
    permit: &Permit,
    dialogue: &mut Dialogue,
    action: &AgentAction,
    offers: &[ToolSpec],
    schema: Option<&Value>,
    calls: &mut dyn Calls,
) -> Result<Value, Halt> {
    loop {
        if matches!(dialogue.own().last(), Some(Message::Assistant(reply)) if reply.finish == Finish::Answered)
            && let Some(output) = answer::accept(dialogue, schema)?
        {
            return Ok(output);
        }
        // Announced before the limits are checked, so that the record shows what the model still wanted.
        let announced = tool_use::announce_unanswered(dialogue, action, permit.mask(), calls)?;
        check_limits(dialogue, action)?;

        let keys: Vec<CallKey> = announced
            .iter()
            .filter_map(tool_use::AnnouncedCall::key)
            .collect();
        let said = dialogue.answer();
        let mut unanswered = &keys[..];
        for call in announced {
            if call.key().is_some() {
                calls.ask_ahead(unanswered, &said)?;
                unanswered = &unanswered[1..];
            }
            match call.run(permit, action, calls) {
                Ok(result) => dialogue.push(Message::Tool(result)),
                Err(Halt::Parked(mut blockers)) => {
                    hint_at_all_waiting(permit, &mut blockers)?;
                    return Err(Halt::Parked(blockers));
                }
                Err(failed) => return Err(failed),
            }
        }
        dialogue.ask(offers)?;
    }
}

/// Puts the number of waiting calls in the blockers' hints. The run's hint would otherwise name only the call that
/// parked first.
fn hint_at_all_waiting(permit: &Permit, blockers: &mut [Blocker]) -> Result<()> {
    let cid = permit.run().cid;
    let waiting = permit.store().waiting_approvals_in(cid)?.len();
    if waiting > 1 {
        let id = cid.short();
        let hint = format!(
            "{waiting} calls need approval: see `tools approvals`, then `tools approve {id} --all`, `tools deny {id} --all`, or decide each by its id"
        );
        for blocker in blockers {
            blocker.hint = Some(hint.clone());
        }
    }
    Ok(())
}

/// Fails when the model may not have another turn.
fn check_limits(dialogue: &Dialogue, action: &AgentAction) -> Result<()> {
    let mut usage = Usage::default();
    for reply in dialogue.replies() {
        usage += reply.usage;
    }
    let spent = usage.input_tokens.saturating_add(usage.output_tokens);
    let (field, limit) = if dialogue.replies().count() >= action.max_turns as usize {
        ("max_turns", action.max_turns.to_string())
    } else if spent >= action.token_budget {
        (
            "token_budget",
            format!("{}, having used {spent}", action.token_budget),
        )
    } else {
        return Ok(());
    };
    Err(Error::failed(format!(
        "the model had not finished when it reached the {field} of {limit}"
    ))
    .hint(format!(
        "{} shows what it was doing; raise `{field}` if it needs more",
        dialogue.how_to_read()
    )))
}

/// Renders a prompt. A template that gives nothing but space counts as absent, since the APIs refuse that.
fn render(permit: &Permit, field: &str, template: Option<&Template>) -> Result<Option<String>> {
    let Some(template) = template else {
        return Ok(None);
    };
    let text = template
        .render(permit.variables())
        .map_err(|error| error.within(field))?;
    if text.trim().is_empty() {
        return Ok(None);
    }
    Ok(Some(text))
}

/// A conversation has to open with a message from the user.
fn default_prompt(permit: &Permit) -> String {
    if permit.input().is_empty() {
        "Begin.".into()
    } else {
        Value::from(permit.input().clone()).to_string()
    }
}
