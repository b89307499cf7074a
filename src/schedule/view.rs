//! Triggers with their diagnoses, and events, as commands report them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::PlannedStart;
use super::concern::Concern;
use super::diagnosis::{Obstacle, TriggerDiagnosis};
use super::facts::TriggerFacts;
use crate::clock::Timestamp;
use crate::domain::builtin_events::{FILE_CHANGED, FILE_CREATED};
use crate::domain::{Cause, Name, Object, Run, Status, Trigger, input};
use crate::error::Result;
use crate::events::BUILT_IN;
use crate::store::{DefinitionEntry, Slot};
use crate::workspace::{Session, WhenBroken};

const RECENT_SLOTS: u32 = 10;

#[derive(Serialize)]
pub struct TriggerReport {
    /// The trigger, with the `catch_up` that is in force.
    #[serde(flatten)]
    pub trigger: Trigger,
    pub file: String,
    /// When the trigger fires, in words.
    pub when: String,
    pub next_slot: Option<String>,
    pub next_run_at: Option<Timestamp>,
    #[serde(skip)]
    pub next: Option<PlannedStart>,
    pub obstacle: Option<Obstacle>,
    pub last_status: Option<Status>,
    /// The trigger's last run, or the retry or backfill that has since made up for it.
    pub last_run: Option<Run>,
    pub last_success_at: Option<Timestamp>,
    /// The kind of the trigger's gravest concern, else `disabled`, `paused` or `ok`.
    pub health: &'static str,
    pub concerns: Vec<Concern>,
    /// The days that are not done, oldest first, each as the parameters that name it.
    pub undone_days: Vec<Object>,
    /// The latest slots, newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<Vec<Slot>>,
}

#[derive(Serialize)]
pub struct EventView {
    pub name: String,
    pub builtin: bool,
    pub description: &'static str,
    pub payload: &'static [&'static str],
    pub triggers: Vec<String>,
}

impl TriggerReport {
    /// Every trigger, by name, as the graph has it: sync first.
    pub fn all(session: &Session) -> Result<Vec<Self>> {
        session
            .store
            .triggers()?
            .into_iter()
            .map(|entry| Self::of(session, entry))
            .collect()
    }

    pub fn with_slots(session: &Session, name: &Name) -> Result<Self> {
        session.sync()?;
        let view = Self::of(session, session.trigger(name, WhenBroken::UseLastGood)?)?;
        Ok(Self {
            slots: Some(session.store.slots_of(name, RECENT_SLOTS)?),
            ..view
        })
    }

    fn of(session: &Session, entry: DefinitionEntry<Trigger>) -> Result<Self> {
        let store = &session.store;
        let facts = TriggerFacts::of(session, entry.definition)?;
        let diagnosis = TriggerDiagnosis::of(&facts, 1);
        let next = diagnosis.coming.first().copied();
        let made_up_by = match facts.health_record.made_up_by {
            Some(run_id) => store.run(run_id)?,
            None => None,
        };
        let mut trigger = facts.trigger;
        let last_run = match store.last_run_by(&trigger.name)? {
            Some(going) if !going.status().is_final() => Some(going),
            own => made_up_by.or(own),
        };
        let mut when = event_cause_in_words(&trigger);
        let mut next_slot = None;
        if let Some(rules) = &facts.rules
            && let Cause::Schedule(timing) = &mut trigger.cause
        {
            if trigger.check_in.is_none() {
                timing.catch_up = Some(rules.catch_up);
            }
            when = rules.in_words(facts.zone);
            next_slot = next.map(|start| start.slot.with_timezone(&rules.zone).to_rfc3339());
        }
        if trigger.is_check_in() {
            when = format!("checks in {when}").trim_end().to_owned();
        }
        Ok(Self {
            trigger,
            file: entry.file,
            when,
            next_slot,
            next_run_at: next.map(|start| start.at),
            next,
            obstacle: diagnosis.obstacle,
            last_status: last_run.as_ref().map(Run::status),
            last_run,
            last_success_at: facts.health_record.succeeded_at,
            health: diagnosis.health,
            concerns: diagnosis.concerns,
            undone_days: facts.undone_days.into_iter().map(|day| day.dates).collect(),
            slots: None,
        })
    }
}

/// When a trigger for events fires, in words. It is empty for any other trigger.
fn event_cause_in_words(trigger: &Trigger) -> String {
    let Cause::Event {
        event,
        event_filter,
        watch,
    } = &trigger.cause
    else {
        return String::new();
    };
    let mut causes = Vec::new();
    if let Some(event) = event {
        causes.push(event.clone());
    } else if watch.is_some() {
        causes.push("a new or changed file".to_owned());
    }
    if trigger.webhook.is_some() {
        causes.push(format!("a request to /hooks/{}", trigger.name));
    }

    let mut words = format!("on {}", causes.join(" or "));
    if let Some(pattern) = watch {
        words += &format!(" in {pattern}");
    }
    if !event_filter.is_empty() {
        words += &format!(" with {}", input::in_brief(event_filter, 80));
    }
    words
}

impl EventView {
    /// The built-in events, then the others that a trigger listens for.
    pub fn all(session: &Session) -> Result<Vec<Self>> {
        let mut listeners: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for entry in session.store.triggers()? {
            let trigger = entry.definition;
            if !trigger.enabled {
                continue;
            }
            let heard = match trigger.cause {
                Cause::Event {
                    event: Some(event), ..
                } => vec![event],
                Cause::Event { watch: Some(_), .. } => {
                    vec![FILE_CREATED.to_owned(), FILE_CHANGED.to_owned()]
                }
                _ => continue,
            };
            for event in heard {
                listeners
                    .entry(event)
                    .or_default()
                    .push(trigger.name.to_string());
            }
        }

        let mut events = Vec::new();
        for event in BUILT_IN {
            events.push(Self {
                name: event.name.to_owned(),
                builtin: true,
                description: event.when,
                payload: event.payload,
                triggers: listeners.remove(event.name).unwrap_or_default(),
            });
        }
        for (name, triggers) in listeners {
            events.push(Self {
                name,
                builtin: false,
                description: "`tools emit` or a webhook sent it",
                payload: &[],
                triggers,
            });
        }
        Ok(events)
    }
}
