//! The threads on which one attempt's calls run side by side. Each is kept for the next call, since starting
//! and ending a thread costs a good part of what a short command does.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};

use parking_lot::Mutex;

use crate::limits;

type Work<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// Its threads end once it is dropped and they have finished their work.
pub struct Crew<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    size: usize,
    offers: Sender<Work<'scope>>,
    offered: Arc<Mutex<Receiver<Work<'scope>>>>,
}

impl<'scope, 'env> Crew<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        let (offers, offered) = mpsc::channel();
        Self {
            scope,
            size: 0,
            offers,
            offered: Arc::new(Mutex::new(offered)),
        }
    }

    /// `at_once` counts this work and all that is unfinished, so that none has to wait for a thread.
    pub fn start(&mut self, at_once: usize, work: impl FnOnce() + Send + 'scope) -> io::Result<()> {
        if self.size < at_once {
            let offered = Arc::clone(&self.offered);
            let serve =
                move || std::iter::from_fn(|| offered.lock().recv().ok()).for_each(|work| work());
            Builder::new()
                .stack_size(limits::RUN_STACK_BYTES)
                .spawn_scoped(self.scope, serve)?;
            self.size += 1;
        }
        self.offers
            .send(Box::new(work))
            .map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}
