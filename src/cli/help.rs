//! The top-level help. `-h` lists the commands for every day, and `--help` lists all of them in groups, which clap
//! cannot do by itself.

use std::ffi::OsString;
use std::fmt::Write;

use clap::builder::StyledStr;

const EVERYDAY_COMMANDS: [&str; 12] = [
    "init", "run", "exec", "list", "show", "new", "validate", "status", "history", "runs",
    "triggers", "doctor",
];

/// Each heading, with the first command of its group. A group extends to the next one, in the order of `Command`.
const GROUPS: [(&str, &str); 9] = [
    ("Start and run", "init"),
    ("Write and check definitions", "new"),
    ("See what happened", "status"),
    ("Schedules and events", "triggers"),
    ("Approvals", "approvals"),
    ("Models", "model"),
    ("The journal", "note"),
    ("Remote callers", "serve"),
    ("Upkeep", "doctor"),
];

/// Gives `top` the help that this command line asks for, if it asks for any.
pub fn with_help_for(line: &[OsString], top: clap::Command) -> clap::Command {
    let is_short = asks_for_short_help(line);
    let mut commands: Vec<&clap::Command> = top
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
        .collect();
    let mut groups = Vec::new();
    if is_short {
        commands.retain(|command| EVERYDAY_COMMANDS.contains(&command.get_name()));
        groups.push(("Everyday commands", commands.as_slice()));
    } else {
        for group in commands.chunk_by(|_, next| heading_above(next).is_none()) {
            groups.push((heading_above(group[0]).unwrap_or("Commands"), group));
        }
    }

    let name_width = commands
        .iter()
        .map(|command| command.get_name().len())
        .max()
        .unwrap_or_default();
    let header = top.get_styles().get_header();
    let mut template = StyledStr::new();
    template.push_str("{about}\n\n{usage-heading} {usage}\n");
    for (title, group) in groups {
        let rows = render_rows(group, name_width);
        let _ = write!(template, "\n{header}{title}:{header:#}\n{}", rows.ansi());
    }
    let _ = write!(
        template,
        "\n{header}Options:{header:#}\n{{options}}\n\n`tools help COMMAND` says more of one. `tools NAME` is short for `tools run NAME`."
    );
    if is_short {
        template.push_str("\n`tools --help` lists all the commands.");
    }
    top.help_template(template)
}

/// clap has one template for `-h` and `--help`, and acts on whichever of them comes first. A line with no words gets the
/// short help too.
fn asks_for_short_help(line: &[OsString]) -> bool {
    if line.len() <= 1 {
        return true;
    }
    line.iter()
        .skip(1)
        .take_while(|word| *word != "--help")
        .any(|word| word.as_encoded_bytes().starts_with(b"-h"))
}

/// The heading of the group that this command opens, if it opens one.
fn heading_above(command: &clap::Command) -> Option<&'static str> {
    let (heading, _) = GROUPS
        .iter()
        .find(|(_, first)| *first == command.get_name())?;
    Some(heading)
}

/// Names are padded to `name_width`, which keeps the descriptions in one column from group to group.
fn render_rows(commands: &[&clap::Command], name_width: usize) -> StyledStr {
    let rows = commands.iter().map(|command| {
        clap::Command::new(format!("{:name_width$}", command.get_name()))
            .about(command.get_about().cloned().unwrap_or_default())
    });
    clap::Command::new("")
        .subcommands(rows)
        .disable_help_subcommand(true)
        .max_term_width(super::HELP_WIDTH)
        .help_template("{subcommands}")
        .render_help()
}
