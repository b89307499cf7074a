//! The commands that `tools --help` lists under "The journal".

pub mod card;
pub mod chat;
mod forget;
pub mod note;
mod period;
