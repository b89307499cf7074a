//! A chat export as it was downloaded: files, a folder of them, or a zip archive.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use crate::error::{Code, Error, Result};

/// The export's open files, each with its name for messages. They can be read more than once.
pub struct Export(Vec<(String, File)>);

impl Export {
    /// Opens files and folders. `-` is standard input.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let found = if path.is_dir() {
                conversations_in(path)?
            } else {
                vec![path.clone()]
            };
            for path in found {
                let name = if path.as_os_str() == "-" {
                    "standard input".into()
                } else {
                    path.display().to_string()
                };
                let file = open_to_read_twice(&path).map_err(|cause| {
                    Error::invalid_input(format!("cannot read {name}: {cause}"))
                })?;
                files.push((name, file));
            }
        }
        Ok(Self(files))
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, file)| length(file)).sum()
    }

    pub(super) fn name(&self) -> String {
        self.0
            .iter()
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Calls `visit` with each file of conversations, and a function that says how many of the
    /// export's `bytes` have been read.
    pub(super) fn each_file(
        &self,
        mut visit: impl FnMut(&mut dyn Read, &dyn Fn() -> u64) -> Result<()>,
    ) -> Result<()> {
        let mut before = 0;
        for (name, file) in &self.0 {
            let position = || before + (&*file).stream_position().unwrap_or(0);
            read_file(file, Depth::Outer, &mut |source| visit(source, &position))
                .map_err(|error| blame(error, name))?;
            before += length(file);
        }
        Ok(())
    }
}

/// How deep an archive is nested. OpenAI's privacy portal packs the usual archive inside another.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Outer,
    Inner,
}

fn read_file(
    mut file: &File,
    depth: Depth,
    visit: &mut dyn FnMut(&mut dyn Read) -> Result<()>,
) -> Result<()> {
    file.rewind()
        .map_err(|cause| Error::invalid_input(format!("cannot read it: {cause}")))?;
    let mut start = [0; 2];
    if file.read_exact_at(&mut start, 0).is_err() || start != *b"PK" {
        return visit(&mut file);
    }

    let damaged = |cause: zip::result::ZipError| {
        Error::invalid_input(format!("cannot read it as a zip archive: {cause}"))
            .hint("download it again, or unzip it and import the folder")
    };
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let mut has_any = false;
    for index in 0..archive.len() {
        let name = archive
            .by_index_raw(index)
            .map_err(damaged)?
            .enclosed_name();
        let is_wanted = |name: &PathBuf| {
            holds_conversations(name) || (depth == Depth::Outer && packs_conversations(name))
        };
        let Some(name) = name.filter(is_wanted) else {
            continue;
        };
        let mut entry = archive.by_index(index).map_err(damaged)?;
        let read = if holds_conversations(&name) {
            visit(&mut entry)
        } else {
            match nameless_copy(&mut entry) {
                Ok(inner) => read_file(&inner, Depth::Inner, visit),
                Err(cause) => Err(Error::invalid_input(format!("cannot unpack it: {cause}"))),
            }
        };
        read.map_err(|error| blame(error, &name.to_string_lossy()))?;
        has_any = true;
    }
    if has_any {
        Ok(())
    } else {
        Err(no_conversations())
    }
}

/// Adds the file's name to an error about its content.
fn blame(error: Error, name: &str) -> Error {
    if error.code == Code::InvalidInput {
        error.within(name)
    } else {
        error
    }
}

fn conversations_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(folder)
        .max_depth(3)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let found: Vec<_> = entries
        .map(walkdir::DirEntry::into_path)
        .filter(|path| (holds_conversations(path) || packs_conversations(path)) && path.is_file())
        .collect();
    if found.is_empty() {
        Err(no_conversations().within(folder.display()))
    } else {
        Ok(found)
    }
}

/// Whether the file is `conversations.json`, or one of a numbered set such as
/// `conversations-000.json`.
fn holds_conversations(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let number = name
        .strip_prefix("conversations")
        .and_then(|rest| rest.strip_suffix(".json").or(rest.strip_suffix(".jsonl")));
    number.is_some_and(|number| !number.contains(char::is_alphabetic))
}

/// Whether the file is an archive of conversations, such as `Conversations_a1-chatgpt-0001.zip`.
fn packs_conversations(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    name.starts_with("conversations") && name.ends_with(".zip")
}

fn no_conversations() -> Error {
    Error::invalid_input(
        "it holds no conversations.json, and no numbered file such as conversations-000.json",
    )
    .hint("if they are in another zip archive within it, or behind the links in a manifest, import those archives")
}

fn length(file: &File) -> u64 {
    file.metadata().map_or(0, |about| about.len())
}

/// Opens a file. A pipe can be read only once, so it is copied to a temporary file.
fn open_to_read_twice(path: &Path) -> io::Result<File> {
    if path == "-" {
        return nameless_copy(&mut io::stdin());
    }
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        nameless_copy(&mut file)
    }
}

fn nameless_copy(source: &mut dyn Read) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(source, &mut copy)?;
    Ok(copy)
}
