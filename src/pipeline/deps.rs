//! Makes each of a tree's `deps` run once for the same input, whoever asks first.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::output::too_large;
use super::task::{Handed, Returned};
use crate::domain::Name;
use crate::error::Result;
use crate::stop::{POLL_INTERVAL, Stop};

/// What makes two dependencies the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DepKey {
    pub tool: Name,
    pub input: String,
    /// The caller's sandbox, in which the same tool does other work.
    pub container: Option<String>,
}

enum State {
    Going,
    Ended(Box<Returned>, Instant),
}

#[derive(Default)]
pub struct Dependencies {
    states: Mutex<HashMap<DepKey, State>>,
    changed: Condvar,
    /// The graph may hold a run of one that `states` does not know.
    may_be_stored: AtomicBool,
}

/// The right to run a dependency. When it is dropped without a result, the next that waits gets it.
pub struct Lead<'a> {
    dependencies: &'a Dependencies,
    dep_key: DepKey,
    ended: Option<Returned>,
}

pub enum Share<'a> {
    Lead(Box<Lead<'a>>),
    Result(Box<Returned>),
    /// Another call is running it, and this one may not wait.
    Busy,
}

impl Dependencies {
    /// A failure from before `since` is not shared, so that another attempt of the caller tries it again.
    pub fn share(
        &self,
        dep_key: DepKey,
        since: Option<Instant>,
        may_wait: bool,
        stop: &Stop,
    ) -> Result<Share<'_>> {
        let mut states = self.states.lock();
        loop {
            match states.get(&dep_key) {
                Some(State::Going) if !may_wait => return Ok(Share::Busy),
                Some(State::Going) => _ = self.changed.wait_for(&mut states, POLL_INTERVAL),
                Some(State::Ended(returned, at))
                    if returned.run.status.is_success() || since < Some(*at) =>
                {
                    return Ok(Share::Result(returned.clone()));
                }
                _ => {
                    states.insert(dep_key.clone(), State::Going);
                    return Ok(Share::Lead(Box::new(Lead {
                        dependencies: self,
                        dep_key,
                        ended: None,
                    })));
                }
            }
            stop.check()?;
        }
    }

    pub fn may_be_stored(&self) -> bool {
        self.may_be_stored.load(Ordering::Relaxed)
    }

    /// For a tree that is resumed or retried, or of which a part has parked.
    pub fn expect_stored(&self) {
        self.may_be_stored.store(true, Ordering::Relaxed);
    }
}

impl Lead<'_> {
    pub fn publish(mut self, returned: &Returned) {
        match returned.is_parked() {
            true => self.dependencies.expect_stored(),
            // Only another dependency could read it, which is not worth holding every large output for.
            false if returned.run.output_truncated => {
                self.ended = Some(Returned {
                    run: returned.run.clone(),
                    output: Handed::Cut(too_large()),
                    ..*returned
                })
            }
            false => self.ended = Some(returned.clone()),
        }
    }
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut states = self.dependencies.states.lock();
        match self.ended.take() {
            Some(returned) => states.insert(
                self.dep_key.clone(),
                State::Ended(Box::new(returned), Instant::now()),
            ),
            None => states.remove(&self.dep_key),
        };
        self.dependencies.changed.notify_all();
    }
}
