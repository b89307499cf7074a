//! Lists processes on macOS, through libproc and sysctl.

use std::ffi::CStr;
use std::ptr::null_mut;

use libc::{c_int, proc_bsdinfo};
use nix::unistd::{Pid, getsid};

use super::{ProcessInfo, find_tag, procargs};

/// Room for the processes that start between counting the pids and listing them.
const SPARE_PIDS: usize = 256;

/// Unless we are root, this lists only the user's own processes.
pub fn all() -> Vec<ProcessInfo> {
    // SAFETY: the call takes no pointer.
    let most_bytes = unsafe { libc::sysconf(libc::_SC_ARG_MAX) };
    let mut buffer = vec![0; usize::try_from(most_bytes).unwrap_or(0)];

    let mut processes = Vec::new();
    for pid in all_pids() {
        let Some(info) = read_info(pid) else {
            continue;
        };
        // macOS hides the environment of its own programs, such as /bin/bash and /bin/sleep, even from root.
        let environment = procargs::environment(read_procargs(pid, &mut buffer));
        let is_opaque = environment.is_empty();
        processes.push(ProcessInfo {
            pid,
            group: info.pbi_pgid.cast_signed(),
            session: session_of(pid),
            started: start_time(&info),
            is_zombie: info.pbi_status == libc::SZOMB,
            // libproc does not say which signals a process ignores.
            heeds_interrupt: false,
            tag: find_tag(environment.into_iter()),
            parent_if_opaque: is_opaque.then_some(info.pbi_ppid.cast_signed()),
        });
    }
    processes
}

/// Returns the start time and the session of a process.
pub fn start_and_session(pid: i32) -> (u64, Option<i32>) {
    read_info(pid).map_or((0, None), |info| (start_time(&info), session_of(pid)))
}

/// Names the boot, outside which a pid means something else.
pub fn pid_space() -> String {
    let mut uuid = [0_u8; 64];
    let mut size = uuid.len();
    // SAFETY: the name ends in a NUL, and the kernel writes at most `size` bytes. If the call fails, `uuid` stays empty.
    unsafe {
        libc::sysctlbyname(
            c"kern.bootsessionuuid".as_ptr(),
            uuid.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        );
    }
    let uuid = CStr::from_bytes_until_nul(&uuid).unwrap_or_default();
    uuid.to_string_lossy().into_owned()
}

fn all_pids() -> Vec<i32> {
    // SAFETY: with no buffer, the call only counts.
    let count = unsafe { libc::proc_listallpids(null_mut(), 0) };
    let mut pids = vec![0_i32; usize::try_from(count).unwrap_or(0) + SPARE_PIDS];
    let size = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the kernel writes at most `size` bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
    pids.truncate(usize::try_from(count).unwrap_or(0));
    // To `kill` and `getsid`, the kernel's own pid of 0 would mean the caller.
    pids.retain(|pid| *pid > 0);
    pids
}

fn read_info(pid: i32) -> Option<proc_bsdinfo> {
    const WITH_ZOMBIES: u64 = 1;
    let size = size_of::<proc_bsdinfo>() as c_int;
    // SAFETY: `proc_bsdinfo` holds only numbers, so zeroes are a valid value.
    let mut info: proc_bsdinfo = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel writes at most `size` bytes.
    let written = unsafe {
        libc::proc_pidinfo(
            pid,
            libc::PROC_PIDTBSDINFO,
            WITH_ZOMBIES,
            (&raw mut info).cast(),
            size,
        )
    };
    (written == size).then_some(info)
}

/// Returns the part of `buffer` that the kernel has filled, which is empty if the process cannot be read.
fn read_procargs(pid: i32, buffer: &mut [u8]) -> &[u8] {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    let mut size = buffer.len();
    // SAFETY: `name` has the three elements that are stated, and the kernel writes at most `size` bytes.
    let result = unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            buffer.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    };
    if result != 0 {
        return &[];
    }
    buffer.get(..size).unwrap_or_default()
}

fn start_time(info: &proc_bsdinfo) -> u64 {
    info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec
}

fn session_of(pid: i32) -> Option<i32> {
    getsid(Some(Pid::from_raw(pid))).ok().map(Pid::as_raw)
}
