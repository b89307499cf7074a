//! `tools triggers`.

use super::ui::table::{Table, cell, print_fields, status_cell};
use super::ui::{format, handlers, out, safe};
use super::{Context, Exit};
use crate::clock::Zone;
use crate::domain::{Cause, Kind, Name, Run};
use crate::error::Result;
use crate::schedule::heartbeat;
use crate::schedule::view::{EventView, TriggerView};
use crate::text;
use crate::workspace::Session;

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

pub fn warn_of_broken(session: &Session) -> Result<()> {
    session.store.problems(Kind::Trigger)?.iter().for_each(|problem| out::aside(format::problem(problem)));
    Ok(())
}

fn list(context: &Context, session: &Session) -> Result<Exit> {
    warn_of_broken(session)?;
    let views = TriggerView::all(session)?;
    context.present(&views, |views| {
        let mut table = Table::new(&["TRIGGER", "TOOL", "LAST", "NEXT", "WHEN"]);
        for TriggerView { trigger, last_status, next, when, .. } in views {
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
    let (zone, view) = (session.workspace.zone, TriggerView::with_slots(session, name)?);
    session
        .store
        .problems_of(Kind::Trigger, name)?
        .iter()
        .for_each(|problem| out::aside(format::problem(problem)));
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

fn print_summary(TriggerView { trigger, file, when, next, last_run, .. }: &TriggerView, zone: Zone) {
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
    let events = EventView::all(session)?;
    let mut table = Table::new(&["EVENT", "TRIGGERS", "WHEN (PAYLOAD)"]);
    for EventView { name, builtin, description, payload, triggers } in &events {
        let keys = if *builtin { format!(" ({})", payload.join(", ")) } else { String::new() };
        let listeners = text::shorten(&triggers.join(" "), 40);
        table.row([cell(name), cell(listeners), cell(format!("{description}{keys}"))]);
    }
    context.present(&events, |_| table.print())
}
