//! Decides what becomes of a trigger's due slots. It reads no clock and stores nothing.

use std::collections::VecDeque;

use chrono::TimeDelta;

use crate::clock::{Timestamp, Zone};
use crate::domain::{CatchUp, Cause, Overlap, Schedule, Trigger};
use crate::limits;

pub struct Rules {
    pub schedule: Schedule,
    pub zone: Zone,
    pub catch_up: CatchUp,
    pub overlap: Overlap,
}

/// The trigger's slots that are waiting or running.
#[derive(Debug, Clone, Copy, Default)]
pub struct Backlog {
    pub on_time: usize,
    pub catching_up: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Accepted {
    pub slot: Timestamp,
    pub is_catch_up: bool,
}

/// Consecutive slots that will not run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stretch {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
}

/// Each due slot is in exactly one of the first three fields.
#[derive(Debug, Default, PartialEq)]
pub struct Due {
    pub missed: Option<Stretch>,
    /// Oldest first.
    pub accepted: Vec<Accepted>,
    /// Given up because earlier runs have not finished.
    pub skipped: Option<Stretch>,
    pub next_slot: Option<Timestamp>,
    /// So much time seems to have passed that a clock must have been wrong.
    pub is_leap: bool,
}

impl Rules {
    /// `None` for a trigger that has no schedule.
    pub fn of(trigger: &Trigger, workspace_zone: Zone) -> Option<Self> {
        let Cause::Schedule {
            ref cron,
            timezone,
            catch_up,
            overlap,
            ..
        } = trigger.cause
        else {
            return None;
        };
        Some(Self {
            schedule: Schedule::parse(cron).ok()?,
            zone: timezone.unwrap_or(workspace_zone),
            catch_up,
            overlap,
        })
    }

    /// Names the zone where it is not the workspace's.
    pub fn in_words(&self, workspace_zone: Zone) -> String {
        let words = self.schedule.in_words();
        if self.zone == workspace_zone {
            words
        } else {
            format!("{words} ({})", self.zone)
        }
    }

    /// The first slot in or after the minute of `time`.
    pub fn first_slot(&self, time: Timestamp) -> Option<Timestamp> {
        let minute = Timestamp::from_timestamp(time.timestamp().div_euclid(60) * 60, 0)?;
        self.schedule
            .after(minute - TimeDelta::seconds(1), self.zone)
            .next()
    }

    /// Plans the slots from `next_slot`, the oldest that nobody has planned, up to `now`.
    pub fn plan(&self, next_slot: Timestamp, backlog: Backlog, now: Timestamp) -> Due {
        let mut due = Due {
            is_leap: now - next_slot > limits::LONGEST_OUTAGE.delta(),
            ..Due::default()
        };
        // After an outage the newest slot stands for them all, so waking up causes no burst of runs.
        let most_kept = match self.catch_up {
            _ if due.is_leap => 1,
            CatchUp::Latest | CatchUp::None if is_late(next_slot, now) => 1,
            _ => limits::BACKLOG_SLOTS,
        };
        let mut kept = VecDeque::new();
        // A machine with no battery for its clock wakes up decades late, which is too many slots to walk.
        let last_year = next_slot.max(now - TimeDelta::days(366));
        let older = self
            .schedule
            .after(next_slot, self.zone)
            .take_while(|slot| *slot <= last_year);
        let later = older
            .take(limits::COUNTED_SLOTS)
            .chain(self.schedule.after(last_year, self.zone));
        for slot in std::iter::once(next_slot).chain(later) {
            if slot > now {
                due.next_slot = Some(slot);
                break;
            }
            kept.push_back(slot);
            if let Some(oldest) = (kept.len() > most_kept).then(|| kept.pop_front()).flatten() {
                extend(&mut due.missed, oldest);
            }
        }
        // Slots that fell due together run in turn: none of them was overlapped by another.
        let is_overlapped = self.overlap == Overlap::Skip && backlog.on_time > 0;
        let is_full = backlog.on_time + backlog.catching_up >= limits::BACKLOG_SLOTS;
        for slot in kept {
            let is_catch_up = is_late(slot, now);
            if is_catch_up && self.catch_up == CatchUp::None {
                extend(&mut due.missed, slot);
            } else if is_full || (is_overlapped && !is_catch_up) {
                extend(&mut due.skipped, slot);
            } else {
                due.accepted.push(Accepted { slot, is_catch_up });
            }
        }
        due
    }
}

fn is_late(slot: Timestamp, now: Timestamp) -> bool {
    now - slot > limits::SLOT_LATENESS.delta()
}

fn extend(stretch: &mut Option<Stretch>, slot: Timestamp) {
    let stretch = stretch.get_or_insert(Stretch {
        first: slot,
        last: slot,
        count: 0,
    });
    stretch.last = slot;
    stretch.count += 1;
}
