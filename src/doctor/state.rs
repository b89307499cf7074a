//! Checks the databases, and who may read or change the workspace's files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::statvfs::statvfs;
use nix::unistd::{AccessFlags, access};

use super::{CheckNotes, quoted};
use crate::domain::{Kind, Word};
use crate::error::{Error, Result};
use crate::journal::Journal;
use crate::store::Store;
use crate::workspace::{DOTENV_FILE, SETTINGS_FILE, Workspace};
use crate::{limits, sql};

const LOW_SPACE_BYTES: usize = 32 << 20;

pub fn databases(workspace: &Workspace, notes: &mut CheckNotes) -> Result<String> {
    check_notes_dir(workspace, notes);
    check_state_is_writable(workspace, notes)?;
    check_integrity(workspace, notes)
}

fn check_notes_dir(workspace: &Workspace, notes: &mut CheckNotes) {
    if let Some(notes_dir) = workspace.notes_dir()
        && notes_dir.read_dir().is_err()
    {
        let error = Error::failed(format!(
            "notes_dir, {}, cannot be read",
            notes_dir.display()
        ));
        notes.fail(error.hint(format!(
            "mount it, or correct `notes_dir` in {SETTINGS_FILE}"
        )));
    }
}

fn check_state_is_writable(workspace: &Workspace, notes: &mut CheckNotes) -> Result<()> {
    let folder = &workspace.state_dir;
    let nearest = folder
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(folder);
    let files = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let ours = files.filter(|path| workspace.is_own_state(path));
    if let Some(locked) = ours
        .chain([nearest.into()])
        .find(|path| access(path, AccessFlags::W_OK).is_err())
    {
        let fix = format!(
            "run `chmod -R u+w {}` as its owner, or set TOOLS_STATE_DIR to another folder",
            quoted(nearest)
        );
        return Err(Error::storage(format!("{} is not writable", locked.display())).hint(fix));
    }

    let free = statvfs(nearest)
        .map(|disk| u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()));
    if free.is_ok_and(|free| free < LOW_SPACE_BYTES as u128) {
        let message = format!(
            "less than {} is free for the state",
            limits::in_words(LOW_SPACE_BYTES)
        );
        notes.warn(message, "free some space; `tools prune` removes old runs");
    }
    Ok(())
}

fn check_integrity(workspace: &Workspace, notes: &mut CheckNotes) -> Result<String> {
    let folder = &workspace.state_dir;
    let clock = workspace.surroundings.clock;
    let graph = Store::exists(folder).then(|| Store::open(folder, clock)?.check_integrity());
    let journal = Journal::exists(folder)
        .then(|| sql::check_integrity(Journal::open(folder, clock)?.connection()));
    if let Some(Ok(())) = journal
        && let Some(faults) = Journal::open(folder, clock)?.faulty_files()?
    {
        notes.warn(faults, "`tools note left-out` lists them");
    }

    let verdicts: Vec<_> = graph.into_iter().chain(journal).collect();
    let summary = if verdicts.is_empty() {
        "none yet; they will be made in"
    } else {
        "sound, in"
    };
    for error in verdicts.into_iter().filter_map(Result::err) {
        notes.fail(error);
    }
    Ok(format!("{summary} {}", folder.display()))
}

pub fn modes(workspace: &Workspace, notes: &mut CheckNotes) -> Result<String> {
    let allows = |path: &Path, bits: u32| path.metadata().is_ok_and(|file| file.mode() & bits != 0);
    let dotenv = workspace.root.join(DOTENV_FILE);
    let mut private_paths = Vec::new();
    if dotenv.is_file() {
        private_paths.push(&dotenv);
    }
    private_paths.push(&workspace.state_dir);
    for private in private_paths.into_iter().filter(|path| allows(path, 0o077)) {
        notes.warn(
            format!("other users have access to {}", private.display()),
            format!("chmod go-rwx {}", quoted(private)),
        );
    }

    // Whoever can change a definition can run anything as this user. Write access for the group is not reported,
    // because many systems give each user a group of their own.
    let folders = Kind::ALL
        .iter()
        .map(|kind| workspace.root.join(kind.folder()));
    let definitions = folders
        .flat_map(walkdir::WalkDir::new)
        .flatten()
        .map(walkdir::DirEntry::into_path);
    for path in [workspace.root.clone(), workspace.root.join(SETTINGS_FILE)]
        .into_iter()
        .chain(definitions)
    {
        if allows(&path, 0o002) {
            let message = format!(
                "any user can change {}, and so run commands as you",
                path.display()
            );
            notes.warn(message, format!("chmod o-w {}", quoted(&path)));
        }
    }
    Ok("secrets and state are private".into())
}
