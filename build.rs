//! Lists the built-in definitions and the packs, so that the binary can embed them, and sets how it is linked.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    embed_definitions()?;
    // A position-independent binary patches 70,000 pointers at each start, a fifth of a short run's time.
    // This gives up address randomisation for the binary itself, not for the heap, stack or libraries.
    if variable("TARGET").ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // The unwinder, linked in: loading it as a shared library is slower than all of its uses.
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
        keep_hot_code_together();
    }
    Ok(())
}

/// Linux maps 64 KiB around each function that is called, so scattered ones cost time and resident memory.
fn keep_hot_code_together() {
    println!("cargo::rerun-if-changed=hot-code.ld");
    let linker_is_chosen =
        !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release"
        || variable("TARGET") != "x86_64-unknown-linux-gnu"
        || linker_is_chosen
    {
        return;
    }
    // Only lld suits the script: GNU ld spends over ten minutes on its patterns.
    if let Some(folder) = folder_of_bundled_lld() {
        let script = format!("-T{}/hot-code.ld", variable("CARGO_MANIFEST_DIR"));
        for argument in [&format!("-B{}", folder.display()), "-fuse-ld=lld", &script] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "the rule is for the programs that `tools` starts")]
fn folder_of_bundled_lld() -> Option<PathBuf> {
    let answer = Command::new(variable("RUSTC")).args(["--print", "target-libdir"]).output().ok()?;
    let folder = Path::new(str::from_utf8(&answer.stdout).ok()?.trim_end()).parent()?.join("bin/gcc-ld");
    folder.join("ld.lld").exists().then_some(folder)
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn embed_definitions() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in ["tools.d", "triggers.d", "packs"] {
        println!("cargo::rerun-if-changed={folder}");
        collect(Path::new(folder), &mut files)?;
    }
    files.sort();
    let entry = |path: &PathBuf| {
        format!("({path:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),\n")
    };
    let list = format!("&[\n{}]\n", files.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("embedded.rs"), list)
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if path.is_dir() {
            collect(&path, files)?;
        } else if !is_hidden && path.extension().is_some_and(|extension| extension == "yaml") {
            files.push(path);
        }
    }
    Ok(())
}
