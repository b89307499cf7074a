//! The reasons for work to end early: a deadline, a signal or a cancel request.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::bell::Bell;
use crate::error::{Code, Context, Error, Result};
use crate::span::Span;

/// How often code that cannot use `Stop::wait` looks at its `Stop`.
pub const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// A node in a tree: stopping one stops everything derived from it. Clones share one node.
#[derive(Debug, Clone, Default)]
pub struct Stop(Arc<StopNode>);

#[derive(Debug, Default)]
struct StopNode {
    parent: Option<Stop>,
    cancelled: AtomicBool,
    /// The node fires once the process has had more signals than this.
    signals: Option<usize>,
    deadline: Option<(Instant, Span)>,
    cancel_file: Option<PathBuf>,
    /// No person is there to press Ctrl-C a second time.
    is_unattended: bool,
    sleepers: Sleepers,
}

/// The bells of the threads that are in `Stop::wait`, by their ids.
#[derive(Debug, Default)]
struct Sleepers(Mutex<BTreeMap<usize, Bell>>);

impl Sleepers {
    fn wake(&self) {
        for bell in self.0.lock().values() {
            bell.ring();
        }
    }
}

static SIGNAL_SLEEPERS: Sleepers = Sleepers(Mutex::new(BTreeMap::new()));
static HANDLED_SIGNALS: OnceLock<Vec<libc::c_int>> = OnceLock::new();

static SIGNALS: AtomicUsize = AtomicUsize::new(0);

/// Signals this close together are one: a supervisor may send to the process and then to its group.
const SAME_SIGNAL_MILLIS: u64 = 500;
/// The window is shorter for Ctrl-C, which a person may press twice in a hurry.
const SAME_INTERRUPT_MILLIS: u64 = 100;
static HANDLED_SINCE: OnceLock<Instant> = OnceLock::new();
static NEXT_SIGNAL_MILLIS: AtomicU64 = AtomicU64::new(0);

/// Safe in a signal handler: it only reads the monotonic clock and changes atomics.
fn count_signal(signal: libc::c_int) {
    let now = HANDLED_SINCE
        .get()
        .map_or(0, |start| start.elapsed().as_millis() as u64);
    let same_for = match signal {
        SIGINT => SAME_INTERRUPT_MILLIS,
        _ => SAME_SIGNAL_MILLIS,
    };
    let is_new = |next| (now >= next).then_some(now + same_for);
    if NEXT_SIGNAL_MILLIS
        .fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_new)
        .is_ok()
    {
        SIGNALS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Counts a Ctrl-C that reached only the command which had the terminal.
pub fn note_interrupt() {
    count_signal(SIGINT);
    SIGNAL_SLEEPERS.wake();
}

/// A signal handler may not ring a bell, so a thread does. Most runs never wait, and so never start it.
fn wake_sleepers_on_signals() -> Result<()> {
    static IS_STARTED: Mutex<bool> = Mutex::new(false);
    let mut is_started = IS_STARTED.lock();
    if !*is_started && let Some(handled) = HANDLED_SIGNALS.get() {
        let mut signals = Signals::new(handled).context(|| "cannot handle signals".into())?;
        let wake = move || {
            for _signal in signals.forever() {
                SIGNAL_SLEEPERS.wake();
            }
        };
        std::thread::Builder::new()
            .spawn(wake)
            .context(|| "cannot handle signals".into())?;
        *is_started = true;
    }
    Ok(())
}

/// Whether this process has been told to end.
pub fn was_signalled() -> bool {
    SIGNALS.load(Ordering::Relaxed) > 0
}

static TERMINATED: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Whether this process was told to end by a shutdown or a lost terminal, rather than by Ctrl-C.
pub fn was_terminated() -> bool {
    TERMINATED
        .get()
        .is_some_and(|flag| flag.load(Ordering::Relaxed))
}

impl Stop {
    /// A root that is cancelled by Ctrl-C, `kill` or a closed terminal, none of which then ends the process.
    pub fn on_signals() -> Result<Self> {
        HANDLED_SINCE.get_or_init(Instant::now);
        let mut handled = vec![SIGINT, SIGTERM];
        // `nohup` ignores SIGHUP so that a run outlives its terminal; handling it would undo that.
        for signal in [SIGHUP, SIGQUIT] {
            if !is_ignored(signal) {
                handled.push(signal);
            }
        }
        for &signal in HANDLED_SIGNALS.get_or_init(|| handled) {
            if signal != SIGINT {
                signal_hook::flag::register(
                    signal,
                    Arc::clone(TERMINATED.get_or_init(Arc::default)),
                )
                .context(|| "cannot handle signals".into())?;
            }
            // SAFETY: `count_signal` only reads the monotonic clock and changes atomics.
            unsafe { signal_hook::low_level::register(signal, move || count_signal(signal)) }
                .context(|| "cannot handle signals".into())?;
        }
        Ok(Self(Arc::new(StopNode {
            signals: Some(0),
            ..StopNode::default()
        })))
    }

    /// A root that ignores the signals so far and fires on the next, for work that goes on after a signal.
    pub fn on_next_signal() -> Self {
        Self(Arc::new(StopNode {
            signals: Some(SIGNALS.load(Ordering::Relaxed)),
            ..StopNode::default()
        }))
    }

    /// A node that can be cancelled without stopping this one.
    pub fn child(&self) -> Self {
        self.derive(StopNode::default())
    }

    /// A child that also fires when `timeout` has passed.
    pub fn with_timeout(&self, timeout: Option<Span>) -> Self {
        let mut node = StopNode::default();
        if let Some(span) = timeout
            && let Some(deadline) = Instant::now().checked_add(span.duration())
        {
            node.deadline = Some((deadline, span));
        }
        self.derive(node)
    }

    /// For a node that `with_timeout` made, returns a sibling whose deadline is later by `by`. Any other node is
    /// cloned.
    pub fn postponed(&self, by: Duration) -> Self {
        match (&self.0.parent, self.0.deadline) {
            (Some(parent), Some((deadline, span))) => parent.derive(StopNode {
                deadline: Some((deadline + by, span)),
                ..StopNode::default()
            }),
            _ => self.clone(),
        }
    }

    /// A child that fires once `path` exists. That is how another process cancels a run.
    pub fn with_cancel_file(&self, path: PathBuf) -> Self {
        self.derive(StopNode {
            cancel_file: Some(path),
            ..StopNode::default()
        })
    }

    /// A child for work that a first Ctrl-C must end, since nobody is there to press it again.
    pub fn unattended(&self) -> Self {
        self.derive(StopNode {
            is_unattended: true,
            ..StopNode::default()
        })
    }

    fn derive(&self, node: StopNode) -> Self {
        Self(Arc::new(StopNode {
            parent: Some(self.clone()),
            ..node
        }))
    }

    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
        self.0.sleepers.wake();
    }

    /// Fails with `Cancelled` or `TimedOut` when the work should end. It may touch the file system.
    pub fn check(&self) -> Result<()> {
        for node in self.lineage() {
            if node.cancelled.load(Ordering::Relaxed)
                || node
                    .signals
                    .is_some_and(|seen| SIGNALS.load(Ordering::Relaxed) > seen)
                || node.cancel_file.as_ref().is_some_and(|file| file.exists())
            {
                return Err(Error::new(Code::Cancelled, "cancelled"));
            }
            if let Some((deadline, span)) = node.deadline
                && Instant::now() >= deadline
            {
                return Err(Error::new(
                    Code::TimedOut,
                    format!("timed out after {span}"),
                ));
            }
        }
        Ok(())
    }

    /// Whether only a first Ctrl-C has fired this node, with no deadline passed and no other process asking. A `cancel`
    /// does not count, since that is how the other calls follow one that was interrupted.
    pub fn is_only_interrupted(&self) -> bool {
        let is_urgent = |node: &StopNode| {
            node.is_unattended
                || node.deadline.is_some_and(|(at, _)| Instant::now() >= at)
                || node.cancel_file.as_ref().is_some_and(|file| file.exists())
        };
        SIGNALS.load(Ordering::Relaxed) == 1
            && !was_terminated()
            && self.lineage().any(|node| node.signals == Some(0))
            && !self.lineage().any(is_urgent)
    }

    pub fn has_fired(&self) -> bool {
        self.check().is_err()
    }

    /// Waits for a lock that another thread may hold for long.
    pub fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> Result<MutexGuard<'a, T>> {
        loop {
            match mutex.try_lock_for(POLL_INTERVAL) {
                Some(guard) => return Ok(guard),
                None => self.check()?,
            }
        }
    }

    /// The time left until the nearest deadline.
    pub fn remaining(&self) -> Option<Duration> {
        let nearest = self
            .lineage()
            .filter_map(|node| node.deadline)
            .map(|(deadline, _)| deadline)
            .min()?;
        Some(nearest.saturating_duration_since(Instant::now()))
    }

    /// Sleeps until `bell` rings or `longest` has passed, and fails as soon as this fires. Whoever makes a cancel file
    /// must ring the bell.
    pub fn wait(&self, bell: &Bell, longest: Duration) -> Result<()> {
        let mut lists = Vec::new();
        for node in self.lineage() {
            lists.push(&node.sleepers);
            if node.signals.is_some() {
                wake_sleepers_on_signals()?;
                lists.push(&SIGNAL_SLEEPERS);
            }
        }
        for list in &lists {
            list.0.lock().insert(bell.id(), bell.clone());
        }
        if !self.has_fired() {
            bell.wait(longest.min(self.remaining().unwrap_or(Duration::MAX)));
        }
        for list in &lists {
            list.0.lock().remove(&bell.id());
        }
        self.check()
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            self.check()?;
            match duration.checked_sub(start.elapsed()) {
                Some(left) if !left.is_zero() => std::thread::sleep(left.min(POLL_INTERVAL)),
                _ => return Ok(()),
            }
        }
    }

    /// This node and its ancestors.
    fn lineage(&self) -> impl Iterator<Item = &StopNode> {
        std::iter::successors(Some(self), |stop| stop.0.parent.as_ref()).map(|stop| &*stop.0)
    }
}

/// Whether the process ignores `signal`. Neither nix nor rustix can read a signal's disposition without setting it.
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: a null new action only reads the disposition, into a plain C struct.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
