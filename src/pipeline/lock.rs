//! `lock`: one holder at a time, across processes. A run holds its lock until it has a final status.

use std::time::{Duration, Instant};

use super::frontend::Update;
use super::record::Record;
use super::recover;
use super::tree::Tree;
use crate::domain::{Lock, Otherwise, RunId, Status, Variables};
use crate::error::{Code, Error, Result};
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Contender, Store, Transaction};

const POLL: Duration = Duration::from_millis(40);

pub enum Turn {
    Come,
    Skipped,
    /// The holder is parked in the same tree, which cannot be approved while this run goes on waiting.
    Parked,
}

/// Waiters take their turns in the order in which they came. `above` are the holders that wait for this run.
pub fn wait_for_turn(
    tree: &Tree,
    record: &Record,
    lock: &Lock,
    variables: &Variables,
    above: &[RunId],
    stop: &Stop,
) -> Result<Turn> {
    let (session, frontend) = (tree.recorder.session, &tree.recorder.frontend);
    let (store, (run_id, cid)) = (&session.store, record.update(|run| (run.run_id, run.cid)));
    let name = lock
        .name
        .render(variables)
        .map_err(|error| error.within("lock"))?;
    let name = &tree.recorder.mask.text(&name);
    record.update(|run| (run.status, run.hint) = (Status::Queued, None));
    record.save()?;
    let line = &line_for(store, name, above)?;
    let (start, mut told) = (Instant::now(), None);
    loop {
        let take = |tx: &Transaction| take_or_queue(tx, line, run_id);
        let Some(ahead) = store.write(Durability::Normal, take)? else {
            return Ok(Turn::Come);
        };
        let holder = format!("{} (run {})", ahead.tool_name, ahead.run_id.short());
        let parked = if ahead.status == Status::AwaitingApproval {
            ", which awaits approval"
        } else {
            ""
        };
        let held = format!("lock `{name}` is held by {holder}{parked}");
        if let Some(wait) = lock.wait.filter(|wait| start.elapsed() >= wait.duration()) {
            if lock.otherwise == Otherwise::Skip {
                record.update(|run| run.hint = Some(held));
                return Ok(Turn::Skipped);
            }
            let hint = format!("`tools runs cancel {}` ends that run", ahead.run_id.short());
            return Err(
                Error::new(Code::TimedOut, format!("timed out after {wait}: {held}")).hint(hint),
            );
        }
        if ahead.cid == cid && ahead.status == Status::AwaitingApproval {
            record.update(|run| run.hint = Some(held));
            return Ok(Turn::Parked);
        }
        if told.as_ref() != Some(&held) {
            record.update(|run| run.hint = Some(format!("waiting: {held}")));
            record.save_quietly()?;
            record.update(|run| frontend.send(Update::Waiting(run)));
            told = Some(held);
        }
        // Only reads, until something has changed.
        while store
            .contenders(line)?
            .iter()
            .any(|it| (it.run_id, it.status) == (ahead.run_id, ahead.status))
            && lock
                .wait
                .is_none_or(|wait| start.elapsed() < wait.duration())
        {
            stop.sleep(POLL)?;
            recover::recover(session)?;
        }
    }
}

/// The calls of a holder do not wait for it, but they do for each other, in a line of their own.
fn line_for(store: &Store, name: &str, above: &[RunId]) -> Result<String> {
    let holder = store
        .contenders(name)?
        .into_iter()
        .find(|it| it.is_held && above.contains(&it.run_id));
    holder.map_or(Ok(name.to_owned()), |it| {
        line_for(store, &format!("{name}\n{}", it.run_id), above)
    })
}

/// Gives the run that is ahead of this one, if there is one.
fn take_or_queue(tx: &Transaction, name: &str, run_id: RunId) -> Result<Option<Contender>> {
    let mut line = tx.contenders(name)?;
    if !line.iter().any(|it| it.run_id == run_id) {
        tx.queue_for_lock(name, run_id)?;
    }
    // A waiter that has parked could not take its turn.
    line.retain(|it| it.is_held || it.status != Status::AwaitingApproval);
    line.sort_by_key(|it| !it.is_held);
    let ahead = line
        .into_iter()
        .next()
        .filter(|first| first.run_id != run_id);
    if ahead.is_none() {
        tx.hold_lock(name, run_id)?;
    }
    Ok(ahead)
}
