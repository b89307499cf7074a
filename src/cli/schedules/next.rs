//! `tools next`.

use serde::Serialize;

use crate::cli::ui::schedule::{cause_in_words, pause_in_words, wait_in_words};
use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::clock::{self, Timestamp, Zone};
use crate::domain::{
    Kind, Name, RunId, Schedule, Span, Trigger, cron_for_time_of_day, trigger_label,
};
use crate::error::{Error, Result};
use crate::limits;
use crate::schedule::coming::Coming;
use crate::schedule::diagnosis::{Obstacle, TriggerDiagnosis};
use crate::schedule::facts::TriggerFacts;
use crate::workspace::{Session, WhenBroken};

#[derive(clap::Args)]
pub struct NextArgs {
    /// Only this trigger
    #[arg(conflicts_with = "cron")]
    trigger: Option<Name>,
    /// An expression, a time of day or `every 90m` to try, which needs no workspace
    #[arg(long, value_name = "EXPR")]
    cron: Option<String>,
    /// The zone of --cron
    #[arg(long, value_name = "ZONE", requires = "cron", value_parser = |name: &str| clock::parse_zone(name).map_err(with_hint))]
    timezone: Option<Zone>,
    /// Start after this RFC 3339 time instead of now
    #[arg(long, value_name = "TIME", value_parser = |text: &str| clock::parse_timestamp(text).map_err(with_hint))]
    after: Option<Timestamp>,
    /// How many slots to list
    #[arg(short = 'n', long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(..=limits::LISTED_SLOTS))]
    count: u32,
}

/// Joins an error's message and hint, because clap shows only the message.
fn with_hint(error: Error) -> String {
    format!("{error}; {}", error.hint.as_deref().unwrap_or_default())
}

/// One coming run, with its times in its schedule's zone.
#[derive(Serialize)]
struct ComingRow {
    #[serde(skip)]
    coming: Coming,
    scheduled_for: String,
    /// Present only if the run starts at another time than its slot.
    #[serde(skip_serializing_if = "Option::is_none")]
    starts_at: Option<String>,
    trigger_name: String,
    tool_name: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    run_id: Option<RunId>,
    schedule: String,
    timezone: Zone,
}

impl ComingRow {
    fn new(coming: Coming, schedule: String, timezone: Zone) -> Self {
        let in_zone = |time: Timestamp| time.with_timezone(&timezone).to_rfc3339();
        let is_delayed = coming.starts_at != coming.scheduled_for;
        Self {
            scheduled_for: in_zone(coming.scheduled_for),
            starts_at: is_delayed.then(|| in_zone(coming.starts_at)),
            trigger_name: trigger_label(coming.trigger_name.as_ref()).to_owned(),
            tool_name: coming.tool_name.clone(),
            run_id: coming.run_id,
            coming,
            schedule,
            timezone,
        }
    }
}

impl NextArgs {
    pub fn execute(mut self, context: &CliContext) -> Result<CliExit> {
        if let Some(name) = &mut self.trigger {
            *name = context.nearest_trigger(name)?;
        }
        if let Some(cron) = &self.cron {
            return self.try_expression(context, cron, self.after.unwrap_or(context.now()));
        }
        let session = context.session()?;
        let zone = session.workspace.zone;
        let mut rows = Vec::new();
        let mut add = |more: Vec<ComingRow>| {
            rows.extend(more);
            rows.sort_by_key(|row| row.coming.starts_at);
            rows.truncate(self.count as usize);
        };
        for trigger in self.triggers(session)? {
            add(self.rows_of(&TriggerFacts::of(session, trigger)?));
        }
        if self.trigger.is_none() {
            let mut timed = session.store.timed_runs()?;
            timed.retain(|run| self.after.is_none_or(|after| run.due_at > after));
            let row = |run| ComingRow::new(Coming::of_timed(run), "once".into(), zone);
            add(timed.into_iter().map(row).collect());
        }

        let pause = session.store.pause_at(context.now())?;
        if let Some(pause) = &pause
            && self.trigger.is_none()
        {
            out::stderr_line(format_args!(
                "the schedules are {}",
                pause_in_words(pause, zone)
            ));
        }
        context.present(&rows, |rows| {
            let mut table = Table::new(&["WHEN", "IN", "TRIGGER", "TOOL", "SCHEDULE"]);
            for row in rows {
                table.row([
                    cell(format::slot(row.coming.starts_at, zone)),
                    cell(wait_in_words(&row.coming, context.now())),
                    cell(cause_in_words(&row.coming)),
                    cell(&row.tool_name),
                    cell(&row.schedule),
                ]);
            }
            table.print_or("no run is coming");
        })
    }

    fn rows_of(&self, facts: &TriggerFacts) -> Vec<ComingRow> {
        let Some(rules) = &facts.rules else {
            return Vec::new();
        };
        let trigger = &facts.trigger;
        let count = self.count as usize;
        let diagnosis = TriggerDiagnosis::of(facts, count);
        if self.trigger.is_some()
            && let Some(obstacle) = diagnosis.obstacle
            && trigger.enabled
            && (obstacle != Obstacle::NoScheduler || out::is_terminal())
        {
            out::warning(&format!(
                "{} will not run while {}",
                trigger.name,
                obstacle.in_words()
            ));
        }
        // `--after`, or a disabled trigger's name, asks about the schedule alone and not about what would stop it.
        let starts = if self.after.is_some() || !trigger.enabled {
            let after = self.after.unwrap_or(facts.now);
            rules.starts(after, None, after).take(count).collect()
        } else {
            diagnosis.coming
        };
        let words = rules.in_words(facts.zone);
        let row =
            |start| ComingRow::new(Coming::of_slot(trigger, start), words.clone(), rules.zone);
        starts.into_iter().map(row).collect()
    }

    fn triggers(&self, session: &Session) -> Result<Vec<Trigger>> {
        let Some(name) = &self.trigger else {
            session.sync_kinds(&[Kind::Trigger])?;
            super::triggers::warn_of_broken(session)?;
            return Ok(session
                .store
                .triggers()?
                .into_iter()
                .map(|entry| entry.definition)
                .filter(|trigger| trigger.enabled)
                .collect());
        };
        let trigger = session.trigger(name, WhenBroken::Refuse)?.definition;
        if trigger.timing().is_none() {
            let awaited = if trigger.is_check_in() {
                "a check-in"
            } else {
                "an event"
            };
            return Err(Error::usage(format!(
                "{name} has no schedule: it waits for {awaited}"
            )));
        }
        if !trigger.enabled {
            out::warning(&format!("{name} is disabled, so these slots will not fire"));
        }
        Ok(vec![trigger])
    }

    fn try_expression(
        &self,
        context: &CliContext,
        cron: &str,
        after: Timestamp,
    ) -> Result<CliExit> {
        let interval = cron.trim().strip_prefix("every ").map(str::parse::<Span>);
        let schedule = match interval {
            Some(interval) => Schedule::every(interval?)?,
            None => Schedule::parse(&cron_for_time_of_day(cron).unwrap_or_else(|_| cron.into()))?,
        };
        if let Some(warning) = schedule.overlong_step() {
            out::warning(&with_hint(warning));
        }
        let zone = match (self.timezone, context.root()) {
            (Some(zone), _) => zone,
            (None, Ok(_)) => context.workspace()?.zone,
            (None, Err(_)) => context.surroundings.zone()?,
        };
        let slots: Vec<Timestamp> = schedule
            .after(after, zone)
            .take(self.count as usize)
            .collect();
        let times: Vec<String> = slots
            .iter()
            .map(|slot| slot.with_timezone(&zone).to_rfc3339())
            .collect();
        context.present(&times, |_| {
            out::line(format_args!("{} ({zone})", schedule.in_words()));
            for slot in &slots {
                out::line(format::slot(*slot, zone));
            }
        })
    }
}
