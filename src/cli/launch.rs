//! Starts a run by hand and shows it, as the flags that `run`, `runs retry` and `triggers fire` share ask.

use super::console::{Console, WatchedRun};
use super::flags::run::{Confirmations, LaunchOptions};
use super::ui::result::ResultFormat;
use super::{CliContext, CliExit, detach};
use crate::domain::Mode;
use crate::error::{Error, Result};
use crate::llm;
use crate::pipeline::{Grants, Origin, Prepared};
use crate::process::InputLevel;
use crate::workspace::Workspace;

impl Confirmations {
    pub fn grants(&self) -> Grants {
        Grants {
            yes: self.yes,
            allow: self.allow.clone(),
        }
    }
}

impl LaunchOptions {
    /// Returns `origin` with the confirmations and options that these flags give.
    pub fn apply_to(&self, mut origin: Origin) -> Origin {
        origin.grants = self.confirmations.grants();
        origin.options.jobs = self.jobs;
        origin.options.force = self.force;
        origin
    }

    pub fn run(&self, context: &CliContext, prepared: Prepared) -> Result<CliExit> {
        self.run_watched(context, prepared, None)
    }

    pub fn run_watched(
        &self,
        context: &CliContext,
        prepared: Prepared,
        watched: Option<&WatchedRun>,
    ) -> Result<CliExit> {
        // The `finally` steps of a run that was just found dead must run first, or they could undo this run's work.
        context.dispatch_events();
        self.check_conflicts(context)?;
        self.check_format(&prepared)?;
        if self.detach {
            return detach::start(context, prepared);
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

        let own_code = if self.exit_code {
            CliExit::of_command(&run)
        } else {
            None
        };
        let exit = console.print_outcome(context, run)?;
        Ok(own_code.unwrap_or(exit))
    }

    /// Refuses flags that ask for different things on standard output.
    pub fn check_conflicts(&self, context: &CliContext) -> Result<()> {
        if self.detach && (self.events || self.exit_code || self.format.is_some()) {
            let error = Error::usage(
                "--detach prints only the run's id, so it takes no --events, --exit-code or --format",
            );
            return Err(error.hint("`tools runs wait` gives how it ended"));
        }
        if let Some(format) = self.format
            && (self.events || context.json())
        {
            let error = Error::usage(format!("--format {format} prints the result alone"));
            return Err(
                error.hint("leave out --json and --events, which print the record of the run")
            );
        }
        Ok(())
    }

    /// Refuses a `--format` that the tool's result cannot take.
    fn check_format(&self, prepared: &Prepared) -> Result<()> {
        let tool = prepared.tool();
        if let Some(format) = self.format
            && matches!(format, ResultFormat::Csv | ResultFormat::Table)
            && tool.writes_plain_text()
        {
            let error = Error::usage(format!(
                "--format {format} needs rows, and {} gives text",
                tool.name
            ));
            return Err(error.hint("if it prints JSON, add `output: json` to its file"));
        }
        Ok(())
    }
}

/// The `provider/id` that the value of `--model` stands for.
pub fn resolve_model(workspace: &Workspace, name: Option<&str>) -> Result<Option<String>> {
    let Some(name) = name else {
        return Ok(None);
    };
    let model = llm::resolve(&workspace.settings, name).map_err(|error| error.within("--model"))?;
    Ok(Some(model.to_string()))
}
