//! `init`, and what an upgrade does to the user's copies of the built-ins.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::Scratch;

const FILE: &str = "tools.d/read-days-notes.yaml";

/// The file as an earlier release would have written it, with the fingerprint worked out as the docs say.
fn earlier_copy(scratch: &Scratch) -> String {
    let stamp = scratch
        .read(FILE)
        .lines()
        .next()
        .unwrap()
        .rsplit_once(' ')
        .unwrap()
        .0
        .to_owned();
    let counted = "description: The old text.\nquery: SELECT 'old'";
    let fingerprint: String = Sha256::digest(counted)[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("{stamp} {fingerprint}\ntemplate_version: 0\n{counted}\n")
}

fn builtin_flags(scratch: &Scratch) -> serde_json::Value {
    let tool = scratch.json(&["show", "read-days-notes"]);
    json!(["builtin", "user_modified", "update_available"].map(|key| &tool[key]))
}

#[test]
fn init_makes_a_workspace_and_never_overwrites() {
    let scratch = Scratch::bare("work");
    scratch
        .write(".gitignore", "target")
        .run(&["init"])
        .success();
    assert_eq!(scratch.read(".gitignore"), "target\n.env\n");
    assert!(!scratch.exists(".tools"));
    scratch.run(&["validate", "--strict"]).success();
    assert_eq!(builtin_flags(&scratch), json!([true, false, false]));
    scratch
        .write(FILE, "query: SELECT 'mine'")
        .run(&["init"])
        .success()
        .stdout_has("nothing was changed");
    assert_eq!(scratch.read(FILE), "query: SELECT 'mine'");
    scratch
        .run(&["init", "--empty", "-C", "new/place"])
        .success();
    assert_eq!(scratch.json(&["-C", "new/place", "list"]), json!([]));
}

#[test]
fn only_an_explicit_sync_updates_an_unchanged_copy_even_with_no_state() {
    let scratch = Scratch::with_builtins();
    let current = scratch.read(FILE);
    let earlier = earlier_copy(&scratch).replace('\n', "\r\n");
    scratch.write(FILE, &earlier);
    assert_eq!(builtin_flags(&scratch), json!([true, false, true]));
    scratch
        .run(&["sync", "--dry-run"])
        .success()
        .stdout_has("would update the built-in read-days-notes");
    assert_eq!(scratch.read(FILE), earlier);
    std::fs::remove_dir_all(scratch.path(".tools")).unwrap();
    scratch
        .run(&["sync"])
        .success()
        .stdout_has("updated the built-in read-days-notes");
    assert_eq!(scratch.read(FILE).replace("\r\n", "\n"), current);
}

#[test]
fn disabling_is_no_change_and_survives_an_update() {
    let scratch = Scratch::with_builtins();
    scratch
        .write(FILE, earlier_copy(&scratch))
        .run(&["disable", "read-days-notes"])
        .success();
    scratch
        .run(&["sync"])
        .success()
        .stdout_has("updated the built-in");
    assert_eq!(builtin_flags(&scratch), json!([true, false, false]));
    assert_eq!(scratch.json(&["show", "read-days-notes"])["enabled"], false);
}

#[test]
fn a_changed_copy_is_left_alone_until_reset_keeps_it() {
    let scratch = Scratch::with_builtins();
    let current = scratch.read(FILE);
    let changed = earlier_copy(&scratch) + "# my note\n";
    scratch
        .write(FILE, &changed)
        .run(&["sync"])
        .success()
        .stdout_has("update available for read-days-notes");
    assert_eq!(
        (scratch.read(FILE), builtin_flags(&scratch)),
        (changed.clone(), json!([true, true, true]))
    );
    scratch
        .run(&["list"])
        .success()
        .stdout_has("[update available]");
    scratch
        .run(&["templates"])
        .success()
        .stdout_has("changed, update available");
    let reset = scratch.json(&["reset", "read-days-notes"]);
    assert_eq!(
        (
            scratch.read(FILE),
            std::fs::read_to_string(reset["copy"].as_str().unwrap()).unwrap()
        ),
        (current, changed)
    );
}

#[test]
fn sync_never_adds_a_file_or_goes_back_a_version() {
    let scratch = Scratch::with_builtins();
    let later = earlier_copy(&scratch).replace("template_version: 0", "template_version: 999");
    scratch
        .write(FILE, &later)
        .run(&["remove", "add-note"])
        .success();
    scratch.run(&["sync"]).success();
    assert_eq!(
        (scratch.read(FILE), scratch.exists("tools.d/add-note.yaml")),
        (later, false)
    );
    scratch
        .run(&["run", "add-note"])
        .fails(2, "tools reset add-note");
    scratch.run(&["reset", "add-note"]).success();
    scratch
        .run(&["run", "add-note", "--content", "back"])
        .success();
}
