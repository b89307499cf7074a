//! A person's decision on calls that wait for approval. It is stored at once, and the first one counts.
//!
//! A tree that some process is driving is woken and carries the decision out itself. A parked one is resumed here.

mod waiting;

use std::time::Duration;

use super::executor::Executor;
use super::frontend::{Frontend, Question, Update};
use super::modes::Modes;
use super::publish::Publisher;
use super::record::Ownership;
use super::resume::{self, Resumption};
use super::transition::{StateChange, transition};
use super::{gate, recover, start};
use crate::clock::Timestamp;
use crate::domain::{Approval, Ending, Run, State};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::process;
use crate::stop::Stop;
use crate::store::{ApprovalVerdict, Decision, JobKind, Owner, Store, Transaction};
use crate::workspace::Session;
use waiting::{ParkedCall, already_decided, calls_to_decide, not_as_shown};

/// How often to check whether another process has finished with the tree, after a decision.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);

/// Who decides, by which route, and on which calls.
#[derive(Debug, Clone, Copy, Default)]
pub struct DecisionParams<'a> {
    /// Names the route, for the record.
    pub via: &'a str,
    /// The decision is for every call that waits in the tree.
    pub is_for_all: bool,
    pub reason: Option<&'a str>,
    /// The decision is for the calls that were shown with these digests, and for no others.
    pub digests: &'a [String],
    /// Who decides, where that is not this process's user.
    pub by: Option<&'a str>,
    /// Why the decider may not approve a call that writes a definition. `None` if they may.
    pub why_no_writing: Option<&'a str>,
}

/// Stores a decision and, if there is a `frontend`, waits for the tree.
struct Decider<'a> {
    session: &'a Session,
    executor: &'a dyn Executor,
    stop: &'a Stop,
    frontend: Option<Frontend<'a>>,
}

/// What a decision does to a tree that is parked.
enum IfParked {
    Resume,
    /// This process cannot carry the decision out, so it is not made.
    Refuse(Error),
    /// After a denial that no agent will hear of, the tree goes on only for the sake of other calls that wait.
    EndUnlessOthersWait {
        can_resume: bool,
    },
}

impl DecisionParams<'_> {
    fn decision(&self, verdict: ApprovalVerdict, now: Timestamp) -> Decision {
        let mut decision = Decision::by_user(verdict, self.via, now);
        if let Some(by) = self.by {
            decision.by = by.to_owned();
        }
        decision
    }
}

/// Approves the call that waits at or below `run`, and returns the root once its tree has stopped again. Without a
/// `frontend` nobody waits, and a parked tree goes to the queue.
pub fn approve(
    session: &Session,
    run: &Run,
    params: DecisionParams,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    approve_with(&Modes, session, run, params, stop, frontend)
}

pub(super) fn approve_with(
    executor: &dyn Executor,
    session: &Session,
    run: &Run,
    params: DecisionParams,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    let store = &session.store;
    let waiting = calls_to_decide(store, run, &params)?;
    for ParkedCall { call, request } in &waiting {
        if request.policy == Approval::Admin {
            // Nobody is asked about a call that could not run.
            load_to_approve(session, &waiting, &params)?;
            let question = Question {
                tool: &call.tool_name,
                policy: request.policy,
                preview: &request.preview,
                stop,
            };
            let frontend = frontend.unwrap_or(Frontend::UNATTENDED);
            gate::ask_admin(&session.workspace, &frontend, &question)?;
        }
    }

    let resumption = load_to_approve(session, &waiting, &params);
    if let Some(why) = params.why_no_writing {
        for ParkedCall { call, .. } in &waiting {
            if writes_definitions(store, call)? {
                let id = call.run_id.short();
                let hint = format!("approve it in the workspace with `tools approve {id}`");
                return Err(
                    Error::denied(format!("run {id} writes a definition, and {why}")).hint(hint),
                );
            }
        }
    }

    let if_parked = match &resumption {
        Ok(_) => IfParked::Resume,
        // What this process lacks does not matter to a tree that another is driving.
        Err(error) if store.driver_of(run.cid)?.is_some() => IfParked::Refuse(error.clone()),
        Err(error) => return Err(error.clone()),
    };

    let decider = Decider {
        session,
        executor,
        stop,
        frontend,
    };
    let decision = params.decision(ApprovalVerdict::Approved, store.now());
    let root = decider.decide(&waiting, &decision, resumption, if_parked)?;

    // A caller above may now give the call another input, which shows only once the tree has gone on.
    for ParkedCall { call, request } in &waiting {
        if !params.digests.is_empty()
            && let Some(latest) = store.approvals_of(call.run_id)?.pop()
            && latest.digest != request.digest
            && latest.decision.is_none()
        {
            return Err(not_as_shown());
        }
    }
    Ok(root)
}

/// Whether the tool of `call` writes definitions, as the call had it or as it is now. Either may be the one that goes
/// on.
pub fn writes_definitions(store: &Store, call: &Run) -> Result<bool> {
    let mut tools = store.definitions_of(call.run_id)?;
    tools.extend(store.tool(&call.tool_name)?.map(|entry| entry.definition));
    Ok(tools
        .iter()
        .any(|tool| tool.name == call.tool_name && tool.writes_definitions()))
}

/// Loads the tree, and fails if the calls have changed since they were shown or could not run in this process.
fn load_to_approve<'a>(
    session: &'a Session,
    waiting: &[ParkedCall],
    params: &DecisionParams,
) -> Result<Resumption<'a>> {
    let cid = waiting[0].call.cid;
    let resumption = Resumption::load(session, cid)?;
    // A tree that is being driven goes on with the definitions that were shown.
    if !params.digests.is_empty() && session.store.is_at_rest(cid)? {
        let mut has_changed = false;
        for ParkedCall { call, request } in waiting {
            has_changed |= resumption.renew_if_changed(call, request)?;
        }
        if has_changed {
            return Err(not_as_shown());
        }
    }
    for ParkedCall { call, .. } in waiting {
        resumption
            .check_needs(call)
            .map_err(|error| error.within("the run still waits"))?;
    }
    Ok(resumption)
}

/// Refuses the call that waits at or below `run`. An agent above it goes on with the refusal. Any other tree starts
/// nothing new, and ends as denied once no other call of it waits.
pub fn deny(
    session: &Session,
    run: &Run,
    params: DecisionParams,
    stop: &Stop,
    frontend: Option<Frontend>,
) -> Result<Run> {
    let waiting = calls_to_decide(&session.store, run, &params)?;
    let mut decision = params.decision(ApprovalVerdict::Denied, session.store.now());
    if let Some(reason) = params.reason.map(str::trim)
        && !reason.is_empty()
    {
        decision.reason = Some(Mask::of(session)?.text(reason));
    }

    let resumption = Resumption::load(session, run.cid);
    let mut if_parked = IfParked::EndUnlessOthersWait { can_resume: false };
    if let Ok(resumption) = &resumption {
        let mut is_for_an_agent = true;
        for ParkedCall { call, .. } in &waiting {
            is_for_an_agent &= resumption.has_agent_above(call)?;
        }
        if_parked = if is_for_an_agent {
            IfParked::Resume
        } else {
            let can_resume = resumption.check_needs(&waiting[0].call).is_ok();
            IfParked::EndUnlessOthersWait { can_resume }
        };
    }

    let decider = Decider {
        session,
        executor: &Modes,
        stop,
        frontend,
    };
    decider.decide(&waiting, &decision, resumption, if_parked)
}

impl IfParked {
    /// Returns whether the tree is to be resumed.
    fn apply(
        self,
        tx: &Transaction,
        publisher: &Publisher,
        root: &mut Run,
        decision: &Decision,
    ) -> Result<bool> {
        let can_resume = match self {
            Self::Resume => return Ok(true),
            Self::Refuse(error) => return Err(error),
            Self::EndUnlessOthersWait { can_resume } => can_resume,
        };
        let Some(other) = tx.waiting_approvals_in(root.cid)?.into_iter().next() else {
            recover::close(tx, publisher, root, Ending::Denied(decision.in_words()))?;
            return Ok(false);
        };
        if !can_resume && let Some(hint) = tx.run(other.run_id)?.and_then(|call| call.hint) {
            // The tree stays parked for whoever decides next.
            tx.set_hint(root.run_id, &hint)?;
            root.hint = Some(hint);
        }
        Ok(can_resume)
    }
}

impl Decider<'_> {
    /// Stores the decision and claims the tree in one durable write, so that an approval resumes its run only once.
    fn decide(
        &self,
        waiting: &[ParkedCall],
        decision: &Decision,
        resumption: Result<Resumption>,
        if_parked: IfParked,
    ) -> Result<Run> {
        let store = &self.session.store;
        let cid = waiting[0].call.cid;
        // A server's session, or a prompt, may have been open since before the request expired.
        if waiting
            .iter()
            .any(|parked| parked.request.expires_at <= store.now())
        {
            recover::recover(self.session)?;
            let hint = format!("`tools runs retry {}` asks again", cid.short());
            return Err(Error::denied("the request for approval expired").hint(hint));
        }

        let claim = store.new_claim()?;
        let owner = self.frontend.map(|_| claim.owner);
        let (root, ownership) = recover::write_to_tree(self.session, cid, |tx, publisher| {
            for call in waiting {
                store_decision(tx, publisher, call, decision)?;
            }
            let mut root = tx.run(cid)?.ok_or_else(already_decided)?;
            let mut ownership = None;
            if root.state == State::AwaitingApproval
                && if_parked.apply(tx, publisher, &mut root, decision)?
            {
                ownership = Some(unpark(tx, publisher, &mut root, owner)?);
            }
            Ok((root, ownership))
        })?;

        match (self.frontend, ownership) {
            (None, _) => Ok(root),
            (Some(frontend), Some(ownership)) => {
                frontend.send(Update::Changed(&root));
                resumption?.drive(self.executor, root, ownership, self.stop, frontend)
            }
            (Some(frontend), None) => self.follow(root, frontend),
        }
    }

    /// Waits while another process drives the tree.
    fn follow(&self, root: Run, frontend: Frontend) -> Result<Run> {
        let store = &self.session.store;
        // If this process is a step of that tree, it would wait for ever.
        if let Some(command) = process::enclosing_run(&self.session.workspace.surroundings)
            && store.runs_waiting_for(command)?.contains(&root.run_id)
        {
            return Ok(root);
        }
        frontend.send(Update::Idle(true));
        while store.driver_of(root.cid)?.is_some() {
            self.stop
                .sleep(FOLLOW_INTERVAL)
                .map_err(|error| error.hint("the decision stands, and the run goes on"))?;
            recover::recover(self.session)?;
        }
        Ok(store.run(root.cid)?.unwrap_or(root))
    }
}

/// Stores the decision on one call and wakes the call. A denied call ends in this transaction.
fn store_decision(
    tx: &Transaction,
    publisher: &Publisher,
    ParkedCall { call, request }: &ParkedCall,
    decision: &Decision,
) -> Result<()> {
    let latest = tx.approvals_of(call.run_id)?.pop();
    let is_in_force = latest.is_some_and(|latest| latest.digest == request.digest);
    if !is_in_force || !tx.decide(call.run_id, decision)? {
        return Err(already_decided());
    }
    if decision.verdict == ApprovalVerdict::Denied {
        let mut call = tx.run(call.run_id)?.ok_or_else(already_decided)?;
        recover::close(
            tx,
            publisher,
            &mut call,
            Ending::Denied(decision.in_words()),
        )?;
    }
    tx.wake(call.run_id)
}

/// Gives a parked tree to an owner, or to the queue.
fn unpark(
    tx: &Transaction,
    publisher: &Publisher,
    root: &mut Run,
    owner: Option<Owner>,
) -> Result<Ownership> {
    root.hint = None;
    transition(tx, publisher, root, StateChange::to(State::Queued))?;
    tx.set_owner(root.cid, owner)?;
    match owner {
        Some(owner) if resume::occupy_slot(tx, root, owner)? => Ok(Ownership::Job(owner)),
        Some(owner) => Ok(Ownership::Attended(owner)),
        None => {
            start::enqueue_root(tx, JobKind::Resumed, root)?;
            Ok(Ownership::Queued)
        }
    }
}
