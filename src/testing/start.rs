//! Starts a test's tool, or the tools of the triggers that its time or event fires.

use chrono::{DurationRound, TimeDelta};
use serde_json::Value;

use super::scratch::Scratch;
use crate::domain::{Cause, Causes, Event, Kind, Name, Object, Run, Trigger, builtin_events};
use crate::error::{Code, Error, Result};
use crate::events;
use crate::mask::Mask;
use crate::pipeline::{self, Origin, Request, TestExecutor};
use crate::queue::{Firing, disabled_tool};
use crate::stop::Stop;
use crate::workspace::test_case::{Test, TestStart};
use crate::workspace::{self, Session};

pub enum Root {
    Ran(Box<Run>),
    /// Its input could not be worked out, or is not valid.
    Refused {
        tool: Name,
        trigger: Option<Name>,
        input: Object,
        error: Error,
    },
}

pub fn run(test: &Test, scratch: &Scratch, trial: &TestExecutor, stop: &Stop) -> Result<Vec<Root>> {
    let session = &scratch.session;
    let run = |mut request: Request| {
        // Nothing of the shell that runs the tests, or of a run that started it.
        let origin = &mut request.origin;
        origin.time.now = scratch.now;
        origin.causes = Causes::default();
        origin.caller.dir = session.workspace.root.to_str().map(str::to_owned);
        origin.options.jobs = Some(1);
        let trigger = origin.trigger_name().cloned();
        let tool = request.tool.clone();
        let input = request.input.clone();
        match pipeline::prepare(session, request) {
            Ok(prepared) => Ok(Root::Ran(prepared.run_test(trial, stop)?.into())),
            Err(error) if error.code == Code::InvalidInput => Ok(Root::Refused {
                tool,
                trigger,
                input,
                error: error.without_flags(),
            }),
            Err(error) => Err(error),
        }
    };
    let fire = |trigger: &Trigger, firing: Firing| match firing.request(session, trigger) {
        Ok(request) => run(request),
        Err(error) => {
            let (tool, trigger) = (trigger.invokes.clone(), Some(trigger.name.clone()));
            Ok(Root::Refused {
                tool,
                trigger,
                input: Object::new(),
                error: Mask::of(session)?.error(error),
            })
        }
    };
    match &test.start {
        TestStart::Tool { tool, input } => {
            let mut origin = Origin::manual(&session.workspace);
            origin.time.today = scratch.today;
            Ok(vec![run(Request {
                is_typed: true,
                ..Request::new(tool.clone(), input.clone(), origin)
            })?])
        }
        TestStart::Slot { trigger: only } => {
            let slot = scratch
                .now
                .duration_trunc(TimeDelta::minutes(1))
                .unwrap_or(scratch.now);
            let is_due = |trigger: &Trigger| {
                let Some(timing) = trigger.timing() else {
                    return false;
                };
                let (zone, before) = (
                    timing.timezone.unwrap_or(session.workspace.zone),
                    slot - TimeDelta::seconds(1),
                );
                timing
                    .schedule()
                    .is_ok_and(|schedule| schedule.after(before, zone).next() == Some(slot))
            };
            let all = session
                .store
                .triggers()?
                .into_iter()
                .map(|entry| entry.definition);
            let due = firing(session, all.filter(is_due).collect(), only.as_ref())?;
            due.iter()
                .map(|trigger| fire(trigger, Firing::Slot(slot)))
                .collect()
        }
        TestStart::Event {
            name,
            trigger: only,
            payload,
            headers,
        } => {
            let event = event(session, name.as_deref(), only.as_ref(), payload)?;
            let event = Event {
                headers: headers.clone(),
                created_at: scratch.now,
                ..event
            };
            let fire = |trigger: &Trigger| {
                let mut event = event.clone();
                event
                    .payload
                    .extend(trigger.throttle.map(|_| ("held_back".to_owned(), 0.into())));
                fire(trigger, Firing::of(&event))
            };
            firing(session, events::listeners(session, &event)?, only.as_ref())?
                .iter()
                .map(fire)
                .collect()
        }
    }
}

/// A broken trigger is in no list, and so would pass for one that does not fire.
fn firing(
    session: &Session,
    mut triggers: Vec<Trigger>,
    only: Option<&Name>,
) -> Result<Vec<Trigger>> {
    let problems = match only {
        Some(name) => session.store.problems_of(Kind::Trigger, name)?,
        None => session.store.problems(Kind::Trigger)?,
    };
    if let Some(error) = workspace::broken("a trigger is broken", &problems) {
        return Err(error);
    }
    triggers.retain(|trigger| {
        trigger.enabled
            && only.is_none_or(|only| trigger.name == *only)
            && disabled_tool(session, trigger).is_none()
    });
    Ok(triggers)
}

/// A built-in event has all of its keys, with null for those that the test leaves out.
fn event(
    session: &Session,
    name: Option<&str>,
    trigger: Option<&Name>,
    payload: &Object,
) -> Result<Event> {
    let Some(name) = name else {
        return to_webhook(session, trigger.ok_or_else(Error::own_fault)?, payload);
    };
    let keys = builtin_events::BUILT_IN
        .iter()
        .filter(|event| event.name == name)
        .flat_map(|event| event.payload);
    let blank = keys.map(|key| ((*key).to_owned(), Value::Null));
    events::new_event(
        name,
        blank.chain(payload.clone()).collect(),
        &session.workspace.surroundings,
    )
}

fn to_webhook(session: &Session, name: &Name, payload: &Object) -> Result<Event> {
    let trigger = session
        .trigger(name, workspace::WhenBroken::Refuse)?
        .definition;
    let (Cause::Event { event, .. }, Some(_)) = (&trigger.cause, &trigger.webhook) else {
        let key = if trigger.is_for_events() {
            "event: NAME"
        } else {
            "at: TIME"
        };
        return Err(
            Error::broken(format!("this test does not say what fires {name}"))
                .hint(format!("add `{key}`")),
        );
    };
    let event = events::new_event(
        event.as_deref().unwrap_or("webhook"),
        payload.clone(),
        &session.workspace.surroundings,
    )?;
    Ok(Event {
        hook: Some(name.clone()),
        ..event
    })
}
