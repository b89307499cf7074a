//! The scheduler as a loop. It trusts no timer: each pass reads the calendar and the files afresh, so a
//! sleep, a change of the clock or an early wake-up is only a pass with more or less to do.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use super::heartbeat::{self, Source};
use super::notice::{Notice, Observer, Relay};
use super::pool::Pool;
use super::tick::{self, FRESHNESS};
use crate::domain::{Change, Kind, Name, Problem, Span};
use crate::error::{Context, Error, Result};
use crate::events::Dispatcher;
use crate::process::return_free_memory;
use crate::stop::Stop;
use crate::store::Store;
use crate::workspace::{Session, Workspace};
use crate::{clock, limits, pipeline};

pub const DEFAULT_GRACE: Span = Span::seconds(10);
/// How soon a request to stop is noticed.
const ATTENTION: Duration = Duration::from_millis(100);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(20);
/// A large watched folder is scanned less often, to keep it to this share of the time.
const SCANNING_SHARE: u32 = 20;

pub struct Shutdown {
    /// Stop claiming, and let runs finish.
    pub drain: Stop,
    /// Cancel the runs. The daemon does so itself once `grace` has passed.
    pub abort: Stop,
    pub grace: Span,
}

/// Returns once `shutdown` has asked it to and its runs have ended. It fails when it cannot start, and
/// when its state has been moved or replaced.
pub fn run(workspace: Workspace, shutdown: &Shutdown, observer: Observer) -> Result<()> {
    let mut session = Session::open(workspace.clone())?;
    session.sync_kinds(&[Kind::Trigger])?;
    let mut seen = Seen { triggers: session.store.trigger_versions()?, ..Seen::default() };
    let ledger = ledger_of(&workspace);
    let for_events = Session::open(workspace)?;
    observer(Notice::Started(seen.triggers.len()));
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(limits::RUN_STACK_BYTES);
        let events = thread.spawn_scoped(scope, || handle_events(for_events, shutdown, observer));
        let events = events.context(|| "cannot handle events".into())?;
        let mut pool = Pool::new(scope, &shutdown.abort, observer);
        let mut outcome = Ok(());
        while shutdown.drain.check().is_ok() {
            let settings = reload(&mut session);
            if ledger_of(&session.workspace) != ledger {
                outcome = Err(ledger_is_gone(&session.workspace));
                shutdown.drain.cancel();
                break;
            }
            let next_slot = pass(&session, &mut pool, &mut seen, observer);
            let faults = settings.err().into_iter().chain(next_slot.as_ref().err().cloned()).collect();
            tell_new(&mut seen.faults, faults, observer);
            let (next_slot, start) = (next_slot.ok().flatten(), Instant::now());
            while start.elapsed() < FRESHNESS {
                let Ok(until_slot) = next_slot.map_or(Ok(ATTENTION), |slot| (slot - clock::now()).to_std())
                else {
                    break;
                };
                let has_room = pool.wait(until_slot.min(ATTENTION));
                if shutdown.drain.check().is_err() {
                    break;
                }
                if has_room && let Err(error) = pool.fill(&session) {
                    observer(Notice::Fault(&error));
                }
            }
        }
        heartbeat::retire_daemon(&session.workspace);
        observer(Notice::Stopping(pool.running()));
        let grace = shutdown.abort.with_timeout(Some(shutdown.grace));
        while (pool.running() > 0 || !events.is_finished()) && grace.check().is_ok() {
            pool.wait(crate::stop::POLL_INTERVAL);
        }
        shutdown.abort.cancel();
        outcome
    })
}

/// What has been told already.
#[derive(Default)]
struct Seen {
    triggers: BTreeMap<Name, String>,
    problems: Vec<Problem>,
    faults: BTreeSet<String>,
    upkeep: Option<Instant>,
}

/// Broken settings leave the last good ones in force.
fn reload(session: &mut Session) -> Result<()> {
    session.workspace = Workspace::load(session.workspace.root.clone())?;
    Ok(())
}

/// The file that every other process would open now. Going on with another would fire slots twice, and
/// have this process's runs taken for dead.
fn ledger_of(workspace: &Workspace) -> Option<(u64, u64)> {
    Store::file_in(&workspace.state_dir).metadata().ok().map(|file| (file.dev(), file.ino()))
}

fn ledger_is_gone(workspace: &Workspace) -> Error {
    let folder = workspace.state_dir.display();
    Error::storage(format!("{folder} is no longer the state that the daemon started with"))
        .hint("it was moved, removed or restored, or `state_dir` changed: start the daemon again")
}

/// Starts what is due before anything else, and gives the next slot of all.
fn pass(
    session: &Session,
    pool: &mut Pool,
    seen: &mut Seen,
    observer: Observer,
) -> Result<Option<clock::Timestamp>> {
    session.sync_kinds(&[Kind::Trigger])?;
    pool.claim(session)?;
    pool.fill(session)?;

    let before = std::mem::replace(&mut seen.triggers, session.store.trigger_versions()?);
    for (name, _) in seen.triggers.iter().filter(|(name, version)| before.get(name) != Some(version)) {
        observer(Notice::Trigger(
            name,
            if before.contains_key(name) { Change::Changed } else { Change::Added },
        ));
    }
    before
        .keys()
        .filter(|name| !seen.triggers.contains_key(name))
        .for_each(|name| observer(Notice::Trigger(name, Change::Removed)));
    let before = std::mem::replace(&mut seen.problems, tick::problems(session)?);
    seen.problems
        .iter()
        .filter(|problem| !before.contains(problem))
        .for_each(|problem| observer(Notice::Broken(problem)));

    if seen.upkeep.is_none_or(|last| last.elapsed() >= UPKEEP_INTERVAL) {
        heartbeat::beat(&session.workspace, Source::Daemon)?;
        pipeline::apply_retention(session)?;
        return_free_memory();
        seen.upkeep = Some(Instant::now());
    }
    session.store.earliest_slot()
}

/// On a thread of its own, so that neither a slow handler nor a large folder delays a slot.
fn handle_events(mut session: Session, shutdown: &Shutdown, observer: Observer) {
    let mut told = BTreeSet::new();
    loop {
        let _ = reload(&mut session);
        let dispatcher = Dispatcher { session: &session, stop: &shutdown.abort, frontend: &Relay(observer) };
        let tell = |handled: Vec<_>| handled.iter().for_each(|handled| observer(Notice::Handled(handled)));
        let (faults, pause) = match dispatcher.pick_up().map(tell).and_then(|()| dispatcher.watch()) {
            Ok((scan, handled)) => {
                tell(handled);
                (scan.faults, FRESHNESS.max(scan.took * SCANNING_SHARE))
            }
            Err(error) => (vec![error], FRESHNESS),
        };
        tell_new(&mut told, faults, observer);
        if shutdown.drain.sleep(pause).is_err() {
            return;
        }
    }
}

/// A lasting fault is told once, not at every pass.
fn tell_new(told: &mut BTreeSet<String>, faults: Vec<Error>, observer: Observer) {
    faults
        .iter()
        .filter(|fault| !told.contains(&fault.message))
        .for_each(|fault| observer(Notice::Fault(fault)));
    *told = faults.into_iter().map(|fault| fault.message).collect();
}
