//! `tools triggers`.

use std::collections::BTreeMap;

use chrono_tz::Tz;
use serde::Serialize;
use serde_json::json;

use super::ui::table::{Table, cell, print_fields, status_cell};
use super::ui::{format, handlers, out, safe};
use super::{Context, Exit};
use crate::clock::{self, Timestamp};
use crate::error::Result;
use crate::events::BUILT_IN;
use crate::model::{Cause, Kind, Name, Run, Status, Trigger};
use crate::schedule::{Rules, coming_after, heartbeat};
use crate::store::{Entry, Slot};
use crate::text;
use crate::workspace::{Session, WhenBroken};

const RECENT_SLOTS: u32 = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the triggers, with each one's last result and next slot
    List,
    /// Show a trigger, and what became of its recent slots
    Show {
        #[arg(value_name = "TRIGGER")]
        name: Name,
    },
    /// List the events, their payloads and who listens
    Events,
}

#[derive(Serialize)]
struct View {
    #[serde(flatten)]
    trigger: Trigger,
    file: String,
    /// When it fires, in words.
    when: String,
    next_slot: Option<String>,
    #[serde(skip)]
    next: Option<Timestamp>,
    last_status: Option<Status>,
    last_run: Option<Run>,
    /// Newest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    slots: Option<Vec<Slot>>,
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        session.sync_kinds(&[Kind::Trigger])?;
        match self {
            Self::List => list(context, session),
            Self::Show { name } => show(context, session, &name),
            Self::Events => events(context, session),
        }
    }
}

impl View {
    fn of(session: &Session, Entry { definition: trigger, file, .. }: Entry<Trigger>) -> Result<Self> {
        let zone = session.workspace.zone;
        let rules = Rules::of(&trigger, zone);
        let after = coming_after(&session.store, &trigger.name, clock::now())?;
        let next = rules.as_ref().filter(|_| trigger.enabled).and_then(|rules| {
            Some(rules.schedule.after(after, rules.zone).next()?.with_timezone(&rules.zone))
        });
        let last_run = session.store.last_run_by(&trigger.name)?;
        Ok(Self {
            when: rules.map_or_else(|| occasion(&trigger), |rules| rules.in_words(zone)),
            next_slot: next.map(|slot| slot.to_rfc3339()),
            next: next.map(|slot| slot.to_utc()),
            last_status: last_run.as_ref().map(|run| run.status),
            slots: None,
            last_run,
            trigger,
            file,
        })
    }
}

fn occasion(trigger: &Trigger) -> String {
    let Cause::Event { event, event_filter, watch } = &trigger.cause else { return String::new() };
    let place = watch.as_ref().map(|pattern| format!(" in {pattern}")).unwrap_or_default();
    let filter = if event_filter.is_empty() {
        String::new()
    } else {
        format!(" with {}", format::input(event_filter, 80))
    };
    format!("on {}{place}{filter}", event.as_deref().unwrap_or("a new or changed file"))
}

pub fn warn_of_broken(session: &Session) -> Result<()> {
    session.store.problems(Kind::Trigger)?.iter().for_each(|problem| out::aside(format::problem(problem)));
    Ok(())
}

fn list(context: &Context, session: &Session) -> Result<Exit> {
    warn_of_broken(session)?;
    let views = session
        .store
        .triggers()?
        .into_iter()
        .map(|entry| View::of(session, entry))
        .collect::<Result<Vec<_>>>()?;
    context.present(&views, |views| {
        let mut table = Table::new(&["TRIGGER", "TOOL", "LAST", "NEXT", "WHEN"]);
        for View { trigger, last_status, next, when, .. } in views {
            let next = next.map(|slot| format::minute(slot, session.workspace.zone));
            let next = if trigger.enabled { next.unwrap_or_else(|| "-".into()) } else { "disabled".into() };
            table.row([
                cell(&trigger.name),
                cell(&trigger.invokes),
                last_status.map_or_else(|| cell("-"), status_cell),
                cell(next),
                cell(when),
            ]);
        }
        table.print_or("there are no triggers; they go in triggers.d/");
        if out::is_terminal()
            && views.iter().any(|view| view.next.is_some())
            && !heartbeat::are_ticks_arriving(&session.workspace)
        {
            out::hint("nothing is running these schedules: use `tools cron install` or `tools daemon`");
        }
    })
}

fn show(context: &Context, session: &Session, name: &Name) -> Result<Exit> {
    let (zone, entry) = (session.workspace.zone, session.trigger(name, WhenBroken::UseLastGood)?);
    session
        .store
        .problems_of(Kind::Trigger, name)?
        .iter()
        .for_each(|problem| out::aside(format::problem(problem)));
    let view = View { slots: Some(session.store.slots_of(name, RECENT_SLOTS)?), ..View::of(session, entry)? };
    let mut table = Table::new(&["SLOT", "RESULT", "RUN", "DETAIL"]);
    for slot in view.slots.iter().flatten() {
        let run = slot.run_id.map(|run_id| session.store.run(run_id)).transpose()?.flatten();
        let detail = slot
            .reason
            .clone()
            .or_else(|| run.as_ref()?.error.as_ref().map(|error| text::shorten(error, 80)));
        table.row([
            cell(handlers::slot_times(slot, zone)),
            run.map_or_else(|| cell(slot.state), |run| status_cell(run.status)),
            cell(slot.run_id.map(|run_id| run_id.short()).unwrap_or_default()),
            cell(
                detail.unwrap_or_else(
                    || if slot.is_catch_up { "caught up late".into() } else { String::new() },
                ),
            ),
        ]);
    }
    context.present(&view, |view| {
        print_summary(view, zone);
        if view.slots.as_ref().is_some_and(|slots| !slots.is_empty()) {
            out::line("");
            table.print();
        }
    })
}

fn print_summary(View { trigger, file, when, next, last_run, .. }: &View, zone: Tz) {
    let (catch_up, overlap) = match trigger.cause {
        Cause::Schedule { catch_up, overlap, .. } => (catch_up.to_string(), overlap.to_string()),
        Cause::Event { .. } => Default::default(),
    };
    let last = |run: &Run| {
        format!(
            "{} at {} (run {})",
            format::status(run.status),
            format::time(run.queued_at, zone),
            run.run_id.short()
        )
    };
    print_fields(&[
        ("trigger", format!("{}{}", trigger.name, if trigger.enabled { "" } else { " (disabled)" })),
        ("about", safe(trigger.description.as_deref().unwrap_or_default())),
        ("file", safe(file)),
        ("when", safe(when)),
        ("invokes", trigger.invokes.to_string()),
        (
            "scope",
            trigger
                .scope
                .source()
                .as_object()
                .map(|scope| safe(&format::input(scope, 200)))
                .unwrap_or_default(),
        ),
        ("approves", trigger.approve.iter().map(Name::as_str).collect::<Vec<_>>().join(", ")),
        ("catch up", catch_up),
        ("overlap", overlap),
        ("last", last_run.as_ref().map_or_else(|| "never run".into(), last)),
        (
            "next",
            next.map(|slot| format!("{}, in {}", format::slot(slot, zone), format::distance(slot)))
                .unwrap_or_default(),
        ),
    ]);
}

fn events(context: &Context, session: &Session) -> Result<Exit> {
    let mut listeners: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for Entry { definition: trigger, .. } in
        session.store.triggers()?.into_iter().filter(|entry| entry.definition.enabled)
    {
        let Cause::Event { event, .. } = trigger.cause else { continue };
        let of_files = || {
            BUILT_IN
                .iter()
                .map(|event| event.name.to_owned())
                .filter(|name| name.starts_with("file."))
                .collect()
        };
        for event in event.map_or_else(of_files, |event| vec![event]) {
            listeners.entry(event).or_default().push(trigger.name.to_string());
        }
    }
    let built_in = BUILT_IN.iter().map(|it| {
        (it.name.to_owned(), true, it.when, it.payload, listeners.remove(it.name).unwrap_or_default())
    });
    let mut events: Vec<_> = built_in.collect();
    events.extend(
        listeners
            .into_iter()
            .map(|(name, triggers)| (name, false, "`tools emit` was called", &[][..], triggers)),
    );
    let (mut table, mut documents) = (Table::new(&["EVENT", "TRIGGERS", "WHEN (PAYLOAD)"]), Vec::new());
    for (name, is_built_in, when, payload, triggers) in events {
        let keys = if is_built_in { format!(" ({})", payload.join(", ")) } else { String::new() };
        table.row([cell(&name), cell(text::shorten(&triggers.join(" "), 40)), cell(format!("{when}{keys}"))]);
        documents.push(json!({"name": name, "builtin": is_built_in, "description": when, "payload": payload, "triggers": triggers}));
    }
    context.present(&documents, |_| table.print())
}
