//! Things that need a person.

use serde::Serialize;

use crate::clock::Timestamp;
use crate::domain::{Name, Problem, RunId, words};
use crate::workspace::include;

words! {
    /// The kinds of concern, the gravest first.
    pub enum ConcernKind {
        FullDisk = "full_disk",
        NoScheduler = "no_scheduler",
        Broken = "broken",
        LostTool = "lost_tool",
        DisabledTool = "disabled_tool",
        OwedCleanup = "owed_cleanup",
        BudgetExceeded = "budget_exceeded",
        Failing = "failing",
        Overdue = "overdue",
        Slow = "slow",
        Missed = "missed",
        Held = "held",
        AwaitingApproval = "awaiting_approval",
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Concern {
    pub kind: ConcernKind,
    pub trigger_name: Option<Name>,
    pub tool_name: Option<Name>,
    pub run_id: Option<RunId>,
    pub since: Option<Timestamp>,
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Concern {
    pub fn new(kind: ConcernKind, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            kind,
            trigger_name: None,
            tool_name: None,
            run_id: None,
            since: None,
            message: message.into(),
            hint: hint.into(),
        }
    }

    pub fn no_scheduler() -> Self {
        Self::new(
            ConcernKind::NoScheduler,
            "nothing is running the schedules",
            "use `tools cron install` or `tools daemon`",
        )
    }

    pub fn broken(problem: &Problem) -> Self {
        let hint = if include::is_checked_by_validate(&problem.file) {
            "`tools validate` says more"
        } else {
            "`tools sync` says more"
        };
        let what = format!("{}: {}", problem.place(), problem.message);
        Self::new(ConcernKind::Broken, what, hint)
    }
}
