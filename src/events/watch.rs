//! Compares watched files with what the graph last saw, and queues a job for each difference.

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use super::builtin::{FILE_CHANGED, FILE_CREATED};
use super::glob::{FileState, Glob};
use super::route;
use crate::clock::{Clock, Timestamp};
use crate::domain::{Causes, Event, Name, Object};
use crate::error::{Error, Result};
use crate::limits;
use crate::mask::Mask;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{FileVersion, JobKind, Transaction, Watch};
use crate::workspace::{Session, Workspace};

#[derive(Debug, Default)]
pub struct Scan {
    /// Some file is new or changed, and was written too recently to be announced.
    pub has_unsettled: bool,
    /// Watches that could not be looked at.
    pub faults: Vec<Error>,
    /// Files that fire nothing, though someone may expect them to. Only the first scan that sees one reports it.
    pub passed_over: Vec<Error>,
}

/// The versions that the graph last saw, by absolute path.
type KnownFiles = HashMap<String, FileVersion>;

/// What a watch's pattern matches now, by absolute path.
#[derive(Default)]
struct FoundFiles {
    files: BTreeMap<String, FileState>,
    /// Files that no tool could be given, and folders that cannot be looked into.
    unusable: BTreeMap<String, Error>,
    /// The base folders that do not exist. One may only be unmounted, and its files must not be new when it comes
    /// back.
    absent: Vec<PathBuf>,
    is_all_absent: bool,
}

impl FoundFiles {
    fn of(workspace: &Workspace, pattern: &str) -> Result<Self> {
        let scanned = Glob::of_watch(workspace, pattern)?.scan(&Stop::default())?;
        let mut found = Self::default();
        for (path, why) in scanned.unreadable {
            if scanned.anchors.contains(&path) {
                return Err(why.within(format!("cannot watch {}", path.display())));
            }
            found.unusable.insert(path.display().to_string(), why);
        }
        for file in scanned.files.iter().filter(|file| file.state.is_file()) {
            match file.path.to_str() {
                Some(path) => {
                    found.files.insert(path.to_owned(), file.state);
                }
                None => {
                    let name = file.path.as_os_str().as_encoded_bytes().escape_ascii();
                    let why = Error::failed("its name is not UTF-8 text").hint("rename it");
                    found.unusable.insert(name.to_string(), why);
                }
            }
        }
        let count = scanned.anchors.len();
        found.absent = scanned.anchors;
        found.absent.retain(|anchor| !anchor.exists());
        found.is_all_absent = found.absent.len() == count;
        Ok(found)
    }
}

pub fn scan(session: &Session) -> Result<Scan> {
    let store = &session.store;
    let mut scan = Scan::default();
    for watch in store.watches()? {
        let name = &watch.trigger.name;
        let pattern = watch.trigger.watch().unwrap_or_default();
        // The time is read before the files, so that a file which is written during a long scan does not look
        // settled.
        let now = Clock::SYSTEM.now();
        let found = match FoundFiles::of(&session.workspace, pattern) {
            Ok(found) => found,
            Err(error) => {
                scan.faults.push(error.within(name));
                continue;
            }
        };

        let known = store.watched_files(name)?;
        let (settled, unsettled): (Vec<_>, Vec<_>) =
            differing(&found, &known).partition(|(_, file)| is_settled(file, now));
        scan.has_unsettled |= unsettled
            .iter()
            .any(|(_, file)| is_to_announce(&watch, file));
        if (watch.unscanned_since.is_some() && !found.is_all_absent)
            || !settled.is_empty()
            || vanished(&found, &known).next().is_some()
            || found.unusable.keys().any(|path| !known.contains_key(path))
        {
            let passed_over = store.write(Durability::Full, |tx| {
                record(tx, session, &watch, &found, now)
            })?;
            scan.passed_over
                .extend(passed_over.into_iter().map(|error| error.within(name)));
        }
    }
    Ok(scan)
}

/// Updates what is known of a file once its handler has run. If the handler took the file away, the next of that name
/// is a new one, however soon it comes. If the handler replaced it, that is not reported as a replacement.
pub fn refresh_handled_file(tx: &Transaction, trigger: &Name, path: &str) -> Result<()> {
    match identity_of(path) {
        Some(identity) => tx.set_identity_of_watched_file(trigger, path, identity),
        None if is_gone(path) && Path::new(path).parent().is_some_and(Path::is_dir) => {
            tx.forget_watched_file(trigger, path)
        }
        None => Ok(()),
    }
}

/// Stores the differences, queues their events, and returns why any file was passed over. It compares again under the
/// write lock, so that of two schedulers only one announces a file. The scan may be old by now, so each difference is
/// checked.
fn record(
    tx: &Transaction,
    session: &Session,
    watch: &Watch,
    found: &FoundFiles,
    now: Timestamp,
) -> Result<Vec<Error>> {
    let trigger = &watch.trigger;
    let mut passed_over = Vec::new();
    if watch.unscanned_since.is_some() && !tx.begin_watch(&trigger.name)? {
        return Ok(passed_over);
    }
    let known = tx.watched_files(&trigger.name)?;
    let mask = Mask::of(session)?;

    for path in vanished(found, &known) {
        tx.forget_watched_file(&trigger.name, path)?;
    }
    for (path, why) in found
        .unusable
        .iter()
        .filter(|(path, _)| !known.contains_key(*path))
    {
        tx.put_watched_file(&trigger.name, path, FileVersion::default())?;
        passed_over.push(why.clone().within(format!("{path} is passed over")));
    }

    for (path, file) in differing(found, &known) {
        if !is_to_announce(watch, file) {
            tx.put_watched_file(&trigger.name, path, version(path, file))?;
            continue;
        }
        let is_ready = is_settled(file, now)
            && FileState::of(Path::new(path)).is_ok_and(|fresh| fresh == *file);
        if !is_ready {
            continue;
        }
        tx.put_watched_file(&trigger.name, path, version(path, file))?;

        let before = known.get(path);
        let name = match before {
            Some(_) => FILE_CHANGED,
            None => FILE_CREATED,
        };
        let event = file_event(name, path, file, tx.now());
        if trigger.wants(&event) {
            let triggers = std::slice::from_ref(trigger);
            route::enqueue_for(tx, &mask, &event, JobKind::File, triggers)?;
        } else if let Some(old_identity) = before.and_then(|before| before.identity)
            && Some(old_identity) != identity_of(path)
            && trigger.wants(&file_event(FILE_CREATED, path, file, tx.now()))
        {
            let why =
                format!("{path} was replaced between two looks, which counts as {FILE_CHANGED}");
            let hint = "leave out the trigger's `event` to hear of both";
            passed_over.push(Error::failed(why).hint(hint));
        }
    }
    Ok(passed_over)
}

/// The files that are new, or whose size or time differs from the known one.
fn differing<'a>(
    found: &'a FoundFiles,
    known: &KnownFiles,
) -> impl Iterator<Item = (&'a String, &'a FileState)> {
    let is_as_known = |path: &String, now: &FileState| {
        let now = (now.size.cast_signed(), now.modified);
        known
            .get(path)
            .is_some_and(|before| (before.size, before.modified) == now)
    };
    found
        .files
        .iter()
        .filter(move |(path, file)| !is_as_known(path, file))
}

/// The known files that have been removed. One in a folder that cannot be read just now does not count.
fn vanished<'a>(found: &FoundFiles, known: &'a KnownFiles) -> impl Iterator<Item = &'a String> {
    let is_found =
        |path: &String| found.files.contains_key(path) || found.unusable.contains_key(path);
    let is_unmounted = |path: &String| {
        let folder = Path::new(path).parent().unwrap_or(Path::new(path));
        let is_below = |absent: &PathBuf| {
            folder.starts_with(absent) || (absent == Path::new(path) && !folder.exists())
        };
        found.absent.iter().any(is_below)
    };
    known
        .keys()
        .filter(move |path| !is_found(path) && !is_unmounted(path) && is_gone(path))
}

fn is_gone(path: &str) -> bool {
    let is_absent = |cause: std::io::Error| {
        matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    };
    Path::new(path)
        .metadata()
        .map_or_else(is_absent, |file| !file.is_file())
}

/// A number made of the file's inode and time of birth. The inode alone would not do, as a removed one is soon used
/// again.
fn identity_of(path: &str) -> Option<i64> {
    let file = Path::new(path).metadata().ok()?;
    let born = match file.created() {
        Ok(time) => time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos() as u64,
        Err(_) => 0,
    };
    Some((file.ino().rotate_left(32) ^ born).cast_signed())
}

fn version(path: &str, file: &FileState) -> FileVersion {
    FileVersion {
        size: file.size.cast_signed(),
        modified: file.modified,
        identity: identity_of(path),
    }
}

/// Whether the file has been left alone for long enough. A time far ahead comes from another machine's clock, not
/// from a write in progress.
fn is_settled(file: &FileState, now: Timestamp) -> bool {
    (now - Timestamp::from_timestamp_nanos(file.touched)).abs() >= limits::FILE_SETTLING.delta()
}

/// Whether the file is to be announced. A watch's first scan announces only those that are newer than the watch.
fn is_to_announce(watch: &Watch, file: &FileState) -> bool {
    watch
        .unscanned_since
        .is_none_or(|since| Timestamp::from_timestamp_nanos(file.touched) > since)
}

fn file_event(name: &str, path: &str, file: &FileState, now: Timestamp) -> Event {
    let file_name = Path::new(path)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let payload = Object::from_iter([
        ("path".into(), path.into()),
        ("name".into(), file_name.into()),
        ("size".into(), file.size.into()),
    ]);
    Event::new(name, payload, Causes::default(), now)
}
