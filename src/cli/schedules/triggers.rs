//! `tools triggers`.

use std::path::PathBuf;

use crate::cli::flags::input::read_object;
use crate::cli::flags::run::LaunchOptions;
use crate::cli::ui::schedule::print_concern;
use crate::cli::ui::table::{Table, cell, print_fields, status_cell};
use crate::cli::ui::{format, handlers, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::{Timestamp, Zone};
use crate::domain::{CheckIn, Kind, Name, Run, Span, Trigger};
use crate::error::{Error, Result};
use crate::pipeline;
use crate::queue::Firing;
use crate::schedule::concern::ConcernKind;
use crate::schedule::diagnosis::Obstacle;
use crate::schedule::dismiss;
use crate::schedule::view::{EventView, TriggerReport};
use crate::store::SlotState;
use crate::text;
use crate::workspace::{Session, WhenBroken};

#[derive(clap::Subcommand)]
pub enum TriggersCommand {
    /// List the triggers, with each one's last result and next slot
    List,
    /// Show a trigger, and what became of its recent slots
    Show {
        #[arg(value_name = "TRIGGER")]
        name: Name,
    },
    /// List the events, their payloads and who listens
    Events,
    /// Run a trigger's tool now, with its scope and its `approve`
    Fire(FireArgs),
    /// Give up the days and slots that a trigger has missed, so that they are no longer a concern
    Dismiss {
        #[arg(value_name = "TRIGGER")]
        name: Name,
    },
}

#[derive(clap::Args)]
pub struct FireArgs {
    #[arg(value_name = "TRIGGER")]
    name: Name,
    /// For a trigger on events: a JSON or YAML object in this file, or `-` for standard input
    #[arg(long, value_name = "FILE")]
    payload: Option<PathBuf>,
    /// Show the resolved input and what would run, and run nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    launch: LaunchOptions,
}

impl FireArgs {
    fn execute(self, context: &CliContext, session: &Session) -> Result<CliExit> {
        let name = context.nearest_trigger(&self.name)?;
        let trigger = session.trigger(&name, WhenBroken::Refuse)?.definition;
        if self.payload.is_some() && !trigger.is_for_events() {
            return Err(Error::usage(format!(
                "{name} has a schedule, so it takes no --payload"
            )));
        }
        let payload = read_object(self.payload.as_deref())?.values;
        let lacks_payload = trigger.is_for_events() && self.payload.is_none();
        let explain = |error: Error| {
            if lacks_payload {
                error.hint("it waits for an event: give that with --payload FILE")
            } else {
                error
            }
        };

        let mut request = Firing::ByHand(&payload)
            .request(session, &trigger)
            .map_err(explain)?;
        let approved = std::mem::take(&mut request.origin.grants.allow);
        request.origin.options.when_broken = WhenBroken::Refuse;
        request.origin = self.launch.apply_to(request.origin);
        request.origin.grants.allow.extend(approved);
        let prepared = pipeline::prepare(session, request).map_err(explain)?;
        if self.dry_run {
            context.leave_jobs();
            return context.present(&prepared.preview()?, |preview| {
                out::line(format::as_yaml(preview))
            });
        }
        self.launch.run(context, prepared)
    }
}

impl TriggersCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        match self {
            Self::List => list(context, session),
            Self::Show { name } => show(context, session, &context.nearest_trigger(&name)?),
            Self::Events => events(context, session),
            Self::Fire(args) => args.execute(context, session),
            Self::Dismiss { name } => dismiss(context, session, &context.nearest_trigger(&name)?),
        }
    }
}

pub fn warn_of_broken(session: &Session) -> Result<()> {
    for problem in &session.store.problems(Kind::Trigger)? {
        out::stderr_line(format::problem(problem));
    }
    Ok(())
}

fn list(context: &CliContext, session: &Session) -> Result<CliExit> {
    warn_of_broken(session)?;
    let views = TriggerReport::all(session)?;
    context.present(&views, |views| {
        let mut table = Table::new(&["TRIGGER", "TOOL", "HEALTH", "LAST", "NEXT", "WHEN"]);
        for view in views {
            let next = match (view.next, view.obstacle) {
                (Some(start), _) => format::minute(start.at, session.workspace.zone),
                (None, Some(obstacle @ (Obstacle::Disabled | Obstacle::Paused))) => {
                    obstacle.to_string()
                }
                (None, _) => "-".into(),
            };
            table.row([
                cell(&view.trigger.name),
                cell(&view.trigger.invokes),
                cell(view.health.replace('_', " ")),
                view.last_status.map_or_else(|| cell("-"), status_cell),
                cell(next),
                cell(&view.when),
            ]);
        }
        table.print_or("there are no triggers; they go in triggers.d/");
        let lacks_scheduler = |view: &TriggerReport| view.obstacle == Some(Obstacle::NoScheduler);
        if out::is_terminal() && views.iter().any(lacks_scheduler) {
            out::hint(
                "nothing is running these schedules: use `tools cron install` or `tools daemon`",
            );
        }
    })
}

fn dismiss(context: &CliContext, session: &Session, name: &Name) -> Result<CliExit> {
    context.present(&dismiss::dismiss(session, name)?, |dismissed| {
        out::line(match dismissed.days.len() {
            _ if !dismissed.changed => format!("{name} has missed nothing"),
            0 => format!("gave up what {name} had missed"),
            days => format!("gave up {} of {name}", text::count(days, "day")),
        })
    })
}

fn show(context: &CliContext, session: &Session, name: &Name) -> Result<CliExit> {
    let zone = session.workspace.zone;
    let view = TriggerReport::with_slots(session, name)?;
    for problem in &session.store.problems_of(Kind::Trigger, name)? {
        out::stderr_line(format::problem(problem));
    }
    let mut table = Table::new(&["SLOT", "RESULT", "RUN", "DETAIL"]);
    for slot in view.slots.iter().flatten() {
        let run = match slot.run_id {
            Some(run_id) => session.store.run(run_id)?,
            None => None,
        };
        let is_undone = run
            .as_ref()
            .map_or(slot.run_id.is_none(), |run| !run.status().is_success())
            || slot.state == SlotState::Missed;
        let is_made_up =
            is_undone && slot.count == 1 && session.store.is_slot_done(name, slot.scheduled_for)?;
        let detail = if is_made_up {
            "made up by a retry or a backfill".to_owned()
        } else if let Some(reason) = &slot.reason {
            reason.clone()
        } else if let Some(error) = run.as_ref().and_then(Run::error) {
            text::shorten(error, 80)
        } else if slot.is_catch_up {
            "caught up late".into()
        } else {
            String::new()
        };
        table.row([
            cell(handlers::slot_times(slot, zone)),
            run.map_or_else(|| cell(slot.state), |run| status_cell(run.status())),
            cell(slot.run_id.map(|run_id| run_id.short()).unwrap_or_default()),
            cell(detail),
        ]);
    }
    context.present(&view, |view| {
        print_summary(view, zone, context.now());
        if view.slots.as_ref().is_some_and(|slots| !slots.is_empty()) {
            out::line("");
            table.print();
        }
        for concern in view
            .concerns
            .iter()
            .filter(|concern| concern.kind != ConcernKind::NoScheduler)
        {
            out::line("");
            print_concern(concern, context.now());
        }
    })
}

fn print_summary(report: &TriggerReport, zone: Zone, now: Timestamp) {
    let TriggerReport {
        trigger,
        file,
        when,
        next,
        obstacle,
        health,
        last_run,
        ..
    } = report;
    let timing = if trigger.is_check_in() {
        None
    } else {
        trigger.timing()
    };
    let catch_up = timing
        .and_then(|timing| timing.catch_up)
        .map(String::from)
        .unwrap_or_default();
    let overlap = timing
        .map(|timing| timing.overlap.to_string())
        .unwrap_or_default();
    let mut coming = Vec::new();
    if let Some(start) = next {
        let distance = format::distance(start.at, now);
        coming.push(format!("{}, in {distance}", format::slot(start.at, zone)));
    }
    if let Some(obstacle) = obstacle {
        coming.push(format!("not while {}", obstacle.in_words()));
    }
    let last = |run: &Run| {
        format!(
            "{} at {} (run {})",
            format::status(run.status()),
            format::time(run.queued_at, zone),
            run.run_id.short()
        )
    };
    let length = |words: &str, span: Option<Span>| {
        span.map(|span| format!("{words} {span}"))
            .unwrap_or_default()
    };
    print_fields(&[
        (
            "trigger",
            format!(
                "{}{}",
                trigger.name,
                if trigger.enabled { "" } else { " (disabled)" }
            ),
        ),
        (
            "about",
            safe(trigger.description.as_deref().unwrap_or_default()),
        ),
        ("health", health.replace('_', " ")),
        ("file", safe(file)),
        ("when", safe(when)),
        what_it_runs(trigger),
        (
            "scope",
            trigger
                .scope
                .source()
                .as_object()
                .map(|scope| safe(&format::input(scope, 200)))
                .unwrap_or_default(),
        ),
        (
            "approves",
            trigger
                .approve
                .iter()
                .map(Name::as_str)
                .collect::<Vec<_>>()
                .join(", "),
        ),
        ("catch up", catch_up),
        ("overlap", overlap),
        (
            "expects",
            length("a success every", trigger.expect_success_every),
        ),
        (
            "deadline",
            length("after each slot,", trigger.expect_success_within),
        ),
        (
            "jitter",
            length("up to", timing.and_then(|timing| timing.jitter)),
        ),
        ("throttle", length("one run in", trigger.throttle)),
        ("retries", length("for", trigger.retry_for)),
        (
            "last",
            last_run.as_ref().map_or_else(|| "never run".into(), last),
        ),
        ("next", coming.join(", but ")),
    ]);
}

fn events(context: &CliContext, session: &Session) -> Result<CliExit> {
    let events = EventView::all(session)?;
    let mut table = Table::new(&["EVENT", "TRIGGERS", "WHEN (PAYLOAD)"]);
    for EventView {
        name,
        builtin,
        description,
        payload,
        triggers,
    } in &events
    {
        let keys = if *builtin {
            format!(" ({})", payload.join(", "))
        } else {
            String::new()
        };
        let listeners = text::shorten(&triggers.join(" "), 40);
        table.row([
            cell(name),
            cell(listeners),
            cell(format!("{description}{keys}")),
        ]);
    }
    context.present(&events, |_| table.print())
}

fn what_it_runs(trigger: &Trigger) -> (&'static str, String) {
    let name = &trigger.name;
    let local = format!("tools exec --name {name} -- COMMAND");
    match &trigger.check_in {
        None => ("invokes", trigger.invokes.to_string()),
        Some(CheckIn::Local(_)) => ("check in by", local),
        Some(CheckIn::Secret(secret)) => {
            ("check in by", format!("/ping/${secret}/{name}, or {local}"))
        }
    }
}
