//! What is wrong with a trigger. It is worked out when asked, so it is true although no scheduler runs.

use serde::Serialize;

use crate::clock::Timestamp;
use crate::domain::{Kind, Name, Problem, RunId, Trigger, words};
use crate::error::Result;
use crate::store::Standing;
use crate::text;
use crate::workspace::{DOTENV_FILE, Session};

words! {
    /// The gravest first.
    pub enum Trouble {
        NoScheduler = "no_scheduler",
        Broken = "broken",
        LostTool = "lost_tool",
        OwedCleanup = "owed_cleanup",
        Failing = "failing",
        Overdue = "overdue",
        Missed = "missed",
        AwaitingApproval = "awaiting_approval",
    }
}

/// Something that needs a person.
#[derive(Debug, Clone, Serialize)]
pub struct Concern {
    pub kind: Trouble,
    pub trigger_name: Option<Name>,
    pub tool_name: Option<Name>,
    pub run_id: Option<RunId>,
    pub since: Option<Timestamp>,
    pub message: String,
    /// What to do about it.
    pub hint: String,
}

impl Concern {
    pub fn new(kind: Trouble, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (message.into(), hint.into());
        Self {
            kind,
            trigger_name: None,
            tool_name: None,
            run_id: None,
            since: None,
            message,
            hint,
        }
    }

    pub fn no_scheduler() -> Self {
        Self::new(
            Trouble::NoScheduler,
            "nothing is running the schedules",
            "use `tools cron install` or `tools daemon`",
        )
    }

    pub fn broken(problem: &Problem) -> Self {
        Self::new(
            Trouble::Broken,
            format!("{}: {}", problem.place(), problem.message),
            "`tools validate` says more",
        )
    }
}

/// The gravest first. A disabled trigger has none but a broken file.
pub fn concerns_of(
    session: &Session,
    trigger: &Trigger,
    standing: &Standing,
    has_scheduler: bool,
) -> Result<Vec<Concern>> {
    let mut concerns = Vec::from_iter(
        session
            .store
            .problems_of(Kind::Trigger, &trigger.name)?
            .first()
            .map(Concern::broken),
    );
    if trigger.enabled {
        concerns.extend((trigger.needs_scheduler() && !has_scheduler).then(Concern::no_scheduler));
        concerns.extend(about_tool(session, trigger)?);
        concerns.extend(about_secret(session, trigger));
        concerns.extend(about_runs(session, trigger, standing)?);
    }
    for concern in &mut concerns {
        (concern.trigger_name, concern.tool_name) =
            (Some(trigger.name.clone()), Some(trigger.invokes.clone()));
    }
    concerns.sort_by_key(|concern| concern.kind);
    Ok(concerns)
}

fn about_tool(session: &Session, trigger: &Trigger) -> Result<Option<Concern>> {
    let (store, tool) = (&session.store, &trigger.invokes);
    if let Some(problem) = store.problems_of(Kind::Tool, tool)?.first() {
        return Ok(Some(Concern::broken(problem)));
    }
    Ok(store.home_of(Kind::Tool, tool)?.is_none().then(|| {
        let hint = format!(
            "bring it back, or use `tools disable {} --trigger`",
            trigger.name
        );
        Concern::new(
            Trouble::LostTool,
            format!("there is no tool named {tool}"),
            hint,
        )
    }))
}

fn about_secret(session: &Session, trigger: &Trigger) -> Option<Concern> {
    let secret = &trigger.webhook.as_ref()?.secret;
    session
        .workspace
        .variable(secret)
        .ok()
        .flatten()
        .is_none()
        .then(|| {
            let message =
                format!("its webhook takes nothing, because the secret {secret} is not set");
            Concern::new(
                Trouble::Broken,
                message,
                format!("add {secret}=… to {DOTENV_FILE}"),
            )
        })
}

fn about_runs(session: &Session, trigger: &Trigger, standing: &Standing) -> Result<Vec<Concern>> {
    let (name, zone, mut concerns) = (&trigger.name, session.workspace.zone, Vec::new());
    let minute = |time: Timestamp| time.with_timezone(&zone).format("%Y-%m-%d %H:%M");
    let fire = format!("`tools triggers fire {name}` runs it now");
    if let Some(failures) = standing.failures {
        let (run, id) = (session.store.run(failures.latest)?, failures.latest.short());
        let why = run
            .as_ref()
            .and_then(|run| run.error())
            .map(|error| format!(": {}", text::shorten(error, 200)));
        let message = format!(
            "{}{}",
            text::count(failures.count as usize, "failure"),
            why.unwrap_or_default()
        );
        let hint = match run {
            Some(_) => format!("see `tools runs logs {id}`, then `tools runs retry {id}`"),
            None => fire.clone(),
        };
        let (run_id, since) = (run.map(|run| run.run_id), Some(failures.since));
        concerns.push(Concern {
            run_id,
            since,
            ..Concern::new(Trouble::Failing, message, hint)
        });
    }
    if let Some(every) = trigger.expect_success_every
        && let since @ Some(_) = standing
            .deadline(every)
            .filter(|deadline| *deadline < session.workspace.now())
    {
        let last = standing
            .succeeded_at
            .map_or("it has had none".into(), |last| {
                format!("the last was at {}", minute(last))
            });
        let message = format!("a success is expected every {every}, and {last}");
        concerns.push(Concern {
            since,
            ..Concern::new(Trouble::Overdue, message, fire)
        });
    }
    if let Some(miss) = &standing.miss {
        let message = format!(
            "{} passed over: {}",
            text::count(miss.count as usize, "slot"),
            miss.reason
        );
        let from = miss
            .scheduled_for
            .with_timezone(&trigger.zone().unwrap_or(zone))
            .date_naive();
        let hint = format!(
            "`tools backfill {} --trigger {name} --from {from}` makes up for it",
            trigger.invokes
        );
        concerns.push(Concern {
            since: Some(miss.scheduled_for),
            ..Concern::new(Trouble::Missed, message, hint)
        });
    }
    Ok(concerns)
}
