//! `tools next`.

use serde::Serialize;

use super::ui::table::{Table, cell};
use super::ui::{format, out};
use super::{Context, Exit};
use crate::clock::{self, Timestamp, Zone};
use crate::domain::{Kind, Name, Schedule, Trigger, cron_for_time_of_day};
use crate::error::{Error, Result};
use crate::limits;
use crate::schedule::{Rules, coming_after};
use crate::workspace::{Session, WhenBroken};

#[derive(clap::Args)]
pub struct Args {
    /// Only this trigger
    #[arg(conflicts_with = "cron")]
    trigger: Option<Name>,
    /// An expression or a time of day to try, which needs no workspace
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

/// clap shows only an error's message.
fn with_hint(error: Error) -> String {
    format!("{error}; {}", error.hint.as_deref().unwrap_or_default())
}

#[derive(Serialize)]
struct Coming {
    #[serde(skip)]
    slot: Timestamp,
    scheduled_for: String,
    trigger_name: Name,
    tool_name: Name,
    schedule: String,
    timezone: Zone,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        if let Some(cron) = &self.cron {
            return self.try_expression(context, cron, self.after.unwrap_or(context.now()));
        }
        let session = context.session()?;
        let zone = session.workspace.zone;
        let mut coming = Vec::new();
        for trigger in self.triggers(session)? {
            let Some(rules) = Rules::of(&trigger, zone) else {
                continue;
            };
            let after = self.after.map_or_else(
                || coming_after(&session.store, &trigger.name, context.now()),
                Ok,
            )?;
            coming.extend(
                rules
                    .schedule
                    .after(after, rules.zone)
                    .take(self.count as usize)
                    .map(|slot| Coming {
                        slot,
                        scheduled_for: slot.with_timezone(&rules.zone).to_rfc3339(),
                        trigger_name: trigger.name.clone(),
                        tool_name: trigger.invokes.clone(),
                        schedule: rules.in_words(zone),
                        timezone: rules.zone,
                    }),
            );
            coming.sort_by_key(|coming| coming.slot);
            coming.truncate(self.count as usize);
        }
        context.present(&coming, |coming| {
            let mut table = Table::new(&["WHEN", "IN", "TRIGGER", "TOOL", "SCHEDULE"]);
            for it in coming {
                let (when, wait) = (
                    format::slot(it.slot, zone),
                    format::distance(it.slot, context.now()),
                );
                table.row([
                    cell(when),
                    cell(wait),
                    cell(&it.trigger_name),
                    cell(&it.tool_name),
                    cell(&it.schedule),
                ]);
            }
            table.print_or("no schedule is enabled");
        })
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
                .filter(|it| it.enabled)
                .collect());
        };
        let trigger = session.trigger(name, WhenBroken::Refuse)?.definition;
        if trigger.is_for_events() {
            return Err(Error::usage(format!(
                "{name} has no schedule: it waits for an event"
            )));
        }
        if !trigger.enabled {
            out::warning(&format!("{name} is disabled, so these slots will not fire"));
        }
        Ok(vec![trigger])
    }

    fn try_expression(&self, context: &Context, cron: &str, after: Timestamp) -> Result<Exit> {
        let schedule =
            Schedule::parse(&cron_for_time_of_day(cron).unwrap_or_else(|_| cron.into()))?;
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
            slots
                .iter()
                .for_each(|slot| out::line(format::slot(*slot, zone)));
        })
    }
}
