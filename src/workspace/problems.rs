//! Converts between errors and the problems that are reported at a line of a file.

use crate::domain::{Problem, Severity};
use crate::error::Error;

/// A problem with a file as a whole.
pub fn file_problem(file: &str, severity: Severity, error: Error) -> Problem {
    Problem {
        file: file.to_owned(),
        line: 1,
        column: 1,
        severity,
        message: error.message,
        hint: error.hint,
        source_line: None,
    }
}

/// One error that shows the errors among `problems`, if there are any.
pub fn broken(headline: &str, problems: &[Problem]) -> Option<Error> {
    let errors: Vec<&Problem> = problems
        .iter()
        .filter(|problem| problem.is_error())
        .collect();
    let hint = match errors[..] {
        [] => return None,
        [only] => only.hint.clone(),
        _ => Some("`tools validate` suggests a fix for each".into()),
    };
    let shown: String = errors
        .iter()
        .take(10)
        .map(|problem| format!("\n{problem}"))
        .collect();
    Some(Error::broken(format!("{headline}{shown}")).maybe_hint(hint))
}
