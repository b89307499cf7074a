//! Lends sessions to requests, on threads where they may block, and works through the jobs that they queue.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use super::version;
use crate::domain::Event;
use crate::error::{Code, Context, Error, Result};
use crate::events;
use crate::pipeline::Update;
use crate::queue::{self, Handled, Notice, Shutdown, Worker, WorkerRole};
use crate::schedule::daemon;
use crate::stop::Stop;
use crate::store::Store;
use crate::surroundings::Surroundings;
use crate::workspace::{FileIdentity, Session};
use crate::{heap, limits, pipeline, process, runtime};

/// Requests that read at once, each on a connection of its own.
const READERS: usize = 4;
/// How often the files are checked for changes.
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How often old ids of deliveries are forgotten, as there may be no scheduler to do it.
const FORGETTING_INTERVAL: Duration = Duration::from_secs(3600);

/// A workspace that is being served.
pub struct WorkspaceHost {
    /// A session that keeps the last good settings. Runs and jobs share its connection.
    session: Mutex<Session>,
    /// The graph's file when serving began. This process's claims on runs hold only beside that file.
    graph: Option<FileIdentity>,
    /// Ends the runs that clients wait for. Jobs get the shutdown's grace.
    pub stop: Stop,
    shutdown: Shutdown,
    /// Tells the operator what no client hears of.
    observer: Box<dyn Fn(Notice) + Send + Sync>,
    /// Connections that stay open between requests, with their prepared statements.
    idle_readers: Mutex<Vec<Store>>,
    readers: Arc<Semaphore>,
    places: Arc<Semaphore>,
    /// Each request that runs tools holds one of these permits, also while it has given its place back.
    threads: Arc<Semaphore>,
    thread_count: u32,
    /// Changes whenever a definition or a setting does.
    pub(super) definitions_version: watch::Sender<u64>,
}

/// A request's right to run tools.
pub struct RequestPlace {
    places: Arc<Semaphore>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    _thread: OwnedSemaphorePermit,
}

impl RequestPlace {
    /// A tree that only waits for a lock gives its place back. Once it has the lock it goes on even without one, since
    /// others wait for that lock.
    pub fn on_update(&self, update: &Update) {
        match update {
            Update::Idle(true) => self.give_back(),
            Update::Idle(false) => {
                *self.held.lock() = Arc::clone(&self.places).try_acquire_owned().ok();
            }
            _ => {}
        }
    }

    fn give_back(&self) {
        *self.held.lock() = None;
    }
}

/// Cancels a run when whoever waits for it goes away.
pub struct CancelOnDrop(pub Stop);

impl WorkspaceHost {
    /// Takes a synced session, and follows the definitions from there until the shutdown.
    pub fn start(
        session: Session,
        shutdown: Shutdown,
        observer: Box<dyn Fn(Notice) + Send + Sync>,
    ) -> Result<Arc<Self>> {
        let places = process::commands_at_once(limits::SERVED_RUNS as usize);
        let threads = places + limits::WAITING_RUNS;
        let host = Arc::new(Self {
            graph: session.workspace.graph_identity(),
            definitions_version: watch::Sender::new(version::definitions_version(&session)?),
            session: Mutex::new(session),
            stop: shutdown.drain.clone(),
            shutdown,
            observer,
            idle_readers: Mutex::default(),
            readers: Arc::new(Semaphore::new(READERS)),
            places: Arc::new(Semaphore::new(places)),
            threads: Arc::new(Semaphore::new(threads)),
            thread_count: threads as u32,
        });
        runtime::get()?.spawn(Arc::clone(&host).keep_up());
        Ok(host)
    }

    /// Notices changed files until the server stops. An error is left for a request to report.
    async fn keep_up(self: Arc<Self>) {
        let mut last_forgotten = Instant::now();
        while !self.stop.has_fired() {
            if last_forgotten.elapsed() >= FORGETTING_INTERVAL {
                last_forgotten = Instant::now();
                let _ = self.act(|session| session.store.expire_tallies()).await;
            }
            heap::return_free_memory();
            tokio::time::sleep(UPKEEP_INTERVAL).await;

            let read_version = |session: &Session| {
                session.sync()?;
                version::definitions_version(session)
            };
            if let Ok(now) = self.ask(read_version).await {
                self.definitions_version
                    .send_if_modified(|known| std::mem::replace(known, now) != now);
            }
        }
    }

    /// Runs jobs for as long as `serve` does, and then those that its last requests left. If either half fails,
    /// the other stops too: a server that lost its scheduler must not look well.
    pub fn work_beside(
        &self,
        role: WorkerRole,
        serve: impl FnOnce() -> Result<()> + Send,
    ) -> Result<()> {
        let session = &self.session.lock().clone();
        let shutdown = &self.shutdown;
        let observer = &*self.observer;
        std::thread::scope(|threads| {
            let serve = || serve().inspect_err(|_| self.stop.cancel());
            let serving = std::thread::Builder::new()
                .stack_size(limits::RUN_STACK_BYTES)
                .spawn_scoped(threads, serve)
                .context(|| "cannot serve".into())?;

            let worked = if role == WorkerRole::Scheduler {
                daemon::run(session, shutdown, observer).inspect_err(|_| self.stop.cancel())
            } else {
                let worker = Worker {
                    session,
                    role,
                    shutdown,
                    observer,
                };
                // A server that is no scheduler stays up, and tells each client what is wrong.
                if let Err(error) = worker.work(&mut || serving.is_finished()) {
                    observer(Notice::Fault(&error));
                }
                Ok(())
            };

            let served = serving
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            worked?;
            served
        })
    }

    /// Does `work` on a reader's connection. It is for work that runs no tool and waits for nothing.
    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = permit(&self.readers).await?;
        self.blocking(move |host| {
            let _turn = turn;
            let session = host.reader_session()?;
            let result = work(&session);
            host.idle_readers.lock().push(session.store);
            result
        })
        .await
    }

    /// Does `work` that queues or ends a run. It takes no place, so it works when all of them are busy.
    pub async fn act<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|host| work(&host.recovered_session()?)).await
    }

    /// Does `work` that runs tools while the client waits, once a place is free.
    pub async fn drive<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session, &RequestPlace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.take_place().await?;
        self.act(move |session| work(session, &place)).await
    }

    async fn take_place(&self) -> Result<RequestPlace> {
        Ok(RequestPlace {
            _thread: permit(&self.threads).await?,
            held: Mutex::new(Some(permit(&self.places).await?)),
            places: Arc::clone(&self.places),
        })
    }

    /// Does `work` that queues an event's handlers. It uses the last good settings, so that half-edited ones do not
    /// lose a webhook.
    pub async fn accept_event<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.blocking(|host| work(&host.current_session()?.0)).await
    }

    /// Runs an event's handlers, and those of the events that they cause, for a client that waits.
    pub async fn handle(self: &Arc<Self>, event: Event) -> Result<Vec<Handled>> {
        let place = self.take_place().await?;
        self.blocking(move |host| {
            let (session, _) = host.current_session()?;
            let session = session.with_store(session.store.with_own_keeper());
            events::accept(&session, &event)?;
            let observer = |notice: Notice| match notice {
                Notice::Stopping(_) => {}
                Notice::Idle => place.give_back(),
                other => (host.observer)(other),
            };
            let handled =
                queue::drain_own(&session, WorkerRole::OwnJobsOnly, &host.shutdown, &observer)?;
            for handler in &handled {
                observer(Notice::Handled(handler));
            }
            Ok(handled)
        })
        .await
    }

    /// Waits until every run that a client waits for has its status, and lets no more begin.
    pub async fn finish(&self) {
        let _all = self.threads.acquire_many(self.thread_count).await;
        self.threads.close();
    }

    pub async fn stopped(&self) {
        while !self.stop.has_fired() {
            tokio::time::sleep(4 * crate::stop::POLL_INTERVAL).await;
        }
    }

    pub fn surroundings(&self) -> Surroundings {
        self.session.lock().workspace.surroundings.clone()
    }

    /// Does `work` on a thread where it may block. A panic there becomes an error.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = Arc::clone(self);
        let (sender, result) = oneshot::channel();
        // With one type for every task, tokio's task machinery is compiled once, and not once for each route.
        let task: Box<dyn FnOnce() + Send> = Box::new(move || {
            let _ = sender.send(work(&host));
        });
        tokio::task::spawn_blocking(task);
        result.await.map_err(|_| Error::own_fault())?
    }

    /// A session with an idle reader's connection, or with a new one.
    fn reader_session(&self) -> Result<Session> {
        let session = self.recovered_session()?;
        let idle = self.idle_readers.lock().pop();
        let store = match idle {
            Some(store) => store,
            None => session.store.reopen()?,
        };
        Ok(session.with_store(store))
    }

    /// A session with the settings and `.env` as they are now, and the settings' error if they have one. Reading them
    /// for each request costs less than one write.
    fn current_session(&self) -> Result<(Session, Result<()>)> {
        let mut session = self.session.lock();
        let settings = session.reload();
        if session.workspace.graph_identity() != self.graph {
            return Err(Error::storage(
                "the state folder was moved or removed while it was being served",
            )
            .hint("start the server again"));
        }
        Ok((session.clone(), settings))
    }

    /// A session with good settings, in which the runs of dead processes have been ended.
    fn recovered_session(&self) -> Result<Session> {
        let (session, settings) = self.current_session()?;
        settings?;
        // What only reads, such as the status, must still answer when recovery has no room to write.
        if let Err(error) = pipeline::recover(&session)
            && !Store::is_disk_full(&session.workspace.state_dir)
        {
            return Err(error);
        }
        Ok(session)
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

async fn permit(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    Arc::clone(semaphore)
        .acquire_owned()
        .await
        .map_err(|_| Error::new(Code::Cancelled, "the server is stopping"))
}
