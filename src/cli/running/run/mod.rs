//! `tools run`. Its flags are declared in `cli::flags::run`.

mod at;
mod watch;

use std::path::Path;

use crate::cli::console::Console;
use crate::cli::flags::global::Globals;
use crate::cli::flags::input::read_object;
use crate::cli::flags::merge::MergeFlags;
use crate::cli::flags::parameters::{self, ParsedParameters};
use crate::cli::flags::run::{RunOptions, TrailingRunFlags, run_flags};
use crate::cli::flags::tool_help;
use crate::cli::flags::trailing::TrailingParser;
use crate::cli::launch::resolve_model;
use crate::cli::ui::{dry_run, first_request, out};
use crate::cli::{CliContext, CliExit, exit, shorthand};
use crate::clock::Timestamp;
use crate::domain::{Name, Parameter, plain_text};
use crate::error::{Error, Result};
use crate::pipeline::{self, Origin, Prepared, Request};
use crate::surroundings::Surroundings;
use crate::when;
use crate::workspace::{self, Catalog, LocatePurpose, Session, WhenBroken, Workspace};

#[derive(clap::Args)]
#[command(override_usage = "tools run [OPTIONS] <TOOL> [ARGUMENT]... [--PARAMETER VALUE]...")]
pub struct RunArgs {
    #[command(flatten)]
    options: RunOptions,
    /// The tool, then its parameters. `tools run TOOL --help` lists them
    #[arg(
        value_name = "TOOL",
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<String>,
    /// The line did not have the word `run`, so the name may be a mistyped command.
    #[arg(skip)]
    pub is_implied: bool,
}

impl RunArgs {
    /// Looks for `-C` and `--json` after the tool's name, before the tool's parameters are known: `-C` is needed to find
    /// the tool, and `--json` to report that it was not found.
    pub fn find_globals(&self, globals: &mut Globals, surroundings: &Surroundings) {
        for (index, word) in self.words.iter().enumerate().skip(1) {
            match (word.as_str(), self.words.get(index + 1)) {
                ("--", _) => return,
                ("--json", _) => globals.json_is_guessed = true,
                ("-C", Some(folder)) => {
                    if self.forwards_args(globals, surroundings) {
                        return;
                    }
                    // In `--text -C word`, the `-C` is probably the text.
                    if !may_take_value(&self.words[index - 1]) || Path::new(folder).is_dir() {
                        globals.directory = Some(folder.into());
                    }
                }
                _ => {}
            }
        }
    }

    /// Whether the tool takes every word, in the workspace that the line has named so far.
    fn forwards_args(&self, globals: &Globals, surroundings: &Surroundings) -> bool {
        let find = || {
            let chosen = globals.directory.as_deref();
            let root = workspace::locate(chosen, LocatePurpose::Use, surroundings)?;
            let session = Session::peek(Workspace::load(root, surroundings)?)?;
            let name = session.nearest_tool(&Name::parse(&self.words[0])?, chosen)?;
            session.tool_or_alias(&name, WhenBroken::UseLastGood)
        };
        find().is_ok_and(|entry| entry.definition.forward_args)
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let (name, words) = self
            .words
            .split_first()
            .ok_or_else(|| Error::usage("name a tool"))?;
        if name.starts_with('-') {
            let hint =
                "a tool's own flags go after its name; `tools run --help` lists those of run";
            return Err(Error::usage(format!("`{name}` is not a flag of run")).hint(hint));
        }
        let catalog = match load_tool(context, name) {
            Err(error) if self.is_implied => return Err(shorthand::explain(name, error)),
            loaded => loaded?,
        };

        let mut parser = TrailingParser::new(words, run_flags());
        let parameters = parameters::parse(&catalog.root, &mut parser)?;
        let trailing: Option<TrailingRunFlags> = parser
            .parse_own_flags()
            .map_err(|error| exit::usage_error(&error))?;
        let mut options = self.options;
        let mut wants_json = false;
        if let Some(trailing) = trailing {
            if trailing.help {
                // If the help cannot be written, neither can an error.
                let _ = tool_help::command_of(&catalog.root).print_help();
                return Ok(CliExit::SUCCESS);
            }
            if trailing.globals.directory.is_some() && context.directory().is_none() {
                return Err(Error::usage("-C comes too late to find the tool")
                    .hint("put it before the tool's name"));
            }
            wants_json = trailing.globals.json;
            options.merge(trailing.options);
        }
        context.confirm_json(wants_json);

        options.run_tool(context, catalog, parameters)
    }
}

/// Whether the word after this one could be its value. Any long flag could take one, except a switch of `run`.
fn may_take_value(word: &str) -> bool {
    if !word.starts_with("--") || word.contains('=') {
        return false;
    }
    match run_flags().find(word) {
        // The help is still printed when the `-C` after it names no folder.
        Some(flag) => flag.get_action().takes_values() || flag.get_id() == "help",
        None => true,
    }
}

fn load_tool(context: &CliContext, typed: &str) -> Result<Catalog> {
    let name = context.nearest_tool(&Name::parse(typed)?)?;
    Catalog::load_typed(context.session()?, &name, WhenBroken::Refuse)
}

impl RunOptions {
    fn run_tool(
        &self,
        context: &CliContext,
        catalog: Catalog,
        parameters: ParsedParameters,
    ) -> Result<CliExit> {
        self.check_conflicts(context)?;
        let session = context.session()?;
        let workspace = &session.workspace;

        let mut input = read_object(self.input.as_deref())?;
        input.values.extend(parameters.values);
        let mut origin = self.launch.apply_to(Origin::manual(workspace));
        origin.options.vars = self
            .var
            .iter()
            .map(|assignment| workspace.read_var(&catalog, assignment))
            .collect::<Result<_>>()
            .map_err(|error| error.within("--var"))?;
        let start = self.start_time(workspace)?;
        if let Some(time) = start {
            origin = origin.deferred_to(time);
        }
        origin.options.fresh = self.fresh;
        origin.options.model = resolve_model(workspace, self.model.as_deref())?;
        let request = Request {
            is_typed: input.is_yaml,
            ..Request::new(catalog.root.name.clone(), input.values, origin)
        };

        let to_repeat = self.watch.then(|| request.clone());
        let prepared = pipeline::prepare_with(session, catalog, request)?;
        if !self.launch.quiet {
            print_bare_dates(&parameters.bare_dates, &prepared);
        }

        if self.dry_run {
            context.leave_jobs();
            return context.present(&prepared.preview()?, dry_run::print);
        }
        if self.show_prompt {
            context.leave_jobs();
            return show_prompt(context, prepared);
        }
        if let Some(time) = start {
            return at::queue(context, prepared, time);
        }
        match to_repeat {
            Some(request) => watch::run(context, &self.launch, self.restart, prepared, request),
            None => self.launch.run(context, prepared),
        }
    }

    /// Refuses flags that do not go together, on whichever side of the tool's name they stood.
    fn check_conflicts(&self, context: &CliContext) -> Result<()> {
        let launch = &self.launch;
        if self.dry_run && self.show_prompt {
            let error = Error::usage("--dry-run cannot be used with --show-prompt");
            return Err(error.hint("leave out one of them"));
        }
        if self.restart && !self.watch {
            return Err(Error::usage("--restart applies only with --watch").hint("add --watch"));
        }
        if self.at.is_some()
            && (self.watch || launch.events || launch.exit_code || launch.format.is_some())
        {
            let message = "--at prints only the run's id, so it takes no --watch, --events, --exit-code or --format";
            return Err(Error::usage(message).hint("`tools runs wait` gives how it ended"));
        }
        if self.watch && launch.detach {
            return Err(Error::usage(
                "--watch stays in the terminal, so it takes no --detach",
            ));
        }
        launch.check_conflicts(context)
    }

    /// The time that `--at` gives.
    fn start_time(&self, workspace: &Workspace) -> Result<Option<Timestamp>> {
        let Some(text) = &self.at else {
            return Ok(None);
        };

        let time = when::parse_coming(text, workspace.zone, workspace.now());
        Ok(Some(time.map_err(|error| error.within("--at"))?))
    }
}

/// Says which day each date flag without a value stood for.
fn print_bare_dates(parameters: &[Parameter], prepared: &Prepared) {
    for parameter in parameters {
        if let Some(value) = prepared.input().get(&parameter.name) {
            let default = parameter.default().map(plain_text).unwrap_or_default();
            out::stderr_line(format_args!(
                "{} is {} ({default})",
                parameter.flag(),
                plain_text(value)
            ));
        }
    }
}

fn show_prompt(context: &CliContext, prepared: Prepared) -> Result<CliExit> {
    let mut console = Console::new(context, false).without_progress();
    let request =
        console.with_frontend(|frontend| prepared.first_request(context.stop()?, frontend))?;
    context.present(&request, first_request::print)
}
