//! The engine behind the `tools` binary. `docs/architecture.md` maps the modules.

mod clock;
mod error;
mod journal;
mod limits;
mod llm;
mod model;
mod process;
mod runtime;
mod sandbox;
mod sql;
mod stop;
mod text;
mod yaml;

/// Runs the command line of this process.
pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::SUCCESS
}
