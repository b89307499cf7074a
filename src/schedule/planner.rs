//! Decides what becomes of a trigger's due slots. It reads no clock and stores nothing.

use std::collections::VecDeque;

use chrono::TimeDelta;

use super::Rules;
use crate::clock::Timestamp;
use crate::domain::{CatchUp, Overlap};
use crate::limits;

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
#[derive(Debug, PartialEq)]
pub struct SkippedSlots {
    pub first: Timestamp,
    pub last: Timestamp,
    pub count: u64,
    /// For a dated trigger, the first slot of each day.
    pub days: Vec<Timestamp>,
}

/// Each due slot is in exactly one of the first three fields.
#[derive(Debug, Default, PartialEq)]
pub struct Due {
    pub missed: Option<SkippedSlots>,
    /// The slots that will run, oldest first.
    pub accepted: Vec<Accepted>,
    /// The slots that are given up because earlier runs have not finished.
    pub skipped: Option<SkippedSlots>,
    pub next_slot: Option<Timestamp>,
    /// So much time seems to have passed that a clock must have been wrong.
    pub is_leap: bool,
}

impl Rules {
    /// Plans the slots from `next_slot`, the oldest that nobody has planned, up to `now`.
    pub fn plan(&self, next_slot: Timestamp, backlog: Backlog, now: Timestamp) -> Due {
        let mut due = Due {
            is_leap: now - next_slot > limits::LONGEST_OUTAGE.delta(),
            ..Due::default()
        };
        // After an outage the newest slot stands for them all, so waking up causes no burst of runs.
        let most_kept = match self.catch_up {
            _ if due.is_leap => 1,
            CatchUp::Latest | CatchUp::None if self.is_late(next_slot, now) => 1,
            _ => limits::BACKLOG_SLOTS,
        };
        let mut kept = VecDeque::new();
        // A machine with no battery for its clock wakes up decades late, which is too many slots to walk.
        let last_year = next_slot.max(now - TimeDelta::days(366));
        let older = self.after(next_slot).take_while(|slot| *slot <= last_year);
        let later = older
            .take(limits::COUNTED_SLOTS)
            .chain(self.after(last_year));
        for slot in std::iter::once(next_slot).chain(later) {
            if slot + self.delay > now {
                due.next_slot = Some(slot);
                break;
            }
            kept.push_back(slot);
            if kept.len() > most_kept
                && let Some(oldest) = kept.pop_front()
            {
                self.extend(&mut due.missed, oldest);
            }
        }
        // Slots that fell due together run in turn: none of them was overlapped by another.
        let is_overlapped = self.overlap == Overlap::Skip && backlog.on_time > 0;
        let is_full = backlog.on_time + backlog.catching_up >= limits::BACKLOG_SLOTS;
        for slot in kept {
            let is_catch_up = self.is_late(slot, now);
            if self.horizon(now).is_some_and(|horizon| slot < horizon) {
                self.extend(&mut due.missed, slot);
            } else if is_full || (is_overlapped && !is_catch_up) {
                self.extend(&mut due.skipped, slot);
            } else {
                due.accepted.push(Accepted { slot, is_catch_up });
            }
        }
        due
    }

    /// Adds a slot to the end of a stretch, or starts one with it.
    fn extend(&self, stretch: &mut Option<SkippedSlots>, slot: Timestamp) {
        let stretch = stretch.get_or_insert(SkippedSlots {
            first: slot,
            last: slot,
            count: 0,
            days: Vec::new(),
        });
        let is_same_day = |first: &Timestamp| self.day_of(*first) == self.day_of(slot);
        if self.relative_dates.is_dated() && !stretch.days.last().is_some_and(is_same_day) {
            stretch.days.push(slot);
        }
        stretch.last = slot;
        stretch.count += 1;
    }
}
