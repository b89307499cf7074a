//! How long a schedule can go without a slot.

use std::collections::{BTreeSet, HashMap};

use super::Schedule;
use super::expression::{self, CronExpression};
use crate::domain::Span;

const MINUTES_IN_A_DAY: u64 = 24 * 60;

/// A summary of one day's slots, in minutes since midnight.
#[derive(Clone, Copy)]
struct DaySlots {
    first: u64,
    last: u64,
    longest_gap: u64,
}

impl Schedule {
    /// The longest time between two slots. It is measured by the wall clock, so a change of the clocks can add an hour.
    /// `None` for a schedule that names no times.
    pub fn longest_gap(&self) -> Option<Span> {
        if self.interval.is_some() || self.expressions.is_empty() {
            return self.interval;
        }
        // Days on which the same expressions fire have the same slots.
        let mut known: HashMap<Vec<bool>, Option<DaySlots>> = HashMap::new();
        let mut previous = None;
        let mut longest = 0;
        for (index, date) in (0..).zip(expression::calendar_cycle()) {
            let fires = |expression: &CronExpression| expression.fires_on(date);
            let firing = self.expressions.iter().map(fires).collect();
            let entry = known.entry(firing).or_insert_with(|| {
                DaySlots::of(
                    self.expressions
                        .iter()
                        .filter(|expression| fires(expression)),
                )
            });
            let Some(day) = *entry else { continue };
            let midnight = index * MINUTES_IN_A_DAY;
            if let Some(previous) = previous {
                longest = longest.max(midnight + day.first - previous);
            }
            longest = longest.max(day.longest_gap);
            previous = Some(midnight + day.last);
        }
        Some(Span::seconds(longest * 60))
    }
}

impl DaySlots {
    fn of<'a>(expressions: impl Iterator<Item = &'a CronExpression>) -> Option<Self> {
        let mut minutes = BTreeSet::new();
        for expression in expressions {
            for hour in expression.hours.values() {
                for minute in expression.minutes.values() {
                    minutes.insert(u64::from(hour * 60 + minute));
                }
            }
        }
        let pairs = minutes.iter().zip(minutes.iter().skip(1));
        Some(Self {
            first: *minutes.first()?,
            last: *minutes.last()?,
            longest_gap: pairs.map(|(one, next)| next - one).max().unwrap_or(0),
        })
    }
}
