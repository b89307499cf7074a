//! Decides whether a call may run. Executors take a `Permit`, and only this module can make one.

mod approval;
pub mod budget;
mod needs;
mod permit;
mod together;

use std::io::IsTerminal;

pub use approval::{ask_admin, renew_if_changed};
pub use needs::check as check_needs;
pub use permit::{Admission, Permit, RetryAdvice};
pub use together::{CallToConfirm, ask_together};

use super::record::Record;
use super::task::{Halt, Lineage, Task};
use super::tree::Tree;
use crate::domain::{Approval, Tool, TrustLevel};
use crate::error::{Error, Result};
use crate::limits;
use crate::sandbox::{SandboxGrant, SandboxPlan};
use crate::stop::Stop;
use crate::workspace::{Workspace, include};

/// Checks a call, and gets its approval. Everything that can refuse comes before the question, so that nobody approves
/// a call that cannot run.
pub fn admit<'a>(
    tree: &'a Tree<'a>,
    record: &Record,
    task: &'a Task,
    lineage: &Lineage,
    stop: &Stop,
) -> Result<Admission<'a>, Halt> {
    let policy = approval::policy_for(tree, &task.tool, lineage);
    let mut admission = check(tree, record, task, lineage, policy)?;
    if policy != Approval::Automatic {
        approval::obtain(tree, record, task, policy, lineage.is_chosen_by_model, stop)?;
    }
    // Secrets are fetched last, so that a call that is denied or parked asks nobody for a passphrase.
    admission.secrets = tree.workspace().secrets_of(&task.tool)?;
    Ok(admission)
}

fn check<'a>(
    tree: &'a Tree<'a>,
    record: &Record,
    task: &'a Task,
    lineage: &Lineage,
    policy: Approval,
) -> Result<Admission<'a>> {
    let tool = &*task.tool;
    if !tool.enabled {
        return Err(Error::denied(format!("{} is disabled", tool.name))
            .hint(format!("`tools enable {}` turns it on", tool.name)));
    }
    if policy == Approval::Never {
        return Err(Error::denied(format!(
            "{} may never run: its approval is `never`",
            tool.name
        )));
    }
    if lineage.depth >= limits::CALL_DEPTH {
        return Err(Error::failed(format!(
            "calls are nested deeper than the limit of {}",
            limits::CALL_DEPTH
        )));
    }
    let has_terminal = || {
        if tree.workspace().policy.assumes_terminal {
            tree.recorder.origin.trigger.is_none()
        } else {
            tree.recorder.frontend.is_by_hand && std::io::stdin().is_terminal()
        }
    };
    if tool.is_interactive() && !has_terminal() {
        return Err(Error::denied(format!(
            "{} is interactive and cannot run unattended",
            tool.name
        ))
        .hint("run it by hand in a terminal"));
    }

    include::check_words(tool, &task.input)?;
    check_needs(tree.workspace(), &tree.catalog, tool)?;
    // A run that has begun may still make the calls that it parked for. The budget stops it before its next request.
    if tool.uses_model()
        && tree.model_override.is_none()
        && record.run().started_at.is_none()
        && let Ok(model) = tree.recorder.origin.model_for(tree.workspace(), tool)
    {
        budget::CostMeter::of_run(&tree.recorder, record).check(&model)?;
    }

    let sandbox = sandbox_for(tree.workspace(), tool, lineage.sandbox.as_ref())?;
    if sandbox.is_some()
        && tool
            .commands()
            .iter()
            .any(|command| command.elsewhere().is_some())
    {
        let name = &tool.name;
        return Err(Error::denied(format!(
            "{name} has `runs_on`, where the sandbox could not hold it"
        )));
    }
    if tool.writes_definitions() {
        if sandbox.is_some() {
            return Err(Error::denied("a sandboxed tool cannot write definitions"));
        }
        approval::difference(tree, task)?;
    }

    Ok(Admission {
        tree,
        task,
        lineage: Lineage {
            sandbox,
            is_kept_from_journal: lineage.is_kept_from_journal || tool.closes_journal(),
            ..lineage.clone()
        },
        secrets: Default::default(),
    })
}

/// The sandbox that `tool` runs in: its own within the `inherited` one, or else just that.
pub fn sandbox_for(
    workspace: &Workspace,
    tool: &Tool,
    inherited: Option<&SandboxPlan>,
) -> Result<Option<SandboxPlan>> {
    if tool.trust_level == TrustLevel::Direct {
        return Ok(inherited.cloned());
    }
    let paths = |written: &[String]| {
        written
            .iter()
            .map(|path| workspace.path_for(tool, path))
            .collect()
    };
    let grant = SandboxGrant {
        own_folder: workspace
            .state_dir
            .join("sandbox")
            .join(tool.container_slug.as_deref().unwrap_or(tool.name.as_str())),
        read: paths(&tool.sandbox.read),
        write: paths(&tool.sandbox.write),
        network: tool.sandbox.network,
        hidden: [workspace.secret_files(), vec![workspace.state_dir.clone()]].concat(),
    };
    let plan = if workspace.policy.assumes_sandbox {
        SandboxPlan::resolve(grant, inherited)?
    } else {
        SandboxPlan::new(grant, inherited)?
    };
    Ok(Some(plan))
}
