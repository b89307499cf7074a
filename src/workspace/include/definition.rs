//! Turns a listed task into the fields of a tool, which are then read like those of any document.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::Runner;
use super::layout::TaskFile;
use super::listing::TaskListing;
use super::runner::ListedTask;
use crate::domain::{Name, Object, Template, Tool};
use crate::error::{Error, Result};
use crate::workspace::read::{DefinitionReading, TaskFields};

/// What a `*` in the name of a Taskfile's task may stand for. The pattern rules out an option, a `VAR=value` and a
/// namespace.
const WILDCARD: &str = "^[A-Za-z0-9_][A-Za-z0-9_.@+/-]*$";

/// The tool for each task in a file's listing, or the reason why that task has none.
pub fn task_tools(root: &Path, file: &TaskFile, listing: &TaskListing) -> Vec<Result<TaskFields>> {
    let sources = listing.sources_in(root, &file.member.inclusion.folder);
    of_tasks(file, &listing.tasks, &sources)
}

/// The tool for each task, or why there is none.
pub fn of_tasks(
    file: &TaskFile,
    tasks: &[ListedTask],
    sources: &[String],
) -> Vec<Result<TaskFields>> {
    let names = short_names(tasks);
    let mut taken: BTreeSet<Name> = names.values().cloned().collect();
    let mut define = |task: &ListedTask| {
        let short = names.get(task.name.as_str()).ok_or_else(|| {
            Error::broken(format!("the task `{}` is left out", task.name))
                .hint("start its name with a letter")
        })?;
        let mut aliases = Vec::new();
        for alias in task.aliases.iter().filter_map(|alias| short_name(alias)) {
            if taken.insert(alias.clone()) {
                aliases.push(file.member.qualified(&alias)?);
            }
        }
        Ok(TaskFields {
            name: file.member.qualified(short)?,
            fields: fields(file, task, tasks),
            aliases,
            sources: sources.to_vec(),
            inclusion: file.member.inclusion.clone(),
        })
    };
    tasks.iter().map(&mut define).collect()
}

/// Gives each task a tool's name. Where tasks would share one, such as `build` and `_build`, the task that is spelt
/// that way keeps it and the others get a number.
fn short_names(tasks: &[ListedTask]) -> BTreeMap<&str, Name> {
    let mut claims: BTreeMap<Name, Vec<&str>> = BTreeMap::new();
    for task in tasks {
        // The task's runner would take such a name for an option.
        if !task.name.starts_with('-')
            && let Some(name) = short_name(&task.name)
        {
            claims.entry(name).or_default().push(&task.name);
        }
    }
    let mut taken: BTreeSet<Name> = claims.keys().cloned().collect();
    let mut names = BTreeMap::new();
    for (name, mut claimants) in claims {
        let is_respelt = |task: &str| task.replace("::", ".").replace(':', ".") != name.as_str();
        claimants.sort_by_key(|task| (is_respelt(task), task.len(), *task));
        for task in &claimants[1..] {
            let mut numbered =
                (2..).map_while(|number| Name::parse(&format!("{name}-{number}")).ok());
            if let Some(free) = numbered.find(|candidate| !taken.contains(candidate)) {
                taken.insert(free.clone());
                names.insert(*task, free);
            }
        }
        names.insert(claimants[0], name);
    }
    names
}

fn short_name(task: &str) -> Option<Name> {
    Name::from_parts(task.replace('*', "any").split([':', '.', '/']))
}

fn fields(file: &TaskFile, task: &ListedTask, all: &[ListedTask]) -> Value {
    let mut params = Object::new();
    let mut name = Template::literal(&task.name).source().to_owned();
    if file.runner == Runner::Task {
        let stars = task.name.matches('*').count();
        for index in 0..stars {
            let parameter = match index {
                0 => "match".to_owned(),
                _ => format!("match_{}", index + 1),
            };
            name = name.replacen('*', &format!("{{{{ {parameter} }}}}"), 1);
            params.insert(parameter, wildcard(task, index, all));
        }
    }
    let literal = |word: &String| Template::literal(word).source().to_owned();
    let mut command: Vec<String> = task.before.iter().map(literal).collect();
    command.push(name);
    command.extend(task.after.iter().map(literal));
    let mut fields = json!({
        "description": task.description,
        "requires": task.before[..1],
        "cwd": ".",
    });

    let has_wildcards = !params.is_empty();
    let about = match task.parameters.join(" ") {
        usage if usage.is_empty() => "Words for the task, each one argument.".to_owned(),
        usage => format!("Words for the task, each one argument: {usage}"),
    };
    params.insert(
        Tool::FORWARDED_ARGS.to_owned(),
        json!({"type": "array", "items": {"type": "string"}, "default": [], "description": about}),
    );
    if has_wildcards {
        fields["positional"] = params.keys().map(String::as_str).collect();
        command.push(format!("{{{{ {} }}}}", Tool::FORWARDED_ARGS));
    } else {
        fields["forward_args"] = true.into();
    }
    fields["params"] = params.into();
    fields["command"] = command.into();
    fields
}

/// The schema of the `index`th `*`. It refuses a value with which the name would be that of another task.
fn wildcard(task: &ListedTask, index: usize, all: &[ListedTask]) -> Value {
    let about = format!("What stands for the * in {}.", task.name);
    let mut schema = json!({"type": "string", "pattern": WILDCARD, "description": about});
    let own = format!("^{}$", regex::escape(&task.name).replace(r"\*", "(.*)"));
    let Ok(own) = regex::Regex::new(&own) else {
        return schema;
    };
    let mut refused = Vec::new();
    for other in all.iter().filter(|other| other.name != task.name) {
        for name in other.aliases.iter().chain([&other.name]) {
            if let Some(parts) = own.captures(name) {
                refused.push(regex::escape(&parts[index + 1]).replace(r"\*", ".*"));
            }
        }
    }
    refused.retain(|pattern| pattern != ".*");
    if !refused.is_empty() {
        let pattern = format!("^({})$", refused.join("|").replace(r"\-", "-"));
        schema["not"] = json!({"pattern": pattern});
    }
    schema
}

/// The names of the tasks whose place a document with `extends` takes.
pub fn extended<'a>(readings: impl Iterator<Item = &'a DefinitionReading>) -> BTreeSet<Name> {
    readings
        .filter(|reading| reading.notes.extends.is_some() && reading.notes.extends == reading.name)
        .filter_map(|reading| reading.name.clone())
        .collect()
}
