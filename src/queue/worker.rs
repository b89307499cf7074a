//! The one loop that runs jobs, for `tick`, the daemon, a server, a backfill and a command with events of its own.
//!
//! A worker trusts no timer: each pass reads the calendar and the files afresh, so a sleep, a change of the clock or
//! an early wake-up is only a pass with more or less to do.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{Builder, Scope};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::claim::{self, Capacity, WorkerRole};
use super::notice::{Handled, Notice, Observer, ReportedFaults};
use super::perform::JobContext;
use super::retry;
use crate::domain::{Kind, Name, Span};
use crate::error::{Code, Context, Error, Result};
use crate::pipeline::JobOutcome;
use crate::stop::{POLL_INTERVAL, Stop};
use crate::store::{Job, JobKind, Owner, OwnerClaim};
use crate::workspace::{FileIdentity, Session};
use crate::{events, limits, pipeline, process};

/// How old a worker's view of the files and of other processes may be.
const PASS_INTERVAL: Duration = Duration::from_secs(1);
/// How soon a request to stop is noticed.
const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// How soon a worker looks again at a clean-up that it could not run. `.env` may have been put right meanwhile.
const DECLINE_TIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Shutdown {
    /// When this fires, the worker stops claiming and lets its runs finish. Waiting jobs stay in the queue.
    pub drain: Stop,
    /// When this fires, the runs are cancelled. The worker fires it itself once `grace` has passed.
    pub abort: Stop,
    pub grace: Span,
}

/// What gives a worker jobs, and says when it may go.
pub trait Producer {
    /// Queues what is due, and may say how soon more will be.
    fn pass(&mut self, _session: &Session) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// Whether the worker may return. It is asked only while no job runs or can start.
    fn is_done(&mut self, session: &Session) -> bool;
}

/// A closure is a producer that queues nothing, and is done when it returns true.
impl<F: FnMut() -> bool> Producer for F {
    fn is_done(&mut self, _: &Session) -> bool {
        self()
    }
}

#[derive(Clone, Copy)]
pub struct Worker<'a> {
    pub session: &'a Session,
    pub role: WorkerRole,
    pub shutdown: &'a Shutdown,
    pub observer: Observer<'a>,
}

/// The state of a worker's loop, which gives each job a thread.
struct Dispatcher<'scope, 'env> {
    worker: &'env Worker<'env>,
    perform: &'env Perform<'env>,
    threads: &'scope Scope<'scope, 'env>,
    /// A copy of the worker's session, which keeps the last good settings.
    session: Session,
    /// The graph's file when the worker started.
    graph: Option<FileIdentity>,
    running: Vec<RunningJob>,
    ended: (Sender<EndedJob>, Receiver<EndedJob>),
    /// When the first clean-up of each lane was last declined.
    declined: HashMap<Name, Instant>,
}

/// Does a claimed job, and keeps the flag true while that only waits for a lock.
pub(super) type Perform<'a> =
    dyn Fn(&Session, &Job, Owner, &AtomicBool) -> Result<JobOutcome> + Sync + 'a;

/// The id of a job whose thread has ended, and what came of it.
type EndedJob = (i64, JobOutcome);

/// A job that has a thread.
struct RunningJob {
    job: Job,
    /// True while the job's run only waits for a lock.
    is_idle: Arc<AtomicBool>,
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
    role: WorkerRole,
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
        role,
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
        let stop = &self.shutdown.abort;
        let is_unattended = self.role != WorkerRole::Command;
        let context = &JobContext {
            stop,
            is_unattended,
            observer: self.observer,
            backfills: Mutex::default(),
        };
        self.work_with(producer, &|session, job, owner, is_idle| {
            context.perform(session, job, owner, is_idle)
        })
    }

    pub(super) fn work_with(&self, producer: &mut dyn Producer, perform: &Perform) -> Result<()> {
        std::thread::scope(|threads| {
            let session = self.session.clone();
            let graph = session.workspace.graph_identity();
            let mut dispatcher = Dispatcher {
                worker: self,
                perform,
                threads,
                session,
                graph,
                running: Vec::new(),
                ended: mpsc::channel(),
                declined: HashMap::new(),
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
            role,
            shutdown,
            observer,
            ..
        } = *self.worker;
        let is_for_itself = matches!(role, WorkerRole::Command | WorkerRole::OwnJobsOnly);
        let mut next_pass = Instant::now();
        if is_for_itself {
            // A command that takes only its own jobs has just synced the files.
            next_pass += PASS_INTERVAL;
        }
        let mut is_rung = true;
        let mut was_done = false;
        let mut pass_faults = ReportedFaults::default();
        let mut claim_faults = ReportedFaults::default();
        let mut fault = None;
        while !shutdown.drain.has_fired() {
            if Instant::now() >= next_pass {
                let settings_fault = self.reload()?;
                let passed = self.pass(producer);
                next_pass = match passed {
                    Ok(Some(sooner)) => Instant::now() + sooner.min(PASS_INTERVAL),
                    _ => Instant::now() + PASS_INTERVAL,
                };
                is_rung = true;
                fault = passed.err();
                let mut faults = Vec::new();
                if role == WorkerRole::Scheduler {
                    faults.extend(settings_fault);
                }
                faults.extend(fault.clone());
                if !shutdown.drain.has_fired() {
                    pass_faults.report_new(faults, observer);
                }
            }

            if is_rung {
                let failure = self.fill().err();
                if shutdown.drain.has_fired() {
                    break;
                }
                fault = failure.clone().or(fault);
                if role != WorkerRole::Command {
                    claim_faults.report_new(failure, observer);
                }
            }

            // The producer may have queued its last job since the claims above, so there is one more round.
            let is_done = self.running.is_empty() && producer.is_done(&self.session);
            if is_done && was_done {
                return match fault {
                    Some(fault) if role == WorkerRole::Command => Err(fault),
                    _ => Ok(()),
                };
            }
            was_done = is_done;
            if is_done {
                is_rung = true;
            } else if is_for_itself && fault.is_none() && self.only_waits() {
                observer(Notice::Idle);
                // Nobody else gives it jobs, so there is nothing to look for until a run is done waiting.
                let _ = shutdown
                    .drain
                    .wait(self.session.store.bell(), Duration::MAX);
                self.wait(Duration::ZERO);
                is_rung = true;
            } else {
                let until_pass = next_pass.saturating_duration_since(Instant::now());
                is_rung = self.wait(until_pass.min(STOP_CHECK_INTERVAL));
            }
        }
        Ok(())
    }

    fn only_waits(&self) -> bool {
        !self.running.is_empty() && self.running.iter().all(RunningJob::is_idle)
    }

    /// Reads the settings again, and returns their error if they have one: the last good ones then stay in force. It
    /// fails if the graph's file is no longer the same.
    fn reload(&mut self) -> Result<Option<Error>> {
        let fault = self.session.reload().err();
        if self.session.workspace.graph_identity() == self.graph {
            return Ok(fault);
        }
        let folder = self.session.workspace.state_dir.display();
        let again = if self.worker.role == WorkerRole::Scheduler {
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

    /// Syncs the triggers and queues what is due. The runs of dead owners are ended first, so that they count as no
    /// overlap.
    fn pass(&mut self, producer: &mut dyn Producer) -> Result<Option<Duration>> {
        self.session.sync_kinds(&[Kind::Trigger])?;
        for run in pipeline::recover(&self.session)?
            .iter()
            .filter(|run| run.trigger_name.is_some())
        {
            (self.worker.observer)(Notice::Recovered(run));
        }
        if matches!(self.worker.role, WorkerRole::Scheduler | WorkerRole::Server) {
            events::release_held(&self.session.store)?;
            retry::queue_due(&self.session.store)?;
        }
        producer.pass(&self.session)
    }

    /// Starts jobs for as long as there is one that can start.
    fn fill(&mut self) -> Result<()> {
        while !self.worker.shutdown.drain.has_fired()
            && let Some((job, claim)) = self.claim_next()?
        {
            self.start(job, claim)?;
        }
        Ok(())
    }

    fn claim_next(&mut self) -> Result<Option<(Job, OwnerClaim)>> {
        let workspace = &self.session.workspace;
        let (idle, busy): (Vec<_>, Vec<_>) =
            self.running.iter().partition(|running| running.is_idle());
        // Jobs that wait for a lock take no place. Each has a thread, though, so beyond a limit they do.
        let mut without_places = limits::WAITING_RUNS;
        if self.worker.role == WorkerRole::Command {
            // A command's handlers keep their order, also when one of them has to wait.
            without_places = 0;
        }
        let in_places = busy.iter().chain(idle.iter().skip(without_places));
        let running: Vec<Job> = in_places.map(|running| running.job.clone()).collect();
        self.declined
            .retain(|_, time| time.elapsed() < DECLINE_TIME);
        let mut declined: Vec<Name> = self.declined.keys().cloned().collect();
        // A clean-up that is being declined is back in the queue before its thread says so.
        let cleanups = self
            .running
            .iter()
            .filter(|running| running.job.kind == JobKind::Cleanup);
        declined.extend(cleanups.map(|running| running.job.name.clone()));
        let capacity = Capacity {
            role: self.worker.role,
            max_parallel: workspace
                .settings
                .max_parallel
                .unwrap_or(limits::PARALLEL_RUNS),
            running: &running,
            takes_cleanups: match self.worker.role {
                // A `tools` that a command started has that command's variables, and must not keep it waiting.
                WorkerRole::Command => process::enclosing_run(&workspace.surroundings).is_none(),
                WorkerRole::OwnJobsOnly => false,
                WorkerRole::Server | WorkerRole::Scheduler => true,
            },
            declined: &declined,
        };
        claim::next(&self.session.store, &capacity)
    }

    fn start(&mut self, job: Job, claim: OwnerClaim) -> Result<()> {
        let observer = self.worker.observer;
        let perform = self.perform;
        let mut session = self.session.clone();
        let ended = self.ended.0.clone();
        let running = RunningJob {
            job: job.clone(),
            is_idle: Arc::default(),
        };
        let is_idle = Arc::clone(&running.is_idle);
        let work = move || {
            // The run gets `.env` as it is at this moment. Broken settings are reported by the next pass.
            let _ = session.reload();
            let perform = AssertUnwindSafe(|| perform(&session, &job, claim.owner, &is_idle));
            let outcome = catch_unwind(perform).unwrap_or_else(|_| Err(Error::own_fault()));
            if let Err(error) = &outcome
                && error.code != Code::Cancelled
            {
                observer(Notice::Fault(&error.clone().within(&job.name)));
            }
            drop(claim);
            let _ = ended.send((job.id, outcome.unwrap_or(JobOutcome::Done)));
            session.store.bell().ring();
        };
        Builder::new()
            .stack_size(limits::RUN_STACK_BYTES)
            .spawn_scoped(self.threads, work)
            .context(|| "cannot start a run".into())?;
        self.running.push(running);
        Ok(())
    }

    /// Waits for the bell, and forgets the jobs that have ended. Says whether it rang, as it does when a job is
    /// queued or ends.
    fn wait(&mut self, longest: Duration) -> bool {
        let is_rung = self.session.store.bell().wait(longest);
        for (id, outcome) in self.ended.1.try_iter() {
            // The id of a job that has ended can be given to the next, so only the first is meant.
            if let Some(index) = self.running.iter().position(|running| running.job.id == id) {
                let job = self.running.remove(index).job;
                if let JobOutcome::Declined = outcome {
                    self.declined.insert(job.name, Instant::now());
                }
            }
        }
        is_rung
    }

    /// After a shutdown or a failure, waits for the running jobs, and cancels them once the grace is over.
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

impl RunningJob {
    fn is_idle(&self) -> bool {
        self.is_idle.load(Ordering::Relaxed)
    }
}
