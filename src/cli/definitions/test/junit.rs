//! Verdicts as JUnit XML, with a suite for each file.

use super::report;
use crate::cli::ui::safe;
use crate::testing::{Remark, Verdict};
use crate::text::escape_xml;

pub fn document(verdicts: &[Verdict]) -> String {
    let suite = |verdicts: &[Verdict]| {
        let cases: String = verdicts.iter().map(case).collect();
        format!(
            "  <testsuite name=\"{}\" {}>\n{cases}  </testsuite>\n",
            attribute(&verdicts[0].file),
            totals(verdicts)
        )
    };
    let suites: String = verdicts
        .chunk_by(|one, next| one.file == next.file)
        .map(suite)
        .collect();
    let start = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>";
    format!(
        "{start}\n<testsuites name=\"tools test\" {}>\n{suites}</testsuites>",
        totals(verdicts)
    )
}

fn totals(verdicts: &[Verdict]) -> String {
    let failures = verdicts.iter().filter(|verdict| !verdict.passed).count();
    let time: f64 = verdicts
        .iter()
        .map(|verdict| verdict.duration_seconds)
        .sum();
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"0\" time=\"{time:.3}\"",
        verdicts.len()
    )
}

fn case(verdict: &Verdict) -> String {
    let describe = |remark: &Remark| {
        format!(
            "{}: {}: {}\n",
            remark.problem.place(),
            remark.problem.severity,
            report::plain_details(remark)
        )
    };
    let text = escaped(&verdict.findings.iter().map(describe).collect::<String>());
    let body = match verdict
        .findings
        .iter()
        .min_by_key(|remark| remark.problem.severity)
    {
        None => String::new(),
        Some(_) if verdict.passed => format!("<system-out>{text}</system-out>"),
        Some(worst) => format!(
            "<failure message=\"{}\">{text}</failure>",
            attribute(&worst.problem.message)
        ),
    };
    let name = attribute(&verdict.name);
    let file = attribute(&verdict.file);
    let time = verdict.duration_seconds;
    format!(
        "    <testcase name=\"{name}\" classname=\"{file}\" file=\"{file}\" time=\"{time:.3}\">{body}</testcase>\n"
    )
}

/// XML cannot hold most control characters, even as references.
fn escaped(text: &str) -> String {
    escape_xml(&safe(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

fn attribute(text: &str) -> String {
    escaped(text).replace('"', "&quot;").replace('\n', "&#10;")
}
