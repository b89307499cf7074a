//! History summed by the hour, so that counting a year does not read each of its runs.
//!
//! An hour is summed once it is over and its runs have ended. Adding or removing one of its runs undoes that. The runs
//! of an hour that is not summed are read one by one, so the sums only ever save time.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use rusqlite::params;

use super::total::{OF_RUN, Total};
use super::{HistoryFilter, Store, Transaction};
use crate::clock::{self, Timestamp};
use crate::domain::{Name, Status};
use crate::error::Result;

/// How long one transaction goes on summing.
const TURN: Duration = Duration::from_millis(50);

/// Whether totals come with the duration of each completed run.
#[derive(Clone, Copy, PartialEq)]
pub enum Durations {
    Wanted,
    Unwanted,
}

impl Store {
    /// Visits totals that together cover the runs of the filter, in no order. The runs of a total
    /// that `is_whole` refuses are visited one at a time. The filter's `limit` and `roots` are
    /// ignored.
    pub fn each_total(
        &self,
        filter: &HistoryFilter,
        durations: Durations,
        is_whole: impl Fn(&Total) -> bool,
        mut visit: impl FnMut(&Total),
    ) -> Result<()> {
        while self.sum_some_hours_of(filter) {
            // SQLite has no queue for its lock, so other processes need a gap in which to take it.
            std::thread::sleep(TURN / 8);
        }

        let since = filter
            .since
            .map_or(i64::MIN, |time| time.timestamp_millis());
        let until = filter
            .until
            .map_or(i64::MAX, |time| time.timestamp_millis());
        let is_in_time = |total: &Total| since <= total.queued.first && total.queued.last < until;
        let is_wanted = |total: &Total| {
            (filter.with_calls || total.is_root)
                && (filter.statuses.is_empty() || filter.statuses.contains(&total.status))
        };
        let (first, last) = hours_of(filter);
        let tool = filter.tool.as_ref();

        // The sums and the single runs must be read from one state of the database.
        let connection = self.connection.lock();
        let _snapshot = if connection.is_autocommit() {
            Some(connection.unchecked_transaction()?)
        } else {
            None
        };
        let sql = "SELECT *, iif(?4, (SELECT seconds FROM hour_times WHERE id = times), NULL) FROM hour_totals
                   WHERE hour BETWEEN ?1 AND ?2 AND (?3 IS NULL OR tool_name = ?3)
                     AND hour NOT IN (SELECT hour FROM run_hours WHERE NOT is_summed)";
        let values = params![first, last, tool, durations == Durations::Wanted];
        let mut to_split = Vec::new();
        self.all(sql, values, |row| {
            let total = Total::of_hour(row)?;
            if !is_wanted(&total) {
                return Ok(());
            }
            if is_in_time(&total) && is_whole(&total) {
                visit(&total);
            } else {
                to_split.push((row.get::<_, String>(0)?, Some(total.key())));
            }
            Ok(())
        })?;

        let sql = "SELECT hour FROM run_hours WHERE NOT is_summed AND hour BETWEEN ? AND ?";
        to_split.extend(self.all(sql, [&first, &last], |row| Ok((row.get(0)?, None)))?);
        for (hour, key) in to_split {
            let (tool, status) = match &key {
                Some((tool, status, ..)) => (Some(tool), Some(*status)),
                None => (tool, None),
            };
            self.each_run_of_hour(&hour, tool, status, |run| {
                let belongs = key.as_ref().is_none_or(|key| *key == run.key());
                if belongs && is_wanted(&run) && is_in_time(&run) {
                    visit(&run);
                }
            })?;
        }
        Ok(())
    }

    /// Sums hours for one short transaction, unless others are writing or the disk is full. Returns
    /// whether to call it again.
    pub fn sum_some_hours(&self) -> bool {
        self.sum_some_hours_of(&HistoryFilter::default())
    }

    fn sum_some_hours_of(&self, filter: &HistoryFilter) -> bool {
        if !matches!(self.hour_to_sum(filter), Ok(Some(_))) {
            return false;
        }
        let has_more = self.write_unless_busy(|tx| {
            let start = Instant::now();
            while let Some(hour) = tx.hour_to_sum(filter)? {
                tx.sum_hour(&hour)?;
                if start.elapsed() > TURN {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        has_more.unwrap_or(false)
    }

    /// The range of `seq` in which the runs of the filter's times lie.
    pub(super) fn seqs_of(&self, filter: &HistoryFilter) -> Result<RangeInclusive<i64>> {
        if filter.since.is_none() && filter.until.is_none() {
            return Ok(0..=i64::MAX);
        }
        let sql = "SELECT ifnull(min(first_seq), 1), ifnull(max(last_seq), 0) FROM run_hours WHERE hour BETWEEN ? AND ?";
        let seqs = self.first(sql, hours_of(filter), |row| Ok(row.get(0)?..=row.get(1)?))?;
        Ok(seqs.unwrap_or(0..=i64::MAX))
    }

    fn hour_to_sum(&self, filter: &HistoryFilter) -> Result<Option<String>> {
        let sql = "SELECT hour FROM run_hours INDEXED BY hours_to_sum
                   WHERE NOT is_summed AND hour BETWEEN ? AND ? AND hour <> ? AND hour NOT IN (
                       SELECT substr(queued_at, 1, 13) FROM runs
                       WHERE status <> 'completed' AND status IN ('queued', 'running', 'awaiting_approval'))";
        let (first, last) = hours_of(filter);
        self.first(sql, [first, last, hour_of(self.now())], |row| row.get(0))
    }

    fn each_run_of_hour(
        &self,
        hour: &str,
        tool: Option<&Name>,
        status: Option<Status>,
        mut visit: impl FnMut(Total),
    ) -> Result<()> {
        let sql = format!(
            "SELECT {OF_RUN} FROM run_hours CROSS JOIN runs ON seq BETWEEN first_seq AND last_seq
             WHERE hour = ?1 AND substr(queued_at, 1, 13) = ?1 AND age = 0
               AND (?2 IS NULL OR tool_name = ?2) AND (?3 IS NULL OR status = ?3)"
        );
        self.all(&sql, params![hour, tool, status], |row| {
            visit(Total::of_run(row)?);
            Ok(())
        })?;
        Ok(())
    }
}

impl Transaction<'_> {
    fn sum_hour(&self, hour: &str) -> Result<()> {
        let sql =
            "DELETE FROM hour_times WHERE id IN (SELECT times FROM hour_totals WHERE hour = ?)";
        self.execute(sql, [hour])?;
        self.execute("DELETE FROM hour_totals WHERE hour = ?", [hour])?;

        let mut totals = HashMap::new();
        self.each_run_of_hour(hour, None, None, |run| {
            totals
                .entry(run.key())
                .and_modify(|total: &mut Total| total.add(&run))
                .or_insert(run);
        })?;
        if totals.is_empty() {
            return self.execute("DELETE FROM run_hours WHERE hour = ?", [hour]);
        }
        for total in totals.values() {
            self.add_total(hour, total)?;
        }
        self.execute("UPDATE run_hours SET is_summed = 1 WHERE hour = ?", [hour])
    }

    fn add_total(&self, hour: &str, total: &Total) -> Result<()> {
        let mut times: Option<i64> = None;
        if !total.durations.is_empty() {
            let bytes: Vec<u8> = total
                .durations
                .iter()
                .flat_map(|seconds| seconds.to_le_bytes())
                .collect();
            let sql = "INSERT INTO hour_times VALUES (NULL, ?) RETURNING id";
            times = self.all(sql, [bytes], |row| row.get(0))?.pop();
        }
        self.execute(
            "INSERT INTO hour_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                hour,
                total.last_seq,
                total.last_run_id,
                total.tool_name,
                total.status,
                total.is_root,
                total.dates,
                total.runs,
                total.queued.first,
                total.queued.last,
                total.due.first,
                total.due.last,
                total.timed_runs,
                total.seconds,
                total.longest,
                total.last_ended.map(|(time, _)| time),
                total.last_ended.map(|(_, seconds)| seconds),
                total.last_success,
                total.usage.input_tokens.cast_signed(),
                total.usage.output_tokens.cast_signed(),
                total.cost,
                total.unpriced_runs,
                times,
            ],
        )
    }
}

fn hour_of(time: Timestamp) -> String {
    clock::format_timestamp(time).chars().take(13).collect()
}

/// The first and the last hour that the filter touches.
fn hours_of(filter: &HistoryFilter) -> (String, String) {
    (
        filter.since.map(hour_of).unwrap_or_default(),
        filter.until.map_or("~".into(), hour_of),
    )
}
