//! Tests of what a plan allows.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{SandboxGrant, SandboxPlan};

fn grant(root: &Path, read: &[&str], write: &[&str], network: bool) -> SandboxGrant {
    let under = |names: &[&str]| {
        names
            .iter()
            .map(|name| root.join(name))
            .collect::<Vec<PathBuf>>()
    };
    let hidden = under(&[".env", ".tools"]);
    SandboxGrant {
        own_folder: root.join(".tools/own"),
        read: under(read),
        write: under(write),
        network,
        hidden,
    }
}

#[test]
fn a_child_has_only_what_its_parent_has_too() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    let parent = SandboxPlan::new(grant(root, &["a"], &["b/c"], false), None).unwrap();
    let child = SandboxPlan::new(grant(root, &["d"], &["a/x", "b"], true), Some(&parent)).unwrap();
    let access = |name| {
        (
            child.check_read(&root.join(name)).is_ok(),
            child.check_write(&root.join(name)).is_ok(),
        )
    };
    assert_eq!(access("a/x/file"), (true, false));
    assert_eq!(access("b/c/file"), (true, true));
    for name in ["a/y", "b/file", "b/c/../file", "d"] {
        assert_eq!(access(name), (false, false), "{name}");
    }
    assert!(child.check_network().is_err());
}

#[test]
fn links_are_judged_by_where_they_lead() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    fs::create_dir(root.join("out")).unwrap();
    symlink("../.env", root.join("out/secret")).unwrap();
    symlink("../elsewhere/new", root.join("out/dangling")).unwrap();
    symlink("loop", root.join("out/loop")).unwrap();
    let plan = SandboxPlan::new(grant(root, &["."], &["out"], false), None).unwrap();
    assert!(plan.check_read(&root.join("out/secret")).is_err());
    assert!(plan.check_read(&root.join(".tools/graph.db")).is_err());
    assert!(plan.check_write(&root.join("out/dangling")).is_err());
    assert!(plan.check_write(&root.join("out/loop")).is_ok());
    assert!(plan.check_write(&root.join(".tools/own/file")).is_ok());

    let planted =
        SandboxPlan::new(grant(root, &["out/dangling"], &["out"], false), None).unwrap_err();
    assert!(planted.message.contains("could have made"), "{planted}");
}
