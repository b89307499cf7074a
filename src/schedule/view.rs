//! Triggers with their accounts, and events, as commands report them.

use std::collections::BTreeMap;

use serde::Serialize;

use super::PlannedStart;
use super::account::{Account, Obstacle};
use super::concern::Concern;
use super::facts::Facts;
use crate::clock::Timestamp;
use crate::domain::{Cause, Name, Object, Run, Status, Trigger, input};
use crate::error::Result;
use crate::events::BUILT_IN;
use crate::store::{Entry, Slot};
use crate::workspace::{Session, WhenBroken};

const RECENT_SLOTS: u32 = 10;

#[derive(Serialize)]
pub struct TriggerReport {
    /// With the `catch_up` that is in force.
    #[serde(flatten)]
    pub trigger: Trigger,
    pub file: String,
    /// When it fires, in words.
    pub when: String,
    pub next_slot: Option<String>,
    pub next_run_at: Option<Timestamp>,
    #[serde(skip)]
    pub next: Option<PlannedStart>,
    pub obstacle: Option<Obstacle>,
    pub last_status: Option<Status>,
    /// Its own, or the retry or backfill that has since made up for that.
    pub last_run: Option<Run>,
    pub last_success_at: Option<Timestamp>,
    /// The kind of its gravest concern, else `disabled`, `paused` or `ok`.
    pub health: &'static str,
    pub concerns: Vec<Concern>,
    /// Oldest first, each as the parameters that name it.
    pub undone_days: Vec<Object>,
    /// Newest first.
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

    fn of(session: &Session, entry: Entry<Trigger>) -> Result<Self> {
        let store = &session.store;
        let facts = Facts::of(session, entry.definition)?;
        let account = Account::of(&facts, 1);
        let next = account.coming.first().copied();
        let made_up_by = match facts.standing.made_up_by {
            Some(run_id) => store.run(run_id)?,
            None => None,
        };
        let mut trigger = facts.trigger;
        let last_run = match store.last_run_by(&trigger.name)? {
            Some(going) if !going.status().is_final() => Some(going),
            own => made_up_by.or(own),
        };
        let mut when = occasion(&trigger);
        let mut next_slot = None;
        if let (Some(rules), Cause::Schedule(timing)) = (&facts.rules, &mut trigger.cause) {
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
            obstacle: account.obstacle,
            last_status: last_run.as_ref().map(Run::status),
            last_run,
            last_success_at: facts.standing.succeeded_at,
            health: account.health,
            concerns: account.concerns,
            undone_days: facts.undone_days.into_iter().map(|day| day.dates).collect(),
            slots: None,
        })
    }
}

fn occasion(trigger: &Trigger) -> String {
    let Cause::Event {
        event,
        event_filter,
        watch,
    } = &trigger.cause
    else {
        return String::new();
    };
    let place = watch
        .as_ref()
        .map(|pattern| format!(" in {pattern}"))
        .unwrap_or_default();
    let filter = if event_filter.is_empty() {
        String::new()
    } else {
        format!(" with {}", input::in_brief(event_filter, 80))
    };
    let hook = trigger
        .webhook
        .as_ref()
        .map(|_| format!("a request to /hooks/{}", trigger.name));
    let file = watch.as_ref().map(|_| "a new or changed file".to_owned());
    let causes: Vec<String> = event.clone().or(file).into_iter().chain(hook).collect();
    format!("on {}{place}{filter}", causes.join(" or "))
}

impl EventView {
    /// The built-in events, then the others that a trigger listens for.
    pub fn all(session: &Session) -> Result<Vec<Self>> {
        let mut listeners: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for Entry {
            definition: trigger,
            ..
        } in session
            .store
            .triggers()?
            .into_iter()
            .filter(|entry| entry.definition.enabled)
        {
            let Cause::Event { event, watch, .. } = trigger.cause else {
                continue;
            };
            let of_files = || {
                BUILT_IN
                    .iter()
                    .map(|event| event.name.to_owned())
                    .filter(|name| watch.is_some() && name.starts_with("file."))
                    .collect()
            };
            for event in event.map_or_else(of_files, |event| vec![event]) {
                listeners
                    .entry(event)
                    .or_default()
                    .push(trigger.name.to_string());
            }
        }
        let built_in = BUILT_IN.iter().map(|it| Self {
            name: it.name.to_owned(),
            builtin: true,
            description: it.when,
            payload: it.payload,
            triggers: listeners.remove(it.name).unwrap_or_default(),
        });
        let mut events: Vec<Self> = built_in.collect();
        let description = "`tools emit` or a webhook sent it";
        let custom = |(name, triggers)| Self {
            name,
            builtin: false,
            description,
            payload: &[],
            triggers,
        };
        events.extend(listeners.into_iter().map(custom));
        Ok(events)
    }
}
