//! Takes up a stored run again: after a decision on its approval, from the queue, or as a retry.

use std::sync::Arc;
use std::time::Duration;

use super::drive::Driver;
use super::executor::Executor;
use super::frontend::{Frontend, Question, Update};
use super::launcher::Frame;
use super::modes::Modes;
use super::record::{self, Draft, Ownership, Recorder};
use super::request::{InputLoss, Origin, Request};
use super::task::{Lineage, Task};
use super::tree::Tree;
use super::{ending, gate, journal, recover, start};
use crate::domain::{Action, Approval, Mode, Object, Run, RunId, Status, Tool, input};
use crate::error::{Code, Error, Result};
use crate::mask::Mask;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalRecord, Decision, Owner, Store, Transaction, Verdict};
use crate::workspace::{Catalog, Session, WhenBroken};

const PARKING_POLL: Duration = Duration::from_millis(50);

/// A parked call and its request.
type Waiting = (Run, ApprovalRecord);

/// How a decision is given.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ruling<'a> {
    /// Names the route, for the record.
    pub via: &'a str,
    /// It is for every call that waits in the tree.
    pub is_for_all: bool,
    pub reason: Option<&'a str>,
    /// It is for the calls that were shown with these digests, and for no others.
    pub digests: &'a [String],
    /// Who decides, where that is not this process's user.
    pub by: Option<&'a str>,
}

impl Ruling<'_> {
    fn decision(&self, verdict: Verdict, now: crate::clock::Timestamp) -> Decision {
        let own = ending::decision(verdict, self.via, now);
        Decision {
            by: self.by.map_or(own.by, str::to_owned),
            ..own
        }
    }
}

impl<'a> From<&'a str> for Ruling<'a> {
    fn from(via: &'a str) -> Self {
        Self {
            via,
            ..Self::default()
        }
    }
}

/// Approves the call that waits at or below `run`, and drives its tree on. Without a `frontend` nobody waits, and
/// the tree goes to the queue.
pub fn approve(
    session: &Session,
    run: &Run,
    ruling: Ruling,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    approve_with(&Modes, session, run, ruling, stop, frontend)
}

pub(super) fn approve_with<'a>(
    executor: &dyn Executor,
    session: &Session,
    run: &Run,
    ruling: impl Into<Ruling<'a>>,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    let ruling = ruling.into();
    let waiting = ruled_calls(session, run, &ruling, stop)?;
    let resumption = Resumption::load(session, run.cid)?;
    if !ruling.digests.is_empty() && resumption.renew_changed(&waiting)? {
        return Err(not_as_shown());
    }
    for (call, request) in &waiting {
        resumption
            .check_needs(call)
            .map_err(|error| error.within("the run still waits"))?;
        if request.policy == Approval::Admin {
            let question = Question {
                tool: &call.tool_name,
                policy: request.policy,
                preview: &request.preview,
                stop,
            };
            gate::ask_admin(
                &session.workspace,
                &frontend.unwrap_or(Frontend::UNATTENDED),
                &question,
            )?;
        }
    }
    let root = resumption.decide(
        executor,
        &waiting,
        &ruling.decision(Verdict::Approved, session.store.now()),
        stop,
        frontend,
    )?;
    // Only going on shows whether a caller above now gives another input.
    let is_not_asked_anew = |(call, shown): &Waiting| {
        let latest = session.store.approvals_of(call.run_id)?.pop();
        Ok(latest.is_none_or(|latest| latest.digest == shown.digest || latest.decision.is_some()))
    };
    if ruling.digests.is_empty() || every(&waiting, is_not_asked_anew)? {
        Ok(root)
    } else {
        Err(not_as_shown())
    }
}

/// Refuses the waiting call. An agent above it goes on with the refusal; any other tree ends as denied.
pub fn deny(
    session: &Session,
    run: &Run,
    ruling: Ruling,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    let waiting = ruled_calls(session, run, &ruling, stop)?;
    let reason = ruling
        .reason
        .map(str::trim)
        .filter(|reason| !reason.is_empty());
    let reason = reason
        .map(|reason| Mask::of(session).map(|mask| mask.text(reason)))
        .transpose()?;
    let decision = Decision {
        reason,
        ..ruling.decision(Verdict::Denied, session.store.now())
    };
    if let Ok(resumption) = Resumption::load(session, run.cid)
        && every(&waiting, |(call, _)| resumption.has_agent_above(call))?
    {
        return resumption.decide(&Modes, &waiting, &decision, stop, frontend);
    }
    let is_first = |tx: &Transaction, root: &Run| {
        Ok(root.status == Status::AwaitingApproval
            && every(&waiting, |(call, _)| tx.decide(call.run_id, &decision))?)
    };
    ending::close_tree(
        session,
        run.cid,
        Status::Denied,
        &decision.in_words(),
        is_first,
    )?
    .ok_or_else(taken)
}

fn every(waiting: &[Waiting], holds: impl Fn(&Waiting) -> Result<bool>) -> Result<bool> {
    waiting
        .iter()
        .try_fold(true, |so_far, call| Ok(so_far && holds(call)?))
}

/// Drives a tree that waited in the queue as a claimed job. `None` when it was cancelled meanwhile.
pub fn run_detached(
    session: &Session,
    cid: RunId,
    owner: Owner,
    stop: &Stop,
    frontend: Frontend,
) -> Result<Option<Run>> {
    let (store, loaded) = (&session.store, Resumption::load(session, cid));
    if let Err(
        error @ Error {
            code: Code::Storage,
            ..
        },
    ) = loaded
    {
        return Err(error);
    }
    stop.check()?;
    let is_adopted = store.write(Durability::Normal, |tx| {
        match tx.adopt_tree(cid, owner)? {
            true => occupy_slot(tx, cid, owner).map(|_| true),
            false => tx.finish_job(cid).map(|()| false),
        }
    })?;
    match loaded {
        _ if !is_adopted => Ok(None),
        Ok(resumption) => resumption
            .drive(&Modes, Ownership::Job(owner), stop, frontend)
            .map(Some),
        Err(error) => ending::close_tree(
            session,
            cid,
            Status::Failed,
            &Mask::of(session)?.text(&error.message),
            |_, _| Ok(true),
        ),
    }
}

/// A new run with the input of one that ended. Its `steps` start again at the one that did not succeed.
pub fn retry_request(session: &Session, run: &Run) -> Result<Request> {
    let id = run.run_id.short();
    if run.parent_run_id.is_some() {
        let hint = format!(
            "retry the run that made it: `tools runs retry {}`",
            run.cid.short()
        );
        return Err(Error::usage(format!("run {id} is a call of another run")).hint(hint));
    }
    if !run.status.is_final() {
        return Err(
            Error::usage(format!("run {id} has not ended: it is {}", run.status))
                .hint(format!("`tools runs cancel {id}` ends it")),
        );
    }
    let mut origin = Origin::manual(&session.workspace);
    let first: Origin = session
        .store
        .origin(run.cid)?
        .unwrap_or_else(|| origin.clone());
    if let Some(ended) = first.cleans_up_after {
        let hint = format!(
            "`tools runs retry {}` repeats that run, and then its finally",
            session.store.run(ended)?.map_or(ended, |it| it.cid).short()
        );
        return Err(Error::usage(format!("run {id} is the finally of another run")).hint(hint));
    }
    (origin.today, origin.zone, origin.vars) = (first.today, first.zone, first.vars.clone());
    (origin.model, origin.turn) = (first.model.clone(), first.turn.clone());
    origin.stands_in = first.stands_in.clone();
    origin.stands_in.triggers.extend(first.trigger.clone());
    origin.stands_in.slot = first.scheduled_for.or(first.stands_in.slot);
    Ok(Request {
        // A trigger's run that never started has its input as the trigger's file gave it.
        is_typed: run.started_at.is_none() && run.trigger_name != Run::MANUAL,
        retry_of: Some(run.run_id),
        ..Request::new(
            run.tool_name.clone(),
            input_of(session, &Mask::of(session)?, &first, run)?,
            origin,
        )
    })
}

fn ruled_calls(session: &Session, run: &Run, ruling: &Ruling, stop: &Stop) -> Result<Vec<Waiting>> {
    if ruling.digests.is_empty() {
        return waiting_calls(session, run, ruling.is_for_all, stop);
    }
    let all = waiting_calls(session, run, true, stop).map_err(|error| Error {
        code: if error.code == Code::Denied {
            Code::Usage
        } else {
            error.code
        },
        ..error
    })?;
    let (named, others): (Vec<Waiting>, _) = all
        .into_iter()
        .partition(|(_, request)| ruling.digests.contains(&request.public_digest()));
    let is_found = |digest: &String| {
        named
            .iter()
            .any(|(_, request)| request.public_digest() == *digest)
    };
    let is_whole = ruling.digests.iter().all(is_found) && (others.is_empty() || !ruling.is_for_all);
    if is_whole {
        Ok(named)
    } else {
        Err(not_as_shown())
    }
}

fn not_as_shown() -> Error {
    Error::usage("the call that waits is no longer the one that was shown")
        .hint("`tools approvals` shows what waits now, with its digest")
}

/// The calls that `run` names: itself, or what waits in its tree. Of the calls that a model made together that
/// is the first, unless `wants_all`. While other branches of the tree go on, this waits for them.
fn waiting_calls(
    session: &Session,
    run: &Run,
    wants_all: bool,
    stop: &Stop,
) -> Result<Vec<Waiting>> {
    let store = &session.store;
    let mut requests = store.waiting_approvals_in(run.cid)?;
    let is_asker = !store.approvals_of(run.run_id)?.is_empty() && run.started_at.is_none()
        || requests.iter().any(|request| request.run_id == run.run_id);
    requests.retain(|request| {
        !run.status.is_final() && (wants_all || !is_asker || request.run_id == run.run_id)
    });
    let with_call =
        |request: ApprovalRecord| Ok((store.run(request.run_id)?.ok_or_else(taken)?, request));
    let mut waiting = requests
        .into_iter()
        .map(with_call)
        .collect::<Result<Vec<Waiting>>>()?;
    let id = run.run_id.short();
    if let [(first, _), others @ ..] = &waiting[..] {
        let is_beside_first = |(call, _): &Waiting| {
            call.parent_run_id == first.parent_run_id
                && call
                    .call
                    .as_ref()
                    .is_some_and(|key| key.starts_with(Run::MODELS_CALL))
        };
        if !wants_all && !others.iter().all(is_beside_first) {
            let ids: Vec<String> = waiting
                .iter()
                .map(|(call, _)| call.run_id.short())
                .collect();
            let error = Error::usage(format!("{} calls of run {id} await approval", ids.len()));
            return Err(error.hint(format!(
                "name one of them: {}; or add --all",
                ids.join(", ")
            )));
        }
        let is_undecided = || {
            Ok::<_, Error>(
                store
                    .approvals_of(first.run_id)?
                    .pop()
                    .is_some_and(|it| it.decision.is_none()),
            )
        };
        while store
            .run(run.cid)?
            .is_some_and(|root| !root.status.has_stopped())
            && is_undecided()?
        {
            stop.sleep(PARKING_POLL)?;
            recover::recover(session)?;
        }
        waiting.truncate(if wants_all { usize::MAX } else { 1 });
        return Ok(waiting);
    }
    let why = run
        .error
        .as_ref()
        .map(|error| format!(" ({error})"))
        .unwrap_or_default();
    let message = format!(
        "run {id} is not awaiting approval: it is {}{why}",
        run.status
    );
    let error = if run.status == Status::Denied {
        Error::denied(message)
    } else {
        Error::usage(message)
    };
    Err(error.hint("`tools approvals` lists what waits"))
}

fn input_of(session: &Session, mask: &Mask, origin: &Origin, root: &Run) -> Result<Object> {
    let id = root.run_id.short();
    journal::refuse_barred(session, root.cid)?;
    match origin.input_loss {
        None => record::whole_input(session, mask, root).map_err(|error| match error.code {
            Code::Storage => error,
            _ => Error::usage(error.message).hint("set the secret as it was, or start a new run"),
        }),
        Some(InputLoss::Absent) => Err(Error::usage(format!(
            "the input of run {id} was not stored"
        ))
        .hint(format!(
            "start a new run: see `tools run {} --help`",
            root.tool_name
        ))),
    }
}

fn taken() -> Error {
    Error::usage("another process has taken up this run meanwhile")
        .hint("`tools approvals` lists what still waits")
}

/// A scheduled run that is resumed takes its slot's place in the lane again, so that `overlap` sees it.
fn occupy_slot(tx: &Transaction, cid: RunId, owner: Owner) -> Result<bool> {
    let origin: Option<Origin> = tx.origin(cid)?;
    let named = origin.and_then(|origin| origin.trigger.zip(origin.scheduled_for));
    let slot = named
        .map(|(trigger, time)| tx.slot(&trigger, time))
        .transpose()?
        .flatten();
    let job = slot
        .filter(|slot| slot.run_id == Some(cid))
        .map(|slot| tx.enqueue_slot(&slot))
        .transpose()?
        .flatten();
    job.map_or(Ok(false), |job| tx.claim_job(&job, owner).map(|()| true))
}

/// `call`, and each run above it.
fn path_to(store: &Store, call: &Run) -> Result<Vec<Run>> {
    let mut path = vec![call.clone()];
    while let Some(parent) = path.last().and_then(|run| run.parent_run_id) {
        path.push(store.run(parent)?.ok_or_else(taken)?);
    }
    Ok(path)
}

/// The tool of a run that ended without its `finally`, held to all that the runs above it were held to.
fn for_cleanup(session: &Session, ended: RunId) -> Result<(Catalog, Lineage)> {
    let ended = session
        .store
        .run(ended)?
        .ok_or_else(|| Error::failed("the run that it cleans up after has been removed"))?;
    let mut lineage = Lineage::default();
    for caller in path_to(&session.store, &ended)?.iter().skip(1).rev() {
        let tool = session
            .tool(&caller.tool_name, WhenBroken::Refuse)?
            .definition;
        lineage.sandbox = gate::sandbox_for(&session.workspace, &tool, lineage.sandbox.as_ref())?;
        if let Action::Agent(agent) = &tool.action {
            lineage.is_models_choice = true;
            lineage.confirm_from = agent
                .confirm_from
                .into_iter()
                .chain(lineage.confirm_from)
                .min();
        }
        lineage.scope_keys.extend(tool.scope_keys);
    }
    let mut catalog = Catalog::load(session, &ended.tool_name, WhenBroken::Refuse)?;
    catalog.root = catalog.root.for_cleanup().into();
    Ok((catalog, lineage))
}

/// A stored tree with its tools as they are now. Nothing has been claimed yet.
struct Resumption<'a> {
    session: &'a Session,
    origin: Origin,
    mask: Mask,
    catalog: Catalog,
    lineage: Lineage,
    root: Run,
    input: Object,
}

impl<'a> Resumption<'a> {
    fn load(session: &'a Session, cid: RunId) -> Result<Self> {
        let root = session.store.run(cid)?.ok_or_else(taken)?;
        let origin: Origin = session.store.origin(cid)?.ok_or_else(taken)?;
        let (catalog, lineage) = match origin.cleans_up_after {
            Some(ended) => for_cleanup(session, ended)?,
            None => (
                Catalog::load(session, &root.tool_name, WhenBroken::Refuse)?,
                Lineage::default(),
            ),
        };
        let mask = Mask::of(session)?;
        let input = input::resolve(
            &catalog.root,
            input_of(session, &mask, &origin, &root)?,
            origin.today,
        );
        Ok(Self {
            input: input.map_err(|error| mask.error(error))?,
            session,
            origin,
            mask,
            catalog,
            lineage,
            root,
        })
    }

    /// The approver's shell may lack a secret or a program that the scheduler had. That must not spend the approval.
    fn check_needs(&self, call: &Run) -> Result<()> {
        for tool in path_to(&self.session.store, call)?
            .iter()
            .filter_map(|run| self.catalog.get(&run.tool_name))
        {
            gate::check_needs(
                &self.session.workspace.with_vars(&self.origin.vars),
                &self.catalog,
                tool,
            )?;
        }
        let sealed = self.session.store.find_sealed(call.cid, |sealed| {
            self.mask.unset_secret_in(sealed).is_some()
        })?;
        match sealed
            .as_ref()
            .and_then(|sealed| self.mask.unset_secret_in(sealed))
        {
            Some(name) => self
                .session
                .workspace
                .secrets(&[name.to_owned()], "a finished step's result")
                .map(drop),
            None => Ok(()),
        }
    }

    /// Whether any of the calls is no longer defined as it was shown. Those get new requests.
    fn renew_changed(&self, waiting: &[Waiting]) -> Result<bool> {
        let (session, origin, frontend) = (self.session, self.origin.clone(), Frontend::UNATTENDED);
        let recorder = Recorder {
            session,
            origin,
            mask: Mask::of(session)?,
            frontend,
            ownership: Ownership::Queued,
        };
        let (tree, mut has_changed) = (Tree::new(recorder, self.catalog.clone()), false);
        for (call, request) in waiting {
            let Some(tool) = self.tool_of(call)? else {
                continue;
            };
            let task = Task {
                tool,
                input: record::whole_input(session, &self.mask, call)?,
                variables: None,
            };
            has_changed |= gate::renew_if_changed(&tree, &task, request)?;
        }
        Ok(has_changed)
    }

    /// An inline step's is written in its caller.
    fn tool_of(&self, call: &Run) -> Result<Option<Arc<Tool>>> {
        let caller = call
            .parent_run_id
            .map(|id| self.session.store.run(id))
            .transpose()?
            .flatten();
        let tool = |run: &Run| {
            if run.run_id == self.root.run_id {
                Some(&self.catalog.root)
            } else {
                self.catalog.get(&run.tool_name)
            }
        };
        let inline = caller.and_then(|caller| tool(&caller)?.inline_tool_at(call.call.as_deref()?));
        Ok(inline.map(Arc::new).or_else(|| tool(call).cloned()))
    }

    fn has_agent_above(&self, call: &Run) -> Result<bool> {
        let is_agent = |run: &Run| {
            self.catalog
                .get(&run.tool_name)
                .is_some_and(|tool| tool.mode() == Mode::Agent)
        };
        Ok(path_to(&self.session.store, call)?
            .iter()
            .skip(1)
            .any(is_agent))
    }

    /// The decision and the claim are one durable write, so an approval resumes its run once.
    fn decide(
        mut self,
        executor: &dyn Executor,
        waiting: &[Waiting],
        decision: &Decision,
        stop: &Stop,
        frontend: Option<Frontend>,
    ) -> Result<Run> {
        let (store, cid) = (&self.session.store, self.root.cid);
        // A server's session, or a prompt, may have been open since before the request expired.
        if waiting
            .iter()
            .any(|(_, request)| request.expires_at <= self.session.store.now())
        {
            recover::recover(self.session)?;
            return Err(Error::denied("the request for approval expired")
                .hint(format!("`tools runs retry {}` asks again", cid.short())));
        }
        let claim = store.new_claim()?;
        let has_slot = store.write(Durability::Full, |tx| {
            let decide = |(_, request): &Waiting| {
                let latest = tx.approvals_of(request.run_id)?.pop();
                Ok(latest.is_some_and(|latest| latest.digest == request.digest)
                    && tx.decide(request.run_id, decision)?)
            };
            let is_first =
                every(waiting, decide)? && tx.unpark(cid, frontend.map(|_| claim.owner))?;
            // Read again: another of its calls may have been approved, and the tree have parked anew.
            self.root = tx.run(cid)?.filter(|_| is_first).ok_or_else(taken)?;
            match frontend {
                Some(_) => occupy_slot(tx, cid, claim.owner),
                None => start::enqueue_detached(tx, &self.root).map(|()| false),
            }
        })?;
        let Some(frontend) = frontend else {
            return Ok(self.root);
        };
        frontend.send(Update::Changed(&self.root));
        self.drive(
            executor,
            if has_slot {
                Ownership::Job(claim.owner)
            } else {
                Ownership::Attended(claim.owner)
            },
            stop,
            frontend,
        )
    }

    fn drive(
        self,
        executor: &dyn Executor,
        ownership: Ownership,
        stop: &Stop,
        frontend: Frontend,
    ) -> Result<Run> {
        let Self {
            session,
            origin,
            mask,
            catalog,
            lineage,
            root,
            input,
        } = self;
        let task = Ok(Task {
            tool: catalog.root.clone(),
            input,
            variables: None,
        });
        let tree = Tree::new(
            Recorder {
                session,
                origin,
                mask,
                frontend,
                ownership,
            },
            catalog,
        );
        let frame = Frame {
            draft: Draft {
                run: root,
                birth: None,
            },
            task,
            lineage,
            dep_key: None,
        };
        Ok(Driver {
            tree: &tree,
            executor,
        }
        .drive(frame, stop)?
        .run)
    }
}
