//! Flags that several commands share, and the parser of the words that follow a tool's or an event's name.

pub mod global;
pub mod input;
pub mod merge;
pub mod parameters;
pub mod run;
pub mod tool_help;
pub mod trailing;
