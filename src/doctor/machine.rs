//! Checks what lies outside the workspace: the kernel's sandbox, the model, the zone rules and the scheduler.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use super::{CheckNotes, listed};
use crate::domain::{Kind, RunId, Tool, TrustLevel, Word};
use crate::error::{Context, Error, Result};
use crate::http_client;
use crate::llm::{self, Client, Model};
use crate::process::{self, Launch, Stdin, Terminal};
use crate::sandbox::{self, SandboxGrant, SandboxPlan, Support};
use crate::schedule::{self, crontab, heartbeat};
use crate::text::count;
use crate::workspace::{DOTENV_FILE, SETTINGS_FILE, Session, Workspace};

pub fn sandbox(workspace: &Workspace, tools: &[Tool], notes: &mut CheckNotes) -> String {
    let confined: Vec<&Tool> = tools
        .iter()
        .filter(|tool| tool.trust_level == TrustLevel::Sandboxed)
        .collect();
    let names: Vec<String> = confined.iter().map(|tool| tool.name.to_string()).collect();
    for tool in &confined {
        check_write_grants(workspace, tool, notes);
    }
    match try_sandbox(workspace) {
        Ok(support) => {
            if !support.stops_signals && !names.is_empty() {
                notes.warn(
                    "on this kernel a sandboxed tool can signal your other processes",
                    "upgrade to Linux 6.12 or later",
                );
            }
            format!("works, with Landlock version {}", support.landlock_version)
        }
        Err(_) if names.is_empty() => "not available here, and no tool asks for it".into(),
        Err(error) => {
            notes.fail(error.within(format!("{} cannot run", listed(&names))));
            String::new()
        }
    }
}

/// Starts a real process, because a container can report features that it then refuses.
fn try_sandbox(workspace: &Workspace) -> Result<Support> {
    let folder = tempfile::tempdir().context(|| "cannot make a temporary folder".into())?;
    let own_folder = folder.path().to_owned();
    let plan = SandboxPlan::new(
        SandboxGrant {
            own_folder,
            read: vec![],
            write: vec![],
            network: false,
            hidden: vec![],
        },
        None,
    )?;
    let launch = Launch {
        argv: vec!["true".into()],
        cwd: plan.own_folder.clone(),
        surroundings: workspace.surroundings.clone(),
        inherit_environment: false,
        environment: Vec::new(),
        stdin: Stdin::Null,
        terminal: Terminal::Detached,
        sandbox: Some(&plan),
        tag: RunId::generate(),
    };
    let why = match process::command(&launch)?.status() {
        Ok(status) if status.success() => return sandbox::support(),
        Ok(status) => status.to_string(),
        Err(cause) => cause.to_string(),
    };
    Err(
        Error::failed(format!("a program could not start in the sandbox: {why}"))
            .hint("in a container, allow the landlock, seccomp and close_range system calls"),
    )
}

/// Checks that each path in the tool's `sandbox.write` exists and does not cover the definitions.
fn check_write_grants(workspace: &Workspace, tool: &Tool, notes: &mut CheckNotes) {
    let definitions: Vec<_> = Kind::ALL
        .iter()
        .map(|kind| kind.folder())
        .chain([SETTINGS_FILE])
        .collect();
    for written in &tool.sandbox.write {
        let Ok(granted) = workspace.path(written).canonicalize() else {
            let error = Error::failed(format!(
                "{} may write {written}, which does not exist",
                tool.name
            ));
            notes.fail(error.hint("create it, or correct `sandbox.write`"));
            continue;
        };
        let mut places = definitions
            .iter()
            .filter_map(|name| workspace.path(name).canonicalize().ok());
        if places.any(|place| {
            sandbox::is_inside(&place, &granted) || sandbox::is_inside(&granted, &place)
        }) {
            let message = format!(
                "{} may write the definitions, and so lift its own sandbox",
                tool.name
            );
            notes.warn(
                message,
                format!("in `sandbox.write`, replace {written} with a narrower folder"),
            );
        }
    }
}

/// Checks that each model in use has its key and, if it is local, a server. No message is sent to a model.
pub fn model(workspace: &Workspace, tools: &[Tool], notes: &mut CheckNotes) -> Result<String> {
    if workspace.settings.model.is_none() {
        return Ok(
            "none is chosen; `tools model use` chooses one for agents and transforms".into(),
        );
    }
    let default = llm::choose(&workspace.settings, None)?;
    let mut models = vec![default.clone()];
    for tool in tools.iter().filter(|tool| tool.uses_model()) {
        match llm::choose(&workspace.settings, tool.wanted_model()) {
            Ok(model) if model.price.is_none() && !workspace.settings.budget.is_empty() => {
                notes.fail(model.lacks_price().within(&tool.name))
            }
            Ok(model) if models.iter().any(|known| known.provider == model.provider) => {}
            Ok(model) => models.push(model),
            Err(error) => notes.fail(error.within(&tool.name)),
        }
    }

    for model in models {
        if let Err(error) = check_local_server(&model) {
            notes.fail(error);
        } else if let Err(error) = Client::new(model, |name| workspace.variable(name)) {
            notes.fail(error);
        }
    }
    Ok(format!(
        "{default} at {}; `tools model test` sends it a message",
        default.address()
    ))
}

/// Tries to connect to a model on this machine. A remote one is not tried, as it may be reachable only through a
/// proxy.
fn check_local_server(model: &Model) -> Result<()> {
    if !http_client::is_loopback(&model.base_url) {
        return Ok(());
    }
    let addresses = model.base_url.socket_addrs(|| None).unwrap_or_default();
    let answers =
        |address: &SocketAddr| TcpStream::connect_timeout(address, Duration::from_secs(2)).is_ok();
    if addresses.iter().any(answers) {
        return Ok(());
    }
    Err(Error::failed(format!(
        "nothing answers for {model} at {}",
        model.address()
    ))
    .hint(format!(
        "start the model's server, or correct `base_url` in {SETTINGS_FILE}"
    )))
}

pub fn zone_rules(session: &Session, notes: &mut CheckNotes) -> Result<()> {
    let triggers = session.store.triggers()?;
    let of_triggers = triggers.iter().filter_map(|entry| entry.definition.zone());
    let zones: BTreeMap<_, _> = of_triggers
        .chain([session.workspace.zone])
        .map(|zone| (zone.name(), zone))
        .collect();
    for zone in zones
        .into_values()
        .filter(|zone| zone.is_outdated(session.workspace.now()))
    {
        notes.warn(
            format!("the system's rules for {zone} are out of date, so its times will be wrong"),
            "update the system's tzdata, or set TZDIR to an empty folder to use the compiled-in rules",
        );
    }
    Ok(())
}

pub fn scheduler(session: &Session, notes: &mut CheckNotes) -> Result<String> {
    let schedules = session
        .store
        .triggers()?
        .iter()
        .map(|entry| &entry.definition)
        .filter(|trigger| trigger.enabled && trigger.timing().is_some())
        .count();
    if schedules == 0 {
        return Ok("no schedule needs one".into());
    }
    for (name, tool) in schedule::shell_only_variables(session).unwrap_or_default() {
        let message = format!("{tool} uses {name}, which this shell has and a scheduler will not");
        notes.warn(
            message,
            format!("put it in {DOTENV_FILE}, and name it in the tool's `secrets`"),
        );
    }

    if let Some(beat) = heartbeat::last(&session.workspace)
        && heartbeat::are_ticks_arriving(&session.workspace)
    {
        return Ok(format!("ticking, through `tools {}`", beat.source));
    }

    let advice = match crontab::status(&session.workspace) {
        Ok(status) if status.installed => status.advice(),
        _ => None,
    };
    let fix = advice.unwrap_or_else(|| "use `tools cron install` or `tools daemon`".into());
    let since = match heartbeat::last_seen(&session.workspace) {
        Some(beat) => {
            let local_time = beat.at.with_timezone(&session.workspace.zone);
            format!(" since {}", local_time.format("%F %R"))
        }
        None => String::new(),
    };
    notes.warn(
        format!(
            "no scheduler has ticked{since}, so {} will not fire",
            count(schedules, "schedule")
        ),
        fix,
    );
    Ok(String::new())
}
