//! Lists the built-in definitions, the packs and their tests, so that the binary can embed them.

#![allow(clippy::disallowed_methods, reason = "cargo speaks through variables")]

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in ["tools.d", "triggers.d", "tests.d", "packs"] {
        println!("cargo::rerun-if-changed={folder}");
        collect(Path::new(folder), &mut files)?;
    }
    files.sort();
    let (tests, definitions): (Vec<_>, Vec<_>) = files
        .into_iter()
        .partition(|path| path.iter().any(|part| part == "tests.d"));
    write_list("embedded.rs", &definitions)?;
    write_list("embedded_tests.rs", &tests)
}

/// Writes a Rust expression, a slice of `(path, content)` pairs, for `include!`.
fn write_list(name: &str, files: &[PathBuf]) -> io::Result<()> {
    let mut list = String::from("&[\n");
    for path in files {
        list += &format!(
            "({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n"
        );
    }
    list += "]\n";
    let out_dir = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out_dir).join(name), list)
}

/// Adds the YAML files below `folder` that are not hidden.
fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let is_hidden = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if path.is_dir() {
            collect(&path, files)?;
        } else if !is_hidden
            && path
                .extension()
                .is_some_and(|extension| extension == "yaml")
        {
            files.push(path);
        }
    }
    Ok(())
}
