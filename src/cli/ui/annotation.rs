//! Problems as GitHub Actions shows them beside the code.

use std::path::Path;

use crate::domain::Problem;
use crate::surroundings::Surroundings;

/// A path relative to the working folder, since an annotation's path must start at the repository.
pub fn from_here(path: &Path, surroundings: &Surroundings) -> String {
    let here = surroundings.folder().unwrap_or(Path::new(""));
    path.strip_prefix(here)
        .unwrap_or(path)
        .display()
        .to_string()
}

pub fn line(problem: &Problem) -> String {
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = escape(&problem.file)
        .replace(':', "%3A")
        .replace(',', "%2C");
    let fix = problem
        .hint
        .as_ref()
        .map(|hint| format!("\nfix: {hint}"))
        .unwrap_or_default();
    let message = escape(&format!("{}{fix}", problem.message));
    format!(
        "::{} file={file},line={},col={}::{message}",
        problem.severity, problem.line, problem.column
    )
}
