//! `tools completions SHELL`, and `tools __complete WORD…`, which those scripts call at each Tab.
//!
//! The last word is the one being typed. The answer is a line for each candidate: the value, then perhaps a
//! tab and a description. Completing never makes state, and says nothing when something is wrong.

mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::engine::{self, ArgValueCandidates, CompletionCandidate};

use crate::cli::flags::run::run_flags;
use crate::cli::flags::tool_help;
use crate::cli::shorthand::{self, LeadingFlags};
use crate::cli::ui::{out, safe};
use crate::cli::{Cli, CliContext, CliExit};
use crate::domain::{Kind, Name, ValueKind};
use crate::error::Result;
use crate::surroundings::Surroundings;
use crate::text;
use crate::workspace::WhenBroken;
use values::CompletionSource;

pub const COMMAND: &str = "__complete";

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to print the script for
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl CompletionsArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let script = match self.shell {
            Shell::Bash => include_str!("../../../../completions/tools.bash"),
            Shell::Zsh => include_str!("../../../../completions/_tools"),
            Shell::Fish => include_str!("../../../../completions/tools.fish"),
        };
        context.present(&serde_json::json!({"script": script}), |_| {
            _ = out::bytes(script.as_bytes())
        })
    }
}

pub fn answer(words: impl Iterator<Item = OsString>, surroundings: Surroundings) -> CliExit {
    let mut words: Vec<String> = words
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    // bash hands over `--flag=value` as three words.
    if words.last().is_none_or(|word| word == "=") {
        words.push(String::new());
    }
    words.retain(|word| word != "=");
    let directory = words[..words.len() - 1]
        .windows(2)
        .rfind(|pair| pair[0] == "-C")
        .map(|pair| expand_home(&pair[1], &surroundings));
    let source = CompletionSource {
        surroundings,
        directory,
        prefix: words
            .last()
            .and_then(|word| word.rsplit('=').next())
            .unwrap_or_default()
            .to_owned(),
    };

    let is_for_tool = tool_being_run(&words).is_some();
    let (command, words) = match tool_being_run(&words) {
        Some(index) => (tool_flags(&source, &words[index]), &words[index + 1..]),
        None => (Some(Cli::command()), &words[..]),
    };
    let Some(mut command) =
        command.map(|command| with_values(command.no_binary_name(false), &source))
    else {
        return CliExit::SUCCESS;
    };
    let line: Vec<OsString> = std::iter::once("tools")
        .chain(words.iter().map(String::as_str))
        .map(Into::into)
        .collect();
    let mut candidates = engine::complete(
        &mut command,
        line,
        words.len(),
        source.surroundings.folder(),
    )
    .unwrap_or_default();

    let earlier = &words[..words.len() - 1];
    if !is_for_tool && !words_end_in_flag(earlier) && LeadingFlags::of(earlier).operand.is_none() {
        let mut tools = source.definitions(&[Kind::Tool]).unwrap_or_default();
        tools.retain(|tool| {
            let name = tool.get_value().to_string_lossy();
            name.starts_with(&words[earlier.len()]) && !shorthand::is_command(&name)
        });
        candidates.splice(0..0, tools);
    }

    // Flags would bury the names and values, so they are offered only after a `-`, or when there is nothing else.
    let is_flag = |candidate: &CompletionCandidate| {
        candidate.get_id().is_some_and(|id| id.starts_with("arg::"))
    };
    if !candidates.iter().all(is_flag) {
        candidates.retain(|candidate| !is_flag(candidate));
    }
    // A flag of `run` does not keep a parameter that starts the same from being completed.
    let own_flags = run_flags();
    let is_parameter = |candidate: &CompletionCandidate| {
        own_flags
            .find(&candidate.get_value().to_string_lossy())
            .is_none()
    };
    if is_for_tool && source.prefix.len() > "--".len() && candidates.iter().any(is_parameter) {
        candidates.retain(is_parameter);
    }
    out::bytes(
        candidates
            .iter()
            .map(line_for)
            .collect::<String>()
            .as_bytes(),
    );
    CliExit::SUCCESS
}

/// Expands a leading `~`, which the shell has not done yet.
fn expand_home(path: &str, surroundings: &Surroundings) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), surroundings.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn line_for(candidate: &CompletionCandidate) -> String {
    let value = safe(&candidate.get_value().to_string_lossy()).replace(['\n', '\t'], " ");
    match candidate
        .get_help()
        .map(|help| safe(&text::first_sentence(&help.to_string())))
    {
        Some(help) if !help.is_empty() => format!("{value}\t{help}\n"),
        _ => format!("{value}\n"),
    }
}

/// Where the tool's name stands, if the word being typed comes after `run NAME` or `NAME`.
fn tool_being_run(words: &[String]) -> Option<usize> {
    let earlier = &words[..words.len() - 1];
    let first = LeadingFlags::of(earlier).operand?;
    if earlier[first] == "run" {
        return Some(first + 1 + LeadingFlags::of(&earlier[first + 1..]).operand?);
    }
    (!shorthand::is_command(&earlier[first])).then_some(first)
}

/// Whether the next word is a flag's value.
fn words_end_in_flag(words: &[String]) -> bool {
    words
        .last()
        .is_some_and(|word| run_flags().takes_value(word))
}

fn tool_flags(source: &CompletionSource, name: &str) -> Option<clap::Command> {
    let session = source.session().ok()?;
    let name = session.nearest_tool(&Name::parse(name).ok()?, source.directory.as_deref());
    let tool = session
        .tool_or_alias(&name.ok()?, WhenBroken::UseLastGood)
        .ok()?
        .definition;
    if tool.forward_args {
        let paths = clap::Arg::new("args")
            .num_args(1..)
            .allow_hyphen_values(true)
            .value_hint(clap::ValueHint::AnyPath);
        return Some(
            clap::Command::new("tool")
                .disable_help_flag(true)
                .arg(paths),
        );
    }
    let choices_of = |flag: clap::Arg| {
        let parameter = tool
            .parameters()
            .into_iter()
            .find(|parameter| tool_help::stands_for(&flag, parameter));
        let is_date = parameter
            .as_ref()
            .is_some_and(|parameter| parameter.kind() == ValueKind::Date);
        match parameter
            .map(|parameter| parameter.choices())
            .filter(|choices| !choices.is_empty())
        {
            Some(choices) => flag.add(ArgValueCandidates::new(move || {
                choices
                    .iter()
                    .map(CompletionCandidate::new)
                    .collect::<Vec<_>>()
            })),
            None if is_date => flag.value_name("DATE"),
            None => flag,
        }
    };
    Some(tool_help::command_of(&tool).mut_args(choices_of))
}

/// Gives each argument the candidates that its value's name calls for.
fn with_values(mut command: clap::Command, source: &CompletionSource) -> clap::Command {
    command.build();
    let attach = |argument: clap::Arg| {
        let name = argument
            .get_value_names()
            .and_then(|names| names.first())
            .map(|name| name.to_string());
        match name.and_then(|name| values::named(&name)) {
            Some(values) => {
                let source = source.clone();
                argument.add(ArgValueCandidates::new(move || {
                    values(&source).unwrap_or_default()
                }))
            }
            None => argument,
        }
    };
    command
        .mut_args(attach)
        .mut_subcommands(|subcommand| with_values(subcommand, source))
}
