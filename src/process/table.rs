//! The system's list of processes: from /proc on Linux, from `ps` elsewhere.

use std::fs;
use std::time::{Duration, SystemTime};

use super::{TAG_VARIABLE, helper};
use crate::domain::RunId;

const HAS_PROC: bool = cfg!(target_os = "linux");

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub pid: i32,
    pub group: i32,
    pub session: Option<i32>,
    /// Clock ticks since boot from /proc; seconds since 1970 from `ps`.
    pub started: u64,
    pub is_zombie: bool,
    /// It is known not to ignore SIGINT, as a script's background jobs do.
    pub heeds_interrupt: bool,
    pub tag: Option<RunId>,
}

impl Entry {
    pub fn started_at(&self, time: u64) -> bool {
        // `ps` gives an age in whole seconds, read a moment after the clock.
        self.started == time || (!HAS_PROC && self.started.abs_diff(time) <= 2)
    }
}

pub fn all() -> Vec<Entry> {
    if !HAS_PROC {
        return from_ps();
    }
    let names = fs::read_dir("/proc").into_iter().flatten().flatten();
    let entries = names.filter_map(|name| from_proc(name.file_name().to_str()?.parse().ok()?));
    entries
        .map(|entry| Entry {
            tag: tag_of(entry.pid),
            ..entry
        })
        .collect()
}

fn tag_of(pid: i32) -> Option<RunId> {
    // A process in the middle of exec has memory but, for a moment, no environment.
    for _ in 0..100 {
        let environment = fs::read(format!("/proc/{pid}/environ")).ok()?;
        if !environment.is_empty() {
            return find_tag(environment.split(|byte| *byte == 0));
        }
        let stat = read_stat(pid)?;
        let fields = stat_fields(&stat)?;
        let (memory, start, end) = (*fields.get(20)?, *fields.get(47)?, *fields.get(48)?);
        if memory == "0" || (start == end && end != "0") {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// The start time and session of a process that has only just been started.
pub fn start_and_session(pid: i32) -> (u64, Option<i32>) {
    if HAS_PROC {
        from_proc(pid).map_or((0, None), |entry| (entry.started, entry.session))
    } else {
        (seconds(), None)
    }
}

/// Names the boot and the container, outside which a pid means something else.
pub fn pid_space() -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!(
        "{} {}",
        boot.trim(),
        fs::read_link("/proc/self/ns/pid")
            .unwrap_or_default()
            .display()
    )
}

fn from_proc(pid: i32) -> Option<Entry> {
    parse_stat(pid, &read_stat(pid)?)
}

fn read_stat(pid: i32) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/stat")).ok()?).into_owned())
}

/// The fields after the program's name, which may itself hold spaces and parentheses.
fn stat_fields(stat: &str) -> Option<Vec<&str>> {
    Some(stat.rsplit_once(')')?.1.split_whitespace().collect())
}

fn parse_stat(pid: i32, stat: &str) -> Option<Entry> {
    let fields = stat_fields(stat)?;
    Some(Entry {
        pid,
        group: fields.get(2)?.parse().ok()?,
        session: fields.get(3)?.parse().ok(),
        started: fields.get(19)?.parse().ok()?,
        // A process whose first thread has exited shows as a zombie while its other threads run.
        is_zombie: matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1"),
        heeds_interrupt: fields
            .get(30)
            .and_then(|ignored| ignored.parse::<u64>().ok())
            .is_some_and(|ignored| ignored & (1 << (libc::SIGINT - 1)) == 0),
        tag: None,
    })
}

fn from_ps() -> Vec<Entry> {
    let mut ps = helper("/bin/ps");
    ps.args([
        "-A",
        "-ww",
        if cfg!(target_os = "macos") {
            "-E"
        } else {
            "-e"
        },
    ])
    .env_clear();
    ps.args(
        ["pid=", "pgid=", "stat=", "etime=", "command="]
            .into_iter()
            .flat_map(|column| ["-o", column]),
    );
    let (now, listing) = (
        seconds(),
        ps.output().map(|output| output.stdout).unwrap_or_default(),
    );
    String::from_utf8_lossy(&listing)
        .lines()
        .filter_map(|line| parse_ps(line, now))
        .collect()
}

fn parse_ps(line: &str, now: u64) -> Option<Entry> {
    let mut words = line.split_whitespace();
    let (pid, group) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    let is_zombie = words.next()?.starts_with('Z');
    let parts = words.next()?.rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    let age: u64 = parts
        .map(|(count, unit)| Some(count.parse::<u64>().ok()? * unit))
        .sum::<Option<_>>()?;
    let tag = find_tag(words.map(str::as_bytes));
    Some(Entry {
        pid,
        group,
        session: None,
        started: now.saturating_sub(age),
        is_zombie,
        heeds_interrupt: false,
        tag,
    })
}

fn find_tag<'a>(mut variables: impl Iterator<Item = &'a [u8]>) -> Option<RunId> {
    let digits = variables.find_map(|variable| {
        variable
            .strip_prefix(TAG_VARIABLE.as_bytes())?
            .strip_prefix(b"=")
    })?;
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16)
        .ok()
        .map(RunId)
}

fn seconds() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_name_cannot_shift_the_fields() {
        let stat = "7 (a) Z 1 2) S 1 40 30 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9876 0";
        let expected = Entry {
            pid: 7,
            group: 40,
            session: Some(30),
            started: 9876,
            is_zombie: false,
            heeds_interrupt: false,
            tag: None,
        };
        assert_eq!(parse_stat(7, stat), Some(expected));
    }

    #[test]
    fn ps_lines_give_the_start_and_the_tag() {
        let entry = parse_ps(
            " 12  10 S+ 1-02:03:04 sleep 300 A=b TOOLS_RUN_ID=00000000000000ff",
            100_000,
        )
        .unwrap();
        assert_eq!(
            (entry.pid, entry.group, entry.started, entry.tag),
            (12, 10, 6216, Some(RunId(255)))
        );
    }
}
