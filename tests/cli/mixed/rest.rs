//! The end of a seed: every job is let go and every call is approved, until nothing is left to do.

use std::time::{Duration, Instant};

use serde_json::json;

use super::Checked;
use super::actions::{free_disk, waiting_calls};
use super::world::{PATIENCE, STAGES, World};

pub fn bring_to_rest(world: &mut World) -> Checked {
    free_disk(world)?;
    std::fs::remove_file(world.scratch.path("closed")).unwrap();
    world.remark("let every job go".into());
    finish_runs(world)?;
    // A clean-up may wait for a scheduler that has the values of its run.
    for stage in STAGES {
        world.start_in(stage, &["tick"], None);
        finish_runs(world)?;
        let status = world.ask(&["status"])?.unwrap();
        world.facts.cleanup_is_owed = status["concerns"].to_string().contains("owed");
        if !world.facts.cleanup_is_owed && status["queued"] == json!([]) {
            break;
        }
        ensure!(
            stage == STAGES[0] || world.facts.cleanup_is_owed,
            "rule 6: jobs stay in the queue: {}",
            status["queued"]
        );
    }
    world.look()
}

/// Approves calls until every process and every run has ended. A queued clean-up is left for the caller.
fn finish_runs(world: &mut World) -> Checked {
    let start = Instant::now();
    let mut pause = Duration::from_millis(50);
    loop {
        // A process may wait for a lock whose holder is parked, so the wait for it must be short.
        let have_ended = world.wait(pause, |world| world.running().is_empty());
        let calls = waiting_calls(world)?;
        for (id, tag) in &calls {
            world.facts.approved.insert(id.clone());
            world.start(&["approve", id], Some(tag));
        }
        if have_ended && calls.is_empty() {
            world.look()?;
            let has_work = world.ledger.present_roots().any(|root| {
                let is_left_for_later = root.is_cleanup() && root.status == "queued";
                !root.has_ended() && !is_left_for_later
            });
            if !has_work {
                return Ok(());
            }
            // The work is that of a detached run, or a job whose process was killed.
            std::thread::sleep(pause);
            world.start(&["tick"], None);
        }
        if calls.is_empty() {
            pause = (pause * 2).min(Duration::from_secs(5));
        }
        if start.elapsed() > PATIENCE {
            world.look()?;
            return Err("rule 3: the work never comes to rest".into());
        }
    }
}
