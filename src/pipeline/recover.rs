//! Ends runs from outside: when their process died, their approval expired, or someone cancels them.

use std::path::PathBuf;
use std::time::Duration;

use super::{gate, record};
use crate::clock;
use crate::domain::{Run, RunId, Span, Status};
use crate::error::{Context, Error, Result};
use crate::process;
use crate::stop::Stop;
use crate::store::{OpenTree, Verdict};
use crate::workspace::{Session, Workspace};

/// Longer than a command's grace period.
const CANCEL_WAIT: Span = Span::seconds(30);

/// Gives every abandoned or expired tree its final status. One indexed read when there is none.
pub fn recover(session: &Session) -> Result<()> {
    recover_trees(session).map(drop)
}

/// Like `recover`, and gives the roots of the trees that it ended.
pub fn recover_trees(session: &Session) -> Result<Vec<Run>> {
    let (store, mut ended) = (&session.store, Vec::new());
    let trees = store.open_trees()?;
    for tree in
        trees.iter().filter(|tree| tree.status != Status::AwaitingApproval && !store.is_alive(tree.owner))
    {
        ended.extend(interrupt(session, tree)?.then_some(tree.cid));
    }
    if trees.iter().any(|tree| tree.status == Status::AwaitingApproval) {
        for request in store.waiting_approvals()?.iter().filter(|request| request.expires_at <= clock::now())
        {
            let Some(call) = store.run(request.run_id)? else { continue };
            let is_closed = record::close_tree(
                store,
                call.cid,
                Status::Denied,
                "the request for approval expired",
                |root| {
                    Ok(root.status == Status::AwaitingApproval
                        && store.decide(call.run_id, &gate::decision(Verdict::Expired, "expiry"))?)
                },
            )?;
            ended.extend(is_closed.then_some(call.cid));
        }
    }
    ended.into_iter().filter_map(|cid| store.run(cid).transpose()).collect()
}

/// The processes go first: if this process dies too, the tree is still open and the next one tries again.
fn interrupt(session: &Session, tree: &OpenTree) -> Result<bool> {
    let store = &session.store;
    let is_abandoned = |root: &Run| {
        Ok(matches!(root.status, Status::Queued | Status::Running)
            && store.owner_of(root.cid)? == Some(tree.owner))
    };
    let Some(root) = store.run(tree.cid)? else { return Ok(false) };
    if !is_abandoned(&root)? {
        return Ok(false);
    }
    let root = store.with_children(root)?;
    let running = root.tree().into_iter().filter(|run| run.status == Status::Running);
    process::end_abandoned(
        &running.map(|run| Ok((run.run_id, store.process_group(run.run_id)?))).collect::<Result<Vec<_>>>()?,
    );
    record::close_tree(
        store,
        tree.cid,
        Status::Interrupted,
        "the process that was running it died",
        is_abandoned,
    )
}

pub(super) fn cancel_file(workspace: &Workspace, run_id: RunId) -> PathBuf {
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
        if store.run(run.cid)?.is_some_and(|root| root.status == Status::AwaitingApproval) {
            let is_parked = |root: &Run| withdraw_requests(session, root);
            record::close_tree(store, run.cid, Status::Cancelled, "cancelled", is_parked)?;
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

/// Records who cancelled what `root`'s tree waits for, and says whether it was parked.
fn withdraw_requests(session: &Session, root: &Run) -> Result<bool> {
    if root.status != Status::AwaitingApproval {
        return Ok(false);
    }
    for call in session.store.with_children(root.clone())?.tree() {
        session.store.decide(call.run_id, &gate::decision(Verdict::Cancelled, "cancel"))?;
    }
    Ok(true)
}

/// Removes a few of the runs that are older than the `retention` setting.
pub fn apply_retention(session: &Session) -> Result<()> {
    let Some(retention) = session.workspace.settings.retention else { return Ok(()) };
    session.store.expire_oldest(clock::now() - retention.delta()).map(drop)
}
