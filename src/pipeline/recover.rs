//! Ends runs from outside: when their owner died, their approval expired, or someone cancels them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use super::ending;
use crate::domain::{Run, RunId, Span, Status};
use crate::error::{Context, Error, Result};
use crate::process;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{JobKind, Owner, Transaction, Verdict};
use crate::workspace::{Session, Workspace};

/// Longer than a command's grace period.
const CANCEL_WAIT: Span = Span::seconds(30);

/// Clears up after every dead owner and expired request, and gives the roots of the trees that it ended. It
/// is one indexed read when there is none.
pub fn recover(session: &Session) -> Result<Vec<Run>> {
    let (store, now, mut ended) = (&session.store, session.store.now(), Vec::new());
    for owner in BTreeSet::from_iter(store.owners(now)?) {
        match owner {
            Some(owner) if store.is_alive(owner) => {}
            Some(dead) => ended.extend(clear_up_after(session, dead)?),
            None => {
                for call in store.expired_approvals(now)? {
                    ended.extend(expire(session, call)?);
                }
            }
        }
    }
    Ok(ended)
}

/// A run that has begun is interrupted, and never repeated. A job that has not waits again, for anyone.
fn clear_up_after(session: &Session, dead: Owner) -> Result<Vec<Run>> {
    let (store, mut ended) = (&session.store, Vec::new());
    for cid in store.trees_of(dead)? {
        // The processes go first: if this one dies too, the tree is still open and the next tries again.
        let open = store.open_calls(cid)?.into_iter().chain(store.run(cid)?);
        let running = open.filter(|run| run.status == Status::Running);
        let groups = running.map(|run| Ok((run.run_id, store.process_group(run.run_id)?)));
        process::end_abandoned(&groups.collect::<Result<Vec<_>>>()?);
        let is_abandoned = |_: &Transaction, _: &Run| Ok(store.trees_of(dead)?.contains(&cid));
        let why = "the process that was running it died";
        ended.extend(ending::close_tree(
            session,
            cid,
            Status::Interrupted,
            why,
            is_abandoned,
        )?);
    }
    store.write(Durability::Normal, |tx| {
        recover_jobs(tx).and_then(|()| tx.free_jobs(dead))
    })?;
    Ok(ended)
}

/// The part of recovery that ends no process, for a rehearsal too. Call it within a transaction.
pub fn recover_jobs(tx: &Transaction) -> Result<()> {
    for job in tx
        .claimed_jobs()?
        .iter()
        .filter(|job| job.owner.is_some_and(|owner| !tx.is_alive(owner)))
    {
        if job.kind != JobKind::Detached && tx.run(job.run_id)?.is_some() {
            tx.finish_job(job.run_id)?;
            continue;
        }
        tx.release_job(job)?;
        if job.keeper != Owner::NOBODY && !tx.is_alive(job.keeper) {
            tx.free_jobs(job.keeper)?;
        }
    }
    Ok(())
}

/// While other branches of its tree go on, a request is left for a later look.
fn expire(session: &Session, call: RunId) -> Result<Option<Run>> {
    let store = &session.store;
    let decide = |tx: &Transaction| {
        tx.decide(
            call,
            &ending::decision(Verdict::Expired, "expiry", tx.now()),
        )
    };
    match store.run(call)? {
        Some(call) if call.status.is_final() => {
            store.write(Durability::Normal, decide).map(|_| None)
        }
        Some(call) if store.is_at_rest(call.cid)? => {
            let is_first = |tx: &Transaction, root: &Run| {
                Ok(root.status == Status::AwaitingApproval && decide(tx)?)
            };
            ending::close_tree(
                session,
                call.cid,
                Status::Denied,
                "the request for approval expired",
                is_first,
            )
        }
        _ => Ok(None),
    }
}

pub fn cancel_file(workspace: &Workspace, run_id: RunId) -> PathBuf {
    workspace.state_dir.join(format!("cancel-{run_id}"))
}

/// Asks whichever process has the run to end it, and waits for its final status. A parked run takes its tree along.
pub fn cancel(session: &Session, run: &Run, stop: &Stop) -> Result<Run> {
    if run.status.is_final() {
        return Err(Error::usage(format!(
            "run {} has already ended: it is {}",
            run.run_id.short(),
            run.status
        )));
    }
    let (store, request) = (&session.store, cancel_file(&session.workspace, run.run_id));
    std::fs::write(&request, "").context(|| format!("cannot write {}", request.display()))?;
    let stop = stop.with_timeout(Some(CANCEL_WAIT));
    loop {
        if store.is_at_rest(run.cid)? {
            ending::close_tree(session, run.cid, Status::Cancelled, "cancelled", |_, _| {
                store.is_at_rest(run.cid)
            })?;
        }
        recover(session)?;
        if let Some(ended) = store.run(run.run_id)?.filter(|run| run.status.is_final()) {
            let _ = std::fs::remove_file(&request);
            return Ok(ended);
        }
        stop.sleep(Duration::from_millis(20)).map_err(|_| {
            Error::failed(format!("run {} has not ended yet", run.run_id.short()))
                .hint("the request stands: it ends as soon as it can")
        })?;
    }
}

/// Removes a few of the runs that are older than the `retention` setting.
pub fn apply_retention(session: &Session) -> Result<()> {
    let Some(retention) = session.workspace.settings.retention else {
        return Ok(());
    };
    session
        .store
        .expire_oldest(session.store.now() - retention.delta())
        .map(drop)
}
