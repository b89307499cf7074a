//! Ends runs from outside: when their owner died, their approval expired, or someone cancels them.

use std::path::PathBuf;
use std::time::Duration;

use super::cleanup;
use super::publish::Publisher;
use super::request::Origin;
use super::transition::{StateChange, close_calls, transition};
use crate::domain::{Ending, Run, RunId, Span, Status};
use crate::error::{Context, Error, Result};
use crate::mask::Mask;
use crate::process;
use crate::remote;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{ApprovalVerdict, Decision, Owner, RecoveryCandidate, SlowRun, Transaction};
use crate::workspace::{Session, Workspace};

/// How long `cancel` waits for the run to end. It is longer than a command's grace period.
const CANCEL_WAIT: Span = Span::seconds(30);

/// Clears up after every dead owner and expired request, and returns the roots of the trees that it ended. When there
/// is nothing to do it costs one indexed read.
pub fn recover(session: &Session) -> Result<Vec<Run>> {
    let store = &session.store;
    let now = store.now();
    let mut ended = Vec::new();
    for candidate in store.recovery_candidates(now)? {
        match candidate {
            // A queued `finally` waits for any process, and this one may be able to run it.
            RecoveryCandidate::UnkeptCleanup => store.bell().ring(),
            RecoveryCandidate::Owner(owner) if store.is_alive(owner) => {}
            RecoveryCandidate::Owner(dead) => {
                ended.extend(clear_up_after(session, dead)?);
                if store
                    .recovery_candidates(now)?
                    .contains(&RecoveryCandidate::UnkeptCleanup)
                {
                    store.bell().ring();
                }
            }
            RecoveryCandidate::ExpiredRequest => {
                for call in store.expired_approvals(now)? {
                    ended.extend(expire(session, call)?);
                }
            }
        }
    }
    Ok(ended)
}

/// Interrupts each run that `dead` had begun, which is never repeated. A job that had not begun waits again, for any
/// process.
fn clear_up_after(session: &Session, dead: Owner) -> Result<Vec<Run>> {
    let store = &session.store;
    let mut ended = Vec::new();
    for cid in store.trees_of(dead)? {
        let mut why = vec!["the process that was running it died".to_owned()];
        // In a copy of the state folder the owner only looks dead, and the processes belong to the original.
        if store.was_claimed_here(cid)? {
            // The processes go first: if this one dies too, the tree is still open and the next tries again.
            why.extend(end_processes(session, cid)?);
        }
        let is_abandoned = |tx: &Transaction, _: &Run| Ok(tx.driver_of(cid)? == Some(dead));
        let ending = Ending::Interrupted(why.join("; "));
        ended.extend(close_tree(session, cid, ending, is_abandoned)?);
    }
    store.write(Durability::Normal, |tx| {
        recover_jobs(tx)?;
        tx.free_jobs(dead)
    })?;
    Ok(ended)
}

/// Ends a tree's processes and remote jobs. Returns a sentence for each remote job that may not have ended.
fn end_processes(session: &Session, cid: RunId) -> Result<Vec<String>> {
    let store = &session.store;
    let mut groups = Vec::new();
    let mut jobs: Vec<remote::RemoteJob> = Vec::new();
    for run in store.open_calls(cid)?.into_iter().chain(store.run(cid)?) {
        if run.started_at.is_some() && !run.status().has_stopped() {
            groups.push((run.run_id, store.process_group(run.run_id)?));
            jobs.extend(store.remote_job(run.run_id)?);
        }
    }
    // The jobs go first, while the processes by which they are found still live.
    let warnings = remote::end_all(&jobs, &session.workspace);
    process::end_abandoned(&groups);
    if !warnings.is_empty() {
        return Ok(warnings);
    }
    // A client that was still connecting may have started its command meanwhile.
    Ok(remote::end_all(&jobs, &session.workspace))
}

/// Ends a tree that nobody is driving, if `still_applies` says so under the write lock. Returns its root if it did.
pub fn close_tree(
    session: &Session,
    cid: RunId,
    ending: Ending,
    still_applies: impl FnOnce(&Transaction, &Run) -> Result<bool>,
) -> Result<Option<Run>> {
    write_to_tree(session, cid, |tx, publisher| match tx.run(cid)? {
        Some(mut root) if !root.status().is_final() && still_applies(tx, &root)? => {
            close(tx, publisher, &mut root, ending)?;
            Ok(Some(root))
        }
        _ => Ok(None),
    })
}

/// Fires `run.slow`, unless another scheduler has.
pub fn report_slow_run(session: &Session, slow: &SlowRun) -> Result<()> {
    write_to_tree(session, slow.run_id, |tx, publisher| {
        match tx.run(slow.run_id)? {
            Some(run) if tx.note_slow_told(run.run_id)? => publisher.slow(tx, &run, slow),
            _ => Ok(()),
        }
    })
}

/// Does `work` in one durable transaction, with a publisher by which it may end a tree that this thread does not drive.
pub(super) fn write_to_tree<T>(
    session: &Session,
    cid: RunId,
    work: impl FnOnce(&Transaction, &Publisher) -> Result<T>,
) -> Result<T> {
    let mask = Mask::of(session)?;
    let origin = session
        .store
        .origin(cid)?
        .unwrap_or_else(|| Origin::manual(&session.workspace));
    let publisher = Publisher::new(session, &mask, &origin).for_root(false)?;
    session
        .store
        .write(Durability::Full, |tx| work(tx, &publisher))
}

/// Gives a run, and all that is open below it, the same ending.
pub(super) fn close(
    tx: &Transaction,
    publisher: &Publisher,
    run: &mut Run,
    ending: Ending,
) -> Result<()> {
    close_calls(tx, publisher, run, &ending)?;
    let can_be_retried = run.is_root()
        && publisher.origin.cleans_up_after.is_none()
        && !publisher.origin.has_no_tool;
    run.hint = can_be_retried.then(|| run.how_to_retry());
    transition(tx, publisher, run, StateChange::ending(tx, ending))?;
    Ok(())
}

/// Releases or ends the jobs of dead owners. This part of recovery ends no process, so it can run in a transaction that
/// is rolled back.
pub fn recover_jobs(tx: &Transaction) -> Result<()> {
    for job in &tx.claimed_jobs()? {
        if job.owner.is_none_or(|owner| tx.is_alive(owner)) {
            continue;
        }
        if !job.kind.has_run_from_the_start() && tx.run(job.run_id)?.is_some() {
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

/// Denies a call whose request has expired, and returns the root if that ended its tree. While other branches of the
/// tree go on, the request is left for a later recovery.
fn expire(session: &Session, call: RunId) -> Result<Option<Run>> {
    let store = &session.store;
    let decide = |tx: &Transaction| {
        tx.decide(
            call,
            &Decision::by_user(ApprovalVerdict::Expired, "expiry", tx.now()),
        )
    };
    match store.run(call)? {
        Some(call) if call.status().is_final() => {
            store.write(Durability::Normal, decide)?;
            Ok(None)
        }
        Some(call) if store.status_of(call.cid)? == Some(Status::AwaitingApproval) => {
            let is_first = |tx: &Transaction, root: &Run| {
                Ok(root.status() == Status::AwaitingApproval && decide(tx)?)
            };
            let ending = Ending::Denied("the request for approval expired".into());
            close_tree(session, call.cid, ending, is_first)
        }
        _ => Ok(None),
    }
}

/// The file that asks a run to end, by existing.
pub fn cancel_file(workspace: &Workspace, run_id: RunId) -> PathBuf {
    workspace.state_dir.join(format!("cancel-{run_id}"))
}

/// Whether `run` has been cancelled, and has not ended yet.
pub fn is_stopping(workspace: &Workspace, run: &Run) -> bool {
    !run.status().is_final() && cancel_file(workspace, run.run_id).exists()
}

/// Asks whichever process has the run to end it, and waits for its final status. Cancelling a call of a parked tree
/// ends that tree.
pub fn cancel(session: &Session, run: &Run, stop: &Stop) -> Result<Run> {
    let id = run.run_id.short();
    if run.status().is_final() {
        let status = run.status();
        return Err(Error::usage(format!(
            "run {id} has already ended: it is {status}"
        )));
    }

    let store = &session.store;
    let request = cancel_file(&session.workspace, run.run_id);
    std::fs::write(&request, "").context(|| format!("cannot write {}", request.display()))?;
    let ending = || Ending::Cancelled("cancelled".into());

    write_to_tree(session, run.cid, |tx, publisher| {
        cleanup::waive(tx, run)?;
        // No thread drives a parked call. Its caller finds it ended.
        if let Some(mut call) = tx.run(run.run_id)?
            && call.status() == Status::AwaitingApproval
            && tx.driver_of(run.cid)?.is_some()
        {
            close(tx, publisher, &mut call, ending())?;
        }
        // A run that waits sees the request only when it is woken.
        for call in tx.open_calls(run.cid)? {
            tx.wake(call.run_id)?;
        }
        tx.wake(run.cid)
    })?;

    let stop = stop.with_timeout(Some(CANCEL_WAIT));
    loop {
        if store.is_at_rest(run.cid)? {
            close_tree(session, run.cid, ending(), |tx, _| tx.is_at_rest(run.cid))?;
        }
        recover(session)?;
        if let Some(ended) = store.run(run.run_id)?
            && ended.status().is_final()
        {
            let _ = std::fs::remove_file(&request);
            return Ok(ended);
        }
        stop.sleep(Duration::from_millis(20)).map_err(|_| {
            Error::failed(format!("run {id} has not ended yet"))
                .hint("the request stands: it ends as soon as it can")
        })?;
    }
}

/// Removes a few of the runs that are older than the `retention` setting.
pub fn apply_retention(session: &Session) -> Result<()> {
    let Some(retention) = session.workspace.settings.retention else {
        return Ok(());
    };
    let cutoff = session.store.now() - retention.delta();
    session.store.expire_oldest(cutoff)?;
    Ok(())
}
