//! What a scheduler needs of this shell's environment, for a tool to behave as it does by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::domain::{Action, Name, Program, Tool};
use crate::error::{Context, Error, Result};
use crate::llm;
use crate::surroundings::Surroundings;
use crate::workspace::{Catalog, Session, WhenBroken, Workspace};

/// The variables that cron or any shell sets, or that `Invocation` passes on.
const ALWAYS_THERE: [&str; 12] = [
    "HOME", "LANG", "LC_ALL", "LOGNAME", "OLDPWD", "PATH", "PWD", "SHELL", "SHLVL", "TZ", "USER",
    "_",
];

/// How to call this program for this workspace from somewhere else.
pub struct Invocation {
    pub program: String,
    pub root: String,
    pub variables: Vec<(String, String)>,
}

impl Invocation {
    pub fn of(workspace: &Workspace) -> Result<Self> {
        let surroundings = &workspace.surroundings;
        let mut variables = Vec::new();
        if let Some(path) = surroundings.non_empty("PATH") {
            variables.push(("PATH".into(), without_repeats(path)));
        }
        let zone = surroundings.zone().unwrap_or(workspace.zone);
        variables.push(("TZ".into(), zone.name().into()));
        for name in ["TZDIR", "LANG", "LC_ALL"] {
            if let Some(value) = surroundings.non_empty(name) {
                variables.push((name.into(), value.into()));
            }
        }
        if surroundings.non_empty("TOOLS_STATE_DIR").is_some() {
            variables.push(("TOOLS_STATE_DIR".into(), text_of(&workspace.state_dir)?));
        }
        Ok(Self {
            program: text_of(&program(surroundings)?)?,
            root: text_of(&workspace.root)?,
            variables,
        })
    }
}

/// This program's path. Its name on PATH is preferred, because a package manager keeps that name while the real file
/// moves.
fn program(surroundings: &Surroundings) -> Result<std::path::PathBuf> {
    let real = std::env::current_exe().context(|| "cannot find this program's own path".into())?;
    let on_path = crate::process::find_program("tools", surroundings).filter(|link| {
        link.is_absolute() && link.canonicalize().is_ok_and(|target| target == real)
    });
    Ok(on_path.unwrap_or(real))
}

fn text_of(path: &Path) -> Result<String> {
    path.to_str()
        .map(Into::into)
        .ok_or_else(|| Error::usage(format!("the path {} is not UTF-8", path.display())))
}

fn without_repeats(path: &str) -> String {
    let mut seen = BTreeSet::new();
    path.split(':')
        .filter(|folder| seen.insert(*folder))
        .collect::<Vec<_>>()
        .join(":")
}

/// Variables that triggered tools use, that this shell has and a scheduler will not, each with a tool that uses it.
pub fn shell_only_variables(session: &Session) -> Result<BTreeMap<String, Name>> {
    let dotenv = session.workspace.dotenv()?;
    let mut roots = BTreeSet::new();
    for entry in session.store.triggers()? {
        let trigger = entry.definition;
        if trigger.enabled && !trigger.is_check_in() {
            roots.insert(trigger.invokes);
        }
    }

    let mut used = BTreeMap::new();
    for root in roots {
        let Ok(catalog) = Catalog::load(session, &root, WhenBroken::UseLastGood) else {
            continue;
        };
        for tool in catalog.tools() {
            let declared = declared_variables(&session.workspace, tool)
                .into_iter()
                .filter(|name| !dotenv.contains_key(name));
            for name in declared.chain(script_variables(tool)) {
                used.insert(name, tool.name.clone());
            }
        }
    }
    let surroundings = &session.workspace.surroundings;
    used.retain(|name, _| {
        surroundings
            .variable_os(name)
            .is_some_and(|value| !value.is_empty())
    });
    Ok(used)
}

fn declared_variables(workspace: &Workspace, tool: &Tool) -> Vec<String> {
    let settings = &workspace.settings;
    let mut names = tool.secrets.clone();
    match &tool.action {
        Action::Agent(_) | Action::Transform(_) if settings.model.is_some() => {
            names.extend(llm::key_variables(settings))
        }
        Action::Mcp(action) => {
            if let Some(server) = settings.mcp_servers.get(&action.server_name) {
                names.extend(server.secrets.clone());
            }
        }
        _ => {}
    }
    names
}

/// The `$NAME`s in a script that nothing gives it but the environment.
fn script_variables(tool: &Tool) -> Vec<String> {
    let Action::Command(action) = &tool.action else {
        return Vec::new();
    };
    let Program::Script { script, .. } = &action.program else {
        return Vec::new();
    };
    let names = script.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches('{')
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    });
    let is_given = |name: &str| {
        name.is_empty()
            || ALWAYS_THERE.contains(&name)
            || name.starts_with("ARG_")
            || name.starts_with("TOOLS_")
            || action.env.contains_key(name)
            || tool.secrets.iter().any(|secret| secret == name)
            || script.contains(&format!("{name}="))
    };
    names
        .filter(|name| !is_given(name))
        .map(Into::into)
        .collect()
}
