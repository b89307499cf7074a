//! What a remote caller gets of the workspace's status, whose concerns and open runs can quote a run's texts.

use serde::Serialize;

use super::Screen;
use crate::clock::Timestamp;
use crate::domain::{Name, RunId, Status, trigger_label};
use crate::error::Result;
use crate::schedule::health::{Concern, Trouble};
use crate::schedule::status::{Coming, Overview, Scheduler};
use crate::store::{OpenRun, Pause, Queued, Retry};

#[derive(Serialize)]
pub struct OverviewView {
    ok: bool,
    now: Timestamp,
    concerns: Vec<ConcernView>,
    scheduler: Scheduler,
    paused: Option<Pause>,
    running: Vec<OpenRunView>,
    waiting: Vec<OpenRunView>,
    queued: Vec<Queued>,
    retries: Vec<RetryView>,
    next: Vec<Coming>,
}

#[derive(Serialize)]
pub(super) struct ConcernView {
    kind: Trouble,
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

impl RetryView {
    fn new(retry: Retry) -> Self {
        Self {
            run_id: retry.run_id,
            trigger_name: retry.trigger_name,
            tool_name: retry.tool_name,
            due_at: retry.due_at,
        }
    }
}

impl Screen<'_> {
    pub fn overview(&self, overview: Overview) -> Result<OverviewView> {
        Ok(OverviewView {
            ok: overview.ok,
            now: overview.now,
            concerns: self.concerns(overview.concerns)?,
            scheduler: overview.scheduler,
            paused: overview.paused,
            running: self.open_runs(overview.running)?,
            waiting: self.open_runs(overview.waiting)?,
            queued: overview.queued,
            retries: overview.retries.into_iter().map(RetryView::new).collect(),
            next: overview.next,
        })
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
