//! The days whose work a dated trigger has not done. Such a day stays until it succeeds, or a
//! person dismisses it.

use rusqlite::params;

use super::columns::{Json, SqlTime};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{Name, Object, plain_text};
use crate::error::Result;

#[derive(Debug, Clone)]
pub struct UndoneDay {
    /// The parameters that name the day.
    pub dates: Object,
    /// The first slot of that day that was not done.
    pub slot: Timestamp,
    pub reason: String,
    /// When that slot's run failed, if it did.
    pub failed_at: Option<Timestamp>,
}

impl UndoneDay {
    pub fn in_words(&self) -> String {
        let dates: Vec<String> = self.dates.values().map(plain_text).collect();
        dates.join("/")
    }

    pub fn is_done_by(&self, input: &Object) -> bool {
        self.dates
            .iter()
            .all(|(parameter, date)| input.get(parameter) == Some(date))
    }
}

impl Store {
    /// A trigger's undone days, oldest first.
    pub fn undone_days(&self, trigger: &Name) -> Result<Vec<UndoneDay>> {
        let sql = "SELECT dates, slot, reason, failed_at FROM undone_days WHERE trigger_name = ? ORDER BY slot";
        self.all(sql, [trigger], |row| {
            let (Json(dates), slot, reason, failed_at) = row.try_into()?;
            Ok(UndoneDay {
                dates,
                slot,
                reason,
                failed_at,
            })
        })
    }
}

impl Transaction<'_> {
    /// Records an undone day, unless the trigger is not dated or the slot has been made up already.
    pub fn add_undone_day(&self, trigger: &Name, day: &UndoneDay) -> Result<()> {
        if day.dates.is_empty() || self.is_slot_done(trigger, day.slot)? {
            return Ok(());
        }
        let values = params![
            trigger,
            Json(&day.dates),
            SqlTime(day.slot),
            day.reason,
            day.failed_at.map(SqlTime)
        ];
        self.execute(
            "INSERT OR IGNORE INTO undone_days VALUES (?, ?, ?, ?, ?)",
            values,
        )
    }

    /// Removes the undone days that `is_settled` picks, and returns them.
    pub fn settle_days(
        &self,
        trigger: &Name,
        is_settled: impl Fn(&UndoneDay) -> bool,
    ) -> Result<Vec<UndoneDay>> {
        let mut days = self.undone_days(trigger)?;
        days.retain(is_settled);
        for day in &days {
            let sql = "DELETE FROM undone_days WHERE trigger_name = ? AND dates = ?";
            self.execute(sql, params![trigger, Json(&day.dates)])?;
        }
        Ok(days)
    }
}
