//! The `ops` pack.

mod explaining;
mod reading;
mod writing;

use serde_json::Value;

use crate::support::{Scratch, id_of};

const JOB: &str = "# Nightly.\nscript: |\n  echo starting\n  cat data.txt\n";

/// A workspace with the pack, and a tool `job` that has completed once and then failed. Also gives the failed run's id.
fn workspace() -> (Scratch, String) {
    let scratch = Scratch::with_pack("ops", "");
    scratch
        .write("tools.d/job.yaml", JOB)
        .write("data.txt", "1\n");
    scratch.run(&["run", "job"]).success();
    scratch.write("tools.d/job.yaml", JOB.replace("data.txt", "dtaa.txt"));
    let failed = scratch.run(&["run", "--json", "job"]).exits(1).json();
    let id = id_of(&failed).to_owned();
    (scratch, id)
}

#[track_caller]
fn ask(scratch: &Scratch, tool: &str, input: Value) -> Value {
    scratch.call(tool, input).success().json()
}

fn token(scratch: &Scratch, name: &str, scope: &str, only: &str) -> String {
    let created = scratch.run(&["token", "create", name, "--scope", scope, "--only", only]);
    created.success().stdout.trim().to_owned()
}
