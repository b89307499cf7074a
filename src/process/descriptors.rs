//! How many commands this process has open files for.

use std::sync::LazyLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// What Linux gives by default. Commands inherit the limit, and one that uses `select` can take no more.
const USUAL_LIMIT: libc::rlim_t = 1024;
/// A command's pipes and its exit notice, a connection, and its share of the databases.
const EACH: libc::rlim_t = 6;
/// A server runs handlers, detached runs and clients' runs beside each other.
const GROUPS: libc::rlim_t = 3;

/// macOS starts programs with 256.
static LIMIT: LazyLock<libc::rlim_t> = LazyLock::new(|| {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else {
        return USUAL_LIMIT;
    };
    let raised = hard.min(USUAL_LIMIT);
    if soft < raised && setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() {
        raised
    } else {
        soft
    }
});

/// `wanted`, or fewer where the limit on open files is lower than usual and cannot be raised.
pub fn commands_at_once(wanted: usize) -> usize {
    if *LIMIT >= USUAL_LIMIT {
        wanted
    } else {
        wanted.min((*LIMIT / (EACH * GROUPS)).max(2) as usize)
    }
}
