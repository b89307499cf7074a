//! The whole workspace at a glance, the same from `tools status` and the API.

use serde::Serialize;

use super::coming::Coming;
use super::concern::{Concern, ConcernKind};
use super::heartbeat::{self, SchedulerKind};
use super::view::TriggerReport;
use crate::clock::Timestamp;
use crate::domain::{Kind, Status, Word};
use crate::error::Result;
use crate::pipeline;
use crate::store::{Allowance, OpenRun, OwedCleanup, Pause, PendingRetry, Queued, Store};
use crate::workspace::Session;

const COMING_SHOWN: usize = 5;

#[derive(Serialize)]
pub struct Overview {
    /// Nothing needs a person.
    pub ok: bool,
    pub now: Timestamp,
    /// What needs a person, the gravest first.
    pub concerns: Vec<Concern>,
    pub scheduler: Scheduler,
    pub paused: Option<Pause>,
    pub running: Vec<OpenRun>,
    /// The runs that wait for approval, or for their turn.
    pub waiting: Vec<OpenRun>,
    pub queued: Vec<Queued>,
    pub retries: Vec<PendingRetry>,
    pub next: Vec<Coming>,
    #[serde(skip)]
    pub triggers: Vec<TriggerReport>,
}

#[derive(Serialize)]
pub struct Scheduler {
    pub alive: bool,
    /// Some enabled trigger, or a run for a set time, does nothing without one.
    pub needed: bool,
    pub last_seen_at: Option<Timestamp>,
    pub source: Option<SchedulerKind>,
}

impl Overview {
    /// On a full disk nothing can be committed, so the sync and the recovery of dead runs happen in a transaction that
    /// is rolled back.
    pub fn of(session: &Session) -> Result<Self> {
        let state_dir = &session.workspace.state_dir;
        if !Store::is_disk_full(state_dir) {
            return Self::gather(session, Vec::new());
        }
        let concern = Concern::new(
            ConcernKind::FullDisk,
            "the disk of the state folder is full, so runs cannot be recorded or started",
            "free some space there, for example with `tools prune`",
        );
        session.store.with_rollback(|_| {
            pipeline::recover(session)?;
            Self::gather(session, vec![concern])
        })
    }

    fn gather(session: &Session, mut concerns: Vec<Concern>) -> Result<Self> {
        session.sync()?;
        let Session {
            store, workspace, ..
        } = session;
        let now = workspace.now();
        let triggers = TriggerReport::all(session)?;
        let timed = store.timed_runs()?;
        let beat = heartbeat::last_seen(workspace);
        let needs_one =
            |report: &TriggerReport| report.trigger.enabled && report.trigger.needs_scheduler();
        let scheduler = Scheduler {
            alive: heartbeat::are_ticks_arriving(workspace),
            needed: !timed.is_empty() || triggers.iter().any(needs_one),
            last_seen_at: beat.map(|beat| beat.at),
            source: beat.map(|beat| beat.source),
        };
        let (running, waiting): (Vec<_>, Vec<_>) = store
            .open_runs()?
            .into_iter()
            .partition(|run| run.status == Status::Running);

        // A missing scheduler is reported once, below, and not for each trigger.
        for concern in triggers.iter().flat_map(|report| &report.concerns) {
            if concern.kind != ConcernKind::NoScheduler {
                concerns.push(concern.clone());
            }
        }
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
        let allowances = store.allowances(&workspace.settings.budget, workspace.today())?;
        concerns.extend(
            allowances
                .iter()
                .rfind(|allowance| allowance.is_used_up())
                .map(used_up),
        );
        concerns.sort_by_key(|concern| concern.kind);

        let mut next: Vec<Coming> = triggers.iter().filter_map(coming).collect();
        next.sort_by_key(|coming| coming.starts_at);
        next.truncate(COMING_SHOWN);
        next.extend(timed.into_iter().map(Coming::of_timed));
        next.sort_by_key(|coming| coming.starts_at);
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

/// A concern for each broken file that `known` does not cover, such as that of a trigger which has never been valid.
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
            if known.iter().all(|other| other.message != concern.message) {
                concerns.push(concern);
            }
        }
    }
    Ok(concerns)
}

fn parked(run: &OpenRun) -> Concern {
    let id = run.run_id.short();
    let message = format!("{} waits for a decision", run.tool_name);
    Concern {
        trigger_name: run.trigger_name.clone(),
        tool_name: Some(run.tool_name.clone()),
        run_id: Some(run.run_id),
        since: Some(run.since),
        ..Concern::new(
            ConcernKind::AwaitingApproval,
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
        ..Concern::new(ConcernKind::OwedCleanup, message, hint)
    }
}

fn used_up(allowance: &Allowance) -> Concern {
    Concern::new(
        ConcernKind::BudgetExceeded,
        allowance.refusal(),
        allowance.remedy(),
    )
}

fn coming(report: &TriggerReport) -> Option<Coming> {
    Some(Coming::of_slot(&report.trigger, report.next?))
}
