//! The tests that come with the built-ins and packs.

use std::path::{Path, PathBuf};

use crate::support::{Scratch, repository};

/// The tests of these packs let their Python scripts run.
const NEED_PYTHON: [&str; 2] = ["fs", "embeddings"];

fn files_in(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect()
}

/// Runs all of the workspace's tests, and checks each against the editors' schema.
fn check(scratch: &Scratch, source: &Path) {
    let schema = jsonschema::validator_for(&scratch.run(&["schema", "test"]).json()).unwrap();
    let mut count = 0;
    for file in files_in(&source.join("tests.d")) {
        for document in std::fs::read_to_string(&file).unwrap().split("\n---\n") {
            let mut test: serde_json::Value = serde_yaml::from_str(document).unwrap();
            schema
                .validate(&test)
                .unwrap_or_else(|error| panic!("{}: {error}", file.display()));
            test["expect"]["stauts"] = "completed".into();
            assert!(!schema.is_valid(&test));
            count += 1;
        }
    }
    scratch
        .run(&["test", "--builtin", "--strict"])
        .success()
        .stdout_has(&format!(": {count} passed"));
    scratch.run(&["validate", "--strict"]).success();
}

#[test]
fn the_built_ins_pass_theirs() {
    check(&Scratch::with_builtins(), &repository());
}

#[test]
fn every_pack_has_some_and_passes_them() {
    for pack in files_in(&repository().join("packs")) {
        let name = pack.file_name().unwrap().to_str().unwrap();
        let scratch = Scratch::with_pack(name, "");
        if NEED_PYTHON.contains(&name) && scratch.shell("command -v python3").code != Some(0) {
            eprintln!(
                "the tests of the {name} pack need python3, which .ci/setup/packs.sh installs"
            );
            continue;
        }
        check(&scratch, &pack);
    }
}
