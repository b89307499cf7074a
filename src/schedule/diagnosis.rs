//! The diagnosis of a trigger: what is wrong with it, and when it will really run next.
//!
//! A diagnosis is a pure function of the `TriggerFacts`, so it is true although no scheduler runs, and the same wherever it is
//! shown.

use super::concern::{Concern, ConcernKind};
use super::facts::{ToolState, TriggerFacts};
use super::rules::{PlannedStart, before_minute};
use crate::clock::Timestamp;
use crate::domain::{Word, words};
use crate::store::{Cursor, UndoneDay};
use crate::workspace::DOTENV_FILE;
use crate::{limits, text};

/// How many undone days a concern lists by name.
const DAYS_NAMED: usize = 3;

words! {
    /// What keeps a trigger from starting a run, until a person acts.
    pub enum Obstacle {
        Disabled = "disabled",
        LostTool = "lost_tool",
        DisabledTool = "disabled_tool",
        /// The schedules are paused, with no end set.
        Paused = "paused",
        /// The trigger's next run is still shown, at the time when a scheduler would start it.
        NoScheduler = "no_scheduler",
    }
}

pub struct TriggerDiagnosis {
    /// The kind of the trigger's gravest concern, else `disabled`, `paused` or `ok`.
    pub health: &'static str,
    /// The trigger's concerns, the gravest first. A disabled trigger can have only one: a broken file.
    pub concerns: Vec<Concern>,
    pub obstacle: Option<Obstacle>,
    /// The trigger's next runs, the soonest first, and as many as were asked for.
    pub coming: Vec<PlannedStart>,
    pub overdue: Option<Overdue>,
}

/// A success that should have come by now.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Overdue {
    pub deadline: Timestamp,
    /// The slot that `expect_success_within` counted from, if that set the deadline.
    pub slot: Option<Timestamp>,
}

impl TriggerDiagnosis {
    pub fn of(facts: &TriggerFacts, runs_ahead: usize) -> Self {
        let trigger = &facts.trigger;
        let overdue = overdue(facts);
        let mut concerns = Vec::from_iter(facts.own_problem.as_ref().map(Concern::broken));
        if trigger.enabled {
            if lacks_scheduler(facts) {
                concerns.push(Concern::no_scheduler());
            }
            concerns.extend(about_tool(facts));
            concerns.extend(about_secret(facts));
            concerns.extend(about_failures(facts));
            concerns.extend(overdue.map(|overdue| about_overdue(facts, overdue)));
            concerns.extend(about_slow_run(facts));
            concerns.extend(about_undone_days(facts).or_else(|| about_miss(facts)));
            concerns.extend(about_pause(facts));
        }
        for concern in &mut concerns {
            concern.trigger_name = Some(trigger.name.clone());
            concern.tool_name = Some(trigger.invokes.clone());
        }
        concerns.sort_by_key(|concern| concern.kind);
        let obstacle = obstacle(facts);
        Self {
            health: match concerns.first() {
                Some(gravest) => gravest.kind.as_str(),
                None if !trigger.enabled => "disabled",
                None if facts.rules.is_some() && facts.pause.is_some() => "paused",
                None => "ok",
            },
            coming: match obstacle {
                None | Some(Obstacle::NoScheduler) => coming(facts, runs_ahead),
                Some(_) => Vec::new(),
            },
            concerns,
            obstacle,
            overdue,
        }
    }
}

impl Obstacle {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Disabled => "it is disabled",
            Self::LostTool => "its tool is missing",
            Self::DisabledTool => "its tool is disabled",
            Self::Paused => "the schedules are paused",
            Self::NoScheduler => "no scheduler is running",
        }
    }
}

fn lacks_scheduler(facts: &TriggerFacts) -> bool {
    facts.trigger.needs_scheduler() && !facts.has_scheduler
}

fn obstacle(facts: &TriggerFacts) -> Option<Obstacle> {
    let has_schedule = facts.rules.is_some() && !facts.trigger.is_check_in();
    let is_paused = facts
        .pause
        .as_ref()
        .is_some_and(|pause| pause.until.is_none());
    if !facts.trigger.enabled {
        Some(Obstacle::Disabled)
    } else if facts.tool == ToolState::Missing {
        Some(Obstacle::LostTool)
    } else if facts.tool == ToolState::Disabled {
        Some(Obstacle::DisabledTool)
    } else if has_schedule && is_paused {
        Some(Obstacle::Paused)
    } else if !facts.has_scheduler && (has_schedule || facts.trigger.watch().is_some()) {
        Some(Obstacle::NoScheduler)
    } else {
        None
    }
}

/// The time up to which the trigger's slots have been planned.
fn planned_until(cursor: &Cursor, now: Timestamp) -> Timestamp {
    let planned = cursor.planned_at.unwrap_or(before_minute(cursor.since));
    // A schedule waits for a clock that was set back, but not for one that was far ahead.
    if planned > now + limits::CLOCK_CORRECTION.delta() {
        return now;
    }
    planned
}

/// The trigger's next `count` runs. A check-in has no cursor, and no pause holds it.
fn coming(facts: &TriggerFacts, count: usize) -> Vec<PlannedStart> {
    let Some(rules) = &facts.rules else {
        return Vec::new();
    };
    let starts = if facts.trigger.is_check_in() {
        rules.starts(facts.now, None, facts.now)
    } else if let Some(cursor) = &facts.cursor {
        let planned = planned_until(cursor, facts.now);
        rules.starts(planned, facts.pause.as_ref(), facts.now)
    } else {
        return Vec::new();
    };
    starts.take(count).collect()
}

/// The earliest deadline that has passed.
fn overdue(facts: &TriggerFacts) -> Option<Overdue> {
    let enabled_at = facts.health_record.enabled_at?;
    let answered_at = facts.health_record.answered_at();
    let mut deadlines = Vec::new();
    if let Some(every) = facts.trigger.expect_success_every {
        deadlines.push(Overdue {
            deadline: answered_at.unwrap_or(enabled_at).max(enabled_at) + every.delta(),
            slot: None,
        });
    }
    if let Some(within) = facts.trigger.expect_success_within
        && let Some(rules) = &facts.rules
        && let Some(start) = start_of_slots(facts)
    {
        // The ledger knows the past slots, which an edit or another zone does not move.
        let unplanned = || rules.after(answered_at.unwrap_or(start).max(start)).next();
        if let Some(slot) = facts.unanswered_slot.or_else(unplanned) {
            deadlines.push(Overdue {
                deadline: slot + within.delta(),
                slot: Some(slot),
            });
        }
        // Where runs may overlap, a later slot's success does not answer for one that hangs.
        if let Some(going) = facts.going {
            deadlines.push(Overdue {
                deadline: going.deadline(within),
                slot: Some(going.slot),
            });
        }
    }
    deadlines.retain(|overdue| overdue.deadline < facts.now);
    deadlines.into_iter().min_by_key(|overdue| overdue.deadline)
}

/// The time after which the schedule, and not the ledger, says what its slots are.
fn start_of_slots(facts: &TriggerFacts) -> Option<Timestamp> {
    if facts.trigger.is_check_in() {
        // The job of this very minute may have come and gone before the trigger was seen.
        return facts
            .health_record
            .since
            .max(facts.health_record.enabled_at);
    }
    Some(planned_until(facts.cursor.as_ref()?, facts.now))
}

fn about_tool(facts: &TriggerFacts) -> Option<Concern> {
    if let Some(problem) = &facts.tool_problem {
        return Some(Concern::broken(problem));
    }
    let tool = &facts.trigger.invokes;
    let or_disable = format!("or use `tools disable {} --trigger`", facts.trigger.name);
    match facts.tool {
        ToolState::Enabled => None,
        ToolState::Disabled => Some(Concern::new(
            ConcernKind::DisabledTool,
            format!("it runs nothing, because the tool {tool} is disabled"),
            format!("use `tools enable {tool}`, {or_disable}"),
        )),
        ToolState::Missing => Some(Concern::new(
            ConcernKind::LostTool,
            format!("there is no tool named {tool}"),
            format!("bring it back, {or_disable}"),
        )),
    }
}

fn about_secret(facts: &TriggerFacts) -> Option<Concern> {
    let secret = facts.unset_secret.as_ref()?;
    let taker = if facts.trigger.is_check_in() {
        "it takes no pings"
    } else {
        "its webhook takes nothing"
    };
    Some(Concern::new(
        ConcernKind::Broken,
        format!("{taker}, because the secret {secret} is not set"),
        format!("add {secret}=… to {DOTENV_FILE}"),
    ))
}

fn about_failures(facts: &TriggerFacts) -> Option<Concern> {
    let failures = facts.health_record.failures?;
    let mut message = text::count(failures.count as usize, "failure");
    let mut hint = how_to_fire(facts);
    if let Some(run) = &facts.failed_run {
        let id = run.run_id.short();
        hint = format!("see `tools runs logs {id}`");
        if !facts.trigger.is_check_in() {
            hint += &format!(", then `tools runs retry {id}`");
        }
        if facts.health_record.succeeded_at.is_some() {
            hint = format!("`tools runs diff {id}` says what changed; {hint}");
        }
        if let Some(error) = run.error() {
            message = format!("{message}: {}", text::shorten(error, 200));
        }
    }
    Some(Concern {
        run_id: facts.failed_run.as_ref().map(|run| run.run_id),
        since: Some(failures.since),
        ..Concern::new(ConcernKind::Failing, message, hint)
    })
}

fn about_overdue(facts: &TriggerFacts, overdue: Overdue) -> Concern {
    let trigger = &facts.trigger;
    let minute = |time: Timestamp| time.with_timezone(&facts.zone).format("%Y-%m-%d %H:%M");
    let message = match (overdue.slot, trigger.expect_success_within) {
        (Some(slot), Some(within)) => format!(
            "a success is expected within {within} of each slot, and that of {} has had none",
            minute(slot)
        ),
        _ => {
            let every = trigger
                .expect_success_every
                .map(String::from)
                .unwrap_or_default();
            let last = match facts.health_record.succeeded_at {
                Some(last) => format!("the last was at {}", minute(last)),
                None => "it has had none".into(),
            };
            format!("a success is expected every {every}, and {last}")
        }
    };
    let hint = match facts.going {
        Some(going) => format!(
            "its run is still going: see `tools runs logs {}`",
            going.run_id.short()
        ),
        None => how_to_fire(facts),
    };
    Concern {
        since: Some(overdue.deadline),
        ..Concern::new(ConcernKind::Overdue, message, hint)
    }
}

fn about_slow_run(facts: &TriggerFacts) -> Option<Concern> {
    let slow = facts.slow.as_ref()?;
    let message = format!(
        "its run has been going for {}, and usually takes {}",
        text::duration(slow.running_seconds),
        text::duration(slow.usual_seconds)
    );
    let id = slow.run_id.short();
    let hint = format!("see `tools runs logs {id}`; `tools runs cancel {id}` ends it");
    Some(Concern {
        run_id: Some(slow.run_id),
        since: Some(slow.since),
        ..Concern::new(ConcernKind::Slow, message, hint)
    })
}

fn about_undone_days(facts: &TriggerFacts) -> Option<Concern> {
    // While the trigger is failing, the concern about its failures covers the days of those failures.
    let failing_since = facts.health_record.failures.map(|failures| failures.since);
    let is_told = |day: &UndoneDay| failing_since.is_some() && day.failed_at >= failing_since;
    let days: Vec<&UndoneDay> = facts
        .undone_days
        .iter()
        .filter(|day| !is_told(day))
        .collect();
    let first = days.first()?;
    let mut names: Vec<String> = days
        .iter()
        .take(DAYS_NAMED)
        .map(|day| day.in_words())
        .collect();
    if days.len() > DAYS_NAMED {
        names.push("…".into());
    }
    let message = format!(
        "{} not done ({}): {}",
        text::count(days.len(), "day"),
        names.join(", "),
        days.last()?.reason
    );
    Some(Concern {
        since: Some(first.slot),
        ..Concern::new(
            ConcernKind::Missed,
            message,
            how_to_make_up(facts, first.slot),
        )
    })
}

fn about_miss(facts: &TriggerFacts) -> Option<Concern> {
    let miss = facts.health_record.miss.as_ref()?;
    let noun = if facts.rules.is_some() {
        "slot"
    } else {
        "event"
    };
    let count = text::count(miss.count as usize, noun);
    let message = format!("{count} passed over: {}", miss.reason);
    let hint = how_to_make_up(facts, miss.scheduled_for);
    Some(Concern {
        since: Some(miss.scheduled_for),
        ..Concern::new(ConcernKind::Missed, message, hint)
    })
}

fn about_pause(facts: &TriggerFacts) -> Option<Concern> {
    facts.pause.as_ref()?;
    let rules = facts.rules.as_ref()?;
    let planned = planned_until(facts.cursor.as_ref()?, facts.now);
    let slot = rules.after(planned).next()?;
    if !rules.is_late(slot + limits::HELD_SLOT.delta(), facts.now) {
        return None;
    }
    Some(Concern {
        since: Some(slot),
        ..Concern::new(
            ConcernKind::Held,
            "its work is due, but the schedules are paused",
            "`tools resume` ends the pause",
        )
    })
}

fn how_to_fire(facts: &TriggerFacts) -> String {
    if facts.trigger.is_check_in() {
        return "look at the job where it runs, and at whether it can report here".into();
    }
    format!("`tools triggers fire {}` runs it now", facts.trigger.name)
}

fn how_to_make_up(facts: &TriggerFacts, first_slot: Timestamp) -> String {
    let name = &facts.trigger.name;
    let tool = &facts.trigger.invokes;
    let command = match &facts.rules {
        Some(rules) if rules.schedule.names_times() => {
            let from = rules.day_of(first_slot);
            format!("`tools backfill {tool} --trigger {name} --from {from}`")
        }
        _ => format!("`tools runs retry` of a run in `tools history {tool}`"),
    };
    format!("{command} makes up for it, and `tools triggers dismiss {name}` gives it up")
}
