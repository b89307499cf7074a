//! What the durations of a tool's completed runs say.

use serde::Serialize;

/// A tool's usual time is the median of this many of its latest runs. It has none with fewer than `FEWEST_RUNS`.
pub const USUAL_RUNS: u32 = 20;
const FEWEST_RUNS: usize = 3;

/// How many of the latest runs are compared with all the earlier ones.
const LATEST_RUNS: usize = 5;

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Trend {
    pub median_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    /// The medians of the latest runs and of the earlier ones.
    pub latest_seconds: Option<f64>,
    pub earlier_seconds: Option<f64>,
    /// `latest_seconds` over `earlier_seconds`, so 2 is twice as slow.
    pub change: Option<f64>,
}

impl Trend {
    /// `latest` are among `all`, which are in any order.
    pub fn of(mut all: Vec<f64>, mut latest: Vec<f64>) -> Self {
        let mut trend = Self {
            median_seconds: median(&mut all),
            ..Self::default()
        };
        if !all.is_empty() {
            // The nearest-rank method, so that the result is the time of a real run.
            let rank = (all.len() * 95).div_ceil(100);
            trend.p95_seconds = Some(*all.select_nth_unstable_by(rank - 1, f64::total_cmp).1);
        }
        if latest.is_empty() {
            return trend;
        }
        trend.latest_seconds = median(&mut latest);
        all.retain(
            |seconds| match latest.iter().position(|recent| recent == seconds) {
                Some(index) => {
                    latest.swap_remove(index);
                    false
                }
                None => true,
            },
        );
        trend.earlier_seconds = median(&mut all);
        if let Some(latest) = trend.latest_seconds
            && let Some(earlier) = trend.earlier_seconds
            && earlier > 0.0
        {
            trend.change = Some((latest / earlier * 1000.0).round() / 1000.0);
        }
        trend
    }
}

/// How many of so many runs count as the latest. At least as many are left to compare them with.
pub fn latest_count(runs: usize) -> usize {
    LATEST_RUNS.min(runs / 2)
}

pub fn usual(mut durations: Vec<f64>) -> Option<f64> {
    if durations.len() < FEWEST_RUNS {
        return None;
    }
    median(&mut durations)
}

/// A run that has gone on for three times its usual time, and ten minutes over it, is slow.
pub fn slow_after(usual_seconds: f64) -> f64 {
    (usual_seconds * 3.0).max(usual_seconds + 600.0)
}

fn median(values: &mut [f64]) -> Option<f64> {
    let count = values.len();
    if count == 0 {
        return None;
    }
    let (lower, middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 {
        return Some(*middle);
    }
    let below = lower.iter().copied().fold(0.0, f64::max);
    Some(below.midpoint(*middle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_grew_slower_shows_it_although_its_median_has_not_moved() {
        let latest = vec![130.0, 120.0, 130.0, 10.0, 140.0];
        let all = [vec![10.0; 45], latest.clone()].concat();
        let expected = Trend {
            median_seconds: Some(10.0),
            p95_seconds: Some(130.0),
            latest_seconds: Some(130.0),
            earlier_seconds: Some(10.0),
            change: Some(13.0),
        };
        assert_eq!(Trend::of(all, latest), expected);
    }

    #[test]
    fn few_runs_give_what_they_can() {
        assert_eq!(Trend::of(vec![], vec![]), Trend::default());
        let one = Trend::of(vec![2.0], vec![]);
        assert_eq!((one.p95_seconds, one.change), (Some(2.0), None));
        let two = Trend::of(vec![4.0, 2.0], vec![4.0]);
        assert_eq!((two.median_seconds, two.change), (Some(3.0), Some(2.0)));
        assert_eq!(usual(vec![1.0, 2.0]), None);
    }
}
