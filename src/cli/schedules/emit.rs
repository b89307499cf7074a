//! `tools emit`.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use serde_json::{Value, json};

use crate::cli::running::run;
use crate::cli::ui::table::{Table, cell, status_cell};
use crate::cli::ui::{format, handlers, out};
use crate::cli::{CliContext, CliExit, Globals};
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
}

#[derive(clap::Args)]
struct EmitOptions {
    /// Read the payload from a JSON or YAML object in this file, or `-` for standard input. Flags win over it
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// Show which triggers would run, and with what input
    #[arg(long)]
    dry_run: bool,
}

/// The command's own flags where they follow the event's name.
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
    pub(in crate::cli) fn find_globals(
        &mut self,
        globals: &mut Globals,
    ) -> Result<(), clap::Error> {
        let command = TrailingEmitFlags::command();
        let (mut own, mut words) = (Vec::new(), std::mem::take(&mut self.words).into_iter());
        while let Some(word) = words.next() {
            let flag = word.split('=').next().unwrap_or_default();
            let is_named = |it: &&clap::Arg| {
                it.get_long()
                    .is_some_and(|long| flag.strip_prefix("--") == Some(long))
                    || (flag == "-C" && it.get_short() == Some('C'))
            };
            let (target, takes_value) = match command.get_arguments().find(is_named) {
                Some(argument) => (&mut own, argument.get_action().takes_values()),
                None if word == "--help" || word == "-h" => (&mut own, false),
                None => (&mut self.words, word.starts_with("--")),
            };
            let value = (takes_value && !word.contains('='))
                .then(|| words.next())
                .flatten();
            target.extend(std::iter::once(word).chain(value));
        }
        let trailing = TrailingEmitFlags::try_parse_from(own)?;
        self.options.payload = trailing.options.payload.or(self.options.payload.take());
        self.options.dry_run |= trailing.options.dry_run;
        globals.directory = trailing.globals.directory.or(globals.directory.take());
        globals.json |= trailing.globals.json;
        Ok(())
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let named = self
            .words
            .split_first()
            .filter(|(name, _)| !name.starts_with('-'));
        let (name, flags) = named.ok_or_else(|| {
            Error::usage("name the event first").hint("`tools triggers events` lists them")
        })?;
        let mut payload = self
            .options
            .payload
            .as_deref()
            .map(run::read_object)
            .transpose()?
            .unwrap_or_default()
            .0;
        payload.extend(read_flags(flags)?);
        let (event, session) = (
            events::new_event(name, payload, &context.surroundings)?,
            context.session()?,
        );
        session.sync_kinds(&[Kind::Trigger])?;
        super::triggers::warn_of_broken(session)?;
        if self.options.dry_run {
            context.leave_jobs();
            return rehearse(context, session, &event);
        }
        context.stop()?;
        let addressed = events::accept(session, &event)?;
        let mut held = events::listeners(session, &event)?;
        held.retain(|trigger| addressed.iter().all(|it| it.trigger_name != trigger.name));
        held.iter().for_each(|trigger| {
            out::stderr_line(format_args!("{}: held back by its throttle", trigger.name))
        });
        let handled = context.drain_own()?;
        let runs: Vec<&Run> = handled
            .iter()
            .filter_map(|it| {
                if let Handling::Ran(run) = &it.handling {
                    Some(&**run)
                } else {
                    None
                }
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

fn read_flags(words: &[String]) -> Result<Object> {
    let (mut values, mut words) = (Object::new(), words.iter().map(String::as_str));
    while let Some(word) = words.next() {
        let refuse = |why: &str| {
            Error::usage(format!("`{word}` {why}")).hint("a payload is given as --key VALUE")
        };
        let flag = word
            .strip_prefix("--")
            .filter(|flag| !flag.is_empty())
            .ok_or_else(|| refuse("follows no flag"))?;
        let (key, text) = flag
            .split_once('=')
            .or_else(|| Some((flag, words.next()?)))
            .ok_or_else(|| refuse("needs a value"))?;
        let (key, value) = (key.replace('-', "_"), input::from_text(&Value::Null, text)?);
        match values.get_mut(&key) {
            None => drop(values.insert(key, value)),
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(earlier) => *earlier = json!([earlier, value]),
        }
    }
    Ok(values)
}

fn rehearse(context: &CliContext, session: &Session, event: &Event) -> Result<CliExit> {
    let (mut table, mut documents) = (Table::new(&["TRIGGER", "TOOL", "INPUT"]), Vec::new());
    for trigger in events::listeners(session, event)? {
        let input = Firing::of(event).rehearse(session, &trigger);
        let shown = input.as_ref().map_or_else(
            |error| format!("would fail: {error}"),
            |input| format::input(input, 80),
        );
        table.row([cell(&trigger.name), cell(&trigger.invokes), cell(shown)]);
        let (scope, error) = (
            input.as_ref().ok(),
            input.as_ref().err().map(|error| &error.message),
        );
        documents.push(json!({"trigger_name": trigger.name, "tool_name": trigger.invokes, "scope": scope, "error": error}));
    }
    context.present(&documents, |_| table.print_or(&nobody_listens(&event.name)))
}
