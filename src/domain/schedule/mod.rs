//! The times that a trigger names: those of some cron expressions, or of a fixed interval.

mod expression;
mod field;
mod gaps;
mod month_day;
#[cfg(test)]
mod tests;
mod time_of_day;
mod wording;

use self::expression::{AT_BOOT, CronExpression};
pub use self::time_of_day::{cron_for_time_of_day, time_of_day};
use super::Span;
use crate::clock::{Timestamp, Zone};
use crate::error::{Error, Result};

/// 1 January 2101, where the calendar of the `cron` crate ends.
const END_SECONDS: i64 = 4_133_980_800;

#[derive(Debug, Clone, Default)]
pub struct Schedule {
    expressions: Vec<CronExpression>,
    /// The slots are the multiples of this interval since 1970 began in UTC, so they depend on no state and no zone.
    interval: Option<Span>,
    /// The schedule has `@reboot`, which names no time.
    pub is_at_boot: bool,
}

impl Schedule {
    pub fn parse(cron: &str) -> Result<Self> {
        Self::of_all(&[cron])
    }

    pub fn of_all(crons: &[impl AsRef<str>]) -> Result<Self> {
        let mut schedule = Self::default();
        for cron in crons {
            let cron = cron.as_ref().trim();
            if cron.eq_ignore_ascii_case(AT_BOOT) {
                schedule.is_at_boot = true;
                continue;
            }
            let expression = CronExpression::parse(cron)
                .map_err(|error| error.within(format!("`{cron}` is not a schedule")))?;
            schedule.expressions.push(expression);
        }
        Ok(schedule)
    }

    /// Like `parse`, but refuses `L`, `W` and `#`, which cron itself lacks.
    pub fn parse_crontab(cron: &str) -> Result<Self> {
        let schedule = Self::parse(cron)?;
        if schedule
            .expressions
            .iter()
            .any(CronExpression::has_month_days)
        {
            let message = format!("`{}` is not a schedule: cron has no L, W or #", cron.trim());
            return Err(Error::usage(message));
        }
        Ok(schedule)
    }

    pub fn every(interval: Span) -> Result<Self> {
        let milliseconds = interval.delta().num_milliseconds();
        if milliseconds == 0 || milliseconds % 60_000 != 0 {
            let error = Error::usage(format!("{interval} is not a whole number of minutes"));
            return Err(error.hint("write it like 1m, 90m or 36h"));
        }
        Ok(Self {
            interval: Some(interval),
            ..Self::default()
        })
    }

    /// Whether the schedule has any slots in time. `@reboot` alone has none.
    pub fn names_times(&self) -> bool {
        self.interval.is_some() || !self.expressions.is_empty()
    }

    /// A warning for a step such as the 90 of `*/90`, which its field is too short for.
    pub fn overlong_step(&self) -> Option<Error> {
        self.expressions
            .iter()
            .find_map(CronExpression::overlong_step)
    }

    /// The slots later than `start`, in order. A time that two expressions name comes once.
    pub fn after(&self, start: Timestamp, zone: Zone) -> impl Iterator<Item = Timestamp> + '_ {
        let mut sources: Vec<Box<dyn Iterator<Item = Timestamp> + '_>> = Vec::new();
        for expression in &self.expressions {
            sources.push(Box::new(expression.after(start, zone)));
        }
        if let Some(interval) = self.interval {
            sources.push(Box::new(multiples_after(start, interval)));
        }
        let mut sources: Vec<_> = sources.into_iter().map(Iterator::peekable).collect();
        std::iter::from_fn(move || {
            let heads = sources
                .iter_mut()
                .filter_map(|source| source.peek().copied());
            let first = heads.min()?;
            for source in &mut sources {
                source.next_if_eq(&first);
            }
            Some(first)
        })
    }

    pub fn in_words(&self) -> String {
        let mut parts: Vec<String> = self
            .expressions
            .iter()
            .map(CronExpression::in_words)
            .collect();
        if let Some(interval) = self.interval {
            parts.push(format!("every {interval}"));
        }
        if self.is_at_boot {
            parts.push("once after each boot".into());
        }
        parts.join(", and ")
    }
}

fn multiples_after(start: Timestamp, interval: Span) -> impl Iterator<Item = Timestamp> {
    let step = interval.delta().num_seconds();
    (start.timestamp().div_euclid(step) + 1..)
        .map(move |count| count * step)
        .take_while(|seconds| *seconds < END_SECONDS)
        .map_while(|seconds| Timestamp::from_timestamp(seconds, 0))
}
