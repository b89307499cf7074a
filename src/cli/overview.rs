//! The top-level `--help`, which groups the commands by job. clap alone can only list them under one heading.

use std::fmt::Write;

use clap::builder::StyledStr;

/// Each heading, with the command that opens its group. A group runs to the next, in the order of `Command`.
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

pub fn with_groups(top: clap::Command) -> clap::Command {
    let commands: Vec<&clap::Command> = top
        .get_subcommands()
        .filter(|it| !it.is_hide_set())
        .collect();
    let heading = |command: &clap::Command| {
        GROUPS
            .iter()
            .find(|(_, first)| *first == command.get_name())
    };
    let width = commands
        .iter()
        .map(|command| command.get_name().len())
        .max()
        .unwrap_or_default();
    let (header, mut template) = (top.get_styles().get_header(), StyledStr::new());
    template.push_str("{about}\n\n{usage-heading} {usage}\n");
    for group in commands.chunk_by(|_, next| heading(next).is_none()) {
        let title = heading(group[0]).map_or("Commands", |(title, _)| title);
        // Padded names keep the descriptions in one column from group to group.
        let rows = group.iter().map(|command| {
            clap::Command::new(format!("{:width$}", command.get_name()))
                .about(command.get_about().cloned().unwrap_or_default())
        });
        let mut listing = clap::Command::new("")
            .subcommands(rows)
            .disable_help_subcommand(true)
            .max_term_width(super::HELP_WIDTH)
            .help_template("{subcommands}");
        let _ = write!(
            template,
            "\n{header}{title}:{header:#}\n{}",
            listing.render_help().ansi()
        );
    }
    let _ = write!(
        template,
        "\n{header}Options:{header:#}\n{{options}}\n\n`tools help COMMAND` says more of one. `tools NAME` is short for `tools run NAME`."
    );
    top.help_template(template)
}
