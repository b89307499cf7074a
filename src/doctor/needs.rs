//! The programs, settings and secrets that the enabled tools and the MCP servers need.

use std::collections::BTreeMap;
use std::process::Stdio;

use super::{Notes, listed};
use crate::domain::{Action, CommandAction, Program, SecretSource, Tool};
use crate::error::{Error, Result};
use crate::text::count;
use crate::workspace::{DOTENV_FILE, Workspace};
use crate::{limits, process, remote};

/// Each thing needed, with the names of those that need it.
type Needs = BTreeMap<String, Vec<String>>;

fn gather(pairs: impl Iterator<Item = (String, String)>) -> Needs {
    let mut needs = Needs::new();
    for (thing, user) in pairs {
        let users = needs.entry(thing).or_default();
        if users.last() != Some(&user) {
            users.push(user);
        }
    }
    needs
}

pub fn programs(workspace: &Workspace, tools: &[Tool], notes: &mut Notes) -> String {
    let of_tools = tools.iter().flat_map(|tool| {
        tool.requires
            .iter()
            .cloned()
            .chain(own_program(tool))
            .chain(clients(workspace, tool))
            .map(|program| (program, tool.name.to_string()))
    });
    let servers = workspace.settings.mcp_servers.iter();
    let of_servers = servers.filter_map(|(name, server)| {
        let program = server.command.first().filter(|item| item.is_plain())?;
        Some((
            program.source().to_owned(),
            format!("the MCP server {name}"),
        ))
    });
    let needs = gather(of_tools.chain(of_servers));
    for (program, users) in &needs {
        let (place, fix) = match program.contains('/') {
            true => (
                workspace.root.join(program).display().to_string(),
                "create it, and make it executable",
            ),
            false => (program.clone(), "install it, or add its folder to PATH"),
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

/// The programs through which its commands reach their `runs_on`.
fn clients(workspace: &Workspace, tool: &Tool) -> Vec<String> {
    let sites = tool
        .commands()
        .into_iter()
        .filter_map(CommandAction::elsewhere);
    sites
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

pub fn vars(workspace: &Workspace, tools: &[Tool], notes: &mut Notes) -> String {
    let mut errors = BTreeMap::new();
    let unset = tools
        .iter()
        .flat_map(|tool| workspace.unset_vars(tool).map(move |need| (need, tool)));
    let needs = gather(unset.map(|(need, tool)| {
        errors.insert(need.name.clone(), need.error);
        (need.name, tool.name.to_string())
    }));
    for ((name, users), error) in needs.iter().zip(errors.into_values()) {
        notes.fail(Error {
            message: format!("{name} is not set; it is needed by {}", listed(users)),
            ..error
        });
    }
    "none is missing".into()
}

pub fn secrets(workspace: &Workspace, tools: &[Tool], notes: &mut Notes) -> Result<String> {
    if !workspace.dotenv()?.is_empty() && git_would_commit_dotenv(workspace) {
        let fix = format!(
            "add {DOTENV_FILE} to .gitignore; if it is tracked, `git rm --cached {DOTENV_FILE}`"
        );
        notes.warn(format!("git does not ignore {DOTENV_FILE}"), fix);
    }
    let of_tools = tools
        .iter()
        .map(|tool| (&tool.secrets, tool.name.to_string()));
    let servers = workspace.settings.mcp_servers.iter();
    let users = of_tools
        .chain(servers.map(|(name, server)| (&server.secrets, format!("the MCP server {name}"))));
    let needs = gather(
        users.flat_map(|(names, user)| names.iter().map(move |name| (name.clone(), user.clone()))),
    );
    for (name, users) in &needs {
        if workspace.is_fetched(name) {
            check_source(workspace, name, notes);
            continue;
        }
        let user = tools.iter().find(|tool| tool.secrets.contains(name));
        // One that is made of a fetched secret has a value only in a run.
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

/// It runs no command, which could ask for a passphrase.
fn check_source(workspace: &Workspace, name: &str, notes: &mut Notes) {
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
    // Outside a repository the code is 128.
    git.status().is_ok_and(|status| status.code() == Some(1))
}
