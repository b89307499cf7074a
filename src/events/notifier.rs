//! The system's notifications of changes in some folders.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use notify::{Config, ErrorKind, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::bell::Bell;
use crate::error::{Context, Error, Result};

/// More paths than this are not kept, as a look at everything is then as quick.
const MOST_PATHS: usize = 1000;

pub struct Notifier {
    watcher: RecommendedWatcher,
    news: Arc<Mutex<News>>,
}

#[derive(Default)]
pub struct News {
    pub paths: BTreeSet<PathBuf>,
    /// Anything else may have changed too.
    pub is_incomplete: bool,
}

impl Notifier {
    /// `bell` rings when there is news.
    pub fn new(bell: Bell) -> Result<Self> {
        let news = Arc::new(Mutex::new(News::default()));
        let shared = Arc::clone(&news);
        let hear = move |event: notify::Result<Event>| {
            let mut news = shared.lock();
            match event {
                Ok(event) if !event.need_rescan() && news.paths.len() < MOST_PATHS => {
                    news.paths.extend(event.paths);
                }
                _ => news.is_incomplete = true,
            }
            bell.ring();
        };
        // Reading a file is no news.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(hear, config)
            .context(|| "the system gives no notifications".into())?;
        Ok(Self { watcher, news })
    }

    /// Watches these folders alone, without those in them. Says whether any is new, and so may have changed unheard.
    pub fn watch(&mut self, folders: &BTreeSet<PathBuf>) -> Result<bool> {
        let watched = self.watcher.watched_paths().unwrap_or_default();
        let watched: BTreeSet<PathBuf> = watched.into_iter().map(|it| it.path).collect();
        for unwanted in watched.difference(folders) {
            // One that has been removed is no longer watched anyway.
            let _ = self.watcher.unwatch(unwanted);
        }
        let mut has_new = false;
        for folder in folders.difference(&watched) {
            match self.watcher.watch(folder, RecursiveMode::NonRecursive) {
                Ok(()) => has_new = true,
                Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                    return Err(Error::failed("the system watches no more folders"));
                }
                // The folder above tells when one that has gone or is closed can be read again.
                Err(_) => {}
            }
        }
        Ok(has_new)
    }

    pub fn take_news(&self) -> News {
        std::mem::take(&mut self.news.lock())
    }
}
