//! `run --show-prompt`.

use console::style;
use serde_json::Value;

use super::{format, out, safe};
use crate::domain::{CONVERSATION_FIELDS, Message};
use crate::llm;
use crate::pipeline::FirstRequest;

pub fn print(request: &FirstRequest) {
    let heading = |text: &str| out::line(format_args!("\n{}", style(safe(text)).bold()));
    let body = |text: &str| out::line(format::indent(&safe(text.trim_end())));
    match (&request.model, &request.base_url) {
        (Some(model), Some(address)) => {
            out::line(safe(&format!("This would go to {model} at {address}.")))
        }
        _ => out::line("No model has been chosen. This is what one would get."),
    }
    let fields = request.body.iter().filter_map(Value::as_object).flatten();
    for (name, value) in fields {
        if !CONVERSATION_FIELDS.contains(&name.as_str()) {
            body(&format!("{name}: {value}"));
        }
    }

    for message in &request.messages {
        heading(match message {
            Message::System { .. } => "system",
            Message::User { .. } => "user",
            Message::Assistant(_) => "assistant",
            Message::Tool(_) => "result",
        });
        if !message.text().is_empty() {
            body(message.text());
        }
        for call in message
            .reply()
            .into_iter()
            .flat_map(|reply| &reply.tool_calls)
        {
            body(&format!("→ {} {}", call.name, call.arguments.or_empty()));
        }
    }
    for tool in &request.tools {
        heading(&format!("tool {}", tool.name));
        body(&format!(
            "{}\n{}",
            tool.description.trim_end(),
            tool.input_schema
        ));
    }
    if request.can_call.is_empty() {
        out::line("\nThe model has no tools, so it can read nothing more.");
    } else {
        heading("The model could read more through these, as it gets what each returns");
        for reach in &request.can_call {
            body(&format!("{} ({})", reach.tool_name, reach.risk));
        }
    }
    for name in &request.not_run {
        out::warning(&format!(
            "{name} was not run, as it writes or uses a model; a real run has its output"
        ));
    }
    out::hint(match request.model {
        Some(_) => "nothing was sent; --json has the request's exact `body`",
        None => llm::HOW_TO_CHOOSE,
    });
}
