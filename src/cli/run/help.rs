//! A tool's flags as a clap command, for `tools run NAME --help` and for completion.

use clap::{Arg, ArgAction, CommandFactory};

use crate::cli::ui::safe;
use crate::domain::{Parameter, Tool, ValueKind, plain_text};

pub fn command_of(tool: &Tool) -> clap::Command {
    let (parameters, own_flags) = (tool.parameters(), super::Trailing::command());
    let is_taken =
        |own: &Arg| parameters.iter().any(|parameter| own.get_long() == parameter.flag().strip_prefix("--"));
    clap::Command::new(format!("tools run {}", tool.name))
        .about(safe(if tool.description.is_empty() { &tool.display_name } else { &tool.description }))
        .disable_help_flag(true)
        .max_term_width(110)
        .args(parameters.iter().map(flag))
        .args(
            own_flags
                .get_arguments()
                .filter(|own| !is_taken(own))
                .map(|own| own.clone().help_heading("Options of run")),
        )
}

fn flag(parameter: &Parameter) -> Arg {
    let choices = parameter.choices();
    let notes = [
        parameter.description().map(|text| text.trim().to_owned()),
        (parameter.kind() == ValueKind::List).then(|| "[repeat the flag, or give a JSON list]".into()),
        (!choices.is_empty()).then(|| format!("[one of: {}]", choices.join(", "))),
        parameter.default().map(|default| format!("[default: {}]", plain_text(default))),
        parameter.required.then(|| "[required]".into()),
    ];
    let flag = Arg::new(format!("parameter {}", parameter.name))
        .long(parameter.flag().trim_start_matches('-').to_owned())
        .help(safe(&notes.into_iter().flatten().collect::<Vec<_>>().join(" ")))
        .help_heading("Parameters");
    match parameter.kind() {
        ValueKind::Boolean => flag.action(ArgAction::SetTrue),
        ValueKind::Date if parameter.default().is_some() => flag.value_name("DATE").num_args(0..=1),
        ValueKind::List => flag.value_name("ITEM").action(ArgAction::Append).required(parameter.required),
        kind => flag.value_name(kind.to_string().to_uppercase()).required(parameter.required),
    }
}
