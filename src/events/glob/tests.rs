//! The matcher on real folders, and against bash.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
#[cfg(target_os = "linux")]
use crate::process;
use crate::stop::Stop;

const FILES: &str = "a.js a.jsx b.ts é.js .env 1.md 02.md 10.md x~ [id].js {a,b} src/a.c src/B.c src/.h.c src/deep/d.c \
    src/deep/.keep src/.git/e.c lib/a.c lib/vendor/v.c lib/vendor/keep.c .tools/graph.db";

fn workspace() -> (TempDir, Workspace) {
    let folder = tempfile::Builder::new().prefix("[odd] ").tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for file in FILES.split_whitespace() {
        std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        std::fs::write(root.join(file), "").unwrap();
    }
    (folder, Workspace::load(root, &Default::default()).unwrap())
}

fn glob(workspace: &Workspace, globs: &str, purpose: GlobPurpose) -> Result<Glob> {
    let globs: Vec<String> = globs.split(' ').map(String::from).collect();
    Glob::new(workspace, &globs, purpose, |path| workspace.path(path))
}

fn names<'a>(workspace: &Workspace, paths: impl Iterator<Item = &'a PathBuf>) -> String {
    let names: BTreeSet<&str> = paths
        .map(|path| {
            path.strip_prefix(&workspace.root)
                .unwrap()
                .to_str()
                .unwrap()
        })
        .collect();
    Vec::from_iter(names).join(" ")
}

fn matched(workspace: &Workspace, globs: &str, purpose: GlobPurpose) -> String {
    let found = glob(workspace, globs, purpose)
        .unwrap()
        .scan(&Stop::default())
        .unwrap();
    let files = found
        .files
        .iter()
        .filter(|file| file.state.kind != FileKind::Folder);
    names(workspace, files.map(|file| &file.path))
}

/// The bash of macOS is too old for `globstar`.
#[test]
#[cfg(target_os = "linux")]
fn random_globs_match_what_bash_gives_with_each_folder_standing_for_all_in_it() {
    const PIECES: &str = "* * ** ? a .js .c src lib deep .* .h [a-b] [!a] [[:upper:]] [[:digit:]] {,x} {a,b} \
        {src,lib/vendor} {1..10} {01..03} {a,{b,é}} .{js,ts} \\a .md";
    let (_folder, workspace) = workspace();
    let pieces: Vec<&str> = PIECES.split_whitespace().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut patterns = Vec::new();
    for _ in 0..1500 {
        let mut names = Vec::new();
        for _ in 0..random.usize(1..4) {
            let name = (0..random.usize(1..3)).map(|_| pieces[random.usize(..pieces.len())]);
            names.push(name.collect::<String>());
        }
        let pattern = names.join("/");
        // An empty first name would start at the root, and an empty last one makes it a glob for folders.
        let has_empty_name = names.iter().any(|name| name.replace("{,x}", "").is_empty());
        // bash's closing `**` also gives the folder itself, and so what is hidden in it.
        let ends_in_any_depth = pattern.replace("{,x}", "").ends_with("**");
        if !has_empty_name && !ends_in_any_depth && !workspace.path(&pattern).exists() {
            patterns.push(pattern);
        }
    }
    let script = r#"shopt -s globstar nullglob
        for glob; do eval "set -- $glob"; for it; do printf '%s ' "$it"; done; echo; done"#;
    let mut bash = process::helper("bash");
    bash.args(["-c", script, "bash"]).args(&patterns);
    bash.env("LC_ALL", "C.UTF-8").current_dir(&workspace.root);
    let lines = String::from_utf8(bash.output().unwrap().stdout).unwrap();
    assert_eq!(lines.lines().count(), patterns.len());
    let mut matching = 0;
    for (pattern, words) in patterns.iter().zip(lines.lines()) {
        let is_given = |file: &&str| {
            let mut words = words.split_whitespace();
            !file.starts_with(".tools") && words.any(|word| Path::new(file).starts_with(word))
        };
        let expected = BTreeSet::from_iter(FILES.split_whitespace().filter(is_given));
        let expected = Vec::from_iter(expected).join(" ");
        assert_eq!(
            matched(&workspace, pattern, GlobPurpose::Sources),
            expected,
            "{pattern}"
        );
        if !expected.is_empty() {
            matching += 1;
        }
    }
    assert!(matching > 50, "{matching}");
}

#[test]
fn the_last_glob_that_matches_decides_and_a_folder_that_is_left_out_is_not_entered() {
    let (_folder, workspace) = workspace();
    for (globs, expected, entered) in [
        ("lib !lib/vendor", "lib/a.c", "lib"),
        ("lib/**/*.c !**/vendor/**", "lib/a.c", "lib"),
        (
            "lib !lib/vendor lib/vendor/keep.c",
            "lib/a.c lib/vendor/keep.c",
            "lib",
        ),
        ("!lib/a.c lib/*.c", "lib/a.c", "lib"),
        ("src/** !src/deep", "src/B.c src/a.c", "src"),
        (
            "lib/*/",
            "lib/vendor/keep.c lib/vendor/v.c",
            "lib lib/vendor",
        ),
        (". !src !lib !*.* !{a,b}", ".env x~", ""),
        ("[id].js {a,b}", "[id].js {a,b}", ""),
    ] {
        assert_eq!(matched(&workspace, globs, GlobPurpose::Sources), expected);
        let found = glob(&workspace, globs, GlobPurpose::Sources)
            .unwrap()
            .scan(&Stop::default());
        assert_eq!(names(&workspace, found.unwrap().folders.iter()), entered);
    }
}

#[test]
fn a_link_is_followed_for_sources_unless_it_leads_to_the_state_or_to_what_is_found_already() {
    let (_folder, workspace) = workspace();
    std::fs::create_dir(workspace.path("in")).unwrap();
    for (link, target) in [
        ("in/code", "../lib/vendor"),
        ("in/file", "../a.js"),
        ("in/loop", "."),
        ("in/nothing", "absent"),
        ("in/self", "self"),
        ("in/state", "../.tools"),
        ("lib/vendor/back", "../../in"),
    ] {
        symlink(target, workspace.path(link)).unwrap();
    }
    let sources = matched(&workspace, "in", GlobPurpose::Sources);
    assert_eq!(
        sources,
        "in/code/back in/code/keep.c in/code/v.c in/file in/loop"
    );
    let outputs = matched(&workspace, "in", GlobPurpose::Outputs);
    assert_eq!(
        outputs,
        "in/code in/file in/loop in/nothing in/self in/state"
    );
    assert_eq!(
        matched(&workspace, "in/*/v.c", GlobPurpose::Outputs),
        "in/code/v.c"
    );
    for named in [".tools", ".tools/*.db", "in/state/graph.db"] {
        let error = glob(&workspace, named, GlobPurpose::Sources).err().unwrap();
        assert!(error.message.contains("state folder"), "{error}");
    }
}

#[test]
fn a_folder_is_entered_once_however_many_links_lead_to_it_and_a_stop_ends_the_walk() {
    let (_folder, workspace) = workspace();
    for from in 0..50 {
        let folder = workspace.path(&format!("web/{from}"));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("a.c"), "").unwrap();
        for to in 0..50 {
            symlink(format!("../{to}"), folder.join(format!("to{to}"))).unwrap();
        }
    }
    for globs in ["web/**/*.c", "web/0/**/*.c", "web/0"] {
        let glob = glob(&workspace, globs, GlobPurpose::Sources).unwrap();
        let stop = Stop::default();
        let files = glob.scan(&stop).unwrap().files;
        assert_eq!(files.iter().filter(|file| file.state.is_file()).count(), 50);
        stop.cancel();
        assert_eq!(glob.scan(&stop).err().unwrap().message, "cancelled");
    }
}

#[test]
fn a_trigger_gets_no_hidden_file_or_backup_that_it_does_not_name() {
    let (_folder, workspace) = workspace();
    for (pattern, expected) in [
        ("src", "src/B.c src/a.c src/deep/d.c"),
        ("src/*", "src/B.c src/a.c"),
        ("src/**", "src/B.c src/a.c src/deep/d.c"),
        ("src/.*", "src/.h.c"),
        ("x*", ""),
        ("*~", "x~"),
        ("a.js{,x}", "a.js a.jsx"),
    ] {
        assert_eq!(
            matched(&workspace, pattern, GlobPurpose::Arrivals),
            expected
        );
        let glob = Glob::of_watch(&workspace, pattern).unwrap();
        for file in FILES.split_whitespace() {
            let is_expected = expected.split(' ').any(|name| name == file);
            assert_eq!(glob.matches(&workspace.path(file)), is_expected, "{file}");
        }
    }
}
