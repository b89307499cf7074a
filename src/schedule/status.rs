//! The whole workspace at a glance, the same from `tools status` and the API.

use serde::Serialize;

use super::health::{Concern, Trouble};
use super::heartbeat::{self, Source};
use super::view::TriggerView;
use crate::clock::Timestamp;
use crate::domain::{Kind, Name, Status, Word};
use crate::error::Result;
use crate::store::{OpenRun, OwedCleanup, Pause, Queued, Retry};
use crate::workspace::Session;

const COMING_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Overview {
    /// Nothing needs a person.
    pub ok: bool,
    pub now: Timestamp,
    /// The gravest first.
    pub concerns: Vec<Concern>,
    pub scheduler: Scheduler,
    pub paused: Option<Pause>,
    pub running: Vec<OpenRun>,
    /// For approval, or for a place.
    pub waiting: Vec<OpenRun>,
    pub queued: Vec<Queued>,
    pub retries: Vec<Retry>,
    pub next: Vec<Coming>,
    #[serde(skip)]
    pub triggers: Vec<TriggerView>,
}

#[derive(Serialize)]
pub struct Scheduler {
    pub alive: bool,
    /// Some enabled trigger does nothing without one.
    pub needed: bool,
    pub last_seen_at: Option<Timestamp>,
    pub source: Option<Source>,
}

#[derive(Serialize)]
pub struct Coming {
    pub scheduled_for: Timestamp,
    pub trigger_name: Name,
    pub tool_name: Name,
}

impl Overview {
    pub fn of(session: &Session) -> Result<Self> {
        session.sync()?;
        let (store, now, triggers) = (
            &session.store,
            session.workspace.now(),
            TriggerView::all(session)?,
        );
        let beat = heartbeat::last(&session.workspace);
        let scheduler = Scheduler {
            alive: heartbeat::are_ticks_arriving(&session.workspace),
            needed: triggers
                .iter()
                .any(|view| view.trigger.enabled && view.trigger.needs_scheduler()),
            last_seen_at: beat.map(|beat| beat.at),
            source: beat.map(|beat| beat.source),
        };
        let (running, waiting): (Vec<_>, Vec<_>) = store
            .open_runs()?
            .into_iter()
            .partition(|run| run.status == Status::Running);

        let of_triggers = triggers.iter().flat_map(|view| &view.concerns);
        let mut concerns: Vec<Concern> = of_triggers
            .filter(|it| it.kind != Trouble::NoScheduler)
            .cloned()
            .collect();
        if scheduler.needed && !scheduler.alive {
            concerns.push(Concern {
                since: scheduler.last_seen_at,
                ..Concern::no_scheduler()
            });
        }
        concerns.extend(other_broken_files(session, &concerns)?);
        concerns.extend(
            waiting
                .iter()
                .filter(|run| run.status == Status::AwaitingApproval)
                .map(parked),
        );
        concerns.extend(store.owed_cleanups()?.iter().map(owed));
        concerns.sort_by_key(|concern| concern.kind);

        let mut next: Vec<Coming> = triggers.iter().filter_map(coming).collect();
        next.sort_by_key(|coming| coming.scheduled_for);
        next.truncate(COMING_SHOWN);
        Ok(Self {
            ok: concerns.is_empty(),
            paused: store.pause_at(now)?,
            queued: store.queued_jobs()?,
            retries: store.retries(None)?,
            now,
            concerns,
            scheduler,
            running,
            waiting,
            next,
            triggers,
        })
    }
}

/// One for each file that no trigger has named. A trigger that was never whole is among them.
fn other_broken_files(session: &Session, known: &[Concern]) -> Result<Vec<Concern>> {
    let mut concerns = Vec::new();
    for &kind in Kind::ALL {
        let mut problems = session.store.named_problems(kind)?;
        problems.dedup_by(|a, b| a.1.file == b.1.file);
        for (name, problem) in problems {
            let (trigger_name, tool_name) = if kind == Kind::Trigger {
                (name, None)
            } else {
                (None, name)
            };
            let concern = Concern {
                trigger_name,
                tool_name,
                ..Concern::broken(&problem)
            };
            concerns.extend(
                known
                    .iter()
                    .all(|other| other.message != concern.message)
                    .then_some(concern),
            );
        }
    }
    Ok(concerns)
}

fn parked(run: &OpenRun) -> Concern {
    let (id, message) = (
        run.run_id.short(),
        format!("{} waits for a decision", run.tool_name),
    );
    Concern {
        trigger_name: run.trigger_name.clone(),
        tool_name: Some(run.tool_name.clone()),
        run_id: Some(run.run_id),
        since: Some(run.since),
        ..Concern::new(
            Trouble::AwaitingApproval,
            message,
            format!("`tools approve {id}` or `tools deny {id}`"),
        )
    }
}

fn owed(cleanup: &OwedCleanup) -> Concern {
    let mut message = format!("{} is owed", cleanup.tool_name);
    if let Some(why) = &cleanup.hint {
        message = format!("{message}: {why}");
    }
    let id = cleanup.run_id.short();
    let hint = format!("`tools tick` runs it, and `tools runs cancel {id}` gives it up");
    Concern {
        tool_name: Some(cleanup.tool_name.clone()),
        run_id: Some(cleanup.run_id),
        since: Some(cleanup.since),
        ..Concern::new(Trouble::OwedCleanup, message, hint)
    }
}

fn coming(TriggerView { trigger, next, .. }: &TriggerView) -> Option<Coming> {
    Some(Coming {
        scheduled_for: (*next)?,
        trigger_name: trigger.name.clone(),
        tool_name: trigger.invokes.clone(),
    })
}
