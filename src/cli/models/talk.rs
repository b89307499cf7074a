//! `tools talk`: a conversation with an agent, in which each turn is a run.

use clap::{CommandFactory, Parser};
use console::style;

use crate::cli::console::Console;
use crate::cli::flags::merge::{MergeFlags, mergeable_flags};
use crate::cli::flags::parameters;
use crate::cli::flags::trailing::{OwnFlags, TrailingParser};
use crate::cli::launch::resolve_model;
use crate::cli::ui::{message, out, prompt};
use crate::cli::{CliContext, CliExit, exit};
use crate::domain::{Action, Name, Object, Status, Tool, ValueKind};
use crate::error::{Error, Result};
use crate::llm;
use crate::mask::Mask;
use crate::pipeline::{self, Grants, Origin, Request, Turn};
use crate::workspace::WhenBroken;

#[derive(clap::Args)]
#[command(override_usage = "tools talk [OPTIONS] <AGENT> [--PARAMETER VALUE]...")]
pub struct TalkArgs {
    #[command(flatten)]
    options: TalkOptions,
    /// The agent, then its parameters as flags
    #[arg(
        value_name = "AGENT",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
}

#[derive(Parser)]
#[command(name = "tools talk", no_binary_name = true, disable_help_flag = true)]
struct TrailingTalkFlags {
    #[command(flatten)]
    options: TalkOptions,
}

mergeable_flags! {
    struct TalkOptions {
        /// Start without the agent's earlier conversation
        #[arg(long)]
        fresh: bool,
        /// Use this model, in place of any that a tool names
        #[arg(long, value_name = "PROVIDER/ID")]
        model: Option<String>,
        /// Confirm this tool wherever it is called. May be repeated
        #[arg(long, value_name = "TOOL", value_delimiter = ',')]
        allow: Vec<Name>,
    }
}

impl TalkArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        let (name, words) = self
            .words
            .split_first()
            .ok_or_else(|| Error::usage("name an agent"))?;
        let session = context.session()?;
        let name = context.nearest_tool(&Name::parse(name)?)?;
        let tool = session.tool_or_alias(&name, WhenBroken::Refuse)?.definition;
        let name = tool.name.clone();
        let instead = format!("`tools run {name}` runs it once");
        let Action::Agent(agent) = &tool.action else {
            return Err(Error::usage(format!(
                "{name} is not an agent: its mode is {}",
                tool.mode()
            ))
            .hint(instead));
        };
        if context.json() || !prompt::is_possible() {
            return Err(
                Error::usage("a conversation needs a terminal, and has no JSON form").hint(instead),
            );
        }

        let mut parser = TrailingParser::new(words, OwnFlags::new(TrailingTalkFlags::command));
        let given = parameters::parse(&tool, &mut parser)?.values;
        let trailing: Option<TrailingTalkFlags> = parser
            .parse_own_flags()
            .map_err(|error| exit::usage_error(&error))?;
        if let Some(trailing) = trailing {
            self.options.merge(trailing.options);
        }
        let model = resolve_model(&session.workspace, self.options.model.as_deref())?;
        let grants = Grants {
            yes: false,
            allow: self.options.allow,
        };
        // An origin holds the time, so each turn needs a new one.
        let new_origin = || {
            let mut origin = Origin::manual(&session.workspace);
            origin.grants = grants.clone();
            origin.options.fresh = self.options.fresh;
            origin.options.model = model.clone();
            origin
        };
        if new_origin().lacks_model(&session.workspace) && tool.fallback.is_none() {
            return Err(llm::none_chosen());
        }
        let open = open_parameter(&tool, &given);
        let has_prompt = agent.prompt.is_some();

        out::stderr_line(
            style(format!(
                "Talking with {name}. Ctrl-D ends the conversation."
            ))
            .dim()
            .for_stderr(),
        );
        let mut after = None;
        let mut exit = CliExit::SUCCESS;
        let mut speaks_first = has_prompt && open.is_none();
        loop {
            let mut input = given.clone();
            let mut message = None;
            if !std::mem::take(&mut speaks_first) {
                let Some(line) = next_line(context)? else {
                    return Ok(exit);
                };
                if open.is_none() || !has_prompt {
                    message = Some(Mask::of(session)?.text(&line));
                }
                input.extend(open.clone().map(|name| (name, line.into())));
            }

            let is_opening = after.is_none() && message.is_none() && open.is_none();
            let mut origin = new_origin();
            origin.options.turn = Some(Turn { after, message });
            let prepared = pipeline::prepare(session, Request::new(name.clone(), input, origin))?;
            let mut console = Console::new(context, false);
            let run = console.with_frontend(|frontend| prepared.run(context.stop()?, frontend))?;
            let run_id = run.run_id;
            let status = run.status();
            exit = console.print_outcome(context, run)?;
            context.dispatch_events();
            match status {
                Status::Completed => after = Some(run_id),
                // The next line goes on from the last turn that completed.
                Status::Failed | Status::TimedOut | Status::Skipped if !is_opening => {}
                _ => return Ok(exit),
            }
        }
    }
}

/// The parameter that each typed line fills: the one that is still required, if it takes text.
fn open_parameter(tool: &Tool, given: &Object) -> Option<String> {
    let mut missing = tool.parameters();
    missing.retain(|parameter| parameter.required && !given.contains_key(&parameter.name));
    match &missing[..] {
        [only] if matches!(only.kind(), ValueKind::Text | ValueKind::Any) => {
            Some(only.name.clone())
        }
        _ => None,
    }
}

fn next_line(context: &CliContext) -> Result<Option<String>> {
    out::stderr_line("");
    loop {
        match message::read(
            &style("> ").bold().for_stderr().to_string(),
            context.stop()?,
        )? {
            Some(line) if line.is_empty() => {}
            Some(line) => return Ok(Some(line)),
            None => {
                out::stderr_line("");
                return Ok(None);
            }
        }
    }
}
