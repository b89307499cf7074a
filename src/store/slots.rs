//! The ledger of slots: what became of each time that a schedule named.

use rusqlite::{Row, params};
use serde::Serialize;

use super::columns::{SqlTime, text_columns};
use super::{Owner, Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, RunId, words};
use crate::error::Result;
use crate::limits;

/// SQL for whether `expect_success_within` counts from a row of `slots`, as the first that no
/// success has answered.
const SETS_DEADLINE: &str = "EXISTS (
    SELECT 1 FROM known_triggers it WHERE it.name = slots.trigger_name AND it.has_slot_deadline AND slots.scheduled_for = (
        SELECT min(scheduled_for) FROM slots later WHERE later.trigger_name = it.name AND later.scheduled_for >
            max(ifnull(it.succeeded_at, ''), ifnull(it.idle_at, ''), strftime('%Y-%m-%dT%H:%M', it.enabled_at))))";

words! {
    pub enum SlotState {
        /// The slot is in the queue. Any scheduler may start it when its turn comes.
        Waiting = "waiting",
        Running = "running",
        Ran = "ran",
        Missed = "missed",
        Skipped = "skipped",
    }
}
text_columns!(SlotState);

/// One queued slot, or a stretch of slots that did not run for one reason.
#[derive(Debug, Clone, Serialize)]
pub struct Slot {
    pub trigger_name: Name,
    pub scheduled_for: Timestamp,
    /// The last slot of the stretch.
    pub through: Timestamp,
    pub count: i64,
    pub state: SlotState,
    pub is_catch_up: bool,
    pub run_id: Option<RunId>,
    pub reason: Option<String>,
    /// The scheduler that planned it.
    #[serde(skip)]
    pub owner: Owner,
}

const SELECT: &str = "SELECT trigger_name, scheduled_for, through, count, state, is_catch_up, run_id, reason, owner FROM slots";

fn slot(row: &Row) -> rusqlite::Result<Slot> {
    let (trigger_name, scheduled_for, through, count, state, is_catch_up, run_id, reason, owner) =
        row.try_into()?;
    Ok(Slot {
        trigger_name,
        scheduled_for,
        through,
        count,
        state,
        is_catch_up,
        run_id,
        reason,
        owner,
    })
}

impl Store {
    pub fn slot(&self, trigger: &Name, scheduled_for: Timestamp) -> Result<Option<Slot>> {
        let sql = format!("{SELECT} WHERE trigger_name = ? AND scheduled_for = ?");
        self.first(&sql, params![trigger, SqlTime(scheduled_for)], slot)
    }

    /// The first slot of the ledger that is later than `time`. Of a stretch that spans `time`, it knows only the last.
    pub fn first_slot_after(&self, trigger: &Name, time: Timestamp) -> Result<Option<Timestamp>> {
        let sql = "SELECT iif(scheduled_for > ?2, scheduled_for, through) FROM slots
                   WHERE trigger_name = ?1 AND through > ?2 AND scheduled_for >= ifnull(
                       (SELECT max(scheduled_for) FROM slots WHERE trigger_name = ?1 AND scheduled_for <= ?2), '')
                   ORDER BY scheduled_for LIMIT 1";
        self.first(sql, params![trigger, SqlTime(time)], |row| row.get(0))
    }

    /// The slots whose jobs wait in the queue, oldest first.
    pub fn waiting_slots(&self) -> Result<Vec<Slot>> {
        let sql = format!(
            "{SELECT} WHERE (trigger_name, scheduled_for) IN
                 (SELECT name, key FROM jobs WHERE kind IN ('slot', 'catch_up') AND owner IS NULL)
             ORDER BY scheduled_for, trigger_name"
        );
        self.all(&sql, [], slot)
    }

    /// The time before which the ledger need not keep a trigger's slots, if it has any so old.
    pub fn end_of_old_slots(&self, trigger: &Name) -> Result<Option<Timestamp>> {
        let sql = "SELECT min(scheduled_for, ?2) FROM slots
                   WHERE trigger_name = ?1 AND EXISTS (SELECT 1 FROM slots WHERE trigger_name = ?1 AND scheduled_for < ?2)
                   ORDER BY scheduled_for DESC LIMIT 1 OFFSET ?3";
        let before = SqlTime(self.now() - limits::SLOT_MEMORY.delta());
        self.first(sql, params![trigger, before, limits::KEPT_SLOTS], |row| {
            row.get(0)
        })
    }

    /// A trigger's latest slots, newest first.
    pub fn slots_of(&self, trigger: &Name, limit: u32) -> Result<Vec<Slot>> {
        self.all(
            &format!("{SELECT} WHERE trigger_name = ? ORDER BY scheduled_for DESC LIMIT ?"),
            params![trigger, limit],
            slot,
        )
    }
}

impl Transaction<'_> {
    /// Adds a slot. Returns false if the ledger has it already.
    pub fn add_slot(&self, slot: &Slot) -> Result<bool> {
        self.write_slot("INSERT OR IGNORE", slot)
    }

    pub fn update_slot(&self, slot: &Slot) -> Result<()> {
        self.write_slot("REPLACE", slot)?;
        Ok(())
    }

    fn write_slot(&self, verb: &str, slot: &Slot) -> Result<bool> {
        let Slot {
            trigger_name,
            scheduled_for,
            through,
            count,
            state,
            is_catch_up,
            run_id,
            reason,
            owner,
        } = slot;
        let values = params![
            trigger_name,
            SqlTime(*scheduled_for),
            SqlTime(*through),
            count,
            state,
            is_catch_up,
            run_id,
            reason,
            owner
        ];
        Ok(self.count_changes(
            &format!("{verb} INTO slots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"),
            values,
        )? == 1)
    }

    /// Deletes the missed and skipped slots that reach past `now`, and returns the first of them.
    pub fn take_back_slots(&self, trigger: &Name, now: Timestamp) -> Result<Option<Timestamp>> {
        let days = "DELETE FROM undone_days WHERE trigger_name = ? AND slot > ?";
        self.execute(days, params![trigger, SqlTime(now)])?;
        let sql =
            "DELETE FROM slots WHERE trigger_name = ? AND through > ? AND state IN ('missed', 'skipped')
                   RETURNING scheduled_for";
        Ok(self
            .all(sql, params![trigger, SqlTime(now)], |row| row.get(0))?
            .into_iter()
            .min())
    }

    /// Removes the slots whose runs were pruned, once they are too old to come again with a clock
    /// that is set back.
    pub(super) fn remove_slots_without_runs(&self) -> Result<()> {
        let sql = format!("DELETE FROM slots WHERE state = 'ran' AND through < ?
                   AND NOT EXISTS (SELECT 1 FROM runs WHERE run_id = slots.run_id) AND NOT {SETS_DEADLINE}");
        self.execute(
            &sql,
            [SqlTime(self.now() - limits::CLOCK_CORRECTION.delta())],
        )
    }

    pub fn expire_slots(&self, trigger: &Name, before: Timestamp) -> Result<()> {
        let sql = format!(
            "DELETE FROM slots WHERE trigger_name = ?1 AND scheduled_for < ?2 AND through < ?2
                   AND state NOT IN ('waiting', 'running') AND NOT {SETS_DEADLINE}"
        );
        self.execute(&sql, params![trigger, SqlTime(before)])
    }
}
