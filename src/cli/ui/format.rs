//! Formats times, statuses, trees and problems as text.

use console::{Style, StyledObject, measure_text_width, style, truncate_str};

use super::{out, safe};
use crate::clock::{Timestamp, Zone};
pub use crate::domain::input::in_brief as input;
use crate::domain::{Problem, Run, Status};
use crate::text;
pub use crate::text::duration;

pub fn time(time: Timestamp, zone: Zone) -> String {
    time.with_timezone(&zone)
        .format("%Y-%m-%d %H:%M:%S")
        .to_string()
}

pub fn minute(time: Timestamp, zone: Zone) -> String {
    time.with_timezone(&zone)
        .format("%Y-%m-%d %H:%M")
        .to_string()
}

/// A slot's time with the zone's short name, which tells the two passes of a repeated hour apart.
pub fn slot(time: Timestamp, zone: Zone) -> String {
    time.with_timezone(&zone)
        .format("%a %Y-%m-%d %H:%M %Z")
        .to_string()
}

/// How far a time is from now, in either direction.
pub fn distance(time: Timestamp, now: Timestamp) -> String {
    let seconds = (time - now).as_seconds_f64().abs().round() as u64;
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// A cost, or "unknown": an unknown cost must not look like zero.
pub fn cost(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), crate::domain::amount_in_words)
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Completed => Style::new().green(),
        Status::Running => Style::new().cyan(),
        Status::AwaitingApproval | Status::Denied | Status::Cancelled => Style::new().yellow(),
        Status::Failed | Status::TimedOut | Status::Interrupted => Style::new().red(),
        Status::Queued | Status::Skipped => Style::new().dim(),
    }
}

pub fn status(status: Status) -> StyledObject<Status> {
    status_style(status).apply_to(status)
}

pub fn status_mark(status: Status) -> char {
    match status {
        Status::Queued => '○',
        Status::Running => '●',
        Status::AwaitingApproval => '?',
        Status::Completed => '✓',
        Status::Skipped => '-',
        Status::Failed
        | Status::TimedOut
        | Status::Interrupted
        | Status::Denied
        | Status::Cancelled => '✗',
    }
}

/// A call's tool and input, styled for standard error.
pub fn call_title(run: &Run) -> String {
    let input = input(&run.scope, 48);
    if input.is_empty() {
        return run.tool_name.to_string();
    }
    let input = Style::new().dim().for_stderr().apply_to(safe(&input));
    format!("{} {input}", run.tool_name)
}

/// The header of a step that is running.
pub fn step_start(title: &str) -> String {
    let paint = status_style(Status::Running).for_stderr();
    format!("{} {title}", paint.apply_to(status_mark(Status::Running)))
}

/// The header of a step that has ended.
pub fn step_end(title: &str, status: Status, took: std::time::Duration) -> String {
    let paint = status_style(status).for_stderr();
    format!(
        "{} {title}  {} {}",
        paint.apply_to(status_mark(status)),
        paint.apply_to(status),
        duration(took.as_secs_f64())
    )
}

/// A run's calls, one on each line under their callers.
pub fn call_tree(run: &Run) -> String {
    let line = |run: &Run| {
        let took = if run.kept {
            "(kept)".to_owned()
        } else {
            run.duration_seconds.map(duration).unwrap_or_default()
        };
        let short_input = input(&run.scope, 40);
        let detail = match run.error() {
            Some(error) if run.parent_run_id.is_some() && !short_input.is_empty() => {
                format!("{short_input}: {}", text::shorten(error, 100))
            }
            Some(error) => text::shorten(error, 100),
            None => input(&run.scope, 60),
        };
        let mark = status_style(run.status()).apply_to(status_mark(run.status()));
        let id = style(run.run_id.short()).dim();
        format!(
            "{mark} {} {} {took} {id} {}",
            run.tool_name,
            status(run.status()),
            safe(&detail)
        )
        .trim_end()
        .to_owned()
    };
    let drawn = tree(run, &line, &mut |run| {
        run.children.iter().flatten().collect()
    });
    let Some(width) = out::width() else {
        return drawn;
    };
    drawn
        .lines()
        .map(|line| truncate_str(line, width, "…"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Draws any tree with box lines.
pub fn tree<T: Copy>(
    root: T,
    label: &dyn Fn(T) -> String,
    children: &mut dyn FnMut(T) -> Vec<T>,
) -> String {
    let mut lines = Vec::new();
    let mut waiting = vec![(root, String::new(), String::new())];
    while let Some((node, branch, indent)) = waiting.pop() {
        lines.push(format!("{branch}{}", label(node)));
        for (index, child) in children(node).into_iter().rev().enumerate() {
            let (branch, bar) = if index == 0 {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            waiting.push((child, format!("{indent}{branch}"), format!("{indent}{bar}")));
        }
    }
    lines.join("\n")
}

/// A value as indented text that hides nothing.
pub fn as_yaml(value: &impl serde::Serialize) -> String {
    safe(crate::yaml::to_string(value).unwrap_or_default().trim_end())
}

pub fn indent(text: &str) -> String {
    text.lines()
        .map(|line| format!("  {line}").trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Breaks long lines between words, keeping their indentation. A longer word, such as a path, stays whole.
pub fn wrap(text: &str, width: usize) -> String {
    let wrap_line = |line: &str| {
        let content = line.trim_start_matches(' ');
        let margin = &line[..line.len() - content.len()];
        let mut wrapped = margin.to_owned();
        let mut used = margin.len();
        for (index, word) in content.split(' ').enumerate() {
            let length = measure_text_width(word);
            if index > 0 && used + 1 + length > width {
                wrapped.extend(["\n", margin]);
                used = margin.len();
            } else if index > 0 {
                wrapped.push(' ');
                used += 1;
            }
            wrapped.push_str(word);
            used += length;
        }
        wrapped
    };
    text.split('\n')
        .map(wrap_line)
        .collect::<Vec<_>>()
        .join("\n")
}

/// A problem in the form that editors and CI logs link: `file:line:column: severity: message`.
pub fn problem(problem: &Problem) -> String {
    let severity = if problem.is_error() {
        style(problem.severity).red()
    } else {
        style(problem.severity).yellow()
    };
    let place = style(safe(&problem.place())).bold();
    let fix = problem
        .hint
        .as_ref()
        .map(|hint| format!("\n  {} {}", style("fix:").cyan(), safe(hint)))
        .unwrap_or_default();
    format!(
        "{place}: {}: {}{}{fix}",
        severity.bold(),
        safe(&problem.message),
        safe(&problem.excerpt())
    )
}

/// A sentence such as `NAME failed (run ID): why`.
pub fn failure_in_words(run: &Run) -> String {
    let name = &run.tool_name;
    let id = run.run_id.short();
    let why = run.error().unwrap_or_default();
    match run.status() {
        Status::Failed => format!("{name} failed (run {id}): {why}"),
        Status::TimedOut => format!("{name} {why} (run {id})"),
        status if why == status.to_string() => format!("{name} was {status} (run {id})"),
        status => format!("{name} was {status} (run {id}): {why}"),
    }
}
