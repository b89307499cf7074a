//! Checks the programs, settings and secrets that the enabled tools and the MCP servers need.

use std::collections::BTreeMap;
use std::process::Stdio;

use super::{CheckNotes, listed};
use crate::domain::{Action, CommandAction, Program, SecretSource, Tool};
use crate::error::{Error, Result};
use crate::text::count;
use crate::workspace::{DOTENV_FILE, Workspace};
use crate::{limits, process, remote};

/// Each thing needed, with the names of those that need it.
type Needs = BTreeMap<String, Vec<String>>;

/// Notes that `user` needs `thing`, unless that was the last thing noted of it.
fn add_need(needs: &mut Needs, thing: String, user: String) {
    let users = needs.entry(thing).or_default();
    if users.last() != Some(&user) {
        users.push(user);
    }
}

pub fn programs(workspace: &Workspace, tools: &[Tool], notes: &mut CheckNotes) -> String {
    let mut needs = Needs::new();
    for tool in tools {
        let mut programs = tool.requires.clone();
        programs.extend(own_program(tool));
        programs.extend(remote_clients(workspace, tool));
        for program in programs {
            add_need(&mut needs, program, tool.name.to_string());
        }
    }
    for (name, server) in &workspace.settings.mcp_servers {
        if let Some(program) = server.command.first()
            && program.is_plain()
        {
            let user = format!("the MCP server {name}");
            add_need(&mut needs, program.source().to_owned(), user);
        }
    }
    for (program, users) in &needs {
        let (place, fix) = if program.contains('/') {
            let path = workspace.root.join(program).display().to_string();
            (path, "create it, and make it executable")
        } else {
            (program.clone(), "install it, or add its folder to PATH")
        };
        if !workspace.has_program(&place) {
            notes.fail(
                Error::failed(format!(
                    "`{program}` was not found; it is needed by {}",
                    listed(users)
                ))
                .hint(fix),
            );
        }
    }
    format!("{} found", count(needs.len(), "program"))
}

/// The programs, such as ssh, through which the tool's commands reach their `runs_on`.
fn remote_clients(workspace: &Workspace, tool: &Tool) -> Vec<String> {
    tool.commands()
        .into_iter()
        .filter_map(CommandAction::elsewhere)
        .filter_map(|runs_on| remote::client_of(runs_on, workspace))
        .collect()
}

/// The program that a command starts, where that can be known without running it.
fn own_program(tool: &Tool) -> Option<String> {
    let Action::Command(action) = &tool.action else {
        return None;
    };
    let program = match &action.program {
        Program::Script { shell, .. } => shell.first()?.as_str(),
        Program::Argv { command } => command.first().filter(|item| item.is_plain())?.source(),
    };
    let is_elsewhere = if action.elsewhere().is_some() {
        true
    } else if program.contains('/') {
        action.cwd.is_some() || tool.inclusion.is_some()
    } else {
        action.env.contains_key("PATH")
    };
    (!is_elsewhere).then(|| program.to_owned())
}

pub fn vars(workspace: &Workspace, tools: &[Tool], notes: &mut CheckNotes) -> String {
    let mut errors = BTreeMap::new();
    let mut needs = Needs::new();
    for tool in tools {
        for need in workspace.unset_vars(tool) {
            errors.insert(need.name.clone(), need.error);
            add_need(&mut needs, need.name, tool.name.to_string());
        }
    }
    for ((name, users), error) in needs.iter().zip(errors.into_values()) {
        notes.fail(Error {
            message: format!("{name} is not set; it is needed by {}", listed(users)),
            ..error
        });
    }
    "none is missing".into()
}

pub fn secrets(workspace: &Workspace, tools: &[Tool], notes: &mut CheckNotes) -> Result<String> {
    if !workspace.dotenv()?.is_empty() && git_would_commit_dotenv(workspace) {
        let fix = format!(
            "add {DOTENV_FILE} to .gitignore; if it is tracked, `git rm --cached {DOTENV_FILE}`"
        );
        notes.warn(format!("git does not ignore {DOTENV_FILE}"), fix);
    }

    let mut needs = Needs::new();
    for tool in tools {
        for secret in &tool.secrets {
            add_need(&mut needs, secret.clone(), tool.name.to_string());
        }
    }
    for (name, server) in &workspace.settings.mcp_servers {
        for secret in &server.secrets {
            add_need(&mut needs, secret.clone(), format!("the MCP server {name}"));
        }
    }
    for (name, users) in &needs {
        if workspace.is_fetched(name) {
            check_source(workspace, name, notes);
            continue;
        }
        let user = tools.iter().find(|tool| tool.secrets.contains(name));
        // A secret that is built from a fetched one has a value only during a run.
        if workspace.needs_fetching(user, name) {
            continue;
        }
        match workspace.secret_for(user, name)? {
            None => notes.fail(
                Error::failed(format!(
                    "{name} is not set; it is needed by {}",
                    listed(users)
                ))
                .hint(format!("add {name}=… to {DOTENV_FILE}")),
            ),
            Some(value) if value.trim().len() < limits::SHORTEST_SECRET => {
                notes.warn(
                    format!("{name} is too short to be masked"),
                    "use a longer value, or pass it through `vars`",
                );
            }
            Some(_) if workspace.has_unfilled_reference(name) => notes.warn(
                format!("the `${{…}}` in {name} is not expanded"),
                format!("add `dotenv: [{DOTENV_FILE}]` to tools.yaml, or single quotes to keep it as it is"),
            ),
            Some(_) => {}
        }
    }
    Ok(format!("{} set", count(needs.len(), "secret")))
}

/// Checks where a fetched secret comes from. Its command is not run, because that could ask for a passphrase.
fn check_source(workspace: &Workspace, name: &str, notes: &mut CheckNotes) {
    match workspace.settings.secrets.get(name) {
        Some(SecretSource::Command(argv)) if !workspace.has_program(&argv[0]) => {
            let error = format!(
                "`{}` was not found; it is needed for the secret {name}",
                argv[0]
            );
            notes.fail(Error::failed(error).hint("install it, or add its folder to PATH"));
        }
        Some(SecretSource::File(_)) => {
            if let Err(error) = workspace.variable(name) {
                notes.fail(error);
            }
        }
        _ => {}
    }
}

fn git_would_commit_dotenv(workspace: &Workspace) -> bool {
    let mut git = process::helper("git");
    git.args(["check-ignore", "--quiet", DOTENV_FILE])
        .current_dir(&workspace.root)
        .stderr(Stdio::null());
    // Code 1 means "not ignored". Outside a repository, git exits with 128.
    git.status().is_ok_and(|status| status.code() == Some(1))
}
