//! Builds a command's argv and environment from its definition and its input. No value is ever shell text.

use crate::domain::{
    CommandAction, OutputFormat, Program, Template, Variables, argument, command_line,
};
use crate::error::Result;
use crate::events;
use crate::pipeline::gate::Permit;
use crate::pipeline::journal;
use crate::pipeline::render::arguments;
use crate::pipeline::task::Echo;
use crate::process::{Launch, Stdin, Terminal, TerminalStreams};

pub fn build<'a>(permit: &Permit<'a>, action: &CommandAction) -> Result<Launch<'a>> {
    let mut variables = permit.variables_with_secrets();
    if reads_withheld_files(permit, action) {
        variables.set(
            CommandAction::WITHHELD_FILES,
            &journal::withheld_files(permit)?,
        );
    }
    let render = |field: &str, template: &Option<Template>| match template {
        Some(template) => template
            .render(&variables)
            .map(Some)
            .map_err(|error| error.within(field)),
        None => Ok(None),
    };

    let mut argv: Vec<String> = match &action.program {
        Program::Script { script, shell } => shell.iter().chain([script]).cloned().collect(),
        Program::Argv { command } => {
            let items = command
                .iter()
                .map(|item| arguments(item, &variables))
                .collect::<Result<Vec<_>>>();
            items.map_err(|error| error.within("command"))?.concat()
        }
    };
    argv.extend(command_line::rest(
        permit.tool(),
        &action.program,
        permit.input(),
    ));

    let cwd = match render("cwd", &action.cwd)?.filter(|folder| !folder.is_empty()) {
        Some(folder) => permit.workspace().path_for(permit.tool(), &folder),
        None => match permit.sandbox() {
            Some(plan) => plan.own_folder.clone(),
            None => permit.workspace().folder_of(permit.tool()),
        },
    };
    let stdin = match render("stdin", &action.stdin)? {
        Some(text) => Stdin::Bytes(text.into_bytes()),
        None if action.interactive || permit.has_own_input() => Stdin::Inherit,
        None => Stdin::Null,
    };
    let terminal = terminal(permit, action);
    let environment = environment(permit, action, &variables)?;
    let sandbox = permit.sandbox();
    Ok(Launch {
        argv,
        cwd,
        surroundings: permit.workspace().surroundings.clone(),
        inherit_environment: sandbox.is_none(),
        environment,
        stdin,
        terminal,
        sandbox,
        tag: permit.run_id(),
    })
}

/// Whether the command's `stdin` reads the list of private files, which a parameter of the same name would hide.
fn reads_withheld_files(permit: &Permit, action: &CommandAction) -> bool {
    let name = CommandAction::WITHHELD_FILES;
    action
        .stdin
        .as_ref()
        .is_some_and(|stdin| stdin.source().contains(name))
        && !permit
            .tool()
            .parameters()
            .iter()
            .any(|parameter| parameter.name == name)
}

fn terminal(permit: &Permit, action: &CommandAction) -> Terminal {
    // Of several commands that run side by side, none can be given the terminal.
    let is_beside_others = permit.lineage().label.is_some();
    if action.interactive {
        Terminal::Interactive
    } else if !permit.frontend().is_by_hand || is_beside_others {
        Terminal::Detached
    } else if action.elsewhere().is_some() {
        Terminal::Foreground(TerminalStreams::NONE)
    } else {
        Terminal::Foreground(terminal_streams(permit, action))
    }
}

/// Which of the command's streams are terminals: those that end on one, and that nobody reads as data.
fn terminal_streams(permit: &Permit, action: &CommandAction) -> TerminalStreams {
    let ours = permit.frontend().terminal_streams;
    let is_data = permit.is_output_read() || action.output != OutputFormat::Text;
    // A step's standard output is shown on our standard error.
    let is_shown = permit.is_root() || (ours.stderr && permit.lineage().echo != Echo::Nothing);
    TerminalStreams {
        stdout: is_shown && !is_data,
        stderr: ours.stderr,
    }
}

fn environment(
    permit: &Permit,
    action: &CommandAction,
    variables: &Variables,
) -> Result<Vec<(String, Option<String>)>> {
    let origin = permit.origin();
    // A command of `tools exec` has its caller's environment, and not the workspace's.
    if origin.has_no_tool {
        return Ok(Vec::from_iter(events::variables_for_causes(&origin.causes)));
    }
    let is_sandboxed = permit.sandbox().is_some();
    let mut environment = Vec::from_iter(permit.workspace().env_for(permit.tool(), is_sandboxed)?);
    environment.push(("TOOLS_CALLER_DIR".to_owned(), origin.caller.dir.clone()));
    environment.extend(events::variables_for_causes(&origin.causes));

    // An omitted parameter is unset even when a tool further out set one of the same name.
    for parameter in permit.tool().parameters().iter() {
        environment.push((argument::variable(&parameter.name), None));
    }
    for (name, value) in permit.input().iter().filter(|(_, value)| !value.is_null()) {
        environment.push((argument::variable(name), argument::text(value)));
    }
    for (name, value) in permit.secrets() {
        environment.push((name.clone(), Some(value.clone())));
    }
    for (name, value) in action.env.evaluate(variables) {
        let value = value.map_err(|error| error.within(format!("env {name}")))?;
        environment.push((name, value));
    }
    Ok(environment)
}
