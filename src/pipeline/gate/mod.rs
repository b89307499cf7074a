//! Decides whether a call may run. Executors take a `Permit`, and only this module can make one.

mod approval;
mod needs;
mod permit;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::IsTerminal;

pub use approval::{ask_admin, decision};
pub use needs::check as check_needs;
pub use permit::{Permit, RetryAdvice, variables_for};

use super::drive::{Lineage, Task};
use super::tree::Tree;
use crate::domain::{Approval, Run, Tool, TrustLevel};
use crate::error::{Error, Result};
use crate::limits;
use crate::sandbox::{Grant, Plan};
use crate::stop::Stop;
use crate::workspace::{DOTENV_FILE, Workspace};

/// A call that passed the gate. It gives a permit for each attempt.
pub struct Admission<'a> {
    tree: &'a Tree<'a>,
    task: &'a Task,
    lineage: Lineage,
    secrets: BTreeMap<String, String>,
    advice: Cell<RetryAdvice>,
}

/// Everything that can refuse comes before the question, so that nobody approves a call that cannot run.
pub fn admit<'a>(
    tree: &'a Tree<'a>,
    run: &Run,
    task: &'a Task,
    lineage: &Lineage,
    stop: &Stop,
) -> Result<Admission<'a>> {
    let tool = &*task.tool;
    let policy = tree.workspace().settings.approval_of(tool);
    if !tool.enabled {
        return Err(Error::denied(format!("{} is disabled", tool.name))
            .hint(format!("`tools enable {}` turns it on", tool.name)));
    }
    if policy == Approval::Never {
        return Err(Error::denied(format!("{} may never run: its approval is `never`", tool.name)));
    }
    if lineage.depth >= limits::CALL_DEPTH {
        return Err(Error::failed(format!(
            "calls are nested deeper than the limit of {}",
            limits::CALL_DEPTH
        )));
    }
    if tool.is_interactive() && !(tree.frontend.is_by_hand() && std::io::stdin().is_terminal()) {
        return Err(Error::denied(format!("{} is interactive and cannot run unattended", tool.name))
            .hint("run it by hand in a terminal"));
    }
    let secrets = check_needs(tree, tool)?;
    let sandbox = sandbox_for(tree.workspace(), tool, lineage.sandbox.as_ref())?;
    if policy != Approval::Automatic {
        approval::obtain(tree, run, task, policy, lineage.is_models_choice, stop)?;
    }
    Ok(Admission {
        tree,
        task,
        lineage: Lineage { sandbox, ..lineage.clone() },
        secrets,
        advice: Cell::default(),
    })
}

fn sandbox_for(workspace: &Workspace, tool: &Tool, inherited: Option<&Plan>) -> Result<Option<Plan>> {
    if tool.trust_level == TrustLevel::Direct {
        return Ok(inherited.cloned());
    }
    let paths = |written: &[String]| written.iter().map(|path| workspace.path(path)).collect();
    let grant = Grant {
        own_folder: workspace
            .state_dir
            .join("sandbox")
            .join(tool.container_slug.as_deref().unwrap_or(tool.name.as_str())),
        read: paths(&tool.sandbox.read),
        write: paths(&tool.sandbox.write),
        network: tool.sandbox.network,
        hidden: vec![workspace.root.join(DOTENV_FILE), workspace.state_dir.clone()],
    };
    Plan::new(grant, inherited).map(Some)
}

impl<'a> Admission<'a> {
    /// The tool's timeout starts now.
    pub fn permit(&'a self, record: &'a RefCell<Run>, stop: &Stop, is_resumed: bool) -> Permit<'a> {
        Permit::new(self, record, stop.with_timeout(self.task.tool.timeout), is_resumed)
    }

    /// What the attempt that just ended said about another.
    pub fn take_advice(&self) -> RetryAdvice {
        self.advice.take()
    }

    pub fn lineage(&self) -> Lineage {
        self.lineage.clone()
    }

    pub fn container_slug(&self) -> Option<String> {
        let own_folder = self.lineage.sandbox.as_ref().and_then(|plan| plan.own_folder.file_name());
        own_folder
            .map(|name| name.to_string_lossy().into_owned())
            .or_else(|| self.task.tool.container_slug.clone())
    }
}
