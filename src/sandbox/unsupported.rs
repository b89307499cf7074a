//! Stands in on systems that have no sandbox, and refuses every sandboxed tool.

use std::process::Command;

use super::{SandboxPlan, Support, unavailable};
use crate::error::Result;

pub fn support() -> Result<Support> {
    Err(unavailable(&format!(
        "this is {} on {}",
        std::env::consts::OS,
        std::env::consts::ARCH
    )))
}

pub fn confine(_: &SandboxPlan, _: &mut Command) -> Result<()> {
    support()?;
    Ok(())
}
