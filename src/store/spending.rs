//! What requests to models have cost: on the runs that made them, and by day. Sums are rounded, so that they print
//! as they would be written.

use chrono::NaiveDate;
use rusqlite::params;
use serde::Serialize;

use super::{Store, Transaction};
use crate::domain::{Budget, BudgetPeriod, RunId};
use crate::error::Result;
use crate::sql::Durability;

/// One of the budget's limits, and how much of it is spent.
#[derive(Debug, Serialize)]
pub struct Allowance {
    pub period: BudgetPeriod,
    pub limit: f64,
    pub spent: f64,
}

impl Store {
    /// Adds `cost` to a run and to every run above it, and `counted` to the day's sum. A cost that is not known
    /// makes theirs unknown too.
    pub fn charge(
        &self,
        run_id: Option<RunId>,
        cost: Option<f64>,
        day: NaiveDate,
        counted: f64,
    ) -> Result<()> {
        self.write(Durability::Normal, |tx| {
            tx.execute(
                "WITH RECURSIVE payer (run_id) AS (SELECT ? UNION ALL SELECT parent_run_id FROM runs JOIN payer USING (run_id))
                 UPDATE runs SET cost = round(cost + ?, 9) WHERE run_id IN payer",
                params![run_id, cost],
            )?;
            let sql = "INSERT INTO spending VALUES (?1, ?2) ON CONFLICT DO UPDATE SET amount = amount + ?2";
            tx.execute(sql, params![day, counted])
        })
    }

    pub fn cost_of(&self, run_id: RunId) -> Result<Option<f64>> {
        Ok(self
            .first("SELECT cost FROM runs WHERE run_id = ?", [run_id], |row| {
                row.get(0)
            })?
            .unwrap_or(Some(0.0)))
    }

    pub fn allowances(&self, budget: &Budget, today: NaiveDate) -> Result<Vec<Allowance>> {
        let sql = "SELECT round(total(amount), 9) FROM spending WHERE day BETWEEN ? AND ?";
        let mut allowances = Vec::new();
        for &(period, limit) in budget.iter() {
            let spent = self
                .first(sql, [period.start(today), today], |row| row.get(0))?
                .unwrap_or_default();
            allowances.push(Allowance {
                period,
                limit,
                spent,
            });
        }
        Ok(allowances)
    }
}

impl Transaction<'_> {
    /// Records that a limit was exceeded. Returns true only the first time for this limit in this
    /// day or month.
    pub fn note_exceeded(&self, allowance: &Allowance, today: NaiveDate) -> Result<bool> {
        let Allowance { period, limit, .. } = allowance;
        let sql = "INSERT OR IGNORE INTO exceeded_budgets VALUES (?, ?, ?)";
        Ok(self.count_changes(sql, params![period.to_string(), period.start(today), limit])? == 1)
    }
}

impl Allowance {
    pub fn is_used_up(&self) -> bool {
        self.spent >= self.limit
    }

    pub fn refusal(&self) -> String {
        format!("the budget for models is used up: {self}")
    }

    pub fn remedy(&self) -> String {
        let period = self.period;
        format!("raise `budget.{period}` in tools.yaml, or wait for the next {period}")
    }
}

impl std::fmt::Display for Allowance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let spent = crate::domain::amount_in_words(self.spent);
        let limit = crate::domain::amount_in_words(self.limit);
        write!(
            f,
            "{spent} of {limit} spent {}",
            self.period.current_in_words()
        )
    }
}
