//! A workspace on a disk that ignores case, as a Mac's does: NTFS in a file, mounted through FUSE.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::support::web::{Response, Web};
use crate::support::{Output, Scratch};

/// It must be dropped before its `Scratch`, which cannot remove a mounted folder.
struct CaselessDisk(PathBuf);

impl CaselessDisk {
    /// Mounts one on an empty workspace. Gives nothing where this user may not mount with FUSE.
    fn under(scratch: &Scratch) -> Option<Self> {
        if !nix::unistd::geteuid().is_root() || !PathBuf::from("/dev/fuse").exists() {
            eprintln!("skipped: mounting a disk needs root and /dev/fuse");
            return None;
        }
        let make = "truncate -s 32M ../image && /sbin/mkntfs -FQq ../image";
        scratch.shell(make).success();
        let mount = "lowntfs-3g -o ignore_case ../image \"$PWD\"";
        scratch.shell(mount).success();
        Some(Self(scratch.root.clone()))
    }
}

impl Drop for CaselessDisk {
    fn drop(&mut self) {
        Output::of(Command::new("umount").arg("-l").arg(&self.0));
    }
}

#[test]
#[ignore = "needs .ci/setup/caseless-disk.sh"]
fn no_spelling_reaches_the_secrets_the_state_or_the_definitions() {
    let scratch = Scratch::bare("work");
    let Some(_disk) = CaselessDisk::under(&scratch) else {
        return;
    };
    let web = Web::always(Response::new(200, "x"));
    let download = format!(
        "url: {}\nscope_keys: [to]\nsave_to: '{{{{ to }}}}'",
        web.url
    );
    scratch.tool("get", &download);
    // Neither `.env` nor `tools.yaml` exists yet, so no inode gives them away.
    for (path, why) in [
        (".ENV", "a request may not touch"),
        (".Tools/logs/new", "a request may not touch"),
        ("TOOLS.YAML", "may not become a definition"),
        ("Tools.d/new.yaml", "may not become a definition"),
        ("Triggers.d/new.yaml", "may not become a definition"),
    ] {
        scratch.run(&["run", "get", "--to", path]).fails(3, why);
    }
    scratch.run(&["run", "get", "--to", "Other"]).success();

    scratch.settings("vars: {fs_root: .}");
    scratch.run(&["add", "fs"]).success();
    for path in ["Tools.d/new.yaml", "TRIGGERS.D/new.yaml"] {
        scratch
            .call("fs.write", json!({"path": path, "content": "x"}))
            .fails(1, "holds the definitions of tools");
    }

    scratch.tool(
        "boxed",
        "trust_level: sandboxed\nsandbox: {read: [.TOOLS]}\nscript: cat ../../.gitignore",
    );
    scratch.run(&["run", "boxed"]).fails(1, "Permission denied");
}

#[test]
#[ignore = "needs .ci/setup/caseless-disk.sh"]
fn a_name_in_a_glob_matches_in_any_case_and_a_wildcard_as_in_a_shell() {
    let scratch = Scratch::bare("work");
    let Some(_disk) = CaselessDisk::under(&scratch) else {
        return;
    };
    scratch
        .tool(
            "make",
            "sources: ['*/Makefile', '*.C', lib, '!Lib/Vendor']\nscript: 'true'",
        )
        .tool("spy", "sources: [.TOOLS]\nscript: 'true'")
        .write("app/makefile", "")
        .write("lib/vendor/v", "");
    let status = || scratch.json(&["run", "make"])["status"].take();
    assert_eq!(status(), "completed");
    scratch.write("lib/vendor/v", "changed").write("a.c", "");
    assert_eq!(status(), "skipped");
    scratch.write("app/makefile", "changed");
    assert_eq!(status(), "completed");
    scratch
        .run(&["run", "spy"])
        .stderr_has("is in the state folder");
}

#[test]
#[ignore = "needs .ci/setup/caseless-disk.sh"]
fn a_folder_of_notes_stays_excluded_whatever_the_case_of_its_whole_path() {
    let scratch = Scratch::bare("work");
    let Some(_disk) = CaselessDisk::under(&scratch) else {
        return;
    };
    scratch.run(&["init"]).success();
    let excluded = scratch.path("Vault/Therapy");
    scratch
        .settings(&format!(
            "notes_dir: vault\nnotes_exclude: ['{}']",
            excluded.display()
        ))
        .write("vault/therapy/2026-03-24.md", "zebra in private")
        .write("vault/2026-03-23.md", "zebra in the open");
    let found = scratch
        .run(&["run", "search-memory", "--query", "zebra"])
        .stdout_has("in the open");
    assert!(!found.stdout.contains("in private"), "{found:?}");
}
