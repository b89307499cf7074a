//! Projects as they are: `include`, globs among steps, `dotenv`, fetched secrets and computed values.

mod computed;
mod dotenv;
mod fetched;
mod folders;
mod globs;
mod task_files;

use crate::support::{Scratch, column};

pub fn tool_names(scratch: &Scratch) -> String {
    let tools = scratch.json(&["list"]);
    let names = column(tools.as_array().unwrap(), "name");
    let names: Vec<&str> = names.iter().map(|name| name.as_str().unwrap()).collect();
    names.join(" ")
}

/// How many lines a script has added to a file.
pub fn count(scratch: &Scratch, file: &str) -> usize {
    if scratch.exists(file) {
        scratch.read(file).lines().count()
    } else {
        0
    }
}
