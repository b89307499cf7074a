//! Lists processes on Linux, from /proc.

use std::fs;
use std::time::Duration;

use super::{ProcessInfo, find_tag};
use crate::domain::RunId;

// Indexes into `stat_fields`. Each is three less than the field's number in proc_pid_stat(5).
const STATE: usize = 0;
const GROUP: usize = 2;
const SESSION: usize = 3;
const THREAD_COUNT: usize = 17;
const START_TIME: usize = 19;
const MEMORY_SIZE: usize = 20;
const IGNORED_SIGNALS: usize = 30;
const ENVIRONMENT_START: usize = 47;
const ENVIRONMENT_END: usize = 48;

pub fn all() -> Vec<ProcessInfo> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| read_info(entry.file_name().to_str()?.parse().ok()?))
        .map(|process| ProcessInfo {
            tag: read_tag(process.pid),
            ..process
        })
        .collect()
}

/// Returns the start time and the session of a process.
pub fn start_and_session(pid: i32) -> (u64, Option<i32>) {
    read_info(pid).map_or((0, None), |process| (process.started, process.session))
}

/// Names the boot and the container, outside which a pid means something else.
pub fn pid_space() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", boot.trim(), namespace.display())
}

fn read_tag(pid: i32) -> Option<RunId> {
    // A process in the middle of exec has memory but, for a moment, no environment. So an empty one is read again.
    for _ in 0..100 {
        let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
        if !environment.is_empty() {
            return find_tag(environment.split(|byte| *byte == 0));
        }
        let stat = read_stat(pid)?;
        let fields = stat_fields(&stat)?;
        let memory = *fields.get(MEMORY_SIZE)?;
        let start = *fields.get(ENVIRONMENT_START)?;
        let end = *fields.get(ENVIRONMENT_END)?;
        if memory == "0" || (start == end && end != "0") {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// Reads everything about a process but its tag.
fn read_info(pid: i32) -> Option<ProcessInfo> {
    parse_stat(pid, &read_stat(pid)?)
}

fn read_stat(pid: i32) -> Option<String> {
    let bytes = fs::read(format!("/proc/{pid}/stat")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns the fields after the program's name, which may itself hold spaces and parentheses.
fn stat_fields(stat: &str) -> Option<Vec<&str>> {
    Some(stat.rsplit_once(')')?.1.split_whitespace().collect())
}

fn parse_stat(pid: i32, stat: &str) -> Option<ProcessInfo> {
    let fields = stat_fields(stat)?;
    Some(ProcessInfo {
        pid,
        group: fields.get(GROUP)?.parse().ok()?,
        session: fields.get(SESSION)?.parse().ok(),
        started: fields.get(START_TIME)?.parse().ok()?,
        // A process whose first thread has exited shows as a zombie while its other threads run.
        is_zombie: matches!(*fields.get(STATE)?, "Z" | "X")
            && matches!(*fields.get(THREAD_COUNT)?, "0" | "1"),
        heeds_interrupt: fields
            .get(IGNORED_SIGNALS)
            .and_then(|ignored| ignored.parse::<u64>().ok())
            .is_some_and(|ignored| ignored & (1 << (libc::SIGINT - 1)) == 0),
        tag: None,
        parent_if_opaque: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_name_cannot_shift_the_fields() {
        let stat = "7 (a) Z 1 2) S 1 40 30 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9876 0";
        let expected = ProcessInfo {
            pid: 7,
            group: 40,
            session: Some(30),
            started: 9876,
            is_zombie: false,
            heeds_interrupt: false,
            tag: None,
            parent_if_opaque: None,
        };
        assert_eq!(parse_stat(7, stat), Some(expected));
    }
}
