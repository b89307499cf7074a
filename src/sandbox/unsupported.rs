//! Systems with no sandbox, where sandboxed tools are refused.

use std::process::Command;

use super::{Plan, Support, unavailable};
use crate::error::Result;

pub fn support() -> Result<Support> {
    Err(unavailable(&format!(
        "this is {} on {}",
        std::env::consts::OS,
        std::env::consts::ARCH
    )))
}

pub fn confine(_: &Plan, _: &mut Command) -> Result<()> {
    support().map(drop)
}
