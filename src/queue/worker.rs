//! The one loop that runs jobs, for `tick`, the daemon, a server, a backfill and a command with events of its own.
//!
//! It trusts no timer: each pass reads the calendar and the files afresh, so a sleep, a change of the clock or
//! an early wake-up is only a pass with more or less to do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::claim::{self, Capacity, Duty};
use super::notice::{Handled, Notice, Observer, Told};
use super::perform::JobContext;
use super::retry;
use crate::domain::{Kind, Run, Span};
use crate::error::{Code, Context, Error, Result};
use crate::stop::{POLL_INTERVAL, Stop};
use crate::store::Job;
use crate::workspace::{FileIdentity, Session};
use crate::{events, limits, pipeline};

/// How old a worker's view of the files and of other processes may be.
const PASS_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a request to stop is noticed.
const ATTENTION: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Shutdown {
    /// Stop claiming, and let runs finish. What waits stays in the queue.
    pub drain: Stop,
    /// Cancel the runs. The worker does so itself once `grace` has passed.
    pub abort: Stop,
    pub grace: Span,
}

/// What gives a worker jobs, and says when it may go.
pub trait Producer {
    /// Queues what is due, and may say how soon more will be.
    fn pass(&mut self, _session: &Session) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// Asked while no job runs or can start.
    fn is_done(&mut self, session: &Session) -> bool;
}

/// Gives nothing, and is done when it says so.
impl<F: FnMut() -> bool> Producer for F {
    fn is_done(&mut self, _: &Session) -> bool {
        self()
    }
}

#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub session: &'a Session,
    pub duty: Duty,
    pub shutdown: &'a Shutdown,
    pub observer: Observer<'a>,
}

struct Dispatcher<'scope, 'env> {
    worker: &'env Worker<'env>,
    context: &'env JobContext<'env>,
    threads: &'scope Scope<'scope, 'env>,
    /// With the last good settings.
    session: Session,
    graph: Option<FileIdentity>,
    running: Vec<Job>,
    ended: (Sender<i64>, Receiver<i64>),
}

impl Shutdown {
    pub fn at_once(stop: &Stop) -> Self {
        Self {
            drain: stop.clone(),
            abort: stop.clone(),
            grace: Span::seconds(0),
        }
    }
}

/// Runs the handlers of the events that were queued through `session`, and those that they cause in turn.
/// Gives what came of each, in the order of the queue.
pub fn drain_own(
    session: &Session,
    duty: Duty,
    shutdown: &Shutdown,
    observer: Observer,
) -> Result<Vec<Handled>> {
    let all = Mutex::new(Vec::new());
    let observer = &|notice: Notice| match notice {
        Notice::Handled(handled) => all.lock().push(handled.clone()),
        other => observer(other),
    };
    Worker {
        session,
        duty,
        shutdown,
        observer,
    }
    .work(&mut || true)?;
    let mut all = all.into_inner();
    all.sort_by_key(|handled| handled.position);
    Ok(all)
}

impl Worker<'_> {
    /// Returns once the producer is done or `shutdown` has asked, and its runs have ended. It fails when its
    /// state has been moved or replaced, and when it has nothing left to do but cannot look for more.
    pub fn work(&self, producer: &mut dyn Producer) -> Result<()> {
        let (stop, is_unattended) = (&self.shutdown.abort, self.duty != Duty::Command);
        let context = &JobContext {
            stop,
            is_unattended,
            observer: self.observer,
            backfills: Mutex::default(),
        };
        std::thread::scope(|threads| {
            let (session, graph) = (
                self.session.clone(),
                self.session.workspace.graph_identity(),
            );
            let mut dispatcher = Dispatcher {
                worker: self,
                context,
                threads,
                session,
                graph,
                running: Vec::new(),
                ended: mpsc::channel(),
            };
            let outcome = dispatcher.work(producer);
            dispatcher.wind_down(outcome.is_err());
            outcome
        })
    }
}

impl Dispatcher<'_, '_> {
    fn work(&mut self, producer: &mut dyn Producer) -> Result<()> {
        let Worker {
            duty,
            shutdown,
            observer,
            ..
        } = *self.worker;
        // Whoever sees only to their own jobs has just looked at the files.
        let first_wait = if matches!(duty, Duty::Command | Duty::Own) {
            PASS_INTERVAL
        } else {
            Duration::ZERO
        };
        let (mut next_pass, mut is_rung, mut is_done) = (Instant::now() + first_wait, true, false);
        let (mut told_of_pass, mut told_of_claim, mut fault) =
            (Told::default(), Told::default(), None);
        while !shutdown.drain.has_fired() {
            if Instant::now() >= next_pass {
                let settings = self.reload()?;
                let sooner = self.pass(producer);
                next_pass = Instant::now()
                    + sooner
                        .clone()
                        .ok()
                        .flatten()
                        .map_or(PASS_INTERVAL, |it| it.min(PASS_INTERVAL));
                (is_rung, fault) = (true, sooner.err());
                let faults = settings
                    .filter(|_| duty == Duty::Scheduler)
                    .into_iter()
                    .chain(fault.clone());
                told_of_pass.tell_new(faults.filter(|_| !shutdown.drain.has_fired()), observer);
            }
            if is_rung {
                let failure = self.fill().err().filter(|_| !shutdown.drain.has_fired());
                fault = failure.clone().or(fault);
                told_of_claim.tell_new(failure.filter(|_| duty != Duty::Command), observer);
            }
            // The producer may have queued its last job since the claims above, so there is one more round.
            let was_done = std::mem::replace(
                &mut is_done,
                self.running.is_empty() && producer.is_done(&self.session),
            );
            if is_done && was_done {
                return fault.filter(|_| duty == Duty::Command).map_or(Ok(()), Err);
            }
            is_rung = is_done
                || self.wait(
                    next_pass
                        .saturating_duration_since(Instant::now())
                        .min(ATTENTION),
                );
        }
        Ok(())
    }

    /// Gives what is wrong with the settings, of which the last good ones stay in force.
    fn reload(&mut self) -> Result<Option<Error>> {
        let fault = self.session.reload().err();
        if self.session.workspace.graph_identity() == self.graph {
            return Ok(fault);
        }
        let (folder, who) = (self.session.workspace.state_dir.display(), self.worker.duty);
        let again = if who == Duty::Scheduler {
            "start the daemon again"
        } else {
            "start it again"
        };
        Err(Error::storage(format!(
            "{folder} is no longer the state that this process started with"
        ))
        .hint(format!(
            "it was moved, removed or restored, or `state_dir` changed: {again}"
        )))
    }

    /// Clears up after dead owners first, so that their runs overlap nothing.
    fn pass(&mut self, producer: &mut dyn Producer) -> Result<Option<Duration>> {
        self.session.sync_kinds(&[Kind::Trigger])?;
        for run in pipeline::recover(&self.session)?
            .iter()
            .filter(|run| run.trigger_name != Run::MANUAL)
        {
            (self.worker.observer)(Notice::Recovered(run));
        }
        if matches!(self.worker.duty, Duty::Scheduler | Duty::Server) {
            events::release_held(&self.session.store)?;
            retry::queue_due(&self.session.store)?;
        }
        producer.pass(&self.session)
    }

    /// Starts jobs for as long as there is one that can start.
    fn fill(&mut self) -> Result<()> {
        let (
            Worker {
                duty,
                shutdown,
                observer,
                ..
            },
            context,
        ) = (*self.worker, self.context);
        let max_parallel = self
            .session
            .workspace
            .settings
            .max_parallel
            .unwrap_or(limits::PARALLEL_RUNS);
        while !shutdown.drain.has_fired()
            && let Some((job, claim)) = claim::next(
                &self.session.store,
                &Capacity {
                    duty,
                    max_parallel,
                    running: &self.running,
                },
            )?
        {
            let (mut session, its_job, ended) =
                (self.session.clone(), job.clone(), self.ended.0.clone());
            let work = move || {
                // For `.env` as it is at this moment. The pass tells of broken settings.
                let _ = session.reload();
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    context.perform(&session, &its_job, claim.owner)
                }));
                match outcome.unwrap_or_else(|_| Err(Error::own_fault())) {
                    Err(error) if error.code != Code::Cancelled => {
                        observer(Notice::Fault(&error.within(&its_job.name)))
                    }
                    _ => {}
                }
                drop(claim);
                let _ = ended.send(its_job.id);
                session.store.bell().ring();
            };
            let thread = Builder::new()
                .stack_size(limits::RUN_STACK_BYTES)
                .spawn_scoped(self.threads, work);
            thread.context(|| "cannot start a run".into())?;
            self.running.push(job);
        }
        Ok(())
    }

    /// Whether a job was queued or has ended.
    fn wait(&mut self, longest: Duration) -> bool {
        let is_rung = self.session.store.bell().wait(longest);
        for id in self.ended.1.try_iter() {
            // The id of a job that has ended can be given to the next.
            self.running
                .iter()
                .position(|job| job.id == id)
                .map(|index| self.running.remove(index));
        }
        is_rung
    }

    fn wind_down(&mut self, has_failed: bool) {
        let Shutdown {
            drain,
            abort,
            grace,
        } = self.worker.shutdown;
        if !(drain.has_fired() || has_failed) {
            return;
        }
        (self.worker.observer)(Notice::Stopping(self.running.len()));
        let grace = abort.with_timeout(Some(*grace));
        while !self.running.is_empty() {
            if grace.has_fired() {
                abort.cancel();
            }
            self.wait(POLL_INTERVAL);
        }
    }
}
