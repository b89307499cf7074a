//! Man pages and the command reference, both made from the same definitions as `--help`.

use std::fmt::Write;
use std::path::PathBuf;

use clap::CommandFactory;
use serde_json::json;

use crate::cli::ui::out;
use crate::cli::{Cli, CliContext, CliExit};
use crate::error::{Context as _, Result};

#[derive(clap::Args)]
pub struct ManArgs {
    /// Write a page for every command into this folder, such as ~/.local/share/man/man1
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// Print the whole reference as Markdown instead
    #[arg(long, conflicts_with = "folder")]
    markdown: bool,
}

impl ManArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let mut command = Cli::command().disable_help_subcommand(true);
        if let Some(folder) = self.folder {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command, &folder));
            written.context(|| format!("cannot write the pages in {}", folder.display()))?;
            return context.present(&json!({"folder": folder}), |_| {
                out::line(format_args!("wrote the man pages in {}", folder.display()))
            });
        }
        let text = if self.markdown {
            command.build();
            reference(&command)
        } else {
            let mut page = Vec::new();
            clap_mangen::Man::new(command)
                .render(&mut page)
                .context(|| "cannot make the page".into())?;
            String::from_utf8_lossy(&page).into_owned()
        };
        context.present(&json!({"text": text}), |_| _ = out::bytes(text.as_bytes()))
    }
}

fn reference(top: &clap::Command) -> String {
    let mut page = String::from(
        "# Commands\n\nThis page is made by `tools man --markdown`. Every command takes these two flags:\n\n",
    );
    page += &arguments(
        top.get_arguments()
            .filter(|argument| argument.is_global_set()),
    );
    let mut waiting: Vec<&clap::Command> = top.get_subcommands().collect();
    waiting.reverse();
    while let Some(command) = waiting.pop() {
        let start = waiting.len();
        waiting.extend(command.get_subcommands());
        waiting[start..].reverse();
        if !command.is_subcommand_required_set() && !command.is_hide_set() {
            let usage = command.clone().render_usage().to_string();
            let name = command.get_bin_name().unwrap_or_default();
            let about = command.get_about().unwrap_or_default();
            let _ = write!(
                page,
                "\n## {name}\n\n{about}.\n\n```text\n{}\n```\n",
                usage.trim_start_matches("Usage: ")
            );
            let table = arguments(command.get_arguments().filter(|argument| {
                !argument.is_global_set() && !argument.is_hide_set() && argument.get_id() != "help"
            }));
            if !table.is_empty() {
                page += &format!("\n{table}");
            }
        }
    }
    page
}

fn arguments<'a>(arguments: impl Iterator<Item = &'a clap::Arg>) -> String {
    let row = |argument: &clap::Arg| {
        let short = match (argument.get_short(), argument.get_long()) {
            (Some(short), Some(_)) => format!("-{short}, "),
            _ => String::new(),
        };
        let mut meaning = argument
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default();
        if argument.get_action().takes_values() {
            let choices: Vec<String> = argument
                .get_possible_values()
                .iter()
                .map(|value| value.get_name().to_owned())
                .collect();
            if !choices.is_empty() {
                meaning += &format!(": {}", choices.join(", "));
            }
            if let Some(default) = argument.get_default_values().first() {
                meaning += &format!(". Default: {}", default.display());
            }
        }
        format!(
            "| `{}{}` | {} |\n",
            short,
            argument.to_string().replace('|', "\\|"),
            meaning.replace('|', "\\|")
        )
    };
    let rows: String = arguments.map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("| Argument | Meaning |\n|---|---|\n{rows}")
    }
}
