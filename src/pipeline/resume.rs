//! Resumes a stored tree: after a decision, or from the queue.

use std::collections::HashSet;
use std::sync::Arc;

use super::cleanup::PendingCleanup;
use super::drive::Driver;
use super::executor::Executor;
use super::frontend::Frontend;
use super::modes::Modes;
use super::record::{self, Ownership, Recorder, RunDraft};
use super::render::variables_for;
use super::request::Origin;
use super::task::{Lineage, Task};
use super::tree::Tree;
use super::{gate, journal, recover};
use crate::domain::{Approval, Ending, Mode, Name, Object, Run, RunId, State, Tool, input};
use crate::error::{Code, Error, Result};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, Job, JobKind, Owner, Transaction};
use crate::workspace::{Catalog, Session, WhenBroken};

/// What came of a job whose run waited in the queue.
pub enum JobOutcome {
    /// The job is over: its run has stopped, or had been cancelled.
    Done,
    /// The job is a `finally` that this process cannot run as its run would have. It waits again, for any process.
    Declined,
}

/// A stored tree with its tools. Nothing has been claimed yet.
pub struct Resumption<'a> {
    session: &'a Session,
    origin: Origin,
    mask: Mask,
    catalog: Catalog,
    lineage: Lineage,
    input: Object,
}

/// Drives the tree of a claimed job whose run is on record already.
pub fn run_queued(
    session: &Session,
    job: &Job,
    owner: Owner,
    stop: &Stop,
    frontend: Frontend,
) -> Result<JobOutcome> {
    let store = &session.store;
    let cid = job.run_id;
    let mut loaded = Resumption::load(session, cid);
    if job.kind == JobKind::Cleanup
        && let Ok(resumption) = &loaded
        && let Some(root) = store.run(cid)?
    {
        // A command that only came across the job has work of its own, and must not wait for another's lock.
        let may_wait = frontend.shutdown.is_some() || job.keeper != Owner::NOBODY;
        let mut checked = resumption.check_needs(&root);
        if checked.is_ok() && !may_wait {
            checked = resumption.check_lock_is_free();
        }
        if let Err(error) = checked {
            loaded = Err(error);
        }
    }
    let loaded = match loaded {
        Err(error) if error.code == Code::Storage => return Err(error),
        Err(error) => Err(Mask::of(session)?.error(error)),
        loaded => loaded,
    };

    stop.check()?;
    if let Err(why) = &loaded
        && job.kind == JobKind::Cleanup
        && store.is_at_rest(cid)?
        && !store.is_barred(cid)?
    {
        store.write(Durability::Normal, |tx| decline(tx, job, why))?;
        return Ok(JobOutcome::Declined);
    }

    let root = store.write(Durability::Normal, |tx| match tx.run(cid)? {
        Some(root) if root.state == State::Queued && tx.is_at_rest(cid)? => {
            tx.set_owner(cid, Some(owner))?;
            occupy_slot(tx, &root, owner)?;
            Ok(Some(root))
        }
        _ => {
            tx.finish_job(cid)?;
            Ok(None)
        }
    })?;
    match (root, loaded) {
        (None, _) => {}
        (Some(root), Ok(resumption)) => {
            resumption.drive(&Modes, root, Ownership::Job(owner), stop, frontend)?;
        }
        (Some(_), Err(error)) => {
            recover::close_tree(session, cid, Ending::Failed(error.message), |_, _| Ok(true))?;
        }
    }
    Ok(JobOutcome::Done)
}

/// Puts a clean-up's job back in the queue, with a hint that says why this process could not run it.
fn decline(tx: &Transaction, job: &Job, why: &Error) -> Result<()> {
    let hint = match &why.hint {
        Some(remedy) => format!("{why}; {remedy}"),
        None => why.message.clone(),
    };
    tx.set_hint(job.run_id, &hint)?;
    tx.release_job(job)?;
    tx.free_lane(job)
}

/// Gives a resumed scheduled run the job of its slot again, so that `overlap` sees it. Returns whether it has such a
/// job.
pub fn occupy_slot(tx: &Transaction, root: &Run, owner: Owner) -> Result<bool> {
    if let Some(trigger) = &root.trigger_name
        && let Some(time) = root.scheduled_for
        && let Some(slot) = tx.slot(trigger, time)?
        && slot.run_id == Some(root.run_id)
        && let Some(job) = tx.enqueue_slot(&slot)?
    {
        tx.claim_job(&job, owner)?;
        return Ok(true);
    }
    Ok(false)
}

/// The input of a stored root, if that may be used again.
pub fn input_of(session: &Session, mask: &Mask, origin: &Origin, root: &Run) -> Result<Object> {
    journal::refuse_barred(session, root.cid)?;
    if origin.is_input_lost {
        let id = root.run_id.short();
        let hint = format!("start a new run: see `tools run {} --help`", root.tool_name);
        return Err(Error::usage(format!("the input of run {id} was not stored")).hint(hint));
    }
    record::whole_input(session, mask, root).map_err(|error| match error.code {
        Code::Storage => error,
        _ => Error::usage(error.message).hint("set the secret as it was, or start a new run"),
    })
}

/// The definitions that a run had. A tool that has been disabled or forbidden since is so for this run too.
fn stored_tools(session: &Session, run_id: RunId) -> Result<Vec<Tool>> {
    let mut tools = session.store.definitions_of(run_id)?;
    for tool in &mut tools {
        if let Ok(today) = session.tool(&tool.name, WhenBroken::UseLastGood) {
            tool.enabled &= today.definition.enabled;
            if today.definition.approval == Some(Approval::Never) {
                tool.approval = Some(Approval::Never);
            }
        }
    }
    Ok(tools)
}

/// Puts the stored steps of each pending `finally` into `catalog`. A `finally` undoes the work that was done, so an
/// edit made since that work began must not reach it.
fn keep_pending_finally(session: &Session, cid: RunId, catalog: &mut Catalog) -> Result<()> {
    let mut seen = HashSet::new();
    for run_id in session.store.runs_with_pending_cleanup(cid)? {
        if let Some(run) = session.store.run(run_id)?
            && seen.insert(run.tool_name.clone())
        {
            catalog.restore_finally(&run.tool_name, stored_tools(session, run_id)?);
        }
    }
    Ok(())
}

/// The catalog and the lineage of a queued clean-up: its tool as its run had it, under all the limits of the runs above
/// that.
fn for_cleanup(session: &Session, cid: RunId) -> Result<(Catalog, Lineage)> {
    let pending: PendingCleanup = session.store.pending_cleanup_of(cid)?.unwrap_or_default();
    let Some((tool_name, callers)) = pending.path.split_last() else {
        return Err(Error::failed(
            "the run that it cleans up after has been removed",
        ));
    };
    let mut tools = stored_tools(session, cid)?;
    if tools.is_empty() {
        // The run stored no definitions, so today's are the best there is.
        tools.extend(
            Catalog::load(session, tool_name, WhenBroken::Refuse)?
                .tools()
                .cloned(),
        );
    }
    let find = |name: &Name| match tools.iter().find(|tool| tool.name == *name) {
        Some(tool) => Ok(tool.clone()),
        None => session
            .tool(name, WhenBroken::Refuse)
            .map(|entry| entry.definition),
    };

    let mut lineage = Lineage::default();
    for caller in callers {
        let tool = find(caller)?;
        lineage.sandbox = gate::sandbox_for(&session.workspace, &tool, lineage.sandbox.as_ref())?;
        lineage.is_kept_from_journal |= tool.closes_journal();
        if tool.mode() == Mode::Agent {
            lineage.note_models_choice(&tool);
        }
        lineage.scope_keys.extend(tool.scope_keys);
    }
    let root = find(tool_name)?.for_cleanup();
    Ok((Catalog::of_tools(root, tools), lineage))
}

impl<'a> Resumption<'a> {
    /// Loads a stored tree. It goes on with its tools as they are now, except for pending `finally` steps. The gate
    /// asks again about any tool that has changed.
    pub fn load(session: &'a Session, cid: RunId) -> Result<Self> {
        let removed = || Error::usage(format!("run {} has been removed", cid.short()));
        let root = session.store.run(cid)?.ok_or_else(removed)?;
        let origin: Origin = session.store.origin(cid)?.ok_or_else(removed)?;
        let (catalog, lineage) = if origin.cleans_up_after.is_some() {
            for_cleanup(session, cid)?
        } else {
            let mut catalog = Catalog::load(session, &root.tool_name, WhenBroken::Refuse)?;
            keep_pending_finally(session, cid, &mut catalog)?;
            (catalog, Lineage::default())
        };

        let mask = Mask::of(session)?;
        let input = input_of(session, &mask, &origin, &root)?;
        let input = input::resolve(&catalog.root, input, origin.time.today);
        Ok(Self {
            input: input.map_err(|error| mask.error(error))?,
            session,
            origin,
            mask,
            catalog,
            lineage,
        })
    }

    /// Fails if this process lacks a secret, a program or a variable that the process which began the tree had. That
    /// must not use up an approval, nor a `finally`.
    pub fn check_needs(&self, call: &Run) -> Result<()> {
        let store = &self.session.store;
        let workspace = self
            .session
            .workspace_to_inspect(&self.catalog, &self.origin.options.vars);
        for run in store.path_to(call)? {
            if let Some(tool) = self.named_tool_of(&run) {
                gate::check_needs(&workspace, &self.catalog, tool)?;
            }
        }
        for run_id in store.runs_with_pending_cleanup(call.cid)? {
            let pending: PendingCleanup = store.pending_cleanup_of(run_id)?.unwrap_or_default();
            if let Some(values) = pending.values {
                values.check(&workspace)?;
            }
        }
        let lacks_secret = |sealed: &_| self.mask.unset_secret_in(sealed).is_some();
        if let Some(sealed) = store.find_sealed(call.cid, lacks_secret)?
            && let Some(name) = self.mask.unset_secret_in(&sealed)
        {
            workspace.secrets(&[name.to_owned()], "a finished step's result")?;
        }
        Ok(())
    }

    fn check_lock_is_free(&self) -> Result<()> {
        let tool = &self.catalog.root;
        let Some(lock) = &tool.flow.lock else {
            return Ok(());
        };
        let workspace = self
            .session
            .workspace_to_inspect(&self.catalog, &self.origin.options.vars);
        let variables = variables_for(&workspace, &self.origin, tool, &self.input, false);
        let name = self.mask.text(&lock.name.render(&variables)?);
        match self.session.store.holders_of(&name)?.first() {
            Some(holder) => Err(Error::failed(holder.to_string())),
            None => Ok(()),
        }
    }

    /// Returns whether a call is no longer defined as it was shown. If so, the call gets a new request for approval.
    pub fn renew_if_changed(&self, call: &Run, shown: &ApprovalRecord) -> Result<bool> {
        let Some(tool) = self.tool_of(call)? else {
            return Ok(false);
        };
        let task = Task::of(&tool, record::whole_input(self.session, &self.mask, call)?);
        let origin = self.origin.clone();
        let recorder = Recorder::new(
            self.session,
            origin,
            None,
            Ownership::Queued,
            Frontend::UNATTENDED,
        )?;
        gate::renew_if_changed(&Tree::new(recorder, self.catalog.clone()), &task, shown)
    }

    fn named_tool_of(&self, run: &Run) -> Option<&Arc<Tool>> {
        if run.is_root() {
            Some(&self.catalog.root)
        } else {
            self.catalog.get(&run.tool_name)
        }
    }

    /// The tool of `call`. For an inline step that is written in its caller.
    fn tool_of(&self, call: &Run) -> Result<Option<Arc<Tool>>> {
        if let Some(caller) = call.parent_run_id
            && let Some(caller) = self.session.store.run(caller)?
            && let Some(caller) = self.named_tool_of(&caller)
            && let Some(key) = &call.call
            && let Some(inline) = caller.inline_tool_at(key)
        {
            return Ok(Some(Arc::new(inline)));
        }
        Ok(self.named_tool_of(call).cloned())
    }

    pub fn has_agent_above(&self, call: &Run) -> Result<bool> {
        let mut callers = self.session.store.path_to(call)?;
        callers.pop();
        Ok(callers
            .iter()
            .filter_map(|run| self.catalog.get(&run.tool_name))
            .any(|tool| tool.mode() == Mode::Agent))
    }

    /// Drives the tree on. `root` is as it was read when the tree was claimed.
    pub fn drive(
        self,
        executor: &dyn Executor,
        root: Run,
        ownership: Ownership,
        stop: &Stop,
        frontend: Frontend,
    ) -> Result<Run> {
        let recorder = Recorder::new(
            self.session,
            self.origin,
            Some(&self.catalog),
            ownership,
            frontend,
        )?;
        let task = Task::of(&self.catalog.root, self.input);
        let driver = Driver {
            tree: &Tree::new(recorder, self.catalog),
            executor,
        };
        driver.drive_root(RunDraft::stored(root), task, self.lineage, stop)
    }
}
