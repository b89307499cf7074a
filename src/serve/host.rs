//! Lends sessions to requests, on threads where they may block.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{Semaphore, oneshot, watch};

use super::upkeep;
use crate::error::{Code, Error, Result};
use crate::events::{Dispatcher, Handled};
use crate::pipeline::Unattended;
use crate::stop::Stop;
use crate::store::Store;
use crate::workspace::{Session, Workspace};
use crate::{limits, pipeline, runtime};

/// Sessions kept open, with their prepared statements, between requests.
const IDLE_SESSIONS: usize = 4;

/// A workspace that is being served.
pub struct Host {
    root: PathBuf,
    /// The graph's file when serving began. This process's claims on runs hold only beside that file.
    graph: Option<FileIdentity>,
    pub stop: Stop,
    pub(super) report: Report,
    idle: Mutex<Vec<Session>>,
    slots: Arc<Semaphore>,
    /// Changes whenever a definition or a setting does.
    pub(super) edition: watch::Sender<u64>,
}

/// Tells the operator what came of dispatching events, which no client hears of.
pub type Report = fn(Result<Vec<Handled>>);

type FileIdentity = (u64, u64);

/// The one answer of a job, which may go on working after giving it.
pub struct Answer<T>(Option<oneshot::Sender<Result<T>>>);

/// Cancels a run when whoever waits for it goes away.
pub struct CancelOnDrop(pub Stop);

impl Host {
    /// Takes a synced session, and follows the definitions from there until `stop`.
    pub fn start(session: Session, stop: Stop, report: Report) -> Result<Arc<Self>> {
        let host = Arc::new(Self {
            root: session.workspace.root.clone(),
            graph: graph_identity(&session.workspace),
            stop,
            report,
            edition: watch::Sender::new(upkeep::edition(&session)?),
            idle: Mutex::new(vec![session]),
            slots: Arc::new(Semaphore::new(limits::SERVED_RUNS as usize)),
        });
        runtime::get()?.spawn(upkeep::keep_up(Arc::clone(&host)));
        Ok(host)
    }

    /// For short work that runs no tool.
    pub async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = Arc::clone(self);
        tokio::task::spawn_blocking(move || host.with_session(work)).await.map_err(|_| fault())?
    }

    /// For work that runs tools. Its result is the answer, unless it gave one earlier. The handlers of the
    /// events that it caused run after the answer.
    pub async fn drive<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Session, &mut Answer<T>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots).acquire_owned().await;
        let slot = slot.map_err(|_| Error::new(Code::Cancelled, "the server is stopping"))?;
        let (host, (sender, receiver)) = (Arc::clone(self), oneshot::channel());
        tokio::task::spawn_blocking(move || {
            let mut answer = Answer(Some(sender));
            let lent = host.with_session(|session| {
                let result = job(session, &mut answer);
                let dispatcher = Dispatcher { session, stop: &host.stop, frontend: &Unattended };
                // Before the answer, or this write and the client's next call would queue for one lock.
                let deliveries = dispatcher.collect();
                answer.give(result);
                (host.report)(deliveries.and_then(|deliveries| dispatcher.deliver(deliveries)));
                Ok(())
            });
            if let Err(error) = lent {
                answer.give(Err(error));
            }
            drop(slot);
        });
        receiver.await.map_err(|_| fault())?
    }

    /// Waits until every run of this process has its status, and lets no more begin.
    pub async fn finish(&self) {
        let _all = self.slots.acquire_many(limits::SERVED_RUNS).await;
        self.slots.close();
    }

    pub async fn stopped(&self) {
        while self.stop.check().is_ok() {
            tokio::time::sleep(4 * crate::stop::POLL_INTERVAL).await;
        }
    }

    /// Every request sees the settings and `.env` as they are now: reading them costs less than one write.
    fn with_session<T>(&self, work: impl FnOnce(&Session) -> Result<T>) -> Result<T> {
        let workspace = Workspace::load(self.root.clone())?;
        if graph_identity(&workspace) != self.graph {
            return Err(Error::storage("the state folder was moved or removed while it was being served")
                .hint("start the server again"));
        }
        let kept = self.idle().pop();
        let session = match kept {
            Some(mut session) => {
                session.workspace = workspace;
                session
            }
            None => Session::open(workspace)?,
        };
        let result = pipeline::recover(&session).and_then(|()| work(&session));
        let mut idle = self.idle();
        if idle.len() < IDLE_SESSIONS {
            idle.push(session);
        }
        result
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Session>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Answer<T> {
    /// Only the first answer counts, and nobody may be left to take it.
    pub fn give(&mut self, result: Result<T>) {
        if let Some(sender) = self.0.take() {
            drop(sender.send(result));
        }
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn graph_identity(workspace: &Workspace) -> Option<FileIdentity> {
    Store::file_in(&workspace.state_dir).metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn fault() -> Error {
    Error::failed("tools hit a fault of its own").hint("please report it")
}
