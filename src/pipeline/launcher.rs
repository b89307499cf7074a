//! Drives one attempt's calls, as many at once as there are call slots. A lone call runs on its caller's thread, and
//! the others on threads that take them from a queue. A call that has parked is queued again when it can go on.

use std::collections::{HashSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};
use std::time::Duration;

use parking_lot::Mutex;

use super::deps::SharedDep;
use super::record::RunDraft;
use super::task::{Blocker, CallResult, Halt, Lineage, Task};
use super::tree::Tree;
use crate::bell::Bell;
use crate::domain::{CallKey, RunId};
use crate::error::{Context, Error, Result};
use crate::limits;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::Subscription;

/// A run that is ready to be driven.
pub struct CallFrame {
    pub draft: RunDraft,
    /// An error is the reason why this call cannot go ahead.
    pub task: Result<Task>,
    pub lineage: Lineage,
    /// Set for a call of `deps`, which the tree runs only once.
    pub sharing: Option<SharedDep>,
}

/// How far a frame was driven.
pub enum DriveOutcome {
    Ended(Box<CallResult>),
    /// The frame can be driven again once one of these has cleared.
    Parked(Box<CallFrame>, Vec<Blocker>),
}

pub type Drive<'a> = dyn Fn(CallFrame, &Stop) -> Result<DriveOutcome> + Sync + 'a;

/// A call that waits to be launched.
pub struct QueuedCall {
    pub key: CallKey,
    /// Marks the call's output, if it runs beside others.
    pub label: String,
    /// The call waits until fewer calls than this are running or parked.
    pub max_parallel: usize,
    pub frame: CallFrame,
}

/// What a thread sends back when it has driven a call.
struct CallReport {
    key: CallKey,
    label: String,
    driven: Result<DriveOutcome>,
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
    queue: Arc<Mutex<VecDeque<QueuedCall>>>,
    running: usize,
    parked: Vec<(QueuedCall, Vec<Blocker>)>,
    /// False after `withdraw_all`: a call that parks is then left open.
    keeps_parked: bool,
    /// Some call has a record that was left without a final status.
    has_left_open: bool,
    sender: Sender<CallReport>,
    reports: Receiver<CallReport>,
    /// Rung for a report, a free call slot, or news of what a parked call waits for.
    bell: Bell,
    wakeups: Subscription,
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
            queue: Arc::default(),
            running: 0,
            parked: Vec::new(),
            keeps_parked: true,
            has_left_open: false,
            sender,
            reports,
            wakeups: tree.store().subscribe(bell.clone()),
            bell,
        }
    }

    /// Queues a call behind those whose critical path is no shorter.
    pub fn enqueue(&mut self, call: QueuedCall) {
        let mut queue = self.queue.lock();
        let ahead = queue
            .iter()
            .rposition(|queued| queued.critical_path() >= call.critical_path());
        queue.insert(ahead.map_or(0, |index| index + 1), call);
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

    fn withdraw(&mut self, is_unwanted: impl Fn(&QueuedCall) -> bool) {
        // A test runs calls one at a time. In a real run, the calls that had a slot beside the last one would be
        // running by now, so the test does not withdraw them.
        let mut would_be_running = self.tree.workspace().policy.keeps_parallel_calls;
        let mut going = 0;
        self.queue.lock().retain(|call| {
            going += 1;
            would_be_running &= going < call.max_parallel;
            let stays = would_be_running || !is_unwanted(call);
            self.has_left_open |= !stays && call.frame.draft.is_stored();
            stays
        });
    }

    /// Waits for the next call to end, and returns it with its key.
    pub fn next(&mut self) -> Result<Option<(CallKey, CallResult)>, Halt> {
        loop {
            self.enqueue_unblocked()?;
            let report = if let Ok(report) = self.reports.try_recv() {
                self.note_return(&report);
                report
            } else if let Some(call) = self.take_lone_call() {
                report_on(call, self.drive, &self.stop)
            } else if self.launch_next()? {
                continue;
            } else if self.running > 0 {
                // The running calls heed the stop, and their reports ring the bell.
                self.wakeups.wait(&Stop::default(), Duration::MAX)?;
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
        self.has_left_open |= self.running > 0 || !self.queue.lock().is_empty();
        self.queue.lock().clear();
        self.stop.cancel();
        while self.running > 0
            && let Ok(report) = self.reports.recv()
        {
            self.note_return(&report);
        }
        self.has_left_open
    }

    /// Returns a call that has ended, and puts aside one that has parked.
    fn take_in(&mut self, report: CallReport) -> Result<Option<(CallKey, CallResult)>> {
        match report.driven {
            Ok(DriveOutcome::Ended(returned)) => Ok(Some((report.key, *returned))),
            Ok(DriveOutcome::Parked(frame, blockers)) if self.keeps_parked => {
                for blocker in &blockers {
                    self.wakeups.add(blocker.run_id);
                }
                let call = QueuedCall {
                    key: report.key,
                    label: report.label,
                    max_parallel: usize::MAX,
                    frame: *frame,
                };
                self.parked.push((call, blockers));
                Ok(None)
            }
            Ok(DriveOutcome::Parked(..)) => {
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
    fn enqueue_unblocked(&mut self) -> Result<()> {
        let woken = self.wakeups.take_woken();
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
        let mut queue = self.queue.lock();
        for (position, (call, _)) in unblocked.enumerate() {
            queue.insert(position, call);
        }
        Ok(())
    }

    /// Takes the first queued call if no other can start or go on beside it, so that it needs no thread.
    fn take_lone_call(&mut self) -> Option<QueuedCall> {
        let mut queue = self.queue.lock();
        let has_peer = queue.get(1).is_some_and(|second| second.max_parallel > 1);
        if self.running > 0 || !self.parked.is_empty() || has_peer {
            return None;
        }
        queue.pop_front()
    }

    /// Starts a thread for the first queued call, if that gets a call slot. Returns whether it did.
    fn launch_next(&mut self) -> Result<bool> {
        let mut queue = self.queue.lock();
        let going = self.running + self.parked.len();
        let Some(call) = queue.front().filter(|call| going < call.max_parallel) else {
            self.tree.call_slots.reserve(&self.bell, 0);
            return Ok(false);
        };
        // The first running call uses its caller's slot.
        if self.running > 0
            && !self
                .tree
                .call_slots
                .try_take(&self.bell, call.critical_path())
        {
            return Ok(false);
        }
        let first = queue.pop_front();
        let is_one_at_a_time = self.tree.recorder.origin.options.jobs == Some(1);
        let mut is_alone = is_one_at_a_time || (self.running == 0 && queue.is_empty());
        drop(queue);

        let call_slots = &self.tree.call_slots;
        let drive = self.drive;
        let stop = self.stop.clone();
        let queue = Arc::clone(&self.queue);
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
                    next = queue.lock().pop_front_if(|call| {
                        call.critical_path() >= report.after_call
                            && !call_slots.is_wanted_elsewhere(&bell, call.critical_path())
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
            self.free_slot();
            return Err(cause).context(|| "cannot start a call".into());
        }
        Ok(true)
    }

    fn note_return(&mut self, report: &CallReport) {
        if !report.has_successor {
            // Reserve the slot for what the caller queues next, unless it goes back to the caller anyway.
            let waiting = self
                .queue
                .lock()
                .front()
                .map_or(0, QueuedCall::critical_path);
            let wanted = if self.running > 1 {
                waiting.max(report.after_call)
            } else {
                0
            };
            self.tree.call_slots.reserve(&self.bell, wanted);
            self.free_slot();
        }
    }

    /// The slot of the last call to return goes back to its caller, and any other to the tree.
    fn free_slot(&mut self) {
        self.running -= 1;
        if self.running > 0 {
            self.tree.call_slots.give_back();
        }
    }
}

impl Drop for Launcher<'_, '_> {
    /// After a panic the scope still waits for the threads, so they must be told to stop.
    fn drop(&mut self) {
        self.tree.call_slots.reserve(&self.bell, 0);
        self.queue.lock().clear();
        self.stop.cancel();
    }
}

impl QueuedCall {
    fn critical_path(&self) -> u32 {
        self.frame.lineage.critical_path.with_call
    }
}

impl CallReport {
    fn is_success(&self) -> bool {
        matches!(&self.driven, Ok(DriveOutcome::Ended(returned)) if returned.run.status().is_success())
    }
}

fn report_on(call: QueuedCall, drive: &Drive, stop: &Stop) -> CallReport {
    let frame = call.frame;
    let after_call = frame.lineage.critical_path.after_call;
    let driven = catch_unwind(AssertUnwindSafe(|| drive(frame, stop)));
    CallReport {
        key: call.key,
        label: call.label,
        driven: driven.unwrap_or_else(|_| Err(Error::own_fault())),
        after_call,
        has_successor: false,
    }
}
