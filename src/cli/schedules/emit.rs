//! `tools emit`.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use serde_json::{Value, json};

use crate::cli::flags::global::Globals;
use crate::cli::flags::input::read_object;
use crate::cli::flags::merge::{MergeFlags, mergeable_flags};
use crate::cli::flags::trailing::{OwnFlags, TrailingParser};
use crate::cli::ui::table::{Table, cell, status_cell};
use crate::cli::ui::{format, handlers, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Event, Kind, Object, Run, input};
use crate::error::{Error, Result};
use crate::events;
use crate::queue::{Firing, Handled, Handling};
use crate::workspace::Session;

const USAGE: &str = "tools emit [OPTIONS] <EVENT> [--KEY VALUE]...";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct EmitArgs {
    #[command(flatten)]
    options: EmitOptions,
    /// The event, then its payload as flags. A repeated key makes a list
    #[arg(
        value_name = "EVENT",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
    /// What `take_own_flags` left of `words`: the event's name, then its payload.
    #[arg(skip)]
    event_words: Vec<EventWord>,
}

struct EventWord {
    text: String,
    /// The value that goes with a `--key`.
    value: Option<String>,
}

mergeable_flags! {
    struct EmitOptions {
        /// Read the payload from a JSON or YAML object in this file, or `-` for standard input. Flags win over it
        #[arg(long, value_name = "FILE")]
        payload: Option<PathBuf>,
        /// Show which triggers would run, and with what input
        #[arg(long)]
        dry_run: bool,
    }
}

// The flags that `emit` accepts after the event's name.
#[derive(Parser)]
#[command(name = "tools emit", no_binary_name = true, args_override_self = true)]
#[command(about = "Any other --KEY VALUE goes into the payload", override_usage = USAGE)]
struct TrailingEmitFlags {
    #[command(flatten)]
    options: EmitOptions,
    #[command(flatten)]
    globals: Globals,
}

impl EmitArgs {
    /// Takes the command's own flags from among the payload's, which clap cannot tell apart.
    pub fn take_own_flags(&mut self, globals: &mut Globals) -> Result<(), clap::Error> {
        let mut parser =
            TrailingParser::new(&self.words, OwnFlags::new(TrailingEmitFlags::command));
        while let Some(word) = parser.next_word() {
            if word.text == "--help" || word.text == "-h" {
                parser.leave_to_clap(word);
            } else if !parser.take_own_flag(word) {
                let value = if word.text.starts_with("--") {
                    parser.take_value(word, &|_| true)
                } else {
                    None
                };
                self.event_words.push(EventWord {
                    text: word.text.to_owned(),
                    value: value.map(str::to_owned),
                });
            }
        }
        if let Some(trailing) = parser.parse_own_flags::<TrailingEmitFlags>()? {
            self.options.merge(trailing.options);
            globals.merge(trailing.globals);
        }
        Ok(())
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let (name, flags) = match self.event_words.split_first() {
            Some((name, flags)) if !name.text.starts_with('-') => (&name.text, flags),
            _ => {
                return Err(
                    Error::usage("name the event first").hint("`tools triggers events` lists them")
                );
            }
        };
        let mut payload = read_object(self.options.payload.as_deref())?.values;
        payload.extend(payload_of(flags)?);
        let event = events::new_event(name, payload, &context.surroundings)?;
        let session = context.session()?;
        session.sync_kinds(&[Kind::Trigger])?;
        super::triggers::warn_of_broken(session)?;
        if self.options.dry_run {
            context.leave_jobs();
            return dry_run(context, session, &event);
        }

        context.stop()?;
        let queued = events::accept(session, &event)?;
        let mut held = events::listeners(session, &event)?;
        held.retain(|trigger| queued.iter().all(|job| job.trigger_name != trigger.name));
        for trigger in &held {
            out::stderr_line(format_args!("{}: held back by its throttle", trigger.name));
        }

        let handled = context.drain_own()?;
        let runs: Vec<&Run> = handled
            .iter()
            .filter_map(|handled| match &handled.handling {
                Handling::Ran(run) => Some(&**run),
                _ => None,
            })
            .collect();
        context.present(&runs, |runs| {
            let mut table = Table::new(&["TRIGGER", "TOOL", "STATUS", "RUN", "INPUT"]);
            for run in runs {
                let input = format::input(&run.scope, 60);
                table.row([
                    cell(run.trigger_label()),
                    cell(&run.tool_name),
                    status_cell(run.status()),
                    cell(run.run_id.short()),
                    cell(input),
                ]);
            }
            if (handled.is_empty() && held.is_empty()) || !runs.is_empty() {
                table.print_or(&nobody_listens(name));
            }
        })?;
        handlers::report_failures(&handled);
        Ok(CliExit::success_if(
            handled.iter().all(Handled::is_success) && context.stop()?.check().is_ok(),
        ))
    }
}

fn nobody_listens(event: &str) -> String {
    format!("no trigger matches this {event}; `tools triggers events` shows who listens")
}

fn payload_of(words: &[EventWord]) -> Result<Object> {
    let mut payload = Object::new();
    for word in words {
        let refuse = |why: &str| {
            Error::usage(format!("`{}` {why}", word.text)).hint("a payload is given as --key VALUE")
        };
        let key = match word.text.strip_prefix("--") {
            None | Some("") => return Err(refuse("follows no flag")),
            Some(flag) => flag.split('=').next().unwrap_or_default().replace('-', "_"),
        };
        let text = word
            .value
            .as_deref()
            .ok_or_else(|| refuse("needs a value"))?;
        let value = input::from_text(&Value::Null, text)?;
        match payload.get_mut(&key) {
            None => {
                payload.insert(key, value);
            }
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = json!([earlier, value]),
        }
    }
    Ok(payload)
}

fn dry_run(context: &CliContext, session: &Session, event: &Event) -> Result<CliExit> {
    let mut table = Table::new(&["TRIGGER", "TOOL", "INPUT"]);
    let mut documents = Vec::new();
    for trigger in events::listeners(session, event)? {
        let input = Firing::of(event).preview_input(session, &trigger);
        let shown = input.as_ref().map_or_else(
            |error| format!("would fail: {error}"),
            |input| format::input(input, 80),
        );
        table.row([cell(&trigger.name), cell(&trigger.invokes), cell(shown)]);
        let scope = input.as_ref().ok();
        let error = input.as_ref().err().map(|error| &error.message);
        documents.push(json!({"trigger_name": trigger.name, "tool_name": trigger.invokes, "scope": scope, "error": error}));
    }
    context.present(&documents, |_| table.print_or(&nobody_listens(&event.name)))
}
