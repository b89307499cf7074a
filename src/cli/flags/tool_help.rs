//! A tool's flags as a clap command, for `tools run NAME --help` and for completion.

use clap::{Arg, ArgAction, ValueHint};

use super::run::run_flags;
use crate::cli::HELP_WIDTH;
use crate::cli::ui::safe;
use crate::domain::{Parameter, Tool, ValueKind, plain_text};

pub fn command_of(tool: &Tool) -> clap::Command {
    let parameters = tool.parameters();
    let own_flags = run_flags();
    let is_shadowed = |own: &Arg| {
        parameters
            .iter()
            .any(|parameter| own.get_long() == parameter.flag().strip_prefix("--"))
    };
    let command = clap::Command::new(format!("tools run {}", tool.name))
        .about(safe(if tool.description.is_empty() {
            &tool.display_name
        } else {
            &tool.description
        }))
        .disable_help_flag(true)
        .max_term_width(HELP_WIDTH)
        .args(tool.positional_parameters().iter().map(argument))
        .args(
            parameters
                .iter()
                .map(|parameter| flag(parameter, tool.positional.contains(&parameter.name))),
        )
        .args(
            own_flags
                .all()
                .filter(|own| !is_shadowed(own))
                .map(|own| own.clone().help_heading("Options of run")),
        );
    if tool.positional.is_empty() {
        command
    } else {
        command.override_usage(safe(&usage_of(tool)))
    }
}

/// The usage line, such as `tools run deploy [OPTIONS] <target> [hosts]...`.
pub fn usage_of(tool: &Tool) -> String {
    let place = |parameter: &Parameter| {
        let name = &parameter.name;
        let more = if parameter.kind() == ValueKind::List {
            "..."
        } else {
            ""
        };
        if parameter.required {
            format!(" <{name}>{more}")
        } else {
            format!(" [{name}]{more}")
        }
    };
    if tool.forward_args {
        return format!("tools run [OPTIONS] {} [args]...", tool.name);
    }
    let places: String = tool.positional_parameters().iter().map(place).collect();
    format!("tools run {} [OPTIONS]{places}", tool.name)
}

/// Whether `command_of` made this argument for this parameter.
pub fn stands_for(argument: &Arg, parameter: &Parameter) -> bool {
    argument
        .get_id()
        .as_str()
        .split_once(' ')
        .is_some_and(|(_, name)| name == parameter.name)
}

fn about(parameter: &Parameter, list_note: &str) -> String {
    let choices = parameter.choices();
    let notes = [
        parameter.description().map(|text| text.trim().to_owned()),
        (parameter.kind() == ValueKind::List).then(|| list_note.into()),
        (!choices.is_empty()).then(|| format!("[one of: {}]", choices.join(", "))),
        parameter
            .default()
            .map(|default| format!("[default: {}]", plain_text(default))),
        parameter.required.then(|| "[required]".into()),
    ];
    safe(&notes.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// The argument is never marked `required`, because clap allows no optional argument before a required one.
fn argument(parameter: &Parameter) -> Arg {
    let argument = Arg::new(format!("argument {}", parameter.name))
        .value_name(safe(&parameter.name))
        .help(about(parameter, "[the remaining words, and all after --]"))
        .value_hint(ValueHint::AnyPath);
    match parameter.kind() {
        ValueKind::List => argument.num_args(1..).action(ArgAction::Append),
        ValueKind::Text | ValueKind::Any => argument,
        _ => argument.value_hint(ValueHint::Other),
    }
}

fn flag(parameter: &Parameter, is_positional: bool) -> Arg {
    let about = if is_positional {
        safe(&format!("The argument {}, as a flag", parameter.name))
    } else {
        about(parameter, "[repeat the flag, or give a JSON list]")
    };
    let flag = Arg::new(format!("parameter {}", parameter.name))
        .long(parameter.flag().trim_start_matches('-').to_owned())
        .help(about)
        .help_heading("Parameters");
    let is_required = parameter.required && !is_positional;
    match parameter.kind() {
        ValueKind::Boolean => flag.action(ArgAction::SetTrue),
        ValueKind::Date if parameter.default().is_some() => flag.value_name("DATE").num_args(0..=1),
        ValueKind::List => flag
            .value_name("ITEM")
            .action(ArgAction::Append)
            .required(is_required),
        kind => flag
            .value_name(kind.to_string().to_uppercase())
            .required(is_required),
    }
}
