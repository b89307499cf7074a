//! Migration 11 makes each tree stand alone. Retries and clean-ups used to read the trees that they came from, so they
//! get copies of those calls.
//!
//! It has SQL of its own, because the store's statements follow the newest tables.

use rusqlite::{Connection, Params, Row, params};
use serde_json::json;

use super::columns::Json;
use crate::domain::{Name, Object, RunId, digest};
use crate::error::Result;

pub fn migrate(graph: &Connection) -> Result<()> {
    graph.execute_batch(include_str!("0011_trees.sql"))?;
    add_dep_keys(graph)?;
    fill_retries(graph)?;
    fill_cleanups(graph)
}

fn rows<T>(graph: &Connection, sql: &str, parameters: impl Params) -> Result<Vec<T>>
where
    T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
{
    let mut select = graph.prepare_cached(sql)?;
    let found = select.query_map(parameters, |row| row.try_into())?;
    Ok(found.collect::<Result<_, _>>()?)
}

/// Gives each dependency its `dep_key`. An inline step among `deps` is not shared, and is known by
/// its name, which is its caller's and its id.
fn add_dep_keys(graph: &Connection) -> Result<()> {
    let mut select = graph.prepare(
        "SELECT dep.run_id, dep.tool_name, dep.scope, caller.container_slug
         FROM runs dep CROSS JOIN runs caller ON caller.run_id = dep.parent_run_id
         WHERE dep.call GLOB 'deps:*'
           AND (dep.tool_name NOT GLOB caller.tool_name || '.*' OR dep.tool_name IN (SELECT name FROM tools))",
    )?;
    let keys = select.query_map([], |row| {
        let (run_id, tool, Json(scope), container): (RunId, Name, Json<Object>, Option<String>) =
            row.try_into()?;
        let key = digest::of_dependency(&tool, &scope, container.as_deref());
        Ok((run_id, key))
    })?;
    for (run_id, key) in keys.collect::<Result<Vec<_>, _>>()? {
        let sql = "UPDATE runs SET dep_key = ? WHERE run_id = ?";
        graph.prepare_cached(sql)?.execute(params![key, run_id])?;
    }
    Ok(())
}

/// Copies earlier results into each retry. The oldest goes first, so that a retry of a retry gets
/// what that one was given.
fn fill_retries(graph: &Connection) -> Result<()> {
    let retries: Vec<(RunId, RunId)> = rows(
        graph,
        "SELECT retry.run_id, earlier.run_id FROM runs retry CROSS JOIN runs earlier ON earlier.run_id = retry.retry_of
         WHERE retry.parent_run_id IS NULL
           AND (earlier.status NOT IN ('completed', 'skipped') OR retry.origin ->> 'retry_from' IS NOT NULL)
         ORDER BY retry.seq",
        [],
    )?;
    for (retry, earlier) in retries {
        copy_below(graph, (earlier, earlier), (retry, retry))?;
    }
    keep_reused(graph)
}

/// Copies the steps below `from` to below `to`. Each of the two is a tree and a run in it.
fn copy_below(graph: &Connection, from: (RunId, RunId), to: (RunId, RunId)) -> Result<()> {
    let calls: Vec<(RunId, Option<RunId>)> = rows(
        graph,
        "SELECT run_id, (SELECT again.run_id FROM runs again WHERE again.cid = ?3 AND again.parent_run_id = ?4
                         AND again.age = 0 AND again.retry_of = iif(old.age > 0, old.retry_of, old.run_id)
                         AND old.status NOT IN ('completed', 'skipped'))
         FROM runs old WHERE cid = ?1 AND parent_run_id = ?2 AND (call GLOB 'deps:*' OR call GLOB 'steps:*') ORDER BY seq",
        [from.0, from.1, to.0, to.1],
    )?;
    for (call, repeated_by) in calls {
        let parent = match repeated_by {
            Some(repeat) => repeat,
            None => copy_call(graph, call, to, 0)?,
        };
        copy_below(graph, (from.0, call), (to.0, parent))?;
    }
    Ok(())
}

fn copy_call(graph: &Connection, call: RunId, to: (RunId, RunId), attempt: u32) -> Result<RunId> {
    const SAME: &str = "tool_name, display_name, trigger_name, caller, call, dep_key, status, skip_reason, error, hint, \
        exit_code, attempts, queued_at, changed_at, started_at, completed_at, duration_seconds, card_id, container_slug, \
        scope, whole_scope, output, whole_output, output_truncated";
    let sql = format!(
        "INSERT INTO runs (run_id, cid, parent_run_id, parent_attempt, age, retry_of, {SAME})
         SELECT ?2, ?3, ?4, ?5, age + 1, iif(age > 0, retry_of, run_id), {SAME} FROM runs WHERE run_id = ?1"
    );
    let copy = RunId::generate();
    let mut insert = graph.prepare_cached(&sql)?;
    insert.execute(params![call, copy, to.0, to.1, attempt])?;
    Ok(copy)
}

/// A parked retry named the results that it had reused in a bookmark. If one of them has been pruned, the run could only
/// repeat that work or go on without its value, so it may not go on at all.
fn keep_reused(graph: &Connection) -> Result<()> {
    let reused: Vec<(RunId, RunId, RunId)> = rows(
        graph,
        "SELECT cid, run_id, value FROM runs, json_each(replace(bookmarks, char(1), ''), '$.reused')
         WHERE completed_at IS NULL AND json_valid(replace(bookmarks, char(1), ''))",
        [],
    )?;
    for (cid, parent, original) in reused {
        let kept = graph.execute(
            "UPDATE runs SET parent_attempt = 1 WHERE cid = ? AND parent_run_id = ? AND age > 0 AND retry_of = ?",
            [cid, parent, original],
        )?;
        if kept == 0 {
            let sql = "UPDATE runs SET origin = json_set(origin, '$.is_input_lost', json('true')) WHERE run_id = ?";
            graph.execute(sql, [cid])?;
        }
    }
    Ok(())
}

/// Gives each clean-up that has not ended the pending `finally` and the calls of the run that it
/// cleans up after.
fn fill_cleanups(graph: &Connection) -> Result<()> {
    let cleanups: Vec<(RunId, RunId, RunId, u32, String, Option<String>)> = rows(
        graph,
        "SELECT cleanup.run_id, ended.cid, ended.run_id, ended.attempts, ended.status, ended.error
         FROM runs cleanup CROSS JOIN runs ended ON ended.run_id = cleanup.origin ->> 'cleans_up_after'
         WHERE cleanup.completed_at IS NULL ORDER BY cleanup.seq",
        [],
    )?;
    for (cleanup, cid, ended, attempt, status, error) in cleanups {
        let path: Vec<(Name,)> = rows(
            graph,
            "WITH RECURSIVE above (run_id) AS (SELECT ? UNION ALL SELECT parent_run_id FROM runs JOIN above USING (run_id))
             SELECT tool_name FROM above CROSS JOIN runs USING (run_id) ORDER BY seq",
            [ended],
        )?;
        let path: Vec<Name> = path.into_iter().map(|(tool,)| tool).collect();
        let debt = json!({"path": path, "outcome": {"status": status, "error": error}});
        let sql = "REPLACE INTO owed_cleanups VALUES (?1, ?1, ?2)";
        graph.execute(sql, params![cleanup, debt])?;
        let calls: Vec<(RunId,)> = rows(
            graph,
            "SELECT run_id FROM runs WHERE cid = ? AND parent_run_id = ? AND parent_attempt = ? ORDER BY seq",
            params![cid, ended, attempt],
        )?;
        for (call,) in calls {
            copy_call(graph, call, (cleanup, cleanup), 1)?;
        }
    }
    Ok(())
}
