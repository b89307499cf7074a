//! Starts a test's tool, or the tools of the triggers that its time or event fires.

use chrono::{DurationRound, TimeDelta};
use serde_json::Value;

use super::scratch::Scratch;
use crate::clock::{Timestamp, Zone};
use crate::domain::{Cause, Causes, Event, Kind, Name, Object, Run, Trigger, builtin_events};
use crate::error::{Code, Error, Result};
use crate::events;
use crate::mask::Mask;
use crate::pipeline::{self, Origin, Request, TestExecutor};
use crate::queue::{Firing, disabled_tool};
use crate::stop::Stop;
use crate::workspace::test_case::{Test, TestStart};
use crate::workspace::{self, Session};

pub enum TestRoot {
    Ran(Box<Run>),
    /// The tool's input could not be worked out, or is not valid.
    Refused {
        tool: Name,
        trigger: Option<Name>,
        input: Object,
        error: Error,
    },
}

struct TestStarter<'a> {
    scratch: &'a Scratch,
    executor: &'a TestExecutor<'a>,
    stop: &'a Stop,
}

pub fn run(
    test: &Test,
    scratch: &Scratch,
    executor: &TestExecutor,
    stop: &Stop,
) -> Result<Vec<TestRoot>> {
    let starter = TestStarter {
        scratch,
        executor,
        stop,
    };
    let session = &scratch.session;
    match &test.start {
        TestStart::Tool { tool, input } => {
            let mut origin = Origin::manual(&session.workspace);
            origin.time.today = scratch.today;
            let request = Request {
                is_typed: true,
                ..Request::new(tool.clone(), input.clone(), origin)
            };
            Ok(vec![starter.run(request)?])
        }
        TestStart::Slot { trigger } => starter.fire_schedules(trigger.as_ref()),
        TestStart::Event {
            name,
            trigger,
            payload,
            headers,
        } => {
            let mut event = event(session, name.as_deref(), trigger.as_ref(), payload)?;
            event.headers = headers.clone();
            event.created_at = scratch.now;
            starter.fire_listeners(&event, trigger.as_ref())
        }
    }
}

impl TestStarter<'_> {
    fn run(&self, mut request: Request) -> Result<TestRoot> {
        let session = &self.scratch.session;
        // The run inherits nothing from the shell that runs the tests, or from a run that started that shell.
        let origin = &mut request.origin;
        origin.time.now = self.scratch.now;
        origin.causes = Causes::default();
        origin.caller.dir = session.workspace.root.to_str().map(str::to_owned);
        origin.options.jobs = Some(1);

        let trigger = origin.trigger_name().cloned();
        let tool = request.tool.clone();
        let input = request.input.clone();
        match pipeline::prepare(session, request) {
            Ok(prepared) => Ok(TestRoot::Ran(
                prepared.run_test(self.executor, self.stop)?.into(),
            )),
            Err(error) if error.code == Code::InvalidInput => Ok(TestRoot::Refused {
                tool,
                trigger,
                input,
                error: error.without_flags(),
            }),
            Err(error) => Err(error),
        }
    }

    fn fire(&self, trigger: &Trigger, firing: Firing) -> Result<TestRoot> {
        let session = &self.scratch.session;
        match firing.request(session, trigger) {
            Ok(request) => self.run(request),
            Err(error) => Ok(TestRoot::Refused {
                tool: trigger.invokes.clone(),
                trigger: Some(trigger.name.clone()),
                input: Object::new(),
                error: Mask::of(session)?.error(error),
            }),
        }
    }

    fn fire_schedules(&self, only: Option<&Name>) -> Result<Vec<TestRoot>> {
        let session = &self.scratch.session;
        let now = self.scratch.now;
        let slot = now.duration_trunc(TimeDelta::minutes(1)).unwrap_or(now);
        let mut due = Vec::new();
        for entry in session.store.triggers()? {
            if has_slot(&entry.definition, slot, session.workspace.zone) {
                due.push(entry.definition);
            }
        }

        let mut roots = Vec::new();
        for trigger in able_to_fire(session, due, only)? {
            roots.push(self.fire(&trigger, Firing::Slot(slot))?);
        }
        Ok(roots)
    }

    fn fire_listeners(&self, event: &Event, only: Option<&Name>) -> Result<Vec<TestRoot>> {
        let session = &self.scratch.session;
        let mut roots = Vec::new();
        for trigger in able_to_fire(session, events::listeners(session, event)?, only)? {
            let mut event = event.clone();
            if trigger.throttle.is_some() {
                event.payload.insert("held_back".to_owned(), 0.into());
            }
            roots.push(self.fire(&trigger, Firing::of(&event))?);
        }
        Ok(roots)
    }
}

fn has_slot(trigger: &Trigger, slot: Timestamp, default_zone: Zone) -> bool {
    let Some(timing) = trigger.timing() else {
        return false;
    };
    let Ok(schedule) = timing.schedule() else {
        return false;
    };
    let zone = timing.timezone.unwrap_or(default_zone);
    schedule.after(slot - TimeDelta::seconds(1), zone).next() == Some(slot)
}

/// Keeps the triggers that are enabled. A broken trigger is an error, since it would otherwise pass for one that does
/// not fire.
fn able_to_fire(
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
        return webhook_event(session, trigger.ok_or_else(Error::own_fault)?, payload);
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

fn webhook_event(session: &Session, name: &Name, payload: &Object) -> Result<Event> {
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
