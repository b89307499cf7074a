//! The `tools` program. `docs/architecture.md` maps the modules.

mod bell;
mod cli;
mod clock;
mod doctor;
mod domain;
mod error;
mod events;
mod heap;
mod http_client;
mod journal;
mod limits;
mod llm;
mod mask;
mod mcp_client;
mod parallel;
mod pipeline;
mod process;
mod queue;
mod remote;
mod runtime;
mod sandbox;
mod schedule;
mod serve;
mod span;
mod sql;
mod stamp;
mod stop;
mod store;
mod surroundings;
mod testing;
mod text;
mod when;
mod workspace;
mod yaml;

fn main() -> std::process::ExitCode {
    sql::install_allocator();
    cli::main()
}
