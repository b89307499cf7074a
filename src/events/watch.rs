//! Compares watched files with what the graph last saw, and stores an event for each difference.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use super::builtin::{FILE_CHANGED, FILE_CREATED, NOTE_CREATED};
use super::glob::{FileState, Glob};
use super::route;
use crate::clock::{self, Timestamp};
use crate::domain::{Object, Trigger};
use crate::error::{Error, Result};
use crate::limits;
use crate::sql::Durability;
use crate::store::{Delivery, Event, FileVersion, Store, Watch};
use crate::workspace::Session;

#[derive(Debug, Default)]
pub struct Scan {
    /// Some file is new or changed, and was written too recently to be announced.
    pub has_unsettled: bool,
    /// Watches that could not be looked at.
    pub faults: Vec<Error>,
    pub took: Duration,
}

type Files = BTreeMap<String, FileState>;

pub fn scan(session: &Session) -> Result<(Scan, Vec<Delivery>)> {
    let (store, workspace, start) = (&session.store, &session.workspace, Instant::now());
    let (mut scan, mut deliveries) = (Scan::default(), Vec::new());
    for watch in store.watches()? {
        let (name, pattern) = (&watch.trigger.name, watch.trigger.watch().unwrap_or_default());
        // Read before the files are: one that is written during a long scan must not look settled.
        let now = SystemTime::now().into();
        let files = match Glob::new(pattern, |path| workspace.path(path))
            .and_then(|glob| glob.scan(&workspace.state_dir))
        {
            Ok(Some(files)) => files,
            // An unmounted folder is not an empty one: its files are not new when it comes back.
            Ok(None) => continue,
            Err(error) => {
                scan.faults.push(error.within(name));
                continue;
            }
        };
        let known = store.watched_files(name)?;
        let (settled, unsettled): (Vec<_>, Vec<_>) =
            differing(&files, &known).partition(|(_, file)| is_settled(file, now));
        scan.has_unsettled |= unsettled.iter().any(|(_, file)| is_news(&watch, file));
        if watch.unscanned_since.is_some()
            || !settled.is_empty()
            || known.keys().any(|path| !files.contains_key(path))
        {
            deliveries.extend(store.atomically(Durability::Full, || record(store, &watch, &files, now))?);
        }
    }
    // A daily note that appears in `notes_dir` is news only once the journal has mirrored it.
    if workspace.notes_dir().is_some() && !store.listeners(NOTE_CREATED, false)?.is_empty() {
        scan.faults.extend(session.mirrored_journal().err());
    }
    Ok((Scan { took: start.elapsed(), ..scan }, deliveries))
}

/// Compares again under the write lock, so that of two schedulers only one announces a file.
fn record(store: &Store, watch: &Watch, files: &Files, now: Timestamp) -> Result<Vec<Delivery>> {
    let Trigger { name, .. } = &watch.trigger;
    if watch.unscanned_since.is_some() && !store.begin_watch(name)? {
        return Ok(Vec::new());
    }
    let known = store.watched_files(name)?;
    for path in known.keys().filter(|path| !files.contains_key(*path)) {
        store.forget_watched_file(name, path)?;
    }
    let mut deliveries = Vec::new();
    for (path, file) in
        differing(files, &known).filter(|(_, file)| is_settled(file, now) || !is_news(watch, file))
    {
        store.put_watched_file(name, path, version(file))?;
        let event =
            file_event(if known.contains_key(path) { FILE_CHANGED } else { FILE_CREATED }, path, file);
        if is_news(watch, file) && route::wants(&watch.trigger, &event) {
            deliveries.push(store.add_delivery(event, name.clone())?);
        }
    }
    Ok(deliveries)
}

fn differing<'a>(
    files: &'a Files,
    known: &HashMap<String, FileVersion>,
) -> impl Iterator<Item = (&'a String, &'a FileState)> {
    files.iter().filter(|(path, file)| known.get(*path) != Some(&version(file)))
}

fn version(file: &FileState) -> FileVersion {
    (file.size.cast_signed(), file.modified)
}

/// A time far ahead is another machine's clock, not a write in progress.
fn is_settled(file: &FileState, now: Timestamp) -> bool {
    (now - Timestamp::from_timestamp_nanos(file.touched)).abs() >= limits::FILE_SETTLING.delta()
}

fn is_news(watch: &Watch, file: &FileState) -> bool {
    watch.unscanned_since.is_none_or(|since| Timestamp::from_timestamp_nanos(file.touched) > since)
}

fn file_event(name: &str, path: &str, file: &FileState) -> Event {
    let file_name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    let payload = Object::from_iter([
        ("path".into(), path.into()),
        ("name".into(), file_name.into()),
        ("size".into(), file.size.into()),
    ]);
    Event { name: name.to_owned(), payload, depth: 0, created_at: clock::now() }
}
