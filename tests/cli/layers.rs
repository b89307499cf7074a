//! The shape of the source: its layers, no circles among its modules, and one meaning for each type's name.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::repository;

/// The segments of a path from the crate's root, such as `["pipeline", "gate"]`.
type Path = Vec<String>;

/// Each module's code, without comments and unit tests.
fn modules() -> BTreeMap<Path, String> {
    let source = repository().join("src");
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(&source).into_iter().flatten() {
        let relative = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
        let Some(stem) = relative.strip_suffix(".rs") else {
            continue;
        };
        let mut path: Path = stem.split('/').map(String::from).collect();
        if path.iter().any(|name| name == "tests") {
            continue;
        }
        if stem == "main" || stem.ends_with("/mod") {
            path.pop();
        }
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<&str> = code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        modules.insert(path, lines.join("\n"));
    }
    modules
}

/// The paths that a `use` names: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn expand(tree: &str) -> Vec<Path> {
    let mut paths = Vec::new();
    let mut path = Path::new();
    let mut lengths_at_braces = vec![0];
    for piece in tree.split_inclusive(['{', '}', ',']) {
        let names = piece.trim_end_matches(['{', '}', ',']);
        let names = names.split(" as ").next().unwrap();
        for name in names.split("::").map(str::trim) {
            if !name.is_empty() && name != "self" {
                path.push(name.to_owned());
            }
        }
        if piece.ends_with('{') {
            lengths_at_braces.push(path.len());
            continue;
        }
        if !names.trim().is_empty() {
            paths.push(path.clone());
        }
        if piece.ends_with('}') {
            lengths_at_braces.pop();
        }
        path.truncate(*lengths_at_braces.last().unwrap());
    }
    paths
}

/// What each module names of this crate, in `use` lines and in its code.
fn named_paths(modules: &BTreeMap<Path, String>) -> BTreeMap<Path, Vec<Path>> {
    let pattern = Regex::new(r"(?-u)\buse ([\w\s:{},*]+);|\b((?:crate|super)(?:::\w+)+)").unwrap();
    let mut named = BTreeMap::new();
    for (module, code) in modules {
        let mut paths = Vec::new();
        for found in pattern.captures_iter(code) {
            let (_, [tree]) = found.extract();
            for written in expand(tree) {
                let mut path = module.clone();
                for name in &written {
                    match name.as_str() {
                        "crate" => path.clear(),
                        "super" => path.truncate(path.len() - 1),
                        _ => path.push(name.clone()),
                    }
                }
                let is_ours = ["crate", "super"].contains(&written[0].as_str())
                    || modules.contains_key(&path[..=module.len()]);
                if is_ours {
                    paths.push(path);
                }
            }
        }
        named.insert(module.clone(), paths);
    }
    named
}

/// The module that defines what `path` names, wherever that is re-exported.
fn home(path: &[String], named: &BTreeMap<Path, Vec<Path>>) -> Path {
    let mut path = path;
    // A module may import one thing and define another of the same name, which would lead round for ever.
    let mut followed = BTreeSet::new();
    loop {
        let mut length = path.len();
        while !named.contains_key(&path[..length]) {
            length -= 1;
        }
        let (module, item) = path.split_at(length);
        let import = named[module]
            .iter()
            .find(|import| import.last() == item.first());
        match import {
            Some(import) if followed.insert(import) => path = import,
            _ => return module.to_vec(),
        }
    }
}

/// For each module, the siblings that it uses. What its children use counts as its own.
fn uses_of_siblings() -> BTreeMap<String, BTreeSet<String>> {
    let named = named_paths(&modules());
    let mut uses: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, paths) in &named {
        for path in paths {
            let used = home(path, &named);
            if let Some(fork) = module
                .iter()
                .zip(&used)
                .position(|(ours, theirs)| ours != theirs)
            {
                let siblings = uses.entry(module[..=fork].join("::")).or_default();
                siblings.insert(used[..=fork].join("::"));
            }
        }
    }
    uses
}

#[test]
fn a_use_is_expanded_to_its_paths() {
    let paths: Vec<String> = expand("a::{self, b as x, c::{d, e},\n f,\n}")
        .iter()
        .map(|path| path.join("::"))
        .collect();
    assert_eq!(paths, ["a", "a::b", "a::c::d", "a::c::e", "a::f"]);
}

#[test]
fn no_module_imports_from_a_layer_above_it() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let mut depths = BTreeMap::new();
    for (depth, row) in rows.enumerate() {
        for name in row.split('|').nth(2).unwrap().split(',') {
            depths.insert(name.trim().replace('`', ""), depth);
        }
    }
    let top_modules: BTreeSet<String> = modules()
        .keys()
        .filter_map(|path| path.first().cloned())
        .collect();
    assert_eq!(top_modules, depths.keys().cloned().collect());

    for (module, siblings) in uses_of_siblings() {
        let Some(depth) = depths.get(&module) else {
            continue;
        };
        for sibling in siblings {
            assert!(depths[&sibling] >= *depth, "{module} imports {sibling}");
        }
    }
}

#[test]
fn no_modules_form_a_circle() {
    let mut left = uses_of_siblings();
    assert!(left["pipeline::drive"].contains("pipeline::gate"));
    assert!(left["cli"].contains("pipeline"));
    // A module that uses none of the rest is in no circle, so only circles and their users remain.
    loop {
        let names: BTreeSet<String> = left.keys().cloned().collect();
        left.retain(|_, siblings| !siblings.is_disjoint(&names));
        if left.len() == names.len() {
            break;
        }
    }
    assert_eq!(left, BTreeMap::new());
}

#[test]
fn no_two_types_have_one_name() {
    let definition =
        Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|trait|type) (\w+)|^ +pub enum (\w+)").unwrap();
    let mut homes: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (module, code) in modules() {
        for found in definition.captures_iter(&code) {
            let (_, [name]) = found.extract();
            homes
                .entry(name.to_owned())
                .or_default()
                .push(module.join("::"));
        }
    }
    assert!(homes.contains_key("Tool"));
    homes.retain(|_, modules| modules.len() > 1);
    assert_eq!(homes, BTreeMap::new());
}
