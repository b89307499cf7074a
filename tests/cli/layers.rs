//! The table of layers in `docs/architecture.md` is the rule for imports.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::support::repository;

#[test]
fn no_module_imports_from_a_layer_above_it() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let modules = |row: &str| {
        row.split('|')
            .nth(2)
            .unwrap()
            .split(',')
            .map(|name| name.trim().replace('`', ""))
            .collect::<Vec<_>>()
    };
    let depth: HashMap<String, usize> = rows
        .enumerate()
        .flat_map(|(depth, row)| modules(row).into_iter().map(move |name| (name, depth)))
        .collect();

    let (source, mut faults) = (repository().join("src"), Vec::new());
    for file in walkdir::WalkDir::new(&source)
        .min_depth(1)
        .into_iter()
        .flatten()
        .filter(|it| it.path().extension().is_some_and(|end| end == "rs"))
    {
        let relative = file
            .path()
            .strip_prefix(&source)
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned();
        let module = relative.split(['/', '.']).next().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let own = depth
            .get(module)
            .unwrap_or_else(|| panic!("{module} is in no layer"));
        for path in std::fs::read_to_string(file.path())
            .unwrap()
            .split("crate::")
            .skip(1)
        {
            let named = path.strip_prefix('{').map_or(
                path.split(|c: char| !c.is_alphanumeric() && c != '_')
                    .next(),
                |list| list.split('}').next(),
            );
            let above = named
                .unwrap()
                .split(',')
                .map(str::trim)
                .filter(|name| depth.get(*name).is_some_and(|other| other < own));
            faults.extend(above.map(|name| format!("{relative} imports {name}")));
        }
    }
    assert_eq!(faults, Vec::<String>::new());
    assert!(
        depth
            .keys()
            .all(|name| source.join(name).is_dir() || source.join(format!("{name}.rs")).is_file()),
        "a listed module is gone"
    );
}

/// What each module of `pipeline` names of the others, in `use` lines or in paths.
fn imports_within_pipeline() -> BTreeMap<String, BTreeSet<String>> {
    let (folder, mut imports) = (
        repository().join("src/pipeline"),
        BTreeMap::<_, BTreeSet<_>>::new(),
    );
    for file in walkdir::WalkDir::new(&folder)
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file())
    {
        let relative = file.path().strip_prefix(&folder).unwrap().to_str().unwrap();
        let (module, text) = (
            relative.split(['/', '.']).next().unwrap(),
            std::fs::read_to_string(file.path()).unwrap(),
        );
        let is_at_top = relative
            .strip_suffix("/mod.rs")
            .unwrap_or(relative)
            .split('/')
            .count()
            == 1;
        let text = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .replace(
                if is_at_top { "super::" } else { "\0" },
                "crate::pipeline::",
            );
        let named =
            text.split("crate::pipeline::")
                .skip(1)
                .flat_map(|path| match path.strip_prefix('{') {
                    Some(list) => list.split('}').next().unwrap().split(',').collect(),
                    None => vec![path],
                });
        let names = named.filter_map(|path| {
            path.trim()
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        let others = names
            .filter(|name| !name.is_empty() && *name != module)
            .map(String::from);
        imports.entry(module.to_owned()).or_default().extend(others);
    }
    imports
}

#[test]
fn the_modules_of_the_pipeline_form_no_circle() {
    let mut left = imports_within_pipeline();
    assert!(left["drive"].contains("gate") && left["modes"].contains("executor"));
    // A name that `mod.rs` re-exports is no module, so whoever imports it that way is left too.
    let mut placed = BTreeSet::new();
    while let Some(module) = left
        .iter()
        .find(|(_, uses)| uses.is_subset(&placed))
        .map(|(module, _)| module.clone())
    {
        left.remove(&module);
        placed.insert(module);
    }
    assert_eq!(left, BTreeMap::new());
}
