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
    /// Files that fire nothing, though someone may expect them to. Each is in one scan only.
    pub passed_over: Vec<Error>,
}

type Known = HashMap<String, FileVersion>;

/// By absolute path.
#[derive(Default)]
struct Found {
    files: BTreeMap<String, FileState>,
    /// Files that no tool could be given, and folders that cannot be looked into.
    unusable: BTreeMap<String, Error>,
    /// An unmounted folder is not an empty one: its files are not new when it comes back.
    absent: Vec<PathBuf>,
    is_all_absent: bool,
}

impl Found {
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
                Some(path) => _ = found.files.insert(path.to_owned(), file.state),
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
    let (store, workspace, mut scan) = (&session.store, &session.workspace, Scan::default());
    for watch in store.watches()? {
        let (name, pattern) = (
            &watch.trigger.name,
            watch.trigger.watch().unwrap_or_default(),
        );
        // Read before the files are: one that is written during a long scan must not look settled.
        let now = Clock::SYSTEM.now();
        let found = match Found::of(workspace, pattern) {
            Ok(found) => found,
            Err(error) => {
                scan.faults.push(error.within(name));
                continue;
            }
        };
        let known = store.watched_files(name)?;
        let (settled, unsettled): (Vec<_>, Vec<_>) =
            differing(&found, &known).partition(|(_, file)| is_settled(file, now));
        scan.has_unsettled |= unsettled.iter().any(|(_, file)| is_news(&watch, file));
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

/// Once a file's handler has run. If it took the file away, the next of that name is a new one, however soon
/// it comes. If it put another in its place, that is its own rewriting.
pub fn look_again(tx: &Transaction, trigger: &Name, path: &str) -> Result<()> {
    match identity_of(path) {
        Some(identity) => tx.set_identity_of_watched_file(trigger, path, identity),
        None if is_gone(path) && Path::new(path).parent().is_some_and(Path::is_dir) => {
            tx.forget_watched_file(trigger, path)
        }
        None => Ok(()),
    }
}

/// Compares again under the write lock, so that of two schedulers only one announces a file. What the scan
/// saw may be old by now, so each difference is checked.
fn record(
    tx: &Transaction,
    session: &Session,
    watch: &Watch,
    found: &Found,
    now: Timestamp,
) -> Result<Vec<Error>> {
    let trigger = &watch.trigger;
    let mut passed_over = Vec::new();
    if watch.unscanned_since.is_some() && !tx.begin_watch(&trigger.name)? {
        return Ok(passed_over);
    }
    let (known, mask) = (tx.watched_files(&trigger.name)?, Mask::of(session)?);
    vanished(found, &known).try_for_each(|path| tx.forget_watched_file(&trigger.name, path))?;
    for (path, why) in found
        .unusable
        .iter()
        .filter(|(path, _)| !known.contains_key(*path))
    {
        tx.put_watched_file(&trigger.name, path, FileVersion::default())?;
        passed_over.push(why.clone().within(format!("{path} is passed over")));
    }
    for (path, file) in differing(found, &known) {
        if !is_news(watch, file) {
            tx.put_watched_file(&trigger.name, path, version(path, file))?;
        } else if is_settled(file, now)
            && FileState::of(Path::new(path)).is_ok_and(|fresh| fresh == *file)
        {
            tx.put_watched_file(&trigger.name, path, version(path, file))?;
            let before = known.get(path);
            let event = file_event(
                if before.is_some() {
                    FILE_CHANGED
                } else {
                    FILE_CREATED
                },
                path,
                file,
                tx.now(),
            );
            if trigger.wants(&event) {
                route::enqueue_for(
                    tx,
                    &mask,
                    &event,
                    JobKind::File,
                    std::slice::from_ref(trigger),
                )?;
            } else if before
                .and_then(|before| before.identity)
                .is_some_and(|before| Some(before) != identity_of(path))
                && trigger.wants(&file_event(FILE_CREATED, path, file, tx.now()))
            {
                let why = format!(
                    "{path} was replaced between two looks, which counts as {FILE_CHANGED}"
                );
                passed_over.push(
                    Error::failed(why).hint("leave out the trigger's `event` to hear of both"),
                );
            }
        }
    }
    Ok(passed_over)
}

fn differing<'a>(
    found: &'a Found,
    known: &Known,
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

/// A file in a folder that cannot be read just now has not vanished.
fn vanished<'a>(found: &Found, known: &'a Known) -> impl Iterator<Item = &'a String> {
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

/// Stands for its inode and time of birth, since the number of a removed inode is soon used again.
fn identity_of(path: &str) -> Option<i64> {
    let file = Path::new(path).metadata().ok()?;
    let born = file.created().ok();
    let born = born.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let born = born.unwrap_or_default().as_nanos() as u64;
    Some((file.ino().rotate_left(32) ^ born).cast_signed())
}

fn version(path: &str, file: &FileState) -> FileVersion {
    FileVersion {
        size: file.size.cast_signed(),
        modified: file.modified,
        identity: identity_of(path),
    }
}

/// A time far ahead is another machine's clock, not a write in progress.
fn is_settled(file: &FileState, now: Timestamp) -> bool {
    (now - Timestamp::from_timestamp_nanos(file.touched)).abs() >= limits::FILE_SETTLING.delta()
}

fn is_news(watch: &Watch, file: &FileState) -> bool {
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
