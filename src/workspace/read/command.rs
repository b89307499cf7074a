//! The fields of `mode: command`.

use super::field::{Field, check_identifier};
use super::names::Names;
use crate::domain::{CommandAction, OutputFormat, Program, Severity, Template};
use crate::error::Error;
use crate::yaml::Node;

const DEFAULT_SHELL: [&str; 5] = ["bash", "-e", "-o", "pipefail", "-c"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "mksh", "ash", "fish", "csh", "tcsh"];

pub fn read(tool: &Field, names: &Names) -> Option<CommandAction> {
    let program = read_program(tool, names);
    let success_codes = tool.list_of("success_codes", |code| code.number(0..=255));
    let action = CommandAction {
        env: read_environment(tool, names),
        cwd: names.template_of(tool, "cwd"),
        stdin: names.template_of(tool, "stdin"),
        output: tool.word_of("output"),
        success_codes: if success_codes.is_empty() { vec![0] } else { success_codes },
        interactive: tool.boolean_of("interactive").unwrap_or(false),
        program: program?,
    };
    let needs_streams = [
        ("stdin", action.stdin.is_some()),
        ("output", action.output == OutputFormat::Json),
        ("output_schema", true),
    ];
    for (key, _) in needs_streams.into_iter().filter(|(_, needs)| *needs && action.interactive) {
        if let Some(field) = tool.get(key) {
            field.reject(
                Error::broken(format!("`{key}` cannot apply to an interactive command"))
                    .hint("remove one of the two"),
            );
        }
    }
    Some(action)
}

pub fn read_environment(parent: &Field, names: &Names) -> std::collections::BTreeMap<String, Template> {
    parent.map_of("env", |name, value| {
        check_identifier(name).map_err(|error| value.reject(error)).ok()?;
        if *value.node == Node::Null { Some(Template::new("")) } else { names.template(value) }
    })
}

fn read_program(tool: &Field, names: &Names) -> Option<Program> {
    if let Some(script) = tool.get("script") {
        if let Some(command) = tool.get("command") {
            command.reject(
                Error::broken("a tool has `command` or `script`, not both").hint("remove one of the two"),
            );
        }
        return Some(Program::Script { shell: read_shell(tool), script: read_script(&script, names)? });
    }
    if let Some(shell) = tool.get("shell") {
        shell.reject(
            Error::broken("`shell` applies only to a `script`").hint("remove it, or write a `script`"),
        );
    }
    let field = tool.require("command", "[echo, hello]")?;
    if field.node.text().is_some_and(|line| line.trim().contains(char::is_whitespace))
        || *field.node == Node::List(Vec::new())
    {
        let hint = "write a list such as [echo, hello], or use `script` for a line of shell";
        return field
            .report(Err(Error::broken("expected the program and its arguments as a list").hint(hint)));
    }
    let items = field.items();
    let command = items
        .iter()
        .map(|item| names.template(item))
        .collect::<Vec<_>>()
        .into_iter()
        .collect::<Option<Vec<_>>>()?;
    for index in shell_text_positions(&command).filter(|index| !command[*index].is_plain()) {
        let error = Error::broken("a template in the text after a shell's -c would let a value run as code");
        items[index].fail(error.hint(
            "use `script` and read \"$ARG_NAME\", or pass the value as a later argument and read \"$1\"",
        ));
    }
    Some(Program::Argv { command })
}

/// Which arguments a shell would run as code: the first operand after an option such as `-c` or `-ec`.
fn shell_text_positions(argv: &[Template]) -> impl Iterator<Item = usize> {
    let is_shell =
        |index: &usize| argv[*index].source().rsplit('/').next().is_some_and(|name| SHELLS.contains(&name));
    (0..argv.len()).filter(is_shell).filter_map(|shell| {
        let (mut takes_text, mut is_option_value) = (false, false);
        for (index, argument) in argv.iter().enumerate().skip(shell + 1) {
            let text = argument.source();
            if std::mem::take(&mut is_option_value) {
                continue;
            }
            if !text.starts_with(['-', '+']) || !argument.is_plain() {
                return (takes_text || text.starts_with('-')).then_some(index);
            }
            let is_short = !text.starts_with("--");
            takes_text |= (is_short && text.contains('c')) || text == "--command";
            is_option_value =
                (is_short && text.ends_with(['o', 'O'])) || matches!(text, "--rcfile" | "--init-file");
        }
        None
    })
}

fn read_shell(tool: &Field) -> Vec<String> {
    let mut shell: Vec<String> = match tool.get("shell").and_then(|field| field.node.text()) {
        Some(line) => line.split_whitespace().map(str::to_owned).collect(),
        None => tool.list_of("shell", Field::text),
    };
    match shell.as_slice() {
        [] => shell = DEFAULT_SHELL.map(str::to_owned).into(),
        [program] if program == "bash" => shell = DEFAULT_SHELL.map(str::to_owned).into(),
        // The script is the last argument, which a bare program would take for a file's name.
        [_] => shell.push("-c".into()),
        _ => {}
    }
    shell
}

fn read_script(field: &Field, names: &Names) -> Option<String> {
    let script = field.text()?;
    let mentioned = script.match_indices("{{").find_map(|(offset, _)| {
        let name = script[offset + 2..].split_once("}}")?.0.trim();
        names.declares(name).then_some((offset, name))
    });
    if let Some((offset, name)) = mentioned {
        let error =
            Error::broken(format!("a script is never templated, so `{{{{ {name} }}}}` stays as it is"));
        field.note(
            field.place.inside(offset),
            Severity::Warning,
            error.hint(format!("write \"$ARG_{}\"", name.to_uppercase())),
        );
    }
    Some(script)
}
