//! `tools run`.

pub mod flags;
mod help;

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use serde_json::Value;

pub use help::command_of;

use super::ui::console::Console;
use super::ui::{format, out};
use super::{Context, Exit, Globals, exit};
use crate::domain::{Name, Object, Status, json, plain_text};
use crate::error::{Error, Result};
use crate::pipeline::{self, Grants, Origin, Prepared, Request};
use crate::workspace::{Catalog, WhenBroken};
use crate::{limits, text};

#[derive(clap::Args)]
#[command(override_usage = "tools run [OPTIONS] <TOOL> [--PARAMETER VALUE]...")]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// The tool, then its parameters as flags. `tools run TOOL --help` lists them
    #[arg(value_name = "TOOL", required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

#[derive(clap::Args)]
struct Options {
    /// Read parameters from a JSON or YAML object in this file, or `-` for standard input. Flags win over it
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    input: Option<PathBuf>,
    /// Show the resolved input and what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Start an agent without its earlier conversation
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    manner: Manner,
}

// The flags of every command that starts a run by hand. A doc comment here would replace those commands' help.
#[derive(clap::Args)]
pub struct Manner {
    #[command(flatten)]
    confirmations: Confirmations,
    /// Print a JSON line for each change of status. The last one holds the output
    #[arg(long)]
    events: bool,
    /// Exit with a command's own code
    #[arg(long)]
    exit_code: bool,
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
#[command(name = "tools run", no_binary_name = true, disable_help_flag = true, args_override_self = true)]
struct Trailing {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    globals: Globals,
    /// Show this help
    #[arg(short, long)]
    help: bool,
}

impl Args {
    /// `-C` is needed to find the tool, and `--json` to say that it was not found, so both are looked for early.
    pub(super) fn find_globals(&self, globals: &mut Globals) {
        let is_switch = |word: &str| {
            ["--json", "--yes", "--dry-run", "--events", "--exit-code", "--fresh"].contains(&word)
        };
        for (index, pair) in self.words.windows(2).enumerate() {
            let may_be_value = pair[0].starts_with("--") && !pair[0].contains('=') && !is_switch(&pair[0]);
            match (pair[1].as_str(), self.words.get(index + 2)) {
                ("-C", Some(folder)) if !may_be_value || Path::new(folder).is_dir() => {
                    globals.directory = Some(folder.into())
                }
                ("--json", _) => globals.json_is_guessed = true,
                _ => {}
            }
        }
    }

    pub fn execute(self, context: &Context) -> Result<Exit> {
        let (name, words) = self.words.split_first().ok_or_else(|| Error::usage("name a tool"))?;
        if name.starts_with('-') {
            let hint = "a tool's own flags go after its name; `tools run --help` lists those of run";
            return Err(Error::usage(format!("`{name}` is not a flag of run")).hint(hint));
        }
        let (session, name) = (context.session()?, Name::parse(name)?);
        let catalog = Catalog::load(session, &name, WhenBroken::Refuse)?;
        let typed = flags::read(&catalog.root, words, Trailing::command)?;
        let mut options = self.options;
        let mut wants_json = false;
        if !typed.others.is_empty() {
            let trailing =
                Trailing::try_parse_from(&typed.others).map_err(|error| exit::usage_error(&error))?;
            if trailing.help {
                // With nowhere to write, there is nobody to tell.
                let _ = command_of(&catalog.root).print_help();
                return Ok(Exit::SUCCESS);
            }
            wants_json = trailing.globals.json;
            options.add(trailing.options);
        }
        context.confirm_json(wants_json);

        let (mut input, is_typed) =
            options.input.as_deref().map(read_object).transpose()?.unwrap_or_default();
        input.extend(typed.values);
        let origin = Origin {
            grants: options.manner.grants(),
            fresh: options.fresh,
            ..Origin::manual(&session.workspace)
        };
        let prepared = pipeline::prepare_with(
            session,
            catalog,
            Request { is_typed, ..Request::new(name, input, origin) },
        )?;
        for (parameter, value) in typed
            .bare
            .iter()
            .filter_map(|parameter| Some((parameter, prepared.input().get(&parameter.name)?)))
        {
            let default = parameter.default().map(plain_text).unwrap_or_default();
            out::aside(format_args!("{} is {} ({default})", parameter.flag(), plain_text(value)));
        }
        if options.dry_run {
            return context.present(&prepared.preview()?, |preview| out::line(format::as_yaml(preview)));
        }
        options.manner.run(context, prepared)
    }
}

impl Options {
    fn add(&mut self, later: Self) {
        self.input = later.input.or(self.input.take());
        self.dry_run |= later.dry_run;
        self.fresh |= later.fresh;
        self.manner.events |= later.manner.events;
        self.manner.exit_code |= later.manner.exit_code;
        self.manner.confirmations.yes |= later.manner.confirmations.yes;
        self.manner.confirmations.allow.extend(later.manner.confirmations.allow);
    }
}

impl Confirmations {
    pub fn grants(&self) -> Grants {
        Grants { yes: self.yes, allow: self.allow.clone() }
    }
}

impl Manner {
    pub fn grants(&self) -> Grants {
        self.confirmations.grants()
    }

    pub fn run(&self, context: &Context, prepared: Prepared) -> Result<Exit> {
        let mut console = Console::new(context, self.events);
        let run = console.attend(|door| prepared.run(context.stop()?, door))?;
        let own_code = run.exit_code.filter(|code| {
            self.exit_code && (run.status.is_success() || (run.status == Status::Failed && *code != 0))
        });
        let exit = console.conclude(context, run)?;
        Ok(own_code.and_then(|code| u8::try_from(code).ok()).map_or(exit, Exit))
    }
}

/// A JSON or YAML object from a file, or from standard input for `-`; and whether it was YAML, which is loosely typed.
pub fn read_object(path: &Path) -> Result<(Object, bool)> {
    let (name, read) = match path.to_str() {
        Some("-") => ("standard input".into(), text::read_from(std::io::stdin(), limits::INPUT_BYTES)),
        _ => (path.display().to_string(), text::read(path, limits::INPUT_BYTES)),
    };
    let text = read.map_err(|error| error.within(&name))?;
    let refuse = |why: String| {
        Error::invalid_input(why).hint("it must hold one object, such as {\"date\": \"2026-03-25\"}")
    };
    let is_json = text.trim_start().starts_with(['{', '[']);
    let value = match is_json {
        true => json::parse(&text, |cause| Error::failed(format!("{name} is not valid JSON: {cause}")))
            .map_err(|error| refuse(error.message))?,
        false => crate::yaml::Document::whole(&name, &text)
            .parse_strictly()
            .map_err(|problem| refuse(problem.to_string()))?
            .to_json_as_typed(),
    };
    match value {
        Value::Object(object) => Ok((object, !is_json)),
        _ => Err(refuse(format!("{name} does not hold an object"))),
    }
}
