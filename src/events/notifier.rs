//! The system's notifications of changes in some folders.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::bell::Bell;
use crate::error::{Context, Error, Result};

/// More paths than this are not kept, as scanning everything again is then as quick.
const MOST_PATHS: usize = 1000;

pub struct Notifier {
    watcher: RecommendedWatcher,
    changes: Arc<Mutex<ChangedPaths>>,
}

/// The changes since they were last taken.
#[derive(Default)]
pub struct ChangedPaths {
    pub paths: BTreeSet<PathBuf>,
    /// Anything else may have changed too.
    pub is_incomplete: bool,
}

impl Notifier {
    /// `bell` rings at each change.
    pub fn new(bell: Bell) -> Result<Self> {
        let changes = Arc::new(Mutex::new(ChangedPaths::default()));
        let shared = Arc::clone(&changes);
        let on_event = move |event: notify::Result<Event>| {
            let mut changes = shared.lock();
            match event {
                Ok(event) if !event.need_rescan() && changes.paths.len() < MOST_PATHS => {
                    changes.paths.extend(event.paths);
                }
                _ => changes.is_incomplete = true,
            }
            bell.ring();
        };
        // `CORE` leaves out the events for merely reading a file.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(on_event, config)
            .context(|| "the system gives no notifications".into())?;
        Ok(Self { watcher, changes })
    }

    /// Watches exactly these folders, without their subfolders. Says whether any is newly watched, and so may have
    /// changed unnoticed.
    pub fn watch(&mut self, folders: &BTreeSet<PathBuf>) -> Result<bool> {
        let watched: BTreeSet<PathBuf> = self
            .watcher
            .watched_paths()
            .unwrap_or_default()
            .into_iter()
            .map(|watch| watch.path)
            .collect();
        for unwanted in watched.difference(folders) {
            // This fails for a folder that has been removed, which is no longer watched anyway.
            let _ = self.watcher.unwatch(unwanted);
        }
        let mut has_new = false;
        for folder in folders.difference(&watched) {
            match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                Ok(()) => has_new = true,
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                    return Err(Error::failed("the system watches no more folders"));
                }
                // The folder has gone or cannot be read. The watch on its parent will report when that changes.
                Err(_) => {}
            }
        }
        Ok(has_new)
    }

    pub fn take_changes(&self) -> ChangedPaths {
        std::mem::take(&mut self.changes.lock())
    }
}
