//! What a remote caller gets of a run, with its approvals, its transcript and its tool.

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::{Value, json};

use super::message::MessageView;
use super::redactor::Redactor;
use crate::clock::{self, Timestamp};
use crate::domain::{
    Approval, CallKey, ForEachItem, Name, Object, RemoteCaller, Run, RunId, SkipReason, Status,
    StepList, Usage,
};
use crate::error::Result;
use crate::store::{
    ApprovalRecord, ApprovalVerdict, RunDetail, StatusChange, StepDetail, Transcript, WaitingCall,
};
use crate::workspace::view::{ToolDetail, ToolView};

#[derive(Serialize)]
pub struct RunView {
    pub run_id: RunId,
    pub tool_name: Name,
    display_name: String,
    trigger_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller: Option<RemoteCaller>,
    pub status: Status,
    skip_reason: Option<SkipReason>,
    scope: Object,
    /// `None` in lists of runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    pub error: Option<String>,
    pub hint: Option<String>,
    rerun_reason: Option<String>,
    exit_code: Option<i32>,
    queued_at: String,
    started_at: Option<String>,
    completed_at: Option<String>,
    duration_seconds: Option<f64>,
    scheduled_for: Option<Timestamp>,
    parent_run_id: Option<RunId>,
    cid: RunId,
    call: Option<CallKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<ForEachItem>,
    attempts: u32,
    session_id: Option<String>,
    card_id: Option<String>,
    container_slug: Option<String>,
    ran_on: Option<String>,
    retry_of: Option<RunId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    kept: bool,
    output_truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_missing: Option<String>,
    #[serde(flatten)]
    usage: Usage,
    cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<Vec<RunView>>,
    /// Why the run's texts are left out, if they are.
    #[serde(skip)]
    pub withheld: Option<&'static str>,
}

impl RunView {
    fn new(run: Run, withheld: Option<&'static str>) -> Self {
        let of_calls = |calls: Vec<Run>| {
            let views = calls.into_iter().map(|call| Self::new(call, withheld));
            views.collect()
        };
        let mut view = Self {
            trigger_name: run.trigger_label().to_owned(),
            status: run.status(),
            skip_reason: run.skip_reason(),
            error: run.error().map(str::to_owned),
            run_id: run.run_id,
            tool_name: run.tool_name,
            display_name: run.display_name,
            caller: run.caller,
            scope: run.scope,
            output: Some(run.output),
            hint: run.hint,
            rerun_reason: run.rerun_reason,
            exit_code: run.exit_code,
            queued_at: clock::format_timestamp(run.queued_at),
            started_at: run.started_at.map(clock::format_timestamp),
            completed_at: run.state.ended_at().map(clock::format_timestamp),
            duration_seconds: run.duration_seconds,
            scheduled_for: run.scheduled_for,
            parent_run_id: run.parent_run_id,
            cid: run.cid,
            call: run.call,
            item: run.item,
            attempts: run.attempts,
            session_id: run.session_id,
            card_id: run.card_id,
            container_slug: run.container_slug,
            ran_on: run.ran_on,
            retry_of: run.retry_of,
            kept: run.kept,
            output_truncated: run.output_truncated,
            log_missing: run.log_missing,
            usage: run.usage,
            cost: run.cost,
            children: run.children.map(of_calls),
            withheld,
        };
        if let Some(why) = withheld {
            view.withhold_texts(why);
        }
        view
    }

    fn withhold_texts(&mut self, why: &str) {
        keep_only_days(&mut self.scope);
        // A card's subject is part of its id, and is the run's text.
        self.card_id.take_if(|id| id.split(':').count() > 3);
        if let Some(item) = &mut self.item {
            item.name.clear();
        }
        self.output = Some(Value::Null);
        self.hint = Some(why.into());
        replace_text(&mut self.error, why);
        replace_text(&mut self.rerun_reason, why);
        replace_text(&mut self.ran_on, why);
    }
}

#[derive(Serialize)]
pub struct DetailView {
    #[serde(flatten)]
    run: RunView,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    approvals: Vec<ApprovalView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepView>,
    /// The run was asked to end, and has not yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stopping: bool,
    /// The run came from `tools exec` or a ping, so it cannot be retried.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_no_tool: bool,
}

/// A step as the tool's definition has it, with its status. It holds none of the run's texts.
#[derive(Serialize)]
pub struct StepView {
    list: StepList,
    id: String,
    label: String,
    needs: Vec<String>,
    status: Option<Status>,
    run_ids: Vec<RunId>,
}

impl StepView {
    pub fn new(step: StepDetail) -> Self {
        Self {
            list: step.list,
            id: step.id,
            label: step.label,
            needs: step.needs,
            status: step.status,
            run_ids: step.run_ids,
        }
    }
}

#[derive(Serialize)]
pub struct ToolDetailView {
    /// This comes from the tool's file.
    #[serde(flatten)]
    definition: ToolView,
    calls: Vec<Name>,
    called_by: Vec<Name>,
    triggers: Vec<Name>,
    run_count: i64,
    last_run: Option<RunView>,
}

#[derive(Serialize)]
pub struct WaitingView {
    #[serde(flatten)]
    call: RunView,
    digest: String,
    approval: ApprovalView,
    #[serde(skip_serializing_if = "Option::is_none")]
    said: Option<String>,
    /// Whether this caller may decide the call. It is given only to a caller with limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_decide: Option<bool>,
    /// Set for a call that writes a definition, if this caller could at most deny it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_not_approve: Option<&'static str>,
}

#[derive(Serialize)]
struct ApprovalView {
    run_id: RunId,
    policy: Approval,
    digest: String,
    requested_at: Timestamp,
    expires_at: Timestamp,
    preview: Value,
    decision: Option<DecisionView>,
}

#[derive(Serialize)]
struct DecisionView {
    verdict: ApprovalVerdict,
    by: String,
    at: Timestamp,
    via: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl ApprovalView {
    fn new(record: ApprovalRecord, is_withheld: bool) -> Self {
        let digest = record.public_digest();
        let decision = record.decision.map(|decision| DecisionView {
            verdict: decision.verdict,
            by: decision.by,
            at: decision.at,
            via: decision.via,
            reason: if is_withheld { None } else { decision.reason },
        });
        Self {
            run_id: record.run_id,
            policy: record.policy,
            digest,
            requested_at: record.requested_at,
            expires_at: record.expires_at,
            preview: if is_withheld {
                json!({})
            } else {
                record.preview
            },
            decision,
        }
    }
}

#[derive(Serialize)]
pub struct TranscriptView {
    run_id: RunId,
    tool_name: Name,
    status: Status,
    error: Option<String>,
    session_id: Option<String>,
    #[serde(flatten)]
    usage: Usage,
    messages: Vec<MessageView>,
}

/// A change of status, in the form of a line of `run --events`.
#[derive(Serialize)]
#[serde(tag = "type", rename = "tool_call")]
pub struct ChangeView {
    ts: String,
    name: Name,
    args: Object,
    status: Status,
    cid: RunId,
    run_id: RunId,
    parent_run_id: Option<RunId>,
}

impl Redactor<'_> {
    pub fn run(&self, run: Run) -> Result<RunView> {
        let withheld = self.withholds(run.cid)?;
        Ok(RunView::new(run, withheld))
    }

    pub fn listed_run(&self, run: Run) -> Result<RunView> {
        Ok(RunView {
            output: None,
            ..self.run(run)?
        })
    }

    pub fn detail(&self, detail: RunDetail) -> Result<DetailView> {
        let withheld = self.withholds(detail.run.cid)?;
        let view = |record| ApprovalView::new(record, withheld.is_some());
        Ok(DetailView {
            run: RunView::new(detail.run, withheld),
            approvals: detail.approvals.into_iter().map(view).collect(),
            steps: Vec::new(),
            stopping: false,
            has_no_tool: false,
        })
    }

    pub fn waiting(&self, waiting: WaitingCall) -> Result<WaitingView> {
        let withheld = self.withholds(waiting.call.cid)?;
        Ok(WaitingView {
            call: RunView::new(waiting.call, withheld),
            digest: waiting.digest,
            approval: ApprovalView::new(waiting.approval, withheld.is_some()),
            said: if withheld.is_some() {
                None
            } else {
                waiting.said
            },
            may_decide: None,
            why_not_approve: None,
        })
    }

    pub fn transcript(&self, run: Run) -> Result<TranscriptView> {
        let withheld = self.withholds(run.cid)?;
        let whole: Transcript = self.store.transcript(run)?;
        let mut view = TranscriptView {
            run_id: whole.run_id,
            tool_name: whole.tool_name,
            status: whole.status,
            error: whole.error,
            session_id: whole.session_id,
            usage: whole.usage,
            messages: whole.messages.into_iter().map(MessageView::new).collect(),
        };
        if let Some(why) = withheld {
            replace_text(&mut view.error, why);
            view.messages.clear();
        }
        Ok(view)
    }

    pub fn change(&self, mut change: StatusChange) -> Result<ChangeView> {
        if self.withholds(change.cid)?.is_some() {
            keep_only_days(&mut change.args);
        }
        Ok(ChangeView {
            ts: change.ts,
            name: change.name,
            args: change.args,
            status: change.status,
            cid: change.cid,
            run_id: change.run_id,
            parent_run_id: change.parent_run_id,
        })
    }

    pub fn tool(&self, mut tool: ToolDetail) -> Result<ToolDetailView> {
        tool.called_by
            .retain(|caller| self.visibility.includes_tool(caller));
        Ok(ToolDetailView {
            definition: tool.view,
            calls: tool.calls,
            called_by: tool.called_by,
            triggers: tool.triggers,
            run_count: tool.run_count,
            last_run: tool.last_run.map(|run| self.run(run)).transpose()?,
        })
    }
}

/// Puts `why` in place of a text, if there is one.
fn replace_text(text: &mut Option<String>, why: &str) {
    if let Some(text) = text {
        *text = why.into();
    }
}

/// Removes each value of an input that is not a date.
fn keep_only_days(input: &mut Object) {
    let is_day = |text: &str| text.parse::<NaiveDate>().is_ok();
    input.retain(|_, value| value.as_str().is_some_and(is_day));
}
