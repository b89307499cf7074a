//! A trigger's schedule with its defaults filled in: which slots it has, and when each of them starts.

use chrono::{NaiveDate, TimeDelta};

use crate::clock::{Timestamp, Zone};
use crate::domain::{CatchUp, Overlap, Schedule, Trigger};
use crate::limits;
use crate::store::{Cursor, Pause};
use crate::workspace::{RelativeDates, Session, delay_of};

const SECOND: TimeDelta = TimeDelta::seconds(1);

pub struct Rules {
    pub schedule: Schedule,
    pub zone: Zone,
    pub catch_up: CatchUp,
    pub overlap: Overlap,
    /// How long after each slot its run starts, because of `jitter`.
    pub delay: TimeDelta,
    pub relative_dates: RelativeDates,
    /// The schedules before an edit, oldest first, while slots of theirs are still to be planned.
    earlier: Vec<FormerSchedule>,
}

struct FormerSchedule {
    schedule: Schedule,
    zone: Zone,
    until: Timestamp,
}

/// A run to come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PlannedStart {
    pub slot: Timestamp,
    /// When the run starts, which may be later than the slot because of jitter or a pause.
    pub at: Timestamp,
}

impl Rules {
    /// `None` for a trigger that has no schedule.
    pub fn of(session: &Session, trigger: &Trigger) -> Option<Self> {
        Self::new(
            trigger,
            session.workspace.zone,
            session.relative_dates(trigger),
        )
    }

    pub fn new(
        trigger: &Trigger,
        workspace_zone: Zone,
        relative_dates: RelativeDates,
    ) -> Option<Self> {
        let timing = trigger.timing()?;
        Some(Self {
            schedule: timing.schedule().ok()?,
            zone: timing.timezone.unwrap_or(workspace_zone),
            catch_up: relative_dates.catch_up(timing),
            overlap: timing.overlap,
            delay: delay_of(trigger),
            relative_dates,
            earlier: Vec::new(),
        })
    }

    /// Adds the former schedules in the cursor, whose slots were due when the schedule was edited.
    pub fn with_earlier(mut self, cursor: &Cursor, workspace_zone: Zone, now: Timestamp) -> Self {
        for earlier in &cursor.earlier {
            if let Ok(schedule) = earlier.timing.schedule() {
                self.earlier.push(FormerSchedule {
                    schedule,
                    zone: earlier.timing.timezone.unwrap_or(workspace_zone),
                    // The clock may have been ahead at the edit.
                    until: earlier.until.min(now),
                });
            }
        }
        self
    }

    /// The schedule in words, with its zone where it is not the workspace's.
    pub fn in_words(&self, workspace_zone: Zone) -> String {
        let words = self.schedule.in_words();
        if self.zone == workspace_zone {
            words
        } else {
            format!("{words} ({})", self.zone)
        }
    }

    pub fn day_of(&self, slot: Timestamp) -> NaiveDate {
        slot.with_timezone(&self.zone).date_naive()
    }

    /// The slots later than `start`, in order. Each schedule takes over with the minute of the edit.
    pub fn after(&self, start: Timestamp) -> impl Iterator<Item = Timestamp> + '_ {
        let mut stretches: Vec<Box<dyn Iterator<Item = Timestamp> + '_>> = Vec::new();
        let mut from = start;
        for former in &self.earlier {
            let slots = former.schedule.after(from, former.zone);
            stretches.push(Box::new(slots.take_while(|slot| *slot <= former.until)));
            from = from.max(before_minute(former.until));
        }
        stretches.push(Box::new(self.schedule.after(from, self.zone)));
        let mut previous = start;
        stretches.into_iter().flatten().filter(move |slot| {
            let is_new = *slot > previous;
            previous = previous.max(*slot);
            is_new
        })
    }

    /// The first slot in or after the minute of `time`.
    pub fn first_slot(&self, time: Timestamp) -> Option<Timestamp> {
        self.after(before_minute(time)).next()
    }

    /// Whether a scheduler that reaches `slot` only at `now` has missed it.
    pub fn is_late(&self, slot: Timestamp, now: Timestamp) -> bool {
        now - slot > self.delay + limits::SLOT_LATENESS.delta()
    }

    /// The time from which slots still run when a scheduler reaches them at `now`, where `catch_up` sets one.
    pub fn horizon(&self, now: Timestamp) -> Option<Timestamp> {
        let window = match self.catch_up {
            CatchUp::Latest | CatchUp::All => return None,
            CatchUp::None => limits::SLOT_LATENESS,
            CatchUp::Within(window) => window.max(limits::SLOT_LATENESS),
        };
        Some(now - self.delay - window.delta())
    }

    /// The runs that are to come, if a scheduler is there. Slots up to `planned` have had their turn.
    pub fn starts(
        &self,
        planned: Timestamp,
        pause: Option<&Pause>,
        now: Timestamp,
    ) -> impl Iterator<Item = PlannedStart> + '_ {
        let (from, resumed) = match pause.map(|pause| pause.until) {
            None => (Some(planned.max(now - self.delay)), now),
            // A pause without an end leaves no run to come.
            Some(None) => (None, now),
            Some(Some(until)) => (Some(self.caught_up_after(planned, until)), until),
        };
        let slots = from.into_iter().flat_map(|from| self.after(from));
        slots.map(move |slot| PlannedStart {
            slot,
            at: resumed.max(slot + self.delay),
        })
    }

    /// The time after which slots run, when nothing has been planned from `planned` until `now`.
    fn caught_up_after(&self, planned: Timestamp, now: Timestamp) -> Timestamp {
        if self.catch_up == CatchUp::Latest {
            let newest = self.last_slot(planned, now - self.delay);
            return newest.map_or(planned, |slot| slot - SECOND);
        }
        let horizon = self.horizon(now);
        horizon.map_or(planned, |horizon| planned.max(horizon - SECOND))
    }

    /// The last slot between two times. The search looks back from `until` in growing steps, as there may be a year of
    /// minutes to walk.
    fn last_slot(&self, after: Timestamp, until: Timestamp) -> Option<Timestamp> {
        let mut step = TimeDelta::minutes(1);
        loop {
            let from = after.max(until - step);
            let last = self.after(from).take_while(|slot| *slot <= until).last();
            if last.is_some() || from == after {
                return last;
            }
            step = step * 4;
        }
    }
}

/// One second before the minute of `time`, so that the slots after it start with that minute's.
pub fn before_minute(time: Timestamp) -> Timestamp {
    let minute = Timestamp::from_timestamp(time.timestamp().div_euclid(60) * 60, 0);
    minute.unwrap_or(time) - SECOND
}
