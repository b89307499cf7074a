//! The features, mixed at random. Each seed makes a workspace, plays some actions in it, brings it to rest, and
//! compares the records with the marks that the jobs wrote.
//!
//! `TOOLS_MIXED_SEEDS` picks the seeds: `17`, or `0..2000`. A seed fixes the definitions and the dice. Processes
//! still race, so a failure may need several tries to come again.
//!
//! To add a feature, put its fields in `plan`, what a person does with it in `actions`, and what must hold in
//! `features`.

/// Ends a check with this fault unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($fault:tt)+) => {
        if !$condition {
            return Err(format!($($fault)+));
        }
    };
}

mod actions;
mod features;
mod ledger;
mod marks;
mod plan;
mod rest;
mod rules;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::support::disk::with_own_mounts;
use world::World;

const USUAL_SEEDS: Range<u64> = 0..24;
const ACTIONS_IN_A_SEED: usize = 12;
const FULL_REPORTS: usize = 3;

/// The error is the fault that was found.
type Checked<T = ()> = Result<T, String>;

#[test]
fn the_rules_hold_whatever_is_mixed() {
    with_own_mounts("mixed::the_rules_hold_whatever_is_mixed", || {
        let seeds = Mutex::new(chosen_seeds());
        let summary = Mutex::new(Summary::default());
        let next_seed = || seeds.lock().next();
        // A seed spends much of its time waiting.
        let threads = 3 * std::thread::available_parallelism().unwrap().get();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|| {
                    while let Some(seed) = next_seed() {
                        let mut world = World::new(seed);
                        let outcome = play(&mut world);
                        summary.lock().add(seed, &world, outcome);
                    }
                });
            }
        });
        let Summary { counts, faults } = summary.into_inner();
        println!("{counts:?}");
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}

fn chosen_seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TOOLS_MIXED_SEEDS") else {
        return USUAL_SEEDS;
    };
    let number = |text: &str| text.parse::<u64>().expect("a seed, or FIRST..END");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

fn play(world: &mut World) -> Checked {
    world.ask(&["sync"])?;
    for _ in 0..ACTIONS_IN_A_SEED {
        actions::play_one(world)?;
    }
    rest::bring_to_rest(world)?;
    if world.ledger.has_gaps {
        return Ok(());
    }
    let marks = marks::read(&world.scratch);
    for checks in [rules::ALL, features::ALL] {
        let faults: Vec<String> = checks
            .iter()
            .filter_map(|check| check(world, &marks).err())
            .collect();
        ensure!(faults.is_empty(), "{}", faults.join("\n    "));
    }
    Ok(())
}

#[derive(Default)]
struct Summary {
    /// How often each thing happened, which shows what the seeds reached.
    counts: BTreeMap<String, usize>,
    faults: Vec<String>,
}

impl Summary {
    fn add(&mut self, seed: u64, world: &World, outcome: Checked) {
        let mut count = |what: String| *self.counts.entry(what).or_default() += 1;
        count("seeds".into());
        if world.ledger.has_gaps {
            count("seeds not judged, as a prune outran the ledger".into());
        }
        for action in &world.played {
            count(format!("did {action}"));
        }
        for root in world.ledger.roots() {
            count(format!("ended {}", root.status));
        }
        if let Err(fault) = outcome {
            if self.faults.len() < FULL_REPORTS {
                println!("=== seed {seed}: {fault}\n{}", world.report());
            }
            self.faults.push(format!("seed {seed}: {fault}"));
        }
    }
}
