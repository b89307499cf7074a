//! Reads runs from history.

use std::collections::HashMap;

use rusqlite::{Row, ToSql, params, params_from_iter};

use super::Store;
use super::columns::SqlTime;
use super::definitions::{Edge, Relation};
use super::runs::{RUN_COLUMNS, read_run};
use crate::clock::Timestamp;
use crate::domain::{Name, Run, RunId, Status};
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct HistoryFilter {
    pub tool: Option<Name>,
    /// Only runs with one of these statuses. Empty for all.
    pub statuses: Vec<Status>,
    pub since: Option<Timestamp>,
    /// Only runs queued before this.
    pub until: Option<Timestamp>,
    /// Whether to list calls too, and not only roots.
    pub with_calls: bool,
    pub limit: Option<usize>,
    /// Only the trees whose root is one of these tools.
    pub roots: Option<Vec<Name>>,
}

impl HistoryFilter {
    /// A filter for all of a tool's runs, both roots and calls.
    pub fn all_of(tool: &Name) -> Self {
        Self {
            tool: Some(tool.clone()),
            with_calls: true,
            ..Self::default()
        }
    }

    /// The filter, except for its limit, as an SQL condition and its values.
    pub(super) fn condition(&self) -> (String, Vec<Box<dyn ToSql>>) {
        let mut clauses = Vec::new();
        let mut values: Vec<Box<dyn ToSql>> = Vec::new();
        if let Some(roots) = &self.roots {
            clauses.push("(SELECT tool_name FROM runs AS root WHERE root.run_id = runs.cid) IN (SELECT value FROM json_each(?))");
            values.push(Box::new(serde_json::json!(roots)));
        }
        if let Some(tool) = &self.tool {
            clauses.push("tool_name = ?");
            values.push(Box::new(tool.clone()));
        }
        if let Some(since) = self.since {
            clauses.push("queued_at >= ?");
            values.push(Box::new(SqlTime(since)));
        }
        if let Some(until) = self.until {
            clauses.push("queued_at < ?");
            values.push(Box::new(SqlTime(until)));
        }

        let places = vec!["?"; self.statuses.len()].join(", ");
        let status = if self.statuses.contains(&Status::Completed) {
            format!("+status IN ({places})")
        } else {
            // This form lets SQLite use the partial index.
            format!("status <> 'completed' AND status IN ({places})")
        };
        if !self.statuses.is_empty() {
            clauses.push(&status);
            for status in &self.statuses {
                values.push(Box::new(*status));
            }
        }

        if self.with_calls {
            clauses.push("age = 0");
        } else {
            clauses.push("parent_run_id IS NULL");
        }
        (clauses.join(" AND "), values)
    }
}

/// A point in the history, so that several passes over it leave out the same newer runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HistoryPosition(pub(super) i64);

impl Store {
    pub fn run(&self, run_id: RunId) -> Result<Option<Run>> {
        self.first(
            &format!("SELECT {RUN_COLUMNS}, output FROM runs WHERE run_id = ?"),
            [run_id],
            read_run,
        )
    }

    /// The one run whose id starts with `prefix`.
    pub fn find_run(&self, prefix: &str) -> Result<Run> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, output FROM runs WHERE run_id >= ?1 AND run_id < ?1 || '~' LIMIT 5"
        );
        let mut matches = self.all(&sql, [prefix.trim().to_lowercase()], read_run)?;
        if matches.len() > 1 && !prefix.trim().is_empty() {
            let ids: Vec<String> = matches.iter().map(|run| run.run_id.to_string()).collect();
            let error = Error::usage(format!("`{prefix}` is the start of more than one run's id"));
            return Err(error.hint(format!("type more of it: {}", ids.join(", "))));
        }
        match matches.pop() {
            Some(run) if !prefix.trim().is_empty() => Ok(run),
            _ => Err(Error::not_found(format!("there is no run `{prefix}`"))
                .hint("`tools history` lists the runs")),
        }
    }

    /// The latest run of the tool of this name, or else the run whose id starts with it.
    pub fn find_run_or_latest(&self, name_or_prefix: &str) -> Result<Run> {
        let Ok(tool) = Name::parse(name_or_prefix) else {
            return self.find_run(name_or_prefix);
        };
        match (self.last_run(&tool)?, self.find_run(name_or_prefix)) {
            (Some(latest), _) => Ok(latest),
            (None, Err(_)) if self.tool(&tool)?.is_some() => {
                Err(Error::not_found(format!("{tool} has no runs")))
            }
            (None, found) => found,
        }
    }

    /// Fills in a run's `children`, all the way down. Spares are left out.
    pub fn with_children(&self, run: Run) -> Result<Run> {
        let sql = format!(
            "SELECT {RUN_COLUMNS}, output FROM runs
             WHERE cid = ? AND parent_run_id IS NOT NULL AND (age = 0 OR parent_attempt > 0) ORDER BY seq"
        );
        let mut by_parent: HashMap<Option<RunId>, Vec<Run>> = HashMap::new();
        for call in self.all(&sql, [run.cid], read_run)? {
            by_parent.entry(call.parent_run_id).or_default().push(call);
        }
        Ok(adopt(run, &mut by_parent))
    }

    /// The runs of a filter, newest first. Without a limit, use `runs`, which does not hold them
    /// all.
    pub fn history(&self, filter: &HistoryFilter) -> Result<Vec<Run>> {
        self.runs(filter, HistoryPosition(i64::MAX)).collect()
    }

    /// Where the history ends now.
    pub fn mark(&self) -> Result<HistoryPosition> {
        Ok(HistoryPosition(
            self.first("SELECT max(seq) FROM runs", [], |row| row.get(0))?
                .flatten()
                .unwrap_or(0),
        ))
    }

    /// Where the history ended just before this run.
    pub fn mark_before(&self, run_id: RunId) -> Result<HistoryPosition> {
        let seq = self.first(
            "SELECT seq - 1 FROM runs WHERE run_id = ?",
            [run_id],
            |row| row.get(0),
        )?;
        Ok(HistoryPosition(seq.unwrap_or(0)))
    }

    /// The runs up to `end`, newest first and one in memory at a time.
    pub fn runs(
        &self,
        filter: &HistoryFilter,
        end: HistoryPosition,
    ) -> impl Iterator<Item = Result<Run>> + use<'_> {
        let (condition, mut values) = filter.condition();
        // The range only saves time, so its error is ignored. The walk reports a database that
        // cannot be read.
        let seqs = self.seqs_of(filter).unwrap_or(0..=i64::MAX);
        values.push(Box::new(*seqs.start()));
        let sql = format!(
            "SELECT {RUN_COLUMNS}, output, seq - 1 FROM runs WHERE {condition} AND seq >= ? AND seq <= ? ORDER BY seq DESC LIMIT 1"
        );
        self.walk(sql, values, end.0.min(*seqs.end()), read_run)
            .take(filter.limit.unwrap_or(usize::MAX))
    }

    /// The CALLED and PRODUCED edges of the runs up to `end`. A removed tool's runs keep its name and lose the edge.
    pub fn run_edges(&self, end: HistoryPosition) -> Result<impl Iterator<Item = Result<Edge>>> {
        let edges = move |relation,
                          target: &str,
                          condition: &str,
                          mut values: Vec<Box<dyn ToSql>>| {
            let sql = format!(
                "SELECT run_id, {target}, seq + 1 FROM runs WHERE {condition} AND age = 0 AND seq <= ? AND seq >= ? ORDER BY seq LIMIT 1"
            );
            values.push(Box::new(end.0));
            self.walk(sql, values, 0, move |row| {
                Ok(Edge {
                    relation,
                    from: row.get(0)?,
                    to: row.get(1)?,
                })
            })
        };
        let tools: Vec<Name> =
            self.all("SELECT name FROM tools ORDER BY name", [], |row| row.get(0))?;
        let called = move |tool| {
            edges(
                Relation::Called,
                "tool_name",
                "tool_name = ?",
                vec![Box::new(tool)],
            )
        };
        Ok(tools.into_iter().flat_map(called).chain(edges(
            Relation::Produced,
            "card_id",
            "card_id IS NOT NULL",
            Vec::new(),
        )))
    }

    /// Iterates over a query's rows, one statement for each: a read that stayed open for a pager
    /// would keep the log from being checkpointed.
    ///
    /// The last parameter of `sql` is where to look from, and its last column is where to look from
    /// next.
    fn walk<T, R: Fn(&Row) -> rusqlite::Result<T>>(
        &self,
        sql: String,
        values: Vec<Box<dyn ToSql>>,
        start: i64,
        read: R,
    ) -> impl Iterator<Item = Result<T>> + use<'_, T, R> {
        let mut place = Some(start);
        std::iter::from_fn(move || {
            let from = place.take()?;
            let values = values.iter().map(Box::as_ref).chain([&from as &dyn ToSql]);
            let found = self.first(&sql, params_from_iter(values), |row| {
                let item = read(row)?;
                place = row.get(row.as_ref().column_count() - 1)?;
                Ok(item)
            });
            found.transpose()
        })
    }

    /// The latest run of a tool, whether it was a root or a call.
    pub fn last_run(&self, tool: &Name) -> Result<Option<Run>> {
        let filter = HistoryFilter {
            limit: Some(1),
            ..HistoryFilter::all_of(tool)
        };
        Ok(self.history(&filter)?.pop())
    }

    /// The last run of the same tool that completed before this one, or else the first that did after it.
    pub fn success_beside(&self, run: &Run) -> Result<Option<Run>> {
        for (side, order) in [("<", "DESC"), (">", "ASC")] {
            let sql = format!(
                "SELECT {RUN_COLUMNS}, output FROM runs WHERE tool_name = ? AND +status = 'completed' AND age = 0
                 AND seq {side} (SELECT seq FROM runs WHERE run_id = ?) ORDER BY seq {order} LIMIT 1"
            );
            let found = self.first(&sql, params![run.tool_name, run.run_id], read_run)?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn tools_with_runs(&self) -> Result<Vec<Name>> {
        self.all("SELECT tool_name FROM run_counts", [], |row| row.get(0))
    }

    pub fn run_count(&self, tool: &Name) -> Result<i64> {
        Ok(self
            .first(
                "SELECT runs FROM run_counts WHERE tool_name = ?",
                [tool],
                |row| row.get(0),
            )?
            .unwrap_or(0))
    }
}

/// Gives a run its children from `by_parent`, and those theirs.
fn adopt(run: Run, by_parent: &mut HashMap<Option<RunId>, Vec<Run>>) -> Run {
    let mut children = Vec::new();
    for child in by_parent.remove(&Some(run.run_id)).unwrap_or_default() {
        children.push(adopt(child, by_parent));
    }
    Run {
        children: Some(children),
        ..run
    }
}
