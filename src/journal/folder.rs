//! Finds the Markdown files of a notes folder without opening them.

use std::fs::DirEntry;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::error::{Context, Result};
use crate::stamp::Stamper;

pub struct NoteFile {
    /// The path from the notes folder, with `/` between its parts.
    pub name: String,
    pub path: PathBuf,
    /// Changes when the file does. `None` while the file is too new for that to be relied on.
    pub stamp: Option<i64>,
}

/// A file or a folder that gives no daily note.
#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub path: String,
    pub reason: String,
    /// Whether it may well be a daily note, which only the user can make readable.
    pub is_fault: bool,
}

#[derive(Default)]
pub struct NoteListing {
    /// Sorted by name.
    pub files: Vec<NoteFile>,
    pub left_out: Vec<LeftOut>,
}

/// Lists the notes below `folder`. It fails only if the folder itself cannot be read.
pub fn list(folder: &Path) -> Result<NoteListing> {
    let mut walk = NoteFolderWalk {
        found: NoteListing::default(),
        ancestors: Vec::new(),
        stamper: Stamper::now(),
    };
    walk.enter(folder, "")
        .context(|| format!("cannot read {}", folder.display()))?;
    walk.found
        .files
        .sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(walk.found)
}

/// A recursive walk. `walkdir` asks for each file by its whole path, which would double the time
/// here.
struct NoteFolderWalk {
    found: NoteListing,
    /// Device and inode of the folders being read, to notice a link back into one.
    ancestors: Vec<(u64, u64)>,
    stamper: Stamper,
}

impl NoteFolderWalk {
    fn enter(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        let about = folder.metadata()?;
        let identity = (about.dev(), about.ino());
        if self.ancestors.contains(&identity) {
            return Ok(());
        }
        let entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        self.ancestors.push(identity);
        for entry in entries {
            let own_name = entry.file_name();
            let own_name = own_name.to_string_lossy();
            if let Err(cause) = self.visit(&entry, prefix, &own_name) {
                self.leave_out(
                    [prefix, &own_name].concat(),
                    &format!("cannot read it: {cause}"),
                    true,
                );
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn visit(&mut self, entry: &DirEntry, prefix: &str, own_name: &str) -> io::Result<()> {
        let kind = entry.file_type()?;
        let is_org = own_name.ends_with(".org");
        if own_name.starts_with('.') || (kind.is_file() && !is_markdown(own_name) && !is_org) {
            return Ok(());
        }
        let name = [prefix, own_name].concat();
        let path = entry.path();
        if let Some(reason) = why_clutter(prefix, own_name) {
            self.leave_out(name, reason, false);
            return Ok(());
        }
        let about = if kind.is_symlink() {
            path.metadata()
        } else {
            entry.metadata()
        };
        let about = match about {
            Err(cause) if kind.is_symlink() || cause.kind() == ErrorKind::NotFound => return Ok(()),
            about => about?,
        };
        if about.is_dir() {
            self.enter(&path, &(name + "/"))?;
        } else if is_org {
            self.leave_out(name, "it is an Org file, and only Markdown is read", true);
        } else if about.is_file() && is_markdown(own_name) {
            self.found.files.push(NoteFile {
                name,
                path,
                stamp: self.stamper.stamp(&about),
            });
        }
        Ok(())
    }

    fn leave_out(&mut self, path: String, reason: &str, is_fault: bool) {
        self.found.left_out.push(LeftOut {
            path,
            reason: reason.into(),
            is_fault,
        });
    }
}

pub fn is_markdown(name: &str) -> bool {
    let is = |extension: &str, wanted| extension.eq_ignore_ascii_case(wanted);
    name.rsplit_once('.')
        .is_some_and(|(_, extension)| is(extension, "md") || is(extension, "markdown"))
}

/// Why a name is no note, if it is something that note apps and sync clients keep beside the notes,
/// often as dated copies of them.
fn why_clutter(folder: &str, name: &str) -> Option<&'static str> {
    match name {
        "lost+found" | "node_modules" => Some("it is no folder of notes"),
        "bak" | "version-files" if folder.ends_with("logseq/") => Some("it holds Logseq's backups"),
        _ if name.ends_with(".excalidraw.md") => Some("it is a drawing"),
        _ if is_conflict_copy(name) => Some("it is a sync conflict's copy"),
        _ => None,
    }
}

/// Whether Syncthing, Dropbox, Nextcloud, Obsidian Sync or the like would give this name to a
/// conflict's copy.
fn is_conflict_copy(name: &str) -> bool {
    let name = name.to_lowercase();
    [
        ".sync-conflict-",
        "conflicted copy",
        "(conflicted",
        "(sfconflict",
        "_conflict-",
        ".conflict.",
    ]
    .iter()
    .any(|sign| name.contains(sign))
}

/// Whether something in the folder is where apps keep copies: the trash, backups, conflict copies and editors' spare files.
pub fn holds_copies(path: &str, is_folder: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_backups = ["logseq/bak", "logseq/version-files"]
        .iter()
        .any(|end| path.ends_with(end));
    let is_spare = [".md~", ".md#", ".md.bak", ".md.orig", ".md.tmp", ".md.sw"]
        .iter()
        .any(|sign| name.contains(sign));
    is_conflict_copy(name)
        || is_backups
        || is_spare
        || (name.starts_with('.') && (is_folder || is_markdown(name)))
}
