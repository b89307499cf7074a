//! What a remote caller gets of the workspace's status, whose concerns and open runs can quote a run's texts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Redactor;
use crate::clock::Timestamp;
use crate::domain::{Name, RunId, Status, trigger_label};
use crate::error::Result;
use crate::schedule::coming::Coming;
use crate::schedule::concern::{Concern, ConcernKind};
use crate::schedule::heartbeat::SchedulerKind;
use crate::schedule::status::Overview;
use crate::store::{JobKind, OpenRun, Pause, PendingRetry, Queued};

#[derive(Serialize)]
pub struct OverviewView {
    ok: bool,
    now: Timestamp,
    concerns: Vec<ConcernView>,
    scheduler: SchedulerView,
    paused: Option<PauseView>,
    running: Vec<OpenRunView>,
    waiting: Vec<OpenRunView>,
    queued: Vec<QueuedView>,
    retries: Vec<RetryView>,
    next: Vec<ComingView>,
}

#[derive(Serialize)]
pub(super) struct ConcernView {
    kind: ConcernKind,
    trigger_name: Option<Name>,
    tool_name: Option<Name>,
    run_id: Option<RunId>,
    since: Option<Timestamp>,
    message: String,
    hint: String,
}

#[derive(Serialize)]
struct OpenRunView {
    run_id: RunId,
    tool_name: Name,
    trigger_name: String,
    status: Status,
    since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
}

#[derive(Serialize)]
struct RetryView {
    run_id: RunId,
    trigger_name: Name,
    tool_name: Name,
    due_at: Timestamp,
}

#[derive(Serialize)]
struct SchedulerView {
    alive: bool,
    needed: bool,
    last_seen_at: Option<Timestamp>,
    source: Option<SchedulerKind>,
}

#[derive(Serialize)]
pub struct PauseView {
    since: Timestamp,
    until: Option<Timestamp>,
    reason: Option<String>,
}

#[derive(Serialize)]
struct QueuedView {
    kind: JobKind,
    name: Name,
    count: u32,
}

#[derive(Serialize)]
struct ComingView {
    scheduled_for: Timestamp,
    starts_at: Timestamp,
    trigger_name: String,
    tool_name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<RunId>,
}

impl PauseView {
    pub fn new(pause: Pause) -> Self {
        Self {
            since: pause.since,
            until: pause.until,
            reason: pause.reason,
        }
    }
}

impl QueuedView {
    fn new(lane: Queued) -> Self {
        Self {
            kind: lane.kind,
            name: lane.name,
            count: lane.count,
        }
    }
}

impl ComingView {
    fn new(coming: Coming) -> Self {
        Self {
            scheduled_for: coming.scheduled_for,
            starts_at: coming.starts_at,
            trigger_name: trigger_label(coming.trigger_name.as_ref()).to_owned(),
            tool_name: coming.tool_name,
            run_id: coming.run_id,
        }
    }
}

impl RetryView {
    fn new(retry: PendingRetry) -> Self {
        Self {
            run_id: retry.run_id,
            trigger_name: retry.trigger_name,
            tool_name: retry.tool_name,
            due_at: retry.due_at,
        }
    }
}

impl Redactor<'_> {
    pub fn overview(&self, mut overview: Overview) -> Result<OverviewView> {
        if !self.visibility.is_unrestricted() {
            self.narrow(&mut overview);
        }
        Ok(OverviewView {
            ok: overview.ok,
            now: overview.now,
            concerns: self.concerns(overview.concerns)?,
            scheduler: SchedulerView {
                alive: overview.scheduler.alive,
                needed: overview.scheduler.needed,
                last_seen_at: overview.scheduler.last_seen_at,
                source: overview.scheduler.source,
            },
            paused: overview.paused.map(PauseView::new),
            running: self.open_runs(overview.running)?,
            waiting: self.open_runs(overview.waiting)?,
            queued: overview.queued.into_iter().map(QueuedView::new).collect(),
            retries: overview.retries.into_iter().map(RetryView::new).collect(),
            next: overview.next.into_iter().map(ComingView::new).collect(),
        })
    }

    /// Keeps only what is about the visible tools, or about the machine.
    fn narrow(&self, overview: &mut Overview) {
        let visibility = &self.visibility;
        let triggers = overview.triggers.iter().map(|report| &report.trigger);
        let invoked: BTreeMap<&Name, &Name> = triggers
            .map(|trigger| (&trigger.name, &trigger.invokes))
            .collect();
        overview.concerns.retain(|concern| {
            let of_trigger = concern
                .trigger_name
                .as_ref()
                .and_then(|name| invoked.get(name).copied());
            match concern.tool_name.as_ref().or(of_trigger) {
                Some(tool) => visibility.includes_tool(tool),
                None => matches!(
                    concern.kind,
                    ConcernKind::FullDisk | ConcernKind::NoScheduler | ConcernKind::BudgetExceeded
                ),
            }
        });
        overview.ok = overview.concerns.is_empty();
        overview
            .running
            .retain(|run| visibility.includes_tool(&run.tool_name));
        overview
            .waiting
            .retain(|run| visibility.includes_tool(&run.tool_name));
        overview.queued.retain(|lane| {
            visibility.includes_tool(invoked.get(&lane.name).copied().unwrap_or(&lane.name))
        });
        overview
            .retries
            .retain(|retry| visibility.includes_tool(&retry.tool_name));
        overview
            .next
            .retain(|coming| visibility.includes_tool(&coming.tool_name));
    }

    pub(super) fn concerns(&self, concerns: Vec<Concern>) -> Result<Vec<ConcernView>> {
        let mut views = Vec::new();
        for concern in concerns {
            let mut message = concern.message;
            // A concern about a root quotes its error.
            if let Some(root) = concern.run_id
                && let Some(why) = self.withholds(root)?
            {
                message = why.into();
            }
            views.push(ConcernView {
                kind: concern.kind,
                trigger_name: concern.trigger_name,
                tool_name: concern.tool_name,
                run_id: concern.run_id,
                since: concern.since,
                message,
                hint: concern.hint,
            });
        }
        Ok(views)
    }

    fn open_runs(&self, roots: Vec<OpenRun>) -> Result<Vec<OpenRunView>> {
        let mut views = Vec::new();
        for root in roots {
            let mut hint = root.hint;
            // The hint of a run that waits names its lock, which may be made of its input.
            if hint.is_some()
                && let Some(why) = self.withholds(root.run_id)?
            {
                hint = Some(why.into());
            }
            views.push(OpenRunView {
                run_id: root.run_id,
                tool_name: root.tool_name,
                trigger_name: trigger_label(root.trigger_name.as_ref()).to_owned(),
                status: root.status,
                since: root.since,
                hint,
            });
        }
        Ok(views)
    }
}
