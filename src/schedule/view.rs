//! The JSON of triggers and events, the same from every command and route.

use std::collections::BTreeMap;

use serde::Serialize;

use super::health::{self, Concern};
use super::{Rules, coming_after, heartbeat};
use crate::clock::Timestamp;
use crate::domain::{Cause, Name, Run, Status, Trigger, Word, input};
use crate::error::Result;
use crate::events::BUILT_IN;
use crate::store::{Entry, Slot};
use crate::workspace::{Session, WhenBroken};

const RECENT_SLOTS: u32 = 10;

#[derive(Serialize)]
pub struct TriggerView {
    #[serde(flatten)]
    pub trigger: Trigger,
    pub file: String,
    /// When it fires, in words.
    pub when: String,
    pub next_slot: Option<String>,
    #[serde(skip)]
    pub next: Option<Timestamp>,
    pub last_status: Option<Status>,
    /// Its own, or the retry or backfill that has since made up for that.
    pub last_run: Option<Run>,
    pub last_success_at: Option<Timestamp>,
    /// The kind of its gravest concern, else `disabled`, `paused` or `ok`.
    pub health: &'static str,
    pub concerns: Vec<Concern>,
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

impl TriggerView {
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

    fn of(
        session: &Session,
        Entry {
            definition: trigger,
            file,
            ..
        }: Entry<Trigger>,
    ) -> Result<Self> {
        let zone = session.workspace.zone;
        let rules = Rules::of(&trigger, zone);
        let after = coming_after(&session.store, &trigger.name, session.workspace.now())?;
        let next = rules
            .as_ref()
            .filter(|_| trigger.enabled)
            .and_then(|rules| {
                Some(
                    rules
                        .schedule
                        .after(after, rules.zone)
                        .next()?
                        .with_timezone(&rules.zone),
                )
            });
        let (store, standing) = (&session.store, session.store.standing(&trigger.name)?);
        let made_up_by = standing
            .made_up_by
            .map(|run_id| store.run(run_id))
            .transpose()?
            .flatten();
        let last_run = match store.last_run_by(&trigger.name)? {
            Some(going) if !going.status().is_final() => Some(going),
            own => made_up_by.or(own),
        };
        let has_scheduler = heartbeat::are_ticks_arriving(&session.workspace);
        let concerns = health::concerns_of(session, &trigger, &standing, has_scheduler)?;
        Ok(Self {
            health: match concerns.first() {
                Some(gravest) => gravest.kind.as_str(),
                None if !trigger.enabled => "disabled",
                None if rules.is_some() && store.pause_at(session.workspace.now())?.is_some() => {
                    "paused"
                }
                None => "ok",
            },
            concerns,
            last_success_at: standing.succeeded_at,
            when: rules.map_or_else(|| occasion(&trigger), |rules| rules.in_words(zone)),
            next_slot: next.map(|slot| slot.to_rfc3339()),
            next: next.map(|slot| slot.to_utc()),
            last_status: last_run.as_ref().map(|run| run.status()),
            slots: None,
            last_run,
            trigger,
            file,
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
