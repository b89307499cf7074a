//! Confines a tool: a plan of what it may reach, and the kernel features that enforce the plan.

#[cfg(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
#[path = "linux/mod.rs"]
mod system;
#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
#[path = "unsupported.rs"]
mod system;

mod case;
mod paths;
mod plan;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use case::{is_inside, is_same_name, is_same_path, strip_folder};
pub use paths::destination;
pub use plan::{SandboxGrant, SandboxPlan};
pub use system::support;

use crate::error::Error;

/// What this machine's kernel can enforce.
#[derive(Debug, Clone, Copy)]
pub struct Support {
    pub landlock_version: i32,
    /// Whether a sandboxed process is kept from signalling the user's other processes.
    pub stops_signals: bool,
}

fn unavailable(reason: &str) -> Error {
    Error::denied(format!("the sandbox cannot be enforced here: {reason}"))
        .hint("it needs Linux 5.13 or later with Landlock enabled, on x86-64 or ARM64")
}
