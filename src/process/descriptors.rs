//! Works out how many commands can run at once within the limit on open files.

use std::sync::LazyLock;

use nix::sys::resource::{Resource, getrlimit, setrlimit};

/// Linux's default limit. We raise ours no further, because commands inherit it and `select` cannot handle more.
const USUAL_LIMIT: libc::rlim_t = 1024;
/// A command needs its pipes, its exit notice, a connection, and its share of the databases.
const FILES_PER_COMMAND: libc::rlim_t = 6;
/// A server has three pools of commands at once: handlers, detached runs and clients' runs.
const POOLS: libc::rlim_t = 3;

/// Our limit, raised towards the usual one on first use. macOS starts programs with only 256.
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

/// Returns `wanted`, or fewer where the limit on open files is lower than usual and cannot be raised.
pub fn commands_at_once(wanted: usize) -> usize {
    if *LIMIT >= USUAL_LIMIT {
        wanted
    } else {
        wanted.min((*LIMIT / (FILES_PER_COMMAND * POOLS)).max(2) as usize)
    }
}
