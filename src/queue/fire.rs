//! Builds and runs the request of a trigger that fires.

use serde_json::Value;

use crate::clock::Timestamp;
use crate::domain::{Cause, Causes, Event, Object, Run, RunId, Trigger, Variables};
use crate::error::{Error, Result};
use crate::mask::Mask;
use crate::pipeline::{self, Frontend, Grants, Origin, Request, RetryWindow, TriggerOrigin};
use crate::stop::Stop;
use crate::store::Owner;
use crate::workspace::{Session, WhenBroken};

/// Why a trigger fires.
pub enum Firing<'a> {
    Slot(Timestamp),
    /// A backfill makes up this slot, perhaps with `--yes`.
    PastSlot {
        slot: Timestamp,
        yes: bool,
        /// The parameters that name the slot's day.
        dates: Object,
    },
    /// An event has come. `causes` are those of the run that it starts.
    Event {
        name: &'a str,
        created_at: Timestamp,
        payload: Result<&'a Object>,
        headers: &'a Object,
        causes: Causes,
    },
    /// A person fires the trigger now, with a payload if it is for events.
    ByHand(&'a Object),
}

impl<'a> Firing<'a> {
    /// The firing that `event` would cause, for a dry run. It adds no link to the chain of causes.
    pub fn of(event: &'a Event) -> Self {
        let Event {
            name,
            created_at,
            payload,
            headers,
            causes,
            ..
        } = event;
        Self::Event {
            name,
            created_at: *created_at,
            payload: Ok(payload),
            headers,
            causes: causes.clone(),
        }
    }

    /// Runs the trigger's tool. Whatever keeps it from running is recorded as a failed run, so that an alert can
    /// fire.
    pub fn run(
        &self,
        session: &Session,
        trigger: &Trigger,
        run_id: RunId,
        owner: Owner,
        stop: &Stop,
        frontend: Frontend,
    ) -> Result<Run> {
        let request = Request {
            run_id,
            ..self.bare_request(session, trigger)
        };
        match self.input(session, trigger) {
            Ok(input) => {
                pipeline::run_job(session, Request { input, ..request }, owner, stop, frontend)
            }
            Err(error) => {
                pipeline::refuse(session, request.without_input(), error, owner, frontend)
            }
        }
    }

    /// The input that `run` would resolve, with secrets masked.
    pub fn preview_input(&self, session: &Session, trigger: &Trigger) -> Result<Object> {
        let mask = Mask::of(session)?;
        let prepared = pipeline::prepare(session, self.request(session, trigger)?)?;
        Ok(mask.object(prepared.input()))
    }

    pub fn request(&self, session: &Session, trigger: &Trigger) -> Result<Request> {
        if trigger.is_check_in() {
            let name = &trigger.name;
            let error = Error::usage(format!("{name} is a check-in, so it has no tool to run"));
            return Err(error.hint(format!(
                "`tools exec --name {name} -- COMMAND` counts as its run"
            )));
        }
        Ok(Request {
            input: self.input(session, trigger)?,
            ..self.bare_request(session, trigger)
        })
    }

    fn bare_request(&self, session: &Session, trigger: &Trigger) -> Request {
        let mut origin = Origin::manual(&session.workspace);
        let mut fired = TriggerOrigin {
            name: trigger.name.clone(),
            slot: None,
            persistence: None,
            model_is_optional: false,
        };
        let mut time = origin.time.now;
        match self {
            Self::Slot(slot) | Self::PastSlot { slot, .. } => {
                time = *slot;
                fired.slot = Some(*slot);
            }
            Self::Event {
                name,
                created_at,
                causes,
                ..
            } => {
                time = *created_at;
                origin.causes = causes.clone();
                // Keeping notes without a model is normal use, and must not set off an alert for each.
                fired.model_is_optional = name.starts_with("note.");
                fired.persistence = trigger.retry_for.map(|length| RetryWindow {
                    until: origin.time.now + length.delta(),
                    tries: 0,
                });
            }
            Self::ByHand(_) => {}
        }

        origin.trigger = Some(fired);
        origin.time.zone = trigger.zone().unwrap_or(origin.time.zone);
        origin.time.today = time.with_timezone(&origin.time.zone).date_naive();
        origin.grants = Grants {
            yes: matches!(self, Self::PastSlot { yes: true, .. }),
            allow: trigger.approve.clone(),
        };
        origin.options.when_broken = WhenBroken::UseLastGood;
        Request {
            is_typed: true,
            ..Request::new(trigger.invokes.clone(), Object::new(), origin)
        }
    }

    /// The run's input. The payload fills the tool's scope keys, and the trigger's `scope` overrides them.
    fn input(&self, session: &Session, trigger: &Trigger) -> Result<Object> {
        let mut variables = Variables::default();
        session
            .workspace
            .computing()
            .provide_vars(&mut variables, trigger.inclusion.as_ref());
        let mut input = Object::new();
        let no_headers = &Object::new();
        let event = match self {
            Self::Event {
                payload, headers, ..
            } => Some((payload.clone()?, *headers)),
            Self::ByHand(payload) => Some((*payload, no_headers)),
            Self::Slot(_) | Self::PastSlot { .. } => None,
        };
        if let Some((payload, headers)) = event {
            let tool = session
                .tool(&trigger.invokes, WhenBroken::UseLastGood)?
                .definition;
            let mut payload = payload.clone();
            if let Cause::Event { watch: Some(_), .. } = trigger.cause
                && let Some(Value::String(path)) = payload.get_mut("path")
            {
                *path = session.workspace.path_seen_by(&tool, path);
            }
            variables.set("event", &payload);
            variables.set("headers", headers);
            for key in tool.scope_keys {
                if let Some(value) = payload.get(&key) {
                    input.insert(key, value.clone());
                }
            }
        }

        let scope = trigger
            .scope
            .evaluate_object(&variables)
            .map_err(|error| error.within(format!("the scope of {}", trigger.name)))?;
        input.extend(scope);
        if let Self::PastSlot { dates, .. } = self {
            input.extend(dates.clone());
        }
        Ok(input)
    }
}

/// Why a trigger passes its turn without a failure: its tool was switched off on purpose.
pub fn disabled_tool(session: &Session, trigger: &Trigger) -> Option<String> {
    let tool = session
        .tool(&trigger.invokes, WhenBroken::UseLastGood)
        .ok()?
        .definition;
    (!tool.enabled).then(|| format!("the tool {} is disabled", tool.name))
}
