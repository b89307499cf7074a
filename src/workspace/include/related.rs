//! Finds the files that a task file may depend on. A runner names only the files that hold a task, and `just` names no
//! import.
//!
//! The search goes by the words that look like such a file's path. A wrong guess costs only a `stat`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Runner;
use super::runner::{MISE_FILES, TASKFILES};
use crate::{limits, text};

const MISE_LOCAL_FILES: [&str; 2] = ["mise.local.toml", ".mise.local.toml"];
const MISE_TASK_FOLDERS: [&str; 6] = [
    "mise-tasks",
    ".mise-tasks",
    "mise/tasks",
    ".mise/tasks",
    ".config/mise/tasks",
    ".config/mise/conf.d",
];

/// The `known` files and all that they refer to, whether or not that exists yet.
pub fn files(runner: Runner, folder: &Path, known: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut waiting = known;
    if runner == Runner::Mise {
        let usual = MISE_FILES.iter().chain(&MISE_LOCAL_FILES);
        waiting.extend(
            usual
                .chain(&MISE_TASK_FOLDERS)
                .map(|name| folder.join(name)),
        );
    }
    let mut found = BTreeSet::new();
    while let Some(mut path) = waiting.pop() {
        if goes_up(&path)
            && let Ok(real) = path.canonicalize()
        {
            path = real;
        }
        if found.len() >= limits::RELATED_FILES || !found.insert(path.clone()) {
            continue;
        }
        if let Ok(entries) = std::fs::read_dir(&path) {
            if runner == Runner::Mise && !path.is_symlink() {
                waiting.extend(entries.flatten().map(|entry| entry.path()));
            }
        } else if let Ok(text) = text::read(&path, limits::FILE_BYTES) {
            let beside = path.parent().unwrap_or(folder);
            for line in text.lines().map(str::trim) {
                match runner {
                    Runner::Just => waiting.extend(in_justfile(line, beside)),
                    Runner::Task => waiting.extend(in_taskfile(line, beside)),
                    Runner::Mise => waiting.extend(in_mise_file(line, folder)),
                    Runner::Npm => {}
                }
            }
        }
    }
    found
}

/// Whether a path has a `..`. Such a path is canonicalized, or files that name each other would get ever longer paths.
fn goes_up(path: &Path) -> bool {
    path.components().any(|part| part.as_os_str() == "..")
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_edge = |letter: char| letter.is_whitespace() || "'\",[]{}".contains(letter);
    line.split(is_edge).filter(|word| !word.is_empty())
}

fn in_justfile(line: &str, beside: &Path) -> Vec<PathBuf> {
    let mut words = words(line);
    let keyword = words.next().unwrap_or_default().trim_end_matches('?');
    if !matches!(keyword, "import" | "mod") {
        return Vec::new();
    }
    if let Some(quoted) = line.split(['\'', '"']).nth(1) {
        return vec![beside.join(quoted)];
    }
    let name = words.next().unwrap_or_default();
    let usual = [".just", "/mod.just", "/justfile"];
    Vec::from(usual.map(|end| beside.join(format!("{name}{end}"))))
}

fn in_taskfile(line: &str, beside: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if line.starts_with(['-', '#']) {
        return paths;
    }
    for word in words(line).skip(1) {
        let path = beside.join(word);
        if word.ends_with(".yml") || word.ends_with(".yaml") {
            paths.push(path);
        } else if path.is_dir() {
            let there = TASKFILES.iter().find(|name| path.join(name).exists());
            paths.push(path.join(there.unwrap_or(&TASKFILES[0])));
        }
    }
    paths
}

fn in_mise_file(line: &str, folder: &Path) -> Vec<PathBuf> {
    if !line.starts_with("includes") {
        return Vec::new();
    }
    words(line).skip(2).map(|word| folder.join(word)).collect()
}
