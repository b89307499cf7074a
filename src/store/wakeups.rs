//! Wakes a thread that waits for news of a run, in this process or another, so that nothing has to poll.
//!
//! A process with a waiting thread reads run ids from a FIFO of its own, and the root of the waiting tree names that
//! FIFO. A writer sends the id before it commits, and the woken thread looks under the write lock. So it sees the
//! change, and no crash can fall between the commit and the message.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread::Builder;
use std::time::Duration;

use nix::sys::stat::Mode;
use parking_lot::Mutex;
use rusqlite::params;

use super::{Owner, OwnerClaim, Store, Transaction};
use crate::bell::Bell;
use crate::domain::RunId;
use crate::error::{Context, Result};
use crate::stop::Stop;

const FOLDER: &str = "waiting";

/// How often a waiter polls where the state folder can hold no FIFO.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// The message that ends the thread which reads a FIFO.
const LAST_MESSAGE: RunId = RunId(0);

/// What a store shares with its clones and its other connections.
#[derive(Default)]
pub(super) struct Wakeups {
    subscribers: Arc<Subscribers>,
    listener: OnceLock<Option<Listener>>,
    /// For each owner that a thread is watching, the runs to wake when it is gone.
    watched: Arc<Mutex<HashMap<Owner, HashSet<RunId>>>>,
}

#[derive(Default)]
struct Subscribers(Mutex<HashMap<RunId, Vec<Arc<Inbox>>>>);

struct Inbox {
    bell: Bell,
    woken: Mutex<HashSet<RunId>>,
}

/// This process's FIFO. It is named after a claim, so others can tell when it has been left behind.
struct Listener {
    claim: OwnerClaim,
    path: PathBuf,
}

/// One thread's interest in some runs.
pub struct Subscription {
    wakeups: Arc<Wakeups>,
    inbox: Arc<Inbox>,
    runs: HashSet<RunId>,
}

impl Store {
    /// A new subscription, which rings `bell`. It hears other processes once the tree has called
    /// `listen`.
    pub fn subscribe(&self, bell: Bell) -> Subscription {
        let woken = Mutex::default();
        Subscription {
            wakeups: Arc::clone(&self.wakeups),
            inbox: Arc::new(Inbox { bell, woken }),
            runs: HashSet::new(),
        }
    }

    /// Wakes the threads that wait for news of `run_id`, in the process that drives its tree.
    pub fn wake(&self, run_id: RunId) -> Result<()> {
        self.wakeups.subscribers.wake(run_id);
        let sql =
            "SELECT listener FROM runs WHERE run_id = (SELECT cid FROM runs WHERE run_id = ?)";
        let listener: Option<Owner> = self.first(sql, [run_id], |row| row.get(0))?.flatten();
        if let Some(listener) = listener
            && Some(listener) != self.wakeups.address()
        {
            send(&fifo_path(&self.state_dir, listener), run_id);
        }
        Ok(())
    }

    /// Wakes the threads that wait for news of `run_id` once another process's `owner` is gone.
    pub fn wake_when_gone(&self, owner: Owner, run_id: RunId) -> Result<()> {
        if self.lock_file.is_held_here(owner) {
            return Ok(());
        }
        let mut watched = self.wakeups.watched.lock();
        if !watched.contains_key(&owner) {
            let lock_file = Arc::clone(&self.lock_file);
            let all_watched = Arc::clone(&self.wakeups.watched);
            let subscribers = Arc::clone(&self.wakeups.subscribers);
            let watch = move || {
                if lock_file.wait_until_free(owner).is_err() {
                    // The waiter comes straight back if the owner lives, so this sets its pace.
                    std::thread::sleep(LOOK_INTERVAL);
                }
                let runs = all_watched.lock().remove(&owner);
                for run_id in runs.unwrap_or_default() {
                    subscribers.wake(run_id);
                }
            };
            Builder::new()
                .spawn(watch)
                .context(|| "cannot wait for another process".into())?;
        }
        watched.entry(owner).or_default().insert(run_id);
        Ok(())
    }
}

impl Transaction<'_> {
    /// Has other processes send their news of a tree's runs to this one.
    pub fn listen(&self, cid: RunId) -> Result<()> {
        self.wakeups
            .listener
            .get_or_init(|| Listener::start(self).ok());
        let sql = "UPDATE runs SET listener = ?1 WHERE run_id = ?2 AND listener IS NOT ?1";
        self.execute(sql, params![self.wakeups.address(), cid])
    }
}

impl Wakeups {
    fn address(&self) -> Option<Owner> {
        let listener = self.listener.get()?.as_ref()?;
        Some(listener.claim.owner)
    }
}

impl Subscribers {
    fn wake(&self, run_id: RunId) {
        for inbox in self.0.lock().get(&run_id).into_iter().flatten() {
            inbox.woken.lock().insert(run_id);
            inbox.bell.ring();
        }
    }
}

impl Subscription {
    /// Subscribes to a run. It counts as woken at once, since its news may have come just before.
    pub fn add(&mut self, run_id: RunId) {
        if self.runs.insert(run_id) {
            let mut subscribers = self.wakeups.subscribers.0.lock();
            let inboxes = subscribers.entry(run_id).or_default();
            inboxes.push(Arc::clone(&self.inbox));
        }
        self.inbox.woken.lock().insert(run_id);
    }

    /// The runs that may have news since the last call.
    pub fn take_woken(&self) -> HashSet<RunId> {
        std::mem::take(&mut self.inbox.woken.lock())
    }

    /// Sleeps until the bell rings, `longest` has passed, or `stop` fires.
    pub fn wait(&self, stop: &Stop, mut longest: Duration) -> Result<()> {
        if !self.runs.is_empty() && self.wakeups.address().is_none() {
            longest = longest.min(LOOK_INTERVAL);
            self.inbox.woken.lock().extend(&self.runs);
        }
        stop.wait(&self.inbox.bell, longest)?;
        Ok(())
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscribers = self.wakeups.subscribers.0.lock();
        for run_id in &self.runs {
            let inboxes = subscribers.entry(*run_id).or_default();
            inboxes.retain(|inbox| !Arc::ptr_eq(inbox, &self.inbox));
            if inboxes.is_empty() {
                subscribers.remove(run_id);
            }
        }
    }
}

impl Listener {
    fn start(store: &Store) -> io::Result<Self> {
        let folder = store.state_dir.join(FOLDER);
        super::logs::make_private_folder(&folder)?;
        for entry in std::fs::read_dir(&folder)?.flatten() {
            let owner = entry.file_name().to_string_lossy().parse();
            if owner.is_ok_and(|owner| !store.is_alive(Owner(owner))) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
        let claim = store.new_claim().map_err(io::Error::other)?;
        let path = fifo_path(&store.state_dir, claim.owner);
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        let listener = Self { claim, path };
        // The FIFO is opened for writing too, so that a read waits instead of finding the end.
        let mut fifo = File::options()
            .read(true)
            .write(true)
            .open(&listener.path)?;
        let subscribers = Arc::clone(&store.wakeups.subscribers);
        Builder::new().spawn(move || {
            let mut message = [0; 8];
            while fifo.read_exact(&mut message).is_ok() {
                match RunId(u64::from_le_bytes(message)) {
                    LAST_MESSAGE => return,
                    run_id => subscribers.wake(run_id),
                }
            }
        })?;
        Ok(listener)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        send(&self.path, LAST_MESSAGE);
        let _ = std::fs::remove_file(&self.path);
    }
}

fn fifo_path(state_dir: &Path, listener: Owner) -> PathBuf {
    state_dir.join(FOLDER).join(listener.0.to_string())
}

/// Writes a run's id to a FIFO. One that cannot be opened has no reader any more, so nobody misses
/// the message.
fn send(path: &Path, run_id: RunId) {
    let mut options = File::options();
    options.write(true).custom_flags(libc::O_NONBLOCK);
    if let Ok(mut fifo) = options.open(path) {
        let _ = fifo.write_all(&run_id.0.to_le_bytes());
    }
}
