//! Gathers all that the diagnosis of a trigger rests on. It reads, and decides nothing.

use super::rules::before_minute;
use super::{Rules, heartbeat};
use crate::clock::{Timestamp, Zone};
use crate::domain::{Kind, Problem, Run, Trigger};
use crate::error::{Code, Result};
use crate::store::{Cursor, HealthRecord, Pause, RunningSlot, SlowRun, UndoneDay};
use crate::workspace::{Session, WhenBroken};

pub struct TriggerFacts {
    pub trigger: Trigger,
    pub rules: Option<Rules>,
    /// `None` while the trigger is disabled, or has no schedule.
    pub cursor: Option<Cursor>,
    pub health_record: HealthRecord,
    pub undone_days: Vec<UndoneDay>,
    /// The latest failed run, while the trigger is failing and history still has that run.
    pub failed_run: Option<Run>,
    /// The oldest of the trigger's slots whose run is going on.
    pub going: Option<RunningSlot>,
    /// The oldest of the trigger's runs that take far longer than usual.
    pub slow: Option<SlowRun>,
    /// The first slot in the ledger since the trigger was enabled, and since it last showed that it was not overdue.
    pub unanswered_slot: Option<Timestamp>,
    /// The first error in the trigger's own file, and in its tool's.
    pub own_problem: Option<Problem>,
    pub tool_problem: Option<Problem>,
    pub tool: ToolState,
    /// The secret of the trigger's webhook or its pings, if that is not set.
    pub unset_secret: Option<String>,
    pub has_scheduler: bool,
    pub pause: Option<Pause>,
    /// The workspace's zone.
    pub zone: Zone,
    pub now: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ToolState {
    Enabled,
    Disabled,
    /// The tool has no valid definition.
    Missing,
}

impl TriggerFacts {
    pub fn of(session: &Session, trigger: Trigger) -> Result<Self> {
        let Session {
            store, workspace, ..
        } = session;
        let name = &trigger.name;
        let now = workspace.now();
        let mut tool = ToolState::Enabled;
        let mut tool_problem = None;
        if !trigger.is_check_in() {
            tool = match session.tool(&trigger.invokes, WhenBroken::UseLastGood) {
                Ok(entry) if entry.definition.enabled => ToolState::Enabled,
                Ok(_) => ToolState::Disabled,
                Err(error) if error.code == Code::Storage => return Err(error),
                Err(_) => ToolState::Missing,
            };
            tool_problem = store
                .problems_of(Kind::Tool, &trigger.invokes)?
                .into_iter()
                .next();
        }
        let cursor = store.cursor(name)?;
        let rules = match (Rules::of(session, &trigger), &cursor) {
            (Some(rules), Some(cursor)) => Some(rules.with_earlier(cursor, workspace.zone, now)),
            (rules, _) => rules,
        };
        let health_record = store.health_record(name)?;
        let failed_run = match health_record.failures {
            Some(failures) => store.run(failures.latest)?,
            None => None,
        };
        let mut unanswered_slot = None;
        if trigger.expect_success_within.is_some()
            && let Some(since) = health_record
                .answered_at()
                .max(health_record.enabled_at.map(before_minute))
        {
            unanswered_slot = store.first_slot_after(name, since)?;
        }
        let mut unset_secret = None;
        if let Some(secret) = trigger.secret()
            && !matches!(workspace.has_secret(None, secret), Ok(true))
        {
            unset_secret = Some(secret.to_owned());
        }
        Ok(Self {
            undone_days: store.undone_days(name)?,
            going: store.oldest_running_slot(name)?,
            own_problem: store.problems_of(Kind::Trigger, name)?.into_iter().next(),
            slow: store.slow_runs(Some(name))?.into_iter().next(),
            has_scheduler: heartbeat::are_ticks_arriving(workspace),
            // A pause here does not hold a job that runs elsewhere.
            pause: if trigger.is_check_in() {
                None
            } else {
                store.pause_at(now)?
            },
            zone: workspace.zone,
            trigger,
            rules,
            cursor,
            health_record,
            failed_run,
            unanswered_slot,
            tool,
            tool_problem,
            unset_secret,
            now,
        })
    }
}
