//! The worker with a stand-in for what its jobs do.

use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::worker::Perform;
use super::{Shutdown, Worker, WorkerRole};
use crate::bell::Bell;
use crate::domain::{Name, RunId};
use crate::error::{Error, Result};
use crate::limits;
use crate::pipeline::JobOutcome;
use crate::sql::Durability;
use crate::stop::Stop;
use crate::store::{Job, JobKind, NewJob};
use crate::workspace::Session;
use crate::workspace::tests::scratch_session;

/// Far longer than a test takes, unless it has failed.
const PATIENCE: Duration = Duration::from_secs(30);

fn queue(session: &Session, kind: JobKind, name: &str, key: &str, is_kept: bool) {
    let job = NewJob {
        kind,
        name: &Name::parse(name).unwrap(),
        key,
        is_kept,
        width: Some(1),
        run_id: RunId::generate(),
        work: (),
    };
    let store = &session.store;
    store
        .write(Durability::Normal, |tx| tx.enqueue(job))
        .unwrap();
}

fn finish(session: &Session, job: &Job) -> Result<JobOutcome> {
    let store = &session.store;
    store.write(Durability::Normal, |tx| tx.finish_job(job.run_id))?;
    Ok(JobOutcome::Done)
}

fn work(session: &Session, role: WorkerRole, perform: &Perform) {
    let worker = Worker {
        session,
        role,
        shutdown: &Shutdown::at_once(&Stop::default()),
        observer: &|_| (),
    };
    worker.work_with(&mut || true, perform).unwrap();
}

/// The keys of the jobs that a worker does, in their order.
fn keys_done(session: &Session, role: WorkerRole) -> Vec<String> {
    let done = Mutex::new(Vec::new());
    work(session, role, &|session, job, _, _| {
        done.lock().push(job.key.clone());
        finish(session, job)
    });
    done.into_inner()
}

#[test]
fn a_command_does_its_own_jobs_in_order_and_leaves_the_rest_to_a_scheduler() {
    let (_folder, session) = scratch_session("");
    for (name, key, is_kept) in [("b", "1", true), ("a", "2", false), ("a", "3", true)] {
        queue(&session, JobKind::Event, name, key, is_kept);
    }
    assert_eq!(keys_done(&session, WorkerRole::Command), ["1", "3"]);
    assert_eq!(keys_done(&session, WorkerRole::Scheduler), ["2"]);
    assert!(keys_done(&session, WorkerRole::Scheduler).is_empty());
}

#[test]
fn lanes_go_side_by_side_and_each_keeps_its_order() {
    let (_folder, session) = scratch_session("");
    for key in ["a1", "a2", "b1", "b2"] {
        queue(&session, JobKind::Event, &key[..1], key, false);
    }
    let meeting = Barrier::new(2);
    let done = Mutex::new(String::new());
    work(&session, WorkerRole::Scheduler, &|session, job, _, _| {
        done.lock().push_str(&job.key[1..]);
        meeting.wait();
        finish(session, job)
    });
    assert_eq!(done.into_inner(), "1122");
}

#[test]
fn a_job_that_waits_for_a_lock_gives_its_place_to_the_next() {
    let (_folder, session) = scratch_session("");
    for number in 0..limits::PARALLEL_HANDLERS {
        queue(
            &session,
            JobKind::Event,
            &format!("waiter-{number}"),
            "1",
            true,
        );
    }
    queue(&session, JobKind::Event, "holder", "2", true);
    let has_waited_in_vain = AtomicBool::new(false);
    let lock = Stop::default();
    work(
        &session,
        WorkerRole::OwnJobsOnly,
        &|session, job, _, is_idle| {
            if job.name.as_str() == "holder" {
                lock.cancel();
            } else {
                is_idle.store(true, Ordering::Relaxed);
                session.store.bell().ring();
                if lock.wait(&Bell::default(), PATIENCE).is_ok() {
                    has_waited_in_vain.store(true, Ordering::Relaxed);
                }
            }
            finish(session, job)
        },
    );
    assert!(!has_waited_in_vain.into_inner());
}

#[test]
fn a_declined_cleanup_keeps_its_lane_in_order_for_the_next_worker() {
    let (_folder, session) = scratch_session("");
    for key in ["inner", "outer"] {
        queue(&session, JobKind::Cleanup, "tree", key, true);
    }
    let offered = Mutex::new(Vec::new());
    work(&session, WorkerRole::Command, &|session, job, _, _| {
        offered.lock().push(job.key.clone());
        session.store.write(Durability::Normal, |tx| {
            tx.release_job(job)?;
            tx.free_lane(job)
        })?;
        Ok(JobOutcome::Declined)
    });
    assert_eq!(offered.into_inner(), ["inner"]);
    assert_eq!(keys_done(&session, WorkerRole::Server), ["inner", "outer"]);
}

#[test]
fn a_job_that_failed_before_it_had_a_run_is_done_by_the_next_worker() {
    let (_folder, session) = scratch_session("");
    queue(&session, JobKind::Event, "a", "1", true);
    work(&session, WorkerRole::OwnJobsOnly, &|_, _, _, _| {
        Err(Error::storage("the disk is full"))
    });
    assert_eq!(keys_done(&session, WorkerRole::Scheduler), ["1"]);
}
