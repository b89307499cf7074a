//! The variables of the environment that count towards a run's key.
//!
//! A program may read any variable, as `go` does `GOOS`. So all count, but for those that only say where it was started.

use std::collections::{BTreeMap, BTreeSet};

use super::key_inputs::KeyInputs;
use crate::domain::{Action, Tool};
use crate::error::Result;

/// Each command or shell sets these anew.
const NEVER_INHERITED: [&str; 5] = ["_", "OLDPWD", "PWD", "SHLVL", "TOOLS_RUN_ID"];

/// These describe a terminal, a login, a service manager, a timer or a CI job. They count only if the tool names them.
const OF_THE_SESSION: &str = "\
    ACTIONS_* ALACRITTY_* ATUIN_* CI_* COLORFGBG COLORTERM COLUMNS DBUS_* DIRENV_* DISPLAY GHOSTTY_* GITHUB_* \
    GNOME_TERMINAL_* GPG_TTY HISTFILE HISTSIZE HOSTNAME HYPERFINE_* INVOCATION_ID ITERM_* JOURNAL_STREAM KITTY_* \
    KONSOLE_* LINES LSCOLORS LS_COLORS PROMPT_COMMAND PS1 RUNNER_* SECURITYSESSIONID SSH_* STARSHIP_* STY \
    SYSTEMD_EXEC_PID TERM TERMINFO TERM_* TMPDIR TMUX TMUX_* TOOLS_* VSCODE_* VTE_VERSION WAYLAND_DISPLAY WEZTERM_* \
    WINDOW WINDOWID WSL_INTEROP WT_* XAUTHORITY XDG_SEAT XDG_SESSION_* XDG_VTNR XPC_* ZELLIJ ZELLIJ_* __CF*";

/// The variables that count, by name. `working` are the tools that the work reaches, and `named` the variables that
/// they or their scripts mention.
pub fn of(
    inputs: &KeyInputs,
    working: &[&Tool],
    named: &BTreeSet<String>,
) -> Result<BTreeMap<String, String>> {
    let workspace = inputs.workspace;
    let starts_programs = working.iter().any(|tool| {
        matches!(tool.action, Action::Command(_) | Action::Mcp(_))
            || tool.written_steps().any(|step| step.inline().is_some())
    });
    let is_replaced = |name: &str| match &inputs.tool.action {
        Action::Command(command) => command.env.contains_key(name),
        _ => false,
    };
    let counts = |name: &str| {
        if inputs.is_sandboxed {
            return name == "PATH";
        }
        let is_passed_on = starts_programs && !is_of_the_session(name) && !is_replaced(name);
        !NEVER_INHERITED.contains(&name) && (is_passed_on || named.contains(name))
    };

    let mut variables = BTreeMap::new();
    for (name, value) in workspace.surroundings.variables() {
        let name = name.to_string_lossy();
        if counts(&name) {
            let value = value.as_encoded_bytes().escape_ascii().to_string();
            variables.insert(name.into_owned(), value);
        }
    }

    let own = workspace.env_for(inputs.tool, inputs.is_sandboxed)?;
    for (name, value) in own.clone() {
        match value {
            Some(value) => variables.insert(name, value),
            None => variables.remove(&name),
        };
    }
    // A called tool may have other `dotenv` files, or belong to another folder.
    for tool in working.iter().filter(|tool| tool.name != inputs.tool.name) {
        for (name, value) in workspace.env_for(tool, inputs.is_sandboxed)? {
            if own.get(&name) != Some(&value) {
                variables.insert(format!("{name} of {}", tool.name), format!("{value:?}"));
            }
        }
    }

    if !inputs.is_sandboxed && named.contains("TOOLS_CALLER_DIR") {
        let folder = inputs.origin.caller.dir.clone().unwrap_or_default();
        variables.insert("TOOLS_CALLER_DIR".into(), folder);
    }
    Ok(variables)
}

fn is_of_the_session(name: &str) -> bool {
    OF_THE_SESSION
        .split(' ')
        .any(|listed| match listed.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == listed,
        })
}
