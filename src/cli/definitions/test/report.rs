//! Test results for people, with what was expected beside what came.

use console::{Alignment, measure_text_width, pad_str, strip_ansi_codes, style};
use serde_json::Value;
use similar::{Algorithm, DiffTag};

use crate::cli::ui::{format, out, safe};
use crate::testing::{Mismatch, ReportedFinding, TestResult};
use crate::text::count;

/// The width when standard output is not a terminal.
const WIDTH: usize = 120;
/// Equal lines that are shown on each side of a difference.
const CONTEXT_LINES: usize = 3;
const MOST_ROWS: usize = 80;

pub fn describe(result: &TestResult) -> String {
    let mark = if result.passed {
        style("ok  ").green()
    } else {
        style("FAIL").red().bold()
    };
    let width = out::width().unwrap_or(WIDTH).saturating_sub(6);
    let describe_finding = |finding: &ReportedFinding| {
        let problem = crate::domain::Problem {
            hint: None,
            source_line: None,
            ..finding.problem.clone()
        };
        format::indent(&format!(
            "{}{}",
            format::problem(&problem),
            details(finding, width)
        ))
    };
    let lines = [format!("{mark}  {}", safe(&result.name))]
        .into_iter()
        .chain(result.findings.iter().map(describe_finding));
    lines.collect::<Vec<_>>().join("\n") + if result.findings.is_empty() { "" } else { "\n" }
}

pub fn summary(results: &[TestResult]) -> String {
    let failed = results.iter().filter(|result| !result.passed).count();
    let warnings = results
        .iter()
        .flat_map(|result| &result.findings)
        .filter(|finding| !finding.problem.is_error())
        .count();
    let warnings = if warnings > 0 {
        format!(", {}", count(warnings, "warning"))
    } else {
        String::new()
    };
    format!(
        "{}: {} passed, {failed} failed{warnings}",
        count(results.len(), "test"),
        results.len() - failed
    )
}

/// The message with its details and without colours, for another program to show.
pub fn plain_details(finding: &ReportedFinding) -> String {
    safe(&finding.problem.message) + &strip_ansi_codes(&details(finding, WIDTH))
}

/// The difference, the fix and the suggested mock, each starting on a new line.
fn details(finding: &ReportedFinding, width: usize) -> String {
    let table = finding
        .difference
        .as_ref()
        .map(|difference| side_by_side(difference, width));
    let fix = finding
        .problem
        .hint
        .as_ref()
        .map(|hint| format!("{} {}", style("fix:").cyan(), safe(hint)));
    let mock = finding
        .mock
        .as_ref()
        .map(|mock| format::indent(&safe(mock)));
    [table, fix, mock]
        .into_iter()
        .flatten()
        .map(|part| format!("\n{}", format::indent(&part)))
        .collect()
}

fn side_by_side(Mismatch { expected, got }: &Mismatch, width: usize) -> String {
    let mut left = lines_of(expected, false);
    let mut right = lines_of(got, false);
    let trimmed = |lines: &[String]| {
        lines
            .iter()
            .map(|line| line.trim_end().to_owned())
            .collect::<Vec<_>>()
    };
    // Only a type or blank space differs, which quotes show.
    if trimmed(&left) == trimmed(&right) {
        (left, right) = (lines_of(expected, true), lines_of(got, true));
    }
    draw_rows(paired_lines(&left, &right), width)
}

/// Pairs the lines of the two sides, with a sign between them as in `diff --side-by-side`. Equal lines that are far from
/// a difference become one `…`.
fn paired_lines<'a>(left: &'a [String], right: &'a [String]) -> Vec<(&'a str, char, &'a str)> {
    let mut rows = vec![("expected", ' ', "got")];
    let changes = similar::capture_diff_slices(Algorithm::Myers, left, right);
    for (index, change) in changes.iter().enumerate() {
        let (tag, old, new) = change.as_tag_tuple();
        let old = &left[old];
        let new = &right[new];
        let follows = |line: usize| index > 0 && line < CONTEXT_LINES;
        let precedes = |line: usize| index + 1 < changes.len() && line + CONTEXT_LINES >= old.len();
        for line in 0..old.len().max(new.len()) {
            let row = match (old.get(line), new.get(line)) {
                (Some(same), _)
                    if tag == DiffTag::Equal
                        && (follows(line) || precedes(line) || changes.len() == 1) =>
                {
                    (same.as_str(), ' ', same.as_str())
                }
                _ if tag == DiffTag::Equal => ("…", ' ', "…"),
                (Some(old), Some(new)) => (old.as_str(), '|', new.as_str()),
                (Some(old), None) => (old.as_str(), '<', ""),
                (None, new) => ("", '>', new.map_or("", String::as_str)),
            };
            if row.0 != "…" || rows.last() != Some(&row) {
                rows.push(row);
            }
        }
    }
    rows
}

fn draw_rows(rows: Vec<(&str, char, &str)>, width: usize) -> String {
    let most = (width.saturating_sub(3) / 2).max(16);
    let column = rows
        .iter()
        .map(|row| measure_text_width(row.0))
        .max()
        .unwrap_or(0)
        .min(most);
    let mut lines = Vec::new();
    for (index, (old, sign, new)) in rows.into_iter().enumerate() {
        let old = pieces(old, column);
        let new = pieces(new, width.saturating_sub(column + 3).max(most));
        for line in 0..old.len().max(new.len()) {
            let old = old.get(line).map_or("", String::as_str);
            let new = new.get(line).map_or("", String::as_str);
            let old = pad_str(old, column, Alignment::Left, None);
            lines.push(match sign {
                _ if index == 0 => style(format!("{old}   {new}")).bold().to_string(),
                ' ' => format!("{old}   {new}"),
                _ => format!("{} {sign} {}", style(old).green(), style(new).red()),
            });
        }
    }
    if lines.len() > MOST_ROWS {
        let more = count(lines.len() - MOST_ROWS, "more line");
        lines.splice(MOST_ROWS.., [format!("… and {more}: --json has all")]);
    }
    lines.join("\n")
}

fn lines_of(value: &Value, is_quoted: bool) -> Vec<String> {
    let text = match value {
        _ if is_quoted => serde_json::to_string_pretty(value)
            .unwrap_or_default()
            .replace("\\n", "\\n\n"),
        Value::Null => "(none)".into(),
        Value::String(text) if text.is_empty() => "\"\"".into(),
        Value::String(text) => text.clone(),
        _ => format::as_yaml(value),
    };
    safe(&text)
        .replace('\t', "    ")
        .lines()
        .map(str::to_owned)
        .collect()
}

/// Breaks a line to a column's width, between words where possible.
fn pieces(line: &str, width: usize) -> Vec<String> {
    let mut pieces = Vec::new();
    for part in format::wrap(line, width).split('\n') {
        let mut piece = String::new();
        let mut used = 0;
        for letter in part.chars() {
            let needed = measure_text_width(letter.encode_utf8(&mut [0; 4]));
            if used + needed > width {
                pieces.push(std::mem::take(&mut piece));
                used = 0;
            }
            piece.push(letter);
            used += needed;
        }
        pieces.push(piece);
    }
    pieces
}
