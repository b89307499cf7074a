//! Translates between a model and the pipeline: tools become offers, calls become child runs, and runs become results.

use crate::domain::{
    AgentAction, Arguments, CallKey, Message, Name, Object, Status, ToolCall, ToolResult, input,
    plain_text,
};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::llm::ToolSpec;
use crate::mask::Mask;
use crate::pipeline::diagnostics::diagnostics_of;
use crate::pipeline::excerpt::cut;
use crate::pipeline::executor::Calls;
use crate::pipeline::gate::Permit;
use crate::pipeline::modes::dialogue::Dialogue;
use crate::pipeline::task::{Call, CallOutput, CallResult, ChosenBy, Halt};

/// How much of malformed arguments is quoted back.
const QUOTED_BYTES: usize = 400;

/// The agent's enabled tools, without the parameters that its scope or `fixed_arguments` fills.
pub fn offers(action: &AgentAction, calls: &dyn Calls, mask: &Mask) -> Vec<ToolSpec> {
    let mut offers: Vec<ToolSpec> = Vec::new();
    for tool in action
        .can_call
        .iter()
        .filter_map(|name| calls.tool(name))
        .filter(|tool| tool.enabled)
    {
        let name = tool.name.to_wire();
        let description = if tool.description.is_empty() {
            &tool.display_name
        } else {
            &tool.description
        };
        if offers.iter().all(|offer| offer.name != name) {
            let fixed = action
                .fixed_arguments
                .get(&tool.name)
                .into_iter()
                .flat_map(Object::keys);
            let hidden: Vec<&str> = calls
                .scope()
                .keys()
                .chain(fixed)
                .map(String::as_str)
                .collect();
            let input_schema = mask.value(tool.schema_for_callers(&hidden).into());
            offers.push(ToolSpec {
                name,
                description: mask.text(description),
                input_schema,
            });
        }
    }
    offers
}

/// A call of the model's that is queued.
pub struct AnnouncedCall {
    id: String,
    /// Absent when what the model wrote is nothing like a name.
    call: Option<Call>,
}

/// Queues those calls of the last reply that have no result yet.
pub fn announce_unanswered(
    dialogue: &Dialogue,
    action: &AgentAction,
    mask: &Mask,
    calls: &mut dyn Calls,
) -> Result<Vec<AnnouncedCall>> {
    let Some(reply) = dialogue.last_reply() else {
        return Ok(Vec::new());
    };
    let turn = dialogue.replies().count();
    let answered = dialogue
        .own()
        .iter()
        .rev()
        .take_while(|message| matches!(message, Message::Tool(_)))
        .count();

    let mut announced = Vec::new();
    for (index, written) in reply.tool_calls.iter().enumerate().skip(answered) {
        let key = CallKey::Turn {
            reply: turn,
            number: index + 1,
        };
        let call = call_for(written, key, action, mask, calls);
        if let Some(call) = &call {
            calls.announce(call.clone())?;
        }
        announced.push(AnnouncedCall {
            id: written.id.clone(),
            call,
        });
    }
    Ok(announced)
}

/// The call that the model wrote. `None` if its name is nothing like a tool's, or is an unknown one that holds a secret.
fn call_for(
    written: &ToolCall,
    key: CallKey,
    action: &AgentAction,
    mask: &Mask,
    calls: &dyn Calls,
) -> Option<Call> {
    let tool = tool_of(written, action)?;
    if !action.can_call.contains(&tool) && mask.finds_secret_in(&written.name) {
        return None;
    }
    let arguments = match &written.arguments {
        Arguments::Object(arguments) => Ok(with_fixed(arguments, &tool, action, calls)),
        Arguments::Malformed(text) => Err(Error::invalid_input(format!(
            "the arguments are not a JSON object: {}",
            cut(&mask.text(text), QUOTED_BYTES)
        ))),
    };
    Some(Call {
        arguments,
        author: ChosenBy::Model,
        ..Call::written(key, tool, Object::new())
    })
}

fn with_fixed(written: &Object, name: &Name, action: &AgentAction, calls: &dyn Calls) -> Object {
    let mut fixed = action
        .fixed_arguments
        .get(name)
        .cloned()
        .unwrap_or_default();
    let mut written = written.clone();
    if let Some(tool) = calls.tool(name) {
        input::convert_typed(tool, &mut fixed);
        input::convert_quoted(tool, &mut written);
    }
    written.into_iter().chain(fixed).collect()
}

impl AnnouncedCall {
    pub fn key(&self) -> Option<CallKey> {
        self.call.as_ref().map(|call| call.key.clone())
    }

    /// Makes the call. A failure is a result for the model to work with. A cancelled call ends the agent: that is what
    /// Ctrl-C looks like when a command has the terminal.
    pub fn run(
        self,
        permit: &Permit,
        action: &AgentAction,
        calls: &mut dyn Calls,
    ) -> Result<ToolResult, Halt> {
        let child = match self.call {
            Some(call) => Some(calls.call(call)?),
            None => None,
        };
        let content = match &child {
            Some(CallResult { run, .. }) if run.status() == Status::Cancelled => {
                return Err(Error::new(Code::Cancelled, "cancelled")
                    .within(&run.tool_name)
                    .into());
            }
            Some(child) if action.can_call.contains(&child.run.tool_name) => {
                let mut parts = vec![report(child)];
                parts.extend(diagnostics_of(permit.store(), permit.mask(), &child.run)?);
                if parts.iter().map(String::len).sum::<usize>() > limits::TOOL_RESULT_BYTES {
                    let id = child.run.run_id.short();
                    parts.push(format!(
                        "(Cut to fit. Ask for less, or read the log of run {id}.)"
                    ));
                }
                parts.join("\n")
            }
            _ => {
                let names: Vec<String> = action.can_call.iter().map(Name::to_wire).collect();
                let tools = if names.is_empty() {
                    "none".into()
                } else {
                    names.join(", ")
                };
                format!("denied: that is not one of your tools, which are: {tools}")
            }
        };
        Ok(ToolResult {
            tool_call_id: self.id,
            // Masked first: the cut could fall within a secret.
            content: cut(&permit.mask().text(&content), limits::TOOL_RESULT_BYTES),
            is_error: !child
                .as_ref()
                .is_some_and(|child| child.run.status().is_success()),
            run_id: child.map(|child| child.run.run_id.to_string()),
        })
    }
}

/// The tools that the model has called with success in these messages.
pub fn tools_that_succeeded(messages: &[Message], action: &AgentAction) -> Vec<Name> {
    let succeeded = |call: &&ToolCall| {
        messages.iter().any(|message| match message {
            Message::Tool(result) => result.tool_call_id == call.id && !result.is_error,
            _ => false,
        })
    };
    let made = messages
        .iter()
        .filter_map(Message::reply)
        .flat_map(|reply| &reply.tool_calls);
    made.filter(succeeded)
        .filter_map(|call| tool_of(call, action))
        .collect()
}

fn tool_of(call: &ToolCall, action: &AgentAction) -> Option<Name> {
    Name::from_wire(&call.name, &action.can_call).or_else(|| Name::from_words(&call.name))
}

/// What the model is told of a call that has ended.
fn report(returned: &CallResult) -> String {
    let child = &returned.run;
    let output = match &returned.output {
        CallOutput::Whole(whole) => whole,
        _ => &child.output,
    };
    let text = plain_text(output);
    let has_output = !output.is_null() && !text.trim().is_empty();
    match child.status() {
        Status::Completed if has_output => text,
        Status::Completed => "completed, with no output".into(),
        Status::Skipped => "skipped: there was nothing to do".into(),
        status => {
            let error = child.error().unwrap_or_default();
            let headline = if error.starts_with(&status.to_string()) {
                error.to_owned()
            } else {
                format!("{status}: {error}")
            };
            let mut lines = vec![headline];
            lines.extend(child.hint.clone());
            if has_output {
                lines.push(format!("Its output:\n{text}"));
            }
            lines.join("\n")
        }
    }
}
