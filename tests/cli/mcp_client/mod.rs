//! `mode: mcp` and `tools mcp import`, against servers written in bash and Rust.

mod import_servers;
mod import_tools;
mod other_clients;
mod stdio;
mod streamable_http;

use crate::support::Scratch;
use crate::support::system::is_alive;

/// A workspace whose tool `ask` calls `server.sh`, as the server `fake`. Its `remote` says what to answer.
fn with_server(quirks: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = scratch
        .write("bin/server.sh", include_str!("server.sh"))
        .path("bin/server.sh");
    let command = format!("[bash, {}, '{quirks}']", script.display());
    scratch.settings(&format!(
        "mcp_servers:\n  fake: {{command: {command}, secrets: [API_KEY]}}"
    ));
    scratch
        .write(".env", "API_KEY=hunter2-key\n")
        .tool("ask", ASK);
    scratch
}

const ASK: &str =
    "server_name: fake\nremote_tool: Ask Me\ninput_schema: {properties: {remote: {}, path: {}}}\n";

#[track_caller]
fn assert_all_ended(scratch: &Scratch) {
    for pid in scratch.read("pids").lines() {
        assert!(!is_alive(pid.parse().unwrap()), "{pid} is still running");
    }
}
