//! Migration 10 converts what formats 1 and 2 stored in shapes that nothing else reads.
//!
//! It has SQL of its own, because the store's statements follow the newest tables.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::{Value, json};

use super::columns::{Json, json};
use super::log_file::LogChunk;
use super::logs::LogPaths;
use crate::clock::Timestamp;
use crate::domain::{Action, CallKey, Causes, Event, Name, RunId, Stream, Tool, Trigger, digest};
use crate::error::{Context, Result};
use crate::text;

/// The fields that format 1 left out of a preview, and that hold no template.
const UNSHOWN_FIELDS: [&str; 19] = [
    "container_slug",
    "fixed_arguments",
    "interactive",
    "max_bytes",
    "max_tokens",
    "memory_mode",
    "output",
    "output_schema",
    "produces",
    "query_from",
    "requires",
    "requires_vars",
    "result",
    "retry",
    "returns",
    "success_codes",
    "token_budget",
    "trust_level",
    "values_from",
];

pub fn migrate(graph: &Connection) -> Result<()> {
    move_logs_to_files(graph)?;
    address_events(graph)?;
    convert_approvals(graph)?;
    Ok(graph.execute_batch(include_str!("0010_conversions.sql"))?)
}

/// Moves each log from the table `logs` to a file. If the migration is rolled back, the next one
/// writes the same files again.
fn move_logs_to_files(graph: &Connection) -> Result<()> {
    let mut select = graph.prepare(
        "SELECT run_id, coalesce(started_at, queued_at) FROM runs
         WHERE run_id IN (SELECT run_id FROM logs EXCEPT SELECT run_id FROM log_files) ORDER BY seq DESC",
    )?;
    let runs: Vec<(RunId, Timestamp)> = select
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    if runs.is_empty() {
        return Ok(());
    }
    let state_dir = Path::new(graph.path().unwrap_or_default()).with_file_name("");
    // The ids count down from -1, since these logs began before any that has a file.
    for (age, (run_id, started_at)) in (1_i64..).zip(runs) {
        let log = encoded_log(graph, run_id, started_at)?;
        let paths = LogPaths::of(&state_dir, run_id);
        write_log(&paths, &log).context(|| format!("cannot write {}", paths.head.display()))?;
        graph.execute(
            "INSERT INTO log_files VALUES (?, ?, ?)",
            params![-age, run_id, log.len() as i64],
        )?;
    }
    // The files must be on the disk before their rows are gone.
    nix::unistd::sync();
    Ok(())
}

fn write_log(paths: &LogPaths, log: &[u8]) -> io::Result<()> {
    paths.make_folder()?;
    let mut options = File::options();
    options.write(true).create(true).truncate(true).mode(0o600);
    options.open(&paths.head)?.write_all(log)
}

/// A run's log in the format of a file. The table had an offset for each stream and no times, so
/// the run's start stands in.
fn encoded_log(graph: &Connection, run_id: RunId, time: Timestamp) -> Result<Vec<u8>> {
    let mut select = graph.prepare_cached(
        "SELECT stream, offset, bytes FROM logs WHERE run_id = ? ORDER BY position",
    )?;
    let mut ends = [0; 2];
    let mut log = Vec::new();
    for row in select.query_map([run_id], |row| row.try_into())? {
        let (stream, offset, bytes): (Stream, i64, Vec<u8>) = row?;
        ends[stream as usize] = offset.cast_unsigned() + bytes.len() as u64;
        let chunk = LogChunk {
            offset: ends[0] + ends[1] - bytes.len() as u64,
            time,
            stream,
            bytes,
        };
        chunk.encode(0, &mut log);
    }
    Ok(log)
}

/// Gives each waiting event a job for each trigger that hears it. Format 1 stored an event before
/// it looked for those. A watch's events were never stored so.
fn address_events(graph: &Connection) -> Result<()> {
    let mut select = graph.prepare(
        "SELECT key, work, work ->> 'name', work ->> 'payload', work -> 'causes' FROM jobs
         WHERE kind = 'unaddressed' ORDER BY id",
    )?;
    let waiting: Vec<(String, Value, String, Json<_>, Json<Causes>)> = select
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let mut listeners = graph.prepare(
        "SELECT definition FROM triggers WHERE event = ? AND watch IS NULL ORDER BY name",
    )?;
    for (key, mut work, name, Json(payload), Json(causes)) in waiting {
        // The job keeps its own time, and no filter reads this one.
        let event = Event::new(&name, payload, causes, Default::default());
        let mut triggers: Vec<Trigger> = listeners
            .query_map([&name], |row| json(row, 0))?
            .collect::<Result<_, _>>()?;
        triggers.retain(|trigger| trigger.wants(&event));
        let heard_by: Vec<Name> = triggers.into_iter().map(|trigger| trigger.name).collect();
        for trigger in &heard_by {
            work["causes"] = json!(event.leading_to(trigger, &heard_by));
            graph.execute(
                "INSERT INTO jobs (kind, name, keeper, key, width, run_id, work) VALUES ('event', ?, 0, ?, 1, ?, ?)",
                params![trigger, key, RunId::generate(), work],
            )?;
        }
    }
    Ok(())
}

/// A request's only digest covered its preview and the JSON of the definitions in reach, as one release wrote that.
/// Where it still fits the graph's definitions, the request gets their lasting digest. Any other is asked for again.
fn convert_approvals(graph: &Connection) -> Result<()> {
    graph.execute_batch("ALTER TABLE approvals ADD COLUMN definitions TEXT NOT NULL DEFAULT ''")?;
    let mut select = graph.prepare(
        "SELECT run_id, number, tool_name, digest, is_abridged, preview FROM approvals JOIN runs USING (run_id)
         WHERE completed_at IS NULL",
    )?;
    let open: Vec<(RunId, i64, Name, String, bool, Value)> = select
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    for (run_id, number, tool_name, old_digest, is_abridged, mut preview) in open {
        let definitions = if let Some(inline) = inline_tool_of(graph, run_id)? {
            // The preview shows all that an inline step does, and the gate compares that.
            digest::of_tools([&inline])
        } else {
            let reached = reachable_from(graph, tool_name)?;
            let stored: BTreeMap<_, _> = reached
                .iter()
                .map(|(name, stored)| (name, &stored.json))
                .collect();
            if text::digest(&json!([stored, preview]).to_string()) != old_digest {
                continue;
            }
            if is_abridged {
                complete(&mut preview, &reached);
            }
            digest::of_tools(reached.values().map(|stored| &stored.tool))
        };
        graph.execute(
            "UPDATE approvals SET definitions = ?, preview = ? WHERE run_id = ? AND number = ?",
            params![definitions, preview, run_id, number],
        )?;
    }
    Ok(())
}

struct StoredTool {
    tool: Tool,
    /// The definition as the release that stored it wrote it.
    json: Value,
}

/// Reads a tool. An agent's `can_call` comes with the tools that its globs match.
fn stored_tool(graph: &Connection, name: &Name) -> Result<Option<StoredTool>> {
    let sql = "SELECT definition, definition FROM tools WHERE name = ?";
    let found: Option<(Json<Tool>, Value)> = graph
        .query_row(sql, [name], |row| row.try_into())
        .optional()?;
    let Some((Json(mut tool), mut json)) = found else {
        return Ok(None);
    };
    if let Action::Agent(agent) = &mut tool.action {
        let mut select = graph.prepare_cached(
            "SELECT name FROM tools WHERE name GLOB ? AND name <> ? AND definition ->> 'internal' IS NULL ORDER BY name",
        )?;
        for glob in &agent.can_call_globs {
            for matched in select.query_map(params![glob.as_str(), name], |row| row.get(0))? {
                let matched = matched?;
                if !agent.can_call.contains(&matched) {
                    agent.can_call.push(matched);
                }
            }
        }
        json["can_call"] = json!(agent.can_call);
    }
    Ok(Some(StoredTool { tool, json }))
}

fn reachable_from(graph: &Connection, name: Name) -> Result<BTreeMap<Name, StoredTool>> {
    let mut reached = BTreeMap::new();
    let mut waiting = vec![name];
    while let Some(name) = waiting.pop() {
        if !reached.contains_key(&name)
            && let Some(stored) = stored_tool(graph, &name)?
        {
            waiting.extend(stored.tool.callees().into_iter().cloned());
            reached.insert(name, stored);
        }
    }
    Ok(reached)
}

/// The tool that a call of an inline step ran. The step is written in the call's parent, or in the
/// tool that the parent cleans up after.
fn inline_tool_of(graph: &Connection, call: RunId) -> Result<Option<Tool>> {
    let sql = "SELECT coalesce(ended.tool_name, parent.tool_name), child.call FROM runs AS child
               JOIN runs AS parent ON parent.run_id = child.parent_run_id
               LEFT JOIN runs AS ended ON ended.run_id = parent.origin ->> 'cleans_up_after'
               WHERE child.run_id = ? AND child.call IS NOT NULL";
    let place: Option<(Name, CallKey)> = graph
        .query_row(sql, [call], |row| row.try_into())
        .optional()?;
    let Some((caller, key)) = place else {
        return Ok(None);
    };
    Ok(stored_tool(graph, &caller)?.and_then(|caller| caller.tool.inline_tool_at(&key)))
}

/// Adds what format 1 did not show. If the result is not the preview that the gate makes, the gate asks again.
fn complete(preview: &mut Value, reached: &BTreeMap<Name, StoredTool>) {
    let usual = json!([null, false, [], {}, [0], "direct", "fresh", "rows", "text"]);
    let is_shown = |value: &Value| usual.as_array().is_some_and(|usual| !usual.contains(value));
    let name = preview["tool_name"].as_str().map(Name::parse);
    // A call that lies too deep to be opened has no `mode`.
    if let Some(Ok(name)) = name
        && let Some(stored) = reached.get(&name)
        && preview.get("mode").is_some()
    {
        for field in UNSHOWN_FIELDS {
            if is_shown(&stored.json[field]) {
                preview[field] = stored.json[field].clone();
            }
        }
    }
    for list in ["context", "steps"] {
        if let Some(Value::Array(steps)) = preview.get_mut(list) {
            for step in steps {
                complete(step, reached);
            }
        }
    }
}
