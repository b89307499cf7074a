//! Drives one attempt's calls, as many at once as there are call slots. A lone call runs on its caller's thread, and
//! the others on threads that take them from a queue. A call that has parked is queued again when it can go on.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};
use std::time::Duration;

use parking_lot::Mutex;

use super::deps::Sharing;
use super::record::Draft;
use super::task::{Blocker, Halt, Lineage, Returned, Task};
use super::tree::Tree;
use crate::bell::Bell;
use crate::domain::{CallKey, RunId};
use crate::error::{Context, Error, Result};
use crate::limits;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::Subscription;

/// A run that is ready to be driven.
pub struct Frame {
    pub draft: Draft,
    /// An error is the reason why this call cannot go ahead.
    pub task: Result<Task>,
    pub lineage: Lineage,
    /// Set for a call of `deps`, which the tree runs only once.
    pub sharing: Option<Sharing>,
}

/// How far a frame was driven.
pub enum Driven {
    Ended(Box<Returned>),
    /// The frame can be driven again once one of these has cleared.
    Parked(Box<Frame>, Vec<Blocker>),
}

pub type Drive<'a> = dyn Fn(Frame, &Stop) -> Result<Driven> + Sync + 'a;

/// A call that waits to be launched.
pub struct Pending {
    pub key: CallKey,
    /// Marks the call's output, if it runs beside others.
    pub label: String,
    /// The call waits until fewer calls than this are running or parked.
    pub places: usize,
    pub frame: Frame,
}

/// What a thread sends back when it has driven a call.
struct Report {
    key: CallKey,
    label: String,
    driven: Result<Driven>,
    /// The critical path of the calls that this one's end may make ready.
    after_call: u32,
    /// The thread has taken the next call from the queue, and keeps its call slot for that.
    has_successor: bool,
}

pub struct Launcher<'scope, 'env> {
    tree: &'env Tree<'env>,
    cid: RunId,
    stop: Stop,
    threads: &'scope Scope<'scope, 'env>,
    drive: &'scope Drive<'env>,
    line: Arc<Mutex<VecDeque<Pending>>>,
    running: usize,
    parked: Vec<(Pending, Vec<Blocker>)>,
    /// False after `withdraw_all`: a call that parks is then left open.
    keeps_parked: bool,
    /// Some call has a record that was left without a final status.
    has_left_open: bool,
    sender: Sender<Report>,
    reports: Receiver<Report>,
    /// Rung for a report, a free call slot, or news of what a parked call waits for.
    bell: Bell,
    news: Subscription,
}

impl<'scope, 'env> Launcher<'scope, 'env> {
    pub fn new(
        tree: &'env Tree<'env>,
        cid: RunId,
        stop: Stop,
        threads: &'scope Scope<'scope, 'env>,
        drive: &'scope Drive<'env>,
    ) -> Self {
        let (sender, reports) = mpsc::channel();
        let bell = Bell::default();
        Self {
            tree,
            cid,
            stop,
            threads,
            drive,
            line: Arc::default(),
            running: 0,
            parked: Vec::new(),
            keeps_parked: true,
            has_left_open: false,
            sender,
            reports,
            news: tree.store().subscribe(bell.clone()),
            bell,
        }
    }

    /// Queues a call behind those whose critical path is no shorter.
    pub fn line_up(&mut self, call: Pending) {
        let mut line = self.line.lock();
        let ahead = line
            .iter()
            .rposition(|queued| queued.remaining() >= call.remaining());
        line.insert(ahead.map_or(0, |index| index + 1), call);
    }

    pub fn withdraw_new(&mut self) {
        self.withdraw(|call| !call.frame.draft.is_stored());
    }

    pub fn withdraw_all(&mut self) {
        self.has_left_open |= !self.parked.is_empty();
        self.parked.clear();
        self.keeps_parked = false;
        self.withdraw(|_| true);
    }

    fn withdraw(&mut self, is_unwanted: impl Fn(&Pending) -> bool) {
        // A test runs calls one at a time. In a real run, the calls that had a slot beside the last one would be
        // running by now, so the test does not withdraw them.
        let mut would_be_running = self.tree.workspace().policy.keeps_parallel_calls;
        let mut going = 0;
        self.line.lock().retain(|call| {
            going += 1;
            would_be_running &= going < call.places;
            let stays = would_be_running || !is_unwanted(call);
            self.has_left_open |= !stays && call.frame.draft.is_stored();
            stays
        });
    }

    /// Waits for the next call to end, and returns it with its key.
    pub fn next(&mut self) -> Result<Option<(CallKey, Returned)>, Halt> {
        loop {
            self.line_up_unblocked()?;
            let report = if let Ok(report) = self.reports.try_recv() {
                self.note_return(&report);
                report
            } else if let Some(call) = self.take_lone_call() {
                report_on(call, self.drive, &self.stop)
            } else if self.launch_next()? {
                continue;
            } else if self.running > 0 {
                // The running calls heed the stop, and their reports ring the bell.
                self.news.wait(&Stop::default(), Duration::MAX)?;
                continue;
            } else if self.parked.is_empty() {
                return Ok(None);
            } else {
                let blockers = self.parked.iter().flat_map(|(_, blockers)| blockers);
                return Err(Halt::Parked(blockers.cloned().collect()));
            };
            if let Some(ended) = self.take_in(report)? {
                return Ok(Some(ended));
            }
        }
    }

    /// Cancels the calls that are running and waits for them. Returns whether any call is left open.
    pub fn finish(&mut self) -> bool {
        self.withdraw_all();
        self.has_left_open |= self.running > 0 || !self.line.lock().is_empty();
        self.line.lock().clear();
        self.stop.cancel();
        while self.running > 0
            && let Ok(report) = self.reports.recv()
        {
            self.note_return(&report);
        }
        self.has_left_open
    }

    /// Returns a call that has ended, and puts aside one that has parked.
    fn take_in(&mut self, report: Report) -> Result<Option<(CallKey, Returned)>> {
        match report.driven {
            Ok(Driven::Ended(returned)) => Ok(Some((report.key, *returned))),
            Ok(Driven::Parked(frame, blockers)) if self.keeps_parked => {
                for blocker in &blockers {
                    self.news.add(blocker.run_id);
                }
                let call = Pending {
                    key: report.key,
                    label: report.label,
                    places: usize::MAX,
                    frame: *frame,
                };
                self.parked.push((call, blockers));
                Ok(None)
            }
            Ok(Driven::Parked(..)) => {
                self.has_left_open = true;
                Ok(None)
            }
            Err(error) => {
                self.has_left_open = true;
                Err(error)
            }
        }
    }

    /// Moves each parked call whose blocker has cleared to the front of the queue.
    fn line_up_unblocked(&mut self) -> Result<()> {
        let woken = self.news.take_woken();
        if woken.is_empty() || self.parked.is_empty() {
            return Ok(());
        }
        let cleared = self.tree.store().write(Durability::Normal, |tx| {
            tx.listen(self.cid)?;
            let mut cleared = HashSet::new();
            for blocker in self.parked.iter().flat_map(|(_, blockers)| blockers) {
                if woken.contains(&blocker.run_id) && blocker.has_cleared(tx)? {
                    cleared.insert(blocker.run_id);
                }
            }
            Ok(cleared)
        })?;

        let unblocked = self.parked.extract_if(.., |(_, blockers)| {
            blockers
                .iter()
                .any(|blocker| cleared.contains(&blocker.run_id))
        });
        let mut line = self.line.lock();
        for (position, (call, _)) in unblocked.enumerate() {
            line.insert(position, call);
        }
        Ok(())
    }

    /// Takes the first queued call if no other can start or go on beside it, so that it needs no thread.
    fn take_lone_call(&mut self) -> Option<Pending> {
        let mut line = self.line.lock();
        let has_company = line.get(1).is_some_and(|second| second.places > 1);
        if self.running > 0 || !self.parked.is_empty() || has_company {
            return None;
        }
        line.pop_front()
    }

    /// Starts a thread for the first queued call, if that gets a call slot. Returns whether it did.
    fn launch_next(&mut self) -> Result<bool> {
        let mut line = self.line.lock();
        let going = self.running + self.parked.len();
        let Some(call) = line.front().filter(|call| going < call.places) else {
            self.tree.places.claim(&self.bell, 0);
            return Ok(false);
        };
        // The first running call uses its caller's slot.
        if self.running > 0 && !self.tree.places.try_take(&self.bell, call.remaining()) {
            return Ok(false);
        }
        let first = line.pop_front();
        let is_one_at_a_time = self.tree.recorder.origin.options.jobs == Some(1);
        let mut is_alone = is_one_at_a_time || (self.running == 0 && line.is_empty());
        drop(line);

        let places = &self.tree.places;
        let drive = self.drive;
        let stop = self.stop.clone();
        let line = Arc::clone(&self.line);
        let sender = self.sender.clone();
        let bell = self.bell.clone();
        let work = move || {
            let mut next = first;
            while let Some(mut call) = next.take() {
                if !is_alone {
                    call.frame.lineage.label = Some(call.label.clone());
                }
                is_alone = is_one_at_a_time;
                let mut report = report_on(call, drive, &stop);
                // After anything but a success, the caller decides whether more may start.
                if report.is_success() {
                    next = line.lock().pop_front_if(|call| {
                        call.remaining() >= report.after_call
                            && !places.is_wanted_elsewhere(&bell, call.remaining())
                    });
                }
                report.has_successor = next.is_some();
                let _ = sender.send(report);
                bell.ring();
            }
        };

        self.running += 1;
        let builder = Builder::new().stack_size(limits::RUN_STACK_BYTES);
        if let Err(cause) = builder.spawn_scoped(self.threads, work) {
            self.free_place();
            return Err(cause).context(|| "cannot start a call".into());
        }
        Ok(true)
    }

    fn note_return(&mut self, report: &Report) {
        if !report.has_successor {
            // Reserve the slot for what the caller queues next, unless it goes back to the caller anyway.
            let waiting = self.line.lock().front().map_or(0, Pending::remaining);
            let wanted = if self.running > 1 {
                waiting.max(report.after_call)
            } else {
                0
            };
            self.tree.places.claim(&self.bell, wanted);
            self.free_place();
        }
    }

    /// The slot of the last call to return goes back to its caller, and any other to the tree.
    fn free_place(&mut self) {
        self.running -= 1;
        if self.running > 0 {
            self.tree.places.give_back();
        }
    }
}

impl Drop for Launcher<'_, '_> {
    /// After a panic the scope still waits for the threads, so they must be told to stop.
    fn drop(&mut self) {
        self.tree.places.claim(&self.bell, 0);
        self.line.lock().clear();
        self.stop.cancel();
    }
}

impl Pending {
    fn remaining(&self) -> u32 {
        self.frame.lineage.remaining.with_call
    }
}

impl Report {
    fn is_success(&self) -> bool {
        matches!(&self.driven, Ok(Driven::Ended(returned)) if returned.run.status().is_success())
    }
}

fn report_on(call: Pending, drive: &Drive, stop: &Stop) -> Report {
    let frame = call.frame;
    let after_call = frame.lineage.remaining.after_call;
    let driven = catch_unwind(AssertUnwindSafe(|| drive(frame, stop)));
    Report {
        key: call.key,
        label: call.label,
        driven: driven.unwrap_or_else(|_| Err(Error::own_fault())),
        after_call,
        has_successor: false,
    }
}
