//! `tools transcript`.

use std::collections::HashMap;

use console::style;

use crate::cli::ui::{format, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Arguments, Finish, Message, Name, Run};
use crate::error::{Code, Error, Result};
use crate::store::Transcript;
use crate::workspace::Session;

#[derive(clap::Args)]
pub struct TranscriptArgs {
    /// A tool, for its latest conversation; or a run's id, or the start of one
    #[arg(value_name = "NAME|RUN_ID")]
    subject: String,
}

impl TranscriptArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let run = session.store.with_children(find(session, &self.subject)?)?;
        let talkers = run
            .tree()
            .into_iter()
            .skip(1)
            .filter(|call| call.usage != Default::default());
        let below: Vec<String> = talkers
            .map(|call| format!("`tools transcript {}`", call.run_id.short()))
            .collect();
        context.present(&session.store.transcript(run)?, |transcript| {
            print(transcript);
            if !below.is_empty() {
                out::hint(&format!(
                    "its calls have conversations of their own: {}",
                    below.join(", ")
                ));
            }
        })
    }
}

/// Finds the run. A tool's name wins over an id that starts with the same letters, as `add` could.
fn find(session: &Session, subject: &str) -> Result<Run> {
    let Ok(name) = Name::parse(subject) else {
        return session.store.find_run(subject);
    };
    if let Some(run) = session
        .store
        .last_conversation(&name)?
        .or(session.store.last_run(&name)?)
    {
        return Ok(run);
    }
    match session.check_is_known(&name) {
        Ok(()) => Err(Error::not_found(format!("{name} has not run yet"))
            .hint(format!("`tools run {name}` runs it"))),
        Err(error)
            if error.code == Code::NotFound
                && subject.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
        {
            session.store.find_run(subject)
        }
        Err(error) => Err(error),
    }
}

fn print(transcript: &Transcript) {
    let Transcript {
        run_id,
        tool_name,
        status,
        usage,
        messages,
        ..
    } = transcript;
    let tokens = format!(
        "{} tokens in, {} out",
        usage.input_tokens, usage.output_tokens
    );
    out::line(format_args!(
        "{}  {}  {}  {}",
        style(tool_name).bold(),
        run_id.short(),
        format::status(*status),
        style(tokens).dim()
    ));
    if messages.is_empty() {
        out::line("\nnothing was sent to a model");
    }
    let was_retried = messages.iter().any(|stored| stored.attempt > 1);
    let mut called: HashMap<&str, &str> = HashMap::new();
    for stored in messages {
        let mut notes = Vec::new();
        let (speaker, mut body) = match &stored.message {
            Message::System { content } => ("system".into(), vec![content.clone()]),
            Message::User { content } => ("user".into(), vec![content.clone()]),
            Message::Assistant(reply) => {
                notes.push(reply.model.clone());
                if !matches!(reply.finish, Finish::Answered | Finish::Calls) {
                    notes.push(reply.finish.to_string().replace('_', " "));
                }
                ("assistant".into(), vec![reply.content.clone()])
            }
            Message::Tool(result) => {
                notes.extend(result.run_id.as_ref().map(|id| format!("run {id:.8}")));
                let tool = called
                    .get(result.tool_call_id.as_str())
                    .copied()
                    .unwrap_or_default();
                (
                    format!(
                        "{} from {tool}",
                        if result.is_error { "error" } else { "result" }
                    ),
                    vec![result.content.clone()],
                )
            }
        };
        for call in stored
            .message
            .reply()
            .into_iter()
            .flat_map(|reply| &reply.tool_calls)
        {
            called.insert(&call.id, &call.name);
            body.push(match &call.arguments {
                Arguments::Malformed(text) => format!("→ {} {text}", call.name),
                arguments => format!("→ {} {}", call.name, arguments.or_empty()),
            });
        }
        if stored.remembered {
            notes.push("remembered".into());
        }
        if was_retried {
            notes.push(format!("attempt {}", stored.attempt));
        }
        let notes = if notes.is_empty() {
            String::new()
        } else {
            format!(" ({})", notes.join(", "))
        };
        out::line(format_args!(
            "\n{}{}",
            style(safe(&speaker)).bold(),
            style(safe(&notes)).dim()
        ));
        for part in body.iter().filter(|part| !part.trim().is_empty()) {
            out::line(format::indent(&safe(part.trim_end())));
        }
    }
    if let Some(error) = &transcript.error {
        out::line(format_args!(
            "\n{}: {}",
            format::status(*status),
            safe(error)
        ));
    }
}
