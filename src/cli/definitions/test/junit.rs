//! Test results as JUnit XML, with a suite for each file.

use super::report;
use crate::cli::ui::safe;
use crate::testing::{ReportedFinding, TestResult};
use crate::text::escape_xml;

pub fn document(results: &[TestResult]) -> String {
    let suite = |results: &[TestResult]| {
        let cases: String = results.iter().map(case).collect();
        format!(
            "  <testsuite name=\"{}\" {}>\n{cases}  </testsuite>\n",
            attribute(&results[0].file),
            totals(results)
        )
    };
    let suites: String = results
        .chunk_by(|one, next| one.file == next.file)
        .map(suite)
        .collect();
    let start = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>";
    format!(
        "{start}\n<testsuites name=\"tools test\" {}>\n{suites}</testsuites>",
        totals(results)
    )
}

fn totals(results: &[TestResult]) -> String {
    let failures = results.iter().filter(|result| !result.passed).count();
    let time: f64 = results.iter().map(|result| result.duration_seconds).sum();
    format!(
        "tests=\"{}\" failures=\"{failures}\" errors=\"0\" time=\"{time:.3}\"",
        results.len()
    )
}

fn case(result: &TestResult) -> String {
    let describe = |finding: &ReportedFinding| {
        format!(
            "{}: {}: {}\n",
            finding.problem.place(),
            finding.problem.severity,
            report::plain_details(finding)
        )
    };
    let text = escaped(&result.findings.iter().map(describe).collect::<String>());
    let body = match result
        .findings
        .iter()
        .min_by_key(|finding| finding.problem.severity)
    {
        None => String::new(),
        Some(_) if result.passed => format!("<system-out>{text}</system-out>"),
        Some(worst) => format!(
            "<failure message=\"{}\">{text}</failure>",
            attribute(&worst.problem.message)
        ),
    };
    let name = attribute(&result.name);
    let file = attribute(&result.file);
    let time = result.duration_seconds;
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
