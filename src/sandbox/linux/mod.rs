//! The sandbox on Linux: Landlock for files and signals, and seccomp for what Landlock leaves open.

mod attributes;
mod broker;
mod files;
mod filter;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_long;
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use self::filter::SeccompFilter;
use super::{SandboxPlan, Support, unavailable};
use crate::error::{Context, Result};

pub fn support() -> Result<Support> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    };
    if version < 1 {
        return Err(unavailable(&format!(
            "Landlock is not available ({})",
            io::Error::last_os_error()
        )));
    }
    if thread::secure_computing_mode().is_err() {
        return Err(unavailable("seccomp is not available"));
    }
    Ok(Support {
        landlock_version: version as i32,
        stops_signals: version >= 6,
    })
}

pub fn confine(plan: &SandboxPlan, command: &mut Command) -> Result<()> {
    let filter = SeccompFilter::new(plan.network, support()?);
    let ruleset = files::ruleset(plan)?;
    let broker = broker::start(plan.clone()).context(|| "cannot set up the sandbox".into())?;
    // SAFETY: `enter` only makes system calls, on memory prepared before the fork.
    unsafe { command.pre_exec(move || enter(&ruleset, &filter, &broker)) };
    Ok(())
}

/// Confines the calling process. This runs between fork and exec, so it must not allocate or lock.
fn enter(ruleset: &OwnedFd, filter: &SeccompFilter, broker: &UnixStream) -> io::Result<()> {
    thread::set_no_new_privs(true)?;
    // Root still owns its files but loses its capabilities, and with no new privileges exec cannot restore them.
    let none = CapabilitySets {
        effective: CapabilitySet::empty(),
        permitted: CapabilitySet::empty(),
        inheritable: CapabilitySet::empty(),
    };
    thread::set_capabilities(None, none)?;

    // SAFETY: neither call takes a pointer, and no descriptor is closed before the exec.
    unsafe {
        // Landlock does not govern descriptors that are already open, such as one that our caller leaked.
        checked(libc::syscall(
            libc::SYS_close_range,
            3u32,
            u32::MAX,
            libc::CLOSE_RANGE_CLOEXEC,
        ))?;
        checked(libc::syscall(
            libc::SYS_landlock_restrict_self,
            ruleset.as_raw_fd(),
            0u32,
        ))?;
    }
    if let Some(listener) = filter.install()? {
        broker::hand_over(broker, &listener)?;
    }
    Ok(())
}

/// Turns the result of a raw system call into an `io::Result`.
fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}
