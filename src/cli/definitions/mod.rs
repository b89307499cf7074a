//! The commands that `tools --help` lists under "Write and check definitions".

pub mod change;
pub mod edit;
pub mod export;
pub mod new;
pub mod schema;
pub mod sync;
pub mod target;
pub mod templates;
pub mod test;
pub mod validate;
