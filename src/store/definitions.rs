//! The index of the definition files: tools, triggers, their edges and their problems.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, SqlTime, json, text_columns};
use super::{Store, Transaction};
use crate::clock::Timestamp;
use crate::domain::{
    Action, Definition, Kind, Name, NameGlob, Problem, SyncChange, Tool, Trigger, words,
};
use crate::error::Result;

/// SQL for a tool that is not internal. A glob matches only those.
const IS_PUBLIC: &str = "definition ->> 'internal' IS NULL";

/// A file as it was last read.
#[derive(Debug, Clone, PartialEq)]
pub struct FileRecord {
    pub stamp: i64,
    pub digest: String,
}

/// The last good version of a definition.
#[derive(Debug, Clone)]
pub struct DefinitionEntry<T> {
    pub definition: T,
    pub file: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

words! {
    pub enum Relation {
        CanCall = "CAN_CALL",
        Invokes = "INVOKES",
        Called = "CALLED",
        Produced = "PRODUCED",
    }
}

text_columns!(Relation);

#[derive(Debug, Clone, Serialize)]
pub struct Edge {
    #[serde(rename = "type")]
    pub relation: Relation,
    pub from: String,
    pub to: String,
}

const ENTRY: &str = "SELECT definition, file, created_at, updated_at FROM";

fn entry<T: DeserializeOwned>(row: &Row) -> rusqlite::Result<DefinitionEntry<T>> {
    Ok(DefinitionEntry {
        definition: json(row, 0)?,
        file: row.get(1)?,
        created_at: row.get(2)?,
        updated_at: row.get(3)?,
    })
}

fn file_record(row: &Row) -> rusqlite::Result<FileRecord> {
    Ok(FileRecord {
        stamp: row.get(0)?,
        digest: row.get(1)?,
    })
}

fn edge(row: &Row) -> rusqlite::Result<Edge> {
    Ok(Edge {
        relation: row.get(0)?,
        from: row.get(1)?,
        to: row.get(2)?,
    })
}

fn table(kind: Kind) -> &'static str {
    match kind {
        Kind::Tool => "tools",
        Kind::Trigger => "triggers",
    }
}

impl Store {
    pub fn file(&self, kind: Kind, path: &str) -> Result<Option<FileRecord>> {
        self.first(
            "SELECT stamp, digest FROM files WHERE kind = ? AND path = ?",
            params![kind, path],
            file_record,
        )
    }

    pub fn files(&self, kind: Kind) -> Result<HashMap<String, FileRecord>> {
        let sql = "SELECT stamp, digest, path FROM files WHERE kind = ?";
        Ok(self
            .all(sql, [kind], |row| Ok((row.get(2)?, file_record(row)?)))?
            .into_iter()
            .collect())
    }

    /// The stored list of tasks of each included task file, by the file's path.
    pub fn listings<T: DeserializeOwned>(&self) -> Result<BTreeMap<String, T>> {
        let sql = "SELECT path, listing FROM task_lists";
        let listings = self.all(sql, [], |row| Ok((row.get(0)?, json(row, 1)?)))?;
        Ok(listings.into_iter().collect())
    }

    /// The names of all tools, including broken ones.
    pub fn tool_names(&self) -> Result<BTreeSet<Name>> {
        let sql = "SELECT name FROM tools UNION SELECT name FROM problems WHERE kind = 'tool' AND name IS NOT NULL";
        Ok(self.all(sql, [], |row| row.get(0))?.into_iter().collect())
    }

    pub fn problems(&self, kind: Kind) -> Result<Vec<Problem>> {
        self.all(
            "SELECT DISTINCT problem FROM problems WHERE kind = ? ORDER BY file",
            [kind],
            |row| json(row, 0),
        )
    }

    /// Each problem with the name of a definition that it breaks, unless no name could be read.
    pub fn named_problems(&self, kind: Kind) -> Result<Vec<(Option<Name>, Problem)>> {
        let sql = "SELECT min(name), problem FROM problems WHERE kind = ? GROUP BY problem ORDER BY min(file), min(rowid)";
        self.all(sql, [kind], |row| Ok((row.get(0)?, json(row, 1)?)))
    }

    pub fn problems_of(&self, kind: Kind, name: &Name) -> Result<Vec<Problem>> {
        self.all(
            "SELECT problem FROM problems WHERE kind = ? AND name = ?",
            params![kind, name],
            |row| json(row, 0),
        )
    }

    /// Each name that has a good definition, and its file.
    pub fn definition_files(&self, kind: Kind) -> Result<Vec<(Name, String)>> {
        let sql = format!("SELECT name, file FROM {} ORDER BY name", table(kind));
        self.all(&sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The names that start with `prefix`, each with its description.
    pub fn descriptions(
        &self,
        kind: Kind,
        prefix: &str,
        with_internal: bool,
    ) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT name, ifnull(definition ->> 'description', '') FROM {}
             WHERE name >= ?1 AND name < ?1 || '~' AND (?2 OR definition ->> 'internal' IS NULL) ORDER BY name",
            table(kind)
        );
        self.all(&sql, params![prefix, with_internal], |row| row.try_into())
    }

    /// The tools that have this alias.
    pub fn aliased(&self, alias: &Name) -> Result<Vec<Name>> {
        let sql = "SELECT name FROM tools INDEXED BY tools_with_aliases WHERE aliases IS NOT NULL AND instr(aliases, ?) ORDER BY +name";
        self.all(sql, [Json(alias)], |row| row.get(0))
    }

    pub fn definition_file(&self, kind: Kind, name: &Name) -> Result<Option<String>> {
        self.first(
            &format!("SELECT file FROM {} WHERE name = ?", table(kind)),
            [name],
            |row| row.get(0),
        )
    }

    pub fn tool(&self, name: &Name) -> Result<Option<DefinitionEntry<Tool>>> {
        let found = self.first(&format!("{ENTRY} tools WHERE name = ?"), [name], entry)?;
        match found {
            Some(found) => Ok(Some(self.with_matches(found)?)),
            None => Ok(None),
        }
    }

    pub fn tools(&self) -> Result<Vec<DefinitionEntry<Tool>>> {
        let all = self.all(&format!("{ENTRY} tools ORDER BY name"), [], entry)?;
        all.into_iter()
            .map(|found| self.with_matches(found))
            .collect()
    }

    /// Expands a tool's globs, in its steps and in an agent's `can_call`, to the other tools that
    /// they match now.
    fn with_matches(&self, mut entry: DefinitionEntry<Tool>) -> Result<DefinitionEntry<Tool>> {
        let own_name = entry.definition.name.clone();
        entry.definition.expand_step_globs(&|glob| {
            // A broken tool matches too, so that no workflow completes without it.
            let sql = format!(
                "SELECT name FROM tools WHERE name GLOB ?1 AND name <> ?2 AND {IS_PUBLIC}
                 UNION SELECT name FROM problems
                       WHERE kind = 'tool' AND name GLOB ?1 AND name NOT IN (SELECT name FROM tools)
                 ORDER BY name"
            );
            self.all(&sql, params![glob.as_str(), own_name], |row| row.get(0))
        })?;

        let Tool {
            name,
            action: Action::Agent(agent),
            ..
        } = &mut entry.definition
        else {
            return Ok(entry);
        };
        for glob in &agent.can_call_globs {
            let sql = format!(
                "SELECT name FROM tools WHERE name GLOB ? AND name <> ? AND {IS_PUBLIC} ORDER BY name"
            );
            let mut matches: Vec<Name> =
                self.all(&sql, params![glob.as_str(), *name], |row| row.get(0))?;
            matches.retain(|name| !agent.can_call.contains(name));
            agent.can_call.extend(matches);
        }
        Ok(entry)
    }

    pub fn trigger(&self, name: &Name) -> Result<Option<DefinitionEntry<Trigger>>> {
        self.first(&format!("{ENTRY} triggers WHERE name = ?"), [name], entry)
    }

    pub fn triggers(&self) -> Result<Vec<DefinitionEntry<Trigger>>> {
        self.all(&format!("{ENTRY} triggers ORDER BY name"), [], entry)
    }

    /// The variables that any tool or webhook declares as secrets.
    pub fn secret_names(&self) -> Result<BTreeSet<String>> {
        let sql = r#"SELECT DISTINCT secrets FROM tools WHERE secrets IS NOT NULL
                     UNION ALL SELECT '["' || secret || '"]' FROM triggers WHERE secret IS NOT NULL"#;
        let lists: Vec<Vec<String>> = self.all(sql, [], |row| json(row, 0))?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// The tools whose secrets may be in another file than those of the workspace.
    pub fn tools_with_secret_files(&self) -> Result<Vec<Tool>> {
        let sql = "SELECT definition FROM tools INDEXED BY tools_with_secret_files
                   WHERE secrets IS NOT NULL AND coalesce(definition ->> 'dotenv', definition ->> 'inclusion') IS NOT NULL";
        self.all(sql, [], |row| json(row, 0))
    }

    /// The CAN_CALL and INVOKES edges. A mention of a tool that does not exist is no edge.
    pub fn edges(&self) -> Result<Vec<Edge>> {
        let sql = &format!("SELECT 'CAN_CALL', caller, callee FROM can_call WHERE callee IN (SELECT name FROM tools)
                   UNION SELECT 'CAN_CALL', caller, name FROM can_call CROSS JOIN tools
                         WHERE instr(callee, '*') AND name GLOB callee AND name <> caller AND {IS_PUBLIC}
                   UNION ALL SELECT 'INVOKES', name, invokes FROM triggers
                             WHERE invokes IN (SELECT name FROM tools) AND definition ->> 'check_in' IS NULL");
        self.all(sql, [], edge)
    }

    pub fn callers_of(&self, tool: &Name) -> Result<Vec<Name>> {
        let sql = &format!(
            "SELECT DISTINCT caller FROM can_call WHERE callee = ?1
             OR (?1 GLOB callee AND caller <> ?1 AND (SELECT {IS_PUBLIC} FROM tools WHERE name = ?1))"
        );
        self.all(sql, [tool], |row| row.get(0))
    }

    pub fn triggers_of(&self, tool: &Name) -> Result<Vec<Name>> {
        self.all(
            "SELECT name FROM triggers WHERE invokes = ? AND definition ->> 'check_in' IS NULL ORDER BY name",
            [tool],
            |row| row.get(0),
        )
    }
}

impl Transaction<'_> {
    pub fn put_file(&self, kind: Kind, path: &str, record: &FileRecord) -> Result<()> {
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?)",
            params![kind, path, record.stamp, record.digest],
        )
    }

    /// Records a new stamp, unless another process has seen other text meanwhile.
    pub fn restamp_file(&self, kind: Kind, path: &str, record: &FileRecord) -> Result<()> {
        self.execute(
            "UPDATE files SET stamp = ? WHERE kind = ? AND path = ? AND digest = ?",
            params![record.stamp, kind, path, record.digest],
        )
    }

    pub fn remove_file(&self, kind: Kind, path: &str) -> Result<()> {
        let sql = "DELETE FROM files WHERE kind = ? AND path = ?";
        self.execute(sql, params![kind, path])
    }

    pub fn replace_listings(&self, listings: &BTreeMap<String, impl Serialize>) -> Result<()> {
        self.execute("DELETE FROM task_lists", [])?;
        for (path, listing) in listings {
            let sql = "INSERT INTO task_lists VALUES (?, ?)";
            self.execute(sql, params![path, Json(listing)])?;
        }
        Ok(())
    }

    pub fn replace_problems(&self, kind: Kind, problems: &[(Option<Name>, Problem)]) -> Result<()> {
        self.execute("DELETE FROM problems WHERE kind = ?", [kind])?;
        problems.iter().try_for_each(|(name, problem)| {
            self.execute(
                "INSERT INTO problems VALUES (?, ?, ?, ?)",
                params![problem.file, kind, name, Json(problem)],
            )
        })
    }

    /// Stores a definition with its edges, and returns how that changed the graph, if it did.
    pub fn put_definition(
        &self,
        definition: &Definition,
        file: &str,
    ) -> Result<Option<SyncChange>> {
        let name = definition.name();
        let table = table(definition.kind());
        let sql = format!("SELECT definition = ?, file = ? FROM {table} WHERE name = ?");
        let same: Option<(bool, bool)> =
            self.first(&sql, params![Json(definition), file, name], |row| {
                row.try_into()
            })?;
        if same == Some((true, true)) {
            return Ok(None);
        }
        match definition {
            Definition::Tool(tool) => self.put_tool(tool, file)?,
            Definition::Trigger(trigger) => self.put_trigger(trigger, file)?,
        }
        Ok(Some(if same.is_some() {
            SyncChange::Changed
        } else {
            SyncChange::Added
        }))
    }

    fn put_tool(&self, tool: &Tool, file: &str) -> Result<()> {
        let secrets = Some(tool.secret_names())
            .filter(|names| !names.is_empty())
            .map(Json);
        let aliases = Some(&tool.aliases)
            .filter(|names| !names.is_empty())
            .map(Json);
        self.execute(
            "INSERT INTO tools VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET file = ?2, updated_at = ?3, secrets = ?4, definition = ?5, aliases = ?6",
            params![tool.name, file, SqlTime(self.now()), secrets, Json(tool), aliases],
        )?;

        self.execute("DELETE FROM can_call WHERE caller = ?", [&tool.name])?;
        let callees = tool.callees().into_iter().map(Name::as_str);
        for callee in callees.chain(tool.globs().map(NameGlob::as_str)) {
            self.execute(
                "INSERT OR IGNORE INTO can_call VALUES (?, ?)",
                [tool.name.as_str(), callee],
            )?;
        }
        Ok(())
    }

    /// Removes a definition. Its runs stay in history.
    pub fn remove_definition(&self, kind: Kind, name: &Name) -> Result<()> {
        if kind == Kind::Trigger {
            return self.remove_trigger(name);
        }
        self.execute("DELETE FROM can_call WHERE caller = ?", [name])?;
        self.execute("DELETE FROM tools WHERE name = ?", [name])
    }
}
