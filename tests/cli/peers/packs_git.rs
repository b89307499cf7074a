//! The git pack, against repositories in the scratch folder.

use serde_json::json;

use crate::support::Scratch;

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn a_change_goes_from_one_clone_to_another() {
    let scratch = Scratch::with_pack("git", "");
    let setup = "git config --global user.name Ada && git config --global user.email ada@example.com
        git init -qb main seed && git -C seed commit -q --allow-empty -m First && git clone -q --bare seed hub";
    scratch.shell(setup).success();
    for directory in ["one", "two"] {
        scratch
            .call(
                "git.clone",
                json!({"url": "hub", "directory": directory, "branch": "main"}),
            )
            .success();
    }
    scratch
        .write("one/--all", "beans\n")
        .write("one/other", "peas\n");
    scratch
        .call("git.status", json!({"repo": "one"}))
        .prints("## main...origin/main\n?? --all\n?? other\n");
    scratch
        .call("git.add", json!({"repo": "one", "paths": ["other"]}))
        .success();
    scratch
        .call("git.diff", json!({"repo": "one", "staged": true}))
        .success()
        .stdout_has("+peas");
    scratch
        .call(
            "git.commit",
            json!({"repo": "one", "message": "--amend", "paths": ["--all"]}),
        )
        .success();
    scratch.call("git.push", json!({"repo": "one"})).success();

    scratch.call("git.pull", json!({"repo": "two"})).success();
    assert!(scratch.read("two/--all") == "beans\n" && !scratch.exists("two/other"));
    scratch
        .call("git.log", json!({"repo": "two"}))
        .success()
        .stdout_has("Ada: --amend\n")
        .stdout_has("Ada: First\n");
    scratch
        .call(
            "git.diff",
            json!({"repo": "two", "revision": "HEAD~", "paths": ["--all"]}),
        )
        .stdout_has("+beans");
    scratch
        .call(
            "git.branch",
            json!({"repo": "two", "name": "topic", "start": "HEAD~"}),
        )
        .success();
    scratch
        .call("git.checkout", json!({"repo": "two", "branch": "topic"}))
        .success();
    scratch
        .call("git.branches", json!({"repo": "two"}))
        .success()
        .stdout_has("* topic");

    scratch
        .write("one/other", "unsaved")
        .call("git.checkout", json!({"repo": "one", "branch": "other"}))
        .exits(1);
    assert_eq!(scratch.read("one/other"), "unsaved");
}

#[test]
#[ignore = "needs .ci/setup/packs.sh"]
fn a_value_that_git_would_take_for_an_option_or_a_forced_push_is_refused() {
    let scratch = Scratch::with_pack("git", "");
    for (tool, input) in [
        ("diff", json!({"revision": "--output=x"})),
        ("log", json!({"revision": "--output=x"})),
        ("branch", json!({"name": "-D", "start": "main"})),
        ("checkout", json!({"branch": "--discard-changes"})),
        ("pull", json!({"remote": "--upload-pack=false"})),
        ("push", json!({"branch": "--force"})),
        ("push", json!({"branch": "+main"})),
        ("push", json!({"branch": ":main"})),
        (
            "clone",
            json!({"url": "--upload-pack=false", "directory": "x"}),
        ),
        ("clone", json!({"url": "hub", "directory": "tools.d/x"})),
    ] {
        scratch
            .call(&format!("git.{tool}"), input)
            .fails(2, "invalid input");
    }
}
