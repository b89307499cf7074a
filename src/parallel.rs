//! Shares many small pieces of work among the cores, while they are still being found.

use std::sync::mpsc;
use std::thread::{Builder, available_parallelism, scope};

use parking_lot::Mutex;

use crate::error::{Error, Result};

/// Less work than this is not worth a thread.
const BATCH: usize = 256;
const MOST_THREADS: usize = 8;

/// Passes the items that `find` produces to `work` in batches, and returns all of its results in no particular order.
/// Threads start only once there is a full batch.
pub fn in_batches<Item: Send, Done: Send>(
    find: impl FnOnce(&mut dyn FnMut(Item)) -> Result<()>,
    work: impl Fn(Vec<Item>, &mut Vec<Done>) + Sync,
) -> Result<Vec<Done>> {
    let (sender, batches) = mpsc::channel();
    let batches = Mutex::new(batches);
    let next_batch = || batches.lock().recv();
    let work_through = || {
        let mut done = Vec::new();
        while let Ok(batch) = next_batch() {
            work(batch, &mut done);
        }
        done
    };
    scope(|threads| {
        let mut helpers = None;
        let mut batch = Vec::new();
        let found = find(&mut |item| {
            batch.push(item);
            if batch.len() == BATCH {
                let _ = sender.send(std::mem::replace(&mut batch, Vec::with_capacity(BATCH)));
                helpers.get_or_insert_with(|| {
                    let cores = available_parallelism().map_or(1, usize::from);
                    // If a thread cannot start, the calling thread does its share.
                    (1..cores.min(MOST_THREADS))
                        .filter_map(|_| Builder::new().spawn_scoped(threads, work_through).ok())
                        .collect::<Vec<_>>()
                });
            }
        });
        let _ = sender.send(batch);
        drop(sender);
        let mut done = work_through();
        for helper in helpers.unwrap_or_default() {
            done.append(&mut helper.join().map_err(|_| Error::own_fault())?);
        }
        found?;
        Ok(done)
    })
}
