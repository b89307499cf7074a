//! A year of schedulers that are late, early, doubled and killed, against the real ledger and queue.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::json;

use super::{Rules, ledger};
use crate::clock::{Timestamp, Zone};
use crate::domain::{CatchUp, Definition, Name, Overlap, Trigger, Word};
use crate::pipeline::recover_jobs;
use crate::queue::WorkerRole;
use crate::queue::claim::{self, Capacity};
use crate::sql::Durability;
use crate::store::{Job, OwnerClaim, Slot, SlotState, Store};
use crate::surroundings::Surroundings;
use crate::workspace::{Session, Workspace};

/// 1 January 2025.
const START: Timestamp = Timestamp::from_timestamp(1_735_689_600, 0).unwrap();
const SCHEDULES: [(&str, &str); 4] = [
    ("30 2 * * *", "America/New_York"),
    ("30 1,2 * * 0", "Europe/Berlin"),
    ("*/30 1-2 * * 0", "Europe/London"),
    ("0 0 * * *", "America/Santiago"),
];

fn triggers(random: &mut fastrand::Rng) -> Vec<Trigger> {
    let policies = CatchUp::WORDS
        .iter()
        .flat_map(|catch_up| Overlap::ALL.iter().map(move |overlap| (catch_up, overlap)));
    let trigger = |(catch_up, overlap)| {
        let (cron, zone) = SCHEDULES[random.usize(..SCHEDULES.len())];
        let fields = json!({
            "name": format!("{catch_up}-{overlap}"), "enabled": true, "type": "schedule", "cron": cron, "timezone": zone,
            "catch_up": catch_up, "overlap": overlap, "invokes": "tool", "scope": {}, "approve": [],
        });
        serde_json::from_value(fields).unwrap()
    };
    policies.map(trigger).collect()
}

/// Where a scheduler wakes next: on a slot, just short of one, twice in a minute, after an outage, or in the past.
fn jump(random: &mut fastrand::Rng, now: Timestamp, next_slot: Timestamp) -> Timestamp {
    match random.u32(..100) {
        0..55 => next_slot + TimeDelta::seconds(random.i64(0..90)),
        55..65 => next_slot - TimeDelta::milliseconds(random.i64(1..50)),
        65..80 => now + TimeDelta::seconds(random.i64(0..30)),
        80..90 => next_slot + TimeDelta::minutes(random.i64(4..600)),
        90..93 => now + TimeDelta::hours(random.i64(24..200)),
        _ => now - TimeDelta::minutes(random.i64(1..1500)),
    }
}

fn live_a_year(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    // Thousands of commits are synced, which only memory makes quick.
    let folder = tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap();
    let surroundings = Surroundings::new([("TZ", "UTC")], None).unwrap();
    let open = |_| Session::open(Workspace::load(folder.path().into(), &surroundings).unwrap());
    let sessions: Vec<Session> = (0..3).map(|index| open(index).unwrap()).collect();
    let stores: Vec<&Store> = sessions.iter().map(|session| &session.store).collect();
    let triggers = triggers(&mut random);
    for trigger in &triggers {
        stores[0]
            .write(Durability::Normal, |tx| {
                tx.put_definition(&Definition::Trigger(Box::new(trigger.clone())), "file")
            })
            .unwrap();
    }
    // A fixed start makes the year the same each time; to the ledger, it is a clock being corrected.
    let mut now = START;
    let end = START + TimeDelta::days(366);
    let mut going: Vec<(Job, OwnerClaim)> = Vec::new();
    let mut fired: BTreeMap<Name, Vec<Timestamp>> = BTreeMap::new();
    loop {
        let competitors = random.usize(1..=stores.len());
        let mut taken: Vec<(Job, OwnerClaim)> = std::thread::scope(|scope| {
            let pass = |session: &Session| {
                let store = &session.store;
                store.write(Durability::Normal, recover_jobs).unwrap();
                ledger::queue_due(session, now).unwrap();
                let capacity = Capacity {
                    role: WorkerRole::Scheduler,
                    takes_cleanups: true,
                    declined: &[],
                    max_parallel: 4,
                    running: &[],
                };
                std::iter::from_fn(|| claim::next(store, &capacity).unwrap())
                    .take(4)
                    .collect::<Vec<_>>()
            };
            let threads: Vec<_> = sessions[..competitors]
                .iter()
                .map(|session| scope.spawn(move || pass(session)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect()
        });
        // The others are dropped, as when a process dies before the run is recorded.
        taken.retain(|_| random.u32(..10) > 0);
        taken.sort_by_key(|(job, _)| job.id);
        for (job, claim) in taken {
            let may_overlap = job.name.as_str().ends_with("allow");
            assert!(
                may_overlap || going.iter().all(|(other, _)| other.name != job.name),
                "seed {seed}"
            );
            fired
                .entry(job.name.clone())
                .or_default()
                .push(stores[0].work_of(&job).unwrap());
            going.push((job, claim));
        }
        for (job, _claim) in going.extract_if(.., |_| random.u32(..4) > 0) {
            stores[0]
                .write(Durability::Normal, |tx| tx.finish_job(job.run_id))
                .unwrap();
        }
        if now < end {
            now = jump(
                &mut random,
                now,
                stores[0].earliest_start().unwrap().unwrap(),
            );
        } else if stores[0].waiting_slots().unwrap().is_empty()
            && stores[0].claimed_jobs().unwrap().is_empty()
        {
            break;
        }
    }
    for trigger in &triggers {
        audit(
            stores[0],
            trigger,
            fired.remove(&trigger.name).unwrap_or_default(),
            now,
            seed,
        );
    }
}

/// The ledger covers each slot of the year exactly once, and agrees with what fired.
fn audit(store: &Store, trigger: &Trigger, mut fired: Vec<Timestamp>, now: Timestamp, seed: u64) {
    let rules = Rules::new(trigger, Zone::UTC, Default::default()).unwrap();
    let label = format!("{} with seed {seed}", trigger.name);
    let first = rules.first_slot(START).unwrap();
    let mut slots = std::iter::once(first)
        .chain(rules.schedule.after(first, rules.zone))
        .take_while(|slot| *slot <= now);
    let rows: Vec<Slot> = store
        .slots_of(&trigger.name, u32::MAX)
        .unwrap()
        .into_iter()
        .rev()
        .collect();
    for row in &rows {
        let covered: Vec<Timestamp> = slots.by_ref().take(row.count as usize).collect();
        assert_eq!(
            (covered.first(), covered.last()),
            (Some(&row.scheduled_for), Some(&row.through)),
            "{label}"
        );
        assert_eq!(row.reason.is_some(), row.state != SlotState::Ran, "{label}");
        assert!(
            row.state != SlotState::Missed || rules.catch_up != CatchUp::All,
            "{label}"
        );
        assert!(
            row.state != SlotState::Skipped || rules.overlap == Overlap::Skip,
            "{label}"
        );
        assert!(
            !row.is_catch_up || rules.catch_up != CatchUp::None,
            "{label}"
        );
    }
    assert_eq!(slots.next(), None, "{label}");
    assert!(
        fired.len() > 20 && (rules.overlap == Overlap::Allow || fired.is_sorted()),
        "{label}"
    );
    fired.sort();
    assert_eq!(
        fired,
        rows.iter()
            .filter(|row| row.state == SlotState::Ran)
            .map(|row| row.scheduled_for)
            .collect::<Vec<_>>(),
        "{label}"
    );
}

#[test]
fn no_slot_is_doubled_or_unaccounted_for() {
    live_a_year(1);
}
