//! Drives one attempt's calls as far as there are places for them: a lone one on its caller's thread, and the
//! others on the crew's.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::Duration;

use parking_lot::Mutex;

use super::crew::Crew;
use super::deps::DepKey;
use super::record::Draft;
use super::task::{Lineage, Returned, Task};
use super::tree::Tree;
use crate::error::{Context, Error, Result};
use crate::stop::{POLL_INTERVAL, Stop};

/// A run that is ready to be driven.
pub struct Frame {
    pub draft: Draft,
    /// An error is the reason why this call cannot go ahead.
    pub task: Result<Task>,
    pub lineage: Lineage,
    /// Of one of `deps`, which the tree runs only once.
    pub dep_key: Option<DepKey>,
}

pub type Drive<'a> = dyn Fn(Frame, &Stop) -> Result<Returned> + Sync + 'a;

/// A call that has not been launched.
pub struct Pending {
    pub key: String,
    /// Marks its output, if it runs beside others.
    pub label: String,
    /// It also waits until fewer calls than this are going.
    pub places: usize,
    pub frame: Frame,
}

pub struct Report {
    pub key: String,
    pub returned: Result<Returned>,
    /// Its thread has gone on to another call.
    has_successor: bool,
}

pub struct Launcher<'scope, 'env, 'a> {
    tree: &'a Tree<'a>,
    /// A thread whose call has succeeded takes the first itself, since waking the caller and being woken by it
    /// costs a good part of what a short command does.
    line: Arc<Mutex<VecDeque<Pending>>>,
    running: usize,
    stop: Stop,
    crew: Crew<'scope, 'env>,
    drive: &'scope Drive<'env>,
    reports: (Sender<Report>, Receiver<Report>),
}

impl<'scope, 'env, 'a> Launcher<'scope, 'env, 'a> {
    pub fn new(
        tree: &'a Tree<'a>,
        stop: Stop,
        threads: &'scope Scope<'scope, 'env>,
        drive: &'scope Drive<'env>,
    ) -> Self {
        let (line, crew, reports) = (Arc::default(), Crew::new(threads), mpsc::channel());
        Self {
            tree,
            line,
            running: 0,
            stop,
            crew,
            drive,
            reports,
        }
    }

    pub fn line_up(&mut self, call: Pending) {
        self.line.lock().push_back(call);
    }

    /// Takes back the calls that have not been launched, and says whether any of them has a record.
    pub fn withdraw(&mut self) -> bool {
        let mut line = self.line.lock();
        // A test takes calls in turn. Outside it, all that had a place beside the last would be running by now.
        let beside_last = line
            .iter()
            .zip(1..)
            .take_while(|(call, going)| *going < call.places)
            .count();
        let kept = if self.tree.workspace().policy.keeps_parallel_calls {
            beside_last
        } else {
            0
        };
        line.drain(kept..)
            .any(|call| call.frame.draft.birth.is_none())
    }

    pub fn running(&self) -> usize {
        self.running
    }

    /// Cancels the calls that are running and waits for them. Says whether any other was still waiting.
    pub fn finish(&mut self) -> bool {
        let waiting = std::mem::take(&mut *self.line.lock());
        self.stop.cancel();
        while self.running > 0 && self.receive(Duration::MAX).is_some() {}
        !waiting.is_empty()
    }

    /// Of the next call to end or park.
    pub fn next_report(&mut self) -> Result<Option<Report>> {
        let is_alone = self.running == 0
            && (self.tree.recorder.origin.jobs == Some(1)
                || self
                    .line
                    .lock()
                    .get(1)
                    .is_none_or(|second| second.places <= 1));
        let report = if is_alone {
            self.drive_here()
        } else {
            Some(self.await_crew()?)
        };
        if report
            .as_ref()
            .is_some_and(|report| report.returned.as_ref().is_ok_and(Returned::is_parked))
        {
            // It keeps its place.
            self.line
                .lock()
                .iter_mut()
                .for_each(|call| call.places = call.places.saturating_sub(1));
        }
        Ok(report)
    }

    fn drive_here(&mut self) -> Option<Report> {
        let Pending { key, frame, .. } = self.line.lock().pop_front_if(|call| call.places > 0)?;
        Some(Report {
            key,
            returned: (self.drive)(frame, &self.stop),
            has_successor: false,
        })
    }

    fn await_crew(&mut self) -> Result<Report> {
        loop {
            let mut patience = Duration::MAX;
            let next = self.line.lock().pop_front_if(|call| {
                if self.running >= call.places {
                    return false;
                }
                // A place can also come free elsewhere in the tree.
                patience = POLL_INTERVAL;
                self.running == 0 || self.tree.take_place()
            });
            if let Some(call) = next {
                self.running += 1;
                self.launch(call).inspect_err(|_| self.note_return())?;
            } else if let Some(report) = self.receive(patience) {
                return Ok(report);
            }
        }
    }

    fn launch(&mut self, call: Pending) -> Result<()> {
        let (drive, stop, reports) = (self.drive, self.stop.clone(), self.reports.0.clone());
        let (line, mut next) = (Arc::clone(&self.line), Some(call));
        let work = move || {
            while let Some(Pending {
                key,
                label,
                mut frame,
                ..
            }) = next
            {
                frame.lineage.label = Some(label);
                let returned = catch_unwind(AssertUnwindSafe(|| drive(frame, &stop)));
                let returned = returned.unwrap_or_else(|_| Err(Error::own_fault()));
                let has_succeeded = returned.as_ref().is_ok_and(|it| it.run.status.is_success());
                next = line.lock().pop_front_if(|_| has_succeeded);
                drop(reports.send(Report {
                    key,
                    returned,
                    has_successor: next.is_some(),
                }));
            }
        };
        self.crew
            .start(self.running, work)
            .context(|| "cannot start a call".into())
    }

    fn receive(&mut self, patience: Duration) -> Option<Report> {
        let report = self.reports.1.recv_timeout(patience).ok()?;
        if !report.has_successor {
            self.note_return();
        }
        Some(report)
    }

    /// The last call to run has its caller's place.
    fn note_return(&mut self) {
        self.running -= 1;
        if self.running > 0 {
            self.tree.free_place();
        }
    }
}

impl Drop for Launcher<'_, '_, '_> {
    /// After a panic, the threads are waited for all the same.
    fn drop(&mut self) {
        self.line.lock().clear();
        self.stop.cancel();
    }
}
