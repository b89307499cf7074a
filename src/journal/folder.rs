//! Finds the Markdown files of a notes folder without opening them.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::stamp::Stamper;

pub struct NoteFile {
    /// Relative to the folder, with `/` between its parts.
    pub name: String,
    pub path: PathBuf,
    /// Changes when the file does. Absent while that cannot be relied on.
    pub stamp: Option<i64>,
}

/// In the order of their names.
pub fn markdown_files(folder: &Path) -> Result<Vec<NoteFile>> {
    let mut walk = Walk { files: Vec::new(), ancestors: Vec::new(), stamper: Stamper::now() };
    walk.enter(folder, "")?;
    walk.files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(walk.files)
}

/// Not `walkdir`, which asks for each file by its whole path: here that would double the time.
struct Walk {
    files: Vec<NoteFile>,
    /// Device and inode of the folders being read, to notice a link back into one.
    ancestors: Vec<(u64, u64)>,
    stamper: Stamper,
}

impl Walk {
    fn enter(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let reading = || format!("cannot read {}", folder.display());
        let identity = folder.metadata().map(|about| (about.dev(), about.ino())).context(reading)?;
        if self.ancestors.contains(&identity) {
            return Ok(());
        }
        self.ancestors.push(identity);
        for entry in folder.read_dir().context(reading)? {
            let entry = entry.context(reading)?;
            let own_name = entry.file_name();
            let own_name = own_name.to_string_lossy();
            let kind = entry.file_type().context(reading)?;
            if is_clutter(prefix, &own_name) || (kind.is_file() && !is_markdown(&own_name)) {
                continue;
            }
            let path = entry.path();
            let about = match if kind.is_symlink() { path.metadata() } else { entry.metadata() } {
                Err(cause) if kind.is_symlink() || cause.kind() == ErrorKind::NotFound => continue,
                about => about.context(|| format!("cannot read {}", path.display()))?,
            };
            if about.is_dir() {
                self.enter(&path, &[prefix, &own_name, "/"].concat())?;
            } else if about.is_file() && is_markdown(&own_name) {
                self.files.push(NoteFile {
                    name: [prefix, &own_name].concat(),
                    path,
                    stamp: self.stamper.stamp(&about),
                });
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}

fn is_markdown(name: &str) -> bool {
    let is = |extension: &str, wanted| extension.eq_ignore_ascii_case(wanted);
    name.rsplit_once('.').is_some_and(|(_, extension)| is(extension, "md") || is(extension, "markdown"))
}

/// What note apps and sync clients keep beside the notes, often as dated copies of them.
fn is_clutter(folder: &str, name: &str) -> bool {
    name.starts_with('.')
        || matches!(name, "lost+found" | "node_modules")
        || (matches!(name, "bak" | "version-files") && folder.ends_with("logseq/"))
        || name.ends_with(".excalidraw.md")
        || name.contains(".sync-conflict-")
        || name.contains("conflicted copy")
}
