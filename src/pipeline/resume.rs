//! Takes up a stored run again: after a decision on its approval, or as a retry.

use super::drive::{self, Frame, Task};
use super::tree::Tree;
use super::{Frontend, InputLoss, Origin, Question, Request, gate, record};
use crate::domain::{Approval, Mode, Run, Status, input};
use crate::error::{Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, SlotState, Verdict};
use crate::workspace::{Catalog, Session, WhenBroken};

/// The call that waits in `run`'s tree, and its request.
fn waiting_call(session: &Session, run: &Run) -> Result<(Run, ApprovalRecord)> {
    for request in
        session.store.waiting_approvals()?.into_iter().filter(|_| run.status == Status::AwaitingApproval)
    {
        if let Some(call) = session.store.run(request.run_id)?.filter(|call| call.cid == run.cid) {
            return Ok((call, request));
        }
    }
    let why = run.error.as_ref().map(|error| format!(" ({error})")).unwrap_or_default();
    let message = format!("run {} is not awaiting approval: it is {}{why}", run.run_id.short(), run.status);
    let error = if run.status == Status::Denied { Error::denied(message) } else { Error::usage(message) };
    Err(error.hint("`tools approvals` lists what waits"))
}

/// Approves the waiting call and drives its tree on. `via` names the route, for the record.
pub fn approve(session: &Session, run: &Run, via: &str, stop: &Stop, frontend: &dyn Frontend) -> Result<Run> {
    let (call, request) = waiting_call(session, run)?;
    let resumption = Resumption::load(session, &call, frontend)?;
    resumption.check_needs(&call)?;
    if request.policy == Approval::Admin {
        let question = Question { tool: &call.tool_name, policy: request.policy, preview: &request.preview };
        gate::ask_admin(&session.workspace, frontend, &question, stop)?;
    }
    resumption.go(&request, Verdict::Approved, via, stop)
}

/// Refuses the waiting call. An agent above it goes on with the refusal; any other tree ends as denied.
pub fn deny(session: &Session, run: &Run, via: &str, stop: &Stop, frontend: &dyn Frontend) -> Result<Run> {
    let (store, (call, request)) = (&session.store, waiting_call(session, run)?);
    if let Ok(resumption) = Resumption::load(session, &call, frontend)
        && resumption.has_agent_above(&call)?
    {
        return resumption.go(&request, Verdict::Denied, via, stop);
    }
    let decision = gate::decision(Verdict::Denied, via);
    let is_first =
        |root: &Run| Ok(root.status == Status::AwaitingApproval && store.decide(call.run_id, &decision)?);
    if !record::close_tree(store, call.cid, Status::Denied, &format!("denied by {}", decision.by), is_first)?
    {
        return Err(taken());
    }
    store.run(call.cid)?.ok_or_else(taken)
}

/// A new run with the input of one that ended. Its `steps` start again at the one that did not succeed.
pub fn retry_request(session: &Session, run: &Run) -> Result<Request> {
    let id = run.run_id.short();
    if run.parent_run_id.is_some() {
        let hint = format!("retry the run that made it: `tools runs retry {}`", run.cid.short());
        return Err(Error::usage(format!("run {id} is a call of another run")).hint(hint));
    }
    if !run.status.is_final() {
        return Err(Error::usage(format!("run {id} has not ended: it is {}", run.status))
            .hint(format!("`tools runs cancel {id}` ends it")));
    }
    let mut origin = Origin::manual(&session.workspace);
    if let Some(first) = session.store.origin::<Origin>(run.cid)? {
        check_input_is_whole(&first, run)?;
        (origin.today, origin.zone) = (first.today, first.zone);
    }
    Ok(Request {
        // A trigger's run that never started has its input as the trigger's file gave it.
        is_typed: run.started_at.is_none() && run.trigger_name != Run::MANUAL,
        retry_of: Some(run.run_id),
        ..Request::new(run.tool_name.clone(), run.scope.clone(), origin)
    })
}

fn check_input_is_whole(origin: &Origin, run: &Run) -> Result<()> {
    let id = run.run_id.short();
    match origin.input_loss {
        None => Ok(()),
        Some(InputLoss::Masked) => {
            Err(Error::usage(format!("the input of run {id} held a secret, which was not stored"))
                .hint("start a new run; a tool gets a secret by naming it in `secrets`"))
        }
        Some(InputLoss::Absent) => {
            Err(Error::usage(format!("run {id} failed before it had an input to retry with"))
                .hint(format!("start a new run: see `tools run {} --help`", run.tool_name)))
        }
    }
}

fn taken() -> Error {
    Error::usage("another process has taken up this run meanwhile")
        .hint("`tools approvals` lists what still waits")
}

/// A parked tree with its tools as they are now. Nothing has been claimed yet.
struct Resumption<'a> {
    tree: Tree<'a>,
    root: Run,
    task: Task,
}

impl<'a> Resumption<'a> {
    fn load(session: &'a Session, call: &Run, frontend: &'a dyn Frontend) -> Result<Self> {
        let root = session.store.run(call.cid)?.ok_or_else(taken)?;
        let origin: Origin = session.store.origin(call.cid)?.ok_or_else(taken)?;
        let catalog = Catalog::load(session, &root.tool_name, WhenBroken::Refuse)?;
        let tree = Tree::new(session, catalog, origin, frontend)?;
        check_input_is_whole(&tree.origin, &root)?;
        let tool = tree.catalog.root.clone();
        let input = input::resolve(&tool, root.scope.clone(), tree.origin.today)?;
        Ok(Self { tree, root, task: Task { tool, input } })
    }

    /// The approver's shell may lack a secret or a program that the scheduler had. That must not spend the approval.
    fn check_needs(&self, call: &Run) -> Result<()> {
        let mut next = Some(call.clone());
        while let Some(run) = next {
            if let Some(tool) = self.tree.catalog.get(&run.tool_name) {
                gate::check_needs(&self.tree, tool).map_err(|error| error.within("the run still waits"))?;
            }
            next = run.parent_run_id.map(|id| self.tree.session.store.run(id)).transpose()?.flatten();
        }
        Ok(())
    }

    fn has_agent_above(&self, call: &Run) -> Result<bool> {
        let mut above = call.parent_run_id;
        while let Some(run) = above.map(|id| self.tree.session.store.run(id)).transpose()?.flatten() {
            if self.tree.catalog.get(&run.tool_name).is_some_and(|tool| tool.mode() == Mode::Agent) {
                return Ok(true);
            }
            above = run.parent_run_id;
        }
        Ok(false)
    }

    /// The decision and the claim are one durable write, so an approval resumes its run once.
    fn go(mut self, request: &ApprovalRecord, verdict: Verdict, via: &str, stop: &Stop) -> Result<Run> {
        // A server's session, or a prompt, may have been open since before the request expired.
        if request.expires_at <= crate::clock::now() {
            super::recover(self.tree.session)?;
            return Err(Error::denied("the request for approval expired")
                .hint(format!("`tools runs retry {}` asks again", self.root.cid.short())));
        }
        let store = &self.tree.session.store;
        store.atomically(Durability::Full, || {
            let is_same = store
                .approvals_of(request.run_id)?
                .pop()
                .is_some_and(|latest| latest.digest == request.digest);
            let is_first = is_same
                && store.decide(request.run_id, &gate::decision(verdict, via))?
                && store.claim_parked(self.root.cid)?;
            if is_first { store.move_slot_of(&self.root, SlotState::Running) } else { Err(taken()) }
        })?;
        self.root.status = Status::Queued;
        self.tree.frontend.changed(&self.root);
        let run = drive::drive(&self.tree, Frame::root(self.root.clone(), self.task), stop);
        let released = store.move_slot_of(&self.root, SlotState::Ran);
        run.and_then(|run| released.map(|()| run))
    }
}
