//! How often each tool ran, and how long that took.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::NaiveDate;
use rusqlite::{params, params_from_iter};
use serde::Serialize;

use super::{Durations, HistoryFilter, Store, Total};
use crate::clock::{LocalDays, Timestamp, Zone};
use crate::domain::trend::{self, Trend};
use crate::domain::{Name, RunId, Status, Usage};
use crate::error::Result;

/// How many of the latest runs `stats` charts.
const RECENT_RUNS: usize = 20;

#[derive(Debug, Serialize)]
pub struct ToolStats {
    pub tool_name: Name,
    pub runs: i64,
    pub completed: i64,
    /// The runs that failed, timed out or were interrupted.
    pub failed: i64,
    pub mean_seconds: Option<f64>,
    pub max_seconds: Option<f64>,
    #[serde(flatten)]
    pub trend: Trend,
    #[serde(flatten)]
    pub usage: Usage,
    /// The cost of the runs with their calls. `None` when that of any run is not known.
    pub cost: Option<f64>,
    /// The sum of the costs that are known.
    pub known_cost: f64,
    pub last_run_at: Timestamp,
    /// The latest runs, oldest first.
    pub recent: Vec<RunTime>,
}

/// A run that has ended, without any of its texts.
#[derive(Debug, Serialize)]
pub struct RunTime {
    pub run_id: RunId,
    pub status: Status,
    pub queued_at: Timestamp,
    pub duration_seconds: Option<f64>,
}

impl Store {
    /// Each tool's statistics, those with the most runs first.
    pub fn stats(&self, tool: Option<&Name>, since: Option<Timestamp>) -> Result<Vec<ToolStats>> {
        let filter = HistoryFilter {
            tool: tool.cloned(),
            since,
            with_calls: true,
            ..HistoryFilter::default()
        };
        let mut totals = self.totals_by_status(&filter, Durations::Wanted)?;
        let first_seq = *self.seqs_of(&filter)?.start();
        let mut stats = Vec::new();
        for of_tool in totals.chunk_by_mut(|a, b| a.tool_name == b.tool_name) {
            stats.push(self.stats_of(of_tool, &filter, first_seq)?);
        }
        stats.sort_by_key(|tool| -tool.runs);
        Ok(stats)
    }

    /// One total for each tool and status, in the order of their names.
    pub fn totals_by_status(
        &self,
        filter: &HistoryFilter,
        durations: Durations,
    ) -> Result<Vec<Total>> {
        let mut by_tool: BTreeMap<Name, Vec<Total>> = BTreeMap::new();
        let add = |total: &Total| match by_tool.get_mut(&total.tool_name) {
            Some(sums) => match sums.iter_mut().find(|sum| sum.status == total.status) {
                Some(sum) => sum.add(total),
                None => sums.push(total.clone()),
            },
            None => _ = by_tool.insert(total.tool_name.clone(), vec![total.clone()]),
        };
        self.each_total(filter, durations, |_| true, add)?;
        for sums in by_tool.values_mut() {
            sums.sort_by_key(|sum| sum.status.to_string());
        }
        Ok(by_tool.into_values().flatten().collect())
    }

    /// How many runs of each status were queued on each local day.
    pub fn runs_by_day(
        &self,
        filter: &HistoryFilter,
        zone: Zone,
    ) -> Result<BTreeMap<NaiveDate, BTreeMap<Status, i64>>> {
        let local = LocalDays::new(zone);
        let mut days: BTreeMap<NaiveDate, BTreeMap<Status, i64>> = BTreeMap::new();
        if filter.roots.is_some() {
            // The hours' totals do not say whose calls they count.
            let (condition, values) = filter.condition();
            let sql = format!("SELECT queued_at, status FROM runs WHERE {condition}");
            self.all(&sql, params_from_iter(values), |row| {
                let (queued_at, status): (Timestamp, Status) = row.try_into()?;
                let day = days
                    .entry(queued_at.with_timezone(&zone).date_naive())
                    .or_default();
                *day.entry(status).or_default() += 1;
                Ok(())
            })?;
            return Ok(days);
        }
        self.each_total(
            filter,
            Durations::Unwanted,
            |total| local.of(total.queued.first) == local.of(total.queued.last),
            |total| {
                let day = days.entry(local.of(total.queued.first)).or_default();
                *day.entry(total.status).or_default() += total.runs;
            },
        )?;
        Ok(days)
    }

    /// The newest runs of the filter that have ended, oldest first. With a trigger, only the roots that it started.
    pub fn run_times(
        &self,
        filter: &HistoryFilter,
        trigger: Option<&Name>,
    ) -> Result<Vec<RunTime>> {
        self.run_times_in(filter, trigger, self.seqs_of(filter)?)
    }

    /// The median duration of the tool's latest completed runs, or of those that a trigger started.
    /// `None` if there are too few.
    pub fn usual_seconds(&self, tool: &Name, trigger: Option<&Name>) -> Result<Option<f64>> {
        let whose = match trigger {
            Some(_) => "trigger_name = ?2 AND parent_run_id IS NULL AND +tool_name = ?1",
            None => "tool_name = ?1 AND ?2 IS NULL",
        };
        // The inner limit keeps a job that only fails from being read to its start.
        let sql = format!(
            "SELECT duration_seconds FROM (SELECT status, duration_seconds FROM runs WHERE {whose} AND age = 0 ORDER BY seq DESC LIMIT 1000)
             WHERE status = 'completed' AND duration_seconds IS NOT NULL LIMIT ?3"
        );
        let values = params![tool, trigger, trend::USUAL_RUNS];
        Ok(trend::usual(self.all(&sql, values, |row| row.get(0))?))
    }

    fn run_times_in(
        &self,
        filter: &HistoryFilter,
        trigger: Option<&Name>,
        seqs: RangeInclusive<i64>,
    ) -> Result<Vec<RunTime>> {
        let (mut condition, mut values) = filter.condition();
        let mut index = "";
        if let Some(trigger) = trigger {
            // The tool's own index would read every run that its other triggers started.
            index = "INDEXED BY runs_by_trigger";
            condition += " AND trigger_name = ? AND parent_run_id IS NULL";
            values.push(Box::new(trigger.clone()));
        }
        let sql = format!(
            "SELECT run_id, status, queued_at, duration_seconds FROM runs {index}
             WHERE {condition} AND completed_at IS NOT NULL AND seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?"
        );
        let limit = filter.limit.map_or(-1, |limit| limit as i64);
        for number in [*seqs.start(), *seqs.end(), limit] {
            values.push(Box::new(number));
        }
        let mut times = self.all(&sql, params_from_iter(values), |row| {
            Ok(RunTime {
                run_id: row.get(0)?,
                status: row.get(1)?,
                queued_at: row.get(2)?,
                duration_seconds: row.get(3)?,
            })
        })?;
        times.reverse();
        Ok(times)
    }

    /// One tool's statistics from its `totals`, of which there is at least one.
    fn stats_of(
        &self,
        totals: &mut [Total],
        filter: &HistoryFilter,
        first_seq: i64,
    ) -> Result<ToolStats> {
        let mut filter = HistoryFilter {
            tool: Some(totals[0].tool_name.clone()),
            limit: Some(RECENT_RUNS),
            ..filter.clone()
        };
        let recent = self.run_times_in(&filter, None, first_seq..=i64::MAX)?;

        let mut trend = Trend::default();
        let mut completed = 0;
        if let Some(total) = totals
            .iter_mut()
            .find(|total| total.status == Status::Completed)
        {
            completed = total.runs;
            filter.statuses = vec![Status::Completed];
            filter.limit = Some(trend::latest_count(total.durations.len()));
            let latest = self.run_times_in(&filter, None, first_seq..=total.last_seq)?;
            let latest_seconds = latest
                .iter()
                .filter_map(|run| run.duration_seconds)
                .collect();
            trend = Trend::of(std::mem::take(&mut total.durations), latest_seconds);
        }

        let mut all = totals[0].clone();
        for total in &totals[1..] {
            all.add(total);
        }
        let failures = totals.iter().filter(|total| total.status.is_failure());
        let is_timed = all.timed_runs > 0;
        let known_cost = (all.cost * 1e9).round() / 1e9;
        Ok(ToolStats {
            tool_name: all.tool_name,
            runs: all.runs,
            completed,
            failed: failures.map(|total| total.runs).sum(),
            mean_seconds: is_timed.then(|| all.seconds / all.timed_runs as f64),
            max_seconds: is_timed.then_some(all.longest),
            trend,
            usage: all.usage,
            cost: (all.unpriced_runs == 0).then_some(known_cost),
            known_cost,
            last_run_at: Timestamp::from_timestamp_millis(all.queued.last).unwrap_or_default(),
            recent,
        })
    }
}
