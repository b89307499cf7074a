//! Looks for watched files, and for events left in the journal. It has a thread of its own, so that a large or
//! slow folder delays no slot.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use crate::error::{Context, Error};
use crate::events::watch;
use crate::journal::Pool;
use crate::limits;
use crate::queue::{Notice, Observer, ReportedFaults};
use crate::workspace::Session;

const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
/// A large watched folder is scanned less often, to keep it to this share of the time.
const SCANNING_SHARE: u32 = 20;

pub struct FileScanner<'a> {
    observer: Observer<'a>,
    going: Option<(Instant, Receiver<(watch::Scan, Duration)>)>,
    next: Instant,
    told: ReportedFaults,
    journal: Option<Arc<Pool>>,
}

/// A look that has ended.
pub struct Look {
    pub began: Instant,
    pub has_unsettled: bool,
}

impl<'a> FileScanner<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        Self {
            observer,
            going: None,
            next: Instant::now(),
            told: ReportedFaults::default(),
            journal: None,
        }
    }

    pub fn is_looking(&self) -> bool {
        self.going.is_some()
    }

    pub fn look_if_due(&mut self, session: &Session) {
        if Instant::now() >= self.next {
            self.look(session);
        }
    }

    /// The store's bell rings when it ends.
    pub fn look(&mut self, session: &Session) {
        if self.is_looking() {
            return;
        }
        let pool = || Arc::new(Pool::new(&session.workspace));
        let journal = Arc::clone(self.journal.get_or_insert_with(pool));
        let (session, began, (sender, receiver)) =
            (session.clone(), Instant::now(), mpsc::channel());
        let look = move || {
            let mut scan = watch::scan(&session).unwrap_or_else(|fault| watch::Scan {
                faults: vec![fault],
                ..Default::default()
            });
            match journal.look_for_events(&session) {
                Ok(faults) => scan.faults.extend(faults),
                Err(fault) => scan.faults.push(fault),
            }
            let _ = sender.send((scan, began.elapsed()));
            session.store.bell().ring();
        };
        let thread = std::thread::Builder::new()
            .stack_size(limits::RUN_STACK_BYTES)
            .spawn(look);
        self.told_of(thread.context(|| "cannot look for files".into()).err());
        self.going = Some((began, receiver));
    }

    /// Tells what the look found, if it has ended.
    pub fn collect(&mut self) -> Option<Look> {
        let (began, receiver) = self.going.as_ref()?;
        let (began, (scan, took)) = match receiver.try_recv() {
            Err(TryRecvError::Empty) => return None,
            ended => (*began, ended.unwrap_or_default()),
        };
        (self.going, self.next) = (None, began + SHORTEST_PAUSE.max(took * SCANNING_SHARE));
        scan.passed_over
            .iter()
            .for_each(|file| (self.observer)(Notice::PassedOver(file)));
        self.told.report_new(scan.faults, self.observer);
        Some(Look {
            began,
            has_unsettled: scan.has_unsettled,
        })
    }

    fn told_of(&self, fault: Option<Error>) {
        fault
            .iter()
            .for_each(|fault| (self.observer)(Notice::Fault(fault)));
    }
}
