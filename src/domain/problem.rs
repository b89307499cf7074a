//! An error or a warning at a place in a file.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::words;

words! {
    pub enum Severity {
        Error = "error",
        Warning = "warning",
    }
}

/// Something wrong in a file, and where. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub source_line: Option<String>,
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn place(&self) -> String {
        format!("{}:{}:{}", self.file, self.line, self.column)
    }

    /// The source line with a mark under the column, each on a new line; or nothing.
    pub fn excerpt(&self) -> String {
        let Some(source) = &self.source_line else {
            return String::new();
        };
        let margin = self.line.to_string().len();
        let indent = self.column.saturating_sub(1).min(source.chars().count());
        format!(
            "\n  {} | {}\n  {:margin$} | {:indent$}^",
            self.line,
            source.replace('\t', " "),
            "",
            ""
        )
    }
}

/// Shows the place, the message and the excerpt. The caller adds the severity and the hint.
impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.place(), self.message, self.excerpt())
    }
}
