//! The status in Prometheus' text format. All are gauges: retention makes the counts fall.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::concern::ConcernKind;
use super::status::Overview;
use crate::clock::Timestamp;
use crate::domain::{Name, Status, Word};
use crate::error::Result;
use crate::store::{Durations, HistoryFilter, Total};
use crate::workspace::Session;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Labels hold only names and fixed words, which need no escaping.
    fn gauge(
        &mut self,
        name: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) {
        self.0 += &format!("# HELP tools_{name} {help}\n# TYPE tools_{name} gauge\n");
        for (labels, value) in samples {
            let labels = if labels.is_empty() {
                labels
            } else {
                format!("{{{labels}}}")
            };
            self.0 += &format!("tools_{name}{labels} {value}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: Option<impl Display>) {
        self.gauge(name, help, value.map(|value| (String::new(), value)));
    }
}

pub fn text(session: &Session, overview: &Overview) -> Result<String> {
    let mut text = Exposition::default();
    let scheduler = &overview.scheduler;
    text.single(
        "ok",
        "Whether nothing needs a person.",
        Some(u8::from(overview.ok)),
    );
    let count = |kind| {
        overview
            .concerns
            .iter()
            .filter(|concern| concern.kind == kind)
            .count()
    };
    let concerns = ConcernKind::ALL
        .iter()
        .map(|kind| (format!("kind=\"{kind}\""), count(*kind)));
    text.gauge("concerns", "Things that need a person.", concerns);
    text.single(
        "scheduler_up",
        "Whether a scheduler is alive.",
        Some(u8::from(scheduler.alive)),
    );
    let seen = scheduler.last_seen_at.map(seconds);
    text.single(
        "scheduler_last_seen_timestamp_seconds",
        "A scheduler's last sign of life.",
        seen,
    );
    text.single(
        "paused",
        "Whether the schedules are paused.",
        Some(u8::from(overview.paused.is_some())),
    );
    let queued: u32 = overview.queued.iter().map(|lane| lane.count).sum();
    text.single("queued_jobs", "Jobs that have no run yet.", Some(queued));
    let all = HistoryFilter {
        with_calls: true,
        ..HistoryFilter::default()
    };
    let totals = session.store.totals_by_status(&all, Durations::Unwanted)?;
    add_tools(&mut text, &totals, overview);
    add_triggers(&mut text, overview);
    Ok(text.0)
}

fn add_tools(text: &mut Exposition, totals: &[Total], overview: &Overview) {
    let of_tool = |tool: &Name| format!("tool=\"{tool}\"");
    let successes = last_successes(totals, overview)
        .into_iter()
        .map(|(tool, time)| (of_tool(tool), time.map_or(0.0, seconds)));
    text.gauge(
        "last_success_timestamp_seconds",
        "When the tool last succeeded, or 0.",
        successes,
    );

    let runs = totals.iter().map(|total| {
        (
            format!("{},status=\"{}\"", of_tool(&total.tool_name), total.status),
            total.runs,
        )
    });
    text.gauge("runs", "The tool's runs in history, calls included.", runs);
    let by_tool = totals.chunk_by(|a, b| a.tool_name == b.tool_name);
    let last = by_tool.filter_map(|totals| {
        let ends = totals.iter().filter_map(|total| total.last_ended);
        let (_, seconds) = ends.max_by_key(|(time, _)| *time)?;
        Some((of_tool(&totals[0].tool_name), seconds))
    });
    text.gauge(
        "last_run_duration_seconds",
        "How long the tool's last run took.",
        last,
    );
    let completed = || {
        totals
            .iter()
            .filter(|total| total.status == Status::Completed)
    };
    let mean = completed().map(|total| {
        (
            of_tool(&total.tool_name),
            total.seconds / total.timed_runs.max(1) as f64,
        )
    });
    text.gauge(
        "mean_run_duration_seconds",
        "The mean time of the tool's completed runs.",
        mean,
    );
    let longest = completed().map(|total| (of_tool(&total.tool_name), total.longest));
    text.gauge(
        "max_run_duration_seconds",
        "The longest of the tool's completed runs.",
        longest,
    );
}

/// When each tool last succeeded. A trigger remembers its last success even after history has been pruned.
fn last_successes<'a>(
    totals: &'a [Total],
    overview: &'a Overview,
) -> BTreeMap<&'a Name, Option<Timestamp>> {
    let mut successes = BTreeMap::new();
    let mut note = |tool: &'a Name, time: Option<Timestamp>| {
        let latest = successes.entry(tool).or_insert(time);
        *latest = time.max(*latest);
    };
    for total in totals {
        if let Some(millis) = total.last_success {
            note(&total.tool_name, Timestamp::from_timestamp_millis(millis));
        }
    }
    for view in &overview.triggers {
        note(&view.trigger.invokes, view.last_success_at);
    }
    successes
}

fn add_triggers(text: &mut Exposition, overview: &Overview) {
    let enabled = || {
        let views = overview.triggers.iter().filter(|view| view.trigger.enabled);
        views.map(|view| {
            (
                format!(
                    "trigger=\"{}\",tool=\"{}\"",
                    view.trigger.name, view.trigger.invokes
                ),
                view,
            )
        })
    };
    let successes =
        enabled().map(|(labels, view)| (labels, view.last_success_at.map_or(0.0, seconds)));
    text.gauge(
        "trigger_last_success_timestamp_seconds",
        "When the trigger last succeeded, or 0.",
        successes,
    );
    let starts = enabled().filter_map(|(labels, view)| Some((labels, seconds(view.next_run_at?))));
    text.gauge(
        "trigger_next_run_timestamp_seconds",
        "When the trigger starts its next run, if it will.",
        starts,
    );
    for (kind, help) in [
        (
            ConcernKind::Failing,
            "Whether the trigger has failed since its last success.",
        ),
        (
            ConcernKind::Overdue,
            "Whether a success that the trigger expects has not come.",
        ),
        (
            ConcernKind::Slow,
            "Whether a run of the trigger is taking far longer than usual.",
        ),
        (
            ConcernKind::Missed,
            "Whether the trigger has slots or days that were not made up.",
        ),
    ] {
        let samples = enabled().map(|(labels, view)| {
            (
                labels,
                u8::from(view.concerns.iter().any(|concern| concern.kind == kind)),
            )
        });
        text.gauge(&format!("trigger_{kind}"), help, samples);
    }
}

fn seconds(time: Timestamp) -> f64 {
    time.timestamp_millis() as f64 / 1000.0
}
