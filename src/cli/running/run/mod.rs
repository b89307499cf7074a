//! `tools run`.

mod at;
pub mod flags;
mod help;
mod input;
mod watch;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};

pub use help::{command_of, stands_for, usage_of};
pub use input::read_object;

use crate::cli::ui::console::{Console, WatchedRun};
use crate::cli::ui::result::ResultFormat;
use crate::cli::ui::{dry_run, out};
use crate::cli::{CliContext, CliExit, Globals, exit, shorthand};
use crate::clock::Timestamp;
use crate::domain::{Mode, Name, plain_text};
use crate::error::{Error, Result};
use crate::pipeline::{self, Grants, Origin, Prepared, Request};
use crate::process::InputLevel;
use crate::surroundings::Surroundings;
use crate::workspace::{self, Catalog, LocatePurpose, Session, WhenBroken, Workspace};
use crate::{limits, when};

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
    pub(in crate::cli) is_implied: bool,
}

#[derive(clap::Args)]
struct RunOptions {
    /// Read parameters from a JSON or YAML object: a file, `-` for standard input, or `{name: value}`. Flags win over it
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    input: Option<PathBuf>,
    /// Replace one of the settings' `vars` for this run and its calls. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// Show the resolved input and what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Show what a model would be sent first, and send nothing. Only `context` steps that read are run
    #[arg(long, conflicts_with = "dry_run")]
    show_prompt: bool,
    /// Start an agent without its earlier conversation
    #[arg(long)]
    fresh: bool,
    /// Use this model for the whole run, in place of any that a tool names
    #[arg(long, value_name = "PROVIDER/ID")]
    model: Option<String>,
    /// Run it again whenever one of its `sources` changes, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Print the run's id, and have a scheduler start it at this time, such as "tomorrow 17:00"
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// With --watch, a change ends the run that is under way
    #[arg(long)]
    restart: bool,
    #[command(flatten)]
    launch: LaunchOptions,
}

// The flags of every command that starts a run by hand. A doc comment here would replace those commands' help.
#[derive(clap::Args)]
pub struct LaunchOptions {
    #[command(flatten)]
    confirmations: Confirmations,
    /// Print a JSON line for each change of status. The last one holds the output
    #[arg(long)]
    events: bool,
    /// Print the run's id and return. It goes on after the terminal has closed
    #[arg(long)]
    detach: bool,
    /// Exit with a command's own code
    #[arg(long)]
    exit_code: bool,
    /// Print the result in this form
    #[arg(long, value_enum)]
    format: Option<ResultFormat>,
    /// Run at most this many calls at once
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::PARALLEL_CALLS)))]
    jobs: Option<u32>,
    /// Run tools that are up to date too
    #[arg(long)]
    force: bool,
    /// Show only what the commands write, the result and errors
    #[arg(short, long)]
    quiet: bool,
}

#[derive(clap::Args)]
pub struct Confirmations {
    /// Confirm this tool and its steps, though not a call that a model chose
    #[arg(short, long)]
    yes: bool,
    /// Confirm this tool wherever it is called. May be repeated
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    allow: Vec<Name>,
}

/// `run`'s own flags where they follow the tool's name.
#[derive(Parser)]
#[command(
    name = "tools run",
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
struct TrailingRunFlags {
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    globals: Globals,
    /// Show this help
    #[arg(short, long)]
    help: bool,
}

impl RunArgs {
    /// `-C` is needed to find the tool, and `--json` to say that it was not found, so both are looked for early.
    pub(in crate::cli) fn find_globals(&self, globals: &mut Globals, surroundings: &Surroundings) {
        let is_switch = |word: &str| {
            [
                "--json",
                "--yes",
                "--dry-run",
                "--events",
                "--exit-code",
                "--fresh",
                "--detach",
                "--force",
                "--quiet",
                "--watch",
                "--restart",
                "--show-prompt",
            ]
            .contains(&word)
        };
        for (index, pair) in self
            .words
            .windows(2)
            .take_while(|pair| pair[1] != "--")
            .enumerate()
        {
            let may_be_value =
                pair[0].starts_with("--") && !pair[0].contains('=') && !is_switch(&pair[0]);
            match (pair[1].as_str(), self.words.get(index + 2)) {
                ("-C", Some(_)) if self.forwards_args(globals, surroundings) => return,
                ("-C", Some(folder)) if !may_be_value || Path::new(folder).is_dir() => {
                    globals.directory = Some(folder.into())
                }
                ("--json", _) => globals.json_is_guessed = true,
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
        let load = || {
            let name = context.nearest_tool(&Name::parse(name)?)?;
            Catalog::load_typed(context.session()?, &name, WhenBroken::Refuse)
        };
        let catalog = match load() {
            Err(error) if self.is_implied => return Err(shorthand::explain(name, error)),
            loaded => loaded?,
        };
        let session = context.session()?;
        let name = catalog.root.name.clone();
        let typed = flags::read(&catalog.root, words, TrailingRunFlags::command)?;
        let mut options = self.options;
        let mut wants_json = false;
        if !typed.others.is_empty() {
            let trailing = TrailingRunFlags::try_parse_from(&typed.others)
                .map_err(|error| exit::usage_error(&error))?;
            if trailing.help {
                // With nowhere to write, there is nobody to tell.
                let _ = command_of(&catalog.root).print_help();
                return Ok(CliExit::SUCCESS);
            }
            if trailing.globals.directory.is_some() && context.directory().is_none() {
                return Err(Error::usage("-C comes too late to find the tool")
                    .hint("put it before the tool's name"));
            }
            wants_json = trailing.globals.json;
            options.add(trailing.options);
        }
        context.confirm_json(wants_json);
        if options.restart && !options.watch {
            return Err(Error::usage("--restart applies only with --watch").hint("add --watch"));
        }

        let (mut input, is_typed) = options
            .input
            .as_deref()
            .map(read_object)
            .transpose()?
            .unwrap_or_default();
        input.extend(typed.values);
        let vars = options
            .var
            .iter()
            .map(|assignment| session.workspace.read_var(&catalog, assignment));
        let mut origin = options.launch.origin(Origin::manual(&session.workspace));
        origin.options.vars = vars
            .collect::<Result<_>>()
            .map_err(|error| error.within("--var"))?;
        let start = options.start_time(&session.workspace)?;
        if let Some(time) = start {
            origin = origin.deferred_to(time);
        }
        origin.options.fresh = options.fresh;
        origin.options.model =
            crate::cli::models::model::named(&session.workspace, options.model.as_deref())?;
        let request = Request {
            is_typed,
            ..Request::new(name, input, origin)
        };
        let watched = options.watch.then(|| request.clone());
        let prepared = pipeline::prepare_with(session, catalog, request)?;
        for (parameter, value) in typed
            .bare
            .iter()
            .filter_map(|parameter| Some((parameter, prepared.input().get(&parameter.name)?)))
        {
            if options.launch.quiet {
                break;
            }
            let default = parameter.default().map(plain_text).unwrap_or_default();
            out::stderr_line(format_args!(
                "{} is {} ({default})",
                parameter.flag(),
                plain_text(value)
            ));
        }
        if options.dry_run || options.show_prompt {
            context.leave_jobs();
        }
        if options.dry_run {
            return context.present(&prepared.preview()?, dry_run::print);
        }
        if options.show_prompt {
            let mut console = Console::new(context, false).without_progress();
            let request = console
                .with_frontend(|frontend| prepared.first_request(context.stop()?, frontend))?;
            return context.present(&request, crate::cli::ui::first_request::print);
        }
        if let Some(time) = start {
            return at::queue(context, prepared, time);
        }
        match watched {
            Some(_) if options.launch.detach => Err(Error::usage(
                "--watch stays in the terminal, so it takes no --detach",
            )),
            Some(request) => {
                watch::run(context, &options.launch, options.restart, prepared, request)
            }
            None => options.launch.run(context, prepared),
        }
    }
}

impl RunOptions {
    fn start_time(&self, workspace: &Workspace) -> Result<Option<Timestamp>> {
        let Some(text) = &self.at else {
            return Ok(None);
        };
        let launch = &self.launch;
        if self.watch || launch.events || launch.exit_code || launch.format.is_some() {
            let message = "--at prints only the run's id, so it takes no --watch, --events, --exit-code or --format";
            return Err(Error::usage(message).hint("`tools runs wait` gives how it ended"));
        }
        let time = when::parse_coming(text, workspace.zone, workspace.now());
        Ok(Some(time.map_err(|error| error.within("--at"))?))
    }

    fn add(&mut self, later: Self) {
        self.input = later.input.or(self.input.take());
        self.var.extend(later.var);
        self.dry_run |= later.dry_run;
        self.show_prompt |= later.show_prompt;
        self.fresh |= later.fresh;
        self.watch |= later.watch;
        self.at = later.at.or(self.at.take());
        self.restart |= later.restart;
        self.launch.force |= later.launch.force;
        self.launch.quiet |= later.launch.quiet;
        self.launch.jobs = later.launch.jobs.or(self.launch.jobs);
        self.launch.format = later.launch.format.or(self.launch.format);
        self.model = later.model.or(self.model.take());
        self.launch.detach |= later.launch.detach;
        self.launch.events |= later.launch.events;
        self.launch.exit_code |= later.launch.exit_code;
        self.launch.confirmations.yes |= later.launch.confirmations.yes;
        self.launch
            .confirmations
            .allow
            .extend(later.launch.confirmations.allow);
    }
}

impl Confirmations {
    pub fn grants(&self) -> Grants {
        Grants {
            yes: self.yes,
            allow: self.allow.clone(),
        }
    }
}

impl LaunchOptions {
    /// With what these flags say.
    pub fn origin(&self, mut origin: Origin) -> Origin {
        origin.grants = self.confirmations.grants();
        origin.options.jobs = self.jobs;
        origin.options.force = self.force;
        origin
    }

    pub fn run(&self, context: &CliContext, prepared: Prepared) -> Result<CliExit> {
        self.run_watched(context, prepared, None)
    }

    fn run_watched(
        &self,
        context: &CliContext,
        prepared: Prepared,
        watched: Option<&WatchedRun>,
    ) -> Result<CliExit> {
        // The `finally` of a run that has just been found dead must come before this one, not undo its work.
        context.dispatch_events();
        if self.detach && (self.events || self.exit_code || self.format.is_some()) {
            let error = Error::usage(
                "--detach prints only the run's id, so it takes no --events, --exit-code or --format",
            );
            return Err(error.hint("`tools runs wait` gives how it ended"));
        }
        match self.format {
            None if self.detach => return crate::cli::detach::start(context, prepared),
            Some(format) if self.events || context.json() => {
                let error = Error::usage(format!("--format {format} prints the result alone"));
                return Err(
                    error.hint("leave out --json and --events, which print the record of the run")
                );
            }
            Some(format @ (ResultFormat::Csv | ResultFormat::Table))
                if prepared.tool().writes_plain_text() =>
            {
                let error = Error::usage(format!(
                    "--format {format} needs rows, and {} gives text",
                    prepared.tool().name
                ));
                return Err(error.hint("if it prints JSON, add `output: json` to its file"));
            }
            _ => {}
        }
        let mut console = Console::new(context, self.events).with_format(self.format);
        let tool = prepared.tool();
        if self.quiet {
            console = console.quiet();
        } else if tool.mode() == Mode::Command && !tool.makes_calls() {
            console = console.without_progress();
        }
        console.watched = watched.cloned();
        let stop = watched.map_or(context.stop()?, |watched| &watched.stop);
        let input = InputLevel::now();
        let run = console.with_frontend(|frontend| prepared.run(stop, frontend))?;
        if !run.status().is_success() && input.was_read_since() {
            // The run's own outcome matters more than this note, as on a full disk.
            let _ = context.session()?.store.note_stdin_read(run.cid);
        }
        let own_code = CliExit::of_command(&run).filter(|_| self.exit_code);
        let exit = console.print_outcome(context, run)?;
        Ok(own_code.unwrap_or(exit))
    }
}

/// Whether a word is one of `run`'s own flags, and the next word its value.
pub fn takes_value(word: &str) -> bool {
    let is_meant = |own: &clap::Arg| flags::spellings(own).any(|spelling| spelling == word);
    word.starts_with('-')
        && TrailingRunFlags::command()
            .get_arguments()
            .any(|own| is_meant(own) && own.get_action().takes_values())
}

pub fn is_own_flag(word: &str) -> bool {
    TrailingRunFlags::command()
        .get_arguments()
        .flat_map(flags::spellings)
        .any(|spelling| spelling == word)
}
