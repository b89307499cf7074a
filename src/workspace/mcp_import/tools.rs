//! Writes one file for each tool of a server. The server's texts go only into fields that are never templates.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::{ImportEffect, McpImportEntry, stamp};
use crate::domain::{Approval, Kind, Name, Object, RemoteTool, Risk};
use crate::error::{Error, Result};
use crate::workspace::edit::LocatedDefinition;
use crate::workspace::read::{self, DefinitionReading};
use crate::workspace::validate::Files;
use crate::{limits, text};

/// Leaves room in a name for the server's own, and a number.
const LONGEST_PART: usize = 60;

struct Importer<'a> {
    root: &'a Path,
    server: &'a str,
    namespace: String,
    taken: BTreeSet<Name>,
    dry_run: bool,
}

pub fn import_tools(
    root: &Path,
    server: &str,
    tools: &[RemoteTool],
    dry_run: bool,
) -> Vec<McpImportEntry> {
    let mut readings = Files::read(root).into_readings();
    readings.retain(|reading| reading.kind == Kind::Tool);
    let taken = readings
        .iter()
        .filter_map(|reading| reading.name.clone())
        .collect();
    let mut importer = Importer {
        root,
        server,
        namespace: name_part(server, "mcp"),
        taken,
        dry_run,
    };
    let mut report = Vec::new();
    for tool in tools {
        let usual_name = importer.usual_name(tool);
        let calls_it =
            |reading: &&DefinitionReading| remote_name(reading, server) == Some(&tool.name);
        let holder = readings.iter().find(|reading| {
            reading
                .name
                .as_ref()
                .is_some_and(|name| name.as_str() == usual_name)
        });
        let outcome = match (readings.iter().filter(calls_it).find(is_imported), holder) {
            (Some(earlier), _) => importer.update(earlier, tool),
            (None, Some(holder)) if calls_it(&holder) => Ok(entry_for(
                holder,
                ImportEffect::Unchanged,
                "you wrote it".into(),
            )),
            (None, Some(holder)) if holder.definition.is_none() => Err(Error::broken(format!(
                "{} is broken: see `tools validate`",
                holder.document.file
            ))),
            (None, _) => importer.add(tool),
        };
        report.push(outcome.unwrap_or_else(|error| McpImportEntry {
            name: usual_name,
            effect: ImportEffect::Skipped,
            file: None,
            note: error.message,
        }));
    }
    let is_gone = |reading: &&DefinitionReading| {
        remote_name(reading, server).is_some_and(|name| tools.iter().all(|tool| tool.name != name))
    };
    let advice = "the server no longer has it; `tools remove` deletes it";
    report.extend(
        readings
            .iter()
            .filter(is_imported)
            .filter(is_gone)
            .map(|reading| entry_for(reading, ImportEffect::Gone, advice.into())),
    );
    report
}

impl Importer<'_> {
    fn usual_name(&self, tool: &RemoteTool) -> String {
        format!("{}.{}", self.namespace, name_part(&tool.name, "tool"))
    }

    fn add(&mut self, tool: &RemoteTool) -> Result<McpImportEntry> {
        let usual = self.usual_name(tool);
        let file_of =
            |name: &Name| format!("{}/{}/{name}.yaml", Kind::Tool.folder(), self.namespace);
        let mut candidates =
            std::iter::once(usual.clone()).chain((2..).map(|number| format!("{usual}-{number}")));
        let name = loop {
            let name = Name::parse(&candidates.next().unwrap_or_default())?;
            if !self.taken.contains(&name)
                && self.root.join(file_of(&name)).symlink_metadata().is_err()
            {
                break name;
            }
        };
        let file = file_of(&name);
        let fields = fields(&name, self.server, tool);
        let content = stamp::new_file(&fields)?;
        check(&file, &content)?;
        if !self.dry_run {
            text::write_atomically(&self.root.join(&file), &content)?;
        }
        self.taken.insert(name.clone());
        let note = tool.risk.map_or_else(
            || "its risk is not stated, so it asks first".into(),
            |risk| risk.to_string(),
        );
        Ok(McpImportEntry {
            name: name.to_string(),
            effect: ImportEffect::Added,
            file: Some(file),
            note,
        })
    }

    fn update(&self, earlier: &DefinitionReading, tool: &RemoteTool) -> Result<McpImportEntry> {
        let file = &earlier.document.file;
        let name = earlier
            .name
            .as_ref()
            .ok_or_else(|| Error::broken(format!("{file} has no valid name")))?;
        let merged = stamp::merge(
            &earlier.document.text,
            &earlier.root.to_json(),
            &fields(name, self.server, tool),
        )?;
        check(file, &merged.text)?;
        if !self.dry_run && merged.text != earlier.document.text {
            LocatedDefinition::open(self.root, Kind::Tool, name, file)?.replace(&merged.text)?;
        }
        let mut notes = Vec::new();
        if !merged.updated.is_empty() {
            notes.push(format!("new {}", merged.updated.join(", ")));
        }
        if !merged.kept.is_empty() {
            notes.push(format!("kept your own {}", merged.kept.join(", ")));
        }
        let effect = if merged.updated.is_empty() {
            ImportEffect::Unchanged
        } else {
            ImportEffect::Updated
        };
        Ok(entry_for(earlier, effect, notes.join("; ")))
    }
}

fn fields(name: &Name, server: &str, tool: &RemoteTool) -> Object {
    let fields = json!({
        "name": name,
        "display_name": tool.title.as_deref().map(str::trim).filter(|title| !title.is_empty()),
        "description": tool.description.as_deref().map(str::trim),
        "mode": "mcp",
        "server_name": server,
        "remote_tool": tool.name,
        "risk": tool.risk.unwrap_or(Risk::DestructiveRemote),
        "approval": tool.risk.is_none().then_some(Approval::Confirm),
        "input_schema": read::adopt_schema(&tool.input_schema),
        "output_schema": tool.output_schema.as_ref().map(read::adopt_schema),
    });
    let Value::Object(mut fields) = fields else {
        return Object::new();
    };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Fails if `content` would not load, so that such a file is never written.
fn check(file: &str, content: &str) -> Result<()> {
    if content.len() > limits::FILE_BYTES {
        let limit = limits::in_words(limits::FILE_BYTES);
        return Err(Error::broken(format!(
            "its definition is larger than the limit of {limit}"
        )));
    }
    let mut problems = read::read_definitions(Kind::Tool, file, content)
        .into_iter()
        .flat_map(|reading| reading.problems);
    match problems.find(|problem| problem.is_error()) {
        Some(problem) => Err(Error::broken(problem.message)),
        None => Ok(()),
    }
}

fn name_part(text: &str, otherwise: &str) -> String {
    let start: String = text.chars().take(LONGEST_PART).collect();
    let part =
        Name::from_words(&start).map_or_else(|| otherwise.to_owned(), |name| name.to_string());
    part[..part.len().min(LONGEST_PART)]
        .trim_end_matches('-')
        .to_owned()
}

fn is_imported(reading: &&DefinitionReading) -> bool {
    stamp::is_stamped(&reading.document.text)
}

fn remote_name<'a>(reading: &'a DefinitionReading, server: &str) -> Option<&'a str> {
    if reading.root.get("server_name")?.text() != Some(server) {
        return None;
    }
    reading.root.get("remote_tool")?.text()
}

fn entry_for(reading: &DefinitionReading, effect: ImportEffect, note: String) -> McpImportEntry {
    let name = reading
        .name
        .as_ref()
        .map(Name::to_string)
        .unwrap_or_default();
    McpImportEntry {
        name,
        effect,
        file: Some(reading.document.file.clone()),
        note,
    }
}
