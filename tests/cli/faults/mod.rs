//! Signals at random moments. `TOOLS_FAULT_ROUNDS` makes these tests longer, and `TOOLS_FAULT_SEED` different.

mod commands;
mod schedulers;

use std::collections::BTreeSet;

fn rounds_and_random(usual_rounds: usize) -> (usize, fastrand::Rng) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<usize>().unwrap());
    (
        setting("TOOLS_FAULT_ROUNDS", usual_rounds),
        fastrand::Rng::with_seed(setting("TOOLS_FAULT_SEED", 1) as u64),
    )
}

#[track_caller]
fn assert_no_repeat(what: &str, items: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    for item in items {
        assert!(seen.insert(item.clone()), "{what} came twice: {item}");
    }
    seen
}
