//! The programs whose tasks can be included: which files are theirs, how to ask for the tasks, and how to start one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Just,
    Task,
    Mise,
    /// npm, or whichever other package manager the project names.
    Npm,
}

/// A public task, in its runner's terms.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ListedTask {
    pub name: String,
    pub description: String,
    pub aliases: Vec<String>,
    /// The names of the words that the task takes, where the runner tells.
    pub parameters: Vec<String>,
    /// The words of the command line before the task's name.
    pub before: Vec<String>,
    /// The words between the task's name and its arguments.
    pub after: Vec<String>,
}

/// What a runner said of a file.
#[derive(Default)]
pub struct TaskList {
    pub tasks: Vec<ListedTask>,
    /// The files that define the tasks.
    pub sources: Vec<PathBuf>,
}

/// The names of a Taskfile, in the order in which Task prefers them.
pub const TASKFILES: [&str; 8] = [
    "Taskfile.yml",
    "taskfile.yml",
    "Taskfile.yaml",
    "taskfile.yaml",
    "Taskfile.dist.yml",
    "taskfile.dist.yml",
    "Taskfile.dist.yaml",
    "taskfile.dist.yaml",
];

/// The paths of mise's file, from the project's folder. A path that ends in another one comes before it.
pub const MISE_FILES: [&str; 6] = [
    ".config/mise/config.toml",
    ".config/mise.toml",
    "mise.toml",
    ".mise.toml",
    "mise/config.toml",
    ".mise/config.toml",
];

impl Runner {
    pub const ALL: [Self; 4] = [Self::Just, Self::Task, Self::Mise, Self::Npm];

    /// The runner of the task file at `path`, and the folder that the file's tasks belong to.
    pub fn of_file(path: &str) -> Option<(Self, &str)> {
        if let Some(file) = MISE_FILES
            .iter()
            .find(|file| Path::new(path).ends_with(file))
        {
            return Some((Self::Mise, &path[..path.len() - file.len()]));
        }
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        let name = name.to_lowercase();
        let is_yaml = name.ends_with(".yml") || name.ends_with(".yaml");
        let runner = if name == "package.json" {
            Self::Npm
        } else if name.ends_with("justfile") || name.ends_with(".just") {
            Self::Just
        } else if is_yaml && name.contains("taskfile") {
            Self::Task
        } else {
            return None;
        };
        Some((runner, folder))
    }

    /// The file names that the runner looks for by itself.
    pub fn usual_files(self) -> &'static [&'static str] {
        match self {
            Self::Just => &["justfile", "Justfile", ".justfile", "JUSTFILE"],
            Self::Task => &TASKFILES,
            Self::Mise => &MISE_FILES,
            Self::Npm => &["package.json"],
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Just => "just",
            Self::Task => "task",
            Self::Mise => "mise",
            Self::Npm => "npm",
        }
    }

    /// Task works out `sh:` variables as it lists, and mise its templates and `env`.
    pub fn may_run_code_to_list(self) -> bool {
        matches!(self, Self::Task | Self::Mise)
    }

    /// The command that lists the tasks, to be run in the task file's folder. `None` for a file that is read without a
    /// program.
    pub fn list_command(self, file: &str) -> Option<Vec<String>> {
        let file = &file_option(self, file);
        Some(words(match self {
            Self::Just => vec!["just", file, "--dump", "--dump-format", "json"],
            Self::Task => vec!["task", file, "--list-all", "--json", "--no-status"],
            Self::Mise => vec!["mise", "tasks", "--json"],
            Self::Npm => return None,
        }))
    }

    /// Reads what `list_command` printed in `folder`.
    pub fn read_list(self, printed: &str, folder: &Path, file: &str) -> Result<TaskList> {
        let file = &file_option(self, file);
        let mut list = TaskList::default();
        // With `--one`, just refuses a word that would start a second recipe.
        let (before, after) = match self {
            Self::Just => {
                parse::<JustModule>(printed)?.add_to(&mut list, "");
                (vec!["just", file, "--one", "--"], vec![])
            }
            Self::Task => {
                add_task_tasks(parse(printed)?, &mut list);
                (vec!["task", file, "--exit-code"], vec!["--"])
            }
            Self::Mise | Self::Npm => {
                add_mise_tasks(parse(printed)?, folder, &mut list);
                (vec!["mise", "run"], vec!["--"])
            }
        };
        for task in &mut list.tasks {
            task.before = words(before.clone());
            task.after = words(after.clone());
        }
        Ok(list)
    }
}

/// The option that names the task file. It is one word, so that a file's name is never taken for an option.
fn file_option(runner: Runner, file: &str) -> String {
    let name = file.rsplit('/').next().unwrap_or(file);
    if runner == Runner::Just {
        format!("--justfile={name}")
    } else {
        format!("--taskfile={name}")
    }
}

fn words(words: Vec<&str>) -> Vec<String> {
    words.into_iter().map(String::from).collect()
}

fn parse<T: DeserializeOwned>(printed: &str) -> Result<T> {
    serde_json::from_str(printed)
        .map_err(|cause| Error::failed(format!("it printed no list of tasks: {cause}")))
}

#[derive(Deserialize)]
struct JustModule {
    recipes: BTreeMap<String, JustRecipe>,
    #[serde(default)]
    aliases: BTreeMap<String, JustAlias>,
    #[serde(default)]
    modules: BTreeMap<String, JustModule>,
    source: Option<PathBuf>,
}

#[derive(Deserialize)]
struct JustRecipe {
    doc: Option<String>,
    private: bool,
    parameters: Vec<JustParameter>,
}

#[derive(Deserialize)]
struct JustParameter {
    name: String,
    kind: String,
    default: Option<serde_json::Value>,
    long: Option<String>,
}

#[derive(Deserialize)]
struct JustAlias {
    target: String,
    #[serde(default)]
    attributes: Vec<serde_json::Value>,
}

impl JustAlias {
    fn is_public(&self, name: &str) -> bool {
        !name.starts_with('_') && !self.attributes.contains(&"private".into())
    }
}

impl JustModule {
    fn add_to(self, list: &mut TaskList, prefix: &str) {
        list.sources.extend(self.source);
        for (name, recipe) in self.recipes {
            if recipe.private {
                continue;
            }
            let aliases = self
                .aliases
                .iter()
                .filter(|(alias_name, alias)| alias.target == name && alias.is_public(alias_name));
            list.tasks.push(ListedTask {
                aliases: aliases
                    .map(|(alias, _)| format!("{prefix}{alias}"))
                    .collect(),
                name: format!("{prefix}{name}"),
                description: recipe.doc.unwrap_or_default(),
                parameters: recipe.parameters.iter().map(JustParameter::usage).collect(),
                ..ListedTask::default()
            });
        }
        for (name, module) in self.modules {
            module.add_to(list, &format!("{prefix}{name}::"));
        }
    }
}

impl JustParameter {
    fn usage(&self) -> String {
        let mut usage = self.name.to_uppercase();
        if let Some(long) = &self.long {
            usage = format!("--{long} {usage}");
        }
        if self.kind != "singular" {
            usage += "...";
        }
        if self.default.is_some() || self.kind == "star" {
            usage = format!("[{usage}]");
        }
        usage
    }
}

#[derive(Deserialize)]
struct TaskOutput {
    tasks: Vec<TaskTask>,
}

#[derive(Deserialize)]
struct TaskTask {
    /// The task's `label`, if it has one. Releases that have no `task` give its name here.
    name: String,
    task: Option<String>,
    desc: String,
    summary: String,
    aliases: Option<Vec<String>>,
    location: Option<TaskLocation>,
}

#[derive(Deserialize)]
struct TaskLocation {
    taskfile: PathBuf,
}

fn add_task_tasks(output: TaskOutput, list: &mut TaskList) {
    for task in output.tasks {
        list.sources
            .extend(task.location.map(|location| location.taskfile));
        list.tasks.push(ListedTask {
            name: task.task.unwrap_or(task.name),
            description: if task.desc.is_empty() {
                task.summary
            } else {
                task.desc
            },
            aliases: task.aliases.unwrap_or_default(),
            ..ListedTask::default()
        });
    }
}

#[derive(Deserialize)]
struct MiseTask {
    name: String,
    description: String,
    aliases: Vec<String>,
    source: PathBuf,
}

/// Adds the tasks that are defined inside `folder`. mise also lists those of the folders above, and the user's own.
fn add_mise_tasks(tasks: Vec<MiseTask>, folder: &Path, list: &mut TaskList) {
    let real_folder = folder.canonicalize().unwrap_or(folder.to_owned());
    for task in tasks {
        if task.source.starts_with(folder) || task.source.starts_with(&real_folder) {
            list.sources.push(task.source);
            list.tasks.push(ListedTask {
                name: task.name,
                description: task.description,
                aliases: task.aliases,
                ..ListedTask::default()
            });
        }
    }
}
