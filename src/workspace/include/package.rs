//! The scripts of a `package.json`, and the package manager that runs them.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::runner::{ListedTask, TaskList};
use crate::error::{Error, Result};
use crate::{limits, text};

const PACKAGE_FILE: &str = "package.json";
const MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// The files that show which manager a project uses, where it names none.
const MANAGER_FILES: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
    ("package-lock.json", "npm"),
];

pub fn list(folder: &Path) -> Result<TaskList> {
    let package = read(folder)?;
    let mut list = TaskList::default();
    let manager = find_manager(folder, &mut list.sources)?;
    let scripts = package.get("scripts").and_then(Value::as_object);
    for (name, script) in scripts.into_iter().flatten() {
        // JSON has no comments, so people write them as scripts.
        let is_comment = name.starts_with(['/', '#']) || name.starts_with("--");
        let script = script.as_str().unwrap_or_default();
        if script.is_empty() || is_comment {
            continue;
        }
        list.tasks.push(ListedTask {
            name: name.clone(),
            description: script.to_owned(),
            before: vec![manager.to_owned(), "run".to_owned()],
            // Only npm needs `--`. The others pass the script all that follows its name, `--` included.
            after: if manager == "npm" {
                vec!["--".to_owned()]
            } else {
                Vec::new()
            },
            ..ListedTask::default()
        });
    }
    Ok(list)
}

fn read(folder: &Path) -> Result<Value> {
    let text = text::read(&folder.join(PACKAGE_FILE), limits::FILE_BYTES)?;
    serde_json::from_str(&text).map_err(|cause| Error::broken(format!("it is not JSON: {cause}")))
}

/// Finds the package manager, which a package of a monorepo leaves to the folders above it. Each file that could have
/// decided is added to `consulted`.
fn find_manager(start: &Path, consulted: &mut Vec<PathBuf>) -> Result<&'static str> {
    for folder in start.ancestors() {
        consulted.push(folder.join(PACKAGE_FILE));
        if let Some(named) = read(folder).ok().as_ref().and_then(named_manager) {
            let known = MANAGERS.into_iter().find(|manager| *manager == named);
            return known.ok_or_else(|| {
                Error::broken(format!("its package manager, {named}, is not known"))
                    .hint(format!("these are: {}", MANAGERS.join(", ")))
            });
        }
        for (file, manager) in MANAGER_FILES {
            consulted.push(folder.join(file));
            if folder.join(file).exists() {
                return Ok(manager);
            }
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    Ok("npm")
}

fn named_manager(package: &Value) -> Option<&str> {
    let pointers = [
        "/packageManager",
        "/devEngines/packageManager/name",
        "/devEngines/packageManager/0/name",
    ];
    let named = pointers
        .iter()
        .find_map(|pointer| package.pointer(pointer)?.as_str());
    named?.split('@').next()
}
