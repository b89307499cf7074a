//! Looks for watched files, and for events left in the journal. Each scan has a thread of its own, so that a large or
//! slow folder delays no slot.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use crate::error::Context;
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
    reported: ReportedFaults,
    journal: Option<Arc<Pool>>,
}

/// A scan that has ended.
pub struct FinishedScan {
    pub began: Instant,
    pub has_unsettled: bool,
}

impl<'a> FileScanner<'a> {
    pub fn new(observer: Observer<'a>) -> Self {
        Self {
            observer,
            going: None,
            next: Instant::now(),
            reported: ReportedFaults::default(),
            journal: None,
        }
    }

    pub fn is_scanning(&self) -> bool {
        self.going.is_some()
    }

    pub fn scan_if_due(&mut self, session: &Session) {
        if Instant::now() >= self.next {
            self.start_scan(session);
        }
    }

    /// Starts a scan, unless one is going. The store's bell rings when it ends.
    pub fn start_scan(&mut self, session: &Session) {
        if self.is_scanning() {
            return;
        }
        let pool = || Arc::new(Pool::new(&session.workspace));
        let journal = Arc::clone(self.journal.get_or_insert_with(pool));
        let session = session.clone();
        let began = Instant::now();
        let (sender, receiver) = mpsc::channel();
        let work = move || {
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
            .spawn(work);
        if let Err(fault) = thread.context(|| "cannot look for files".into()) {
            (self.observer)(Notice::Fault(&fault));
        }
        self.going = Some((began, receiver));
    }

    /// If the scan has ended, reports what it found to the observer.
    pub fn collect(&mut self) -> Option<FinishedScan> {
        let (began, receiver) = self.going.as_ref()?;
        let began = *began;
        let (scan, took) = match receiver.try_recv() {
            Err(TryRecvError::Empty) => return None,
            ended => ended.unwrap_or_default(),
        };
        self.going = None;
        self.next = began + SHORTEST_PAUSE.max(took * SCANNING_SHARE);
        for file in &scan.passed_over {
            (self.observer)(Notice::PassedOver(file));
        }
        self.reported.report_new(scan.faults, self.observer);
        Some(FinishedScan {
            began,
            has_unsettled: scan.has_unsettled,
        })
    }
}
