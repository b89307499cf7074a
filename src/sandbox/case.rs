//! Compares paths as their disk does. macOS's disks usually ignore case, so there `.ENV` is another name for `.env`.
//!
//! The disk is asked only about names that differ in nothing but case, and the paths need not exist.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Like `Path::starts_with`: whether `path` is `folder`, or lies below it.
pub fn is_inside(path: &Path, folder: &Path) -> bool {
    strip_folder(path, folder).is_some()
}

/// Like `==`.
pub fn is_same_path(one: &Path, other: &Path) -> bool {
    strip_folder(one, other).is_some_and(|rest| rest.as_os_str().is_empty())
}

/// Like `Path::strip_prefix`: returns the part of `path` below `folder`.
pub fn strip_folder<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let mut names = path.iter();
    for (depth, wanted) in folder.iter().enumerate() {
        let name = names.next()?;
        if name == wanted {
            continue;
        }
        let parent = || folder.iter().take(depth).collect::<PathBuf>();
        if !are_equal_but_for_case(name, wanted) || !ignores_case(&parent()) {
            return None;
        }
    }
    Some(names.as_path())
}

/// Whether two names would mean the same file in `folder`.
pub fn is_same_name(folder: &Path, one: &OsStr, other: &OsStr) -> bool {
    one == other || (are_equal_but_for_case(one, other) && ignores_case(folder))
}

/// APFS also takes an accent that is stored apart from its letter for the composed letter.
fn are_equal_but_for_case(one: &OsStr, other: &OsStr) -> bool {
    if (!one.is_ascii() || !other.is_ascii())
        && let Some(one) = one.to_str()
        && let Some(other) = other.to_str()
    {
        return folded(one).eq(folded(other));
    }
    one.eq_ignore_ascii_case(other)
}

/// Going through upper case also folds letters such as `ſ`, which lower case alone would keep apart from `s`.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.nfd()
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
}

/// Whether the disk finds one of the folder's entries under a spelling that the folder does not list. This writes nothing.
/// For a folder that is missing, or has no name with a letter in it, the nearest folder above it answers.
fn ignores_case(folder: &Path) -> bool {
    for folder in folder.ancestors() {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let mut names = entries.map(|entry| entry.file_name());
        if let Some(respelt) = names.find_map(|name| in_other_case(&name)) {
            return folder.join(&respelt).symlink_metadata().is_ok()
                && !names.any(|name| name == respelt);
        }
    }
    false
}

fn in_other_case(name: &OsStr) -> Option<OsString> {
    [name.to_ascii_uppercase(), name.to_ascii_lowercase()]
        .into_iter()
        .find(|respelt| respelt != name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_differ_in_case_and_in_how_an_accent_is_stored() {
        let are_equal =
            |one: &str, other: &str| are_equal_but_for_case(one.as_ref(), other.as_ref());
        assert!(are_equal(".ENV", ".env"));
        assert!(are_equal("CAFÉ", "cafe\u{301}"));
        assert!(are_equal(".toolſ", ".tools"));
        assert!(!are_equal("café", "cafe"));
        assert!(!are_equal(".env", ".envy"));
    }

    #[test]
    fn paths_compare_as_the_disk_that_the_test_runs_on_does() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        std::fs::create_dir(root.join("state")).unwrap();
        let ignores = root.join("STATE").exists();
        // Where case is heeded, the other spelling may exist too.
        for both_exist in [false, true] {
            if both_exist {
                std::fs::create_dir_all(root.join("STATE")).unwrap();
            }
            let file = root.join("State/graph.db");
            assert_eq!(is_inside(&file, &root.join("state")), ignores);
            assert_eq!(
                is_same_path(&root.join("new/A"), &root.join("new/a")),
                ignores
            );
            assert_eq!(
                strip_folder(&file, &root.join("State")),
                Some("graph.db".as_ref())
            );
            assert!(!is_inside(&root.join("states"), &root.join("state")));
            assert!(!is_same_path(&file, root));
        }
    }
}
