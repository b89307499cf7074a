//! Snapshots of the names and content of a tool's files, and where they are stored.
//!
//! Content decides whether a file has changed. Its size and times only save reading it again, and only once they have
//! settled.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::salt::Salt;
use crate::domain::{Name, Word, words};
use crate::error::{Context, Result};
use crate::events::glob::{File, FileKind};
use crate::mask::Mask;
use crate::pipeline::sources::ToolGlobs;
use crate::stamp::Stamper;
use crate::stop::Stop;
use crate::store::{Store, Transaction};
use crate::workspace::Workspace;
use crate::{parallel, sandbox, text};

words! {
    pub enum FileRole {
        Sources = "sources",
        Outputs = "generates",
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// A digest of the files' names and content.
    pub content: String,
    /// A hash of the files' names, sizes and times.
    stamp: u64,
    /// No file can change again and keep its times.
    has_settled: bool,
}

/// The files by name. A folder's name ends in a slash.
type FileListing = BTreeMap<String, FileEntry>;

/// What is known of one file. It is a tuple so that it is stored as a short array; the methods name its fields.
#[derive(PartialEq, Serialize, Deserialize)]
struct FileEntry(u64, bool, String, u64);

impl FileEntry {
    fn stamp(&self) -> u64 {
        self.0
    }

    /// Whether the file can no longer change and keep its stamp.
    fn has_settled(&self) -> bool {
        self.1
    }

    fn digest(&self) -> &str {
        &self.2
    }

    /// Unlike `stamp`, this stays the same when only the inode changes, as after `chmod`.
    fn write_stamp(&self) -> u64 {
        self.3
    }
}

pub struct Snapshot {
    role: FileRole,
    pub summary: Summary,
    /// The files as they are now, and as they were stored. Both are empty if the stamps showed that nothing has
    /// changed.
    listing: FileListing,
    stored: FileListing,
}

/// Where a tool's fingerprint and listings are kept.
#[derive(Clone)]
pub struct FingerprintStore<'a> {
    pub workspace: &'a Workspace,
    pub store: &'a Store,
    pub mask: &'a Mask,
    tool: &'a Name,
    /// Tells a tool's fingerprints apart. Runs that make different files each have their own. Any others replace each
    /// other's work, so they share one.
    pub slot: String,
    salt: Salt,
    /// Holds the time from before any file was looked at.
    stamper: Stamper,
    pub stop: &'a Stop,
}

impl<'a> FingerprintStore<'a> {
    pub fn new(
        workspace: &'a Workspace,
        store: &'a Store,
        mask: &'a Mask,
        tool: &'a Name,
        tool_globs: &ToolGlobs,
        stop: &'a Stop,
    ) -> Result<Self> {
        let salt = Salt::of(workspace)?;
        let mut outputs = String::new();
        if !tool_globs.generates.is_empty() {
            outputs =
                json!([tool_globs.folder.to_string_lossy(), tool_globs.generates]).to_string();
        }
        Ok(Self {
            workspace,
            store,
            mask,
            tool,
            slot: hex::encode(&salt.digest(&outputs)[..8]),
            salt,
            stamper: Stamper::now(),
            stop,
        })
    }

    pub fn of_call<'b>(&'b self, tool: &'b Name, slot: &str) -> FingerprintStore<'b> {
        FingerprintStore {
            tool,
            slot: slot.to_owned(),
            ..self.clone()
        }
    }

    pub fn was_used_today(&self) -> Result<bool> {
        self.store.fingerprint_was_used_today(self.tool, &self.slot)
    }

    pub fn fingerprint<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.store.fingerprint(self.tool, &self.slot)
    }

    pub fn put(
        &self,
        tx: &Transaction,
        fingerprint: &impl Serialize,
        snapshots: &[&Snapshot],
    ) -> Result<()> {
        for snapshot in snapshots
            .iter()
            .filter(|snapshot| snapshot.listing != snapshot.stored)
        {
            tx.put_listing(
                self.tool,
                &self.slot,
                snapshot.role.as_str(),
                &snapshot.listing,
            )?;
        }
        tx.put_fingerprint(self.tool, &self.slot, fingerprint)
    }

    /// Takes a snapshot of `files`. It reads only those whose stamps do not show that they are unchanged.
    pub fn snapshot(
        &self,
        role: FileRole,
        files: &[File],
        last: Option<&Summary>,
    ) -> Result<Snapshot> {
        // A sum does not depend on the files' order, which saves sorting them.
        let stamp = files
            .iter()
            .map(|file| file.stamp)
            .fold(0, u64::wrapping_add);
        if let Some(last) = last
            && last.has_settled
            && last.stamp == stamp
        {
            return Ok(Snapshot {
                role,
                summary: last.clone(),
                listing: FileListing::new(),
                stored: FileListing::new(),
            });
        }

        let stored = self.store.listing(self.tool, &self.slot, role.as_str())?;
        let stored = stored.unwrap_or_default();
        let listing = self.list(role, files, &stored)?;
        let mut hasher = Sha256::new();
        for (name, entry) in &listing {
            for part in [name, "\0", entry.digest(), "\0"] {
                hasher.update(part);
            }
        }

        let summary = Summary {
            content: hex::encode(hasher.finalize()),
            stamp,
            has_settled: listing.values().all(FileEntry::has_settled),
        };
        Ok(Snapshot {
            role,
            summary,
            listing,
            stored,
        })
    }

    fn list(&self, role: FileRole, files: &[File], stored: &FileListing) -> Result<FileListing> {
        let root = sandbox::destination(&self.workspace.root);
        let own_state = self.workspace.own_state_files();
        let entry_for = |file: &File, buffer: &mut [u8]| -> Result<(String, FileEntry)> {
            let name = self.name_of(file, &root);
            let digest = match stored.get(&name) {
                Some(entry) if entry.has_settled() && entry.stamp() == file.stamp => {
                    entry.digest().to_owned()
                }
                // Closing one of our databases would drop the locks that SQLite holds on it.
                _ if own_state.contains(&file.state.identity) => file.stamp.to_string(),
                _ => match digest_of(file, self.salt.hasher(), buffer, self.stop) {
                    Err(cause)
                        if role == FileRole::Outputs || cause.kind() == io::ErrorKind::NotFound =>
                    {
                        self.stop.check()?;
                        file.stamp.to_string()
                    }
                    read => {
                        self.stop.check()?;
                        read.context(|| format!("{role}: cannot read {name}"))?
                    }
                },
            };
            let has_settled = self.stamper.has_settled(file.state.touched / 1_000_000_000);
            let written = file.state.write_stamp();
            Ok((name, FileEntry(file.stamp, has_settled, digest, written)))
        };

        let hand_out = |hand_over: &mut dyn FnMut(usize)| {
            (0..files.len()).for_each(hand_over);
            Ok(())
        };
        let lines = parallel::in_batches(hand_out, |indexes, lines| {
            let mut buffer = vec![0; 64 * 1024];
            lines.extend(
                indexes
                    .iter()
                    .map(|index| entry_for(&files[*index], &mut buffer)),
            );
        })?;
        lines.into_iter().collect()
    }

    /// The file's name as it is stored and shown: relative to the workspace, and masked.
    fn name_of(&self, file: &File, root: &Path) -> String {
        let path = file.path.strip_prefix(root).unwrap_or(&file.path);
        let mut name = match path.to_str() {
            Some("") => ".".to_owned(),
            Some(name) => self.mask.text(name),
            None => self.mask.text(&escaped(path)),
        };
        if file.state.kind == FileKind::Folder {
            name.push('/');
        }
        name
    }
}

impl Snapshot {
    /// Which files have other content, in words.
    pub fn changed_since(&self, earlier: &Summary) -> Option<String> {
        self.difference(earlier, |_, _, _| false)
    }

    /// Like `changed_since`, but also for the files that were written and put back as they had been. The tool writes
    /// its `outputs` itself, so of those only the content counts.
    pub fn written_since(
        &self,
        earlier: &Summary,
        outputs: &Self,
        counts_touches: bool,
    ) -> Option<String> {
        self.difference(earlier, |name, now, before| {
            let is_written = now.write_stamp() != before.write_stamp()
                || (counts_touches && now.stamp() != before.stamp());
            is_written && !outputs.listing.contains_key(name)
        })
    }

    /// A digest of the names of the files whose inode has changed without a write.
    pub fn touched(&self) -> String {
        let mut names = Vec::new();
        for (name, now) in &self.listing {
            if let Some(before) = self.stored.get(name)
                && now.stamp() != before.stamp()
                && now.write_stamp() == before.write_stamp()
            {
                names.push(name);
            }
        }
        text::digest(&json!(names).to_string())
    }

    /// Names the files that differ from `earlier`. `also_differs` is asked about each file that has the same content.
    fn difference(
        &self,
        earlier: &Summary,
        also_differs: impl Fn(&str, &FileEntry, &FileEntry) -> bool,
    ) -> Option<String> {
        let is_same = self.summary.content == earlier.content;
        let mut changes = Vec::new();
        for (name, entry) in &self.listing {
            match self.stored.get(name) {
                None if !is_same => changes.push((name, "was added")),
                Some(before)
                    if (!is_same && entry.digest() != before.digest())
                        || also_differs(name, entry, before) =>
                {
                    changes.push((name, "changed"));
                }
                _ => {}
            }
        }
        if is_same && changes.is_empty() {
            return None;
        }

        for name in self.stored.keys() {
            if !self.listing.contains_key(name) {
                changes.push((name, "was removed"));
            }
        }
        // A folder is worth naming only when it is empty.
        if changes.iter().any(|(name, _)| !name.ends_with('/')) {
            changes.retain(|(name, _)| !name.ends_with('/'));
        }
        Some(match changes[..] {
            [] => format!("a file of its `{}` changed", self.role),
            [(name, how)] => format!("`{name}` {how}"),
            [(name, _), ref others @ ..] => {
                let others = text::count(others.len(), "other file");
                format!("`{name}` and {others} changed")
            }
        })
    }
}

fn escaped(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.escape_ascii().to_string()
}

/// A digest of the file's content, and of whether it can be run. It fails when `stop` fires.
fn digest_of(
    file: &File,
    mut hasher: Sha256,
    buffer: &mut [u8],
    stop: &Stop,
) -> io::Result<String> {
    hasher.update([file.state.kind as u8]);
    match file.state.kind {
        FileKind::Folder | FileKind::Special => return Ok(String::new()),
        FileKind::Link => hasher.update(file.path.read_link()?.as_os_str().as_encoded_bytes()),
        FileKind::Plain | FileKind::Executable => {
            // Do not block: a FIFO may have taken the file's place.
            let mut options = std::fs::File::options();
            options.read(true).custom_flags(libc::O_NONBLOCK);
            let mut opened = options.open(&file.path)?;
            while let count @ 1.. = opened.read(buffer)? {
                hasher.update(&buffer[..count]);
                if count == buffer.len() && stop.has_fired() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
            }
        }
    }
    Ok(hex::encode(&hasher.finalize()[..16]))
}
