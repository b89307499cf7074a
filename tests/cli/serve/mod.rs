//! `tools serve` and `tools mcp serve`.

mod access;
mod editing;
mod events;
mod hooks;
mod limited;
mod mcp_parked;
mod mcp_results;
mod mcp_stdio;
mod reading;
mod running;
mod tokens;

use crate::support::Scratch;

const GREET: &str = r#"
    description: Greets someone.
    mode: command
    risk: pure
    input_schema: {type: object, required: [who], properties: {who: {type: string, minLength: 1}}}
    command: [printf, "hello %s", "{{ who }}"]
"#;
const SLEEP: &str = "{mode: command, command: [sleep, '300']}";
const WIPE: &str = "{mode: command, risk: destructive-local, command: [touch, wiped]}";

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .tool("greet", GREET)
        .tool("sleep", SLEEP)
        .tool("wipe", WIPE);
    scratch
}
