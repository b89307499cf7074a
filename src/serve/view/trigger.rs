//! What a remote caller gets of a trigger: the fields of its file, and its diagnosis.

use serde::Serialize;

use super::status::ConcernView;
use super::{Redactor, RunView};
use crate::clock::{Timestamp, Zone};
use crate::domain::{
    CatchUp, Cause, CheckIn, Crons, Name, Object, Overlap, Proof, RunId, Span, Status,
    TemplateValue,
};
use crate::error::Result;
use crate::schedule::diagnosis::Obstacle;
use crate::schedule::dismiss::Dismissed;
use crate::schedule::view::TriggerReport;
use crate::store::{Slot, SlotState};

#[derive(Serialize)]
pub struct TriggerView {
    name: Name,
    display_name: Option<String>,
    description: Option<String>,
    enabled: bool,
    #[serde(flatten)]
    cause: CauseView,
    invokes: Name,
    scope: TemplateValue,
    approve: Vec<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    redo_stale: Option<usize>,
    template_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect_success_every: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expect_success_within: Option<Span>,
    #[serde(skip_serializing_if = "Object::is_empty")]
    unless: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    throttle: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_for: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    webhook: Option<WebhookView>,
    /// The name of the secret's variable, or true.
    #[serde(skip_serializing_if = "Option::is_none")]
    check_in: Option<CheckIn>,
    file: String,
    when: String,
    next_slot: Option<String>,
    next_run_at: Option<Timestamp>,
    obstacle: Option<Obstacle>,
    last_status: Option<Status>,
    last_run: Option<RunView>,
    last_success_at: Option<Timestamp>,
    health: &'static str,
    concerns: Vec<ConcernView>,
    undone_days: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slots: Option<Vec<SlotView>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum CauseView {
    Schedule {
        schedule_time: Option<String>,
        cron: Option<Crons>,
        #[serde(skip_serializing_if = "Option::is_none")]
        every: Option<Span>,
        timezone: Option<Zone>,
        catch_up: Option<CatchUp>,
        overlap: Overlap,
        #[serde(skip_serializing_if = "Option::is_none")]
        jitter: Option<Span>,
    },
    Event {
        event: Option<String>,
        event_filter: Object,
        watch: Option<String>,
    },
    CheckIn,
}

#[derive(Serialize)]
struct WebhookView {
    /// The name of the secret's variable.
    secret: String,
    verify: Proof,
}

#[derive(Serialize)]
struct SlotView {
    trigger_name: Name,
    scheduled_for: Timestamp,
    through: Timestamp,
    count: i64,
    state: SlotState,
    is_catch_up: bool,
    run_id: Option<RunId>,
    reason: Option<String>,
}

#[derive(Serialize)]
pub struct DismissedView {
    trigger_name: Name,
    days: Vec<Object>,
    changed: bool,
}

impl CauseView {
    fn new(cause: Cause) -> Self {
        match cause {
            Cause::CheckIn => Self::CheckIn,
            Cause::Schedule(timing) => Self::Schedule {
                schedule_time: timing.schedule_time,
                cron: timing.cron,
                every: timing.every,
                timezone: timing.timezone,
                catch_up: timing.catch_up,
                overlap: timing.overlap,
                jitter: timing.jitter,
            },
            Cause::Event {
                event,
                event_filter,
                watch,
            } => Self::Event {
                event,
                event_filter,
                watch,
            },
        }
    }
}

impl SlotView {
    fn new(slot: Slot) -> Self {
        Self {
            trigger_name: slot.trigger_name,
            scheduled_for: slot.scheduled_for,
            through: slot.through,
            count: slot.count,
            state: slot.state,
            is_catch_up: slot.is_catch_up,
            run_id: slot.run_id,
            reason: slot.reason,
        }
    }
}

impl DismissedView {
    pub fn new(dismissed: Dismissed) -> Self {
        Self {
            trigger_name: dismissed.trigger_name,
            days: dismissed.days,
            changed: dismissed.changed,
        }
    }
}

impl Redactor<'_> {
    pub fn trigger(&self, report: TriggerReport) -> Result<TriggerView> {
        let trigger = report.trigger;
        let of_slots = |slots: Vec<Slot>| slots.into_iter().map(SlotView::new).collect();
        Ok(TriggerView {
            name: trigger.name,
            display_name: trigger.display_name,
            description: trigger.description,
            enabled: trigger.enabled,
            cause: CauseView::new(trigger.cause),
            invokes: trigger.invokes,
            scope: trigger.scope,
            approve: trigger.approve,
            redo_stale: trigger.redo_stale,
            template_version: trigger.template_version,
            expect_success_every: trigger.expect_success_every,
            expect_success_within: trigger.expect_success_within,
            unless: trigger.unless,
            throttle: trigger.throttle,
            retry_for: trigger.retry_for,
            webhook: trigger.webhook.map(|webhook| WebhookView {
                secret: webhook.secret,
                verify: webhook.verify,
            }),
            check_in: trigger.check_in,
            file: report.file,
            when: report.when,
            next_slot: report.next_slot,
            next_run_at: report.next_run_at,
            obstacle: report.obstacle,
            last_status: report.last_status,
            last_run: report.last_run.map(|run| self.run(run)).transpose()?,
            last_success_at: report.last_success_at,
            health: report.health,
            concerns: self.concerns(report.concerns)?,
            undone_days: report.undone_days,
            slots: report.slots.map(of_slots),
        })
    }
}
