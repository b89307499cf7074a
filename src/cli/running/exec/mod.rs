//! `tools exec`: one command, run as a tool that has no file.

mod held;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{IsTerminal, Read};
use std::os::unix::process::CommandExt;
use std::path::Path;

use parking_lot::Mutex;
use serde_json::json;

use crate::cli::console::Console;
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Definition, Kind, Name, Object, Run, Span, Status, Stream, Tool};
use crate::error::{Error, Result};
use crate::pipeline::{self, Frontend, Origin, OutputMode, Prepared, Request, Update};
use crate::stop::{self, Stop};
use crate::surroundings::Surroundings;
use crate::workspace::{self, Catalog, Session, Workspace, scaffold};
use crate::{limits, process};
use held::HeldOutput;

/// The exit codes that a shell gives for these two failures.
const NOT_EXECUTABLE: CliExit = CliExit(126);
const NOT_FOUND: CliExit = CliExit(127);

#[derive(clap::Args)]
#[command(override_usage = "tools exec [OPTIONS] -- <COMMAND>...")]
pub struct ExecArgs {
    /// The name in history, or that of a trigger with `check_in`. Default: the program's
    #[arg(long, value_name = "NAME")]
    name: Option<Name>,
    /// End each attempt after this long, such as 30m
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
    /// Try it up to this many times in all
    #[arg(long, value_name = "ATTEMPTS", value_parser = clap::value_parser!(u32).range(1..=1000))]
    retry: Option<u32>,
    /// Wait until no other run has this lock
    #[arg(long, value_name = "LOCK", value_parser = parse_lock)]
    lock: Option<String>,
    /// Print nothing unless the command fails
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// What is known of the command even if its record cannot be written.
#[derive(Default, Clone, Copy)]
struct ExecProgress {
    has_started: bool,
    exit_code: Option<i32>,
}

impl ExecArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let tool = self.tool(&context.surroundings)?;
        let input = match self.input(context) {
            Ok(input) => input,
            Err(error) => return self.run_unrecorded(error),
        };
        let progress = Mutex::new(ExecProgress::default());
        let run_in = |session: &Session| {
            let prepared = prepare(session, &tool, &input)?;
            // The `finally` steps of a run that was just found dead must run before this command.
            context.dispatch_events();
            self.run(context, session, prepared, &progress)
        };
        let error = match open(context).and_then(run_in) {
            Ok(exit) => return Ok(exit),
            Err(error) => error,
        };
        let ExecProgress {
            has_started,
            exit_code,
        } = *progress.lock();
        if has_started {
            out::warning(&format!("the end of this run is not recorded: {error}"));
            let code = exit_code.and_then(|code| u8::try_from(code).ok());
            return Ok(code.map_or(CliExit::FAILURE, CliExit));
        }
        if stop::was_signalled() {
            return Err(error);
        }
        if self.lock.is_some() {
            return Err(error.within("the lock cannot be taken, so the command was not run"));
        }
        out::warning(&format!("this run is not recorded: {error}"));
        context.leave_jobs();
        run_in(&Session::in_memory(Workspace::without_files(
            &context.surroundings,
        ))?)
    }

    /// Defines the tool that runs the command. The words, the folder and the lock are passed as input, so that none is
    /// read as a template and history masks them.
    fn tool(&self, surroundings: &Surroundings) -> Result<Tool> {
        let name = match &self.name {
            Some(name) => name.clone(),
            None => name_of(Path::new(&self.command[0]))?,
        };
        let mut fields = json!({
            "name": name,
            "input_schema": {"type": "object"},
            "command": ["{{ command }}"],
            "cwd": "{{ cwd }}",
            "approval": "automatic",
            "timeout": self.timeout.map_or("none".into(), String::from),
        });
        // A crontab's shell runs such a script itself, so the line must go on working behind `tools exec`.
        if is_script_without_interpreter(&self.command[0], surroundings) {
            fields["command"] = json!(["/bin/sh", "-c", "exec \"$@\"", "sh", "{{ command }}"]);
        }
        if let Some(attempts) = self.retry {
            fields["retry"] = json!(attempts);
        }
        if self.lock.is_some() {
            fields["lock"] = json!("{{ lock }}");
        }
        let reading =
            workspace::read::read_definitions(Kind::Tool, "exec", &fields.to_string()).pop();
        let reading = reading.ok_or_else(Error::own_fault)?;
        match (reading.definition, reading.problems.first()) {
            (Some(Definition::Tool(tool)), _) => Ok(*tool),
            (_, Some(problem)) => Err(Error::usage(problem.message.clone())),
            _ => Err(Error::own_fault()),
        }
    }

    fn input(&self, context: &CliContext) -> Result<Object> {
        let words: Option<Vec<&str>> = self.command.iter().map(|word| word.to_str()).collect();
        let words = words.ok_or_else(|| Error::usage("an argument is not UTF-8"))?;
        let folder = working_folder(&context.surroundings)?.to_str();
        let folder = folder.ok_or_else(|| Error::usage("this folder's name is not UTF-8"))?;
        let mut input = Object::new();
        input.insert("command".into(), json!(words));
        input.insert("cwd".into(), json!(folder));
        if let Some(lock) = &self.lock {
            input.insert("lock".into(), json!(lock));
        }
        if json!(input).to_string().len() > limits::INPUT_BYTES {
            return Err(Error::usage("its arguments are too long"));
        }
        Ok(input)
    }

    /// Replaces this process with the command, when the command line cannot be recorded.
    fn run_unrecorded(&self, why: Error) -> Result<CliExit> {
        if self.lock.is_some() || self.timeout.is_some() || self.retry.is_some() {
            return Err(why.hint("it runs only without --lock, --timeout and --retry"));
        }
        out::warning(&format!("this run is not recorded: {why}"));
        let cause = process::helper(&self.command[0])
            .args(&self.command[1..])
            .exec();
        out::error(
            &format!("cannot run {}: {cause}", self.command[0].display()),
            None,
        );
        Ok(NOT_FOUND)
    }

    fn run(
        &self,
        context: &CliContext,
        session: &Session,
        prepared: Prepared,
        progress: &Mutex<ExecProgress>,
    ) -> Result<CliExit> {
        let stop = context.stop()?;
        let drive = |frontend: Frontend| {
            let listener = |update: Update| {
                match update {
                    Update::CommandStarts(_) => {
                        *progress.lock() = ExecProgress {
                            has_started: true,
                            exit_code: None,
                        }
                    }
                    Update::CommandExited(code) => progress.lock().exit_code = Some(code),
                    _ => {}
                }
                (frontend.listener)(update);
            };
            let listener = &listener;
            prepared.run(
                stop,
                Frontend {
                    listener,
                    ..frontend
                },
            )
        };
        let is_held = self.quiet && !context.json();
        let run = if is_held {
            holding_output(drive, || progress.lock().exit_code == Some(0))?
        } else {
            Console::new(context, false).quiet().with_frontend(drive)?
        };
        let exit = self.exit_of(context, &run);
        if context.json() {
            out::json(&session.store.with_children(run)?);
        } else if !run.status().is_success() {
            // A command that exited by itself has printed its own error, unless `--quiet` held its output back.
            let is_explained = run.exit_code.is_some() && run.status() != Status::TimedOut;
            if is_held || !is_explained {
                out::error(&format::failure_in_words(&run), run.hint.as_deref());
            }
        }
        Ok(exit)
    }

    fn exit_of(&self, context: &CliContext, run: &Run) -> CliExit {
        if let Some(exit) = CliExit::of_command(run) {
            return exit;
        }
        if run.status() != Status::Failed || run.started_at.is_none() {
            return run.status().into();
        }
        let program = self.command[0].to_string_lossy();
        let is_file = program.contains('/') && Path::new(&*program).exists();
        if is_file || process::find_program(&program, &context.surroundings).is_some() {
            NOT_EXECUTABLE
        } else {
            NOT_FOUND
        }
    }
}

/// An unset variable in `--lock "$NAME"` must not leave the command unguarded.
fn parse_lock(text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::usage("a lock needs a name"));
    }
    Ok(text.to_owned())
}

/// The working folder as the caller's shell names it, which may be through a symlink.
fn working_folder(surroundings: &Surroundings) -> Result<&Path> {
    let real = surroundings.folder();
    let real = real.ok_or_else(|| Error::usage("this folder has been removed"))?;
    match surroundings.path("PWD") {
        Some(named)
            if named.is_absolute()
                && named.canonicalize().is_ok_and(|resolved| resolved == real) =>
        {
            Ok(named)
        }
        _ => Ok(real),
    }
}

/// Whether the program is an executable text file without a `#!` line.
fn is_script_without_interpreter(program: &OsStr, surroundings: &Surroundings) -> bool {
    let Some(file) = process::find_program(&program.to_string_lossy(), surroundings) else {
        return false;
    };
    let mut start = Vec::new();
    let read = File::open(file).and_then(|file| file.take(128).read_to_end(&mut start));
    read.is_ok() && !start.starts_with(b"#!") && !start.contains(&0)
}

/// `/usr/local/bin/Sync_Photos.sh` gives `sync-photos`.
fn name_of(program: &Path) -> Result<Name> {
    let stem = program.file_stem().unwrap_or_default().to_string_lossy();
    Name::from_words(&stem).map_or_else(|| Name::parse("command"), Ok)
}

/// Opens the session, after making the user's own workspace if no other is found.
fn open(context: &CliContext) -> Result<&Session> {
    if context.directory().is_none()
        && let Some(folder) = workspace::own_folder_to_make(&context.surroundings)
    {
        scaffold::init(&folder, &context.surroundings, false, |_| false)?;
        // Cron mails any output, so only a terminal gets this hint.
        if std::io::stderr().is_terminal() {
            out::hint(&format!(
                "made a workspace in {} for the record",
                folder.display()
            ));
        }
    }
    context.session()
}

fn prepare<'a>(session: &'a Session, tool: &Tool, input: &Object) -> Result<Prepared<'a>> {
    session.sync_kinds(&[Kind::Trigger])?;
    let trigger = session
        .store
        .trigger(&tool.name)?
        .map(|entry| entry.definition);
    let check_in = trigger.filter(|trigger| trigger.enabled && trigger.is_check_in());
    let origin = Origin::without_tool(&session.workspace, check_in.as_ref());
    let catalog = Catalog::of_tools(tool.clone(), vec![tool.clone()]);
    let request = Request::new(tool.name.clone(), input.clone(), origin);
    pipeline::prepare_with(session, catalog, request)
}

/// Drives the run, and prints what the command wrote only if it did not succeed.
fn holding_output(
    drive: impl FnOnce(Frontend) -> Result<Run>,
    has_exited_well: impl Fn() -> bool,
) -> Result<Run> {
    let held = Mutex::new(HeldOutput::new());
    let run = drive(Frontend {
        reading: OutputMode::Streamed {
            reader: &Stop::default(),
            is_apart: false,
        },
        is_by_hand: true,
        listener: &|update| match update {
            Update::Output { stream, bytes } => held.lock().push(stream, bytes),
            Update::Echo { bytes, .. } => held.lock().push(Stream::Stderr, bytes),
            _ => {}
        },
        ..Frontend::UNATTENDED
    });
    let has_succeeded = match &run {
        Ok(run) => run.status().is_success(),
        Err(_) => has_exited_well(),
    };
    if !has_succeeded {
        held.lock().print();
    }
    run
}
