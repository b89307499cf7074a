//! The flags of `tools run`. A new flag needs only a field here.
//!
//! The help, the man page, completion, and the reading of the flag before and after a tool's name all follow from the
//! field. The structs have plain comments, because clap would show a doc comment as the command's description.
//!
//! A rule between flags goes in `RunOptions::check_conflicts`. clap sees each side of the tool's name alone, so its
//! `conflicts_with` and `requires` would not hold across the name.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};

use super::global::Globals;
use super::merge::mergeable_flags;
use super::trailing::OwnFlags;
use crate::cli::ui::result::ResultFormat;
use crate::domain::Name;
use crate::limits;

mergeable_flags! {
    pub struct RunOptions {
        /// Read parameters from a JSON or YAML object: a file, `-` for standard input, or `{name: value}`. Flags win over it
        #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
        pub input: Option<PathBuf>,
        /// Replace one of the settings' `vars` for this run and its calls. May be repeated
        #[arg(long, value_name = "NAME=VALUE")]
        pub var: Vec<String>,
        /// Show the resolved input and what would run, and run nothing
        #[arg(long)]
        pub dry_run: bool,
        /// Show what a model would be sent first, and send nothing. Only `context` steps that read are run
        #[arg(long)]
        pub show_prompt: bool,
        /// Start an agent without its earlier conversation
        #[arg(long)]
        pub fresh: bool,
        /// Use this model for the whole run, in place of any that a tool names
        #[arg(long, value_name = "PROVIDER/ID")]
        pub model: Option<String>,
        /// Run it again whenever one of its `sources` changes, until Ctrl-C
        #[arg(long)]
        pub watch: bool,
        /// Print the run's id, and have a scheduler start it at this time, such as "tomorrow 17:00"
        #[arg(long, value_name = "TIME")]
        pub at: Option<String>,
        /// With --watch, a change ends the run that is under way
        #[arg(long)]
        pub restart: bool,
        #[command(flatten)]
        pub launch: LaunchOptions,
    }
}

mergeable_flags! {
    // `runs retry` and `triggers fire` take these too.
    pub struct LaunchOptions {
        #[command(flatten)]
        pub confirmations: Confirmations,
        /// Print a JSON line for each change of status. The last one holds the output
        #[arg(long)]
        pub events: bool,
        /// Print the run's id and return. It goes on after the terminal has closed
        #[arg(long)]
        pub detach: bool,
        /// Exit with a command's own code
        #[arg(long)]
        pub exit_code: bool,
        /// Print the result in this form
        #[arg(long, value_enum)]
        pub format: Option<ResultFormat>,
        /// Run at most this many calls at once
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(limits::PARALLEL_CALLS)))]
        pub jobs: Option<u32>,
        /// Run tools that are up to date too
        #[arg(long)]
        pub force: bool,
        /// Show only what the commands write, the result and errors
        #[arg(short, long)]
        pub quiet: bool,
    }
}

mergeable_flags! {
    // `backfill` takes these too.
    pub struct Confirmations {
        /// Confirm this tool and its steps, though not a call that a model chose
        #[arg(short, long)]
        pub yes: bool,
        /// Confirm this tool wherever it is called. May be repeated
        #[arg(long, value_name = "TOOL", value_delimiter = ',')]
        pub allow: Vec<Name>,
    }
}

// Every flag that `run` accepts after the tool's name.
#[derive(Parser)]
#[command(
    name = "tools run",
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
pub struct TrailingRunFlags {
    #[command(flatten)]
    pub options: RunOptions,
    #[command(flatten)]
    pub globals: Globals,
    /// Show this help
    #[arg(short, long)]
    pub help: bool,
}

pub fn run_flags() -> OwnFlags {
    OwnFlags::new(TrailingRunFlags::command)
}
