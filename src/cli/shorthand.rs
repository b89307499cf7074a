//! Lines without a command: `tools NAME` runs a tool, and `tools` alone lists them.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};

use super::flags::run::run_flags;
use super::{Cli, Command};
use crate::domain::suggest;
use crate::error::{Code, Error};
use crate::surroundings::Surroundings;
use crate::workspace::{self, LocatePurpose};

/// What a command line says before its operand, which is the first word that is neither a flag nor a flag's value.
pub struct LeadingFlags {
    pub directory: Option<PathBuf>,
    /// The operand's index.
    pub operand: Option<usize>,
    has_other_flags: bool,
}

impl LeadingFlags {
    /// `words` are those after the program's name.
    pub fn of(words: &[impl AsRef<OsStr>]) -> Self {
        let mut leading = Self {
            directory: None,
            operand: None,
            has_other_flags: false,
        };
        let mut words = words.iter().map(AsRef::as_ref).enumerate();
        while let Some((index, word)) = words.next() {
            match &*word.to_string_lossy() {
                "-C" => {
                    leading.directory = words.next().map(|(_, folder)| folder.into());
                    leading.has_other_flags |= leading.directory.is_none();
                }
                "--json" => {}
                flag if flag.starts_with('-') => {
                    leading.has_other_flags = true;
                    if run_flags().takes_value(flag) {
                        words.next();
                    }
                }
                _ => {
                    leading.operand = Some(index);
                    break;
                }
            }
        }
        leading
    }

    /// The command that the line leaves out, if it does.
    pub fn implied_command(
        &self,
        words: &[OsString],
        surroundings: &Surroundings,
    ) -> Option<&'static str> {
        match self.operand {
            Some(index) if is_command(&words[index].to_string_lossy()) => None,
            Some(_) => Some("run"),
            None if self.has_other_flags => None,
            None => workspace::locate(self.directory.as_deref(), LocatePurpose::Use, surroundings)
                .is_ok()
                .then_some("list"),
        }
    }
}

pub fn is_command(word: &str) -> bool {
    word == "help" || Command::has_subcommand(word)
}

/// Rewords the failure to find a tool, for a word that stood where a command would.
pub fn explain(word: &str, error: Error) -> Error {
    let message = match error.code {
        Code::NotFound => format!("there is no command or tool named {word}"),
        Code::Usage => format!("`{word}` is not a command, and {error}"),
        _ => return error,
    };
    let cli = Cli::command();
    let commands = cli.get_subcommands().map(clap::Command::get_name);
    let hint = suggest::did_you_mean(word, commands).or(error.hint);
    Error::new(error.code, message).maybe_hint(hint)
}
