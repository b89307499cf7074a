//! The command line: parse, call, present. The commands are in folders that follow the groups of `tools --help`, each
//! in a file with its arguments and its `execute`. The other modules are shared.

mod approvals;
mod console;
mod context;
mod definitions;
mod detach;
mod exit;
mod flags;
mod help;
mod journal;
mod launch;
mod models;
mod records;
mod running;
mod schedules;
mod servers;
mod shadowed;
mod shorthand;
mod ui;
mod upkeep;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;
use crate::surroundings::Surroundings;
use crate::{process, stop};
use context::CliContext;
use definitions::{change, edit, export, new, schema, sync, target, templates, test, validate};
use exit::CliExit;
use flags::global::Globals;
use journal::{card, chat, note};
use models::{model, talk, transcript};
use records::{history, runs, stats, status};
use running::{exec, graph, init, list, run, show};
use schedules::{backfill, cron, daemon, emit, next, pause, tick, triggers};
use servers::{mcp, serve, token};
use shadowed::ShadowedToolHint;
use shorthand::LeadingFlags;
use upkeep::{backup, complete, doctor, man, prune};

const HELP_WIDTH: usize = 110;

/// Turns a folder of YAML files into tools that a person, a script, cron, a model or an MCP client can run.
#[derive(Parser)]
#[command(name = "tools", version, arg_required_else_help = true, max_term_width = HELP_WIDTH)]
struct Cli {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: Command,
}

// Even naming every command to clap costs a twentieth of a short run, so `run` is tried by itself first.
#[derive(Parser)]
struct RunLine {
    #[command(flatten)]
    globals: Globals,
    #[command(subcommand)]
    command: OnlyRun,
}

#[derive(Subcommand)]
enum OnlyRun {
    Run(run::RunArgs),
}

impl Cli {
    fn read(line: &[OsString]) -> Result<Self, clap::Error> {
        if line.iter().any(|word| word == "run")
            && let Ok(run_line) = RunLine::try_parse_from(line)
        {
            let OnlyRun::Run(args) = run_line.command;
            return Ok(Self {
                globals: run_line.globals,
                command: Command::Run(args),
            });
        }
        // The error may be a request for the help, whose template is built only in that case.
        Self::try_parse_from(line).map_err(|error| {
            help::with_help_for(line, Self::command())
                .try_get_matches_from(line)
                .err()
                .unwrap_or(error)
        })
    }
}

// `help` puts headings between these variants, so their order matters.
#[derive(Subcommand)]
// Only the chosen command's arguments are built.
#[command(defer = true)]
enum Command {
    /// Make a workspace in this folder, with the journal's tools or empty
    Init(init::InitArgs),
    /// Run a tool
    Run(run::RunArgs),
    /// Run any command, and keep its record and its log
    Exec(exec::ExecArgs),
    /// List the tools
    List(list::ListArgs),
    /// Show a tool: its parameters, what it calls, who calls it, its triggers and its runs
    Show(show::ShowArgs),
    /// Draw which triggers invoke and which tools can call which tools
    Graph(graph::GraphArgs),
    /// Start a new tool or trigger file
    New(new::NewArgs),
    /// Open a definition in your editor, and check it afterwards
    Edit(target::DefinitionArgs),
    /// Check the definitions, writing nothing
    Validate(validate::ValidateArgs),
    /// Run the tests in tests.d, with mocks in place of every effect
    Test(test::TestArgs),
    /// Let a tool or trigger run
    Enable(target::DefinitionArgs),
    /// Keep a tool or trigger from running
    Disable(target::DefinitionArgs),
    /// Remove a definition, keeping a copy of its file and its history
    Remove(target::DefinitionArgs),
    /// Copy a pack of ready tools into the workspace
    Add(templates::AddPackArgs),
    /// List the built-ins and packs, and how your copies stand
    Templates(templates::TemplatesArgs),
    /// Restore a built-in from its template, keeping a copy of your file
    Reset(target::DefinitionArgs),
    /// Print the JSON Schema of a kind of file, for editors
    Schema(schema::SchemaArgs),
    /// Read the definition files, update unedited built-ins, and show what has changed
    Sync(sync::SyncArgs),
    /// Write the tools, the triggers and their links as JSON or YAML
    Export(export::ExportArgs),
    /// Show what is running, failing, overdue and next, and whether a scheduler is alive
    Status(status::StatusArgs),
    /// List past runs, newest first
    History(history::HistoryArgs),
    /// Show, compare, follow, wait for, cancel or retry one run
    #[command(subcommand)]
    Runs(runs::RunsCommand),
    /// Count each tool's runs, failures, time and tokens
    Stats(stats::StatsArgs),
    /// List, show or fire triggers, or list the events that they can wait for
    #[command(subcommand)]
    Triggers(triggers::TriggersCommand),
    /// List the coming slots of the workspace, a trigger or an expression
    Next(next::NextArgs),
    /// Have cron run the schedules, or import a crontab
    #[command(subcommand)]
    Cron(cron::CronCommand),
    /// Run the schedules until stopped, with a line of log for each change
    Daemon(daemon::DaemonArgs),
    /// Fire what is due and wait for it, silently unless something fails
    Tick(tick::TickArgs),
    /// Run a tool once for each day of a range, or for each slot that a trigger had in it
    Backfill(backfill::BackfillArgs),
    /// Send an event, run the triggers that match it, and wait for them
    Emit(emit::EmitArgs),
    /// Start no scheduled run until `tools resume`
    Pause(pause::PauseArgs),
    /// Let paused schedules run again
    Resume,
    /// List the calls that wait for approval
    Approvals,
    /// Approve a waiting call and resume its run
    Approve(approvals::ApproveArgs),
    /// Refuse a waiting call
    Deny(approvals::DenyArgs),
    /// Show, choose or test the model
    Model(model::ModelArgs),
    /// Have a conversation with an agent
    Talk(talk::TalkArgs),
    /// Print a run's conversation with its model
    Transcript(transcript::TranscriptArgs),
    /// Add, list, show, import or restore notes
    #[command(subcommand)]
    Note(note::NoteCommand),
    /// List or read the cards that tools wrote
    #[command(subcommand)]
    Card(card::CardCommand),
    /// Import or list chats
    #[command(subcommand)]
    Chat(chat::ChatCommand),
    /// Serve the page, the HTTP API and MCP
    Serve(serve::ServeArgs),
    /// Serve the tools over MCP, or import those of an MCP server
    #[command(subcommand)]
    Mcp(mcp::McpCommand),
    /// Create, list or revoke tokens that may only read, run some tools or approve
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// Check the workspace and this machine, with a fix for each finding
    Doctor(doctor::DoctorArgs),
    /// Copy the databases and logs, safely while they are in use
    Backup(backup::BackupArgs),
    /// Remove old runs from the history
    Prune(prune::PruneArgs),
    /// Print the completion script for a shell
    Completions(complete::CompletionsArgs),
    /// Print the man page, or write one for every command
    Man(man::ManArgs),
}

impl Command {
    /// Whether the command starts runs or causes events. Only such a command runs jobs from the queue.
    fn takes_jobs(&self) -> bool {
        match self {
            Self::Run(_)
            | Self::Exec(_)
            | Self::Emit(_)
            | Self::Backfill(_)
            | Self::Tick(_)
            | Self::Daemon(_)
            | Self::Talk(_)
            | Self::Approve(_)
            | Self::Deny(_)
            | Self::Serve(_)
            | Self::Mcp(mcp::McpCommand::Serve(_))
            | Self::Triggers(triggers::TriggersCommand::Fire(_)) => true,
            Self::Runs(command) => !command.only_reads(),
            Self::Note(command) => !command.only_reads(),
            Self::Chat(command) => !matches!(command, chat::ChatCommand::List(_)),
            _ => false,
        }
    }

    fn execute(self, context: &CliContext) -> Result<CliExit> {
        match self {
            Self::Run(args) => args.execute(context),
            Self::Exec(args) => args.execute(context),
            Self::List(args) => args.execute(context),
            Self::Show(args) => args.execute(context),
            Self::Graph(args) => args.execute(context),
            Self::Export(args) => args.execute(context),
            Self::New(args) => args.execute(context),
            Self::Add(args) => args.execute(context),
            Self::Templates(args) => args.execute(context),
            Self::Stats(args) => args.execute(context),
            Self::Doctor(args) => args.execute(context),
            Self::Prune(args) => args.execute(context),
            Self::Backup(args) => args.execute(context),
            Self::Edit(target) => edit::execute(context, &target),
            Self::Enable(target) => change::set_enabled(context, &target, true),
            Self::Disable(target) => change::set_enabled(context, &target, false),
            Self::Remove(target) => change::remove(context, &target),
            Self::Reset(target) => change::reset(context, &target),
            Self::Schema(args) => Ok(args.execute()),
            Self::Completions(args) => args.execute(context),
            Self::Man(args) => args.execute(context),
            Self::Init(args) => args.execute(context),
            Self::Validate(args) => args.execute(context),
            Self::Test(args) => args.execute(context),
            Self::Sync(args) => args.execute(context),
            Self::Status(args) => args.execute(context),
            Self::Pause(args) => args.execute(context),
            Self::Resume => pause::resume(context),
            Self::History(args) => args.execute(context),
            Self::Runs(command) => command.execute(context),
            Self::Triggers(command) => command.execute(context),
            Self::Next(args) => args.execute(context),
            Self::Emit(args) => args.execute(context),
            Self::Backfill(args) => args.execute(context),
            Self::Tick(args) => args.execute(context),
            Self::Daemon(args) => args.execute(context),
            Self::Cron(command) => command.execute(context),
            Self::Note(command) => command.execute(context),
            Self::Card(command) => command.execute(context),
            Self::Chat(command) => command.execute(context),
            Self::Talk(args) => args.execute(context),
            Self::Transcript(args) => args.execute(context),
            Self::Model(args) => args.execute(context),
            Self::Approvals => approvals::list(context),
            Self::Approve(args) => args.execute(context),
            Self::Deny(args) => args.execute(context),
            Self::Mcp(command) => command.execute(context),
            Self::Serve(args) => args.execute(context),
            Self::Token(command) => command.execute(context),
        }
    }
}

pub fn main() -> ExitCode {
    let surroundings = Surroundings::of_this_process();
    let mut words = std::env::args_os().skip(1);
    if words.next().is_some_and(|first| first == complete::COMMAND) {
        let exit = match surroundings {
            Ok(surroundings) => complete::answer(words, surroundings),
            Err(_) => CliExit::SUCCESS,
        };
        return exit.into();
    }

    let mut line: Vec<OsString> = std::env::args_os().collect();
    let words = line.get(1..).unwrap_or_default();
    let leading = LeadingFlags::of(words);
    let implied = match &surroundings {
        Ok(surroundings) => leading.implied_command(words, surroundings),
        Err(_) => None,
    };
    let typed = leading.operand.and_then(|index| words[index].to_str());
    let mut shadowed_tool = ShadowedToolHint::of_command(typed);
    if let Some(command) = implied {
        line.insert(line.len().min(1), command.into());
    }

    let Cli {
        mut globals,
        mut command,
    } = match Cli::read(&line) {
        Ok(cli) => cli,
        Err(error) => {
            let exit = exit::report_usage(&error);
            if let Ok(surroundings) = surroundings {
                let globals = Globals {
                    directory: leading.directory,
                    ..Globals::default()
                };
                shadowed_tool.check_own_file(&CliContext::new(globals, surroundings));
            }
            return exit.into();
        }
    };
    if let (Command::Run(args), Ok(surroundings)) = (&mut command, &surroundings) {
        args.is_implied = implied.is_some();
        args.find_globals(&mut globals, surroundings);
    }
    if let Command::Emit(args) = &mut command
        && let Err(error) = args.take_own_flags(&mut globals)
    {
        return exit::report_usage(&error).into();
    }

    let context = match surroundings {
        Ok(surroundings) => CliContext::new(globals, surroundings),
        Err(error) => return exit::report(&error, globals.json || globals.json_is_guessed).into(),
    };
    run_to_end(command, context, shadowed_tool).into()
}

/// Executes the command, runs the handlers of its events, and waits until its output has been read.
fn run_to_end(
    command: Command,
    context: CliContext,
    mut shadowed_tool: ShadowedToolHint,
) -> CliExit {
    if !command.takes_jobs() {
        context.leave_jobs();
    }
    shadowed_tool.check_own_file(&context);
    let outcome = command.execute(&context);
    let as_json = context.json();
    let outcome = outcome.map_err(|error| exit::report(&error, as_json));
    shadowed_tool.check_all_definitions(&context);
    context.dispatch_events();

    // A slow reader is waited for last, when this process holds nothing any more.
    context.close();
    let is_whole = ui::out::flush();
    let exit = match (outcome, ui::out::failure()) {
        (Ok(_), Some(failure)) => exit::report(&failure, as_json),
        (Ok(CliExit::SUCCESS), None) if !is_whole => CliExit::CANCELLED,
        (Ok(exit) | Err(exit), _) => exit,
    };
    ui::out::flush();
    if exit != CliExit::SUCCESS && stop::was_signalled() && !stop::was_terminated() {
        process::die_of_interrupt();
    }
    exit
}
