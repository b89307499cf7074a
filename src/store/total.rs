//! The sums of some runs. Times are in milliseconds since 1970, as a year of them is read at once.

use chrono::NaiveDate;
use rusqlite::Row;

use crate::clock::Timestamp;
use crate::domain::{Name, Object, RunId, Status, Usage};

const HOUR_MILLIS: i64 = 3_600_000;

/// The sums of one run, or of the runs of one hour that have the same `key`.
#[derive(Clone)]
pub struct Total {
    /// The `seq` and the id of the newest run.
    pub last_seq: i64,
    pub last_run_id: RunId,
    pub tool_name: Name,
    pub status: Status,
    pub is_root: bool,
    /// The dates in the runs' input, as a JSON object.
    pub(super) dates: String,
    pub runs: i64,
    pub queued: TimeBounds,
    /// When the runs were due: at their slots, or else when they were queued.
    pub due: TimeBounds,
    /// How many of the runs have a duration.
    pub timed_runs: i64,
    pub seconds: f64,
    pub longest: f64,
    /// When the last of the timed runs ended, and its duration.
    pub last_ended: Option<(i64, f64)>,
    /// When the last run that completed or was up to date ended.
    pub last_success: Option<i64>,
    pub usage: Usage,
    /// The sum of the costs that are known.
    pub cost: f64,
    pub unpriced_runs: i64,
    /// The durations of the runs that completed, if those were asked for.
    pub durations: Vec<f64>,
}

/// The first and the last of some times.
#[derive(Clone, Copy)]
pub struct TimeBounds {
    pub first: i64,
    pub last: i64,
}

/// What runs must share to be summed: the tool, the status, being a root, the dates, and the hour
/// in which they were due.
pub(super) type TotalKey = (Name, Status, bool, String, i64);

/// The columns of `runs` that `Total::of_run` takes.
pub(super) const OF_RUN: &str = r#"seq, run_id, tool_name, status, parent_run_id IS NULL,
    iif(scope GLOB '*"[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"*',
        (SELECT json_group_object(key, value) FROM json_each(scope) WHERE value = date(value)), '{}'),
    queued_at, scheduled_for, completed_at, duration_seconds, status = 'completed' OR skip_reason IS 'up_to_date',
    input_tokens, output_tokens, cost"#;

impl Total {
    pub(super) fn of_run(row: &Row) -> rusqlite::Result<Self> {
        let millis = |index: usize| -> rusqlite::Result<Option<i64>> {
            let time: Option<Timestamp> = row.get(index)?;
            Ok(time.map(|time| time.timestamp_millis()))
        };
        let status = row.get(3)?;
        let queued = millis(6)?.unwrap_or_default();
        let ended = millis(8)?;
        let seconds: Option<f64> = row.get(9)?;
        let cost: Option<f64> = row.get(13)?;
        Ok(Self {
            last_seq: row.get(0)?,
            last_run_id: row.get(1)?,
            tool_name: row.get(2)?,
            status,
            is_root: row.get(4)?,
            dates: row.get(5)?,
            runs: 1,
            queued: TimeBounds::at(queued),
            due: TimeBounds::at(millis(7)?.unwrap_or(queued)),
            timed_runs: if seconds.is_some() { 1 } else { 0 },
            seconds: seconds.unwrap_or_default(),
            longest: seconds.unwrap_or_default(),
            last_ended: ended.zip(seconds),
            last_success: if row.get(10)? { ended } else { None },
            usage: usage(row, 11)?,
            cost: cost.unwrap_or_default(),
            unpriced_runs: if cost.is_none() { 1 } else { 0 },
            durations: match status {
                Status::Completed => Vec::from_iter(seconds),
                _ => Vec::new(),
            },
        })
    }

    /// Reads the columns of `hour_totals`, followed by its durations.
    pub(super) fn of_hour(row: &Row) -> rusqlite::Result<Self> {
        let last_ended: Option<i64> = row.get(15)?;
        let durations = row.get_ref(23)?.as_blob_or_null()?.unwrap_or_default();
        let (durations, _) = durations.as_chunks();
        Ok(Self {
            last_seq: row.get(1)?,
            last_run_id: row.get(2)?,
            tool_name: row.get(3)?,
            status: row.get(4)?,
            is_root: row.get(5)?,
            dates: row.get(6)?,
            runs: row.get(7)?,
            queued: TimeBounds {
                first: row.get(8)?,
                last: row.get(9)?,
            },
            due: TimeBounds {
                first: row.get(10)?,
                last: row.get(11)?,
            },
            timed_runs: row.get(12)?,
            seconds: row.get(13)?,
            longest: row.get(14)?,
            last_ended: last_ended.zip(row.get(16)?),
            last_success: row.get(17)?,
            usage: usage(row, 18)?,
            cost: row.get(20)?,
            unpriced_runs: row.get(21)?,
            durations: durations
                .iter()
                .map(|bytes| f64::from_le_bytes(*bytes))
                .collect(),
        })
    }

    pub(super) fn key(&self) -> TotalKey {
        (
            self.tool_name.clone(),
            self.status,
            self.is_root,
            self.dates.clone(),
            self.due.first.div_euclid(HOUR_MILLIS),
        )
    }

    /// The day that the runs were about, from this parameter of their input.
    pub fn day(&self, parameter: &str) -> Option<NaiveDate> {
        let dates: Object = serde_json::from_str(&self.dates).ok()?;
        dates.get(parameter)?.as_str()?.parse().ok()
    }

    /// Adds another total's sums. What cannot be summed, such as the status, stays as it is in
    /// `self`.
    pub fn add(&mut self, other: &Self) {
        if other.last_seq > self.last_seq {
            self.last_seq = other.last_seq;
            self.last_run_id = other.last_run_id;
        }
        self.runs += other.runs;
        self.queued.widen(other.queued);
        self.due.widen(other.due);
        self.timed_runs += other.timed_runs;
        self.seconds += other.seconds;
        self.longest = self.longest.max(other.longest);
        if other.last_ended > self.last_ended {
            self.last_ended = other.last_ended;
        }
        self.last_success = self.last_success.max(other.last_success);
        self.usage += other.usage;
        self.cost += other.cost;
        self.unpriced_runs += other.unpriced_runs;
        self.durations.extend_from_slice(&other.durations);
    }
}

impl TimeBounds {
    fn at(time: i64) -> Self {
        Self {
            first: time,
            last: time,
        }
    }

    fn widen(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }
}

fn usage(row: &Row, index: usize) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input_tokens: row.get::<_, i64>(index)?.cast_unsigned(),
        output_tokens: row.get::<_, i64>(index + 1)?.cast_unsigned(),
    })
}
